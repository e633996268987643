"""Convolution and pooling."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.functional._window import make_window
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank
from jaxms.parallel.strategies import Labels
from jaxms.typing import IntOrInts, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "AvgPool", "AvgPool3D", "Conv2D", "Conv2DBackpropInput", "Conv2DTranspose", "MaxPool",
    "MaxPool3D", "MaxPoolWithArgmax", "avg_pool2d", "conv2d",
]  # fmt: skip


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    pad_mode: str = "valid",
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate NCHW images with a weight of shape [out, in/groups, kh, kw]."""
    normalized_padding = ArgumentValidator("conv2d").normalize_padding(pad_mode, padding)
    y = apply_operation(F.conv2d, input, weight, stride, normalized_padding, dilation, groups)
    return y if bias is None else apply_operation(F.bias_add, y, bias)


def avg_pool2d(
    input_x: Tensor,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """Return the mean of each window."""
    options = (padding, ceil_mode, count_include_pad, divisor_override)
    return apply_operation(F.avg_pool2d, input_x, kernel_size, stride, *options)


class ConvolutionBase(Primitive):
    """The constructor of Conv2D and its grad operators."""

    _data_formats: tuple[str, ...] = ("NCHW", "NHWC")

    def __init__(
        self,
        out_channel: int,
        kernel_size: IntOrInts,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        stride: IntOrInts = 1,
        dilation: IntOrInts = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        validator, rank = self._validator, len(self._data_formats[0]) - 2
        self.out_channel = validator.check_int("out_channel", out_channel, 1)
        self.kernel_size = validator.normalize_sizes("kernel_size", kernel_size, rank)
        self.stride = validator.normalize_sizes("stride", stride, rank)
        self.dilation = validator.normalize_sizes("dilation", dilation, rank)
        self.group = validator.check_int("group", group, 1)
        self.data_format = validator.check_choice("data_format", data_format, self._data_formats)
        self.padding = validator.normalize_padding(pad_mode, pad, "pad", rank)
        validator.check_equal("mode", mode, 1)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        y = apply_operation(F.conv2d, x, weight, **self._get_options())
        kernel_size = weight.shape[1:3] if self.data_format == "NHWC" else weight.shape[2:]
        if (weight.shape[0], kernel_size) != (self.out_channel, self.kernel_size):
            expected = f"{self.out_channel} filters of size {self.kernel_size}"
            raise self._validator.make_error(ValueError, "weight", expected, weight.shape)
        return y

    def _get_options(self) -> dict[str, object]:
        names = ("stride", "padding", "dilation", "group", "data_format")
        return {name: getattr(self, name) for name in names}


class Conv2D(ConvolutionBase):
    """Cross-correlation. `pad` is one int or (top, bottom, left, right)."""

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._convolve(x, weight)

    def _get_axis_labels(
        self, shapes: list[Shape], inputs: Sequence[object]
    ) -> Sequence[Labels] | None:
        if self.group > 1 or list(map(len, shapes)) != [4, 4]:
            return None
        return ("nchw", "ocij", "nohw") if self.data_format == "NCHW" else ("nhwc", "oijc", "nhwo")


class ConvolutionGradBase(ConvolutionBase):
    """The grad operators' argument order. A nonzero `pad_list` overrides `pad_mode` and `pad`."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: IntOrInts,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        pad_list: Sequence[int] | None = None,
        mode: int = 1,
        stride: IntOrInts = 1,
        dilation: IntOrInts = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        if pad_list is not None and any(pad_list):
            pad_mode, pad = "pad", pad_list
        super().__init__(
            out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )


class Conv2DBackpropInput(ConvolutionGradBase):
    """The gradient of Conv2D for its input, whose shape is `input_size`."""

    def __call__(self, dout: Tensor, weight: Tensor, input_size: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.conv2d_input_grad, dout, weight, input_size, **self._get_options())


class Conv2DTranspose(Conv2DBackpropInput):
    """The transpose of a Conv2D whose input has the shape `input_size`."""

    def __call__(self, dout: Tensor, weight: Tensor, input_size: Sequence[int] | Tensor) -> Tensor:
        # Published models pass a constant float16 kernel with inputs of any dtype.
        input_dtypes = {dtypes.to_dtype(x.dtype) for x in (dout, weight) if hasattr(x, "dtype")}
        if input_dtypes == {dtypes.float16, dtypes.float32}:
            dout, weight = (apply_operation(F.cast, x, dtypes.float32) for x in (dout, weight))
        return super().__call__(dout, weight, input_size)


class PoolBase(Primitive):
    """The constructor of the 2-D pooling operators and their grad operators."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pad_mode: str = "valid",
        data_format: str = "NCHW",
    ) -> None:
        self.kernel_size = self._validator.normalize_pair("kernel_size", kernel_size)
        self.strides = self._validator.normalize_pair("strides", strides)
        self.pad_mode = self._validator.check_choice("pad_mode", pad_mode, ("valid", "same"))
        self.data_format = self._validator.check_data_format(data_format)

    def _get_options(self) -> dict[str, object]:
        return {
            "kernel_size": self.kernel_size,
            "stride": self.strides,
            "padding": self.pad_mode,
            "data_format": self.data_format,
        }


class PoolGradBase(PoolBase):
    """The constructor of the grad operators of 2-D pooling."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pad_mode: str = "VALID",
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, strides, pad_mode, data_format)


class MaxPool(PoolBase):
    """The maximum of each window. `strides` defaults to 1."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.max_pool2d, x, **self._get_options())


class AvgPool(PoolBase):
    """The mean of each window, excluding the padding. `strides` defaults to 1."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pad_mode: str = "VALID",
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, strides, pad_mode, data_format)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.avg_pool2d, x, **self._get_options())


class MaxPoolWithArgmax(PoolBase):
    """The maximum of each window of NCHW images, and its index in the flattened sample."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self._validator.check_equal("data_format", self.data_format, "NCHW")
        indices = apply_operation(
            F.max_pool2d_indices, x, self.kernel_size, self.strides, self.pad_mode
        )
        channels = apply_operation(F.arange, x.shape[1], dtype=indices.dtype).reshape(-1, 1, 1)
        y = apply_operation(F.max_pool2d, x, **self._get_options())
        return y, indices + channels * (x.shape[2] * x.shape[3])


class _Pool3DBase(Primitive):
    def __init__(
        self,
        kernel_size: IntOrInts,
        strides: IntOrInts,
        padding: str | IntOrInts,
        ceil_mode: bool | None,
        data_format: str,
    ) -> None:
        self.kernel_size = self._validator.normalize_sizes("kernel_size", kernel_size, 3)
        self.strides = self._validator.normalize_sizes("strides", strides, 3)
        self.padding, self.ceil_mode = padding, bool(ceil_mode)
        self.data_format = self._validator.check_choice("data_format", data_format, ("NCDHW",))

    def _get_options(self) -> dict[str, object]:
        return {
            "kernel_size": self.kernel_size,
            "stride": self.strides,
            "padding": self.padding,
            "ceil_mode": self.ceil_mode,
            "data_format": self.data_format,
        }


class MaxPool3D(_Pool3DBase):
    """The maximum of each window of NCDHW volumes."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pad_mode: str = "VALID",
        pad_list: IntOrInts = 0,
        ceil_mode: bool | None = None,
        data_format: str = "NCDHW",
    ) -> None:
        padding = self._validator.normalize_padding(pad_mode, pad_list, "pad_list", 3)
        super().__init__(kernel_size, strides, padding, ceil_mode, data_format)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.max_pool2d, x, **self._get_options())


class AvgPool3D(_Pool3DBase):
    """The mean of each window of NCDHW volumes."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
    ) -> None:
        padding = self._validator.normalize_padding(pad_mode, pad, "pad", 3)
        super().__init__(kernel_size, strides, padding, ceil_mode, data_format)
        self.count_include_pad = self._validator.check_bool("count_include_pad", count_include_pad)
        self.divisor_override = self._validator.check_int("divisor_override", divisor_override, 0)

    def __call__(self, x: Tensor) -> Tensor:
        options = self._get_options()
        if self.padding == "same" and self.count_include_pad:
            # Unlike AvgPool, this operator counts the padding of 'same' too.
            check_rank(self, "x", x, 5)
            window = make_window(x.shape[2:], self.kernel_size, self.strides, "same")
            options["padding"] = sum(window.padding, ())
        return apply_operation(
            F.avg_pool2d,
            x,
            count_include_pad=self.count_include_pad,
            divisor_override=self.divisor_override,
            **options,
        )
