"""Messages between two processes, through the key-value store of the job's coordinator.

A send never blocks, so any order of sends and receives that matches is free of deadlock.
"""

import collections
import functools
import socket
from collections.abc import Callable, Hashable, Sequence

from jaxms.parallel import processes

_CHUNK_BYTES = 2**26
_TIMEOUT_MILLISECONDS = 24 * 3600 * 1000
_message_counts: collections.Counter[tuple[Hashable, ...]] = collections.Counter()


def _make_next_key(direction: str, source: int, destination: int, channel: str) -> str:
    peer = destination if direction == "send" else source
    if source == destination or not 0 <= peer < processes.get_process_count():
        raise ValueError(
            f"The peer of a {direction} must be another rank in "
            f"[0, {processes.get_process_count()}), but got {peer}."
        )
    _message_counts[direction, peer, channel] += 1
    return f"jaxms/{channel}/{source}-{destination}/{_message_counts[direction, peer, channel]}"


def send_bytes(content: bytes, destination: int, channel: str) -> None:
    """Queue `content` for the process `destination`. Each channel delivers in order."""
    key = _make_next_key("send", processes.get_process_index(), destination, channel)
    client, starts = processes.get_coordinator_client(), range(0, len(content), _CHUNK_BYTES)
    for index, start in enumerate(starts):
        client.key_value_set_bytes(f"{key}/{index}", content[start : start + _CHUNK_BYTES])
    client.key_value_set(f"{key}/count", str(len(starts)))


def post_receive(source: int, channel: str) -> Callable[[], bytes]:
    """Reserve the next message from `source`, and return a function that waits for it."""
    key = _make_next_key("receive", source, processes.get_process_index(), channel)

    def wait_for_message() -> bytes:
        client = processes.get_coordinator_client()
        chunk_count = int(client.blocking_key_value_get(f"{key}/count", _TIMEOUT_MILLISECONDS))
        content = b"".join(
            client.blocking_key_value_get_bytes(f"{key}/{index}", _TIMEOUT_MILLISECONDS)
            for index in range(chunk_count)
        )
        client.key_value_delete(key)
        return content

    return wait_for_message


def wait_for_processes(members: Sequence[int]) -> None:
    """Return when each of `members` has called this."""
    if len(members) > 1:
        _message_counts["barrier", *members] += 1
        name = f"jaxms/barrier/{list(members)}/{_message_counts['barrier', *members]}"
        client = processes.get_coordinator_client()
        client.wait_at_barrier(name, _TIMEOUT_MILLISECONDS, list(members))


@functools.cache
def list_local_processes() -> tuple[int, ...]:
    """Return the processes on this host."""
    if processes.get_process_count() == 1:
        return (0,)
    read_value = processes.get_coordinator_client().blocking_key_value_get
    return tuple(
        index
        for index in range(processes.get_process_count())
        if read_value(f"jaxms/host/{index}", _TIMEOUT_MILLISECONDS) == socket.gethostname()
    )
