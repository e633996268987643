"""Reductions. An axis of None reduces all axes."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import to_static_argument
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.numpy._arguments import (
    call_jax_numpy,
    cast_result,
    normalize_dtype,
    to_float_tensor,
    to_tensor,
)
from jaxms.typing import ArrayOrScalar, Axes, DTypeLike, Scalar, TensorData
from jaxms.validation import normalize_axes

__all__ = [
    "amax", "amin", "argmax", "argmin", "average", "count_nonzero", "cumprod", "cumsum", "max",
    "mean", "min", "nancumsum", "nanmax", "nanmean", "nanmin", "nanstd", "nansum", "nanvar", "ptp",
    "std", "sum", "var",
]  # fmt: skip


def sum(
    a: TensorData,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
) -> Tensor:
    """Return the sum in `dtype`, plus `initial`. Integers and booleans default to int64."""
    return to_tensor(a).sum(axis, dtype, keepdims, initial)


def mean(
    a: TensorData, axis: Axes = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the mean, cast to `dtype`."""
    x = to_tensor(a)
    if isinstance(axis, tuple | list) and len(normalize_axes(axis, x.ndim)) < len(axis):
        raise ValueError(f"For 'mean', 'axis' must have no duplicates, but got {axis}.")
    if dtype is None:
        return x.mean(axis, keepdims)
    accumulator_dtype = promote_dtypes(x.dtype, dtypes.to_dtype(dtype))
    return x.mean(axis, keepdims, dtype=accumulator_dtype).to(dtype)


def amax(
    a: TensorData,
    axis: Axes = None,
    keepdims: bool = False,
    initial: ArrayOrScalar | None = None,
    where: ArrayOrScalar = True,
) -> Tensor:
    """Return the maximum of `initial` and the elements at which `where` is true."""
    return to_tensor(a).amax(axis, keepdims, initial=initial, where=where)


def amin(
    a: TensorData,
    axis: Axes = None,
    keepdims: bool = False,
    initial: ArrayOrScalar | None = None,
    where: ArrayOrScalar = True,
) -> Tensor:
    """Return the minimum of `initial` and the elements at which `where` is true."""
    return to_tensor(a).amin(axis, keepdims, initial=initial, where=where)


def argmax(a: TensorData, axis: int | None = None) -> Tensor:
    """Return the index of the first maximum."""
    return to_tensor(a).argmax(axis)


def argmin(a: TensorData, axis: int | None = None) -> Tensor:
    """Return the index of the first minimum."""
    return to_tensor(a).argmin(axis)


max = amax
min = amin


def ptp(x: TensorData, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the maximum minus the minimum."""
    return to_tensor(x).ptp(axis, keepdims)


def var(x: TensorData, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variance, with the divisor n − `ddof`."""
    return ops.var(to_tensor(x), axis, ddof, keepdims)


def std(x: TensorData, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the square root of `var`."""
    return ops.std(to_tensor(x), axis, ddof, keepdims)


def average(
    x: TensorData, axis: Axes = None, weights: TensorData | None = None, returned: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the weighted mean and, if `returned`, the sum of the weights."""
    x = to_float_tensor(x)
    weights = None if weights is None else to_tensor(weights).to(x.dtype)
    return call_jax_numpy(jnp.average, x, to_static_argument(axis), weights, returned)


def count_nonzero(x: TensorData, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Count the elements that are not 0."""
    return ops.count_nonzero(to_tensor(x), axis, keepdims)


def cumsum(a: TensorData, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative sum along `axis`, or of the flattened Tensor."""
    return to_tensor(a).cumsum(axis, dtype and normalize_dtype(dtype))


def cumprod(a: TensorData, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative product. Integers and booleans have at least 32 bits."""
    x = to_tensor(a)
    if x.itemsize < 4 and not x.is_floating_point():
        x = x.to(dtypes.uint32 if x.dtype in dtypes.uint_type else dtypes.int32)
    dtype = normalize_dtype(dtype or x.dtype)
    return (
        (x.ravel() if axis is None else x)
        .cumprod(axis or 0, promote_dtypes(x.dtype, dtype))
        .to(dtype)
    )


def nancumsum(a: TensorData, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumsum` with 0 for NaN."""
    x = to_tensor(a)
    return cumsum(x.masked_fill(x.isnan(), 0), axis, dtype)


def nansum(
    a: TensorData, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the sum of the elements that are not NaN."""
    return ops.nansum(to_tensor(a), axis, keepdims, dtype=dtype and normalize_dtype(dtype))


def nanmax(
    a: TensorData, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the maximum of the elements that are not NaN."""
    return _reduce_ignoring_nan(jnp.nanmax, to_tensor(a), axis, dtype, keepdims=keepdims)


def nanmin(
    a: TensorData, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the minimum of the elements that are not NaN."""
    return _reduce_ignoring_nan(jnp.nanmin, to_tensor(a), axis, dtype, keepdims=keepdims)


def nanmean(
    a: TensorData, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the mean of the elements that are not NaN."""
    return to_float_tensor(a).nanmean(axis, keepdims, dtype=dtype and normalize_dtype(dtype))


def nanvar(
    a: TensorData,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return the variance of the elements that are not NaN."""
    return _reduce_ignoring_nan(
        jnp.nanvar, to_float_tensor(a), axis, dtype, ddof=ddof, keepdims=keepdims
    )


def nanstd(
    a: TensorData,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return the square root of `nanvar`."""
    return _reduce_ignoring_nan(
        jnp.nanstd, to_float_tensor(a), axis, dtype, ddof=ddof, keepdims=keepdims
    )


def _reduce_ignoring_nan(
    function: Callable[..., Array], x: Tensor, axis: Axes, dtype: DTypeLike | None, **options: int
) -> Tensor:
    axes = normalize_axes(to_static_argument(axis), x.ndim)
    return cast_result(call_jax_numpy(function, x, axes, **options), dtype)
