"""Lowering and compiling for a GPU or TPU, which needs neither."""

import json
import re

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import models, nn
from jaxms.functional._kernels import dispatch
from tests.helpers import TESTS_DIRECTORY, run_python

UNIQUE_CONTEXT = jax.make_user_context(None)


@pytest.fixture(autouse=True)
def separate_trace_cache():
    """These tests patch the choice of platforms, which is not in the key of JAX's trace cache."""
    with UNIQUE_CONTEXT(object()):
        yield


@pytest.mark.parametrize("dtype", [ms.float32, ms.bfloat16], ids=str)
def test_cpu_kernels_stay_out_of_programs_for_accelerators(dtype, monkeypatch):
    monkeypatch.setattr(dispatch, "get_target_platforms", lambda: ("cpu",))

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            shapes = [(3, 16, 5, 1, 1), (16, 16, 3, 1, 1), (16, 16, 3, 2, 16), (16, 64, 1, 1, 1)]
            convolutions = [nn.Conv2d(*shape[:4], group=shape[4]) for shape in shapes]
            self.image = nn.SequentialCell(*convolutions, nn.BatchNorm2d(64), nn.MaxPool2d(2, 2))
            self.lstm, self.norm = nn.LSTM(64, 64), nn.LayerNorm((64,))

        def construct(self, x):
            steps = self.image(x).flatten(start_dim=2).transpose(2, 0, 1)
            return self.norm(self.lstm(steps)[0][-1]).float()

    net = nn.WithLossCell(Net().to_float(dtype), nn.CrossEntropyLoss())
    step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9)).set_train()
    state, structure = jax.tree.flatten(step)

    @jax.jit
    def function(state, *batch):
        step = jax.tree.unflatten(structure, state)
        return step(*batch), jax.tree.leaves(step)

    batch = np.ones((4, 3, 16, 16), np.float32), np.ones(4, np.int32)
    for platform in ("cpu", "cuda", "tpu"):
        text = jax.export.export(function, platforms=[platform])(state, *batch).mlir_module()
        assert ("inlineable" in text) == ("is_finite" in text) == (platform == "cpu")
        assert ("select_and_scatter" in text) == (platform != "cpu")
        # Three for each layer, but for the gradient of the images.
        assert text.count("stablehlo.convolution") == 11 or platform == "cpu"


def test_pallas_kernels_lower_for_cuda(monkeypatch):
    monkeypatch.setattr(dispatch, "get_target_platforms", lambda: ("cuda",))
    net = ms.amp.auto_mixed_precision(models.GPT2(2050, 128, 64, 1, 2).set_train(), "O2")

    def compute_gradients(net, tokens):
        def compute_loss():
            return ms.ops.cross_entropy(net(tokens).reshape(256, -1), tokens.ravel())

        return ms.grad(compute_loss, None, net.trainable_params())()

    traced = jax.jit(compute_gradients).trace(net, ms.Tensor(np.ones((2, 128), np.int64)))
    text = traced.lower(lowering_platforms=("cuda",)).as_text(debug_info=True)
    for name in (
        "compute_output",
        "query_grad",
        "key_value_grad",
        "with_gradient",
        "layer_norm_grad",
    ):
        assert re.search(f"{name}\\W+pallas_call", text), name


# The temporaries in GiB, traffic in GB and kernel count of docs/gpu.md plus 5%, and the expected
# cuDNN calls.
H100_LIMITS = {
    "gpt2": (3.5, 32, 760, {"__cudnn$fmhaSoftmax": 12, "__cudnn$fmhaSoftmaxBackward": 12}),
    "bert": (2.8, 31.5, 1020, {}),
    "resnet50": (5.35, 49, 1140, {}),
}


@pytest.mark.slow
@pytest.mark.skipif(not dispatch._has_cuda_plugin(), reason="requires jax[cuda13]")
@pytest.mark.parametrize("workload", H100_LIMITS)
def test_steps_compiled_for_an_h100_stay_within_their_limits(workload):
    script = TESTS_DIRECTORY.parent / "benchmarks" / "gpu" / "compile_for_h100.py"
    process = run_python(script, workload)
    assert process.returncode == 0, process.stderr
    summary, (temporaries, traffic, kernel_count, calls) = (
        json.loads(process.stdout),
        H100_LIMITS[workload],
    )
    assert summary["temporaries_gib"] <= temporaries
    assert summary["traffic_gb"] <= traffic
    assert summary["kernel_count"] <= kernel_count
    assert calls.items() <= summary["custom_calls"].items()
    assert not summary["stores_scores"]
