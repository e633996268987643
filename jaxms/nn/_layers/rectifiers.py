"""Activation layers that rectify, shrink or gate."""

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.base import SimpleLayer
from jaxms.ops._ranks import check_rank
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class CELU(SimpleLayer):
    """x where it is positive, otherwise alpha·(exp(x/alpha) − 1)."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.celu = ops.CeLU(alpha)

    def construct(self, x: Tensor) -> Tensor:
        return self.celu(x)


class GLU(SimpleLayer):
    """a·sigmoid(b), where a and b are the halves of x along `axis`."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.dim = ArgumentValidator(self).check_int("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.glu(x, self.dim)


class Hardtanh(SimpleLayer):
    """x clipped to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.min_val = validator.check_number("min_val", min_val, "[-inf, inf)")
        self.max_val = validator.check_number("max_val", max_val, f"({min_val}, inf]")

    def construct(self, x: Tensor) -> Tensor:
        return ops.hardtanh(x, self.min_val, self.max_val)


class HShrink(SimpleLayer):
    """Zeroes the elements that are in [−lambd, lambd]."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.hshrink = ops.HShrink(lambd)

    def construct(self, input: Tensor) -> Tensor:
        return self.hshrink(input)


class RReLU(SimpleLayer):
    """Scales each negative element by a slope that is uniform in [lower, upper), in every mode."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = ArgumentValidator(self).check_number("lower", lower)
        self.upper = ArgumentValidator(self).check_number("upper", upper, f"[{lower}, inf)")

    def construct(self, x: Tensor) -> Tensor:
        return ops.rrelu(x, self.lower, self.upper)


class SeLU(SimpleLayer):
    """1.0507·elu(x, alpha=1.6733)."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.selu(input_x)


class Softmin(SimpleLayer):
    """softmax(−x)."""

    def __init__(self, axis: IntOrInts = -1) -> None:
        super().__init__()
        self.axis = ArgumentValidator(self).check_axes("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.softmin(x, self.axis)


class Softmax2d(SimpleLayer):
    """The softmax over the channels of each pixel of [N, C, H, W] or [C, H, W]."""

    def construct(self, x: Tensor) -> Tensor:
        check_rank(self, "x", x, 3, 4)
        return ops.softmax(x, -3)


class SoftShrink(SimpleLayer):
    """Moves each element toward 0 by `lambd`, stopping at 0."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.softshrink = ops.SoftShrink(lambd)

    def construct(self, input: Tensor) -> Tensor:
        return self.softshrink(input)


class Softsign(SimpleLayer):
    """x/(1 + |x|)."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.softsign(x)


class Tanhshrink(SimpleLayer):
    """x − tanh x."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanhshrink(x)


class Threshold(SimpleLayer):
    """Replaces the elements that are at most `threshold` by `value`."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold, self.value = threshold, value

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.threshold(input_x, self.threshold, self.value)
