"""Loss layers."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.functional.losses import REDUCTIONS
from jaxms.nn._layers.base import declare_operator
from jaxms.validation import ArgumentValidator


class LossBase(Cell):
    """The base of losses. A subclass passes its element-wise loss to `get_loss`."""

    def __init__(self, reduction: str | None = "mean") -> None:
        super().__init__()
        self.reduction = ArgumentValidator(self).check_choice(
            "reduction", reduction or "none", REDUCTIONS
        )
        self.reduce, self.average = self.reduction != "none", self.reduction != "sum"
        # Subclasses that were written for MindSpore use these, and may shard them.
        self.reduce_mean, self.reduce_sum = ops.ReduceMean(), ops.ReduceSum()
        self.mul, self.cast = ops.Mul(), ops.Cast()

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.cls_name} must define 'construct'.")

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """Multiply by `weights` and reduce in float32, and cast back to the dtype of x."""
        loss = apply_operation(F.reduce_loss, x.astype("float32") * weights, self.reduction)
        return loss.astype(x.dtype)


class MSELoss(LossBase):
    """The squared error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.mse_loss, logits, labels, self.reduction)


class L1Loss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.l1_loss, logits, labels, self.reduction)


class SmoothL1Loss(LossBase):
    """The absolute error, which is quadratic below `beta`."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = ArgumentValidator(self).check_number("beta", beta, "(0, inf)")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.smooth_l1_loss, logits, labels, self.beta, self.reduction)


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Cross-entropy against rows of probabilities or, if `sparse`, class indices."""

    softmax_cross_entropy = declare_operator(ops.SoftmaxCrossEntropyWithLogits)
    sparse_softmax_cross_entropy = declare_operator(ops.SparseSoftmaxCrossEntropyWithLogits)
    one_hot = declare_operator(ops.OneHot)
    on_value, off_value = declare_operator(Tensor, 1.0), declare_operator(Tensor, 0.0)

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = ArgumentValidator(self).check_bool("sparse", sparse)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        operation = F.sparse_softmax_cross_entropy if self.sparse else F.softmax_cross_entropy
        return apply_operation(
            F.reduce_loss, apply_operation(operation, logits, labels), self.reduction
        )


class NLLLoss(LossBase):
    """The negative log-likelihood of log-probabilities shaped [N, C, ...]."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.ignore_index = ArgumentValidator(self).check_int("ignore_index", ignore_index)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(
            F.nll_loss, logits, labels, self.weight, self.ignore_index, self.reduction
        )


class CrossEntropyLoss(LossBase):
    """Cross-entropy of logits shaped [N, C, ...] against class indices or probabilities."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.ignore_index = ArgumentValidator(self).check_int("ignore_index", ignore_index)
        self.label_smoothing = ArgumentValidator(self).check_number(
            "label_smoothing", label_smoothing, "[0, 1]"
        )

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        options = (self.ignore_index, self.reduction, self.label_smoothing)
        return apply_operation(F.cross_entropy, logits, labels, self.weight, *options)


class BCEWithLogitsLoss(LossBase):
    """The cross-entropy of sigmoid(logits)."""

    def __init__(
        self,
        reduction: str = "mean",
        weight: Tensor | None = None,
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        weights = (self.weight, self.pos_weight)
        return apply_operation(
            F.binary_cross_entropy_with_logits, input, target, *weights, self.reduction
        )


class BCELoss(LossBase):
    """The cross-entropy of probabilities."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.binary_cross_entropy, logits, labels, self.weight, self.reduction)


class SoftMarginLoss(LossBase):
    """log(1 + exp(−label·logit)), for labels of ±1."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.soft_margin_loss, logits, labels, self.reduction)


class KLDivLoss(Cell):
    """The Kullback–Leibler divergence. `logits` are log-probabilities, `labels` probabilities."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = ArgumentValidator(self).check_choice(
            "reduction", reduction, (*REDUCTIONS, "batchmean")
        )

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return apply_operation(F.kl_div, logits, labels, self.reduction)
