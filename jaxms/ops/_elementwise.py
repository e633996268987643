"""Elementwise arithmetic, comparisons and logic, with broadcasting."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import BinaryPrimitive, BroadcastingPrimitive, Primitive, UnaryPrimitive
from jaxms.typing import Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "Add", "AddN", "Atan2", "BitwiseAnd", "BitwiseOr", "Div", "Equal", "FloorDiv", "FloorMod",
    "Greater", "GreaterEqual", "Less", "LessEqual", "LogicalAnd", "LogicalNot", "LogicalOr",
    "Maximum", "Minimum", "Mod", "Mul", "NotEqual", "Pow", "RealDiv", "Select", "Sub", "add",
    "addn", "arctan2", "atan2", "bitwise_and", "bitwise_or", "clamp", "clip", "clip_by_value",
    "div", "divide", "eq", "equal", "floor_div", "floor_divide", "floor_mod", "fmod", "ge",
    "greater", "greater_equal", "gt", "le", "less", "less_equal", "logical_and", "logical_not",
    "logical_or", "lt", "masked_fill", "maximum", "minimum", "mul", "multiply", "ne", "not_equal",
    "pow", "pows", "select", "sub", "tensor_div", "where",
]  # fmt: skip


def add(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input + other."""
    return apply_operation(F.add, input, other)


def addn(x: Sequence[Tensor]) -> Tensor:
    """Return the sum of Tensors that have the same shape and dtype."""
    return apply_operation(F.addn, x)


