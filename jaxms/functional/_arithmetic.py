"""Floating-point arithmetic that XLA's algebraic simplifier cannot rewrite.

The simplifier applies identities of real numbers: x/c becomes x·(1/c), (x + a) + b becomes
x + (a + b), and log(exp(x)) becomes x. Each rule matches the instructions that produce an operand,
so an identity function that the simplifier does not recognise disables it. Unlike
`lax.optimization_barrier`, the identities here fuse with their neighbours.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def _is_real_float(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def _run_in_x64_mode(rule: Callable[..., Any]) -> Callable[..., Any]:
    """JAX calls a rule after the Tensor boundary has left 64-bit mode, where `jnp` truncates."""

    @functools.wraps(rule)
    def call_rule(*args: Any, **kwargs: Any) -> Any:
        with jax.enable_x64(True):
            return rule(*args, **kwargs)

    return call_rule


def _register_lowering(
    primitive: Primitive, function: Callable[..., Array], platform: str | None = None
) -> None:
    rule = mlir.lower_fun(_run_in_x64_mode(function), multiple_results=False)
    mlir.register_lowering(primitive, rule, platform=platform)


def _round_to_own_precision(x: Array) -> Array:
    info = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, info.nexp, info.nmant)


def _lower_opaque(x: Array, *, is_cpu_only: bool, is_linear: bool) -> Array:
    # The GPU compiler removes a `reduce_precision` to float32 and then simplifies again.
    infinity = jnp.asarray(jnp.inf, x.dtype)
    return x if is_cpu_only else lax.clamp(-infinity, x, infinity)


def _compute_opaque_tangent(tangent: Array, x: Array, **parameters: bool) -> Array:
    return _opaque_p.bind(tangent, **parameters) if parameters["is_linear"] else tangent


_opaque_p = Primitive("jaxms_opaque")
_opaque_p.def_impl(lambda x, **_: x)
_opaque_p.def_abstract_eval(lambda x, **_: x)
ad.defjvp(_opaque_p, _compute_opaque_tangent)
ad.primitive_transposes[_opaque_p] = lambda dy, x, **parameters: [
    dy if isinstance(dy, ad.Zero) else _compute_opaque_tangent(dy, x, **parameters)
]
batching.defvectorized(_opaque_p)
_register_lowering(_opaque_p, _lower_opaque)
_register_lowering(_opaque_p, lambda x, **_: _round_to_own_precision(x), "cpu")


def make_opaque(x: Array, *, is_cpu_only: bool = False, is_linear: bool = True) -> Array:
    """Return `x`, such that the simplifier cannot match its producer.

    Args:
        x: An operand of an element-wise instruction, which the identity fuses into.
        is_cpu_only: Leave `x` unchanged on other platforms.
        is_linear: Make its tangent and its gradient opaque too.
    """
    if not _is_real_float(x):
        return x
    return _opaque_p.bind(x, is_cpu_only=is_cpu_only, is_linear=is_linear)


def apply_additive(function: Callable[[Array, Array], Array], x: Array, y: Array) -> Array:
    """Apply `jnp.add` or `jnp.subtract` without reassociation of constants."""
    # A GPU fuses a sum of arrays into the matrix product or convolution that produces an operand.
    # An opaque gradient would be a copy, since the backward pass of a sum has no instruction.
    has_scalar = 1 in (x.size, y.size)
    protect = functools.partial(make_opaque, is_cpu_only=not has_scalar, is_linear=False)
    result = function(protect(x), protect(y))
    return protect(result) if has_scalar else result


def multiply(x: Array, y: Array) -> Array:
    """Compute x·y of one dtype with one rounding, whatever produces the operands."""
    return jnp.multiply(make_opaque(x), make_opaque(y))


def _lower_divide(x: Array, y: Array) -> Array:
    # The simplifier folds a unary identity on a constant and moves it inside a broadcast, so the
    # divisor must depend on an array of the result's shape.
    return make_opaque(x) / jnp.where(x == x, y, x)


def _lower_divide_on_cpu(x: Array, y: Array) -> Array:
    """Select the divisor by index, so that `x` is read once and its producer still fuses."""
    if x.size <= 1:
        return _lower_divide(x, y)
    indices = (lax.broadcasted_iota(jnp.int32, x.shape, axis) for axis in range(x.ndim))
    is_always_true = functools.reduce(jnp.bitwise_or, indices) != -1
    return make_opaque(x) / jnp.where(is_always_true, y, 1)


def divide_in_higher_precision(x: Array, y: Array) -> Array:
    """Compute x/y with twice the bits, and round it to the dtype of `x`. This is for a GPU.

    There XLA's float32 division has an error of up to 2 ulp, so that x/x need not be 1. The
    rounding also removes the error of a multiplication by 1/y, so the simplifier may select one.
    """
    if x.dtype.itemsize == 8:
        return _lower_divide(x, y)
    dtype = jnp.float64 if x.dtype == jnp.float32 else jnp.float32
    with jax.enable_x64(True):
        return (_round_to_own_precision(x).astype(dtype) / y.astype(dtype)).astype(x.dtype)


@_run_in_x64_mode
def _compute_divide_jvp(primals: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Array]:
    """d(x/y) = (dx − dy·x/y)/y. JAX's rule computes y⁻², which overflows for |y| < 5e-20."""
    (x, y), (dx, dy) = primals, tangents
    quotient = _divide_p.bind(x, y)
    if not isinstance(dy, ad.Zero):
        product = multiply(dy, quotient)
        dx = -product if isinstance(dx, ad.Zero) else dx - product
    return quotient, divide(dx, y)


