"""Activation and dropout layers."""

from jax import Array

from jaxms import functional as F
from jaxms import nn, ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.parameter import Parameter
from jaxms.mint.nn import functional
from jaxms.nn._layers.base import SimpleLayer
from jaxms.ops._ranks import check_rank
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "ELU", "GELU", "GLU", "SELU", "Dropout", "Dropout2d", "Hardtanh", "LogSigmoid", "LogSoftmax",
    "Mish", "PReLU", "ReLU6", "SiLU", "Sigmoid", "Softmax", "Tanh", "Threshold",
]  # fmt: skip


class ELU(SimpleLayer):
    """`functional.elu` as a layer."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha, self.inplace = alpha, inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.elu(input, self.alpha, self.inplace)


class GELU(SimpleLayer):
    """`functional.gelu` as a layer."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def construct(self, input: Tensor) -> Tensor:
        return functional.gelu(input, self.approximate)


class GLU(SimpleLayer):
    """`functional.glu` as a layer."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.glu(input, self.dim)


class Hardtanh(SimpleLayer):
    """`functional.hardtanh` as a layer."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val, self.max_val = min_val, max_val
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.hardtanh(input, self.min_val, self.max_val, self.inplace)


class LogSigmoid(SimpleLayer):
    """`functional.logsigmoid` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.logsigmoid(input)


class LogSoftmax(SimpleLayer):
    """`functional.log_softmax` as a layer."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, x: Tensor) -> Tensor:
        return functional.log_softmax(x, self.dim)


class Mish(SimpleLayer):
    """`functional.mish` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.mish(input)


class ReLU6(SimpleLayer):
    """`functional.relu6` as a layer."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.relu6(input, self.inplace)


class SELU(SimpleLayer):
    """`functional.selu` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.selu(input)


class Sigmoid(SimpleLayer):
    """`functional.sigmoid` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.sigmoid(input)


class SiLU(SimpleLayer):
    """`functional.silu` as a layer."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, x: Tensor) -> Tensor:
        return functional.silu(x, self.inplace)


class Softmax(SimpleLayer):
    """`functional.softmax` as a layer."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class Tanh(SimpleLayer):
    """`functional.tanh` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.tanh(input)


class Threshold(SimpleLayer):
    """`functional.threshold` as a layer."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold, self.value = threshold, value
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.threshold(input, self.threshold, self.value, self.inplace)


class PReLU(SimpleLayer):
    """A leaky ReLU that learns one slope, or one for each channel."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, dtype: DTypeLike | None = None
    ) -> None:
        super().__init__()
        self.num_parameters = ArgumentValidator(self).check_int("num_parameters", num_parameters, 1)
        slopes = ops.full((num_parameters,), init, dtype=dtype or dtypes.float32)
        self.weight = Parameter(slopes, name="weight")

    def construct(self, input: Tensor) -> Tensor:
        return functional.prelu(input, self.weight)


class Dropout(nn.Dropout):
    """In training mode, zeroes each element with probability `p`, and rescales the others."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = ArgumentValidator(self).check_number("p", p, "[0, 1]"), inplace

    def _apply_dropout(self, x: Tensor, key: Array, keep_prob: float) -> Tensor:
        return super()._apply_dropout(x, key, keep_prob) if keep_prob else x * 0

    def construct(self, input: Tensor) -> Tensor:
        y = super().construct(input)
        return input._overwrite(y) if self.inplace and y is not input else y


class Dropout2d(Dropout):
    """In training mode, zeroes each channel of [N, C, ...] with probability `p`."""

    def _apply_dropout(self, x: Tensor, key: Array, keep_prob: float) -> Tensor:
        check_rank(self, "input", x, 2, 3, 4)
        return apply_operation(F.channel_dropout, x, key, keep_prob, x.ndim - 2)[0]
