"""The confusion matrix, the rates that derive from it, and the ROC curve."""

from typing import Any

import numpy as np
import numpy.typing as npt

from jaxms.train._metrics.basic import AccumulatingMetric, MetricValue, rearrange_inputs
from jaxms.typing import TensorData
from jaxms.validation import ArgumentValidator

_NORMALIZATION_AXES = {"target": 1, "prediction": 0, "all": None, "no_norm": ()}
_RATE_ALIASES = {
    "tpr": "sensitivity recall hit_rate true_positive_rate",
    "tnr": "specificity selectivity true_negative_rate",
    "ppv": "precision positive_predictive_value",
    "npv": "negative_predictive_value",
    "fnr": "miss_rate false_negative_rate",
    "fpr": "fall_out false_positive_rate",
    "fdr": "false_discovery_rate",
    "for": "false_omission_rate",
    "pt": "prevalence_threshold",
    "ts": "threat_score critical_success_index csi",
    "acc": "accuracy",
    "ba": "balanced_accuracy",
    "f1": "f1_score",
    "mcc": "matthews_correlation_coefficient",
    "fm": "fowlkes_mallows_index",
    "bm": "informedness bookmaker_informedness",
    "mk": "markedness deltap",
}
_RATE_NAMES = {alias: key for key, text in _RATE_ALIASES.items() for alias in (key, *text.split())}


