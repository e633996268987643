"""Converting strategies, which give a slice count for each axis of each input, to shardings.

Axes that must have the same sharding share a label, as in `einsum`. Each label is assigned its own
mesh axes.
"""

import dataclasses
import functools
import math
from collections.abc import Hashable, Sequence
from typing import TypeAlias

from jax import NamedSharding

from jaxms.parallel import config, meshes, ranks
from jaxms.parallel.config import Strategy
from jaxms.typing import Shape
from jaxms.validation import ArgumentValidator

Labels: TypeAlias = Sequence[Hashable]
_STRUCTURE_MISMATCH = "it must have a tuple for each tensor, with a count for each axis"


class _StrategyError(ValueError, RuntimeError):
    """A strategy is invalid for its operands. MindSpore raises a RuntimeError when it compiles."""

    reason: str


def _make_strategy_error(
    owner: str, strategy: Strategy, shapes: Sequence[Shape], reason: str
) -> _StrategyError:
    error = _StrategyError(
        f"For '{owner}', the strategy {strategy} is invalid for the shapes "
        f"{' and '.join(map(str, shapes))}: {reason}."
    )
    error.reason = reason
    return error


@dataclasses.dataclass(frozen=True)
class Layout:
    """A device matrix with named axes, which converts axis names to the entries of a strategy.

    Attributes:
        device_matrix: The size of each axis of the device matrix.
        alias_name: The name of each axis.
        rank_list: The device indices in row-major order. Only the default order is supported.

    Example:
        >>> layout = parallel.Layout((2, 2, 2), ("dp", "sp", "mp"))
        >>> layout(("dp", "sp"), "None", "mp")  # the slice counts of an input with three axes
        (4, 1, 2)
    """

    device_matrix: tuple[int, ...]
    alias_name: tuple[str, ...]
    rank_list: list[int] | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.rank_list is not None:
            validator = ArgumentValidator(self)
            validator.check_type("rank_list", self.rank_list, list, "a list")
            default = list(range(math.prod(self.device_matrix)))
            validator.check_supported("rank_list", self.rank_list, default)

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> tuple[int, ...]:
        """Return a slice count for each axis name, tuple of axis names, or "None"."""
        sizes = dict(zip(self.alias_name, self.device_matrix, strict=True)) | {"None": 1}
        entries = [(entry,) if isinstance(entry, str) else entry for entry in tensor_map]
        if any(name not in sizes for entry in entries for name in entry):
            raise ValueError(
                f"For 'Layout', 'tensor_map' must name axes in {self.alias_name}, "
                f"but got {tensor_map}."
            )
        return tuple(math.prod(sizes[name] for name in entry) for entry in entries)


def check_strategy_types(owner: str, in_strategy: object, out_strategy: object) -> None:
    if in_strategy is None and out_strategy is not None:
        raise ValueError(f"For '{owner}', 'out_strategy' requires an 'in_strategy'.")
    for name, strategy in (("in_strategy", in_strategy), ("out_strategy", out_strategy)):
        if strategy is not None and not config.is_strategy(strategy):
            expected = "a tuple of tuples of ints"
            raise ArgumentValidator(owner).make_error(TypeError, name, expected, strategy)


def get_broadcast_labels(shapes: Sequence[Shape]) -> list[Labels]:
    """Label the axes of operands that broadcast, by their index from the end."""
    return [range(-len(shape), 0) for shape in shapes]


class AxisAssignment:
    """The mesh axes that a strategy assigns to each label. An invalid strategy raises.

    Args:
        batch_label: The label that is assigned leading mesh axes, over which data is sharded. The
            others are assigned trailing axes, so that adjacent operators tend to agree.
    """

    def __init__(
        self,
        owner: str,
        strategy: Strategy,
        shapes: Sequence[Shape],
        labels: Sequence[Labels],
        batch_label: Hashable,
    ) -> None:
        ranks.require_global_program(f"'{owner}' has a strategy")
        self.mesh = mesh = meshes.get_global_mesh(config.get_devices_per_process())
        self._make_error = functools.partial(_make_strategy_error, owner, strategy, shapes)
        slice_counts = self._get_slice_counts(_align_entries(strategy, shapes), shapes, labels)
        shard_count = math.prod(slice_counts.values())
        if mesh.size % shard_count:
            raise self._make_error(
                f"it requires a multiple of {shard_count} devices, and {mesh.size} are in use"
            )
        free_axes = list(mesh.axis_names)
        batch_axes = meshes.allocate_axes(mesh, free_axes, slice_counts.pop(batch_label, 1))
        self._axes_by_label = {batch_label: batch_axes}
        for label, count in reversed(slice_counts.items()):
            self._axes_by_label[label] = meshes.allocate_axes(mesh, free_axes, count, from_end=True)

    def _get_slice_counts(
        self, entries: Strategy, shapes: Sequence[Shape], labels: Sequence[Labels]
    ) -> dict[Hashable, int]:
        if list(map(len, entries)) != list(map(len, shapes)):
            raise self._make_error(_STRUCTURE_MISMATCH)
        slice_counts: dict[Hashable, int] = {}
        for operand in zip(entries, shapes, labels, strict=True):
            for count, size, label in zip(*operand, strict=True):
                if count < 1 or size % count:
                    raise self._make_error(
                        f"an axis of size {size} cannot be split into {count} slices"
                    )
                if size != 1 and slice_counts.setdefault(label, count) != count:
                    raise self._make_error(
                        f"matching axes have {slice_counts[label]} and {count} slices"
                    )
        return slice_counts

    def make_sharding(self, shape: Shape, labels: Labels) -> NamedSharding:
        partition = [
            () if size == 1 else self._axes_by_label.get(label, ())
            for size, label in zip(shape, labels, strict=True)
        ]
        return meshes.make_sharding(self.mesh, partition)


def _align_entries(strategy: Strategy, shapes: Sequence[Shape]) -> Strategy:
    """Return one entry per shape. In `strategy`, those of numbers and 0-d tensors are optional."""
    entries = [counts for counts in strategy if counts]
    while len(entries) > sum(map(bool, shapes)) and (1,) in entries:
        del entries[len(entries) - 1 - entries[::-1].index((1,))]
    for index, shape in enumerate(shapes):
        if not shape:
            entries.insert(index, ())
    return tuple(entries)


def make_independent_shardings(
    owner: str, strategy: Strategy, shapes: Sequence[Shape]
) -> list[NamedSharding]:
    """Return the sharding of each operand, for an operator whose operands share no labels."""
    entries, batch_label = _align_entries(strategy, shapes), -max(map(len, shapes), default=0)
    if len(entries) != len(shapes):
        raise _make_strategy_error(owner, strategy, shapes, _STRUCTURE_MISMATCH)
    shardings = []
    for counts, shape, labels in zip(entries, shapes, get_broadcast_labels(shapes), strict=True):
        try:
            assignment = AxisAssignment(owner, (counts,), [shape], [labels], batch_label)
        except _StrategyError as error:
            raise _make_strategy_error(owner, strategy, shapes, error.reason) from None
        shardings.append(assignment.make_sharding(shape, labels))
    return shardings
