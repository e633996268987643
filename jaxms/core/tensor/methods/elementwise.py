"""Tensor's transcendental, floating-point, bitwise and complex element-wise methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import resolve_required_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.typing import (
    ArrayLike,
    TensorData,
)

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class ElementwiseMethods(ConversionMethods):
    __slots__ = ()

    def cosh(self) -> Tensor:
        return apply_operation(F.cosh, self)

    def sinh(self) -> Tensor:
        return apply_operation(F.sinh, self)

    def acosh(self) -> Tensor:
        return apply_operation(F.acosh, self)

    arccosh = acosh

    def asinh(self) -> Tensor:
        return apply_operation(F.asinh, self)

    arcsinh = asinh

    def atanh(self) -> Tensor:
        return apply_operation(F.atanh, self)

    arctanh = atanh

    def sinc(self) -> Tensor:
        return apply_operation(F.sinc, self)

    def log2(self) -> Tensor:
        return apply_operation(F.log2, self)

    def log10(self) -> Tensor:
        return apply_operation(F.log10, self)

    def logit(self, eps: float | None = None) -> Tensor:
        return apply_operation(F.logit, self, eps)

    def logaddexp(self, other: TensorData) -> Tensor:
        return apply_operation(F.logaddexp, self, other)

    def logaddexp2(self, other: TensorData) -> Tensor:
        return apply_operation(F.logaddexp2, self, other)

    def xlogy(self, other: TensorData) -> Tensor:
        return apply_operation(F.xlogy, self, other)

    def hypot(self, other: TensorData) -> Tensor:
        return apply_operation(F.hypot, self, other)

    def ldexp(self, other: TensorData) -> Tensor:
        return apply_operation(F.ldexp, self, other)

    def float_power(self, other: TensorData) -> Tensor:
        return apply_operation(F.float_power, self, other)

    def deg2rad(self) -> Tensor:
        return apply_operation(F.deg2rad, self)

    def rad2deg(self) -> Tensor:
        return apply_operation(F.rad2deg, self)

    def erfc(self) -> Tensor:
        return apply_operation(F.erfc, self)

    def erfinv(self) -> Tensor:
        return apply_operation(F.erfinv, self)

    def lgamma(self) -> Tensor:
        return apply_operation(F.lgamma, self)

    def digamma(self) -> Tensor:
        return apply_operation(F.digamma, self)

    def mvlgamma(self, p: int) -> Tensor:
        return apply_operation(F.mvlgamma, self, p)

    def igamma(self, other: TensorData) -> Tensor:
        return apply_operation(F.igamma, self, other)

    def igammac(self, other: TensorData) -> Tensor:
        return apply_operation(F.igammac, self, other)

    def i0(self) -> Tensor:
        """Return the modified Bessel function I₀."""
        return apply_operation(F.bessel, self, "i0")

    def trunc(self) -> Tensor:
        return apply_operation(F.trunc, self)

    def frac(self) -> Tensor:
        return apply_operation(F.frac, self)

    def signbit(self) -> Tensor:
        return apply_operation(F.signbit, self)

    def copysign(self, other: TensorData) -> Tensor:
        return apply_operation(F.copysign, self, other)

    def heaviside(self, values: TensorData) -> Tensor:
        return apply_operation(F.heaviside, self, values)

    def nextafter(self, other: TensorData) -> Tensor:
        return apply_operation(F.nextafter, self, other)

    def nan_to_num(
        self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
    ) -> Tensor:
        """Replace NaN and infinities, by default with 0 and the extreme finite values."""
        return apply_operation(F.nan_to_num, self, nan, posinf, neginf)

    def isposinf(self) -> Tensor:
        return apply_operation(F.isposinf, self)

    def isneginf(self) -> Tensor:
        return apply_operation(F.isneginf, self)

    def isclose(
        self,
        other: TensorData | None = None,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        equal_nan: bool = False,
        *,
        x2: TensorData | None = None,
    ) -> Tensor:
        """Return whether |self − other| ≤ atol + rtol·|other|. `x2` is an alias of `other`."""
        other = resolve_required_alias("isclose", other=other, x2=x2)
        return apply_operation(F.isclose, self, other, rtol, atol, equal_nan)

    def allclose(
        self, other: TensorData, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def approximate_equal(self, other: TensorData, tolerance: float = 1e-5) -> Tensor:
        """Return whether |self − other| < tolerance, for each element."""
        return apply_operation(F.approximate_equal, self, other, tolerance)

    def fmax(self, other: TensorData) -> Tensor:
        return apply_operation(F.fmax, self, other)

    def fmin(self, other: TensorData) -> Tensor:
        return apply_operation(F.fmin, self, other)

    def xdivy(self, y: TensorData) -> Tensor:
        return apply_operation(F.xdivy, self, y)

    def addcmul(self, tensor1: ArrayLike, tensor2: ArrayLike, value: TensorData = 1) -> Tensor:
        """Return self + value·tensor1·tensor2."""
        return apply_operation(F.addcmul, self, tensor1, tensor2, value)

    def addcdiv(self, tensor1: ArrayLike, tensor2: ArrayLike, value: TensorData = 1) -> Tensor:
        """Return self + value·tensor1/tensor2."""
        return apply_operation(F.addcdiv, self, tensor1, tensor2, value)

    def lerp(self, end: ArrayLike, weight: TensorData) -> Tensor:
        """Return self + weight·(end − self)."""
        return apply_operation(F.lerp, self, end, weight)

    def true_divide(self, other: TensorData) -> Tensor:
        return apply_operation(F.div, self, other)

    def fmod(self, other: TensorData) -> Tensor:
        return apply_operation(F.fmod, self, other)

    def floor_divide(self, other: TensorData) -> Tensor:
        return apply_operation(F.floor_div, self, other)

    def multiply(self, value: TensorData) -> Tensor:
        return apply_operation(F.mul, self, value)

    def atan2(self, other: TensorData) -> Tensor:
        return apply_operation(F.atan2, self, other)

    arctan2 = atan2

    def inv(self) -> Tensor:
        return apply_operation(F.real_div, 1, self)

    def remainder(
        self, other: TensorData | None = None, *, divisor: TensorData | None = None
    ) -> Tensor:
        """Return self % other. `divisor` is an alias of `other`."""
        other = resolve_required_alias("remainder", other=other, divisor=divisor)
        return apply_operation(F.floor_mod, self, other)

    def bitwise_xor(self, other: TensorData) -> Tensor:
        return apply_operation(F.bitwise_xor, self, other)

    __xor__ = bitwise_xor
    __rxor__ = bitwise_xor
    __ixor__ = bitwise_xor

    def bitwise_not(self) -> Tensor:
        return apply_operation(F.bitwise_not, self)

    invert = bitwise_not

    def logical_xor(self, other: TensorData) -> Tensor:
        return apply_operation(F.logical_xor, self, other)

    def bitwise_left_shift(self, other: TensorData) -> Tensor:
        return apply_operation(F.left_shift, self, other)

    __lshift__ = bitwise_left_shift

    def bitwise_right_shift(self, other: TensorData) -> Tensor:
        return apply_operation(F.right_shift, self, other)

    __rshift__ = bitwise_right_shift

    def gcd(self, other: TensorData) -> Tensor:
        return apply_operation(F.gcd, self, other)

    def lcm(self, other: TensorData) -> Tensor:
        return apply_operation(F.lcm, self, other)

    def bitwise_and(self, other: TensorData) -> Tensor:
        return apply_operation(F.bitwise_and, self, other)

    def bitwise_or(self, other: TensorData) -> Tensor:
        return apply_operation(F.bitwise_or, self, other)

    def real(self) -> Tensor:
        return apply_operation(F.real, self)

    def imag(self) -> Tensor:
        return apply_operation(F.imag, self)

    def angle(self) -> Tensor:
        return apply_operation(F.angle, self)

    def isreal(self) -> Tensor:
        return apply_operation(F.isreal, self)

    def conj(self) -> Tensor:
        return apply_operation(F.conj, self)

    def sgn(self) -> Tensor:
        return apply_operation(F.sign, self)

    def is_complex(self) -> bool:
        return self.dtype in dtypes.complex_type

    def is_floating_point(self) -> bool:
        return self.dtype in dtypes.float_type
