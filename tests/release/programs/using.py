import numpy as np
import optax
from flax import nnx

from jaxms import nn, ops

net = nn.SequentialCell(nn.Dense(4, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.1), nn.Dense(8, 2))
optimizer = nnx.Optimizer(net.set_train(), optax.adam(0.01), wrt=nnx.Param)


@nnx.jit
def step(net, optimizer, x, y):
    loss, gradients = nnx.value_and_grad(lambda net: ops.cross_entropy(net(x), y))(net)
    optimizer.update(net, gradients)
    return loss


x = np.random.randn(64, 4).astype(np.float32)
losses = [step(net, optimizer, x, np.int32(x[:, 0] > 0)) for _ in range(50)]
