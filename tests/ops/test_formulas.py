"""Operators that MindSpore 2.10 lacks, or computes wrongly or not at all on a CPU.

The expected values come from formulas in float64.
"""

import jax
import numpy as np
import pytest
from jaxms.ops.operations import _grad_ops as G
from scipy.special import expit as sigmoid

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from tests.helpers import random_normal
from tests.ops.helpers import assert_all_close, parametrize_call

X, IMAGES = random_normal(2, 3, 4), random_normal(2, 2, 3, 4)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: ops.roll(x, 1, 2) + x.roll(-1, 0), np.roll(X, 1, 2) + np.roll(X, -1, 0)),
        (lambda x: x.repeat(2, 1, 3), np.tile(X, (2, 1, 3))),
        (lambda x: x.repeat(2, axis=1).repeat(3, 2), X.repeat(2, 1).repeat(3, 2)),
        (lambda x: x.select(1, 2), X[:, 2]),
        (lambda x: ops.einsum("abc,adc->bd", x, x), np.einsum("abc,adc->bd", X, X)),
        (lambda x: ops.Einsum("abc->ca")((x,)), X.sum(1).T),
        (lambda x: ops.einsum(x, [0, ..., 1], x, [0, ..., 1], [1, ...]), (X * X).sum(0).T),
        (lambda x: ops.einsum(x[0], [30, 2]), X[0].T),
        (lambda x: x.H.T, X),
        (lambda x: ops.round(x, decimals=1) + ops.Round()(x, 2), X.round(1) + X.round(2)),
        (lambda x: ops.clip_by_norm(x, 2.0, 1), 2 * X / np.abs(X).sum()),
        (lambda x: ops.ResizeNearestNeighbor((1, 2), False, True)(x[None]), X[None, :, 1:2, 1::2]),
        (
            lambda x: ops.MaxPoolWithArgmax(3, 3, "same")(x[None])[0],
            X.reshape(1, 2, 1, 3, 2, 2).max((3, 5)),
        ),
        (lambda x: ops.layer_norm(x, 4, eps=0.0), (X - X.mean(2)[..., None]) / X.std(2)[..., None]),
        (lambda x: ops.group_norm(x, 3, eps=0.0), (X - X.mean(2)[..., None]) / X.std(2)[..., None]),
        (lambda x: G.SoftmaxGrad()(x, x), X * (X - (X * X).sum(2, keepdims=True))),
        (lambda x: ops.vmap(ops.Softmax(0), 1)(x), (np.exp(X) / np.exp(X).sum(0)).swapaxes(0, 1)),
        (lambda x: ops.jvp(ops.tanh, x, x)[1], X * (1 - np.tanh(X) ** 2)),
        (lambda x: ops.Primitive("make_tuple")(x, 2 * x)[1] + ops.MakeTuple()(x)[0], 3 * X),
        (lambda x: ops.Primitive(ops._constants.kTupleGetItem)((0, x), 1), X),
        (lambda x: ops.TupleGetItem()(ops._VirtualDataset()(x, x), ops.make_range(2)[1]), X),
        (ops.add_flags(has_effect=True)(nn.opt_init_args_register(lambda x: x)), X),
    ],
)
@parametrize_call
def test_expression_matches_formula(call, function, expected):
    assert_all_close([call(function, X)], [expected])


@parametrize_call
def test_legacy_bilinear_resize(call):
    def resize_bilinear(rows, columns):
        resized_rows = np.apply_along_axis(lambda row: np.interp(columns, range(4), row), 3, IMAGES)
        return np.apply_along_axis(
            lambda column: np.interp(rows, range(3), column), 2, resized_rows
        )

    asymmetric, aligned = (
        resize_bilinear(np.arange(6) / 2, np.arange(8) / 2),
        resize_bilinear(np.linspace(0, 2, 5), [0, 3]),
    )
    assert_all_close(
        [call(ops.ResizeBilinear((6, 8)), IMAGES), call(nn.ResizeBilinear(), IMAGES, None, 2)],
        [asymmetric] * 2,
    )
    legacy_result = call(lambda x: ops.interpolate(x, sizes=(5, 2), mode="bilinear"), IMAGES)
    assert_all_close([call(ops.ResizeBilinear((5, 2), True), IMAGES), legacy_result], [aligned] * 2)


