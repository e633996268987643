"""Programs with fused operations against the same programs run operator by operator."""

import math

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops
from jaxms.functional import _fusion
from jaxms.functional._fusion import graph
from tests.functional.helpers import assert_relative_error_below, use_gpu_kernels
from tests.helpers import random_normal

BATCH, HEADS, LENGTH, SIZE = 2, 2, 24, 16
SHAPE = (BATCH, HEADS, LENGTH, SIZE)
LOWER_TRIANGLE = np.tri(LENGTH, dtype=bool)
IS_TOKEN = np.arange(LENGTH) < np.array([LENGTH, 9]).reshape(2, 1, 1, 1)
# Each side rounds about four intermediate results to float16.
TOLERANCE = 3 * 2**-10


@pytest.fixture
def fused_calls(monkeypatch):
    """The function name and the arguments of each node that a rewrite makes."""
    calls, replace = [], graph.Graph.replace

    def record_replacement(self, node, function, outputs, **arguments):
        calls.append((function.__name__, arguments))
        replace(self, node, function, outputs, **arguments)

    monkeypatch.setattr(graph.Graph, "replace", record_replacement)
    return calls


def assert_fusion_keeps_results(function, *arrays, weights=None, tolerance=TOLERANCE):
    def compute_loss(*inputs):
        y = function(*inputs)
        return (y.float() * Tensor(random_normal(*y.shape, seed=9))).sum(), y

    def run():
        positions = tuple(i for i, x in enumerate(arrays) if x.dtype.kind == "f")
        differentiate = ms.value_and_grad(compute_loss, positions, weights, has_aux=True)
        ms.set_seed(1)
        (_, y), gradients = ms.jit(differentiate)(*map(Tensor, arrays))
        return jax.tree.leaves((y, gradients))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_fusion, "_REWRITES", ())
        expected = run()
    with use_gpu_kernels():
        assert_relative_error_below(run(), expected, tolerance)


def make_sequences(*shapes):
    shapes = shapes or (SHAPE,) * 3
    return [random_normal(*shape, seed=i, dtype=np.float16) for i, shape in enumerate(shapes)]


def attend_as_bert(query, key, value):
    scores = ops.Mul()(0.25, ops.BatchMatMul(transpose_b=True)(query, key))
    scores = ops.Add()((1 - Tensor(IS_TOKEN, ms.float16)) * -10000.0, scores)
    return ops.BatchMatMul()(ops.dropout(nn.Softmax()(scores), 0.2), value)


def attend_causally(query, key, value):
    scores = ops.matmul(query, key.swapaxes(2, 3)) / math.sqrt(SIZE)
    is_future = ops.triu(ops.ones((LENGTH, LENGTH)), 1).bool()
    return ops.softmax(scores.masked_fill(is_future, -math.inf), -1) @ value


def attend_with_float32_softmax(query, key, value):
    scores = (query @ key.transpose(0, 1, 3, 2)).float() * SCALE
    scores = scores - 1e4 * Tensor(~LOWER_TRIANGLE, ms.float32)
    weights = ops.Softmax()(scores.reshape(BATCH, -1, LENGTH)).half().reshape(scores.shape)
    return ops.Dropout(0.9)(weights)[0] @ value


def attend_with_two_masks(query, key, value):
    scores = ops.select(Tensor(LOWER_TRIANGLE), (query @ key.swapaxes(2, 3)).float(), -20) * 0.3
    scores = scores + Tensor(random_normal(HEADS, LENGTH, LENGTH))
    return ops.softmax(scores.masked_fill(Tensor(~IS_TOKEN[..., ::-1]), -1e9)).half() @ value


def attend_in_rank_three(query, key, value):
    query, key, value = (x.reshape(-1, LENGTH, SIZE) for x in (query, key, value))
    scores = ops.bmm(query, key.swapaxes(1, 2)).view(BATCH, HEADS, LENGTH, LENGTH) / 4
    scores = scores.masked_fill(Tensor(~IS_TOKEN), -6e4).view(-1, LENGTH, LENGTH)
    return ops.bmm(ops.softmax(scores), value)


def attend_in_windows(query, key, value):
    scores = (query @ key.swapaxes(2, 3) / 4).reshape(1, BATCH, HEADS, LENGTH, LENGTH)
    scores += Tensor(random_normal(BATCH, 1, LENGTH, LENGTH), ms.float16)
    return ops.softmax(scores.reshape(-1, HEADS, LENGTH, LENGTH)) @ value


def attend_with_one_key_head(query, key, value):
    return ops.softmax(query @ key[:, :1].swapaxes(2, 3) / 4) @ value[:, :1]


SCALE = Tensor(0.25)


@pytest.mark.parametrize(
    ("attend", "is_causal"),
    [
        (attend_as_bert, False),
        (attend_causally, True),
        (attend_with_float32_softmax, True),
        (attend_with_two_masks, False),
        (attend_in_rank_three, False),
        (attend_in_windows, False),
        (attend_with_one_key_head, False),
    ],
)
@pytest.mark.sampled(2)
def test_hand_written_attention_is_fused(attend, is_causal, fused_calls):
    assert_fusion_keeps_results(attend, *make_sequences())
    assert [(name, call["is_causal"]) for name, call in fused_calls] == [("_attend", is_causal)]


