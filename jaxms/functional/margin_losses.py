"""Losses with a margin. `reduction` is "none", "mean" or "sum"."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._class_losses import select_labeled
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import to_accumulation_dtype, to_floating_dtype
from jaxms.functional.losses import reduce_loss

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "triplet_margin_loss",
]  # fmt: skip


def _hinge(x: Array) -> Array:
    """Compute max(x, 0) with a derivative of 1 at 0, as MindSpore's `clamp` does."""
    return jnp.where(x < 0, 0, x)


@operation("CosineEmbeddingLoss")
def cosine_embedding_loss(
    x1: Array,
    x2: Array,
    target: Array,
    margin: float = 0.0,
    reduction: str = "mean",
    epsilon: float = 0.0,
) -> Array:
    """Compute 1 − cos where `target` is 1, and max(cos − margin, 0) where it is −1.

    cos is the cosine similarity along axis 1, or along the only axis. `epsilon` is added to the
    squared norms.

    Example:
        >>> x1, x2 = jnp.array([[1.0, 0.0]]), jnp.array([[3.0, 4.0]])
        >>> F.cosine_embedding_loss(x1, x2, jnp.array([1]))
        Array(0.4, dtype=float32)
    """
    validation.check_same_dtype(x1=x1, x2=x2)
    validation.check_min_rank(1, x1=x1, x2=x2)
    validation.check_broadcastable(x1.shape, x2.shape)
    a, b = map(to_accumulation_dtype, jnp.broadcast_arrays(x1, x2))
    axis = min(1, a.ndim - 1)
    norm_a, norm_b = (jnp.sqrt((x * x).sum(axis) + epsilon) for x in (a, b))
    cosine = (a * b).sum(axis) / (norm_a * norm_b)
    if target.size != 1:
        validation.check_shape(cosine.shape, target=target)
    dissimilar_loss = jnp.where(target == -1, jnp.maximum(cosine - margin, 0), 0)
    loss = jnp.where(target == 1, 1 - cosine, dissimilar_loss)
    return reduce_loss(loss, reduction).astype(to_floating_dtype(x1).dtype)


