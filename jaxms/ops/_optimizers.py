"""Operators that apply one step of an optimizer to a Parameter and its state, in place."""

from jaxms.core.tensor import Tensor
from jaxms.functional import _update_rules as rules
from jaxms.ops._optimizer_base import (
    LockingOptimizerPrimitive,
    NesterovOptimizerPrimitive,
    OptimizerPrimitive,
)
from jaxms.typing import Scalar

__all__ = [
    "ApplyAdaMax", "ApplyAdadelta", "ApplyAdagrad", "ApplyAdagradDA", "ApplyAdagradV2",
    "ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2", "ApplyAddSign", "ApplyCenteredRMSProp",
    "ApplyFtrl", "ApplyGradientDescent", "ApplyKerasMomentum", "ApplyPowerSign",
    "ApplyProximalAdagrad", "ApplyProximalGradientDescent", "ApplyRMSProp",
]  # fmt: skip


class ApplyGradientDescent(OptimizerPrimitive):
    """var −= alpha·delta."""

    def __call__(self, var: Tensor, alpha: Tensor | Scalar, delta: Tensor) -> Tensor:
        return self._update(rules.step_gradient_descent, var, delta, {}, learning_rate=alpha)[0]


class ApplyProximalGradientDescent(OptimizerPrimitive):
    """Gradient descent, then the proximal step of the L1 and L2 penalties."""

    def __call__(
        self,
        var: Tensor,
        alpha: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        delta: Tensor,
    ) -> Tensor:
        return self._update(
            rules.step_proximal_descent, var, delta, {}, learning_rate=alpha, l1=l1, l2=l2
        )[0]


class ApplyKerasMomentum(NesterovOptimizerPrimitive):
    """accum = momentum·accum − lr·grad, then var += accum."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        lr: Tensor | Scalar,
        grad: Tensor,
        momentum: Tensor | Scalar,
    ) -> tuple[Tensor, ...]:
        state = {"trace": accum}
        return self._update(
            rules.step_keras_momentum,
            var,
            grad,
            state,
            learning_rate=lr,
            momentum=momentum,
            use_nesterov=self.use_nesterov,
        )


class ApplyAdagrad(OptimizerPrimitive):
    """accum += grad², then var −= lr·grad/√accum."""

    def __init__(self, update_slots: bool = True) -> None:
        self.update_slots = self._validator.check_bool("update_slots", update_slots)

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Tensor | Scalar, grad: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(
            rules.step_adagrad, var, grad, state, learning_rate=lr, update_slots=self.update_slots
        )


class ApplyAdagradV2(OptimizerPrimitive):
    """accum += grad², then var −= lr·grad/(√accum + epsilon)."""

    def __init__(self, epsilon: float, update_slots: bool = True) -> None:
        self.epsilon = self._validator.check_number("epsilon", epsilon)
        self.update_slots = self._validator.check_bool("update_slots", update_slots)

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Tensor | Scalar, grad: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(
            rules.step_adagrad,
            var,
            grad,
            state,
            learning_rate=lr,
            epsilon=self.epsilon,
            update_slots=self.update_slots,
        )


class ApplyProximalAdagrad(LockingOptimizerPrimitive):
    """ApplyProximalGradientDescent with Adagrad's rate, lr/√accum."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        lr: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(rules.step_adagrad, var, grad, state, learning_rate=lr, l1=l1, l2=l2)


class ApplyAdagradDA(LockingOptimizerPrimitive):
    """Adagrad with regularized dual averaging."""

    def __call__(
        self,
        var: Tensor,
        gradient_accumulator: Tensor,
        gradient_squared_accumulator: Tensor,
        grad: Tensor,
        lr: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        global_step: Tensor | Scalar,
    ) -> Tensor:
        state = {"total": gradient_accumulator, "squares": gradient_squared_accumulator}
        return self._update(
            rules.step_adagrad_dual_averaging,
            var,
            grad,
            state,
            learning_rate=lr,
            l1=l1,
            l2=l2,
            step=global_step,
        )[0]


