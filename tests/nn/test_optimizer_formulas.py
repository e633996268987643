"""Optimizers that MindSpore cannot run on a CPU or gets wrong, against float64 formulas."""

import numpy as np
import pytest

import jaxms as ms
from jaxms import Parameter, Tensor, mint, nn
from jaxms.experimental import optim
from tests.helpers import random_normal

W, *GRADIENTS = np.float64(random_normal(4, 3, 2)) * np.reshape([1, 3, 0.1, 1], (4, 1, 1))


def run_steps(make_optimizer, initial=W, gradients=GRADIENTS, dtype=np.float32):
    weight = Parameter(initial.astype(dtype), "weight")
    optimizer = make_optimizer([weight])
    for gradient in gradients:
        optimizer((Tensor(gradient.astype(dtype)),))
    return weight.asnumpy()


def compute_adam(is_decoupled, amsgrad):
    w, m, v, v_max = W, 0, 0, 0
    for step, g in enumerate(GRADIENTS, 1):
        g, w = (g, w * (1 - 0.1 * 0.2)) if is_decoupled else (g + 0.2 * w, w)
        m, v = 0.8 * m + 0.2 * g, 0.5 * v + 0.5 * g**2
        v_max = np.maximum(v_max, v) if amsgrad else v
        w = w - 0.1 * m / (1 - 0.8**step) / (np.sqrt(v_max / (1 - 0.5**step)) + 1e-2)
    return w


@pytest.mark.parametrize(
    ("name", "amsgrad"), [("Adam", False), ("Adam", True), ("AdamW", True), ("FusedAdamW", False)]
)
@pytest.mark.sampled(2)
def test_mint_adam(name, amsgrad):
    actual = run_steps(lambda p: getattr(mint.optim, name)(p, 0.1, (0.8, 0.5), 1e-2, 0.2, amsgrad))
    np.testing.assert_allclose(actual, compute_adam(name != "Adam", amsgrad), atol=1e-6)


@pytest.mark.slow
def test_float64_weights_are_updated_in_float64():
    def make_optimizer(weights):
        optimizer = optim.AdamW(weights, 0.1, (0.8, 0.5), 1e-2, 0.2)
        optimizer.param_groups[0]["lr"] = 0.1
        return optimizer

    actual = run_steps(make_optimizer, dtype=np.float64)
    np.testing.assert_allclose(actual, compute_adam(True, False), atol=1e-13)


def test_mint_sgd_follows_its_scheduler_in_a_compiled_step():
    weight = Parameter(np.float32(W), "weight")
    optimizer = mint.optim.SGD([weight], 0.1, momentum=0.9, dampening=0.5)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    step = ms.jit(lambda gradient: (optimizer((gradient,)), scheduler.step()))
    expected, velocity = W, None
    for index, g in enumerate(GRADIENTS):
        step(Tensor(np.float32(g)))
        velocity = g if velocity is None else 0.9 * velocity + 0.5 * g
        expected = expected - 0.1 * 0.5**index * velocity
    np.testing.assert_allclose(weight, expected, atol=1e-6)


def test_changes_to_param_groups_apply_from_the_next_step(any_mode):
    first, second, g = Parameter([1.0], "first"), Parameter([1.0], "second"), Tensor([1.0])
    optimizer = optim.SGD([first], 0.5)
    optimizer((g,))
    optimizer.param_groups[0].update(lr=0.25, weight_decay=2.0)
    optimizer.add_param_group({"params": second, "lr": 2.0})
    optimizer((g, g))
    assert (first.item(), second.item()) == (0, -1)


