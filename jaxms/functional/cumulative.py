"""Cumulative operations, differences and integrals along an axis."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import (
    get_default_int_dtype,
    to_accumulation_dtype,
    to_floating_dtype,
)

__all__ = [
    "cummax", "cummin", "cumprod", "cumsum", "diff", "logcumsumexp", "trapz",
]  # fmt: skip


def _accumulate(
    function: Callable[..., Array],
    identity: float,
    x: Array,
    axis: int,
    exclusive: bool,
    reverse: bool,
) -> Array:
    if x.ndim == 0:
        return _accumulate(function, identity, x[None], axis, exclusive, reverse)[0]
    axis = validation.normalize_axis(axis, x.ndim)
    if exclusive and x.size:
        shift = (-1, 1, 0) if reverse else (1, -1, 0)
        padding = [shift if i == axis else (0, 0, 0) for i in range(x.ndim)]
        x = lax.pad(x, jnp.asarray(identity, x.dtype), padding)
    return function(x, axis, reverse)


@operation("CumSum")
def cumsum(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    """Compute the cumulative sum along an axis, as int32 for booleans.

    With `exclusive`, each result omits the element at its own index. With `reverse`, accumulation
    starts from the last element.

    Example:
        >>> F.cumsum(jnp.array([1, 2, 3]), 0, exclusive=True, reverse=True)
        Array([5, 3, 0], dtype=int32)
    """
    x = x.astype(jnp.int32) if x.dtype == bool else x
    return _accumulate(lax.cumsum, 0, x, axis, exclusive, reverse)


@operation("CumProd")
def cumprod(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    """Compute the cumulative product, with the options of `cumsum`.

    Example:
        >>> F.cumprod(jnp.array([1, 2, 3]), 0)
        Array([1, 2, 6], dtype=int32)
    """
    return _accumulate(lax.cumprod, 1, x, axis, exclusive, reverse)


def _scan_logaddexp(x: Array, axis: int, reverse: bool) -> Array:
    # `lax.cumlogsumexp` evaluates about eight times as many exponentials.
    return lax.associative_scan(jnp.logaddexp, x, reverse, axis)


@operation("CumulativeLogsumexp")
def logcumsumexp(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    """Compute the logarithm of the cumulative sum of exp(x), without overflow.

    Example:
        >>> F.logcumsumexp(jnp.array([0.0, 0.0]), 0)
        Array([0.    , 0.6931], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    y = _accumulate(_scan_logaddexp, -math.inf, to_accumulation_dtype(x), axis, exclusive, reverse)
    return y.astype(x.dtype)


def _accumulate_extrema(function: Callable[..., Array], x: Array, axis: int) -> tuple[Array, Array]:
    if x.ndim == 0:
        values, indices = _accumulate_extrema(function, x[None], axis)
        return values[0], indices[0]
    axis, values = validation.normalize_axis(axis, x.ndim), lax.stop_gradient(x)
    is_extremum = (values == lax.associative_scan(function, values, axis=axis)) | jnp.isnan(values)
    positions = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    indices = lax.associative_scan(jnp.maximum, jnp.where(is_extremum, positions, 0), axis=axis)
    return jnp.take_along_axis(x, indices, axis), indices


@operation("Cummax", needs_x64=True)
def cummax(x: Array, axis: int) -> tuple[Array, Array]:
    """Compute the cumulative maximum and the index of its last occurrence, as int64.

    Example:
        >>> F.cummax(jnp.array([1, 3, 2]), 0)
        (Array([1, 3, 3], dtype=int32), Array([0, 1, 1], dtype=int32))
    """
    values, indices = _accumulate_extrema(jnp.maximum, x, axis)
    return values, indices.astype(get_default_int_dtype())


@operation("Cummin")
def cummin(x: Array, axis: int) -> tuple[Array, Array]:
    """Compute the cumulative minimum and the index of its last occurrence, as int32.

    Example:
        >>> F.cummin(jnp.array([2, 1, 3]), 0)
        (Array([2, 1, 1], dtype=int32), Array([0, 1, 1], dtype=int32))
    """
    return _accumulate_extrema(jnp.minimum, x, axis)


@operation("Diff")
def diff(
    x: Array, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """Compute the differences of order `n`, after joining `prepend` and `append`.

    Example:
        >>> F.diff(jnp.array([1, 4, 9]))
        Array([3, 5], dtype=int32)
    """
    validation.check_min_rank(1, x=x)
    axis = validation.normalize_axis(axis, x.ndim)
    return jnp.diff(x, n, axis, prepend, append)


@operation("Trapz")
def trapz(y: Array, x: Array | None = None, dx: Operand = 1.0, dim: int = -1) -> Array:
    """Integrate by the trapezoidal rule, over the points `x` or with the spacing `dx`.

    Example:
        >>> F.trapz(jnp.array([1.0, 2.0, 3.0]))
        Array(4., dtype=float32)
    """
    dim, y = validation.normalize_axis(dim, y.ndim, "dim"), to_floating_dtype(y)
    if x is not None and x.ndim > 1:
        x = x.reshape((1,) * (y.ndim - x.ndim) + x.shape)
    return jnp.trapezoid(y, None if x is None else x.astype(y.dtype), dx, dim).astype(y.dtype)
