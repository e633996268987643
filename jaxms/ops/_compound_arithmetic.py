"""Elementwise combinations of sums, products and quotients."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._elementwise import AddN, addn, sub
from jaxms.ops._primitive import BroadcastingPrimitive, Primitive
from jaxms.typing import Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "AccumulateNV2", "Addcdiv", "Addcmul", "EqualCount", "Lerp",
    "SquaredDifference", "TruncateDiv", "TruncateMod", "accumulate_n", "addcdiv", "addcmul", "inv",
    "lerp", "positive", "remainder", "subtract", "true_divide", "truncate_div", "truncate_mod",
]  # fmt: skip


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor | Scalar = 1) -> Tensor:
    """Return input + value·tensor1·tensor2."""
    return apply_operation(F.addcmul, input, tensor1, tensor2, value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor | Scalar = 1) -> Tensor:
    """Return input + value·tensor1/tensor2."""
    return apply_operation(F.addcdiv, input, tensor1, tensor2, value)


def lerp(input: Tensor, end: Tensor, weight: Tensor | Scalar) -> Tensor:
    """Return input + weight·(end − input)."""
    return apply_operation(F.lerp, input, end, weight)


def true_divide(dividend: Tensor | Scalar, divisor: Tensor | Scalar) -> Tensor:
    """Return dividend / divisor."""
    return apply_operation(F.div, dividend, divisor)


def truncate_div(x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
    """Return x / y, rounded toward zero."""
    return apply_operation(F.div, x, y, rounding_mode="trunc")


def truncate_mod(x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
    """Return the remainder of x / y, with the sign of `x`."""
    return apply_operation(F.fmod, x, y)


def remainder(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the remainder of input / other, with the sign of `other`."""
    return apply_operation(F.floor_mod, input, other)


def inv(x: Tensor) -> Tensor:
    """Return 1/x in the dtype of x: integer results are rounded toward zero."""
    return apply_operation(F.real_div, 1, x)


def subtract(input: Tensor | Scalar, other: Tensor | Scalar, *, alpha: Scalar = 1) -> Tensor:
    """Return input − alpha·other."""
    return sub(input, other if alpha == 1 else alpha * other)


def positive(input: Tensor) -> Tensor:
    """Return `input`."""
    return ArgumentValidator("positive").check_type("input", input, Tensor, "a Tensor")


accumulate_n = addn


class Addcmul(Primitive):
    """input + value·tensor1·tensor2."""

    def __call__(
        self, input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor | Scalar
    ) -> Tensor:
        return apply_operation(F.addcmul, input, tensor1, tensor2, value)


class Addcdiv(Primitive):
    """input + value·tensor1/tensor2."""

    def __call__(
        self, input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor | Scalar
    ) -> Tensor:
        return apply_operation(F.addcdiv, input, tensor1, tensor2, value)


class Lerp(Primitive):
    """input + weight·(end − input)."""

    def __call__(self, input: Tensor, end: Tensor, weight: Tensor | Scalar) -> Tensor:
        return apply_operation(F.lerp, input, end, weight)


class SquaredDifference(BroadcastingPrimitive):
    """|x − y|²."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.squared_difference, x, y)


class TruncateDiv(BroadcastingPrimitive):
    """x / y, rounded toward zero."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return truncate_div(x, y)


class TruncateMod(BroadcastingPrimitive):
    """The remainder of x / y, with the sign of `x`."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.fmod, x, y)


class AccumulateNV2(AddN):
    """The sum of Tensors that have the same shape and dtype."""


class EqualCount(Primitive):
    """The number of equal elements, with shape (1,) and the dtype of `x`."""

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return x.equal(y).sum().to(x.dtype).reshape(1)
