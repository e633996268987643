"""Statistics and histograms. An axis of None or `()` selects all axes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import special

from jaxms import validation
from jaxms.functional import reductions
from jaxms.functional._arithmetic import divide
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import (
    get_default_int_dtype,
    to_accumulation_dtype,
    to_common_dtype,
    to_floating_dtype,
)
from jaxms.functional.matmul_ops import mat_mul
from jaxms.typing import Axes, DTypeLike

__all__ = [
    "aminmax", "bincount", "count_nonzero", "cov", "histc", "histogram_fixed_width", "logsumexp",
    "nanmean", "nansum", "quantile", "renorm", "std",
]  # fmt: skip


@operation("LogSumExp")
def logsumexp(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    """Compute log Σ exp(x) along axes, without overflow.

    Example:
        >>> F.logsumexp(jnp.array([1000.0, 1000.0]))
        Array(1000.6932, dtype=float32)
    """
    axes, x = validation.normalize_axes(axis, x.ndim), to_floating_dtype(x)
    return special.logsumexp(to_accumulation_dtype(x), axes, keepdims=keepdims).astype(x.dtype)


@operation("Std")
def std(x: Array, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Array:
    """Compute the standard deviation, with the divisor n − `ddof`. Its gradient at 0 is 0.

    Example:
        >>> F.std(jnp.array([1.0, 3.0, 5.0]), ddof=1)
        Array(2., dtype=float32)
    """
    x = to_floating_dtype(x)
    variance = reductions.var(to_accumulation_dtype(x), axis, ddof, keepdims)
    deviation = jnp.where(variance == 0, 0, jnp.sqrt(jnp.where(variance == 0, 1, variance)))
    return deviation.astype(x.real.dtype)


@operation("CountNonZero")
def count_nonzero(
    x: Array, axis: Axes = None, keepdims: bool = False, dtype: DTypeLike = jnp.int32
) -> Array:
    """Count the elements that are not 0 along axes.

    Example:
        >>> F.count_nonzero(jnp.array([0.0, 2.0, 3.0]))
        Array(2, dtype=int32)
    """
    return jnp.count_nonzero(x, validation.normalize_axes(axis, x.ndim), keepdims).astype(dtype)


@operation("NanSum", needs_x64=True)
def nansum(
    x: Array, axis: Axes = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """Compute the sum of the elements that are not NaN, cast to `dtype`.

    Example:
        >>> F.nansum(jnp.array([1.0, jnp.nan, 2.0]))
        Array(3., dtype=float32)
    """
    x = x.astype(get_default_int_dtype()) if x.dtype == bool else x
    values = jnp.where(jnp.isnan(x), 0, x).astype(jnp.promote_types(x.dtype, dtype or x.dtype))
    return reductions.reduce_sum(values, axis, keepdims).astype(dtype or x.dtype)


@operation("NanMean")
def nanmean(
    x: Array, axis: Axes = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """Compute the mean of the elements that are not NaN, cast to `dtype`.

    Example:
        >>> F.nanmean(jnp.array([1.0, jnp.nan, 2.0]))
        Array(1.5, dtype=float32)
    """
    validation.check_float_dtype(x=x)
    total = nansum(to_accumulation_dtype(x), axis, keepdims)
    return divide(total, count_nonzero(~jnp.isnan(x), axis, keepdims)).astype(dtype or x.dtype)


@operation("Aminmax")
def aminmax(x: Array, axis: int | None = None, keepdims: bool = False) -> tuple[Array, Array]:
    """Compute the minimum and the maximum along an axis, or of all elements.

    Example:
        >>> F.aminmax(jnp.array([3, 1, 2]))
        (Array(1, dtype=int32), Array(3, dtype=int32))
    """
    axis = axis if x.ndim else None
    return reductions.min(x, axis, keepdims)[0], reductions.max(x, axis, keepdims)[0]


def _check_quantiles(x: Array, q: Operand, *_: object, **__: object) -> None:
    if not isinstance(q, jax.core.Tracer) and not np.all(
        (np.asarray(q) >= 0) & (np.asarray(q) <= 1)
    ):
        raise ValueError(f"For 'Quantile', 'q' must be in [0, 1], but got {q}.")


@operation("Quantile", eager_check=_check_quantiles)
def quantile(
    x: Array, q: Operand, axis: int | None = None, keepdims: bool = False, ignore_nan: bool = False
) -> Array:
    """Compute the quantiles `q`, by linear interpolation. A vector `q` adds a leading axis.

    Example:
        >>> F.quantile(jnp.array([1.0, 2.0, 4.0]), 0.75)
        Array(3., dtype=float32)
    """
    validation.check_float_dtype(x=x)
    if axis is not None:
        axis = validation.normalize_axis(axis, x.ndim)
    function = jnp.nanquantile if ignore_nan else jnp.quantile
    q = jnp.asarray(q).astype(to_accumulation_dtype(x).dtype)
    quantiles = function(x, jnp.where((q < 0) | (q > 1), jnp.nan, q), axis, keepdims=keepdims)
    return quantiles.astype(x.dtype)


@operation("Cov")
def cov(
    x: Array, correction: int = 1, fweights: Array | None = None, aweights: Array | None = None
) -> Array:
    """Compute the covariance matrix of the rows of `x`.

    The columns are observations, with integer frequencies `fweights` and reliabilities `aweights`.
    The divisor is their number minus `correction`.

    Example:
        >>> F.cov(jnp.array([1.0, 3.0, 5.0]))
        Array(4., dtype=float32)
    """
    if x.ndim > 2:
        raise ValueError(f"'x' must have at most 2 dimensions, but got shape {x.shape}.")
    x = jnp.atleast_2d(to_accumulation_dtype(to_floating_dtype(x)))
    weights = jnp.ones(x.shape[1], x.real.dtype)
    if fweights is not None:
        validation.check_integer_dtype(fweights=fweights)
        validation.check_shape(weights.shape, fweights=fweights)
        weights = fweights.astype(weights.dtype)
    reliabilities = jnp.ones_like(weights) if aweights is None else aweights.astype(weights.dtype)
    validation.check_shape(weights.shape, aweights=reliabilities)
    weights *= reliabilities
    total = weights.sum()
    deviations = x - divide((x * weights).sum(1, keepdims=True), total)
    divisor = total - correction * divide((weights * reliabilities).sum(), total)
    products = mat_mul(deviations, (deviations * weights).conj(), transpose_b=True)
    return divide(products, jnp.maximum(divisor, 0)).squeeze()


@operation("Renorm")
def renorm(x: Array, p: float, axis: int, maxnorm: float) -> Array:
    """Scale each slice along `axis` to a p-norm of at most `maxnorm`.

    Example:
        >>> F.renorm(jnp.array([[3.0, 4.0]]), 2, 0, 1.0)
        Array([[0.6, 0.8]], dtype=float32)
    """
    if p <= 0 or maxnorm < 0:
        raise ValueError(
            f"'p' must be positive and 'maxnorm' not negative, but got {p} and {maxnorm}."
        )
    axis = validation.normalize_axis(axis, x.ndim)
    other_axes = tuple(i for i in range(x.ndim) if i != axis)
    norms = reductions.lp_norm(x, other_axes, p, True) if other_axes else jnp.abs(x)
    is_scaled = norms.real > maxnorm
    return x * jnp.where(is_scaled, maxnorm / (jnp.where(is_scaled, norms, 1) + 1e-7), 1)


@operation("Bincount")
def bincount(x: Array, length: int, weights: Array | None = None) -> Array:
    """Sum the `weights`, by default ones, of the elements that equal each of 0 to `length` − 1.

    Example:
        >>> F.bincount(jnp.array([0, 2, 2]), 4)
        Array([1, 0, 2, 0], dtype=int32)
    """
    validation.check_integer_dtype(x=x)
    weights = jnp.ones(x.shape, jnp.int32) if weights is None else weights
    validation.check_shape(x.shape, weights=weights)
    return jax.ops.segment_sum(weights.ravel(), x.ravel(), length)


def _count_in_bins(x: Array, bins: int, low: Array, high: Array, is_counted: Array) -> Array:
    """Values outside [low, high] count in the first or the last bin."""
    if bins < 1:
        raise ValueError(f"the number of bins must be at least 1, but got {bins}.")
    indices = jnp.clip(jnp.floor(divide((x - low) * bins, high - low)), 0, bins - 1)
    return bincount(indices.astype(jnp.int32), bins, is_counted.astype(jnp.int32))


@operation("Histogram")
def histc(x: Array, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Array:
    """Count the elements in `bins` equal intervals of [min, max], in the dtype of `x`.

    A dtype of fewer than 32 bits gives float32.
    If `min` equals `max`, the range is that of the elements.

    Example:
        >>> F.histc(jnp.array([1.0, 2.0, 1.0]), 4, 0.0, 3.0)
        Array([0., 2., 1., 0.], dtype=float32)
    """
    if min > max:
        raise ValueError(f"'min' must not exceed 'max', but got {min} and {max}.")
    dtype = jnp.float32 if x.dtype.itemsize < 4 else x.dtype
    x = to_accumulation_dtype(to_floating_dtype(x))
    low, high = (x.min(), x.max()) if min == max and x.size else jnp.array([min, max], x.dtype)
    low, high = low - (low == high), high + (low == high)
    return _count_in_bins(x, bins, low, high, (x >= low) & (x <= high)).astype(dtype)


@operation("HistogramFixedWidth")
def histogram_fixed_width(x: Array, range: Array, nbins: int) -> Array:
    """Count the elements in `nbins` equal intervals of `range`, as int32.

    Elements outside the range count in the first or the last interval.

    Example:
        >>> F.histogram_fixed_width(jnp.array([-1.0, 1.5, 9.0]), jnp.array([0.0, 3.0]), 3)
        Array([1, 1, 1], dtype=int32)
    """
    validation.check_shape((2,), range=range)
    x, (low, high) = (
        to_accumulation_dtype(to_floating_dtype(a)) for a in to_common_dtype(x, range)
    )
    return _count_in_bins(x, nbins, low, high, ~jnp.isnan(x))
