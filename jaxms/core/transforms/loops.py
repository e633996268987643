"""Loops that give the results of a Python loop, and run as one `lax` loop where they can.

The first iteration runs as plain Python. It shows whether the body has Python side effects, and it
converts an initial value such as 0 to the type that the carry keeps. The remaining iterations are
traced. If they cannot be, the loop continues in Python.
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.transforms import traced_numbers
from jaxms.core.transforms.loop_tracing import (
    Arrays,
    LoopTemplate,
    Step,
    StepProgram,
    TracedStep,
    UntraceableLoopError,
    get_tree_type,
    unwrap_leaf,
)
from jaxms.core.transforms.side_effects import PythonSnapshot
from jaxms.functional._while_loop import while_loop
from jaxms.typing import PyTree

# The first iteration may fill a cache or change a dtype, so the second is examined too.
_MAX_TRACE_ATTEMPTS = 2
_MAX_COMPILED_LOOPS = 64


@functools.lru_cache(_MAX_COMPILED_LOOPS)
def _compile_scan(program: StepProgram, length: int) -> Callable[..., tuple[Arrays, Arrays]]:
    def run_scan(constants: Arrays, carry: Arrays, items: Arrays) -> tuple[Arrays, Arrays]:
        return jax.lax.scan(functools.partial(program, constants), carry, items, length)

    return jax.jit(run_scan)


@functools.lru_cache(_MAX_COMPILED_LOOPS)
def _compile_while_loop(program: StepProgram) -> Callable[..., Arrays]:
    def run_while_loop(constants: Arrays, predicate: jax.Array, carry: Arrays) -> Arrays:
        def run_step(carry: Arrays) -> tuple[Arrays, jax.Array]:
            carry, (predicate,) = program(constants, carry, [])
            return carry, predicate

        return while_loop(run_step, predicate, carry)

    return jax.jit(run_while_loop)


@contextlib.contextmanager
def _suppress_tracing_errors() -> Iterator[None]:
    """Abandon the trace on any error. If the body itself is at fault, the Python loop raises."""
    try:
        yield
    except Exception as error:
        logging.getLogger("jaxms").debug("A loop runs in Python: %s", error)


def _enable_x64_for(traced: TracedStep, items: Arrays) -> contextlib.AbstractContextManager[object]:
    arrays = [*traced.constants, *traced.initial_arrays, *items]
    return state.enable_x64(traced.needs_x64 or any(dtypes.is_64_bit(x.dtype) for x in arrays))


def _is_abstract(value: object) -> bool:
    array = boundary.unwrap_if_tensor(value)
    return array is not None and traced_numbers.get_concrete_array(array) is None


def _to_predicate(value: Any) -> jax.Array:
    if not isinstance(value, Tensor | jax.Array):
        return jnp.asarray(bool(value))
    return boundary.to_array(value, dtypes.bool_).reshape(())


def _run_iteration(step: Step, carry: PyTree, item: PyTree) -> tuple[PyTree, PyTree, bool]:
    """Return the carry, the output, and whether the iteration left Python state unchanged."""
    snapshot = PythonSnapshot(step, carry, item)
    carry, output = step(carry, item)
    return carry, output, not snapshot.has_changed()


def _stack_items(items: Sequence[PyTree]) -> tuple[LoopTemplate, Arrays]:
    """Return a template of one item, and each leaf that varies stacked along a new first axis."""
    template = LoopTemplate(items[0] if items else None)
    rows = list(map(template.mark_differences, items))
    stacks = []
    for index in template.dynamic_types:
        column = [row[index] for row in rows]
        if any(isinstance(leaf, Tensor | jax.Array) for leaf in column):
            with state.enable_x64(dtypes.is_64_bit(unwrap_leaf(column[0]).dtype)):
                stacks.append(jnp.stack(list(map(unwrap_leaf, column))))
        else:
            stacks.append(boundary.to_array(np.array(column, type(column[0]))))
    return template, stacks


def _trace_scan(
    step: Step, carry: PyTree, items: Sequence[PyTree], last_output: PyTree
) -> tuple[TracedStep, Arrays] | None:
    """Return the traced iteration and the stacked items, or None to continue in Python."""
    with _suppress_tracing_errors():
        item_template, stacks = _stack_items(items)
        traced = TracedStep(step, carry, item_template)
        if traced.output_type != get_tree_type(last_output):
            raise UntraceableLoopError("the type of the output varies between iterations")
        item_ids = {id(leaf) for item in items for leaf in trees.flatten(item)[0]}
        if stacks and not item_ids.isdisjoint(map(id, traced.slots)):
            raise UntraceableLoopError("the body writes a Tensor that is also an item")
        if traced.has_array_state() or traced.output.has_dynamic_arrays():
            return traced, stacks
    return None


def _scan_steps(
    step: Step, carry: PyTree, items: Sequence[PyTree], length: int, outputs: list[PyTree] | None
) -> PyTree:
    """Return the carry after `length` iterations, and append their outputs to `outputs`.

    If `items` is empty, the item of every iteration is None.
    """
    for index in range(length):
        item, remaining_count = items[index] if items else None, length - index - 1
        if index < _MAX_TRACE_ATTEMPTS and remaining_count:
            carry, output, is_pure = _run_iteration(step, carry, item)
        else:
            (carry, output), is_pure = step(carry, item), False
        if outputs is not None:
            outputs.append(output)
        if is_pure and (trace := _trace_scan(step, carry, items[index + 1 :], output)):
            traced, stacks = trace
            run_scan = _compile_scan(traced.program, remaining_count)
            with _enable_x64_for(traced, stacks):
                arrays, stacks = run_scan(traced.constants, traced.initial_arrays, stacks)
                columns = list(map(jnp.unstack, stacks))
            if outputs is not None:
                rows = ([column[row] for column in columns] for row in range(remaining_count))
                outputs += map(traced.output.merge_arrays, rows)
            return traced.commit_state(arrays)
    return carry


def run_scan(
    body: Step, carry: PyTree, items: Sequence[PyTree], length: int
) -> tuple[PyTree, list[PyTree]]:
    """Repeat `carry, output = body(carry, item)`, and return the carry and the list of outputs.

    `items` has `length` elements, or is empty to pass None in each iteration.
    """
    outputs: list[PyTree] = []
    return _scan_steps(body, carry, items, length, outputs), outputs


def _trace_while_loop(step: Step, carry: PyTree, is_required: bool) -> TracedStep | None:
    """Return the traced iteration, or None to continue in Python."""

    def run_step(carry: PyTree, item: None) -> tuple[PyTree, jax.Array]:
        carry, predicate = step(carry, item)
        return carry, _to_predicate(predicate)

    with _suppress_tracing_errors():
        traced = TracedStep(run_step, carry, LoopTemplate(None))
        if is_required or traced.has_array_state():
            return traced
    return None


def run_while_loop(
    condition: Callable[[PyTree], object], body: Callable[[PyTree], PyTree], carry: PyTree
) -> PyTree:
    """Repeat `carry = body(carry)` while `condition(carry)` is true, and return the carry."""

    def step(carry: PyTree, item: None) -> tuple[PyTree, object]:
        carry = body(carry)
        return carry, condition(carry)

    predicate, is_pure = condition(carry), False
    for index in itertools.count():
        is_abstract = _is_abstract(predicate)
        should_trace = is_abstract or (is_pure and predicate)
        if should_trace and (traced := _trace_while_loop(step, carry, is_abstract)):
            run_loop = _compile_while_loop(traced.program)
            with _enable_x64_for(traced, []):
                arrays = run_loop(traced.constants, _to_predicate(predicate), traced.initial_arrays)
            return traced.commit_state(arrays)
        # An abstract predicate raises JAX's concretization error here, which `jit` handles.
        if not predicate:
            break
        if index < _MAX_TRACE_ATTEMPTS:
            carry, predicate, is_pure = _run_iteration(step, carry, None)
        else:
            (carry, predicate), is_pure = step(carry, None), False
    return carry


def run_fori_loop(
    lower: int | Tensor, upper: int | Tensor, body: Callable[[int, PyTree], PyTree], carry: PyTree
) -> PyTree:
    """Repeat `carry = body(index, carry)` for `index` in `range(lower, upper)`."""

    def run_body(indexed_carry: tuple[int, PyTree]) -> tuple[int, PyTree]:
        index, carry = indexed_carry
        return index + 1, body(index, carry)

    start, stop = map(_to_index, (lower, upper))
    if isinstance(start, int) and isinstance(stop, int):
        return _scan_steps(
            lambda carry, _: (run_body(carry), None), (start, carry), (), stop - start, None
        )[1]
    return run_while_loop(lambda carry: carry[0] < stop, run_body, (start, carry))[1]


def _to_index(bound: int | Tensor) -> Any:
    """Return a loop bound as an int, or as a TracedNumber if it is abstract."""
    if not isinstance(bound, Tensor):
        return int(bound)
    return traced_numbers.wrap_number(boundary.to_array(bound.reshape(()), dtypes.int64))
