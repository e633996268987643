"""Error, gamma, zeta and Bessel functions."""

from typing import ClassVar

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import BinaryPrimitive, BroadcastingPrimitive, Primitive, UnaryPrimitive
from jaxms.typing import Scalar

__all__ = [
    "BesselI0", "BesselI0e", "BesselI1", "BesselI1e", "BesselJ0", "BesselJ1", "BesselK0",
    "BesselK0e", "BesselK1", "BesselK1e", "BesselY0", "BesselY1", "Betainc", "Digamma", "Erfc",
    "Erfinv", "Igamma", "Igammac", "Lgamma", "Mvlgamma", "Polygamma", "Zeta", "bessel_i0",
    "bessel_i0e", "bessel_i1", "bessel_i1e", "bessel_j0", "bessel_j1", "bessel_k0", "bessel_k0e",
    "bessel_k1", "bessel_k1e", "bessel_y0", "bessel_y1", "digamma", "erfc", "erfinv", "i0",
    "igamma", "igammac", "lgamma", "mvlgamma", "polygamma", "zeta",
]  # fmt: skip


def erfc(input: Tensor) -> Tensor:
    """Return the complementary error function, 1 − erf(x)."""
    return apply_operation(F.erfc, input)


def erfinv(input: Tensor) -> Tensor:
    """Return the inverse of the error function."""
    return apply_operation(F.erfinv, input)


def lgamma(input: Tensor) -> Tensor:
    """Return log |Γ(x)|."""
    return apply_operation(F.lgamma, input)


def digamma(input: Tensor) -> Tensor:
    """Return the derivative of log Γ(x)."""
    return apply_operation(F.digamma, input)


def polygamma(n: Tensor | Scalar, input: Tensor) -> Tensor:
    """Return derivative number `n` of the digamma function."""
    return apply_operation(F.polygamma, n, input)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`."""
    return apply_operation(F.mvlgamma, input, p)


def igamma(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the regularized lower incomplete gamma function P(input, other)."""
    return apply_operation(F.igamma, input, other)


def igammac(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the regularized upper incomplete gamma function Q(input, other)."""
    return apply_operation(F.igammac, input, other)


def zeta(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the Hurwitz zeta function, Σₖ (k + other)^−input."""
    return apply_operation(F.zeta, input, other)


def i0(input: Tensor) -> Tensor:
    """Return the modified Bessel function I₀."""
    return apply_operation(F.bessel, input, "i0")


def bessel_i0(x: Tensor) -> Tensor:
    """Return the modified Bessel function I₀."""
    return apply_operation(F.bessel, x, "i0")


def bessel_i0e(x: Tensor) -> Tensor:
    """Return the modified Bessel function I₀, multiplied by exp(−|x|)."""
    return apply_operation(F.bessel, x, "i0e")


def bessel_i1(x: Tensor) -> Tensor:
    """Return the modified Bessel function I₁."""
    return apply_operation(F.bessel, x, "i1")


def bessel_i1e(x: Tensor) -> Tensor:
    """Return the modified Bessel function I₁, multiplied by exp(−|x|)."""
    return apply_operation(F.bessel, x, "i1e")


def bessel_j0(x: Tensor) -> Tensor:
    """Return the Bessel function J₀."""
    return apply_operation(F.bessel, x, "j0")


def bessel_j1(x: Tensor) -> Tensor:
    """Return the Bessel function J₁."""
    return apply_operation(F.bessel, x, "j1")


def bessel_k0(x: Tensor) -> Tensor:
    """Return the modified Bessel function K₀."""
    return apply_operation(F.bessel, x, "k0")


def bessel_k0e(x: Tensor) -> Tensor:
    """Return the modified Bessel function K₀, multiplied by exp(x)."""
    return apply_operation(F.bessel, x, "k0e")


def bessel_k1(x: Tensor) -> Tensor:
    """Return the modified Bessel function K₁."""
    return apply_operation(F.bessel, x, "k1")


def bessel_k1e(x: Tensor) -> Tensor:
    """Return the modified Bessel function K₁, multiplied by exp(x)."""
    return apply_operation(F.bessel, x, "k1e")


def bessel_y0(x: Tensor) -> Tensor:
    """Return the Bessel function Y₀."""
    return apply_operation(F.bessel, x, "y0")


def bessel_y1(x: Tensor) -> Tensor:
    """Return the Bessel function Y₁."""
    return apply_operation(F.bessel, x, "y1")


class Erfc(UnaryPrimitive, operation=F.erfc):
    """The complementary error function, 1 − erf(x)."""


class Erfinv(UnaryPrimitive, operation=F.erfinv):
    """The inverse of the error function."""


class Lgamma(UnaryPrimitive, operation=F.lgamma):
    """log |Γ(x)|."""


class Digamma(UnaryPrimitive, operation=F.digamma):
    """The derivative of log Γ(x)."""


class Polygamma(Primitive):
    """derivative number `a` of the digamma function."""

    def __call__(self, a: Tensor | Scalar, x: Tensor) -> Tensor:
        return apply_operation(F.polygamma, a, x)


class Mvlgamma(Primitive):
    """The logarithm of the multivariate gamma function of dimension `p`."""

    def __init__(self, p: int) -> None:
        self.p = self._validator.check_int("p", p)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.mvlgamma, x, self.p)


class Igamma(BinaryPrimitive, operation=F.igamma):
    """The regularized lower incomplete gamma function P(input, other)."""


class Igammac(BinaryPrimitive, operation=F.igammac):
    """The regularized upper incomplete gamma function Q(input, other)."""


class Betainc(BroadcastingPrimitive):
    """The regularized incomplete beta function Iₓ(a, b)."""

    def __call__(self, a: Tensor | Scalar, b: Tensor | Scalar, x: Tensor | Scalar) -> Tensor:
        return apply_operation(F.betainc, a, b, x)


class Zeta(BinaryPrimitive, operation=F.zeta):
    """The Hurwitz zeta function, Σₖ (k + other)^−input."""


class _Bessel(Primitive):
    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        cls._kind = kind or cls._kind

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.bessel, x, self._kind)


class BesselI0(_Bessel, kind="i0"):
    """The modified Bessel function I₀."""


class BesselI0e(_Bessel, kind="i0e"):
    """The modified Bessel function I₀, multiplied by exp(−|x|)."""


class BesselI1(_Bessel, kind="i1"):
    """The modified Bessel function I₁."""


class BesselI1e(_Bessel, kind="i1e"):
    """The modified Bessel function I₁, multiplied by exp(−|x|)."""


class BesselJ0(_Bessel, kind="j0"):
    """The Bessel function J₀."""


class BesselJ1(_Bessel, kind="j1"):
    """The Bessel function J₁."""


class BesselK0(_Bessel, kind="k0"):
    """The modified Bessel function K₀."""


class BesselK0e(_Bessel, kind="k0e"):
    """The modified Bessel function K₀, multiplied by exp(x)."""


class BesselK1(_Bessel, kind="k1"):
    """The modified Bessel function K₁."""


class BesselK1e(_Bessel, kind="k1e"):
    """The modified Bessel function K₁, multiplied by exp(x)."""


class BesselY0(_Bessel, kind="y0"):
    """The Bessel function Y₀."""


class BesselY1(_Bessel, kind="y1"):
    """The Bessel function Y₁."""
