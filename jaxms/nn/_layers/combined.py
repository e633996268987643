"""A linear layer, BatchNorm and an activation in one Cell."""

from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.activations import LeakyReLU, resolve_activation
from jaxms.nn._layers.basic import Dense
from jaxms.nn._layers.convolution import Conv2d
from jaxms.nn._layers.normalization import BatchNorm1d, BatchNorm2d
from jaxms.nn._typing import (
    Activation,
    InitializerLike,
)
from jaxms.typing import IntOrInts


class _BatchNormActivationBase(Cell):
    """The base of layers that end with BatchNorm and an activation. `after_fake` is a hint."""

    def _init_output_layers(
        self, batchnorm: Cell | None, activation: Activation, alpha: float
    ) -> None:
        self.batchnorm = batchnorm
        is_leaky_relu = activation == "leakyrelu"
        self.activation = (
            LeakyReLU(alpha) if is_leaky_relu else resolve_activation(self, activation)
        )

    def _apply_output_layers(self, y: Tensor) -> Tensor:
        y = y if self.batchnorm is None else self.batchnorm(y)
        return y if self.activation is None else self.activation(y)


class Conv2dBnAct(_BatchNormActivationBase):
    """Conv2d, then BatchNorm2d if `has_bn`, then an activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        pad_mode: str = "same",
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        geometry = (kernel_size, stride, pad_mode, padding, dilation, group)
        self.conv = Conv2d(in_channels, out_channels, *geometry, has_bias, weight_init, bias_init)
        self._init_output_layers(
            BatchNorm2d(out_channels, eps, momentum) if has_bn else None, activation, alpha
        )

    def construct(self, x: Tensor) -> Tensor:
        return self._apply_output_layers(self.conv(x))


class DenseBnAct(_BatchNormActivationBase):
    """Dense, then BatchNorm1d if `has_bn`, then an activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        self._init_output_layers(
            BatchNorm1d(out_channels, eps, momentum) if has_bn else None, activation, alpha
        )

    def construct(self, x: Tensor) -> Tensor:
        return self._apply_output_layers(self.dense(x))
