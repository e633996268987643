"""Named groups of ranks."""

from collections.abc import Hashable, Sequence

from jaxms.parallel import processes
from jaxms.parallel.ranks import Group

WORLD_GROUP = "hccl_world_group"
_WORLD_NAMES = (WORLD_GROUP, "world_group", "nccl_world_group", "mccl_world_group", None)
_groups_by_name: dict[Hashable, Group] = {}


def is_world_group(name: Hashable) -> bool:
    return name in _WORLD_NAMES


def get_group(name: Hashable) -> Group:
    """Return the group called `name`. An unknown name refers to an axis of `pmap`."""
    return Group() if name in _WORLD_NAMES else _groups_by_name.get(name) or Group(axis_name=name)


def create_group(group: str, rank_ids: Sequence[int], options: object = None) -> None:
    """Register a group of ranks for use in collectives.

    Args:
        group: The name of the group.
        rank_ids: Its distinct ranks, which include the calling one.
        options: A hint for MindSpore's communication libraries, such as a buffer size.
    """
    members = tuple(sorted(rank_ids))
    rank, rank_count = processes.get_process_index(), processes.get_process_count()
    if rank not in members or len(set(members) & set(range(rank_count))) < len(members):
        raise ValueError(
            f"For 'create_group', 'rank_ids' must be distinct, be in [0, {rank_count}) and include "
            f"this rank, {rank}, but got {rank_ids}."
        )
    if (
        group in _WORLD_NAMES
        or _groups_by_name.setdefault(group, Group(members)).members != members
    ):
        raise ValueError(f"For 'create_group', a different group named {group!r} already exists.")


def destroy_group(group: str) -> None:
    """Unregister the group named `group`, if it exists."""
    _groups_by_name.pop(group, None)


def destroy_all_groups() -> None:
    _groups_by_name.clear()


def list_members(group: Hashable) -> Sequence[int]:
    """Return the ranks of `group`: the indices along its axis under `pmap`, else the processes."""
    resolved_group = get_group(group)
    size = resolved_group.get_size()  # raises for an unknown name
    return range(size) if resolved_group.members is None else resolved_group.get_process_indices()


def get_world_rank(group: Hashable, group_rank: int) -> int:
    """Return the rank in the whole job of the member `group_rank` of `group`."""
    members = list_members(group)
    if not 0 <= group_rank < len(members):
        raise ValueError(
            f"A rank in {group!r} must be in [0, {len(members)}), but got {group_rank}."
        )
    return members[group_rank]


def get_group_rank(group: Hashable, world_rank: int) -> int:
    """Return the index in `group` of the rank `world_rank` of the whole job."""
    members = list_members(group)
    if world_rank not in members:
        raise ValueError(f"Rank {world_rank} is not among the ranks of {group!r}, {list(members)}.")
    return members.index(world_rank)
