"""Transforms that change the colors of an image."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from jaxms.dataset._random import make_row_rng
from jaxms.dataset.vision._images import (
    ImageLike,
    ImageTransform,
    Interval,
    apply_with_numpy,
    apply_with_opencv,
    apply_with_pillow,
    get_image_num_channels,
    is_drawn,
    to_array,
    to_pair,
    to_pillow,
)
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator

_SMOOTHING_KERNEL = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13
# The principal components of ImageNet's pixels, as columns scaled by their eigenvalues.
_COLOR_COMPONENTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]


def _interpolate(base: np.ndarray, image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.addWeighted(base, 1 - factor, image, factor, 0)


def _to_gray(array: np.ndarray) -> np.ndarray:
    return array if get_image_num_channels(array) == 1 else cv2.cvtColor(array, cv2.COLOR_RGB2GRAY)


def adjust_brightness(img: ImageLike, brightness_factor: float) -> ImageLike:
    """Interpolate between black, at a factor of 0, and the image, at 1."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    return apply_with_opencv(img, lambda x: cv2.addWeighted(x, brightness_factor, x, 0, 0))


def adjust_contrast(img: ImageLike, contrast_factor: float) -> ImageLike:
    """Interpolate between the mean luminance, at a factor of 0, and the image, at 1."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    array = to_array(img)
    mean = cv2.mean(_to_gray(array))[0]
    offset = (int(mean + 0.5) if array.dtype == np.uint8 else mean) * (1 - contrast_factor)
    return apply_with_opencv(array, lambda x: cv2.addWeighted(x, contrast_factor, x, 0, offset))


def adjust_saturation(img: ImageLike, saturation_factor: float) -> ImageLike:
    """Interpolate between the grayscale image, at a factor of 0, and the image, at 1."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    if get_image_num_channels(img) == 1:
        return img
    return _interpolate(cv2.cvtColor(_to_gray(img), cv2.COLOR_GRAY2RGB), img, saturation_factor)


