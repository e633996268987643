"""The base classes of metrics, and the common metrics of regression and classification."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from jaxms.typing import TensorData
from jaxms.validation import ArgumentValidator

MetricValue: TypeAlias = float | np.ndarray
"""One number, or one for each class."""


def rearrange_inputs(func: Callable[..., None]) -> Callable[..., None]:
    """Decorate a metric's `update` so that it receives the inputs that `set_indexes` selected."""

    @functools.wraps(func)
    def update(self: "Metric", *inputs: TensorData) -> None:
        return func(self, *(inputs if self.indexes is None else [inputs[i] for i in self.indexes]))

    return update


class Metric:
    """The base class. A subclass defines `clear`, `update` and `eval`."""

    indexes: list[int] | None = None

    def set_indexes(self, indexes: list[int]) -> Self:
        """Select and order the inputs of `update`."""
        self.indexes = list(indexes)
        return self

    def _convert_data(self, data: TensorData) -> np.ndarray:
        return np.asarray(data)

    def clear(self) -> None:
        """Discard the accumulated batches."""
        raise NotImplementedError(f"{type(self).__name__} must define 'clear'.")

    def update(self, *inputs: TensorData) -> None:
        """Accumulate one batch."""
        raise NotImplementedError(f"{type(self).__name__} must define 'update'.")

    def eval(self) -> MetricValue:
        """Return the metric over the accumulated batches."""
        raise NotImplementedError(f"{type(self).__name__} must define 'eval'.")

    def __call__(self, *inputs: TensorData) -> MetricValue:
        self.clear()
        self.update(*inputs)
        return self.eval()


