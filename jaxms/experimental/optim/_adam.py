"""Adam and its variants. With `maximize`, an optimizer ascends the gradient."""

from collections.abc import Iterable
from typing import Any, ClassVar

from jaxms.experimental.optim._base import Group, Groups, RuleOptimizer, StateFields
from jaxms.functional import _update_rules as rules

_MOMENTS = {"mu": ("exp_avg", 0.0), "nu": ("exp_avg_sq", 0.0)}


class _MomentOptimizer(RuleOptimizer):
    _state_fields: ClassVar[StateFields] = _MOMENTS

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        return {"beta1": beta1, "beta2": beta2, "epsilon": group["eps"], "step": step}


class AdamW(_MomentOptimizer):
    """Adam with decoupled weight decay. `eps` is added to the bias-corrected √v."""

    _rule: ClassVar[rules.Rule] = rules.step_adamw
    _has_decoupled_weight_decay = True
    _state_fields = _MOMENTS | {"nu_max": ("max_exp_avg_sq", 0.0)}
    _counter_name = "state_step"

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, **defaults, amsgrad=amsgrad, maximize=maximize)

    def _get_used_fields(self, group: Group) -> Iterable[str]:
        return self._state_fields if group["amsgrad"] else _MOMENTS


class Adam(AdamW):
    """`ops.Adam`, with weight decay added to the gradient. `eps` is added to the uncorrected √v."""

    _rule: ClassVar[rules.Rule] = rules.step_adam
    _has_decoupled_weight_decay = False

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        powers = {"beta1_power": beta1 ** step.float(), "beta2_power": beta2 ** step.float()}
        return {"beta1": beta1, "beta2": beta2, "epsilon": group["eps"], **powers}


class Adamax(RuleOptimizer):
    """Adam with the decayed maximum of |g| + eps in place of its root mean square."""

    _rule = rules.step_adamax
    _state_fields: ClassVar[StateFields] = {"mu": ("exp_avg", 0.0), "nu": ("exp_inf", 0.0)}

    def __init__(
        self,
        params: Groups,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        power, epsilon = beta1 ** step.float(), group["eps"]
        return {"beta1": beta1, "beta2": beta2, "beta1_power": power, "gradient_epsilon": epsilon}


class NAdam(_MomentOptimizer):
    """Adam with Nesterov momentum, whose decay rises to β₁ at the rate `momentum_decay`."""

    _rule = rules.step_nadam
    _state_fields = _MOMENTS | {"mu_product": ("mu_product", 1.0)}
    _scalar_fields = ("mu_product",)

    def __init__(
        self,
        params: Groups,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, **defaults, momentum_decay=momentum_decay)

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        return super()._get_options(group, step) | {"momentum_decay": group["momentum_decay"]}


class RAdam(_MomentOptimizer):
    """Rectified Adam: its first steps use the momentum alone, so it needs no warmup."""

    _rule = rules.step_radam

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
