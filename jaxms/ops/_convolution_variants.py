"""Convolution of sequences and volumes, and transposed, depthwise and deformable convolution."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.functional._window import Padding, make_window
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import call_batched, check_rank, to_window_sizes
from jaxms.ops._windows import ConvolutionBase
from jaxms.typing import IntOrInts, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "Conv3D", "Conv3DBackpropInput", "Conv3DTranspose", "DeformableOffsets",
    "DepthwiseConv2dNative", "conv1d", "conv3d", "conv3d_transpose", "conv_transpose2d",
    "deformable_conv2d",
]  # fmt: skip


def _add_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else apply_operation(F.bias_add, y, bias)


def convolve(
    owner: object,
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: IntOrInts,
    padding: str | IntOrInts,
    dilation: IntOrInts,
    groups: int,
) -> Tensor:
    """Convolve an input with `rank` spatial axes, with or without a batch axis.

    `padding` is "valid", "same", or the width for all axes, for each axis or for each edge.
    """
    check_rank(owner, "weight", weight, rank + 2)
    if not isinstance(padding, str) and (
        rank == 1 or isinstance(padding, int) or len(padding) == 1
    ):
        padding = to_window_sizes(owner, "padding", padding, rank, 0)
    options = (
        to_window_sizes(owner, "stride", stride, rank),
        padding,
        to_window_sizes(owner, "dilation", dilation, rank),
        ArgumentValidator(owner).check_int("groups", groups, 1),
        "NCDHW" if rank == 3 else "NCHW",
    )
    kernel = apply_operation(F.expand_dims, weight, 2) if rank == 1 else weight
    return call_batched(
        owner, lambda x: _add_bias(apply_operation(F.conv2d, x, kernel, *options), bias), x, rank
    )


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    pad_mode: str = "valid",
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate [N, C, L] sequences with a weight of shape [out, in/groups, k]."""
    check_rank("conv1d", "input", input, 3)
    widths = ArgumentValidator("conv1d").normalize_padding(pad_mode, padding, rank=1)
    return convolve("conv1d", 1, input, weight, bias, stride, widths, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    pad_mode: str = "valid",
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate NCDHW volumes with a weight of shape [out, in/groups, kd, kh, kw]."""
    check_rank("conv3d", "input", input, 5)
    widths = ArgumentValidator("conv3d").normalize_padding(pad_mode, padding, rank=3)
    return convolve("conv3d", 3, input, weight, bias, stride, widths, dilation, groups)


def compute_transposed_size(
    image: Shape, kernel: Shape, stride: Shape, padding: Padding, dilation: Shape
) -> Shape:
    """Return the spatial shape of a transposed convolution's result, without output padding."""
    # Only the span and the explicit padding are used, so any size that fits the kernel works.
    window = make_window((2**30,) * len(image), kernel, stride, padding, dilation)
    if padding == "same":
        return tuple(n * s for n, s in zip(image, stride, strict=True))
    return tuple(
        (n - 1) * s + (max(span, s) if padding == "valid" else span - sum(widths))
        for n, s, span, widths in zip(image, stride, window.span, window.padding, strict=True)
    )


def convolve_transposed(
    owner: object,
    x: Tensor,
    weight: Tensor,
    stride: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
    output_padding: Shape,
) -> Tensor:
    """Return the input gradient of a convolution with `weight`, for the cotangent x."""
    check_rank(owner, "input", x, len(stride) + 2)
    check_rank(owner, "weight", weight, x.ndim)
    limits = (1,) * len(stride) if isinstance(padding, str) else map(max, stride, dilation)
    if any(width >= limit for width, limit in zip(output_padding, limits, strict=True)):
        expected = "less than the stride or dilation, and zero unless 'pad_mode' is 'pad'"
        raise ArgumentValidator(owner).make_error(
            ValueError, "output_padding", expected, output_padding
        )
    size = compute_transposed_size(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    shape = (len(x), weight.shape[1] * groups, *map(sum, zip(size, output_padding, strict=True)))
    # Output padding of a stride or more makes room for further windows, which contribute nothing.
    extra_counts = [width // s for width, s in zip(output_padding, stride, strict=True)]
    if any(extra_counts):
        x = apply_operation(F.pad_axes, x, [(0, count) for count in (0, 0, *extra_counts)])
    options = (stride, padding, dilation, groups, "NCDHW" if x.ndim == 5 else "NCHW")
    return apply_operation(F.conv2d_input_grad, x, weight, shape, *options)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    output_padding: IntOrInts = 0,
    groups: int = 1,
    dilation: IntOrInts = 1,
) -> Tensor:
    """Apply the transpose of a convolution, with a weight of shape [in, out/groups, kh, kw]."""
    name = "conv_transpose2d"
    options = (
        to_window_sizes(name, "stride", stride, 2),
        to_window_sizes(name, "padding", padding, 2, 0),
        to_window_sizes(name, "dilation", dilation, 2),
        ArgumentValidator(name).check_int("groups", groups, 1),
        to_window_sizes(name, "output_padding", output_padding, 2, 0),
    )
    return call_batched(
        name, lambda x: _add_bias(convolve_transposed(name, x, weight, *options), bias), input, 2
    )


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: IntOrInts = 0,
    stride: IntOrInts = 1,
    dilation: IntOrInts = 1,
    group: int = 1,
    output_padding: IntOrInts = 0,
) -> Tensor:
    """Apply the transpose of `conv3d`, with a weight of shape [in, out/group, kd, kh, kw]."""
    check_rank("conv3d_transpose", "weight", weight, 5)
    options = (1, pad_mode, padding, stride, dilation, group, output_padding)
    operator = Conv3DTranspose(len(weight), weight.shape[1] * group, weight.shape[2:], *options)
    return operator(inputs, weight)


class Convolution3DBase(ConvolutionBase):
    """The constructor of Conv3D and its grad operators."""

    _data_formats = ("NCDHW",)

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
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(
            out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )


class Conv3D(Convolution3DBase):
    """Cross-correlation of volumes. `pad` is one int or (head, tail, top, bottom, left, right)."""

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._convolve(x, weight)


class Conv3DBackpropInput(Convolution3DBase):
    """The gradient of Conv3D for its input, whose shape is `input_size`."""

    def __call__(self, weight: Tensor, dout: Tensor, input_size: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.conv2d_input_grad, dout, weight, input_size, **self._get_options())


class Conv3DTranspose(Convolution3DBase):
    """The transpose of Conv3D, with a weight of shape [in, out/group, kd, kh, kw]."""

    def __init__(
        self,
        in_channel: int,
        out_channel: int,
        kernel_size: IntOrInts,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        stride: IntOrInts = 1,
        dilation: IntOrInts = 1,
        group: int = 1,
        output_padding: IntOrInts = 0,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(
            out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )
        self.in_channel = self._validator.check_int("in_channel", in_channel, 1)
        self.output_padding = to_window_sizes(self, "output_padding", output_padding, 3, 0)

    def __call__(self, dout: Tensor, weight: Tensor) -> Tensor:
        options = (self.stride, self.padding, self.dilation, self.group, self.output_padding)
        return convolve_transposed(self, dout, weight, *options)


class DepthwiseConv2dNative(ConvolutionBase):
    """Convolves each channel separately, with a weight of shape [multiplier, C, kh, kw]."""

    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: IntOrInts,
        mode: int = 3,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        stride: IntOrInts = 1,
        dilation: IntOrInts = 1,
        group: int = 1,
    ) -> None:
        self._validator.check_equal("mode", mode, 3)
        self._validator.check_supported("group", group, 1)
        super().__init__(channel_multiplier, kernel_size, 1, pad_mode, pad, stride, dilation)
        self.channel_multiplier = channel_multiplier

    def __call__(self, x: Tensor, w: Tensor) -> Tensor:
        check_rank(self, "w", w, 4)
        kernel = w.swapaxes(0, 1).reshape(self.channel_multiplier * w.shape[1], 1, *w.shape[2:])
        return apply_operation(F.conv2d, x, kernel, **self._get_options() | {"group": w.shape[1]})


class DeformableOffsets(Primitive):
    """The shifted and scaled taps of a deformable convolution, as [N, C, H_out·kh, W_out·kw]."""

    def __init__(
        self,
        strides: Sequence[int],
        pads: Sequence[int],
        ksize: Sequence[int],
        dilations: Sequence[int] = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        validator = self._validator
        self.strides = validator.normalize_pair("strides", strides)
        self.pads = validator.normalize_padding("pad", pads, "pads")
        self.ksize = validator.normalize_pair("ksize", ksize)
        self.dilations = validator.normalize_pair("dilations", dilations)
        self.deformable_groups = validator.check_int("deformable_groups", deformable_groups, 1)
        validator.check_supported("data_format", data_format, "NCHW")
        validator.check_equal("modulated", modulated, True)

    def __call__(self, x: Tensor, offsets: Tensor) -> Tensor:
        options = (self.ksize, self.strides, self.pads, self.dilations, self.deformable_groups)
        return apply_operation(F.deformable_patches, x, offsets, *options)


def deformable_conv2d(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    bias: Tensor | None = None,
    dilations: Sequence[int] = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Convolve with taps that `offsets` shifts and scales; see `functional.deformable_patches`."""
    options = (dilations, "NCHW", deformable_groups, modulated)
    taps = DeformableOffsets(strides, padding, kernel_size, *options)(x, offsets)
    if weight.shape[2:] != tuple(kernel_size):
        raise ArgumentValidator("deformable_conv2d").make_error(
            ValueError, "weight", f"of kernel size {kernel_size}", weight.shape
        )
    return _add_bias(apply_operation(F.conv2d, taps, weight, kernel_size, group=groups), bias)
