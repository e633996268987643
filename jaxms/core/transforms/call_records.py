"""Data that one call records for a later one: forward state for a gradient, a call for THOR."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxms.core import state
from jaxms.core.compiler import guards
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.state import Frame, Slot
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree


class _CallRecordKey:
    """The key of a recorded call. A Parameter compares elementwise, so it cannot be the key."""


def enable_call_recording(weight: Parameter) -> None:
    """From now on, record the latest differentiated call whose first weight is `weight`."""
    weight._call_record_key = _CallRecordKey()


def is_recording_calls(weights: Sequence[Parameter]) -> bool:
    return bool(weights) and weights[0]._call_record_key is not None


def record_call(weights: Sequence[Parameter], call: object) -> None:
    if is_recording_calls(weights):
        state.get_call_records()[weights[0]._call_record_key] = call


def pop_recorded_call(weight: Parameter, optimizer_name: str) -> Any:
    """Remove and return the `DifferentiatedCall` recorded for `weight`."""
    key = weight._call_record_key
    call = None if key is None else state.get_call_records().pop(key, None)
    if call is None:
        raise RuntimeError(
            f"'{optimizer_name}' needs the function behind its gradients. Compute them for "
            "`optimizer.parameters` with value_and_grad, grad or GradOperation immediately before "
            "calling it, and inside the same `jit` if there is one."
        )
    return call


def save_forward_state(
    cell: guards.GuardedObject, args: tuple[PyTree, ...], run_forward: Callable[[], PyTree]
) -> PyTree:
    """Run a Cell, and save the prior state for a following gradient on the same `args`.

    MindSpore 1.x code calls the network for its loss and again for its gradients. BatchNorm's
    statistics are updated only once there, and both passes use the same dropout masks.
    """
    frame = Frame(shares_call_records=True)
    pure_function = functionalize(run_forward, frame=frame)
    output, written_values = pure_function(())
    if written_values:
        saved_state = {slot: slot._read() for slot in pure_function.written_slots}
        frame.call_records[cell] = (args, saved_state)
        pure_function.commit_writes(written_values)
    return output


def clear_forward_state(cell: guards.GuardedObject) -> None:
    """Make the next gradient of `cell` start from the current state."""
    state.get_call_records().pop(cell, None)


def pop_forward_state(function: object, args: tuple[PyTree, ...]) -> dict[Slot, jax.Array]:
    """Remove and return the state saved for `function`. It is empty if `args` differ."""
    if not isinstance(function, guards.GuardedObject):
        return {}
    saved_args, saved_state = state.get_call_records().pop(function, (None, {}))
    return saved_state if guards.is_equal(saved_args, args) else {}
