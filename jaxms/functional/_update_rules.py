"""The update rules that the optimizer operators and all three families of optimizers share.

A rule takes a weight, its gradient, the optimizer's state for it by name, and hyperparameters by
keyword. It returns the new weight, and the state fields that changed. `run_rule` calls one.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax import Array

import jaxms_optim
from jaxms_optim.adaptive import scale_by_moments

Scalar: TypeAlias = Array | float
State: TypeAlias = dict[str, Array]
Step: TypeAlias = tuple[Array, State]
Rule: TypeAlias = Callable[..., Step]


def run_rule(
    rule: Rule,
    weight: Array,
    gradient: Array,
    state: Mapping[str, Array],
    options: Mapping[str, Any],
) -> Step:
    """Apply `rule` in at least float32, and return the weight and all of `state` in their dtypes.

    As in PyTorch, the real and imaginary parts of a complex weight are independent weights.
    """

    def widen(x: Array) -> Array:
        if not jnp.issubdtype(x.dtype, jnp.inexact):
            return x
        x = x.astype(jnp.promote_types(x.dtype, jnp.float32))
        return jnp.stack([x.real, x.imag], -1) if jnp.iscomplexobj(x) else x

    def restore(x: Array, original: Array) -> Array:
        x = jax.lax.complex(x[..., 0], x[..., 1]) if jnp.iscomplexobj(original) else x
        return x.astype(original.dtype).reshape(original.shape)

    dtype = jnp.promote_types(weight.dtype, jnp.float32)
    new_weight, new_state = rule(
        widen(weight.astype(dtype)),
        widen(gradient.astype(dtype)),
        {name: widen(value) for name, value in state.items()},
        **options,
    )
    changed = {name: restore(value, state[name]) for name, value in new_state.items()}
    return restore(new_weight, weight), {**state, **changed}


def step_transformation(
    transformation: optax.GradientTransformation, weight: Array, gradient: Array, state: State
) -> Step:
    """Apply an Optax transformation. The keys of `state` are the names of its state's fields."""
    initial_state, fields = transformation.init(weight), {}
    for name, stored in state.items():
        initial = optax.tree.get(initial_state, name)
        fields[name] = stored.astype(initial.dtype).reshape(initial.shape)
    update, new_state = transformation.update(
        gradient, optax.tree.set(initial_state, **fields), weight
    )
    return weight + update, {name: optax.tree.get(new_state, name) for name in state}


def make_optax_rule(make_transformation: Callable[..., optax.GradientTransformation]) -> Rule:
    """Return the rule whose hyperparameters are the arguments of `make_transformation`."""

    def step(weight: Array, gradient: Array, state: State, **options: Any) -> Step:
        return step_transformation(make_transformation(**options), weight, gradient, state)

    return step


step_sgd = make_optax_rule(jaxms_optim.sgd)
step_momentum = make_optax_rule(jaxms_optim.momentum)
step_rmsprop = make_optax_rule(jaxms_optim.rmsprop)
step_adam_weight_decay = make_optax_rule(jaxms_optim.adam_weight_decay)
step_lamb = make_optax_rule(jaxms_optim.lamb)


def _update_average(average: Array, value: Array, decay: Scalar) -> Array:
    return decay * average + (1 - decay) * value


def _shrink(x: Array, threshold: Scalar) -> Array:
    return jnp.sign(x) * jnp.maximum(jnp.abs(x) - threshold, 0)


def _divide_or_zero(numerator: Array, denominator: Array) -> Array:
    return jnp.where(denominator == 0, 0, numerator / denominator)


def step_gradient_descent(
    weight: Array, gradient: Array, state: State, learning_rate: Scalar
) -> Step:
    return weight - learning_rate * gradient, {}


def step_proximal_descent(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    l1: Scalar,
    l2: Scalar,
) -> Step:
    """Gradient descent, then the proximal operator of the L1 and L2 penalties (Duchi, 2009)."""
    moved = _shrink(weight - learning_rate * gradient, learning_rate * l1)
    return moved / (1 + learning_rate * l2), {}


def step_keras_momentum(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    momentum: Scalar,
    use_nesterov: bool,
) -> Step:
    """Momentum whose velocity includes the learning rate and the sign."""
    return step_momentum(
        weight,
        -learning_rate * gradient,
        state,
        learning_rate=-1.0,
        momentum=momentum,
        use_nesterov=use_nesterov,
    )


def step_adagrad(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    epsilon: Scalar = 0.0,
    update_slots: bool = True,
    l1: Scalar | None = None,
    l2: Scalar = 0.0,
) -> Step:
    """Adagrad (Duchi et al., 2011): w −= lr·g/(√Σg² + ε). With `l1`, its proximal form."""
    accum = state["accum"] + gradient**2 if update_slots else state["accum"]
    rates = _divide_or_zero(jnp.asarray(learning_rate), jnp.sqrt(accum) + epsilon)
    if l1 is None:
        return weight - rates * gradient, {"accum": accum}
    return step_proximal_descent(weight, gradient, {}, rates, l1, l2)[0], {"accum": accum}


