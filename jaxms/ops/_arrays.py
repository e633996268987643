"""Casting, reshaping, concatenating and splitting tensors, and reading their metadata."""

import math
from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.cell.execution import cast_floats
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    is_array,
)
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.views import apply_split, apply_view
from jaxms.ops._primitive import Primitive
from jaxms.typing import Axes, DTypeLike, IntOrInts, PyTree, Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "BroadcastTo", "Cast", "Concat", "DType", "ExpandDims", "Flatten", "Identity", "IdentityN",
    "MoveTo", "Rank", "Reshape", "Shape", "Size", "Slice", "Split", "Squeeze", "Stack",
    "StopGradient", "Tile", "Transpose", "Unstack", "broadcast_to", "cast", "cat", "chunk",
    "concat", "deepcopy", "dtype", "expand_dims", "flatten", "identity", "is_nonzero", "is_tensor",
    "mixed_precision_cast", "move_to", "numel", "permute", "rank", "reshape", "shape", "size",
    "slice", "split", "squeeze", "stack", "stop_gradient", "swapaxes", "tile", "transpose",
    "type_as", "unbind", "unsqueeze", "unstack",
]  # fmt: skip


def broadcast_to(input: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
    """Broadcast to `shape`, in which −1 keeps the size of that axis."""
    return apply_view(F.broadcast_to, input, shape)


def cast(input: Tensor | Scalar, dtype: DTypeLike) -> Tensor:
    """Convert to `dtype`."""
    return apply_operation(F.cast, input, dtype)


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Split into at most `chunks` parts of equal size; the last may be smaller."""
    return apply_split(F.chunk, input, chunks, axis)


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Concatenate along an existing axis."""
    return apply_operation(F.concat, tensors, axis)


cat = concat


def dtype(x: Tensor) -> dtypes.Type:
    """Return the dtype of a Tensor."""
    return dtypes.to_dtype(x.dtype)


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Insert an axis of size 1."""
    return apply_view(F.expand_dims, input_x, axis)


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive."""
    if order == "C" and start_dim == 1 and end_dim == -1:  # each argument adds dispatch overhead
        return apply_operation(F.flatten, input)
    return apply_operation(F.flatten, input, order, start_dim=start_dim, end_dim=end_dim)


def identity(x: Tensor) -> Tensor:
    """Return a new Tensor with the same values."""
    return Tensor(x) if isinstance(x, Tensor) else x


def deepcopy(input_x: Tensor) -> Tensor:
    """Return a new Tensor with the same values."""
    return Tensor(require_tensor("deepcopy", "input_x", input_x))


def move_to(input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
    """Return a copy. `to` and `blocking` are hints."""
    return require_tensor("move_to", "input", input).move_to(to, blocking)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Convert to the dtype of `other`."""
    return cast(input, dtype(other))


def is_tensor(obj: object) -> bool:
    """Return whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def is_nonzero(input: Tensor) -> bool:
    """Return whether the only element is not zero."""
    return bool(require_tensor("is_nonzero", "input", input))


def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return size(input)


def mixed_precision_cast(dst_dtype: DTypeLike, x: PyTree) -> PyTree:
    """Cast a floating-point Tensor, or those in a tuple, to `dst_dtype`."""
    return cast_floats(dst_dtype, x)


def permute(input: Tensor, axis: Sequence[int] | Tensor) -> Tensor:
    """Reorder the axes by the permutation `axis`."""
    return apply_view(F.transpose, input, axis)


def rank(input_x: Tensor) -> int:
    """Return the number of axes."""
    return len(shape(input_x))


def reshape(input: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
    """Reshape to `shape`, in which one size may be −1."""
    return apply_view(F.reshape, input, shape)


def shape(input_x: Tensor) -> tuple[int, ...]:
    """Return the shape of a Tensor."""
    if not is_array(input_x):
        ArgumentValidator("Shape").check_type("input_x", input_x, Tensor, "a Tensor")
    return input_x.shape


def size(input_x: Tensor) -> int:
    """Return the number of elements."""
    return math.prod(shape(input_x))


def slice(input_x: Tensor, begin: Sequence[int] | Tensor, size: Sequence[int] | Tensor) -> Tensor:
    """Return the block of shape `size` at index `begin`; a size of −1 extends to the end."""
    return apply_view(F.slice, input_x, begin, size)


def split(tensor: Tensor, split_size_or_sections: IntOrInts, axis: int = 0) -> tuple[Tensor, ...]:
    """Split into parts of one size (the last may be smaller), or of the listed sizes."""
    return apply_split(F.split, tensor, split_size_or_sections, axis)


def squeeze(input: Tensor, axis: Axes = None) -> Tensor:
    """Remove the axes of size 1 among `axis`, or all of them."""
    return apply_view(F.squeeze, input, axis)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Concatenate along a new axis."""
    return apply_operation(F.stack, tensors, axis)


def stop_gradient(value: PyTree) -> PyTree:
    """Return a Tensor, or a tuple of them, through which no gradient flows."""
    return trees.map_leaves(
        lambda leaf: apply_operation(F.stop_gradient, leaf) if is_array(leaf) else leaf, value
    )


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two axes."""
    return apply_view(F.swapaxes, input, axis0, axis1)


def tile(input: Tensor, dims: Sequence[int] | Tensor) -> Tensor:
    """Repeat the Tensor `dims[i]` times along each of its last `len(dims)` axes."""
    return apply_operation(F.tile, input, dims)


def transpose(input: Tensor, dims: Sequence[int] | Tensor) -> Tensor:
    """Reorder the axes by the permutation `dims`."""
    return apply_view(F.transpose, input, dims)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `dim`, without that axis."""
    return apply_split(F.unstack, input, dim)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    return apply_view(F.expand_dims, input, dim)


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `axis`, without that axis."""
    return apply_split(F.unstack, input_x, axis)


class BroadcastTo(Primitive):
    """Broadcasts to `shape`, in which −1 keeps the size of that axis."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = self._validator.check_axes("shape", shape)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_view(F.broadcast_to, input, self.shape)


class Cast(Primitive):
    """Converts to `dtype`."""

    def __call__(self, input_x: Tensor | Scalar, dtype: DTypeLike) -> Tensor:
        return apply_operation(F.cast, input_x, dtype)


class Concat(Primitive):
    """Concatenates along an existing axis."""

    def __init__(self, axis: int = 0) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return apply_operation(F.concat, tensors, self.axis)


class DType(Primitive):
    """The dtype of a Tensor."""

    def __call__(self, x: Tensor) -> dtypes.Type:
        return dtype(x)


class ExpandDims(Primitive):
    """Inserts an axis of size 1."""

    def __call__(self, input_x: Tensor, axis: int) -> Tensor:
        return apply_view(F.expand_dims, input_x, axis)


class Flatten(Primitive):
    """Reshapes to a matrix, keeping the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return flatten(input_x if rank(input_x) > 1 else expand_dims(input_x, -1))


class Identity(Primitive):
    """A new Tensor with the same values."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return identity(input_x)


class IdentityN(Primitive):
    """New Tensors with the same values."""

    def __call__(self, x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        self._validator.check_type("x", x, tuple | list, "a tuple or list of Tensors")
        return tuple(map(deepcopy, x))


class MoveTo(Primitive):
    """A copy. `to` and `blocking` are hints."""

    def __call__(self, input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
        return move_to(input, to, blocking)


class Rank(Primitive):
    """The number of axes."""

    def __call__(self, x: Tensor) -> int:
        return rank(x)


class Reshape(Primitive):
    """Reshapes to `shape`, in which one size may be −1."""

    def __call__(self, input: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
        return apply_view(F.reshape, input, shape)


class Shape(Primitive):
    """The shape of a Tensor."""

    def __call__(self, x: Tensor) -> tuple[int, ...]:
        return shape(x)


class Size(Primitive):
    """The number of elements."""

    def __call__(self, input_x: Tensor) -> int:
        return size(input_x)


class Slice(Primitive):
    """The block of shape `size` at index `begin`; a size of −1 extends to the end."""

    def __call__(
        self, input: Tensor, begin: Sequence[int] | Tensor, size: Sequence[int] | Tensor
    ) -> Tensor:
        return apply_view(F.slice, input, begin, size)


class Split(Primitive):
    """Splits into `output_num` parts of equal size."""

    def __init__(self, axis: int = 0, output_num: int = 1) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.output_num = self._validator.check_int("output_num", output_num, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        return apply_split(F.split_evenly, input_x, self.axis, self.output_num)


class Squeeze(Primitive):
    """Removes the axes of size 1 among `axis`; `()` selects all axes."""

    def __init__(self, axis: IntOrInts = ()) -> None:
        self.axis = self._validator.check_axes("axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_view(F.squeeze, input, self.axis)


class Stack(Primitive):
    """Concatenates along a new axis."""

    def __init__(self, axis: int = 0) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return apply_operation(F.stack, tensors, self.axis)


class StopGradient(Primitive):
    """Its input, through which no gradient flows."""

    def __call__(self, value: PyTree) -> PyTree:
        return stop_gradient(value)


class Tile(Primitive):
    """Repeats a Tensor `dims[i]` times along each of its last `len(dims)` axes."""

    _strategy_applies_to_output = True

    def __call__(self, input: Tensor, dims: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.tile, input, dims)


class Transpose(Primitive):
    """Reorders the axes by the permutation `dims`."""

    def __call__(self, input: Tensor, dims: Sequence[int] | Tensor) -> Tensor:
        return apply_view(F.transpose, input, dims)


class Unstack(Primitive):
    """The slices along `axis`. `num`, if given, must be the size of that axis."""

    def __init__(self, axis: int = 0, num: int | None = None) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.num = num

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        slices = unstack(input_x, self.axis)
        if self.num not in (None, len(slices)):
            raise self._validator.make_error(
                ValueError, "num", f"the size of the axis, {len(slices)}", self.num
            )
        return slices