def atan2(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the angle of the point (other, input), in radians."""
    return apply_operation(F.atan2, input, other)


arctan2 = atan2


def bitwise_and(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input & other."""
    return apply_operation(F.bitwise_and, input, other)


def bitwise_or(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input | other."""
    return apply_operation(F.bitwise_or, input, other)


def clamp(
    input: Tensor, min: Tensor | Scalar | None = None, max: Tensor | Scalar | None = None
) -> Tensor:
    """Clip to [min, max]. The gradient is 1 at the bounds."""
    return apply_operation(F.clamp, input, min, max)


clip = clamp


def clip_by_value(
    x: Tensor | Sequence[Tensor],
    clip_value_min: Tensor | Scalar | None = None,
    clip_value_max: Tensor | Scalar | None = None,
) -> Tensor | Sequence[Tensor]:
    """Clip a Tensor, or each one in a tuple or list. The gradient is 0.5 at the bounds."""
    if clip_value_min is None and clip_value_max is None:
        raise ArgumentValidator("clip_by_value").make_error(
            ValueError, "clip_value_min", "given if 'clip_value_max' is None", None
        )

    def clip_tensor(tensor: Tensor) -> Tensor:
        clipped = tensor if clip_value_min is None else maximum(tensor, clip_value_min)
        clipped = clipped if clip_value_max is None else minimum(clipped, clip_value_max)
        return apply_operation(F.cast, clipped, tensor.dtype)

    return trees.map_leaves(clip_tensor, x)


def div(
    input: Tensor | Scalar, other: Tensor | Scalar, *, rounding_mode: str | None = None
) -> Tensor:
    """Return input / other: float32 for integers, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode is None:  # each argument adds dispatch overhead
        return apply_operation(F.div, input, other)
    return apply_operation(F.div, input, other, rounding_mode=rounding_mode)


divide = div


def equal(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input == other."""
    return apply_operation(F.equal, input, other)


eq = equal


def floor_div(x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
    """Return x / y, rounded toward negative infinity."""
    return apply_operation(F.floor_div, x, y)


def floor_divide(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input / other, rounded toward negative infinity."""
    return apply_operation(F.floor_div, input, other)


def floor_mod(x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
    """Return the remainder of x / y, with the sign of y."""
    return apply_operation(F.floor_mod, x, y)


def fmod(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the remainder of input / other, with the sign of `input`."""
    return apply_operation(F.fmod, input, other)


def greater(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input > other."""
    return apply_operation(F.greater, input, other)


gt = greater


def greater_equal(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input >= other."""
    return apply_operation(F.greater_equal, input, other)


ge = greater_equal


def less(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input < other."""
    return apply_operation(F.less, input, other)


lt = less


def less_equal(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input <= other."""
    return apply_operation(F.less_equal, input, other)


le = less_equal


def logical_and(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the logical AND."""
    return apply_operation(F.logical_and, input, other)


def logical_not(input: Tensor) -> Tensor:
    """Return the logical NOT."""
    return apply_operation(F.logical_not, input)


def logical_or(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the logical OR."""
    return apply_operation(F.logical_or, input, other)


def masked_fill(input_x: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a copy of `input_x` with `value` where `mask` is true."""
    return select(mask, apply_operation(F.cast, value, input_x.dtype), input_x)


def maximum(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the elementwise maximum."""
    return apply_operation(F.maximum, input, other)


def minimum(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the elementwise minimum."""
    return apply_operation(F.minimum, input, other)


def mul(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input · other."""
    return apply_operation(F.mul, input, other)


multiply = mul


def not_equal(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input != other."""
    return apply_operation(F.not_equal, input, other)


ne = not_equal


def pow(input: Tensor | Scalar, exponent: Tensor | Scalar) -> Tensor:
    """Return `input` to the power `exponent`."""
    return apply_operation(F.pow, input, exponent)


pows = pow


def select(condition: Tensor, input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return `input` where `condition` is true, otherwise `other`."""
    return apply_operation(F.select, condition, input, other)


where = select


def sub(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input − other."""
    return apply_operation(F.sub, input, other)


def tensor_div(
    x: Tensor | Scalar, y: Tensor | Scalar, *, rounding_mode: str | None = None
) -> Tensor:
    """Return x / y in the operands' dtype: by default, integer results are rounded toward zero."""
    if rounding_mode is not None:
        return div(x, y, rounding_mode=rounding_mode)
    return apply_operation(F.real_div, x, y)


class Add(BinaryPrimitive, operation=F.add):
    """input + other."""


class AddN(Primitive):
    """The sum of Tensors that have the same shape and dtype."""

    def __call__(self, x: Sequence[Tensor]) -> Tensor:
        return apply_operation(F.addn, x)


class Atan2(BinaryPrimitive, operation=F.atan2):
    """The angle of the point (other, input), in radians."""


class BitwiseAnd(BinaryPrimitive, operation=F.bitwise_and):
    """input & other."""


class BitwiseOr(BinaryPrimitive, operation=F.bitwise_or):
    """input | other."""


class Div(BinaryPrimitive, operation=F.div):
    """input / other; integer inputs give float32."""


class Equal(BinaryPrimitive, operation=F.equal):
    """input == other."""


class FloorDiv(BinaryPrimitive, operation=F.floor_div):
    """input / other, rounded toward negative infinity."""


class FloorMod(BroadcastingPrimitive):
    """The remainder of x / y, with the sign of y."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.floor_mod, x, y)


class Greater(BinaryPrimitive, operation=F.greater):
    """input > other."""


class GreaterEqual(BinaryPrimitive, operation=F.greater_equal):
    """input >= other."""


class Less(BinaryPrimitive, operation=F.less):
    """input < other."""


class LessEqual(BinaryPrimitive, operation=F.less_equal):
    """input <= other."""


class LogicalAnd(BroadcastingPrimitive):
    """The logical AND."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.logical_and, x, y)


class LogicalNot(UnaryPrimitive, operation=F.logical_not):
    """The logical NOT."""


class LogicalOr(BroadcastingPrimitive):
    """The logical OR."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.logical_or, x, y)


class Maximum(BinaryPrimitive, operation=F.maximum):
    """The elementwise maximum."""


class Minimum(BinaryPrimitive, operation=F.minimum):
    """The elementwise minimum."""


class Mod(BinaryPrimitive, operation=F.fmod):
    """The remainder of input / other, with the sign of `input`."""


class Mul(BinaryPrimitive, operation=F.mul):
    """input · other."""


class NotEqual(BinaryPrimitive, operation=F.not_equal):
    """input != other."""


class Pow(BroadcastingPrimitive):
    """`input` to the power `exponent`."""

    def __call__(self, input: Tensor | Scalar, exponent: Tensor | Scalar) -> Tensor:
        return apply_operation(F.pow, input, exponent)


class RealDiv(BroadcastingPrimitive):
    """x / y in the operands' dtype: integer results are rounded toward zero."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.real_div, x, y)


class Select(Primitive):
    """`input` where `condition` is true, otherwise `other`."""

    def __call__(self, condition: Tensor, input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
        return apply_operation(F.select, condition, input, other)


class Sub(BinaryPrimitive, operation=F.sub):
    """input − other."""
