"""Convolution layers."""

import math
from collections.abc import Callable

import numpy as np
from jax import Array

from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.base import SimpleLayer, declare_operator
from jaxms.nn._layers.basic import make_linear_parameter
from jaxms.nn._typing import (
    InitializerLike,
)
from jaxms.typing import DTypeLike, IntOrInts, Shape
from jaxms.validation import ArgumentValidator


class ConvolutionBase(SimpleLayer):
    """The hyperparameters, weight and bias that all convolutions share."""

    data_format: str
    shape = declare_operator(ops.Shape)

    def _init_geometry(
        self,
        rank: int,
        kernel_size: IntOrInts,
        stride: IntOrInts,
        pad_mode: str,
        padding: IntOrInts,
        dilation: IntOrInts,
    ) -> None:
        validator = ArgumentValidator(self)
        self.kernel_size = validator.normalize_sizes("kernel_size", kernel_size, rank)
        self.stride = validator.normalize_sizes("stride", stride, rank)
        self.pad_mode, self.padding = pad_mode, padding
        self._padding = validator.normalize_padding(pad_mode, padding, rank=rank)
        self.dilation = validator.normalize_sizes("dilation", dilation, rank)

    def _init_channels(self, in_channels: int, out_channels: int, group: int) -> None:
        validator = ArgumentValidator(self)
        self.in_channels = validator.check_int("in_channels", in_channels, 1)
        self.out_channels = validator.check_int("out_channels", out_channels, 1)
        self.group = validator.check_int("group", group, 1)
        if in_channels % group or out_channels % group:
            expected = f"a divisor of both {in_channels} and {out_channels}"
            raise validator.make_error(ValueError, "group", expected, group)

    def _init_parameters(
        self,
        weight_shape: Shape,
        has_bias: bool,
        weight_init: InitializerLike | None,
        bias_init: InitializerLike | None,
        dtype: DTypeLike,
    ) -> None:
        self.has_bias = ArgumentValidator(self).check_bool("has_bias", has_bias)
        fan_in = math.prod(weight_shape[1:])
        self.bias_add = ops.BiasAdd(self.data_format)
        self.weight = make_linear_parameter("weight", weight_init, weight_shape, fan_in, dtype)
        self.bias = (
            make_linear_parameter("bias", bias_init, self.out_channels, fan_in, dtype)
            if has_bias
            else None
        )

    def _add_bias(self, y: Tensor) -> Tensor:
        return y if self.bias is None else self.bias_add(y, self.bias)

    def extend_repr(self) -> str:
        names = ("kernel_size", "stride", "pad_mode", "padding", "dilation", "group", "has_bias")
        options = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"input_channels={self.in_channels}, output_channels={self.out_channels}, {options}"


def convolve_sequences(layer: Cell, convolve: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a 2-D convolution to [N, C, L] sequences, as images of height 1."""
    if x.ndim != 3:
        raise ArgumentValidator(layer).make_error(ValueError, "x", "of shape [N, C, L]", x.shape)
    return convolve(x.expand_dims(2)).squeeze(2)


def expand_1d_kernel(weight_init: InitializerLike | None) -> InitializerLike | None:
    """Insert a height axis of size 1 into initial values of a 1-D kernel, if they lack it."""
    if isinstance(weight_init, Tensor | Array | np.ndarray) and weight_init.ndim == 3:
        return weight_init[:, :, None]
    return weight_init


class _Conv(ConvolutionBase):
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
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        data_format: str = "NCHW",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.data_format = ArgumentValidator(self).check_data_format(data_format)
        self._init_geometry(2, kernel_size, stride, pad_mode, padding, dilation)
        self._init_channels(in_channels, out_channels, group)
        self.conv2d = ops.Conv2D(
            out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group, data_format
        )
        group_channels = in_channels // group
        if self.data_format == "NCHW":
            shape = (out_channels, group_channels, *self.kernel_size)
        else:
            shape = (out_channels, *self.kernel_size, group_channels)
        self._init_parameters(shape, has_bias, weight_init, bias_init, dtype)

    def construct(self, x: Tensor) -> Tensor:
        return self._add_bias(self.conv2d(x, self.weight))


class Conv2d(_Conv):
    """Convolution of images. By default it pads to the 'same' size and has no bias."""


class Conv1d(_Conv):
    """Convolution of [N, C, L] sequences. As in MindSpore, the weight is [out, in, 1, k]."""

    expand_dims, squeeze = declare_operator(ops.ExpandDims), declare_operator(ops.Squeeze, 2)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        pad_mode: str = "same",
        padding: int = 0,
        dilation: int = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            (1, kernel_size),
            (1, stride),
            pad_mode,
            (0, 0, padding, padding),
            (1, dilation),
            group,
            has_bias,
            expand_1d_kernel(weight_init),
            bias_init,
            dtype=dtype,
        )

    def construct(self, x: Tensor) -> Tensor:
        return convolve_sequences(self, super().construct, x)


class Conv3d(ConvolutionBase):
    """Convolution of NCDHW volumes. By default it pads to the 'same' size and has no bias."""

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
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        data_format: str = "NCDHW",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.data_format = ArgumentValidator(self).check_choice(
            "data_format", data_format, ("NCDHW",)
        )
        self._init_geometry(3, kernel_size, stride, pad_mode, padding, dilation)
        self._init_channels(in_channels, out_channels, group)
        shape = (out_channels, in_channels // group, *self.kernel_size)
        self._init_parameters(shape, has_bias, weight_init, bias_init, dtype)
        geometry = (pad_mode, padding, stride, dilation, group)
        self.conv3d = ops.Conv3D(out_channels, kernel_size, 1, *geometry)

    def construct(self, x: Tensor) -> Tensor:
        return self._add_bias(self.conv3d(x, self.weight))
