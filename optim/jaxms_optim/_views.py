"""The map from a parameter to the operand that an equation receives."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


@dataclasses.dataclass(frozen=True, eq=False)
class RuntimeScalar:
    """The key of a scalar that is known only while the loss runs, such as a loop's iteration.

    Attributes:
        compute: Returns the scalar, given the operands of the equation that defines it.
        mesh_axes: If not empty, the scalar is the device's index along these axes.
    """

    compute: Callable[[list[Any]], Array] | None = None
    mesh_axes: tuple[Hashable, ...] = ()


class _Step(NamedTuple):
    """A slice from `starts` to `stops`, then a transposition, then a reshape."""

    starts: tuple[int, ...]
    stops: tuple[int, ...]
    permutation: tuple[int, ...]
    shape: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class ParameterView:
    """A parameter after a sequence of slices, transposes and reshapes.

    The leading axes of the result may be a stack, of which an equation receives one element at a
    time, as in a `scan` over layers. `shape` and all axis numbers exclude those.

    Attributes:
        leaf_index: The index of the parameter among the leaves of `params`.
        source_shape: The shape of the parameter.
        stack_indices: The index along each stack axis. None if an equation uses the whole axis.
        gains: The RMS of each array that multiplies the parameter.
        is_transformed: An element-wise function has been applied.
        is_shifted: An array has been added.
        concatenation: (axis, start), if the operand is a concatenation that contains this view.
    """

    leaf_index: int
    source_shape: tuple[int, ...]
    steps: tuple[_Step, ...] = ()
    stack_indices: tuple[RuntimeScalar | None, ...] = ()
    gains: tuple[RuntimeScalar, ...] = ()
    is_transformed: bool = False
    is_shifted: bool = False
    concatenation: tuple[int, int] | None = None

    @property
    def full_shape(self) -> tuple[int, ...]:
        return self.steps[-1].shape if self.steps else self.source_shape

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.full_shape[: len(self.stack_indices)]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.full_shape[len(self.stack_indices) :]

    @property
    def is_matrix(self) -> bool:
        return sum(size > 1 for size in self.shape) > 1

    @property
    def is_slice(self) -> bool:
        return math.prod(self.full_shape) < math.prod(self.source_shape)

    @property
    def is_plain(self) -> bool:
        """Whether the operand has the values of the whole parameter, and no others."""
        return not (self.is_slice or self.is_transformed or self.concatenation)

    @property
    def runtime_scalars(self) -> set[RuntimeScalar]:
        return {*filter(None, self.stack_indices), *self.gains}

    def _append_full_step(
        self, permutation: Sequence[int], shape: Sequence[int], **changes: Any
    ) -> "ParameterView":
        step = _Step((0,) * len(permutation), self.full_shape, tuple(permutation), tuple(shape))
        return dataclasses.replace(self, steps=(*self.steps, step), **changes)

    def append_step(
        self, permutation: Sequence[int] | None, shape: Sequence[int]
    ) -> "ParameterView":
        """Transpose by `permutation`, and reshape to `shape`."""
        stack_rank = len(self.stack_indices)
        axes = range(len(self.shape)) if permutation is None else permutation
        return self._append_full_step(
            (*range(stack_rank), *(stack_rank + axis for axis in axes)), (*self.stack_shape, *shape)
        )

    def append_slice(self, starts: Sequence[int], shape: Sequence[int]) -> "ParameterView":
        starts, shape = (*(0 for _ in self.stack_shape), *starts), (*self.stack_shape, *shape)
        stops = tuple(start + size for start, size in zip(starts, shape, strict=True))
        step = _Step(starts, stops, tuple(range(len(shape))), shape)
        return dataclasses.replace(self, steps=(*self.steps, step))

    def push_stack_axis(
        self, axis: int, part_count: int, index: RuntimeScalar | None
    ) -> "ParameterView":
        """Split `axis` into `part_count` equal parts, of which `index` selects one."""
        before, size, after = self.shape[:axis], self.shape[axis], self.shape[axis + 1 :]
        split = self.append_step(None, (*before, part_count, size // part_count, *after))
        moved = split.append_step(
            (axis, *range(axis), *range(axis + 1, len(split.shape))),
            (part_count, *before, size // part_count, *after),
        )
        return dataclasses.replace(moved, stack_indices=(*self.stack_indices, index))

    def pop_stack_axis(self, stack_axis: int, axis: int, shape: Sequence[int]) -> "ParameterView":
        """Invert `push_stack_axis`: move `stack_axis` before `axis`, and reshape to `shape`."""
        stack_axes = [i for i in range(len(self.stack_indices)) if i != stack_axis]
        axes = list(range(len(self.stack_indices), len(self.full_shape)))
        return self._append_full_step(
            (*stack_axes, *axes[:axis], stack_axis, *axes[axis:]),
            (*(self.stack_shape[i] for i in stack_axes), *shape),
            stack_indices=tuple(self.stack_indices[i] for i in stack_axes),
        )

    def apply_to(self, x: Any) -> Any:
        """Map an array of `source_shape` to one of `full_shape`."""
        for starts, stops, permutation, shape in self.steps:
            if math.prod(shape) < x.size:
                x = x[tuple(map(slice, starts, stops))]
            x = x.transpose(permutation).reshape(shape)
        return x

    def apply_inverse_to(self, x: Array) -> Array:
        """Invert `apply_to`, with zeros outside the slices."""
        shapes = [self.source_shape, *(step.shape for step in self.steps)]
        for step, input_shape in zip(self.steps[::-1], shapes[-2::-1], strict=True):
            x = x.reshape([step.stops[axis] - step.starts[axis] for axis in step.permutation])
            x = x.transpose(np.argsort(step.permutation).tolist())
            if x.shape != input_shape:
                x = jnp.pad(x, np.c_[step.starts, np.subtract(input_shape, step.stops)].tolist())
        return x


def get_source_indices(views: Sequence[ParameterView]) -> list[np.ndarray]:
    """Return the index in the flattened parameter of each element of `views`, of one parameter."""
    shape = views[0].source_shape
    indices = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return [view.apply_to(indices) for view in views]


def is_partition(views: Sequence[ParameterView]) -> bool:
    """Return whether each element of a parameter is in exactly one of its `views`."""
    size = math.prod(views[0].source_shape)
    if sum(math.prod(view.full_shape) for view in views) != size:
        return False
    if len(views) == 1:
        return True
    is_covered = np.zeros(size, bool)
    for indices in get_source_indices(views):
        is_covered[indices] = True
    return bool(is_covered.all())
