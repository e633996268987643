"""Activations and dropout. With `inplace` or a trailing underscore, they write to `input`."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.ops._ranks import check_rank
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "dropout", "dropout2d", "elu", "elu_", "glu", "hardtanh", "hardtanh_", "leaky_relu",
    "log_softmax", "logsigmoid", "mish", "relu6", "relu_", "selu", "sigmoid_", "silu", "softmax",
    "threshold", "threshold_",
]  # fmt: skip


def _store_result(name: str, input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    if not inplace:
        return result
    ArgumentValidator(name).check_type("input", input, Tensor, "a Tensor if 'inplace' is True")
    return input._overwrite(result)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return x where it is positive, otherwise alpha·(eˣ − 1)."""
    return _store_result("elu", input, ops.elu(input, alpha), inplace)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """Apply `elu` in place."""
    return elu(input, alpha, True)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Return a·sigmoid(b), where a and b are the halves of the input along `dim`."""
    return ops.glu(input, dim)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clip to [min_val, max_val]. The derivative at the bounds is 0."""
    result = apply_operation(F.hardtanh, input, min_val, max_val, 0.0)
    return _store_result("hardtanh", input, result, inplace)


def hardtanh_(input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """Apply `hardtanh` in place."""
    return hardtanh(input, min_val, max_val, True)


def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """Return x where it is positive, otherwise negative_slope·x."""
    return ops.leaky_relu(input, negative_slope)


def _resolve_softmax_axis(input: Tensor, dim: int | None) -> int:
    return int(input.ndim not in (0, 1, 3)) if dim is None else dim


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm of `softmax`."""
    x = input if dtype is None else apply_operation(F.cast, input, dtype)
    return ops.log_softmax(x, _resolve_softmax_axis(input, dim))


def logsigmoid(input: Tensor) -> Tensor:
    """Return log sigmoid(x)."""
    return ops.logsigmoid(input)


def mish(input: Tensor) -> Tensor:
    """Return x·tanh(softplus(x))."""
    return ops.mish(input)


def relu_(input: Tensor) -> Tensor:
    """Apply `relu` in place."""
    return ops.relu(input, True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Clip to [0, 6]. The derivative at the bounds is 0."""
    return hardtanh(input, 0, 6, inplace)


def selu(input: Tensor) -> Tensor:
    """Return 1.0507·elu(x, alpha=1.6733)."""
    return ops.selu(input)


def sigmoid_(input: Tensor) -> Tensor:
    """Apply `sigmoid` in place."""
    return _store_result("sigmoid_", input, ops.sigmoid(input), True)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return x·sigmoid(x)."""
    return _store_result("silu", input, ops.silu(input), inplace)


def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return eˣ/Σeˣ along `dim`, which defaults to 0 for the ranks 0, 1 and 3, and otherwise 1."""
    return ops.softmax(input, _resolve_softmax_axis(input, dim), dtype=dtype)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that are at most `threshold` by `value`."""
    return _store_result("threshold", input, ops.threshold(input, threshold, value), inplace)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """Apply `threshold` in place."""
    return _store_result("threshold_", input, ops.threshold(input, threshold, value), True)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 − p."""
    if ArgumentValidator("dropout").check_number("p", p, "[0, 1]") == 0 or not training:
        return input
    return _store_result("dropout", input, ops.dropout(input, p) if p < 1 else input * 0, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel of [N, C, ...] with probability `p`, and divide the others by 1 − p."""
    if ArgumentValidator("dropout2d").check_number("p", p, "[0, 1]") == 0 or not training:
        return input
    check_rank("dropout2d", "input", input, 2, 3, 4)
    y = apply_operation(F.channel_dropout, input, random_state.draw_key(), 1 - p, input.ndim - 2)[0]
    return _store_result("dropout2d", input, y, inplace)
