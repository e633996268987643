"""Moving pixels between the spatial axes and the channel axis, and padding."""

import math
from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument, wrap_if_array
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import call_batched, check_rank, to_window_sizes
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "ChannelShuffle", "Col2Im", "ExtractImagePatches", "ExtractVolumePatches", "Im2Col", "PadV3",
    "Padding", "SpaceToDepth", "channel_shuffle", "col2im", "fold", "mirror_pad", "padding",
    "pixel_unshuffle", "unfold",
]  # fmt: skip


def _normalize_window(
    owner: object,
    kernel_size: IntOrInts,
    dilation: IntOrInts,
    padding: IntOrInts,
    stride: IntOrInts,
) -> tuple[tuple[int, ...], ...]:
    return (
        to_window_sizes(owner, "kernel_size", kernel_size, 2),
        to_window_sizes(owner, "dilation", dilation, 2),
        to_window_sizes(owner, "padding", padding, 2, 0),
        to_window_sizes(owner, "stride", stride, 2),
    )


def unfold(
    input: Tensor,
    kernel_size: IntOrInts,
    dilation: IntOrInts = 1,
    padding: IntOrInts = 0,
    stride: IntOrInts = 1,
) -> Tensor:
    """Extract the windows of NCHW images as columns, [N, C·kh·kw, windows]."""
    window = _normalize_window("unfold", kernel_size, dilation, padding, stride)
    return call_batched("unfold", lambda x: apply_operation(F.unfold, x, *window), input, 2)


def fold(
    input: Tensor,
    output_size: IntOrInts | Tensor,
    kernel_size: IntOrInts,
    dilation: IntOrInts = 1,
    padding: IntOrInts = 0,
    stride: IntOrInts = 1,
) -> Tensor:
    """Sum the columns of `unfold` into images of `output_size`. The batch axis is optional."""
    check_rank("fold", "input", input, 2, 3)
    size = to_window_sizes("fold", "output_size", output_size, 2)
    window = _normalize_window("fold", kernel_size, dilation, padding, stride)
    if input.ndim == 3:
        return apply_operation(F.fold, input, size, *window)
    return apply_operation(F.fold, input[None], size, *window)[0]


def col2im(
    input_x: Tensor,
    output_size: IntOrInts | Tensor,
    kernel_size: IntOrInts,
    dilation: IntOrInts,
    padding_value: IntOrInts,
    stride: IntOrInts,
) -> Tensor:
    """`fold` of columns of shape [N, C, kh·kw, windows]. `padding_value` is the padding's width."""
    return Col2Im(kernel_size, dilation, padding_value, stride)(input_x, output_size)


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleave the groups of channels of [N, C, ...]."""
    groups = ArgumentValidator("channel_shuffle").check_int("groups", groups, 1)
    return apply_operation(F.channel_shuffle, x, groups)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Rearrange [..., C, H·r, W·r] to [..., C·r², H, W], where r is `downscale_factor`."""
    factor = ArgumentValidator("pixel_unshuffle").check_int("downscale_factor", downscale_factor, 1)
    return apply_operation(F.space_to_depth, input, factor, True)


def mirror_pad(input_x: Tensor, paddings: Tensor, mode: str) -> Tensor:
    """Pad by a (before, after) pair for each axis, in the mode "REFLECT" or "SYMMETRIC"."""
    mode = ArgumentValidator("mirror_pad").check_choice("mode", mode, ("reflect", "symmetric"))
    return apply_operation(F.pad_axes, input_x, paddings, mode)


def padding(x: Tensor, pad_dim_size: int = 8) -> Tensor:
    """Extend a last axis of size 1 with zeros, to `pad_dim_size`."""
    return Padding(pad_dim_size)(x)


class Im2Col(Primitive):
    """The windows of NCHW images as columns, [N, C, kh·kw, windows]."""

    def __init__(
        self,
        ksizes: IntOrInts,
        strides: IntOrInts = 1,
        dilations: IntOrInts = 1,
        pads: IntOrInts = 0,
    ) -> None:
        window = _normalize_window(self, ksizes, dilations, pads, strides)
        self.ksizes, self.dilations, self.pads, self.strides = window

    def __call__(self, x: Tensor) -> Tensor:
        y = apply_operation(F.unfold, x, self.ksizes, self.dilations, self.pads, self.strides)
        return y.reshape(*x.shape[:2], math.prod(self.ksizes), y.shape[2])


