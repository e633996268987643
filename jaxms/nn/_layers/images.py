"""Layers that pad, resize, unfold and crop images."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._ranks import check_rank
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class Pad(Cell):
    """Pads by a (before, after) pair for each axis: "CONSTANT", "REFLECT" or "SYMMETRIC"."""

    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        self.paddings = boundary.to_static_argument(paddings)
        self.mode = ArgumentValidator(self).check_choice(
            "mode", mode, ("CONSTANT", "REFLECT", "SYMMETRIC")
        )

    def construct(self, x: Tensor) -> Tensor:
        return apply_operation(F.pad_axes, x, self.paddings, self.mode.lower())


class Upsample(Cell):
    """`ops.interpolate` as a layer."""

    def __init__(
        self,
        size: IntOrInts | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor = size, scale_factor
        self.recompute_scale_factor = recompute_scale_factor
        self.mode, self.align_corners = mode, align_corners

    def construct(self, x: Tensor) -> Tensor:
        return ops.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )


class ResizeBilinear(Cell):
    """MindSpore 1.x's bilinear resize, to either `size` or `scale_factor` times the input size."""

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = half_pixel_centers

    def construct(
        self,
        x: Tensor,
        size: IntOrInts | None = None,
        scale_factor: int | None = None,
        align_corners: bool = False,
    ) -> Tensor:
        if size is None and scale_factor is not None:
            size = [length * scale_factor for length in x.shape[2:]]
        elif size is None or scale_factor is not None:
            expected = "given if and only if 'scale_factor' is not"
            raise ArgumentValidator(self).make_error(ValueError, "size", expected, size)
        return ops.ResizeBilinear(size, align_corners, self.half_pixel_centers)(x)


class PixelShuffle(Cell):
    """Rearranges [N, C·r², H, W] into [N, C, H·r, W·r], where r is `upscale_factor`."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = ArgumentValidator(self).check_int("upscale_factor", upscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_shuffle(input, self.upscale_factor)


class Unfold(Cell):
    """Stacks the pixels of each window along the channel axis. Sizes are (1, height, width, 1)."""

    def __init__(
        self,
        ksizes: Sequence[int],
        strides: Sequence[int],
        rates: Sequence[int],
        padding: str = "valid",
    ) -> None:
        super().__init__()
        self.extract_image_patches = ops.ExtractImagePatches(
            ksizes[1:3], strides[1:3], rates[1:3], padding
        )

    def construct(self, input_x: Tensor) -> Tensor:
        return self.extract_image_patches(input_x)


class CentralCrop(Cell):
    """Keeps the central `central_fraction` of the height and the width of images."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.central_fraction = validator.check_number(
            "central_fraction", central_fraction, "(0, 1]"
        )

    def construct(self, image: Tensor) -> Tensor:
        check_rank(self, "image", image, 3, 4)
        top, left = (int((size - size * self.central_fraction) / 2) for size in image.shape[-2:])
        return ops.pad(image, (-left, -left, -top, -top))
