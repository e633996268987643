"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's factors. Optax has none."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxms.typing import PyTree

REFRESH_PERIOD = 10
# A longer dimension is not rotated, because that would cost more than the benchmark's models do.
MAX_ROTATED_LENGTH = 1024
DECAY = 0.99


class MatrixState(NamedTuple):
    """`factors` and `bases` are keyed by the rotated axis, 1 or 2, of [count, rows, columns]."""

    momentum: Array
    square: Array
    factors: dict[int, Array]
    bases: dict[int, Array]


def _rotate_matrix(x: Array, bases: dict[int, Array], inverse: bool = False) -> Array:
    for axis, basis in bases.items():
        basis = basis.mT if inverse else basis
        x = basis.mT @ x if axis == 1 else x @ basis
    return x


def _init_matrix(x: Array) -> MatrixState:
    axes = [axis for axis in (1, 2) if min(x.shape[1:]) > 1 and x.shape[axis] <= MAX_ROTATED_LENGTH]
    bases = {axis: jnp.tile(jnp.eye(x.shape[axis]), (len(x), 1, 1)) for axis in axes}
    return MatrixState(jnp.zeros_like(x), jnp.zeros_like(x), optax.tree.zeros_like(bases), bases)


def _compute_bases(state: MatrixState) -> MatrixState:
    # One matrix at a time, because concurrent batched factorizations can deadlock a small CPU.
    bases = {
        axis: lax.map(lambda x: jnp.linalg.eigh(x)[1][:, ::-1], factor)
        for axis, factor in state.factors.items()
    }
    return state._replace(bases=bases)


def _refine_bases(state: MatrixState) -> MatrixState:
    """Take one step of orthogonal iteration, with the eigenvectors in descending order."""
    bases, square = {}, state.square
    for axis, factor in state.factors.items():
        product = factor @ state.bases[axis]
        order = jnp.argsort(-(product * state.bases[axis]).sum(1))
        square = jnp.take_along_axis(square, jnp.expand_dims(order, 3 - axis), axis)
        product = jnp.take_along_axis(product, order[:, None], 2)
        bases[axis] = lax.map(lambda x: jnp.linalg.qr(x)[0], product)
    return state._replace(bases=bases, square=square)


def _update_matrix(
    gradient: Array, state: MatrixState, step: Array, b1: float
) -> tuple[Array, MatrixState]:
    """Step 0 only initializes the bases."""
    count = jnp.maximum(step, 1)
    gradient_or_zero = gradient * (step > 0)
    momentum = optax.tree.update_moment(gradient_or_zero, state.momentum, b1, 1)
    rotated = _rotate_matrix(gradient_or_zero, state.bases)
    square = optax.tree.update_moment(rotated, state.square, DECAY, 2)
    update = _rotate_matrix(momentum / (1 - b1**count), state.bases)
    update /= jnp.sqrt(square / (1 - DECAY**count)) + 1e-8
    factors = {
        axis: DECAY * factor + (gradient @ gradient.mT if axis == 1 else gradient.mT @ gradient)
        for axis, factor in state.factors.items()
    }
    branches = [_compute_bases, _refine_bases, lambda state: state]
    branch_index = (step > 0).astype(int) + (step % REFRESH_PERIOD > 0)
    new_state = lax.switch(
        branch_index, branches, MatrixState(momentum, square, factors, state.bases)
    )
    return _rotate_matrix(update, state.bases, inverse=True), new_state


def scale_by_soap(
    b1: float, get_stack_rank: Callable[[jax.tree_util.KeyPath], int]
) -> optax.GradientTransformation:
    """`get_stack_rank(path)` is 1 if a parameter's first axis indexes layers, and otherwise 0."""

    def to_matrices(tree: PyTree) -> list[Array]:
        return [
            x.reshape(*(x.shape[:2] if get_stack_rank(path) else (1, len(x))), -1)
            for path, x in jax.tree.leaves_with_path(tree)
        ]

    def update(updates: PyTree, state: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        (leaves, treedef), (step, states) = jax.tree.flatten(updates), state
        pairs = zip(to_matrices(updates), states, strict=True)
        results, states = zip(*(_update_matrix(*pair, step, b1) for pair in pairs), strict=True)
        results = [x.reshape(leaf.shape) for x, leaf in zip(results, leaves, strict=True)]
        return treedef.unflatten(results), (step + 1, states)

    return optax.GradientTransformation(
        lambda params: (jnp.int32(0), tuple(map(_init_matrix, to_matrices(params)))), update
    )
