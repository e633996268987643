"""A MindSpore script for three ranks. Each checks its results of every collective."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, communication, ops
from mindspore.communication import comm_func
from mindspore.mint import distributed as dist

dist.init_process_group()
rank = dist.get_rank()
X = np.arange(18, dtype=np.float32).reshape(3, 3, 2)  # X[r] is the input of rank r
COUNTS = np.array([[1, 0, 2], [2, 1, 1], [0, 3, 1]])  # rank i sends COUNTS[i, j] items to rank j


def make_input():
    return Tensor(X[rank])


def check(actual, expected):
    np.testing.assert_allclose(np.array(actual), expected, rtol=1e-6)


assert (dist.get_world_size(), communication.get_local_rank_size()) == (3, 3)
assert dist.is_initialized() and dist.is_available() and dist.get_backend() == "hccl"

x = make_input()
dist.all_reduce(x, ops.ReduceOp.AVG, async_op=True).wait()
check(x, X.mean(0))
dist.reduce(x := make_input(), 1, "max")
check(x, X.max(0) if rank == 1 else X[rank])
dist.broadcast(x := make_input(), 2)
check(x, X[2])
dist.all_gather_into_tensor(x := ops.zeros((9, 2)), make_input())
check(x, X.reshape(9, 2))
dist.all_gather(parts := [ops.zeros((r + 1, 2)) for r in range(3)], make_input()[: rank + 1])
dist.all_gather_into_tensor_uneven(x := ops.zeros((6, 2)), make_input()[: rank + 1], [1, 2, 3])
check([x, ops.concat(parts)], [np.concatenate([X[r, : r + 1] for r in range(3)])] * 2)
dist.gather(make_input(), parts := [ops.zeros((3, 2)) for _ in range(3)], 1)
check(parts, X * (rank == 1))
dist.scatter(x := ops.zeros(2), list(make_input()) if rank == 2 else None, 2)
check(x, X[2, rank])
dist.reduce_scatter(x := ops.zeros(2), list(make_input()))
dist.reduce_scatter_tensor(y := ops.zeros(2), make_input())
check([x, y], [X.sum(0)[rank]] * 2)
dist.reduce_scatter_tensor_uneven(x := ops.zeros(([2, 0, 1][rank], 2)), make_input(), [2, 0, 1])
check(x, np.split(X.sum(0), [2, 2])[rank])
dist.all_to_all_single(x := ops.zeros((3, 2)), make_input())
dist.all_to_all(parts := [ops.zeros(2) for _ in range(3)], list(make_input()))
check([x, ops.stack(parts)], [X[:, rank]] * 2)

sent = Tensor(np.repeat(10.0 * rank + np.arange(3), COUNTS[rank]), ms.float32)
received = np.repeat(10.0 * np.arange(3) + rank, COUNTS[:, rank])
check(ops.AlltoAllV()(sent, COUNTS[rank].tolist(), COUNTS[:, rank].tolist()), received)
check(ops.AlltoAllVC(transpose=True)(sent, Tensor(COUNTS.T)), received)
comm_func.all_to_all_v_c(x := ops.zeros(len(received)), sent, COUNTS.ravel().tolist())
check(x, received)
check(ops.AllGatherV()(Tensor([1.0] * rank), [0, 1, 2]), [1, 1, 1])
check(ops.ReduceScatterV()(make_input(), [1, 1, 1]), X.sum(0)[rank : rank + 1])
check(ms.jit(ops.CollectiveScatter(1))(make_input()), X[1, rank : rank + 1])
check(ms.jit(ops.CollectiveGather(0))(make_input()), X.reshape(9, 2))
check(ms.grad(ops.Reduce(0))(make_input()), np.full((3, 2), 3))
check(comm_func.all_reduce(make_input())[0], X.sum(0))
check(comm_func.all_gather_into_tensor(make_input())[0], X.reshape(9, 2))
check(comm_func.reduce_scatter_tensor(make_input())[0], X.sum(0)[rank : rank + 1])
check(comm_func.reduce(make_input(), 0), X.sum(0))
check(comm_func.scatter_tensor(make_input(), 2), X[2, rank : rank + 1])
check(comm_func.gather_into_tensor(make_input()), X.reshape(9, 2))

# Three tiles side by side receive one column from each neighbour.
neighbors = [-1, -1, rank + 1 if rank < 2 else -1, -1, -1, -1, rank - 1, -1]
exchange = ops.NeighborExchangeV2(neighbors, [0, 0, 1, 1], neighbors, [0, 0, 1, 1], "NCHW")
check(
    exchange(make_input()[None, None])[0, 0], np.hstack(X)[:, max(2 * rank - 1, 0) : 2 * rank + 3]
)

# In a ring, every rank sends before it receives.
following, preceding = (rank + 1) % 3, (rank - 1) % 3
ops.Send(7, following)(make_input())
dist.send(-make_input(), following)
dist.recv(x := ops.zeros((3, 2)), preceding)
check([x, ops.Receive(7, preceding, [3, 2], ms.float32)()], [-X[preceding], X[preceding]])
x = ops.zeros((3, 2))
batch = [dist.P2POp(dist.irecv, x, preceding), dist.P2POp(dist.isend, make_input(), following)]
dist.batch_isend_irecv(batch)[0].wait()
batch[0] = comm_func.P2POp("irecv", (3, 2), preceding, recv_dtype=ms.float32)
y = comm_func.batch_isend_irecv(batch)[0]
comm_func.send(make_input(), following)
check([x, y, comm_func.recv(x, preceding)], [X[preceding]] * 3)

dist.all_gather_object(objects := [None] * 3, {"rank": "r" * rank})
assert objects == [{"rank": ""}, {"rank": "r"}, {"rank": "rr"}]
dist.gather_object(rank, objects, 2)
assert (objects == [0, 1, 2]) == (rank == 2)
dist.broadcast_object_list(objects, 2)
dist.scatter_object_list(output := [None], "abc" if rank == 0 else None)
assert (objects, output) == ([0, 1, 2], ["abc"[rank]])
dist.send_object_list([rank], following)
dist.recv_object_list(output, preceding)
assert output == [preceding]

group = dist.new_group([0, 2])
assert dist.get_rank(group) == [0, -1, 1][rank]
if rank != 1:
    assert (dist.get_global_rank(group, 1), dist.get_group_rank(group, 2)) == (2, 1)
    assert dist.get_process_group_ranks(group) == [0, 2]
    assert communication.get_world_rank_from_group_rank(group, 1) == 2
    assert communication.get_group_rank_from_world_rank(2, group) == 1
    assert (communication.get_local_rank(group), communication.get_comm_name(group)) == (
        rank // 2,
        group,
    )
    dist.broadcast(x := make_input(), 2, group)
    check(x, X[2])
    dist.barrier(group)
ops.Barrier()()
dist.destroy_process_group()
print(f"rank {rank} passed")
