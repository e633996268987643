"""Grouping rows into batches, and padding and stacking them."""

import bisect
import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from jaxms.dataset import _columns, _user_code
from jaxms.dataset._columns import Operation
from jaxms.dataset._rows import Item, LazySequence, Row
from jaxms.formats.arrays import allocate_aligned
from jaxms.validation import ArgumentValidator

_LARGE_ARRAY_BYTES = 2**14

PadInfo: TypeAlias = Mapping[str, tuple[Sequence[int | None] | None, Any] | None]
"""(shape, value) by column. A size of None is the batch's largest; a value of None is 0."""


class BatchInfo:
    """The argument of a callable `batch_size`, and the last one of `per_batch_map`."""

    def __init__(self, epoch_index: int, batch_index: int) -> None:
        self._epoch_index, self._batch_index = epoch_index, batch_index

    def get_epoch_num(self) -> int:
        return self._epoch_index

    def get_batch_num(self) -> int:
        return self._batch_index


BatchSize: TypeAlias = int | Callable[[BatchInfo], int]
Group: TypeAlias = tuple[BatchInfo, list[Any]]


@dataclasses.dataclass
class Batcher:
    """Groups consecutive items."""

    batch_size: BatchSize
    drop_remainder: bool

    def count_batches(self, row_count: int) -> int:
        if callable(self.batch_size):
            return sum(1 for _ in self._iter_groups(iter(range(row_count)), 0))
        return (row_count + (0 if self.drop_remainder else self.batch_size - 1)) // self.batch_size

    def group_items(self, items: Iterable[Item], epoch_index: int) -> Iterable[Group]:
        size = self.batch_size
        if callable(size) or not isinstance(items, LazySequence):
            return self._iter_groups(iter(items), epoch_index)

        def get_group(batch_index: int) -> Group:
            indices = range(len(items))[batch_index * size :][:size]
            return BatchInfo(epoch_index, batch_index), list(map(items.get_element, indices))

        return LazySequence(self.count_batches(len(items)), get_group)

    def _iter_groups(self, items: Iterator[Any], epoch_index: int) -> Iterator[Group]:
        for batch_index, first_item in enumerate(items):
            info, size = BatchInfo(epoch_index, batch_index), self.batch_size
            if callable(size):
                size = ArgumentValidator("batch").check_int("batch_size", size(info), 1)
            group = [first_item, *itertools.islice(items, size - 1)]
            if len(group) == size or not self.drop_remainder:
                yield info, group


def transpose_rows(rows: Sequence[Row]) -> dict[str, list[Any]]:
    names = list(rows[0])
    for row in rows:
        _columns.check_same_columns(row, names)
    return {name: [row[name] for row in rows] for name in names}


def stack_rows(rows: Iterable[Row], row_count: int) -> Row:
    """Stack each column. A large array is copied into the batch as soon as its row arrives."""
    batches: Row = {}
    received_rows = []
    for index, row in enumerate(rows):
        for name, value in row.items():
            is_array = isinstance(value, np.ndarray)
            if (
                index == 0
                and is_array
                and value.dtype.kind in "biuf"
                and value.nbytes >= _LARGE_ARRAY_BYTES
            ):
                batches[name] = allocate_aligned((row_count, *value.shape), value.dtype)
            if (batch := batches.get(name)) is None:
                continue
            if is_array and (value.shape, value.dtype) == (batch.shape[1:], batch.dtype):
                batch[index] = value
                row = row | {name: batch[index]}
            else:
                del batches[name]
        received_rows.append(row)
    return {
        name: batches[name] if name in batches else _columns.stack_column(name, values)
        for name, values in transpose_rows(received_rows).items()
    }


