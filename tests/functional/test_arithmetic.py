"""An operation gives NumPy's IEEE result, alone and inside a compiled program."""

import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import jaxms as ms
from jaxms import Tensor, nn, ops
from jaxms import functional as F
from jaxms.functional._arithmetic import divide_in_higher_precision

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's overflow and NaN

SHAPE = (3, 1399)  # XLA selects other CPU kernels from 4,096 elements up
DTYPES = {"float32": ms.float32, "float16": ms.float16, "bfloat16": ms.bfloat16}
SPECIAL_VALUES = [0, 1, -1, 41, 82, 0.1, 100, -100, 1e-30, 1e30, np.inf, -np.inf, np.nan]


@pytest.fixture(autouse=True, scope="module")
def enable_default_optimizations():
    """Undo the setting of conftest.py, because LLVM's optimizations affect rounding."""
    was_disabled = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", was_disabled)


def floor_exact_quotient(x, y):
    return np.floor(np.float64(x) / np.float64(y)).astype(x.dtype)


# name: (function of Tensors, function of NumPy arrays)
BINARY_OPERATIONS = {
    "add": (operator.add, np.add),
    "sub": (operator.sub, np.subtract),
    "reverse_sub": (lambda x, y: y - x, lambda x, y: y - x),
    "mul": (operator.mul, np.multiply),
    "div": (operator.truediv, np.divide),
    "reverse_div": (lambda x, y: y / x, lambda x, y: y / x),
    "real_div": (ops.RealDiv(), np.divide),
    "floor_div": (operator.floordiv, floor_exact_quotient),
    "floor_mod": (operator.mod, np.mod),
    "fmod": (ops.Mod(), np.fmod),
    "maximum": (ops.maximum, np.maximum),
    "mask": (lambda x, y: x * (x < y).astype(x.dtype), lambda x, y: x * (x < y).astype(x.dtype)),
}
# name: (function of a Tensor, function of a float64 array, maximum error in ulp)
UNARY_OPERATIONS = {
    "square": (ops.square, np.square, 0),
    "reciprocal": (ops.reciprocal, np.reciprocal, 0),
    "sqrt": (ops.sqrt, np.sqrt, 1),
    "rsqrt": (ops.rsqrt, lambda x: 1 / np.sqrt(x), 2),
    "exp": (ops.exp, np.exp, 2),
    "log": (ops.log, np.log, 2),
    "power": (lambda x: x**1.5, lambda x: x**1.5, 1),
    "round_to_bfloat16": (
        lambda x: x.astype(ms.bfloat16).astype(x.dtype),
        lambda x: x.astype(jnp.bfloat16),
        0,
    ),
}
PRODUCTS, SUMS = {"mul", "mask", "square", "rsqrt"}, {"add", "sub", "reverse_sub"}
OPERAND_SHAPES = {"scalar": (), "row": SHAPE[1:], "column": (SHAPE[0], 1), "full": SHAPE}


class Step(NamedTuple):
    """An operation, and its second operand: a "number", a "constant" or an "argument"."""

    name: str
    value: float = 1.0
    source: str = "number"
    shape: str = "scalar"

    def make_operand(self, dtype):
        shape = () if self.source == "number" else OPERAND_SHAPES[self.shape]
        factors = np.random.default_rng(1).uniform(1, 2, shape) if shape else 1
        return np.asarray(self.value * factors).astype(dtype)

    def apply(self, x, argument):
        if self.name in UNARY_OPERATIONS:
            return UNARY_OPERATIONS[self.name][0](x)
        if self.source == "argument":
            return BINARY_OPERATIONS[self.name][0](x, argument)
        operand = self.make_operand(ms.dtype_to_nptype(x.dtype))
        operand = float(operand) if self.source == "number" else Tensor(operand)
        return BINARY_OPERATIONS[self.name][0](x, operand)


def draw_chains(names):
    steps = st.builds(
        Step,
        st.sampled_from(names),
        st.sampled_from([41.0, 0.1, -3.0, 1e-3, 1.0, 0.0, 1000.0]),
        st.sampled_from(["number", "constant", "argument"]),
        st.sampled_from(list(OPERAND_SHAPES)),
    )
    return st.lists(steps, min_size=2, max_size=3)


def has_multiply_add(chain):
    """Whether a product precedes a sum. LLVM removes some steps between them, such as x/1."""
    return any(
        step.name in PRODUCTS and any(later.name in SUMS for later in chain[index + 1 :])
        for index, step in enumerate(chain)
    )


def make_input(dtype):
    x = np.random.default_rng(0).normal(0, 8, SHAPE)
    x.flat[: len(SPECIAL_VALUES)] = SPECIAL_VALUES
    return x.astype(dtype)


def apply_chain(chain, x, arguments):
    for step, argument in zip(chain, arguments, strict=True):
        x = step.apply(x, argument)
    return x


def assert_within_ulp(actual, expected, ulp_count=0):
    """XLA flushes subnormal results to zero on a CPU, so those are not compared."""
    assert actual.dtype == expected.dtype
    info = jnp.finfo(actual.dtype)
    tolerances = {"rtol": ulp_count * float(info.eps), "atol": float(np.finfo(np.float32).tiny)}
    np.testing.assert_allclose(np.float64(actual), np.float64(expected), **tolerances)


