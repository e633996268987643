"""Reductions, cumulative operations and sorting. All indices are int64."""

from typing import Any, overload

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, is_array
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.typing import Axes, DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "bincount", "count_nonzero",
    "cummax", "cummin", "cumprod", "cumsum", "diff", "histc", "kthvalue", "max", "mean", "median",
    "min", "nansum", "prod", "sort", "std", "std_mean", "sum", "topk", "var", "var_mean",
]  # fmt: skip

ValuesAndIndices = tuple[Tensor, Tensor]


def _widen_indices(result: ValuesAndIndices) -> ValuesAndIndices:
    return result[0], result[1].to(dtypes.int64)


def _cast_for_accumulation(owner: str, input: Tensor, dtype: DTypeLike | None) -> Tensor:
    """Cast to `dtype`. By default, integers and booleans become int64."""
    x = require_tensor(owner, "input", input)
    return x.to(dtype or (dtypes.int64 if x.dtype.dtype.kind in "iub" else x.dtype))


def all(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether all elements along `dim` are true."""
    return apply_operation(F.reduce_all, input, dim, keepdim)


def any(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether any element along `dim` is true."""
    return apply_operation(F.reduce_any, input, dim, keepdim)


def amax(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the largest elements along `dim`."""
    return apply_operation(F.reduce_max, input, dim, keepdim)


def amin(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the smallest elements along `dim`."""
    return apply_operation(F.reduce_min, input, dim, keepdim)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first largest element along `dim`, or of the flattened input."""
    return apply_operation(F.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first smallest element along `dim`, or of the flattened input."""
    return apply_operation(F.argmin, input, dim, keepdim).to(dtypes.int64)


def _find_extrema(
    operations: tuple[Any, Any, Any], input: Tensor, dim: Any, keepdim: bool, other: Tensor | None
) -> Any:
    """`operations` are the reduction of all axes, that of one axis, and the binary operation."""
    argument = ArgumentValidator(operations[1].spec.name).resolve_alias(dim=dim, other=other)
    if argument is None:
        return apply_operation(operations[0], input, (), keepdim)
    if is_array(argument):
        return apply_operation(operations[2], input, argument)
    return _widen_indices(apply_operation(operations[1], input, argument, keepdim))


@overload
def max(input: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@overload
def max(input: Tensor, other: Tensor) -> Tensor: ...
def max(  # type: ignore[misc]
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesAndIndices:
    """Return the largest element; those along `dim` and their indices; or `maximum`."""
    return _find_extrema((F.reduce_max, F.max, F.maximum), input, dim, keepdim, other)


@overload
def min(input: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@overload
def min(input: Tensor, other: Tensor) -> Tensor: ...
def min(  # type: ignore[misc]
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesAndIndices:
    """Return the smallest element; those along `dim` and their indices; or `minimum`."""
    return _find_extrema((F.reduce_min, F.min, F.minimum), input, dim, keepdim, other)


def sum(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Sum along `dim` in `dtype`. By default, integers and booleans become int64."""
    return apply_operation(F.sum, input, dim, keepdim, dtype=dtype)


def nansum(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """As `sum`, with NaN taken as 0."""
    x = _cast_for_accumulation("nansum", input, None)
    return apply_operation(F.nansum, x, dim, keepdim, dtype or x.dtype)


def prod(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Multiply along `dim` in `dtype`. By default, integers and booleans become int64."""
    x = _cast_for_accumulation("prod", input, dtype)
    return apply_operation(F.reduce_prod, x, dim, keepdim)


def mean(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Average along `dim`, after a cast to `dtype`."""
    x = input if dtype is None else ops.cast(input, dtype)
    return apply_operation(F.reduce_mean, x, dim, keepdim)


def count_nonzero(input: Tensor, dim: Axes = None) -> Tensor:
    """Count the non-zero elements along `dim`."""
    return apply_operation(F.count_nonzero, input, dim, False, dtypes.int64)


def var(input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the sum of squared deviations along `dim`, over their count minus `correction`."""
    return apply_operation(F.var, input, dim, correction, keepdim)


def std(input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the square root of `var`."""
    return apply_operation(F.std, input, dim, correction, keepdim)


def var_mean(
    input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """Return `var` and `mean`."""
    return var(input, dim, correction=correction, keepdim=keepdim), mean(input, dim, keepdim)


def std_mean(
    input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """Return `std` and `mean`."""
    return std(input, dim, correction=correction, keepdim=keepdim), mean(input, dim, keepdim)


def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | ValuesAndIndices:
    """Return the lower median of all elements, or those along `dim` and their indices."""
    if dim is None:
        return apply_operation(F.median, ops.ravel(input))[0]
    return _widen_indices(apply_operation(F.median, input, dim, keepdim))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the k-th smallest elements along `dim`, counting from 1, and their indices."""
    return _widen_indices(apply_operation(F.kthvalue, input, k, dim, keepdim))


def cumsum(input: Tensor, dim: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative sums in `dtype`. By default, integers and booleans become int64."""
    return apply_operation(F.cumsum, _cast_for_accumulation("cumsum", input, dtype), dim)


def cumprod(input: Tensor, dim: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative products in `dtype`. By default, integers and booleans become int64."""
    return apply_operation(F.cumprod, _cast_for_accumulation("cumprod", input, dtype), dim)


def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the cumulative maxima and their indices."""
    return _widen_indices(apply_operation(F.cummax, input, dim))


def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the cumulative minima and their indices."""
    return _widen_indices(apply_operation(F.cummin, input, dim))


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the n-th differences along `dim`, after joining `prepend` and `append`."""
    return apply_operation(F.diff, input, n, dim, prepend, append)


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> ValuesAndIndices:
    """Return the sorted values and their indices. The sort is stable for either `stable`."""
    return _widen_indices(apply_operation(F.sort, input, dim, descending))


def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Return the indices of `sort`."""
    return sort(input, dim, descending)[1]


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """Return the k largest or smallest values and their indices. `sorted` is a hint."""
    return _widen_indices(apply_operation(F.topk, input, k, dim, largest))


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count the occurrences of each non-negative integer, or sum their `weights`."""
    values = require_tensor("bincount", "input", input).asnumpy()
    validator = ArgumentValidator("bincount")
    validator.check_equal("input.ndim", values.ndim, 1)
    validator.check_number("input", values.min(initial=0), "[0, inf)")
    validator.check_int("minlength", minlength, 0)
    length = int(values.astype("int64").max(initial=minlength - 1)) + 1
    terms = ops.ones(len(values), dtypes.int64) if weights is None else weights
    return apply_operation(F.segment_reduce, terms, input, length)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count the elements in equal bins of [min, max], by default of their range, in their dtype."""
    return apply_operation(F.histc, input, bins, min, max)
