"""Ranks, and the dispatch of collectives by calling context.

| Context | The ranks are |
|---|---|
| Under `pmap` or `shard_map`, over an axis named AXIS | The devices along it |
| In one process, or in a global program, which spans all processes | There is only one |
| In any other compiled program | The processes. The program is traced again, with AXIS bound |
| Eagerly | The processes. The collective runs as a separate program |
"""

import dataclasses
import enum
import functools
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from jaxms.functional import collectives
from jaxms.parallel import config, meshes, messages, processes

AXIS = "ranks"


class TraceScope(enum.Enum):
    """Whether the program being traced has one process's values, or arrays that span all."""

    LOCAL = enum.auto()
    GLOBAL = enum.auto()


trace_scope: ContextVar[TraceScope | None] = ContextVar("jaxms_trace_scope", default=None)


class RankAxisRequired(BaseException):
    """The program being traced has a collective. User code's `except Exception` must not see it."""


@dataclasses.dataclass(frozen=True)
class Group:
    """A set of ranks along a named axis.

    Attributes:
        members: The sorted ranks, a partition of the axis into tuples of ranks, or None for all.
    """

    members: tuple[Any, ...] | None = None
    axis_name: Hashable = AXIS

    def get_axis_index_groups(self, axis_size: int) -> tuple[tuple[int, ...], ...] | None:
        """Complete `members` to a partition of the axis into equal groups, which XLA requires."""
        if self.members is None or isinstance(self.members[0], tuple):
            return self.members
        size = len(self.members)
        if axis_size % size:
            raise ValueError(
                f"In compiled code, the size of a group must divide the rank count {axis_size}, "
                f"but the group has the ranks {self.members}."
            )
        other_ranks = [rank for rank in range(axis_size) if rank not in self.members]
        other_groups = [tuple(other_ranks[i : i + size]) for i in range(0, len(other_ranks), size)]
        return tuple(sorted([self.members, *other_groups]))

    def get_process_indices(self) -> tuple[int, ...]:
        """Return the processes in the calling process's group."""
        if self.members is None:
            return tuple(range(processes.get_process_count()))
        groups = self.members if isinstance(self.members[0], tuple) else (self.members,)
        return next(group for group in groups if processes.get_process_index() in group)

    def get_size(self) -> int:
        """Return the number of ranks in the group, in the calling context."""
        if axis_size := get_bound_axis_size(self.axis_name):
            groups = self.get_axis_index_groups(axis_size)
            return axis_size if groups is None else len(groups[0])
        if self.axis_name != AXIS:
            raise ValueError(
                f"{self.axis_name!r} is neither a group from `create_group` nor an axis of `pmap`."
            )
        return 1 if trace_scope.get() is TraceScope.GLOBAL else len(self.get_process_indices())


def get_bound_axis_size(axis_name: Hashable = AXIS) -> int:
    """Return the size of a named axis, or 0 if no enclosing transform binds it."""
    try:
        return lax.axis_size(axis_name)
    except NameError:
        return 0


def get_rank_axis_name() -> str | None:
    """Return AXIS if there are several ranks, otherwise None. The caller must be compiled."""
    if Group().get_size() == 1:
        return None
    if not get_bound_axis_size():
        _raise_unbound_axis()
    return AXIS


def _raise_unbound_axis() -> NoReturn:
    if trace_scope.get() is TraceScope.LOCAL:
        raise RankAxisRequired
    raise RuntimeError(
        "Processes cannot communicate inside a JAX or Flax transform that has no axis over them. "
        f"Compile with jaxms.jit, or use jax.pmap with axis_name={AXIS!r}."
    )


def fold_in_rank(key: Array) -> Array:
    """Derive a different key on each rank from a key that all ranks share."""
    if get_bound_axis_size():
        return jax.random.fold_in(key, lax.axis_index(AXIS))
    if Group().get_size() == 1:
        return key
    return jax.random.fold_in(key, processes.get_process_index())


def require_global_program(reason: str) -> None:
    """Raise if a partitioned mode spans several processes, and the caller is not compiled."""
    if (
        config.active_config.is_partitioned
        and processes.get_process_count() > 1
        and trace_scope.get() is not TraceScope.GLOBAL
    ):
        raise RuntimeError(
            f"{reason}, and {config.active_config.parallel_mode} spans several processes only in "
            "compiled code. Use TrainOneStepCell, Model or `jit` around the entire step."
        )


