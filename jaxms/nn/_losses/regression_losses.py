"""Loss layers for real values and counts."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.nn._losses.losses import LossBase
from jaxms.validation import ArgumentValidator


class MAELoss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return ops.l1_loss(logits, label, self.reduction)


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return ops.sqrt(ops.mse_loss(logits, label))


class HuberLoss(LossBase):
    """e²/2 for errors e below `delta`, and delta·(e − delta/2) above."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = ArgumentValidator(self).check_number("delta", delta, "(0, inf)")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.huber_loss(logits, labels, self.reduction, self.delta)


class GaussianNLLLoss(LossBase):
    """The negative log-likelihood of `labels` for means `logits` and variances max(var, eps)."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full = ArgumentValidator(self).check_bool("full", full)
        self.eps = ArgumentValidator(self).check_number("eps", eps, "(0, inf)")

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:  # type: ignore[override]
        return ops.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(LossBase):
    """The negative log-likelihood of counts, for rates or, with `log_input`, their logarithms."""

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        options = (self.log_input, self.full, self.eps, self.reduction)
        return apply_operation(F.poisson_nll_loss, input, target, *options)
