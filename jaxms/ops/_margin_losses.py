"""Losses with a margin, and regression losses."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.functional.losses import REDUCTIONS
from jaxms.ops._primitive import Primitive
from jaxms.validation import ArgumentValidator

__all__ = [
    "MultiMarginLoss", "MultilabelMarginLoss", "SoftMarginLoss", "TripletMarginLoss",
    "cosine_embedding_loss", "gaussian_nll_loss", "hinge_embedding_loss", "huber_loss",
    "margin_ranking_loss", "multi_margin_loss", "multilabel_margin_loss",
    "multilabel_soft_margin_loss", "soft_margin_loss", "triplet_margin_loss",
]  # fmt: skip


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return 1 − cos for rows with a `target` of 1, and max(cos − margin, 0) for −1."""
    margin = ArgumentValidator("cosine_embedding_loss").check_number("margin", margin, "[-1, 1]")
    return apply_operation(F.cosine_embedding_loss, input1, input2, target, margin, reduction)


def gaussian_nll_loss(
    x: Tensor,
    target: Tensor,
    var: Tensor,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Return the negative log-likelihood of `target` for means x and variances max(var, eps)."""
    validator = ArgumentValidator("gaussian_nll_loss")
    options = (validator.check_bool("full", full), validator.check_number("eps", eps, "(0, inf)"))
    return apply_operation(F.gaussian_nll_loss, x, target, var, *options, reduction)


def hinge_embedding_loss(
    inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """Return x where the target is 1, and max(margin − x, 0) where it is −1."""
    margin = ArgumentValidator("hinge_embedding_loss").check_number("margin", margin)
    return apply_operation(F.hinge_embedding_loss, inputs, targets, margin, reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Return e²/2 for errors e below `delta`, and delta·(e − delta/2) above."""
    delta = ArgumentValidator("huber_loss").check_number("delta", delta, "(0, inf)")
    return apply_operation(F.huber_loss, input, target, delta, reduction)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return max(margin − target·(input1 − input2), 0)."""
    margin = ArgumentValidator("margin_ranking_loss").check_number("margin", margin)
    return apply_operation(F.margin_ranking_loss, input1, input2, target, margin, reduction)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the hinge loss, to the power `p`, of each row's label against its other classes."""
    return apply_operation(F.multi_margin_loss, input, target, weight, p, margin, reduction)


def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the hinge loss of each row's labels, which end at a −1, against its other classes."""
    return apply_operation(F.multilabel_margin_loss, input, target, reduction)[0]


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the binary cross-entropy of sigmoid(input), averaged over the classes."""
    return apply_operation(F.multilabel_soft_margin_loss, input, target, weight, reduction)


def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return log(1 + exp(−target·input))."""
    return apply_operation(F.soft_margin_loss, input, target, reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Tensor | float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return max(d(anchor, positive) − d(anchor, negative) + margin, 0), with the p-norm as d."""
    options = (margin, p, eps, swap, reduction)
    return apply_operation(F.triplet_margin_loss, anchor, positive, negative, *options)


class _ReducedLoss(Primitive):
    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = self._validator.check_choice("reduction", reduction, REDUCTIONS)


class MultilabelMarginLoss(_ReducedLoss):
    """`multilabel_margin_loss`, and a mask of the classes that are labels."""

    def __call__(self, x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.multilabel_margin_loss, x, target, self.reduction)


class MultiMarginLoss(_ReducedLoss):
    """The hinge loss, to the power `p`, of each row's label against its other classes."""

    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.p = int(self._validator.check_number("p", self._validator.check_int("p", p), "[1, 2]"))
        self.margin = self._validator.check_number("margin", margin)

    def __call__(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class SoftMarginLoss(_ReducedLoss):
    """log(1 + exp(−target·input))."""

    def __call__(self, input: Tensor, target: Tensor) -> Tensor:
        return soft_margin_loss(input, target, self.reduction)


class TripletMarginLoss(_ReducedLoss):
    """max(d(x, positive) − d(x, negative) + margin, 0), with the p-norm as d."""

    def __init__(
        self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.p = self._validator.check_int("p", p)
        self.swap = self._validator.check_bool("swap", swap)
        self.eps = self._validator.check_number("eps", eps)

    def __call__(self, x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor) -> Tensor:
        options = (self.p, self.eps, self.swap, self.reduction)
        return triplet_margin_loss(x, positive, negative, margin, *options)
