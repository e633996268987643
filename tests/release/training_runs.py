"""Small training runs whose checkpoints, written by jaxms 0.1.0, are in `checkpoints/`.

This file uses only the public API of 0.1.0. With that release installed, it writes them again:

    python tests/release/training_runs.py
"""

import pathlib
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

import jaxms as ms
from jaxms import nn, ops, optim

DIRECTORY = pathlib.Path(__file__).with_name("checkpoints")
FORMATS = ("ckpt", "safetensors", "orbax")
OPTIMIZERS = ("adam", "thor")
APPENDED_VALUES = {"epoch_num": 3, "note": "naïve"}
# With frequency=3, THOR reuses the stored inverses for two steps and then refreshes them.
SAVED_STEP_COUNT, RESUMED_STEP_COUNT = 4, 4


class Network(nn.Cell):
    """One layer of each type that THOR preconditions, and three random streams."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 2, embedding_table="XavierUniform")
        self.conv, self.batch_norm = nn.Conv2d(2, 2, 2), nn.BatchNorm2d(2)
        self.dense = nn.Dense(8, 2)
        # Never called: their random state is stored, but their masks may change between releases.
        self.dropout, self.flax_dropout = nn.Dropout(p=0.5), nnx.Dropout(0.5, rngs=make_rngs())

    def construct(self, tokens):
        x = self.batch_norm(self.conv(self.embedding(tokens).transpose(0, 3, 1, 2)))
        return self.dense((x + draw_uniform(x.shape)).reshape(-1, 8))


def make_rngs():
    rngs = nnx.Rngs(ms.get_seed())
    for _ in range(ms.get_seed()):
        rngs()
    return rngs


def draw_uniform(shape):
    return ops.uniform(shape, ms.Tensor(0.0), ms.Tensor(1.0))


def make_train_step(optimizer_name, seed):
    ms.set_seed(seed)
    network, learning_rates = Network(), np.linspace(0.05, 0.01, 8, dtype=np.float32)
    if optimizer_name == "thor":
        optimizer = nn.thor(network, learning_rates, 0.3, 0.9, batch_size=6, frequency=3)
    else:
        optimizer = nn.Adam(network.trainable_params(), learning_rates)
    return nn.TrainOneStepCell(nn.WithLossCell(network, nn.MSELoss()), optimizer).set_train()


def run_steps(train_step, step_count):
    """Return the losses of `step_count` steps on a fixed batch."""
    tokens = ms.Tensor(np.arange(24).reshape(6, 2, 2) ** 2 // 7 % 5, ms.int32)
    targets = ms.Tensor(np.sin(np.arange(12)).reshape(6, 2), ms.float32)
    return np.float32([train_step(tokens, targets) for _ in range(step_count)])


def get_parameter_values(cell):
    return {parameter.name: parameter.asnumpy() for parameter in cell.get_parameters()}


def get_checkpoint_path(optimizer_name, format):
    return DIRECTORY / f"{optimizer_name}.{format}"


def make_optax_thor(**options):
    """Return a jitted step of `optim.thor`, and its initial (params, optimizer state)."""

    def compute_loss(params, x):
        return jnp.mean(
            (jnp.tanh(x @ params["kernel"] + params["bias"]) * params["scale"] - x) ** 2
        )

    x = jnp.sin(jnp.arange(18.0) ** 2).reshape(6, 3)
    params = {"kernel": x[:3] / 2, "bias": jnp.zeros(3), "scale": jnp.ones(3)}
    transformation = optim.thor(compute_loss, x, **options)

    @jax.jit
    def update(params, state):
        gradients = jax.grad(compute_loss)(params, x)
        updates, state = transformation.update(gradients, state, params, batch=x)
        return optax.apply_updates(params, updates), state

    return update, (params, transformation.init(params))


def flatten_with_keys(tree):
    """Return the leaves by their key paths, which Orbax and Flax use as checkpoint keys."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def save_expected_values(name, **groups):
    """Save the arrays of each group under `group:key`."""
    arrays = {f"{group}:{key}": x for group, values in groups.items() for key, x in values.items()}
    np.savez_compressed(DIRECTORY / f"{name}.npz", **arrays)


def load_expected_values(name, group):
    with np.load(DIRECTORY / f"{name}.npz") as arrays:
        prefix = f"{group}:"
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def write_checkpoints():
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    for name in OPTIMIZERS:
        train_step = make_train_step(name, seed=1)
        run_steps(train_step, SAVED_STEP_COUNT)
        for format in FORMATS:
            path = get_checkpoint_path(name, format)
            ms.save_checkpoint(
                train_step, path, append_dict=APPENDED_VALUES, crc_check=True, format=format
            )
        loaded = ms.load_checkpoint(get_checkpoint_path(name, "ckpt"))
        stored = {key: np.asarray(value) for key, value in loaded.items()}
        stored |= get_parameter_values(train_step)
        losses = run_steps(train_step, RESUMED_STEP_COUNT)
        outputs = {"losses": losses, "uniform": draw_uniform((4,)).asnumpy()}
        save_expected_values(
            name, stored=stored, final=get_parameter_values(train_step), outputs=outputs
        )
    for marker in DIRECTORY.rglob("commit_success.txt"):  # its text is an absolute path
        marker.write_text("")

    update, state = make_optax_thor()
    history = [state := update(*state) for _ in range(SAVED_STEP_COUNT + RESUMED_STEP_COUNT)]
    stored, final = map(flatten_with_keys, (history[SAVED_STEP_COUNT - 1], history[-1]))
    save_expected_values("optax_thor", stored=stored, final=final)


if __name__ == "__main__":
    write_checkpoints()
