"""Runs a workload on Flax's layers, in NHWC layout, in one `jax.jit` with donation."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array
from workloads import LEARNING_RATE, MOMENTUM, Layer, Workload

PyTree = Any
_RNGS = nnx.Rngs(0)


def _set_weights(layer: Any, kernel: np.ndarray, bias: np.ndarray | None = None) -> nnx.Module:
    layer.kernel[...] = jnp.asarray(kernel)
    if bias is not None:
        layer.bias[...] = jnp.asarray(bias)
    return layer


def _make_conv(
    w: np.ndarray, bias: np.ndarray | None, stride: int, pad: int, groups: int
) -> nnx.Module:
    options = {"padding": pad, "feature_group_count": groups, "use_bias": bias is not None}
    layer = nnx.Conv(w.shape[1] * groups, len(w), w.shape[2:], stride, rngs=_RNGS, **options)
    return _set_weights(layer, w.transpose(2, 3, 1, 0), bias)


def _make_conv_transpose(w: np.ndarray) -> nnx.Module:
    options = {"use_bias": False, "transpose_kernel": True}
    layer = nnx.ConvTranspose(*w.shape[:2], w.shape[2:], 2, rngs=_RNGS, **options)
    return _set_weights(layer, w.transpose(2, 3, 1, 0))


def _make_pool(
    pool: Callable[..., Array], size: int, stride: int, pad: int
) -> Callable[[Array], Array]:
    return lambda x: pool(x, (size, size), (stride, stride), [(pad, pad)] * 2)


def _make_embedding(table: np.ndarray) -> nnx.Module:
    return nnx.Embed(*table.shape, embedding_init=lambda *_: jnp.asarray(table), rngs=_RNGS)


def _make_rnn(
    cell_class: type[nnx.RNNCellBase], w_ih: np.ndarray, w_hh: np.ndarray, bias: np.ndarray
) -> nnx.Module:
    cell = cell_class(w_ih.shape[1], w_hh.shape[1], rngs=_RNGS)
    for dense, weight in ((cell.dense_i, w_ih), (cell.dense_h, w_hh)):
        _set_weights(dense, weight.T, bias if dense.use_bias else None)
    return nnx.RNN(cell)


def _compute_attention(x: Array, heads: int) -> Array:
    q, k, v = jnp.unstack(x.reshape(*x.shape[:2], 3, heads, -1), axis=2)
    return nnx.dot_product_attention(q, k, v).reshape(*x.shape[:2], -1)


class _Residual(nnx.Module):
    def __init__(self, branch: list[Layer], shortcut: list[Layer]) -> None:
        self.branch, self.shortcut = (
            _build_network(branch),
            _build_network(shortcut) if shortcut else None,
        )

    def __call__(self, x: Array) -> Array:
        return self.branch(x) + (x if self.shortcut is None else self.shortcut(x))


_LAYER_FACTORIES: dict[str, Callable[..., Any]] = {
    "attention": lambda heads: functools.partial(_compute_attention, heads=heads),
    "average": lambda: lambda x: x.mean((1, 2)),
    "avg_pool": functools.partial(_make_pool, nnx.avg_pool),
    "batch_norm": lambda width: nnx.BatchNorm(width, momentum=0.9, rngs=_RNGS),
    "conv": _make_conv,
    "dense": lambda w, bias: _set_weights(nnx.Linear(*w.shape[::-1], rngs=_RNGS), w.T, bias),
    "embedding": _make_embedding,
    "flatten": lambda: lambda x: x.transpose(0, 3, 1, 2).reshape(len(x), -1),
    "gelu": lambda: nnx.gelu,
    "gru": functools.partial(_make_rnn, nnx.GRUCell),
    "last": lambda: lambda x: x[:, -1],
    "layer_norm": lambda width: nnx.LayerNorm(width, epsilon=1e-5, rngs=_RNGS),
    "lstm": functools.partial(_make_rnn, nnx.OptimizedLSTMCell),
    "max_pool": functools.partial(_make_pool, nnx.max_pool),
    "relu": lambda: nnx.relu,
    "residual": _Residual,
    "softmax": lambda: nnx.softmax,
    "transposed": _make_conv_transpose,
}


def _build_network(layers: list[Layer]) -> nnx.Sequential:
    return nnx.Sequential(*(_LAYER_FACTORIES[name](*arguments) for name, *arguments in layers))


def make_call(workload: Workload, training: bool) -> Callable[[], Any]:
    net = _build_network(workload.layers)
    net.train() if training else net.eval()
    if workload.bfloat16:
        net.set_attributes(dtype=jnp.bfloat16, raise_if_not_found=False)
    graph, params, other_state = nnx.split(net, nnx.Param, ...)
    x = jnp.asarray(np.moveaxis(workload.x, 1, -1) if workload.x.ndim == 4 else workload.x)
    weights, state = jax.tree.leaves(params), jax.tree.leaves(other_state)
    structure = jax.tree.structure((params, other_state))

    def forward(weights: PyTree, state: PyTree, x: Array) -> tuple[Array, PyTree]:
        net = nnx.merge(graph, *jax.tree.unflatten(structure, weights + state), copy=True)
        return net(x), jax.tree.leaves(nnx.state(net, nnx.Not(nnx.Param)))

    if not training:
        return functools.partial(jax.jit(lambda *inputs: forward(*inputs)[0]), weights, state, x)
    if workload.labels is None:

        def run_forward_backward(weights: PyTree, x: Array, dy: Array) -> tuple[Array, PyTree]:
            y, pullback = jax.vjp(lambda weights, x: forward(weights, state, x)[0], weights, x)
            return y, pullback(dy)[: 1 + (x.dtype == np.float32)]

        return functools.partial(
            jax.jit(run_forward_backward), weights, x, forward(weights, state, x)[0] + 1
        )
    return make_momentum_step(forward, weights, state, x, workload.labels)


def make_momentum_step(
    forward: Callable[..., tuple[Array, PyTree]],
    weights: PyTree,
    state: PyTree,
    x: Array | np.ndarray,
    labels: np.ndarray,
) -> Callable[[], Array]:
    tx = optax.sgd(LEARNING_RATE, MOMENTUM)

    def compute_loss(
        weights: PyTree, state: PyTree, x: Array, labels: Array
    ) -> tuple[Array, PyTree]:
        logits, state = forward(weights, state, x)
        logits = logits.astype(jnp.float32)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), state

    @functools.partial(jax.jit, donate_argnums=(0, 1, 2))
    def update_weights(weights: PyTree, state: PyTree, moments: PyTree, *batch: Array) -> PyTree:
        (value, state), gradients = jax.value_and_grad(compute_loss, has_aux=True)(
            weights, state, *batch
        )
        updates, moments = tx.update(gradients, moments)
        return optax.apply_updates(weights, updates), state, moments, value

    carry, batch = [weights, state, tx.init(weights)], jax.device_put((x, labels))

    def run_step() -> Array:
        *carry[:], value = update_weights(*carry, *batch)
        return value

    return run_step


def make_plain_jax_call(workload: Workload, training: bool) -> Callable[[], Any]:
    """The MLP in plain JAX, without a module system."""
    dtype = jnp.bfloat16 if workload.bfloat16 else jnp.float32

    def forward(layers: PyTree, state: PyTree, x: Array) -> tuple[Array, PyTree]:
        layers, x = optax.tree.cast((layers, x), dtype)
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight.T + bias)
        return x @ layers[-1][0].T + layers[-1][1], state

    layers = jax.device_put([layer[1:] for layer in workload.layers[::2]])
    return make_momentum_step(forward, layers, [], workload.x, workload.labels)
