"""Optimizer operators that also scale, decay or measure the gradient."""

from collections.abc import Sequence

from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.functional import _update_rules as rules
from jaxms.functional._update_operations import scale_gradient_by_lars
from jaxms.ops._creation import zeros_like
from jaxms.ops._optimizer_base import (
    LockingOptimizerPrimitive,
    NesterovOptimizerPrimitive,
    OptimizerPrimitive,
    compute_updates,
    write_updates,
)
from jaxms.ops._primitive import Primitive
from jaxms.typing import Scalar

__all__ = [
    "SGD", "AdamNoUpdateParam", "FusedAdaFactor", "FusedAdaFactorWithGlobalNorm",
    "FusedCastAdamWeightDecay", "LARSUpdate", "SquareSumAll",
]  # fmt: skip


class SGD(OptimizerPrimitive):
    """One in-place step of `optim.sgd`, with weight decay. `stat` is 1 until the first step."""

    def __init__(
        self, dampening: float = 0.0, weight_decay: float = 0.0, nesterov: bool = False
    ) -> None:
        self.dampening = self._validator.check_number("dampening", dampening)
        self.weight_decay = self._validator.check_number("weight_decay", weight_decay)
        self.nesterov = self._validator.check_bool("nesterov", nesterov)
        if nesterov:
            self._validator.check_equal("dampening", dampening, 0)

    def __call__(
        self,
        parameters: Tensor,
        gradient: Tensor,
        learning_rate: Tensor | Scalar,
        accum: Tensor,
        momentum: Tensor | Scalar,
        stat: Tensor,
    ) -> Tensor:
        return self._update(
            rules.step_sgd,
            parameters,
            gradient + self.weight_decay * parameters if self.weight_decay else gradient,
            {"accum": accum, "stat": stat},
            learning_rate=learning_rate,
            momentum=momentum,
            dampening=self.dampening,
            nesterov=self.nesterov,
        )[0]


class AdamNoUpdateParam(NesterovOptimizerPrimitive):
    """Updates Adam's moments in place, and returns the change of the weight."""

    def __call__(
        self,
        m: Tensor,
        v: Tensor,
        beta1_power: Tensor | Scalar,
        beta2_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        gradient: Tensor,
    ) -> Tensor:
        return self._update(
            rules.step_adam,
            zeros_like(gradient),
            gradient,
            {"mu": m, "nu": v},
            learning_rate=lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            beta1_power=beta1_power,
            beta2_power=beta2_power,
            use_nesterov=self.use_nesterov,
        )[0]


def _divide_by_norm(gradient: Tensor, global_norm: Tensor | Scalar) -> Tensor:
    """Return the gradient over `global_norm` in float32, or unchanged if that is about zero."""
    norm = Tensor(global_norm).float().reshape(())
    return gradient.float() / norm.masked_fill(norm < 1e-10, 1.0)


class FusedCastAdamWeightDecay(LockingOptimizerPrimitive):
    """AdamWeightDecay on a gradient of any float dtype, divided by `global_norm`."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        decay: Tensor | Scalar,
        gradient: Tensor,
        global_norm: Tensor | Scalar = 1.0,
    ) -> tuple[Tensor, ...]:
        return self._update(
            rules.step_adam_weight_decay,
            var,
            _divide_by_norm(gradient, global_norm),
            {"mu": m, "nu": v},
            learning_rate=lr,
            beta1=beta1,
            beta2=beta2,
            eps=epsilon,
            weight_decay=decay,
        )


class FusedAdaFactor(OptimizerPrimitive):
    """One in-place step of Adafactor. `epsilon` is (that of grad², the smallest weight scale)."""

    def __init__(
        self,
        enable_scale_parameter: bool = False,
        enable_first_moment: bool = False,
        enable_weight_decay: bool = False,
    ) -> None:
        check_bool = self._validator.check_bool
        self.enable_scale_parameter = check_bool("enable_scale_parameter", enable_scale_parameter)
        self.enable_first_moment = check_bool("enable_first_moment", enable_first_moment)
        self.enable_weight_decay = check_bool("enable_weight_decay", enable_weight_decay)

    def __call__(
        self,
        epsilon: Tensor | Sequence[Tensor | float],
        clip_threshold: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        weight_decay: Tensor | Scalar,
        learning_rate: Tensor | Scalar,
        gradient: Tensor,
        param: Tensor,
        exp_avg: Tensor,
        exp_avg_sq_row: Tensor,
        exp_avg_sq_col: Tensor,
        exp_avg_sq: Tensor,
        global_norm: Tensor | Scalar | None = None,
    ) -> Tensor:
        if param.dtype.dtype.kind == "c":
            raise self._validator.make_error(TypeError, "param", "real", param.dtype)
        state = {"rows": exp_avg_sq_row, "columns": exp_avg_sq_col, "nu": exp_avg_sq}
        if self.enable_first_moment:
            state["mu"] = exp_avg
        options = {
            "learning_rate": learning_rate,
            "gradient_epsilon": epsilon[0],
            "min_scale": epsilon[1],
            "clip_threshold": clip_threshold,
            "beta1": beta1,
            "beta2": beta2,
            "weight_decay": weight_decay if self.enable_weight_decay else 0,
            "scale_parameter": self.enable_scale_parameter,
        }
        gradient = gradient if global_norm is None else _divide_by_norm(gradient, global_norm)
        options = self._convert_options(param, options)
        return write_updates(
            compute_updates(self.name, rules.step_adafactor, [param], [gradient], [state], options)
        )[0]


class FusedAdaFactorWithGlobalNorm(FusedAdaFactor):
    """FusedAdaFactor on the gradient divided by its last input, `global_norm`."""


class SquareSumAll(Primitive):
    """The sum of the squares of `x`, and that of `y`."""

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if x.shape != y.shape:
            raise self._validator.make_error(ValueError, "y", f"of shape {x.shape}", y.shape)
        return x.square().sum(), y.square().sum()


class LARSUpdate(Primitive):
    """The gradient with weight decay, times LARS's trust ratio.

    `norm_weight` and `norm_gradient` are sums of squares. With `use_clip`, the ratio is divided by
    `learning_rate` and limited to 1.
    """

    def __init__(
        self, epsilon: float = 1e-5, hyperpara: float = 0.001, use_clip: bool = False
    ) -> None:
        self.epsilon = self._validator.check_number("epsilon", epsilon)
        self.hyperpara = self._validator.check_number("hyperpara", hyperpara)
        self.use_clip = self._validator.check_bool("use_clip", use_clip)

    def __call__(
        self,
        weight: Tensor,
        gradient: Tensor,
        norm_weight: Tensor,
        norm_gradient: Tensor,
        weight_decay: Tensor | Scalar,
        learning_rate: Tensor | Scalar,
    ) -> Tensor:
        return apply_operation(
            scale_gradient_by_lars,
            weight,
            gradient,
            norm_weight,
            norm_gradient,
            weight_decay,
            learning_rate,
            self.epsilon,
            self.hyperpara,
            self.use_clip,
        )
