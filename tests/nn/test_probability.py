"""Distributions against SciPy's in float64, and bijectors against their definitions."""

import numpy as np
import pytest
from scipy import stats

import jaxms as ms
from jaxms import Parameter, Tensor, nn
from jaxms.nn.probability import bijector as msb
from jaxms.nn.probability import distribution as msd

# The class, two sets of parameters, and SciPy's distribution for a set.
FAMILIES = [
    (msd.Normal, (0.5, 2.0), (-1.0, 1.5), stats.norm),
    (msd.Bernoulli, (0.3,), (0.6,), stats.bernoulli),
    (msd.Categorical, ([0.2, 0.7, 0.1],), ([0.3, 0.3, 0.4],),
     lambda p: stats.rv_discrete(values=(range(3), p))),
    (msd.Beta, (2.0, 3.0), (1.5, 0.7), stats.beta),
    (msd.Cauchy, (0.5, 2.0), (-1.0, 1.5), stats.cauchy),
    (msd.Exponential, (2.0,), (0.5,), lambda rate: stats.expon(0, 1 / rate)),
    (msd.Gamma, (3.0, 2.0), (1.5, 0.7), lambda k, rate: stats.gamma(k, 0, 1 / rate)),
    (msd.Geometric, (0.3,), (0.6,), lambda p: stats.geom(p, -1)),
    (msd.Gumbel, (0.5, 1.0), (-1.0, 1.5), stats.gumbel_r),
    (msd.HalfNormal, (0.0, 2.0), None, stats.halfnorm),
    (msd.Laplace, (0.5, 2.0), None, stats.laplace),
    (msd.Logistic, (0.5, 2.0), None, stats.logistic),
    (msd.LogNormal, (0.5, 0.6), (0.1, 0.9),
     lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc))),
    (msd.Poisson, (2.5,), None, stats.poisson),
    (msd.StudentT, (5.0, 0.5, 2.0), None, stats.t),
    (msd.Uniform, (0.0, 2.0), (-1.0, 4.0), lambda low, high: stats.uniform(low, high - low)),
]  # fmt: skip
# The methods that MindSpore does not have either.
DENSITY_ONLY = (msd.HalfNormal, msd.Laplace, msd.StudentT)


def assert_close(actual, expected):
    np.testing.assert_allclose(np.squeeze(actual.asnumpy()), expected, rtol=3e-5, atol=2e-6)


@pytest.mark.parametrize(
    ("cls", "parameters", "other_parameters", "make_reference"),
    [*FAMILIES[:2], *(pytest.param(*row, marks=pytest.mark.slow) for row in FAMILIES[2:])],
)
def test_distribution_matches_scipy(cls, parameters, other_parameters, make_reference):
    distribution, reference = cls(*parameters), make_reference(*parameters)
    density_name = "logpmf" if hasattr(reference, "pmf") else "logpdf"
    log_density, x = getattr(reference, density_name), reference.ppf([0.1, 0.25, 0.5])
    value = Tensor(x, ms.float32)
    assert_close(distribution.log_prob(value), log_density(x))
    assert_close(distribution("prob", value), np.exp(log_density(x)))
    if cls is not msd.HalfNormal:
        samples = distribution.sample((40, 100))
        assert (samples.shape, samples.dtype) == ((40, 100), distribution.dtype)
        fractions = (samples.asnumpy()[..., None] <= x).mean((0, 1))
        np.testing.assert_allclose(fractions, reference.cdf(x), atol=0.035)  # 4.4 deviations
    if cls in DENSITY_ONLY:
        return
    for name, scipy_name in [
        ("cdf",) * 2,
        ("log_cdf", "logcdf"),
        ("survival_function", "sf"),
        ("log_survival", "logsf"),
    ]:
        assert_close(distribution(name, value), getattr(reference, scipy_name)(x))
    if cls is not msd.Cauchy:
        for name, scipy_name in [("mean",) * 2, ("var",) * 2, ("sd", "std")]:
            assert_close(distribution(name), getattr(reference, scipy_name)())
    if cls is not msd.Poisson:
        assert_close(distribution.entropy(), reference.entropy())
    if cls is not msd.Uniform:
        assert (log_density(distribution.mode().item()) >= log_density(x) - 1e-6).all()
    if other_parameters is not None:
        other_density = getattr(make_reference(*other_parameters), density_name)
        with np.errstate(all="ignore"):
            expected = reference.expect(lambda x: np.nan_to_num(-other_density(x), posinf=0))
        arguments = distribution.get_dist_type(), *map(Tensor, other_parameters)
        assert_close(distribution.cross_entropy(*arguments), expected)
        assert_close(distribution.kl_loss(*arguments), expected - reference.entropy())


