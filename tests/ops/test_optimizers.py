"""Optimizer operators that MindSpore cannot run on a CPU or gets wrong, against formulas."""

import numpy as np
import pytest

from jaxms import Parameter, Tensor, ops
from tests.helpers import random_normal

W, M, G = np.float64(random_normal(3, 4, 3))
S = 1 + M**2
INDICES = np.int32([3, 0])


def make_parameters(*arrays):
    return [Parameter(np.float32(x)) for x in arrays]


def assert_close(actual, expected):
    for value, expected_value in zip(actual, expected, strict=True):
        np.testing.assert_allclose(value, expected_value, rtol=2e-5, atol=2e-6)


def shrink(x, threshold):
    return np.sign(x) * np.maximum(np.abs(x) - threshold, 0)


def test_dual_averaging_shrinks_both_signs():
    w, total, squares = make_parameters(W, M, S)
    ops.ApplyAdagradDA()(w, total, squares, Tensor(np.float32(G)), 0.3, 0.2, 0.5, Tensor(2))
    expected = -0.3 * shrink(M + G, 0.4) / (0.3 + np.sqrt(S + G**2))
    assert_close([w, total, squares], [expected, M + G, S + G**2])


def test_adagrad_without_update_slots_keeps_the_accumulator():
    w, accum = make_parameters(W, S)
    ops.ApplyAdagrad(False)(w, accum, 0.1, Tensor(np.float32(G)))
    assert_close([w, accum], [W - 0.1 * G / np.sqrt(S), S])


@pytest.mark.parametrize("use_nesterov", [False, True])
def test_keras_momentum(use_nesterov):
    w, accum = make_parameters(W, M)
    ops.ApplyKerasMomentum(False, use_nesterov)(w, accum, 0.1, Tensor(np.float32(G)), 0.9)
    velocity = 0.9 * M - 0.1 * G
    assert_close(
        [w, accum], [W + (0.9 * velocity - 0.1 * G if use_nesterov else velocity), velocity]
    )


@pytest.mark.parametrize(("use_clip", "learning_rate"), [(False, 0.1), (True, 0.1), (True, 1e-3)])
def test_lars_update(use_clip, learning_rate):
    w, g = make_parameters(W, G)
    ratio = 0.01 * np.linalg.norm(W) / (np.linalg.norm(G) + 0.2 * np.linalg.norm(W) + 1e-2)
    ratio = min(ratio / learning_rate, 1) if use_clip else ratio
    actual = ops.LARSUpdate(1e-2, 0.01, use_clip)(
        w, g, *ops.SquareSumAll()(w, g), 0.2, learning_rate
    )
    assert_close([actual], [ratio * (G + 0.2 * W)])


def test_fused_cast_adam_weight_decay_divides_by_the_global_norm():
    (w, m, v), g = make_parameters(W, M, S), np.float16(G)
    ops.FusedCastAdamWeightDecay()(w, m, v, 0.1, 0.5, 0.75, 1e-2, 0.2, Tensor(g), Tensor(2.0))
    mean, square = (M + np.float64(g) / 2) / 2, 0.75 * S + (np.float64(g) / 2) ** 2 / 4
    assert_close([w, m, v], [W - 0.1 * (mean / (np.sqrt(square) + 1e-2) + 0.2 * W), mean, square])


def test_fused_adafactor_on_a_vector():
    squares = 0.75 * S[0] + 0.25 * G[0] ** 2
    update = G[0] / np.sqrt(squares)
    expected = W[0] - 0.1 * update / max(1, np.sqrt(np.mean(update**2)) / 0.1)
    for operator, scale in (
        (ops.FusedAdaFactor(), ()),
        (ops.FusedAdaFactorWithGlobalNorm(), (4.0,)),
    ):
        g, w, unused, v = make_parameters(G[0] * np.prod(scale), W[0], [0], S[0])
        operator((0.0, 1e-3), 0.1, 0.9, 0.75, 0.0, 0.1, g, w, unused, unused, unused, v, *scale)
        assert_close([w, v], [expected, squares])


