"""The mesh that all strategies share, with one axis per prime factor of the device count.

Axes named p0, p1, ... span the processes, and d0, d1, ... the devices of one process.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import numpy as np
from jax import Array, NamedSharding
from jax.sharding import Mesh

from jaxms.parallel import processes
from jaxms.typing import Shape

MeshAxes: TypeAlias = tuple[str, ...]


def get_prime_factors(number: int) -> list[int]:
    """Return the prime factors in ascending order, with multiplicity."""
    factor = next((n for n in range(2, number + 1) if number % n == 0), None)
    return [] if factor is None else [factor, *get_prime_factors(number // factor)]


def make_device_grid(ranks: Sequence[int], devices_per_process: int) -> np.ndarray:
    """Return an array of devices, [len(ranks), devices_per_process]."""
    return np.array(
        [
            [device for device in jax.devices() if device.process_index == rank][
                :devices_per_process
            ]
            for rank in ranks
        ]
    )


def _name_axes(prefix: str, sizes: Sequence[int]) -> dict[str, int]:
    return {f"{prefix}{index}": size for index, size in enumerate(sizes)}


def _make_mesh(grid: np.ndarray, axis_sizes: dict[str, int]) -> Mesh:
    return Mesh(grid.reshape(tuple(axis_sizes.values())), tuple(axis_sizes))


@functools.cache
def get_local_mesh(device_count: int) -> Mesh:
    """Return the mesh of this process's first `device_count` devices."""
    grid = make_device_grid([processes.get_process_index()], device_count)
    return _make_mesh(grid, _name_axes("d", get_prime_factors(device_count) or [1]))


@functools.cache
def get_global_mesh(devices_per_process: int, rank_axis: str | None = None) -> Mesh:
    """Return the mesh of all processes. If `rank_axis` is given, it is the only axis over them."""
    process_count = processes.get_process_count()
    if rank_axis is None:
        process_axes = _name_axes("p", get_prime_factors(process_count))
    else:
        process_axes = {rank_axis: process_count}
    grid = make_device_grid(range(process_count), devices_per_process)
    return _make_mesh(grid, process_axes | dict(get_local_mesh(devices_per_process).shape))


def get_process_axes(mesh: Mesh) -> MeshAxes:
    return tuple(axis for axis in mesh.axis_names if axis.startswith("p"))


def allocate_axes(
    mesh: Mesh, free_axes: list[str], slice_count: int, from_end: bool = False
) -> MeshAxes:
    """Pop the `free_axes` whose sizes multiply to the largest possible divisor of `slice_count`."""
    allocated = []
    for axis in free_axes[:: -1 if from_end else 1]:
        if mesh.shape[axis] > 1 and slice_count % mesh.shape[axis] == 0:
            slice_count //= mesh.shape[axis]
            allocated.append(axis)
    free_axes[:] = [axis for axis in free_axes if axis not in allocated]
    return tuple(sorted(allocated, key=mesh.axis_names.index))


def get_partition(sharding: NamedSharding, ndim: int) -> list[MeshAxes]:
    """Return the mesh axes over which each of `ndim` dimensions is sharded."""
    entries = (*sharding.spec, *[None] * ndim)[:ndim]
    return [(entry,) if isinstance(entry, str) else tuple(entry or ()) for entry in entries]


def make_sharding(mesh: Mesh, partition: Sequence[MeshAxes] = ()) -> NamedSharding:
    """Invert `get_partition`. The default is a replicated sharding."""
    return NamedSharding(mesh, jax.P(*(axes or None for axes in partition)))


def make_array_type(x: Any, shape: Shape, sharding: NamedSharding | None) -> jax.ShapeDtypeStruct:
    """Return an abstract array with the dtype and weak type of `x`."""
    weak_type = getattr(x, "weak_type", False)  # random keys have no such attribute
    return jax.ShapeDtypeStruct(shape, x.dtype, sharding=sharding, weak_type=weak_type)


def reinterpret_shards(x: Array, sharding: NamedSharding) -> Array:
    """Wrap the buffers of `x` in a sharding that gives this process the same shards."""
    buffers = [shard.data for shard in x.addressable_shards]
    return jax.make_array_from_single_device_arrays(x.shape, sharding, buffers)
