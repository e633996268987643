"""Helpers that make code written for global arrays type-check on a mesh."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import jax
from jax import Array, lax
from jax.sharding import AbstractMesh

from jaxms_optim._typing import PyTree


def get_mesh(tree: PyTree) -> AbstractMesh | None:
    """Return the mesh of the first array in `tree` that has one, or None."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(tree))
    return next((mesh for mesh in meshes if not mesh.empty), None)


def run_with_auto_sharding(
    function: Callable[..., PyTree], arguments: Sequence[PyTree], like: PyTree
) -> PyTree:
    """Return `function(*arguments)`, sharded like the corresponding arrays of `like`.

    On a mesh with explicit axes, JAX otherwise requires an output sharding for every sum over a
    sharded axis.
    """
    mesh = get_mesh(arguments)
    if mesh is None or not mesh.explicit_axes:
        return function(*arguments)
    specs = jax.tree.map(lambda leaf: jax.typeof(leaf).sharding.spec, like)
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.sharding.auto_axes(function, out_sharding=specs)(*arguments)


def to_axis_tuple(axis_name: Hashable | None) -> tuple[Hashable, ...]:
    if axis_name is None:
        return ()
    return axis_name if isinstance(axis_name, tuple) else (axis_name,)


def get_varying_axes(tree: PyTree) -> frozenset[Hashable]:
    """Return the `shard_map` axes along which an array of `tree` differs between devices."""
    leaves = jax.tree.leaves(tree)
    return frozenset().union(*(jax.typeof(x).manual_axis_type.varying for x in leaves))


def cast_to_varying(x: Array, axes: Iterable[Hashable]) -> Array:
    """Mark `x` as varying along the `shard_map` axes `axes`."""
    missing_axes = tuple(set(axes) - get_varying_axes(x))
    return lax.pcast(x, missing_axes, to="varying") if missing_axes else x