# The state, a sparse operator and the dense one that it equals on each row.
SPARSE_AND_DENSE = [
    (
        (),
        lambda w, g, i: ops.SparseApplyProximalGradientDescent()(w, 0.3, 0.8, 0.5, g, i),
        lambda w, g: ops.ApplyProximalGradientDescent()(w, 0.3, 0.8, 0.5, g),
    ),
    (
        (M,),
        lambda w, m, g, i: ops.SparseApplyMomentum(False, True)(w, m, 0.1, g, i, 0.9),
        lambda w, m, g: ops.ApplyMomentum(True)(w, m, 0.1, g, 0.9),
    ),
    (
        (S,),
        lambda w, s, g, i: ops.SparseApplyProximalAdagrad()(w, s, 0.3, 0.8, 0.5, g, i),
        lambda w, s, g: ops.ApplyProximalAdagrad()(w, s, 0.3, 0.8, 0.5, g),
    ),
    (
        (M, S),
        lambda w, m, s, g, i: ops.SparseApplyAdagradDA()(w, m, s, g, i, 0.3, 0.2, 0.5, 2),
        lambda w, m, s, g: ops.ApplyAdagradDA()(w, m, s, g, 0.3, 0.2, 0.5, 2),
    ),
    (
        (S, S),
        lambda w, s, t, g, i: ops.SparseApplyAdadelta(1e-2)(w, s, t, 0.5, 0.9, g, i),
        lambda w, s, t, g: ops.ApplyAdadelta()(w, s, t, 0.5, 0.9, 1e-2, g),
    ),
    (
        (S, M),
        lambda w, s, m, g, i: ops.SparseApplyRMSProp(0.9, 0.5, 1e-2)(w, s, m, 0.1, g, i),
        lambda w, s, m, g: ops.ApplyRMSProp()(w, s, m, 0.1, g, 0.9, 0.5, 1e-2),
    ),
    (
        (M, S, M),
        lambda *x: ops.SparseApplyCenteredRMSProp()(*x[:4], 0.1, 0.9, 0.5, 1e-2, *x[4:]),
        lambda *x: ops.ApplyCenteredRMSProp()(*x, 0.1, 0.9, 0.5, 1e-2),
    ),
    (
        (S, M),
        lambda *x: ops.SparseApplyFtrlV2(0.5, 0.2, 0.1, 0.3, -0.5)(*x),
        lambda w, s, z, g: ops.ApplyFtrl()(w, s, z.set_data(z + 0.6 * w), g, 0.5, 0.2, 0.1, -0.5),
    ),
]


@pytest.mark.parametrize(("state", "update_sparse", "update_dense"), SPARSE_AND_DENSE)
@pytest.mark.sampled(4)
def test_sparse_operator_updates_only_its_rows(state, update_sparse, update_dense):
    variables, rows = (
        make_parameters(W, *state),
        make_parameters(*(x[INDICES] for x in (W, *state))),
    )
    update_sparse(*variables, Tensor(np.float32(G[:2])), Tensor(INDICES))
    update_dense(*rows, Tensor(np.float32(G[:2])))
    expected = [x.copy() for x in (W, *state)]
    for array, new_rows in zip(expected, rows, strict=True):
        array[INDICES] = new_rows.asnumpy()
    assert_close(variables, expected)


def test_fused_sparse_operator_sums_the_gradients_of_a_repeated_index():
    w, accum, g = make_parameters(W, S, G[:2])
    ops.FusedSparseProximalAdagrad()(w, accum, 0.1, 0.0, 0.0, g, Tensor(np.int32([1, 1])))
    total = G[0] + G[1]
    assert_close([w[1], w[0]], [W[1] - 0.1 * total / np.sqrt(S[1] + total**2), W[0]])


def test_invalid_inputs_are_named_and_change_nothing():
    w, accum, g = make_parameters(W, S, G[:2])
    with pytest.raises(IndexError, match=r"SparseApplyAdagrad.*\[0, 4\), but got 4"):
        ops.SparseApplyAdagrad(0.1)(w, accum, g, Tensor(np.int32([1, 4])))
    with pytest.raises(ValueError, match="'ApplyAdagrad', 'gradient' must have shape"):
        ops.ApplyAdagrad()(w, accum, 0.1, g)
    assert_close([w, accum], [W, S])
