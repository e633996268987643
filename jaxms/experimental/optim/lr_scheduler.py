"""Schedulers that assign the learning rate of each group of an optimizer.

Their state is in Parameters, so `step` also works in a compiled function. Most compute a rate from
the previous one, so that several schedulers of one optimizer combine.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter
from jaxms.experimental.optim._base import Optimizer
from jaxms.validation import ArgumentValidator

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip

Factor = Tensor | float
FactorFunctions = Callable[[Tensor], Factor] | Sequence[Callable[[Tensor], Factor]]


def _select(condition: Tensor, if_true: Factor, if_false: Factor) -> Tensor:
    return ops.select(condition, Tensor(if_true, dtypes.float32), Tensor(if_false, dtypes.float32))


def _compute_cosine_factor(progress: Tensor) -> Tensor:
    return (1 + ops.cos(math.pi * progress)) / 2


class _Scheduler:
    def __init__(self, optimizer: Optimizer, last_epoch: float) -> None:
        validator = ArgumentValidator(self)
        self.optimizer = validator.check_type("optimizer", optimizer, Optimizer, "an Optimizer")
        self.last_epoch = Parameter(last_epoch, f"last_epoch_{type(self).__name__}")
        self._last_lr = list(optimizer.lrs)

    def get_last_lr(self) -> list[Tensor]:
        """Return the current learning rate of each group."""
        return [rate.value() for rate in self._last_lr]

    def _assign_rates(self, rates: Sequence[Factor]) -> None:
        for parameter, rate in zip(self._last_lr, rates, strict=True):
            ops.assign(parameter, rate)

    def _repeat_for_groups(self, optimizer: Optimizer, name: str, value: Any) -> list[Any]:
        group_count = len(optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * group_count
        if len(values) != group_count:
            expected = f"one value, or one for each of the {group_count} groups"
            raise ArgumentValidator(self).make_error(ValueError, name, expected, value)
        return values


class LRScheduler(_Scheduler):
    """The base class. A subclass defines `get_lr`, which returns the rate of each group.

    Args:
        last_epoch: -1, or the last completed epoch if each group has an "initial_lr".
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        validator = ArgumentValidator(self)
        super().__init__(optimizer, float(validator.check_int("last_epoch", last_epoch, -1)))
        for group, rate in zip(optimizer.param_groups, self._last_lr, strict=True):
            if last_epoch == -1:
                group.setdefault("initial_lr", rate.value())
            elif "initial_lr" not in group:
                expected = "-1 unless each group has an 'initial_lr'"
                raise validator.make_error(KeyError, "last_epoch", expected, last_epoch)
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.groups_num = len(self.base_lrs)
        self.step()

    def get_lr(self) -> Sequence[Factor]:
        """Return the learning rate of each group at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define 'get_lr'.")

    def _get_closed_form_lr(self) -> Sequence[Factor]:
        return self.get_lr()

    def step(self, epoch: Factor | None = None) -> bool:
        """Advance by one epoch, or go to `epoch`, and assign the learning rates."""
        ops.assign(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        self._assign_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        return True


class _FactorScheduler(LRScheduler):
    """The rate is the initial one times `_compute_factor`."""

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        raise NotImplementedError

    def _compute_ratio(self, epoch: Tensor) -> Tensor:
        """Return the factor at `epoch`, which is positive, over the one before it."""
        previous = self._compute_factor(epoch - 1)
        return _select(previous == 0, 1.0, self._compute_factor(epoch) / previous)

    def get_lr(self) -> Sequence[Factor]:
        epoch = self.last_epoch.value()
        ratio = _select(epoch == 0, self._compute_factor(epoch), self._compute_ratio(epoch))
        return [rate * ratio for rate in self._last_lr]

    def _get_closed_form_lr(self) -> Sequence[Factor]:
        return [rate * self._compute_factor(self.last_epoch.value()) for rate in self.base_lrs]


class StepLR(_FactorScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = ArgumentValidator(self).check_int("step_size", step_size, 1)
        self.gamma = ArgumentValidator(self).check_number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (epoch // self.step_size)

    def _compute_ratio(self, epoch: Tensor) -> Tensor:
        return _select(epoch % self.step_size == 0, self.gamma, 1.0)


class ExponentialLR(StepLR):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)


class MultiStepLR(_FactorScheduler):
    """Multiplies the rate by `gamma` at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("milestones", milestones, list | tuple, "a list")
        self.milestones = [validator.check_int("milestones", epoch) for epoch in milestones]
        self.gamma = validator.check_number("gamma", gamma)
        self._milestones = Tensor(self.milestones, dtypes.float32)
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (self._milestones <= epoch).float().sum()

    def _compute_ratio(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (self._milestones == epoch).float().sum()


class LinearLR(_FactorScheduler):
    """Changes the factor linearly from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        validator = ArgumentValidator(self)
        self.start_factor = validator.check_number("start_factor", start_factor, "(0, 1]")
        self.end_factor = validator.check_number("end_factor", end_factor, "[0, 1]")
        self.total_iters = validator.check_int("total_iters", total_iters)
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        progress = epoch.minimum(self.total_iters) / max(self.total_iters, 1)
        return self.start_factor * (1 - progress) + self.end_factor * progress


class ConstantLR(_FactorScheduler):
    """Multiplies the rate by `factor` during the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1.0 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor = ArgumentValidator(self).check_number("factor", factor, "(0, 1]")
        self.total_iters = ArgumentValidator(self).check_int("total_iters", total_iters)
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        return _select(epoch < self.total_iters, self.factor, 1.0)


class PolynomialLR(_FactorScheduler):
    """Decays the rate by (1 − epoch/total_iters)ᵖ, where p is `power`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters = ArgumentValidator(self).check_int("total_iters", total_iters, 1)
        self.power = ArgumentValidator(self).check_number("power", power, "[0, inf)")
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        return ((self.total_iters - epoch).maximum(0) / self.total_iters) ** self.power


class LambdaLR(LRScheduler):
    """The initial rate times `lr_lambda(epoch)`: one function, or one for each group."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: FactorFunctions, last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = self._repeat_for_groups(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Sequence[Factor]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [rate * function(self.last_epoch.value()) for rate, function in pairs]


class MultiplicativeLR(LambdaLR):
    """Multiplies the rate by `lr_lambda(epoch)` in every epoch after the first."""

    def get_lr(self) -> Sequence[Factor]:
        epoch = self.last_epoch.value()
        return [
            rate * _select(epoch > 0, function(epoch.maximum(1)), 1.0)
            for rate, function in zip(self._last_lr, self.lr_lambdas, strict=True)
        ]


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine from the initial rate to `eta_min` in `T_max` epochs, and back."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = ArgumentValidator(self).check_int("T_max", T_max, 1)
        self.eta_min = ArgumentValidator(self).check_number("eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _compute_factor(self, epoch: Tensor) -> Tensor:
        # As a squared sine it keeps its relative accuracy near zero, where it is a divisor.
        distance = epoch % (2 * self.T_max) - self.T_max
        return ops.sin(math.pi / 2 / self.T_max * distance).square()

    def get_lr(self) -> Sequence[Factor]:
        epoch = self.last_epoch.value()
        factor, previous = self._compute_factor(epoch), self._compute_factor(epoch - 1)
        rates = []
        for rate, base_rate in zip(self._last_lr, self.base_lrs, strict=True):
            scaled = self.eta_min + (rate - self.eta_min) * (factor / previous)
            restarted = rate + (base_rate - self.eta_min) * factor
            rates.append(_select(epoch == 0, rate, _select(previous == 0, restarted, scaled)))
        return rates

    def _get_closed_form_lr(self) -> Sequence[Factor]:
        factor = self._compute_factor(self.last_epoch.value())
        return [self.eta_min + (rate - self.eta_min) * factor for rate in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine decays to `eta_min`. The first takes `T_0` epochs, each later one `T_mult` times more.

    `step` also takes a fractional epoch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        validator = ArgumentValidator(self)
        for name, value in (("T_0", T_0), ("T_mult", T_mult)):
            if not isinstance(value, int) or value < 1:
                raise validator.make_error(ValueError, name, "a positive int", value)
        self.T_0, self.T_mult, self.eta_min = (
            T_0,
            T_mult,
            validator.check_number("eta_min", eta_min),
        )
        period, position = self._find_period(last_epoch)
        self.T_i, self.T_cur = Parameter(period, "T_i"), Parameter(position, "T_cur")
        super().__init__(optimizer, last_epoch)

    def _find_period(self, epoch: float) -> tuple[float, float]:
        """Return the length of the period that contains `epoch`, and the position in it."""
        period = float(self.T_0)
        if self.T_mult == 1 and epoch >= 0:
            return period, epoch % period
        while epoch >= period:
            epoch, period = epoch - period, period * self.T_mult
        return period, float(epoch)

    def get_lr(self) -> Sequence[Factor]:
        factor = _compute_cosine_factor(self.T_cur / self.T_i)
        return [self.eta_min + (rate - self.eta_min) * factor for rate in self.base_lrs]

    def step(self, epoch: Factor | None = None) -> bool:
        if epoch is None:
            position = self.T_cur + 1
            is_restart = position >= self.T_i
            ops.assign(self.T_cur, _select(is_restart, position - self.T_i, position))
            ops.assign(self.T_i, _select(is_restart, self.T_i * self.T_mult, self.T_i))
            return super().step()
        value = ArgumentValidator(self).check_number("epoch", float(epoch), "[0, inf)")
        for parameter, number in zip((self.T_i, self.T_cur), self._find_period(value), strict=True):
            ops.assign(parameter, number)
        return super().step(math.floor(value))


class CyclicLR(LRScheduler):
    """Moves linearly from `base_lr` to `max_lr` in `step_size_up` steps, and back.

    Args:
        mode: The amplitude is constant in "triangular", halves every cycle in "triangular2", and
            is multiplied by `gamma` every step in "exp_range".
        scale_fn: The amplitude instead, as a function of the "cycle" or the "iterations", as
            `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[Tensor], Factor] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        validator = ArgumentValidator(self)
        self._min_lrs = self._repeat_for_groups(optimizer, "base_lr", base_lr)
        self.max_lrs = self._repeat_for_groups(optimizer, "max_lr", max_lr)
        self._up_count = validator.check_number("step_size_up", step_size_up, "(0, inf)")
        self._down_count = self._up_count if step_size_down is None else float(step_size_down)
        if scale_fn is None:
            mode = validator.check_choice("mode", mode, ("triangular", "triangular2", "exp_range"))
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self._custom_scale_fn = mode, gamma, scale_fn
        self.scale_mode = validator.check_choice("scale_mode", scale_mode, ("cycle", "iterations"))
        if last_epoch == -1:
            for parameter, rate in zip(optimizer.lrs, self._min_lrs, strict=True):
                ops.assign(parameter, rate)
        super().__init__(optimizer, last_epoch)

    def scale_fn(self, x: Tensor) -> Factor:
        """Return the amplitude at the cycle or step `x`."""
        if self._custom_scale_fn is not None:
            return self._custom_scale_fn(x)
        if self.mode == "triangular":
            return 1.0
        return self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1)

    def get_lr(self) -> Sequence[Factor]:
        step, period = self.last_epoch.value(), self._up_count + self._down_count
        position = step % period
        falling = (period - position) / self._down_count
        height = _select(position <= self._up_count, position / self._up_count, falling)
        height = height * self.scale_fn(step // period + 1 if self.scale_mode == "cycle" else step)
        pairs = zip(self._min_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]


class SequentialLR(_Scheduler):
    """Runs each of `schedulers` in turn. `milestones` lists the epochs at which the next starts."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, last_epoch + 1.0)
        validator = ArgumentValidator(self)
        if any(scheduler.optimizer is not optimizer for scheduler in schedulers):
            raise validator.make_error(ValueError, "schedulers", "those of 'optimizer'", schedulers)
        if len(milestones) != len(schedulers) - 1:
            expected = "one fewer than the schedulers"
            raise validator.make_error(ValueError, "milestones", expected, milestones)
        self._schedulers, self.milestones = schedulers, milestones
        # Undo the first step, which the constructor of each scheduler has taken.
        self._assign_rates([group["initial_lr"] for group in optimizer.param_groups])
        for scheduler in schedulers:
            ops.assign_sub(scheduler.last_epoch, 1)
        schedulers[0].step()

    def step(self) -> None:
        """Advance by one epoch. This reads the epoch on the host."""
        epoch = int(ops.assign_add(self.last_epoch, 1))
        index = bisect.bisect_right(self.milestones, epoch)
        self._schedulers[index].step(0 if index and self.milestones[index - 1] == epoch else None)


class ReduceLROnPlateau(_Scheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without an improvement.

    Args:
        mode: Whether the metric should reach a "min" or a "max".
        threshold: The smallest improvement: a fraction if `threshold_mode` is "rel", else "abs".
        cooldown: The number of epochs after a reduction that are not counted.
        eps: A smaller change of the rate is not applied.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer, 0)
        validator = ArgumentValidator(self)
        self.mode = validator.check_choice("mode", mode, ("min", "max"))
        self.factor = validator.check_number("factor", factor, "(-inf, 1)")
        self.threshold_mode = validator.check_choice(
            "threshold_mode", threshold_mode, ("rel", "abs")
        )
        self.min_lrs = self._repeat_for_groups(optimizer, "min_lr", min_lr)
        self.patience, self.threshold, self.cooldown, self.eps = patience, threshold, cooldown, eps
        self.best = Parameter(math.inf if self.mode == "min" else -math.inf, "best")
        self.cooldown_counter, self.wait = (
            Parameter(0.0, "cooldown_counter"),
            Parameter(0.0, "wait"),
        )

    def in_cooldown(self) -> Tensor:
        return self.cooldown_counter > 0

    def _is_improvement(self, value: Tensor) -> Tensor:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bound = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bound if self.mode == "min" else value > bound

    def step(self, metrics: Factor) -> bool:
        """Record the metric of one epoch, and reduce the learning rates if it has stalled."""
        value = Tensor(metrics, dtypes.float32).reshape(())
        is_improvement = self._is_improvement(value)
        wait_count = _select(is_improvement | self.in_cooldown(), 0.0, self.wait + 1)
        is_stalled = wait_count > self.patience
        remaining_cooldown = (self.cooldown_counter - 1).maximum(0)
        ops.assign_add(self.last_epoch, 1)
        ops.assign(self.best, _select(is_improvement, value, self.best))
        ops.assign(self.wait, _select(is_stalled, 0.0, wait_count))
        ops.assign(self.cooldown_counter, _select(is_stalled, self.cooldown, remaining_cooldown))
        for rate, min_rate in zip(self._last_lr, self.min_lrs, strict=True):
            reduced = (rate * self.factor).maximum(min_rate)
            ops.assign(rate, _select(is_stalled & (rate > reduced + self.eps), reduced, rate))
        return True
