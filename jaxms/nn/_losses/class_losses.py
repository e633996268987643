"""Loss layers for segmentation, unbalanced or many classes, and label sequences."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.nn._layers.activations import resolve_activation
from jaxms.nn._losses.losses import LossBase
from jaxms.nn._typing import Activation
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator


class DiceLoss(LossBase):
    """1 − 2·Σlogits·label/(Σlogits² + Σlabel² + smooth)."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = ArgumentValidator(self).check_number("smooth", smooth, "(0, inf)")

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return apply_operation(F.dice_loss, logits, label, self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean over the classes of [N, C, ...] of the DiceLoss of activation(logits).

    The loss of class i is scaled by the row `weights[i]`, and that of `ignore_indiex` is 0.
    """

    def __init__(
        self,
        weights: Tensor | None = None,
        ignore_indiex: int | None = None,
        activation: Activation = "softmax",
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        if weights is not None:
            check_rank(self, "weights", weights, 2)
        if ignore_indiex is not None:
            validator.check_int("ignore_indiex", ignore_indiex)
        if isinstance(activation, str):
            names = ("softmax", "logsoftmax", "relu", "relu6", "tanh", "sigmoid")
            activation = validator.check_choice("activation", activation, names)
        self.weights, self.ignore_indiex = weights, ignore_indiex
        self.activation = resolve_activation(self, activation)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        if logits.ndim < 2:
            expected = "of rank 2 or more"
            raise ArgumentValidator(self).make_error(ValueError, "logits", expected, logits.shape)
        scores = logits if self.activation is None else self.activation(logits)
        losses = apply_operation(F.dice_loss, scores, label, axis=(0, *range(2, logits.ndim)))
        if self.ignore_indiex is not None:
            losses = ops.where(ops.arange(len(losses)) == self.ignore_indiex, 0.0, losses)
        if self.weights is None:
            return losses.mean()
        ArgumentValidator(self).check_equal("weights.shape[0]", len(self.weights), len(losses))
        return (losses.expand_dims(1) * self.weights).mean(0)


class FocalLoss(LossBase):
    """−weight·(1 − p)^gamma·log p, for logits [N, C, ...] and labels [N, 1, ...] or [N, C, ...]."""

    def __init__(
        self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        if weight is not None:
            check_rank(self, "weight", weight, 1)
        self.weight, self.gamma = weight, ArgumentValidator(self).check_number("gamma", gamma)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        options = (self.weight, self.gamma, self.reduction)
        return apply_operation(F.focal_loss, logits, labels, *options)


class CTCLoss(LossBase):
    """`ops.ctc_loss` of log-probabilities [steps, batch, classes], or [steps, classes]."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def construct(  # type: ignore[override]
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> Tensor:
        check_rank(self, "log_probs", log_probs, 2, 3)
        if is_unbatched := log_probs.ndim == 2:
            log_probs = log_probs.expand_dims(1)
            targets = targets.expand_dims(0) if targets.ndim == 1 else targets
        options = (self.blank, self.reduction, self.zero_infinity)
        loss = ops.ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)[0]
        return loss.reshape(()) if is_unbatched else loss


class SampledSoftmaxLoss(LossBase):
    """The cross-entropy of a dense layer over the true classes and `num_sampled` random ones.

    `sampled_values` replaces the result of `ops.UniformCandidateSampler`.
    """

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Sequence[Tensor] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        validator = ArgumentValidator(self)
        validator.check_int("num_classes", num_classes, max(num_sampled, num_true))
        if sampled_values is not None:
            validator.check_type("sampled_values", sampled_values, tuple | list, "a tuple or list")
            validator.check_equal("len(sampled_values)", len(sampled_values), 3)
        self.num_sampled, self.num_classes, self.num_true = num_sampled, num_classes, num_true
        self.sampled_values = sampled_values
        self.sampler = ops.UniformCandidateSampler(
            num_true, num_sampled, True, num_classes, seed, remove_accidental_hits
        )

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:  # type: ignore[override]
        labels = labels.reshape(-1, self.num_true)
        sample, true_counts, sample_counts = self.sampled_values or self.sampler(labels)
        sample = sample.to(dtypes.int32)
        true_scores = (ops.gather(weights, labels, 0) * logits.expand_dims(1)).sum(2)
        true_scores = true_scores + ops.gather(biases, labels, 0) - true_counts.log()
        sample_layer = (ops.gather(x, sample, 0) for x in (weights, biases))
        sample_scores = ops.dense(logits, *sample_layer) - sample_counts.log()
        log_probs = ops.log_softmax(ops.concat([true_scores, sample_scores], 1))
        return self.get_loss(-log_probs[:, : self.num_true].mean(1))
