"""THOR: Kronecker-factored curvature, inverted again only when its trace changes.

Chen et al., "THOR, Trace-based Hardware-driven Layer-Oriented Natural Gradient Descent
Computation", AAAI 2021.
"""

import functools
import logging
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxms_optim import _fallbacks, _sharding
from jaxms_optim._curvature import Curvature, CurvatureState
from jaxms_optim._kronecker import KroneckerPreconditioner
from jaxms_optim._network import get_layer_leaves
from jaxms_optim._refresh import Refresh
from jaxms_optim._typing import Hyperparameter, LossFn, Mask, PyTree
from jaxms_optim._views import ParameterView
from jaxms_optim.first_order import check_decay_and_loss_scale
from jaxms_optim.treatments import drop_aux, get_leaf_paths

_DEFAULT_SPLIT_DIM = 128
_NO_BATCH = object()
_logger = logging.getLogger(__name__)


class ThorState(NamedTuple):
    """The state of `scale_by_thor`. The field names are checkpoint keys."""

    curvature: CurvatureState
    # The moving average of the squared gradient of each parameter that belongs to no layer.
    squares: tuple[Array, ...]


def _find_leaves_without_factors(curvature: Curvature, leaf_count: int) -> list[int]:
    return sorted(set(range(leaf_count)) - get_layer_leaves(curvature.network.layers))


def _to_accumulation_dtype(x: Array) -> Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _get_static_value(value: optax.ScalarOrSchedule, default: float) -> float:
    """Return `default` for a schedule or an array, which cannot be validated while tracing."""
    return default if callable(value) or isinstance(value, Array) else float(value)


def _is_masked(node: Any) -> bool:
    return isinstance(node, optax.MaskedNode)


def _has_masked_leaves(params: optax.Params) -> bool:
    return any(map(_is_masked, jax.tree.leaves(params, is_leaf=_is_masked)))


def _trace_curvature(
    make_curvature: Callable[..., Curvature],
    loss_fn: LossFn,
    params: optax.Params,
    batch: PyTree,
    full_params: optax.Params | None,
) -> tuple[Curvature, dict[int, ParameterView]]:
    """Return the curvature, and the matrices without factors by their index in `params`."""
    if not _has_masked_leaves(params):
        curvature = make_curvature(loss_fn, params, batch)
    elif full_params is not None:

        def compute_loss(params: optax.Params, inputs: PyTree) -> PyTree:
            merged = jax.tree.map(
                lambda x, full: full if _is_masked(x) else x, params, inputs[0], is_leaf=_is_masked
            )
            return loss_fn(merged, inputs[1])

        curvature = make_curvature(compute_loss, params, (full_params, batch))
    else:
        views = (ParameterView(i, x.shape) for i, x in enumerate(jax.tree.leaves(params)))
        matrices = {view.leaf_index: view for view in views if view.is_matrix}
        return make_curvature(lambda *_: 0.0, params, None), matrices
    return curvature, curvature.network.matrices


def _precondition_updates(
    curvature: Curvature,
    matrices: dict[int, ParameterView],
    updates: optax.Updates,
    state: CurvatureState,
    squares: Sequence[Array],
) -> tuple[optax.Updates, tuple[Array, ...]]:
    """Return the preconditioned updates, and the new value of `ThorState.squares`."""
    leaves, treedef = jax.tree.flatten(updates)
    results, new_squares = curvature.precondition_gradients(state, leaves), list(squares)
    results |= _fallbacks.orthogonalize_gradients(
        matrices, {index: _to_accumulation_dtype(leaves[index]) for index in matrices}
    )
    for i, index in enumerate(_find_leaves_without_factors(curvature, len(leaves))):
        if index not in matrices:
            results[index], new_squares[i] = _fallbacks.scale_elementwise(
                leaves[index], squares[i], state.step
            )
    new_leaves = [results[i].astype(leaf.dtype) for i, leaf in enumerate(leaves)]
    return jax.tree.unflatten(treedef, new_leaves), tuple(new_squares)


