"""Activation layers."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._layers.base import SimpleLayer, declare_operator
from jaxms.nn._layers.rectifiers import (
    CELU,
    HShrink,
    SeLU,
    Softmax2d,
    Softmin,
    SoftShrink,
    Softsign,
    Tanhshrink,
)
from jaxms.nn._typing import (
    Activation,
)
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class ReLU(SimpleLayer):
    """max(x, 0)."""

    def __init__(self) -> None:
        super().__init__()
        self.relu = ops.ReLU()

    def construct(self, input: Tensor) -> Tensor:
        return self.relu(input)


class ReLU6(SimpleLayer):
    """x clamped to [0, 6]."""

    def __init__(self) -> None:
        super().__init__()
        self.relu6 = ops.ReLU6()

    def construct(self, x: Tensor) -> Tensor:
        return self.relu6(x)


class Sigmoid(SimpleLayer):
    """1/(1 + e⁻ˣ)."""

    def __init__(self) -> None:
        super().__init__()
        self.sigmoid = ops.Sigmoid()

    def construct(self, x: Tensor) -> Tensor:
        return self.sigmoid(x)


class Tanh(SimpleLayer):
    """The hyperbolic tangent."""

    def __init__(self) -> None:
        super().__init__()
        self.tanh = ops.Tanh()

    def construct(self, x: Tensor) -> Tensor:
        return self.tanh(x)


class SiLU(SimpleLayer):
    """x·sigmoid(x)."""

    def construct(self, x: Tensor) -> Tensor:
        return apply_operation(F.silu, x)


class Mish(SimpleLayer):
    """x·tanh(softplus(x))."""

    def __init__(self) -> None:
        super().__init__()
        self.mish = ops.Mish()

    def construct(self, input_x: Tensor) -> Tensor:
        return self.mish(input_x)


class FastGelu(SimpleLayer):
    """x·sigmoid(1.702x)."""

    def __init__(self) -> None:
        super().__init__()
        self.fast_gelu = ops.FastGeLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.fast_gelu(x)


class GELU(SimpleLayer):
    """x·Φ(x), by default with the tanh approximation."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = ArgumentValidator(self).check_bool("approximate", approximate)
        self.gelu = ops.GeLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.gelu(x) if self.approximate else apply_operation(F.gelu, x)


class LeakyReLU(SimpleLayer):
    """x where it is positive, otherwise alpha·x."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = ArgumentValidator(self).check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return apply_operation(F.leaky_relu, x, self.alpha)


class ELU(SimpleLayer):
    """x where it is positive, otherwise alpha·(eˣ − 1)."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.elu = ops.Elu(alpha)

    def construct(self, x: Tensor) -> Tensor:
        return self.elu(x)


class HSigmoid(SimpleLayer):
    """(x + 3)/6, clamped to [0, 1]."""

    hsigmoid = declare_operator(ops.HSigmoid)

    def construct(self, input: Tensor) -> Tensor:
        return apply_operation(F.hardsigmoid, input)


class HSwish(SimpleLayer):
    """x·HSigmoid(x)."""

    hswish = declare_operator(ops.HSwish)

    def construct(self, input: Tensor) -> Tensor:
        return apply_operation(F.hardswish, input)


class LogSigmoid(SimpleLayer):
    """log sigmoid(x)."""

    def construct(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.logsigmoid, input_x)


class PReLU(SimpleLayer):
    """A leaky ReLU that learns one slope for each channel."""

    prelu = declare_operator(ops.PReLU)

    def __init__(self, channel: int = 1, w: float | Sequence[float] | Tensor = 0.25) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        slopes = np.asarray(w, np.float32)
        if slopes.shape not in ((), (validator.check_int("channel", channel, 1),)):
            raise validator.make_error(ValueError, "w", f"a number or {channel} numbers", w)
        self.w = Parameter(np.broadcast_to(slopes, channel), name="a")

    def construct(self, x: Tensor) -> Tensor:
        return apply_operation(F.prelu, x, self.w.to(x.dtype))


class Softmax(SimpleLayer):
    """eˣ/Σeˣ."""

    def __init__(self, axis: IntOrInts = -1) -> None:
        super().__init__()
        self.axis = ArgumentValidator(self).check_axes("axis", axis)
        self.softmax = ops.Softmax(axis)

    def construct(self, input: Tensor) -> Tensor:
        return self.softmax(input)


class LogSoftmax(SimpleLayer):
    """x − log Σeˣ."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = ArgumentValidator(self).check_int("axis", axis)
        self.log_softmax = ops.LogSoftmax(axis)

    def construct(self, x: Tensor) -> Tensor:
        return self.log_softmax(x)


_ACTIVATION_BY_NAME = {
    layer_class.__name__.lower(): layer_class
    for layer_class in (
        ELU,
        FastGelu,
        HSigmoid,
        HSwish,
        LogSigmoid,
        GELU,
        LeakyReLU,
        LogSoftmax,
        Mish,
        PReLU,
        ReLU,
        ReLU6,
        Sigmoid,
        SiLU,
        Softmax,
        Tanh,
        CELU,
        HShrink,
        SeLU,
        Softmax2d,
        Softmin,
        SoftShrink,
        Softsign,
        Tanhshrink,
    )
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """Return a new activation layer by lowercase name. An error names `prim_name` as the caller."""
    if name is None:
        return None
    layer_class = _ACTIVATION_BY_NAME.get(name.replace("_", ""))
    if layer_class is None:
        validator = ArgumentValidator(prim_name or "get_activation")
        raise validator.make_error(
            KeyError, "activation", f"one of {list(_ACTIVATION_BY_NAME)}", name
        )
    return layer_class()


def resolve_activation(layer: Cell, activation: Activation) -> Callable[[Tensor], Tensor] | None:
    """Return the callable for the `activation` argument of `layer`."""
    if isinstance(activation, str):
        return get_activation(activation, layer.cls_name)
    if activation is not None and not callable(activation):
        expected = "a name, a Cell or an operator"
        raise ArgumentValidator(layer).make_error(TypeError, "activation", expected, activation)
    return activation