def step_adagrad_dual_averaging(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    l1: Scalar,
    l2: Scalar,
    step: Scalar,
) -> Step:
    """Adagrad with regularized dual averaging (Xiao, 2010): the weight depends on sums only."""
    total, squares = state["total"] + gradient, state["squares"] + gradient**2
    denominator = l2 * step * learning_rate + jnp.sqrt(squares)
    weight = -learning_rate * _shrink(total, l1 * step) / denominator
    return weight, {"total": total, "squares": squares}


def step_adadelta(
    weight: Array, gradient: Array, state: State, learning_rate: Scalar, rho: Any, epsilon: Any
) -> Step:
    """Adadelta (Zeiler, 2012). The state is the mean squares of gradients and of updates."""
    transformation = optax.chain(
        optax.scale_by_adadelta(rho, epsilon), optax.scale_by_learning_rate(learning_rate)
    )
    return step_transformation(transformation, weight, gradient, state)


def step_adam(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    beta1_power: Scalar,
    beta2_power: Scalar,
    use_nesterov: bool = False,
) -> Step:
    """`optim.adam` at the step with these powers β₁ᵗ and β₂ᵗ; AMSGrad if `state` has "nu_max"."""
    transformation = optax.chain(
        scale_by_moments(beta1, beta2, epsilon, False, use_nesterov, "nu_max" in state),
        optax.scale_by_learning_rate(learning_rate * jnp.sqrt(1 - beta2_power) / (1 - beta1_power)),
    )
    return step_transformation(transformation, weight, gradient, state)


def step_adamw(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    step: Scalar,
    weight_decay: Scalar = 0.0,
) -> Step:
    """AdamW (Loshchilov and Hutter, 2019). ε is added to the bias-corrected √v."""
    return step_adam(
        weight * (1 - learning_rate * weight_decay),
        gradient,
        state,
        learning_rate,
        beta1,
        beta2,
        epsilon * jnp.sqrt(1 - beta2**step),
        beta1**step,
        beta2**step,
    )


def step_adamax(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    beta1_power: Scalar,
    epsilon: Scalar = 0.0,
    gradient_epsilon: Scalar = 0.0,
) -> Step:
    """AdaMax (Kingma and Ba, 2015). `gradient_epsilon` is added to |g|, `epsilon` to the norm."""
    mu = _update_average(state["mu"], gradient, beta1)
    nu = jnp.maximum(beta2 * state["nu"], jnp.abs(gradient) + gradient_epsilon)
    return weight - learning_rate / (1 - beta1_power) * mu / (nu + epsilon), {"mu": mu, "nu": nu}


def _update_moments(state: State, gradient: Array, beta1: Scalar, beta2: Scalar) -> State:
    return {
        "mu": _update_average(state["mu"], gradient, beta1),
        "nu": _update_average(state["nu"], gradient**2, beta2),
    }


def step_nadam(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    momentum_decay: Scalar,
    step: Scalar,
) -> Step:
    """NAdam with its momentum schedule (Dozat, 2016)."""
    moments = _update_moments(state, gradient, beta1, beta2)
    decay, next_decay = (beta1 * (1 - 0.96 ** (t * momentum_decay) / 2) for t in (step, step + 1))
    product = state["mu_product"] * decay
    direction = (1 - decay) / (1 - product) * gradient
    direction += next_decay / (1 - product * next_decay) * moments["mu"]
    denominator = jnp.sqrt(moments["nu"] / (1 - beta2**step)) + epsilon
    return weight - learning_rate * direction / denominator, moments | {"mu_product": product}


def step_radam(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    step: Scalar,
) -> Step:
    """RAdam (Liu et al., 2020): Adam, rectified once the variance is tractable."""
    moments = _update_moments(state, gradient, beta1, beta2)
    # The length is the difference of two large numbers, so 1 − β₂ᵗ must not lose digits.
    correction = -jnp.expm1(step * jnp.log(beta2))
    max_length = 2 / (1 - beta2) - 1
    length = max_length - 2 * step * (1 - correction) / correction
    ratio = (length - 4) * (length - 2) * max_length / (max_length - 4) / (max_length - 2) / length
    scale = jnp.sqrt(ratio * correction) / (jnp.sqrt(moments["nu"]) + epsilon)
    update = moments["mu"] / (1 - beta1**step) * jnp.where(length > 5, scale, 1)
    return weight - learning_rate * update, moments