def scale_by_thor(
    loss_fn: LossFn,
    sample_batch: PyTree,
    *,
    damping: optax.ScalarOrSchedule = 0.15,
    split_dim: int | None = None,
    max_step: Hyperparameter = 3.0,
    refresh: Refresh | None = None,
    axis_name: Hashable | None = None,
    has_aux: bool = False,
    orthogonalize: bool = False,
    sample_params: optax.Params | None = None,
    direct_layers_only: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create THOR's preconditioner alone, for use in an `optax.chain` (Chen et al., 2021).

    A layer's gradient ∇ becomes U = G⁻¹·∇·A⁻¹, where A and G are the damped second moments of the
    layer's inputs and of its output's cotangents. U is then scaled so that the mean of U·A·Uᵀ's
    diagonal, the predicted mean square change of the outputs, is 1. The gradient of a parameter
    that belongs to no layer is divided by ten times its moving RMS.

    Args:
        loss_fn: `loss_fn(params, batch)` returns the scalar loss.
        sample_batch: A batch, whose shapes `init` uses. Later batches may differ in size.
        damping: The term added to a factor's diagonal, relative to the diagonal's mean: a scalar
            or a schedule of the step. G uses three times this.
        split_dim: The maximum size of a factor's diagonal blocks; by default 128.
        max_step: The upper bound of the RMS of a weight's update.
        refresh: When the inverses are recomputed; by default `Refresh()`.
        axis_name: Under `pmap` or `shard_map`, the axis over which the batch is sharded. By
            default it is inferred.
        has_aux: `loss_fn` returns (loss, aux).
        orthogonalize: Whiten by A^-½ and G^-½, orthogonalize, and multiply by both again.
        sample_params: Under `optax.masked` or `optax.partition`, which hide parameters that the
            loss needs: all parameters, whose shapes `init` uses. `update` then takes their current
            values as `full_params=`. Without it, no matrix there gets factors.
        direct_layers_only: Detect only the layers that version 0.1.0 did, so that the state has
            its layout: no weight in a loop or branch, and none that is sliced or transformed.

    Returns:
        An Optax transformation, called as `update(gradients, state, params, batch=batch)`. The
        updates have the shapes and dtypes of the gradients, and are not negated.

    Example:
        >>> x, weight = jnp.array([[2.0], [-2.0]]), jnp.zeros((1, 1))
        >>> def loss_fn(weight, x):
        ...     return jnp.mean((x @ weight - x) ** 2)
        >>> tx = optim.scale_by_thor(loss_fn, x, damping=0.25)
        >>> gradient = jax.grad(loss_fn)(weight, x)
        >>> updates, state = tx.update(gradient, tx.init(weight), weight, batch=x)
        >>> updates  # −1/√A, with A = 4·(1 + 0.25)
        Array([[-0.4472]], dtype=float32)
    """
    if not callable(loss_fn) or type(sample_batch) in (float, types.FunctionType):
        raise TypeError(
            "THOR's positional arguments are 'loss_fn', 'sample_batch' and then 'learning_rate', "
            f"but got a {type(loss_fn).__name__} and a {type(sample_batch).__name__} first."
        )
    if isinstance(split_dim, Array):
        raise TypeError("'split_dim' sets shapes: list it in inject_hyperparams' 'static_args'.")
    split_dim = _DEFAULT_SPLIT_DIM if split_dim is None else split_dim
    if split_dim < 1 or min(_get_static_value(max_step, 1), _get_static_value(damping, 1)) <= 0:
        raise ValueError(
            "'split_dim', 'max_step' and 'damping' must be positive, "
            f"but got {split_dim}, {max_step} and {damping}."
        )
    make_curvature = functools.partial(
        Curvature,
        make_preconditioner=functools.partial(
            KroneckerPreconditioner,
            split_dim=split_dim,
            max_step=max_step,
            orthogonalize=orthogonalize,
        ),
        axis_name=axis_name,
        should_include=lambda use: use.is_direct or not direct_layers_only,
    )
    trace_curvature = functools.partial(
        _trace_curvature, make_curvature, drop_aux(loss_fn, has_aux)
    )
    # Only the shapes are kept, because the caller may donate the arrays.
    sample_types = jax.eval_shape(lambda tree: tree, sample_params)

    def init(params: optax.Params) -> ThorState:
        leaves, paths, indices = jax.tree.leaves(params), get_leaf_paths(params), []

        @functools.partial(jax.jit, keep_unused=True)
        def make_curvature_state(params: optax.Params) -> CurvatureState:
            curvature, matrices = trace_curvature(params, sample_batch, sample_types)
            indices.extend(_find_leaves_without_factors(curvature, len(leaves)))
            if matrices:
                needs_params = sample_params is None and _has_masked_leaves(params)
                _logger.warning(
                    "THOR has no Kronecker factors for %s, and uses %s updates there.%s",
                    ", ".join(paths[index] for index in sorted(matrices)),
                    "orthogonalized" if orthogonalize else "element-wise",
                    " Under a mask, factors need 'sample_params'." * needs_params,
                )
            return curvature.make_initial_state()

        curvature_state = make_curvature_state(params)
        # Outside `jit`, `zeros_like` keeps the sharding of the parameter.
        squares = (jnp.zeros_like(_to_accumulation_dtype(leaves[index])) for index in indices)
        return ThorState(curvature_state, tuple(squares))

    @jax.jit
    def compute_updates(
        updates: optax.Updates,
        state: ThorState,
        inputs: tuple[optax.Params, PyTree, optax.Params | None],
        is_skipped: Array | bool,
    ) -> tuple[optax.Updates, ThorState]:
        curvature, matrices = trace_curvature(*inputs)
        step_damping = damping(state.curvature.step) if callable(damping) else damping
        new_state = curvature.update_state(
            state.curvature, refresh or Refresh(), step_damping, is_skipped
        )
        updates, squares = _sharding.run_with_auto_sharding(
            functools.partial(_precondition_updates, curvature, matrices if orthogonalize else {}),
            (updates, new_state, state.squares),
            like=(updates, state.squares),
        )
        squares = optax.tree.where(is_skipped, state.squares, squares)
        return updates, ThorState(new_state, squares)

    def update(
        updates: optax.Updates,
        state: ThorState,
        params: optax.Params | None = None,
        *,
        batch: PyTree = _NO_BATCH,
        full_params: optax.Params | None = None,
        is_skipped: Array | bool = False,
        **_: Any,
    ) -> tuple[optax.Updates, ThorState]:
        if params is None or batch is _NO_BATCH:
            raise TypeError(
                "THOR measures curvature on a batch: call update(grads, state, params, batch=...)."
            )
        if _has_masked_leaves(params) and (full_params is None) != (sample_params is None):
            raise TypeError(
                "Under a mask, THOR takes both 'sample_params' when it is created and "
                "'full_params' in each update, or neither."
            )
        return compute_updates(updates, state, (params, batch, full_params), is_skipped)

    return optax.GradientTransformationExtraArgs(init, update)


def _chain_on_finite_gradients(
    trace: optax.GradientTransformation,
    preconditioner: optax.GradientTransformationExtraArgs,
    decay: optax.GradientTransformation,
    rate: optax.GradientTransformation,
) -> optax.GradientTransformationExtraArgs:
    """Chain the arguments in at least float32, with the state of `optax.chain`.

    Gradients that are not finite change nothing. A parameter whose gradient is zero throughout
    gets no update, because its normalised momentum would otherwise never fade.
    """

    def init(params: optax.Params) -> optax.OptState:
        momentum_state = trace.init(jax.tree.map(_to_accumulation_dtype, params))
        return momentum_state, preconditioner.init(params), decay.init(params), rate.init(params)

    def update(
        updates: optax.Updates, state: Any, params: optax.Params | None = None, **extra_args: Any
    ) -> tuple[optax.Updates, optax.OptState]:
        gradients = jax.tree.map(_to_accumulation_dtype, updates)
        squared_norms = jax.tree.map(lambda g: jnp.sum(jnp.square(jnp.abs(g))), gradients)
        is_finite = jnp.isfinite(optax.tree.sum(squared_norms))

        def mask_updates(tree: optax.Updates) -> optax.Updates:
            return jax.tree.map(
                lambda x, n: jnp.where(is_finite & (n > 0), x, 0), tree, squared_norms
            )

        def keep_if_skipped(new: optax.OptState, old: optax.OptState) -> optax.OptState:
            return jax.tree.map(functools.partial(jnp.where, is_finite), new, old)

        results, momentum_state = trace.update(gradients, state[0])
        results, thor_state = preconditioner.update(
            mask_updates(results), state[1], params, **extra_args, is_skipped=~is_finite
        )
        results, decay_state = decay.update(results, state[2], params)
        results, rate_state = rate.update(results, state[3])
        results = jax.tree.map(lambda x, g: x.astype(g.dtype), mask_updates(results), updates)
        return results, (
            keep_if_skipped(momentum_state, state[0]),
            thor_state,
            keep_if_skipped(decay_state, state[2]),
            keep_if_skipped(rate_state, state[3]),
        )

    return optax.GradientTransformationExtraArgs(init, update)


def thor(
    loss_fn: LossFn,
    sample_batch: PyTree,
    learning_rate: optax.ScalarOrSchedule = 0.04,
    *,
    momentum: Hyperparameter = 0.75,
    use_nesterov: bool = True,
    damping: optax.ScalarOrSchedule = 0.3,
    weight_decay: Hyperparameter = 0.0,
    decay_mask: Mask | None = None,
    loss_scale: Hyperparameter = 1.0,
    split_dim: int | None = None,
    max_step: Hyperparameter = 3.0,
    refresh: Refresh | None = None,
    axis_name: Hashable | None = None,
    has_aux: bool = False,
    orthogonalize: bool = True,
    sample_params: optax.Params | None = None,
    direct_layers_only: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Create the THOR optimizer, for any JAX model (Chen et al., 2021).

    It finds the dense, convolution and embedding layers by tracing `loss_fn`. With P the
    preconditioner of `scale_by_thor`:

        g = gradient/loss_scale
        v = momentum·v + g
        w −= learning_rate·(P(g + momentum·v) + weight_decay·w)

    A step whose gradients are not finite changes neither the parameters nor the state. A
    parameter whose gradient is zero throughout, as after `optax.freeze`, does not move.

    Args:
        loss_fn: `loss_fn(params, batch)` returns the scalar loss. Model state and random keys
            are passed in `batch`.
        sample_batch: A batch, whose shapes `init` uses. Later batches may differ in size.
        learning_rate: The RMS change of each layer's outputs per step: a scalar or a schedule of
            the step. Start from 0.04, and decay it to zero.
        momentum: The decay of v.
        use_nesterov: Precondition g + momentum·v. If false, precondition v.
        damping: The term added to a factor's diagonal, relative to the diagonal's mean: a scalar
            or a schedule of the step. The factor of the outputs uses three times this.
        weight_decay: The coefficient of the decoupled weight decay, as in AdamW.
        decay_mask: Which parameters decay: a pytree of bools, or a function from the parameters
            to one. By default all do.
        loss_scale: The divisor of the gradients.
        split_dim: The maximum size of a factor's diagonal blocks; by default 128.
        max_step: A step changes a layer's weights by at most learning_rate·max_step, in RMS.
        refresh: When the inverses are recomputed; by default, by the paper's trace rule.
        axis_name: Under `pmap` or `shard_map`, the axis over which the batch is sharded. By
            default it is inferred. The caller averages the gradients; THOR averages the factors.
        has_aux: `loss_fn` returns (loss, aux).
        orthogonalize: Whiten by A^-½ and G^-½, orthogonalize, and multiply by both again.
        sample_params: Under `optax.masked` or `optax.partition`, which hide parameters that the
            loss needs: all parameters, whose shapes `init` uses. `update` then takes their current
            values as `full_params=`. Without it, no matrix there gets factors.
        direct_layers_only: Detect only the layers that version 0.1.0 did, so that the state has
            its layout: no weight in a loop or branch, and none that is sliced or transformed.

    Returns:
        An Optax transformation, called as `update(gradients, state, params, batch=batch)`. The
        updates have the shapes and dtypes of the gradients.

    Example:
        >>> x, weight = jnp.array([[2.0], [-2.0]]), jnp.zeros((1, 1))
        >>> def loss_fn(weight, x):
        ...     return jnp.mean((x @ weight - x) ** 2)
        >>> tx = optim.thor(loss_fn, x, learning_rate=0.1, damping=0.25)
        >>> gradient = jax.grad(loss_fn)(weight, x)
        >>> updates, state = tx.update(gradient, tx.init(weight), weight, batch=x)
        >>> x @ optax.apply_updates(weight, updates)  # ±0.1/√(1 + 0.25)
        Array([[ 0.0894],
               [-0.0894]], dtype=float32)
    """
    static_decay = _get_static_value(weight_decay, 1)
    check_decay_and_loss_scale(static_decay, _get_static_value(loss_scale, 1))
    preconditioner = scale_by_thor(
        loss_fn,
        sample_batch,
        damping=damping,
        split_dim=split_dim,
        max_step=max_step,
        refresh=refresh,
        axis_name=axis_name,
        has_aux=has_aux,
        orthogonalize=orthogonalize,
        sample_params=sample_params,
        direct_layers_only=direct_layers_only,
    )
    transformation = _chain_on_finite_gradients(
        optax.trace(momentum, use_nesterov),
        preconditioner,
        optax.add_decayed_weights(weight_decay, decay_mask) if static_decay else optax.identity(),
        optax.scale_by_learning_rate(learning_rate),
    )
    return optax.chain(optax.scale(1 / loss_scale), transformation)