def test_trained_bias_gets_its_gradient(fused_calls):
    def attend(query, key, value, bias):
        return ops.softmax(query @ key.swapaxes(2, 3) * -SCALE.half() + bias) @ value

    arrays = make_sequences(SHAPE, SHAPE, SHAPE, (HEADS, LENGTH, LENGTH))
    assert_fusion_keeps_results(attend, *arrays)
    assert len(fused_calls) == 1


def reuse_probabilities(query, key, value):
    weights = ops.softmax(query @ key.swapaxes(2, 3) / 4)
    return weights @ value + weights[..., :SIZE]


def reuse_dropout_mask(query, key, value):
    weights, mask = ops.Dropout(0.5)(ops.softmax(query @ key.swapaxes(2, 3) / 4))
    return weights @ value + mask[..., :SIZE]


def multiply_by_dropout_mask(query, key, value):
    return ops.Dropout(0.5)(ops.softmax(query @ key.swapaxes(2, 3)))[1] @ value + query + key


@pytest.mark.parametrize(
    "function",
    [
        reuse_probabilities,
        reuse_dropout_mask,
        multiply_by_dropout_mask,
        lambda query, key, value: ops.softmax(query @ key.swapaxes(2, 3) / 4, 2) @ value,
        lambda query, key, value: ops.softmax((query @ key.swapaxes(2, 3)).tanh()) @ value,
        lambda query, key, value: ops.softmax(1 - query @ key.swapaxes(2, 3) / 4) @ value,
    ],
)
def test_other_patterns_are_left_alone(function, fused_calls):
    assert_fusion_keeps_results(function, *make_sequences())
    assert not fused_calls


def test_attention_is_fused_in_inference_and_under_recompute(fused_calls):
    class Attention(nn.Cell):
        def construct(self, *inputs):
            return attend_causally(*inputs)

    inputs = list(map(Tensor, make_sequences()))
    expected = attend_causally(*inputs)
    with use_gpu_kernels():
        assert_relative_error_below(ms.jit(Attention())(*inputs), expected, TOLERANCE)
    assert_fusion_keeps_results(Attention().recompute(), *make_sequences())
    assert len(fused_calls) == 2


def test_dense_layers_on_one_input_share_a_product(fused_calls):
    layers = nn.CellList([nn.Dense(12, size).to_float(ms.float16) for size in (8, 16, 8)])

    def project(x):
        return ops.concat([layer(x.reshape(-1, 12)) for layer in layers], 1)

    assert_fusion_keeps_results(
        project, random_normal(2, 256, 12), weights=layers.trainable_params()
    )
    assert [len(call["weights"]) for _, call in fused_calls] == [3]


@pytest.mark.parametrize(
    "loss",
    [
        nn.CrossEntropyLoss(Tensor(np.linspace(1, 2, 2051), ms.float32), ignore_index=3),
        nn.SoftmaxCrossEntropyWithLogits(sparse=True),
    ],
    ids=["weighted mean", "per row"],
)
def test_output_layer_is_fused_with_its_loss(loss, fused_calls):
    layer = nn.Dense(16, 2051).to_float(ms.float16)
    labels = np.resize([3, 2050, 0, 1000, 77], 256)

    def compute_loss(x, labels):
        return loss(layer(x).float().reshape(256, -1), labels) * 64

    x = random_normal(2, 128, 16)
    assert_fusion_keeps_results(compute_loss, x, labels, weights=layer.trainable_params())
    assert len(fused_calls) == 1


class ResidualBlock(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.shortcut = (nn.BatchNorm2d(3, beta_init=0.5) for _ in "abc")

    def construct(self, x):
        return ops.relu(self.second(ops.relu(self.first(x)) * x) + self.shortcut(x * x))


@pytest.mark.parametrize(("level", "tolerance"), [("O0", 1e-4), ("O2", TOLERANCE)])
def test_batch_norm_is_fused_with_addition_and_relu(level, tolerance, fused_calls):
    block = ms.amp.auto_mixed_precision(ResidualBlock().set_train(), level)
    x = random_normal(4, 3, 6, 5) + 2
    assert_fusion_keeps_results(block, x, weights=block.trainable_params(), tolerance=tolerance)
    activations = [(call.get("has_relu"), bool(call.get("residual"))) for _, call in fused_calls]
    assert activations == [(True, False), (True, True), (None, False)]
    # Two steps, one on each path, moved the statistics.
    np.testing.assert_allclose(block.first.moving_mean, 0.19 * x.mean((0, 2, 3)), rtol=1e-3)


def test_fused_batch_norm_is_accurate_far_from_zero():
    x = random_normal(8, 3, 6, 5) + 3000
    with use_gpu_kernels():
        y = ms.jit(nn.BatchNorm2d(3).set_train())(Tensor(x))
    centered = np.float64(x) - x.mean((0, 2, 3), np.float64, keepdims=True)
    np.testing.assert_allclose(y, centered / centered.std((0, 2, 3), keepdims=True), atol=1e-3)


def test_layer_norm_reads_half_precision_at_amp_level_o2(fused_calls):
    net = ms.amp.auto_mixed_precision(nn.SequentialCell(nn.LayerNorm((72,))), "O2")
    assert_fusion_keeps_results(net, random_normal(3, 101, 72), weights=net.trainable_params())
    assert [call["x"].dtype for _, call in fused_calls] == [np.float16]
