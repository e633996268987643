"""Pooling, padding, folding and resizing layers."""

from collections.abc import Sequence
from typing import Any

from jaxms import nn
from jaxms.core.tensor import Tensor
from jaxms.mint.nn import functional
from jaxms.nn._layers.adaptive_pooling import AdaptiveMaxPoolBase
from jaxms.nn._layers.base import SimpleLayer
from jaxms.nn._layers.padding import PaddingBase
from jaxms.ops._adaptive_pooling import OutputSize
from jaxms.typing import IntOrInts

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveMaxPool1d", "AvgPool1d", "AvgPool2d", "AvgPool3d",
    "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "Flatten", "Fold", "MaxPool2d",
    "MaxUnpool2d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "Unfold", "Upsample", "UpsamplingBilinear2d",
    "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class AdaptiveAvgPool1d(SimpleLayer):
    """`functional.adaptive_avg_pool1d` as a layer."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def construct(self, input: Tensor) -> Tensor:
        return functional.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveMaxPool1d(AdaptiveMaxPoolBase):
    """`functional.adaptive_max_pool1d` as a layer."""

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AvgPool1d(SimpleLayer):
    """`functional.avg_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        stride: IntOrInts | None = None,
        padding: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad = count_include_pad

    def construct(self, input: Tensor) -> Tensor:
        options = (
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
        )
        return functional.avg_pool1d(input, *options)


class _AvgPoolBase(SimpleLayer):
    """The constructor of the average pooling layers that have a `divisor_override`."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        stride: IntOrInts | None = None,
        padding: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def _get_options(self) -> tuple[Any, ...]:
        window = (self.kernel_size, self.stride, self.padding)
        return *window, self.ceil_mode, self.count_include_pad, self.divisor_override


class AvgPool2d(_AvgPoolBase):
    """`functional.avg_pool2d` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.avg_pool2d(input, *self._get_options())


class AvgPool3d(_AvgPoolBase):
    """`functional.avg_pool3d` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.avg_pool3d(input, *self._get_options())


class MaxPool2d(SimpleLayer):
    """`functional.max_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts | None = None,
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        options = (self.kernel_size, self.stride, self.padding, self.dilation)
        return functional.max_pool2d(input, *options, self.ceil_mode, self.return_indices)


class MaxUnpool2d(SimpleLayer):
    """`functional.max_unpool2d` as a layer."""

    def __init__(
        self, kernel_size: IntOrInts, stride: IntOrInts | None = None, padding: IntOrInts = 0
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride
        self.padding = padding

    def construct(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        options = (self.kernel_size, self.stride, self.padding)
        return functional.max_unpool2d(input, indices, *options, output_size)


class Fold(SimpleLayer):
    """`functional.fold` as a layer."""

    def __init__(
        self,
        output_size: IntOrInts,
        kernel_size: IntOrInts,
        dilation: IntOrInts = 1,
        padding: IntOrInts = 0,
        stride: IntOrInts = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size = output_size, kernel_size
        self.dilation, self.padding = dilation, padding
        self.stride = stride

    def construct(self, input: Tensor) -> Tensor:
        options = (self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)
        return functional.fold(input, *options)


class Unfold(SimpleLayer):
    """`functional.unfold` as a layer."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        dilation: IntOrInts = 1,
        padding: IntOrInts = 0,
        stride: IntOrInts = 1,
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def construct(self, input: Tensor) -> Tensor:
        return functional.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Flatten(SimpleLayer):
    """`functional.flatten` as a layer."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.flatten(input, self.start_dim, self.end_dim)


class Upsample(nn.Upsample):
    """`functional.interpolate` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return super().construct(input)


class UpsamplingNearest2d(Upsample):
    """Resizes images by nearest-neighbor sampling."""

    def __init__(
        self, size: IntOrInts | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Resizes images by bilinear interpolation, with aligned corners."""

    def __init__(
        self, size: IntOrInts | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True)


class _PaddingLayer(PaddingBase):
    """`jaxms.nn`'s padding, with the parameter name of `mint`."""

    def construct(self, input: Tensor) -> Tensor:
        return self._pad(input)


class ConstantPad1d(_PaddingLayer, nn.ConstantPad1d):
    """Pads the last axis with a constant."""


class ConstantPad2d(_PaddingLayer, nn.ConstantPad2d):
    """Pads the last two axes with a constant."""


class ConstantPad3d(_PaddingLayer, nn.ConstantPad3d):
    """Pads the last three axes with a constant."""


class ReflectionPad1d(_PaddingLayer, nn.ReflectionPad1d):
    """Pads the last axis by reflection, without repeating the edge."""


class ReflectionPad2d(_PaddingLayer, nn.ReflectionPad2d):
    """Pads the last two axes by reflection, without repeating the edge."""


class ReflectionPad3d(_PaddingLayer, nn.ReflectionPad3d):
    """Pads the last three axes by reflection, without repeating the edge."""


class ReplicationPad1d(_PaddingLayer, nn.ReplicationPad1d):
    """Pads the last axis by repeating the edge."""


class ReplicationPad2d(_PaddingLayer, nn.ReplicationPad2d):
    """Pads the last two axes by repeating the edge."""


class ReplicationPad3d(_PaddingLayer, nn.ReplicationPad3d):
    """Pads the last three axes by repeating the edge."""


class ZeroPad1d(_PaddingLayer):
    """Pads the last axis with zeros."""

    _spatial_rank = 1


class ZeroPad2d(_PaddingLayer):
    """Pads the last two axes with zeros."""

    _spatial_rank = 2


class ZeroPad3d(_PaddingLayer):
    """Pads the last three axes with zeros."""

    _spatial_rank = 3
