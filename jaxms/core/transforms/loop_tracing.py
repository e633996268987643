"""Tracing one iteration of a loop, with the slots that it writes, to a pure function."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, Literal

from jaxms.core import state
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.state import Frame, Slot, trees
from jaxms.core.state.range_checks import RangeCheck
from jaxms.core.tensor import boundary, wrap_array
from jaxms.core.transforms import traced_numbers
from jaxms.core.transforms.side_effects import is_same
from jaxms.core.transforms.traced_numbers import get_number_type
from jaxms.functional._fusion import fuse_operations
from jaxms.typing import PyTree

Arrays: TypeAlias = list[jax.Array]
Step: TypeAlias = Callable[[PyTree, PyTree], tuple[PyTree, PyTree]]
"""One iteration: `carry, output = step(carry, item)`."""

_MAX_TRACE_COUNT = 16


class UntraceableLoopError(Exception):
    """An on-device loop would not reproduce the Python loop. The message gives the reason."""


def get_leaf_type(leaf: Any) -> Hashable:
    """Return the type that a leaf must keep in every iteration, or None if it has no array."""
    if number_type := get_number_type(leaf):
        return number_type
    if isinstance(leaf, Slot | jax.Array):
        array = boundary.unwrap_if_tensor(leaf)
        return isinstance(leaf, Slot), array.shape, array.dtype
    return None


def get_tree_type(tree: PyTree) -> Hashable:
    leaves, structure = trees.flatten(tree)
    return structure, *map(get_leaf_type, leaves)


def unwrap_leaf(leaf: Any) -> jax.Array:
    return traced_numbers.unwrap_number(leaf) if get_number_type(leaf) else boundary.to_array(leaf)


def _wrap_leaf(leaf_type: Any, array: jax.Array) -> Any:
    if isinstance(leaf_type, type):
        return traced_numbers.wrap_number(array)
    return wrap_array(array) if leaf_type[0] else array


class LoopTemplate:
    """A pytree whose dynamic leaves vary between iterations. The others are constants.

    Attributes:
        dynamic_types: The result of `get_leaf_type` for each dynamic leaf, by index.
    """

    def __init__(self, tree: PyTree) -> None:
        self.leaves, self.structure = trees.flatten(tree)
        self.dynamic_types: dict[int, Hashable] = {}

    def mark_dynamic(self, index: int) -> None:
        leaf = self.leaves[index]
        self.dynamic_types[index] = get_leaf_type(leaf)
        if self.dynamic_types[index] is None:
            raise UntraceableLoopError(f"a {type(leaf).__name__} varies between iterations")

    def mark_differences(self, tree: PyTree) -> list[Any]:
        """Mark the leaves that differ in `tree` as dynamic, and return the leaves of `tree`."""
        leaves, structure = trees.flatten(tree)
        if structure != self.structure:
            raise UntraceableLoopError("the structure varies between iterations")
        for index, leaf in enumerate(leaves):
            if index not in self.dynamic_types and not is_same(leaf, self.leaves[index]):
                self.mark_dynamic(index)
            if index in self.dynamic_types and get_leaf_type(leaf) != self.dynamic_types[index]:
                raise UntraceableLoopError("a shape or a dtype varies between iterations")
        return leaves

    def has_dynamic_arrays(self) -> bool:
        """Return whether a dynamic leaf is not a Python number."""
        return not all(isinstance(leaf_type, type) for leaf_type in self.dynamic_types.values())

    def extract_arrays(self, leaves: Sequence[Any] | None = None) -> Arrays:
        """Return the dynamic leaves, or those at the same indices of `leaves`, as arrays."""
        return [unwrap_leaf((leaves or self.leaves)[index]) for index in self.dynamic_types]

    def wrap_arrays(self, arrays: Iterable[jax.Array]) -> list[Any]:
        """Return all leaves, with `arrays` as the values of the dynamic ones."""
        leaves = list(self.leaves)
        for (index, leaf_type), array in zip(self.dynamic_types.items(), arrays, strict=True):
            leaves[index] = _wrap_leaf(leaf_type, array)
        return leaves

    def merge_arrays(self, arrays: Iterable[jax.Array]) -> PyTree:
        return trees.unflatten(self.structure, self.wrap_arrays(arrays))


def _make_jaxpr_key(jaxpr: Jaxpr) -> Hashable:
    """Return a value that is equal for two traces of the same operations."""
    indices: dict[Any, int] = {}

    def describe_atoms(atoms: Iterable[Any]) -> Hashable:
        return tuple(
            (atom.aval, np.asarray(atom.val).tobytes())
            if isinstance(atom, Literal)
            else (atom.aval, indices.setdefault(atom, len(indices)))
            for atom in atoms
        )

    inputs = describe_atoms(jaxpr.constvars), describe_atoms(jaxpr.invars)
    equations = tuple(
        (eqn.primitive, *eqn.params.items(), describe_atoms([*eqn.invars, *eqn.outvars]))
        for eqn in jaxpr.eqns
    )
    return inputs, equations, describe_atoms(jaxpr.outvars)


@dataclasses.dataclass(frozen=True)
class StepProgram:
    """A traced iteration without its constants. Equal programs share one compiled loop."""

    key: Hashable
    jaxpr: Jaxpr = dataclasses.field(compare=False)

    def __call__(self, constants: Arrays, carry: Arrays, item: Arrays) -> tuple[Arrays, Arrays]:
        results = jax.core.eval_jaxpr(self.jaxpr, constants, *carry, *item)
        return results[: len(carry)], results[len(carry) :]


class TracedStep:
    """One iteration as a pure function of the carry, the slots that it writes, and the item.

    Every leaf of the carry starts as a constant, and no slot is an input. Tracing repeats until it
    finds no further leaf that changes and no further slot that is written. A Tensor that the
    iteration writes in place and returns is therefore a written slot, and keeps its identity.

    Attributes:
        initial_arrays: The dynamic leaves of the carry, the values of `slots`, and the result
            of each range check, which keeps its first failure.
        needs_x64: The program contains 64-bit values.
    """

    output: LoopTemplate
    output_type: Hashable

    def __init__(self, step: Step, carry: PyTree, item: LoopTemplate) -> None:
        self._step, self._item = step, item
        self.carry = LoopTemplate(carry)
        self.slots: dict[Slot, None] = {}
        self._checks: list[Slot] = []
        if not any(self._trace_step() for _ in range(_MAX_TRACE_COUNT)):
            raise UntraceableLoopError("each trace changes further Tensors")

    def _trace_step(self) -> bool:
        """Trace the iteration, and return whether everything that it changes was an input."""
        frame = Frame()
        frame.is_eager, frame.returns_new_slots = False, True
        slots, carry_arrays = list(self.slots), self.carry.extract_arrays()
        slot_arrays = [boundary.to_array(slot) for slot in slots]
        check_arrays = [boundary.to_array(check._read_stored()) for check in self._checks]
        pure_function = functionalize(self._run_step, slots, frame)

        @fuse_operations
        def run_flat(
            carry_arrays: Arrays, slot_arrays: Arrays, check_arrays: Arrays, item_arrays: Arrays
        ) -> Arrays:
            (carry, output), written_values = pure_function(slot_arrays, carry_arrays, item_arrays)
            values = dict(zip(slots, slot_arrays, strict=True))
            values.update(zip(pure_function.written_slots, written_values, strict=True))
            self._checks = [slot for slot in values if isinstance(slot, RangeCheck)]
            results = [values.pop(check) for check in self._checks]
            results = [jnp.where(x[0], x, y) for x, y in zip(check_arrays, results, strict=False)]
            if not all(map(state.has_same_type, values.values(), slot_arrays)):
                raise UntraceableLoopError("a write changes the shape or the dtype of a Tensor")
            self.slots = dict.fromkeys(values)
            return [*carry, *map(boundary.to_array, values.values()), *results, *output]

        inputs = carry_arrays, slot_arrays, check_arrays
        traced = jax.make_jaxpr(run_flat)(*inputs, self._item.extract_arrays())
        self.initial_arrays = [*carry_arrays, *slot_arrays, *check_arrays]
        input_count = len(self.carry.dynamic_types) + len(self.slots) + len(self._checks)
        if input_count > len(self.initial_arrays):
            return False
        self.program = StepProgram(_make_jaxpr_key(traced.jaxpr), traced.jaxpr)
        self.constants, self.needs_x64 = list(traced.consts), frame.needs_x64
        return True

    def _run_step(self, carry_arrays: Arrays, item_arrays: Arrays) -> tuple[Arrays, Arrays]:
        carry_leaves = self.carry.wrap_arrays(carry_arrays)
        item_leaves = self._item.wrap_arrays(item_arrays)
        inputs = [carry_leaves[index] for index in self.carry.dynamic_types]
        inputs += [item_leaves[index] for index in self._item.dynamic_types]
        input_arrays = list(map(boundary.unwrap_if_tensor, inputs))
        carry, output = self._step(
            trees.unflatten(self.carry.structure, carry_leaves),
            trees.unflatten(self._item.structure, item_leaves),
        )
        if not all(map(is_same, map(boundary.unwrap_if_tensor, inputs), input_arrays)):
            raise UntraceableLoopError("an argument that varies is written in place")
        # A written Tensor must be passed by reference, so that its aliases see later writes.
        written_ids = set(map(id, self.slots))
        carry_leaves = self.carry.mark_differences(carry)
        if any(id(carry_leaves[index]) in written_ids for index in self.carry.dynamic_types):
            raise UntraceableLoopError("a written Tensor replaces a leaf of the carry")
        self.output, self.output_type = LoopTemplate(output), get_tree_type(output)
        for index, leaf in enumerate(self.output.leaves):
            if isinstance(leaf, Slot | jax.Array) and id(leaf) not in written_ids:
                self.output.mark_dynamic(index)
        return self.carry.extract_arrays(carry_leaves), self.output.extract_arrays()

    def has_array_state(self) -> bool:
        """Return False if the iteration changes nothing but Python numbers."""
        return bool(self.slots) or self.carry.has_dynamic_arrays()

    def commit_state(self, final_arrays: Arrays) -> PyTree:
        """Assign the loop's results to the written slots, and return the final carry."""
        leaf_count = len(self.carry.dynamic_types)
        state.commit_writes([*self.slots, *self._checks], final_arrays[leaf_count:])
        return self.carry.merge_arrays(final_arrays[:leaf_count])
