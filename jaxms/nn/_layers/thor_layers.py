"""MindSpore's THOR layers. `nn.thor` supports the ordinary layers, so only the defaults differ."""

from jaxms.core.runtime import dtypes
from jaxms.nn._layers.basic import Dense
from jaxms.nn._layers.convolution import Conv2d
from jaxms.nn._layers.embedding import Embedding
from jaxms.nn._typing import (
    Activation,
    InitializerLike,
)
from jaxms.typing import DTypeLike, IntOrInts


class DenseThor(Dense):
    """Dense, with a normal weight and a zero bias by default."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)


class Conv2dThor(Conv2d):
    """Conv2d, with a normal weight and a zero bias by default."""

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
        data_format: str = "NCHW",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        geometry = (kernel_size, stride, pad_mode, padding, dilation, group)
        super().__init__(
            in_channels,
            out_channels,
            *geometry,
            has_bias,
            weight_init,
            bias_init,
            data_format,
            dtype,
        )


class EmbeddingThor(Embedding):
    """Embedding, under the name of MindSpore's THOR layer."""