def adjust_hue(img: ImageLike, hue_factor: float) -> ImageLike:
    """Rotate the hue by a fraction of the color circle."""
    if get_image_num_channels(img) == 1:
        return img
    shift = int(hue_factor * 255) % 256
    if isinstance(img, Image.Image):
        hue, saturation, value = img.convert("HSV").split()
        shifted_hue = hue.point(lambda level: (level + shift) % 256)
        return Image.merge("HSV", (shifted_hue, saturation, value)).convert(img.mode)
    hsv = cv2.cvtColor(img, cv2.COLOR_RGB2HSV_FULL)
    if hsv.dtype == np.uint8:
        hsv[..., 0] += shift
    else:
        hsv[..., 0] = (hsv[..., 0] + 360 * hue_factor) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def adjust_sharpness(img: ImageLike, sharpness_factor: float) -> ImageLike:
    """Interpolate between a smoothed image, at a factor of 0, and the image, at 1."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Sharpness(img).enhance(sharpness_factor)

    def sharpen(array: np.ndarray) -> np.ndarray:
        smoothed = array.copy()
        smoothed[1:-1, 1:-1] = cv2.filter2D(array, -1, _SMOOTHING_KERNEL).reshape(array.shape)[
            1:-1, 1:-1
        ]
        return _interpolate(smoothed, array, sharpness_factor)

    return apply_with_opencv(img, sharpen)


class _Adjustment(ImageTransform):
    """A transform with one factor, which is not negative."""

    def __post_init__(self) -> None:
        for name, factor in vars(self).items():
            interval = "[-0.5, 0.5]" if name == "hue_factor" else "[0, inf)"
            ArgumentValidator(self).check_number(name, factor, interval)


@dataclass(eq=False)
class AdjustBrightness(_Adjustment):
    """Interpolate between black, at a factor of 0, and the image, at 1."""

    brightness_factor: float

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_brightness(image, self.brightness_factor)


@dataclass(eq=False)
class AdjustContrast(_Adjustment):
    """Interpolate between the mean luminance, at a factor of 0, and the image, at 1."""

    contrast_factor: float

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_contrast(image, self.contrast_factor)


@dataclass(eq=False)
class AdjustSaturation(_Adjustment):
    """Interpolate between the grayscale image, at a factor of 0, and the image, at 1."""

    saturation_factor: float

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_saturation(image, self.saturation_factor)


@dataclass(eq=False)
class AdjustHue(_Adjustment):
    """Rotate the hue by a fraction of the color circle, in [−0.5, 0.5]."""

    hue_factor: float

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_hue(image, self.hue_factor)


@dataclass(eq=False)
class AdjustSharpness(_Adjustment):
    """Interpolate between a smoothed image, at a factor of 0, and the image, at 1."""

    sharpness_factor: float

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_sharpness(image, self.sharpness_factor)


@dataclass(eq=False)
class AdjustGamma(ImageTransform):
    """gain·x^gamma, where x is a uint8 image divided by 255, or a float image in [0, 1]."""

    gamma: float
    gain: float = 1

    def _transform_image(self, image: ImageLike) -> ImageLike:
        if (array := to_array(image)).dtype.kind == "f":
            return (self.gain * array**self.gamma).clip(0, 1)
        table = ((256 - 1e-3) * self.gain * (np.arange(256) / 255) ** self.gamma).clip(0, 255)
        return apply_with_opencv(image, lambda x: cv2.LUT(x, table.astype(np.uint8)))


@dataclass(eq=False)
class RandomColorAdjust(ImageTransform):
    """Random adjustments in random order. Each is an interval, or a radius around the identity."""

    brightness: float | Interval = (1, 1)
    contrast: float | Interval = (1, 1)
    saturation: float | Interval = (1, 1)
    hue: float | Interval = (0, 0)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        steps: list[tuple[Callable[[ImageLike, float], ImageLike], float | Interval, int]] = [
            (adjust_brightness, self.brightness, 1),
            (adjust_contrast, self.contrast, 1),
            (adjust_saturation, self.saturation, 1),
            (adjust_hue, self.hue, 0),
        ]
        rng = make_row_rng()
        for adjust, interval, identity in rng.sample(steps, len(steps)):
            if not isinstance(interval, list | tuple):
                radius = float(interval)  # type: ignore[arg-type]
                interval = (max(1 - radius, 0), 1 + radius) if identity else (-radius, radius)
            if (factor := rng.uniform(*interval)) != identity:
                image = adjust(image, factor)
        return image


@dataclass(eq=False)
class RandomColor(ImageTransform):
    """AdjustSaturation with a random factor in `degrees`."""

    degrees: Interval = (0.1, 1.9)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_saturation(image, make_row_rng().uniform(*self.degrees))


class RandomSharpness(RandomColor):
    """AdjustSharpness with a random factor in `degrees`."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_sharpness(image, make_row_rng().uniform(*self.degrees))


@dataclass(eq=False)
class RandomAdjustSharpness(ImageTransform):
    """AdjustSharpness with probability `prob`."""

    degree: float
    prob: float = 0.5

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return adjust_sharpness(image, self.degree) if is_drawn(self.prob) else image


@dataclass(eq=False)
class RandomLighting(ImageTransform):
    """Add ImageNet's principal colors, with normal weights of deviation `alpha`."""

    alpha: float = 0.05

    def _transform_image(self, image: ImageLike) -> ImageLike:
        rng = make_row_rng()
        shift = _COLOR_COMPONENTS @ [rng.gauss(0, self.alpha) for _ in range(3)]
        image = image.convert("RGB") if isinstance(image, Image.Image) else image
        return apply_with_numpy(image, lambda x: (x + shift).clip(0, 255).astype(x.dtype))


@dataclass(eq=False)
class AutoContrast(ImageTransform):
    """Stretch each channel to the full range, clipping `cutoff` percent at each end."""

    cutoff: float = 0.0
    ignore: IntOrInts | None = None

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return apply_with_pillow(
            image, lambda x: ImageOps.autocontrast(x, self.cutoff, self.ignore)
        )


@dataclass(eq=False)
class RandomAutoContrast(AutoContrast):
    """AutoContrast with probability `prob`."""

    prob: float = 0.5

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return super()._transform_image(image) if is_drawn(self.prob) else image


