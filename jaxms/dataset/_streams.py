"""The passes over a source without random access, which may be impossible to restart."""

import copy
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from jaxms.core.runtime import tracing_lock
from jaxms.dataset import _columns
from jaxms.dataset._iterators import count_bytes
from jaxms.dataset._rows import Row
from jaxms.dataset._samplers import is_one_shot_iterator

T = TypeVar("T")

# The rows that are retained from a source that is not known to be one-shot, in case it is.
_MAX_RETAINED_BYTES = 2**26
_ROW_OVERHEAD_BYTES = 256
_END_OF_ITEMS = object()


class _Pass:
    """The rows of one iterator. They can be read again until they exceed `max_retained_bytes`."""

    def __init__(
        self, iterator: Iterator[Any], make_row: Callable[[Any], Row], max_retained_bytes: float
    ) -> None:
        self.iterator, self._make_row = iterator, make_row
        self.is_finished = self.is_used_by_epoch = self.has_rows = False
        self._remaining_bytes, self._lock = max_retained_bytes, threading.Lock()
        self._error: Exception | None = None
        # A tee that is never advanced retains the rows.
        self.start: Iterator[Row] | None = itertools.tee(iter(self._read_row, None), 1)[0]

    def _read_row(self) -> Row | None:
        if self._error is not None:  # a generator that has raised would appear to have ended
            raise self._error
        try:
            with tracing_lock.run_pipeline_code():
                item = next(self.iterator, _END_OF_ITEMS)
            row = None if item is _END_OF_ITEMS else self._make_row(item)
        except Exception as error:
            self._error = error
            raise
        self.is_finished, self.has_rows = row is None, self.has_rows or row is not None
        self._remaining_bytes -= count_bytes(row) + _ROW_OVERHEAD_BYTES
        if self._remaining_bytes < 0:
            self.start = None
        return row

    def iter_rows(self, is_inspection: bool) -> Iterator[Row]:
        if self.start is None:
            raise RuntimeError(
                "For 'GeneratorDataset', 'source' is an iterator that an earlier pass has "
                "consumed. Pass a function that returns a new iterator, or define '__len__'."
            )
        self.is_used_by_epoch |= not is_inspection
        rows = copy.copy(self.start)
        while True:
            with self._lock:
                row = next(rows, None)
            if row is None:
                return
            is_exclusive = self._remaining_bytes < 0 and self.is_used_by_epoch != is_inspection
            yield row if is_exclusive else _columns.copy_value(row)


class RowStream:
    """Starts passes over an iterable or a generator function, so that counting loses no row."""

    def __init__(self, source: Any, make_row: Callable[[Any], Row]) -> None:
        self._source, self._make_row = source, make_row
        self._last_pass: _Pass | None = None

    def iter_rows(self, is_inspection: bool) -> Iterator[Row]:
        source, last = self._source, self._last_pass
        # An inspection shares an epoch's pass over a source that is its own iterator.
        is_in_progress = last and last.iterator is source and last.start and not last.is_finished
        if last and is_in_progress and (is_inspection or not last.is_used_by_epoch):
            yield from last.iter_rows(is_inspection)
            return
        iterator = iter(
            source() if callable(source) and not isinstance(source, Iterable) else source
        )
        if last and last.iterator is iterator and is_one_shot_iterator(iterator):
            yield from last.iter_rows(is_inspection)
            return
        max_bytes: float = _MAX_RETAINED_BYTES if is_inspection or iterator is source else 0
        current = _Pass(
            iterator, self._make_row, math.inf if is_one_shot_iterator(source) else max_bytes
        )
        if last is not None and (last.is_used_by_epoch or not last.has_rows):
            last = None
        self._last_pass = current
        for row in current.iter_rows(is_inspection):
            last = None
            yield row
        if last is not None:  # an inspection has exhausted the source
            self._last_pass = last
            yield from last.iter_rows(is_inspection)


def iter_shard(values: Iterable[T], shard_count: int, shard_id: int) -> Iterator[T]:
    """Yield every `shard_count`-th value, padded with the first values to equal shard sizes."""
    first_values, count = [], 0
    for count, value in enumerate(values, 1):
        if count < shard_count:
            first_values.append(copy.deepcopy(value))
        if (count - 1) % shard_count == shard_id:
            yield value
    if 0 < (remainder := count % shard_count) <= shard_id:
        yield first_values[(shard_id - remainder) % count]
