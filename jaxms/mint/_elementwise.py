"""The elementwise operations and comparisons whose signatures differ from those of `ops`."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.methods.arithmetic import _scale_operand
from jaxms.typing import DTypeLike, Scalar

__all__ = [
    "add", "allclose", "bitwise_not", "equal", "frac", "isnan", "remainder", "sigmoid", "softmax",
    "sqrt", "sub", "tanh",
]  # fmt: skip


def _apply_scaled(
    operation: object, input: Tensor | Scalar, other: Tensor | Scalar, alpha: Scalar
) -> Tensor:
    if alpha != 1:
        other = _scale_operand(other, alpha, Tensor(input).dtype)  # type: ignore[assignment]
    return apply_operation(operation, input, other)


def _to_floating(owner: str, input: Tensor) -> Tensor:
    x = require_tensor(owner, "input", input)
    return x.float() if x.dtype.dtype.kind in "iub" else x


def add(input: Tensor | Scalar, other: Tensor | Scalar, *, alpha: Scalar = 1) -> Tensor:
    """Return input + alpha·other."""
    return _apply_scaled(F.add, input, other, alpha)


def sub(input: Tensor | Scalar, other: Tensor | Scalar, *, alpha: Scalar = 1) -> Tensor:
    """Return input − alpha·other."""
    return _apply_scaled(F.sub, input, other, alpha)


def remainder(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the remainder of the floor division, which has the sign of `other`."""
    return apply_operation(F.floor_mod, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """Return the bitwise complement."""
    return apply_operation(F.bitwise_not, input)


def frac(input: Tensor) -> Tensor:
    """Return the fractional part, with the sign of `input`."""
    return apply_operation(F.frac, input)


def sigmoid(input: Tensor) -> Tensor:
    """Return 1/(1 + exp(−input))."""
    return apply_operation(F.sigmoid, _to_floating("sigmoid", input))


def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent."""
    return apply_operation(F.tanh, _to_floating("tanh", input))


def sqrt(input: Tensor) -> Tensor:
    """Return the square root."""
    return apply_operation(F.sqrt, input)


def isnan(tensor: Tensor) -> Tensor:
    """Return whether each element is NaN."""
    return apply_operation(F.isnan, tensor)


def softmax(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return exp(input) normalised along `dim`, after a cast to `dtype`."""
    return require_tensor("softmax", "input", input).softmax(dim, dtype)


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether two Tensors have the same shape and values."""
    return ops.shape(input) == ops.shape(other) and bool(ops.equal(input, other).all())


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """Return whether |input − other| ≤ atol + rtol·|other| for all elements."""
    return bool(ops.isclose(input, other, rtol, atol, equal_nan).all())
