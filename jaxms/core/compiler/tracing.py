"""Tracing a stateful function once, to a jaxpr whose constants include the slots that it reads."""

import contextlib
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, set_current_trace, take_current_trace

from jaxms.core import state
from jaxms.core.compiler import guards
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.random_generators import GeneratorSnapshot
from jaxms.core.compiler.templates import TreeTemplate, split_arrays
from jaxms.core.state import Frame, Slot, overflow, trees
from jaxms.core.tape import Deferred
from jaxms.core.tensor import wrap_array
from jaxms.core.variables.flax_variables import FlaxParameter
from jaxms.core.variables.parameter import SlotVariable
from jaxms.functional._fusion import fuse_operations
from jaxms.parallel.plans import Plan


class UntraceableError(Exception):
    """The function must run eagerly. The message gives the reason."""


class SideEffectError(UntraceableError):
    """Tracing changed Python state, which a compiled program would not repeat."""


def is_dynamic_argument(leaf: object) -> bool:
    """Return whether `leaf` is an input of the program, rather than part of its cache key."""
    if isinstance(leaf, Slot):
        return not issubclass(type(leaf), SlotVariable)
    return isinstance(leaf, jax.Array | np.ndarray)


class TracingFrame(Frame):
    """The frame of a function that is being traced for compilation.

    The first read of a slot creates a placeholder in a trace that encloses the function's own.
    The function closes over the placeholder, so it appears among the constants of the jaxpr. One
    pass thus finds the inputs and builds the program, and the user's Python runs once.

    Args:
        reshards_state: The program moves the slots to its own mesh, so placeholders do not
            inherit their current shardings.
    """

    def __init__(self, reshards_state: bool) -> None:
        super().__init__()
        self.tracing_frame, self.is_eager, self.created_tensors = self, False, None
        self.returns_new_slots = True
        self.reshards_state = reshards_state
        self.has_strategies = False
        self.guards = guards.Guards()
        self.placeholder_trace: Any = None
        # Keyed by the placeholder's id. Storing the placeholder keeps that id unique.
        self.placeholders: dict[int, tuple[Slot, jax.Array]] = {}
        self.specialized_slots: set[Slot] = set()

    def read_outer_value(self, slot: Slot) -> jax.Array:
        return self.parent.read(slot) if self.parent else slot._value

    def read_through(self, slot: Slot) -> jax.Array:
        value = self.read_outer_value(slot)
        with set_current_trace(self.placeholder_trace):
            if self.reshards_state or type(value) is Deferred:
                placeholder = _make_unsharded_tracer(value)
            else:
                placeholder = jax.lax.optimization_barrier(value)
        self.values[slot] = placeholder
        self.placeholders[id(placeholder)] = (slot, placeholder)
        expected_type = jax.ShapeDtypeStruct(value.shape, value.dtype)
        is_flax = isinstance(slot, FlaxParameter)
        checks = self.guards.per_call_checks if is_flax else self.guards.revision_checks
        checks.append(lambda: state.has_same_type(slot._read_untracked(), expected_type))
        return placeholder

    def get_source_slot(self, value: object) -> Slot | None:
        """Return the slot for which `value` is the placeholder, if there is one."""
        return self.placeholders.get(id(value), (None, None))[0]

    def specialize_on_value(self, tracer: jax.Array) -> np.ndarray | None:
        """If `tracer` is a placeholder, return its slot's value and guard the program on it."""
        slot = self.get_source_slot(tracer)
        if slot is None or isinstance(slot, FlaxParameter):
            return None
        value: Any = self.read_outer_value(slot)
        value = value.to_concrete_value() if isinstance(value, jax.core.Tracer) else value
        if value is None:
            return None
        expected = np.array(value)
        self.specialized_slots.add(slot)
        self.guards.per_call_checks.append(
            lambda: guards.is_equal(slot._get_concrete_value(), expected)
        )
        return expected

    def add_value_guard(self, get_value: Callable[[], object], expected: object) -> None:
        """Guard on `get_value() == expected`. A change must increment the revision number."""
        self.guards.revision_checks.append(lambda: get_value() == expected)


def _make_unsharded_tracer(value: jax.Array) -> jax.Array:
    """Return a tracer with the shape and dtype of `value`, and no mesh."""
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())), jax.enable_x64(True):
        return jax.lax.optimization_barrier(jax.lax.empty(value.shape, value.dtype))