@pytest.mark.parametrize("use_clip", [False, True])
@pytest.mark.slow
def test_lars_takes_over_the_decay_and_the_loss_scale(use_clip):
    def make_optimizer(weights):
        return nn.LARS(nn.Momentum(weights, 0.5, 0.9, 0.2, 4.0), 1e-2, 0.1, use_clip)

    w, velocity = W, 0
    for g in GRADIENTS:
        ratio = 0.1 * np.linalg.norm(w) / (np.linalg.norm(g / 4) + 0.2 * np.linalg.norm(w) + 1e-2)
        velocity = 0.9 * velocity + (min(ratio / 0.5, 1) if use_clip else ratio) * (g / 4 + 0.2 * w)
        w = w - 0.5 * velocity
    np.testing.assert_allclose(run_steps(make_optimizer), w, atol=1e-6)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda p: nn.Adam(p, 0.1, weight_decay=0.1),
        lambda p: nn.RMSProp(p, centered=True),
        lambda p: nn.SGD(p, momentum=0.9, dampening=0.5),
        lambda p: optim.Adagrad(p, initial_accumulator_value=0.5),
        pytest.param(lambda p: nn.Momentum(p, 0.1, 0.9), marks=pytest.mark.slow),
        pytest.param(lambda p: nn.Lamb(p, 0.1), marks=pytest.mark.slow),
        pytest.param(lambda p: nn.Rprop(p), marks=pytest.mark.slow),
        pytest.param(lambda p: nn.ASGD(p), marks=pytest.mark.slow),
        pytest.param(lambda p: optim.NAdam(p), marks=pytest.mark.slow),
        pytest.param(lambda p: mint.optim.AdamW(p, 0.1, amsgrad=True), marks=pytest.mark.slow),
    ],
)
def test_complex_weight_is_updated_as_two_real_ones(make_optimizer):
    w, *gradients = (x @ [1, 1j] for x in (W, *GRADIENTS))
    actual = run_steps(make_optimizer, w, gradients, np.complex64)
    np.testing.assert_allclose(actual, run_steps(make_optimizer) @ [1, 1j], atol=1e-6)


@pytest.mark.slow
def test_lazy_adam_leaves_the_unused_rows_of_a_sparse_table():
    def make_optimizer(weights):
        weights[0]._has_sparse_gradient = True
        return nn.LazyAdam(weights, 0.1, weight_decay=0.1)

    gradients = [GRADIENTS[0] * [[1], [1], [0]], GRADIENTS[1] * [[1], [0], [0]]]
    after_one, after_two = (
        run_steps(lambda p: nn.Adam(p, 0.1, weight_decay=0.1), W, gradients[:count])
        for count in (1, 2)
    )
    actual = run_steps(make_optimizer, W, gradients)
    np.testing.assert_allclose(actual, [after_two[0], after_one[1], W[2]], atol=1e-6)


def test_warm_restarts_at_a_fractional_epoch_of_a_longer_period():
    optimizer = optim.SGD([Parameter([1.0])], 1.0)
    scheduler = optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2, 2)
    scheduler.step(7.5)  # 1.5 into the third period, of 8
    assert scheduler.get_last_lr()[0].item() == pytest.approx((1 + np.cos(np.pi * 1.5 / 8)) / 2)


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda p: optim.Adam(p, betas=(1.0, 0.9)), ValueError, "betas"),
        (lambda p: optim.SGD(p, -1.0), ValueError, "lr"),
        (lambda p: optim.SGD(p, 0.1, nesterov=True), ValueError, "nesterov"),
        (lambda p: optim.SGD([{"params": p}, {"params": p}], 0.1), ValueError, "params"),
        (lambda p: optim.lr_scheduler.StepLR(nn.SGD(p), 1), TypeError, "optimizer"),
        (lambda p: optim.lr_scheduler.StepLR(optim.Adam(p), 1, 0.1, 3), KeyError, "last_epoch"),
        (lambda p: nn.AdaFactor(p, 0.1), ValueError, "learning_rate"),
        (lambda p: nn.Rprop(p, etas=(0.5, 0.9)), ValueError, "etas"),
    ],
)
def test_invalid_argument_is_named(call, error, name):
    with pytest.raises(error, match=f"'{name}"):
        call([Parameter([1.0])])
