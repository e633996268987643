"""Flattening arguments and results. Unlike `jax.tree`, this preserves the order of dict keys."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jax
from flax import nnx

from jaxms.core.state.frames import Slot
from jaxms.typing import PyTree

# JAX flattens these, but jaxms transforms track them by identity.
_LEAF_TYPES = (Slot, nnx.Variable, nnx.Pytree)


def flatten(tree: PyTree) -> tuple[list[Any], Hashable]:
    """Return the leaves of `tree`, None included, and its structure."""
    leaves: list[Any] = []
    return leaves, _flatten_node(tree, leaves)


def _flatten_node(node: PyTree, leaves: list[Any]) -> tuple[Any, ...] | None:
    node_type = type(node)
    if node_type is tuple or node_type is list:
        return node_type, None, tuple([_flatten_node(child, leaves) for child in node])
    if node_type is dict:
        return dict, tuple(node), tuple([_flatten_node(child, leaves) for child in node.values()])
    if not issubclass(node_type, _LEAF_TYPES) and node is not None:
        children, treedef = jax.tree.flatten(node, is_leaf=lambda child: child is not node)
        if len(children) != 1 or children[0] is not node:
            return None, treedef, tuple([_flatten_node(child, leaves) for child in children])
    leaves.append(node)
    return None


def unflatten(structure: Hashable, leaves: list[Any]) -> PyTree:
    """The inverse of `flatten`."""
    return _unflatten_node(structure, iter(leaves))


def _unflatten_node(structure: Any, leaves: Iterator[Any]) -> PyTree:
    if structure is None:
        return next(leaves)
    node_type, metadata, child_structures = structure
    children = [_unflatten_node(child, leaves) for child in child_structures]
    if node_type is dict:
        return dict(zip(metadata, children, strict=True))
    return metadata.unflatten(children) if node_type is None else node_type(children)


def map_leaves(function: Callable[[Any], object], tree: PyTree) -> PyTree:
    """Return `tree` with `function` applied to each leaf."""
    leaves, structure = flatten(tree)
    return unflatten(structure, [function(leaf) for leaf in leaves])
