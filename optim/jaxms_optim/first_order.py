"""Momentum and SGD, with MindSpore's formulas."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxms_optim._typing import Hyperparameter, Mask


def check_decay_and_loss_scale(weight_decay: float, loss_scale: float) -> None:
    if loss_scale <= 0:
        raise ValueError(f"'loss_scale' must be positive, but got {loss_scale}.")
    if weight_decay < 0:
        raise ValueError(f"'weight_decay' must not be negative, but got {weight_decay}.")


def momentum(
    learning_rate: optax.ScalarOrSchedule,
    momentum: Hyperparameter = 0.9,
    *,
    weight_decay: float = 0.0,
    decay_mask: Mask | None = None,
    loss_scale: float = 1.0,
    use_nesterov: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create gradient descent with momentum (Sutskever et al., 2013).

        g = gradient/loss_scale + weight_decay·w
        v = momentum·v + g
        w −= learning_rate·v

    Args:
        learning_rate: A scalar, or a schedule of the step.
        momentum: The decay of the velocity v.
        weight_decay: The coefficient of the L2 penalty's gradient.
        decay_mask: Which parameters decay: a pytree of bools, or a function from the parameters
            to one. By default all do.
        loss_scale: The divisor of the gradients.
        use_nesterov: Step by learning_rate·(g + momentum·v) instead.

    Returns:
        An Optax transformation, whose updates have the shapes of the parameters.

    Example:
        >>> tx, params, gradients = optim.momentum(0.1, 0.5), jnp.array([1.0]), jnp.array([2.0])
        >>> state = tx.init(params)
        >>> for _ in range(2):  # v is 2, then 3
        ...     updates, state = tx.update(gradients, state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> params
        Array([0.5], dtype=float32)
    """
    check_decay_and_loss_scale(weight_decay, loss_scale)
    return optax.chain(
        optax.scale(1 / loss_scale),
        optax.add_decayed_weights(weight_decay, decay_mask) if weight_decay else optax.identity(),
        optax.trace(momentum, use_nesterov),
        optax.scale_by_learning_rate(learning_rate),
    )


class SgdState(NamedTuple):
    """The state of `sgd`, under MindSpore's names."""

    accum: optax.Updates
    # Ones until the first step, then zeros.
    stat: optax.Updates


def sgd(
    learning_rate: optax.ScalarOrSchedule,
    momentum: Hyperparameter = 0.0,
    dampening: float = 0.0,
    nesterov: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create stochastic gradient descent, with optional momentum and dampening.

        v = g on the first step, then momentum·v + (1 − dampening)·g
        w −= learning_rate·v

    Args:
        learning_rate: A scalar, or a schedule of the step.
        momentum: The decay of the velocity v. If it is 0, every step is learning_rate·g.
        dampening: The fraction of the gradient g that is excluded from v.
        nesterov: Step by learning_rate·(g + momentum·v) instead.

    Returns:
        An Optax transformation, whose updates have the shapes of the parameters.

    Example:
        >>> tx, params = optim.sgd(0.1, momentum=0.5, dampening=0.5), jnp.array([1.0])
        >>> _, state = tx.update(jnp.array([2.0]), tx.init(params))  # v = 2
        >>> updates, state = tx.update(jnp.array([4.0]), state)  # v = 1 + 2
        >>> updates
        Array([-0.3], dtype=float32)
    """

    def update_velocity(gradient: Array, velocity: Array, is_first_step: Array) -> Array:
        accumulated = momentum * velocity + (1 - dampening) * gradient
        new_velocity = jnp.where(is_first_step > 0, gradient, accumulated)
        return jnp.where(momentum > 0, new_velocity, velocity).astype(velocity.dtype)

    def compute_direction(gradient: Array, velocity: Array) -> Array:
        direction = gradient + momentum * velocity if nesterov else velocity
        return jnp.where(momentum > 0, direction, gradient)

    def init(params: optax.Params) -> SgdState:
        return SgdState(optax.tree.zeros_like(params), optax.tree.ones_like(params))

    def update(
        updates: optax.Updates, state: SgdState, params: optax.Params | None = None
    ) -> tuple[optax.Updates, SgdState]:
        accum = jax.tree.map(update_velocity, updates, *state)
        stat = jax.tree.map(lambda flag: jnp.where(momentum > 0, 0, flag), state.stat)
        return jax.tree.map(compute_direction, updates, accum), SgdState(accum, stat)

    return optax.chain(
        optax.GradientTransformation(init, update), optax.scale_by_learning_rate(learning_rate)
    )
