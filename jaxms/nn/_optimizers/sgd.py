"""Stochastic gradient descent and its averaged form."""

from typing import Any

from jaxms.core.variables.parameter import Parameter
from jaxms.functional import _update_rules as rules
from jaxms.nn._optimizers.base import make_scalar_state, make_state
from jaxms.nn._optimizers.rule_optimizer import RuleOptimizer
from jaxms.nn._typing import (
    LearningRate,
    ParameterGroups,
    WeightDecay,
)
from jaxms.validation import ArgumentValidator


class SGD(RuleOptimizer):
    """`optim.sgd`: gradient descent with optional momentum and dampening. See also `Optimizer`."""

    _rule = rules.step_sgd
    _option_names = ("momentum", "dampening", "nesterov")

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.momentum = Parameter(
            validator.check_number("momentum", momentum, "[0, inf)"), "momentum"
        )
        self.dampening = validator.check_number("dampening", dampening, "[0, inf)")
        self.nesterov = validator.check_bool("nesterov", nesterov)
        if nesterov and (momentum == 0 or dampening):
            raise validator.make_error(
                ValueError,
                "nesterov",
                "False unless 'momentum' is positive and 'dampening' is 0",
                True,
            )
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = make_state(self.parameters, "stat", 1.0)
        self._attribute_by_state_field = {"accum": "accum", "stat": "stat"}


class ASGD(RuleOptimizer):
    """SGD with a decaying rate. `ax` holds the mean of the weights since step `t0`."""

    _rule = rules.step_asgd
    _option_names = ("lambd", "alpha", "t0")

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        validator = ArgumentValidator(self)
        self.lambd = validator.check_number("lambd", lambd)
        self.alpha = validator.check_number("alpha", alpha)
        self.t0 = validator.check_number("t0", t0)
        self.mu = make_scalar_state(self.parameters, "mu_", 1.0)
        self.eta = make_scalar_state(self.parameters, "eta_", 0.0)
        self.ax = make_state(self.parameters, "ax_")
        self._attribute_by_state_field = {"mu": "mu", "eta": "eta", "ax": "ax"}

    def _get_options(self) -> dict[str, Any]:
        return super()._get_options() | {"step": self.global_step + 1}
