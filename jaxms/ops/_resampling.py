"""Resizing images, and sampling them at fractional coordinates."""

import math
from collections.abc import Sequence
from typing import Any

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
)
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank, expand_to_axes
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "CropAndResize", "ROIAlign", "ResizeBilinear", "ResizeNearestNeighbor", "affine_grid",
    "crop_and_resize", "grid_sample", "interpolate",
]  # fmt: skip

_KERNEL_BY_MODE = {
    "nearest": "nearest",
    "nearest-exact": "nearest",
    "area": "area",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}
_LEGACY_KEYWORDS = ("roi", "scales", "sizes", "coordinate_transformation_mode")
_COORDINATE_MODES = ("align_corners", "half_pixel", "asymmetric")


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Return the `grid_sample` grid of the affine maps `theta`, for an NCHW or NCDHW `size`."""
    return apply_operation(F.affine_grid, theta, size, align_corners)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Sample images or volumes at the (x, y) or (x, y, z) points of `grid`; ±1 are the edges."""
    return apply_operation(F.grid_sample, input, grid, mode, padding_mode, align_corners)


def interpolate(
    input: Tensor,
    size: IntOrInts | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    **legacy_options: Any,
) -> Tensor:
    """Resize the axes after the first two, to `size` or by `scale_factor`.

    Source coordinates are computed from `scale_factor` or, with `recompute_scale_factor`, from the
    ratios of the sizes. 1.x's `sizes`, `scales` and `coordinate_transformation_mode` are accepted
    too. The signature omits them, because libraries inspect it to detect MindSpore's version.
    """
    validator = ArgumentValidator("interpolate")
    kernel = _KERNEL_BY_MODE[validator.check_choice("mode", mode, _KERNEL_BY_MODE)]
    half_pixel = mode == "nearest-exact" or (kernel != "nearest" and not align_corners)
    for name, value in legacy_options.items():
        if name not in _LEGACY_KEYWORDS or (name == "roi" and value is not None):
            raise validator.make_error(TypeError, name, "omitted", value)
    if legacy_options.keys() - {"roi"}:
        size = validator.resolve_alias(size=size, sizes=legacy_options.get("sizes"))
        if (scales := legacy_options.get("scales")) is not None:
            scale_factor = validator.resolve_alias(scale_factor=scale_factor, scales=scales[2:])
            # 1.x always computes the source coordinates from the sizes.
            recompute_scale_factor = recompute_scale_factor is not False
        coordinate_mode = legacy_options.get("coordinate_transformation_mode")
        validator.resolve_alias(
            align_corners=align_corners, coordinate_transformation_mode=coordinate_mode
        )
        if align_corners is None:
            coordinate_mode = validator.check_choice(
                "coordinate_transformation_mode",
                coordinate_mode or "align_corners",
                _COORDINATE_MODES,
            )
            align_corners = coordinate_mode == "align_corners"
            half_pixel = coordinate_mode == "half_pixel"
    if (size is None) == (scale_factor is None):
        raise validator.make_error(
            ValueError, "size", "given if and only if 'scale_factor' is None", size
        )
    check_rank("interpolate", "input", input, 3, 4, 5)
    factors = None
    if size is None:
        factors = expand_to_axes("interpolate", "scale_factor", scale_factor, input.ndim - 2)
        size = [math.floor(n * factor) for n, factor in zip(input.shape[2:], factors, strict=True)]
    size = expand_to_axes("interpolate", "size", size, input.ndim - 2)
    if kernel == "area":
        return apply_operation(F.adaptive_avg_pool, input, size)
    factors = None if recompute_scale_factor else factors
    return apply_operation(F.resize, input, size, kernel, bool(align_corners), half_pixel, factors)


class ResizeNearestNeighbor(Primitive):
    """Resizes NCHW images by nearest-neighbor sampling."""

    _kernel = "nearest"

    def __init__(
        self,
        size: IntOrInts | Tensor,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> None:
        self.align_corners = self._validator.check_bool("align_corners", align_corners)
        self.half_pixel_centers = self._validator.check_bool(
            "half_pixel_centers", half_pixel_centers
        )
        self.size = self._validator.normalize_pair("size", to_static_argument(size))

    def __call__(self, input_x: Tensor) -> Tensor:
        options = (type(self)._kernel, self.align_corners, self.half_pixel_centers)
        return apply_operation(F.resize, input_x, self.size, *options)


class ResizeBilinear(ResizeNearestNeighbor):
    """Resizes NCHW images by bilinear interpolation."""

    _kernel = "linear"


def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Sequence[int],
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Crop each box from the NHWC image `image[box_indices]`, and resize it to `crop_size`."""
    return CropAndResize(method, extrapolation_value)(image, boxes, box_indices, crop_size)


class CropAndResize(Primitive):
    """Crops each box from the NHWC image `x[box_index]`, and resizes it to `crop_size`."""

    def __init__(self, method: str = "bilinear", extrapolation_value: float = 0.0) -> None:
        self.method = self._validator.check_choice("method", method, ("bilinear", "nearest"))
        self.extrapolation_value = self._validator.check_number(
            "extrapolation_value", extrapolation_value
        )

    def __call__(
        self, x: Tensor, boxes: Tensor, box_index: Tensor, crop_size: Sequence[int]
    ) -> Tensor:
        options = (self.method, self.extrapolation_value)
        return apply_operation(F.crop_and_resize, x, boxes, box_index, crop_size, *options)


class ROIAlign(Primitive):
    """Pools the features of each region (image index, x0, y0, x1, y1) to a fixed size."""

    def __init__(
        self,
        pooled_height: int,
        pooled_width: int,
        spatial_scale: float,
        sample_num: int = 2,
        roi_end_mode: int = 1,
    ) -> None:
        self.pooled_height = self._validator.check_int("pooled_height", pooled_height, 1)
        self.pooled_width = self._validator.check_int("pooled_width", pooled_width, 1)
        self.spatial_scale = self._validator.check_number("spatial_scale", spatial_scale)
        self.sample_num = self._validator.check_int("sample_num", sample_num)
        self.roi_end_mode = int(
            self._validator.check_number("roi_end_mode", roi_end_mode, "[0, 1]")
        )

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        pooled_size = (self.pooled_height, self.pooled_width)
        options = (self.spatial_scale, self.sample_num, self.roi_end_mode)
        return apply_operation(F.roi_align, features, rois, *pooled_size, *options)
