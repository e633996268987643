"""Hyperbolic, exponential and logarithmic elementwise functions."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import BinaryPrimitive, Primitive, UnaryPrimitive
from jaxms.typing import Scalar

__all__ = [
    "Acosh",
    "Asinh",
    "Atanh",
    "Cosh",
    "Hypot",
    "Logit",
    "Sinc",
    "Sinh",
    "Xlogy",
    "acosh",
    "arccosh",
    "arcsinh",
    "arctanh",
    "asinh",
    "atanh",
    "cosh",
    "deg2rad",
    "exp2",
    "float_power",
    "hypot",
    "ldexp",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logit",
    "rad2deg",
    "sinc",
    "sinh",
    "xlogy",
]  # fmt: skip


def cosh(input: Tensor) -> Tensor:
    """Return the hyperbolic cosine."""
    return apply_operation(F.cosh, input)


def sinh(input: Tensor) -> Tensor:
    """Return the hyperbolic sine."""
    return apply_operation(F.sinh, input)


def acosh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return apply_operation(F.acosh, input)


arccosh = acosh


def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return apply_operation(F.asinh, input)


arcsinh = asinh


def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return apply_operation(F.atanh, input)


arctanh = atanh


def sinc(input: Tensor) -> Tensor:
    """Return sin(πx)/(πx), which is 1 at 0."""
    return apply_operation(F.sinc, input)


def exp2(input: Tensor) -> Tensor:
    """Return 2ˣ."""
    return apply_operation(F.exp2, input)


def log2(input: Tensor) -> Tensor:
    """Return the logarithm to base 2."""
    return apply_operation(F.log2, input)


def log10(input: Tensor) -> Tensor:
    """Return the logarithm to base 10."""
    return apply_operation(F.log10, input)


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """Return log(x/(1 − x)), after clipping to [eps, 1 − eps] if `eps` is not negative."""
    return apply_operation(F.logit, input, eps)


def logaddexp(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return log(exp(input) + exp(other)), without overflow."""
    return apply_operation(F.logaddexp, input, other)


def logaddexp2(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return log₂(2^input + 2^other), without overflow."""
    return apply_operation(F.logaddexp2, input, other)


def xlogy(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input·log(other), which is 0 where `input` is 0 and `other` is not NaN."""
    return apply_operation(F.xlogy, input, other)


def hypot(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return √(input² + other²), without overflow."""
    return apply_operation(F.hypot, input, other)


def ldexp(x: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return x·2^other."""
    return apply_operation(F.ldexp, x, other)


def float_power(input: Tensor | Scalar, exponent: Tensor | Scalar) -> Tensor:
    """Return `input` to the power `exponent`, in float64 or complex128."""
    return apply_operation(F.float_power, input, exponent)


def deg2rad(x: Tensor) -> Tensor:
    """Convert degrees to radians."""
    return apply_operation(F.deg2rad, x)


def rad2deg(x: Tensor) -> Tensor:
    """Convert radians to degrees."""
    return apply_operation(F.rad2deg, x)


class Cosh(UnaryPrimitive, operation=F.cosh):
    """The hyperbolic cosine."""


class Sinh(UnaryPrimitive, operation=F.sinh):
    """The hyperbolic sine."""


class Acosh(UnaryPrimitive, operation=F.acosh):
    """The inverse hyperbolic cosine."""


class Asinh(UnaryPrimitive, operation=F.asinh):
    """The inverse hyperbolic sine."""


class Atanh(UnaryPrimitive, operation=F.atanh):
    """The inverse hyperbolic tangent."""


class Sinc(UnaryPrimitive, operation=F.sinc):
    """sin(πx)/(πx), which is 1 at 0."""


class Logit(Primitive):
    """log(x/(1 − x)), after clipping to [eps, 1 − eps] if `eps` is not negative."""

    def __init__(self, eps: float = -1.0) -> None:
        self.eps = self._validator.check_number("eps", eps)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.logit, input, self.eps)


class Xlogy(BinaryPrimitive, operation=F.xlogy):
    """input·log(other), which is 0 where `input` is 0 and `other` is not NaN."""


class Hypot(BinaryPrimitive, operation=F.hypot):
    """√(input² + other²), without overflow."""