@given(
    draw_chains([*BINARY_OPERATIONS, *UNARY_OPERATIONS]).filter(lambda c: not has_multiply_add(c)),
    st.sampled_from(["float32", *DTYPES]),
)
@example([Step("reverse_sub"), Step("add", 1e-8)], "float32")
@example([Step("add", 1e3, "constant", "full"), Step("sub", 0.1, "constant", "full")], "float32")
@example([Step("mul", 0.1, "constant", "row"), Step("mul", 41.0, "argument")], "float32")
@example([Step("div", 41.0), Step("div", 0.1, "argument", "column")], "float32")
@example([Step("floor_div", 0.1), Step("floor_div", 41.0, "argument")], "float32")
@example([Step("exp"), Step("log")], "float32")
@example([Step("exp"), Step("square"), Step("sqrt")], "float32")
@example([Step("exp"), Step("power"), Step("reverse_div", 41.0)], "float32")
@example([Step("reciprocal"), Step("rsqrt"), Step("square")], "float32")
@example([Step("sqrt"), Step("reverse_div", 41.0), Step("mask")], "float32")
@example([Step("sub", 1.0, "argument", "full"), Step("mul", 0.0)], "float32")
def test_chain_gives_the_same_result_eager_compiled_and_in_numpy(chain, dtype):
    dtype = jnp.dtype(dtype)
    x, operands = Tensor(make_input(dtype)), [step.make_operand(dtype) for step in chain]
    arguments, eager = [Tensor(operand) for operand in operands], x
    for step, operand, argument in zip(chain, operands, arguments, strict=True):
        previous, eager = eager.asnumpy(), step.apply(eager, argument)
        if step.name in UNARY_OPERATIONS:
            _, reference, ulp_count = UNARY_OPERATIONS[step.name]
            expected = reference(np.float64(previous)).astype(dtype)
        else:
            expected, ulp_count = BINARY_OPERATIONS[step.name][1](previous, operand), 0
        assert_within_ulp(eager.asnumpy(), expected, ulp_count)
    for compile_function in (ms.jit, jax.jit):
        compiled = compile_function(lambda x, arguments: apply_chain(chain, x, arguments))
        assert_within_ulp(compiled(x, arguments).asnumpy(), eager.asnumpy())


@settings(max_examples=6)
@given(draw_chains(["add", "mul", "div", "real_div"]))
@example([Step("mul", 0.1), Step("mul", 41.0), Step("div", 41.0)])
def test_gradient_of_a_chain_is_the_reversed_chain_in_numpy(chain):
    x, operands = make_input(np.float32), [step.make_operand(np.float32) for step in chain]
    expected = x
    for step, operand in zip(chain[::-1], operands[::-1], strict=True):
        if step.name != "add":
            expected = BINARY_OPERATIONS[step.name][1](expected, operand)

    def compute_gradient(x, arguments):
        return ms.vjp(lambda x: apply_chain(chain, x, arguments), x)[1](x)[0]

    for function in (compute_gradient, jax.jit(compute_gradient)):
        gradient = function(Tensor(x), [Tensor(operand) for operand in operands])
        assert_within_ulp(gradient.asnumpy(), expected)


def test_multiply_add_rounds_once_or_twice():
    x, y, z = np.random.default_rng(0).normal(size=(3, 256)).astype(np.float32)
    actual = jax.jit(lambda x, y, z: F.add(F.mul(x, y), z))(x, y, z)
    rounded_once = np.float32(np.float64(x) * y + z)
    assert np.all((actual == x * y + z) | (actual == rounded_once))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_result_is_rounded_before_it_is_widened(dtype):
    x, y = make_input(jnp.dtype(dtype)), make_input(np.float32)

    @jax.jit
    def widen_squares(x, y):
        return F.cast(F.square(x), jnp.float32), F.sub(F.square(x), y)

    for actual, offset in zip(widen_squares(x, y), (np.float32(0), y), strict=True):
        assert_within_ulp(actual, np.float32(x * x) - offset)


def run_training_step(compute_loss, value):
    class Loss(nn.Cell):
        def __init__(self):
            super().__init__()
            self.scale = ms.Parameter(Tensor(np.float32(1)))

        def construct(self, x):
            return compute_loss(self.scale * x)

    network = Loss()
    step = nn.TrainOneStepCell(network, nn.SGD(network.trainable_params(), 0.1))
    return step(Tensor(np.full(3, value, np.float32))).item()


