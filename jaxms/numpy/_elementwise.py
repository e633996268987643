"""Element-wise functions. `dtype` casts the result, not the operands."""

from collections.abc import Callable

from jax import Array

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.numpy._arguments import cast_result, promote_operands, to_tensor
from jaxms.typing import DTypeLike, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "abs", "absolute", "add", "clip", "cos", "divide", "equal", "exp", "fabs", "floor", "greater",
    "greater_equal", "isinf", "isnan", "less", "log", "maximum", "minimum", "multiply", "power",
    "sign", "sin", "sqrt", "square", "subtract", "tanh", "where",
]  # fmt: skip

_REAL_TYPES = (int, float)


def _is_promoted_by_operations(x1: TensorData, x2: TensorData) -> bool:
    """Return whether `jaxms.functional` promotes the operands as `promote_operands` would."""
    return isinstance(x1, Tensor) and (
        isinstance(x2, Tensor) or (type(x2) in _REAL_TYPES and x1.dtype is dtypes.float32)
    )


def apply_unary(operation: Callable[..., Array], x: TensorData, dtype: DTypeLike | None) -> Tensor:
    result = apply_operation(operation, x if isinstance(x, Tensor) else to_tensor(x))
    return cast_result(result, dtype)


def apply_binary(
    operation: Callable[..., Array], x1: TensorData, x2: TensorData, dtype: DTypeLike | None
) -> Tensor:
    if not _is_promoted_by_operations(x1, x2):
        x1, x2 = promote_operands(x1, x2)
    result = apply_operation(operation, x1, x2)
    return cast_result(result, dtype)


def _apply_product(
    operation: Callable[..., Array], x1: TensorData, x2: TensorData, dtype: DTypeLike | None
) -> Tensor:
    """Unlike in `ops.mul` and `ops.div`, a 0-d Tensor takes part in dtype promotion."""
    if isinstance(x1, Tensor) and isinstance(x2, Tensor) and x1.dtype is not x2.dtype:
        x1, x2 = promote_operands(x1, x2)
    return apply_binary(operation, x1, x2, dtype)


def to_trigonometric_input(x: TensorData) -> Tensor:
    """Integers and booleans of one byte are computed in float16, and other integers in float32."""
    x = to_tensor(x)
    if x.dtype.dtype.kind in "iub":
        return x.half() if x.itemsize == 1 else x.float()
    return x


def apply_trigonometric(
    operation: Callable[..., Array], x: TensorData, dtype: DTypeLike | None
) -> Tensor:
    return apply_unary(operation, to_trigonometric_input(x), dtype)


def _apply_extremum(
    operation: Callable[..., Array], x1: TensorData, x2: TensorData, dtype: DTypeLike | None
) -> Tensor:
    """If exactly one operand is a scalar, `dtype` defaults to that of the other."""
    if type(x2) in _REAL_TYPES and _is_promoted_by_operations(x1, x2):
        result = apply_operation(operation, x1, x2)
        return cast_result(result, dtype)
    operands = [x if isinstance(x, int | float) else to_tensor(x) for x in (x1, x2)]
    arrays = [x for x in operands if isinstance(x, Tensor) and x.ndim]
    if not arrays:
        return apply_binary(operation, x1, x2, dtype)
    result = apply_operation(operation, *operands)
    if dtype is None and len(arrays) == 1:
        dtype = arrays[0].dtype
    return cast_result(result, dtype)


def absolute(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return |x|."""
    return apply_unary(F.abs, x, dtype)


abs = fabs = absolute


def exp(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return eˣ."""
    return apply_unary(F.exp, x, dtype)


def floor(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x rounded toward negative infinity."""
    return apply_unary(F.floor, x, dtype)


def isinf(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether x is infinite."""
    return apply_unary(F.isinf, x, dtype)


def isnan(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether x is NaN."""
    return apply_unary(F.isnan, x, dtype)


def log(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the natural logarithm."""
    return apply_unary(F.log, x, dtype)


def sign(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return −1, 0 or 1, by the sign of x. As in MindSpore, integers give float32."""
    x = to_tensor(x)
    return apply_unary(F.sign, x.float() if x.dtype.dtype.kind in "iu" else x, dtype)


def sqrt(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return √x."""
    return apply_unary(F.sqrt, x, dtype)


def square(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x²."""
    return apply_unary(F.square, x, dtype)


def cos(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cosine."""
    return apply_trigonometric(F.cos, x, dtype)


def sin(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the sine."""
    return apply_trigonometric(F.sin, x, dtype)


def tanh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return apply_trigonometric(F.tanh, x, dtype)


def add(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 + x2."""
    return apply_binary(F.add, x1, x2, dtype)


def subtract(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 − x2."""
    return apply_binary(F.sub, x1, x2, dtype)


def multiply(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 · x2."""
    return _apply_product(F.mul, x1, x2, dtype)


def divide(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 / x2, as float32 for integers."""
    return _apply_product(F.div, x1, x2, dtype)


def power(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 to the power x2."""
    return apply_binary(F.pow, x1, x2, dtype)


def equal(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 == x2."""
    return apply_binary(F.equal, x1, x2, dtype)


def greater(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 > x2."""
    return apply_binary(F.greater, x1, x2, dtype)


def greater_equal(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 >= x2."""
    return apply_binary(F.greater_equal, x1, x2, dtype)


def less(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 < x2."""
    return apply_binary(F.less, x1, x2, dtype)


def maximum(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the larger of x1 and x2. A scalar takes the dtype of the other operand."""
    return _apply_extremum(F.maximum, x1, x2, dtype)


def minimum(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the smaller of x1 and x2. A scalar takes the dtype of the other operand."""
    return _apply_extremum(F.minimum, x1, x2, dtype)


def clip(
    x: TensorData, xmin: TensorData | None, xmax: TensorData | None, dtype: DTypeLike | None = None
) -> Tensor:
    """Return minimum(maximum(x, xmin), xmax). One of the bounds may be None."""
    if xmax is not None:
        return minimum(x if xmin is None else maximum(x, xmin, dtype), xmax, dtype)
    if xmin is None:
        raise ArgumentValidator("clip").make_error(ValueError, "xmin", "given without 'xmax'", xmin)
    return maximum(x, xmin, dtype)


def where(
    condition: TensorData, x: TensorData | None = None, y: TensorData | None = None
) -> Tensor:
    """Return x where `condition` is non-zero, and y elsewhere. Both are required."""
    if x is None or y is None:
        name = "x" if x is None else "y"
        raise ArgumentValidator("where").make_error(TypeError, name, "a Tensor or a number", None)
    if not _is_promoted_by_operations(x, y):
        x, y = promote_operands(x, y)
    return apply_operation(F.select, to_tensor(condition).astype(dtypes.bool_, False), x, y)
