"""Rewrites of dense layers: several on one input, and an output layer with its loss."""

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxms import functional as F
from jaxms.functional._class_losses import compute_linear_nll, reduce_class_losses
from jaxms.functional._fusion import matching
from jaxms.functional._fusion.graph import Graph, Node, Value

# With fewer rows, copying the weights together costs more than the larger product saves.
_MIN_ROW_COUNT = 512


def _find_source(value: Value) -> tuple[Value, Hashable]:
    """The Value that `value` is a cast or reshape of, and the dtypes that it passes through."""
    dtypes = []
    while value.producer is not None and matching.keeps_rows(value.producer):
        dtypes.append(value.dtype)
        value = value.producer["x"]
    return value, tuple(dtypes)


def merge_parallel_dense(graph: Graph) -> None:
    """One product for the layers that read one input, such as those of query, key and value."""
    groups = collections.defaultdict(list)
    for node in graph.find_nodes(F.dense):
        x, parameters = node["x"], [v for v in (node["weight"], node["bias"]) if v is not None]
        # A computed weight might depend on another layer of its group.
        are_inputs = all(_find_source(value)[0].producer is None for value in parameters)
        is_aligned = node["weight"].shape[0] % 8 == 0
        if are_inputs and is_aligned and math.prod(x.shape[:-1]) >= _MIN_ROW_COUNT:
            groups[_find_source(x), x.shape, len(parameters)].append(node)
    for nodes in groups.values():
        if len(nodes) > 1:
            graph.replace(
                nodes[0],
                _apply_merged_dense,
                [node.outputs[0] for node in nodes],
                x=nodes[0]["x"],
                weights=[node["weight"] for node in nodes],
                biases=[node["bias"] for node in nodes if node["bias"] is not None],
            )
    graph.remove_dead_nodes()


def _apply_merged_dense(x: Array, weights: Sequence[Array], biases: Sequence[Array]) -> list[Array]:
    # The barriers keep the concatenations, in both passes, out of XLA's product kernels.
    weight = lax.optimization_barrier(jnp.concatenate(weights))
    y = lax.optimization_barrier(F.dense(x, weight, jnp.concatenate(biases) if biases else None))
    return jnp.split(y, list(itertools.accumulate(map(len, weights[:-1]))), -1)


def fuse_output_layer(graph: Graph) -> None:
    """A product whose only use is a cross-entropy with integer labels."""
    for node in graph.find_nodes(F.cross_entropy, F.sparse_softmax_cross_entropy):
        options = dict(node.arguments)
        if node.function is F.cross_entropy:
            logits, labels = options.pop("x"), options.pop("target")
            if options.pop("label_smoothing"):
                continue
        else:
            logits, labels = node["logits"], node["labels"]
            options = {"weight": None, "ignore_index": None, "reduction": "none"}
        if len(logits.shape) != 2 or not jnp.issubdtype(labels.dtype, jnp.integer):
            continue
        layer = _match_layer(graph, matching.skip_casts_and_reshapes(graph, logits))
        if layer and matching.is_half_precision(layer["x"]) and min(logits.shape) > 0:
            function = _make_fused_loss(node.outputs[0].dtype)
            graph.replace(node, function, node.outputs, layer=layer, labels=labels, options=options)
    graph.remove_dead_nodes()


def _match_layer(graph: Graph, node: Node | None) -> dict[str, Any] | None:
    if node is None:
        return None
    if node.function is F.dense:
        return {**node.arguments, "is_transposed": False}
    if node.function in matching.MATMULS and len(node["b"].shape) == 2 and not node["transpose_a"]:
        layer = {"x": node["a"], "weight": node["b"], "bias": None}
        return layer | {"is_transposed": not node["transpose_b"]}
    return None


def _make_fused_loss(dtype: Any) -> Callable[..., Array]:
    def compute_loss(layer: dict[str, Any], labels: Array, options: dict[str, Any]) -> Array:
        x = layer["x"].reshape(len(labels), -1)
        weight = layer["weight"].T if layer["is_transposed"] else layer["weight"]

        def compute_row_losses(labels: Array) -> Array:
            return compute_linear_nll(x, weight, layer["bias"], labels)

        loss = reduce_class_losses(compute_row_losses, labels, len(weight), **options)
        return loss.astype(dtype)

    return compute_loss
