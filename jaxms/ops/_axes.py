"""Moving, inserting and cutting axes, and the concatenations that insert them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, is_array, to_static_argument
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.views import apply_split, apply_view
from jaxms.ops import _arrays
from jaxms.ops._primitive import Primitive
from jaxms.typing import Axes, IntOrInts, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "BatchToSpace", "BatchToSpaceND", "BatchToSpaceNDV2", "ConjugateTranspose", "DataFormatDimMap",
    "DataFormatVecPermute", "Expand", "InvertPermutation", "ParallelConcat", "Roll", "SpaceToBatch",
    "SpaceToBatchND", "SplitV", "TensorShape", "atleast_1d", "atleast_2d", "atleast_3d",
    "batch_to_space_nd", "cartesian_prod", "column_stack", "combinations", "dsplit", "dstack",
    "dyn_shape", "expand", "expand_as", "fliplr", "flipud", "hsplit", "hstack", "moveaxis",
    "movedim", "narrow", "ravel", "reverse", "rot90", "row_stack", "space_to_batch_nd", "swapdims",
    "t", "tensor_split", "view_as", "vsplit", "vstack",
]  # fmt: skip


def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """Return `length` slices along `axis`, from `start`."""
    return require_tensor("narrow", "input", input).narrow(axis, start, length)


def tensor_split(
    input: Tensor, indices_or_sections: IntOrInts, axis: int = 0
) -> tuple[Tensor, ...]:
    """Split at the given indices, or into a number of parts whose sizes differ by at most 1."""
    return require_tensor("tensor_split", "input", input).tensor_split(indices_or_sections, axis)


def vsplit(input: Tensor, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
    """`tensor_split` along axis 0."""
    return tensor_split(input, indices_or_sections, 0)


def hsplit(input: Tensor, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
    """`tensor_split` along axis 1."""
    return tensor_split(input, indices_or_sections, 1)


def dsplit(input: Tensor, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
    """`tensor_split` along axis 2."""
    return tensor_split(input, indices_or_sections, 2)


def movedim(x: Tensor, source: IntOrInts, destination: IntOrInts) -> Tensor:
    """Move the axes `source` to the positions `destination`. The others keep their order."""
    return require_tensor("movedim", "x", x).movedim(source, destination)


moveaxis = movedim


def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    return apply_view(F.swapaxes, input, dim0, dim1)


def t(input: Tensor) -> Tensor:
    """Transpose a matrix. A Tensor of another rank is returned as it is."""
    x = require_tensor("t", "input", input)
    return x.T if x.ndim == 2 else x


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector, in row-major order."""
    return apply_view(F.reshape, input, (-1,))


def expand(input_x: Tensor, size: Sequence[int] | Tensor) -> Tensor:
    """Broadcast to `size`, in which −1 keeps the size of that axis."""
    return apply_view(F.broadcast_to, input_x, size)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Broadcast to the shape of `other`."""
    return apply_view(F.broadcast_to, input, _arrays.shape(other))


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Reshape to the shape of `other`."""
    return apply_view(F.reshape, input, _arrays.shape(other))


def fliplr(input: Tensor) -> Tensor:
    """Reverse axis 1."""
    return apply_operation(F.flip, input, 1)


def flipud(input: Tensor) -> Tensor:
    """Reverse axis 0."""
    return apply_operation(F.flip, input, 0)


def reverse(x: Tensor, axis: IntOrInts) -> Tensor:
    """Reverse the order of the elements along `axis`."""
    return apply_operation(F.flip, x, axis)


def rot90(input: Tensor, k: int, dims: Sequence[int]) -> Tensor:
    """Rotate `k` times by 90 degrees, from the first axis of `dims` towards the second."""
    return require_tensor("rot90", "input", input).rot90(k, dims)


def _pad_to_1d(shape: Shape) -> Shape:
    return shape or (1,)


def _pad_to_2d(shape: Shape) -> Shape:
    return (1,) * (2 - len(shape)) + shape


def _pad_to_3d(shape: Shape) -> Shape:
    return shape if len(shape) > 2 else (*_pad_to_2d(shape), 1)


def _pad_to_columns(shape: Shape) -> Shape:
    return shape + (1,) * (2 - len(shape))


