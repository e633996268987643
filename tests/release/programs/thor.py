import jax
import jax.numpy as jnp
import optax

from jaxms import optim


def loss_fn(params, batch):
    x, y = batch
    return jnp.mean((jnp.tanh(x @ params["hidden"] + params["bias"]) @ params["out"] - y) ** 2)


x = jax.random.normal(jax.random.key(0), (64, 8))
batch = (x, x[:, :1] * x[:, 1:2])
params = {"hidden": x[:8] / 3, "bias": jnp.zeros(8), "out": jnp.zeros((8, 1))}
tx = optim.thor(loss_fn, batch, learning_rate=optax.linear_schedule(0.02, 0, 200))


@jax.jit
def step(params, state, batch):
    loss, gradients = jax.value_and_grad(loss_fn)(params, batch)
    updates, state = tx.update(gradients, state, params, batch=batch)
    return optax.apply_updates(params, updates), state, loss


state, losses = tx.init(params), []
for _ in range(200):
    params, state, loss = step(params, state, batch)
    losses.append(loss)
print(optim.thor_treatments(loss_fn, params, batch))
