"""Passing a batch through Flax's TrainState, whose `apply_gradients` has no extra arguments."""

import functools
from typing import Any, TypeVar

import optax

from jaxms_optim._typing import PyTree

TrainState = TypeVar("TrainState")


def apply_gradients(state: TrainState, grads: optax.Updates, **extra_args: PyTree) -> TrainState:
    """Return `state.apply_gradients(grads=grads)`, passing `extra_args` to the optimizer's update.

    Args:
        state: A `flax.training.train_state.TrainState`, or an instance of a subclass.
        grads: The gradients of `state.params`.
        extra_args: The keywords of `state.tx.update`, such as THOR's `batch`.

    Example:
        >>> from flax.training.train_state import TrainState
        >>> x, params = jnp.array([[2.0], [-2.0]]), {"weight": jnp.zeros((1, 1))}
        >>> def loss_fn(params, x):
        ...     return jnp.mean((x @ params["weight"] - x) ** 2)
        >>> state = TrainState.create(apply_fn=None, params=params, tx=optim.thor(loss_fn, x))
        >>> state = optim.apply_gradients(state, jax.grad(loss_fn)(params, x), batch=x)
        >>> int(state.step)
        1
    """
    old_state: Any = state
    tx = optax.with_extra_args_support(old_state.tx)
    bound = optax.GradientTransformation(tx.init, functools.partial(tx.update, **extra_args))
    return old_state.replace(tx=bound).apply_gradients(grads=grads).replace(tx=old_state.tx)
