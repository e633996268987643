"""Elementwise functions of one Tensor."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive, UnaryPrimitive

__all__ = [
    "ACos", "Abs", "Asin", "Atan", "Ceil", "Cos", "Erf", "Exp", "Expm1", "Floor", "Inv", "IsFinite",
    "IsInf", "IsNan", "Log", "Log1p", "Neg", "Reciprocal", "Rint", "Round", "Rsqrt", "Sign", "Sin",
    "Sqrt", "Square", "Tan", "abs", "absolute", "acos", "arccos", "arcsin", "arctan", "asin",
    "atan", "ceil", "cos", "erf", "exp", "expm1", "floor", "isfinite", "isinf", "isnan", "log",
    "log1p", "neg", "negative", "reciprocal", "round", "rsqrt", "sign", "sin", "sqrt", "square",
    "tan",
]  # fmt: skip


def abs(input: Tensor) -> Tensor:
    """Return the absolute value."""
    return apply_operation(F.abs, input)


absolute = abs


def acos(input: Tensor) -> Tensor:
    """Return the inverse cosine."""
    return apply_operation(F.acos, input)


arccos = acos


def asin(input: Tensor) -> Tensor:
    """Return the inverse sine."""
    return apply_operation(F.asin, input)


def atan(input: Tensor) -> Tensor:
    """Return the inverse tangent."""
    return apply_operation(F.atan, input)


arctan = atan


def ceil(input: Tensor) -> Tensor:
    """Round toward positive infinity."""
    return apply_operation(F.ceil, input)


def cos(input: Tensor) -> Tensor:
    """Return the cosine."""
    return apply_operation(F.cos, input)


def erf(input: Tensor) -> Tensor:
    """Return the error function."""
    return apply_operation(F.erf, input)


def exp(input: Tensor) -> Tensor:
    """Return eˣ."""
    return apply_operation(F.exp, input)


def expm1(input: Tensor) -> Tensor:
    """Return eˣ − 1."""
    return apply_operation(F.expm1, input)


def floor(input: Tensor) -> Tensor:
    """Round toward negative infinity."""
    return apply_operation(F.floor, input)


def isfinite(input: Tensor) -> Tensor:
    """Return whether each element is neither infinite nor NaN."""
    return apply_operation(F.isfinite, input)


def isinf(input: Tensor) -> Tensor:
    """Return whether each element is infinite."""
    return apply_operation(F.isinf, input)


def isnan(input: Tensor) -> Tensor:
    """Return whether each element is NaN."""
    return apply_operation(F.isnan, input)


def log(input: Tensor) -> Tensor:
    """Return the natural logarithm."""
    return apply_operation(F.log, input)


def log1p(input: Tensor) -> Tensor:
    """Return log(1 + x)."""
    return apply_operation(F.log1p, input)


def neg(input: Tensor) -> Tensor:
    """Return −x."""
    return apply_operation(F.neg, input)


negative = neg


def reciprocal(input: Tensor) -> Tensor:
    """Return 1/x."""
    return apply_operation(F.reciprocal, input)


def round(input: Tensor, decimals: int = 0) -> Tensor:
    """Round to `decimals` decimal digits, with ties to even."""
    return apply_operation(F.round, input, decimals)


def rsqrt(input: Tensor) -> Tensor:
    """Return 1/√x."""
    return apply_operation(F.rsqrt, input)


def sign(input: Tensor) -> Tensor:
    """Return the sign: −1, 0 or 1."""
    return apply_operation(F.sign, input)


def sin(input: Tensor) -> Tensor:
    """Return the sine."""
    return apply_operation(F.sin, input)


def sqrt(x: Tensor) -> Tensor:
    """Return the square root."""
    return apply_operation(F.sqrt, x)


def square(input: Tensor) -> Tensor:
    """Return x²."""
    return apply_operation(F.square, input)


def tan(input: Tensor) -> Tensor:
    """Return the tangent."""
    return apply_operation(F.tan, input)


class Abs(UnaryPrimitive, operation=F.abs):
    """The absolute value."""


class ACos(UnaryPrimitive, operation=F.acos):
    """The inverse cosine."""


class Asin(UnaryPrimitive, operation=F.asin):
    """The inverse sine."""


class Atan(UnaryPrimitive, operation=F.atan):
    """The inverse tangent."""


class Ceil(UnaryPrimitive, operation=F.ceil):
    """Rounds toward positive infinity."""


class Cos(UnaryPrimitive, operation=F.cos):
    """The cosine."""


class Erf(UnaryPrimitive, operation=F.erf):
    """The error function."""


class Exp(UnaryPrimitive, operation=F.exp):
    """eˣ."""


class Expm1(UnaryPrimitive, operation=F.expm1):
    """eˣ − 1."""


class Floor(UnaryPrimitive, operation=F.floor):
    """Rounds toward negative infinity."""


class Inv(Primitive):
    """1/x in the dtype of x: integer results are rounded toward zero."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.real_div, 1, x)


class IsFinite(UnaryPrimitive, operation=F.isfinite):
    """Whether each element is neither infinite nor NaN."""


class IsInf(UnaryPrimitive, operation=F.isinf):
    """Whether each element is infinite."""


class IsNan(UnaryPrimitive, operation=F.isnan):
    """Whether each element is NaN."""


class Log(UnaryPrimitive, operation=F.log):
    """The natural logarithm."""


class Log1p(UnaryPrimitive, operation=F.log1p):
    """log(1 + x)."""


class Neg(UnaryPrimitive, operation=F.neg):
    """−x."""


class Reciprocal(UnaryPrimitive, operation=F.reciprocal):
    """1/x; integer inputs give float32."""


class Rint(UnaryPrimitive, operation=F.round):
    """Rounds to the nearest integer, with ties to even."""


class Round(Primitive):
    """Rounds to `decimals` decimal digits, with ties to even."""

    def __call__(self, input: Tensor, decimals: int = 0) -> Tensor:
        return apply_operation(F.round, input, decimals)


class Rsqrt(UnaryPrimitive, operation=F.rsqrt):
    """1/√x."""


class Sign(UnaryPrimitive, operation=F.sign):
    """The sign: −1, 0 or 1."""


class Sin(UnaryPrimitive, operation=F.sin):
    """The sine."""


class Sqrt(Primitive):
    """The square root."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.sqrt, x)


class Square(UnaryPrimitive, operation=F.square):
    """x²."""


class Tan(UnaryPrimitive, operation=F.tan):
    """The tangent."""


def arcsin(x: Tensor) -> Tensor:
    """Return the inverse sine."""
    return apply_operation(F.asin, x)
