"""Optimizer operators whose gradient has only the rows `indices`.

A `SparseApply` operator updates a repeated index repeatedly, and a `FusedSparse` operator sums its
gradients first.
"""

from typing import ClassVar

from jaxms.core.tensor import Tensor
from jaxms.functional import _update_rules as rules
from jaxms.ops._optimizer_base import (
    LockingOptimizerPrimitive,
    NesterovOptimizerPrimitive,
    OptimizerPrimitive,
    RowMode,
)
from jaxms.typing import Scalar

__all__ = [
    "FusedSparseAdam", "FusedSparseFtrl", "FusedSparseLazyAdam", "FusedSparseProximalAdagrad",
    "SparseApplyAdadelta", "SparseApplyAdagrad", "SparseApplyAdagradDA", "SparseApplyAdagradV2",
    "SparseApplyCenteredRMSProp", "SparseApplyFtrl", "SparseApplyFtrlV2", "SparseApplyMomentum",
    "SparseApplyProximalAdagrad", "SparseApplyProximalGradientDescent", "SparseApplyRMSProp",
]  # fmt: skip


class SparseApplyProximalGradientDescent(LockingOptimizerPrimitive):
    """ApplyProximalGradientDescent on some rows."""

    def __call__(
        self,
        var: Tensor,
        alpha: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> Tensor:
        return self._update(
            rules.step_proximal_descent, var, grad, {}, indices, learning_rate=alpha, l1=l1, l2=l2
        )[0]


class SparseApplyMomentum(NesterovOptimizerPrimitive):
    """ApplyMomentum on some rows."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        lr: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
        momentum: Tensor | Scalar,
    ) -> Tensor:
        state = {"trace": accum}
        return self._update(
            rules.step_momentum,
            var,
            grad,
            state,
            indices,
            learning_rate=lr,
            momentum=momentum,
            use_nesterov=self.use_nesterov,
        )[0]


class SparseApplyAdagrad(OptimizerPrimitive):
    """ApplyAdagrad on some rows."""

    def __init__(self, lr: float, update_slots: bool = True, use_locking: bool = False) -> None:
        self.lr = self._validator.check_number("lr", lr)
        self.update_slots = self._validator.check_bool("update_slots", update_slots)
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self, var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(
            rules.step_adagrad,
            var,
            grad,
            state,
            indices,
            learning_rate=self.lr,
            update_slots=self.update_slots,
        )


class SparseApplyAdagradV2(OptimizerPrimitive):
    """ApplyAdagradV2 on some rows."""

    def __init__(
        self, lr: float, epsilon: float, use_locking: bool = False, update_slots: bool = True
    ) -> None:
        self.lr = self._validator.check_number("lr", lr)
        self.epsilon = self._validator.check_number("epsilon", epsilon)
        self.use_locking = self._validator.check_bool("use_locking", use_locking)
        self.update_slots = self._validator.check_bool("update_slots", update_slots)

    def __call__(
        self, var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(
            rules.step_adagrad,
            var,
            grad,
            state,
            indices,
            learning_rate=self.lr,
            epsilon=self.epsilon,
            update_slots=self.update_slots,
        )


class SparseApplyProximalAdagrad(LockingOptimizerPrimitive):
    """ApplyProximalAdagrad on some rows."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        lr: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum}
        return self._update(
            rules.step_adagrad, var, grad, state, indices, learning_rate=lr, l1=l1, l2=l2
        )


class SparseApplyAdagradDA(LockingOptimizerPrimitive):
    """ApplyAdagradDA on some rows."""

    def __call__(
        self,
        var: Tensor,
        grad_accum: Tensor,
        grad_square_accum: Tensor,
        grad: Tensor,
        indices: Tensor,
        lr: Tensor | Scalar,
        l1: Tensor | Scalar,
        l2: Tensor | Scalar,
        global_step: Tensor | Scalar,
    ) -> Tensor:
        state = {"total": grad_accum, "squares": grad_square_accum}
        return self._update(
            rules.step_adagrad_dual_averaging,
            var,
            grad,
            state,
            indices,
            learning_rate=lr,
            l1=l1,
            l2=l2,
            step=global_step,
        )[0]


class SparseApplyAdadelta(OptimizerPrimitive):
    """ApplyAdadelta on some rows."""

    def __init__(self, epsilon: float, use_locking: bool = False) -> None:
        self.epsilon = self._validator.check_number("epsilon", epsilon, "[0, inf)")
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: Tensor | Scalar,
        rho: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"e_g": accum, "e_x": accum_update}
        return self._update(
            rules.step_adadelta,
            var,
            grad,
            state,
            indices,
            learning_rate=lr,
            rho=rho,
            epsilon=self.epsilon,
        )


