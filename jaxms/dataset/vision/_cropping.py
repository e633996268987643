"""Transforms that change an image's size. A size is (height, width), or one number for both."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from jaxms.dataset._random import make_row_rng
from jaxms.dataset.transforms import Transform
from jaxms.dataset.vision import _images
from jaxms.dataset.vision._decoding import decode_region
from jaxms.dataset.vision._geometric import HorizontalFlip, VerticalFlip
from jaxms.dataset.vision._images import (
    Border,
    FillValue,
    ImageLike,
    ImageTransform,
    Inter,
    Interval,
    Region,
    get_image_size,
    to_array,
    to_pair,
)
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


def crop_image(image: ImageLike, top: int, left: int, height: int, width: int) -> ImageLike:
    top, left, height, width = int(top), int(left), int(height), int(width)
    size = get_image_size(image)
    if min(top, left) < 0 or top + height > size[0] or left + width > size[1]:
        raise RuntimeError(
            f"The region of size {(height, width)} at {(top, left)} exceeds the image size {size}."
        )
    if isinstance(image, Image.Image):
        return image.crop((left, top, left + width, top + height))
    return to_array(image)[top : top + height, left : left + width]


def resize_image(image: ImageLike, size: Sequence[int], interpolation: Inter) -> ImageLike:
    """Resize to (height, width). Only Pillow's filters antialias."""
    width_and_height = (int(size[1]), int(size[0]))
    if isinstance(image, Image.Image) or interpolation not in _images.OPENCV_FILTERS:
        method = _images.PILLOW_FILTERS[interpolation]
        return _images.apply_with_pillow(image, lambda x: x.resize(width_and_height, method))
    flag = _images.OPENCV_FILTERS[interpolation]
    return _images.apply_with_opencv(
        image, lambda x: cv2.resize(x, width_and_height, interpolation=flag)
    )


