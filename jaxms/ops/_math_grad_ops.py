"""The grad operators of mathematical functions, for direct calls."""

from collections.abc import Callable, Sequence

from jax import Array

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.transforms.autodiff import vjp
from jaxms.ops._primitive import Primitive

__all__ = [
    "ACosGrad", "AbsGrad", "AcoshGrad", "AsinGrad", "AsinhGrad", "AtanGrad", "InvGrad",
    "LogitGrad", "MaximumGrad", "MinimumGrad", "MvlgammaGrad", "PdistGrad", "ReciprocalGrad",
    "RsqrtGrad", "SqrtGrad",
]  # fmt: skip


def _pull_back(
    operation: Callable[..., Array], cotangent: Tensor, inputs: Sequence[Tensor], *arguments: object
) -> tuple[Tensor, ...]:
    """Return the gradients of `operation(*inputs, *arguments)` for `inputs`."""
    return vjp(lambda *x: apply_operation(operation, *x, *arguments), *inputs)[1](cotangent)


class AbsGrad(Primitive):
    """The gradient of Abs, from its input."""

    def __call__(self, x: Tensor, dout: Tensor) -> Tensor:
        return dout * x.sign()


class ACosGrad(Primitive):
    """The gradient of ACos, from its input."""

    def __call__(self, x: Tensor, dout: Tensor) -> Tensor:
        return _pull_back(F.acos, dout, [x])[0]


class AsinGrad(Primitive):
    """The gradient of Asin, from its input."""

    def __call__(self, x: Tensor, dout: Tensor) -> Tensor:
        return _pull_back(F.asin, dout, [x])[0]


class AtanGrad(Primitive):
    """The gradient of Atan, from its input."""

    def __call__(self, x: Tensor, dout: Tensor) -> Tensor:
        return _pull_back(F.atan, dout, [x])[0]


class AcoshGrad(Primitive):
    """The gradient of Acosh, from its output."""

    def __call__(self, out: Tensor, dout: Tensor) -> Tensor:
        return dout / out.sinh()


class AsinhGrad(Primitive):
    """The gradient of Asinh, from its output."""

    def __call__(self, out: Tensor, dout: Tensor) -> Tensor:
        return dout / out.cosh()


class InvGrad(Primitive):
    """The gradient of Inv, from its output."""

    def __call__(self, x: Tensor, grad: Tensor) -> Tensor:
        return -grad * x.conj().square()


class ReciprocalGrad(Primitive):
    """The gradient of Reciprocal, from its output."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return InvGrad()(y, dy)


class RsqrtGrad(Primitive):
    """The gradient of Rsqrt. Despite their names, the inputs are its output and the cotangent."""

    def __call__(self, y_backprop: Tensor, x: Tensor) -> Tensor:
        return (-0.5 * x * y_backprop.conj() ** 3).to(x.dtype)


class SqrtGrad(Primitive):
    """The gradient of Sqrt. Despite their names, the inputs are its output and the cotangent."""

    def __call__(self, dy: Tensor, y: Tensor) -> Tensor:
        return 0.5 * y / dy.conj()


class LogitGrad(Primitive):
    """The gradient of Logit, from its input."""

    def __init__(self, eps: float = -1.0) -> None:
        self.eps = self._validator.check_number("eps", eps)

    def __call__(self, grad: Tensor, input: Tensor) -> Tensor:
        return _pull_back(F.logit, grad, [input], self.eps)[0]


class MvlgammaGrad(Primitive):
    """The gradient of Mvlgamma, from its input."""

    def __init__(self, p: int) -> None:
        self.p = self._validator.check_int("p", p, 1)

    def __call__(self, y_grad: Tensor, x: Tensor) -> Tensor:
        return _pull_back(F.mvlgamma, y_grad, [x], self.p)[0]


class PdistGrad(Primitive):
    """The gradient of Pdist. The distances `pdist` are not used."""

    def __init__(self, p: float = 2.0) -> None:
        self.p = self._validator.check_number("p", p, "[0, inf]")

    def __call__(self, y_grad: Tensor, x: Tensor, pdist: Tensor) -> Tensor:
        return _pull_back(F.pdist, y_grad, [x], self.p)[0]


class _ExtremumGrad(Primitive):
    def __init__(self, grad_x: bool = True, grad_y: bool = True) -> None:
        self.grad_x = self._validator.check_bool("grad_x", grad_x)
        self.grad_y = self._validator.check_bool("grad_y", grad_y)

    def _compute_gradients(self, x: Tensor, y: Tensor, cotangent: Tensor) -> tuple[Tensor, Tensor]:
        dtype = x.dtype if x.is_floating_point() else dtypes.float64
        dx, dy = _pull_back(type(self)._operation, cotangent.to(dtype), [x.to(dtype), y.to(dtype)])
        return (dx * self.grad_x).to(x.dtype), (dy * self.grad_y).to(y.dtype)


class MaximumGrad(_ExtremumGrad, operation=F.maximum):
    """The gradients of Maximum. One whose attribute is False is 0."""

    def __call__(self, x: Tensor, y: Tensor, grads: Tensor) -> tuple[Tensor, Tensor]:
        return self._compute_gradients(x, y, grads)


class MinimumGrad(_ExtremumGrad, operation=F.minimum):
    """The gradients of Minimum. One whose attribute is False is 0."""

    def __call__(self, x1: Tensor, x2: Tensor, grads: Tensor) -> tuple[Tensor, Tensor]:
        return self._compute_gradients(x1, x2, grads)
