"""The scopes in which operations are recorded on the tape."""

from collections.abc import Callable
from typing import Any, TypeVar

from jaxms.core import state
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.runtime import context
from jaxms.core.state import Slot, range_checks, trees
from jaxms.core.tape import get_tape
from jaxms.core.tensor import boundary
from jaxms.core.variables.parameter import SlotVariable
from jaxms.parallel import config, plans
from jaxms.typing import PyTree

Output = TypeVar("Output")


def is_tape_enabled() -> bool:
    """Return whether the options allow the tape."""
    return not (context.is_synchronous() or config.active_config.shards_state)


def can_defer() -> bool:
    """Return whether operations called here are, or can be, recorded on the tape."""
    tape = get_tape()
    return (tape.depth > 0 or is_tape_enabled()) and tape.is_current_trace()


def mark_batch(inputs: PyTree) -> None:
    """Under data parallelism, shard the Tensors in `inputs` if this call is the outermost."""
    plan, tape = plans.get_current_plan(True), get_tape()
    if plan and plan.uses_mesh and not tape.depth and can_defer():
        tensors = (x for x in trees.flatten(inputs)[0] if isinstance(x, Slot))
        arrays = [boundary.to_array(x) for x in tensors if not issubclass(type(x), SlotVariable)]
        tape.placement.set_batch(plan, arrays)


def run_deferred(function: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Output:
    """Call `function` with its operations on the tape, and start them if it is the outermost."""
    tape = get_tape()
    if tape.depth or not can_defer():
        return function(*args, **kwargs)
    range_checks.raise_for_failed_checks(wait=False)
    tape.depth = 1
    try:
        output = function(*args, **kwargs)
    finally:
        tape.depth = 0
    del args, kwargs
    tape.flush()
    return output


def run_with_jax_recorded(function: Callable[..., Output], /, *args: Any) -> Output:
    """Call `function`, which uses JAX on the arrays of Tensors, without running the tape."""
    tape = get_tape()
    if not (tape.depth and tape.is_current_trace()) or tape.accepts_tracers():
        return function(*args)
    pure_function = functionalize(function, frame=state.Frame(shares_call_records=True))
    with tape.record_jax_calls():
        output, written_values = pure_function((), *args)
    pure_function.commit_writes(written_values)
    return output
