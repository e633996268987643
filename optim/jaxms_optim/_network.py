"""The layers of a loss function, as found in its jaxpr."""

import collections
import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms_optim import _jaxprs, _sharding
from jaxms_optim._dataflow import Dataflow
from jaxms_optim._layers import EmbeddingUse, WeightUse
from jaxms_optim._taps import StatisticsFn, TapInterpreter
from jaxms_optim._typing import LossFn, PyTree
from jaxms_optim._views import ParameterView, get_source_indices, is_partition


@dataclasses.dataclass
class Layer:
    """A weight, or a stack of them, and its bias.

    Attributes:
        uses: The equations that apply the weight as the same matrix.
        is_tied: Other equations apply the weight differently, as for a tied embedding.
        is_output: No other layer depends on this one.
    """

    uses: list[WeightUse]
    is_tied: bool = False
    is_output: bool = False
    bias: ParameterView | None = None

    @property
    def matrix(self) -> ParameterView:
        return self.uses[0].matrix

    @property
    def is_embedding(self) -> bool:
        return isinstance(self.uses[0], EmbeddingUse)


class TracedNetwork:
    """The jaxpr of `loss_fn(params, batch)`, and the layers in it.

    Args:
        should_include: Selects the uses of weights that may form layers.

    Attributes:
        matrices: The parameters that are applied as matrices but belong to no layer, by index.
    """

    def __init__(
        self,
        loss_fn: LossFn,
        params: PyTree,
        batch: PyTree,
        axis_env: Sequence[tuple[Hashable, int]] | None = None,
        should_include: Callable[[WeightUse], bool] = lambda use: True,
    ) -> None:
        leaves, treedef = jax.tree.flatten((params, batch))
        # Converted before tracing, so that 64-bit NumPy arrays get the same dtypes as under `jit`.
        self._arguments = [jnp.asarray(x) if isinstance(x, np.ndarray) else x for x in leaves]

        def compute_loss(*arguments: Any) -> Array:
            value = loss_fn(*jax.tree.unflatten(treedef, arguments))
            leaves = jax.tree.leaves(value)
            if len(leaves) != 1 or jnp.shape(leaves[0]) != ():
                raise TypeError(
                    "THOR's loss_fn(params, batch) must return one scalar, or (scalar, aux) with "
                    f"has_aux=True, but it returned {jax.tree.map(jnp.shape, value)}."
                )
            return leaves[0]

        self._jaxpr = jax.make_jaxpr(compute_loss, axis_env=axis_env)(*self._arguments)
        self._parameter_count = len(jax.tree.leaves(params))
        dataflow = Dataflow(self._jaxpr, self._parameter_count)
        self._scope = dataflow.scope
        scopes, uses = list(self._scope.iterate_scopes()), list(self._scope.iterate_uses())
        self.layers = _group_uses(list(filter(should_include, uses)))
        for layer in self.layers:
            layer.is_output = dataflow.hidden_uses.isdisjoint(layer.uses)
        _attach_biases(self.layers, [pair for scope in scopes for pair in scope.biases])
        views = [view for scope in scopes for view in scope.matrices]
        views += [use.matrix for use in uses]
        views = [ParameterView(v.leaf_index, v.source_shape) if v.is_slice else v for v in views]
        layer_leaves = get_layer_leaves(self.layers)
        self.matrices = {
            v.leaf_index: v for v in views if v.is_matrix and v.leaf_index not in layer_leaves
        }

    def collect_statistics(
        self,
        statistics_fns: Sequence[StatisticsFn],
        zeros: Sequence[PyTree],
        step: Array,
        device_index: Array,
    ) -> Sequence[PyTree]:
        """Run the loss forward and backward, and sum each layer's statistics over its uses."""
        layer_indices = {
            use: index
            for index, layer in enumerate(self.layers)
            for use in layer.uses
            if use.has_gradient
        }

        # JAX keeps one residual structure for a staged `custom_vjp` with symbolic zeros: that of
        # its latest trace. Unless the check perturbs the weights too, their gradients can be lost.
        has_symbolic_zeros = any(
            eqn.primitive.name == "custom_vjp_call" and eqn.params["symbolic_zeros"]
            for jaxpr in _jaxprs.find_nested_jaxprs(self._jaxpr)
            for eqn in jaxpr.eqns
        )
        weights = self._arguments[: self._parameter_count * has_symbolic_zeros]

        def compute_loss(accumulators: Sequence[PyTree], weights: list[Array]) -> Array:
            interpreter = TapInterpreter(
                layer_indices, statistics_fns, accumulators, step, device_index
            )
            arguments = [*weights, *self._arguments[len(weights) :]]
            return interpreter.evaluate_scope(self._jaxpr, self._scope, arguments)[0]

        # Under `shard_map`, JAX would sum the gradient of an invariant value over the devices.
        axes = _sharding.get_varying_axes((self._arguments, device_index))
        zeros = jax.tree.map(lambda x: _sharding.cast_to_varying(x, axes), zeros)
        with _jaxprs.enable_x64_for(self._jaxpr):
            return jax.grad(compute_loss, (0, 1), allow_int=True)(zeros, weights)[0]


