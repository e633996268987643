"""The resizing and sampling operators that take the size or the grid as an input."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank
from jaxms.ops._resampling import interpolate
from jaxms.typing import IntOrInts

__all__ = [
    "AffineGrid", "GridSampler2D", "GridSampler3D", "ResizeBicubic", "ResizeBilinearV2",
    "ResizeLinear1D", "ResizeNearestNeighborV2", "UpsampleNearest3D", "UpsampleTrilinear3D",
    "upsample",
]  # fmt: skip


def upsample(
    input: Tensor,
    size: IntOrInts | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """`interpolate` under another name."""
    return interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor)


class ResizeBase(Primitive):
    """Resizes NCHW images with the `_kernel` of `functional.resize`."""

    _kernel: str

    def __init__(self, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        self.align_corners = self._validator.check_bool("align_corners", align_corners)
        self.half_pixel_centers = self._validator.check_bool(
            "half_pixel_centers", half_pixel_centers
        )

    def __call__(self, image: Tensor, size: Sequence[int] | Tensor) -> Tensor:
        sizes = self._validator.normalize_pair("size", to_static_argument(size))
        options = (type(self)._kernel, self.align_corners, self.half_pixel_centers)
        return apply_operation(F.resize, image, sizes, *options)


class ResizeNearestNeighborV2(ResizeBase):
    """Resizes NCHW images by nearest-neighbor sampling."""

    _kernel = "nearest"


class ResizeBilinearV2(ResizeBase):
    """Resizes NCHW images by bilinear interpolation."""

    _kernel = "linear"


class ResizeBicubic(ResizeBase):
    """Resizes NCHW images by bicubic interpolation."""

    _kernel = "cubic"


class ResizeLinear1D(Primitive):
    """Resizes [N, C, L] sequences by linear interpolation."""

    def __init__(self, coordinate_transformation_mode: str = "align_corners") -> None:
        self.coordinate_transformation_mode = self._validator.check_choice(
            "coordinate_transformation_mode",
            coordinate_transformation_mode,
            ("align_corners", "half_pixel"),
        )

    def __call__(self, x: Tensor, size: Sequence[int] | Tensor) -> Tensor:
        align_corners = self.coordinate_transformation_mode == "align_corners"
        return apply_operation(F.resize, x, size, "linear", align_corners, not align_corners)


class UpsampleNearest3D(Primitive):
    """Resizes NCDHW volumes by nearest-neighbor sampling, to `output_size` or by `scales`."""

    def __call__(
        self,
        x: Tensor,
        output_size: Sequence[int] | None = None,
        scales: Sequence[float] | None = None,
    ) -> Tensor:
        check_rank(self, "x", x, 5)
        return interpolate(x, output_size, scales)


class UpsampleTrilinear3D(Primitive):
    """Resizes NCDHW volumes by trilinear interpolation, to `output_size` or by `scales`."""

    def __init__(self, align_corners: bool = False) -> None:
        self.align_corners = self._validator.check_bool("align_corners", align_corners)

    def __call__(
        self,
        x: Tensor,
        output_size: Sequence[int] | None = None,
        scales: Sequence[float] | None = None,
    ) -> Tensor:
        check_rank(self, "x", x, 5)
        return interpolate(x, output_size, scales, "trilinear", self.align_corners)


class AffineGrid(Primitive):
    """The sampling grid of the affine maps `theta`, for an NCHW or NCDHW `output_size`."""

    def __init__(self, align_corners: bool = False) -> None:
        self.align_corners = self._validator.check_bool("align_corners", align_corners)

    def __call__(self, theta: Tensor, output_size: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.affine_grid, theta, output_size, self.align_corners)


class GridSampler2D(Primitive):
    """Samples NCHW images at the (x, y) points of `grid`, where ±1 are the edges."""

    _input_rank = 4

    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> None:
        validator = self._validator
        self.interpolation_mode = validator.check_choice(
            "interpolation_mode", interpolation_mode, ("bilinear", "nearest")
        )
        self.padding_mode = validator.check_choice(
            "padding_mode", padding_mode, ("zeros", "border", "reflection")
        )
        self.align_corners = validator.check_bool("align_corners", align_corners)

    def __call__(self, input_x: Tensor, grid: Tensor) -> Tensor:
        check_rank(self, "input_x", input_x, self._input_rank)
        options = (self.interpolation_mode, self.padding_mode, self.align_corners)
        return apply_operation(F.grid_sample, input_x, grid, *options)


class GridSampler3D(GridSampler2D):
    """Samples NCDHW volumes at the (x, y, z) points of `grid`, where ±1 are the edges."""

    _input_rank = 5
