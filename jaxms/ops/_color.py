"""Colour operators for channels-last images."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive

__all__ = ["AdjustHue", "AdjustSaturation", "HSVToRGB", "RGBToHSV"]


class AdjustHue(Primitive):
    """Adds `delta` to the hue of RGB images. A full turn is 1."""

    def __call__(self, image: Tensor, delta: Tensor) -> Tensor:
        return apply_operation(F.adjust_hsv, image, hue_shift=delta)


class AdjustSaturation(Primitive):
    """Multiplies the saturation of RGB images by `scale`."""

    def __call__(self, image: Tensor, scale: Tensor) -> Tensor:
        return apply_operation(F.adjust_hsv, image, saturation_factor=scale)


class HSVToRGB(Primitive):
    """Converts hue, saturation and value to red, green and blue."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.hsv_to_rgb, x)


class RGBToHSV(Primitive):
    """Converts red, green and blue to hue, saturation and value."""

    def __call__(self, images: Tensor) -> Tensor:
        return apply_operation(F.rgb_to_hsv, images)