@dataclasses.dataclass
class BatchMapper:
    """Stacks rows, after `per_batch_map` has replaced the lists of some columns."""

    per_batch_map: Operation
    input_columns: list[str]
    output_columns: list[str]

    def __call__(self, seed: int, group: Group) -> Row:
        info, columns = group[0], transpose_rows(group[1])
        inputs = self.input_columns or list(columns)
        outputs = self.output_columns or inputs
        arguments = _columns.select_columns(columns, inputs)
        if len(inspect.signature(self.per_batch_map).parameters) != len(inputs):
            arguments.append(info)
        results = _user_code.call_user_code(
            hash((seed, -1)), _columns.apply_operations, [self.per_batch_map], arguments
        )
        return {
            name: _columns.stack_column(name, x)
            if isinstance(x, list) and x
            else _columns.copy_value(x)
            for name, x in _columns.replace_columns(columns, inputs, outputs, results).items()
        }


def pad_and_stack_rows(
    rows: Sequence[Row], pad_info: PadInfo, default_size: int | None = None
) -> Row:
    """Pad the columns of `pad_info`, or all if it is empty. `default_size` replaces None sizes."""
    columns = transpose_rows(rows)
    names = list(pad_info or columns)
    for name, arrays in zip(names, _columns.select_columns(columns, names), strict=True):
        shape, value = pad_info.get(name) or (None, None)
        ranks = {array.ndim for array in arrays} | ({len(shape)} if shape else set())
        if len(ranks) > 1:
            raise RuntimeError(f"The column '{name}' cannot be padded: it has the ranks {ranks}.")
        sizes = np.max([array.shape for array in arrays], 0).tolist()
        if shape:
            sizes = [
                size
                if size not in (None, -1)
                else largest
                if default_size is None
                else default_size
                for size, largest in zip(shape, sizes, strict=True)
            ]
        if sizes:
            columns[name] = [_columns.pad_array(array, sizes, value) for array in arrays]
    return {name: _columns.stack_column(name, values) for name, values in columns.items()}


@dataclasses.dataclass
class Bucketer:
    """The implementation of `Dataset.bucket_batch_by_length`."""

    column_names: list[str]
    boundaries: list[int]
    batch_sizes: list[int]
    length_function: Callable[..., int] | None
    pad_info: PadInfo
    pads_to_boundary: bool
    drop_remainder: bool

    def __post_init__(self) -> None:
        validator = ArgumentValidator("bucket_batch_by_length")
        if self.length_function is None and len(self.column_names) != 1:
            expected = "one name without 'element_length_function'"
            raise validator.make_error(ValueError, "column_names", expected, self.column_names)
        if not self.boundaries or (np.diff([0, *self.boundaries]) <= 0).any():
            expected = "positive and strictly increasing"
            raise validator.make_error(ValueError, "bucket_boundaries", expected, self.boundaries)
        if len(self.batch_sizes) != len(self.boundaries) + 1 or min(self.batch_sizes) < 1:
            expected = f"{len(self.boundaries) + 1} positive ints"
            raise validator.make_error(ValueError, "bucket_batch_sizes", expected, self.batch_sizes)

    def _stack_bucket(self, bucket_index: int, items: list[Item]) -> Item:
        default_size = None
        if self.pads_to_boundary and self.pad_info:
            if bucket_index == len(self.boundaries):
                raise RuntimeError(
                    "For 'bucket_batch_by_length', 'pad_to_bucket_boundary' requires lengths below "
                    f"the last boundary, {self.boundaries[-1]}."
                )
            default_size = self.boundaries[bucket_index] - 1
        return items[0][0], pad_and_stack_rows(
            [row for _, row in items], self.pad_info, default_size
        )

    def iter_batches(self, items: Iterable[Item]) -> Iterator[Item]:
        buckets: list[list[Item]] = [[] for _ in self.batch_sizes]
        for seed, row in items:
            length = (self.length_function or len)(*_columns.select_columns(row, self.column_names))
            index = bisect.bisect_right(self.boundaries, length)
            buckets[index].append((seed, row))
            if len(buckets[index]) == self.batch_sizes[index]:
                yield self._stack_bucket(index, buckets[index])
                buckets[index] = []
        for index, bucket in enumerate(buckets):
            if bucket and not self.drop_remainder:
                yield self._stack_bucket(index, bucket)
