"""Collectives over a named axis, such as that of `jax.pmap`, `jax.shard_map` or `jax.vmap`.

A rank is an index along that axis. `groups` partitions the ranks into groups of equal size that
communicate independently. A gradient is that of the sum of the losses of all ranks.
"""

from collections.abc import Hashable
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation

__all__ = ["all_gather", "all_reduce", "all_to_all", "broadcast", "reduce_scatter"]

Groups: TypeAlias = tuple[tuple[int, ...], ...] | None
REDUCTIONS: dict[str, Any] = {"sum": jnp.sum, "max": jnp.max, "min": jnp.min, "prod": jnp.prod}


def _get_group_size(axis_name: Hashable, groups: Groups) -> int:
    return lax.axis_size(axis_name) if groups is None else len(groups[0])


def _get_index_in_group(axis_name: Hashable, groups: Groups) -> Array:
    """Return this rank's index within its group."""
    rank = lax.axis_index(axis_name)
    if groups is None:
        return rank
    indices = sorted((member, index) for group in groups for index, member in enumerate(group))
    return jnp.array([index for _, index in indices], jnp.int32)[rank]


def _check_divisible(x: Array, axis: int, rank_count: int) -> None:
    if x.shape[axis] % rank_count:
        raise ValueError(
            f"axis {axis} of shape {x.shape} is not divisible among {rank_count} ranks."
        )


@operation("AllReduce", autocast=False)
def all_reduce(x: Array, axis_name: Hashable, op: str = "sum", groups: Groups = None) -> Array:
    """Reduce an array element-wise over the ranks.

    Args:
        x: This rank's array. Its shape is the same on all ranks.
        axis_name: The name of the axis over the ranks.
        op: "sum", "max", "min" or "prod".
        groups: A partition of the ranks, or None for a single group.

    Returns:
        The reduction over this rank's group, with the shape and dtype of `x`.

    Example:
        >>> jax.vmap(lambda x: F.all_reduce(x, "ranks"), axis_name="ranks")(jnp.array([1, 2, 3]))
        Array([6, 6, 6], dtype=int32)
    """
    validation.check_one_of(REDUCTIONS, op=op)
    if op == "sum":
        return lax.psum(x, axis_name, axis_index_groups=groups).astype(x.dtype)
    # `lax.pmax` and `lax.pmin` are not differentiable.
    gathered = lax.all_gather(x, axis_name, axis_index_groups=groups)
    return REDUCTIONS[op](gathered, axis=0).astype(x.dtype)


@operation("AllGather", autocast=False)
def all_gather(x: Array, axis_name: Hashable, groups: Groups = None) -> Array:
    """Concatenate the arrays of the ranks along their first axis.

    Args:
        x: This rank's array, [n, ...]. A scalar counts as [1].
        axis_name: The name of the axis over the ranks.
        groups: A partition of the ranks, or None for a single group.

    Returns:
        An array of shape [group size · n, ...], in rank order.

    Example:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jax.vmap(lambda x: F.all_gather(x, "ranks"), axis_name="ranks")(x).tolist()
        [[1, 2, 3, 4], [1, 2, 3, 4]]
    """
    return lax.all_gather(jnp.atleast_1d(x), axis_name, axis_index_groups=groups, tiled=True)


@operation("ReduceScatter", autocast=False)
def reduce_scatter(x: Array, axis_name: Hashable, op: str = "sum", groups: Groups = None) -> Array:
    """Apply `all_reduce`, and return this rank's shard of the result's first axis.

    Args:
        x: This rank's array, [n, ...], where n is a multiple of the group size.
        axis_name: The name of the axis over the ranks.
        op: "sum", "max", "min" or "prod".
        groups: A partition of the ranks, or None for a single group.

    Returns:
        An array of shape [n / group size, ...].

    Example:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jax.vmap(lambda x: F.reduce_scatter(x, "ranks"), axis_name="ranks")(x).tolist()
        [[4], [6]]
    """
    validation.check_min_rank(1, x=x)
    group_size = _get_group_size(axis_name, groups)
    _check_divisible(x, 0, group_size)
    if op == "sum":
        return lax.psum_scatter(x, axis_name, axis_index_groups=groups, tiled=True)
    shards = all_reduce(x, axis_name, op, groups).reshape(
        group_size, len(x) // group_size, *x.shape[1:]
    )
    return shards[_get_index_in_group(axis_name, groups)]


@operation("Broadcast", autocast=False)
def broadcast(x: Array, axis_name: Hashable, root_rank: int = 0, groups: Groups = None) -> Array:
    """Copy the array of one rank to all ranks of its group.

    Args:
        x: This rank's array. Its shape is the same on all ranks.
        axis_name: The name of the axis over the ranks.
        root_rank: The index of the source rank within the group.
        groups: A partition of the ranks, or None for a single group.

    Returns:
        The source rank's `x`.

    Example:
        >>> jax.vmap(lambda x: F.broadcast(x, "ranks", 1), axis_name="ranks")(jnp.array([1, 2, 3]))
        Array([2, 2, 2], dtype=int32)
    """
    group_size = _get_group_size(axis_name, groups)
    if not 0 <= root_rank < group_size:
        raise ValueError(f"'root_rank' must be in [0, {group_size}), but got {root_rank}.")
    contribution = jnp.where(
        _get_index_in_group(axis_name, groups) == root_rank, x, jnp.zeros_like(x)
    )
    return all_reduce(contribution, axis_name, "sum", groups)


@operation("AlltoAll", autocast=False)
def all_to_all(
    x: Array, axis_name: Hashable, split_dim: int, concat_dim: int, groups: Groups = None
) -> Array:
    """Send slice i of each rank's array to rank i, and concatenate the slices received.

    Args:
        x: This rank's array. Its shape is the same on all ranks.
        axis_name: The name of the axis over the ranks.
        split_dim: The axis to split. Its size is a multiple of the group size.
        concat_dim: The axis along which the received slices are concatenated.
        groups: A partition of the ranks, or None for a single group.

    Returns:
        An array whose `split_dim` is divided, and `concat_dim` multiplied, by the group size.

    Example:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jax.vmap(lambda x: F.all_to_all(x, "ranks", 0, 0), axis_name="ranks")(x).tolist()
        [[1, 3], [2, 4]]
    """
    split_axis, concat_axis = (
        validation.normalize_axis(split_dim, x.ndim, "split_dim"),
        validation.normalize_axis(concat_dim, x.ndim),
    )
    _check_divisible(x, split_axis, _get_group_size(axis_name, groups))
    return lax.all_to_all(
        x, axis_name, split_axis, concat_axis, axis_index_groups=groups, tiled=True
    )
