"""The plan of one epoch: a series of cheap keys, and the stages that turn each key into a row.

Stages map one value to one value, so shuffling, skipping and grouping act on the keys, and load
nothing. A stage does not depend on the epoch: each key carries its own seed.
"""

import collections
import dataclasses
import enum
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

Row: TypeAlias = dict[str, Any]
"""NumPy arrays, or dicts of them, by column name."""
Item: TypeAlias = tuple[int, Any]
"""A seed, and a key or the value that some stages have computed from it."""
StageFunction: TypeAlias = Callable[[int, Any], Any]
"""Maps the seed and the value of an item to its next value."""
Indices: TypeAlias = Sequence[int] | np.ndarray
T = TypeVar("T")


class LazySequence(Generic[T]):
    """A sequence that computes each element from its index."""

    def __init__(self, length: int, get_element: Callable[[int], T]) -> None:
        self._length, self.get_element = length, get_element

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return map(self.get_element, range(self._length))

    def select(self, indices: Indices) -> "LazySequence[T]":
        return LazySequence(len(indices), lambda i: self.get_element(int(indices[i])))


class Execution(enum.Enum):
    """Where a stage runs. All but BUILT_IN call the user's code."""

    BUILT_IN = enum.auto()
    SERIAL = enum.auto()
    THREADS = enum.auto()
    PROCESSES = enum.auto()


@dataclasses.dataclass(frozen=True)
class Stage:
    """One step from a key to a row.

    Attributes:
        user_objects: The user's sources and callables that `function` uses.
    """

    function: StageFunction
    worker_count: int = 1
    execution: Execution = Execution.BUILT_IN
    user_objects: tuple[object, ...] = ()

    def can_fuse(self, other: Self) -> bool:
        """Return whether one set of workers can run both stages and lose no parallelism."""
        if self.execution == other.execution:
            return True
        built_in, user = (self, other) if self.execution == Execution.BUILT_IN else (other, self)
        return built_in.execution == Execution.BUILT_IN and (
            built_in.worker_count == 1 or user.execution == Execution.PROCESSES
        )


def _merge_stages(function: StageFunction, stages: Sequence[Stage]) -> Stage:
    """Return a stage of `function` with the workers of `stages`."""
    user_stages = [stage for stage in stages if stage.execution != Execution.BUILT_IN] or stages
    return Stage(
        function,
        max(stage.worker_count for stage in user_stages),
        user_stages[0].execution,
        tuple(value for stage in stages for value in stage.user_objects),
    )


@dataclasses.dataclass(frozen=True)
class RowPlan:
    """The rows of one epoch. `items` has random access if it is a LazySequence."""

    items: Iterable[Item]
    stages: tuple[Stage, ...] = ()

    def replace_items(self, items: Iterable[Item]) -> "RowPlan":
        return RowPlan(items, self.stages)

    def append_stage(self, stage: Stage) -> "RowPlan":
        if not (self.stages and self.stages[-1].can_fuse(stage)):
            return RowPlan(self.items, (*self.stages, stage))
        first, second = self.stages[-1].function, stage.function
        fused = _merge_stages(
            lambda seed, x: second(seed, first(seed, x)), [self.stages[-1], stage]
        )
        return RowPlan(self.items, (*self.stages[:-1], fused))

    def slice_rows(self, start: int, stop: int | None = None) -> "RowPlan":
        if isinstance(self.items, LazySequence):
            return self.replace_items(self.items.select(range(len(self.items))[start:stop]))
        return self.replace_items(itertools.islice(self.items, start, stop))

    def select_rows(self, indices: Indices) -> "RowPlan":
        """Keep the rows at distinct `indices`: in that order, if they have random access."""
        if isinstance(self.items, LazySequence):
            return self.replace_items(self.items.select(indices))
        mask = np.bincount(indices).astype(bool) if len(indices) else ()
        return self.replace_items(itertools.compress(self.items, mask))

    def shuffle_rows(self, buffer_size: int, rng: np.random.Generator) -> "RowPlan":
        """Shuffle all rows if they have random access, otherwise within `buffer_size` rows."""
        if isinstance(self.items, LazySequence):
            return self.select_rows(rng.permutation(len(self.items)))
        return self.replace_items(shuffle_with_buffer(self.items, buffer_size, rng))

    def group_rows(
        self,
        groups: Iterable[tuple[T, list[Item]]],
        combine_rows: Callable[[T, Iterator[Row], int], Any],
    ) -> "RowPlan":
        """Return a plan with one key for each (label, items) in `groups`.

        `combine_rows` receives the label, the rows and their count. The last stage computes each
        row when it is requested, so that it can be copied while it is in the processor's cache.
        """
        *first_stages, last_stage = self.stages or [Stage(lambda _, row: row)]

        def lift_stage(stage: Stage) -> Stage:
            def apply_to_group(_: int, group: tuple[T, list[Item]]) -> tuple[T, list[Item]]:
                return group[0], [(seed, stage.function(seed, x)) for seed, x in group[1]]

            return dataclasses.replace(stage, function=apply_to_group)

        def combine_group(_: int, group: tuple[T, list[Item]]) -> Any:
            rows = (last_stage.function(*item) for item in group[1])
            return combine_rows(group[0], rows, len(group[1]))

        return RowPlan(
            map_lazily(lambda group: (group[1][0][0], group), groups),
            (
                *map(lift_stage, first_stages),
                dataclasses.replace(last_stage, function=combine_group),
            ),
        )


