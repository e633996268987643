"""The grad operators of resizing, sampling, padding and the convolution of volumes."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops import _convolution_variants, _creation, _folding, _resampling, _resizing
from jaxms.ops._primitive import Primitive
from jaxms.ops._pullback import pull_back, transpose_linear
from jaxms.typing import IntOrInts

__all__ = [
    "Conv3DBackpropFilter", "DeformableOffsetsGrad", "GridSampler2DGrad", "GridSampler3DGrad",
    "MirrorPadGrad", "PadV3Grad", "ROIAlignGrad", "ResizeBicubicGrad", "ResizeBilinearGrad",
    "ResizeLinear1DGrad", "ResizeNearestNeighborGrad", "ResizeNearestNeighborV2Grad",
    "UpsampleNearest3DGrad", "UpsampleTrilinear3DGrad",
]  # fmt: skip


class ResizeBilinearGrad(Primitive):
    """The gradient of ResizeBilinearV2, from the shape of its input `image`."""

    _forward_class: type[_resizing.ResizeBase] = _resizing.ResizeBilinearV2

    def __init__(self, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        self.forward = self._forward_class(align_corners, half_pixel_centers)

    def _transpose(self, grads: Tensor, size: Sequence[int]) -> Tensor:
        shape = (*grads.shape[:2], *size)
        return transpose_linear(self, lambda x: self.forward(x, grads.shape[2:]), grads, shape)

    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return self._transpose(grads, image.shape[2:]).to(image.dtype)


class ResizeBicubicGrad(ResizeBilinearGrad):
    """The gradient of ResizeBicubic, from the shape of its input `image`."""

    _forward_class = _resizing.ResizeBicubic


class ResizeNearestNeighborGrad(ResizeBilinearGrad):
    """The gradient of ResizeNearestNeighbor, from the spatial `size` of its input."""

    _forward_class = _resizing.ResizeNearestNeighborV2

    def __call__(self, grads: Tensor, size: Sequence[int] | Tensor) -> Tensor:
        return self._transpose(grads, to_static_argument(size))


class ResizeNearestNeighborV2Grad(ResizeNearestNeighborGrad):
    """The gradient of ResizeNearestNeighborV2, from the spatial `size` of its input."""


class ResizeLinear1DGrad(Primitive):
    """The gradient of ResizeLinear1D, from the shape of its input `x`."""

    def __init__(self, coordinate_transformation_mode: str = "align_corners") -> None:
        self.forward = _resizing.ResizeLinear1D(coordinate_transformation_mode)

    def __call__(self, grads: Tensor, x: Tensor) -> Tensor:
        return transpose_linear(self, lambda x: self.forward(x, grads.shape[2:]), grads, x.shape)


class _UpsampleGradBase(Primitive):
    forward: Primitive

    def __call__(
        self,
        dy: Tensor,
        input_size: Sequence[int],
        output_size: Sequence[int] | None = None,
        scales: Sequence[float] | None = None,
    ) -> Tensor:
        shape = to_static_argument(input_size)
        return transpose_linear(self, lambda x: self.forward(x, output_size, scales), dy, shape)


class UpsampleNearest3DGrad(_UpsampleGradBase):
    """The gradient of UpsampleNearest3D, from the shape `input_size` of its input."""

    def __init__(self) -> None:
        self.forward = _resizing.UpsampleNearest3D()


class UpsampleTrilinear3DGrad(_UpsampleGradBase):
    """The gradient of UpsampleTrilinear3D, from the shape `input_size` of its input."""

    def __init__(self, align_corners: bool = False) -> None:
        self.forward = _resizing.UpsampleTrilinear3D(align_corners)


class GridSampler2DGrad(Primitive):
    """The gradients of GridSampler2D: (dx, dgrid). One that `output_mask` excludes is zeros."""

    _forward_class = _resizing.GridSampler2D

    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        output_mask: Sequence[int] = (1, 1),
    ) -> None:
        self.forward = self._forward_class(interpolation_mode, padding_mode, align_corners)
        self.output_mask = tuple(output_mask)

    def __call__(self, grad: Tensor, input_x: Tensor, grid: Tensor) -> tuple[Tensor, ...]:
        pairs = zip(
            pull_back(self, self.forward, grad, input_x, grid), self.output_mask, strict=True
        )
        return tuple(x if is_included else _creation.zeros_like(x) for x, is_included in pairs)


class GridSampler3DGrad(GridSampler2DGrad):
    """The gradients of GridSampler3D: (dx, dgrid). One that `output_mask` excludes is zeros."""

    _forward_class = _resizing.GridSampler3D


class ROIAlignGrad(Primitive):
    """The gradient of ROIAlign for its features, whose shape is `xdiff_shape`."""

    def __init__(
        self, pooled_height: int, pooled_width: int, spatial_scale: float, sample_num: int = 2
    ) -> None:
        self.forward = _resampling.ROIAlign(pooled_height, pooled_width, spatial_scale, sample_num)

    def __call__(self, dy: Tensor, rois: Tensor, xdiff_shape: Sequence[int] | Tensor) -> Tensor:
        shape = to_static_argument(xdiff_shape)
        return transpose_linear(self, lambda x: self.forward(x, rois), dy, shape)


class DeformableOffsetsGrad(Primitive):
    """The gradients of DeformableOffsets: (dx, doffsets)."""

    def __init__(
        self,
        strides: Sequence[int],
        pads: Sequence[int],
        kernel_size: Sequence[int],
        dilations: Sequence[int] = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        options = (dilations, data_format, deformable_groups, modulated)
        self.forward = _convolution_variants.DeformableOffsets(strides, pads, kernel_size, *options)

    def __call__(self, grad: Tensor, x: Tensor, offsets: Tensor) -> tuple[Tensor, ...]:
        return pull_back(self, self.forward, grad, x, offsets)


class PadV3Grad(Primitive):
    """The gradient of PadV3, for the cotangent `x`."""

    def __init__(self, mode: str = "reflect", paddings_contiguous: bool = True) -> None:
        self.forward = _folding.PadV3(mode, paddings_contiguous)

    def __call__(self, x: Tensor, paddings: Sequence[int] | Tensor) -> Tensor:
        widths, shape = self.forward._get_widths(paddings), list(x.shape)
        for i, width in enumerate(widths):
            shape[-1 - i // 2] -= width
        return transpose_linear(self, lambda x: self.forward(x, paddings), x, tuple(shape))


class MirrorPadGrad(Primitive):
    """The gradient of MirrorPad."""

    def __init__(self, mode: str = "REFLECT") -> None:
        self.mode = self._validator.check_choice("mode", mode, ("reflect", "symmetric"))

    def __call__(self, dy: Tensor, paddings: Tensor) -> Tensor:
        pairs = to_static_argument(paddings)
        shape = tuple(size - sum(pair) for size, pair in zip(dy.shape, pairs, strict=True))
        return transpose_linear(
            self, lambda x: apply_operation(F.pad_axes, x, pairs, self.mode), dy, shape
        )


class Conv3DBackpropFilter(_convolution_variants.Convolution3DBase):
    """The gradient of Conv3D for its weight, whose shape is `w_size`."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: IntOrInts,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        stride: IntOrInts = (1, 1, 1, 1, 1),
        dilation: IntOrInts = (1, 1, 1, 1, 1),
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        options = (pad_mode, pad, stride, dilation, group, data_format)
        super().__init__(out_channel, kernel_size, mode, *options)

    def __call__(self, x: Tensor, dout: Tensor, w_size: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.conv2d_filter_grad, dout, x, w_size, **self._get_options())
