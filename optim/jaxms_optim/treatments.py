"""A report of how THOR treats each parameter."""

import collections
import math

import jax
import optax

from jaxms_optim._network import Layer, TracedNetwork
from jaxms_optim._typing import LossFn, PyTree


def drop_aux(loss_fn: LossFn, has_aux: bool) -> LossFn:
    return (lambda params, batch: loss_fn(params, batch)[0]) if has_aux else loss_fn


def get_leaf_paths(params: optax.Params) -> list[str]:
    paths = (path for path, _ in jax.tree.leaves_with_path(params))
    return [jax.tree_util.keystr(path, simple=True, separator=".") for path in paths]


def _describe_layer(layer: Layer) -> str:
    group_count, input_size, output_size = layer.matrix.shape
    stack_size = math.prod(layer.matrix.stack_shape)
    descriptions = [
        f"{layer.uses[0].layer_type} {input_size}→{output_size}",
        f"{group_count} groups" * (group_count > 1),
        f"stack of {stack_size}" * (stack_size > 1),
        f"used {len(layer.uses)} times" * (len(layer.uses) > 1),
        "tied to a use of another kind" * layer.is_tied,
    ]
    return ", ".join(filter(None, descriptions))


def thor_treatments(
    loss_fn: LossFn, params: optax.Params, batch: PyTree, *, has_aux: bool = False
) -> dict[str, str]:
    """Describe how `thor` preconditions each parameter.

    Args:
        loss_fn: `loss_fn(params, batch)` returns the scalar loss. It is traced, and not run.
        params: The parameters, as arrays or `jax.ShapeDtypeStruct`s.
        batch: A batch.
        has_aux: `loss_fn` returns (loss, aux).

    Returns:
        For the dotted path of each leaf of `params`: its layer type and sizes, the weight whose
        bias it is, "orthogonalized" or "element-wise".

    Example:
        >>> params = {"weight": jnp.ones((3, 2)), "bias": jnp.ones(2), "gain": jnp.ones(2)}
        >>> def loss_fn(params, x):
        ...     return jnp.sum((x @ params["weight"] + params["bias"]) * params["gain"])
        >>> optim.thor_treatments(loss_fn, params, jnp.ones((4, 3)))
        {'bias': 'bias of weight', 'gain': 'element-wise', 'weight': 'dense 3→2'}
    """
    paths, network = (
        get_leaf_paths(params),
        TracedNetwork(drop_aux(loss_fn, has_aux), params, batch),
    )
    treatments = dict.fromkeys(paths, "element-wise")
    treatments |= {paths[index]: "orthogonalized" for index in network.matrices}
    slices: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for layer in network.layers:
        weight_path = paths[layer.matrix.leaf_index]
        slices[weight_path][_describe_layer(layer)] += 1
        if layer.bias is not None:
            slices[paths[layer.bias.leaf_index]][f"bias of {weight_path}"] += 1
    for path, counts in slices.items():
        treatments[path] = "; ".join(text + f", {n} slices" * (n > 1) for text, n in counts.items())
    return treatments