def get_layer_leaves(layers: Sequence[Layer]) -> set[int]:
    """Return the indices of the parameters that are weights or biases of `layers`."""
    return {view.leaf_index for layer in layers for view in (layer.matrix, layer.bias) if view}


def _group_uses(uses: Sequence[WeightUse]) -> list[Layer]:
    """Return one layer for each parameter, or one for each slice if its slices partition it."""
    uses_by_leaf = collections.defaultdict(list)
    for use in uses:
        uses_by_leaf[use.matrix.leaf_index].append(use)
    layers = []
    for _, leaf_uses in sorted(uses_by_leaf.items()):
        leaf_uses = [use for use in leaf_uses if use.has_gradient] or leaf_uses
        # An embedding that is also the output layer is treated as the output layer.
        primary = min(leaf_uses, key=lambda u: (u.matrix.is_slice, isinstance(u, EmbeddingUse)))
        groups = _group_equivalent_uses(
            [
                use
                for use in leaf_uses
                if type(use) is type(primary) and use.matrix.is_slice == primary.matrix.is_slice
            ]
        )
        groups = groups if primary.matrix.is_slice else groups[:1]
        if is_partition([group[0].matrix for group in groups]):
            is_tied = sum(map(len, groups)) < len(leaf_uses)
            layers += [Layer(group, is_tied) for group in groups]
    return layers


def _group_equivalent_uses(uses: Sequence[WeightUse]) -> list[list[WeightUse]]:
    """Group the uses of one parameter that map every element to the same index of the matrix."""
    views = {use.matrix.steps: use.matrix for use in uses}
    if len(views) == 1:
        return [list(uses)]
    keys = {
        steps: (indices.shape, hash(indices.tobytes()))
        for steps, indices in zip(views, get_source_indices(list(views.values())), strict=True)
    }
    groups = collections.defaultdict(list)
    for use in uses:
        groups[keys[use.matrix.steps]].append(use)
    return list(groups.values())


def _attach_biases(
    layers: Sequence[Layer], candidates: Sequence[tuple[WeightUse, ParameterView]]
) -> None:
    """Set each layer's `bias` to the first parameter that is added to its output."""
    layer_by_use = {use: layer for layer in layers for use in layer.uses}
    weight_leaves = get_layer_leaves(layers)
    layers_by_leaf: dict[int, list[tuple[Layer, ParameterView]]] = collections.defaultdict(list)
    for use, bias in candidates:
        layer, owners = layer_by_use.get(use), layers_by_leaf[bias.leaf_index]
        if layer is None or layer.bias or bias.leaf_index in weight_leaves:
            continue
        group_count, _, output_size = layer.matrix.shape
        if (
            math.prod(bias.shape) == group_count * output_size
            and bias.stack_shape == layer.matrix.stack_shape
            # A direct layer takes whole parameters only, so that 0.1.0's state keeps its layout.
            and not (bias.is_slice and (use.is_direct or any(bias == b for _, b in owners)))
            and (bias.is_slice or not owners)
        ):
            layer.bias = bias
            owners.append((layer, bias))
    for owners in filter(None, layers_by_leaf.values()):
        if not is_partition([bias for _, bias in owners]):
            for layer, _ in owners:
                layer.bias = None