@dataclass(eq=False)
class Resize(ImageTransform):
    """Resize to `size` or, if that is one number, so that the shorter side has that length."""

    size: IntOrInts
    interpolation: Inter = Inter.LINEAR

    def _transform_image(self, image: ImageLike) -> ImageLike:
        size = np.atleast_1d(self.size).tolist()
        if len(size) == 1:
            input_size = get_image_size(image)
            size = [n * size[0] // min(input_size) for n in input_size]
        return resize_image(image, size, self.interpolation)


@dataclass(eq=False)
class RandomResize(ImageTransform):
    """Resize with a random one of the nearest, bilinear, bicubic and area interpolations."""

    size: IntOrInts

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return Resize(self.size, make_row_rng().choice(list(_images.OPENCV_FILTERS)))(image)


def pad_image(
    image: ImageLike, padding: IntOrInts, fill_value: FillValue, mode: Border
) -> ImageLike:
    """Pad by one width, by (left and right, top and bottom), or by (left, top, right, bottom)."""
    left, top, right, bottom = np.resize(padding, 4).tolist()

    def pad_array(array: np.ndarray) -> np.ndarray:
        widths = [(top, bottom), (left, right), (0, 0)][: array.ndim]
        if mode != Border.CONSTANT:
            return np.pad(array, widths, mode.value)  # type: ignore[call-overload]
        height, width, *channels = array.shape
        padded = np.empty((top + height + bottom, left + width + right, *channels), array.dtype)
        padded[...] = np.resize(fill_value, channels) if np.ndim(fill_value) else fill_value
        padded[top : top + height, left : left + width] = array
        return padded

    if isinstance(image, Image.Image) and image.mode == "P":
        result = _images.to_pillow(pad_array(to_array(image)))
        result.putpalette(image.getpalette() or [])
        return result
    return _images.apply_with_numpy(image, pad_array)


@dataclass(eq=False)
class Pad(ImageTransform):
    """Pad by one width, by (left and right, top and bottom), or by (left, top, right, bottom)."""

    padding: IntOrInts
    fill_value: FillValue = 0
    padding_mode: Border = Border.CONSTANT

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.size(self.padding) not in (1, 2, 4) or np.min(self.padding) < 0:
            expected = "1, 2 or 4 non-negative ints"
            raise ArgumentValidator(self).make_error(ValueError, "padding", expected, self.padding)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return pad_image(image, self.padding, self.fill_value, self.padding_mode)


@dataclass(eq=False)
class PadToSize(ImageTransform):
    """Pad to `size`, with the image at `offset`, which is (top, left); by default, centered."""

    size: IntOrInts
    offset: IntOrInts | None = None
    fill_value: FillValue = 0
    padding_mode: Border = Border.CONSTANT

    def _transform_image(self, image: ImageLike) -> ImageLike:
        deficit = np.subtract(to_pair(self.size), get_image_size(image))
        start = deficit // 2 if self.offset is None else np.array(to_pair(self.offset))
        if (deficit < start).any():
            raise RuntimeError(
                f"For 'PadToSize', an image of size {get_image_size(image)} at 'offset' "
                f"{self.offset} exceeds 'size', {self.size}."
            )
        padding = (*start[::-1], *(deficit - start)[::-1])
        return pad_image(image, padding, self.fill_value, self.padding_mode)


@dataclass(eq=False)
class Crop(ImageTransform):
    """Crop a region whose corner is at `coordinates`, which is (top, left)."""

    coordinates: Sequence[int]
    size: IntOrInts

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return crop_image(image, *self.coordinates, *to_pair(self.size))


@dataclass(eq=False)
class ResizedCrop(ImageTransform):
    """Crop a region, and apply Resize."""

    top: int
    left: int
    height: int
    width: int
    size: IntOrInts
    interpolation: Inter = Inter.BILINEAR

    def _transform_image(self, image: ImageLike) -> ImageLike:
        region = crop_image(image, self.top, self.left, self.height, self.width)
        return resize_image(region, to_pair(self.size), self.interpolation)


@dataclass(eq=False)
class CenterCrop(ImageTransform):
    """Crop the center of an image, which is padded with zeros if it is too small."""

    size: IntOrInts

    def _transform_image(self, image: ImageLike) -> ImageLike:
        size = to_pair(self.size)
        margins = [old - int(new) for old, new in zip(get_image_size(image), size, strict=True)]
        if isinstance(image, Image.Image):
            top, left = (round(margin / 2) for margin in margins)
            return image.crop((left, top, left + int(size[1]), top + int(size[0])))
        if min(margins) < 0:
            deficit = np.maximum(np.negative(margins), 0)[::-1]
            image = pad_image(image, (*(deficit - deficit // 2), *deficit // 2), 0, Border.CONSTANT)
        return crop_image(image, max(margins[0], 0) // 2, max(margins[1], 0) // 2, *size)


@dataclass(eq=False)
class FiveCrop(Transform):
    """Return the top left, top right, bottom left, bottom right and center crops."""

    size: IntOrInts

    def __call__(self, img: ImageLike) -> tuple[ImageLike, ...]:
        size = to_pair(self.size)
        bottom, right = np.subtract(get_image_size(img), size)
        corners = [crop_image(img, top, left, *size) for top in (0, bottom) for left in (0, right)]
        return (*corners, CenterCrop(size)(img))


@dataclass(eq=False)
class TenCrop(FiveCrop):
    """Return the FiveCrop of an image, and that of its flip."""

    use_vertical_flip: bool = False

    def __call__(self, img: ImageLike) -> tuple[ImageLike, ...]:
        flip = VerticalFlip() if self.use_vertical_flip else HorizontalFlip()
        return super().__call__(img) + super().__call__(flip(img))


@dataclass(eq=False)
class RandomCrop(ImageTransform):
    """Crop a random region, after padding as in `Pad`."""

    size: IntOrInts
    padding: IntOrInts | None = None
    pad_if_needed: bool = False
    fill_value: FillValue = 0
    padding_mode: Border = Border.CONSTANT

    def _crop_with_offset(self, image: ImageLike) -> tuple[ImageLike, int, int]:
        """Return the crop, and its top and left in the coordinates of `image`."""
        size, padding = to_pair(self.size), [0] * 4
        if self.padding is not None:
            padding = np.resize(self.padding, 4).tolist()
            image = pad_image(image, padding, self.fill_value, self.padding_mode)
        deficit = [max(new - old, 0) for old, new in zip(get_image_size(image), size, strict=True)]
        if any(deficit):
            if not self.pad_if_needed:
                raise RuntimeError(
                    f"For '{type(self).__name__}', the image size {get_image_size(image)} is "
                    f"smaller than 'size', {self.size}."
                )
            image = pad_image(image, deficit[::-1], self.fill_value, self.padding_mode)
        rng = make_row_rng()
        top, left = (
            rng.randint(0, n - m) for n, m in zip(get_image_size(image), size, strict=True)
        )
        offset = (top - padding[1] - deficit[0], left - padding[0] - deficit[1])
        return crop_image(image, top, left, *size), *offset

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return self._crop_with_offset(image)[0]


def sample_random_region(
    size: Sequence[int], scale: Interval, ratio: Interval, max_attempts: int
) -> Region | None:
    """Return a region with an area fraction in `scale` and W/H in `ratio`."""
    rng = make_row_rng()
    for _ in range(max_attempts):
        area = math.prod(size) * rng.uniform(*scale)
        aspect_ratio = math.exp(rng.uniform(*map(math.log, ratio)))
        height, width = round(math.sqrt(area / aspect_ratio)), round(math.sqrt(area * aspect_ratio))
        if 0 < height <= size[0] and 0 < width <= size[1]:
            return rng.randint(0, size[0] - height), rng.randint(0, size[1] - width), height, width
    return None


@dataclass(eq=False)
class RandomResizedCrop(ImageTransform):
    """Crop a region of random area and aspect ratio, and resize it (Szegedy et al., 2015)."""

    size: IntOrInts
    scale: Interval = (0.08, 1.0)
    ratio: Interval = (3 / 4, 4 / 3)
    interpolation: Inter = Inter.BILINEAR
    max_attempts: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, interval in {"scale": self.scale, "ratio": self.ratio}.items():
            if len(interval) != 2 or not 0 <= interval[0] <= interval[1]:
                expected = "a non-negative (minimum, maximum)"
                raise ArgumentValidator(self).make_error(ValueError, name, expected, interval)

    def _sample_region(self, size: Sequence[int]) -> Region:
        height, width = size
        if region := sample_random_region(size, self.scale, self.ratio, self.max_attempts):
            return region
        crop_height = max(min(height, round(width / self.ratio[0])), 1)
        crop_width = max(min(width, round(height * self.ratio[1])), 1)
        return (height - crop_height) // 2, (width - crop_width) // 2, crop_height, crop_width

    def _transform_image(self, image: ImageLike) -> ImageLike:
        region = crop_image(image, *self._sample_region(get_image_size(image)))
        return resize_image(region, to_pair(self.size), self.interpolation)


class RandomCropDecodeResize(RandomResizedCrop):
    """Decode, then RandomResizedCrop."""

    def _transform_image(self, image: np.ndarray | bytes) -> ImageLike:  # type: ignore[override]
        region = decode_region(image, self._sample_region)
        return resize_image(region, to_pair(self.size), self.interpolation)


class SliceMode(enum.IntEnum):
    """What SlicePatches does with a remainder."""

    PAD = 0
    DROP = 1


@dataclass(eq=False)
class SlicePatches(Transform):
    """Return a grid of equal patches, row by row."""

    num_height: int = 1
    num_width: int = 1
    slice_mode: SliceMode = SliceMode.PAD
    fill_value: int = 0

    def __call__(self, img: ImageLike) -> np.ndarray | tuple[np.ndarray, ...]:
        counts, size = np.array([self.num_height, self.num_width]), np.array(get_image_size(img))
        height, width = -(-size // counts) if self.slice_mode == SliceMode.PAD else size // counts
        padding = (0, 0, self.num_width, self.num_height)
        padded = to_array(pad_image(img, padding, self.fill_value, Border.CONSTANT))
        patches = tuple(
            padded[row * height :][:height, column * width :][:, :width].copy()
            for row, column in np.ndindex(*counts)
        )
        return patches if len(patches) > 1 else patches[0]
