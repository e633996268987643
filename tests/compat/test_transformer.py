"""`parallel._transformer` against float64 formulas. MindSpore 2.10 no longer has it."""

import numpy as np
import pytest
from jaxms.parallel._transformer import AttentionMask, CrossEntropyLoss, TransformerEncoder
from scipy.special import log_softmax, softmax

from jaxms import Tensor

pytestmark = pytest.mark.quick_compilation


def test_encoder_with_a_causal_mask():
    rng = np.random.default_rng(0)
    encoder = TransformerEncoder(1, 1, 4, 8, 3, 2, hidden_act="relu")
    weights = {}
    for name, parameter in encoder.blocks[0].parameters_and_names():
        weights[name] = rng.uniform(-0.7, 0.7, parameter.shape)
        parameter.set_data(weights[name])

    def normalize(x, name):
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.gamma"] + weights[f"{name}.beta"]

    def project(x, name):
        weight = weights[f"{name}.weight"]
        return x @ (weight.T if "dense" in name else weight) + weights[f"{name}.bias"]

    x = rng.standard_normal((3, 4))
    query, key, value = (
        project(normalize(x, "layernorm1"), f"attention.dense{i}").reshape(3, 2, 2) for i in "123"
    )
    scores = np.einsum("qhd,khd->hqk", query, key) / np.sqrt(2) - 1e4 * (1 - np.tri(3))
    attended = np.einsum("hqk,khd->qhd", softmax(scores, -1), value).reshape(3, 4)
    hidden = x + project(attended, "attention.projection")
    activations = np.maximum(project(normalize(hidden, "layernorm2"), "output.mapping"), 0)
    output, _ = encoder(Tensor(np.float32(x[None])), AttentionMask(3)(Tensor([[1, 1, 1]])))
    expected = hidden + project(activations, "output.projection")
    np.testing.assert_allclose(output[0], expected, atol=1e-2)  # the products are in float16


def test_masked_cross_entropy():
    logits = np.float32([[1, 2], [3, 0], [0, 5]])
    loss = CrossEntropyLoss()(Tensor(logits), Tensor([0, 1, 1]), Tensor([1.0, 1.0, 0.0]))
    assert loss.item() == pytest.approx(-log_softmax(logits, 1)[[0, 1], [0, 1]].mean(), rel=1e-4)
