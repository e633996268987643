"""Transforms that mix the images and the one-hot labels of a batch."""

import enum
import math
from dataclasses import dataclass

import numpy as np

from jaxms.dataset._random import make_row_numpy_rng
from jaxms.dataset.transforms import Transform
from jaxms.validation import ArgumentValidator


class ImageBatchFormat(enum.IntEnum):
    """The axes of a batch of images."""

    NHWC = 0
    NCHW = 1


def _check_batch(transform: Transform, images: np.ndarray, labels: np.ndarray) -> None:
    if images.ndim != 4 or labels.ndim not in (2, 3) or len(images) != len(labels):
        raise RuntimeError(
            f"For '{type(transform).__name__}', the inputs must be a batch of images and one of "
            f"one-hot labels, but got the shapes {images.shape} and {labels.shape}."
        )


def _mix_arrays(first: np.ndarray, second: np.ndarray | int, weights: np.ndarray) -> np.ndarray:
    """Return weights·first + (1 − weights)·second, with one weight for each row or for all."""
    weights = weights.reshape(-1, *[1] * (first.ndim - 1))
    return weights * first + (1 - weights) * second


@dataclass(eq=False)
class MixUpBatch(Transform):
    """Mix each row with a random other, by one Beta(alpha, alpha) weight (Zhang et al., 2018)."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_number("alpha", self.alpha, "(0, inf)")

    def __call__(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(self, images, labels)
        rng = make_row_numpy_rng()
        weight = rng.beta(self.alpha, self.alpha, 1).astype(np.float32)
        partners = rng.permutation(len(images))
        mixed_images = _mix_arrays(images, images[partners], weight)
        mixed_images = mixed_images.round() if images.dtype.kind in "iu" else mixed_images
        mixed_labels = _mix_arrays(labels, labels[partners], weight)
        return mixed_images.astype(images.dtype), mixed_labels.astype(np.float32)


@dataclass(eq=False)
class CutMixBatch(Transform):
    """With probability `prob`, paste a box of a random other image into each (Yun et al., 2019)."""

    image_batch_format: ImageBatchFormat
    alpha: float = 1.0
    prob: float = 1.0

    def __post_init__(self) -> None:
        validator = ArgumentValidator(self)
        validator.check_type(
            "image_batch_format", self.image_batch_format, ImageBatchFormat, "an ImageBatchFormat"
        )
        validator.check_number("alpha", self.alpha, "(0, inf)")
        validator.check_number("prob", self.prob, "[0, 1]")

    def __call__(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(self, images, labels)
        rng, result, weights = make_row_numpy_rng(), images.copy(), np.ones(len(images))
        channel_axis = 3 if self.image_batch_format == ImageBatchFormat.NHWC else 1
        sources, destinations = (np.moveaxis(x, channel_axis, 3) for x in (images, result))
        partners, size = rng.permutation(len(images)), np.array(sources.shape[1:3])
        for index in np.flatnonzero(rng.random(len(images)) < self.prob):
            extent = (size * math.sqrt(1 - rng.beta(self.alpha, self.alpha))).astype(int)
            center = rng.integers(size + 1)
            start, end = ((center + sign * (extent // 2)).clip(0, size) for sign in (-1, 1))
            box = tuple(map(slice, start, end))
            destinations[index][box] = sources[partners[index]][box]
            weights[index] = 1 - (end - start).prod() / size.prod()
        return result, _mix_arrays(labels, labels[partners], weights).astype(np.float32)


@dataclass(eq=False)
class MixUp(Transform):
    """Mix each row, by a Beta(alpha, alpha) weight of its own, with the next row of the batch.

    Attributes:
        is_single: If False, rows are mixed with the previous result instead.
    """

    batch_size: int
    alpha: float
    is_single: bool = True

    def __post_init__(self) -> None:
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def is_built_in(self) -> bool:
        return self.is_single and super().is_built_in()  # otherwise it has state

    def __call__(self, image: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(self, image, label)
        ArgumentValidator(self).check_equal("batch_size", self.batch_size, len(image))
        weights = make_row_numpy_rng().beta(self.alpha, self.alpha, len(image))
        if self.is_single:
            others = (np.roll(image, -1, 0), np.roll(label, -1, 0))
        else:
            others = self._previous or (image, label)
        result = _mix_arrays(image, others[0], weights), _mix_arrays(label, others[1], weights)
        self._previous = None if self.is_single else result
        return result
