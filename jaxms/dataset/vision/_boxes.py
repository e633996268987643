"""Transforms of an image and its boxes. A box is a row that starts with (x, y, width, height)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxms.dataset._columns import Operation
from jaxms.dataset.transforms import Transform
from jaxms.dataset.vision import _cropping, _geometric
from jaxms.dataset.vision._images import (
    ImageLike,
    Inter,
    get_image_size,
    is_drawn,
    to_array,
    to_pair,
)

ImageAndBoxes = tuple[ImageLike, np.ndarray]


def _copy_boxes(image: ImageLike, boxes: np.ndarray) -> np.ndarray:
    """Return the boxes as float32, if all are within the image."""
    boxes, size = np.array(boxes, np.float32), get_image_size(image)
    if boxes.ndim != 2 or boxes.shape[1] < 4:
        raise RuntimeError(f"Boxes must have the shape (N, 4 or more), but got {boxes.shape}.")
    is_outside = (boxes[:, :2] < 0) | (boxes[:, :2] + boxes[:, 2:4] > size[::-1])
    if is_outside.any():
        box = boxes[is_outside.any(1)][0, :4].tolist()
        raise RuntimeError(f"The box {box} exceeds the image, whose (height, width) is {size}.")
    return boxes


def _scale_boxes(boxes: np.ndarray, old_size: Sequence[int], new_size: Sequence[int]) -> np.ndarray:
    boxes[:, :4] *= np.tile(np.divide(new_size, old_size, dtype=np.float32)[::-1], 2)
    return boxes


def _crop_boxes(boxes: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Clip the boxes to a region, in its coordinates, and drop those outside it."""
    start = boxes[:, :2] - (left, top)
    start, end = (corner.clip(0, (width, height)) for corner in (start, start + boxes[:, 2:4]))
    boxes[:, :2], boxes[:, 2:4] = start, end - start
    return boxes[(end > start).all(1)]


def _flip_with_boxes(
    image: ImageLike, boxes: np.ndarray, axis: int, probability: float
) -> ImageAndBoxes:
    boxes = _copy_boxes(image, boxes)
    if not is_drawn(probability):
        return image, boxes
    boxes[:, 1 - axis] = get_image_size(image)[axis] - boxes[:, 1 - axis] - boxes[:, 3 - axis]
    return _geometric.flip_image(image, axis), boxes


class RandomHorizontalFlipWithBBox(_geometric.RandomHorizontalFlip):
    """RandomHorizontalFlip of an image and its boxes."""

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:  # type: ignore[override]
        return _flip_with_boxes(img, boxes, 1, self.prob)


class RandomVerticalFlipWithBBox(_geometric.RandomVerticalFlip):
    """RandomVerticalFlip of an image and its boxes."""

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:  # type: ignore[override]
        return _flip_with_boxes(img, boxes, 0, self.prob)


class _BoxScaling(Transform):
    """Makes the resizing class that follows it among the bases scale boxes too."""

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:
        boxes, result = _copy_boxes(img, boxes), super().__call__(img)  # type: ignore[misc]
        return result, _scale_boxes(boxes, get_image_size(img), get_image_size(result))


class ResizeWithBBox(_BoxScaling, _cropping.Resize):  # type: ignore[misc]
    """Resize of an image and its boxes."""


class RandomResizeWithBBox(_BoxScaling, _cropping.RandomResize):  # type: ignore[misc]
    """RandomResize of an image and its boxes."""


class RandomCropWithBBox(_cropping.RandomCrop):
    """RandomCrop of an image and its boxes. Boxes outside the crop are dropped."""

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:  # type: ignore[override]
        boxes, (result, top, left) = _copy_boxes(img, boxes), self._crop_with_offset(img)
        return result, _crop_boxes(boxes, top, left, *get_image_size(result))


class RandomResizedCropWithBBox(_cropping.RandomResizedCrop):
    """RandomResizedCrop of an image and its boxes. Boxes outside the crop are dropped."""

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:  # type: ignore[override]
        region, size = self._sample_region(get_image_size(img)), to_pair(self.size)
        boxes = _scale_boxes(_crop_boxes(_copy_boxes(img, boxes), *region), region[2:], size)
        return _cropping.resize_image(
            _cropping.crop_image(img, *region), size, self.interpolation
        ), boxes


@dataclass(eq=False)
class BoundingBoxAugment(Transform):
    """Apply `transform` to the pixels of each box, with probability `ratio`."""

    transform: Operation
    ratio: float = 0.3

    def _list_children(self) -> Sequence[Operation]:
        return [self.transform]

    def __call__(self, img: ImageLike, boxes: np.ndarray) -> ImageAndBoxes:
        result, boxes = to_array(img).copy(), _copy_boxes(img, boxes)
        for left, top, width, height in boxes[:, :4].astype(int):
            if is_drawn(self.ratio) and width and height:
                region = result[top : top + height, left : left + width]
                region[...] = _cropping.resize_image(
                    self.transform(region.copy()), (height, width), Inter.LINEAR
                )
        return result, boxes
