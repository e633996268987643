"""Optimizers with a step size for each element: the Adagrad and RMSProp families, and Rprop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.functional import _update_rules as rules
from jaxms.nn._optimizers.base import Optimizer, make_state
from jaxms.nn._optimizers.rule_optimizer import RuleOptimizer
from jaxms.nn._typing import (
    Gradients,
    LearningRate,
    ParameterGroups,
    WeightDecay,
)
from jaxms.validation import ArgumentValidator


def _check_pair(validator: ArgumentValidator, name: str, value: Any) -> tuple[Any, Any]:
    validator.check_type(name, value, tuple | list, "a tuple")
    if len(value) != 2:
        raise validator.make_error(ValueError, name, "a pair of numbers", value)
    return value[0], value[1]


class Adagrad(RuleOptimizer):
    """w −= lr·g/√s, where s is `accum` plus the sum of the squared gradients."""

    _rule = rules.step_adagrad
    _option_names = ("update_slots",)

    def __init__(
        self,
        params: ParameterGroups,
        accum: float = 0.1,
        learning_rate: LearningRate = 1e-3,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.update_slots = validator.check_bool("update_slots", update_slots)
        initial_value = validator.check_number("accum", accum, "[0, inf)")
        self.accum = make_state(self.parameters, "accum", initial_value)
        self._attribute_by_state_field = {"accum": "accum"}

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        return super().construct(grads)


class ProximalAdagrad(RuleOptimizer):
    """Adagrad, then the proximal step of the L1 and L2 penalties. `use_locking` is a hint."""

    _rule = rules.step_adagrad
    _option_names = ("l1", "l2")
    use_lazy = True

    def __init__(
        self,
        params: ParameterGroups,
        accum: float = 0.1,
        learning_rate: LearningRate = 1e-3,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.l1 = validator.check_number("l1", l1, "[0, inf)")
        self.l2 = validator.check_number("l2", l2, "[0, inf)")
        initial_value = validator.check_number("accum", accum, "[0, inf)")
        self.accum = make_state(self.parameters, "accum", initial_value)
        self._attribute_by_state_field = {"accum": "accum"}

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        return super().construct(grads)


class FTRL(RuleOptimizer):
    """`optim.ftrl`. `use_locking` is a hint. See also `Optimizer`."""

    _rule = rules.step_ftrl
    _option_names = ("lr_power", "l1", "l2")
    use_lazy = True

    def __init__(
        self,
        params: ParameterGroups,
        initial_accum: float = 0.1,
        learning_rate: float = 1e-3,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        validator.check_number("learning_rate", learning_rate, "(0, inf)")
        self.lr_power = validator.check_number("lr_power", lr_power, "(-inf, 0]")
        self.l1 = validator.check_number("l1", l1, "[0, inf)")
        self.l2 = validator.check_number("l2", l2, "[0, inf)")
        initial_value = validator.check_number("initial_accum", initial_accum, "[0, inf)")
        self.moments = make_state(self.parameters, "moments", initial_value)
        self.linear = self.parameters.clone("linear", "zeros")
        self._attribute_by_state_field = {"accum": "moments", "linear": "linear"}

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        return super().construct(grads)


class RMSProp(RuleOptimizer):
    """`optim.rmsprop`. `use_locking` is a hint. See also `Optimizer`."""

    _rule = rules.step_rmsprop
    _option_names = ("decay", "momentum", "epsilon", "centered")

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        validator = ArgumentValidator(self)
        self.decay = validator.check_number("decay", decay, "[0, inf)")
        self.momentum = validator.check_number("momentum", momentum, "[0, inf)")
        self.epsilon = validator.check_number("epsilon", epsilon, "(0, inf)")
        self.centered = validator.check_bool("centered", centered)
        self._attribute_by_state_field = {"nu": "ms", "trace": "moment"}
        if centered:
            self.mg = self.parameters.clone("mean_grad", "zeros")
            self._attribute_by_state_field["mu"] = "mg"
        self.ms = make_state(self.parameters, "mean_square", 1.0)
        self.moment = self.parameters.clone("moment", "zeros")


class Adadelta(RuleOptimizer):
    """Scales each gradient by the ratio of the root mean squares of updates and of gradients."""

    _rule = rules.step_adadelta
    _option_names = ("rho", "epsilon")

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = ArgumentValidator(self).check_number("rho", rho, "[0, 1]")
        self.epsilon = ArgumentValidator(self).check_number("epsilon", epsilon, "[0, inf)")
        self.accum = make_state(self.parameters, "accum")
        self.accum_update = make_state(self.parameters, "accum_update")
        self._attribute_by_state_field = {"e_g": "accum", "e_x": "accum_update"}

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        return super().construct(grads)


class AdaFactor(Optimizer):
    """Adam whose second moment of a matrix is stored as the means of its rows and of its columns.

    Args:
        learning_rate: None with `relative_step`, which uses min(0.01, 1/√step).
        eps: The constant added to g², and the smallest scale of a weight.
        clip_threshold: The largest root mean square of an update, before the learning rate.
        decay_rate: The second moment's decay is 1 − step^(−decay_rate).
        beta1: The decay of the first moment. With 0 or None there is none.
        scale_parameter: Multiply a constant rate by the root mean square of each weight.
        warmup_init: With `relative_step`, use min(10⁻⁶·step, 1/√step).
        compression: Store the second moment of vectors in float16.
    """

    supports_memory_efficient_fp16, supports_flat_params = True, False

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate | None = None,
        eps: Sequence[float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0,
        decay_rate: float = 0.8,
        beta1: float | None = 0.9,
        weight_decay: float = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
        compression: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        validator = ArgumentValidator(self)
        if (learning_rate is None) != validator.check_bool("relative_step", relative_step):
            expected = "None if and only if 'relative_step' is True"
            raise validator.make_error(ValueError, "learning_rate", expected, learning_rate)
        if warmup_init and not relative_step:
            expected = "False unless 'relative_step' is True"
            raise validator.make_error(ValueError, "warmup_init", expected, warmup_init)
        validator.check_number("weight_decay", weight_decay, "[0, 1)")
        super().__init__(0 if learning_rate is None else learning_rate, params, 0.0, loss_scale)
        pair = _check_pair(validator, "eps", eps)
        self.eps = tuple(validator.check_number("eps", value, "[0, inf)") for value in pair)
        self.clip_threshold = validator.check_number("clip_threshold", clip_threshold, "[0, inf)")
        self.decay_rate = validator.check_number("decay_rate", decay_rate, "(0, 1)")
        self.beta1 = validator.check_number("beta1", beta1 or 0, "[0, inf)")
        self.weight_decay: float = weight_decay
        self.relative_step, self.warmup_init = relative_step, warmup_init
        self.compression = validator.check_bool("compression", compression)
        is_constant_rate = isinstance(learning_rate, int | float | None)
        self.scale_parameter = validator.check_bool("scale_parameter", scale_parameter)
        self.fused_ada_factor = ops.FusedAdaFactor(
            scale_parameter and is_constant_rate, self.beta1 > 0, weight_decay > 0
        )
        self.init_ada_factor_state(self.beta1)
        self.step = Parameter(np.zeros(1, np.float32), "afactor_step")

    def init_ada_factor_state(self, beta1: float) -> None:
        """Create the moments. One that a weight does not need has a single element."""
        self.use_first_moment = beta1 > 0
        if self.use_first_moment:
            self.exp_avg = make_state(self.parameters, "exp_avg")
        rows, columns, squares = [], [], []
        shapes: tuple[tuple[int, ...], ...]
        for weight in self.parameters:
            shape, dtype, name = weight.shape, weight.dtype, weight.name
            if weight.ndim > 1:
                shapes = shape[:-1], shape[:-2] + shape[-1:], (1,)
            else:
                shapes = (1,), (1,), shape
            square_dtype = dtypes.float16 if self.compression and weight.ndim < 2 else dtype
            rows.append(Parameter(ops.zeros(shapes[0], dtype), f"exp_avg_sq_row_{name}"))
            columns.append(Parameter(ops.zeros(shapes[1], dtype), f"exp_avg_sq_col_{name}"))
            squares.append(Parameter(ops.zeros(shapes[2], square_dtype), f"exp_avg_sq_{name}"))
        self.exp_avg_sq, self.exp_avg_sq_col = ParameterTuple(squares), ParameterTuple(columns)
        self.exp_avg_sq_row = ParameterTuple(rows)

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients = self.scale_grad(self.flatten_gradients(gradients))
        rates, step = self._get_learning_rates(), ops.assign_add(self.step, 1)
        if self.relative_step:
            rates = (step.rsqrt().minimum(1e-6 * step if self.warmup_init else 0.01),) * len(rates)
        beta2 = 1 - step**-self.decay_rate
        for index, weight in enumerate(self.parameters):
            self.fused_ada_factor(
                self.eps,
                self.clip_threshold,
                self.beta1,
                beta2,
                self.weight_decay,
                rates[index],
                gradients[index],
                weight,
                self.exp_avg[index] if self.use_first_moment else weight,
                self.exp_avg_sq_row[index],
                self.exp_avg_sq_col[index],
                self.exp_avg_sq[index],
            )
        self.assignadd(self.global_step, self.global_step_increase_tensor)
        return (True,) * len(gradients)


class Rprop(RuleOptimizer):
    """Steps by the gradient's sign. A step size grows while that is stable, and else shrinks."""

    _rule = rules.step_rprop

    def __init__(
        self,
        params: ParameterGroups,
        learning_rate: LearningRate = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        validator = ArgumentValidator(self)
        eta_minus, eta_plus = _check_pair(validator, "etas", etas)
        minimum, maximum = _check_pair(validator, "step_sizes", step_sizes)
        self.etaminus = validator.check_number("etas[0]", eta_minus, "(0, 1)")
        self.etaplus = validator.check_number("etas[1]", eta_plus, "(1, inf)")
        self.step_size_min = validator.check_number("step_sizes[0]", minimum)
        self.step_size_max = validator.check_number("step_sizes[1]", maximum, f"[{minimum}, inf]")
        self.prev = make_state(self.parameters, "prev")
        self.step_size = make_state(self.parameters, "step_size")
        self._attribute_by_state_field = {"prev": "prev", "step_size": "step_size"}

    def _get_options(self) -> dict[str, Any]:
        return {
            "eta_minus": self.etaminus,
            "eta_plus": self.etaplus,
            "min_step_size": self.step_size_min,
            "max_step_size": self.step_size_max,
            "step": self.global_step + 1,
        }
