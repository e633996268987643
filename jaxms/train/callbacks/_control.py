"""Callbacks that change the learning rate or stop a run."""

import math
import re
from collections.abc import Callable

import numpy as np

from jaxms import nn
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter
from jaxms.parallel import ranks
from jaxms.train.callbacks._base import Callback, RunContext, _InternalCallbackParam, get_mean_loss
from jaxms.validation import ArgumentValidator

# The names of the metrics that `mode="auto"` minimizes.
_MINIMIZED_METRIC_PATTERN = re.compile(
    r"loss|mae|mse|perplexity|distance|error|(?<![a-z])ppl(?![a-z])", re.IGNORECASE
)


def _get_learning_rates(callback: Callback, optimizer: nn.Optimizer) -> list[Parameter]:
    if optimizer.dynamic_lr:
        raise ValueError(
            f"For '{type(callback).__name__}', the optimizer's 'learning_rate' must be a constant, "
            "but it is a schedule."
        )
    if optimizer.is_group_lr:
        return list(set(optimizer.learning_rate))
    return [optimizer.learning_rate]


class LearningRateScheduler(Callback):
    """After each step, sets the learning rate to `learning_rate_function(rate, step)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def on_train_step_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        for rate in _get_learning_rates(self, run.optimizer):
            rate.set_data(self.learning_rate_function(float(rate), run.cur_step_num))


class _PlateauCallback(Callback):
    """Counts in `wait` the epochs since the metric `monitor` last improved on `best`."""

    def __init__(
        self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str
    ) -> None:
        validator = ArgumentValidator(self)
        self.monitor, self.min_delta, self.verbose = monitor, abs(min_delta), verbose
        self.patience = validator.check_int("patience", patience, 0)
        mode = validator.check_choice("mode", mode, ("auto", "min", "max"))
        is_error_metric = _MINIMIZED_METRIC_PATTERN.search(monitor) is not None
        self._sign = 1 if mode == "min" or (mode == "auto" and is_error_metric) else -1

    def on_train_begin(self, run_context: RunContext) -> None:
        self.best, self.wait = self._sign * math.inf, 0

    def _get_monitored_value(self, run: _InternalCallbackParam) -> float | None:
        """Return the mean of `monitor` over the ranks, or None in an epoch without validation."""
        value = self._get_local_value(run)
        return None if value is None else float(ranks.gather_from_training_ranks(value).mean())

    def _get_local_value(self, run: _InternalCallbackParam) -> float | None:
        results = run.get("eval_results") or {}
        if self.monitor == "loss" and "loss" not in results:
            return get_mean_loss(run.net_outputs)
        if not results and run.get("valid_dataset") is not None:
            return None
        if self.monitor not in results:
            expected = f"in {['loss', *results]}"
            raise ArgumentValidator(self).make_error(ValueError, "monitor", expected, self.monitor)
        return float(np.mean(results[self.monitor]))

    def _is_improvement(self, value: float, reference: float) -> bool:
        return self._sign * (reference - value) > self.min_delta


class EarlyStopping(_PlateauCallback):
    """Stops after `patience` epochs in which `monitor` did not improve and exceed `baseline`."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.stopped_epoch = 0
        self._best_weights: dict[Parameter, Tensor] = {}

    def on_train_begin(self, run_context: RunContext) -> None:
        super().on_train_begin(run_context)
        self.stopped_epoch, self._best_weights = 0, {}

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if (value := self._get_monitored_value(run)) is None:
            return
        self.wait += 1
        if self._is_improvement(value, self.best):
            self.best = value
            if self.restore_best_weights:
                self._best_weights = {p: p.value() for p in run.network.get_parameters()}
            if self.baseline is None or self._is_improvement(value, self.baseline):
                self.wait = 0
        if self.wait >= max(self.patience, 1):
            self.stopped_epoch = run.cur_epoch_num
            run_context.request_stop()
            for parameter, best_value in self._best_weights.items():
                parameter.set_data(best_value)
            if self.verbose:
                print(f"Epoch {self.stopped_epoch}: early stopping")


class ReduceLROnPlateau(_PlateauCallback):
    """Multiplies the learning rate by `factor` after `patience` epochs without an improvement."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.factor = ArgumentValidator(self).check_number("factor", factor, "(0, 1)")
        self.cooldown, self.min_lr = cooldown, min_lr
        self._remaining_cooldown = 0

    def on_train_begin(self, run_context: RunContext) -> None:
        super().on_train_begin(run_context)
        self._remaining_cooldown = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if (value := self._get_monitored_value(run)) is None:
            return
        self._remaining_cooldown = max(self._remaining_cooldown - 1, 0)
        if self._is_improvement(value, self.best):
            self.best, self.wait = value, 0
        elif not self._remaining_cooldown:
            self.wait += 1
            if self.wait >= self.patience:
                self.wait, self._remaining_cooldown = 0, self.cooldown
                self._reduce_learning_rates(run)

    def _reduce_learning_rates(self, run: _InternalCallbackParam) -> None:
        for rate in _get_learning_rates(self, run.optimizer):
            rate.set_data(min(float(rate), max(float(rate) * self.factor, self.min_lr)))
            if self.verbose:
                print(f"Epoch {run.cur_epoch_num}: the learning rate is now {float(rate):g}")