class Col2Im(Primitive):
    """Sums the columns of Im2Col into images of `output_size`."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        dilation: IntOrInts = 1,
        padding: IntOrInts = 0,
        stride: IntOrInts = 1,
    ) -> None:
        window = _normalize_window(self, kernel_size, dilation, padding, stride)
        self.kernel_size, self.dilation, self.padding, self.stride = window

    def __call__(self, x: Tensor, output_size: IntOrInts | Tensor) -> Tensor:
        check_rank(self, "x", x, 4)
        self._validator.check_equal("x.shape[2]", x.shape[2], math.prod(self.kernel_size))
        columns = x.reshape(len(x), x.shape[1] * x.shape[2], x.shape[3])
        window = (self.kernel_size, self.dilation, self.padding, self.stride)
        return fold(columns, output_size, *window)


class ExtractImagePatches(Primitive):
    """The pixels of each window of NCHW images, stacked along the channel axis."""

    def __init__(
        self, ksizes: IntOrInts, strides: IntOrInts, rates: IntOrInts, padding: str = "VALID"
    ) -> None:
        self.ksizes = self._validator.normalize_pair("ksizes", ksizes)
        self.strides = self._validator.normalize_pair("strides", strides)
        self.rates = self._validator.normalize_pair("rates", rates)
        self.padding = self._validator.check_choice("padding", padding, ("valid", "same"))

    def __call__(self, input_x: Tensor) -> Tensor:
        check_rank(self, "input_x", input_x, 4)
        options = (self.ksizes, self.strides, self.padding, self.rates)
        windows = apply_operation(F.patches, input_x, *options)
        return apply_operation(F.flatten, windows, start_dim=1, end_dim=2)


class ExtractVolumePatches(Primitive):
    """The voxels of each window of NCDHW volumes, stacked along the channel axis."""

    def __init__(self, kernel_size: IntOrInts, strides: IntOrInts, padding: str) -> None:
        self.kernel_size = self._validator.normalize_sizes("kernel_size", kernel_size, 3)
        self.strides = self._validator.normalize_sizes("strides", strides, 3)
        self.padding = self._validator.check_choice("padding", padding, ("valid", "same"))

    def __call__(self, input_x: Tensor) -> Tensor:
        check_rank(self, "input_x", input_x, 5)
        windows = apply_operation(F.patches, input_x, self.kernel_size, self.strides, self.padding)
        return apply_operation(F.flatten, windows, start_dim=1, end_dim=2)


class ChannelShuffle(Primitive):
    """Interleaves the groups of channels of [N, C, ...]."""

    def __init__(self, group: int) -> None:
        self.group = self._validator.check_int("group", group, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return channel_shuffle(x, self.group)


class SpaceToDepth(Primitive):
    """Rearranges [N, C, H·b, W·b] to [N, b²·C, H, W], where b is `block_size`."""

    def __init__(self, block_size: int) -> None:
        self.block_size = self._validator.check_int("block_size", block_size, 2)

    def __call__(self, x: Tensor) -> Tensor:
        check_rank(self, "x", x, 4)
        return apply_operation(F.space_to_depth, x, self.block_size)


class Padding(Primitive):
    """Extends a last axis of size 1 with zeros, to `pad_dim_size`."""

    def __init__(self, pad_dim_size: int = 8) -> None:
        self.pad_dim_size = self._validator.check_int("pad_dim_size", pad_dim_size, 1)

    def __call__(self, x: Tensor) -> Tensor:
        y = apply_operation(F.pad, x, (0, self.pad_dim_size - 1))
        if x.ndim < 2 or x.shape[-1] != 1:
            raise self._validator.make_error(ValueError, "x", "of shape [n, ..., 1]", x.shape)
        return y


class PadV3(Primitive):
    """Pads the trailing axes, from the last backward. A negative width crops.

    `paddings` is (before, after, before, after, ...) or, without `paddings_contiguous`, all the
    widths before followed by all the widths after.
    """

    def __init__(self, mode: str = "constant", paddings_contiguous: bool = True) -> None:
        modes = ("constant", "reflect", "edge", "circular")
        self.mode = self._validator.check_choice("mode", mode, modes)
        self.paddings_contiguous = self._validator.check_bool(
            "paddings_contiguous", paddings_contiguous
        )

    def _get_widths(self, paddings: Sequence[int] | Tensor) -> tuple[int, ...]:
        widths = to_static_argument(paddings)
        count = len(widths) // 2
        if self.paddings_contiguous or len(widths) % 2:
            return widths
        return tuple(width for i in range(count) for width in widths[i::count])

    def __call__(
        self,
        x: Tensor,
        paddings: Sequence[int] | Tensor,
        constant_value: Tensor | float | None = None,
    ) -> Tensor:
        widths, mode = self._get_widths(paddings), self.mode.replace("edge", "replicate")
        if mode != "constant" or not isinstance(constant_value, Tensor):
            return apply_operation(F.pad, x, widths, mode, constant_value)
        is_inside = apply_operation(F.pad, wrap_if_array(x).new_ones(x.shape, "bool"), widths)
        fill = constant_value.reshape(()).to(x.dtype)
        return apply_operation(F.select, is_inside, apply_operation(F.pad, x, widths), fill)
