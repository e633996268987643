"""Optimizers with a per-element step size, with MindSpore's formulas."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxms_optim._typing import Hyperparameter

# MindSpore's Lamb limits the ratio of a weight's norm to its update's norm.
_MAX_TRUST_RATIO = 10.0


class MomentsState(NamedTuple):
    beta1_power: Array
    beta2_power: Array
    mu: optax.Updates
    nu: optax.Updates
    nu_max: optax.Updates | None


def scale_by_moments(
    beta1: Hyperparameter,
    beta2: Hyperparameter,
    eps: Hyperparameter,
    bias_correction: bool,
    nesterov: bool = False,
    amsgrad: bool = False,
) -> optax.GradientTransformation:
    """Scale to m/(√v + ε). Unlike in `optax.scale_by_adam`, ε is added before bias correction."""

    def init(params: optax.Params) -> MomentsState:
        mu, nu, nu_max = (optax.tree.zeros_like(params) for _ in range(3))
        return MomentsState(jnp.float32(1), jnp.float32(1), mu, nu, nu_max if amsgrad else None)

    def update(
        updates: optax.Updates, state: MomentsState, params: optax.Params | None = None
    ) -> tuple[optax.Updates, MomentsState]:
        beta1_power, beta2_power = state.beta1_power * beta1, state.beta2_power * beta2
        mu = optax.tree.update_moment(updates, state.mu, beta1, 1)
        nu = optax.tree.update_moment(updates, state.nu, beta2, 2)
        nu_max = jax.tree.map(jnp.maximum, nu, state.nu_max) if amsgrad else None
        direction = optax.tree.update_moment(updates, mu, beta1, 1) if nesterov else mu
        scale = jnp.sqrt(1 - beta2_power) / (1 - beta1_power) if bias_correction else 1
        updates = jax.tree.map(
            lambda m, v: scale * m / (jnp.sqrt(v) + eps), direction, nu_max if amsgrad else nu
        )
        return updates, MomentsState(beta1_power, beta2_power, mu, nu, nu_max)

    return optax.GradientTransformation(init, update)


def adam(
    learning_rate: optax.ScalarOrSchedule = 1e-3,
    beta1: Hyperparameter = 0.9,
    beta2: Hyperparameter = 0.999,
    eps: Hyperparameter = 1e-8,
    use_nesterov: bool = False,
    use_amsgrad: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create the Adam optimizer (Kingma and Ba, 2015).

        m = β₁·m + (1 − β₁)·g
        v = β₂·v + (1 − β₂)·g²
        w −= learning_rate·√(1 − β₂ᵗ)/(1 − β₁ᵗ)·m/(√v + ε)

    Args:
        learning_rate: A scalar, or a schedule of the step.
        beta1: The decay β₁ of the first moment.
        beta2: The decay β₂ of the second moment.
        eps: ε. Unlike in `optax.adam`, it is added before the bias correction.
        use_nesterov: Use β₁·m + (1 − β₁)·g instead of m in the update.
        use_amsgrad: Use the running maximum of v in the update (Reddi et al., 2018).

    Returns:
        An Optax transformation, whose updates have the shapes of the parameters.

    Example:
        >>> tx, params = optim.adam(0.1), jnp.array([1.0, 1.0])
        >>> updates, state = tx.update(jnp.array([2.0, -30.0]), tx.init(params))
        >>> optax.apply_updates(params, updates)
        Array([0.9, 1.1], dtype=float32)
    """
    moments = scale_by_moments(beta1, beta2, eps, True, use_nesterov, use_amsgrad)
    return optax.chain(moments, optax.scale_by_learning_rate(learning_rate))


def _add_decayed_weights(weight_decay: Hyperparameter) -> optax.GradientTransformation:
    """Add weight_decay·w. `optax.add_decayed_weights` does not accept a traced `weight_decay`."""
    return optax.stateless_with_tree_map(lambda update, weight: update + weight_decay * weight)


def adam_weight_decay(
    learning_rate: optax.ScalarOrSchedule = 1e-3,
    beta1: Hyperparameter = 0.9,
    beta2: Hyperparameter = 0.999,
    eps: Hyperparameter = 1e-6,
    weight_decay: Hyperparameter = 0.0,
) -> optax.GradientTransformationExtraArgs:
    """Create Adam with decoupled weight decay (Loshchilov and Hutter, 2019).

    As in BERT's optimizer, the moments m and v of `adam` have no bias correction:

        w −= learning_rate·(m/(√v + ε) + weight_decay·w)

    Args:
        learning_rate: A scalar, or a schedule of the step.
        beta1: The decay of the first moment m.
        beta2: The decay of the second moment v.
        eps: ε.
        weight_decay: The coefficient of the weight decay.

    Returns:
        An Optax transformation, whose `update` requires `params`.

    Example:
        >>> tx, params = optim.adam_weight_decay(0.1, 0.9, 0.99, weight_decay=0.5), jnp.array([4.0])
        >>> updates, state = tx.update(jnp.array([3.0]), tx.init(params), params)
        >>> updates  # −0.1·(0.3/√0.09 + 0.5·4)
        Array([-0.3], dtype=float32)
    """
    return optax.chain(
        scale_by_moments(beta1, beta2, eps, bias_correction=False),
        _add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(learning_rate),
    )