class AccumulatingMetric(Metric):
    """Sums the result of `_compute_statistics` over batches; by default (numerator, count)."""

    _input_count = 2

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._totals: np.ndarray | None = None

    def _convert_input(self, value: Any) -> Any:
        return np.asarray(value).astype(np.float64)

    def _convert_inputs(self, inputs: Sequence[Any]) -> list[Any]:
        if len(inputs) != self._input_count:
            raise ArgumentValidator(self).make_error(
                ValueError, "inputs", f"{self._input_count} arrays", len(inputs)
            )
        return list(map(self._convert_input, inputs))

    @rearrange_inputs
    def update(self, *inputs: TensorData) -> None:
        self._add_statistics(np.array(self._compute_statistics(*self._convert_inputs(inputs))))

    def _add_statistics(self, statistics: np.ndarray) -> None:
        self._totals = statistics if self._totals is None else self._totals + statistics

    def _compute_statistics(self, *inputs: Any, **unused: Any) -> npt.ArrayLike:
        raise NotImplementedError

    def _get_totals(self) -> np.ndarray:
        if self._totals is None:
            raise RuntimeError(f"For '{type(self).__name__}', call 'update' before 'eval'.")
        return self._totals

    def eval(self) -> MetricValue:
        numerator, count = self._get_totals()
        return float(numerator / count)

    def _to_class_indices(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the class of each sample, from labels that are indices or one-hot rows."""
        validator = ArgumentValidator(self)
        labels = labels.argmax(1) if labels.shape == scores.shape and scores.ndim > 1 else labels
        shape = scores.shape[:1] + scores.shape[2:]
        if scores.ndim < 2 or labels.shape not in (shape, (*shape, 1)):
            expected = f"class indices for scores of shape {scores.shape}"
            raise validator.make_error(ValueError, "y", expected, labels.shape)
        if labels.size and not 0 <= labels.min() <= labels.max() < scores.shape[1]:
            label_range = (float(labels.min()), float(labels.max()))
            raise validator.make_error(ValueError, "y", f"in [0, {scores.shape[1]})", label_range)
        return labels.reshape(shape).astype(np.int64)


class Loss(AccumulatingMetric):
    """The mean of the batches' losses."""

    _input_count = 1

    def _compute_statistics(self, loss: np.ndarray) -> npt.ArrayLike:
        return loss.mean(), 1


class MAE(AccumulatingMetric):
    """The mean over samples of the absolute error, summed over a sample's elements."""

    def _compute_statistics(self, predicted: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        return np.abs(y.reshape(predicted.shape) - predicted).sum(), len(y)


class MSE(AccumulatingMetric):
    """The mean over samples of the squared error, summed over a sample's elements."""

    def _compute_statistics(self, predicted: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        return np.square(y.reshape(predicted.shape) - predicted).sum(), len(y)


class TopKCategoricalAccuracy(AccumulatingMetric):
    """The fraction of samples whose class is among the `k` highest scores."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = ArgumentValidator(self).check_int("k", k, 1)

    def _compute_statistics(self, scores: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        top_classes = np.argsort(-scores, 1, kind="stable")[:, : self.k]
        is_correct = (top_classes == self._to_class_indices(scores, y)[:, None]).any(1)
        return is_correct.sum(), is_correct.size


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """TopKCategoricalAccuracy(1)."""

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """TopKCategoricalAccuracy(5)."""

    def __init__(self) -> None:
        super().__init__(5)


class _ClassificationMetric(AccumulatingMetric):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__()
        eval_types = ("classification", "multilabel")
        eval_type = ArgumentValidator(self).check_choice("eval_type", eval_type, eval_types)
        self._is_multilabel = eval_type == "multilabel"

    def _compute_statistics(self, scores: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        """Return the true positives, predicted positives and actual positives of each class.

        If "multilabel", they are those of each sample.
        """
        if self._is_multilabel:
            return [counts.sum(1).ravel() for counts in (scores * y, scores, y)]
        actual, predicted = self._to_class_indices(scores, y).ravel(), scores.argmax(1).ravel()
        groups = (actual[actual == predicted], predicted, actual)
        return [np.bincount(classes, minlength=scores.shape[1]) for classes in groups]

    def _add_statistics(self, statistics: np.ndarray) -> None:
        if self._is_multilabel and statistics.ndim > 1 and self._totals is not None:
            self._totals = np.concatenate([self._totals, statistics], 1)
        else:
            super()._add_statistics(statistics)


def _compute_ratio(numerator: np.ndarray, denominator: np.ndarray, average: bool) -> MetricValue:
    ratio = numerator / np.where(denominator > 0, denominator, 1)
    return float(ratio.mean()) if average else ratio


class Accuracy(_ClassificationMetric):
    """The fraction of samples with the correct class or, if "multilabel", all labels correct."""

    def _compute_statistics(self, scores: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        if self._is_multilabel:
            is_correct = (scores == y).all(1)
        else:
            is_correct = self._to_class_indices(scores, y) == scores.argmax(1)
        return is_correct.sum(), is_correct.size


class Precision(_ClassificationMetric):
    """True positives over predicted positives, for each class (sample if "multilabel")."""

    def eval(self, average: bool = False) -> MetricValue:
        true_positives, predicted_positives, _ = self._get_totals()
        return _compute_ratio(true_positives, predicted_positives, average)


class Recall(_ClassificationMetric):
    """True positives over actual positives, for each class (sample if "multilabel")."""

    def eval(self, average: bool = False) -> MetricValue:
        true_positives, _, actual_positives = self._get_totals()
        return _compute_ratio(true_positives, actual_positives, average)


class Fbeta(_ClassificationMetric):
    """The harmonic mean of precision and recall, with recall weighted by beta²."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = ArgumentValidator(self).check_number("beta", beta, "(0, inf)")

    def eval(self, average: bool = False) -> MetricValue:
        true_positives, predicted_positives, actual_positives = self._get_totals()
        denominator = self.beta**2 * actual_positives + predicted_positives
        return _compute_ratio((1 + self.beta**2) * true_positives, denominator, average)


class F1(Fbeta):
    """Fbeta(1)."""

    def __init__(self) -> None:
        super().__init__(1)
