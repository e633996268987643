"""Layers and optimizers that MindSpore 2.10 cannot run on a CPU, against formulas in float64."""

import numpy as np
import pytest
import scipy.signal
from scipy.special import expit as sigmoid

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from tests.helpers import random_normal
from tests.ops.helpers import assert_all_close, parametrize_call

pytestmark = pytest.mark.numerical

X, IMAGES = random_normal(2, 3, 4), random_normal(2, 2, 3, 4)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (
            lambda x: nn.ClipByNorm(2)(x, 2.0),
            X / np.maximum(np.linalg.norm(X, axis=2)[..., None] / 2, 1),
        ),
        (
            lambda x: nn.EmbeddingLookup(3, 4, x[0], max_norm=0.1)(Tensor([2, 0])).norm(dim=1),
            [0.1, 0.1],
        ),
        (lambda x: nn.SoftMarginLoss()(x, x.sign()), np.log1p(np.exp(-np.abs(X))).mean()),
        (nn.Linear(4, 2, False, "ones"), X.sum(2, keepdims=True).repeat(2, 2)),
    ],
)
@parametrize_call
def test_expression_matches_formula(call, function, expected):
    assert_all_close([call(function, X)], [expected])


@parametrize_call
def test_unfold_orders_channels_by_pixel(call):
    pixels = [IMAGES[..., i : i + 2, j : j + 2 : 2] for i in (0, 1) for j in (0, 2)]
    layer = nn.Unfold((1, 2, 2, 1), (1, 1, 2, 1), (1, 1, 2, 1))
    assert_all_close([call(layer, IMAGES)], [np.concatenate(pixels, 1)])


@parametrize_call
def test_instance_norm_uses_per_sample_statistics(call):
    layer = nn.InstanceNorm2d(2, gamma_init=2.0).set_train()
    mean, variance = IMAGES.mean((2, 3), keepdims=True), IMAGES.var((2, 3), keepdims=True)
    normalized = (IMAGES - mean) / np.sqrt(variance + 1e-5)
    assert_all_close(
        [call(layer, IMAGES), layer.moving_mean], [2 * normalized, 0.1 * mean.mean((0, 2, 3))]
    )
    assert_all_close(
        [call(nn.InstanceNorm1d(2), IMAGES.reshape(2, 2, 12))], [normalized.reshape(2, 2, 12)]
    )


@parametrize_call
def test_ssim(call):
    x, y = sigmoid(random_normal(2, 1, 1, 5, 6).astype(np.float64))
    gaussian = scipy.signal.windows.gaussian(3, 0.8)

    def apply_gaussian_filter(image):
        return scipy.signal.convolve2d(
            image[0, 0], np.outer(gaussian, gaussian) / gaussian.sum() ** 2, "valid"
        )

    variance_sum = (
        apply_gaussian_filter(x * x)
        - apply_gaussian_filter(x) ** 2
        + apply_gaussian_filter(y * y)
        - apply_gaussian_filter(y) ** 2
    )
    numerator = (2 * apply_gaussian_filter(x) * apply_gaussian_filter(y) + 1e-4) * (
        2 * (apply_gaussian_filter(x * y) - apply_gaussian_filter(x) * apply_gaussian_filter(y))
        + 9e-4
    )
    expected = (
        numerator
        / (apply_gaussian_filter(x) ** 2 + apply_gaussian_filter(y) ** 2 + 1e-4)
        / (variance_sum + 9e-4)
    )
    assert_all_close([call(nn.SSIM(1.0, 3, 0.8), x, y)], [[expected.mean()]])


def test_lamb(any_mode):
    weight = Parameter(random_normal(2, 3), "weight")
    optimizer, w, m, v = (
        nn.Lamb([weight], 0.1, weight_decay=0.2),
        np.float64(random_normal(2, 3)),
        0,
        0,
    )
    for step in (1, 2, 3):
        g = random_normal(2, 3, seed=step)
        optimizer((Tensor(g),))
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * np.float64(g) ** 2
        direction = m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-6) + 0.2 * w
        w = w - 0.1 * np.linalg.norm(w) / np.linalg.norm(direction) * direction
    state = optimizer.parameters_dict()
    assert_all_close([weight, state["lamb_m.weight"], state["lamb_v.weight"]], [w, m, v])


def test_ftrl_shrinks_both_signs_toward_zero():
    weight, g = Parameter(np.float32([1, -1, 0.2])), 0.5
    linear = g - (np.sqrt(0.2 + g * g) - np.sqrt(0.2)) / 0.1 * weight.asnumpy()
    nn.FTRL([weight], 0.2, 0.1, l1=0.3)((ops.full(3, g),))
    assert_all_close(
        [weight], [-np.sign(linear) * np.maximum(abs(linear) - 0.3, 0) * 0.1 / np.sqrt(0.45)]
    )


@parametrize_call
def test_gradient_accumulation_applies_mean_gradient(call):
    weight = Parameter(np.zeros(2, np.float32))
    accumulate, weight_history = ms.boost.GradientAccumulation(2, nn.SGD([weight], 1.0)), []
    for gradient in (1, 3, 5, 9):
        call(accumulate, Tensor(0.0), (Tensor([1.0, 1.0]) * gradient,))
        weight_history.append(float(weight[0]))
    assert weight_history == [0, -2, -2, -9]


def test_recompute_preserves_gradients_state_and_dropout_masks():
    def compute_gradients_and_state(recompute):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.5)).set_train()
        if recompute:
            net.recompute()
        gradients = ms.jit(ms.grad(lambda x: (net(x) ** 3).sum(), None, net.trainable_params()))
        return *gradients(Tensor(X[0])), net[1].moving_mean

    assert_all_close(compute_gradients_and_state(True), compute_gradients_and_state(False))
