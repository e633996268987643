"""Runs a workload on PyTorch's layers, on a GPU if there is one."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from workloads import LEARNING_RATE, MOMENTUM, Layer, Workload


def _set_weights(layer: nn.Module, *arrays: np.ndarray | None) -> nn.Module:
    for parameter, value in zip(layer.parameters(), arrays, strict=False):
        parameter.data = torch.tensor(value)
    return layer


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor], *children: nn.Module) -> None:
        super().__init__()
        self.function, self.branches = function, nn.ModuleList(children)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(*[branch(x) for branch in self.branches] or [x])


def _make_conv(
    w: np.ndarray, bias: np.ndarray | None, stride: int, pad: int, groups: int
) -> nn.Module:
    layer = nn.Conv2d(
        w.shape[1] * groups, len(w), w.shape[2:], stride, pad, 1, groups, bias is not None
    )
    return _set_weights(layer, w, bias)


def _make_rnn(
    rnn_class: type[nn.RNNBase], w_ih: np.ndarray, w_hh: np.ndarray, bias: np.ndarray
) -> nn.Module:
    layer = _set_weights(
        rnn_class(w_ih.shape[1], w_hh.shape[1], batch_first=True), w_ih, w_hh, bias, 0 * bias
    )
    layer.bias_hh_l0.requires_grad = False
    return _Function(lambda results: results[0], layer)


def _compute_attention(x: Tensor, heads: int) -> Tensor:
    q, k, v = x.view(*x.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4)
    return nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


_LAYER_FACTORIES: dict[str, Callable[..., nn.Module]] = {
    "attention": lambda heads: _Function(functools.partial(_compute_attention, heads=heads)),
    "average": lambda: _Function(lambda x: x.mean((2, 3))),
    "avg_pool": nn.AvgPool2d,
    "batch_norm": nn.BatchNorm2d,
    "conv": _make_conv,
    "dense": lambda w, bias: _set_weights(nn.Linear(*w.shape[::-1]), w, bias),
    "embedding": lambda table: _set_weights(nn.Embedding(*table.shape), table),
    "flatten": nn.Flatten,
    "gelu": lambda: nn.GELU("tanh"),
    "gru": functools.partial(_make_rnn, nn.GRU),
    "last": lambda: _Function(lambda x: x[:, -1]),
    "layer_norm": nn.LayerNorm,
    "lstm": functools.partial(_make_rnn, nn.LSTM),
    "max_pool": nn.MaxPool2d,
    "relu": nn.ReLU,
    "residual": lambda branch, shortcut: _Function(
        torch.add, _build_network(branch), _build_network(shortcut)
    ),
    "softmax": lambda: nn.Softmax(-1),
    "transposed": lambda w: _set_weights(nn.ConvTranspose2d(*w.shape[:2], 4, 2, 1, bias=False), w),
}


def _build_network(layers: list[Layer]) -> nn.Module:
    return nn.Sequential(*(_LAYER_FACTORIES[name](*arguments) for name, *arguments in layers))


def make_call(
    workload: Workload, training: bool, channels_last: bool = False, compiled: str = ""
) -> Callable[[], Any]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = _build_network(workload.layers).to(device).train(training)
    x = torch.tensor(workload.x, device=device)
    if channels_last and x.ndim == 4:
        net, x = (item.to(memory_format=torch.channels_last) for item in (net, x))
    forward = torch.compile(net, mode=compiled) if compiled else net
    if workload.bfloat16:
        forward = torch.autocast(device, torch.bfloat16)(forward)
    if not training:
        return torch.no_grad()(lambda: forward(x))
    weights = [weight for weight in net.parameters() if weight.requires_grad]
    if workload.labels is None:
        dy = net(x).detach() + 1
        grad_inputs = [*weights, x.requires_grad_()] if x.is_floating_point() else weights

        def run_forward_backward() -> tuple[Tensor, tuple[Tensor, ...]]:
            y = forward(x)
            return y.detach(), torch.autograd.grad(y, grad_inputs, dy)

        return run_forward_backward
    labels = torch.tensor(workload.labels.ravel(), device=device).long()
    optimizer = torch.optim.SGD(weights, LEARNING_RATE, MOMENTUM)

    def run_step() -> Tensor:
        optimizer.zero_grad()
        value = nn.functional.cross_entropy(forward(x).float().flatten(0, -2), labels)
        value.backward()
        optimizer.step()
        return value.detach()

    return run_step
