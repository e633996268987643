"""Loss functions."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cosine_embedding_loss", "kl_div",
    "nll_loss", "smooth_l1_loss",
]  # fmt: skip

_COSINE_EPSILON = 1e-12


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the binary cross-entropy of probabilities."""
    return ops.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return the binary cross-entropy of sigmoid(input); `pos_weight` scales the positive term."""
    return ops.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return 1 − cos for rows with a `target` of 1, and max(cos − margin, 0) for −1."""
    options = (margin, reduction, _COSINE_EPSILON)
    return apply_operation(F.cosine_embedding_loss, input1, input2, target, *options)


def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """Return target·(log target − input). With `log_target`, `target` has the logarithms."""
    return apply_operation(F.kl_div, input, target, reduction, log_target)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Return the negative log-likelihood of log-probabilities [N, C, ...]."""
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """Return the smooth L1 loss: quadratic for errors below `beta`, linear above."""
    if beta == 0:
        return ops.l1_loss(input, target, reduction)
    return ops.smooth_l1_loss(input, target, beta, reduction)
