"""MindSpore's interfaces to THOR, against its formulas in float64."""

import socket
import subprocess
import sys

import numpy as np
import pytest
from jaxms.train.train_thor import ConvertModelUtils, ConvertNetUtils

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from tests.helpers import random_normal
from tests.optim.helpers import (
    X,
    Y,
    assert_close,
    extract_patches,
    keep_diagonal_blocks,
    make_stateful_cell,
)


@pytest.mark.numerical
@pytest.mark.parametrize(
    "any_mode",
    ["default", "graph", pytest.param("pynative", marks=pytest.mark.quick_compilation)],
    indirect=True,
)
@pytest.mark.sampled(2)
def test_nn_thor_scales_as_mindspore_does(any_mode):
    class Layers(nn.Cell):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(2, 3, 2, dilation=2, pad_mode="valid")
            self.dense, self.embed, self.norm = (
                nn.Dense(130, 2),
                nn.Embedding(4, 3),
                nn.LayerNorm((3,)),
            )

        def construct(self, *inputs):
            layers = zip(
                (self.conv, self.dense, self.embed, self.norm), inputs, cotangents, strict=True
            )
            return sum((layer(x) * Tensor(d)).sum() for layer, x, d in layers)

    batch_size, damping, ids = 5, 0.04, np.array([0, 1, 1, 3, 1])
    inputs = (
        random_normal(batch_size, 2, 4, 5),
        random_normal(batch_size, 130),
        ids,
        random_normal(batch_size, 3),
    )
    cotangents = [
        random_normal(batch_size, *shape, seed=1) / batch_size
        for shape in ((3, 2, 3), (2,), (3,), (3,))
    ]
    net = Layers()
    initial_values = {p.name: np.float64(p) for p in net.get_parameters()}
    rates, dampings = Tensor([0.1, 0.2]), Tensor([damping, 1.0])
    optimizer = nn.thor(
        net, rates, dampings, 0.9, 0.01, 128.0, batch_size, decay_filter=lambda p: "conv" in p.name
    )
    nn.TrainOneStepCell(net, optimizer, sens=128.0)(*map(Tensor, inputs))
    updates = {p.name: (initial_values[p.name] - p.asnumpy()) / 0.1 for p in net.get_parameters()}

    def precondition(a, d, gradient, positions=1):
        """Return (A ⊗ G)⁻¹·gradient/positions, where G is computed from the cotangents `d`."""
        g = batch_size**2 * np.float64(d).T @ d / len(d)
        a, g = (
            m + np.sqrt(damping / positions) * np.eye(len(m))
            for m in (keep_diagonal_blocks(a, 128), g)
        )
        return np.linalg.solve(np.kron(a, g), gradient.ravel()).reshape(gradient.shape) / positions

    patches = np.float64(extract_patches(inputs[0], (2, 2), (1, 1), [(0, 0)] * 2, (2, 2)))
    d = np.moveaxis(cotangents[0], 1, -1).reshape(-1, 3)
    mean_patches, mean_d = (array.reshape(batch_size, 6, -1).mean(0) for array in (patches, d))
    conv = precondition(mean_patches.T @ mean_patches / 6, mean_d, patches.T @ d, 6).T.reshape(
        3, 2, 2, 2
    )
    assert_close(updates["conv.weight"], conv + 0.01 * initial_values["conv.weight"])
    x, d = np.float64(inputs[1]), cotangents[1]
    assert_close(updates["dense.weight"], precondition(x.T @ x / batch_size, d, x.T @ d).T)
    assert_close(updates["dense.bias"], d.sum(0))
    one_hot, d = np.eye(4)[ids], cotangents[2]
    assert_close(
        updates["embed.embedding_table"],
        precondition(one_hot.T @ one_hot / batch_size, d, one_hot.T @ d),
    )
    beta = cotangents[3].sum(0)
    assert_close(updates["norm.beta"], beta / (beta**2 / batch_size + np.sqrt(damping)))


@pytest.mark.sampled(2)
def test_nn_thor_trains_a_stateful_network_in_functional_style(any_mode):
    net, x, y = make_stateful_cell(), Tensor(X), Tensor(Y.astype(np.int64))
    optimizer = nn.thor(net, 0.005, 0.1, 0.9, frequency=10, enable_clip_grad=True)
    value_and_grad = ms.value_and_grad(
        lambda x, y: (ms.ops.cross_entropy(net(x), y), x), None, optimizer.parameters, True
    )

    @ms.jit
    def step(x, y):
        (loss, _), gradients = value_and_grad(x, y)
        optimizer(gradients)
        return loss

    mean = net[0](x).mean((0, 2, 3)).asnumpy()
    step(x, y)
    assert_close(net[1].moving_mean, 0.1 * mean)
    assert [step(x, y) for _ in range(59)][-1] < 0.2
    assert int(optimizer.parameters_dict()["curvature.layers.0.refreshes"]) == 6
    with pytest.raises(RuntimeError, match="function behind its gradients"):
        optimizer(tuple(map(ms.ops.zeros_like, optimizer.parameters)))


@pytest.mark.numerical
def test_update_thor_gradient_preconditions_each_tile():
    g, gradient, a = random_normal(2, 3, 3), random_normal(5, 7), random_normal(2, 3, 3, 3)
    padded = np.pad(np.float64(gradient), ((0, 1), (0, 2)))
    tiles = [
        [g[i] @ padded[3 * i : 3 * i + 3, 3 * j : 3 * j + 3] @ a[i, j] for j in range(3)]
        for i in range(2)
    ]
    inputs = [Tensor(array) for array in (g, gradient, a)]
    assert_close(ops.UpdateThorGradient(3)(*inputs), np.block(tiles)[:5, :7])
    with pytest.raises(ValueError, match=r"UpdateThorGradient.*split_dim"):
        ops.UpdateThorGradient(4)(*inputs)


