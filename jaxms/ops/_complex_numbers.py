"""The parts of complex numbers, and their construction."""

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.validation import ArgumentValidator

__all__ = [
    "Angle", "Complex", "ComplexAbs", "Conj", "Imag", "Polar", "Real", "angle", "conj", "imag",
    "is_complex", "is_floating_point", "isreal", "polar", "real", "sgn", "view_as_real",
]  # fmt: skip


def real(input: Tensor) -> Tensor:
    """Return the real part."""
    return apply_operation(F.real, input)


def imag(input: Tensor) -> Tensor:
    """Return the imaginary part."""
    return apply_operation(F.imag, input)


def angle(input: Tensor) -> Tensor:
    """Return the argument of each complex number, in [−π, π]."""
    return apply_operation(F.angle, input)


def isreal(input: Tensor) -> Tensor:
    """Return whether the imaginary part of each element is 0."""
    return apply_operation(F.isreal, input)


def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Return abs·exp(i·angle)."""
    return apply_operation(F.polar, abs, angle)


def view_as_real(input: Tensor) -> Tensor:
    """Stack the real and imaginary parts along a new last axis."""
    return apply_operation(F.view_as_real, input)


def conj(input: Tensor) -> Tensor:
    """Return the complex conjugate."""
    return apply_operation(F.conj, input)


def sgn(input: Tensor) -> Tensor:
    """Return x/|x|, or 0 where x is 0."""
    return apply_operation(F.sign, input)


def is_complex(input: Tensor) -> bool:
    """Return whether the dtype is complex."""
    return (
        ArgumentValidator("is_complex").check_type("input", input, Tensor, "a Tensor").is_complex()
    )


def is_floating_point(input: Tensor) -> bool:
    """Return whether the dtype is a real floating-point one."""
    return input.dtype in dtypes.float_type


class Real(UnaryPrimitive, operation=F.real):
    """The real part."""


class Imag(UnaryPrimitive, operation=F.imag):
    """The imaginary part."""


class Angle(UnaryPrimitive, operation=F.angle):
    """The argument of each complex number, in [−π, π]."""


class Complex(Primitive):
    """real + i·imag."""

    def __call__(self, real: Tensor, imag: Tensor) -> Tensor:
        return apply_operation(F.make_complex, real, imag)


class Polar(Primitive):
    """abs·exp(i·angle)."""

    def __call__(self, abs: Tensor, angle: Tensor) -> Tensor:
        return apply_operation(F.polar, abs, angle)


class Conj(UnaryPrimitive, operation=F.conj):
    """The complex conjugate."""


class ComplexAbs(UnaryPrimitive, operation=F.abs):
    """The modulus."""