@parametrize_call
def test_fused_batch_norm_and_its_grad_op(call):
    x, dy, gamma = (
        random_normal(6, 3).astype(np.float64),
        random_normal(6, 3, seed=1),
        random_normal(3),
    )
    moving_statistics = Parameter(np.zeros(3, np.float32)), Parameter(np.ones(3, np.float32))
    outputs = call(
        ops.FusedBatchNorm(momentum=0.3), np.float32(x), gamma, 0 * gamma, *moving_statistics
    )
    scale = 1 / np.sqrt(x.var(0) + 1e-5)
    normalized, updated_statistics = (
        (x - x.mean(0)) * scale,
        (0.3 * x.mean(0), 0.7 + 0.3 * x.var(0, ddof=1)),
    )
    assert_all_close(
        [*outputs, *moving_statistics],
        [normalized * gamma, *updated_statistics, x.mean(0), scale, *updated_statistics],
    )
    dx = gamma * scale * (dy - dy.mean(0) - normalized * (dy * normalized).mean(0))
    gradients = call(G.FusedBatchNormGrad(), dy, np.float32(x), gamma, *outputs[3:])
    assert_all_close(gradients, [dx, (dy * normalized).sum(0), dy.sum(0)])


@pytest.mark.parametrize("by_name", [False, True])
@parametrize_call
def test_partial_layer_norm_gradients(call, by_name):
    dy, gamma = random_normal(2, 3, 4, seed=1), random_normal(4)
    mean, variance = X.mean(2, keepdims=True), X.var(2, keepdims=True)
    normalized, h = (np.float64(X) - mean) / np.sqrt(variance + 1e-7), dy * gamma
    dx = h - h.mean(2, keepdims=True) - normalized * (h * normalized).mean(2, keepdims=True)
    input_grad, parameter_grad = G.LayerNormXBackprop(), G.LayerNormBetaGammaBackprop()
    if by_name:
        input_grad, parameter_grad = map(ops.Primitive, (input_grad.name, parameter_grad.name))
    results = (
        call(input_grad, X, dy, variance, mean, gamma),
        *call(parameter_grad, X, dy, variance, mean),
    )
    assert_all_close(
        results, [dx / np.sqrt(variance), (dy * normalized).sum((0, 1)), dy.sum((0, 1))]
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 1e-2)])
@parametrize_call
def test_dynamic_rnn(call, dtype, tolerance):
    x, w, b, h, c = (
        random_normal(*s, seed=i).astype(dtype)
        for i, s in enumerate([(3, 2, 4), (9, 20), (20,), (1, 2, 5), (1, 2, 5)])
    )
    results = call(ops.DynamicRNN(forget_bias=0.5), x, w, b, None, h, c)
    h, c, steps = np.float64(h[0]), np.float64(c[0]), []
    for row in x:
        i, j, f, o = np.split(np.concatenate([row, h], 1) @ w + b, 4, 1)
        i, j, f, o = sigmoid(i), np.tanh(j), sigmoid(f + 0.5), sigmoid(o)
        c = f * c + i * j
        h = o * np.tanh(c)
        steps.append((h, h, c, i, j, f, o, np.tanh(c)))
    assert_all_close(results, map(np.stack, zip(*steps, strict=True)), tolerance)
    assert results[0].dtype.dtype == dtype


@parametrize_call
def test_dynamic_gru(call):
    x, w, u, b, h = (random_normal(*s) for s in [(3, 2, 4), (4, 15), (5, 15), (15,), (2, 5)])
    results, steps = call(ops.DynamicGRUV2(gate_order="zrh"), x, w, u, b, None, None, h), []
    for row in np.float64(x):
        (xz, xr, xn), (hz, hr, hn) = np.split(row @ w + b, 3, 1), np.split(h @ u, 3, 1)
        z, r = sigmoid(xz + hz), sigmoid(xr + hr)
        n = np.tanh(xn + r * hn)
        h = (1 - z) * n + z * h
        steps.append((h, h, z, r, n, hn))
    assert_all_close(results, map(np.stack, zip(*steps, strict=True)))


