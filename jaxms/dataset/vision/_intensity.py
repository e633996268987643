"""Transforms that convert, scale, transpose and erase an image's values."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from jaxms.dataset._random import make_row_numpy_rng, make_row_rng
from jaxms.dataset.transforms import Transform, TypeCast
from jaxms.dataset.vision._cropping import sample_random_region
from jaxms.dataset.vision._images import ImageLike, Interval, is_drawn, to_array, to_pillow
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


def _move_channels_first(array: np.ndarray) -> np.ndarray:
    """Return (..., C, H, W). OpenCV copies three interleaved channels faster than NumPy."""
    if (
        array.shape[2:] != (3,)
        or array.dtype != np.uint8
        or array.strides[1:] != (3, 1)
        or not array.size
    ):
        return array.swapaxes(-1, -3).swapaxes(-1, -2)
    planes = np.empty((3, *array.shape[:2]), np.uint8)
    cv2.split(array, list(planes))
    return planes


class ToPIL(Transform):
    """Convert an array to a Pillow image."""

    def __call__(self, img: ImageLike) -> Image.Image:
        return to_pillow(img)


class ToNumpy(Transform):
    """Convert a Pillow image to an array."""

    def __call__(self, img: ImageLike) -> np.ndarray:
        return np.array(img)


class ToType(TypeCast):
    """Cast to `data_type`."""


class HWC2CHW(Transform):
    """Move the channel axis first."""

    def __call__(self, img: ImageLike) -> np.ndarray:
        array = to_array(img)
        return array if array.ndim == 2 else _move_channels_first(array)


@dataclass(eq=False)
class ToTensor(Transform):
    """Divide by 255, and move the channel axis first."""

    output_type: DTypeLike = np.float32

    def __call__(self, img: ImageLike) -> np.ndarray:
        planes, dtype = (
            _move_channels_first(np.atleast_3d(to_array(img))),
            np.dtype(self.output_type),
        )
        return np.divide(planes, 255, dtype=np.result_type(dtype, np.float32), order="C").astype(
            dtype, copy=False
        )


@dataclass(eq=False)
class Rescale(Transform):
    """x·rescale + shift, as float32."""

    rescale: float
    shift: float

    def __call__(self, img: ImageLike) -> np.ndarray:
        result = np.array(img, np.float32)
        result *= np.float32(self.rescale)
        result += np.float32(self.shift)
        return result


@dataclass(eq=False)
class Normalize(Transform):
    """(x − mean)/std by channel, as float32."""

    mean: Sequence[float]
    std: Sequence[float]
    is_hwc: bool = True

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.std) or not np.all(np.greater(self.std, 0)):
            expected = f"{len(self.mean)} positive numbers, one for each of 'mean'"
            raise ArgumentValidator(self).make_error(ValueError, "std", expected, self.std)

    def __call__(self, img: ImageLike) -> np.ndarray:
        array = to_array(img)
        channel_count = 1 if array.ndim == 2 else array.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channel_count):
            raise RuntimeError(
                f"For 'Normalize', 'mean' and 'std' must both have 1 or {channel_count} values, "
                f"but got {self.mean} and {self.std} for an image of shape {array.shape}."
            )
        mean, std = np.array([self.mean, self.std], np.float32)[..., None, None]
        if array.ndim == 2:
            return (array.astype(np.float32) - mean[0]) / std[0]
        # Channels first in memory: NumPy is slow over a last axis of 3, and HWC2CHW is then free.
        planes = (_move_channels_first(array) if self.is_hwc else array).astype(
            np.float32, order="C"
        )
        planes -= mean
        planes /= std
        return planes.swapaxes(-1, -2).swapaxes(-1, -3) if self.is_hwc else planes


@dataclass(eq=False)
class NormalizePad(Transform):
    """Normalize, append a channel of zeros, and cast to "float32" or "float16"."""

    mean: Sequence[float]
    std: Sequence[float]
    dtype: str = "float32"
    is_hwc: bool = True

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_choice("dtype", self.dtype, ("float32", "float16"))

    def __call__(self, img: ImageLike) -> np.ndarray:
        result, axis = Normalize(self.mean, self.std, self.is_hwc)(img), -1 if self.is_hwc else -3
        result = np.expand_dims(result, axis) if result.ndim == 2 else result
        return np.concatenate(
            [result, np.zeros_like(result.take([0], axis))], axis, dtype=self.dtype
        )


@dataclass(eq=False)
class LinearTransformation(Transform):
    """(x − mean_vector) @ transformation_matrix on the flattened image, as for whitening."""

    transformation_matrix: np.ndarray
    mean_vector: np.ndarray

    def __call__(self, img: np.ndarray) -> np.ndarray:
        if (
            self.transformation_matrix.shape != (img.size, img.size)
            or self.mean_vector.size != img.size
        ):
            raise ValueError(
                f"For 'LinearTransformation', an image of {img.size} values does not match the "
                f"shapes {self.transformation_matrix.shape} and {self.mean_vector.shape}."
            )
        return ((img.ravel() - self.mean_vector) @ self.transformation_matrix).reshape(img.shape)


@dataclass(eq=False)
class RgbToHsv(Transform):
    """Convert images with values in [0, 1]. The hue is a fraction of the color circle."""

    is_hwc: bool = False

    def _convert_channels(self, channels: np.ndarray) -> list[np.ndarray]:
        value, largest = channels.max(0), channels.argmax(0)[None]
        chroma = value - channels.min(0)
        differences = np.roll(channels, -1, 0) - np.roll(channels, 1, 0)
        offset = np.take_along_axis(differences, largest, 0)[0] / np.where(chroma, chroma, 1)
        return [(2 * largest[0] + offset) / 6 % 1, chroma / np.where(value, value, 1), value]

    def __call__(self, img: np.ndarray) -> np.ndarray:
        axis = -1 if self.is_hwc else -3
        if img.ndim not in (3, 4) or img.shape[axis] != 3:
            raise TypeError(
                f"For '{type(self).__name__}', axis {axis} of {img.shape} must be 3 channels."
            )
        channels = np.moveaxis(img, axis, 0).astype(np.float64)
        return np.stack(
            self._convert_channels(channels), axis, dtype=np.result_type(img, np.float32)
        )


class HsvToRgb(RgbToHsv):
    """The inverse of RgbToHsv."""

    def _convert_channels(self, channels: np.ndarray) -> list[np.ndarray]:
        hue, saturation, value = channels
        sectors = ((start + 6 * hue) % 6 for start in (5, 3, 1))
        return [value * (1 - saturation * np.minimum(k, 4 - k).clip(0, 1)) for k in sectors]


@dataclass(eq=False)
class CutOut(Transform):
    """Zero `num_patches` squares of side `length` at random centers."""

    length: int
    num_patches: int = 1
    is_hwc: bool = True

    def __call__(self, img: ImageLike) -> np.ndarray:
        result, rng = to_array(img).copy(), make_row_rng()
        pixels = result if self.is_hwc else np.moveaxis(result, 0, -1)
        for _ in range(self.num_patches):
            top, left = (rng.randrange(n) - self.length // 2 for n in pixels.shape[:2])
            pixels[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return result


@dataclass(eq=False)
class Erase(Transform):
    """Fill a region of an HWC image with `value`, which for a uint8 image is in [0, 255]."""

    top: int
    left: int
    height: int
    width: int
    value: float | Sequence[float] = 0.0
    inplace: bool = False

    def __call__(self, img: ImageLike) -> np.ndarray:
        result = to_array(img) if self.inplace else to_array(img).copy()
        result[self.top : self.top + self.height, self.left : self.left + self.width] = self.value
        return result


@dataclass(eq=False)
class RandomErasing(Transform):
    """With probability `prob`, fill a random box of a CHW image with `value`, or with "random"."""

    prob: float = 0.5
    scale: Interval = (0.02, 0.33)
    ratio: Interval = (0.3, 3.3)
    value: float | Sequence[float] | str = 0
    inplace: bool = False
    max_attempts: int = 10

    def __call__(self, img: ImageLike) -> np.ndarray:
        array = to_array(img)
        box = sample_random_region(array.shape[-2:], self.scale, self.ratio, self.max_attempts)
        if not is_drawn(self.prob) or box is None:
            return array
        result, (top, left, height, width) = array if self.inplace else array.copy(), box
        region = result[..., top : top + height, left : left + width]
        if isinstance(self.value, str):
            region[...] = make_row_numpy_rng().standard_normal(region.shape)
        else:
            region[...] = np.reshape(self.value, (-1, 1, 1))
        return result
