"""Checking each step's loss one step later, so that the device never waits for the host."""

import collections
import math
from collections.abc import Sequence

from jaxms.train._loss_scale import LossScaleManager
from jaxms.train.callbacks import ProgressBar
from jaxms.train.callbacks._base import get_mean_loss
from jaxms.typing import PyTree

_MAX_CONSECUTIVE_OVERFLOWS = 1000


class AsyncLossCheck:
    """Raises FloatingPointError for a non-finite loss, unless its step was skipped on overflow.

    Args:
        reports_overflow: The step returns (loss, overflow, scale).
        loss_scale_manager: Notified of each overflow flag.
        progress_bars: Advanced with each loss.
    """

    def __init__(
        self,
        reports_overflow: bool,
        loss_scale_manager: LossScaleManager | None,
        progress_bars: Sequence[ProgressBar],
    ) -> None:
        self._reports_overflow = reports_overflow
        self._loss_scale_manager = loss_scale_manager
        self._progress_bars = progress_bars
        self._pending: collections.deque[tuple[PyTree, int, int]] = collections.deque()
        self._consecutive_overflows = 0

    def submit_outputs(self, outputs: PyTree, epoch: int, step: int) -> None:
        """Queue the outputs of a step, and check those of the previous one."""
        self._pending.append((outputs, epoch, step))
        self.check_pending(keep_count=1)

    def check_pending(self, keep_count: int = 0) -> None:
        """Wait for and check all queued outputs but the last `keep_count`."""
        while len(self._pending) > keep_count:
            self._check_outputs(*self._pending.popleft())

    def _check_outputs(self, outputs: PyTree, epoch: int, step: int) -> None:
        if outputs is None:
            return
        loss = get_mean_loss(outputs)
        has_flag = self._reports_overflow and isinstance(outputs, tuple) and len(outputs) > 1
        overflowed = has_flag and bool(outputs[1])
        self._consecutive_overflows = self._consecutive_overflows + 1 if overflowed else 0
        if self._reports_overflow and self._loss_scale_manager is not None:
            self._loss_scale_manager.update_loss_scale(overflowed)
        for progress_bar in self._progress_bars:
            progress_bar.advance(epoch, loss)
        if self._consecutive_overflows > _MAX_CONSECUTIVE_OVERFLOWS:
            problem = f"{self._consecutive_overflows} consecutive steps overflowed"
        elif not (overflowed or math.isfinite(loss)):
            problem = f"The loss is {loss}"
        else:
            return
        raise FloatingPointError(
            f"{problem} at step {step}, in epoch {epoch}, so training stopped. Check the learning "
            "rate and the data: in compiled code, a label out of range produces NaN."
        )