@pytest.mark.numerical
def test_thor_gpu_applies_the_given_inverses(any_mode):
    layers = [nn.Conv2dThor(1, 2, 2, 2), nn.Flatten(), nn.DenseThor(18, 2)]
    net = nn.WithLossCell(nn.SequentialCell(layers), nn.CrossEntropyLoss())
    a, g = (
        [random_normal(4, 4), random_normal(2, 9, 9)],
        [random_normal(2, 2), random_normal(1, 2, 2)],
    )
    inverses = [
        [Parameter(matrix, f"{prefix}{i}", False) for i, matrix in enumerate(matrices)]
        for prefix, matrices in (("a", a), ("g", g))
    ]
    weights = net.trainable_params()
    initial_values = [np.float64(weight) for weight in weights]
    optimizer = nn.THOR_GPU(weights, Tensor([0.5]), 0.9, *inverses, [], [], 0.1, 4.0)
    _, gradients = nn.TrainOneStepCell(net, optimizer, 4.0, True)(Tensor(X), Tensor(Y))
    conv, dense, bias = (np.float64(gradient) / 4 for gradient in gradients.values())
    expected = [
        (g[0] @ conv.reshape(2, 4) @ a[0] / 9).reshape(conv.shape),
        g[1][0] @ np.hstack([dense[:, :9] @ a[1][0], dense[:, 9:] @ a[1][1]]),
        bias,
    ]
    for weight, initial, update in zip(weights, initial_values, expected, strict=True):
        np.testing.assert_allclose(
            (initial - weight.asnumpy()) / 0.5, update + 0.1 * initial, rtol=1e-3, atol=1e-7
        )
    with pytest.raises(ValueError, match="matrix_A"):
        nn.THOR_GPU(weights, 0.1, 0.9, inverses[0][:1], inverses[1])


def test_thor_layers_have_mindspore_default_initializers():
    for layer in (
        nn.DenseThor(100, 50),
        nn.Conv2dThor(20, 20, 3, has_bias=True),
        nn.EmbeddingThor(90, 50),
    ):
        weight, *bias = layer.get_parameters()
        assert weight.asnumpy().std() == pytest.approx(0.01, 0.05) and not np.any(bias)


def test_conversions_keep_the_network_and_rebuild_the_model():
    class Model:
        def __init__(self, network, **options):
            self.options = options

    net = make_stateful_cell()
    layers, model = list(net), Model(net)
    ConvertNetUtils().convert_to_thor_net(net)
    assert list(net) == layers
    convert, optimizer = ConvertModelUtils().convert_to_thor_model, nn.thor(net, 0.1, 0.1, 0.9)
    converted = convert(model=model, network=net, optimizer=optimizer, metrics={"acc"})
    defaults = {"amp_level": "O0", "loss_scale_manager": None, "keep_batchnorm_fp32": False}
    assert (
        converted.options
        == {"loss_fn": None, "optimizer": optimizer, "metrics": {"acc"}} | defaults
    )
    assert convert(model, net, None, nn.Momentum(net.trainable_params(), 0.1, 0.9)) is model


@pytest.mark.usefixtures("cpu_subprocesses")
@pytest.mark.slow
def test_the_reducer_averages_over_processes():
    assert nn.DistributedGradReducerThor(1, 3)((Tensor([2.0]),))[0].tolist() == [2]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    code = (
        "import sys, jax; rank = int(sys.argv[1]);"
        f"jax.distributed.initialize('{address}', 2, rank, coordinator_bind_address='{address}');"
        "from jaxms import Tensor, nn;"
        "print([nn.DistributedGradReducerThor(1, 3, mean)((Tensor([rank + 1.0]),))[0].item()"
        " for mean in (True, False)])"
    )
    processes = [
        subprocess.Popen([sys.executable, "-c", code, rank], stdout=subprocess.PIPE, text=True)
        for rank in "01"
    ]
    try:
        assert [process.communicate(timeout=120)[0].splitlines()[-1] for process in processes] == [
            "[1.5, 3.0]"
        ] * 2
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["ForiLoop", "WhileLoop"])
def test_dense_layer_in_an_on_device_loop_matches_a_python_loop(loop):
    class Repeated(nn.Cell):
        def __init__(self, loop):
            super().__init__()
            self.loop, self.dense = loop, nn.Dense(3, 3, Tensor(random_normal(3, 3)), "zeros")

        def construct(self, x):
            def apply_layer(index, h):
                return ops.tanh(self.dense(h))

            if self.loop == "ForiLoop":
                x = ops.ForiLoop()(0, 6, apply_layer, x)
            elif self.loop == "WhileLoop":
                carry = (Tensor(0), x)
                x = ops.WhileLoop()(
                    lambda c: c[0] < 6, lambda c: (c[0] + 1, apply_layer(*c)), carry
                )[1]
            else:
                for index in range(6):
                    x = apply_layer(index, x)
            return x.square().mean()

    def train_weight(loop):
        net = Repeated(loop)
        step = nn.TrainOneStepCell(net, nn.thor(net, 0.1, 0.03, 0.9, batch_size=8))
        step(Tensor(random_normal(8, 3)))
        return net.dense.weight.asnumpy()

    assert_close(train_weight(loop), train_weight(None))
