"""Activation functions."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.typing import Axes, DTypeLike, IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "Elu", "FastGeLU", "GeLU", "HSigmoid", "HSwish", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6",
    "Sigmoid", "Softmax", "Softplus", "Tanh", "elu", "fast_gelu", "gelu", "hardsigmoid",
    "hardswish", "leaky_relu", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6",
    "sigmoid", "silu", "softmax", "softplus", "tanh",
]  # fmt: skip


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """Return x where it is positive, otherwise alpha·(eˣ − 1)."""
    return apply_operation(F.elu, input_x, alpha)


def fast_gelu(x: Tensor) -> Tensor:
    """Return x·sigmoid(1.702x)."""
    return apply_operation(F.fast_gelu, x)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return x·Φ(x), exactly ("none") or with the tanh approximation ("tanh")."""
    return apply_operation(F.gelu, input, approximate)


def hardsigmoid(input: Tensor) -> Tensor:
    """Return (x + 3)/6, clipped to [0, 1]."""
    return apply_operation(F.hardsigmoid, input)


def hardswish(input: Tensor) -> Tensor:
    """Return x·hardsigmoid(x)."""
    return apply_operation(F.hardswish, input)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """Return x where it is positive, otherwise alpha·x."""
    return apply_operation(F.leaky_relu, input, alpha)


def log_softmax(logits: Tensor, axis: Axes = -1) -> Tensor:
    """Return x − log Σeˣ, with the sum over `axis`."""
    return apply_operation(F.log_softmax, logits, axis)


def logsigmoid(x: Tensor) -> Tensor:
    """Return log sigmoid(x)."""
    return apply_operation(F.logsigmoid, x)


def mish(x: Tensor) -> Tensor:
    """Return x·tanh(softplus(x))."""
    return apply_operation(F.mish, x)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Return x where it is positive, otherwise x times the weight of its channel."""
    return apply_operation(F.prelu, input, weight)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return max(x, 0). With `inplace`, write the result to `input` and return `input`."""
    if not inplace:
        return apply_operation(F.relu, input)
    ArgumentValidator("relu").check_type("input", input, Tensor, "a Tensor if 'inplace' is True")
    return input._overwrite(apply_operation(F.relu, input))


def relu6(x: Tensor) -> Tensor:
    """Return x clipped to [0, 6]."""
    return apply_operation(F.relu6, x)


def sigmoid(input: Tensor) -> Tensor:
    """Return 1/(1 + e⁻ˣ)."""
    return apply_operation(F.sigmoid, input)


def silu(input: Tensor) -> Tensor:
    """Return x·sigmoid(x)."""
    return apply_operation(F.silu, input)


def softmax(input: Tensor, axis: Axes = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return eˣ/Σeˣ along `axis`, after a cast to `dtype` if it is given."""
    return apply_operation(
        F.softmax, input if dtype is None else apply_operation(F.cast, input, dtype), axis
    )


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """Return log(1 + exp(beta·x))/beta, or x where beta·x exceeds `threshold`."""
    if beta == 0:
        raise ArgumentValidator("softplus").make_error(ValueError, "beta", "nonzero", beta)
    scaled = input * beta
    return apply_operation(
        F.select, scaled > threshold, input, apply_operation(F.softplus, scaled) / beta
    )


def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent."""
    return apply_operation(F.tanh, input)


class Elu(Primitive):
    """x where it is positive, otherwise alpha·(eˣ − 1)."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = self._validator.check_number("alpha", alpha)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.elu, input_x, self.alpha)


class FastGeLU(Primitive):
    """x·sigmoid(1.702x)."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.fast_gelu, x)


class GeLU(UnaryPrimitive, operation=F.gelu_tanh):
    """The tanh approximation of GELU."""


class HSigmoid(UnaryPrimitive, operation=F.hardsigmoid):
    """(x + 3)/6, clipped to [0, 1]."""


class HSwish(UnaryPrimitive, operation=F.hardswish):
    """x·HSigmoid(x)."""


class LogSoftmax(Primitive):
    """x − log Σeˣ, with the sum over `axis`."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, logits: Tensor) -> Tensor:
        return apply_operation(F.log_softmax, logits, self.axis)


class Mish(UnaryPrimitive, operation=F.mish):
    """x·tanh(softplus(x))."""


class PReLU(Primitive):
    """x where it is positive, otherwise x times the weight of its channel."""

    def __call__(self, input: Tensor, weight: Tensor) -> Tensor:
        return apply_operation(F.prelu, input, weight)


class ReLU(UnaryPrimitive, operation=F.relu):
    """max(x, 0)."""


class ReLU6(Primitive):
    """x clipped to [0, 6]."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.relu6, x)


class Sigmoid(UnaryPrimitive, operation=F.sigmoid):
    """1/(1 + e⁻ˣ)."""


class Softmax(Primitive):
    """eˣ/Σeˣ along `axis`. A tuple of axes is normalized jointly."""

    def __init__(self, axis: IntOrInts = -1) -> None:
        self.axis = self._validator.check_axes("axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.softmax, input, self.axis)


class Softplus(UnaryPrimitive, operation=F.softplus):
    """log(1 + eˣ)."""


class Tanh(UnaryPrimitive, operation=F.tanh):
    """The hyperbolic tangent."""