@_run_in_x64_mode
def _transpose_divide(dy: Any, x: Any, y: Array) -> list[Array | None]:
    return [None if isinstance(dy, ad.Zero) else divide(dy, y), None]


@_run_in_x64_mode
def _batch_divide(operands: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    x, y = (
        operand[None] if axis is None else jnp.moveaxis(operand, axis, 0)
        for operand, axis in zip(operands, axes, strict=True)
    )
    return divide(x, jnp.expand_dims(y, range(1, 1 + x.ndim - y.ndim))), 0


# The dividend has the type of the result. A primitive, because the backward pass divides too.
_divide_p = Primitive("jaxms_divide")
_divide_p.def_impl(_lower_divide)
_divide_p.def_abstract_eval(lambda x, y: x)
ad.primitive_jvps[_divide_p] = _compute_divide_jvp
ad.primitive_transposes[_divide_p] = _transpose_divide
batching.primitive_batchers[_divide_p] = _batch_divide
_register_lowering(_divide_p, _lower_divide)
_register_lowering(_divide_p, _lower_divide_on_cpu, "cpu")
_register_lowering(_divide_p, divide_in_higher_precision, "cuda")


def divide(x: Array, y: Array | float) -> Array:
    """Compute x/y in the dtype of `x` with a division, even if `y` is constant or broadcast.

    Integer quotients round toward zero.
    """
    y = jnp.asarray(y, x.dtype)
    if not _is_real_float(x):
        return lax.div(*jnp.broadcast_arrays(x, y))
    # XLA removes the product, which gives `x` the shape and the sharding of the result.
    return _divide_p.bind(x * jnp.ones_like(y), y)


def convert_dtype(x: Array, dtype: jax.typing.DTypeLike) -> Array:
    """Cast `x`. XLA would otherwise skip the rounding of a 16-bit `x` that it computed in 32."""
    if _is_real_float(x) and x.dtype.itemsize == 2 and x.dtype != dtype:
        x = _round_to_own_precision(x)
    return lax.convert_element_type(x, dtype)


def propagate_nan(extrema: Array, x: Array, compute_sums: Callable[[Array], Array]) -> Array:
    """Make each maximum or minimum NaN if an element of `x` that it reduces is NaN.

    XLA's vectorised CPU reductions, which it selects from 4,096 elements up, skip NaN.

    Args:
        extrema: The result of the reduction.
        x: Its input.
        compute_sums: The same reduction, with addition.
    """
    if not _is_real_float(x):
        return extrema

    def find_nan(x: Array) -> Array:
        # XLA vectorises this sum and does not store its terms, unlike those of `isnan(x).any()`.
        return jnp.isnan(compute_sums(jnp.abs(x)))

    has_nan = lax.platform_dependent(
        lax.stop_gradient(x), cpu=find_nan, default=lambda x: jnp.zeros_like(find_nan(x))
    )
    # A product, so that the gradient is NaN too.
    return extrema * jnp.where(has_nan, jnp.nan, 1).astype(extrema.dtype)
