"""Collectives on Tensors, which write their outputs in place."""

from collections.abc import Sequence
from typing import TypeAlias

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.ops import ReduceOp, _comm_func
from jaxms.ops._comm_func import P2POp, get_split_sizes, make_handle
from jaxms.ops._point_to_point import CommHandle, receive_into, send_tensor
from jaxms.parallel import groups, processes
from jaxms.validation import ArgumentValidator

Handle: TypeAlias = CommHandle | None


def _write_outputs(name: str, outputs: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    validator = ArgumentValidator(name)
    if len(outputs) != len(values):
        raise validator.make_error(ValueError, "output", f"{len(values)} Tensors", len(outputs))
    for output, value in zip(outputs, values, strict=True):
        if (output.size, output.dtype) != (value.size, value.dtype):
            expected = f"{value.dtype} with {value.size} elements"
            raise validator.make_error(ValueError, "output", expected, (output.dtype, output.shape))
        output.copy_(value.reshape(output.shape))


def _gather_list(tensor: Tensor, sizes: Sequence[int], group: str | None) -> Sequence[Tensor]:
    return ops.AllGatherV(group)(tensor.reshape(-1), sizes).split(list(sizes))


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str | None = None, async_op: bool = False
) -> Handle:
    """Replace `tensor` with the reduction over the ranks."""
    _write_outputs("all_reduce", [tensor], [ops.AllReduce(op, group)(tensor)])
    return make_handle(async_op)


def reduce(
    tensor: Tensor,
    dst: int,
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Replace `tensor` on the rank `dst` with the reduction over the ranks."""
    result = ops.Reduce(groups.get_group_rank(group, dst), op, group)(tensor)
    # The other ranks read the result too, because the collective runs only where it is used.
    is_destination = Tensor(dst == processes.get_process_index())
    _write_outputs("reduce", [tensor], [ops.where(is_destination, result, tensor)])
    return make_handle(async_op)


def broadcast(tensor: Tensor, src: int, group: str | None = None, async_op: bool = False) -> Handle:
    """Replace `tensor` with that of the rank `src`."""
    value = _comm_func.broadcast(tensor, src, group or groups.WORLD_GROUP)
    _write_outputs("broadcast", [tensor], [value])
    return make_handle(async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Handle:
    """Fill `output_tensor` with the inputs of all ranks, concatenated or stacked."""
    _write_outputs("all_gather_into_tensor", [output_tensor], [ops.AllGather(group)(input_tensor)])
    return make_handle(async_op)


def all_gather_into_tensor_uneven(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fill `output` with the inputs of all ranks, whose lengths are `output_split_sizes`."""
    value = ops.AllGatherV(group)(input, get_split_sizes(output_split_sizes, len(output), group))
    _write_outputs("all_gather_into_tensor_uneven", [output], [value])
    return make_handle(async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Handle:
    """Fill each of `tensor_list` with the `tensor` of one rank. Their shapes may differ."""
    values = _gather_list(tensor, [x.size for x in tensor_list], group)
    _write_outputs("all_gather", tensor_list, values)
    return make_handle(async_op)


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None,
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """On the rank `dst`, fill each of `gather_list` with the `tensor` of one rank."""
    values = ops.CollectiveGather(groups.get_group_rank(group, dst), group)(tensor[None])
    if dst == processes.get_process_index():
        _write_outputs("gather", gather_list or (), values.unbind(0))
    return make_handle(async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None,
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Replace `tensor` on rank i with item i of the `scatter_list` of the rank `src`."""
    items = [tensor] * groups.get_group(group).get_size()
    if src == processes.get_process_index():
        if len(scatter_list or ()) != len(items):
            expected = f"{len(items)} Tensors"
            raise ArgumentValidator("scatter").make_error(
                ValueError, "scatter_list", expected, scatter_list
            )
        items = list(scatter_list or ())
    value = ops.CollectiveScatter(groups.get_group_rank(group, src), group)(ops.stack(items))
    _write_outputs("scatter", [tensor], [value])
    return make_handle(async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fill `output` with this rank's slice of the reduction over the ranks."""
    _write_outputs("reduce_scatter_tensor", [output], [ops.ReduceScatter(op, group)(input)])
    return make_handle(async_op)


def reduce_scatter_tensor_uneven(
    output: Tensor,
    input: Tensor,
    input_split_sizes: Sequence[int] | None = None,
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fill `output` with this rank's part of the reduction. The parts have `input_split_sizes`."""
    sizes = get_split_sizes(input_split_sizes, len(input), group)
    value = ops.ReduceScatterV(op, group)(input, sizes)
    _write_outputs("reduce_scatter_tensor_uneven", [output], [value])
    return make_handle(async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fill `output` on rank i with the reduction over the ranks of item i of `input_list`."""
    flat, sizes = ops.concat([x.reshape(-1) for x in input_list]), [x.size for x in input_list]
    return reduce_scatter_tensor_uneven(output, flat, sizes, op, group, async_op)


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Send input i to rank i, and fill output i with the Tensor from rank i."""
    values, _ = _comm_func.all_to_all_with_output_shape(
        output_tensor_list, input_tensor_list, group
    )
    _write_outputs("all_to_all", output_tensor_list, values)
    return make_handle(async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Send part i of the first axis to rank i, and fill `output` with the parts received."""
    value, _ = _comm_func.all_to_all_single_with_output_shape(
        output, input, output_split_sizes, input_split_sizes, group
    )
    _write_outputs("all_to_all_single", [output], [value])
    return make_handle(async_op)


def barrier(
    group: str | None = None, async_op: bool = False, device_ids: Sequence[int] | None = None
) -> Handle:
    """Wait until all ranks of the group have called this. `device_ids` is a hint."""
    ops.Barrier(group)()
    return make_handle(async_op)


def send(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> None:
    """Send `tensor` to the rank `dst`."""
    send_tensor(tensor, dst, group, tag)


def isend(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """Send `tensor` to the rank `dst`."""
    send_tensor(tensor, dst, group, tag)
    return CommHandle()


def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """Return a handle whose `wait` fills `tensor` with the next Tensor from the rank `src`."""
    return receive_into(tensor, src, group, tag)


def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> int:
    """Fill `tensor` with the next Tensor from the rank `src`, and return 0."""
    receive_into(tensor, src, group, tag).wait()
    return 0


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[CommHandle]:
    """Start all sends and receives, and return a list of one handle for all of them."""
    handles = []
    for item in p2p_op_list:
        if not isinstance(item.tensor, Tensor):
            raise ArgumentValidator("P2POp").make_error(
                TypeError, "tensor", "a Tensor", item.tensor
            )
        start = isend if item.is_send else irecv
        handles.append(start(item.tensor, item.peer, item.group, item.tag))

    def wait_for_all() -> None:
        for handle in handles:
            handle.wait()

    return [CommHandle(wait_for_all)]
