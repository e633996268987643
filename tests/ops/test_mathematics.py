"""Mathematical operations against float64 formulas, where MindSpore has no CPU result to record."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import jaxms as ms
from jaxms import Tensor, ops
from jaxms.ops import _grad_ops as G

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((2, 3, 3))
TALL = RNG.standard_normal((4, 2))
WITH_NAN = np.array([[1, np.nan, 3, 2], [4, 0, -1, 7]])
Q = np.linalg.qr(TALL, "complete")[0]
# A function of the Tensors of A and B, and its expected result.
FORMULAS = {
    "fmin": (lambda a, b: [ops.fmin(a, b), a.fmin(b), ops.Fmin()(a, b * np.nan)], [np.fmin(A, B), np.fmin(A, B), A]),
    "addcdiv": (lambda a, b: [a.addcdiv(a, b, value=2)], [A + 2 * A / B]),
    "accumulate_n": (lambda a, b: [ops.AccumulateNV2()([a, b, a])], [2 * A + B]),
    "CountNonZero": (lambda a, b: [ops.CountNonZero([1])(a > 0)], [(A > 0).sum(1)]),
    "matrix_exp": (lambda a, b: [ops.matrix_exp(a), ops.MatrixExp()(b)], [scipy.linalg.expm(A), scipy.linalg.expm(B)]),
    "quantile": (lambda a, b: [ops.quantile(a, 0.3), ops.Quantile(1)(a, Tensor([0.0, 0.5]))], [np.quantile(A, 0.3), np.quantile(A, [0, 0.5], 1)]),
    "nanquantile": (lambda a, b: [ops.nanquantile(Tensor(WITH_NAN), 0.4, 1)], [np.nanquantile(WITH_NAN, 0.4, 1)]),
    "triangular_solve": (lambda a, b: b.triangular_solve(a, transpose=True), [np.linalg.solve(np.triu(A).T, B), A]),
    "eigvals": (lambda a, b: [a.eigvals().real().msort()], [np.sort(np.linalg.eigvals(A).real)]),
    "Eigh": (lambda a, b: [ops.Eigh(False, False)(a)], [np.linalg.eigvalsh(A, "U")]),
    "ormqr": (
        lambda a, b: [ops.ormqr(*Tensor(TALL).geqrf(), Tensor(TALL), transpose=True), ops.Ormqr(False)(*Tensor(TALL).geqrf(), Tensor(TALL.T))],
        [Q.T @ TALL, TALL.T @ Q],
    ),
    "kthvalue": (lambda a, b: a.kthvalue(2, 0), [np.sort(A, 0)[1], np.argsort(A, 0)[1]]),
    "searchsorted": (lambda a, b: [ops.searchsorted(a[0], b, sorter=a[0].argsort())], [np.searchsorted(np.sort(A[0]), B)]),
    "HistogramFixedWidth": (lambda a, b: [ops.HistogramFixedWidth(3)(a, Tensor([-0.6, 0.6]))], [np.histogram(A, [-np.inf, -0.2, 0.2, np.inf])[0]]),
    "ComputeAccidentalHits": (lambda a, b: ops.ComputeAccidentalHits(2)(Tensor([[1, 2], [0, 3]]), Tensor([3, 1]))[:2], [[0, 1], [1, 0]]),
    "gradient of cummax": (lambda a, b: [ms.grad(lambda x: ops.cummax(x, 0)[0])(Tensor([1.0, 0.0, 2.0]))], [[2, 0, 1]]),
    "SqrtGrad": (lambda a, b: [G.SqrtGrad()(a, b), G.RsqrtGrad()(a, b)], [B / (2 * A), -B * A**3 / 2]),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMULAS)
def test_result_equals_formula(name):
    function, expected_results = FORMULAS[name]
    for actual, expected in zip(function(Tensor(A), Tensor(B)), expected_results, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("kind", ["j0", "j1", "k0e", "y1"])
def test_bessel_function_keeps_float64_under_jit(kind):
    x, function = np.array([0.1, 3.0, 40.0]), getattr(scipy.special, kind)
    value, gradient = ms.jit(ms.value_and_grad(getattr(ops, f"bessel_{kind}")))(Tensor(x))
    np.testing.assert_allclose(value.numpy(), function(x), rtol=1e-14)
    # A central difference with this step has an error of about 1e-10.
    difference = (function(x + 1e-6) - function(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(gradient.numpy(), difference, rtol=1e-7, atol=1e-8)


@given(st.integers(-5, 5), st.integers(-4, 4))
def test_integer_power_is_rounded_toward_zero(base, exponent):
    expected = int(float(base) ** exponent) if base or exponent >= 0 else 0
    assert ops.pow(Tensor(base, ms.int32), Tensor(exponent, ms.int32)).item() == expected


@given(st.floats(2.0**-60, 2.0**60, width=32), st.sampled_from([3, 90, -20]))
def test_norm_of_high_order_neither_overflows_nor_underflows(scale, order):
    norm = ops.vector_norm(Tensor([1.0, -0.5]) * scale, order)
    # Two float32 powers, each accurate to a few ULPs.
    assert norm.item() == pytest.approx(scale * (1 + 0.5**order) ** (1 / order), rel=1e-5, abs=0)


@pytest.mark.parametrize("function", [np.all, np.any, np.max, np.mean, np.min, np.sum])
def test_numpy_reduction_accepts_a_tensor(function):
    assert function(Tensor(A)).item() == pytest.approx(function(A))


def test_integer_division_by_zero_saturates():
    assert (Tensor([3, 0, -3], ms.int8) // 0).tolist() == [127, 0, -128]


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "int32", "uint32"])
@given(data=st.data(), descending=st.booleans())
def test_sort_is_stable_with_nan_last(dtype, data, descending):
    if np.dtype(dtype).kind == "f":
        elements = st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 3.0, -3.0])
    else:
        elements = st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.array(data.draw(st.lists(elements, min_size=10, max_size=10)), dtype).reshape(2, 5)
    keys = x.astype(np.float64)
    keys = np.where(np.isnan(keys), 1e300, keys.clip(-1e299, 1e299))
    expected = np.argsort(-keys if descending else keys, kind="stable")
    np.testing.assert_array_equal(ops.argsort(Tensor(x), -1, descending).numpy(), expected)


@pytest.mark.slow
def test_cdist_in_blocks_equals_formula():
    x, y = RNG.standard_normal((2, 70, 40)), RNG.standard_normal((300, 40))
    distances, gradient = ms.value_and_grad(ops.cdist)(Tensor(x), Tensor(y))
    differences = x[..., None, :] - y
    expected = np.linalg.norm(differences, axis=-1)
    np.testing.assert_allclose(distances.numpy(), expected, rtol=1e-12)
    expected_gradient = (differences / expected[..., None]).sum(-2)
    np.testing.assert_allclose(gradient.numpy(), expected_gradient, atol=1e-11)


def test_baddbmm_ignores_its_input_if_beta_is_zero():
    ones = ops.ones((1, 1, 1))
    assert ops.baddbmm(ones * np.nan, ones, ones, beta=0, alpha=3).item() == 3


@pytest.mark.parametrize(
    "function",
    [ops.angle, ops.std, lambda x: ops.cdist(x, x), lambda x: ops.xlogy(x, x), lambda x: ops.renorm(x, 2, 0, 1.0)],
)  # fmt: skip
def test_gradient_at_zero_is_finite(function):
    assert ms.grad(function)(ops.zeros((2, 2))).isfinite().all()


SAMPLE_COUNT = 4000
SHAPE, SHAPE_TENSOR = (SAMPLE_COUNT,), Tensor([SAMPLE_COUNT])
DISTRIBUTIONS = {
    "gamma": (lambda: ops.gamma(SHAPE, Tensor(2.0), Tensor(3.0)), scipy.stats.gamma(2, scale=3)),
    "Gamma": (lambda: ops.Gamma()(SHAPE, Tensor(0.5), Tensor(1.0)), scipy.stats.gamma(0.5)),
    "random_gamma": (lambda: ops.random_gamma(SHAPE_TENSOR, Tensor(2.0)), scipy.stats.gamma(2)),
    "poisson": (lambda: ops.poisson(SHAPE, Tensor(4.0)), scipy.stats.poisson(4)),
    "Poisson": (lambda: ops.Poisson()(SHAPE, Tensor(30.0)), scipy.stats.poisson(30)),
    "laplace": (lambda: ops.laplace(SHAPE, Tensor(1.0), Tensor(2.0)), scipy.stats.laplace(1, 2)),
    "cauchy": (lambda: ops.zeros(SHAPE).cauchy(1.0, 2.0), scipy.stats.cauchy(1, 2)),
    "log_normal": (lambda: ops.zeros(SHAPE).log_normal(0.0, 0.5), scipy.stats.lognorm(0.5)),
    "uniform": (lambda: ops.zeros(SHAPE).uniform(1.0, 4.0), scipy.stats.uniform(1, 3)),
    "Uniform": (lambda: ops.Uniform(1.0, 4.0)(ops.zeros(SHAPE)), scipy.stats.uniform(1, 3)),
    "bernoulli": (lambda: ops.full(SHAPE, 0.3).bernoulli(), scipy.stats.bernoulli(0.3)),
    "randint": (lambda: ops.randint(-2, 2**40, SHAPE), scipy.stats.randint(-2, 2**40)),
    "random_categorical": (lambda: ops.random_categorical(Tensor([[0.7, 0.3]]).log(), SAMPLE_COUNT), scipy.stats.bernoulli(0.3)),
    "Randperm": (lambda: ops.Randperm(SAMPLE_COUNT)(SHAPE_TENSOR)[: SAMPLE_COUNT // 2], scipy.stats.randint(0, SAMPLE_COUNT)),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_have_the_distribution(name):
    ms.set_seed(0)
    draw_samples, distribution = DISTRIBUTIONS[name]
    samples, points = draw_samples().numpy().ravel(), distribution.ppf([0.1, 0.3, 0.5, 0.9])
    # Five standard deviations of a frequency.
    tolerance = 5 * 0.5 / np.sqrt(samples.size)
    frequencies = (samples[:, None] <= points).mean(0)
    np.testing.assert_allclose(frequencies, distribution.cdf(points), atol=tolerance)


@pytest.mark.slow
def test_expected_counts_of_unique_candidates_are_near_their_frequencies():
    sampler = ops.LogUniformCandidateSampler(1, 3, True, 20, seed=1)
    results = [sampler(Tensor([[0], [10]])) for _ in range(500)]
    frequencies = [
        np.mean([label in result[0].tolist() for result in results]) for label in (0, 10)
    ]
    assert all(len(set(result[0].tolist())) == 3 for result in results)
    # The count is an estimate from the number of draws; a frequency has a deviation of 0.022.
    counts = np.mean([result[1].numpy().ravel() for result in results], 0)
    np.testing.assert_allclose(counts, frequencies, atol=0.1)


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda x: ops.det(x), ValueError, r"\[..., N, N\]"),
        (lambda x: ops.matrix_solve(x[:, :2], x.T), ValueError, r"'b' must have the shape"),
        (lambda x: ops.cross(x, x, 0), ValueError, "size 3"),
        (lambda x: ops.fft(x, norm="unit"), ValueError, "'norm'"),
        (lambda x: ops.fftn(x, (2,), (0, 1)), ValueError, "one positive size"),
        (lambda x: ops.gcd(x, x), TypeError, "integer dtype"),
        (lambda x: ops.fmod(x > 0, x > 0), TypeError, "bool"),
        (lambda x: ops.quantile(x, 1.5), ValueError, r"'q' must be in \[0, 1\]"),
        (lambda x: ops.histc(x, 2, 1, 0), ValueError, "'min' must not exceed 'max'"),
        (lambda x: ops.randint(3, 3, (1,)), ValueError, "'high'"),
        (lambda x: ops.stft(x, 8, center=False), ValueError, "signal size"),
    ],
)
def test_invalid_argument_is_named(call, error_type, message):
    with pytest.raises(error_type, match=message):
        call(ops.ones((2, 3)))
