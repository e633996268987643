"""Sending a Tensor to one other process. This runs on the host, and has no gradient."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.ops._collectives import Collective
from jaxms.ops._creation import zeros
from jaxms.parallel import groups, messages

__all__ = ["Barrier", "Receive", "Send"]


class CommHandle:
    """The result of an asynchronous call. `handle` completes a receive; the others are complete."""

    def __init__(self, handle: Callable[[], object] | None = None, exec_sync: bool = False) -> None:
        self.handle, self.exec_sync = handle, exec_sync

    def wait(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            handle()


def _check_not_traced(name: str) -> None:
    if not state.is_eager():
        raise RuntimeError(
            f"For '{name}', the call must be outside `jit`, GRAPH_MODE and JAX's transforms, "
            "because it communicates on the host."
        )


def get_channel(group: Hashable, tag: int) -> str:
    return f"{groups.get_group(group).members}/{tag}"


def send_tensor(tensor: Tensor, destination: int, group: Hashable, tag: int) -> None:
    """Send to the process `destination`, without waiting for it."""
    _check_not_traced("Send")
    messages.send_bytes(tensor.asnumpy().tobytes(), destination, get_channel(group, tag))


def receive_into(tensor: Tensor, source: int, group: Hashable, tag: int) -> CommHandle:
    """Return a handle whose `wait` writes the next message from the process `source`."""
    _check_not_traced("Receive")
    wait_for_message = messages.post_receive(source, get_channel(group, tag))

    def write_message() -> None:
        content = wait_for_message()
        if len(content) != tensor.nbytes:
            raise ValueError(
                f"For 'Receive', rank {source} sent {len(content)} bytes, but a {tensor.dtype} "
                f"Tensor of shape {tensor.shape} has {tensor.nbytes}."
            )
        tensor.copy_(Tensor(np.frombuffer(content, tensor.dtype.dtype).reshape(tensor.shape)))

    return CommHandle(write_message)


class Barrier(Collective):
    """Waits until all processes of the group have called it."""

    def __call__(self) -> Tensor:
        if not state.is_eager():
            return zeros(1)  # The ranks of a compiled program synchronize at its collectives.
        messages.wait_for_processes(groups.get_group(self.group).get_process_indices())
        return zeros(1)


class Send(Collective):
    """Sends a Tensor to the Receive with the same `sr_tag`. `group_back` is a hint."""

    def __init__(
        self,
        sr_tag: int,
        dest_rank: int,
        group: Hashable = groups.WORLD_GROUP,
        group_back: Hashable = groups.WORLD_GROUP,
    ) -> None:
        self.sr_tag, self.group = self._validator.check_int("sr_tag", sr_tag), group
        self.dest_rank = self._validator.check_int("dest_rank", dest_rank, 0)

    def __call__(self, input_x: Tensor) -> Tensor:
        destination = groups.get_world_rank(self.group, self.dest_rank)
        send_tensor(input_x, destination, self.group, self.sr_tag)
        return input_x


class Receive(Collective):
    """Waits for the Tensor of the Send with the same `sr_tag`. `group_back` is a hint."""

    def __init__(
        self,
        sr_tag: int,
        src_rank: int,
        shape: Sequence[int],
        dtype: dtypes.Type,
        group: Hashable = groups.WORLD_GROUP,
        group_back: Hashable = groups.WORLD_GROUP,
    ) -> None:
        self.sr_tag, self.group = self._validator.check_int("sr_tag", sr_tag), group
        self.src_rank = self._validator.check_int("src_rank", src_rank, 0)
        self.shape, self.dtype = tuple(shape), dtype

    def __call__(self, *dependencies: Tensor) -> Tensor:
        tensor = zeros(self.shape, self.dtype)
        source = groups.get_world_rank(self.group, self.src_rank)
        receive_into(tensor, source, self.group, self.sr_tag).wait()
        return tensor
