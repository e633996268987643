"""Loss functions."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.core.transforms.autodiff import grad
from jaxms.functional.losses import REDUCTIONS
from jaxms.ops._primitive import Primitive

__all__ = [
    "BCEWithLogitsLoss", "BinaryCrossEntropy", "CTCLoss", "KLDivLoss", "L2Loss", "NLLLoss",
    "SigmoidCrossEntropyWithLogits", "SmoothL1Loss", "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogitsV2",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "kl_div",
    "l1_loss", "mse_loss", "nll_loss", "smooth_l1_loss",
]  # fmt: skip


def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the binary cross-entropy. Despite its name, `logits` contains probabilities."""
    return apply_operation(F.binary_cross_entropy, logits, labels, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the binary cross-entropy of sigmoid(input); `pos_weight` scales the positive term."""
    return apply_operation(
        F.binary_cross_entropy_with_logits, input, target, weight, pos_weight, reduction
    )


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the cross-entropy of logits [N, C, ...] against class indices or probabilities."""
    return apply_operation(
        F.cross_entropy, input, target, weight, ignore_index, reduction, label_smoothing
    )


def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    """Return labels·(log labels − logits), where `logits` contains log-probabilities."""
    return apply_operation(F.kl_div, logits, labels, reduction)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the absolute error."""
    return apply_operation(F.l1_loss, input, target, reduction)


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the squared error."""
    return apply_operation(F.mse_loss, input, target, reduction)


def nll_loss(
    inputs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the negative log-likelihood of log-probabilities [N, C, ...]."""
    return apply_operation(
        F.nll_loss, inputs, target, weight, ignore_index, reduction, label_smoothing
    )


def smooth_l1_loss(
    input: Tensor, target: Tensor, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """Return the smooth L1 loss: quadratic for errors below `beta`, linear above."""
    return apply_operation(F.smooth_l1_loss, input, target, beta, reduction)


class SoftmaxCrossEntropyWithLogits(Primitive):
    """The cross-entropy of each row, and its gradient for the logits."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        loss = apply_operation(F.softmax_cross_entropy, logits, labels)
        cotangent = apply_operation(F.full, loss.shape, 1, dtype=loss.dtype)
        gradient = apply_operation(F.softmax_cross_entropy_grad, cotangent, logits, labels)
        return loss, apply_operation(F.stop_gradient, gradient)


class SparseSoftmaxCrossEntropyWithLogits(Primitive):
    """The mean cross-entropy for class indices or, with `is_grad`, its gradient for the logits."""

    def __init__(self, is_grad: bool = False) -> None:
        self.is_grad = self._validator.check_bool("is_grad", is_grad)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        def compute_mean_loss(logits: Tensor) -> Tensor:
            return apply_operation(F.sparse_softmax_cross_entropy, logits, labels).mean()

        return (grad(compute_mean_loss) if self.is_grad else compute_mean_loss)(logits)


class SparseSoftmaxCrossEntropyWithLogitsV2(Primitive):
    """The cross-entropy of each row for class indices, and its gradient for the logits."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        def compute_loss(logits: Tensor) -> Tensor:
            return apply_operation(F.sparse_softmax_cross_entropy, logits, labels)

        return compute_loss(logits), grad(compute_loss)(apply_operation(F.stop_gradient, logits))


class _ReducedLoss(Primitive):
    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = self._validator.check_choice(
            "reduction", reduction, (*REDUCTIONS, "batchmean")
        )


class BinaryCrossEntropy(_ReducedLoss):
    """The binary cross-entropy of probabilities."""

    def __call__(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return apply_operation(F.binary_cross_entropy, input, target, weight, self.reduction)


class BCEWithLogitsLoss(_ReducedLoss):
    """The binary cross-entropy of sigmoid(input); `posWeight` scales the positive term."""

    def __call__(
        self,
        input: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        posWeight: Tensor | None = None,
    ) -> Tensor:
        return binary_cross_entropy_with_logits(input, target, weight, posWeight, self.reduction)


class KLDivLoss(_ReducedLoss):
    """labels·(log labels − logits), where `logits` contains log-probabilities."""

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.kl_div, logits, labels, self.reduction)


class SigmoidCrossEntropyWithLogits(Primitive):
    """The elementwise binary cross-entropy of sigmoid(logits)."""

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, labels, reduction="none")


class SmoothL1Loss(Primitive):
    """The smooth L1 loss: quadratic for errors below `beta`, linear above."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        self.beta = self._validator.check_number("beta", beta, "(0, inf)")
        self.reduction = self._validator.check_choice("reduction", reduction, REDUCTIONS)

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        return apply_operation(F.smooth_l1_loss, prediction, target, self.beta, self.reduction)


class L2Loss(Primitive):
    """Σx²/2."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.reduce_sum, apply_operation(F.square, input_x)) / 2


class NLLLoss(Primitive):
    """The negative log-likelihood of log-probabilities, and the total weight of the labels."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        self.reduction = self._validator.check_choice("reduction", reduction, REDUCTIONS)
        self.ignore_index = self._validator.check_int("ignore_index", ignore_index)

    def __call__(self, logits: Tensor, labels: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        minus_one = apply_operation(F.full, logits.shape, -1, dtype=logits.dtype)
        weight = apply_operation(F.stop_gradient, weight)
        total_weight = nll_loss(minus_one, labels, weight, self.ignore_index, "sum")
        return nll_loss(logits, labels, weight, self.ignore_index, self.reduction), total_weight


class CTCLoss(Primitive):
    """The connectionist temporal classification loss of each sample, and its gradient for `x`."""

    def __init__(
        self,
        preprocess_collapse_repeated: bool = False,
        ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> None:
        validator = self._validator
        self.preprocess_collapse_repeated = validator.check_bool(
            "preprocess_collapse_repeated", preprocess_collapse_repeated
        )
        self.ctc_merge_repeated = validator.check_bool("ctc_merge_repeated", ctc_merge_repeated)
        self.ignore_longer_outputs_than_inputs = ignore_longer_outputs_than_inputs

    def __call__(
        self, x: Tensor, labels_indices: Tensor, labels_values: Tensor, sequence_length: Tensor
    ) -> tuple[Tensor, Tensor]:
        def compute_loss(x: Tensor) -> Tensor:
            inputs = (x, labels_indices, labels_values, sequence_length)
            skip_too_long = self.ignore_longer_outputs_than_inputs
            repeat_options = (self.preprocess_collapse_repeated, self.ctc_merge_repeated)
            return apply_operation(F.ctc_loss, *inputs, skip_too_long, *repeat_options)

        return compute_loss(x), grad(compute_loss)(apply_operation(F.stop_gradient, x))
