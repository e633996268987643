"""Connecting the ranks, and querying their groups."""

import datetime
import os
from collections.abc import Sequence

from jaxms import communication
from jaxms.communication import GlobalComm
from jaxms.parallel import groups, processes
from jaxms.validation import ArgumentValidator

# The group that `new_group` returns to a rank that is not in it.
_NON_MEMBER_GROUP = ""


def is_available() -> bool:
    """Return True: every JAX backend has collectives."""
    return True


def is_initialized() -> bool:
    """Return whether `init_process_group` or `communication.init` was called."""
    return GlobalComm.INITED


def init_process_group(
    backend: str = "hccl",
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: object = None,
    group_name: str = "",
    pg_options: object = None,
    device_id: int | None = None,
) -> None:
    """Connect the ranks of a launcher or, with `init_method` "tcp://host:port", `world_size` ranks.

    `backend`, `timeout`, `pg_options` and `device_id` are hints. `store` and `group_name` must
    have their defaults.
    """
    validator = ArgumentValidator("init_process_group")
    validator.check_supported("store", store, None)
    validator.check_supported("group_name", group_name, "")
    if init_method not in (None, "env://"):
        if not str(init_method).startswith("tcp://"):
            raise validator.make_error(ValueError, "init_method", "'tcp://host:port'", init_method)
        os.environ.update(
            JAX_COORDINATOR_ADDRESS=str(init_method).removeprefix("tcp://"),
            RANK_SIZE=str(validator.check_int("world_size", world_size, 1)),
            RANK_ID=str(validator.check_int("rank", rank, 0)),
        )
    communication.init()
    if world_size not in (-1, rank_count := processes.get_process_count()):
        raise validator.make_error(ValueError, "world_size", f"-1 or {rank_count}", world_size)


def destroy_process_group(group: str | None = None) -> None:
    """Unregister a group, or all. The connections stay open until the process exits."""
    if groups.is_world_group(group):
        groups.destroy_all_groups()
        GlobalComm.INITED = False
    else:
        groups.destroy_group(str(group))


def get_rank(group: str | None = None) -> int:
    """Return the index of this process in `group`, or -1 if it is not a member."""
    return -1 if group == _NON_MEMBER_GROUP else communication.get_rank(group or groups.WORLD_GROUP)


def get_world_size(group: str | None = None) -> int:
    """Return the number of processes in `group`, or -1 if this one is not a member."""
    return -1 if group == _NON_MEMBER_GROUP else len(get_process_group_ranks(group))


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: datetime.timedelta | None = None,
    backend: str | None = None,
    pg_options: object = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
) -> str:
    """Return the name of a group of `ranks`; "" on the other ranks. The other options are hints."""
    if ranks is None:
        return groups.WORLD_GROUP
    if processes.get_process_index() not in ranks:
        return _NON_MEMBER_GROUP
    name = "_".join(map(str, [backend or "hccl", *sorted(ranks)]))
    groups.create_group(name, ranks)
    return name


def get_backend(group: str | None = None) -> str:
    """Return the `backend` that was given for `group`. JAX selects the actual library."""
    return "mccl" if group is not None and group.startswith("mccl") else "hccl"


def get_global_rank(group: str | None, group_rank: int) -> int:
    """Return the rank in the whole job of the member `group_rank` of `group`."""
    return groups.get_world_rank(group, group_rank)


def get_group_rank(group: str | None, global_rank: int) -> int:
    """Return the index in `group` of the rank `global_rank` of the whole job."""
    return groups.get_group_rank(group, global_rank)


def get_process_group_ranks(group: str | None = None) -> list[int]:
    """Return the ranks in the whole job of the members of `group`."""
    return communication.get_process_group_ranks(group or groups.WORLD_GROUP)