def map_lazily(function: Callable[[Any], T], values: Iterable[Any]) -> Iterable[T]:
    """Like `map`, but random access is preserved."""
    if isinstance(values, LazySequence):
        return LazySequence(len(values), lambda index: function(values.get_element(index)))
    return (function(value) for value in values)


def _combine_plans(plans: Sequence[RowPlan], tagged_items: Iterable[dict[int, Item]]) -> RowPlan:
    """Return a plan whose values are lists of rows, from items that are keyed by their plan.

    The plans' stages of one depth and kind share their workers.
    """

    def make_dispatcher(stages: dict[int, Stage]) -> Stage:
        def apply_stages(_: int, items: dict[int, Item]) -> dict[int, Item]:
            return {
                index: (seed, stages[index].function(seed, x) if index in stages else x)
                for index, (seed, x) in items.items()
            }

        return _merge_stages(apply_stages, list(stages.values()))

    stages_by_kind: dict[tuple[int, int], dict[int, Stage]] = collections.defaultdict(dict)
    for plan_index, plan in enumerate(plans):
        for depth, stage in enumerate(plan.stages):
            stages_by_kind[depth, stage.execution.value][plan_index] = stage

    def seed_items(items: dict[int, Item]) -> Item:
        return hash(tuple((index, seed) for index, (seed, _) in items.items())), items

    combined = RowPlan(map_lazily(seed_items, tagged_items))
    for kind in sorted(stages_by_kind):
        combined = combined.append_stage(make_dispatcher(stages_by_kind[kind]))
    return combined.append_stage(Stage(lambda _, items: [row for _, row in items.values()]))


def _get_sequences(plans: Sequence[RowPlan]) -> list[LazySequence[Item]]:
    """Return the items of each plan if all have random access, otherwise an empty list."""
    sequences = [plan.items for plan in plans if isinstance(plan.items, LazySequence)]
    return sequences if len(sequences) == len(plans) else []


def concatenate_plans(plans: Sequence[RowPlan]) -> RowPlan:
    items: Iterable[dict[int, Item]]
    if sequences := _get_sequences(plans):
        starts = np.cumsum([0, *map(len, sequences)])

        def get_item(index: int) -> dict[int, Item]:
            plan_index = int(starts.searchsorted(index, "right")) - 1
            return {plan_index: sequences[plan_index].get_element(index - int(starts[plan_index]))}

        items = LazySequence(int(starts[-1]), get_item)
    else:
        items = ({index: item} for index, plan in enumerate(plans) for item in plan.items)
    return _combine_plans(plans, items).append_stage(Stage(lambda _, rows: rows[0]))


def zip_plans(plans: Sequence[RowPlan]) -> RowPlan:
    """Return a plan whose values are lists with one row of each plan."""
    groups: Iterable[Sequence[Item]]
    if sequences := _get_sequences(plans):
        length = min(map(len, sequences))
        groups = LazySequence(length, lambda index: [s.get_element(index) for s in sequences])
    else:
        groups = zip(*(plan.items for plan in plans), strict=False)
    return _combine_plans(plans, map_lazily(lambda group: dict(enumerate(group)), groups))


def shuffle_with_buffer(
    values: Iterable[T], buffer_size: int, rng: np.random.Generator
) -> Iterator[T]:
    """Yield the values, each sampled uniformly from a buffer of the next `buffer_size`."""
    iterator = iter(values)
    buffer = list(itertools.islice(iterator, buffer_size))
    for value in iterator if len(buffer) == buffer_size else ():
        index = rng.integers(buffer_size)
        yield buffer[index]
        buffer[index] = value
    yield from (buffer[index] for index in rng.permutation(len(buffer)))
