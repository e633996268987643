"""The base class, types and conversions of the transforms.

As in MindSpore, an array is processed with OpenCV and a Pillow image with Pillow.
"""

import enum
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
from PIL import Image

from jaxms.dataset import _random
from jaxms.dataset.transforms import Transform
from jaxms.validation import ArgumentValidator

# The pipeline's workers already use every core, and OpenCV's own threads do not survive a fork.
cv2.setNumThreads(0)

ImageLike: TypeAlias = np.ndarray | Image.Image
"""An HW or HWC array, or a Pillow image."""
Interval: TypeAlias = Sequence[float]
"""(minimum, maximum)."""
Region: TypeAlias = tuple[int, int, int, int]
"""(top, left, height, width)."""
FillValue: TypeAlias = int | Sequence[int]
"""One value for all channels, or one for each."""


class Inter(enum.IntEnum):
    """Interpolation methods."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(enum.StrEnum):
    """Padding modes."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


PILLOW_FILTERS = {
    Inter.NEAREST: Image.Resampling.NEAREST,
    Inter.ANTIALIAS: Image.Resampling.LANCZOS,
    Inter.BILINEAR: Image.Resampling.BILINEAR,
    Inter.BICUBIC: Image.Resampling.BICUBIC,
    Inter.AREA: Image.Resampling.BOX,
    Inter.PILCUBIC: Image.Resampling.BICUBIC,
}
OPENCV_FILTERS = {
    Inter.NEAREST: cv2.INTER_NEAREST,
    Inter.BILINEAR: cv2.INTER_LINEAR,
    Inter.BICUBIC: cv2.INTER_CUBIC,
    Inter.AREA: cv2.INTER_AREA,
}
_OPENCV_DTYPES = frozenset(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))
_MAX_OPENCV_CHANNELS = 4


class ImageTransform(Transform):
    """A transform of one image. A subclass defines `_transform_image`.

    Several images, or an array with leading axes, are all transformed with the same random draws.
    """

    def __post_init__(self) -> None:
        validator, arguments = ArgumentValidator(self), vars(self)
        if "prob" in arguments:
            validator.check_number("prob", arguments["prob"], "[0, 1]")
        if "size" in arguments:
            size = arguments["size"]
            validator.normalize_pair("size", size[0] if np.shape(size) == (1,) else size)
        for name in arguments.keys() & {"interpolation", "resample"}:
            validator.check_type(name, arguments[name], Inter, "an Inter")
        if "padding_mode" in arguments:
            validator.check_type("padding_mode", arguments["padding_mode"], Border, "a Border")

    def _transform_image(self, image: Any) -> Any:
        raise NotImplementedError

    def __call__(self, img: ImageLike, *others: ImageLike) -> Any:
        if not others and getattr(img, "ndim", 0) <= 3:
            try:
                return self._transform_image(img)
            except cv2.error as error:
                array = np.asarray(img)
                raise RuntimeError(
                    f"For '{type(self).__name__}', an image of {array.dtype} and shape "
                    f"{array.shape} is not supported: {error.err}"
                ) from None
        seed = _random.make_row_rng().getrandbits(64)

        def transform_all(image: Any) -> Any:
            if getattr(image, "ndim", 0) > 3:
                return np.stack(list(map(transform_all, image)))
            return _random.call_with_seed(seed, ImageTransform.__call__, self, image)

        return tuple(map(transform_all, (img, *others))) if others else transform_all(img)


def is_drawn(probability: float) -> bool:
    return _random.make_row_rng().random() < probability


def to_array(image: ImageLike) -> np.ndarray:
    array = np.asarray(image)
    if array.ndim < 2:
        raise RuntimeError(
            f"An image must be HW or HWC, but got shape {array.shape}. Is Decode missing?"
        )
    return array


def to_pillow(image: ImageLike) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    array = to_array(image)
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def get_image_size(image: ImageLike) -> list[int]:
    """Return [height, width]."""
    return list(image.size[::-1] if isinstance(image, Image.Image) else to_array(image).shape[:2])


def get_image_num_channels(image: ImageLike) -> int:
    """Return the number of channels."""
    if isinstance(image, Image.Image):
        return len(image.getbands())
    return np.atleast_3d(to_array(image)).shape[-1]


def to_pair(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple | np.ndarray):
        return value, value
    return tuple(value) * 2 if len(value) == 1 else tuple(value)


def apply_with_numpy(image: ImageLike, function: Callable[[np.ndarray], np.ndarray]) -> ImageLike:
    result = function(to_array(image))
    return to_pillow(result) if isinstance(image, Image.Image) else result


def apply_with_opencv(image: ImageLike, function: Callable[[np.ndarray], np.ndarray]) -> ImageLike:
    """Apply a function that treats all channels alike, for any dtype and number of channels."""

    def apply_to_array(array: np.ndarray) -> np.ndarray:
        if array.dtype not in _OPENCV_DTYPES:
            return saturate_cast(apply_to_array(array.astype(np.float64)), array.dtype)
        if array.ndim == 3 and array.shape[2] > _MAX_OPENCV_CHANNELS:
            return np.dstack([function(array[..., i].copy()) for i in range(array.shape[2])])
        result = function(array)
        return result.reshape(*result.shape[:2], *array.shape[2:])

    return apply_with_numpy(image, apply_to_array)


def apply_with_pillow(
    image: ImageLike, function: Callable[[Image.Image], Image.Image]
) -> ImageLike:
    """Apply `function`; to each channel as float32 if Pillow has no mode for the array."""
    if isinstance(image, Image.Image):
        return function(image)
    array = to_array(image)
    if array.dtype == np.uint8 and array.shape[2:] in ((), (1,), (3,)):
        result = np.array(function(to_pillow(array)))
    else:
        channels = np.moveaxis(np.atleast_3d(array), 2, 0).astype(np.float32)
        results = [np.array(function(Image.fromarray(channel))) for channel in channels]
        result = saturate_cast(np.dstack(results), array.dtype)
    return result.reshape(*result.shape[:2], *array.shape[2:])


def saturate_cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Cast floats to `dtype`, rounded and clipped to its range if it is an integer dtype."""
    if dtype.kind in "iu":
        limits, values = np.iinfo(dtype), np.rint(values)
        values.clip(limits.min, limits.max, out=values)
    return values.astype(dtype, copy=False)
