"""Loss layers with a margin."""

from collections.abc import Callable

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.nn._losses.losses import LossBase
from jaxms.validation import ArgumentValidator


class CosineEmbeddingLoss(LossBase):
    """1 − cos for rows with a label of 1, and max(cos − margin, 0) for −1."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = ArgumentValidator(self).check_number("margin", margin, "[-1, 1]")

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:  # type: ignore[override]
        return ops.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class HingeEmbeddingLoss(LossBase):
    """x where the label is 1, and max(margin − x, 0) where it is −1."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = ArgumentValidator(self).check_number("margin", margin)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MarginRankingLoss(LossBase):
    """max(margin − target·(input1 − input2), 0)."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = ArgumentValidator(self).check_number("margin", margin)

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        return ops.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class MultilabelMarginLoss(LossBase):
    """The hinge loss of each row's labels, which end at a −1, against its other classes."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_margin_loss(x, target, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    """The binary cross-entropy of sigmoid(x), averaged over the classes."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class MultiMarginLoss(LossBase):
    """The hinge loss of each row's label. The constructor's `weight` overrides the call's."""

    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.multi_margin_loss, self.weight = ops.MultiMarginLoss(p, margin, reduction), weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return self.multi_margin_loss(x, target, weight if self.weight is None else self.weight)


class TripletMarginLoss(LossBase):
    """max(d(x, positive) − d(x, negative) + margin, 0), with the p-norm as d.

    A constructor's `margin` other than 1 overrides the call's.
    """

    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Tensor | float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, swap, eps, margin

    def construct(  # type: ignore[override]
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float = 1.0
    ) -> Tensor:
        if isinstance(self.margin, Tensor):
            margin = ops.where(self.margin == 1, margin, self.margin)
        elif self.margin != 1:
            margin = self.margin
        options = (self.p, self.eps, self.swap, self.reduction)
        return ops.triplet_margin_loss(x, positive, negative, margin, *options)


class TripletMarginWithDistanceLoss(LossBase):
    """TripletMarginLoss with any `distance_function`, by default the Euclidean one along axis 1."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.distance_function = (
            _compute_distance if distance_function is None else distance_function
        )
        self.swap = ArgumentValidator(self).check_bool("swap", swap)
        self.margin = ArgumentValidator(self).check_number("margin", margin)

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:  # type: ignore[override]
        negative_distance = self.distance_function(x, negative)
        if self.swap:
            negative_distance = negative_distance.minimum(
                self.distance_function(positive, negative)
            )
        difference = self.distance_function(x, positive) - negative_distance
        return self.get_loss(ops.maximum(difference + self.margin, 0))


def _compute_distance(a: Tensor, b: Tensor) -> Tensor:
    return ops.LpNorm(axis=1)(a - b)
