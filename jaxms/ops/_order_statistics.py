"""Sorting, medians and searches in sorted sequences."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "Argmin", "Bucketize", "InTopK", "Median", "SearchSorted", "argsort", "bucketize", "intopk",
    "median", "msort", "nanmedian", "searchsorted",
]  # fmt: skip


def median(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the lower median along an axis, and its index as int64."""
    return apply_operation(F.median, input, axis, keepdims)


def nanmedian(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the lower median of the elements that are not NaN, and its index."""
    return apply_operation(F.median, input, axis, keepdims, True)


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """Return the indices that sort along `axis`, as int32."""
    return apply_operation(F.sort, input, axis, descending)[1]


def msort(input: Tensor) -> Tensor:
    """Sort along axis 0."""
    return apply_operation(F.sort, input, 0)[0]


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor | Scalar,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return the indices at which to insert `values` to keep the last axis sorted."""
    validator = ArgumentValidator("searchsorted")
    validator.check_bool("right", right)
    if side is not None:
        right = (
            validator.check_choice("side", side, ["right"] if right else ["left", "right"])
            == "right"
        )
    dtype = dtypes.int32 if validator.check_bool("out_int32", out_int32) else dtypes.int64
    return apply_operation(F.searchsorted, sorted_sequence, values, sorter, right, dtype)


def bucketize(
    input: Tensor, boundaries: Sequence[float] | Tensor, *, right: bool = False
) -> Tensor:
    """Return the int32 index of the interval between sorted `boundaries` that has each element."""
    ArgumentValidator("bucketize").check_type("input", input, Tensor, "a Tensor")
    dtype = dtypes.float64 if input.dtype is dtypes.float64 else dtypes.float32
    return searchsorted(Tensor(boundaries, dtype), input, out_int32=True, right=right)


def intopk(x1: Tensor, x2: Tensor, k: int) -> Tensor:
    """Return whether each row's score at its target index is among the `k` largest."""
    return apply_operation(F.in_top_k, x1, x2, k)


class Median(Primitive):
    """The lower median and its index. With `global_median`, that of all elements, and 0."""

    def __init__(
        self,
        global_median: bool = False,
        axis: int = 0,
        keep_dims: bool = False,
        ignore_nan: bool = False,
    ) -> None:
        self.global_median = self._validator.check_bool("global_median", global_median)
        self.axis = self._validator.check_int("axis", axis)
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)
        self.ignore_nan = self._validator.check_bool("ignore_nan", ignore_nan)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if not self.global_median:
            return apply_operation(F.median, x, self.axis, self.keep_dims, self.ignore_nan)
        value, index = apply_operation(F.median, x.ravel(), 0, False, self.ignore_nan)
        return value, index * 0


class Argmin(Primitive):
    """The index of the first minimum."""

    def __init__(self, axis: int = -1, output_type: DTypeLike = dtypes.int32) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.output_type = output_type

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.cast, apply_operation(F.argmin, x, self.axis), self.output_type)


class SearchSorted(Primitive):
    """The indices at which to insert `values` to keep the last axis sorted."""

    def __init__(self, dtype: DTypeLike = dtypes.int64, right: bool = False) -> None:
        self.dtype = dtype
        self.right = self._validator.check_bool("right", right)

    def __call__(
        self, sorted_sequence: Tensor, values: Tensor | Scalar, sorter: Tensor | None = None
    ) -> Tensor:
        return apply_operation(
            F.searchsorted, sorted_sequence, values, sorter, self.right, self.dtype
        )


class Bucketize(Primitive):
    """The index of the interval between sorted `boundaries` that has each element."""

    def __init__(self, boundaries: Sequence[float]) -> None:
        self.boundaries = boundaries

    def __call__(self, input: Tensor) -> Tensor:
        return bucketize(input, self.boundaries, right=True)


class InTopK(Primitive):
    """Whether each row's score at its target index is among the `k` largest."""

    def __init__(self, k: int) -> None:
        self.k = self._validator.check_int("k", k)

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return apply_operation(F.in_top_k, x1, x2, self.k)
