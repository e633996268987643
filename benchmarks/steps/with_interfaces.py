"""Runs a single operator through `jaxms.functional` or `jaxms.ops` instead of a Cell."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from workloads import Layer, Workload

import jaxms as ms
from jaxms import functional as F
from jaxms import ops

_Value = jax.Array | ms.Tensor


def _get_upsampled_shape(x: _Value, w: _Value) -> tuple[int, ...]:
    return len(x), w.shape[1], 2 * x.shape[2], 2 * x.shape[3]


def _make_rnn_function(mode: str, state_count: int) -> Callable[..., jax.Array]:
    def run_layer(x: jax.Array, w_ih: jax.Array, w_hh: jax.Array, bias: jax.Array) -> jax.Array:
        state = [jax.numpy.zeros((len(x), w_hh.shape[1]), x.dtype)] * state_count
        weights = (w_ih, w_hh, bias, jax.numpy.zeros_like(bias))
        return F.recurrent(x.swapaxes(0, 1), state, weights, mode=mode)[0].swapaxes(0, 1)

    return run_layer


def _run_lstm_op(x: ms.Tensor, w_ih: ms.Tensor, w_hh: ms.Tensor, bias: ms.Tensor) -> ms.Tensor:
    state = ops.zeros((1, len(x), w_hh.shape[1]), x.dtype)
    flat_weights = ops.cat([w_ih.ravel(), w_hh.ravel(), bias])
    layer = ops.LSTM(x.shape[2], w_hh.shape[1], 1, True, False, 0.0)
    return layer(x.swapaxes(0, 1), state, state, flat_weights)[0].swapaxes(0, 1)


# Each takes the input, the layer's weights and then its static arguments.
_FUNCTIONS: dict[str, Callable[..., jax.Array]] = {
    "avg_pool": F.avg_pool2d,
    "batch_norm": lambda x, gamma, beta: F.batch_norm(x, gamma, beta, beta, gamma, True)[0],
    "conv": lambda x, w, stride, pad, groups: F.conv2d(x, w, stride, pad, 1, groups),
    "dense": F.dense,
    "embedding": lambda x, table: F.gather(table, x),
    "gelu": F.gelu_tanh,
    "gru": _make_rnn_function("GRU", 1),
    "layer_norm": lambda *arrays: F.layer_norm(*arrays, epsilon=1e-5)[0],
    "lstm": _make_rnn_function("LSTM", 2),
    "max_pool": F.max_pool2d,
    "relu": F.relu,
    "softmax": F.softmax,
    "transposed": lambda x, w: F.conv2d_input_grad(x, w, _get_upsampled_shape(x, w), 2, 1),
}
_OPS: dict[str, Callable[..., ms.Tensor]] = {
    "avg_pool": ops.avg_pool2d,
    "batch_norm": lambda x, gamma, beta: ops.BatchNorm(True)(x, gamma, beta, beta + 0, gamma + 0)[
        0
    ],
    "conv": lambda x, w, stride, pad, groups: ops.conv2d(x, w, None, stride, "pad", pad, 1, groups),
    "dense": ops.dense,
    "embedding": lambda x, table: ops.gather(table, x, 0),
    "gelu": ops.GeLU(),
    "layer_norm": lambda *tensors: ops.LayerNorm(epsilon=1e-5)(*tensors)[0],
    "lstm": _run_lstm_op,
    "max_pool": ops.max_pool2d,
    "relu": ops.relu,
    "softmax": ops.softmax,
    "transposed": lambda x, w: ops.Conv2DTranspose(len(w), 4, "pad", 1, stride=2)(
        x, w, _get_upsampled_shape(x, w)
    ),
}


def _unpack_layer(layer: Layer) -> tuple[str, list[np.ndarray], list[int]]:
    """Return the layer's type, weights and static arguments."""
    layer_type, *arguments = layer
    if layer_type.endswith("_norm"):
        return layer_type, [np.ones(arguments, np.float32), np.zeros(arguments, np.float32)], []
    weights = [item for item in arguments if isinstance(item, np.ndarray)]
    return layer_type, weights, [item for item in arguments if isinstance(item, int)]


def make_call(
    workload: Workload, training: bool, use_op: bool = False, eager: bool = False
) -> Callable[[], Any]:
    layer_type, weights, static_arguments = _unpack_layer(*workload.layers)
    layer, library = (_OPS[layer_type], ms) if use_op else (_FUNCTIONS[layer_type], jax)
    arrays = list(map(ms.Tensor if use_op else jax.device_put, (workload.x, *weights)))
    # An embedding's input is indices, which are neither cast nor differentiated.
    index_count = int(workload.x.dtype != np.float32)
    # As at amp level O2, a normalization's weights stay float32, and the output is float32.
    cast_count = 1 if layer_type.endswith("_norm") else len(arrays) - index_count

    def forward(indices: Sequence[_Value], *floats: _Value) -> _Value:
        if not workload.bfloat16:
            return layer(*indices, *floats, *static_arguments)
        halves = [x.astype(ms.bfloat16) for x in floats[:cast_count]]
        return layer(*indices, *halves, *floats[cast_count:], *static_arguments).astype(ms.float32)

    def run_forward_backward(dy: _Value, *arrays: _Value) -> tuple[_Value, tuple[_Value, ...]]:
        indices, floats = arrays[:index_count], arrays[index_count:]
        y, pullback = library.vjp(functools.partial(forward, indices), *floats)
        return y, pullback(dy)

    call = run_forward_backward if eager else library.jit(run_forward_backward)
    dy = forward(arrays[:index_count], *arrays[index_count:]) + 1
    return functools.partial(call, dy, *arrays)
