import jax.numpy as jnp
import numpy as np

from jaxms import optim, parallel


def loss_fn(params, batch):
    return jnp.mean((batch[0] @ params - batch[1]) ** 2)


x = np.random.randn(30, 4).astype(np.float32)
params, batch = jnp.zeros((4, 1)), (x, x[:, :1])
tx = optim.thor(loss_fn, batch, 0.05, axis_name=parallel.AXIS)
step, state, losses = parallel.data_parallel(loss_fn, tx), tx.init(params), []
for _ in range(20):
    params, state, loss = step(params, state, batch)
    losses.append(loss)
