"""Steps that several rewrites use to walk a Graph."""

import jax.numpy as jnp

from jaxms import functional as F
from jaxms.functional._fusion.graph import Graph, Node, Value

RESHAPES = (F.reshape, F.flatten, F.expand_dims, F.squeeze)
MATMULS = (F.mat_mul, F.batch_mat_mul, F.matmul)


def is_half_precision(value: Value) -> bool:
    return value.dtype in (jnp.float16, jnp.bfloat16)


def is_float_cast(node: Node | None) -> bool:
    return (
        node is not None
        and node.function is F.cast
        and isinstance(node["x"], Value)
        and all(jnp.issubdtype(v.dtype, jnp.floating) for v in (node["x"], node.outputs[0]))
    )


def keeps_rows(node: Node | None) -> bool:
    """Whether `node` only casts between floats, or reshapes all axes but the last."""
    if node is not None and node.function in RESHAPES:
        return node["x"].shape[-1:] == node.outputs[0].shape[-1:]
    return is_float_cast(node)


def skip_casts_and_reshapes(graph: Graph, value: Value) -> Node | None:
    """The nearest producer of `value` that does more than `keeps_rows`, if it has no other use."""
    node = graph.get_exclusive_producer(value)
    while node is not None and keeps_rows(node):
        node = graph.get_exclusive_producer(node["x"])
    return node
