"""Summaries, written as TensorBoard's event files."""

import os
from collections.abc import Callable, Mapping
from typing import Self

import jax
import numpy as np

from jaxms import log, nn
from jaxms.ops import _debugging
from jaxms.train.callbacks._base import Callback, RunContext, get_mean_loss
from jaxms.typing import PathLike, TensorData
from jaxms.validation import ArgumentValidator

_PLUGINS = ("scalar", "image", "tensor", "histogram")


def _check_file_options(owner: object, max_file_size: object, export_options: object) -> None:
    validator = ArgumentValidator(owner)
    validator.check_supported("max_file_size", max_file_size, None)
    validator.check_supported("export_options", export_options, None)


class SummaryRecord:
    """Writes the values of `add_value` and of the summary operators at each `record`.

    Args:
        file_prefix: A hint: TensorBoard requires its own prefix.
        num_process: A hint: one thread writes the file.
        network: A hint: no graph is written.
        max_file_size: Must be None.
        raise_exception: Raise a RuntimeError or OSError from a write, instead of logging it.
        export_options: Must be None.
    """

    def __init__(
        self,
        log_dir: PathLike,
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: nn.Cell | None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: Mapping[str, str | None] | None = None,
    ) -> None:
        _check_file_options(self, max_file_size, export_options)
        from tensorboardX import SummaryWriter  # slow to import

        # Absolute, because the writer treats a path that starts like a URL as a cloud bucket.
        self.log_dir = os.path.abspath(os.path.expanduser(log_dir))
        self._writer = SummaryWriter(self.log_dir, filename_suffix=file_suffix)
        self._raise_exception = raise_exception
        self._pending: dict[str, tuple[str, np.ndarray]] = {}
        _debugging.summaries = self._pending

    def add_value(self, plugin: str, name: str, value: TensorData) -> None:
        """Queue a "scalar", an NCHW "image", a "tensor" or a "histogram" for the next `record`."""
        plugin = ArgumentValidator(self).check_choice("plugin", plugin, _PLUGINS)
        self._pending[name] = (plugin, np.asarray(value))

    def record(
        self,
        step: int,
        train_network: nn.Cell | None = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write the queued values whose plugin passes `plugin_filter`, and discard the others.

        `train_network` is a hint: no graph is written.
        """
        jax.effects_barrier()
        for name in list(self._pending):
            plugin, value = self._pending.pop(name)
            if plugin_filter is not None and not plugin_filter(plugin):
                continue
            try:
                self._write_value(plugin, name, value, step)
            except (RuntimeError, OSError) as error:
                if self._raise_exception:
                    raise
                log.error("Cannot write the summary '%s' of step %d: %s", name, step, error)
        return True

    def _write_value(self, plugin: str, name: str, value: np.ndarray, step: int) -> None:
        if plugin == "scalar":
            self._writer.add_scalar(name, value.astype(np.float64).item(), step)
        elif plugin == "image":
            self._writer.add_images(name, value, step)
        else:
            self._writer.add_histogram(name, value.astype(np.float64), step)

    def flush(self) -> None:
        """Write the buffered events to the file."""
        self._writer.flush()

    def close(self) -> None:
        """Close the file, and stop collecting from the summary operators."""
        self._writer.close()
        if _debugging.summaries is self._pending:
            _debugging.summaries = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class SummaryCollector(Callback):
    """Writes the loss every `collect_freq` steps, and the metrics of each evaluation.

    `max_file_size` and `export_options` must be None. The other options are hints for MindInsight.
    """

    def __init__(
        self,
        summary_dir: PathLike,
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: Mapping[str, object] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: Mapping[str, object] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: Mapping[str, str | None] | None = None,
    ) -> None:
        _check_file_options(self, max_file_size, export_options)
        self._summary_dir, self._step = summary_dir, 0
        self._collect_freq = ArgumentValidator(self).check_int("collect_freq", collect_freq, 1)

    def __enter__(self) -> Self:
        self._record = SummaryRecord(self._summary_dir)
        self._next_collection_step = 0
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._record.close()

    def on_train_step_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        self._step = run.cur_step_num
        if self._step >= self._next_collection_step:
            self._next_collection_step = (self._step // self._collect_freq + 1) * self._collect_freq
            self._record.add_value("scalar", "loss", get_mean_loss(run.net_outputs))
            self._record.record(self._step)

    def on_eval_end(self, run_context: RunContext) -> None:
        for name, value in run_context.original_args().eval_results.items():
            if isinstance(value, int | float | np.number | np.ndarray):
                self._record.add_value("scalar", name, np.mean(value))
        self._record.record(self._step)
