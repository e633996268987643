import numpy as np

import jaxms as ms
from jaxms import nn

ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", device_num=8)
net = nn.SequentialCell(nn.Dense(4, 64), nn.ReLU(), nn.Dense(64, 4))
net[0].matmul.shard(((2, 1), (4, 1)))  # the batch in 2 slices, the hidden units in 4
net[2].matmul.shard(((2, 4), (1, 4)))
step = nn.TrainOneStepCell(
    nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.02)
)
x = ms.Tensor(np.random.randn(32, 4), ms.float32)
print(ms.describe_sharding(step, x, x))
losses = [step(x, x) for _ in range(50)]
