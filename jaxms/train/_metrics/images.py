"""Metrics of segmentations, and the sensitivity of a classifier to occlusion."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from jaxms.core.tensor import Tensor
from jaxms.train._metrics.basic import AccumulatingMetric, MetricValue, rearrange_inputs
from jaxms.validation import ArgumentValidator


class Dice(AccumulatingMetric):
    """The sum over batches of 2·Σxy/(Σx² + Σy² + smooth), divided by the number of samples."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = ArgumentValidator(self).check_number("smooth", smooth, "(0, inf)")

    def _compute_statistics(self, predicted: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        _check_same_shape(self, predicted, y)
        return 2 * (predicted * y).sum() / ((predicted**2 + y**2).sum() + self.smooth), len(y)


def _check_same_shape(metric: object, predicted: np.ndarray, y: np.ndarray) -> None:
    if predicted.shape != y.shape:
        expected = f"of the shape of the predictions, {predicted.shape}"
        raise ArgumentValidator(metric).make_error(ValueError, "y", expected, y.shape)


class _SurfaceMetric(AccumulatingMetric):
    """A distance between the boundaries of one label in the last pair of segmentations.

    `update` takes the predicted segmentation, the true one and the label.
    """

    _input_count = 3

    def __init__(self, distance_metric: str, is_symmetric: bool) -> None:
        super().__init__()
        choices = ("euclidean", "chessboard", "taxicab")
        validator, self._is_symmetric = ArgumentValidator(self), is_symmetric
        self.distance_metric = validator.check_choice("distance_metric", distance_metric, choices)

    def _crop_masks(self, masks: np.ndarray) -> np.ndarray:
        return masks

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        from scipy import ndimage  # slow to import

        predicted, y, label = self._convert_inputs(inputs)
        _check_same_shape(self, predicted, y)
        masks = np.stack([predicted, y]) == label
        if not masks.any():
            expected = "in the predicted or the true segmentation"
            raise ArgumentValidator(self).make_error(ValueError, "label_idx", expected, inputs[2])
        masks = self._crop_masks(masks)
        self._totals = np.stack([mask & ~ndimage.binary_erosion(mask) for mask in masks])

    def _measure_distances(self) -> list[np.ndarray]:
        """Return the distances from each predicted boundary point, and if symmetric, to each."""
        from scipy import ndimage

        edges, distances = self._get_totals(), []
        for source, target in (edges, edges[::-1])[: 1 + self._is_symmetric]:
            if not (source.any() and target.any()):
                distances.append(np.array([np.inf]))
            elif self.distance_metric == "euclidean":
                distances.append(ndimage.distance_transform_edt(~target)[source])
            else:
                distances.append(
                    ndimage.distance_transform_cdt(~target, self.distance_metric)[source]
                )
        return distances


class HausdorffDistance(_SurfaceMetric):
    """The largest distance, or a `percentile`, between the boundaries of two segmentations.

    With `crop`, an axis along which both have a thickness of one element is dropped.
    """

    def __init__(
        self,
        distance_metric: str = "euclidean",
        percentile: float | None = None,
        directed: bool = False,
        crop: bool = True,
    ) -> None:
        super().__init__(distance_metric, not directed)
        if percentile is not None:
            ArgumentValidator(self).check_number("percentile", percentile, "[0, 100]")
        self.percentile, self.directed, self.crop = percentile, directed, crop

    def _crop_masks(self, masks: np.ndarray) -> np.ndarray:
        if not self.crop:
            return masks
        box = [slice(indices.min(), indices.max() + 1) for indices in np.nonzero(masks.any(0))]
        return np.stack([np.atleast_1d(mask[*box].squeeze()) for mask in masks])

    def eval(self) -> MetricValue:
        distances = self._measure_distances()
        if self.percentile and np.isfinite(distances[0]).all():
            return float(max(np.percentile(values, self.percentile) for values in distances))
        return float(max(values.max() for values in distances))


class MeanSurfaceDistance(_SurfaceMetric):
    """The mean distance from the predicted boundary to the true one, and if `symmetric`, back."""

    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        self.symmetric = ArgumentValidator(self).check_bool("symmetric", symmetric)
        super().__init__(distance_metric, symmetric)

    def eval(self) -> MetricValue:
        return float(np.mean([values.mean() for values in self._measure_distances()]))


class RootMeanSquareDistance(MeanSurfaceDistance):
    """MeanSurfaceDistance with the root mean square in place of the mean."""

    def eval(self) -> MetricValue:
        return math.sqrt(
            np.mean([np.square(values).mean() for values in self._measure_distances()])
        )


class OcclusionSensitivity(AccumulatingMetric):
    """For each element of one image, the drop in its label's score if it is occluded.

    `update` takes the network, a batch of one image, and its label.

    Args:
        pad_val: The value of the occluded elements.
        margin: They are those from `margin` before an element to `margin` − 1 after it.
        n_batch: The number of occluded images in a call of the network.
        b_box: The first and last index to examine along each axis; a negative one is unbounded.
    """

    _input_count = 3

    def __init__(
        self,
        pad_val: float = 0.0,
        margin: int | Sequence[int] = 2,
        n_batch: int = 128,
        b_box: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.pad_val, self.margin, self.b_box = pad_val, margin, b_box
        self.n_batch = ArgumentValidator(self).check_int("n_batch", n_batch, 1)

    def _convert_input(self, value: Any) -> Any:
        return value if callable(value) else np.asarray(value)

    def _list_index_ranges(self, shape: tuple[int, ...]) -> list[range]:
        bounds = [-1] * 2 * len(shape) if self.b_box is None else self.b_box
        if len(bounds) == 2 * len(shape):
            triples = list(zip(bounds[::2], bounds[1::2], shape, strict=True))
            ranges = [range(max(a, 0), size if b < 0 else b + 1) for a, b, size in triples]
            if all(ranges) and all(last < size for _, last, size in triples):
                return ranges
        expected = f"a first and a last index for each axis of {shape}"
        raise ArgumentValidator(self).make_error(ValueError, "b_box", expected, self.b_box)

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        network, batch, label = self._convert_inputs(inputs)
        if len(batch) != 1 or label.size != 1:
            raise RuntimeError(
                "For 'OcclusionSensitivity', there must be one image and one label, but got the "
                f"shapes {batch.shape} and {label.shape}."
            )

        def compute_scores(images: np.ndarray) -> np.ndarray:
            return np.asarray(network(Tensor(images)), np.float64)[:, label.item()]

        def occlude_image(center: tuple[int, ...]) -> np.ndarray:
            image, margins = batch[0].copy(), np.broadcast_to(self.margin, len(center))
            box = [slice(max(i - m, 0), i + m) for i, m in zip(center, margins, strict=True)]
            image[*box] = self.pad_val
            return image

        ranges = self._list_index_ranges(batch.shape[1:])
        images, scores = map(occlude_image, itertools.product(*ranges)), []
        while chunk := list(itertools.islice(images, self.n_batch)):
            scores.append(compute_scores(np.stack(chunk)))
        drops = compute_scores(batch) - np.concatenate(scores)
        self._totals = drops.reshape(list(map(len, ranges))).squeeze()

    def eval(self) -> MetricValue:
        return self._get_totals()
