"""PyTorch's `distributed`: collectives that write their results into Tensors and lists.

A group is a name, and None is the group of all ranks. `src`, `dst` and `peer` are ranks of the
whole job. With `async_op`, a call returns a handle.
"""

from jaxms.mint.distributed._collectives import (
    all_gather,
    all_gather_into_tensor,
    all_gather_into_tensor_uneven,
    all_reduce,
    all_to_all,
    all_to_all_single,
    barrier,
    batch_isend_irecv,
    broadcast,
    gather,
    irecv,
    isend,
    recv,
    reduce,
    reduce_scatter,
    reduce_scatter_tensor,
    reduce_scatter_tensor_uneven,
    scatter,
    send,
)
from jaxms.mint.distributed._groups import (
    destroy_process_group,
    get_backend,
    get_global_rank,
    get_group_rank,
    get_process_group_ranks,
    get_rank,
    get_world_size,
    init_process_group,
    is_available,
    is_initialized,
    new_group,
)
from jaxms.mint.distributed._objects import (
    all_gather_object,
    broadcast_object_list,
    gather_object,
    recv_object_list,
    scatter_object_list,
    send_object_list,
)
from jaxms.ops._collectives import ReduceOp
from jaxms.ops._comm_func import P2POp
