"""Tensor's statistics, cumulative operations and searches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import resolve_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.typing import (
    ArrayLike,
    Axes,
    DTypeLike,
    TensorData,
)
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class StatisticsMethods(ConversionMethods):
    __slots__ = ()

    def logsumexp(self, dim: Axes, keepdim: bool = False) -> Tensor:
        """Return log Σ exp(x) along axes, without overflow."""
        return apply_operation(F.logsumexp, self, dim, keepdim)

    def count_nonzero(
        self,
        axis: Axes = (),
        keep_dims: bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axes = None,
    ) -> Tensor:
        """Count the elements that are not 0. `dim` is an alias of `axis`."""
        if dim is not None:
            axis = resolve_alias("count_nonzero", axis=None if axis == () else axis, dim=dim)
        default_dtype = dtypes.int32 if dim is None else dtypes.int64
        return apply_operation(F.count_nonzero, self, axis, keep_dims, dtype or default_dtype)

    def nansum(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Return the sum of the elements that are not NaN. `dim` and `keepdim` are aliases."""
        axis = resolve_alias("nansum", axis=axis, dim=dim)
        return apply_operation(F.nansum, self, axis, keepdims or keepdim, dtype)

    def nanmean(
        self, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Return the mean of the elements that are not NaN, cast to `dtype`."""
        return apply_operation(F.nanmean, self, axis, keepdims, dtype)

    def aminmax(self, *, axis: int | None = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the minimum and the maximum along an axis, or of all elements."""
        return apply_operation(F.aminmax, self, axis, keepdims)

    def ptp(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        """Return the maximum minus the minimum."""
        maximum = apply_operation(F.reduce_max, self, axis, keepdims)
        return maximum - apply_operation(F.reduce_min, self, axis, keepdims)

    def argmax_with_value(
        self, axis: int | None = 0, keep_dims: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the maximum and its first index."""
        return apply_operation(F.max, self, axis if self.ndim else None, keep_dims)

    def argmin_with_value(
        self, axis: int | None = 0, keep_dims: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the minimum and its first index."""
        return apply_operation(F.min, self, axis if self.ndim else None, keep_dims)

    def quantile(self, q: TensorData, axis: int | None = None, keepdims: bool = False) -> Tensor:
        """Return the quantiles `q`, by linear interpolation. A vector `q` adds a leading axis."""
        return apply_operation(F.quantile, self, q, axis, keepdims)

    def nanquantile(self, q: TensorData, axis: int | None = None, keepdims: bool = False) -> Tensor:
        """Return the quantiles `q` of the elements that are not NaN."""
        return apply_operation(F.quantile, self, q, axis, keepdims, True)

    def cov(
        self,
        *,
        correction: int = 1,
        fweights: ArrayLike | None = None,
        aweights: ArrayLike | None = None,
    ) -> Tensor:
        """Return the covariance matrix of the rows of `self`.

        The columns are observations, with integer frequencies `fweights` and reliabilities
        `aweights`. The divisor is their number minus `correction`.
        """
        return apply_operation(F.cov, self, correction, fweights, aweights)

    def renorm(self, p: float, axis: int, maxnorm: float) -> Tensor:
        """Scale each slice along `axis` to a p-norm of at most `maxnorm`."""
        return apply_operation(F.renorm, self, p, axis, maxnorm)

    def bincount(self, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
        """Return the count, or the sum of `weights`, for each value from 0 up, as float32."""
        validator = ArgumentValidator("bincount")
        validator.check_equal("input.ndim", self.ndim, 1)
        length = validator.check_int("minlength", minlength, 0)
        if self.shape[0]:
            length = max(length, int(apply_operation(F.reduce_max, self)) + 1)
        if weights is not None:
            weights = validator.check_type(
                "weights", weights, ConversionMethods, "a Tensor"
            ).float()
        return apply_operation(F.bincount, self.long(), length, weights).float()

    def histc(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
        """Count the elements in `bins` equal intervals of [min, max].

        If `min` equals `max`, the range is that of the elements.
        """
        return apply_operation(F.histc, self, bins, min, max)

    def cumprod(self, dim: int, dtype: DTypeLike | None = None) -> Tensor:
        """Return the cumulative product in `dtype`. Integers and booleans default to int64."""
        if dtype is None:
            dtype = dtypes.int64 if self.dtype.dtype.kind in "iub" else self.dtype
        return apply_operation(F.cumprod, self.astype(dtype, False), dim)

    def logcumsumexp(self, axis: int) -> Tensor:
        return apply_operation(F.logcumsumexp, self, axis)

    def cummax(self, axis: int) -> tuple[Tensor, Tensor]:
        """Return the cumulative maximum and the index of its last occurrence, as int64."""
        return apply_operation(F.cummax, self, axis)

    def cummin(self, axis: int) -> tuple[Tensor, Tensor]:
        """Return the cumulative minimum and the index of its last occurrence, as int32."""
        return apply_operation(F.cummin, self, axis)

    def diff(
        self,
        n: int = 1,
        axis: int = -1,
        prepend: ArrayLike | None = None,
        append: ArrayLike | None = None,
    ) -> Tensor:
        """Return the differences of order `n`, after joining `prepend` and `append`."""
        return apply_operation(F.diff, self, n, axis, prepend, append)

    def nanmedian(self, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the lower median of the elements that are not NaN, and its index."""
        return apply_operation(F.median, self, axis, keepdims, True)

    def median(
        self, axis: int = -1, keepdims: bool = False, *, dim: int = -1, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the lower median and its index. `dim` and `keepdim` are aliases."""
        if dim != -1:
            axis = resolve_alias("median", axis=None if axis == -1 else axis, dim=dim)
        return apply_operation(F.median, self, axis, keepdims or keepdim)

    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        """Return the k-th smallest element along an axis, from k = 1, and its index."""
        return apply_operation(F.kthvalue, self, k, dim, keepdim)

    def msort(self) -> Tensor:
        """Sort along axis 0."""
        return apply_operation(F.sort, self, 0)[0]

    def argsort(
        self, axis: int = -1, descending: bool = False, stable: bool = False, *, dim: int = -1
    ) -> Tensor:
        """Return the indices of a stable sort along `axis` or its alias `dim`."""
        if dim != -1:
            axis = resolve_alias("argsort", axis=None if axis == -1 else axis, dim=dim)
        return apply_operation(F.sort, self, axis, descending)[1]

    def searchsorted(
        self, v: TensorData, side: str = "left", sorter: ArrayLike | None = None
    ) -> Tensor:
        """Return the int32 indices at which to insert `v` into this sorted Tensor, flattened."""
        side = ArgumentValidator("Tensor.searchsorted").check_choice(
            "side", side, ("left", "right")
        )
        return apply_operation(
            F.searchsorted, apply_operation(F.reshape, self, (-1,)), v, sorter, side == "right"
        )