def test_training_step_floor_divides_by_a_constant():
    assert run_training_step(lambda x: (x // 41).sum(), 41) == 3


def test_training_step_keeps_the_epsilon_inside_a_logarithm():
    loss = run_training_step(lambda p: ops.log(1 - p + 1e-8).sum(), 1)
    assert loss == pytest.approx(3 * np.log(1e-8), rel=1e-6)


def test_rows_divided_by_their_maxima_reach_one():
    x = Tensor(np.arange(1, 201, dtype=np.float32).reshape(100, 2).T.copy())
    np.testing.assert_array_equal((x / x.amax(0)).asnumpy()[1], 1)


def test_scalar_is_divided_by_a_constant():
    assert jax.jit(lambda x: F.div(x, 41.0))(41.0) == 1


def test_mean_of_equal_values_is_that_value():
    x = jnp.ones((1, 1, 41, 1))
    assert F.reduce_mean(x) == 1
    assert F.var(x) == 0
    assert F.avg_pool2d(x, (41, 1)) == 1
    assert F.adaptive_avg_pool(x, (1, 1)) == 1
    assert F.reduce_loss(x) == 1
    np.testing.assert_array_equal(jax.jit(jax.grad(lambda x: F.reduce_mean(x) * 41))(x), 1)


@pytest.mark.parametrize("decimals", [2, -1])
def test_round_to_decimals_matches_numpy(decimals):
    x = make_input(np.float32) * 10
    assert_within_ulp(F.round(x, decimals), np.round(x, decimals))


def test_gradient_for_a_small_divisor_is_finite():
    x, y = np.float32([1e-25, 0]), np.float32([2e-25, 2e-25])
    gradient = jax.grad(lambda y: F.div(x, y).sum())(y)
    assert_within_ulp(gradient, np.float32(-np.float64(x) / np.float64(y) ** 2), 2)


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (1, 0)])
def test_division_under_vmap(in_axes):
    x, y = make_input(np.float32)[:, 20:23], np.float32([3, 41, 0.1])
    expected = {(0, None): x / y, (None, 0): x / y[:, None, None], (1, 0): x.T / y[:, None]}
    assert_within_ulp(jax.vmap(F.div, in_axes)(x, y), expected[in_axes])


def test_float64_division_and_its_gradients_keep_their_precision():
    x, y = np.random.default_rng(0).normal(size=(2, 16))
    gradients = jax.jit(ms.grad(lambda x, y: (x / y / 41).sum(), (0, 1)))(Tensor(x), Tensor(y))
    for actual, expected in zip(gradients, (1 / 41 / y, -(1 / 41 / y) * (x / y)), strict=True):
        assert_within_ulp(actual.asnumpy(), expected)


def test_second_derivatives_of_division():
    hessian = jax.hessian(lambda v: F.div(v[0], v[1]))(jnp.array([3.0, 2.0]))
    np.testing.assert_array_equal(hessian, [[0, -1 / 2**2], [-1 / 2**2, 2 * 3 / 2**3]])


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_for_a_gpu_is_correctly_rounded(dtype):
    x, y = make_input(jnp.dtype(dtype)), np.array([[41], [0.1], [-3]], jnp.dtype(dtype))
    assert_within_ulp(jax.jit(lambda x: divide_in_higher_precision(x, jnp.asarray(y)))(x), x / y)


def test_constant_integer_power_is_within_two_ulp():
    x = make_input(np.float32)
    for function in (F.pow, lambda x, exponent: jax.jit(lambda x: F.pow(x, exponent))(x)):
        assert_within_ulp(function(x, 3), np.float32(np.float64(x) ** 3), 2)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("size", [10, 5000])
def test_extrema_propagate_nan(size, dtype):
    x = np.ones((3, size), jnp.dtype(dtype))
    x[:, :2], x[0, 7], x[1, :2] = (2, 0), np.nan, (np.inf, -np.inf)

    @jax.jit
    def compute_results(x):
        return {
            "max": F.reduce_max(x, 1),
            "min": F.reduce_min(x, 1),
            "argmax": F.argmax(x, 1),
            "argmin": F.argmin(x, 1),
            "max_value": F.max(x, 1)[0],
            "norm": F.norm(x, np.inf, 1),
            "matrix_norm": F.norm(x, 1),
            "clamp": F.clamp(x, 0.5, 1.5),
            "pool": F.max_pool2d(x[None, None], (1, size), (1, size)).ravel(),
            "small_pool": F.max_pool2d(x[None, None], (1, 2), (1, 2))[0, 0],
        }

    results, x = compute_results(x), np.float32(x)
    expected = {
        "max": x.max(1),
        "min": x.min(1),
        "argmax": x.argmax(1),
        "argmin": x.argmin(1),
        "max_value": x.max(1),
        "norm": np.abs(x).max(1),
        "matrix_norm": np.nan,
        "clamp": x.clip(0.5, 1.5),
        "pool": x.max(1),
        "small_pool": x.reshape(3, -1, 2).max(2),
    }
    for name, result in results.items():
        np.testing.assert_array_equal(np.float32(result), expected[name], name)


@pytest.mark.parametrize("size", [10, 5000])
def test_maximum_of_a_tensor_with_nan_has_a_nan_gradient(size):
    x = Tensor(np.where(np.arange(size) == 7, np.nan, np.arange(size)), ms.float32)
    value, gradient = ms.value_and_grad(ops.amax)(x)
    assert np.isnan(value.asnumpy())
    assert np.isnan(gradient.asnumpy()).all()
