"""The mesh of a compiled program, and the shardings of its inputs and state."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, NamedSharding
from jax.sharding import Mesh

from jaxms.parallel import config, meshes, processes, ranks, strategies
from jaxms.parallel.config import ParallelConfig, ParallelMode
from jaxms.typing import Shape


@dataclasses.dataclass(frozen=True)
class Plan:
    """How XLA partitions a program over a mesh. The results are those of a single device.

    Attributes:
        has_batch_inputs: The inputs are data, and `config.dataset_strategy` applies to them.
        force_mesh: Compile for the mesh even if it has a single device.
        is_per_rank: The program has collectives, and each process runs it on its own values.
    """

    config: ParallelConfig
    devices_per_process: int
    has_batch_inputs: bool
    force_mesh: bool = False
    is_per_rank: bool = False

    @functools.cached_property
    def state_mesh(self) -> Mesh:
        """The mesh on which arrays are stored between calls."""
        if self.config.is_partitioned:
            return meshes.get_global_mesh(self.devices_per_process)
        return meshes.get_local_mesh(self.devices_per_process)

    @functools.cached_property
    def mesh(self) -> Mesh:
        """The mesh for which the program is compiled."""
        if self.is_per_rank:
            return meshes.get_global_mesh(self.devices_per_process, ranks.AXIS)
        return self.state_mesh

    @property
    def uses_mesh(self) -> bool:
        return self.mesh.size > 1 or self.force_mesh

    def is_on_state_mesh(self, x: Any) -> bool:
        return getattr(getattr(x, "sharding", None), "mesh", None) == self.state_mesh

    def get_input_types(self, arrays: Sequence[Any]) -> list[jax.ShapeDtypeStruct]:
        """Return the global shape, the dtype and the sharding on `mesh` of each input."""
        strategy = self.config.dataset_strategy if self.has_batch_inputs else "full_batch"
        if not isinstance(strategy, str) and len(strategy) != len(arrays):
            raise ValueError(
                f"'dataset_strategy' must have one entry per input, but got {strategy} for the "
                f"shapes {[x.shape for x in arrays]}."
            )
        input_types = []
        for index, x in enumerate(arrays):
            if self.is_on_state_mesh(x):
                shape, partition = x.shape, meshes.get_partition(x.sharding, x.ndim)
            else:
                entry = strategy if isinstance(strategy, str) else strategy[index]
                partition = self._partition_input(x, entry)
                shape = self._get_global_shape(x.shape, partition)
            sharding = meshes.make_sharding(self.mesh, partition)
            input_types.append(meshes.make_array_type(x, shape, sharding))
        return input_types

    def _get_global_shape(self, local_shape: Shape, partition: list[meshes.MeshAxes]) -> Shape:
        process_axes = meshes.get_process_axes(self.state_mesh)
        return tuple(
            size * math.prod(self.state_mesh.shape[axis] for axis in axes if axis in process_axes)
            for size, axes in zip(local_shape, partition, strict=True)
        )

    def _partition_input(self, x: Any, strategy: str | tuple[int, ...]) -> list[meshes.MeshAxes]:
        process_axes = meshes.get_process_axes(self.state_mesh)
        if isinstance(strategy, tuple):
            shape = x.shape
            if process_axes and len(strategy) == x.ndim:
                # `x` is this process's shard, so use a global shape that every count divides.
                shape = tuple(size * count for size, count in zip(shape, strategy, strict=True))
            (sharding,) = strategies.make_independent_shardings(
                "dataset_strategy", (strategy,), [shape]
            )
            return meshes.get_partition(sharding, x.ndim)
        partition: list[meshes.MeshAxes] = [()] * x.ndim
        if strategy == "data_parallel" and x.ndim:
            is_divisible = x.shape[0] % self.devices_per_process == 0
            partition[0] = self.state_mesh.axis_names if is_divisible else process_axes
        return partition

    @contextlib.contextmanager
    def enter_trace(self) -> Iterator[None]:
        """Set `ranks.trace_scope` while the program is traced."""
        scope = ranks.TraceScope.GLOBAL if self.config.is_partitioned else ranks.TraceScope.LOCAL
        token = ranks.trace_scope.set(scope)
        try:
            yield
        finally:
            ranks.trace_scope.reset(token)

    def make_jaxpr(self, function: Callable[..., Any], input_types: Sequence[Any]) -> Any:
        """Trace `function` of the inputs, as it runs on the mesh."""
        x64_enabled = jax.enable_x64.value

        def run_on_mesh(*arrays: Array) -> Any:
            with jax.enable_x64(x64_enabled):
                return function(*map(self._shard_uneven_batch, arrays))

        # Outside x64 mode JAX truncates a 64-bit ShapeDtypeStruct, but not a 64-bit array.
        with jax.enable_x64(True):
            if self.is_per_rank:
                return jax.make_jaxpr(ranks.map_over_ranks(run_on_mesh, self.mesh))(*input_types)
            return jax.make_jaxpr(run_on_mesh)(*input_types)

    def is_uneven_batch(self, x: Array) -> bool:
        """Return whether input `x` is a batch that the device count does not divide."""
        is_batch = self.has_batch_inputs and self.config.dataset_strategy == "data_parallel"
        device_count = self.state_mesh.size
        return bool(is_batch and x.ndim and x.shape[0] > device_count and x.shape[0] % device_count)

    @functools.cached_property
    def batch_sharding(self) -> NamedSharding:
        return NamedSharding(self.mesh, jax.P(self.state_mesh.axis_names))

    def _shard_uneven_batch(self, x: Array) -> Array:
        """Shard inside the program, where XLA pads and masks. An argument needs equal shards."""
        if not self.is_uneven_batch(x):
            return x
        mesh = jax.sharding.get_abstract_mesh() if self.is_per_rank else self.mesh
        return jax.lax.with_sharding_constraint(x, NamedSharding(mesh, self.batch_sharding.spec))

    def transfer_input(self, x: Any, sharding: NamedSharding, global_shape: Shape) -> Array:
        """Put an input on `state_mesh`. In a global program, `x` is this process's shard."""
        if self.state_mesh.is_multi_process and not self.is_on_state_mesh(x):
            return jax.make_array_from_process_local_data(sharding, np.asarray(x), global_shape)
        return jax.device_put(x, sharding)

    def transfer_state(self, values: list[Any], shardings: list[NamedSharding]) -> list[Array]:
        """Put state on `state_mesh`. In a global program, all processes use rank 0's values."""
        if self.state_mesh.is_multi_process:
            local_indices = [
                i for i, x in enumerate(values) if not self.is_on_state_mesh(x) and not _is_key(x)
            ]
            host_values = ranks.broadcast_from_rank_zero([values[i] for i in local_indices])
            values = list(values)
            for i, x in zip(local_indices, host_values, strict=True):
                values[i] = jax.make_array_from_callback(x.shape, shardings[i], x.__getitem__)
        return jax.device_put(values, shardings)


def _is_key(x: Any) -> bool:
    return bool(jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key))


def get_current_plan(has_batch_inputs: bool, force_mesh: bool = False) -> Plan | None:
    """Return the plan of the active configuration: None for one device, unless `force_mesh`."""
    is_standalone = config.active_config.parallel_mode == ParallelMode.STAND_ALONE
    if is_standalone and processes.get_process_count() == 1 and not force_mesh:
        return None
    device_count = 1 if is_standalone else config.get_devices_per_process()
    return _get_cached_plan(config.active_config, device_count, has_batch_inputs, force_mesh)


_get_cached_plan = functools.cache(Plan)
