"""The parts of the losses that take class indices, which need no one-hot matrix."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import cross_entropy as gpu_cross_entropy
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.matmul_ops import dense


def select_labeled(x: Array, labels: Array) -> Array:
    """Select each row's value at its label. Unlike a gather, this fuses and can be sharded."""
    is_label = lax.broadcasted_iota(labels.dtype, x.shape, x.ndim - 1) == labels[..., None]
    return jnp.where(is_label, x, 0).sum(-1)


def compute_softmax_nll(logits: Array, labels: Array) -> Array:
    """Compute −log softmax(logits) at each label, over the last axis, in at least float32."""
    logits = to_accumulation_dtype(logits)
    shifted = logits - lax.stop_gradient(logits.max(-1, keepdims=True, initial=-jnp.inf))
    return jnp.log(jnp.exp(shifted).sum(-1)) - select_labeled(shifted, labels)


@dispatch(gpu_cross_entropy.compute_linear_nll)
def compute_linear_nll(x: Array, weight: Array, bias: Array | None, labels: Array) -> Array:
    """Apply `compute_softmax_nll` to a dense layer's output, for x of rank 2."""
    return compute_softmax_nll(dense(x, weight, bias), labels)


def reduce_class_losses(
    compute_losses: Callable[[Array], Array],
    labels: Array,
    class_count: int,
    weight: Array | None,
    ignore_index: int | None,
    reduction: str,
    smoothing_losses: Array | None = None,
) -> Array:
    """Weight and reduce `compute_losses(labels)`, which receives valid int32 labels only.

    A label out of range gives NaN. `smoothing_losses` are added to the rows that are not ignored.
    """
    validation.check_integer_dtype(labels=labels)
    labels = labels.astype(jnp.promote_types(labels.dtype, jnp.int32))
    is_counted = jnp.ones_like(labels, bool) if ignore_index is None else labels != ignore_index
    is_valid = (labels >= 0) & (labels < class_count)
    labels = jnp.where(is_valid, labels, 0).astype(jnp.int32)
    losses = compute_losses(labels)
    weights = 1 if weight is None else weight[labels]
    weights = jnp.where(is_counted, jnp.where(is_valid, weights, jnp.nan), 0).astype(losses.dtype)
    losses = weights * jnp.where(weights == 0, 0, losses)
    if smoothing_losses is not None:
        losses += jnp.where(is_counted, smoothing_losses, 0)
    if reduction == "none":
        return losses
    total_weight = weights.sum() if reduction == "mean" else 1
    return losses.sum() / jnp.where(total_weight == 0, 1, total_weight)
