"""Elementwise functions of signs, fractions, tolerances and non-finite values."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import BinaryPrimitive, BroadcastingPrimitive, Primitive, UnaryPrimitive
from jaxms.typing import Scalar

__all__ = [
    "ApproximateEqual", "DivNoNan", "Fmax", "Fmin", "Heaviside", "IsClose", "MulNoNan", "NanToNum",
    "NextAfter", "Trunc", "Xdivy", "approximate_equal", "copysign", "fmax", "fmin", "frac",
    "heaviside", "isclose", "isneginf", "isposinf", "nan_to_num", "nextafter", "signbit", "trunc",
    "xdivy",
]  # fmt: skip


def trunc(input: Tensor) -> Tensor:
    """Round toward zero."""
    return apply_operation(F.trunc, input)


def frac(x: Tensor) -> Tensor:
    """Return the fractional part, with the sign of `x`."""
    return apply_operation(F.frac, x)


def signbit(input: Tensor) -> Tensor:
    """Return whether each element is less than 0, which −0 is not."""
    return apply_operation(F.signbit, input)


def copysign(x: Tensor, other: Tensor | Scalar) -> Tensor:
    """Return |x| as a float, negated where `other` is less than 0."""
    return apply_operation(F.copysign, x, other)


def heaviside(input: Tensor | Scalar, values: Tensor | Scalar) -> Tensor:
    """Return 0 where `input` is negative, `values` where it is 0, and 1 where it is positive."""
    return apply_operation(F.heaviside, input, values)


def nextafter(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the float that follows `input` in the direction of `other`."""
    return apply_operation(F.nextafter, input, other)


def nan_to_num(
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN and infinities, by default with 0 and the extreme finite values."""
    return apply_operation(F.nan_to_num, input, nan, posinf, neginf)


def isposinf(input: Tensor) -> Tensor:
    """Return whether each element is +∞."""
    return apply_operation(F.isposinf, input)


def isneginf(input: Tensor) -> Tensor:
    """Return whether each element is −∞."""
    return apply_operation(F.isneginf, input)


def isclose(
    input: Tensor | Scalar,
    other: Tensor | Scalar,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """Return whether |input − other| ≤ atol + rtol·|other|, for each element."""
    return apply_operation(F.isclose, input, other, rtol, atol, equal_nan)


def approximate_equal(x: Tensor | Scalar, y: Tensor | Scalar, tolerance: float = 1e-5) -> Tensor:
    """Return whether |x − y| < tolerance, for each element."""
    return apply_operation(F.approximate_equal, x, y, tolerance)


def fmax(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the larger operand, ignoring NaN. `input` receives the gradient of a tie."""
    return apply_operation(F.fmax, input, other)


def fmin(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the smaller operand, ignoring NaN. `input` receives the gradient of a tie."""
    return apply_operation(F.fmin, input, other)


def xdivy(x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
    """Return x/y, or 0 where `x` is 0."""
    return apply_operation(F.xdivy, x, y)


class Trunc(UnaryPrimitive, operation=F.trunc):
    """Rounds toward zero."""


class Heaviside(BroadcastingPrimitive):
    """0 where `x` is negative, `values` where it is 0, and 1 where it is positive."""

    def __call__(self, x: Tensor | Scalar, values: Tensor | Scalar) -> Tensor:
        return apply_operation(F.heaviside, x, values)


class NextAfter(BinaryPrimitive, operation=F.nextafter):
    """The float that follows `input` in the direction of `other`."""


class NanToNum(Primitive):
    """Replaces NaN and infinities, by default with 0 and the extreme finite values."""

    def __init__(
        self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
    ) -> None:
        self.nan = nan
        self.posinf = posinf
        self.neginf = neginf

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.nan_to_num, input, self.nan, self.posinf, self.neginf)


class IsClose(BroadcastingPrimitive):
    """Whether |input − other| ≤ atol + rtol·|other|, for each element."""

    def __init__(self, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> None:
        self.rtol = self._validator.check_number("rtol", rtol)
        self.atol = self._validator.check_number("atol", atol)
        self.equal_nan = self._validator.check_bool("equal_nan", equal_nan)

    def __call__(self, input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
        return apply_operation(F.isclose, input, other, self.rtol, self.atol, self.equal_nan)


class ApproximateEqual(BroadcastingPrimitive):
    """Whether |x − y| < tolerance, for each element."""

    def __init__(self, tolerance: float = 1e-5) -> None:
        self.tolerance = self._validator.check_number("tolerance", tolerance)

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.approximate_equal, x, y, self.tolerance)


class Fmax(BinaryPrimitive, operation=F.fmax):
    """The larger operand, ignoring NaN. `input` receives the gradient of a tie."""


class Fmin(BinaryPrimitive, operation=F.fmin):
    """The smaller operand, ignoring NaN. `input` receives the gradient of a tie."""


class DivNoNan(BroadcastingPrimitive):
    """x1/x2, or 0 where `x2` is 0."""

    def __call__(self, x1: Tensor | Scalar, x2: Tensor | Scalar) -> Tensor:
        return apply_operation(F.div_no_nan, x1, x2)


class MulNoNan(BroadcastingPrimitive):
    """x·y, or 0 where `y` is 0, even if `x` is not finite."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.mul_no_nan, x, y)


class Xdivy(BroadcastingPrimitive):
    """x/y, or 0 where `x` is 0."""

    def __call__(self, x: Tensor | Scalar, y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.xdivy, x, y)
