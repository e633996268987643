"""The Adam family: optimizers that estimate the gradient's first and second moments."""

from typing import Any

import numpy as np

import jaxms_optim as optim
from jaxms import ops
from jaxms.core.variables.parameter import Parameter
from jaxms.functional import _update_rules as rules
from jaxms.nn._optimizers.rule_optimizer import RuleOptimizer
from jaxms.nn._typing import (
    LearningRate,
    ParameterGroups,
    WeightDecay,
)
from jaxms.validation import ArgumentValidator


class AdamBase(RuleOptimizer):
    def _init_moments(self, beta1: float, beta2: float, eps: float, *prefixes: str) -> None:
        validator = ArgumentValidator(self)
        self.beta1 = validator.check_number("beta1", beta1, "(0, 1)")
        self.beta2 = validator.check_number("beta2", beta2, "(0, 1)")
        self.eps = validator.check_number("eps", eps, "(0, inf)")
        self.moments1, self.moments2 = (self.parameters.clone(name, "zeros") for name in prefixes)
        self._attribute_by_state_field = {"mu": "moments1", "nu": "moments2"}


class Adam(AdamBase):
    """`optim.adam`, with weight decay added to the gradient. See also `Optimizer`.

    With `use_lazy`, the unused rows of an EmbeddingLookup with `sparse` keep their values and
    moments. `use_locking` and `use_offload` are hints.
    """

    _rule = rules.make_optax_rule(optim.adam)
    _option_names = ("beta1", "beta2", "eps", "use_nesterov", "use_amsgrad")

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        *,
        use_lazy: bool = False,
        use_offload: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.use_lazy = validator.check_bool("use_lazy", use_lazy)
        self.use_nesterov = validator.check_bool("use_nesterov", use_nesterov)
        self.use_amsgrad = validator.check_bool("use_amsgrad", use_amsgrad)
        self.beta1_power = Parameter(1.0, "beta1_power")
        self.beta2_power = Parameter(1.0, "beta2_power")
        self._init_moments(beta1, beta2, eps, "moment1", "moment2")
        self.moment1, self.moment2 = self.moments1, self.moments2
        self._attribute_by_state_field |= {
            "beta1_power": "beta1_power",
            "beta2_power": "beta2_power",
        }
        if use_amsgrad:
            self.vhat = self.parameters.clone("vhat", "zeros")
            self._attribute_by_state_field["nu_max"] = "vhat"


class AdamOffload(Adam):
    """Adam. In MindSpore, its moments are kept on the host."""

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        options = (use_locking, use_nesterov, weight_decay, loss_scale)
        super().__init__(params, learning_rate, beta1, beta2, eps, *options, use_lazy=self.use_lazy)
        for power in (self.beta1_power, self.beta2_power):
            power.set_data(power.reshape(1))


class LazyAdam(AdamOffload):
    """Adam with `use_lazy`."""

    use_lazy = True


class AdamWeightDecay(AdamBase):
    """`optim.adam_weight_decay`: decoupled decay, and no bias correction."""

    _rule = rules.step_adam_weight_decay
    _option_names = ("beta1", "beta2", "eps")
    _has_decoupled_weight_decay = True

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self._init_moments(beta1, beta2, eps, "adam_m", "adam_v")


class Lamb(AdamBase):
    """`optim.lamb`: Adam's step, scaled to the norm of each weight."""

    _rule = rules.step_lamb
    _option_names = ("beta1", "beta2", "eps")
    _has_decoupled_weight_decay = True

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self._init_moments(beta1, beta2, eps, "lamb_m", "lamb_v")
        self._attribute_by_state_field["count"] = "global_step"


class AdaMax(AdamBase):
    """Adam with the decayed maximum of |g| in place of its root mean square."""

    _rule = rules.step_adamax

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1_power = Parameter(np.ones(1, np.float32), "beta1_power")
        self._init_moments(beta1, beta2, eps, "moment1", "moment2")
        self.moment1, self.moment2 = self.moments1, self.moments2

    def _get_options(self) -> dict[str, Any]:
        beta1_power = ops.assign(self.beta1_power, self.beta1_power * self.beta1)
        return {
            "beta1": self.beta1,
            "beta2": self.beta2,
            "beta1_power": beta1_power,
            "epsilon": self.eps,
        }