@pytest.mark.parametrize(
    ("make_bijector", "forward"),
    [
        (msb.Exp, np.exp),
        (lambda: msb.PowerTransform(0.5), lambda x: (1 + x / 2) ** 2),
        (lambda: msb.ScalarAffine(-2.0, 1.0), lambda x: 1 - 2 * x),
        (lambda: msb.Softplus(2.0), lambda x: np.log1p(np.exp(2 * x)) / 2),
        (lambda: msb.GumbelCDF(1.0, 2.0), lambda x: np.exp(-np.exp((1 - x) / 2))),
        (lambda: msb.Invert(msb.Exp()), np.log),
    ],
)
@pytest.mark.sampled(3)
def test_bijector_matches_its_definition(make_bijector, forward):
    bijector, x = make_bijector(), np.array([0.3, 1.7])
    log_slope = np.log(np.abs(forward(x + 1e-6) - forward(x - 1e-6)) / 2e-6)
    inputs, outputs = Tensor(x, ms.float32), Tensor(forward(x), ms.float32)
    assert_close(bijector("forward", inputs), forward(x))
    assert_close(bijector.inverse(outputs), x)
    assert_close(bijector.forward_log_jacobian(inputs), log_slope)
    assert_close(bijector.inverse_log_jacobian(outputs), -log_slope)


@pytest.mark.slow
def test_transformed_distribution():
    distribution, x = msb.ScalarAffine(2.0, 1.0)(msd.Normal(0.0, 1.0)), np.array([0.3, 1.7])
    assert isinstance(distribution, msd.TransformedDistribution) and distribution.mean() == 1
    assert_close(distribution.log_prob(Tensor(x, ms.float32)), stats.norm(1, 2).logpdf(x))
    assert_close(distribution.cdf(Tensor(x, ms.float32)), stats.norm(1, 2).cdf(x))


@pytest.mark.slow
def test_parameters_are_trainable_and_samples_differ_in_compiled_code():
    class Policy(nn.Cell):
        def __init__(self):
            super().__init__()
            self.normal = msd.Normal(Parameter([0.0], "mean"), 1.0)

        def construct(self, x):
            return -self.normal.log_prob(x, sd=Tensor(0.5)).sum(), self.normal.sample()

    net = Policy()
    step = ms.jit(ms.value_and_grad(net, None, net.trainable_params(), has_aux=True))
    ((_, first), (gradient,)), ((_, second), _) = step(Tensor([1.0])), step(Tensor([1.0]))
    assert gradient.tolist() == [-4] and first != second


def test_subclass_gets_the_derived_methods():
    class Ramp(msd.Distribution):
        def __init__(self, width):
            super().__init__(None, ms.float32, "Ramp", {"param_dict": {"width": width}})
            self._add_parameter(width, "width")

        def _cdf(self, value, width=None):
            return value / self._check_param_type(width)

    assert Ramp(4.0).survival_function(Tensor(1.0)) == 0.75
    with pytest.raises(NotImplementedError, match="'mean'"):
        Ramp(4.0).mean()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: msd.Normal(0.0, Tensor([0.0])), ValueError, "'sd' must be positive"),
        (lambda: msd.Uniform(1.0, 0.0), ValueError, "ascending"),
        (lambda: msd.Categorical([0.5, 0.6]), ValueError, "sum to 1"),
        (lambda: msd.Normal().mean(), TypeError, "'mean' must be given"),
        (lambda: msd.Normal(0.0, 1.0).mean(scale=Tensor(1.0)), TypeError, "among"),
        (lambda: msd.Bernoulli(0.5).kl_loss("Normal", Tensor(0.5)), ValueError, "'dist'"),
    ],
)
def test_invalid_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
