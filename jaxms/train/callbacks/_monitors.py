"""Callbacks that print or record the progress of a run."""

import time

from tqdm import tqdm

from jaxms.train._metrics import MetricValue
from jaxms.train.callbacks._base import Callback, RunContext, get_mean_loss
from jaxms.validation import ArgumentValidator


class LossMonitor(Callback):
    """Prints the loss every `per_print_times` steps; never if that is 0."""

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = ArgumentValidator(self).check_int(
            "per_print_times", per_print_times, 0
        )
        self._last_print_time = 0

    def step_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if run.cur_step_num <= self._last_print_time:
            self._last_print_time = 0
        if 0 < self._per_print_times <= run.cur_step_num - self._last_print_time:
            self._last_print_time = run.cur_step_num
            step = (run.cur_step_num - 1) % run.batch_num + 1
            epoch, loss = run.get("cur_epoch_num", 1), get_mean_loss(run.net_outputs)
            tqdm.write(f"epoch: {epoch} step: {step}, loss is {loss}")

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if run.get("metrics"):
            tqdm.write(f"Eval result: epoch {run.cur_epoch_num}, metrics: {run.metrics}")
        self.epoch_end(run_context)


class TimeMonitor(Callback):
    """Prints the duration of each epoch, and its mean for a step.

    Args:
        data_size: The number of steps in an epoch, for a run that does not report it.
        data_time: Also print the mean time that a training step waits for its batch.
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size, self.epoch_time = data_size, time.perf_counter()
        self.data_time = ArgumentValidator(self).check_bool("data_time", data_time)

    def epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_time = time.perf_counter()

    def epoch_end(self, run_context: RunContext) -> None:
        milliseconds = 1e3 * (time.perf_counter() - self.epoch_time)
        run = run_context.original_args()
        step_count = run.get("batch_num") or self.data_size or 1
        message = (
            f"{run.get('mode', 'train').title()} epoch time: {milliseconds:5.3f} ms, "
            f"per step time: {milliseconds / step_count:5.3f} ms"
        )
        if self.data_time and "data_fetch_seconds" in run:
            message += f" (data time: {1e3 * run.data_fetch_seconds / step_count:5.3f} ms)"
        tqdm.write(message)


class History(Callback):
    """Records each epoch's last loss, as `history["net_output"]`, and its metrics."""

    def __init__(self) -> None:
        self.epoch: dict[str, list[int]] = {"epoch": []}
        self.history: dict[str, list[MetricValue]] = {}

    def epoch_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        self.epoch["epoch"].append(run.get("cur_epoch_num", 1))
        values = {"net_output": get_mean_loss(run.net_outputs)} | (run.get("metrics") or {})
        for name, value in values.items():
            self.history.setdefault(name, []).append(value)


class ProgressBar(Callback):
    """One bar for all epochs of a run. `Model` adds it in a terminal or a notebook."""

    _bar: tqdm | None = None

    def on_train_begin(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        self._bar = tqdm(total=run.epoch_num * run.batch_num, unit="step")

    def advance(self, epoch: int, loss: float) -> None:
        """Count one step. `Model` calls this when the loss is ready, so no step is blocked."""
        assert self._bar is not None
        self._bar.set_postfix_str(f"epoch {epoch}, loss {loss:.4g}", refresh=False)
        self._bar.update()

    def __exit__(self, *exc_info: object) -> None:
        if self._bar is not None:
            self._bar.close()
