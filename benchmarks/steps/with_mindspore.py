"""Runs a workload through MindSpore's API, on MindSpore or on jaxms."""

import functools
import importlib
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from workloads import LEARNING_RATE, MOMENTUM, Layer, Workload

# The classes belong to whichever package `make_call` imports.
AnyCell = AnyTensor = Any


def _make_network_builder(ms: ModuleType) -> Callable[[list[Layer]], AnyCell]:
    nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor

    class Residual(nn.Cell):
        def __init__(self, branch: list[Layer], shortcut: list[Layer]) -> None:
            super().__init__()
            self.branch, self.shortcut = (
                build_network(branch),
                build_network(shortcut or [("identity",)]),
            )

        def construct(self, x: AnyTensor) -> AnyTensor:
            return self.branch(x) + self.shortcut(x)

    class Attention(nn.Cell):
        def __init__(self, heads: int) -> None:
            super().__init__()
            self.heads, self.scores = heads, ops.BatchMatMul(transpose_b=True)

        def construct(self, x: AnyTensor) -> AnyTensor:
            batch_size, length, _ = x.shape
            q, k, v = ops.unstack(
                x.reshape(batch_size, length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
            )
            weights = ops.softmax(self.scores(q, k) / math.sqrt(q.shape[-1]))
            return ops.bmm(weights, v).swapaxes(1, 2).reshape(batch_size, length, -1)

    class Recurrent(nn.Cell):
        def __init__(
            self, rnn_class: type, w_ih: np.ndarray, w_hh: np.ndarray, bias: np.ndarray
        ) -> None:
            super().__init__()
            self.layer = rnn_class(w_ih.shape[1], w_hh.shape[1], batch_first=True)
            for parameter, value in zip(
                self.layer.get_parameters(), (w_ih, w_hh, bias, 0 * bias), strict=True
            ):
                parameter.set_data(Tensor(value))
            self.layer.b_hh_list[0].requires_grad = False

        def construct(self, x: AnyTensor) -> AnyTensor:
            return self.layer(x)[0]

    class GlobalAveragePool(nn.Cell):
        def construct(self, x: AnyTensor) -> AnyTensor:
            return x.mean((2, 3))

    class LastTimeStep(nn.Cell):
        def construct(self, x: AnyTensor) -> AnyTensor:
            return x[:, -1]

    def make_conv(
        w: np.ndarray, bias: np.ndarray | None, stride: int, pad: int, groups: int
    ) -> AnyCell:
        inits = {"weight_init": Tensor(w), "bias_init": None if bias is None else Tensor(bias)}
        geometry = (w.shape[2:], stride, "pad", pad, 1, groups)
        return nn.Conv2d(w.shape[1] * groups, len(w), *geometry, bias is not None, **inits)

    layer_factories: dict[str, Callable[..., AnyCell]] = {
        "attention": Attention,
        "average": GlobalAveragePool,
        "avg_pool": lambda size, stride, pad: nn.AvgPool2d(size, stride, "pad", pad),
        "batch_norm": nn.BatchNorm2d,
        "conv": make_conv,
        "dense": lambda w, bias: nn.Dense(*w.shape[::-1], Tensor(w), Tensor(bias)),
        "embedding": lambda table: nn.Embedding(*table.shape, embedding_table=Tensor(table)),
        "flatten": nn.Flatten,
        "gelu": nn.GELU,
        "gru": functools.partial(Recurrent, nn.GRU),
        "identity": nn.Identity,
        "last": LastTimeStep,
        "layer_norm": lambda width: nn.LayerNorm((width,), epsilon=1e-5),
        "lstm": functools.partial(Recurrent, nn.LSTM),
        "max_pool": lambda size, stride, pad: nn.MaxPool2d(
            size, stride, *(("pad", pad) if pad else ())
        ),
        "relu": nn.ReLU,
        "residual": Residual,
        "softmax": nn.Softmax,
        "transposed": lambda w: nn.Conv2dTranspose(*w.shape[:2], 4, 2, weight_init=Tensor(w)),
    }

    def build_network(layers: list[Layer]) -> AnyCell:
        cells = [layer_factories[name](*arguments) for name, *arguments in layers]
        return cells[0] if len(cells) == 1 else nn.SequentialCell(cells)

    return build_network


def make_call(
    workload: Workload, training: bool, package: str, eager: bool = False, interface: str = "cell"
) -> Callable[[], Any]:
    """`interface` is "cell", "model", "loop" or "branch"."""
    ms = importlib.import_module(package)
    nn, x = ms.nn, ms.Tensor(workload.x)
    ms.set_context(mode=ms.PYNATIVE_MODE if eager else ms.GRAPH_MODE)
    net = _make_network_builder(ms)(workload.layers).set_train(training)
    if workload.bfloat16:
        net = ms.amp.auto_mixed_precision(net, "O2", ms.bfloat16)
    if not training:
        return functools.partial(ms.Model(net).predict if interface == "model" else net, x)
    if workload.labels is None:
        return _make_forward_backward_call(ms, net, x)

    class Loss(nn.SoftmaxCrossEntropyWithLogits):
        def construct(self, logits: AnyTensor, labels: AnyTensor) -> AnyTensor:
            return super().construct(logits.reshape(-1, logits.shape[-1]), labels)

    loss, labels = Loss(sparse=True, reduction="mean"), ms.Tensor(workload.labels.ravel())
    optimizer = nn.Momentum(net.trainable_params(), LEARNING_RATE, MOMENTUM)
    if interface in ("loop", "branch"):
        make_step = _make_loop_step if interface == "loop" else _make_branching_step
        return functools.partial(make_step(ms, nn.WithLossCell(net, loss), optimizer), x, labels)
    if interface == "cell":
        return functools.partial(
            nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer), x, labels
        )
    model, history = ms.Model(net, loss, optimizer), ms.train.History()
    return lambda: model.train(1, [(x, labels)], history) or history.history["net_output"][-1]


