"""Ranks and groups. A rank is a process, with all of its devices."""

from jaxms.parallel import groups, messages, processes
from jaxms.parallel.groups import create_group, destroy_group

__all__ = [
    "HCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "GlobalComm",
    "create_group", "destroy_group", "get_comm_name", "get_group_rank_from_world_rank",
    "get_group_size", "get_local_rank", "get_local_rank_size", "get_process_group_ranks",
    "get_rank", "get_world_rank_from_group_rank", "init", "release",
]  # fmt: skip

# Each of these names the group of all ranks.
HCCL_WORLD_COMM_GROUP = groups.WORLD_GROUP
NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP = "nccl_world_group", "mccl_world_group"


class GlobalComm:
    """The name of the group of all ranks, and whether `init` was called."""

    WORLD_COMM_GROUP = groups.WORLD_GROUP
    INITED = False


def init(backend_name: str | None = None) -> None:
    """Connect to the other processes, if a launcher started any. Call it before creating a Tensor.

    `backend_name` is a hint: JAX selects the collective library for the devices.
    """
    processes.initialize_distributed()
    GlobalComm.INITED = True


def release() -> None:
    """A no-op: the connections close when the process exits."""


def _get_group_ranks(group: str) -> tuple[int, ...]:
    processes.initialize_distributed()
    resolved_group = groups.get_group(group)
    resolved_group.get_size()  # raises for an unknown name
    return resolved_group.get_process_indices()


def get_rank(group: str = groups.WORLD_GROUP) -> int:
    """Return the index of this process in `group`."""
    return _get_group_ranks(group).index(processes.get_process_index())


def get_group_size(group: str = groups.WORLD_GROUP) -> int:
    """Return the number of processes in `group`."""
    return len(_get_group_ranks(group))


def get_process_group_ranks(group: str = groups.WORLD_GROUP) -> list[int]:
    """Return the ranks in the whole job of the members of `group`."""
    return list(_get_group_ranks(group))


def _list_local_members(group: str) -> list[int]:
    return [rank for rank in _get_group_ranks(group) if rank in messages.list_local_processes()]


def get_local_rank(group: str = groups.WORLD_GROUP) -> int:
    """Return the index of this process among the members of `group` on its host."""
    if groups.is_world_group(group):
        return processes.get_local_process_index()
    return _list_local_members(group).index(processes.get_process_index())


def get_local_rank_size(group: str = groups.WORLD_GROUP) -> int:
    """Return the number of members of `group` on this host."""
    return len(_list_local_members(group))


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """Return the rank in the whole job of the member `group_rank_id` of `group`."""
    return groups.get_world_rank(group, group_rank_id)


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """Return the index in `group` of the rank `world_rank_id` of the whole job."""
    return groups.get_group_rank(group, world_rank_id)


def get_comm_name(group: str = groups.WORLD_GROUP) -> str:
    """Return the name of the communicator of `group`, which is the name of the group."""
    _get_group_ranks(group)  # raises for an unknown name
    return group