def _reshape_all(owner: str, tensors: object, get_shape: Callable[[Shape], Shape]) -> tuple:
    items: Any = ArgumentValidator(owner).check_type("tensors", tensors, tuple | list, "a sequence")
    inputs = [require_tensor(owner, "tensors", item) for item in items]
    return tuple(x if get_shape(x.shape) == x.shape else x.view(get_shape(x.shape)) for x in inputs)


def _pad_ranks(owner: str, inputs: object, get_shape: Callable[[Shape], Shape]) -> Any:
    if is_array(inputs):
        return _reshape_all(owner, [inputs], get_shape)[0]
    return _reshape_all(owner, inputs, get_shape)


def atleast_1d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """Reshape each scalar to [1]."""
    return _pad_ranks("atleast_1d", inputs, _pad_to_1d)


def atleast_2d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """Reshape each scalar or vector to one row."""
    return _pad_ranks("atleast_2d", inputs, _pad_to_2d)


def atleast_3d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """Reshape [N] to [1, N, 1], and [M, N] to [M, N, 1]."""
    return _pad_ranks("atleast_3d", inputs, _pad_to_3d)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Concatenate along axis 1, or along axis 0 for scalars and vectors."""
    parts = _reshape_all("hstack", tensors, _pad_to_1d)
    return _arrays.concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    """Concatenate along axis 0, with scalars and vectors as rows."""
    return _arrays.concat(_reshape_all("vstack", inputs, _pad_to_2d))


def row_stack(tensors: Sequence[Tensor]) -> Tensor:
    """An alias of `vstack`."""
    return vstack(tensors)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Concatenate along axis 2, after `atleast_3d`."""
    return _arrays.concat(_reshape_all("dstack", tensors, _pad_to_3d), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Concatenate along axis 1, with scalars and vectors as columns."""
    return _arrays.concat(_reshape_all("column_stack", tensors, _pad_to_columns), 1)


def cartesian_prod(*inputs: Tensor) -> Tensor:
    """Return one row for each combination of one element of each vector."""
    grids = apply_operation(F.meshgrid, inputs, "ij")
    return _arrays.stack(grids, -1).reshape(-1, len(inputs))


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return one row for each combination of `r` elements of a vector, or an empty vector."""
    validator, x = ArgumentValidator("combinations"), require_tensor("combinations", "input", input)
    validator.check_equal("input.ndim", x.ndim, 1)
    combine: Any = itertools.combinations
    if validator.check_bool("with_replacement", with_replacement):
        combine = itertools.combinations_with_replacement
    return x[np.array(list(combine(range(len(x)), validator.check_int("r", r, 1))), np.int32)]


def space_to_batch_nd(
    input_x: Tensor, block_size: IntOrInts, paddings: Sequence[Sequence[int]]
) -> Tensor:
    """Pad the last axes with zeros, and move the offsets within their blocks to the batch axis."""
    return apply_operation(F.space_to_batch, input_x, block_size, paddings)


def batch_to_space_nd(
    input_x: Tensor, block_shape: IntOrInts | Tensor, crops: Sequence[Sequence[int]] | Tensor
) -> Tensor:
    """Invert `space_to_batch_nd`."""
    return apply_operation(F.batch_to_space, input_x, block_shape, crops)


class SpaceToBatchND(Primitive):
    """Pads the last axes with zeros, and moves the offsets within their blocks to the batch."""

    def __init__(self, block_shape: IntOrInts, paddings: Sequence[Sequence[int]]) -> None:
        self.block_shape = self._validator.check_axes("block_shape", block_shape)
        self.paddings = to_static_argument(paddings)

    def __call__(self, input_x: Tensor) -> Tensor:
        return space_to_batch_nd(input_x, self.block_shape, self.paddings)


class SpaceToBatch(SpaceToBatchND):
    """SpaceToBatchND with square blocks."""

    def __init__(self, block_size: int, paddings: Sequence[Sequence[int]]) -> None:
        self.block_size = self._validator.check_int("block_size", block_size, 2)
        super().__init__(block_size, paddings)


class BatchToSpaceND(Primitive):
    """Inverts SpaceToBatchND."""

    def __init__(self, block_shape: IntOrInts, crops: Sequence[Sequence[int]]) -> None:
        self.block_shape = self._validator.check_axes("block_shape", block_shape)
        self.crops = to_static_argument(crops)

    def __call__(self, input_x: Tensor) -> Tensor:
        return batch_to_space_nd(input_x, self.block_shape, self.crops)


class BatchToSpace(BatchToSpaceND):
    """BatchToSpaceND with square blocks."""

    def __init__(self, block_size: int, crops: Sequence[Sequence[int]]) -> None:
        self.block_size = self._validator.check_int("block_size", block_size, 2)
        super().__init__(block_size, crops)


class BatchToSpaceNDV2(Primitive):
    """BatchToSpaceND with the blocks and crops as inputs."""

    def __call__(self, input_x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
        return batch_to_space_nd(input_x, block_shape, crops)


class ConjugateTranspose(Primitive):
    """Reorders the axes by `perm`, and conjugates the elements."""

    def __call__(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        return apply_operation(F.conj, _arrays.transpose(x, perm))


class DataFormatDimMap(Primitive):
    """Maps each axis index of `dst_format` to the index of that axis in `src_format`."""

    def __init__(self, src_format: str = "NHWC", dst_format: str = "NCHW") -> None:
        self.src_format = self._validator.check_data_format(src_format)
        self.dst_format = self._validator.check_data_format(dst_format)

    def __call__(self, input_x: Tensor) -> Tensor:
        dtype = require_tensor(self.name, "input_x", input_x).dtype
        axes = Tensor([self.src_format.index(axis) for axis in self.dst_format], dtype)
        return axes.take(input_x, mode="wrap")


class DataFormatVecPermute(DataFormatDimMap):
    """Reorders four values, or four rows, from `src_format` to `dst_format`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        self._validator.check_equal("input_x.shape[0]", _arrays.shape(input_x)[:1], (4,))
        return input_x[[self.src_format.index(axis) for axis in self.dst_format]]


class Expand(Primitive):
    """Broadcasts to `shape`, in which −1 keeps the size of that axis."""

    def __call__(self, x: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
        return apply_view(F.broadcast_to, x, shape)


class InvertPermutation(Primitive):
    """The inverse of a permutation, which is a tuple or a list of ints."""

    def __call__(self, input_x: Sequence[int]) -> tuple[int, ...]:
        self._validator.check_type("input_x", input_x, tuple | list, "a tuple or a list")
        if sorted(np.ravel(self._validator.check_axes("input_x", input_x))) != [
            *range(len(input_x))
        ]:
            raise self._validator.make_error(ValueError, "input_x", "a permutation", input_x)
        return tuple(np.argsort(input_x).tolist())


class ParallelConcat(Primitive):
    """Concatenates Tensors whose first axis has size 1, along that axis."""

    def __call__(self, values: Sequence[Tensor]) -> Tensor:
        result = _arrays.concat(values)
        for x in values:
            self._validator.check_equal("values[i].shape[0]", len(x), 1)
        return result


class Roll(Primitive):
    """Shifts the elements circularly along `dims`."""

    def __init__(self, shifts: IntOrInts, dims: Axes = None) -> None:
        self.shifts, self.dims = (
            self._validator.check_axes("shifts", shifts),
            to_static_argument(dims),
        )

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.roll, input, self.shifts, self.dims)


class SplitV(Primitive):
    """Splits along `split_dim` into `num_split` parts of given sizes, of which one may be −1."""

    def __init__(self, size_splits: Sequence[int], split_dim: int, num_split: int) -> None:
        self.size_splits = tuple(
            self._validator.check_int("size_splits", n, -1) for n in size_splits
        )
        self.split_dim = self._validator.check_int("split_dim", split_dim)
        self.num_split = self._validator.check_equal("num_split", num_split, len(size_splits))

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        remainder = _arrays.shape(input_x)[self.split_dim] - sum(self.size_splits) - 1
        sizes = [remainder if size == -1 else size for size in self.size_splits]
        return apply_split(F.split, input_x, sizes, self.split_dim)


def dyn_shape(input_x: Tensor) -> Tensor:
    """Return the shape as an int64 Tensor."""
    return Tensor(_arrays.shape(input_x), dtypes.int64)


class TensorShape(Primitive):
    """The shape as an int64 Tensor."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return dyn_shape(input_x)
