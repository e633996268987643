"""`jaxms.functional` against float64 formulas, and under JAX's transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from jaxms.ops.operations import _grad_ops as G

import jaxms as ms
from jaxms import Tensor, nn, ops
from jaxms import functional as F
from tests.helpers import random_normal


def test_layer_norm_forward_accuracy():
    x, gamma, beta = (
        random_normal(2, 3, 4, 3),
        random_normal(3, 4, 3),
        random_normal(3, 4, 3, seed=1),
    )
    y, mean, variance = ops.LayerNorm(1, 1)(Tensor(x), Tensor(gamma), Tensor(beta))
    x = x.astype(np.float64)
    expected_mean, expected_variance = (f(x, (1, 2, 3), keepdims=True) for f in (np.mean, np.var))
    expected = (x - expected_mean) / np.sqrt(expected_variance + 1e-7) * gamma + beta
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-4)
    assert mean.shape == variance.shape == (2, 1, 1, 1)
    np.testing.assert_allclose(mean, expected_mean, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(variance, expected_variance, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("reference_dtype", [np.float32, np.float64])
def test_layer_norm_backward_accuracy(reference_dtype):
    x, dy, gamma = random_normal(4096, 3072), random_normal(4096, 3072, seed=1), random_normal(3072)
    mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
    dx, dgamma, dbeta = G.LayerNormGrad(1, 1)(*map(Tensor, (x, dy, variance, mean, gamma)))
    x, dy, gamma, mean, variance = (
        a.astype(reference_dtype) for a in (x, dy, gamma, mean, variance)
    )
    scale = (variance + 1e-11) ** -0.5
    normalized, h = (x - mean) * scale, dy * gamma
    expected = scale * (
        h - h.mean(1, keepdims=True) - normalized * (h * normalized).mean(1, keepdims=True)
    )
    np.testing.assert_allclose(dx, expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(dgamma, (dy * normalized).sum(0), rtol=1e-6, atol=1e-3)
    np.testing.assert_allclose(dbeta, dy.sum(0), rtol=1e-6, atol=1e-3)


def test_ops_layer_norm_defaults_to_epsilon_1e_5():
    x = random_normal(3, 4) / 100
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(ops.layer_norm(Tensor(x), (4,)), expected, rtol=1e-5)


LABELS = np.array([2, 0], np.int32)
CUSTOM_VJP_CASES = {
    **{
        f.__name__: (f, (2, 3))
        for f in (
            F.relu,
            F.relu6,
            F.sigmoid,
            F.tanh,
            F.gelu_tanh,
            F.fast_gelu,
            F.softplus,
            F.log_softmax,
        )
    },
    "softmax": (lambda x: F.softmax(x, (0, 2)), (2, 3, 2)),
    "prelu": (F.prelu, (2, 3), (3,)),
    "mat_mul": (lambda a, b: F.mat_mul(a, b, True, True), (3, 2), (4, 3)),
    "batch_mat_mul": (F.batch_mat_mul, (2, 1, 2, 3), (2, 3, 2)),
    "bias_add": (lambda x, b: F.bias_add(x, b, "NHWC"), (2, 2, 3), (3,)),
    "conv2d with few channels": (
        lambda x, w: F.conv2d(x, w, 2, "same"),
        (1, 2, 4, 5),
        (2, 2, 2, 3),
    ),
    "grouped conv2d": (lambda x, w: F.conv2d(x, w, 1, 1, 2, 2, "NHWC"), (1, 4, 3, 2), (4, 2, 2, 1)),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2, 2, "same"), (1, 2, 3, 4)),
    "overlapping max_pool2d": (lambda x: F.max_pool2d(x, 3, 2, 1), (1, 1, 5, 4)),
    "dilated max_pool2d": (lambda x: F.max_pool2d(x, 2, 1, dilation=2), (1, 1, 4, 4)),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, 3, 2, "same"), (1, 1, 4, 5)),
    "layer_norm": (lambda *a: F.layer_norm(*a, 2, 1)[0], (2, 2, 3), (2, 3), (2, 3)),
    "batch_norm": (lambda x, g, b: F.batch_norm(x, g, b, b, b, True)[0], (4, 2), (2,), (2,)),
    "dropout": (lambda x: F.dropout(x, jax.random.key(0), 0.7)[0], (8,)),
    "cross-entropy": (lambda x: F.sparse_softmax_cross_entropy(x, LABELS), (2, 3)),
    "unnormalised labels": (lambda x: F.softmax_cross_entropy(x, jnp.ones_like(x)), (2, 3)),
}


@pytest.mark.parametrize("name", CUSTOM_VJP_CASES)
@pytest.mark.quick_compilation
@pytest.mark.sampled(2)
def test_backward_rules_match_finite_differences_and_compose(name):
    function, *shapes = CUSTOM_VJP_CASES[name]
    with jax.enable_x64(True):
        arrays = [
            jnp.asarray(random_normal(*s, seed=i, dtype=np.float64)) for i, s in enumerate(shapes)
        ]
        check_grads(jax.jit(function), arrays, order=1, modes=["rev"], eps=1e-6)

        def compute_loss(x):
            return jnp.sin(function(x, *arrays[1:])).sum()

        # The Hessian runs the rule in forward mode, and the differences run it under vmap.
        x, direction = arrays[0], random_normal(*shapes[0], seed=9, dtype=np.float64)
        gradient_plus, gradient_minus = jax.jit(jax.vmap(jax.grad(compute_loss)))(
            jnp.stack([x + 1e-6 * direction, x - 1e-6 * direction])
        )
        hessian_product = np.tensordot(jax.jit(jax.hessian(compute_loss))(x), direction, x.ndim)
        np.testing.assert_allclose(
            hessian_product, (gradient_plus - gradient_minus) / 2e-6, rtol=1e-5, atol=1e-7
        )


@pytest.mark.several_devices
def test_functions_run_under_pmap():
    x, w = random_normal(2, 1, 1, 6, 6), random_normal(2, 1, 3, 3)

    def compute_loss(w, x):
        return F.max_pool2d(F.relu(F.conv2d(x, w)), 2, 2).sum()

    summed = jax.pmap(lambda x: jax.lax.psum(jax.grad(compute_loss)(w, x), "i"), "i")(x)
    np.testing.assert_allclose(np.asarray(summed)[0], jax.grad(compute_loss)(w, x[:, 0]), rtol=1e-5)


def test_float32_matmul_requests_highest_precision():
    assert "HIGHEST" in jax.jit(F.mat_mul).lower(random_normal(2, 2), random_normal(2, 2)).as_text()


def test_channels_last_layers_agree_with_channels_first():
    x = random_normal(2, 3, 5, 6)

    def make_network(layout):
        layers = [
            nn.Conv2d(3, 4, (2, 3), has_bias=True, data_format=layout),
            nn.BatchNorm2d(4, data_format=layout),
            nn.MaxPool2d(2, data_format=layout),
            nn.AvgPool2d(2, data_format=layout),
        ]
        return nn.SequentialCell(layers).set_train()

    nchw_network, nhwc_network = make_network("NCHW"), make_network("NHWC")
    nhwc_network[0].weight.set_data(nchw_network[0].weight.transpose(0, 2, 3, 1))
    np.testing.assert_allclose(
        nhwc_network(x.transpose(0, 2, 3, 1)), nchw_network(x).transpose(0, 2, 3, 1), atol=1e-5
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: ops.gather(x, i, 0),
        lambda x, i: x[i],
        lambda x, i: ops.cross_entropy(x, i[:1].tile((3,))),
        lambda x, i: nn.SoftmaxCrossEntropyWithLogits(True)(x, i[:1].tile((3,))),
    ],
)
@pytest.mark.parametrize("index", [np.int32(3), np.int32(-4), np.int64(2**32)])
def test_out_of_range_raises_except_under_a_jax_transform(function, index):
    x, indices = Tensor(random_normal(3, 3)), Tensor(np.array([index]))
    for call in (function, ms.jit(function)):
        with pytest.raises(F.OutOfRangeError):
            call(x, indices).asnumpy()
    with jax.enable_x64():
        assert np.isnan(jax.jit(lambda x, i: function(Tensor(x), Tensor(i)))(x, indices)).all()


def test_results_follow_the_mathematics_where_mindspore_does_not():
    assert np.isnan(ops.maximum(Tensor(np.nan), 1)) and np.isnan(ops.amax(Tensor([np.nan, 1])))
    assert (
        float(ops.SparseSoftmaxCrossEntropyWithLogits()(Tensor([[1000.0, 0]]), Tensor([1]))) == 1000
    )
    assert float(ops.cross_entropy(Tensor([[0, 0, -np.inf]]), Tensor([0]))) == pytest.approx(
        np.log(2)
    )
    x = Tensor([1.0, 2.0, 3.0])
    assert ms.grad(lambda x: ops.gather(x, Tensor([-1]), 0))(x).tolist() == [0, 0, 1]
    assert ms.grad(lambda x: x[::-2] * Tensor([1.0, 2.0]))(x).tolist() == [2, 0, 1]
    small = Tensor([1e-3, 0.0])
    assert ms.grad(ops.L2Normalize())(small).tolist() == pytest.approx([100, 100])
    assert (Tensor(np.float64(1)) * 0.1).item() == 0.1


def test_ctc_loss_of_an_empty_label_sequence_is_that_of_the_all_blank_path():
    logits, blank = random_normal(2, 1, 3), 2
    probabilities = np.exp(np.float64(logits)) / np.exp(np.float64(logits)).sum(-1, keepdims=True)
    loss = F.ctc_loss(logits, np.int32([[0, 0]]), np.int32([blank]), np.int32([2]))
    np.testing.assert_allclose(loss, -np.log(probabilities[..., blank]).sum(0), rtol=1e-5)


def test_jvp_matches_the_formula():
    x, v = random_normal(4), random_normal(4, seed=1)
    y, tangent = ms.jvp(ops.tanh, Tensor(x), Tensor(v))
    np.testing.assert_allclose(y, np.tanh(x), rtol=1e-5)
    np.testing.assert_allclose(tangent, v / np.cosh(x) ** 2, rtol=1e-5)


def test_softmax_grad_matches_the_formula():
    y, dy = random_normal(2, 3), random_normal(2, 3, seed=1)
    expected = y * (dy - (y * dy).sum(-1, keepdims=True))
    np.testing.assert_allclose(G.SoftmaxGrad()(Tensor(y), Tensor(dy)), expected, rtol=1e-5)
