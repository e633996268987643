"""A MindSpore script for one process per device. Each rank saves its results for the tests."""

import sys

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops
from mindspore.communication.management import create_group, get_group_size, get_rank, init

ms.set_context(device_target="CPU")
init()
rank, rank_count = get_rank(), get_group_size()
rng = np.random.default_rng(0)
X, Y = rng.standard_normal((2, 23, 2, 4, 4)).astype(np.float32)
results = {}


def make_network():
    # Only rank 0 has the initial weights of the single process.
    ms.set_seed(rank)
    layers = nn.Conv2d(2, 2, 3), nn.SyncBatchNorm(2, momentum=1.0), nn.Tanh(), nn.Dense(4, 4)
    return nn.WithLossCell(nn.SequentialCell(*layers), nn.MSELoss()).set_train()


def record_training(
    name, net, optimizer, batches, get_local_shard=lambda batch: batch[rank::rank_count]
):
    step = nn.TrainOneStepCell(net, optimizer)
    for rows in batches:
        step(Tensor(get_local_shard(X[rows])), Tensor(get_local_shard(Y[rows])))
    results[name] = np.concatenate([w.asnumpy().ravel() for w in net.trainable_params()])


def make_momentum(net, learning_rate=0.1):
    return nn.Momentum(net.trainable_params(), learning_rate, 0.9)


EVEN_BATCHES = [slice(0, 8), slice(8, 16)]
ms.set_auto_parallel_context(
    parallel_mode="data_parallel", gradients_mean=True, device_num=rank_count
)
net = make_network()
record_training("mean", net, make_momentum(net), EVEN_BATCHES)
net = make_network()
record_training(
    "thor",
    net,
    nn.thor(net, 0.02, 0.03, 0.9, batch_size=8 // rank_count, frequency=1),
    EVEN_BATCHES,
)
net = nn.WithLossCell(nn.Dense(4, 4, "ones", "zeros"), nn.MSELoss())
record_training("uneven last batch", net, make_momentum(net), [*EVEN_BATCHES, slice(16, None)])

net, scales = make_network(), iter([1.0, 5.0])
scaled_loss = nn.WithLossCell(
    net.backbone_network, lambda y, label: next(scales) * (y - label).square().mean()
)
record_training("changing scale", scaled_loss, make_momentum(net), EVEN_BATCHES)
assert not list(scales)

ms.set_auto_parallel_context(gradients_mean=False)
net = make_network()
record_training("sum", net, make_momentum(net, 0.1 / rank_count), EVEN_BATCHES)

ms.set_context(mode=ms.PYNATIVE_MODE)
ms.set_auto_parallel_context(gradients_mean=True)
net = make_network()
record_training("eager", net, make_momentum(net), EVEN_BATCHES)
ms.set_context(mode=ms.GRAPH_MODE)
net = make_network()
record_training("graph", net, make_momentum(net), EVEN_BATCHES)

ms.set_seed(0)
local_values = Tensor(np.int64([rank, 2**40]))
results["gathered"] = [
    f(local_values).asnumpy() for f in (ops.AllGather(), ms.jit(ops.AllGather()))
]
results["mask"] = nn.Dropout(p=0.5).set_train()(Tensor(np.ones(64, np.float32))).asnumpy()
create_group("singleton", [rank])
results["singleton group"] = ms.jit(ops.AllReduce(group="singleton"))(local_values).asnumpy()

ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel")
for name, get_local_shard in (
    ("sharded batch", lambda b: np.split(b, rank_count)[rank]),
    ("full batch", lambda b: b),
):
    ms.set_auto_parallel_context(full_batch=name == "full batch")
    net = make_network()
    dense = net.backbone_network[3]
    dense.matmul.shard(((1, 1), (rank_count, 1)))
    record_training(name, net, make_momentum(net), EVEN_BATCHES, get_local_shard)
results["shard shape"] = dense.weight.array.addressable_shards[0].data.shape

np.savez(f"{sys.argv[1]}/{rank} of {rank_count}.npz", **results)
