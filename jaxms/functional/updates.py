"""Optimizer updates of a single array."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

import jaxms_optim
from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms_optim._blocks import BlockPartition

__all__ = ["apply_adam", "apply_momentum", "update_thor_gradient"]


@operation("ApplyMomentum", autocast=False)
def apply_momentum(
    variable: Array,
    accumulation: Array,
    learning_rate: Operand,
    gradient: Array,
    momentum: Operand,
    use_nesterov: bool = False,
    gradient_scale: float = 1.0,
) -> tuple[Array, Array]:
    """Apply one step of `optim.momentum`: v = momentum·v + g, then w −= learning_rate·v.

    Args:
        variable: The parameter w, of any shape.
        accumulation: The velocity v, with the shape of `variable`.
        learning_rate: A scalar.
        gradient: The gradient, with the shape of `variable`.
        momentum: The scalar decay of v.
        use_nesterov: Step by learning_rate·(g + momentum·v) instead.
        gradient_scale: The factor in g = gradient_scale·gradient.

    Returns:
        The new (variable, accumulation).

    Example:
        >>> F.apply_momentum(jnp.array([1.0]), jnp.array([2.0]), 0.1, jnp.array([3.0]), 0.5)
        (Array([0.6], dtype=float32), Array([4.], dtype=float32))
    """
    validation.check_float_dtype(variable=variable, accumulation=accumulation, gradient=gradient)
    validation.check_shape(variable.shape, accumulation=accumulation, gradient=gradient)
    optimizer = jaxms_optim.momentum(
        learning_rate, momentum, loss_scale=1 / gradient_scale, use_nesterov=use_nesterov
    )
    state = optax.tree.set(optimizer.init(variable), trace=accumulation)
    update, state = optimizer.update(gradient, state, variable)
    accumulation = optax.tree.get(state, "trace").astype(accumulation.dtype)
    return optax.apply_updates(variable, update), accumulation


@operation("UpdateThorGradient", autocast=False)
def update_thor_gradient(
    g_inverse: Array, gradient: Array, a_inverse: Array, split_dim: int | None = None
) -> Array:
    """Precondition a gradient with block-diagonal inverse factors: G⁻¹·∇·A⁻¹.

    Args:
        g_inverse: G⁻¹, as a matrix [out, out] or as diagonal blocks [row blocks, size, size].
        gradient: The gradient ∇, [out, in].
        a_inverse: A⁻¹, as a matrix [in, in], as diagonal blocks [column blocks, size, size], or
            as one block per tile of the gradient, [row blocks, column blocks, size, size].
        split_dim: The expected block size. None accepts any.

    Returns:
        An array with the shape and dtype of `gradient`.

    Example:
        >>> a_inverse = jnp.array([[1.0, 0.0], [0.0, 0.5]])
        >>> F.update_thor_gradient(jnp.array([[3.0]]), jnp.array([[1.0, 4.0]]), a_inverse)
        Array([[3., 6.]], dtype=float32)
    """
    validation.check_float_dtype(g_inverse=g_inverse, gradient=gradient, a_inverse=a_inverse)
    validation.check_rank(2, gradient=gradient)
    validation.check_min_rank(2, g_inverse=g_inverse, a_inverse=a_inverse)
    rows = BlockPartition(gradient.shape[0], g_inverse.shape[-1])
    columns = BlockPartition(gradient.shape[1], a_inverse.shape[-1])
    for blocks, inverse in ((rows, g_inverse), (columns, a_inverse)):
        block_count = inverse.shape[-3] if inverse.ndim > 2 else 1
        has_split_dim = split_dim in (None, blocks.block_size) or blocks.block_size == blocks.length
        if (block_count, inverse.shape[-2]) != (
            blocks.block_count,
            blocks.block_size,
        ) or not has_split_dim:
            raise ValueError(
                f"inverses of shapes {g_inverse.shape} and {a_inverse.shape} do not tile a "
                f"gradient of shape {gradient.shape} with 'split_dim' {split_dim}."
            )
    g_blocks = g_inverse.reshape(rows.block_count, rows.block_size, rows.block_size)
    a_blocks = jnp.broadcast_to(
        a_inverse, (rows.block_count, columns.block_count, columns.block_size, columns.block_size)
    )
    tiles = columns.split_axis(rows.split_axis(gradient, 0), 2)
    products = jnp.einsum("rab,rbcd,rcde->race", g_blocks, tiles, a_blocks, precision="highest")
    return rows.merge_axis(columns.merge_axis(products, 2), 0).astype(gradient.dtype)


@operation("Adam", autocast=False)
def apply_adam(
    variable: Array,
    m: Array,
    v: Array,
    gradient: Array,
    numbers: Sequence[Array],
    corrected: bool,
    use_nesterov: bool = False,
) -> tuple[Array, Array, Array]:
    """Apply one step of `optim.adam`, or of `optim.adam_weight_decay`.

    Args:
        variable: The parameter, of any shape.
        m: The first moment, with the shape of `variable`.
        v: The second moment, with the shape of `variable`.
        gradient: The gradient, with the shape of `variable`.
        numbers: Hyperparameters, as arrays of one element: the learning rate, β₁, β₂ and ε, then
            this step's β₁ᵗ and β₂ᵗ if `corrected` is set, otherwise by the weight decay.
        corrected: Apply `optim.adam`, with bias correction, instead of `optim.adam_weight_decay`.
        use_nesterov: Use Nesterov momentum in `optim.adam`.

    Returns:
        The new (variable, m, v).

    Example:
        >>> w, zero, gradient = jnp.array([1.0]), jnp.array([0.0]), jnp.array([4.0])
        >>> hyperparameters = [jnp.array(value) for value in (0.1, 0.5, 0.75, 1e-8, 0.5, 0.75)]
        >>> F.apply_adam(w, zero, zero, gradient, hyperparameters, corrected=True)
        (Array([0.9], dtype=float32), Array([2.], dtype=float32), Array([4.], dtype=float32))
    """
    validation.check_shape(variable.shape, m=m, v=v, gradient=gradient)
    learning_rate, beta1, beta2, eps, *remaining = (value.reshape(()) for value in numbers)
    state_fields: dict[str, Any] = {"mu": m, "nu": v}
    if corrected:
        optimizer = jaxms_optim.adam(learning_rate, beta1, beta2, eps, use_nesterov)
        state_fields |= {"beta1_power": remaining[0] / beta1, "beta2_power": remaining[1] / beta2}
    else:
        optimizer = jaxms_optim.adam_weight_decay(learning_rate, beta1, beta2, eps, *remaining)
    update, state = optimizer.update(
        gradient, optax.tree.set(optimizer.init(variable), **state_fields), variable
    )
    return variable + update, optax.tree.get(state, "mu"), optax.tree.get(state, "nu")