@functools.cache
def bind_collective(operation: Callable[..., Any], group: Group) -> Callable[..., Any]:
    """Bind the `axis_name` and `groups` parameters of `operation` to `group`.

    The result takes arrays by position, and static arguments by keyword. Its `group` attribute
    tells the tape that it may communicate.
    """

    @functools.wraps(operation)
    def run_collective(*arrays: Array, **static_arguments: Any) -> Any:
        if axis_size := get_bound_axis_size(group.axis_name):
            groups = group.get_axis_index_groups(axis_size)
            return operation(*arrays, axis_name=group.axis_name, groups=groups, **static_arguments)
        if group.get_size() == 1:
            function = functools.partial(operation, axis_name=AXIS, **static_arguments)
            results = jax.vmap(function, axis_name=AXIS)(*(x[None] for x in arrays))
            return jax.tree.map(lambda y: y[0], results)
        if trace_scope.get() is TraceScope.LOCAL:
            raise RankAxisRequired
        members = group.get_process_indices()
        return _get_eager_collective(operation, members, tuple(static_arguments.items()))(*arrays)

    run_collective.group = group  # type: ignore[attr-defined]
    return run_collective


@functools.cache
def _wait_for_first_use(members: tuple[int, ...]) -> None:
    """Gloo fails if the members of a new group reach its first collective 30 seconds apart."""
    if len(members) < processes.get_process_count():
        messages.wait_for_processes(members)


@functools.cache
def _get_eager_collective(
    operation: Callable[..., Any],
    members: tuple[int, ...],
    static_arguments: tuple[tuple[str, Any], ...],
) -> Callable[..., Any]:
    function = functools.partial(operation, axis_name=AXIS, **dict(static_arguments))
    _wait_for_first_use(members)

    def compute_vjp(arrays: Any, cotangents: Any) -> Any:
        return jax.vjp(function, *arrays)[1](cotangents)

    forward, backward = (_compile_for_processes(f, members) for f in (function, compute_vjp))
    differentiable = jax.custom_vjp(forward)
    differentiable.defvjp(lambda *arrays: (forward(*arrays), arrays), backward)
    return differentiable


def _compile_for_processes(
    function: Callable[..., Any], members: Sequence[int]
) -> Callable[..., Any]:
    """Compile `function` to run on the local values of each of `members`, with AXIS bound."""
    mesh = Mesh(meshes.make_device_grid(members, 1)[:, 0], (AXIS,))
    program, device = jax.jit(map_over_ranks(function, mesh)), jax.local_devices()[0]

    def transfer_input(x: Any) -> Array:
        if isinstance(x, jax.core.Tracer):
            _raise_unbound_axis()
        return meshes.reinterpret_shards(jax.device_put(x, device), meshes.make_sharding(mesh))

    def run_program(*arguments: Any) -> Any:
        results = program(*jax.tree.map(transfer_input, arguments))
        shards = jax.tree.map(lambda y: y.addressable_data(0), results)
        # A copy through the host is uncommitted, so it combines with arrays on any device.
        return shards if jax.local_device_count() == 1 else jax.device_put(jax.device_get(shards))

    return run_program


def map_over_ranks(function: Callable[..., Any], mesh: Mesh) -> Callable[..., Any]:
    """Bind AXIS. The ranks' differing values are declared replicated, which is not checked."""
    manual_axes = {axis for axis in mesh.axis_names if axis == AXIS or mesh.shape[axis] == 1}
    return jax.shard_map(
        function,
        mesh=mesh,
        in_specs=jax.P(),
        out_specs=jax.P(),
        axis_names=manual_axes,
        check_vma=False,
    )


def broadcast_from_rank_zero(values: Sequence[Any]) -> list[np.ndarray]:
    """Return rank 0's `values`. They are sent as bytes, which preserves every dtype exactly."""
    arrays = [np.asarray(value) for value in values]
    if processes.get_process_count() == 1 or not arrays:
        return arrays
    buffers = multihost_utils.broadcast_one_to_all([x.reshape(-1).view(np.uint8) for x in arrays])
    return [
        np.asarray(buffer, np.uint8).view(x.dtype).reshape(x.shape)
        for buffer, x in zip(buffers, arrays, strict=True)
    ]


def gather_host_arrays(value: Any, group: Group | None = None) -> np.ndarray:
    """Return the processes' values, which have one shape and dtype, stacked in rank order."""
    array, members = np.asarray(value), (group or Group()).get_process_indices()
    if len(members) == 1:
        return array[None]
    gather = _get_eager_collective(collectives.all_gather, members, ())
    buffer = np.asarray(gather(np.ascontiguousarray(array).reshape(-1).view(np.uint8)))
    return buffer.view(array.dtype).reshape(len(members), *array.shape)


def gather_from_training_ranks(value: float | bool) -> np.ndarray:
    """Return the values of the ranks that train together: in STAND_ALONE mode, only this one."""
    if config.active_config.parallel_mode == config.ParallelMode.STAND_ALONE:
        return np.array([value])
    return gather_host_arrays(value)