def step_rmsprop_with_outer_epsilon(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    decay: Any,
    momentum: Any,
    epsilon: Any,
    centered: bool,
) -> Step:
    """PyTorch's RMSprop: ε is added to the root, and the learning rate follows the momentum."""
    make_scaling = optax.scale_by_stddev if centered else optax.scale_by_rms
    transformation = optax.chain(
        make_scaling(decay, epsilon, eps_in_sqrt=False),
        optax.trace(momentum),
        optax.scale_by_learning_rate(learning_rate),
    )
    return step_transformation(transformation, weight, gradient, state)


def step_ftrl(
    weight: Array,
    gradient: Array,
    state: State,
    l2_shrinkage: Scalar | None = None,
    **options: Any,
) -> Step:
    """`optim.ftrl`. `l2_shrinkage` penalizes the linear term only, not the accumulator."""
    if l2_shrinkage is not None:
        state = state | {"linear": state["linear"] + 2 * l2_shrinkage * weight}
    return step_transformation(jaxms_optim.ftrl(**options), weight, gradient, state)


def step_sign_descent(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    sign_decay: Scalar,
    beta: Scalar,
    alpha: Scalar | None = None,
    logbase: Scalar | None = None,
) -> Step:
    """AddSign with `alpha`, or PowerSign with `logbase` (Bello et al., 2017)."""
    mu = _update_average(state["mu"], gradient, beta)
    agreement = sign_decay * jnp.sign(gradient) * jnp.sign(mu)
    scale = alpha + agreement if alpha is not None else jnp.exp(agreement * jnp.asarray(logbase))
    return weight - learning_rate * scale * gradient, {"mu": mu}


def step_asgd(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    lambd: Scalar,
    alpha: Scalar,
    t0: Scalar,
    step: Array,
) -> Step:
    """Averaged SGD (Polyak and Juditsky, 1992). "ax" is the mean of the weights after step `t0`."""
    eta = jnp.where(step == 1, learning_rate, state["eta"])
    weight = weight * (1 - lambd * eta) - eta * gradient
    average = state["ax"] + (weight - state["ax"]) * state["mu"]
    return weight, {
        "ax": jnp.where(state["mu"] == 1, weight, average),
        "eta": jnp.asarray(learning_rate / (1 + lambd * learning_rate * step) ** alpha),
        "mu": 1 / jnp.maximum(1, step - t0),
    }


def step_rprop(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    eta_minus: Scalar,
    eta_plus: Scalar,
    min_step_size: Scalar,
    max_step_size: Scalar,
    step: Array,
) -> Step:
    """Rprop (Riedmiller and Braun, 1993). An element whose gradient changed sign skips a step."""
    agreement = jnp.sign(gradient) * jnp.sign(state["prev"])
    factor = jnp.where(agreement > 0, eta_plus, jnp.where(agreement < 0, eta_minus, 1))
    step_size = jnp.where(step == 1, learning_rate, state["step_size"])
    step_size = jnp.clip(step_size * factor, min_step_size, max_step_size)
    gradient = jnp.where(agreement < 0, 0, gradient)
    return weight - jnp.sign(gradient) * step_size, {"prev": gradient, "step_size": step_size}


def _compute_root_mean_square(x: Array) -> Array:
    return jnp.sqrt(jnp.mean(x**2))


def step_adafactor(
    weight: Array,
    gradient: Array,
    state: State,
    learning_rate: Scalar,
    gradient_epsilon: Scalar,
    min_scale: Scalar,
    clip_threshold: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    weight_decay: Scalar,
    scale_parameter: bool,
) -> Step:
    """Adafactor (Shazeer and Stern, 2018), with a first moment if `state` has "mu"."""
    if scale_parameter:
        learning_rate *= jnp.maximum(min_scale, _compute_root_mean_square(weight))
    squares = gradient**2 + gradient_epsilon
    if weight.ndim > 1:
        rows = _update_average(state["rows"], squares.mean(-1), beta2)
        columns = _update_average(state["columns"], squares.mean(-2), beta2)
        new_state = {"rows": rows, "columns": columns}
        row_factors = jax.lax.rsqrt(rows / rows.mean(-1, keepdims=True))
        update = gradient * row_factors[..., None] * jax.lax.rsqrt(columns)[..., None, :]
    else:
        new_state = {"nu": _update_average(state["nu"], squares, beta2)}
        update = gradient * jax.lax.rsqrt(new_state["nu"])
    update *= learning_rate / jnp.maximum(1, _compute_root_mean_square(update) / clip_threshold)
    if "mu" in state:
        update = new_state["mu"] = _update_average(state["mu"], update, beta1)
    return weight * (1 - weight_decay * learning_rate) - update, new_state


def step_sgd_by_count(
    weight: Array, gradient: Array, state: State, step: Array, **options: Any
) -> Step:
    """`step_sgd`, with the number of the step in place of a state that marks the first one."""
    is_first_step = jnp.full_like(weight, step == 1)
    weight, state = step_sgd(weight, gradient, state | {"stat": is_first_step}, **options)
    return weight, {"accum": state["accum"]}
