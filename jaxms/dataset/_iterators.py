"""Iterating over a dataset, with the next rows loaded and on the device ahead of the consumer."""

import collections
import contextlib
import dataclasses
import os
import threading
import weakref
from collections.abc import Callable, Generator
from typing import Any, Generic, Self, TypeVar

import jax
import numpy as np

from jaxms.core import state
from jaxms.core.compiler import tracing
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.dataset import _columns, config
from jaxms.dataset._rows import Row

Formatted = TypeVar("Formatted")

# Beyond two rows, prefetching stops at this size, so that large batches do not fill the device.
_MAX_PREFETCH_BYTES = 2**26
_STOP_TIMEOUT_SECONDS = 5


@dataclasses.dataclass
class Position:
    """The next row of an iterator."""

    seed: int
    epoch_index: int
    row_index: int


def _transfer_value(value: Any) -> Any:
    """Put numbers on the device. The pipeline owns its arrays, so a CPU need not copy them."""
    if isinstance(value, dict):
        return {key: _transfer_value(entry) for key, entry in value.items()}
    if not isinstance(value, np.ndarray | np.generic | int | float | str):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return array
    with state.enable_x64(dtypes.is_64_bit(array.dtype.newbyteorder("="))):
        return jax.device_put(array.astype(array.dtype.newbyteorder("="), copy=False))


def _wrap_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _wrap_value(entry) for key, entry in value.items()}
    return Tensor(value) if isinstance(value, jax.Array) else value


def count_bytes(value: Any) -> int:
    """Return the size of the arrays in a row."""
    return (
        sum(map(count_bytes, value.values()))
        if isinstance(value, dict)
        else getattr(value, "nbytes", 0)
    )


class _Prefetcher:
    """A thread that fills a bounded queue with the rows of one epoch."""

    def __init__(self, rows: Generator[Row, None, None], output_numpy: bool) -> None:
        self._queue: collections.deque[tuple[Row, int]] = collections.deque()
        self._condition, self._owner_pid = threading.Condition(), os.getpid()
        self._is_finished = self._is_stopped = False
        self._error: BaseException | None = None
        self._max_row_count, self._byte_count = config.get_prefetch_size(), 0
        arguments = (rows, output_numpy)
        self._thread = threading.Thread(
            None, self._fill_queue, "jaxms-dataset", arguments, daemon=True
        )
        self._thread.start()

    def _has_capacity(self) -> bool:
        is_small = len(self._queue) < 2 or self._byte_count < _MAX_PREFETCH_BYTES
        return is_small and len(self._queue) < self._max_row_count

    def _fill_queue(self, rows: Generator[Row, None, None], output_numpy: bool) -> None:
        try:
            with contextlib.closing(rows):
                for row in rows:
                    entry = (row if output_numpy else _transfer_value(row), count_bytes(row))
                    with self._condition:
                        self._queue.append(entry)
                        self._byte_count += entry[1]
                        self._condition.notify_all()
                        self._condition.wait_for(lambda: self._is_stopped or self._has_capacity())
                    if self._is_stopped:
                        return
        except BaseException as error:
            self._error = error
        finally:
            with self._condition:
                self._is_finished = True
                self._condition.notify_all()

    def take_row(self) -> Row | None:
        """Return the next row, or None after the last."""
        if os.getpid() != self._owner_pid:
            raise RuntimeError("A dataset iterator cannot be continued in a forked process.")
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._is_finished)
            if self._queue:
                row, byte_count = self._queue.popleft()
                self._byte_count -= byte_count
                self._condition.notify_all()
                return row
        if self._error is not None:
            raise self._error
        return None

    def stop(self) -> None:
        """Wait for the thread, so that it takes no row of the user's source from a later epoch."""
        if os.getpid() == self._owner_pid:
            with self._condition:
                self._is_stopped = True
                self._condition.notify_all()
            if threading.current_thread() is not self._thread:
                self._thread.join(_STOP_TIMEOUT_SECONDS)


class EpochIterator(Generic[Formatted]):
    """An iterator that starts the next epoch when it is used after StopIteration."""

    def __init__(
        self,
        start_epoch: Callable[[], tuple[Generator[Row, None, None], Position]],
        format_row: Callable[[Row], Formatted],
        output_numpy: bool,
        get_column_names: Callable[[], list[str]],
    ) -> None:
        self._start_epoch, self._format_row = start_epoch, format_row
        self._output_numpy, self._get_column_names = output_numpy, get_column_names
        self._prefetcher: _Prefetcher | None = None
        self._column_names: list[str] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Formatted:
        if (frame := state.active_frame.get()) and frame.tracing_frame:
            raise tracing.UntraceableError("it reads from a dataset")
        if self._prefetcher is None:
            rows, self._position = self._start_epoch()
            self._prefetcher = _Prefetcher(rows, self._output_numpy)
            self._stop_prefetcher = weakref.finalize(self, self._prefetcher.stop)
        try:
            row = self._prefetcher.take_row()
        except Exception:
            self.stop()
            raise
        if row is None:
            self.stop()
            self._position.epoch_index += 1
            self._position.row_index = 0
            raise StopIteration
        self._position.row_index += 1
        self._column_names = self._column_names or list(row)
        _columns.check_same_columns(row, self._column_names)
        return self._format_row(row if self._output_numpy else _wrap_value(row))

    def stop(self) -> None:
        """End the current epoch, and stop its workers."""
        if self._prefetcher is not None:
            self._prefetcher = None
            self._stop_prefetcher()

    release = stop

    def get_col_names(self) -> list[str]:
        return self._get_column_names()
