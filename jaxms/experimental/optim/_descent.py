"""SGD and the optimizers without Adam's moments. With `maximize`, they ascend the gradient."""

from collections.abc import Iterable
from typing import Any, ClassVar

from jaxms.core.tensor import Tensor
from jaxms.experimental.optim._base import Group, Groups, RuleOptimizer, StateFields
from jaxms.functional import _update_rules as rules
from jaxms.validation import ArgumentValidator


class SGD(RuleOptimizer):
    """`optim.sgd`: gradient descent with optional momentum and dampening."""

    _rule = rules.step_sgd
    _state_fields: ClassVar[StateFields] = {"accum": ("accum", 0.0), "stat": ("stat", 1.0)}
    _counter_name: ClassVar[str | None] = None

    def __init__(
        self,
        params: Groups,
        lr: float | Tensor,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, **defaults, weight_decay=weight_decay, maximize=maximize)

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            expected = "False unless 'momentum' is positive and 'dampening' is 0"
            raise ArgumentValidator(self).make_error(ValueError, "nesterov", expected, True)

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        return {name: group[name] for name in ("momentum", "dampening", "nesterov")}


class ASGD(RuleOptimizer):
    """SGD with a decaying rate. `ax` holds the mean of the weights since step `t0`."""

    _rule = rules.step_asgd
    _state_fields: ClassVar[StateFields] = {
        "mu": ("mu", 1.0),
        "eta": ("eta", 0.0),
        "ax": ("ax", 0.0),
    }
    _scalar_fields = ("mu", "eta")

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0}
        super().__init__(params, **defaults, weight_decay=weight_decay, maximize=maximize)

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        return {name: group[name] for name in ("lambd", "alpha", "t0")} | {"step": step}


class Adadelta(RuleOptimizer):
    """Scales each gradient by the ratio of the root mean squares of updates and of gradients."""

    _rule = rules.step_adadelta
    _state_fields: ClassVar[StateFields] = {"e_g": ("accum", 0.0), "e_x": ("accum_update", 0.0)}
    _counter_name = None

    def __init__(
        self,
        params: Groups,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        return {"rho": group["rho"], "epsilon": group["eps"]}


class Adagrad(RuleOptimizer):
    """w −= lr/(1 + (step − 1)·lr_decay)·g/(√Σg² + eps)."""

    _rule = rules.step_adagrad
    _state_fields: ClassVar[StateFields] = {"accum": ("accum", 0.0)}

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        super().__init__(
            params,
            **defaults,
            initial_accumulator_value=initial_accumulator_value,
            maximize=maximize,
        )

    def _get_initial_value(self, group: Group, field: str) -> float:
        return group["initial_accumulator_value"]

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        learning_rate = group["lr"] / (1 + (step.float() - 1) * group["lr_decay"])
        return {"learning_rate": learning_rate, "epsilon": group["eps"]}


class RMSprop(RuleOptimizer):
    """Divides each gradient by its root mean square plus `eps`; `centered` uses its deviation."""

    _rule = rules.step_rmsprop_with_outer_epsilon
    _state_fields: ClassVar[StateFields] = {
        "mu": ("mean_grad", 0.0),
        "nu": ("mean_square", 0.0),
        "trace": ("moment", 0.0),
    }
    _counter_name = None

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(
            params, **defaults, momentum=momentum, centered=centered, maximize=maximize
        )

    def _get_used_fields(self, group: Group) -> Iterable[str]:
        return ["nu", *["mu"] * group["centered"], *["trace"] * (group["momentum"] > 0)]

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        options = {name: group[name] for name in ("momentum", "centered")}
        return options | {"decay": group["alpha"], "epsilon": group["eps"]}


class Rprop(RuleOptimizer):
    """Steps by the gradient's sign. A step size grows while that is stable, and else shrinks."""

    _rule = rules.step_rprop
    _state_fields: ClassVar[StateFields] = {"prev": ("prev", 0.0), "step_size": ("step_size", 0.0)}

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, etas=etas, step_sizes=step_sizes, maximize=maximize)

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        ArgumentValidator(self).check_number("etas[0]", group["etas"][0], "(0, 1)")
        ArgumentValidator(self).check_number("etas[1]", group["etas"][1], "(1, inf)")

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        names = ("eta_minus", "eta_plus", "min_step_size", "max_step_size", "step")
        return dict(zip(names, (*group["etas"], *group["step_sizes"], step), strict=True))
