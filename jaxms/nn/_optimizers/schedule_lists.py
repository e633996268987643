"""Learning-rate schedules as lists with one value for each step, computed in float64."""

from collections.abc import Sequence

import numpy as np

from jaxms.nn._optimizers.schedules import (
    CosineDecayLR,
    ExponentialDecayLR,
    FormulaSchedule,
    InverseDecayLR,
    NaturalExpDecayLR,
    PolynomialDecayLR,
    WarmUpLR,
)
from jaxms.validation import ArgumentValidator


def _evaluate_by_epoch(
    schedule: FormulaSchedule, total_step: int, step_per_epoch: int
) -> list[float]:
    """Return the rate of `schedule` at the epoch of each step."""
    validator = ArgumentValidator(schedule)
    steps = np.arange(validator.check_int("total_step", total_step, 1))
    epochs = steps // validator.check_int("step_per_epoch", step_per_epoch, 1)
    return schedule._compute_rate(np, epochs).tolist()


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """ExponentialDecayLR by epoch, as a list."""
    schedule = ExponentialDecayLR(learning_rate, decay_rate, decay_epoch, is_stair)
    return _evaluate_by_epoch(schedule, total_step, step_per_epoch)


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """NaturalExpDecayLR by epoch, as a list."""
    schedule = NaturalExpDecayLR(learning_rate, decay_rate, decay_epoch, is_stair)
    return _evaluate_by_epoch(schedule, total_step, step_per_epoch)


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """InverseDecayLR by epoch, as a list."""
    schedule = InverseDecayLR(learning_rate, decay_rate, decay_epoch, is_stair)
    return _evaluate_by_epoch(schedule, total_step, step_per_epoch)


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """CosineDecayLR by epoch, as a list."""
    return _evaluate_by_epoch(
        CosineDecayLR(min_lr, max_lr, decay_epoch), total_step, step_per_epoch
    )


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """PolynomialDecayLR by epoch, as a list."""
    options = (end_learning_rate, decay_epoch, power, update_decay_epoch)
    return _evaluate_by_epoch(
        PolynomialDecayLR(learning_rate, *options), total_step, step_per_epoch
    )


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    """WarmUpLR by epoch, as a list."""
    return _evaluate_by_epoch(WarmUpLR(learning_rate, warmup_epoch), total_step, step_per_epoch)


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Each rate up to the step of its milestone, as a list."""
    lengths = np.diff([0, *milestone])
    if len(milestone) != len(learning_rates) or (lengths < 0).any():
        raise ArgumentValidator("piecewise_constant_lr").make_error(
            ValueError, "milestone", "ascending, with the length of 'learning_rates'", milestone
        )
    return np.repeat(learning_rates, lengths).tolist()