class Equalize(ImageTransform):
    """Equalize each channel's histogram."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        if isinstance(image, Image.Image):
            return ImageOps.equalize(image)
        return apply_with_opencv(
            image, lambda x: cv2.merge(list(map(cv2.equalizeHist, cv2.split(x))))
        )


@dataclass(eq=False)
class RandomEqualize(Equalize):
    """Equalize with probability `prob`."""

    prob: float = 0.5

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return super()._transform_image(image) if is_drawn(self.prob) else image


class Invert(ImageTransform):
    """255 − x."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return apply_with_numpy(image, lambda x: 255 - x)


@dataclass(eq=False)
class RandomInvert(Invert):
    """Invert with probability `prob`."""

    prob: float = 0.5

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return super()._transform_image(image) if is_drawn(self.prob) else image


@dataclass(eq=False)
class Posterize(ImageTransform):
    """Keep the `bits` high bits of each value."""

    bits: int

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_number("bits", self.bits, "[0, 8]")

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return apply_with_numpy(image, lambda x: x & (256 - 2 ** (8 - self.bits)))


@dataclass(eq=False)
class RandomPosterize(ImageTransform):
    """Posterize with a random number of bits in the interval `bits`."""

    bits: IntOrInts = (8, 8)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return Posterize(make_row_rng().randint(*to_pair(self.bits or 8)))(image)


@dataclass(eq=False)
class Solarize(ImageTransform):
    """Invert the values in the interval `threshold`; up to 255 if that is one value."""

    threshold: float | Interval

    def _transform_image(self, image: ImageLike) -> ImageLike:
        low, high = to_pair(self.threshold)
        high = 255 if low == high else high
        return apply_with_numpy(image, lambda x: np.where((x >= low) & (x <= high), 255 - x, x))


@dataclass(eq=False)
class RandomSolarize(ImageTransform):
    """Solarize with a random subinterval of `threshold`."""

    threshold: Sequence[int] = (0, 255)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        rng = make_row_rng()
        return Solarize(sorted(rng.randint(*self.threshold) for _ in range(2)))(image)


@dataclass(eq=False)
class Grayscale(ImageTransform):
    """The luminance, in one or three channels."""

    num_output_channels: int = 1

    def __post_init__(self) -> None:
        if (count := self.num_output_channels) not in (1, 3):
            raise ArgumentValidator(self).make_error(
                ValueError, "num_output_channels", "1 or 3", count
            )

    def _transform_image(self, image: ImageLike) -> ImageLike:
        grayscale = to_pillow(image).convert("L")
        grayscale = grayscale if self.num_output_channels == 1 else grayscale.convert("RGB")
        return grayscale if isinstance(image, Image.Image) else np.array(grayscale)


@dataclass(eq=False)
class RandomGrayscale(ImageTransform):
    """With probability `prob`, the luminance in each of the three channels."""

    prob: float = 0.1

    def _transform_image(self, image: ImageLike) -> ImageLike:
        if not is_drawn(self.prob):
            return image
        return apply_with_pillow(image, lambda x: x.convert("L").convert(x.mode))


@dataclass(eq=False)
class GaussianBlur(ImageTransform):
    """Blur with a kernel of odd (width, height). By default sigma follows from that size."""

    kernel_size: IntOrInts
    sigma: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        validator = ArgumentValidator(self)
        if any(
            n % 2 == 0 for n in validator.normalize_pair("kernel_size", to_pair(self.kernel_size))
        ):
            raise validator.make_error(ValueError, "kernel_size", "odd", self.kernel_size)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        sizes = to_pair(self.kernel_size)
        sigma_x, sigma_y = (
            s or 0.15 * n + 0.35 for s, n in zip(to_pair(self.sigma or 0), sizes, strict=True)
        )
        return apply_with_opencv(
            image, lambda x: cv2.GaussianBlur(x, sizes, sigma_x, sigmaY=sigma_y)
        )


class ConvertMode(enum.IntEnum):
    """The conversions of ConvertColor. The values are OpenCV's codes."""

    COLOR_BGR2BGRA = COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


@dataclass(eq=False)
class ConvertColor(ImageTransform):
    """Reorder, add or remove channels."""

    convert_mode: ConvertMode

    def _transform_image(self, image: ImageLike) -> np.ndarray:
        return cv2.cvtColor(to_array(image), ConvertMode(self.convert_mode))
