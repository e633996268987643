"""Activations that rectify, shrink or gate."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.ops._activations import softmax
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.typing import Axes, DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "GLU", "CeLU", "HShrink", "SeLU", "SiLU", "SoftShrink", "Softsign", "celu", "glu",
    "gumbel_softmax", "hardshrink", "hardtanh", "rrelu", "selu", "softmin", "softshrink",
    "softsign", "swiglu", "tanhshrink", "threshold",
]  # fmt: skip


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """Return x where it is positive, otherwise alpha·(exp(x/alpha) − 1)."""
    return apply_operation(F.celu, x, ArgumentValidator("celu").check_number("alpha", alpha))


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """Return a·sigmoid(b), where a and b are the halves of x along `axis`."""
    return apply_operation(F.glu, x, axis)


def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Sample softmax((logits + Gumbel noise)/tau). `hard` gives one-hot values, same gradient."""
    validator = ArgumentValidator("gumbel_softmax")
    options = (validator.check_number("tau", tau, "(0, inf)"), validator.check_bool("hard", hard))
    return apply_operation(F.gumbel_softmax, logits, random_state.draw_key(), *options, dim)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Zero the elements that are in [−lambd, lambd]."""
    return apply_operation(F.hardshrink, input, lambd)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Clip to [min_val, max_val]."""
    return apply_operation(F.hardtanh, input, min_val, max_val)


def rrelu(input: Tensor, lower: float = 1.0 / 8, upper: float = 1.0 / 3) -> Tensor:
    """Scale each negative element by a slope that is uniform in [lower, upper)."""
    validator = ArgumentValidator("rrelu")
    bounds = (validator.check_number("lower", lower), validator.check_number("upper", upper))
    return apply_operation(F.rrelu, input, random_state.draw_key(), *bounds)


def selu(input_x: Tensor) -> Tensor:
    """Return 1.0507·elu(x, alpha=1.6733)."""
    return apply_operation(F.selu, input_x)


def softmin(x: Tensor, axis: Axes = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return softmax(−x) along `axis`, after a cast to `dtype` if it is given."""
    x = x if dtype is None else apply_operation(F.cast, x, dtype)
    return softmax(apply_operation(F.neg, x), axis)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element toward 0 by `lambd`, stopping at 0."""
    return apply_operation(F.softshrink, input, lambd)


def softsign(x: Tensor) -> Tensor:
    """Return x/(1 + |x|)."""
    return apply_operation(F.softsign, x)


def swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """Return silu(a)·b, where a and b are the halves of the input along `dim`."""
    return apply_operation(F.swiglu, input, dim)


def tanhshrink(input: Tensor) -> Tensor:
    """Return x − tanh x."""
    return apply_operation(F.tanhshrink, input)


def threshold(input: Tensor, thr: float, value: float) -> Tensor:
    """Replace the elements that are at most `thr` by `value`."""
    return apply_operation(F.threshold, input, thr, value)


class CeLU(Primitive):
    """x where it is positive, otherwise alpha·(exp(x/alpha) − 1)."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = self._validator.check_number("alpha", alpha)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.celu, x, self.alpha)


class GLU(Primitive):
    """a·sigmoid(b), where a and b are the halves of x along `axis`."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, x: Tensor) -> Tensor:
        return glu(x, self.axis)


class _ShrinkBase(Primitive):
    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = self._validator.check_number("lambd", lambd)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(type(self)._operation, input, self.lambd)


class HShrink(_ShrinkBase, operation=F.hardshrink):
    """Zeroes the elements that are in [−lambd, lambd]."""


class SoftShrink(_ShrinkBase, operation=F.softshrink):
    """Moves each element toward 0 by `lambd`, stopping at 0."""


class SeLU(Primitive):
    """1.0507·elu(x, alpha=1.6733)."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return selu(input_x)


class SiLU(UnaryPrimitive, operation=F.silu):
    """x·sigmoid(x)."""


class Softsign(Primitive):
    """x/(1 + |x|)."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return softsign(input_x)
