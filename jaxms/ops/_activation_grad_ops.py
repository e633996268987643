"""The grad operators of activations, losses and normalizations that JAX differentiates."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops import _activations, _losses, _margin_losses, _normalization, _rectifiers
from jaxms.ops._primitive import Primitive
from jaxms.ops._pullback import pull_back
from jaxms.typing import IntOrInts

__all__ = [
    "BinaryCrossEntropyGrad", "EluGrad", "GluGrad", "HShrinkGrad", "HSigmoidGrad", "HSwishGrad",
    "KLDivLossGrad", "L2NormalizeGrad", "LRNGrad", "NLLLossGrad", "SiLUGrad",
    "SigmoidCrossEntropyWithLogitsGrad", "SmoothL1LossGrad", "SoftMarginLossGrad", "SoftShrinkGrad",
    "SoftmaxBackward",
]  # fmt: skip


class EluGrad(Primitive):
    """The gradient of Elu with an alpha of 1, from its output."""

    def __call__(self, dout: Tensor, out: Tensor) -> Tensor:
        return apply_operation(F.select, out < 0, dout * (out + 1), dout)


class GluGrad(Primitive):
    """The gradient of GLU, from its input."""

    def __init__(self, axis: int) -> None:
        self.forward = _rectifiers.GLU(axis)

    def __call__(self, grads: Tensor, x: Tensor) -> Tensor:
        return pull_back(self, self.forward, grads, x)[0]


class HShrinkGrad(Primitive):
    """The gradient of HShrink, from its input."""

    def __init__(self, lambd: float = 0.5) -> None:
        self.forward = _rectifiers.HShrink(lambd)

    def __call__(self, gradients: Tensor, features: Tensor) -> Tensor:
        return pull_back(self, self.forward, gradients, features)[0]


class SoftShrinkGrad(Primitive):
    """The gradient of SoftShrink, from its input."""

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = self._validator.check_number("lambd", lambd)

    def __call__(self, input_grad: Tensor, input_x: Tensor) -> Tensor:
        return apply_operation(F.select, abs(input_x) > self.lambd, input_grad, 0)


class HSigmoidGrad(Primitive):
    """The gradient of HSigmoid, from its input."""

    def __call__(self, grads: Tensor, input_x: Tensor) -> Tensor:
        return pull_back(self, _activations.hardsigmoid, grads, input_x)[0]


class HSwishGrad(Primitive):
    """The gradient of HSwish, from its input."""

    def __call__(self, y_grad: Tensor, x: Tensor) -> Tensor:
        return pull_back(self, _activations.hardswish, y_grad, x)[0]


class SiLUGrad(Primitive):
    """The gradient of SiLU, from its input."""

    def __call__(self, dout: Tensor, x: Tensor) -> Tensor:
        return pull_back(self, _activations.silu, dout, x)[0]


class SoftmaxBackward(Primitive):
    """The gradient of Softmax along `dim`, from its output."""

    def __call__(self, dout: Tensor, out: Tensor, dim: int = -1) -> Tensor:
        return apply_operation(F.softmax_grad, out, dout, dim)


class BinaryCrossEntropyGrad(Primitive):
    """The gradient of BinaryCrossEntropy for the probabilities `input`."""

    def __init__(self, reduction: str = "mean") -> None:
        self.forward = _losses.BinaryCrossEntropy(reduction)

    def __call__(
        self, input: Tensor, target: Tensor, grad_output: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        return pull_back(self, lambda x: self.forward(x, target, weight), grad_output, input)[0]


class KLDivLossGrad(Primitive):
    """The gradient of KLDivLoss for the log-probabilities."""

    def __init__(self, reduction: str = "mean") -> None:
        self.forward = _losses.KLDivLoss(reduction)

    def __call__(self, dout: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        return pull_back(self, lambda x: self.forward(x, labels), dout, logits)[0]


class NLLLossGrad(Primitive):
    """The gradient of NLLLoss for the log-probabilities. A mean divides by `total_weight`."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        self.is_mean = reduction == "mean"
        self.forward = _losses.NLLLoss("sum" if self.is_mean else reduction, ignore_index)

    def __call__(
        self,
        logits: Tensor,
        loss_grad: Tensor,
        labels: Tensor,
        weight: Tensor,
        total_weight: Tensor,
    ) -> Tensor:
        cotangent = loss_grad / total_weight if self.is_mean else loss_grad
        return pull_back(self, lambda x: self.forward(x, labels, weight)[0], cotangent, logits)[0]


class SigmoidCrossEntropyWithLogitsGrad(Primitive):
    """The gradient of SigmoidCrossEntropyWithLogits for the logits `x`."""

    def __call__(self, x: Tensor, y: Tensor, dout: Tensor) -> Tensor:
        return (_activations.sigmoid(x) - y) * dout


class SmoothL1LossGrad(Primitive):
    """The gradient of SmoothL1Loss for the prediction."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        self.forward = _losses.SmoothL1Loss(beta, reduction)

    def __call__(self, prediction: Tensor, target: Tensor, dout: Tensor) -> Tensor:
        return pull_back(self, lambda x: self.forward(x, target), dout, prediction)[0]


class SoftMarginLossGrad(Primitive):
    """The gradient of SoftMarginLoss for the prediction."""

    def __init__(self, reduction: str = "mean") -> None:
        self.forward = _margin_losses.SoftMarginLoss(reduction)

    def __call__(self, predict: Tensor, label: Tensor, dout: Tensor) -> Tensor:
        return pull_back(self, lambda x: self.forward(x, label), dout, predict)[0]


class L2NormalizeGrad(Primitive):
    """The gradient of L2Normalize, from its input. The output `out` is not used."""

    def __init__(self, axis: IntOrInts = 0, epsilon: float = 1e-4) -> None:
        self.forward = _normalization.L2Normalize(axis, epsilon)

    def __call__(self, input_x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return pull_back(self, self.forward, dout, input_x)[0]


class LRNGrad(Primitive):
    """The gradient of LRN, from its input `x`. The output `y` is not used."""

    def __init__(
        self, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
    ) -> None:
        self.forward = _normalization.LRN(depth_radius, bias, alpha, beta)

    def __call__(self, grads: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return pull_back(self, self.forward, grads, x)[0]
