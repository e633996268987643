"""Reading batches from a dataset of `jaxms.dataset`, or from any sized iterable."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, TypeAlias, TypeVar

from jaxms import log, nn
from jaxms.core.compiler.jit import jit
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.train.checkpoints._position import TrainingPosition
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

Batch: TypeAlias = tuple[PyTree, ...]
BatchSource: TypeAlias = Iterable[Any]
"""A dataset, or a sized iterable whose batches are arrays, or tuples or dicts of arrays."""
Result = TypeVar("Result")


def count_batches(dataset: BatchSource) -> int:
    """Return the number of batches in an epoch."""
    if hasattr(dataset, "get_dataset_size"):
        batch_count = dataset.get_dataset_size()
    elif isinstance(dataset, Sized):
        batch_count = len(dataset)
    else:
        raise TypeError(
            f"A dataset must have a length, as a list of batches does, but got {dataset!r:.60}."
        )
    if batch_count == 0:
        raise ValueError("The dataset has no batches.")
    return batch_count


def iter_epoch(dataset: BatchSource) -> Iterator[Batch]:
    """Yield the batches of one epoch, each as a tuple in which arrays are Tensors."""
    create_iterator = getattr(dataset, "create_tuple_iterator", None)
    is_empty = True
    for batch in dataset if create_iterator is None else create_iterator(num_epochs=1):
        columns = batch.values() if isinstance(batch, Mapping) else batch
        columns = [columns] if boundary.is_array(columns) else columns
        is_empty = False
        yield trees.map_leaves(boundary.wrap_if_array, tuple(columns))
    if is_empty:
        raise ValueError("The dataset yielded no batches. Convert a one-shot iterator to a list.")


def cycle_epochs(dataset: BatchSource) -> Iterator[Batch]:
    """Yield the batches of consecutive epochs indefinitely."""
    while True:
        yield from iter_epoch(dataset)


class EpochReader:
    """Reads the epochs of a training run, and tracks its position for checkpoints.

    Args:
        sink_size: The number of steps in an epoch. By default, an epoch is one pass over `dataset`.
    """

    def __init__(self, dataset: Any, sink_size: int | None) -> None:
        self._dataset, self._sink_size = dataset, sink_size
        self._is_seekable = hasattr(dataset, "set_position")
        self._batches: Iterator[Batch] | None = None
        self._skip_count = 0
        self.position = TrainingPosition(0, 0, sink_size or count_batches(dataset))

    def seek(self, epoch_index: int, stored: TrainingPosition | None) -> int:
        """Start in epoch `epoch_index`, and return the number of its steps that are skipped.

        `stored` is the position in a loaded checkpoint. It applies if it lies in that epoch.
        """
        dataset, epoch_length = self._dataset, self.position.epoch_length
        self.position = TrainingPosition(epoch_index, 0, epoch_length)
        if self._is_seekable and dataset.get_init_step():
            # The program has positioned the dataset itself.
            if stored is not None and stored.dataset_seed >= 0:
                dataset.set_position(dataset.get_position() | {"seed": stored.dataset_seed})
            return 0
        if stored is not None and stored.epoch_length != epoch_length:
            stored = None
        is_exact = stored is not None and stored.epoch_index == epoch_index
        step_count = stored.step_count if stored is not None and is_exact else 0
        if step_count:
            log.warning("Resuming after step %d of epoch %d.", step_count, epoch_index + 1)
        self.position = self.position._replace(step_count=step_count)
        if batch_index := epoch_index * epoch_length + step_count:
            self._seek_dataset(batch_index, stored, is_exact)
        return step_count

    def _seek_dataset(
        self, batch_index: int, stored: TrainingPosition | None, is_exact: bool
    ) -> None:
        pass_index, row_index = divmod(batch_index, count_batches(self._dataset))
        if not self._is_seekable:
            self._skip_count = row_index
            return
        position = self._dataset.get_position() | {
            "epoch_index": pass_index,
            "row_index": row_index,
        }
        if stored is not None and stored.dataset_seed >= 0:
            position["seed"] = stored.dataset_seed
            if is_exact:
                position.update(
                    epoch_index=stored.dataset_epoch_index, row_index=stored.dataset_row_index
                )
        self._dataset.set_position(position)

    def iter_next_epoch(self) -> Iterator[Batch]:
        """Yield the remaining batches of the current epoch. `position` follows the last one."""
        epoch_index, step_count, epoch_length = self.position[:3]
        skip_count, self._skip_count = self._skip_count, 0
        if self._sink_size is None:
            batches = itertools.islice(iter_epoch(self._dataset), skip_count, None)
        else:
            if self._batches is None:
                self._batches = itertools.islice(cycle_epochs(self._dataset), skip_count, None)
            batches = itertools.islice(self._batches, self._sink_size - step_count)
        for batch in batches:
            step_count += 1
            counters = (
                (epoch_index + 1, 0) if step_count >= epoch_length else (epoch_index, step_count)
            )
            self.position = TrainingPosition(*counters, epoch_length, *self._get_dataset_position())
            yield batch
        self.position = self.position._replace(epoch_index=epoch_index + 1, step_count=0)

    def _get_dataset_position(self) -> tuple[int, ...]:
        if not self._is_seekable:
            return ()
        position = self._dataset.get_position()
        return position["seed"], position["epoch_index"], position["row_index"]


class DatasetHelper:
    """Each iteration yields the batches of an epoch: `sink_size` of them in `dataset_sink_mode`.

    `epoch_num` is a hint.
    """

    def __init__(
        self,
        dataset: BatchSource,
        dataset_sink_mode: bool = True,
        sink_size: int = -1,
        epoch_num: int = 1,
    ) -> None:
        validator = ArgumentValidator(self)
        if validator.check_int("sink_size", sink_size) != -1:
            validator.check_int("sink_size", sink_size, 1)
        has_sink_size = (
            validator.check_bool("dataset_sink_mode", dataset_sink_mode) and sink_size > 0
        )
        self._dataset: Any = dataset
        self._reader = EpochReader(dataset, sink_size if has_sink_size else None)

    def __iter__(self) -> Iterator[Batch]:
        return self._reader.iter_next_epoch()

    def sink_size(self) -> int:
        """Return the number of batches in one iteration."""
        return self._reader.position.epoch_length

    def types_shapes(self) -> tuple[list[dtypes.Type], list[list[int]]]:
        """Return the dtypes and the shapes of the columns."""
        return list(
            map(dtypes.to_dtype, self._dataset.output_types())
        ), self._dataset.output_shapes()

    def stop_send(self) -> None:
        """A hint for MindSpore's device queue, as are `continue_send` and `release`."""

    continue_send = release = stop_send


def connect_network_with_dataset(network: nn.Cell, dataset_helper: DatasetHelper) -> nn.Cell:
    """Return `network`: call it with each item of `dataset_helper`, which is always a batch."""
    return network


def data_sink(
    fn: Callable[..., Result],
    dataset: BatchSource,
    sink_size: int = 1,
    jit_config: object = None,
    input_signature: Tensor | Sequence[Tensor] | None = None,
) -> Callable[[], Result]:
    """Return a function that calls `fn` on the next `sink_size` batches, for the last result.

    `fn` is compiled if `jit_config` is given. `input_signature` is a hint: each new shape compiles.
    """
    ArgumentValidator("data_sink").check_int("sink_size", sink_size, 1)
    batches, step = cycle_epochs(dataset), fn if jit_config is None else jit(fn)

    def run_steps() -> Result:
        return collections.deque((step(*next(batches)) for _ in range(sink_size)), maxlen=1)[0]

    return run_steps
