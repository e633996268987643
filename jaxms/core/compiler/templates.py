"""Separating the arrays of a pytree from its static leaves, which JAX transforms reject."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import jax

from jaxms.core.state import Slot, trees
from jaxms.core.tape import to_jax
from jaxms.core.tensor import boundary, wrap_array
from jaxms.typing import PyTree


@dataclasses.dataclass(frozen=True, slots=True)
class TreeTemplate:
    """A pytree without its arrays.

    Attributes:
        structure: The structure, from `trees.flatten`.
        static_leaves: All leaves, with None for each removed array.
        array_leaves: The leaf index of each removed array, and whether it was a Tensor.
    """

    structure: Hashable
    static_leaves: list[Any]
    array_leaves: list[tuple[int, bool]]

    def merge_arrays(self, arrays: Iterable[jax.Array]) -> PyTree:
        """Rebuild the pytree with `arrays`, each as a Tensor if the original leaf was one."""
        leaves = list(self.static_leaves)
        for (index, is_tensor), array in zip(self.array_leaves, arrays, strict=True):
            leaves[index] = wrap_array(array) if is_tensor else to_jax(array)
        return trees.unflatten(self.structure, leaves)


def split_arrays(
    tree: PyTree,
    predicate: Callable[[Any], bool] = boundary.is_array,
    read: Callable[[Any], Any] = boundary.unwrap_if_tensor,
) -> tuple[list[jax.Array], TreeTemplate]:
    """Return the arrays of the leaves that satisfy `predicate`, and a template of the rest."""
    leaves, structure = trees.flatten(tree)
    arrays, array_leaves = [], []
    for index, leaf in enumerate(leaves):
        if predicate(leaf):
            arrays.append(read(leaf))
            array_leaves.append((index, isinstance(leaf, Slot)))
            leaves[index] = None
    return arrays, TreeTemplate(structure, leaves, array_leaves)
