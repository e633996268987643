"""Dataset: a lazy pipeline of rows, and the methods that append a step to it."""

import builtins
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxms.dataset import _batching, _columns, _mapping, _rows, _user_code, config
from jaxms.dataset._base import RowReader
from jaxms.dataset._batching import BatchInfo, BatchSize, PadInfo
from jaxms.dataset._columns import ColumnNames, Operation
from jaxms.dataset._execution import execute_plan, load_stateful_stages
from jaxms.dataset._random import Epoch
from jaxms.dataset._rows import Indices, Item, Row, RowPlan, Stage
from jaxms.dataset._samplers import DistributedSampler, RandomSampler
from jaxms.validation import ArgumentValidator

# The rows among which `split` and `concat` shuffle an input that has no random access.
_SHUFFLE_BUFFER_SIZE = 10_000


class DatasetCache:
    """A hint for `cache=`, as are its arguments: the operating system already caches files."""

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        pass


class Dataset(RowReader):
    """The abstract base class. Each method returns a new Dataset, and each epoch is reseeded.

    Args:
        children: The input datasets. The first provides the batch size and the classes.
    """

    def __init__(
        self,
        children: "Dataset | Sequence[Dataset] | None" = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(_normalize_datasets(children))
        self.num_parallel_workers = _mapping.check_worker_count(self, num_parallel_workers)

    def _append_stage(self, stage: Stage) -> "Dataset":
        return _DerivedDataset(
            self, lambda e: self._build_plan(e).append_stage(stage), self.__len__
        )

    def map(
        self,
        operations: Operation | Sequence[Operation],
        input_columns: ColumnNames | None = None,
        output_columns: ColumnNames | None = None,
        num_parallel_workers: int | None = None,
        *,
        column_order: ColumnNames | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: int | Sequence[int] | None = None,
        cache: DatasetCache | None = None,
        callbacks: None = None,
        offload: bool | None = None,
    ) -> "Dataset":
        """Apply `operations` in sequence to `input_columns`; by default, to the first column.

        Args:
            num_parallel_workers: By default, the configured count for built-in transforms and
                with `python_multiprocessing`, otherwise 1.
            column_order: MindSpore 1.x's projection of the result.
            python_multiprocessing: The workers for user-defined operations are processes. If
                False, they are threads, or one thread if the operations modify their own state.
            callbacks: Must be None.
            offload: A hint: the operations run on the host.
        """
        ArgumentValidator("map").check_supported("callbacks", callbacks, None)
        names = (_columns.normalize_names(input_columns), _columns.normalize_names(output_columns))
        workers = (num_parallel_workers, python_multiprocessing)
        mapped = self._append_stage(
            _mapping.make_map_stage(operations, *names, *workers, self._depth)
        )
        return mapped if column_order is None else mapped.project(column_order)

    def batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Operation | None = None,
        input_columns: ColumnNames | None = None,
        output_columns: ColumnNames | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: int | Sequence[int] | None = None,
    ) -> "BatchDataset":
        """Stack rows. `per_batch_map` first receives a list per input column, and a BatchInfo."""
        mapping = (per_batch_map, input_columns, output_columns, python_multiprocessing)
        return BatchDataset(self, batch_size, drop_remainder, num_parallel_workers, *mapping)

    def padded_batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> "BatchDataset":
        """Pad and stack rows. `pad_info` has (shape, value) by column; {} pads all with zeros."""
        batched = self.batch(batch_size, drop_remainder, num_parallel_workers)
        batched._pad_info = pad_info
        return batched

    def bucket_batch_by_length(
        self,
        column_names: ColumnNames,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Batch rows of similar length, padded as in `padded_batch`.

        Bucket i has the lengths in [bucket_boundaries[i − 1], bucket_boundaries[i]).
        """
        bucketer = _batching.Bucketer(
            _columns.normalize_names(column_names),
            list(bucket_boundaries),
            list(bucket_batch_sizes),
            element_length_function,
            pad_info or {},
            pad_to_bucket_boundary,
            drop_remainder,
        )
        return _DerivedDataset(
            self,
            lambda epoch: RowPlan(bucketer.iter_batches(execute_plan(self._build_plan(epoch)))),
        )

    def shuffle(self, buffer_size: int) -> "Dataset":
        """Shuffle all rows if they have random access, otherwise within `buffer_size` rows."""
        ArgumentValidator("shuffle").check_int("buffer_size", buffer_size, 2)

        def build_plan(epoch: Epoch) -> RowPlan:
            plan = load_stateful_stages(self._build_plan(epoch))
            return plan.shuffle_rows(buffer_size, epoch.make_order_rng(self._depth + 1))

        return _DerivedDataset(self, build_plan, self.__len__, is_shuffled=True)

    def repeat(self, count: int | None = None) -> "Dataset":
        """Concatenate `count` epochs into one; infinitely many if `count` is None or −1."""
        return self if count == 1 else RepeatDataset(self, count)

    def _slice_rows(self, start: int, stop: int | None) -> "Dataset":
        def build_plan(epoch: Epoch) -> RowPlan:
            plan = self._build_plan(epoch)
            return (load_stateful_stages(plan) if start else plan).slice_rows(start, stop)

        # An input that may be infinite is not counted, unless reading it fills a shuffle buffer.
        if stop is not None and (self.get_repeat_count() < 0 or not self.is_shuffled()):
            return _DerivedDataset(self, build_plan)
        return _DerivedDataset(self, build_plan, lambda: len(range(len(self))[start:stop]))

    def take(self, count: int = -1) -> "Dataset":
        """Keep the first `count` rows; all if `count` is −1."""
        stop = None if count == -1 else ArgumentValidator("take").check_int("count", count, 1)
        return self._slice_rows(0, stop)

    def skip(self, count: int) -> "Dataset":
        """Drop the first `count` rows."""
        return self._slice_rows(ArgumentValidator("skip").check_int("count", count, 0), None)

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple["Dataset", ...]:
        """Return subsets that stay disjoint. `sizes` are row counts, or fractions if floats.

        If this dataset is shuffled, each subset is reshuffled in each epoch.
        """
        row_count, order_seed = len(self), config.get_seed(0)
        boundaries = np.cumsum([0, *_mapping.resolve_split_sizes(sizes, row_count)])
        rng = np.random.default_rng([order_seed, self._depth + 1])
        order = rng.permutation(row_count) if randomize else np.arange(row_count)

        def make_subset(indices: Indices) -> Dataset:
            def build_plan(epoch: Epoch) -> RowPlan:
                fixed_epoch = dataclasses.replace(epoch, fixed_order_seed=order_seed)
                plan = self._build_plan(fixed_epoch).select_rows(indices)
                if not self.is_shuffled():
                    return plan
                return plan.shuffle_rows(
                    _SHUFFLE_BUFFER_SIZE, epoch.make_order_rng(self._depth + 1)
                )

            return _DerivedDataset(self, build_plan, indices.__len__)

        return tuple(make_subset(order[a:b]) for a, b in itertools.pairwise(boundaries))

    def project(self, columns: ColumnNames) -> "Dataset":
        """Keep only `columns`, in that order."""
        names = _columns.normalize_names(columns)

        def project_row(_: int, row: Row) -> Row:
            return dict(builtins.zip(names, _columns.select_columns(row, names), strict=True))

        return self._append_stage(Stage(project_row))

    def rename(self, input_columns: ColumnNames, output_columns: ColumnNames) -> "Dataset":
        """Rename `input_columns` to `output_columns`."""
        old, new = _columns.normalize_names(input_columns), _columns.normalize_names(output_columns)

        def rename_columns(_: int, row: Row) -> Row:
            return _columns.replace_columns(row, old, new, _columns.select_columns(row, old))

        return self._append_stage(Stage(rename_columns))

    def filter(
        self,
        predicate: Callable[..., object],
        input_columns: ColumnNames | None = None,
        num_parallel_workers: int | None = None,
    ) -> "Dataset":
        """Keep the rows for which `predicate` of `input_columns`, by default of all, is true."""
        names, depth = _columns.normalize_names(input_columns), self._depth

        def filter_row(seed: int, row: Row) -> Row | None:
            values = _columns.select_columns(row, names or list(row))
            return (
                row if _user_code.call_user_code(hash((seed, depth)), predicate, *values) else None
            )

        worker_count = _mapping.check_worker_count("filter", num_parallel_workers) or 1
        stage = _user_code.make_user_stage(filter_row, [predicate], worker_count, False)

        def build_plan(epoch: Epoch) -> RowPlan:
            items = execute_plan(self._build_plan(epoch).append_stage(stage))
            return RowPlan(item for item in items if item[1] is not None)

        return _DerivedDataset(self, build_plan)

    def concat(self, datasets: "Dataset | Sequence[Dataset]") -> "ConcatDataset":
        """Append the rows of `datasets`."""
        return ConcatDataset([self, *_normalize_datasets(datasets)])

    __add__ = concat

    def zip(self, datasets: "Dataset | Sequence[Dataset]") -> "Dataset":
        """Append the columns of `datasets`, up to the end of the shortest."""
        inputs = [self, *_normalize_datasets(datasets)]

        def merge_rows(_: int, rows: list[Row]) -> Row:
            merged = {name: value for row in rows for name, value in row.items()}
            if len(merged) < sum(builtins.map(len, rows)):
                raise RuntimeError(
                    f"For 'zip', column names must be unique, but got {[list(r) for r in rows]}."
                )
            return merged

        def build_plan(epoch: Epoch) -> RowPlan:
            return _rows.zip_plans(_build_input_plans(inputs, epoch)).append_stage(
                Stage(merge_rows)
            )

        return _DerivedDataset(inputs, build_plan, lambda: min(builtins.map(len, inputs)))

    def apply(self, apply_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """Return `apply_func(self)`."""
        result = apply_func(self)
        return ArgumentValidator("apply").check_type(
            "apply_func(self)", result, Dataset, "a Dataset"
        )

    def flat_map(self, func: Callable[..., "Dataset"]) -> "Dataset":
        """Concatenate the datasets that `func` returns for the columns of each row."""
        return ConcatDataset([func(*row.values()) for row in self._inspect_rows()])


class _DerivedDataset(Dataset):
    """A Dataset defined by functions. Without `count_rows`, its size is that of its first epoch."""

    def __init__(
        self,
        inputs: Dataset | Sequence[Dataset],
        build_plan: Callable[[Epoch], RowPlan],
        count_rows: Callable[[], int] | None = None,
        is_shuffled: bool = False,
    ) -> None:
        super().__init__(inputs)
        self._plan_builder, self._row_counter = build_plan, count_rows
        self._is_shuffled = is_shuffled

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        return self._plan_builder(epoch)

    def _count_rows(self) -> int:
        return super()._count_rows() if self._row_counter is None else self._row_counter()

    def is_shuffled(self) -> bool:
        return self._is_shuffled or super().is_shuffled()


class BatchDataset(Dataset):
    """The result of `Dataset.batch`."""

    def __init__(
        self,
        input_dataset: Dataset,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Operation | None = None,
        input_columns: ColumnNames | None = None,
        output_columns: ColumnNames | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: int | Sequence[int] | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        if not callable(batch_size):
            batch_size = ArgumentValidator("batch").check_int("batch_size", batch_size, 1)
        self.batch_size = -1 if callable(batch_size) else batch_size
        self._batcher = _batching.Batcher(batch_size, drop_remainder)
        self._pad_info: PadInfo | None = None
        self._mapping_stage: Stage | None = None
        if per_batch_map is not None:
            names = map(_columns.normalize_names, (input_columns, output_columns))
            mapper = _batching.BatchMapper(per_batch_map, *names)
            self._mapping_stage = _user_code.make_user_stage(
                mapper, [per_batch_map], num_parallel_workers or 1, python_multiprocessing
            )

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        plan = self.children[0]._build_plan(epoch)
        groups = self._batcher.group_items(plan.items, epoch.indices[0])
        if self._mapping_stage is not None:
            grouped = plan.group_rows(groups, lambda info, rows, _: (info, list(rows)))
            return grouped.append_stage(self._mapping_stage)
        return plan.group_rows(groups, self._stack_rows)

    def _stack_rows(self, info: BatchInfo, rows: Iterator[Row], row_count: int) -> Row:
        if self._pad_info is None:
            return _batching.stack_rows(rows, row_count)
        return _batching.pad_and_stack_rows(list(rows), self._pad_info)

    def _count_rows(self) -> int:
        return self._batcher.count_batches(len(self.children[0]))

    def get_batch_size(self) -> int:
        return self.batch_size


class RepeatDataset(Dataset):
    """The result of `Dataset.repeat`. An infinite one reports the size of one repetition."""

    def __init__(self, input_dataset: Dataset, count: int | None) -> None:
        super().__init__(input_dataset)
        is_infinite = count is None or count == -1
        self.count = -1 if is_infinite else ArgumentValidator("repeat").check_int("count", count, 1)

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        repetitions = itertools.count() if self.count < 0 else range(self.count)
        plans = (self.children[0]._build_plan(epoch.enter_repetition(i)) for i in repetitions)
        first_plan = next(plans)

        def iter_items() -> Iterator[Item]:
            for plan in itertools.chain([first_plan], plans):
                item = None
                for item in plan.items:
                    yield item
                if item is None:
                    return

        return first_plan.replace_items(iter_items())

    def _count_rows(self) -> int:
        return abs(self.count) * len(self.children[0])

    def get_repeat_count(self) -> int:
        return self.count * super().get_repeat_count()


class ConcatDataset(Dataset):
    """The result of `Dataset.concat`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(datasets)
        self._sampler: DistributedSampler | RandomSampler | None = None
        # Nested concatenations are flattened, so that a long sum does not recurse.
        self.children = [
            child
            for dataset in self.children
            for child in (
                dataset.children
                if isinstance(dataset, ConcatDataset) and not dataset._sampler
                else [dataset]
            )
        ]

    def use_sampler(self, sampler: DistributedSampler | RandomSampler) -> None:
        """Shard the rows with an unshuffled DistributedSampler, or shuffle with a RandomSampler."""
        validator, expected = (
            ArgumentValidator("use_sampler"),
            "a DistributedSampler or RandomSampler",
        )
        validator.check_type("sampler", sampler, DistributedSampler | RandomSampler, expected)
        validator.check_equal("num_samples", sampler.num_samples, None)
        if isinstance(sampler, RandomSampler):
            validator.check_equal("replacement", sampler.replacement, False)
        else:
            validator.check_equal("shuffle", sampler.is_shuffled(), False)
        self._sampler, self.dataset_size = sampler, None

    def _get_shard_indices(self) -> range:
        indices, sampler = range(sum(map(len, self.children))), self._sampler
        if isinstance(sampler, DistributedSampler):
            return indices[sampler.shard_id :: sampler.num_shards]
        return indices

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        plan = _rows.concatenate_plans(_build_input_plans(self.children, epoch))
        if isinstance(self._sampler, RandomSampler):
            return plan.shuffle_rows(_SHUFFLE_BUFFER_SIZE, epoch.make_order_rng(self._depth + 1))
        return plan if self._sampler is None else plan.select_rows(self._get_shard_indices())

    def _count_rows(self) -> int:
        return len(self._get_shard_indices())

    def is_shuffled(self) -> bool:
        return isinstance(self._sampler, RandomSampler) or super().is_shuffled()


def _normalize_datasets(datasets: Any) -> list[Dataset]:
    datasets = [datasets] if isinstance(datasets, Dataset) else list(datasets or ())
    validator = ArgumentValidator("Dataset")
    return [validator.check_type("datasets", x, Dataset, "Datasets") for x in datasets]


def _build_input_plans(inputs: Sequence[RowReader], epoch: Epoch) -> list[RowPlan]:
    return [dataset._build_plan(epoch.enter_input(index)) for index, dataset in enumerate(inputs)]


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Merge the columns of `datasets`, row by row."""
    return datasets[0].zip(datasets[1:])
