"""Statistics and histograms. An axis of None or `()` selects all axes."""

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops._primitive import Primitive
from jaxms.ops._reductions import mean, var
from jaxms.typing import Axes, DTypeLike, Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "Bincount", "CountNonZero", "Histogram", "HistogramFixedWidth", "Quantile", "ReduceStd",
    "Renorm", "aminmax", "bincount", "count_nonzero", "cov", "histc", "logsumexp", "nanmean",
    "nanquantile", "nansum", "prod", "quantile", "renorm", "std", "std_mean", "var_mean",
]  # fmt: skip


def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """Return log Σ exp(x) along axes, without overflow."""
    return apply_operation(F.logsumexp, input, dim, keepdim)


def std(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the standard deviation, with the divisor n − `ddof`. Its gradient at 0 is 0."""
    return apply_operation(F.std, input, axis, ddof, keepdims)


def std_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the results of `std` and `mean`."""
    return std(input, axis, ddof, keepdims), mean(input, axis, keepdims)


def var_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the results of `var` and `mean`."""
    return var(input, axis, ddof, keepdims), mean(input, axis, keepdims)


def count_nonzero(
    x: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: DTypeLike = dtypes.int32
) -> Tensor:
    """Count the elements that are not 0 along axes."""
    return apply_operation(F.count_nonzero, x, axis, keep_dims, dtype)


def nansum(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the sum of the elements that are not NaN, cast to `dtype`."""
    return apply_operation(F.nansum, input, axis, keepdims, dtype)


def nanmean(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the mean of the elements that are not NaN, cast to `dtype`."""
    return apply_operation(F.nanmean, input, axis, keepdims, dtype)


def aminmax(
    input: Tensor, *, axis: int | None = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the minimum and the maximum along an axis, or of all elements."""
    return apply_operation(F.aminmax, input, axis, keepdims)


def quantile(
    input: Tensor, q: Tensor | Scalar, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return the quantiles `q`, by linear interpolation. A vector `q` adds a leading axis."""
    return apply_operation(F.quantile, input, q, axis, keepdims)


def nanquantile(
    input: Tensor, q: Tensor | Scalar, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return the quantiles `q` of the elements that are not NaN."""
    return apply_operation(F.quantile, input, q, axis, keepdims, True)


def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariance matrix of the rows of `input`.

    The columns are observations, with integer frequencies `fweights` and reliabilities `aweights`.
    The divisor is their number minus `correction`.
    """
    return apply_operation(F.cov, input, correction, fweights, aweights)


def renorm(input: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scale each slice along `axis` to a p-norm of at most `maxnorm`."""
    return apply_operation(F.renorm, input, p, axis, maxnorm)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return the count, or the sum of `weights`, for each value from 0 up, as float32."""
    ArgumentValidator("bincount").check_type("input", input, Tensor, "a Tensor")
    return input.bincount(weights, minlength)


def histc(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count the elements in `bins` equal intervals of [min, max].

    If `min` equals `max`, the range is that of the elements.
    """
    return apply_operation(F.histc, input, bins, min, max)


def prod(
    input: Tensor,
    axis: Axes | Tensor = None,
    keep_dims: bool = False,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the product in `dtype`. With one axis or None, integers default to int64."""
    if isinstance(axis, tuple | list | Tensor):
        dtype = dtype or input.dtype
    return input.prod(to_static_argument(axis), keep_dims, dtype)


class ReduceStd(Primitive):
    """The standard deviation and the mean."""

    def __init__(self, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False) -> None:
        self.axis = axis
        self.unbiased = self._validator.check_bool("unbiased", unbiased)
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return std_mean(x, self.axis, self.unbiased, self.keep_dims)


class CountNonZero(Primitive):
    """Counts the elements that are not 0 along axes."""

    def __init__(self, dims: Axes = None) -> None:
        self.dims = dims

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.count_nonzero, x, self.dims, dtype=dtypes.int64)


class Quantile(Primitive):
    """The quantiles `q`, by linear interpolation. A vector `q` adds a leading axis."""

    def __init__(
        self, dim: int | None = None, keep_dims: bool = False, ignore_nan: bool = False
    ) -> None:
        self.dim = dim
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)
        self.ignore_nan = self._validator.check_bool("ignore_nan", ignore_nan)

    def __call__(self, input: Tensor, q: Tensor | Scalar) -> Tensor:
        return apply_operation(F.quantile, input, q, self.dim, self.keep_dims, self.ignore_nan)


class Renorm(Primitive):
    """Scales each slice along `dim` to a p-norm of at most `maxnorm`."""

    def __init__(self, p: float, dim: int, maxnorm: float) -> None:
        self.p = self._validator.check_number("p", p, "[0, inf]")
        self.dim = self._validator.check_int("dim", dim)
        self.maxnorm = self._validator.check_number("maxnorm", maxnorm)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.renorm, x, self.p, self.dim, self.maxnorm)


class Bincount(Primitive):
    """The sum of the `weights`, or of ones if that is empty, for each value in [0, size)."""

    def __call__(self, array: Tensor, size: Tensor | int, weights: Tensor) -> Tensor:
        return apply_operation(
            F.bincount, array, size, weights if weights.size else weights.new_ones(array.shape)
        )


class Histogram(Primitive):
    """Counts the elements in `bins` equal intervals of [min, max].

    If `min` equals `max`, the range is that of the elements.
    """

    def __init__(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> None:
        self.bins = self._validator.check_int("bins", bins)
        self.min = self._validator.check_number("min", min)
        self.max = self._validator.check_number("max", max)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.histc, x, self.bins, self.min, self.max)


class HistogramFixedWidth(Primitive):
    """Counts in `nbins` equal intervals of `range`; the outer ones include elements outside it."""

    def __init__(self, nbins: int, dtype: str = "int32") -> None:
        self.nbins = self._validator.check_int("nbins", nbins, 1)
        self.dtype = self._validator.check_choice("dtype", dtype, ["int32"])

    def __call__(self, x: Tensor, range: Tensor) -> Tensor:
        return apply_operation(F.histogram_fixed_width, x, range, self.nbins)
