"""Collectives on Python objects. They are pickled, so the ranks must trust their network."""

import pickle
from collections.abc import MutableSequence, Sequence
from typing import Any

import numpy as np

from jaxms.ops._point_to_point import get_channel
from jaxms.parallel import groups, messages, processes, ranks
from jaxms.validation import ArgumentValidator


def _gather_pickles(value: object, group: str | None) -> list[bytes]:
    """Return the pickled `value` of each rank of `group`."""
    content, members = np.frombuffer(pickle.dumps(value), np.uint8), groups.get_group(group)
    sizes = ranks.gather_host_arrays(len(content), members)
    # A power of two, because each length compiles a collective.
    padded = np.pad(content, (0, 2 ** int(sizes.max()).bit_length() - len(content)))
    rows = ranks.gather_host_arrays(padded, members)
    return [row[:size].tobytes() for row, size in zip(rows, sizes, strict=True)]


def _broadcast_object(value: object, src: int, group: str | None) -> Any:
    index = groups.get_group_rank(group, src)
    return pickle.loads(_gather_pickles(value if _is_rank(src) else None, group)[index])


def _is_rank(rank: int) -> bool:
    return rank == processes.get_process_index()


def _fill_list(name: str, target: MutableSequence[Any] | None, values: Sequence[Any]) -> None:
    if target is None or len(target) != len(values):
        expected = f"a list of length {len(values)}"
        raise ArgumentValidator(name).make_error(ValueError, "output list", expected, target)
    target[:] = values


def all_gather_object(
    object_list: MutableSequence[Any], obj: object, group: str | None = None
) -> None:
    """Fill `object_list` with the `obj` of each rank."""
    values = list(map(pickle.loads, _gather_pickles(obj, group)))
    _fill_list("all_gather_object", object_list, values)


def gather_object(
    obj: object,
    object_gather_list: MutableSequence[Any] | None = None,
    dst: int = 0,
    group: str | None = None,
) -> None:
    """On the rank `dst`, fill `object_gather_list` with the `obj` of each rank."""
    groups.get_group_rank(group, dst)  # raises unless `dst` is a member
    pickles = _gather_pickles(obj, group)
    if _is_rank(dst):
        _fill_list("gather_object", object_gather_list, list(map(pickle.loads, pickles)))


def broadcast_object_list(
    object_list: MutableSequence[Any], src: int = 0, group: str | None = None, device: object = None
) -> None:
    """Fill `object_list` with that of the rank `src`. `device` is a hint."""
    values = _broadcast_object(list(object_list), src, group)
    if not _is_rank(src):
        _fill_list("broadcast_object_list", object_list, values)


def scatter_object_list(
    scatter_object_output_list: MutableSequence[Any],
    scatter_object_input_list: Sequence[Any] | None,
    src: int = 0,
    group: str | None = None,
) -> None:
    """Set the first output of rank i to input i of the rank `src`."""
    values = _broadcast_object(scatter_object_input_list, src, group)
    if len(values or ()) != (rank_count := groups.get_group(group).get_size()):
        raise ArgumentValidator("scatter_object_list").make_error(
            ValueError, "scatter_object_input_list", f"of length {rank_count}", values
        )
    index = groups.get_group_rank(group, processes.get_process_index())
    scatter_object_output_list[0] = values[index]


def send_object_list(
    object_list: Sequence[Any], dst: int, group: str | None = None, device: object = None
) -> None:
    """Send the objects to the rank `dst`. `device` is a hint."""
    messages.send_bytes(pickle.dumps(list(object_list)), dst, f"{get_channel(group, 0)}/objects")


def recv_object_list(
    object_list: MutableSequence[Any], src: int = 0, group: str | None = None, device: object = None
) -> int:
    """Fill `object_list` with the objects from the rank `src`, and return 0. `device` is a hint."""
    content = messages.post_receive(src, f"{get_channel(group, 0)}/objects")()
    _fill_list("recv_object_list", object_list, pickle.loads(content))
    return 0
