"""`mint.distributed`, `comm_func`, and the operators behind them."""

import pathlib

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, ops, parallel
from jaxms.mint import distributed
from tests.helpers import run_python


@pytest.mark.slow
def test_three_ranks_get_the_results_of_numpy(cpu_subprocesses):
    script = pathlib.Path(__file__).with_name("distributed_script.py")
    result = run_python("-m", "jaxms", "run", "--processes", 3, script)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(" passed") == 3


def test_rooted_collectives_over_a_mapped_axis():
    def run_collectives(x):
        operators = (
            ops.CollectiveScatter(1),
            ops.CollectiveGather(0),
            ops.Reduce(0, ops.ReduceOp.AVG),
        )
        return [operator(Tensor(x)).array for operator in operators]

    x = np.float32([[1, 2], [5, 8]])
    scattered, gathered, means = jax.vmap(run_collectives, axis_name=parallel.AXIS)(x)
    assert scattered.tolist() == [[5], [8]] and gathered[0].tolist() == [1, 2, 5, 8]
    assert means[0].tolist() == [3, 5]


def test_a_single_rank_gets_its_own_data():
    x, no_neighbors = Tensor([1.0, 2.0]), [-1] * 8
    exchange = ops.NeighborExchangeV2(no_neighbors, [1] * 4, no_neighbors, [1] * 4, "NCHW")
    ops.Barrier()()
    results = [
        ops.AllGatherV()(x, [2]),
        ops.ReduceScatterV()(x, [2]),
        ops.AlltoAllV(block_size=2)(x, [1], [1]),
        ops.AlltoAllVC()(x, [2]),
        exchange(x.reshape(1, 1, 1, 2)).ravel(),
    ]
    assert [result.tolist() for result in results] == [[1, 2]] * 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.Send(0, 1)(x), ValueError, r"\[0, 1\), but got 1"),
        (lambda x: ops.Receive(0, 0, [2], ms.float32)(), ValueError, "another rank"),
        (ms.jit(lambda x: distributed.recv(x, 1)), RuntimeError, "outside `jit`"),
        (lambda x: ops.AllGatherV()(x, [3]), ValueError, "length 3"),
        (lambda x: ops.AlltoAllV()(x, [2], [1]), ValueError, "recv_numel_list"),
        (lambda x: distributed.all_gather_into_tensor(ops.zeros(3), x), ValueError, "2 elements"),
        (lambda x: distributed.broadcast(x, 1), ValueError, "Rank 1 is not among"),
    ],
)
def test_invalid_call_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(Tensor([1.0, 2.0]))
