"""Transforms that flip, rotate, shear and project an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np
from PIL import Image

from jaxms.dataset._random import make_row_rng
from jaxms.dataset.vision import _images
from jaxms.dataset.vision._images import (
    FillValue,
    ImageLike,
    ImageTransform,
    Inter,
    Interval,
    get_image_size,
    is_drawn,
)
from jaxms.validation import ArgumentValidator

Points: TypeAlias = Sequence[Sequence[int]]
"""(x, y) of the top left, top right, bottom right and bottom left corner."""


def flip_image(image: ImageLike, axis: int) -> ImageLike:
    if isinstance(image, Image.Image):
        return image.transpose(
            Image.Transpose.FLIP_LEFT_RIGHT if axis else Image.Transpose.FLIP_TOP_BOTTOM
        )
    array = _images.to_array(image)
    if array.dtype in (np.uint8, np.float32):  # NumPy copies a reversed view pixel by pixel
        return _images.apply_with_opencv(array, lambda x: cv2.flip(x, axis))
    return np.flip(array, axis).copy()


class HorizontalFlip(ImageTransform):
    """Flip horizontally."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return flip_image(image, 1)


class VerticalFlip(ImageTransform):
    """Flip vertically."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return flip_image(image, 0)


@dataclass(eq=False)
class RandomHorizontalFlip(ImageTransform):
    """Flip horizontally with probability `prob`."""

    prob: float = 0.5

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return flip_image(image, 1) if is_drawn(self.prob) else image


class RandomVerticalFlip(RandomHorizontalFlip):
    """Flip vertically with probability `prob`."""

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return flip_image(image, 0) if is_drawn(self.prob) else image


def _sample_uniform(limits: Any) -> float:
    """Sample from the interval `limits`, or from [−limits, limits] if that is a number."""
    return make_row_rng().uniform(*((-limits, limits) if np.ndim(limits) == 0 else limits))


def _get_fill_color(image: ImageLike, value: FillValue) -> Any:
    values = np.resize(value, _images.get_image_num_channels(image)).tolist()
    return tuple(values) if len(values) > 1 else values[0]


def _warp_array(
    image: ImageLike,
    matrix: np.ndarray,
    size: Sequence[int],
    interpolation: Inter,
    fill_value: FillValue,
) -> ImageLike:
    """Apply a 2×3 or 3×3 `matrix` from input to output pixel indices. `size` is (height, width)."""
    warp = cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective
    flags = _images.OPENCV_FILTERS.get(interpolation, cv2.INTER_CUBIC)
    return _images.apply_with_opencv(
        image,
        lambda x: warp(
            x, matrix, size[::-1], flags=flags, borderValue=_get_fill_color(x, fill_value)
        ),
    )


@dataclass(eq=False)
class Rotate(ImageTransform):
    """Rotate counter-clockwise about `center`, an (x, y). With `expand`, nothing is cropped."""

    degrees: float
    resample: Inter = Inter.NEAREST
    expand: bool = False
    center: tuple[float, float] | None = None
    fill_value: FillValue = 0

    def _rotate_image(self, image: ImageLike, degrees: float) -> ImageLike:
        if isinstance(image, Image.Image):
            method, color = (
                _images.PILLOW_FILTERS[self.resample],
                _get_fill_color(image, self.fill_value),
            )
            return image.rotate(degrees, method, self.expand, self.center, fillcolor=color)
        size = np.array(get_image_size(image)[::-1])
        center = self.center or ((size - 1) / 2).tolist()
        matrix = cv2.getRotationMatrix2D(center, degrees, 1)
        if self.expand:
            bounds = np.abs(matrix[:, :2]) @ size
            matrix[:, 2] += (bounds - size) / 2
            size = np.rint(bounds).astype(int)
        return _warp_array(image, matrix, size[::-1].tolist(), self.resample, self.fill_value)

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return self._rotate_image(image, self.degrees)


@dataclass(eq=False)
class RandomRotation(Rotate):
    """Rotate by a random angle in the interval `degrees`, or in [−degrees, degrees]."""

    degrees: float | Interval  # type: ignore[assignment]

    def _transform_image(self, image: ImageLike) -> ImageLike:
        return self._rotate_image(image, _sample_uniform(self.degrees))


@dataclass(eq=False)
class Affine(ImageTransform):
    """A rotation (clockwise), translation, scale and shear about the center.

    Attributes:
        translate: (x, y), as fractions of the size.
        shear: The angle along x, optionally followed by that along y.
    """

    degrees: float
    translate: Sequence[float]
    scale: float
    shear: float | Sequence[float]
    resample: Inter = Inter.NEAREST
    fill_value: FillValue = 0

    def _transform_image(self, image: ImageLike) -> ImageLike:
        ArgumentValidator(self).check_number("scale", self.scale, "(0, inf)")
        size = np.array(get_image_size(image)[::-1])
        shear_x, shear_y = -np.tan(np.radians([*np.atleast_1d(self.shear), 0][:2]))
        cosine, sine = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        rotation = np.array([[cosine, -sine], [sine, cosine]])
        linear = self.scale * rotation @ [[1, 0], [shear_y, 1]] @ [[1, shear_x], [0, 1]]
        shift = np.multiply(self.translate, size)
        if not isinstance(image, Image.Image):
            center = (size - 1) / 2
            matrix = np.column_stack([linear, center + shift - linear @ center])
            return _warp_array(image, matrix, size[::-1].tolist(), self.resample, self.fill_value)
        inverse = np.linalg.inv(linear)
        offset = size / 2 - inverse @ (size / 2 + np.round(shift))
        return image.transform(
            image.size,
            Image.Transform.AFFINE,
            np.column_stack([inverse, offset]).ravel().tolist(),
            _images.PILLOW_FILTERS[self.resample],
            fillcolor=_get_fill_color(image, self.fill_value),
        )


@dataclass(eq=False)
class RandomAffine(ImageTransform):
    """Affine with random arguments.

    Attributes:
        translate: The interval in x, optionally followed by that in y, as fractions of the size.
            For a Pillow image, two numbers are the largest shifts in x and in y.
        shear: The interval of the angle along x, optionally followed by that along y.
    """

    degrees: float | Interval
    translate: Sequence[float] | None = None
    scale: Interval | None = None
    shear: float | Sequence[float] | None = None
    resample: Inter = Inter.NEAREST
    fill_value: FillValue = 0

    def _transform_image(self, image: ImageLike) -> ImageLike:
        shifts = self.translate or ()
        if isinstance(image, Image.Image) and len(shifts) == 2:
            shifts = (-shifts[0], shifts[0], -shifts[1], shifts[1])
        shears = (
            (-self.shear, self.shear) if isinstance(self.shear, int | float) else self.shear or ()
        )
        shift, shear = (
            [_sample_uniform(interval or (0, 0)) for interval in (limits[:2], limits[2:])]
            for limits in (shifts, shears)
        )
        degrees, scale = _sample_uniform(self.degrees), _sample_uniform(self.scale or (1, 1))
        return Affine(degrees, shift, scale, shear, self.resample, self.fill_value)(image)


@dataclass(eq=False)
class Perspective(ImageTransform):
    """The projection that moves four `start_points` to `end_points`."""

    start_points: Points
    end_points: Points
    interpolation: Inter = Inter.BILINEAR

    def _transform_image(self, image: ImageLike) -> ImageLike:
        start, end = (np.array(x, np.float32) for x in (self.start_points, self.end_points))
        if isinstance(image, Image.Image):
            coefficients = cv2.getPerspectiveTransform(end, start).ravel()[:8].tolist()
            method = _images.PILLOW_FILTERS[self.interpolation]
            return image.transform(image.size, Image.Transform.PERSPECTIVE, coefficients, method)
        matrix = cv2.getPerspectiveTransform(start, end)
        return _warp_array(image, matrix, get_image_size(image), self.interpolation, 0)


@dataclass(eq=False)
class RandomPerspective(ImageTransform):
    """With probability `prob`, move each corner inward by up to `distortion_scale` × size/2."""

    distortion_scale: float = 0.5
    prob: float = 0.5
    interpolation: Inter = Inter.BICUBIC

    def _transform_image(self, image: ImageLike) -> ImageLike:
        if not is_drawn(self.prob):
            return image
        size, rng = np.array(get_image_size(image)[::-1]), make_row_rng()
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        shifts = [
            [rng.randint(0, int(n / 2 * self.distortion_scale)) for n in size] for _ in corners
        ]
        start = corners * (size - 1)
        end = start + (1 - 2 * corners) * shifts
        return Perspective(start.tolist(), end.tolist(), self.interpolation)(image)