@operation("HingeEmbeddingLoss")
def hinge_embedding_loss(
    x: Array, target: Array, margin: float = 1.0, reduction: str = "mean"
) -> Array:
    """Compute x where `target` is positive, and max(margin − x, 0) where it is negative.

    Example:
        >>> F.hinge_embedding_loss(jnp.array([0.25, 0.25]), jnp.array([1.0, -1.0]), 1.0, "none")
        Array([0.25, 0.75], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_shape(x.shape, target=target)
    loss = jnp.where(target > 0, x, jnp.where(target < 0, _hinge(margin - x), 0))
    return reduce_loss(loss, reduction)


@operation("MarginRankingLoss")
def margin_ranking_loss(
    x1: Array, x2: Array, target: Array, margin: float = 0.0, reduction: str = "mean"
) -> Array:
    """Compute max(margin − target·(x1 − x2), 0), for a `target` of ±1.

    Example:
        >>> F.margin_ranking_loss(jnp.array([1.0]), jnp.array([3.0]), jnp.array([1.0]))
        Array(2., dtype=float32)
    """
    validation.check_same_dtype(x1=x1, x2=x2, target=target)
    validation.check_broadcastable(x1.shape, x2.shape, target.shape)
    return reduce_loss(_hinge(margin - target * (x1 - x2)), reduction)


def _check_labels(x: Array, target: Array, *_: Any, **__: Any) -> None:
    validation.check_index_range("MultiMarginLoss", "target", target, 0, x.shape[-1])


@operation("MultiMarginLoss", eager_check=_check_labels)
def multi_margin_loss(
    x: Array,
    target: Array,
    weight: Array | None = None,
    p: int = 1,
    margin: float = 1.0,
    reduction: str = "mean",
) -> Array:
    """Compute weight[y]·Σ max(margin − x[y] + x[i], 0)ᵖ/C, over the classes i other than y.

    `x` is [N, C], `target` has the label y of each row, and `weight` is [C].

    Example:
        >>> F.multi_margin_loss(jnp.array([[1.0, 2.0]]), jnp.array([0]))
        Array(1., dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_integer_dtype(target=target)
    validation.check_min_rank(1, x=x)
    validation.check_shape(x.shape[:-1], target=target)
    validation.check_one_of((1, 2), p=p)
    scores = to_accumulation_dtype(x)
    violations = jax.nn.relu(margin - select_labeled(scores, target)[..., None] + scores) ** p
    is_label = jnp.arange(x.shape[-1], dtype=target.dtype) == target[..., None]
    loss = jnp.where(is_label, 0, violations).mean(-1)
    if weight is not None:
        validation.check_shape(x.shape[-1:], weight=weight)
        loss *= weight[target]
    return reduce_loss(loss, reduction).astype(x.dtype)


def _check_label_lists(x: Array, target: Array, *_: Any, **__: Any) -> None:
    validation.check_index_range("MultilabelMarginLoss", "target", target, -1, x.shape[-1])


@operation("MultilabelMarginLoss", eager_check=_check_label_lists)
def multilabel_margin_loss(x: Array, target: Array, reduction: str = "mean") -> tuple[Array, Array]:
    """Compute Σ max(1 − x[y] + x[i], 0)/C, over each row's labels y and other classes i.

    `x` and `target` are [N, C] or [C], and a row's labels end at its first −1. Returns the loss
    and an int32 mask of the classes that are labels.

    Example:
        >>> F.multilabel_margin_loss(jnp.array([1.0, 2.0]), jnp.array([0, -1]))
        (Array(1., dtype=float32), Array([1, 0], dtype=int32))
    """
    validation.check_float_dtype(x=x)
    validation.check_integer_dtype(target=target)
    validation.check_min_rank(1, x=x)
    validation.check_shape(x.shape, target=target)
    scores, class_count = to_accumulation_dtype(x), x.shape[-1]
    is_listed = (jnp.cumsum(target < 0, -1) == 0)[..., None]
    is_label = (is_listed & (target[..., None] == jnp.arange(class_count))).any(-2)
    label_scores = jnp.take_along_axis(scores, target.clip(0), -1)
    violations = jax.nn.relu(1 - label_scores[..., None] + scores[..., None, :])
    loss = jnp.where(is_listed & ~is_label[..., None, :], violations, 0).sum((-1, -2)) / class_count
    return reduce_loss(loss, reduction).astype(x.dtype), is_label.astype(jnp.int32)


@operation("MultiLabelSoftMarginLoss")
def multilabel_soft_margin_loss(
    x: Array, target: Array, weight: Array | None = None, reduction: str = "mean"
) -> Array:
    """Average the weighted binary cross-entropy of sigmoid(x) over the last axis, then reduce.

    Example:
        >>> F.multilabel_soft_margin_loss(jnp.zeros((1, 2)), jnp.array([[0.0, 1.0]]))  # log 2
        Array(0.6931, dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_broadcastable(x.shape, target.shape)
    loss = target * jax.nn.softplus(-x) + (1 - target) * jax.nn.softplus(x)
    return reduce_loss((loss if weight is None else loss * weight).mean(-1), reduction)


@operation("TripletMarginLoss")
def triplet_margin_loss(
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: Operand = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Array:
    """Compute max(d(anchor, positive) − d(anchor, negative) + margin, 0) (Balntas et al., 2016).

    d(a, b) is the p-norm of a − b + eps along axis 1. With `swap`, d(positive, negative) replaces
    d(anchor, negative) where it is smaller. The result is float16 or else float32, unless the
    inputs are float64.

    Example:
        >>> F.triplet_margin_loss(jnp.zeros((1, 1)), jnp.full((1, 1), 3.0), jnp.ones((1, 1)))
        Array(3., dtype=float32)
    """
    validation.check_same_dtype(anchor=anchor, positive=positive, negative=negative)
    validation.check_broadcastable(anchor.shape, positive.shape, negative.shape)
    dtype = to_floating_dtype(anchor).dtype
    anchor, positive, negative = jnp.broadcast_arrays(anchor, positive, negative)
    validation.check_min_rank(2, anchor=anchor)

    def compute_distance(a: Array, b: Array) -> Array:
        return jnp.linalg.norm(to_accumulation_dtype(a) - b + eps, p, axis=1)

    negative_distance = compute_distance(anchor, negative)
    if swap:
        negative_distance = jnp.minimum(negative_distance, compute_distance(positive, negative))
    loss = _hinge(compute_distance(anchor, positive) - negative_distance + margin)
    return reduce_loss(loss, reduction).astype(dtype)
