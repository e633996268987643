"""Compiling a program for a Plan, which determines the sharding of each array of its state."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
from jax import Array, NamedSharding

from jaxms.parallel import meshes
from jaxms.parallel.plans import Plan

ProgramFunction: TypeAlias = Callable[[list[Any], list[Any], list[Any]], list[Any]]
"""A function of the donated state, the other state and the inputs."""

# The CPU's default schedule keeps up to twice as many intermediate values live.
COMPILER_OPTIONS = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


class StoredSharding(NamedTuple):
    """A state array that a program reads, with the facts that determine its sharding."""

    value: Any
    # The index of its new value among the results, if it has one of the same shape and dtype.
    result_index: int | None
    is_optimizer_state: bool


class Executable:
    """A program compiled ahead of time, so that the shardings that XLA chose can be read.

    Args:
        state: The donated state arrays, and the others.
        has_strategies: The program has sharding constraints, which XLA propagates to the state.
    """

    def __init__(
        self,
        plan: Plan,
        function: ProgramFunction,
        state: tuple[Sequence[StoredSharding], Sequence[StoredSharding]],
        input_types: list[jax.ShapeDtypeStruct],
        result_count: int,
        *,
        has_strategies: bool,
        donate: bool,
    ) -> None:
        self.plan, self.input_types = plan, input_types
        self._function, self._result_count, self._donate = function, result_count, donate
        self._state, self._donated_count = [*state[0], *state[1]], len(state[0])
        # Sharded gradients, as inputs, imply the sharding of their weights.
        has_sharded_inputs = not plan.has_batch_inputs and any(
            not x.sharding.is_fully_replicated for x in input_types
        )
        propagates = plan.config.is_partitioned and (has_strategies or has_sharded_inputs)
        if propagates:
            self.compiled = self._compile_program([None] * len(self._state))
            shardings = self._get_compiled_state_shardings()
        else:
            shardings = [self._get_current_sharding(entry.value) for entry in self._state]
        targets = list(map(self._shard_optimizer_state, self._state, shardings))
        if not (propagates and targets == shardings and self._preserves_state_shardings()):
            self.compiled = self._compile_program(targets)
        self.state_shardings = list(map(self._to_state_mesh, self._get_compiled_state_shardings()))
        self._result_shardings = list(map(self._to_state_mesh, self.compiled.output_shardings))
        self._input_shardings = [self._to_state_mesh(x.sharding) for x in input_types]
        del self._state

    def _get_current_sharding(self, x: Any) -> NamedSharding:
        if self.plan.config.is_partitioned and self.plan.is_on_state_mesh(x):
            return x.sharding
        return meshes.make_sharding(self.plan.mesh)

    def _shard_optimizer_state(
        self, entry: StoredSharding, sharding: NamedSharding
    ) -> NamedSharding:
        """Also shard optimizer state over the mesh axes along which it would be replicated."""
        if not (entry.is_optimizer_state and self.plan.config.enable_parallel_optimizer):
            return sharding
        mesh, partition = self.plan.mesh, meshes.get_partition(sharding, entry.value.ndim)
        used_axes = {axis for axes in partition for axis in axes}
        free_axes = [axis for axis in self.plan.state_mesh.axis_names if axis not in used_axes]
        for dimension, size in enumerate(sharding.shard_shape(entry.value.shape)):
            partition[dimension] += meshes.allocate_axes(mesh, free_axes, size)
        return meshes.make_sharding(mesh, partition)

    def _compile_program(self, state_shardings: Sequence[NamedSharding | None]) -> Any:
        """Compile with the given shardings of the state. XLA chooses those that are None."""
        default = None if self.plan.config.is_partitioned else meshes.make_sharding(self.plan.mesh)
        out_shardings = [default] * self._result_count
        state_types = []
        for entry, sharding in zip(self._state, state_shardings, strict=True):
            if entry.result_index is not None:
                out_shardings[entry.result_index] = sharding
            state_types.append(meshes.make_array_type(entry.value, entry.value.shape, sharding))
        jitted = jax.jit(
            self._function,
            out_shardings=out_shardings,
            donate_argnums=0 if self._donate else (),
            keep_unused=True,
        )
        needs_x64 = any(
            x.dtype.name.endswith(("64", "128")) for x in (*state_types, *self.input_types)
        )
        donated, kept = state_types[: self._donated_count], state_types[self._donated_count :]
        with jax.set_mesh(self.plan.mesh), jax.enable_x64(needs_x64 or jax.enable_x64.value):
            return jitted.trace(donated, kept, self.input_types).lower().compile(COMPILER_OPTIONS)

    def _get_compiled_state_shardings(self) -> list[NamedSharding]:
        donated, kept, _ = self.compiled.input_shardings[0]
        return [*donated, *kept]

    def _preserves_state_shardings(self) -> bool:
        out_shardings = self.compiled.output_shardings
        return all(
            entry.result_index is None
            or sharding.is_equivalent_to(out_shardings[entry.result_index], entry.value.ndim)
            for entry, sharding in zip(
                self._state, self._get_compiled_state_shardings(), strict=True
            )
        )

    def _to_state_mesh(self, sharding: NamedSharding) -> NamedSharding:
        if self.plan.is_per_rank:
            return NamedSharding(self.plan.state_mesh, sharding.spec)
        return sharding

    def find_wrong_shardings(self, values: Sequence[Any]) -> list[int]:
        """Return the indices of the state arrays whose sharding differs from `state_shardings`."""
        indices = []
        for i, (x, expected) in enumerate(zip(values, self.state_shardings, strict=True)):
            if x.sharding is not expected:
                if x.sharding.is_equivalent_to(expected, x.ndim):
                    # The next call then passes the identity test.
                    self.state_shardings[i] = x.sharding
                else:
                    indices.append(i)
        return indices

    def transfer_inputs(self, arrays: Sequence[Any]) -> list[Array]:
        return [
            self.plan.transfer_input(x, sharding, input_type.shape)
            for x, sharding, input_type in zip(
                arrays, self._input_shardings, self.input_types, strict=True
            )
        ]

    @property
    def run(self) -> ProgramFunction:
        return self._run_per_rank if self.plan.is_per_rank else self.compiled

    def _run_per_rank(self, *arguments: list[Any]) -> list[Any]:
        shardings = self.compiled.input_shardings[0]
        results = self.compiled(*jax.tree.map(meshes.reinterpret_shards, arguments, shardings))
        return list(map(meshes.reinterpret_shards, results, self._result_shardings))
