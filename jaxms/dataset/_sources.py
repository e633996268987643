"""The base class of the sources that have random access, and datasets from Python objects."""

import itertools
import types
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from jaxms.dataset import _batching, _columns, _streams, _user_code
from jaxms.dataset._columns import ColumnNames, Operation
from jaxms.dataset._dataset import Dataset, DatasetCache
from jaxms.dataset._random import Epoch
from jaxms.dataset._rows import Indices, Item, LazySequence, Row, RowPlan, Stage
from jaxms.dataset._samplers import (
    BuiltinSampler,
    IterableSampler,
    Population,
    SamplerLike,
    Shuffle,
    resolve_sampler,
    resolve_shards,
)
from jaxms.dataset._schema import Schema, resolve_schema
from jaxms.typing import DTypeLike, PathLike
from jaxms.validation import ArgumentValidator


class RandomAccessSource(Protocol):
    def __getitem__(self, index: int, /) -> Any: ...

    def __len__(self) -> int: ...


class MappableDataset(Dataset):
    """A source that reads rows by index, in the order of a sampler. By default it shuffles.

    A subclass sets `_population`, and defines `_read_row`.
    """

    _population: Population

    def __init__(
        self,
        num_parallel_workers: int | None = None,
        sampler: SamplerLike | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(None, num_parallel_workers)
        if shuffle is not None and not self._accepts_shuffle_modes:
            ArgumentValidator(self).check_bool("shuffle", shuffle)
        self.sampler = resolve_sampler(sampler, num_samples, shuffle, num_shards, shard_id)
        self._fixed_orders: dict[int, Indices] = {}

    _accepts_shuffle_modes = False

    def _read_row(self, index: int) -> Row:
        raise NotImplementedError

    def _make_stage(self) -> Stage:
        return Stage(lambda _, index: self._read_row(index), self.num_parallel_workers or 1)

    def _sample_indices(self, epoch: Epoch) -> Indices:
        if epoch.fixed_order_seed is None:
            return self.sampler._sample_indices(self._population, epoch)
        # A user-defined sampler would ignore the seed.
        if epoch.fixed_order_seed not in self._fixed_orders:
            indices = self.sampler._sample_indices(self._population, epoch)
            self._fixed_orders[epoch.fixed_order_seed] = indices
        return self._fixed_orders[epoch.fixed_order_seed]

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        indices = self._sample_indices(epoch)

        def get_item(position: int) -> Item:
            index: Any = indices[position]
            is_batch = not isinstance(index, int | np.integer) and np.ndim(index) > 0
            key = tuple(map(int, index)) if is_batch else int(index)
            return epoch.derive_row_seed(position, hash(key)), key

        return RowPlan(LazySequence(len(indices), get_item), (self._make_stage(),))

    def add_sampler(self, new_sampler: BuiltinSampler) -> None:
        """Select with `new_sampler` among the rows that the current sampler selects."""
        ArgumentValidator("add_sampler").check_type(
            "new_sampler", new_sampler, BuiltinSampler, "a sampler"
        )
        new_sampler.add_child(self.sampler)
        self.sampler, self.dataset_size, self._fixed_orders = new_sampler, None, {}

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        """Replace the current sampler."""
        ArgumentValidator("use_sampler").check_type(
            "new_sampler", new_sampler, BuiltinSampler, "a sampler"
        )
        if self.sampler.child_sampler is not None:
            new_sampler.add_child(self.sampler.child_sampler)
        self.sampler, self.dataset_size, self._fixed_orders = new_sampler, None, {}

    def is_shuffled(self) -> bool:
        return self.sampler.is_shuffled()

    def is_sharded(self) -> bool:
        return self.sampler.is_sharded()


class GeneratorDataset(MappableDataset):
    """Rows from an object with `__getitem__` and `__len__`, an iterable, or a generator function.

    Only the first, a random-access source, can be shuffled, which is the default, or sampled.

    Args:
        num_parallel_workers: The number of workers that read a random-access source.
        python_multiprocessing: Several workers are processes, each with a copy of `source`. If
            False, they are threads, or one thread if `source` modifies its own state.
        batch_sampler: The indices of each batch. It excludes the other sampling arguments.
        collate_fn: With `batch_sampler`: maps a list per column to a batch per column.
    """

    def __init__(
        self,
        source: RandomAccessSource | Iterable[Any] | Callable[[], Iterable[Any]],
        column_names: ColumnNames | None = None,
        column_types: Sequence[DTypeLike] | None = None,
        schema: Schema | PathLike | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: SamplerLike | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Operation | None = None,
    ) -> None:
        validator = ArgumentValidator("GeneratorDataset")
        if schema is not None:
            columns = resolve_schema(schema)._columns
            column_names = list(columns)
            column_types = [c["type"].replace("string", "str") for c in columns.values()]
        if not column_names:
            raise validator.make_error(ValueError, "column_names", "given", column_names)
        if not (callable(source) or isinstance(source, Iterable) or hasattr(source, "__getitem__")):
            raise validator.make_error(
                TypeError, "source", "indexable, iterable or callable", source
            )
        self.source: Any = source
        self.column_names, self._column_types = _columns.normalize_names(column_names), column_types
        if column_types and len(column_types) != len(self.column_names):
            raise validator.make_error(
                ValueError, "column_types", "one for each column", column_types
            )
        has_random_access = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        for name, value in {"sampler": sampler, "batch_sampler": batch_sampler}.items():
            if value is not None and not has_random_access:
                expected = "None unless 'source' has '__getitem__' and '__len__'"
                raise validator.make_error(ValueError, name, expected, value)
        if batch_sampler is not None:
            if any(x is not None for x in (sampler, num_samples, shuffle, num_shards, shard_id)):
                raise ValueError(
                    "For 'GeneratorDataset', 'batch_sampler' cannot be given with 'sampler', "
                    "'num_samples', 'shuffle', 'num_shards' or 'shard_id'."
                )
            is_sampler = isinstance(batch_sampler, BuiltinSampler)
            sampler = batch_sampler if is_sampler else IterableSampler(batch_sampler)  # type: ignore[assignment]
        elif collate_fn is not None:
            expected = "None without 'batch_sampler'"
            raise validator.make_error(ValueError, "collate_fn", expected, collate_fn)
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self._collate_fn, self._uses_processes = collate_fn, python_multiprocessing
        self._stream = None if has_random_access else _streams.RowStream(source, self._make_row)
        self._shards = resolve_shards(self, num_shards, shard_id)

    def _make_row(self, item: Any) -> Row:
        names = self.column_names
        is_list_of_columns = isinstance(item, list) and (len(names) > 1 or len(item) == 1)
        has_columns = is_list_of_columns or isinstance(item, tuple | types.GeneratorType)
        values = list(map(_columns.copy_value, item if has_columns else (item,)))
        if len(values) != len(names):
            raise RuntimeError(
                f"For 'GeneratorDataset', the source returned {len(values)} value(s) for the "
                f"columns {names}."
            )
        if self._column_types:
            values = list(map(np.asarray, values, self._column_types))
        return dict(zip(names, values, strict=True))

    def _read_row(self, index: Any) -> Row:
        """Read one row, or the batch of a tuple of indices."""
        if not isinstance(index, tuple):
            return self._make_row(self.source[index])
        rows, names = [self._make_row(self.source[i]) for i in index], self.column_names
        if self._collate_fn is None:
            return _batching.stack_rows(rows, len(rows))
        columns = _batching.transpose_rows(rows)
        batches = _columns.apply_operations([self._collate_fn], list(columns.values()))
        return _columns.replace_columns(
            columns, names, names, list(map(_columns.copy_value, batches))
        )

    def _make_stage(self) -> Stage:
        return _user_code.make_user_stage(
            lambda seed, index: _user_code.call_user_code(seed, self._read_row, index),
            [self.source] if self._collate_fn is None else [self.source, self._collate_fn],
            self.num_parallel_workers or 1,
            self._uses_processes,
        )

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        if self._stream is None:
            self._population = Population(len(self.source))
            return super()._build_plan(epoch)
        shard = _streams.iter_shard(self._stream.iter_rows(epoch.is_inspection), *self._shards)
        rows = enumerate(itertools.islice(shard, self.sampler.num_samples or None))
        return RowPlan((epoch.derive_row_seed(i, self._shards[1]), row) for i, row in rows)

    def _count_rows(self) -> int:
        if self._stream is None or not isinstance(self.source, Sized):
            return super()._count_rows()
        return len(range(0, len(self.source), self._shards[0])[: self.sampler.num_samples or None])

    def add_sampler(self, new_sampler: BuiltinSampler) -> None:
        self._check_random_access()
        super().add_sampler(new_sampler)

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        self._check_random_access()
        super().use_sampler(new_sampler)

    def _check_random_access(self) -> None:
        if self._stream is not None:
            raise RuntimeError("A sampler requires a 'source' with '__getitem__' and '__len__'.")

    def is_shuffled(self) -> bool:
        return self._stream is None and super().is_shuffled()


def _to_indexable(column: Any) -> Any:
    """Return an array; a list of rows if their shapes differ, or if they are dicts."""
    try:
        array = np.asarray(column)
    except ValueError:
        return list(column)
    return array.tolist() if array.dtype == object else array


class NumpySlicesDataset(MappableDataset):
    """The slices along the first axis of an array, a tuple of arrays or a dict of them."""

    def __init__(
        self,
        data: npt.ArrayLike | tuple[npt.ArrayLike, ...] | Mapping[str, npt.ArrayLike],
        column_names: ColumnNames | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: SamplerLike | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(None, sampler, num_samples, shuffle, num_shards, shard_id)
        if not isinstance(data, Mapping):
            columns = data if isinstance(data, tuple) else (data,)
            data = {f"column_{index}": column for index, column in enumerate(columns)}
        arrays = list(map(_to_indexable, data.values()))
        self.column_names = names = _columns.normalize_names(column_names) or list(data)
        lengths = list(map(len, arrays))
        if len(names) != len(arrays) or len(set(lengths)) != 1:
            expected = f"arrays of equal length, one for each of {names}"
            raise ArgumentValidator(self).make_error(ValueError, "data", expected, lengths)
        self._arrays, self._population = (
            dict(zip(names, arrays, strict=True)),
            Population(lengths[0]),
        )

    def _read_row(self, index: int) -> Row:
        return {name: _columns.copy_value(array[index]) for name, array in self._arrays.items()}


class PaddedDataset(NumpySlicesDataset):
    """Rows from a list of dicts, to concatenate to a dataset so that its shards are equal."""

    def __init__(self, padded_samples: Sequence[Mapping[str, npt.ArrayLike]]) -> None:
        if not padded_samples:
            raise ArgumentValidator(self).make_error(
                ValueError, "padded_samples", "non-empty", padded_samples
            )
        columns: Any = {name: [row[name] for row in padded_samples] for name in padded_samples[0]}
        super().__init__(columns, shuffle=False)
