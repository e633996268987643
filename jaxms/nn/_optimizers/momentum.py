"""The Momentum optimizer."""

from jaxms.core.variables.parameter import Parameter
from jaxms.nn._optimizers.base import Optimizer
from jaxms.nn._typing import (
    Gradients,
    LearningRate,
    ParameterGroups,
    WeightDecay,
)
from jaxms.ops._assignment import ApplyMomentum
from jaxms.validation import ArgumentValidator


class Momentum(Optimizer):
    """v = momentum·v + g, then w −= lr·v; with Nesterov, w −= lr·(g + momentum·v).

    Here g is gradient/loss_scale + weight_decay·w. See `Optimizer` for the other arguments.
    """

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate,
        momentum: float,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.momentum = Parameter(
            validator.check_number("momentum", momentum, "[0, inf)"), "momentum"
        )
        self.moments = self.parameters.clone("moments", init="zeros")
        self.opt = ApplyMomentum(validator.check_bool("use_nesterov", use_nesterov))

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients = self.decay_weight(self.flatten_gradients(gradients))
        return self._apply_gradients(self.scale_grad(self.gradients_centralization(gradients)))

    def _apply_gradients(self, gradients: Gradients) -> tuple[bool, ...]:
        for weight, moment, learning_rate, gradient in zip(
            self.parameters, self.moments, self._get_learning_rates(), gradients, strict=True
        ):
            self.opt(weight, moment, learning_rate, gradient, self.momentum)
        self.assignadd(self.global_step, self.global_step_increase_tensor)
        return (True,) * len(gradients)
