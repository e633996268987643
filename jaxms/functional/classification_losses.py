"""Losses over a class axis.

A label out of range raises `OutOfRangeError` if it is concrete, and gives NaN if it is traced.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional import activations
from jaxms.functional._class_losses import compute_softmax_nll, reduce_class_losses, select_labeled
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.losses import REDUCTIONS, reduce_loss

__all__ = [
    "cross_entropy", "focal_loss", "nll_loss", "softmax_cross_entropy",
    "softmax_cross_entropy_grad", "sparse_softmax_cross_entropy",
]  # fmt: skip


def _apply_weights(weights: Array, log_probs: Array) -> Array:
    """Multiply, giving zero for a weight of zero even if the log-probability is −inf."""
    return weights * jnp.where(weights == 0, 0, log_probs)


@operation("SoftmaxCrossEntropyWithLogitsGrad")
def softmax_cross_entropy_grad(dy: Array, logits: Array, labels: Array) -> Array:
    """Compute the gradient of `softmax_cross_entropy`: dy·(softmax(logits)·Σlabels − labels).

    Args:
        dy: The cotangent of each sample's loss, [N].
        logits: [N, C].
        labels: The weight of each class, [N, C].

    Returns:
        The gradient for `logits`, [N, C].

    Example:
        >>> F.softmax_cross_entropy_grad(jnp.ones(1), jnp.zeros((1, 2)), jnp.array([[1.0, 0.0]]))
        Array([[-0.5,  0.5]], dtype=float32)
    """
    scaled_probabilities = jax.nn.softmax(to_accumulation_dtype(logits)) * labels.sum(
        -1, keepdims=True
    )
    return (dy[:, None] * (scaled_probabilities - labels)).astype(logits.dtype)


@operation(
    "SoftmaxCrossEntropyWithLogits",
    grad=lambda dy, y, logits, labels: (softmax_cross_entropy_grad(dy, logits, labels), None),
)
def softmax_cross_entropy(logits: Array, labels: Array) -> Array:
    """Compute −Σ labels·log softmax(logits) for each sample.

    Args:
        logits: [N, C].
        labels: The weight of each class, [N, C], in the dtype of `logits`. It receives no gradient.

    Returns:
        The losses, [N].

    Example:
        >>> F.softmax_cross_entropy(jnp.zeros((1, 2)), jnp.array([[1.0, 0.0]]))  # log 2
        Array([0.6931], dtype=float32)
    """
    validation.check_float_dtype(logits=logits)
    validation.check_same_dtype(logits=logits, labels=labels)
    validation.check_rank(2, logits=logits)
    validation.check_shape(logits.shape, labels=labels)
    return (
        -_apply_weights(labels, jax.nn.log_softmax(to_accumulation_dtype(logits)))
        .sum(-1)
        .astype(logits.dtype)
    )


def _check_sparse_labels(logits: Array, labels: Array) -> None:
    validation.check_index_range(
        "SparseSoftmaxCrossEntropyWithLogits", "labels", labels, 0, logits.shape[-1]
    )


@operation("SparseSoftmaxCrossEntropyWithLogits", eager_check=_check_sparse_labels)
def sparse_softmax_cross_entropy(logits: Array, labels: Array) -> Array:
    """Compute −log softmax(logits)[label] for each sample.

    Args:
        logits: [N, C].
        labels: Class indices in [0, C), [N].

    Returns:
        The losses, [N].

    Example:
        >>> F.sparse_softmax_cross_entropy(jnp.zeros((1, 4)), jnp.array([2]))  # log 4
        Array([1.3863], dtype=float32)
    """
    validation.check_rank(2, logits=logits)
    validation.check_float_dtype(logits=logits)
    validation.check_shape(logits.shape[:1], labels=labels)
    compute_losses = functools.partial(compute_softmax_nll, logits)
    losses = reduce_class_losses(compute_losses, labels, logits.shape[1], None, None, "none")
    return losses.astype(logits.dtype)


def _check_class_indices(
    x: Array,
    target: Array,
    weight: Array | None = None,
    ignore_index: int = -100,
    *_: Any,
    **__: Any,
) -> None:
    if validation.has_integer_dtype(target):
        class_count = x.shape[min(1, x.ndim - 1)]
        validation.check_index_range("NLLLoss", "target", target, 0, class_count, ignore_index)


def _move_classes_last(x: Array, target: Array, weight: Array | None, reduction: str) -> Array:
    """Validate the arguments, and return x in at least float32 with its class axis last."""
    validation.check_float_dtype(x=x)
    validation.check_min_rank(1, x=x)
    validation.check_one_of(REDUCTIONS, reduction=reduction)
    scores = jnp.moveaxis(to_accumulation_dtype(x), min(1, x.ndim - 1), -1)
    if weight is not None:
        validation.check_shape(scores.shape[-1:], weight=weight)
    if not _has_soft_labels(x, target):
        validation.check_integer_dtype(labels=target)
        validation.check_shape(scores.shape[:-1], labels=target)
    return scores


def _has_soft_labels(x: Array, target: Array) -> bool:
    return validation.has_float_dtype(target) and target.shape == x.shape


@operation("NLLLoss", eager_check=_check_class_indices)
def nll_loss(
    x: Array,
    target: Array,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """Compute the negative log-likelihood −weight[target]·x[target].

    Args:
        x: Log-probabilities, [N, C, ...] or [C].
        target: Class indices, with the shape of `x` without its class axis; or probabilities, with
            the shape of `x`.
        weight: The weight of each class, [C]; by default 1.
        ignore_index: A class index whose samples have zero loss and zero weight.
        reduction: "none", "mean" or "sum". With class indices, "mean" divides by the total weight
            of the targets.
        label_smoothing: The fraction of each target that is distributed uniformly over the classes.

    Returns:
        A scalar; with "none", an array with the shape of `x` without its class axis.

    Example:
        >>> x = jnp.array([[-1.0, -2.0], [-3.0, -4.0]])
        >>> F.nll_loss(x, jnp.array([0, 1]), weight=jnp.array([3.0, 1.0]))  # (3·1 + 1·4)/(3 + 1)
        Array(1.75, dtype=float32)
    """
    log_probs = _move_classes_last(x, target, weight, reduction)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"'label_smoothing' must be in [0, 1], but got {label_smoothing}.")
    class_count = log_probs.shape[-1]
    weights = jnp.broadcast_to(1 if weight is None else weight, log_probs.shape)
    if _has_soft_labels(x, target):
        labels = jnp.moveaxis(target, min(1, x.ndim - 1), -1)
        smoothed = labels * (1 - label_smoothing) + label_smoothing / class_count
        return reduce_loss(-(weights * smoothed * log_probs).sum(-1), reduction).astype(x.dtype)

    def compute_losses(labels: Array) -> Array:
        return -_apply_weights(jnp.asarray(1 - label_smoothing), select_labeled(log_probs, labels))

    smoothing_losses = None
    if label_smoothing:
        smoothing_losses = _apply_weights(weights, log_probs).sum(-1) * (
            -label_smoothing / class_count
        )
    options = (weight, ignore_index, reduction, smoothing_losses)
    return reduce_class_losses(compute_losses, target, class_count, *options).astype(x.dtype)


@operation("CrossEntropyLoss", eager_check=_check_class_indices)
def cross_entropy(
    x: Array,
    target: Array,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """Compute `nll_loss` of the log-softmax of logits.

    Args:
        x: The logits, [N, C, ...] or [C].
        target: Class indices, with the shape of `x` without its class axis; or probabilities, with
            the shape of `x`.
        weight: The weight of each class, [C]; by default 1.
        ignore_index: A class index whose samples have zero loss and zero weight.
        reduction: "none", "mean" or "sum", as in `nll_loss`.
        label_smoothing: The fraction of each target that is distributed uniformly over the classes
            (Szegedy et al., 2016).

    Returns:
        A scalar; with "none", an array with the shape of `x` without its class axis.

    Example:
        >>> F.cross_entropy(jnp.zeros((2, 4)), jnp.array([3, -100]), reduction="none")  # log 4
        Array([1.3863, 0.    ], dtype=float32)
    """
    logits = _move_classes_last(x, target, weight, reduction)
    if label_smoothing or _has_soft_labels(x, target):
        log_probs = activations.log_softmax(x, min(1, x.ndim - 1))
        return nll_loss(log_probs, target, weight, ignore_index, reduction, label_smoothing)
    compute_losses = functools.partial(compute_softmax_nll, logits)
    options = (weight, ignore_index, reduction)
    return reduce_class_losses(compute_losses, target, logits.shape[-1], *options).astype(x.dtype)


def _check_focal_labels(logits: Array, labels: Array, *_: Any, **__: Any) -> None:
    if labels.shape[1] == 1:
        validation.check_index_range("FocalLoss", "labels", labels, 0, logits.shape[1])


@operation("FocalLoss", eager_check=_check_focal_labels)
def focal_loss(
    logits: Array,
    labels: Array,
    weight: Array | None = None,
    gamma: float = 2.0,
    reduction: str = "mean",
) -> Array:
    """Compute −weight·(1 − p)^gamma·log p, where p = softmax(logits) (Lin et al., 2017).

    Args:
        logits: [N, C, ...].
        labels: Class indices, [N, 1, ...]; or the weight of each class, [N, C, ...].
        weight: The weight of each class, [C]; by default 1.
        gamma: The exponent that lowers the loss of well-classified samples.
        reduction: "none", "mean" or "sum", applied after a mean over the axes that follow C.

    Returns:
        A scalar; with "none", an array of shape [N] for class indices, and otherwise [N, C].

    Example:
        >>> F.focal_loss(jnp.zeros((1, 2)), jnp.array([[1]]))  # log(2)/4
        Array(0.1733, dtype=float32)
    """
    validation.check_float_dtype(logits=logits)
    validation.check_min_rank(2, logits=logits, labels=labels)
    has_indices = labels.shape[1] == 1
    expected_shape = (len(logits), 1, *logits.shape[2:]) if has_indices else logits.shape
    validation.check_shape(expected_shape, labels=labels)
    scores, labels = (jax.lax.collapse(x[..., None], 2) for x in (logits, labels))
    log_probs = jax.nn.log_softmax(to_accumulation_dtype(scores), 1)
    weights = jnp.ones(logits.shape[1], log_probs.dtype) if weight is None else weight
    validation.check_shape(logits.shape[1:2], weight=weights)
    if has_indices:
        labels = labels[:, 0].astype(jnp.int32)
        log_probs, weights = select_labeled(log_probs.swapaxes(1, 2), labels), weights[labels]
    else:
        weights = weights[:, None] * labels
    # The floor keeps the gradient finite where p is 1 and gamma is below 1.
    complements = jnp.maximum(-jnp.expm1(log_probs), jnp.finfo(log_probs.dtype).tiny)
    loss = -_apply_weights(weights * complements**gamma, log_probs).mean(-1)
    return reduce_loss(loss, reduction).astype(logits.dtype)