def _scale_by_trust_ratio(update: Array, weight: Array) -> Array:
    weight_norm, update_norm = (jnp.linalg.norm(x.ravel()) for x in (weight, update))
    trust_ratio = jnp.minimum(weight_norm / update_norm, _MAX_TRUST_RATIO)
    return update * jnp.where((weight_norm > 0) & (update_norm > 0), trust_ratio, 1)


def lamb(
    learning_rate: optax.ScalarOrSchedule,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-6,
    weight_decay: Hyperparameter = 0.0,
) -> optax.GradientTransformationExtraArgs:
    """Create the LAMB optimizer (You et al., 2020).

    For each parameter, with Adam's bias-corrected moments m and v:

        u = m/(√v + ε) + weight_decay·w
        w −= learning_rate·min(‖w‖/‖u‖, 10)·u

    The trust ratio ‖w‖/‖u‖ is 1 if either norm is zero.

    Args:
        learning_rate: A scalar, or a schedule of the step.
        beta1: The decay of the first moment m.
        beta2: The decay of the second moment v.
        eps: ε.
        weight_decay: The coefficient of the weight decay.

    Returns:
        An Optax transformation, whose `update` requires `params`.

    Example:
        >>> tx, params = optim.lamb(0.1), jnp.array([3.0, 4.0])
        >>> updates, state = tx.update(jnp.array([2.0, -7.0]), tx.init(params), params)
        >>> jnp.linalg.norm(updates)  # 0.1·‖w‖
        Array(0.5, dtype=float32)
    """
    return optax.chain(
        optax.scale_by_adam(beta1, beta2, eps),
        _add_decayed_weights(weight_decay),
        optax.stateless_with_tree_map(_scale_by_trust_ratio),
        optax.scale_by_learning_rate(learning_rate),
    )


def rmsprop(
    learning_rate: optax.ScalarOrSchedule = 0.1,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-10,
    centered: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create the RMSProp optimizer (Tieleman and Hinton, 2012).

        s = decay·s + (1 − decay)·g², with s initialised to 1
        m = momentum·m + learning_rate·g/√(s + ε)
        w −= m

    Args:
        learning_rate: A scalar, or a schedule of the step.
        decay: The decay of the mean square s.
        momentum: The decay of m.
        epsilon: ε.
        centered: Subtract the squared moving average of g from s in the update (Graves, 2013).

    Returns:
        An Optax transformation, whose updates have the shapes of the parameters.

    Example:
        >>> tx, params = optim.rmsprop(0.1, decay=0.5), jnp.array([1.0])
        >>> updates, state = tx.update(jnp.array([7.0]), tx.init(params))
        >>> updates  # −0.1·7/√25
        Array([-0.14], dtype=float32)
    """
    make_scaling = optax.scale_by_stddev if centered else optax.scale_by_rms
    return optax.chain(
        make_scaling(decay, epsilon, initial_scale=1.0),
        optax.scale_by_learning_rate(learning_rate, flip_sign=False),
        optax.trace(momentum),
        optax.scale(-1),
    )


class FtrlState(NamedTuple):
    accum: optax.Updates
    linear: optax.Updates


def ftrl(
    learning_rate: Hyperparameter = 1e-3,
    initial_accum: float = 0.1,
    lr_power: float = -0.5,
    l1: float = 0.0,
    l2: float = 0.0,
) -> optax.GradientTransformationExtraArgs:
    """Create the FTRL-Proximal optimizer (McMahan et al., 2013).

    With the quadratic term q(n) = n^(−lr_power)/learning_rate:

        z += g − (q(n + g²) − q(n))·w
        n += g²
        w = (clip(z, −l1, l1) − z)/(q(n) + 2·l2)

    Args:
        learning_rate: A scalar. Schedules are not supported.
        initial_accum: The initial value of the accumulator n.
        lr_power: The exponent by which n reduces the learning rate. It is at most 0.
        l1: The strength of the L1 penalty.
        l2: The strength of the L2 penalty.

    Returns:
        An Optax transformation, whose `update` requires `params`.

    Example:
        >>> tx, params = optim.ftrl(1.0, initial_accum=9.0, l1=1.0), jnp.zeros(2)
        >>> updates, state = tx.update(jnp.array([4.0, 0.5]), tx.init(params), params)
        >>> optax.apply_updates(params, updates)  # (1 − 4)/√25, and 0 where |z| ≤ l1
        Array([-0.6,  0. ], dtype=float32)
    """

    def compute_quadratic_term(accum: Array) -> Array:
        return accum**-lr_power / learning_rate

    def update_linear_term(z: Array, g: Array, w: Array, old_accum: Array, accum: Array) -> Array:
        return z + g - (compute_quadratic_term(accum) - compute_quadratic_term(old_accum)) * w

    def compute_update(z: Array, w: Array, accum: Array) -> Array:
        return (jnp.clip(z, -l1, l1) - z) / (compute_quadratic_term(accum) + 2 * l2) - w

    def init(params: optax.Params) -> FtrlState:
        return FtrlState(optax.tree.full_like(params, initial_accum), optax.tree.zeros_like(params))

    def update(
        updates: optax.Updates, state: FtrlState, params: optax.Params | None = None
    ) -> tuple[optax.Updates, FtrlState]:
        accum = jax.tree.map(lambda total, g: total + g * g, state.accum, updates)
        linear = jax.tree.map(update_linear_term, state.linear, updates, params, state.accum, accum)
        return jax.tree.map(compute_update, linear, params, accum), FtrlState(accum, linear)

    return optax.with_extra_args_support(optax.GradientTransformation(init, update))
