"""Reductions along axes. An axis of None or `()` selects all axes."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._arithmetic import divide, propagate_nan
from jaxms.functional._operation import operation
from jaxms.functional._promotion import (
    get_default_int_dtype,
    to_accumulation_dtype,
    to_floating_dtype,
)
from jaxms.typing import Axes, DTypeLike

__all__ = [
    "argmax", "argmin", "lp_norm", "max", "min", "norm", "reduce_all", "reduce_any",
    "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "sum", "var",
]  # fmt: skip


@operation("ReduceSum")
def reduce_sum(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Sum the elements along axes.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        The sums, in the dtype of `x`.

    Example:
        >>> F.reduce_sum(jnp.array([[1, 2], [3, 4]]), axis=1)
        Array([3, 7], dtype=int32)
    """
    return x.sum(validation.normalize_axes(axis, x.ndim), keepdims=keep_dims).astype(x.dtype)


@operation("Sum", needs_x64=True)
def sum(
    x: Array, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Sum the elements along axes, in a given dtype.

    Args:
        x: The input, of any shape.
        dim: The axes to reduce; by default all.
        keepdim: Keep the reduced axes, with size 1.
        dtype: The dtype that `x` is cast to. By default floats keep theirs, and integers and
            booleans become int64 (int32 outside JAX's x64 mode).

    Returns:
        The sums, in `dtype`.

    Example:
        >>> F.sum(jnp.array([True, False, True]))
        Array(2, dtype=int32)
    """
    if not isinstance(keepdim, bool):
        raise TypeError(f"'keepdim' must be a bool, but got {keepdim!r}.")
    if dtype is None:
        dtype = x.dtype if validation.has_float_dtype(x) else get_default_int_dtype()
    return reduce_sum(x.astype(dtype), dim, keepdim)


def _compute_mean(x: Array, axes: tuple[int, ...], keepdims: bool, ddof: int = 0) -> Array:
    count = math.prod(x.shape[i] for i in axes)
    return divide(x.sum(axes, keepdims=keepdims), count - ddof if count > ddof else 0)


@operation("ReduceMean")
def reduce_mean(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Compute the arithmetic mean along axes.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        The means. An integer `x` keeps its dtype, and its means round toward zero.

    Example:
        >>> F.reduce_mean(jnp.array([[1.0, 2.0], [3.0, 4.0]]), axis=1)
        Array([1.5, 3.5], dtype=float32)
    """
    axes = validation.normalize_axes(axis, x.ndim)
    if validation.has_integer_dtype(x):
        return _compute_mean(x, axes, keep_dims).astype(x.dtype)
    x = to_floating_dtype(x)
    return _compute_mean(to_accumulation_dtype(x), axes, keep_dims).astype(x.dtype)


def _reduce_to_extrema(
    reduce_function: Callable[..., Array], x: Array, axis: Axes, keepdims: bool
) -> Array:
    axes = validation.normalize_axes(axis, x.ndim)
    values = lax.stop_gradient(x)
    extrema = reduce_function(values, axes, keepdims=True)
    extrema = propagate_nan(extrema, values, lambda x: x.sum(axes, keepdims=True))
    if jnp.issubdtype(x.dtype, jnp.floating):
        extrema = _differentiate_extrema(x, extrema, tuple(axes))
    return extrema if keepdims else extrema.squeeze(axes)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _differentiate_extrema(x: Array, extrema: Array, axes: tuple[int, ...]) -> Array:
    """Return `extrema`, whose gradient the elements of `x` that equal them share."""
    return extrema


@_differentiate_extrema.defjvp
def _compute_extrema_tangent(
    axes: tuple[int, ...], primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    x, extrema = map(lax.stop_gradient, primals)
    counts = (x == extrema).sum(axes, np.float32, keepdims=True).astype(x.dtype)
    # A selection, because XLA turns a product with a mask into one that discards NaN.
    is_selected = (x == extrema) | jnp.isnan(extrema)
    total = jnp.where(is_selected, tangents[0], 0).sum(axes, keepdims=True)
    tangent = divide(total, jnp.where(counts == 0, jnp.nan, counts))
    return _differentiate_extrema(*primals, axes), tangent


@operation("ReduceMax")
def reduce_max(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Compute the maximum along axes. Equal maxima share the gradient equally.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        The maxima, in the dtype of `x`.

    Example:
        >>> F.reduce_max(jnp.array([[1, 4], [3, 2]]), axis=1)
        Array([4, 3], dtype=int32)
    """
    return _reduce_to_extrema(jnp.max, x, axis, keep_dims)


@operation("ReduceMin")
def reduce_min(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Compute the minimum along axes. Equal minima share the gradient equally.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        The minima, in the dtype of `x`.

    Example:
        >>> F.reduce_min(jnp.array([[1, 4], [3, 2]]), axis=1)
        Array([1, 2], dtype=int32)
    """
    return _reduce_to_extrema(jnp.min, x, axis, keep_dims)


@operation("ReduceProd")
def reduce_prod(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Multiply the elements along axes.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        The products, in the dtype of `x`.

    Example:
        >>> F.reduce_prod(jnp.array([[1, 2], [3, 4]]), axis=1)
        Array([ 2, 12], dtype=int32)
    """
    return x.prod(validation.normalize_axes(axis, x.ndim), keepdims=keep_dims).astype(x.dtype)


@operation("LpNorm")
def lp_norm(
    x: Array, axis: Axes, p: float = 2, keep_dims: bool = False, epsilon: float = 0
) -> Array:
    """Compute max((Σ|x|ᵖ)^(1/p), epsilon) along axes. The gradient at zero is zero.

    Args:
        x: A floating-point input, of any shape.
        axis: The axes to reduce.
        p: The order. 0 counts the non-zero elements, and ±inf selects the largest or smallest |x|.
        keep_dims: Keep the reduced axes, with size 1.
        epsilon: The lower bound of the result.

    Returns:
        The norms, in the dtype of the real part of `x`.

    Example:
        >>> F.lp_norm(jnp.array([[3.0, -4.0], [5.0, 12.0]]), axis=1)
        Array([ 5., 13.], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    axes = validation.normalize_axes(axis, x.ndim)
    magnitudes = jnp.where(x == 0, 0, jnp.abs(to_accumulation_dtype(x)))
    if p == 0:
        norm = jnp.count_nonzero(magnitudes, axes, keepdims=keep_dims)
    elif math.isinf(p):
        norm = _reduce_to_extrema(jnp.max if p > 0 else jnp.min, magnitudes, axes, keep_dims)
    else:
        # Dividing by the dominant element keeps high powers in the range of the dtype.
        scale = jnp.ones((), magnitudes.dtype)
        if p not in (1, 2) and x.size:
            dominant = (jnp.max if p > 0 else jnp.min)(
                lax.stop_gradient(magnitudes), axes, keepdims=True
            )
            scale = jnp.where(jnp.isfinite(dominant) & (dominant > 0), dominant, 1)
            magnitudes = divide(magnitudes, scale)
        power_sum = (magnitudes**p).sum(axes, keepdims=True)
        root = jnp.where(power_sum == 0, 0, jnp.where(power_sum == 0, 1, power_sum) ** (1 / p))
        norm = root * scale if keep_dims else (root * scale).squeeze(axes)
    return jnp.where(norm < epsilon, epsilon, norm).astype(x.real.dtype)


@operation("Norm")
def norm(
    x: Array,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute a vector norm along one axis or a matrix norm along two, as `numpy.linalg.norm` does.

    Args:
        x: The input, of any shape.
        ord: The order: a number, or for matrices also "fro" or "nuc". None is the Euclidean norm.
        dim: The axes to reduce; by default all.
        keepdim: Keep the reduced axes, with size 1.
        dtype: The dtype that `x` is cast to first.

    Returns:
        The norms, in `dtype` or the dtype of `x`.

    Example:
        >>> F.norm(jnp.array([[1.0, -2.0], [3.0, 4.0]]), ord=1)  # the largest column sum of |x|
        Array(6., dtype=float32)
    """
    x = x if dtype is None else x.astype(dtype)
    is_matrix_norm = x.ndim == 2 if dim is None else not isinstance(dim, int) and len(dim) == 2
    if is_matrix_norm and ord not in (None, "fro"):
        norms = jnp.linalg.norm(x, ord, dim, keepdim)
        return propagate_nan(norms, x, lambda x: x.sum(dim, keepdims=keepdim))
    if isinstance(ord, str) and ord != "fro":
        raise TypeError(f"'ord' of a vector norm must be a number, but got {ord!r}.")
    return lp_norm(x, dim, 2 if ord is None or isinstance(ord, str) else ord, keepdim)


@operation("ReduceAll")
def reduce_all(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Test whether all elements along axes are true.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        A boolean array.

    Example:
        >>> F.reduce_all(jnp.array([[True, True], [True, False]]), axis=1)
        Array([ True, False], dtype=bool)
    """
    return x.all(validation.normalize_axes(axis, x.ndim), keepdims=keep_dims)


@operation("ReduceAny")
def reduce_any(x: Array, axis: Axes = (), keep_dims: bool = False) -> Array:
    """Test whether any element along axes is true.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        keep_dims: Keep the reduced axes, with size 1.

    Returns:
        A boolean array.

    Example:
        >>> F.reduce_any(jnp.array([[False, False], [True, False]]), axis=1)
        Array([False,  True], dtype=bool)
    """
    return x.any(validation.normalize_axes(axis, x.ndim), keepdims=keep_dims)


@operation("Var")
def var(x: Array, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Array:
    """Compute the variance Σ(x − mean)²/(n − ddof) along axes.

    Args:
        x: The input, of any shape.
        axis: The axes to reduce; by default all.
        ddof: The correction of the divisor: 0 for the biased estimate, 1 for the unbiased one.
        keepdims: Keep the reduced axes, with size 1.

    Returns:
        The variances, in the dtype of `x`; float32 for integers.

    Example:
        >>> F.var(jnp.array([1.0, 3.0, 5.0]), ddof=1)
        Array(4., dtype=float32)
    """
    axes, x = validation.normalize_axes(axis, x.ndim), to_floating_dtype(x)
    values = to_accumulation_dtype(x)
    deviations = values - _compute_mean(values, axes, True)
    squares = (deviations * deviations.conj()).real
    return _compute_mean(squares, axes, keepdims, int(ddof)).astype(x.real.dtype)


def _find_first_extremum(
    reduce_function: Callable[..., Array], x: Array, axis: int | None, keepdims: bool
) -> Array:
    """Return the index of the first extremum or NaN.

    `lax.argmax` truncates 64-bit values when it is compiled outside x64 mode, as by `jax.jit`.
    """
    if axis is None:
        index = _find_first_extremum(reduce_function, x.ravel(), 0, False)
        return index.reshape((1,) * x.ndim) if keepdims else index
    axis, x = validation.normalize_axis(axis, x.ndim), lax.stop_gradient(x)
    is_extremum = x == reduce_function(x, axis, keepdims=True)
    indices, size = lax.broadcasted_iota(jnp.int32, x.shape, axis), x.shape[axis]
    # The reduction may skip NaN, so NaN has a negative index, which precedes every extremum's.
    candidates = jnp.where(x != x, indices - size, jnp.where(is_extremum, indices, size))
    index = candidates.min(axis, keepdims=keepdims)
    return jnp.where(index < 0, index + size, index)


@operation("Argmax", needs_x64=True)
def argmax(x: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    """Find the index of the first maximum, or of the first NaN.

    Args:
        x: The input, of any shape.
        dim: The axis to reduce. None indexes the flattened array.
        keepdim: Keep the reduced axes, with size 1.

    Returns:
        The indices, as int64 (int32 outside JAX's x64 mode).

    Example:
        >>> F.argmax(jnp.array([[1, 7, 7], [9, 2, 3]]), dim=1)
        Array([1, 0], dtype=int32)
    """
    return _find_first_extremum(jnp.max, x, dim, keepdim).astype(get_default_int_dtype())


@operation("Argmin")
def argmin(x: Array, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the index of the first minimum, or of the first NaN.

    Args:
        x: The input, of any shape.
        axis: The axis to reduce. None indexes the flattened array.
        keepdims: Keep the reduced axes, with size 1.

    Returns:
        The indices, always as int32, unlike those of `argmax`.

    Example:
        >>> F.argmin(jnp.array([[1, 7, 7], [9, 2, 3]]), axis=1)
        Array([0, 1], dtype=int32)
    """
    return _find_first_extremum(jnp.min, x, axis, keepdims)


def _gather_extrema(x: Array, index: Array, axis: int, keepdims: bool) -> tuple[Array, Array]:
    value = jnp.take_along_axis(x, index.astype(jnp.int32), axis)
    return (value, index) if keepdims else (value.squeeze(axis), index.squeeze(axis))


@operation("ArgMaxWithValue", needs_x64=True)
def max(x: Array, axis: int | None = None, keepdims: bool = False) -> tuple[Array, Array]:
    """Find the maximum along an axis, and its index. The first maximum receives the gradient.

    Args:
        x: The input, of any shape.
        axis: The axis to reduce. None applies `reduce_max` to all axes, and the index is 0.
        keepdims: Keep the reduced axes, with size 1.

    Returns:
        (values, indices), with the indices as int64 (int32 outside JAX's x64 mode).

    Example:
        >>> F.max(jnp.array([[1, 7], [9, 2]]), axis=1)
        (Array([7, 9], dtype=int32), Array([1, 0], dtype=int32))
    """
    if axis is None:
        return reduce_max(x, (), keepdims), jnp.zeros((), get_default_int_dtype())
    return _gather_extrema(x, argmax(x, axis, True), axis, keepdims)


@operation("ArgMinWithValue", needs_x64=True)
def min(x: Array, axis: int | None = None, keepdims: bool = False) -> tuple[Array, Array]:
    """Find the minimum along an axis, and its index. The first minimum receives the gradient.

    Args:
        x: The input, of any shape.
        axis: The axis to reduce. None applies `reduce_min` to all axes, and the index is 0.
        keepdims: Keep the reduced axes, with size 1.

    Returns:
        (values, indices), with the indices as int64 (int32 outside JAX's x64 mode).

    Example:
        >>> F.min(jnp.array([[1, 7], [9, 2]]), axis=1)
        (Array([1, 2], dtype=int32), Array([0, 1], dtype=int32))
    """
    if axis is None:
        return reduce_min(x, (), keepdims), jnp.zeros((), get_default_int_dtype())
    return _gather_extrema(x, argmin(x, axis, True).astype(get_default_int_dtype()), axis, keepdims)