class SparseApplyRMSProp(OptimizerPrimitive):
    """ApplyRMSProp on some rows."""

    def __init__(
        self, rho: float, momentum: float, epsilon: float, use_locking: bool = False
    ) -> None:
        self.rho = self._validator.check_number("rho", rho, "[0, 1]")
        self.momentum = self._validator.check_number("momentum", momentum, "[0, inf)")
        self.epsilon = self._validator.check_number("epsilon", epsilon, "(0, inf)")
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self,
        var: Tensor,
        ms: Tensor,
        mom: Tensor,
        lr: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"nu": ms, "trace": mom}
        return self._update(
            rules.step_rmsprop,
            var,
            grad,
            state,
            indices,
            learning_rate=lr,
            decay=self.rho,
            momentum=self.momentum,
            epsilon=self.epsilon,
        )


class SparseApplyCenteredRMSProp(LockingOptimizerPrimitive):
    """ApplyCenteredRMSProp on some rows."""

    def __call__(
        self,
        var: Tensor,
        mg: Tensor,
        ms: Tensor,
        mom: Tensor,
        lr: Tensor | Scalar,
        rho: Tensor | Scalar,
        momentum: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> Tensor:
        state = {"mu": mg, "nu": ms, "trace": mom}
        return self._update(
            rules.step_rmsprop,
            var,
            grad,
            state,
            indices,
            learning_rate=lr,
            decay=rho,
            momentum=momentum,
            epsilon=epsilon,
            centered=True,
        )[0]


class SparseApplyFtrl(OptimizerPrimitive):
    """ApplyFtrl on some rows."""

    def __init__(
        self, lr: float, l1: float, l2: float, lr_power: float, use_locking: bool = False
    ) -> None:
        self.lr = self._validator.check_number("lr", lr, "(0, inf)")
        self.l1 = self._validator.check_number("l1", l1, "[0, inf)")
        self.l2 = self._validator.check_number("l2", l2, "[0, inf)")
        self.lr_power = self._validator.check_number("lr_power", lr_power, "(-inf, 0]")
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum, "linear": linear}
        return self._update(
            rules.step_ftrl,
            var,
            grad,
            state,
            indices,
            learning_rate=self.lr,
            l1=self.l1,
            l2=self.l2,
            lr_power=self.lr_power,
        )


class SparseApplyFtrlV2(OptimizerPrimitive):
    """SparseApplyFtrl with the penalty `l2_shrinkage` on the weights' magnitude."""

    def __init__(
        self,
        lr: float,
        l1: float,
        l2: float,
        l2_shrinkage: float,
        lr_power: float,
        use_locking: bool = False,
    ) -> None:
        self.lr = self._validator.check_number("lr", lr, "(0, inf)")
        self.l1 = self._validator.check_number("l1", l1, "[0, inf)")
        self.l2 = self._validator.check_number("l2", l2, "[0, inf)")
        self.l2_shrinkage = self._validator.check_number("l2_shrinkage", l2_shrinkage)
        self.lr_power = self._validator.check_number("lr_power", lr_power, "(-inf, 0]")
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(
        self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor
    ) -> tuple[Tensor, ...]:
        state = {"accum": accum, "linear": linear}
        return self._update(
            rules.step_ftrl,
            var,
            grad,
            state,
            indices,
            learning_rate=self.lr,
            l1=self.l1,
            l2=self.l2,
            lr_power=self.lr_power,
            l2_shrinkage=self.l2_shrinkage,
        )


class FusedSparseLazyAdam(NesterovOptimizerPrimitive):
    """Adam on some rows."""

    _row_mode: ClassVar[RowMode] = "summed"

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Tensor | Scalar,
        beta2_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        gradient: Tensor,
        indices: Tensor,
    ) -> tuple[Tensor, ...]:
        state = {"mu": m, "nu": v}
        return self._update(
            rules.step_adam,
            var,
            gradient,
            state,
            indices,
            learning_rate=lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            beta1_power=beta1_power,
            beta2_power=beta2_power,
            use_nesterov=self.use_nesterov,
        )


class FusedSparseAdam(FusedSparseLazyAdam):
    """Adam on all rows. Those that are not in `indices` have a gradient of zero."""

    _row_mode = "dense"


class FusedSparseFtrl(SparseApplyFtrl):
    """SparseApplyFtrl with the gradients of a repeated index summed."""

    _row_mode = "summed"


class FusedSparseProximalAdagrad(SparseApplyProximalAdagrad):
    """SparseApplyProximalAdagrad with the gradients of a repeated index summed."""

    _row_mode = "summed"
