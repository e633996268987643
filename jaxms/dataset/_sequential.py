"""The base class of the sources that read their files from start to end."""

import functools
import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from jaxms.dataset import _rows
from jaxms.dataset._dataset import Dataset
from jaxms.dataset._random import Epoch
from jaxms.dataset._rows import Row, RowPlan, Stage
from jaxms.dataset._samplers import Shuffle, resolve_shards, resolve_shuffle
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

FilePatterns: TypeAlias = PathLike | Sequence[PathLike]
"""Paths or glob patterns."""

# A global shuffle mixes the records of this many files, and at least this many rows.
_SHUFFLE_FILE_COUNT, _MIN_SHUFFLE_BUFFER_SIZE = 4, 10_000
_END_OF_RECORDS = object()


def _find_files(validator: ArgumentValidator, patterns: FilePatterns) -> list[str]:
    paths = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns or [""]:
        pattern = os.fspath(pattern)
        matches = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        if not (files := list(filter(os.path.isfile, matches))):
            raise validator.make_error(ValueError, "dataset_files", "existing files", pattern)
        paths += files
    return list(map(os.path.abspath, sorted(paths)))


def _interleave(streams: Sequence[Iterable[Any]]) -> Iterator[Any]:
    rounds = itertools.zip_longest(*streams, fillvalue=_END_OF_RECORDS)
    return (record for records in rounds for record in records if record is not _END_OF_RECORDS)


class SequentialFileDataset(Dataset):
    """Rows from the records of files, in the order of their names.

    A subclass defines `_iter_records` and `_parse_record`. With several `num_parallel_workers`,
    that many files are interleaved.

    Args:
        has_equal_shards: A shard is a range of the rows, padded with the first ones to equal
            sizes. Otherwise it is every `num_shards`-th file.
    """

    def __init__(
        self,
        dataset_files: FilePatterns,
        num_samples: int | None,
        num_parallel_workers: int | None,
        shuffle: bool | Shuffle | None,
        num_shards: int | None,
        shard_id: int | None,
        has_equal_shards: bool = True,
    ) -> None:
        super().__init__(None, num_parallel_workers)
        validator = ArgumentValidator(self)
        self.dataset_files = _find_files(validator, dataset_files)
        self.num_samples = validator.check_int("num_samples", num_samples or 0, 0)
        self.num_shards, self.shard_id = resolve_shards(self, num_shards, shard_id)
        self._shuffle, self._has_equal_shards = resolve_shuffle(self, shuffle), has_equal_shards
        if self._shuffle not in (Shuffle.FALSE, Shuffle.FILES, Shuffle.GLOBAL):
            raise validator.make_error(ValueError, "shuffle", "a bool, GLOBAL or FILES", shuffle)
        if not has_equal_shards and len(self.dataset_files) < self.num_shards:
            raise RuntimeError(
                f"For '{type(self).__name__}', {len(self.dataset_files)} file(s) cannot form "
                f"{self.num_shards} shards. Pass shard_equal_rows=True."
            )
        self._count_records = functools.cache(lambda path: sum(1 for _ in self._iter_records(path)))

    def _iter_records(self, path: str) -> Iterator[Any]:
        raise NotImplementedError

    def _parse_record(self, record: Any) -> Row:
        raise NotImplementedError

    def _list_ranges(self, paths: list[str]) -> list[tuple[str, int, int | None]]:
        """Return the path and the (start, stop) of the records of this shard in each file."""
        if self.num_shards == 1 or not self._has_equal_shards:
            return [(path, 0, None) for path in paths]
        shard_size = -(-sum(map(self._count_records, paths)) // self.num_shards)
        ranges: list[tuple[str, int, int | None]] = []
        start, stop = self.shard_id * shard_size, (self.shard_id + 1) * shard_size
        for path in itertools.cycle(paths):
            if stop <= 0:
                break
            count = self._count_records(path)
            if start < count:
                ranges.append((path, max(start, 0), min(stop, count)))
            start, stop = start - count, stop - count
        return ranges

    def _list_shard_files(self) -> list[str]:
        paths = self.dataset_files
        return paths if self._has_equal_shards else paths[self.shard_id :: self.num_shards]

    def _iter_shard_records(self, epoch: Epoch) -> Iterator[Any]:
        paths = self._list_shard_files()
        if self._shuffle != Shuffle.FALSE:
            rng = epoch.make_order_rng(is_shared_by_ranks=self.num_shards > 1)
            paths = [paths[index] for index in rng.permutation(len(paths))]
        ranges, stream_count = self._list_ranges(paths), self.num_parallel_workers or 1

        def iter_stream(stream_index: int) -> Iterator[Any]:
            for path, start, stop in ranges[stream_index::stream_count]:
                yield from itertools.islice(self._iter_records(path), start, stop)

        records = _interleave(list(map(iter_stream, range(stream_count))))
        if self._shuffle == Shuffle.GLOBAL:
            sampled_paths = paths[:_SHUFFLE_FILE_COUNT]
            size = max(sum(map(self._count_records, sampled_paths)), _MIN_SHUFFLE_BUFFER_SIZE)
            records = _rows.shuffle_with_buffer(
                records, size, epoch.enter_repetition(1).make_order_rng()
            )
        return itertools.islice(records, self.num_samples or None)

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        records = enumerate(self._iter_shard_records(epoch))
        items = ((epoch.derive_row_seed(i, self.shard_id), record) for i, record in records)
        return RowPlan(items, (Stage(lambda _, record: self._parse_record(record)),))

    def _count_rows(self) -> int:
        count = sum(map(self._count_records, self._list_shard_files()))
        count = -(-count // self.num_shards) if self._has_equal_shards else count
        return min(count, self.num_samples or count)

    def is_shuffled(self) -> bool:
        return self._shuffle != Shuffle.FALSE

    def is_sharded(self) -> bool:
        return self.num_shards > 1
