"""Stacking arrays of equal shape, so that many layers share one batched call."""

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms_optim._typing import PyTree

Shape = tuple[int, ...]


def group_indices(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return the indices of each distinct key."""
    groups = collections.defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return list(groups.values())


def stack_trees(trees: Sequence[PyTree], batch_shapes: Sequence[Shape]) -> PyTree:
    """Flatten the leading `batch_shapes` of each tree's arrays, and concatenate along them."""

    def stack_arrays(*arrays: Array) -> Array:
        pairs = zip(arrays, batch_shapes, strict=True)
        parts = [x.reshape(math.prod(shape), *x.shape[len(shape) :]) for x, shape in pairs]
        return lax.concatenate(parts, 0)

    return jax.tree.map(stack_arrays, *trees)


def unstack_tree(tree: PyTree, batch_shapes: Sequence[Shape]) -> list[PyTree]:
    """Invert `stack_trees`."""
    leaves, treedef = jax.tree.flatten(tree)
    bounds = itertools.pairwise(itertools.accumulate(map(math.prod, batch_shapes), initial=0))
    return [
        jax.tree.unflatten(
            treedef, [lax.slice_in_dim(x, *bound).reshape(shape + x.shape[1:]) for x in leaves]
        )
        for bound, shape in zip(bounds, batch_shapes, strict=True)
    ]


def map_matrices(function: Callable[[Array], PyTree], tree: PyTree) -> PyTree:
    """Apply `function` to the square matrices of `tree`, once for each size and dtype.

    Each array of `tree` is [..., size, size]. `function` takes [count, size, size], and keeps
    the first axis.

    """
    leaves, treedef = jax.tree.flatten(tree)
    for indices in group_indices((x.shape[-1], jnp.result_type(x)) for x in leaves):
        shapes = [leaves[index].shape[:-2] for index in indices]
        results = function(stack_trees([leaves[index] for index in indices], shapes))
        for index, result in zip(indices, unstack_tree(results, shapes), strict=True):
            leaves[index] = result
    return jax.tree.unflatten(treedef, leaves)
