"""`jax.checkpoint` for functions that close over Parameters."""

from collections.abc import Callable
from typing import Any

import jax

from jaxms.core import state
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.templates import TreeTemplate, split_arrays
from jaxms.core.tape import get_tape
from jaxms.core.tape.gradients import absorb_into_checkpoint
from jaxms.functional._fusion import fuse_operations
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator


def checkpoint_function(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Return a version of `function` whose intermediate values the backward pass recomputes.

    Calls that run operation by operation are unchanged, so that they can branch on values.
    """

    def checkpointed_function(*args: Any, **kwargs: Any) -> PyTree:
        if state.is_eager():
            tape = get_tape()
            start, output = len(tape.entries), function(*args, **kwargs)
            if tape.is_differentiating():
                absorb_into_checkpoint(tape, start)
            return output
        templates: list[TreeTemplate] = []

        def compute_output_arrays() -> list[jax.Array]:
            arrays, template = split_arrays(function(*args, **kwargs))
            templates.append(template)
            return arrays

        pure_function = functionalize(compute_output_arrays)
        pure_function.frame.returns_new_slots = True

        def run_forward() -> tuple[list[jax.Array], list[jax.Array]]:
            return pure_function(())

        arrays, written_values = jax.checkpoint(fuse_operations(run_forward))()
        pure_function.commit_writes(written_values)
        return templates[0].merge_arrays(arrays)

    return checkpointed_function


def recompute(
    block: Callable[..., PyTree],
    *args: Any,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: None = None,
    **kwargs: Any,
) -> PyTree:
    """Return `block(*args, **kwargs)`. The backward pass recomputes its intermediate values.

    `context_fn` is not supported. The other options do not affect results, and are ignored.
    """
    validator = ArgumentValidator("recompute")
    validator.check_supported("context_fn", context_fn, None)
    if not callable(block):
        raise validator.make_error(TypeError, "block", "a Cell or a function", block)
    return checkpoint_function(block)(*args, **kwargs)
