"""The training tasks, all but one sized for two cores. Every optimizer runs this same model code.

Data: Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; Debian's dataset-fashion-mnist) and the King
James Bible (public domain; Debian's bible-kjv).
"""

import functools
import math
import pathlib
import subprocess
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import functional as F
from jaxms.formats.idx import read_directory

FASHION_MNIST = pathlib.Path("/usr/share/datasets/fashion-mnist")
Params = dict[str, Any]
Batch = tuple[Params, Array, Array]
"""The non-trainable state, the inputs and the labels."""


def _draw_weight(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> np.ndarray:
    return rng.normal(0, gain / math.sqrt(math.prod(shape[1:])), shape).astype(np.float32)


def _init_norm(width: int) -> Params:
    return {"gamma": np.ones(width, np.float32), "beta": np.zeros(width, np.float32)}


def _init_linear(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Params:
    return {"weight": _draw_weight(rng, *shape, gain=gain), "bias": np.zeros(shape[0], np.float32)}


def get_stack_rank(path: jax.tree_util.KeyPath) -> int:
    """Return 1 if the first axis of the parameter at `path` indexes layers, and otherwise 0."""
    return int(path[0].key == "stacked blocks")


class Task:
    """A model and its data. The objective is to minimize `metric` on held-out data."""

    metric: str

    def init(self, seed: int) -> tuple[Params, Params]:
        """Return the initial parameters and non-trainable state."""
        raise NotImplementedError

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        raise NotImplementedError

    def iter_batches(self, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        raise NotImplementedError

    def get_eval_batches(self, split: str) -> list[tuple[np.ndarray, np.ndarray]]:
        raise NotImplementedError

    def compute_loss(self, params: Params, batch: Batch) -> tuple[Array, Params]:
        state, x, y = batch
        logits, state = self.compute_logits(params, state, x, True)
        return F.sparse_softmax_cross_entropy(logits, y.ravel()).mean(), state

    @functools.partial(jax.jit, static_argnums=0)
    def _compute_metric(self, params: Params, state: Params, x: Array, y: Array) -> Array:
        logits = self.compute_logits(params, state, x, False)[0]
        if self.metric == "error":
            return 100 * (logits.argmax(-1) != y).mean()
        return F.sparse_softmax_cross_entropy(logits, y.ravel()).mean()

    def evaluate(self, params: Params, state: Params, split: str) -> float:
        return float(
            np.mean(
                [
                    self._compute_metric(params, state, *batch)
                    for batch in self.get_eval_batches(split)
                ]
            )
        )


class _FashionMnistTask(Task):
    """Fashion-MNIST, with 50,000 training, 10,000 validation and 10,000 test images."""

    metric = "error"

    def __init__(self, batch_size: int = 128) -> None:
        self.batch_size = batch_size
        train, test = (
            (((images[:, None] - np.float32(73)) / 90), labels.astype(np.int32))
            for images, labels in read_directory(FASHION_MNIST)
        )
        self._splits = {
            "train": [array[:50_000] for array in train],
            "validation": [array[50_000:] for array in train],
            "test": test,
        }

    def iter_batches(self, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng, (images, labels) = np.random.default_rng(seed), self._splits["train"]
        while True:
            order = rng.permutation(len(labels))[: len(labels) - len(labels) % self.batch_size]
            for indices in order.reshape(-1, self.batch_size):
                yield images[indices], labels[indices]

    def get_eval_batches(self, split: str) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(zip(*(np.split(array, 50) for array in self._splits[split]), strict=True))


class Cnn(_FashionMnistTask):
    """Convolution 5×5×16, pool, convolution 5×5×32, pool, dense 128, dense 10."""

    def init(self, seed: int) -> tuple[Params, Params]:
        rng = np.random.default_rng(seed)
        shapes = {
            "conv1": (16, 1, 5, 5),
            "conv2": (32, 16, 5, 5),
            "dense": (128, 1568),
            "head": (10, 128),
        }
        return {name: _init_linear(rng, *shape) for name, shape in shapes.items()}, {}

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        for layer in (params["conv1"], params["conv2"]):
            x = F.bias_add(F.conv2d(x, layer["weight"], padding="same"), layer["bias"])
            x = F.max_pool2d(F.relu(x), 2, 2)
        return F.dense(F.relu(F.dense(F.flatten(x), **params["dense"])), **params["head"]), state


class WideCnn(_FashionMnistTask):
    """Two 3×3 convolutions of stride 2 with 16 and 32 channels, dense 512, dense 10."""

    def init(self, seed: int) -> tuple[Params, Params]:
        rng = np.random.default_rng(seed)
        shapes = {
            "conv1": (16, 1, 3, 3),
            "conv2": (32, 16, 3, 3),
            "dense": (512, 1568),
            "head": (10, 512),
        }
        return {name: _init_linear(rng, *shape) for name, shape in shapes.items()}, {}

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        for layer in (params["conv1"], params["conv2"]):
            x = F.relu(F.bias_add(F.conv2d(x, layer["weight"], 2, "same"), layer["bias"]))
        return F.dense(F.relu(F.dense(F.flatten(x), **params["dense"])), **params["head"]), state


class ResNet(_FashionMnistTask):
    """ResNet-8 with BatchNorm: a stem of stride 2, then blocks of 16, 32 and 64 channels."""

    _widths = (16, 32, 64)

    def init(self, seed: int) -> tuple[Params, Params]:
        rng, shapes = np.random.default_rng(seed), {"stem": (16, 1, 3, 3)}
        for in_channels, width in zip((16, *self._widths), self._widths, strict=False):
            shapes |= {f"{width}a": (width, in_channels, 3, 3), f"{width}b": (width, width, 3, 3)}
            if width != in_channels:
                shapes[f"{width}skip"] = (width, in_channels, 1, 1)
        params = {
            name: {"weight": _draw_weight(rng, *s), **_init_norm(s[0])}
            for name, s in shapes.items()
        }
        state = {
            name: (np.zeros(s[0], np.float32), np.ones(s[0], np.float32))
            for name, s in shapes.items()
        }
        return params | {"head": _init_linear(rng, 10, 64)}, state

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        new_state = {}

        def apply_conv_norm(name: str, x: Array, stride: int = 1) -> Array:
            p = params[name]
            x = F.conv2d(x, p["weight"], stride, "same")
            y, *statistics = F.batch_norm(x, p["gamma"], p["beta"], *state[name], training)
            new_state[name] = F.moving_statistics(
                *state[name], *statistics, x.size // x.shape[1], 0.1
            )
            return y

        x = F.relu(apply_conv_norm("stem", x, 2))
        for width in self._widths:
            stride = width // x.shape[1]
            skip = x if stride == 1 else apply_conv_norm(f"{width}skip", x, stride)
            x = F.relu(
                skip + apply_conv_norm(f"{width}b", F.relu(apply_conv_norm(f"{width}a", x, stride)))
            )
        return F.dense(x.mean((2, 3)), **params["head"]), new_state


class _TextTask(Task):
    """Next-character prediction, on `batch_size` windows of `context` characters."""

    metric = "loss"

    def __init__(self, batch_size: int = 32, context: int = 64) -> None:
        self.batch_size, self.context = batch_size, context
        process = subprocess.run(
            ["bible", "-l0", "gen1:1-rev22:21"], capture_output=True, check=True
        )
        alphabet, text = np.unique(
            np.frombuffer(b" ".join(process.stdout.split()), np.uint8), return_inverse=True
        )
        self.vocab_size = len(alphabet)
        # Of every 64 chunks of 8,192 characters, one is for validation and one for testing.
        chunks = text[: len(text) // 2**19 * 2**19].astype(np.int32).reshape(-1, 64, 8192)
        self._splits = {
            "train": chunks[:, 2:].ravel(),
            "validation": chunks[:, 0].ravel(),
            "test": chunks[:, 1].ravel(),
        }

    def _slice_windows(self, split: str, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        text = self._splits[split][starts[:, None] + np.arange(self.context + 1)]
        return text[:, :-1], text[:, 1:]

    def iter_batches(self, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng, max_start = np.random.default_rng(seed), len(self._splits["train"]) - self.context - 1
        while True:
            yield self._slice_windows("train", rng.integers(max_start, size=self.batch_size))

    def get_eval_batches(self, split: str) -> list[tuple[np.ndarray, np.ndarray]]:
        starts = np.arange(0, len(self._splits[split]) - self.context, self.context)
        starts = starts[: len(starts) - len(starts) % self.batch_size]
        return [self._slice_windows(split, row) for row in starts.reshape(-1, self.batch_size)]


class Lstm(_TextTask):
    """An embedding of 32, one LSTM layer of 128 and a dense layer."""

    def init(self, seed: int) -> tuple[Params, Params]:
        rng = np.random.default_rng(seed)
        return {
            "tokens": _draw_weight(rng, self.vocab_size, 32),
            "input": _init_linear(rng, 512, 32),
            "hidden": _init_linear(rng, 512, 128),
            "head": _init_linear(rng, self.vocab_size, 128),
        }, {}

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        weights = [params[name][key] for key in ("weight", "bias") for name in ("input", "hidden")]
        initial_state = (jnp.zeros((len(x), 128)),) * 2
        hidden = F.recurrent(F.gather(params["tokens"], x.T), initial_state, weights)[0]
        return F.dense(hidden.swapaxes(0, 1).reshape(-1, 128), **params["head"]), state


class Transformer(_TextTask):
    """Pre-norm blocks, unrolled or as one `scan` over their stacked parameters."""

    def __init__(
        self, width: int = 96, heads: int = 3, depth: int = 2, scan: bool = False, **sizes: int
    ) -> None:
        super().__init__(**sizes)
        self.width, self.heads, self.depth, self.scan = width, heads, depth, scan

    def init(self, seed: int) -> tuple[Params, Params]:
        rng, width = np.random.default_rng(seed), self.width
        blocks = [
            {
                "norm1": _init_norm(width),
                "qkv": _init_linear(rng, 3 * width, width),
                "mix": _init_linear(rng, width, width, gain=0.5),
                "norm2": _init_norm(width),
                "up": _init_linear(rng, 4 * width, width),
                "down": _init_linear(rng, width, 4 * width, gain=0.5),
            }
            for _ in range(self.depth)
        ]
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *blocks)
        return {
            "tokens": _draw_weight(rng, self.vocab_size, width),
            "positions": _draw_weight(rng, self.context, width),
            **({"stacked blocks": stacked} if self.scan else {"blocks": blocks}),
            "norm": _init_norm(width),
            "head": _init_linear(rng, self.vocab_size, width),
        }, {}

    def compute_logits(
        self, params: Params, state: Params, x: Array, training: bool
    ) -> tuple[Array, Params]:
        def apply_layer_norm(x: Array, p: Params) -> Array:
            return F.layer_norm(x, p["gamma"], p["beta"], -1, -1, 1e-5)[0]

        causal_mask = np.tril(np.ones((self.context, self.context), bool))

        def apply_block(x: Array, block: Params) -> Array:
            qkv = F.dense(apply_layer_norm(x, block["norm1"]), **block["qkv"])
            q, k, v = qkv.reshape(*x.shape[:2], 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
            scores = F.batch_mat_mul(q, k, transpose_b=True) / math.sqrt(q.shape[-1])
            attended = F.batch_mat_mul(F.softmax(jnp.where(causal_mask, scores, -jnp.inf)), v)
            x += F.dense(attended.swapaxes(1, 2).reshape(x.shape), **block["mix"])
            hidden = F.gelu_tanh(F.dense(apply_layer_norm(x, block["norm2"]), **block["up"]))
            return x + F.dense(hidden, **block["down"])

        x = F.gather(params["tokens"], x) + F.gather(params["positions"], jnp.arange(self.context))
        if self.scan:
            x, _ = jax.lax.scan(
                lambda *args: (apply_block(*args), None), x, params["stacked blocks"]
            )
        else:
            x = functools.reduce(apply_block, params["blocks"], x)
        return F.dense(apply_layer_norm(x, params["norm"]), **params["head"]).reshape(
            -1, self.vocab_size
        ), state


TASKS = {
    "cnn": Cnn,
    "resnet": ResNet,
    "transformer": Transformer,
    "cnn-large-batch": functools.partial(Cnn, batch_size=512),
    "resnet-large-batch": functools.partial(ResNet, batch_size=512),
    "transformer-large-batch": functools.partial(Transformer, batch_size=128),
    "transformer-scan": functools.partial(Transformer, scan=True),
    # These played no part in choosing THOR's defaults.
    "wide-cnn": WideCnn,
    "lstm": Lstm,
    "language-model": functools.partial(Transformer, 384, 6, 6, True, batch_size=64, context=256),
}
GPU_TASKS = ("language-model",)
