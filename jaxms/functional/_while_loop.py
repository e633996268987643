"""A `lax.while_loop` with reverse-mode gradients.

The trip count is unknown at compile time, so no buffer can store the residuals of every iteration.
The backward pass recomputes each state from a stack of checkpoints, which it fills by bisection.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jax.extend.core import Jaxpr, Var

State = TypeVar("State")
Arrays = list[Array]

_CHECKPOINT_COUNT = 16


def while_loop(step: Callable[[State], tuple[State, Array]], predicate: Any, state: State) -> State:
    """Repeat `state, predicate = step(state)` while `predicate` is true, and return `state`."""
    leaves, structure = jax.tree.flatten(state)
    traced = jax.make_jaxpr(step)(state)
    leaves, _ = _run_loop(traced.jaxpr, list(traced.consts), predicate, leaves)
    return jax.tree.unflatten(structure, leaves)


def _run_step(jaxpr: Jaxpr, constants: Arrays, state: Arrays) -> tuple[Arrays, Array]:
    *state, predicate = jax.core.eval_jaxpr(jaxpr, constants, *state)
    return state, predicate


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _run_loop(
    jaxpr: Jaxpr, constants: Arrays, predicate: Array, state: Arrays
) -> tuple[Arrays, Array]:
    """Return the final state and the trip count."""
    state, _, trip_count = lax.while_loop(
        lambda carry: carry[1],
        lambda carry: (*_run_step(jaxpr, constants, carry[0]), carry[2] + 1),
        (state, predicate, jnp.int32(0)),
    )
    return state, trip_count


def _run_forward(jaxpr: Jaxpr, *primals: Any) -> tuple[Any, Any]:
    constants, predicate, state = custom_vjp_primal_tree_values(primals)
    final_state, trip_count = _run_loop(jaxpr, constants, predicate, state)
    # JAX keeps one structure of residuals for all traces, so the shapes of empty arrays are flags.
    flags = [jnp.zeros((0, int(primal.perturbed)), bool) for primal in primals[0]]
    return (final_state, trip_count), (constants, state, trip_count, flags)


def _is_differentiable(atom: Any) -> bool:
    dtype = getattr(atom.aval, "dtype", bool)
    return isinstance(atom, Var) and jnp.issubdtype(dtype, jnp.inexact)


def _find_active_indices(jaxpr: Jaxpr, output_indices: set[int]) -> list[int]:
    """Return the indices of the state arrays that a cotangent of `output_indices` can reach.

    Differentiating the others would multiply zeros by derivatives that may be infinite, such as
    that of a residual norm which has converged to 0.
    """
    variables = set(filter(_is_differentiable, (jaxpr.outvars[i] for i in output_indices)))
    for equation in reversed(jaxpr.eqns):
        if not variables.isdisjoint(equation.outvars):
            variables.update(filter(_is_differentiable, equation.invars))
    indices = output_indices | {i for i, var in enumerate(jaxpr.invars) if var in variables}
    return sorted(indices) if indices == output_indices else _find_active_indices(jaxpr, indices)


def _replace_items(items: Sequence[Any], replacements: dict[int, Array]) -> list[Any]:
    return [replacements.get(index, item) for index, item in enumerate(items)]


def _advance_state(jaxpr: Jaxpr, constants: Arrays, state: Arrays, step_count: Array) -> Arrays:
    def step(carry: tuple[Arrays, Array]) -> tuple[tuple[Arrays, Array], Array]:
        state, remaining_count = carry
        return (_run_step(jaxpr, constants, state)[0], remaining_count - 1), remaining_count > 1

    return while_loop(step, step_count > 0, (state, step_count))[0]


def _recompute_state(
    jaxpr: Jaxpr, constants: Arrays, stack: Any, iteration: Array
) -> tuple[Arrays, Any]:
    """Return the state at the start of `iteration`, and the stack for the preceding iteration.

    The stack is (checkpoints, the iteration of each, the index of the top).
    """

    def advance_top(stack: Any, target: Array) -> Arrays:
        checkpoints, iterations, top = stack
        state = [lax.dynamic_index_in_dim(x, top, keepdims=False) for x in checkpoints]
        return _advance_state(jaxpr, constants, state, target - iterations[top])

    def needs_checkpoint(stack: Any) -> Array:
        _, iterations, top = stack
        return (iteration - iterations[top] > 1) & (top < _CHECKPOINT_COUNT - 1)

    def push_midpoint(stack: Any) -> tuple[Any, Array]:
        checkpoints, iterations, top = stack
        midpoint = iteration - (iteration - iterations[top]) // 2
        checkpoints = [
            lax.dynamic_update_index_in_dim(x, value, top + 1, 0)
            for x, value in zip(checkpoints, advance_top(stack, midpoint), strict=True)
        ]
        stack = (checkpoints, iterations.at[top + 1].set(midpoint), top + 1)
        return stack, needs_checkpoint(stack)

    checkpoints, iterations, top = stack = while_loop(push_midpoint, needs_checkpoint(stack), stack)
    next_top = jnp.where(iterations[top] == iteration, top - 1, top)
    return advance_top(stack, iteration), (checkpoints, iterations, next_top)


def _run_backward(jaxpr: Jaxpr, residuals: Any, output_cotangents: Any) -> tuple[Any, None, Any]:
    constants, initial_state, trip_count, flags = residuals
    perturbed = [index for index, flag in enumerate(flags) if flag.shape[1]]
    nonzero_cotangents = {
        index: cotangent
        for index, cotangent in enumerate(output_cotangents[0])
        if not isinstance(cotangent, SymbolicZero) and _is_differentiable(jaxpr.invars[index])
    }
    active_indices = _find_active_indices(jaxpr, set(nonzero_cotangents))
    weights = {i: constants[i] for i in perturbed if _is_differentiable(jaxpr.constvars[i])}

    def reverse_step(carry: Any) -> tuple[Any, Array]:
        iteration, stack, gradients, cotangents = carry
        state, stack = _recompute_state(jaxpr, constants, stack, iteration)

        def run_active(weights: dict[int, Array], inputs: dict[int, Array]) -> dict[int, Array]:
            arguments = _replace_items(constants, weights), _replace_items(state, inputs)
            outputs = _run_step(jaxpr, *arguments)[0]
            return {index: outputs[index] for index in active_indices}

        pullback = jax.vjp(run_active, weights, {i: state[i] for i in active_indices})[1]
        increments, cotangents = pullback(cotangents)
        gradients = jax.tree.map(lax.add, gradients, increments)
        return (iteration - 1, stack, gradients, cotangents), iteration > 0

    checkpoints = [lax.broadcast(x, (_CHECKPOINT_COUNT,)) for x in initial_state]
    stack = (checkpoints, jnp.zeros(_CHECKPOINT_COUNT, jnp.int32), jnp.int32(0))
    cotangents = {i: jnp.zeros_like(initial_state[i]) for i in active_indices} | nonzero_cotangents
    carry = (trip_count - 1, stack, jax.tree.map(jnp.zeros_like, weights), cotangents)
    *_, gradients, cotangents = while_loop(reverse_step, trip_count > 0, carry)
    return (
        list(map(gradients.get, range(len(constants)))),
        None,
        list(map(cotangents.get, range(len(initial_state)))),
    )


_run_loop.defvjp(_run_forward, _run_backward, symbolic_zeros=True)
