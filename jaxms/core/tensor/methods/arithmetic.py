"""Tensor's binary operators and methods: arithmetic, comparisons, logic and matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import resolve_required_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.typing import ArrayLike, ArrayOrScalar, Scalar, TensorData

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

_COMPARABLE_TYPES = (int, float, list, tuple)


def _scale_operand(other: TensorData, alpha: Scalar, dtype: dtypes.Type) -> TensorData:
    """Return alpha·other, computed in a dtype that can also represent `dtype`."""
    if isinstance(other, int | float):
        return alpha * other
    if isinstance(other, ConversionMethods):
        other = other.to(promote_dtypes(other.dtype, dtype))
    return apply_operation(F.mul, other, alpha)


class ArithmeticMethods(ConversionMethods):
    """As in MindSpore, `x += y` binds x to a new Tensor; other references keep the old values."""

    __slots__ = ()

    def add(self, other: TensorData, *, alpha: Scalar = 1) -> Tensor:
        """Return self + alpha·other."""
        if alpha != 1:
            other = _scale_operand(other, alpha, self.dtype)
        return apply_operation(F.add, self, other)

    def sub(
        self, other: TensorData | None = None, *, alpha: Scalar = 1, y: TensorData | None = None
    ) -> Tensor:
        """Return self − alpha·other. `y` is an alias of `other`."""
        if y is not None or other is None:
            other = resolve_required_alias("sub", other=other, y=y)
        if alpha != 1:
            other = _scale_operand(other, alpha, self.dtype)
        return apply_operation(F.sub, self, other)

    def mul(self, other: TensorData) -> Tensor:
        return apply_operation(F.mul, self, other)

    def div(self, other: TensorData, *, rounding_mode: str | None = None) -> Tensor:
        """Return self / other, rounded if `rounding_mode` is "floor" or "trunc"."""
        if rounding_mode is None:
            return apply_operation(F.div, self, other)
        return apply_operation(F.div, self, other, rounding_mode=rounding_mode)

    def pow(self, exponent: TensorData) -> Tensor:
        return apply_operation(F.pow, self, exponent)

    def maximum(self, other: TensorData) -> Tensor:
        return apply_operation(F.maximum, self, other)

    def minimum(self, other: TensorData) -> Tensor:
        return apply_operation(F.minimum, self, other)

    def clamp(self, min: ArrayOrScalar | None = None, max: ArrayOrScalar | None = None) -> Tensor:
        """Limit each element to [min, max]."""
        return apply_operation(F.clamp, self, min, max)

    clip = clamp
    divide = div
    subtract = sub

    def matmul(self, tensor2: ArrayLike | None = None, *, other: ArrayLike | None = None) -> Tensor:
        """Return the matrix product, by NumPy's rules. `other` is an alias of `tensor2`."""
        if other is not None or tensor2 is None:
            tensor2 = resolve_required_alias("matmul", tensor2=tensor2, other=other)
        return apply_operation(F.matmul, self, tensor2)

    def mm(self, mat2: ArrayLike) -> Tensor:
        return apply_operation(F.mat_mul, self, mat2)

    def bmm(self, mat2: ArrayLike) -> Tensor:
        return apply_operation(F.batch_mat_mul, self, mat2)

    def inverse(self) -> Tensor:
        """Return the inverse of each matrix in the last two axes."""
        return apply_operation(F.inverse, self)

    def equal(self, other: TensorData) -> Tensor:
        return apply_operation(F.equal, self, other)

    def not_equal(self, other: TensorData) -> Tensor:
        return apply_operation(F.not_equal, self, other)

    def less(self, other: TensorData) -> Tensor:
        return apply_operation(F.less, self, other)

    def less_equal(self, other: TensorData) -> Tensor:
        return apply_operation(F.less_equal, self, other)

    def greater(self, other: TensorData) -> Tensor:
        return apply_operation(F.greater, self, other)

    def greater_equal(self, other: TensorData) -> Tensor:
        return apply_operation(F.greater_equal, self, other)

    eq = equal
    ne = not_equal
    lt = __lt__ = less
    le = __le__ = less_equal
    gt = __gt__ = greater
    ge = __ge__ = greater_equal

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        if hasattr(other, "shape") or isinstance(other, _COMPARABLE_TYPES):
            return apply_operation(F.equal, self, other)
        return NotImplemented

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        if hasattr(other, "shape") or isinstance(other, _COMPARABLE_TYPES):
            return apply_operation(F.not_equal, self, other)
        return NotImplemented

    def logical_and(
        self, other: TensorData | None = None, *, y: TensorData | None = None
    ) -> Tensor:
        """`y` is an alias of `other`."""
        if y is not None or other is None:
            other = resolve_required_alias("logical_and", other=other, y=y)
        return apply_operation(F.logical_and, self, other)

    def logical_or(self, other: TensorData | None = None, *, y: TensorData | None = None) -> Tensor:
        """`y` is an alias of `other`."""
        if y is not None or other is None:
            other = resolve_required_alias("logical_or", other=other, y=y)
        return apply_operation(F.logical_or, self, other)

    def __add__(self, other: TensorData) -> Tensor:
        return apply_operation(F.add, self, other)

    def __radd__(self, other: TensorData) -> Tensor:
        return apply_operation(F.add, other, self)

    def __sub__(self, other: TensorData) -> Tensor:
        return apply_operation(F.sub, self, other)

    def __rsub__(self, other: TensorData) -> Tensor:
        return apply_operation(F.sub, other, self)

    def __mul__(self, other: TensorData) -> Tensor:
        return apply_operation(F.mul, self, other)

    def __rmul__(self, other: TensorData) -> Tensor:
        return apply_operation(F.mul, other, self)

    def __truediv__(self, other: TensorData) -> Tensor:
        return apply_operation(F.div, self, other)

    def __rtruediv__(self, other: TensorData) -> Tensor:
        return apply_operation(F.div, other, self)

    def __floordiv__(self, other: TensorData) -> Tensor:
        return apply_operation(F.floor_div, self, other)

    def __rfloordiv__(self, other: TensorData) -> Tensor:
        return apply_operation(F.floor_div, other, self)

    def __mod__(self, other: TensorData) -> Tensor:
        return apply_operation(F.floor_mod, self, other)

    def __rmod__(self, other: TensorData) -> Tensor:
        return apply_operation(F.floor_mod, other, self)

    def __pow__(self, other: TensorData) -> Tensor:
        return apply_operation(F.pow, self, other)

    def __rpow__(self, other: TensorData) -> Tensor:
        return apply_operation(F.pow, other, self)

    def __matmul__(self, other: ArrayLike) -> Tensor:
        return apply_operation(F.matmul, self, other)

    def __rmatmul__(self, other: ArrayLike) -> Tensor:
        return apply_operation(F.matmul, other, self)

    def __and__(self, other: TensorData) -> Tensor:
        return apply_operation(F.bitwise_and, self, other)

    def __or__(self, other: TensorData) -> Tensor:
        return apply_operation(F.bitwise_or, self, other)

    __iadd__ = __add__
    __isub__ = __sub__
    __imul__ = __mul__
    __itruediv__ = __truediv__
    __ifloordiv__ = __floordiv__
    __imod__ = __mod__
    __ipow__ = __pow__
    __imatmul__ = __matmul__
    __iand__ = __rand__ = __and__
    __ior__ = __ror__ = __or__
