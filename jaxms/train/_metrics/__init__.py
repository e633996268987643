"""Metrics: `update` with each batch, then `eval`. They are computed on the host, in float64."""

from jaxms.train._metrics.basic import (
    F1,
    MAE,
    MSE,
    Accuracy,
    Fbeta,
    Loss,
    Metric,
    MetricValue,
    Precision,
    Recall,
    Top1CategoricalAccuracy,
    Top5CategoricalAccuracy,
    TopKCategoricalAccuracy,
    rearrange_inputs,
)
from jaxms.train._metrics.confusion import ROC, ConfusionMatrix, ConfusionMatrixMetric, auc
from jaxms.train._metrics.images import (
    Dice,
    HausdorffDistance,
    MeanSurfaceDistance,
    OcclusionSensitivity,
    RootMeanSquareDistance,
)
from jaxms.train._metrics.registry import get_metric_fn, get_metrics, names
from jaxms.train._metrics.text import BleuScore, CosineSimilarity, Perplexity
