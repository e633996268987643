"""LARS: layer-wise scaling of the gradients that another optimizer receives."""

from collections.abc import Callable

from jaxms import ops
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._optimizers.base import Optimizer
from jaxms.nn._typing import Gradients
from jaxms.validation import ArgumentValidator


class LARS(Optimizer):
    """Scales g + decay·w by coefficient·‖w‖/(‖g‖ + decay·‖w‖ + ε), then calls `optimizer`.

    It takes over the weight decay and the loss scale of `optimizer`.

    Args:
        use_clip: Divide the ratio by the learning rate, and limit it to 1.
        lars_filter: Returns whether to scale a parameter's gradient. The others do not decay.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = lambda x: (
            "LayerNorm" not in x.name and "bias" not in x.name
        ),
    ) -> None:
        ArgumentValidator(self).check_type("optimizer", optimizer, Optimizer, "an Optimizer")
        super().__init__(0.0, optimizer.parameters, loss_scale=optimizer.loss_scale)
        self.lars = ops.LARSUpdate(epsilon, coefficient, use_clip)
        self.lars_flag = tuple(map(lars_filter, self.parameters))
        self.opt, self.use_clip, self.global_step = optimizer, use_clip, optimizer.global_step
        self.learning_rate = Parameter(0.0, "fake_lr")
        self._weight_decays, self.decay_flags = optimizer._weight_decays, optimizer.decay_flags
        optimizer._weight_decays = (0.0,) * len(self.parameters)
        optimizer.decay_flags, optimizer.loss_scale = (False,) * len(self.parameters), 1.0

    def _has_user_code(self) -> bool:
        return super()._has_user_code() or self.opt._has_user_code()

    def construct(self, gradients: Gradients) -> object:
        scaled = list(self.scale_grad(self.flatten_gradients(gradients)))
        rates = self.opt._get_learning_rates()
        for index, weight in enumerate(self.parameters):
            if self.lars_flag[index]:
                gradient = scaled[index]
                weight_sum, gradient_sum = (
                    ops.square(x.abs().float()).sum() for x in (weight, gradient)
                )
                decay = self._evaluate_schedule(self._weight_decays[index])
                scaled[index] = self.lars(
                    weight, gradient, weight_sum, gradient_sum, decay, rates[index]
                )
        return self.opt(tuple(scaled))