def check_entry_value(slot: Slot, predicate: Callable[[np.ndarray], bool]) -> bool:
    """Evaluate `predicate` on a slot's value without forcing eager execution.

    In a compiled function, it tests the value before each call. Under `jax.jit` it returns True.
    """
    frame = state.active_frame.get()
    tracing_frame = frame and frame.tracing_frame
    value = tracing_frame.read_outer_value(slot) if tracing_frame else slot.array
    if isinstance(value, jax.core.Tracer) and type(value) is not Deferred:
        return True
    if tracing_frame:
        tracing_frame.guards.per_call_checks.append(lambda: predicate(slot._get_concrete_value()))
    return predicate(np.array(value))


class FlatCall(NamedTuple):
    """A function with its flattened `(args, kwargs)`, and the arrays of the dynamic leaves."""

    function: Callable[..., Any]
    leaves: list[Any]
    structure: Hashable
    arrays: list[jax.Array]


class TracedFunction:
    """One trace of a call. Raises `UntraceableError` if a program could not reproduce the call.

    Attributes:
        plan: The plan, if the program runs on a mesh.
        inputs: The arrays, or on a mesh their global shapes and shardings.
        closed_jaxpr: Returns the values of the written slots, then those of the mutated
            arguments, then the arrays of the output.
        mutated_leaf_indices: The Tensor arguments that the function writes in place.
    """

    closed_jaxpr: ClosedJaxpr
    mutated_leaf_indices: list[int]
    output_template: TreeTemplate

    def __init__(self, call: FlatCall, plan: Plan | None) -> None:
        self.plan = plan if plan and plan.uses_mesh else None
        self.frame = frame = TracingFrame(reshards_state=self.plan is not None)
        generators = GeneratorSnapshot([call.function, *call.leaves])
        try:
            with (
                plan.enter_trace() if plan else contextlib.nullcontext(),
                overflow.scope_status_tensors(),
                guards.observe_reads(),
            ):
                self.inputs: list[Any] = (
                    self.plan.get_input_types(call.arrays) if self.plan else call.arrays
                )
                self._trace_call(call)
        finally:
            changed_labels, self.has_drawn = frame.guards.undo_changes(), generators.has_advanced()
            frame.guards.temporary_objects.clear()
        if changed_labels:
            raise SideEffectError(
                f"it changes {changed_labels[0]}, which compiled code would do only once"
            )
        for slot in frame.specialized_slots & frame.writes.keys():
            description = slot._get_description().lower()
            raise UntraceableError(f"it both branches on and writes {description}")

    def _trace_call(self, call: FlatCall) -> None:
        pure_function = functionalize(self._run_call, frame=self.frame)

        @fuse_operations
        def run_flat(*tracers: jax.Array) -> list[jax.Array]:
            results, written_values = pure_function((), call, tracers)
            return [*written_values, *results]

        def run_nested() -> None:
            with take_current_trace() as trace:
                self.frame.placeholder_trace = trace
            if self.plan:
                self.closed_jaxpr = self.plan.make_jaxpr(run_flat, self.inputs)
            else:
                self.closed_jaxpr = jax.make_jaxpr(run_flat)(*self.inputs)

        jax.eval_shape(run_nested)

    def _run_call(self, call: FlatCall, tracers: tuple[jax.Array, ...]) -> list[jax.Array]:
        """Return the values of the mutated arguments, followed by the arrays of the output."""
        leaves, remaining_tracers, initial_values = list(call.leaves), iter(tracers), {}
        for index, leaf in enumerate(call.leaves):
            if not is_dynamic_argument(leaf):
                guards.record_read(self.frame, leaf, "an argument")
            elif isinstance(leaf, Slot):
                initial_values[index] = next(remaining_tracers)
                leaves[index] = wrap_array(initial_values[index])
            else:
                leaves[index] = next(remaining_tracers)
        args, kwargs = trees.unflatten(call.structure, leaves)
        output = call.function(*args, **kwargs)
        arrays, self.output_template = split_arrays(output, self._is_dynamic_output)
        self.mutated_leaf_indices = [
            index for index, value in initial_values.items() if leaves[index]._value is not value
        ]
        return [*(leaves[index]._value for index in self.mutated_leaf_indices), *arrays]

    def _is_dynamic_output(self, leaf: object) -> bool:
        if is_dynamic_argument(leaf):
            return True
        if isinstance(leaf, Slot):
            return leaf._creation_index > self.frame.creation_index
        if not isinstance(leaf, guards.SCALAR_TYPES):
            raise UntraceableError(f"it returns a {type(leaf).__name__}, which is not a pytree")
        return False
