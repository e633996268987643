"""Matrix multiplication, tensor contraction and bias addition."""

import string
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._primitive import Primitive
from jaxms.parallel.strategies import Labels, get_broadcast_labels
from jaxms.typing import IntOrInts, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "BatchMatMul", "BiasAdd", "Einsum", "MatMul", "UpdateThorGradient", "bias_add", "bmm", "dense",
    "dot", "einsum", "inverse", "matmul", "tensor_dot",
]  # fmt: skip

Sublist: TypeAlias = Sequence[int | EllipsisType]


def bias_add(input_x: Tensor, bias: Tensor, data_format: str = "NCHW") -> Tensor:
    """Add a vector along axis 1, or along the last axis if `data_format` is "NHWC"."""
    return apply_operation(F.bias_add, input_x, bias, data_format)


def bmm(
    input_x: Tensor, mat2: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Multiply matrices over the last two axes; the other axes broadcast."""
    if transpose_a or transpose_b:
        return apply_operation(F.batch_mat_mul, input_x, mat2, transpose_a, transpose_b)
    return apply_operation(F.batch_mat_mul, input_x, mat2)


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return input·weightᵀ + bias, for a weight of shape [out, in]."""
    if bias is None:  # each argument adds dispatch overhead
        return apply_operation(F.dense, input, weight)
    return apply_operation(F.dense, input, weight, bias)


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last axis of `input` with the second-to-last axis of `other`."""
    return apply_operation(F.dot, input, other)


def einsum(equation: str | Tensor, *operands: Tensor | Sublist) -> Tensor:
    """Contract by an equation in Einstein notation, or as (x, labels, y, labels, output labels)."""
    if isinstance(equation, str):
        return apply_operation(F.einsum, operands, equation)
    tensors, sublists = [equation, *operands[1:-1:2]], operands[::2]
    output = "" if len(operands) % 2 else "->" + _format_sublist(operands[-1])
    return apply_operation(F.einsum, tensors, ",".join(map(_format_sublist, sublists)) + output)


def _format_sublist(sublist: Tensor | Sublist) -> str:
    """Convert einsum's integer labels to letters, whose alphabetical order is the same."""
    validator, letters = (
        ArgumentValidator("einsum"),
        string.ascii_uppercase + string.ascii_lowercase,
    )
    validator.check_type("sublist", sublist, list | tuple, "a list of ints and Ellipsis")
    for label in sublist:
        if label is not ... and label not in range(len(letters)):
            raise validator.make_error(ValueError, "sublist", "labels in [0, 52)", sublist)
    return "".join("..." if label is ... else letters[label] for label in sublist)


def inverse(input: Tensor) -> Tensor:
    """Invert each matrix in the last two axes."""
    return apply_operation(F.inverse, input)


def matmul(
    input: Tensor, other: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return the matrix product, with NumPy's rules for vectors and broadcasting."""
    if transpose_a or transpose_b:
        return apply_operation(F.matmul, input, other, transpose_a, transpose_b)
    return apply_operation(F.matmul, input, other)


def tensor_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[IntOrInts]) -> Tensor:
    """Contract the last `axes` axes of x1 with the first of x2, or two lists of axes."""
    return apply_operation(F.tensor_dot, x1, x2, axes)


class _MatMulBase(Primitive):
    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a = self._validator.check_bool("transpose_a", transpose_a)
        self.transpose_b = self._validator.check_bool("transpose_b", transpose_b)

    def _get_axis_labels(
        self, shapes: list[Shape], inputs: Sequence[object]
    ) -> Sequence[Labels] | None:
        if len(shapes) != 2 or min(map(len, shapes)) < 2:
            return None
        batch_shapes = [shape[:-2] for shape in (*shapes, max(shapes, key=len))]
        left_batch, right_batch, output_batch = get_broadcast_labels(batch_shapes)
        left, right = "km" if self.transpose_a else "mk", "nk" if self.transpose_b else "kn"
        return [*left_batch, *left], [*right_batch, *right], [*output_batch, *"mn"]


class MatMul(_MatMulBase):
    """The product of two matrices of the same dtype."""

    def __call__(self, input: Tensor, mat2: Tensor) -> Tensor:
        return apply_operation(F.mat_mul, input, mat2, self.transpose_a, self.transpose_b)


class BatchMatMul(_MatMulBase):
    """Multiplies matrices over the last two axes; the other axes broadcast."""

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return apply_operation(F.batch_mat_mul, x, y, self.transpose_a, self.transpose_b)


class BiasAdd(Primitive):
    """Adds a vector along the channel axis."""

    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = self._validator.check_choice(
            "data_format", data_format, ("NCHW", "NHWC", "NCDHW")
        )

    def __call__(self, input_x: Tensor, bias: Tensor) -> Tensor:
        return apply_operation(F.bias_add, input_x, bias, self.data_format)


class Einsum(Primitive):
    """Contracts a tuple of Tensors as `equation` specifies in Einstein notation."""

    def __init__(self, equation: str) -> None:
        self.equation = self._validator.check_type("equation", equation, str, "a string")

    def __call__(self, operands: Sequence[Tensor]) -> Tensor:
        return apply_operation(F.einsum, operands, self.equation)


class UpdateThorGradient(Primitive):
    """G⁻¹·∇·A⁻¹, with the inverses given as diagonal blocks of size `split_dim`."""

    def __init__(self, split_dim: int = 1) -> None:
        self.split_dim = self._validator.check_int("split_dim", split_dim, 1)

    def __call__(self, g_inverse: Tensor, gradient: Tensor, a_inverse: Tensor) -> Tensor:
        return apply_operation(
            F.update_thor_gradient, g_inverse, gradient, a_inverse, self.split_dim
        )
