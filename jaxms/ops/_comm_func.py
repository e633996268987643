"""`communication.comm_func`: collectives as functions that return new Tensors.

`src`, `dst` and `peer` are ranks of the whole job. With `async_op`, a call also returns a handle.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.ops._arrays import concat
from jaxms.ops._collectives import (
    AllGather,
    AllReduce,
    Broadcast,
    CollectiveGather,
    CollectiveScatter,
    Reduce,
    ReduceOp,
    ReduceScatter,
)
from jaxms.ops._creation import zeros
from jaxms.ops._point_to_point import Barrier, CommHandle, receive_into, send_tensor
from jaxms.ops._uneven_collectives import AlltoAllV, AlltoAllVC
from jaxms.parallel.groups import WORLD_GROUP, get_group, get_group_rank
from jaxms.typing import Shape
from jaxms.validation import ArgumentValidator

Result: TypeAlias = tuple[Tensor, CommHandle | None]


def make_handle(async_op: bool) -> CommHandle | None:
    """Return the handle of a collective. JAX's own dispatch is already asynchronous."""
    return CommHandle() if async_op else None


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = WORLD_GROUP, async_op: bool = False
) -> Result:
    """Return the reduction over the ranks."""
    return AllReduce(op, group)(tensor), make_handle(async_op)


def all_gather_into_tensor(
    tensor: Tensor, group: str = WORLD_GROUP, async_op: bool = False
) -> Result:
    """Return the tensors of all ranks, concatenated along the first axis."""
    return AllGather(group)(tensor), make_handle(async_op)


def reduce_scatter_tensor(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = WORLD_GROUP, async_op: bool = False
) -> Result:
    """Return this rank's slice, along the first axis, of the reduction over the ranks."""
    return ReduceScatter(op, group)(tensor), make_handle(async_op)


def reduce(tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: str = WORLD_GROUP) -> Tensor:
    """Return the reduction over the ranks, on `dst` and also on the others."""
    return Reduce(get_group_rank(group, dst), op, group)(tensor)


def broadcast(tensor: Tensor, src: int = 0, group: str = WORLD_GROUP) -> Tensor:
    """Return the tensor of `src`."""
    return Broadcast(get_group_rank(group, src), group)((tensor,))[0]


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = WORLD_GROUP) -> Tensor:
    """Return this rank's slice, along the first axis, of the tensor of `src`."""
    return CollectiveScatter(get_group_rank(group, src), group)(tensor)


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = WORLD_GROUP) -> Tensor:
    """Return the tensors of all ranks concatenated, on `dst` and also on the others."""
    return CollectiveGather(get_group_rank(group, dst), group)(tensor)


def barrier(group: str = WORLD_GROUP) -> None:
    """Wait until all ranks of the group have called this."""
    Barrier(group)()


def isend(tensor: Tensor, dst: int = 0, group: str = WORLD_GROUP, tag: int = 0) -> CommHandle:
    """Send `tensor` to `dst`."""
    send_tensor(tensor, dst, group, tag)
    return CommHandle()


def send(tensor: Tensor, dst: int = 0, group: str = WORLD_GROUP, tag: int = 0) -> None:
    """Send `tensor` to `dst`."""
    send_tensor(tensor, dst, group, tag)


def irecv(
    tensor: Tensor, src: int = 0, group: str = WORLD_GROUP, tag: int = 0
) -> tuple[Tensor, CommHandle]:
    """Return a Tensor like `tensor`, and the handle whose `wait` fills it with that of `src`."""
    output = zeros(tensor.shape, tensor.dtype)
    return output, receive_into(output, src, group, tag)


def recv(tensor: Tensor, src: int = 0, group: str = WORLD_GROUP, tag: int = 0) -> Tensor:
    """Return the next Tensor from `src`, which has the shape and dtype of `tensor`."""
    output, handle = irecv(tensor, src, group, tag)
    handle.wait()
    return output


@dataclasses.dataclass
class P2POp:
    """An item of `batch_isend_irecv`. `op` is `isend` or `irecv`, or the name of one.

    For a receive, `tensor` may be a shape, with the dtype `recv_dtype`.
    """

    op: str | Callable[..., object]
    tensor: Tensor | Shape
    peer: int
    group: str | None = None
    tag: int = 0
    recv_dtype: dtypes.Type | None = None

    def __post_init__(self) -> None:
        name = getattr(self.op, "__name__", self.op)
        self.is_send = (
            ArgumentValidator(self).check_choice("op", name, ("isend", "irecv")) == "isend"
        )
        if not isinstance(self.tensor, Tensor) and (self.is_send or self.recv_dtype is None):
            expected = "a Tensor, or for 'irecv' a shape with 'recv_dtype'"
            raise ArgumentValidator(self).make_error(TypeError, "tensor", expected, self.tensor)


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    """Run all sends and receives. Return the Tensor of each receive, and a zero for each send."""
    outputs, handles = [], []
    for item in p2p_op_list:
        tensor, arguments = item.tensor, (item.peer, item.group or WORLD_GROUP, item.tag)
        tensor = tensor if isinstance(tensor, Tensor) else zeros(tensor, item.recv_dtype)
        if item.is_send:
            output, handle = zeros((), tensor.dtype), isend(tensor, *arguments)
        else:
            output, handle = irecv(tensor, *arguments)
        outputs.append(output)
        handles.append(handle)
    for handle in handles:
        handle.wait()
    return tuple(outputs)


def _get_shape(value: Tensor | Shape) -> Shape:
    return value.shape if isinstance(value, Tensor) else tuple(value)


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Tensor | Shape],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> tuple[tuple[Tensor, ...], CommHandle | None]:
    """Send input i to rank i, and return the Tensors received, which have the given shapes."""
    shapes = list(map(_get_shape, output_shape_list))
    counts = [x.size for x in input_tensor_list], list(map(math.prod, shapes))
    received = AlltoAllV(group)(concat([x.reshape(-1) for x in input_tensor_list]), *counts)
    parts = zip(received.split(counts[1]), shapes, strict=True)
    return tuple(part.reshape(shape) for part, shape in parts), make_handle(async_op)


def get_split_sizes(sizes: Sequence[int] | None, length: int, group: str | None) -> Sequence[int]:
    """Return `sizes`, or if there are none, an even split of `length` over the ranks."""
    rank_count = get_group(group).get_size()
    if not sizes and length % rank_count:
        raise ValueError(
            f"Without split sizes, the length {length} must be divisible by the {rank_count} ranks."
        )
    return sizes or [length // rank_count] * rank_count


def all_to_all_single_with_output_shape(
    output_shape: Tensor | Shape,
    tensor: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Result:
    """Send part i of the first axis to rank i, and return the parts received, concatenated."""
    shape = _get_shape(output_shape)
    send_counts, receive_counts = (
        [size * math.prod(full_shape[1:]) for size in get_split_sizes(sizes, full_shape[0], group)]
        for sizes, full_shape in ((input_split_sizes, tensor.shape), (output_split_sizes, shape))
    )
    received = AlltoAllV(group)(tensor.reshape(-1), send_counts, receive_counts)
    return received.reshape(shape), make_handle(async_op)


def all_to_all_v_c(
    output: Tensor,
    input: Tensor,
    send_count_matrix: Sequence[int],
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Fill `output`. Rank i sends `send_count_matrix[i * rank_count + j]` rows to rank j."""
    received = AlltoAllVC(group)(input, send_count_matrix)
    output.copy_(received.reshape(output.shape))
    return make_handle(async_op)
