"""Learning-rate schedules: Cells that map the global step to a learning rate."""

from types import ModuleType
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import functional as F
from jaxms.core.cell import Cell
from jaxms.core.compiler import tracing
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.parameter import Parameter
from jaxms.validation import ArgumentValidator, OutOfRangeError

_Values: TypeAlias = Array | np.ndarray


class LearningRateSchedule(Cell):
    """The base of schedules. `construct(global_step)` returns the learning rate of that step."""

    def construct(self, global_step: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.cls_name} must define 'construct'.")


class ConstantSchedule(LearningRateSchedule):
    """The constant learning rate of a group, in an optimizer whose other groups have schedules."""

    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self.learning_rate = learning_rate

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate


class ListSchedule(LearningRateSchedule):
    """A list of values, indexed by the step."""

    def __init__(self, values: np.ndarray, name: str) -> None:
        super().__init__(auto_prefix=False)
        self.learning_rate = Parameter(Tensor(values, dtypes.float32), name)

    def check_step(self, global_step: Parameter) -> None:
        """Raise if `global_step` is out of range, also before a compiled step runs."""
        step_count = len(self.learning_rate)
        if not tracing.check_entry_value(global_step, lambda step: step.item() < step_count):
            raise OutOfRangeError(
                f"'{self.learning_rate.name}' lists {step_count} steps, but 'global_step' has "
                "reached that count."
            )

    def construct(self, global_step: Tensor) -> Tensor:
        last_index = len(self.learning_rate) - 1
        return apply_operation(F.gather, self.learning_rate, global_step.minimum(last_index), 0)


class FormulaSchedule(LearningRateSchedule):
    """A schedule in closed form, which `schedule_lists` also evaluates for all steps at once."""

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        """Return the rates at `step`, using the array namespace `xp`: `jax.numpy` or NumPy."""
        raise NotImplementedError

    def construct(self, global_step: Tensor) -> Tensor:
        return boundary.wrap_if_array(
            self._compute_rate(jnp, boundary.to_array(global_step, np.float32))
        )


class _DecaySchedule(FormulaSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.learning_rate = validator.check_number("learning_rate", learning_rate, "(0, inf)")
        self.decay_rate = validator.check_number("decay_rate", decay_rate, "(0, inf)")
        self.decay_steps = validator.check_int("decay_steps", decay_steps, 1)
        self.is_stair = validator.check_bool("is_stair", is_stair)

    def _count_periods(self, step: _Values) -> _Values:
        return step // self.decay_steps if self.is_stair else step / self.decay_steps


class ExponentialDecayLR(_DecaySchedule):
    """lr·rateᵖ, where p is step/decay_steps, rounded down if `is_stair`."""

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        return self.learning_rate * self.decay_rate ** self._count_periods(step)


class NaturalExpDecayLR(_DecaySchedule):
    """lr·exp(−rate·s), where s is the step, rounded down to `decay_steps` if `is_stair`."""

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        return self.learning_rate * xp.exp(
            -self.decay_rate * self._count_periods(step) * self.decay_steps
        )


class InverseDecayLR(_DecaySchedule):
    """lr/(1 + rate·p), where p is step/decay_steps, rounded down if `is_stair`."""

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        return self.learning_rate / (1 + self.decay_rate * self._count_periods(step))


class CosineDecayLR(FormulaSchedule):
    """Half a cosine period from `max_lr` to `min_lr` over `decay_steps`, and then `min_lr`."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.min_lr = validator.check_number("min_lr", min_lr, "[0, inf)")
        self.max_lr = validator.check_number("max_lr", max_lr, f"({min_lr}, inf)")
        self.decay_steps = validator.check_int("decay_steps", decay_steps, 1)

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        progress = xp.minimum(step / self.decay_steps, 1)
        return self.min_lr + (self.max_lr - self.min_lr) * (1 + xp.cos(np.pi * progress)) / 2


class PolynomialDecayLR(FormulaSchedule):
    """(lr − end)·(1 − step/decay_steps)ᵖ + end, where p is `power`.

    With `update_decay_steps`, `decay_steps` is rounded up to its next multiple not below the step.
    """

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.start_learning_rate = validator.check_number(
            "learning_rate", learning_rate, "(0, inf)"
        )
        self.end_learning_rate = validator.check_number(
            "end_learning_rate", end_learning_rate, "[0, inf)"
        )
        self.decay_steps = validator.check_int("decay_steps", decay_steps, 1)
        self.power = validator.check_number("power", power, "(0, inf)")
        self.update_decay_steps = validator.check_bool("update_decay_steps", update_decay_steps)

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        cycle_count = xp.maximum(-(-step // self.decay_steps), 1) if self.update_decay_steps else 1
        remaining_fraction = xp.maximum(1 - step / (self.decay_steps * cycle_count), 0)
        rate_range = self.start_learning_rate - self.end_learning_rate
        return self.end_learning_rate + rate_range * remaining_fraction**self.power


class WarmUpLR(FormulaSchedule):
    """A linear increase from zero to `learning_rate` over `warmup_steps`, and then constant."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = ArgumentValidator(self).check_number(
            "learning_rate", learning_rate, "[0, inf)"
        )
        self.warmup_steps = ArgumentValidator(self).check_int("warmup_steps", warmup_steps, 1)

    def _compute_rate(self, xp: ModuleType, step: _Values) -> _Values:
        return self.learning_rate * xp.minimum(step / self.warmup_steps, 1)
