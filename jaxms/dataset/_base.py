"""The part of Dataset that reads rows: iterators, the position, sizes and shapes."""

import contextlib
import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from jaxms.dataset import _columns, _random, _saving, config
from jaxms.dataset._columns import ColumnNames
from jaxms.dataset._execution import execute_plan
from jaxms.dataset._iterators import EpochIterator, Position
from jaxms.dataset._random import Epoch
from jaxms.dataset._rows import Execution, Row, RowPlan, Stage
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator


def _iter_visible_rows(plan: RowPlan) -> Generator[Row, None, None]:
    with contextlib.closing(execute_plan(plan)) as items:
        for _, row in items:
            names = (name for name in row if not name.startswith(_columns.METADATA_PREFIX))
            yield {name: _columns.to_writable(row[name]) for name in names}


def _remove_workers(stage: Stage) -> Stage:
    execution = Execution.SERIAL if stage.user_objects else Execution.BUILT_IN
    return dataclasses.replace(stage, worker_count=1, execution=execution)


class RowReader:
    """The base class of Dataset. A subclass defines `_build_plan`."""

    def __init__(self, children: Sequence["RowReader"]) -> None:
        self.children = list(children)
        self.dataset_size: int | None = None
        self._depth: int = children[0]._depth + 1 if children else 0
        self._generated_seed, self._init_step = _random.generate_seed(), 0
        self._restored_seed: int | None = None
        self._next_epoch_index = self._next_row_index = 0
        self._position: Position | None = None

    def _build_plan(self, epoch: Epoch) -> RowPlan:
        raise NotImplementedError(
            f"'{type(self).__name__}' has no source of rows. Use GeneratorDataset for custom data."
        )

    def _get_seed(self) -> int:
        seed = self._restored_seed
        return config.get_seed(self._generated_seed) if seed is None else seed

    def _make_inspection_epoch(self) -> Epoch:
        return Epoch(self._get_seed(), (0,), is_inspection=True)

    def _count_rows(self) -> int:
        items = self._build_plan(self._make_inspection_epoch()).items
        return len(items) if isinstance(items, Sized) else sum(1 for _ in items)

    def _iter_epoch_rows(self, position: Position) -> Generator[Row, None, None]:
        """Yield the rest of the epoch at `position`; the next epoch if no row of it remains."""
        row_index, is_empty = position.row_index, True
        plan = self._build_plan(Epoch(position.seed, (position.epoch_index,)))
        with contextlib.closing(_iter_visible_rows(plan.slice_rows(row_index))) as rows:
            for row in rows:
                is_empty = False
                yield row
        if is_empty and row_index:
            position.epoch_index, position.row_index = position.epoch_index + 1, 0
            self._next_epoch_index = position.epoch_index + 1
            yield from self._iter_epoch_rows(position)

    def _start_epoch(self) -> tuple[Generator[Row, None, None], Position]:
        self._position = Position(self._get_seed(), self._next_epoch_index, self._next_row_index)
        self._next_epoch_index, self._next_row_index = self._next_epoch_index + 1, 0
        return self._iter_epoch_rows(self._position), self._position

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator[dict[str, Any]]:
        """Return an iterator of dicts of Tensors, or NumPy arrays. Reusing it starts an epoch."""
        return EpochIterator(self._start_epoch, dict, output_numpy, self.get_col_names)

    def create_tuple_iterator(
        self,
        columns: ColumnNames | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> EpochIterator[list[Any]]:
        """Like `create_dict_iterator`, with each row as a list of `columns`, by default of all."""
        names = _columns.normalize_names(columns)
        return EpochIterator(
            self._start_epoch,
            lambda row: _columns.select_columns(row, names or list(row)),
            output_numpy,
            lambda: names or self.get_col_names(),
        )

    def __iter__(self) -> Iterator[list[Any]]:
        return self.create_tuple_iterator()

    def get_position(self) -> dict[str, int]:
        """Return the "seed", "epoch_index" and "row_index" of the newest iterator's next row."""
        start = Position(self._get_seed(), self._next_epoch_index, self._next_row_index)
        return dataclasses.asdict(self._position or start)

    def set_position(self, position: Mapping[str, int]) -> None:
        """Start the next iterator at a result of `get_position`. Later ones continue from there."""
        validator, names = ArgumentValidator("set_position"), ("seed", "epoch_index", "row_index")
        if position.keys() != set(names):
            raise validator.make_error(ValueError, "position", f"a dict of {names}", position)
        seed, epoch_index, row_index = (validator.check_int(n, position[n], 0) for n in names)
        self._restored_seed, self._position = seed, None
        self._next_epoch_index, self._next_row_index = epoch_index, row_index

    def set_init_step(self, init_step: int) -> None:
        """Start the next iterator after `init_step` rows, counted over all epochs."""
        self._init_step = ArgumentValidator("set_init_step").check_int("init_step", init_step, 0)
        self._next_epoch_index, self._next_row_index = divmod(self._init_step, len(self) or 1)
        self._position = None

    def get_init_step(self) -> int:
        return self._init_step

    def get_dataset_size(self) -> int:
        """Return the number of rows or batches. A source without a length is read once for this."""
        if self.dataset_size is None:
            self.dataset_size = self._count_rows()
        return self.dataset_size

    def __len__(self) -> int:
        return self.get_dataset_size()

    def _inspect_rows(self) -> Iterator[Row]:
        """Return the rows of the first epoch, without advancing the position."""
        return _iter_visible_rows(self._build_plan(self._make_inspection_epoch()))

    def _read_first_row(self) -> Row:
        plan = self._build_plan(self._make_inspection_epoch())
        rows = _iter_visible_rows(RowPlan(plan.items, tuple(map(_remove_workers, plan.stages))))
        with contextlib.closing(rows):
            return next(rows, {})

    def get_col_names(self) -> list[str]:
        return list(self._read_first_row())

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Return the shapes of the first row; with `estimate`, None for a size that varies."""
        shapes = [list(getattr(x, "shape", [0])) for x in self._read_first_row().values()]
        for row in self._inspect_rows() if estimate else ():
            for shape, (name, value) in zip(shapes, row.items(), strict=True):
                sizes = getattr(value, "shape", [0])
                if len(shape) != len(sizes):
                    raise RuntimeError(
                        f"For 'output_shapes', the column '{name}' has ranks {len(shape)} and "
                        f"{len(sizes)}."
                    )
                shape[:] = [n if n == sizes[axis] else None for axis, n in enumerate(shape)]
        return shapes

    def output_types(self) -> list[np.dtype]:
        return [np.asarray(value).dtype for value in self._read_first_row().values()]

    def get_batch_size(self) -> int:
        return self.children[0].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        return self.children[0].get_repeat_count() if self.children else 1

    def num_classes(self) -> int | None:
        return self.children[0].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, Any]:
        return self.children[0].get_class_indexing() if self.children else {}

    def is_shuffled(self) -> bool:
        return any(child.is_shuffled() for child in self.children)

    def is_sharded(self) -> bool:
        return any(child.is_sharded() for child in self.children)

    def save(self, file_name: PathLike, num_files: int = 1, file_type: str = "mindrecord") -> None:
        """Write one epoch to MindRecord files. Narrow dtypes are widened to 32 or 64 bits."""
        ArgumentValidator("save").check_equal("file_type", file_type, "mindrecord")
        _saving.save_rows(self._inspect_rows(), file_name, num_files)

    def reset(self) -> None:
        """A no-op: each iterator starts from the first row."""