@parametrize_call
def test_fused_weight_scale_apply_momentum(call):
    w, v, g = (
        Parameter(random_normal(3)),
        Parameter(random_normal(3, seed=1)),
        random_normal(3, seed=2),
    )
    call(ops.FusedWeightScaleApplyMomentum(), 0.2, 0.5, w, v, 0.1, g, 0.9)
    expected = 0.9 * random_normal(3, seed=1) + 0.5 * (g + 0.2 * random_normal(3))
    assert_all_close([w, v], [random_normal(3) - 0.1 * expected, expected])


SAMPLE_COUNT = 20_000


@pytest.mark.parametrize(
    ("draw", "mean", "stddev", "low", "high"),
    [
        (lambda: ops.StandardNormal(1)((SAMPLE_COUNT,)), 0, 1, -6, 6),
        (lambda: ops.randn(SAMPLE_COUNT) + ops.standard_normal((SAMPLE_COUNT,)), 0, 2**0.5, -9, 9),
        (lambda: ops.normal((SAMPLE_COUNT,), Tensor(3.0), 2.0), 3, 2, -9, 15),
        (lambda: ops.TruncatedNormal()(Tensor([SAMPLE_COUNT])), 0, 0.8796, -2, 2),
        (
            lambda: ops.UniformReal()((SAMPLE_COUNT,)) + 0 * ops.rand(SAMPLE_COUNT),
            0.5,
            12**-0.5,
            0,
            1,
        ),
        (lambda: ops.uniform((SAMPLE_COUNT,), Tensor(2.0), Tensor(4.0)), 3, 3**-0.5, 2, 4),
        (lambda: ops.UniformInt()((SAMPLE_COUNT,), Tensor(1), Tensor(3)), 1.5, 0.5, 1, 2),
        (lambda: ops.multinomial(Tensor([2.0, 0.0, 6.0]), SAMPLE_COUNT), 1.5, 0.75**0.5, 0, 2),
        (
            lambda: nn.Dropout2d(0.2).set_train()(ops.ones((SAMPLE_COUNT, 1, 2, 2))).mean((2, 3)),
            1,
            0.5,
            0,
            1.25,
        ),
        (
            lambda: ops.DropoutDoMask()(
                ops.ones(SAMPLE_COUNT), ops.DropoutGenMask()((SAMPLE_COUNT,), 0.8), 0.8
            ),
            1,
            0.5,
            0,
            1.25,
        ),
    ],
)
def test_random_operator_moments_and_bounds(draw, mean, stddev, low, high):
    compiled = ms.jit(draw)
    first, second = compiled().asnumpy(), compiled().asnumpy()
    assert (first != second).any() and low <= first.min() and first.max() <= high
    # Four standard errors.
    np.testing.assert_allclose(
        [first.mean(), first.std()], [mean, stddev], atol=4 * stddev / SAMPLE_COUNT**0.5
    )


@parametrize_call
def test_random_choice_with_mask(call):
    coordinates, is_valid = call(ops.RandomChoiceWithMask(5), np.eye(2, dtype=bool))
    assert is_valid.tolist() == [True, True, False, False, False]
    assert sorted(coordinates[:2].tolist()) == [[0, 0], [1, 1]]


def test_print_outputs_values_on_every_call(capsys):
    print_values = ms.jit(lambda x: ops.Print()("x is", x) or ops.print_(7))
    for value in (2**40, 3):
        print_values(Tensor(value))
    jax.effects_barrier()
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if "Tensor" in line] == [
        f"Tensor(shape=[], dtype=Int64, value= {value})" for value in (2**40, 3)
    ]
    assert lines.count("x is") == lines.count("7") == 2


@parametrize_call
def test_custom_operator_calls_numpy_function(call):
    cube = ops.Custom(
        lambda x: x**3, lambda shape: shape, ms.float32, bprop=lambda x, y, dy: (3 * x * x * dy,)
    )
    assert_all_close(call(ms.value_and_grad(cube), X), [X**3, 3 * X**2])