def _make_loop_step(ms: ModuleType, net: AnyCell, optimizer: AnyCell) -> Callable[..., AnyTensor]:
    """The step of MindSpore's tutorials, without `jit`."""
    compute_gradients = ms.value_and_grad(net, None, optimizer.parameters)

    def run_step(*batch: AnyTensor) -> AnyTensor:
        loss, gradients = compute_gradients(*batch)
        optimizer(gradients)
        return loss

    return run_step


def _make_branching_step(ms: ModuleType, net: AnyCell, optimizer: AnyCell) -> AnyCell:
    """A loss-scale step that decides in Python whether to update, as published models do."""

    class BranchingStep(ms.nn.TrainOneStepWithLossScaleCell):
        def construct(self, *batch: AnyTensor) -> AnyTensor:
            loss = self.network(*batch)
            status, scale = self.start_overflow_check(loss, self.scale_sense)
            gradients = self.grad(self.network, self.weights)(*batch, scale)
            gradients = tuple(gradient / scale for gradient in gradients)
            if not self.process_loss_scale(self.get_overflow_status(status, gradients)):
                self.optimizer(gradients)
            return loss

    return BranchingStep(net, optimizer, ms.nn.DynamicLossScaleUpdateCell(1024.0, 2, 1000))


def _make_forward_backward_call(ms: ModuleType, net: AnyCell, x: AnyTensor) -> Callable[[], Any]:
    """Return a function that computes the output and the gradients for a fixed cotangent."""
    weights, dy = ms.ParameterTuple(net.trainable_params()), net(x) + 1

    class ForwardBackward(ms.nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            self.net = net
            self.weights = weights or None
            self.position = 0 if x.dtype == ms.float32 else None

        def compute_weighted_sum(self, x: AnyTensor, dy: AnyTensor) -> tuple[AnyTensor, Any]:
            y = self.net(x)
            return (y * dy).sum(), y

        def construct(self, x: AnyTensor, dy: AnyTensor) -> tuple[AnyTensor, Any]:
            gradients, (y,) = ms.grad(self.compute_weighted_sum, self.position, self.weights, True)(
                x, dy
            )
            return y, gradients

    return functools.partial(ForwardBackward().set_train(), x, dy)
