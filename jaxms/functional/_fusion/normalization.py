"""Rewrites around BatchNorm and LayerNorm, which are bound by memory.

BatchNorm in training is fused with the residual addition and the ReLU that follow it. It reads its
input once for the statistics, and its backward pass recomputes the ReLU's mask from that input.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxms import functional as F
from jaxms.functional._fusion import matching
from jaxms.functional._fusion.graph import Graph, Node, Value
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._window import restore_layout, to_channels_last
from jaxms.typing import DTypeLike


def _skip_upcast(x: Value) -> Value:
    """Amp level O2 casts a norm's input to float32 and its output back, as the norm itself does."""
    if x.producer is None or x.dtype != jnp.float32 or not matching.is_float_cast(x.producer):
        return x
    return x.producer["x"] if matching.is_half_precision(x.producer["x"]) else x


def _skip_downcast(graph: Graph, y: Value) -> Value:
    cast = graph.get_only_consumer(y)
    is_downcast = (
        cast and matching.is_float_cast(cast) and matching.is_half_precision(cast.outputs[0])
    )
    return cast.outputs[0] if cast and is_downcast else y


def remove_layer_norm_casts(graph: Graph) -> None:
    """A kernel's operands are stored in memory, so they should not be float32 copies."""
    for node in graph.find_nodes(F.layer_norm):
        x, y = _skip_upcast(node["x"]), _skip_downcast(graph, node.outputs[0])
        if x.dtype == y.dtype:
            graph.replace(node, F.layer_norm, [y, *node.outputs[1:]], **node.arguments | {"x": x})
    graph.remove_dead_nodes()


def fuse_batch_norm(graph: Graph) -> None:
    for node in graph.find_nodes(F.batch_norm):
        x, y = node["x"], node.outputs[0]
        is_local_training = node["is_training"] and node["axis_name"] is None
        is_image = len(x.shape) == 4 and node["data_format"] != "NCDHW" and min(x.shape) > 0
        if not (is_local_training and is_image and x.dtype.itemsize <= 4):
            continue
        x, y = _skip_upcast(x), _skip_downcast(graph, y)
        y, activation = _match_activation(graph, node, y)
        graph.replace(
            node,
            normalize_and_activate,
            [y, *node.outputs[1:]],
            x=x,
            **{name: node[name] for name in ("gamma", "beta", "epsilon", "data_format")},
            dtype=y.dtype,
            **activation,
        )
    graph.remove_dead_nodes()


def _match_activation(graph: Graph, batch_norm: Node, y: Value) -> tuple[Value, dict[str, Any]]:
    """The output of relu(y) or relu(y + residual) if that is y's only use, otherwise y."""
    consumer, residual = graph.get_only_consumer(y), None
    if consumer is not None and consumer.function is F.add:
        residual = consumer["y"] if consumer["x"] is y else consumer["x"]
        is_alike = isinstance(residual, Value) and residual.has_type_of(y)
        if not is_alike or graph.depends_on(residual, batch_norm):
            return y, {}
        consumer = graph.get_only_consumer(consumer.outputs[0])
    if consumer is None or consumer.function is not F.relu:
        return y, {}
    # The BatchNorm on the addition's other side may have taken the ReLU already.
    if consumer.outputs[0].producer is not consumer:
        return y, {}
    return consumer.outputs[0], {"residual": residual, "has_relu": True}


def _to_rows(x: Array, data_format: str) -> Array:
    return lax.collapse(to_channels_last(x, data_format), 0, 3)


def _from_rows(rows: Array, like: Array, data_format: str) -> Array:
    return restore_layout(rows.reshape(to_channels_last(like, data_format).shape), data_format)


def _normalize(x: Array, mean: Array, scale: Array, beta: Array) -> Array:
    return (x - mean[None]) * scale[None] + beta[None]


def _compute_gradients(
    cotangents: tuple[Array, ...],
    results: tuple[Array, ...],
    x: Array,
    gamma: Array,
    beta: Array,
    residual: Array | None,
    *,
    epsilon: float,
    has_relu: bool,
    dtype: DTypeLike,
    data_format: str,
) -> tuple[Array | None, ...]:
    y, mean, variance = results
    inverse_deviation = lax.rsqrt(variance + epsilon)
    scale = gamma * inverse_deviation
    dy = _to_rows(cotangents[0], data_format)
    if residual is not None:
        dy = jnp.where(_to_rows(y, data_format) > 0, dy, 0)

    def compute_terms(rows: Array, dy: Array) -> tuple[Array, Array]:
        if has_relu and residual is None:
            dy = jnp.where(_normalize(rows, mean, scale, beta).astype(y.dtype) > 0, dy, 0)
        return rows - mean[None], dy.astype(jnp.float32)

    # Without the barriers, XLA would store the terms that the three passes have in common.
    rows = lax.optimization_barrier(_to_rows(x, data_format))
    centered, masked = compute_terms(rows, dy)
    dbeta, dgamma = masked.sum(0), (masked * centered).sum(0) * inverse_deviation
    rows, dy, dbeta, dgamma = lax.optimization_barrier((rows, dy, dbeta, dgamma))
    centered, masked = compute_terms(rows, dy)
    projection = dbeta[None] + centered * (dgamma * inverse_deviation)[None]
    dx = (masked - projection * (1 / len(rows))) * scale[None]
    return (
        _from_rows(dx.astype(x.dtype), x, data_format),
        dgamma.astype(gamma.dtype),
        dbeta.astype(beta.dtype),
        None if residual is None else _from_rows(dy, x, data_format),
    )


@operation("BatchNorm", grad=_compute_gradients, layout=Layout.IMAGE)
def normalize_and_activate(
    x: Array,
    gamma: Array,
    beta: Array,
    residual: Array | None = None,
    *,
    epsilon: float,
    has_relu: bool = False,
    dtype: DTypeLike,
    data_format: str,
) -> tuple[Array, Array, Array]:
    """relu(batch_norm(x) + residual) in `dtype`, and the batch's mean and variance."""
    rows = _to_rows(x, data_format)
    # Measured from the first pixel, the mean is small enough for the one-pass variance formula.
    # With 16-bit inputs, their own rounding error is the larger one at any mean.
    origin = rows[0] if x.dtype == jnp.float32 else jnp.zeros_like(gamma, jnp.float32)
    shifted = rows - origin[None]
    offset = shifted.mean(0)
    variance = jnp.maximum(jnp.square(shifted).mean(0) - jnp.square(offset), 0)
    rows, mean, variance = lax.optimization_barrier((rows, origin + offset, variance))
    y = _normalize(rows, mean, gamma * lax.rsqrt(variance + epsilon), beta).astype(dtype)
    y = y if residual is None else y + _to_rows(residual, data_format)
    y = jnp.where(y <= 0, 0, y) if has_relu else y
    return _from_rows(y, x, data_format), mean, variance