class ApplyAdadelta(OptimizerPrimitive):
    """One step of Adadelta."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: Tensor | Scalar,
        rho: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"e_g": accum, "e_x": accum_update}
        return self._update(
            rules.step_adadelta, var, grad, state, learning_rate=lr, rho=rho, epsilon=epsilon
        )


class ApplyAdaMax(OptimizerPrimitive):
    """One step of AdaMax. `beta1_power` is β₁ᵗ of this step."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m, "nu": v}
        return self._update(
            rules.step_adamax,
            var,
            grad,
            state,
            learning_rate=lr,
            beta1=beta1,
            beta2=beta2,
            beta1_power=beta1_power,
            epsilon=epsilon,
        )


class ApplyAdamWithAmsgrad(OptimizerPrimitive):
    """Adam with the running maximum `vhat` of `v`. The decays are attributes."""

    def __init__(
        self,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        use_locking: bool = False,
    ) -> None:
        self.beta1 = self._validator.check_number("beta1", beta1)
        self.beta2 = self._validator.check_number("beta2", beta2)
        self.epsilon = self._validator.check_number("epsilon", epsilon)
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: Tensor | Scalar,
        beta2_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m, "nu": v, "nu_max": vhat}
        return self._update(
            rules.step_adam,
            var,
            grad,
            state,
            learning_rate=lr,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            beta1_power=beta1_power,
            beta2_power=beta2_power,
        )


class ApplyAdamWithAmsgradV2(LockingOptimizerPrimitive):
    """Adam with the running maximum `vhat` of `v`."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: Tensor | Scalar,
        beta2_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m, "nu": v, "nu_max": vhat}
        return self._update(
            rules.step_adam,
            var,
            grad,
            state,
            learning_rate=lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            beta1_power=beta1_power,
            beta2_power=beta2_power,
        )


class ApplyAddSign(OptimizerPrimitive):
    """var −= lr·(alpha + sign_decay·sign(grad)·sign(m))·grad, with m the mean gradient."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        lr: Tensor | Scalar,
        alpha: Tensor | Scalar,
        sign_decay: Tensor | Scalar,
        beta: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m}
        return self._update(
            rules.step_sign_descent,
            var,
            grad,
            state,
            learning_rate=lr,
            sign_decay=sign_decay,
            beta=beta,
            alpha=alpha,
        )


class ApplyPowerSign(OptimizerPrimitive):
    """var −= lr·exp(logbase·sign_decay·sign(grad)·sign(m))·grad, with m the mean gradient."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        lr: Tensor | Scalar,
        logbase: Tensor | Scalar,
        sign_decay: Tensor | Scalar,
        beta: Tensor | Scalar,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m}
        return self._update(
            rules.step_sign_descent,
            var,
            grad,
            state,
            learning_rate=lr,
            sign_decay=sign_decay,
            beta=beta,
            logbase=logbase,
        )


class ApplyRMSProp(LockingOptimizerPrimitive):
    """One step of `optim.rmsprop`."""

    def __call__(
        self,
        var: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        learning_rate: Tensor | Scalar,
        grad: Tensor,
        decay: Tensor | Scalar,
        momentum: Tensor | Scalar,
        epsilon: Tensor | Scalar,
    ) -> Tensor:
        state = {"nu": mean_square, "trace": moment}
        return self._update(
            rules.step_rmsprop,
            var,
            grad,
            state,
            learning_rate=learning_rate,
            decay=decay,
            momentum=momentum,
            epsilon=epsilon,
        )[0]


class ApplyCenteredRMSProp(LockingOptimizerPrimitive):
    """One step of `optim.rmsprop` with `centered`."""

    def __call__(
        self,
        var: Tensor,
        mean_gradient: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        grad: Tensor,
        learning_rate: Tensor | Scalar,
        decay: Tensor | Scalar,
        momentum: Tensor | Scalar,
        epsilon: Tensor | Scalar,
    ) -> Tensor:
        state = {"mu": mean_gradient, "nu": mean_square, "trace": moment}
        return self._update(
            rules.step_rmsprop,
            var,
            grad,
            state,
            learning_rate=learning_rate,
            decay=decay,
            momentum=momentum,
            epsilon=epsilon,
            centered=True,
        )[0]


class ApplyFtrl(LockingOptimizerPrimitive):
    """One step of `optim.ftrl`."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        linear: Tensor,
        grad: Tensor,
        lr: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        lr_power: Tensor | Scalar,
    ) -> Tensor:
        state = {"accum": accum, "linear": linear}
        return self._update(
            rules.step_ftrl, var, grad, state, learning_rate=lr, l1=l1, l2=l2, lr_power=lr_power
        )[0]
