"""The shardings of a tape's inputs under data parallelism. XLA propagates them to its results."""

import weakref
from collections.abc import Sequence
from typing import Any

import jax
from jax import NamedSharding

from jaxms.parallel import meshes
from jaxms.parallel.plans import Plan

ShardingConstraints = tuple[tuple[int, NamedSharding], ...]
"""The inputs, by position, that a program shards itself because their shards are unequal."""


class Placement:
    """Shards the arrays of the current batch over a process's devices, and replicates the rest."""

    def __init__(self) -> None:
        self._batch: weakref.WeakValueDictionary[int, jax.Array] = weakref.WeakValueDictionary()
        self._batch_shardings: dict[int, NamedSharding] = {}
        self._batch_plan: Plan | None = None
        # By the id of the original, so that a frozen weight is transferred once.
        self._replicas: dict[int, jax.Array] = {}

    def set_batch(self, plan: Plan, arrays: Sequence[jax.Array]) -> None:
        self._batch = weakref.WeakValueDictionary({id(x): x for x in arrays})
        self._batch_plan = plan
        input_types = plan.get_input_types(arrays)
        self._batch_shardings = {
            id(x): input_type.sharding for x, input_type in zip(arrays, input_types, strict=True)
        }

    def transfer_inputs(self, plan: Plan, inputs: list[Any]) -> ShardingConstraints:
        """Replace each array in `inputs` by one on the plan's mesh."""
        constraints = []
        for position, x in enumerate(inputs):
            if not isinstance(x, jax.Array):
                continue
            if id(x) in self._batch and plan is self._batch_plan:
                inputs[position] = jax.device_put(x, self._batch_shardings[id(x)])
                if plan.is_uneven_batch(x):
                    constraints.append((position, plan.batch_sharding))
            elif not plan.is_on_state_mesh(x):
                inputs[position] = self._get_replica(plan, x)
        return tuple(constraints)

    def _get_replica(self, plan: Plan, x: jax.Array) -> jax.Array:
        replica = self._replicas.get(id(x))
        if replica is None:
            weakref.finalize(x, self._replicas.pop, id(x), None)
        if replica is None or not plan.is_on_state_mesh(replica) or replica.is_deleted():
            replica = jax.device_put(x, meshes.make_sharding(plan.state_mesh))
            self._replicas[id(x)] = replica
        return replica