class ConfusionMatrix(AccumulatingMetric):
    """The number of samples of each class (row) that were predicted as each class (column).

    Predictions are scores, class indices, or probabilities that are compared with `threshold`.
    `normalize` divides by the sums over the "target", the "prediction" or "all".
    """

    def __init__(
        self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.num_classes = validator.check_int("num_classes", num_classes, 1)
        self.normalize = validator.check_choice("normalize", normalize, _NORMALIZATION_AXES)
        self.threshold = validator.check_number("threshold", threshold)

    def _convert_input(self, value: TensorData) -> np.ndarray:
        return np.asarray(value)

    def _compute_statistics(self, predicted: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        if predicted.ndim == y.ndim + 1:
            predicted = predicted.argmax(1)
        elif predicted.dtype.kind not in "iub":
            predicted = predicted >= self.threshold
        validator, count = ArgumentValidator(self), self.num_classes
        if predicted.size != y.size:
            raise validator.make_error(ValueError, "y", f"of shape {predicted.shape}", y.shape)
        pairs = np.stack([y.ravel(), predicted.ravel()]).astype(np.int64)
        if (invalid := pairs[(pairs < 0) | (pairs >= count)]).size:
            raise validator.make_error(ValueError, "inputs", f"in [0, {count})", int(invalid[0]))
        cell_counts = np.bincount(pairs[0] * count + pairs[1], minlength=count**2)
        return cell_counts.reshape(count, count).astype(np.float64)

    def eval(self) -> MetricValue:
        matrix = self._get_totals()
        if self.normalize == "no_norm":
            return matrix.copy()
        return matrix / np.maximum(
            matrix.sum(_NORMALIZATION_AXES[self.normalize], keepdims=True), 1
        )


def _compute_rate(name: str, counts: np.ndarray) -> np.ndarray:
    """Return a rate of the counts (TP, FP, TN, FN) on the first axis; NaN where undefined."""
    tp, fp, tn, fn = counts
    with np.errstate(all="ignore"):
        tpr, tnr, ppv, npv = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
        rates = {"tpr": tpr, "tnr": tnr, "ppv": ppv, "npv": npv}
        rates |= {"fnr": 1 - tpr, "fpr": 1 - tnr, "fdr": 1 - ppv, "for": 1 - npv}
        rates |= {"bm": tpr + tnr - 1, "mk": ppv + npv - 1, "ba": (tpr + tnr) / 2}
        rates |= {"acc": (tp + tn) / counts.sum(0), "fm": np.sqrt(ppv * tpr)}
        rates |= {"ts": tp / (tp + fn + fp), "f1": 2 * tp / (2 * tp + fn + fp)}
        rates["pt"] = (np.sqrt(tpr * (1 - tnr)) + tnr - 1) / (tpr + tnr - 1)
        rates["mcc"] = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return np.where(np.isfinite(rates[name]), rates[name], np.nan)


class ConfusionMatrixMetric(AccumulatingMetric):
    """A rate, such as "sensitivity" or "f1_score", of binary arrays of shape [batch, class, ...].

    Args:
        skip_channel: Whether the first class is included, as in MindSpore.
        calculation_method: Average the rates of the samples, and not pool their counts.
        decrease: With `calculation_method`, "mean" averages over the classes first. With the other
            values, every pair of a sample and a class has the same weight.
    """

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.skip_channel = validator.check_bool("skip_channel", skip_channel)
        self.calculation_method = validator.check_bool("calculation_method", calculation_method)
        reductions = [f"{a}{b}" for a in ("mean", "sum") for b in ("", "_batch", "_channel")]
        self.decrease = validator.check_choice("decrease", decrease, ["none", *reductions])
        name = validator.check_type("metric_name", metric_name, str, "a string").replace(" ", "_")
        self.metric_name = metric_name
        self._rate_name = _RATE_NAMES[validator.check_choice("metric_name", name, _RATE_NAMES)]

    def _compute_statistics(self, predicted: np.ndarray, y: np.ndarray) -> npt.ArrayLike:
        if predicted.shape != y.shape or y.ndim < 2:
            expected = f"of the shape of the predictions, {predicted.shape}, with a class axis"
            raise ArgumentValidator(self).make_error(ValueError, "y", expected, y.shape)
        start = 0 if self.skip_channel or y.shape[1] == 1 else 1
        predicted, y = (x.reshape(*x.shape[:2], -1)[:, start:] for x in (predicted, y))
        tp, tn = (predicted + y == 2).sum(2), (predicted + y == 0).sum(2)
        counts = np.stack([tp, y.shape[2] - y.sum(2) - tn, tn, y.sum(2) - tp])
        if not self.calculation_method:
            return counts.sum((1, 2))
        rates = np.ma.masked_invalid(_compute_rate(self._rate_name, counts))
        rates = rates.mean(1) if self.decrease == "mean" else rates
        return rates.filled(0).sum(), rates.count()

    def eval(self) -> MetricValue:
        if self.calculation_method:
            return super().eval()
        return _compute_rate(self._rate_name, self._get_totals()[:, None])


class ROC(AccumulatingMetric):
    """(false positive rates, true positive rates, thresholds) over all batches.

    With `class_num` above 1, each is a list with one curve for each class against the others.
    """

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        super().__init__()
        self.class_num, self.pos_label = class_num, pos_label

    def clear(self) -> None:
        super().clear()
        self._batches: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: TensorData) -> None:
        (scores, y), validator = self._convert_inputs(inputs), ArgumentValidator(self)
        has_classes = scores.ndim == y.ndim + 1
        class_count = scores.shape[1] if has_classes else 1
        if (self.class_num or 1) != class_count:
            raise validator.make_error(ValueError, "class_num", str(class_count), self.class_num)
        if has_classes and self.pos_label is not None:
            expected = "None if there is a score for each class"
            raise validator.make_error(ValueError, "pos_label", expected, self.pos_label)
        scores = (np.moveaxis(scores, 1, -1) if has_classes else scores).reshape(-1, class_count)
        if len(scores) != y.size:
            raise validator.make_error(ValueError, "y", f"{len(scores)} labels", y.shape)
        self._batches.append(np.column_stack([y.ravel(), scores]))
        self._totals = self._batches[-1]

    def _compute_curve(self, scores: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, ...]:
        if is_positive.all() or not is_positive.any():
            raise ValueError("For 'ROC', the labels must contain positive and negative samples.")
        negated_thresholds, indices = np.unique(-scores, return_inverse=True)
        fpr, tpr = (
            np.concatenate([[0], np.bincount(indices, mask).cumsum()]) / mask.sum()
            for mask in (~is_positive, is_positive)
        )
        return fpr, tpr, np.concatenate([[scores.max() + 1], -negated_thresholds])

    def eval(self) -> Any:
        self._get_totals()  # raises before the first batch
        y, *columns = np.concatenate(self._batches).T
        if len(columns) == 1:
            return self._compute_curve(
                columns[0], y == (1 if self.pos_label is None else self.pos_label)
            )
        curves = [self._compute_curve(scores, y == index) for index, scores in enumerate(columns)]
        return tuple(map(list, zip(*curves, strict=True)))


def auc(x: np.ndarray, y: np.ndarray, reorder: bool = False) -> float:
    """Return the trapezoidal area under a curve. `x` must be monotonic, unless `reorder`."""
    validator = ArgumentValidator("auc")
    x, y = (validator.check_type("x and y", v, np.ndarray, "arrays").ravel() for v in (x, y))
    if not 2 <= len(x) == len(y):
        expected = "vectors of the same length, at least 2"
        raise validator.make_error(ValueError, "x and y", expected, (x.shape, y.shape))
    if reorder:
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
    is_decreasing = bool((x[1:] < x[:-1]).any())
    if is_decreasing and (x[1:] > x[:-1]).any():
        raise validator.make_error(ValueError, "x", "monotonic unless 'reorder' is set", x)
    area = np.trapezoid(y.astype(np.float64), x.astype(np.float64))
    return float(-area if is_decreasing else area)
