"""The curvature state of all layers: moving averages of the factors, and their inverses.

The field names of the state tuples are checkpoint keys.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxms_optim import _jaxprs, _sharding, _stacking
from jaxms_optim._blocks import compute_trace, invert_blocks
from jaxms_optim._kronecker import Factors, Inverses, KroneckerPreconditioner, Statistics
from jaxms_optim._layers import WeightUse
from jaxms_optim._network import Layer, TracedNetwork
from jaxms_optim._orthogonalization import compute_inverse_root
from jaxms_optim._refresh import Refresh
from jaxms_optim._replicas import Replicas
from jaxms_optim._typing import Hyperparameter, LossFn, PyTree


class LayerState(NamedTuple):
    """For a stack of layers, each array has the axes of the stack first."""

    factors: Factors
    inverses: Inverses
    # tr A · tr G when the inverses were last computed.
    trace: Array
    # How many times the inverses have been computed.
    refreshes: Array
    frozen: Array


class CurvatureState(NamedTuple):
    step: Array
    next_check: Array
    layers: tuple[LayerState, ...]


def _is_finite(matrices: Factors | Inverses) -> Array:
    """Test the traces only: a non-finite row or a failed factorisation reaches the diagonal."""
    return jnp.isfinite((compute_trace(matrices.inputs) + compute_trace(matrices.outputs)).sum())


def _update_moving_average(
    state: LayerState, batch_factors: Factors, refresh: Refresh
) -> tuple[LayerState, Array, Array]:
    """Return the state with updated factors, their tr A · tr G, and whether a refresh is due."""
    is_valid, is_initialized = _is_finite(batch_factors) & ~state.frozen, state.refreshes > 0
    decay = jnp.where(is_initialized, refresh.decay, 0).astype(batch_factors.mean.dtype)
    average = jax.tree.map(
        lambda old, new: decay * old + (1 - decay) * new, state.factors, batch_factors
    )
    factors = optax.tree.where(is_valid, average, state.factors)
    trace = (compute_trace(factors.inputs) * compute_trace(factors.outputs)).sum()
    if refresh.period is not None:
        return state._replace(factors=factors), trace, is_valid
    change = jnp.abs(trace - state.trace)
    # δ is undefined for a zero trace, which occurs upstream of a zero-initialised layer.
    has_baseline = is_initialized & (state.trace > 0)
    has_converged = is_valid & has_baseline & (change < refresh.freeze_below * state.trace)
    is_stale = is_valid & (~has_baseline | (change > refresh.threshold * state.trace))
    return state._replace(factors=factors, frozen=state.frozen | has_converged), trace, is_stale


def _accept_inverses(
    preconditioner: KroneckerPreconditioner,
    average: tuple[LayerState, Array, Array],
    matrices: tuple[Array, Array],
) -> LayerState:
    """Refresh a stale layer with the inverted `matrices`, unless their factorisation failed."""
    layer, trace, is_stale = average
    inverses = preconditioner.make_inverses(layer.factors.mean, *matrices)
    refreshed = layer._replace(inverses=inverses, trace=trace, refreshes=layer.refreshes + 1)
    return optax.tree.where(is_stale & _is_finite(inverses), refreshed, layer)


def _update_if(predicate: Array, update: Callable[[PyTree], PyTree], tree: PyTree) -> PyTree:
    """Return `update(tree)` if `predicate` is true, and otherwise `tree`.

    On a GPU, `cond` copies every array in either case, and a loop of at most one iteration does
    not. The arrays are flat so that XLA cannot choose another layout, which would cost a transpose.
    """
    leaves, treedef = jax.tree.flatten(tree)

    def restore_tree(arrays: list[Array]) -> PyTree:
        return jax.tree.unflatten(
            treedef, [x.reshape(y.shape) for x, y in zip(arrays, leaves, strict=True)]
        )

    @jax.jit
    def update_arrays(arrays: list[Array]) -> list[Array]:
        return [x.reshape(-1) for x in jax.tree.leaves(update(restore_tree(arrays)))]

    def run_loop(arrays: list[Array]) -> list[Array]:
        return lax.while_loop(
            lambda carry: carry[0],
            lambda carry: (jnp.zeros_like(predicate), update_arrays(carry[1])),
            (predicate, arrays),
        )[1]

    run_branch = functools.partial(lax.cond, predicate, update_arrays, lambda arrays: arrays)
    arrays = [x.reshape(-1) for x in leaves]
    return restore_tree(lax.platform_dependent(arrays, cuda=run_loop, default=run_branch))


def _make_layer_state(preconditioner: KroneckerPreconditioner) -> LayerState:
    state = LayerState(
        *preconditioner.make_initial_state(),
        trace=jnp.zeros((), preconditioner.dtype),
        refreshes=jnp.zeros((), jnp.int32),
        frozen=jnp.zeros((), bool),
    )
    return jax.tree.map(lambda x: lax.broadcast(x, preconditioner.layer.matrix.stack_shape), state)


class Curvature:
    """The layers of `loss_fn(params, batch)`, each with its preconditioner.

    Layers of equal shape are stacked, and each stack is one `vmap` of a preconditioner's methods.
    The inversions and the Newton-Schulz steps are batched further, over all matrices of one size.

    Args:
        make_preconditioner: Constructs the preconditioner of a layer, given the device count.
        axis_name: The named axis over which `batch` is sharded. By default it is inferred.
        should_include: Selects the uses of weights that may form layers.
    """

    def __init__(
        self,
        loss_fn: LossFn,
        params: PyTree,
        batch: PyTree,
        make_preconditioner: Callable[[Layer, int], KroneckerPreconditioner],
        axis_name: Hashable | None = None,
        should_include: Callable[[WeightUse], bool] = lambda use: True,
    ) -> None:
        self._replicas = Replicas.from_context(axis_name, params, batch)
        axis_env = self._replicas.make_axis_env()
        self.network = TracedNetwork(loss_fn, params, batch, axis_env, should_include)
        device_count = 1 if axis_env else self._replicas.get_device_count()
        self.preconditioners = [make_preconditioner(x, device_count) for x in self.network.layers]
        self._stacks = _stacking.group_indices(p.get_stacking_key() for p in self.preconditioners)

    def make_initial_state(self) -> CurvatureState:
        layers = tuple(map(_make_layer_state, self.preconditioners))
        return CurvatureState(jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32), layers)

    def _get_stack_shapes(self, indices: Sequence[int]) -> list[tuple[int, ...]]:
        return [self.network.layers[index].matrix.stack_shape for index in indices]

    def _stack_layers(self, trees: Sequence[PyTree]) -> list[PyTree]:
        """Map a pytree for each layer to a pytree for each stack."""
        return [
            _stacking.stack_trees([trees[i] for i in indices], self._get_stack_shapes(indices))
            for indices in self._stacks
        ]

    def _unstack_layers(self, stacked_trees: Sequence[PyTree]) -> list[PyTree]:
        trees: dict[int, PyTree] = {}
        for indices, tree in zip(self._stacks, stacked_trees, strict=True):
            parts = _stacking.unstack_tree(tree, self._get_stack_shapes(indices))
            trees.update(zip(indices, parts, strict=True))
        return [trees[index] for index in range(len(trees))]

    def _map_stacks(self, function: Callable[..., PyTree], *stacked: Sequence[PyTree]) -> PyTree:
        """Return `function(preconditioner, *arguments)` for each layer, as stacks."""
        return [
            jax.vmap(functools.partial(function, self.preconditioners[indices[0]]))(*arguments)
            for indices, *arguments in zip(self._stacks, *stacked, strict=True)
        ]

    def update_state(
        self,
        state: CurvatureState,
        refresh: Refresh,
        damping: Hyperparameter,
        is_skipped: Array | bool = False,
    ) -> CurvatureState:
        """Increment the step, and run a check if one is due. Do neither if `is_skipped`."""
        if _get_factor_shapes(state) != _get_factor_shapes(jax.eval_shape(self.make_initial_state)):
            raise ValueError(
                "The factor shapes in THOR's 'state' do not match the layers of the loss function."
            )
        next_step = jnp.where(is_skipped, state.step, optax.safe_increment(state.step))
        if not self.preconditioners:
            return state._replace(step=next_step)
        is_due = (state.step >= state.next_check) & jnp.logical_not(is_skipped)
        if refresh.freeze_below:
            is_due &= ~jnp.concatenate([layer.frozen.ravel() for layer in state.layers]).all()

        def run_check(layers: tuple[LayerState, ...]) -> tuple[LayerState, ...]:
            statistics = _jaxprs.run_with_channels_last_convolutions(
                functools.partial(self._collect_statistics, layers, state.step)
            )
            return _sharding.run_with_auto_sharding(
                functools.partial(self._update_layers, refresh),
                (layers, statistics, jnp.asarray(damping)),
                like=layers,
            )

        is_any_due = self._replicas.reduce_any(is_due)
        return CurvatureState(
            next_step,
            jnp.where(is_due, state.step + refresh.get_interval(state.step), state.next_check),
            _update_if(is_any_due, run_check, tuple(state.layers)),
        )

    def _collect_statistics(self, layers: Sequence[LayerState], step: Array) -> PyTree:
        zeros = [Statistics(layer.factors.mean[..., 0], layer.factors) for layer in layers]
        statistics = self.network.collect_statistics(
            [preconditioner.compute_statistics for preconditioner in self.preconditioners],
            optax.tree.zeros_like(zeros),
            step,
            self._replicas.get_device_index(),
        )
        return self._replicas.average_statistics(statistics)

    def _update_layers(
        self,
        refresh: Refresh,
        layers: Sequence[LayerState],
        statistics: Sequence[Statistics],
        damping: Array,
    ) -> tuple[LayerState, ...]:
        averages = self._map_stacks(
            lambda p, layer, sums: _update_moving_average(layer, p.compute_factors(sums), refresh),
            self._stack_layers(layers),
            self._stack_layers(statistics),
        )
        matrices = self._map_stacks(
            lambda p, average: p.damp_factors(average[0].factors, damping.astype(p.dtype)), averages
        )
        axis_names, mesh = self._replicas.get_inversion_axes(), _sharding.get_mesh(statistics)
        invert_matrices = functools.partial(invert_blocks, axis_names=axis_names)
        if not axis_names and mesh is not None and not mesh.manual_axes:
            invert_matrices = jax.shard_map(
                functools.partial(invert_blocks, axis_names=mesh.axis_names),
                mesh=mesh,
                in_specs=jax.P(),
                out_specs=jax.P(),
                check_vma=False,
            )
        inverses = _stacking.map_matrices(invert_matrices, matrices)
        return tuple(self._unstack_layers(self._map_stacks(_accept_inverses, averages, inverses)))

    def precondition_gradients(
        self, state: CurvatureState, gradients: Sequence[Array]
    ) -> dict[int, Array]:
        """Precondition the gradients of the layers' weights and biases, by index in `gradients`."""
        inverses = self._stack_layers([layer.inverses for layer in state.layers])
        directions = self._map_stacks(
            lambda p, inverses, gradients: p.compute_direction(inverses, *gradients),
            inverses,
            self._stack_layers([_get_layer_gradients(p, gradients) for p in self.preconditioners]),
        )
        roots = _stacking.map_matrices(compute_inverse_root, [x.gram for x in directions])
        updates = self._map_stacks(
            lambda p, *arguments: p.compute_update(*arguments), inverses, directions, roots
        )
        results: dict[int, Array] = {}
        for p, arrays in zip(self.preconditioners, self._unstack_layers(updates), strict=True):
            for view, update in zip((p.layer.matrix, p.bias), arrays, strict=True):
                if view is not None:
                    update = view.apply_inverse_to(update.reshape(view.full_shape))
                    other_slices = results.get(view.leaf_index)
                    results[view.leaf_index] = (
                        update if other_slices is None else other_slices + update
                    )
        return results


def _get_factor_shapes(state: CurvatureState) -> PyTree:
    return jax.tree.map(jnp.shape, [layer.factors for layer in state.layers])


def _get_layer_gradients(
    preconditioner: KroneckerPreconditioner, gradients: Sequence[Array]
) -> tuple[Array, Array | None]:
    matrix, bias, dtype = preconditioner.layer.matrix, preconditioner.bias, preconditioner.dtype
    weight_gradient = matrix.apply_to(gradients[matrix.leaf_index].astype(dtype))
    if bias is None:
        return weight_gradient, None
    bias_gradient = bias.apply_to(gradients[bias.leaf_index].astype(dtype))
    return weight_gradient, bias_gradient.reshape(*matrix.full_shape[:-2], 1, -1)
