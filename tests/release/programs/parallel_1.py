import numpy as np

import jaxms as ms
from jaxms import nn

ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True)
net = nn.WithLossCell(nn.Dense(4, 1), nn.MSELoss())
step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.5))
x = ms.Tensor(np.random.randn(30, 4), ms.float32)
losses = [step(x, x[:, :1]) for _ in range(30)]
