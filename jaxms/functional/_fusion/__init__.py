"""Replacing groups of operations with fused ones, before they are differentiated.

Published models spell out attention, or BatchNorm and its ReLU, one operator at a time. Each
operator has a backward rule of its own, so XLA cannot recover the fused algorithm afterwards.
"""

import functools
from collections.abc import Callable

from jaxms.functional._fusion.attention import fuse_attention
from jaxms.functional._fusion.dense import fuse_output_layer, merge_parallel_dense
from jaxms.functional._fusion.normalization import fuse_batch_norm, remove_layer_norm_casts
from jaxms.functional._fusion.recording import call_operation, is_staging, record_graph
from jaxms.functional._kernels import dispatch
from jaxms.typing import PyTree

__all__ = ["call_operation", "fuse_operations"]

_REWRITES = (
    fuse_attention,
    fuse_output_layer,
    merge_parallel_dense,
    fuse_batch_norm,
    remove_layer_norm_casts,
)


def fuse_operations(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """`function`, a pure function of array pytrees, with known groups of operations fused.

    This applies only while a program is traced for a GPU. `function` runs once either way.
    """

    @functools.wraps(function)
    def call(*args: PyTree) -> PyTree:
        if "cuda" not in dispatch.get_target_platforms() or not is_staging():
            return function(*args)
        graph = record_graph(lambda: function(*args))
        for rewrite in _REWRITES:
            rewrite(graph)
        return graph.evaluate()

    return call
