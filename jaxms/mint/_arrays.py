"""Indexing, slicing and joining."""

from collections.abc import Sequence
from typing import Any, overload

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.views import apply_split, apply_view
from jaxms.typing import Axes, IntOrInts, Scalar

__all__ = [
    "cat", "chunk", "concat", "diag", "flatten", "gather", "index_add", "index_select", "item",
    "narrow", "permute", "repeat_interleave", "scatter", "scatter_add", "select", "split",
    "squeeze", "stack", "transpose", "unique", "where",
]  # fmt: skip


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Concatenate along an existing axis, in the promoted dtype."""
    return apply_operation(F.concat_promoted, tensors, dim)


concat = cat


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Concatenate along a new axis, in the promoted dtype."""
    return apply_operation(F.stack_promoted, tensors, dim)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Split into at most `chunks` parts of equal size; the last may be smaller."""
    return apply_split(F.chunk, input, chunks, dim)


def split(tensor: Tensor, split_size_or_sections: IntOrInts, dim: int = 0) -> tuple[Tensor, ...]:
    """Split into parts of one size (the last may be smaller), or of the listed sizes."""
    return apply_split(F.split, tensor, split_size_or_sections, dim)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive."""
    return apply_view(F.flatten, input, start_dim=start_dim, end_dim=end_dim)


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Reorder the axes by the permutation `dims`."""
    return apply_view(F.transpose, input, dims)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    return apply_view(F.swapaxes, input, dim0, dim1)


def squeeze(input: Tensor, dim: Axes = None) -> Tensor:
    """Remove the axes of size 1 among `dim`, or all of them."""
    return apply_view(F.squeeze, input, dim)


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """Return `length` slices along `dim`, from `start`."""
    return require_tensor("narrow", "input", input).narrow(dim, start, length)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return the slice `index` along `dim`, without that axis."""
    return require_tensor("select", "input", input).select(dim, index)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return, for each element of `index`, the element of `input` at that index along `dim`."""
    return apply_operation(F.gather_elements, input, dim, index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` at `index`, which is a vector or a scalar."""
    index = require_tensor("index_select", "index", index)
    return ops.index_select(input, dim, index if index.ndim else index[None])


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """Return a copy with alpha·source added to the slices `index` along `dim`."""
    return require_tensor("index_add", "input", input).index_add(dim, index, source, alpha=alpha)


def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor | Scalar) -> Tensor:
    """Return a copy with `src` written where `gather` reads."""
    return apply_operation(F.scatter, input, dim, index, src)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return a copy with `src` added where `gather` reads."""
    return apply_operation(F.scatter, input, dim, index, src, "add")


@overload
def where(condition: Tensor, input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor: ...
@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
def where(
    condition: Tensor, input: Tensor | Scalar | None = None, other: Tensor | Scalar | None = None
) -> Tensor | tuple[Tensor, ...]:
    """Select `input` or `other` by `condition`; without them, return its true coordinates."""
    if input is None and other is None:
        return ops.nonzero(condition, as_tuple=True)
    return apply_operation(F.select, condition, input, other)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return the matrix with a vector on a diagonal, or that diagonal of a matrix."""
    return require_tensor("diag", "input", input).diag(diagonal)


def repeat_interleave(
    input: Tensor,
    repeats: IntOrInts | Tensor,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element. `output_size` is the expected size."""
    x = require_tensor("repeat_interleave", "input", input)
    return x.repeat_interleave(repeats, dim, output_size=output_size)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """Return the distinct elements or slices in ascending order. `sorted` is a hint."""
    x = require_tensor("unique", "input", input)
    return x.unique(sorted, return_inverse, return_counts, dim)


def item(input: Tensor) -> Any:
    """Return the only element as a Python number."""
    return require_tensor("item", "input", input).item()
