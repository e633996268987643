"""Tensor methods that are functions of each element, and activations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.typing import Axes, DTypeLike

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class UnaryMethods(ConversionMethods):
    __slots__ = ()

    def __pos__(self) -> Self:
        return self

    def abs(self) -> Tensor:
        return apply_operation(F.abs, self)

    def acos(self) -> Tensor:
        return apply_operation(F.acos, self)

    def asin(self) -> Tensor:
        return apply_operation(F.asin, self)

    def atan(self) -> Tensor:
        return apply_operation(F.atan, self)

    def ceil(self) -> Tensor:
        return apply_operation(F.ceil, self)

    def cos(self) -> Tensor:
        return apply_operation(F.cos, self)

    def erf(self) -> Tensor:
        return apply_operation(F.erf, self)

    def exp(self) -> Tensor:
        return apply_operation(F.exp, self)

    def expm1(self) -> Tensor:
        return apply_operation(F.expm1, self)

    def floor(self) -> Tensor:
        return apply_operation(F.floor, self)

    def isfinite(self) -> Tensor:
        return apply_operation(F.isfinite, self)

    def isinf(self) -> Tensor:
        return apply_operation(F.isinf, self)

    def isnan(self) -> Tensor:
        return apply_operation(F.isnan, self)

    def log(self) -> Tensor:
        return apply_operation(F.log, self)

    def log1p(self) -> Tensor:
        return apply_operation(F.log1p, self)

    def logical_not(self) -> Tensor:
        return apply_operation(F.logical_not, self)

    def neg(self) -> Tensor:
        return apply_operation(F.neg, self)

    def reciprocal(self) -> Tensor:
        return apply_operation(F.reciprocal, self)

    def rsqrt(self) -> Tensor:
        return apply_operation(F.rsqrt, self)

    def sigmoid(self) -> Tensor:
        return apply_operation(F.sigmoid, self)

    def sign(self) -> Tensor:
        return apply_operation(F.sign, self)

    def sin(self) -> Tensor:
        return apply_operation(F.sin, self)

    def sqrt(self) -> Tensor:
        return apply_operation(F.sqrt, self)

    def square(self) -> Tensor:
        return apply_operation(F.square, self)

    def tan(self) -> Tensor:
        return apply_operation(F.tan, self)

    def tanh(self) -> Tensor:
        return apply_operation(F.tanh, self)

    __abs__ = absolute = abs
    __invert__ = logical_not
    __neg__ = negative = neg
    arccos = acos
    arcsin = asin
    arctan = atan
    positive = __pos__

    def round(self, decimals: int = 0) -> Tensor:
        """Round to `decimals` decimal digits, with ties to even."""
        return apply_operation(F.round, self, decimals)

    def softmax(self, axis: Axes = -1, dtype: DTypeLike | None = None) -> Tensor:
        """Return the softmax over `axis`, after a cast to `dtype`."""
        return apply_operation(F.softmax, self if dtype is None else self.to(dtype), axis)

    def log_softmax(self, axis: Axes = -1) -> Tensor:
        return apply_operation(F.log_softmax, self, axis)
