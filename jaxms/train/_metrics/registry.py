"""Metrics by name."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from jaxms.train._metrics import basic, confusion, images, text
from jaxms.train._metrics.basic import Metric
from jaxms.validation import ArgumentValidator

_FACTORIES: dict[str, Callable[..., Any]] = {
    "acc": basic.Accuracy,
    "accuracy": basic.Accuracy,
    "auc": confusion.auc,
    "bleu_score": text.BleuScore,
    "confusion_matrix": confusion.ConfusionMatrix,
    "confusion_matrix_metric": confusion.ConfusionMatrixMetric,
    "cosine_similarity": text.CosineSimilarity,
    "dice": images.Dice,
    "F1": basic.F1,
    "hausdorff_distance": images.HausdorffDistance,
    "loss": basic.Loss,
    "mae": basic.MAE,
    "mean_surface_distance": images.MeanSurfaceDistance,
    "mse": basic.MSE,
    "occlusion_sensitivity": images.OcclusionSensitivity,
    "perplexity": text.Perplexity,
    "precision": basic.Precision,
    "recall": basic.Recall,
    "roc": confusion.ROC,
    "root_mean_square_distance": images.RootMeanSquareDistance,
    "top_1_accuracy": basic.Top1CategoricalAccuracy,
    "top_5_accuracy": basic.Top5CategoricalAccuracy,
    "topk": basic.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    """Return the names that `get_metric_fn` accepts."""
    return sorted(_FACTORIES)


def get_metric_fn(name: str, *args: object, **kwargs: object) -> Metric:
    """Return a new metric by name, ignoring case. The other arguments go to its constructor."""
    try:
        name = ArgumentValidator("get_metric_fn").check_choice("name", name, _FACTORIES)
    except ValueError as error:
        raise KeyError(*error.args) from None
    return _FACTORIES[name](*args, **kwargs)


def get_metrics(metrics: str | Collection[str] | Mapping[str, Metric] | None) -> dict[str, Metric]:
    """Return a dict of Metrics, from such a dict or from their names."""
    if isinstance(metrics, Mapping):
        return dict(metrics)
    metric_names = [metrics] if isinstance(metrics, str) else sorted(metrics or ())
    return {name: get_metric_fn(name) for name in metric_names}
