"""Sharding strategies, against NumPy and against the run on a single device."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxms as ms
from jaxms import Parameter, Tensor, models, nn, ops
from tests.helpers import random_normal
from tests.parallel.helpers import (
    X,
    assert_all_close,
    get_shard_shape,
    make_two_layer_network,
    run_training,
)

pytestmark = pytest.mark.several_devices

SEMI_AUTO = ms.ParallelMode.SEMI_AUTO_PARALLEL


def generate_slice_counts(device_count, axis_count):
    """Return a Hypothesis strategy of slice counts whose product divides `device_count`."""
    divisors = st.sampled_from([n for n in range(1, device_count + 1) if device_count % n == 0])
    candidates = st.tuples(*[divisors] * axis_count)
    return candidates.filter(lambda counts: device_count % math.prod(counts) == 0)


def compute_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


# Each operator with its reference implementation, and its backward rule from (y, dy).
ACTIVATIONS = {
    "Tanh": (np.tanh, lambda y, dy: dy * (1 - y * y)),
    "ReLU": (lambda x: np.maximum(x, 0), lambda y, dy: dy * (y > 0)),
    "Softmax": (compute_softmax, lambda y, dy: y * (dy - (y * dy).sum(-1, keepdims=True))),
}


@pytest.mark.parametrize("device_count", [6, pytest.param(8, marks=pytest.mark.slow)])
@given(st.data())
def test_any_valid_strategy_matches_a_single_device(device_count, data):
    (a, b, c), activation_counts, (d, e, f) = (
        data.draw(generate_slice_counts(device_count, n)) for n in (3, 2, 3)
    )
    name, transposed = data.draw(st.sampled_from(list(ACTIVATIONS))), data.draw(st.booleans())
    min_sizes = (math.lcm(a, activation_counts[0], d), b, math.lcm(c, activation_counts[1], e), f)
    rows, inner, hidden, outer = (n * data.draw(st.integers(1, 3)) for n in min_sizes)
    x, w1, w2 = (
        random_normal(rows, inner),
        random_normal(inner, hidden, seed=1),
        random_normal(hidden, outer, seed=2),
    )

    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, device_num=device_count, full_batch=True)
    first = ops.MatMul().shard(((a, b), (b, c)))
    activation = getattr(ops, name)().shard((activation_counts,))
    second = ops.MatMul(transpose_b=transposed).shard(((d, e), (f, e) if transposed else (e, f)))
    weights = Parameter(w1, "w1"), Parameter(w2.T if transposed else w2, "w2")

    def apply_layers(x):
        return second(activation(first(x, weights[0])), weights[1])

    y, (dx, (dw1, dw2)) = ms.jit(ms.value_and_grad(apply_layers, 0, weights))(Tensor(x))

    forward, backward = ACTIVATIONS[name]
    h = forward(x.astype(np.float64) @ w1)
    ones = np.ones((rows, outer))
    dz = backward(h, ones @ w2.T)
    assert_all_close(
        (y, dx, dw1, dw2.T if transposed else dw2), (h @ w2, dz @ w1.T, x.T @ dz, h.T @ ones)
    )
    assert get_shard_shape(weights[0]) == (inner // b, hidden // c)
    assert get_shard_shape(weights[1])[:: -1 if transposed else 1] == (hidden // e, outer // f)
    assert get_shard_shape(y) == (rows // d, outer // f)


@pytest.mark.parametrize(
    ("first", "second", "collectives"),
    [
        (((8, 1), (1, 1)), ((8, 1), (1, 1)), {}),
        (((1, 1), (1, 8)), ((1, 8), (8, 1)), {"all-reduce": 1}),
        (((8, 1), (1, 1)), ((1, 1), (1, 8)), {"all-gather": 1}),
        (((8, 1), (1, 1)), ((1, 8), (8, 1)), {"all-reduce": 1, "all-to-all": 1}),
    ],
)
def test_strategies_insert_only_the_required_collectives(first, second, collectives):
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, full_batch=True)
    matmuls = ops.MatMul().set_strategy(first), ops.MatMul().shard(strategy=second)
    w1, w2 = Parameter(random_normal(8, 16), "w1"), Parameter(random_normal(16, 8), "w2")
    report = ms.describe_sharding(
        lambda x: matmuls[1](matmuls[0](x, w1), w2), Tensor(random_normal(8, 8))
    )
    assert report.collectives == collectives
    assert report.parameters["w1"].slice_shape == (8, 16 // first[1][1])
    assert report.inputs[0].slice_shape == (8, 8)
    assert f"{report.parameter_bytes:,} bytes" in str(report)


VECTOR, CUBE, IMAGE = random_normal(4), random_normal(4, 8, 2), random_normal(4, 2, 4, 4)
INDICES = np.int32([3, 0, 7, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "strategy", "expected_shard_shape"),
    [
        (ops.Add(), (X, VECTOR), ((2, 4), (4,)), (4, 1)),
        (ops.Mul(), (X, 2.0), ((4, 2), ()), (2, 2)),
        (ops.Sub(), (np.float32([1]), X), ((1,), (4, 2)), (2, 2)),
        (ops.Pow(), (X, 2.0), ((8, 1), (1,)), (1, 4)),
        (ops.BatchMatMul(transpose_a=True), (CUBE, CUBE), ((4, 2, 1), (4, 2, 1)), (1, 2, 2)),
        (ops.BiasAdd(), (IMAGE, random_normal(2)), ((4, 2, 1, 1), (2,)), (1, 1, 4, 4)),
        (ops.ReduceSum(), (X, 1), ((2, 4),), (4,)),
        (ops.ReduceMax(), (X, 0), ((2, 4),), (1,)),
        (ops.LayerNorm(), (X, VECTOR, VECTOR), ((2, 4), (4,), (4,)), (4, 1)),
        (ops.L2Normalize(1), (X,), ((2, 4),), (4, 1)),
        (ops.PReLU(), (X, VECTOR), ((2, 4), (4,)), (4, 1)),
        (ops.Transpose(), (X, (1, 0)), ((4, 2),), (2, 2)),
        (ops.Concat(1), ((X, X),), ((8, 1), (8, 1)), (1, 8)),
        (ops.Split(1, 2), (X,), ((8, 1),), (1, 2)),
        (ops.Slice(), (X, (0, 1), (8, 2)), ((4, 1),), (2, 2)),
        (ops.Tile(), (X, (1, 2)), ((1, 2),), (8, 4)),
        (ops.Gather(), (X, INDICES, 0), ((4, 1), (2,)), (2, 4)),
        (ops.Gather(), (X, INDICES, 0), ((1, 4), (2,)), (2, 1)),
        (ops.OneHot(), (INDICES, 8, 1.0, 0.0), ((2, 4), (), ()), (2, 2)),
        (ops.Cast(), (X, ms.float64), ((2, 2),), (4, 2)),
        (ops.Conv2D(4, 3, pad_mode="same"), (IMAGE, random_normal(4, 2, 3, 3)),
         ((2, 1, 2, 1), (2, 1, 1, 1)), (2, 2, 2, 4)),
        (ops.MaxPool(2, 2), (IMAGE,), ((4, 2, 1, 1),), (1, 1, 2, 2)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)  # fmt: skip
def test_operator_output_is_sharded_by_its_strategy(op, inputs, strategy, expected_shard_shape):
    def to_tensor(x):
        if isinstance(x, tuple) and isinstance(x[0], np.ndarray):
            return tuple(map(Tensor, x))
        return Tensor(x) if isinstance(x, np.ndarray) else x

    def call_for_first_output(*inputs):
        result = op(*inputs)
        return result[0] if isinstance(result, tuple) else result

    inputs = list(map(to_tensor, inputs))
    expected = call_for_first_output(*inputs)
    op.shard(strategy)
    assert get_shard_shape(call_for_first_output(*inputs)) == expected.shape, (
        "a strategy applies only in a partitioned mode"
    )
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, full_batch=True)
    actual = ms.jit(call_for_first_output)(*inputs)
    assert_all_close([actual, call_for_first_output(*inputs)], [expected] * 2)
    assert (actual.dtype, get_shard_shape(actual)) == (expected.dtype, expected_shard_shape)


def test_sharded_assignment_writes_its_parameter():
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO)
    weight, assign = Parameter(np.zeros_like(X)), ops.AssignAdd().shard(((2, 4), (2, 4)))
    add = ms.jit(lambda x: assign(weight, x))
    add(Tensor(X)), add(Tensor(X))
    assert_all_close([weight], [2 * X])
    assert get_shard_shape(weight) == (4, 1)


@pytest.mark.parametrize(
    ("strategy", "reason"),
    [
        (((3, 1), (1, 1)), "size 8 cannot be split into 3"),
        (((8, 1), (1, 2)), "multiple of 16 devices, and 8"),
        (((2, 2), (4, 1)), "2 and 4 slices"),
        (((2, 2),), "a tuple for each tensor"),
        (((2,), (2, 1)), "a count for each axis"),
        (((0, 1), (1, 1)), "into 0"),
    ],
)
def test_invalid_strategy_error_names_the_operator_shapes_and_strategy(strategy, reason):
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO)
    with pytest.raises(ValueError, match=reason) as error_info:
        ms.jit(ops.MatMul().shard(strategy))(Tensor(X), Tensor(X.T))
    assert all(
        part in str(error_info.value) for part in ("MatMul", "(8, 4)", "(4, 8)", str(strategy))
    )


def test_strategy_types_and_options_are_validated():
    for invalid_strategy in ([(1, 2)], (1, 2), ((1.0, 2),)):
        with pytest.raises(TypeError, match="ReLU"):
            ops.ReLU().shard(invalid_strategy)
    with pytest.raises(ValueError, match="out_strategy"):
        ops.ReLU().shard(None, ((1, 2),))
    with pytest.raises(ValueError, match="parallel_mode"):
        ms.set_auto_parallel_context(parallel_mode="fast")
    with pytest.raises(NotImplementedError, match="pipeline_stages"):
        ms.set_auto_parallel_context(pipeline_stages=2)
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, device_num=16)
    with pytest.raises(ValueError, match="--devices"):
        nn.ReLU()(Tensor(X))


def test_layout_converts_axis_names_to_slice_counts():
    layout = ms.Layout((2, 2, 2), ("dp", "sp", "mp"), list(range(8)))
    assert layout(("dp", "sp"), "None", "mp") == (4, 1, 2)
    with pytest.raises(ValueError, match="tensor_map"):
        layout("tp")
    with pytest.raises(NotImplementedError, match="rank_list"):
        ms.Layout((2,), ("dp",), rank_list=[1, 0])


def test_margin_softmax_trains_with_its_weight_in_eight_shards():
    inputs = random_normal(16, 8), np.arange(0, 64, 4, dtype=np.int32)
    expected, reference_step = run_training(lambda: models.MarginSoftmax(8, 64), inputs, 30)
    losses, step = run_training(
        lambda: models.MarginSoftmax(8, 64).split(8), inputs, 30, parallel_mode=SEMI_AUTO
    )
    assert losses[-1] < losses[0] / 4
    np.testing.assert_allclose(losses, expected, rtol=1e-3)
    assert_all_close(step.weights, reference_step.weights)
    assert get_shard_shape(step.weights[0]) == get_shard_shape(step.optimizer.moments[0]) == (8, 8)


def make_block_with_loss():
    return nn.WithLossCell(models.GPT2Block(16, 4).split(2, 4), nn.MSELoss())


@pytest.mark.parametrize("shards_optimizer", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.slow
def test_gpt2_block_trains_with_data_and_model_parallelism(shards_optimizer):
    inputs = random_normal(4, 6, 16), random_normal(4, 6, 16, seed=1)
    expected, reference_step = run_training(make_block_with_loss, inputs)
    losses, step = run_training(
        make_block_with_loss,
        inputs,
        parallel_mode=SEMI_AUTO,
        enable_parallel_optimizer=shards_optimizer,
    )
    assert_all_close([losses, *step.weights], [expected, *reference_step.weights])
    shard_shapes = {p.name: get_shard_shape(p) for p in step.get_parameters()}
    assert (shard_shapes["up.weight"], shard_shapes["up.bias"]) == ((16, 16), (16,))
    assert (shard_shapes["down.weight"], shard_shapes["attention.query.weight"]) == (
        (16, 16),
        (4, 16),
    )
    assert math.prod(shard_shapes["moments.up.weight"]) == 64 * 16 // (8 if shards_optimizer else 4)
    assert shard_shapes["moments.norm1.gamma"] == (2 if shards_optimizer else 16,)


def test_auto_parallel_propagates_a_strategy_to_adjacent_operators():
    def make_network():
        net = make_two_layer_network()
        net[0].matmul.shard(((1, 1), (8, 1)))
        return nn.WithLossCell(net.to_float(ms.float32), nn.MSELoss())

    expected, _ = run_training(make_network, (X, X))
    losses, step = run_training(
        make_network, (X, X), parallel_mode="auto_parallel", full_batch=True
    )
    assert_all_close([losses], [expected])
    assert list(map(get_shard_shape, step.weights)) == [(2, 4), (2,), (4, 2), (4,)]


def test_thor_trains_a_network_with_strategies():
    def make_network():
        net = make_two_layer_network()
        net[0].matmul.shard(((2, 1), (4, 1)))
        return nn.WithLossCell(net, nn.MSELoss())

    def make_thor(net):
        return nn.thor(net, 0.05, 0.03, 0.9, batch_size=8, frequency=2)

    expected, reference_step = run_training(make_network, (X, X), make_optimizer=make_thor)
    losses, step = run_training(
        make_network, (X, X), make_optimizer=make_thor, parallel_mode=SEMI_AUTO
    )
    assert_all_close([losses, *step.weights], [expected, *reference_step.weights])
    assert get_shard_shape(step.weights[0]) == (4, 4)


def test_cell_shard_applies_to_inputs_outputs_and_parameters(any_mode):
    net = make_two_layer_network()
    expected = net(Tensor(X))
    net.shard(((4, 1),), ((2, 2),), {"self.0.weight": (8, 1)})
    ms.set_auto_parallel_context(parallel_mode="auto_parallel")
    y = net(Tensor(X))
    assert_all_close([y], [expected])
    assert (get_shard_shape(y), get_shard_shape(net[0].weight)) == ((4, 2), (2, 4))
    with pytest.raises(ValueError, match="no parameter: 'w'"):
        ms.shard(net, ((4, 1),), parameter_plan={"w": (1,)})(Tensor(X))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, (1, 4)), ({"full_batch": True}, (8, 4)), ({"dataset_strategy": ((2, 4),)}, (4, 1))],
)
def test_dataset_strategy_shards_the_inputs(options, expected):
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, **options)
    net = nn._VirtualDatasetCell(nn.ReLU())
    assert ms.describe_sharding(net, Tensor(X)).inputs[0].slice_shape == expected
    assert_all_close([net(Tensor(X))], [np.maximum(X, 0)])


def test_state_is_resharded_for_a_new_strategy_or_mode():
    net, x = nn.Dense(4, 24), Tensor(random_normal(24, 4))
    expected = net(x)
    for device_count, slice_counts in ((8, (8, 1)), (8, (2, 4)), (6, (3, 2))):
        ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO, device_num=device_count)
        net.matmul.shard(((1, slice_counts[1]), slice_counts))
        assert_all_close([net(x)], [expected])
        assert get_shard_shape(net.weight) == (24 // slice_counts[0], 4 // slice_counts[1])
    ms.reset_auto_parallel_context()
    assert_all_close([net(x), ms.jit(net)(x)], [expected] * 2)


def test_eager_gradient_and_separate_update_preserve_shardings():
    def train_two_steps():
        ms.set_seed(0)
        net = make_two_layer_network()
        net[0].matmul.shard(((2, 1), (4, 1)))
        optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
        for _ in range(2):
            optimizer(ms.grad(net, None, optimizer.parameters)(Tensor(X)))
        return optimizer.parameters

    expected = train_two_steps()
    ms.set_auto_parallel_context(parallel_mode=SEMI_AUTO)
    weights = train_two_steps()
    assert_all_close(weights, expected)
    assert get_shard_shape(weights[0]) == (4, 4)
