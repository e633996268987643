"""Framework-independent descriptions of the benchmarked networks and operators."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

LEARNING_RATE, MOMENTUM = 0.01, 0.9
# A layer type, then its weights and static arguments. Images are NCHW, and weights [out, in].
Layer = tuple[Any, ...]
RELU: Layer = ("relu",)
_rng = np.random.RandomState(0)


class Workload(NamedTuple):
    layers: list[Layer]
    x: np.ndarray
    # None for a single operator, which takes no optimizer step.
    labels: np.ndarray | None = None
    # Compute in bfloat16 with each framework's mixed precision. The weights stay float32.
    bfloat16: bool = False


class ScaleFactors(NamedTuple):
    """Scale factors for the batch size, the layer widths, and the image or sequence length."""

    batch: float = 1
    width: float = 1
    side: float = 1

    def scale_batch(self, batch_size: int) -> int:
        return max(round(batch_size * self.batch), 1)

    def scale_width(self, width: int) -> int:
        return 4 * max(round(width * self.width / 4), 1) if self.width != 1 else width

    def scale_side(self, side: int) -> int:
        return round(side * self.side)


def _draw_normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return (_rng.standard_normal(shape) * scale).astype(np.float32)


def _draw_weight(*shape: int) -> np.ndarray:
    return _draw_normal(*shape, scale=math.prod(shape[1:]) ** -0.5)


def _draw_labels(*shape: int, class_count: int = 10) -> np.ndarray:
    return _rng.randint(class_count, size=shape).astype(np.int32)


def _make_dense(in_size: int, out_size: int) -> Layer:
    return "dense", _draw_weight(out_size, in_size), _draw_normal(out_size, scale=0.01)


def _make_conv(
    in_size: int, out_size: int, kernel_size: int, stride: int = 1, groups: int = 1
) -> Layer:
    weight = _draw_weight(out_size, in_size // groups, kernel_size, kernel_size)
    return "conv", weight, None, stride, kernel_size // 2, groups


def _make_conv_norm(in_size: int, out_size: int, *conv_arguments: int) -> list[Layer]:
    return [_make_conv(in_size, out_size, *conv_arguments), ("batch_norm", out_size)]


def _make_recurrent(layer_type: str, in_size: int, hidden_size: int) -> Layer:
    gate_size = {"lstm": 4, "gru": 3}[layer_type] * hidden_size
    return (
        layer_type,
        _draw_weight(gate_size, in_size),
        _draw_weight(gate_size, hidden_size),
        _draw_normal(gate_size, scale=0.01),
    )


def make_mlp(size: ScaleFactors) -> Workload:
    width, batch_size = size.scale_width(512), size.scale_batch(128)
    layers = [
        _make_dense(784, width),
        RELU,
        _make_dense(width, width),
        RELU,
        _make_dense(width, 10),
    ]
    return Workload(layers, _draw_normal(batch_size, 784), _draw_labels(batch_size))


def make_lenet(size: ScaleFactors) -> Workload:
    layers: list[Layer] = []
    side, batch_size = size.scale_side(32), size.scale_batch(128)
    conv1_width, conv2_width = size.scale_width(6), size.scale_width(16)
    for in_size, out_size in ((1, conv1_width), (conv1_width, conv2_width)):
        weight, bias = _draw_weight(out_size, in_size, 5, 5), _draw_normal(out_size, scale=0.01)
        layers += [("conv", weight, bias, 1, 0, 1), RELU, ("max_pool", 2, 2, 0)]
    feature_count = conv2_width * (((side - 4) // 2 - 4) // 2) ** 2
    layers += [
        ("flatten",),
        _make_dense(feature_count, 120),
        RELU,
        _make_dense(120, 84),
        RELU,
        _make_dense(84, 10),
    ]
    return Workload(layers, _draw_normal(batch_size, 1, side, side), _draw_labels(batch_size))


def _make_resnet(
    size: ScaleFactors, batch_size: int, widths: tuple[int, ...], depth: int
) -> Workload:
    channels = size.scale_width(widths[0])
    layers = [*_make_conv_norm(3, channels, 3), RELU]
    for width in map(size.scale_width, np.repeat(widths, depth).tolist()):
        stride = 1 if width == channels else 2
        branch = [
            *_make_conv_norm(channels, width, 3, stride),
            RELU,
            *_make_conv_norm(width, width, 3),
        ]
        layers += [
            ("residual", branch, _make_conv_norm(channels, width, 1, 2) * (stride - 1)),
            RELU,
        ]
        channels = width
    x = _draw_normal(size.scale_batch(batch_size), 3, size.scale_side(32), size.scale_side(32))
    return Workload([*layers, ("average",), _make_dense(channels, 10)], x, _draw_labels(len(x)))


def make_depthwise(size: ScaleFactors) -> Workload:
    channels = size.scale_width(32)
    layers = [*_make_conv_norm(3, channels, 3, 2), RELU]
    for width, stride in ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1)):
        layers += [*_make_conv_norm(channels, channels, 3, stride, channels), RELU]
        layers += [*_make_conv_norm(channels, size.scale_width(width), 1), RELU]
        channels = size.scale_width(width)
    x = _draw_normal(size.scale_batch(32), 3, size.scale_side(64), size.scale_side(64))
    return Workload([*layers, ("average",), _make_dense(channels, 10)], x, _draw_labels(len(x)))


def make_transformer(size: ScaleFactors) -> Workload:
    width, shape = size.scale_width(256), (size.scale_batch(16), size.scale_side(128))
    layers: list[Layer] = [("embedding", _draw_normal(256, width))]
    for _ in range(4):
        attention = [_make_dense(width, 3 * width), ("attention", 4), _make_dense(width, width)]
        feed_forward = [_make_dense(width, 4 * width), ("gelu",), _make_dense(4 * width, width)]
        layers += [
            ("residual", [("layer_norm", width), *part], []) for part in (attention, feed_forward)
        ]
    layers += [("layer_norm", width), _make_dense(width, 256)]
    return Workload(
        layers, _draw_labels(*shape, class_count=256), _draw_labels(*shape, class_count=256)
    )


def make_lstm(size: ScaleFactors) -> Workload:
    in_size, hidden_size = size.scale_width(128), size.scale_width(256)
    batch_size = size.scale_batch(32)
    layers = [
        _make_recurrent("lstm", in_size, hidden_size),
        ("last",),
        _make_dense(hidden_size, 10),
    ]
    return Workload(
        layers, _draw_normal(batch_size, size.scale_side(64), in_size), _draw_labels(batch_size)
    )


NETWORKS: dict[str, Callable[[ScaleFactors], Workload]] = {
    "MLP": make_mlp,
    "LeNet-5": make_lenet,
    "ResNet-20": lambda size: _make_resnet(size, 64, (16, 32, 64), 3),
    "ResNet-18": lambda size: _make_resnet(size, 32, (64, 128, 256, 512), 2),
    "Depthwise": make_depthwise,
    "Transformer": make_transformer,
    "LSTM": make_lstm,
}


def _define_operator(
    make_layer: Callable[[], Layer], batch_size: int, *shape: int
) -> Callable[[ScaleFactors], Workload]:
    return lambda size: Workload([make_layer()], _draw_normal(size.scale_batch(batch_size), *shape))


OPERATORS: dict[str, Callable[[ScaleFactors], Workload]] = {
    "Tiny ReLU": _define_operator(lambda: RELU, 2, 3),
    "LayerNorm": _define_operator(lambda: ("layer_norm", 3072), 4096, 3072),
    "BatchNorm": _define_operator(lambda: ("batch_norm", 64), 32, 64, 32, 32),
    "Softmax": _define_operator(lambda: ("softmax",), 8192, 512),
    "GELU": _define_operator(lambda: ("gelu",), 2048, 2048),
    "MatMul": _define_operator(lambda: _make_dense(1024, 1024), 1024, 1024),
    "Conv 3×3": _define_operator(lambda: _make_conv(64, 64, 3), 8, 64, 32, 32),
    "Conv 1×1": _define_operator(lambda: _make_conv(128, 256, 1), 8, 128, 28, 28),
    "Conv strided": _define_operator(lambda: _make_conv(64, 128, 3, 2), 8, 64, 32, 32),
    "Conv grouped": _define_operator(lambda: _make_conv(128, 128, 3, 1, 8), 8, 128, 28, 28),
    "Conv depthwise": _define_operator(lambda: _make_conv(96, 96, 5, 1, 96), 8, 96, 28, 28),
    "Conv transposed": _define_operator(
        lambda: ("transposed", _draw_weight(128, 64, 4, 4)), 16, 128, 16, 16
    ),
    "AvgPool": _define_operator(lambda: ("avg_pool", 3, 2, 1), 8, 64, 56, 56),
    "MaxPool": _define_operator(lambda: ("max_pool", 3, 2, 1), 8, 64, 56, 56),
    "Embedding": lambda size: Workload(
        [("embedding", _draw_normal(30000, 256))],
        _draw_labels(size.scale_batch(64), 128, class_count=30000),
    ),
    "LSTM layer": _define_operator(lambda: _make_recurrent("lstm", 200, 200), 20, 35, 200),
    "GRU layer": _define_operator(lambda: _make_recurrent("gru", 200, 200), 20, 35, 200),
}
WORKLOADS = NETWORKS | OPERATORS
