"""Data parallel training within one process, and the collectives under `pmap`."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Tensor, nn, ops, optim, parallel
from tests.core.helpers import count_compilations
from tests.helpers import random_normal
from tests.parallel.helpers import assert_all_close, get_shard_shape, run_training

pytestmark = pytest.mark.several_devices

DATA_PARALLEL_OPTIONS = {"parallel_mode": ms.ParallelMode.DATA_PARALLEL, "device_num": 4}
FOUR_DEVICES = jax.devices()[:4]


def make_classifier(reduction="mean"):
    net = nn.SequentialCell(
        nn.Conv2d(2, 3, 3),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dropout(p=0.2),
        nn.Dense(12, 3),
    )
    return nn.WithLossCell(net, nn.CrossEntropyLoss(ignore_index=2, reduction=reduction))


def make_batch(batch_size):
    return random_normal(batch_size, 2, 4, 4), np.arange(batch_size, dtype=np.int64) % 3


@pytest.mark.parametrize(
    ("batch_size", "reduction"),
    [
        (7, "mean"),
        (6, "sum"),
        pytest.param(8, "mean", marks=pytest.mark.slow),
        pytest.param(2, "mean", marks=pytest.mark.slow),
    ],
)
@pytest.mark.sampled(2)
def test_momentum_matches_a_single_device_for_any_batch_size(batch_size, reduction):
    expected, reference_step = run_training(
        lambda: make_classifier(reduction), make_batch(batch_size)
    )
    losses, step = run_training(
        lambda: make_classifier(reduction), make_batch(batch_size), **DATA_PARALLEL_OPTIONS
    )
    assert_all_close([losses, *step.get_parameters()], [expected, *reference_step.get_parameters()])
    assert len(step.weights[0].array.devices()) == 4
    report = ms.describe_sharding(step, *map(Tensor, make_batch(batch_size)))
    assert ("all-reduce" in report.collectives) == (batch_size > 4)
    assert report.inputs[0].slice_shape[0] == (2 if batch_size == 8 else batch_size)


@pytest.mark.parametrize("batch_size", [8, 7])
@pytest.mark.parametrize("is_hand_written", [False, True])
def test_step_is_sharded_and_reads_python_state_on_every_call(batch_size, is_hand_written):
    ms.set_auto_parallel_context(**DATA_PARALLEL_OPTIONS)
    options, outputs = {"scale": 1.0}, []

    class Network(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = ms.Parameter(np.zeros(3, np.float32))
            self.frozen = ms.Parameter(np.ones(3, np.float32), requires_grad=False)

        def construct(self, x):
            outputs.append(x * self.frozen)
            return (outputs[-1] * self.weight).sum() * options["scale"]

    net = Network()
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    compute_gradients = ms.grad(net, None, optimizer.parameters)
    step = nn.TrainOneStepCell(net, optimizer)
    if is_hand_written:
        step = lambda x: optimizer(compute_gradients(x))  # noqa: E731
    x, compilation_counts = random_normal(batch_size, 3), []
    for options["scale"] in (1.0, 1.0, 2.0, 3.0, 4.0):
        with count_compilations() as compilations:
            step(Tensor(x))
        compilation_counts.append(compilations.count("jit(run_tape)"))
    np.testing.assert_allclose(net.weight.asnumpy(), -11 * x.sum(0), rtol=1e-5)
    # The scale becomes an input of the program when it first changes.
    assert compilation_counts == [1, 0, 1, 0, 0]
    assert len(outputs) == 5 and len(net.weight.array.devices()) == 4
    assert batch_size % 4 or get_shard_shape(outputs[-1]) == (2, 3)


def test_thor_matches_a_single_device():
    def make_thor(net):
        return nn.thor(net, 0.02, 0.03, 0.9, batch_size=8, frequency=2)

    expected, reference_step = run_training(
        make_classifier, make_batch(8), make_optimizer=make_thor
    )
    losses, step = run_training(
        make_classifier, make_batch(8), make_optimizer=make_thor, **DATA_PARALLEL_OPTIONS
    )
    assert_all_close([losses, *step.weights], [expected, *reference_step.weights])


def test_parallel_optimizer_shards_the_optimizer_state():
    expected, _ = run_training(make_classifier, make_batch(8))
    losses, step = run_training(
        make_classifier, make_batch(8), enable_parallel_optimizer=True, **DATA_PARALLEL_OPTIONS
    )
    assert_all_close([losses], [expected])
    assert get_shard_shape(step.optimizer.moments[3]) == (3, 3)
    assert get_shard_shape(step.weights[3]) == (3, 12)


def test_reducer_degree_equal_to_device_num_does_not_average_twice():
    ms.set_auto_parallel_context(gradients_mean=True, **DATA_PARALLEL_OPTIONS)
    degree = ms.get_auto_parallel_context("device_num")
    reducer = nn.DistributedGradReducer([ms.Parameter(0.0)], True, degree)
    assert float(reducer((Tensor(3.0),))[0]) == 3
    assert (ms.communication.get_rank(), ms.communication.get_group_size()) == (0, 1)


def test_dropout_masks_differ_between_devices():
    layer, x = nn.Dropout(p=0.5).set_train(), np.ones((4, 64), np.float32)
    graph, state = nnx.split(layer)
    pmapped_layer = jax.pmap(lambda s, x: nnx.merge(graph, s)(x), parallel.AXIS, in_axes=(None, 0))
    ms.set_auto_parallel_context(**DATA_PARALLEL_OPTIONS)
    for masks in (ms.jit(layer)(Tensor(x)), pmapped_layer(state, x)):
        assert len(np.unique(np.asarray(masks), axis=0)) == 4


PARAMS = {"hidden": random_normal(3, 8), "out": random_normal(8, 1)}


def compute_regression_loss(params, batch):
    return jnp.mean((jnp.tanh(batch[0] @ params["hidden"]) @ params["out"] - batch[1]) ** 2)


@pytest.mark.parametrize("name", ["momentum", "thor"])
@pytest.mark.sampled(3)
def test_pmap_step_matches_a_single_device_with_a_smaller_last_batch(name):
    batches = [
        (random_normal(batch_size, 3), random_normal(batch_size, 1)) for batch_size in (8, 8, 6)
    ]

    def make_optimizer(**options):
        if name == "momentum":
            return optim.momentum(0.05)
        return optim.thor(compute_regression_loss, batches[0], 0.02, **options)

    tx, parallel_tx = make_optimizer(), make_optimizer(axis_name=parallel.AXIS)
    step = parallel.data_parallel(compute_regression_loss, parallel_tx, devices=FOUR_DEVICES)
    expected, state, carry = PARAMS, tx.init(PARAMS), (PARAMS, parallel_tx.init(PARAMS))
    for data in batches:
        expected_loss, gradients = jax.value_and_grad(compute_regression_loss)(expected, data)
        updates, state = tx.update(gradients, state, expected, batch=data)
        expected = optax.apply_updates(expected, updates)
        *carry, loss = step(*carry, data)
        assert_all_close([loss, *carry[0].values()], [expected_loss, *expected.values()])


def test_pmap_step_handles_state_keys_and_sync_batch_norm():
    net = nn.SequentialCell(nn.SyncBatchNorm(3), nn.Dense(3, 1)).set_train()
    graph, params, statistics = nnx.split(net, nnx.Param, ...)

    def loss_fn(params, batch):
        statistics, key, x, y = batch
        net = nnx.merge(graph, params, statistics, copy=True)
        loss = jnp.mean((net(x) - y) ** 2)
        return loss, (nnx.state(net, nnx.Not(nnx.Param)), jax.random.normal(key, (1000,)))

    data = (statistics, jax.random.key(0), random_normal(8, 3) + 2, random_normal(8, 1))
    tx = optax.sgd(1.0)
    step = parallel.data_parallel(
        loss_fn, tx, batch_axes=(None, None, 0, 0), has_aux=True, devices=FOUR_DEVICES
    )
    new_params, _, (loss, (new_statistics, noise)) = step(params, tx.init(params), data)
    (expected_loss, (expected, _)), gradients = jax.value_and_grad(loss_fn, has_aux=True)(
        params, data
    )
    actual = loss, new_statistics, optax.tree.sub(params, new_params)
    assert_all_close(jax.tree.leaves(actual), jax.tree.leaves((expected_loss, expected, gradients)))
    assert 0.45 < noise.std() < 0.55, "the mean of four independent draws"
    with pytest.raises(ValueError, match="batch_axes"):
        parallel.data_parallel(loss_fn, tx)(params, (), data)


X = random_normal(4, 4, 2)


@pytest.mark.parametrize(
    ("op", "reference"),
    [
        (ops.AllReduce(), lambda x: jnp.stack([x.sum(0)] * 4)),
        (ops.AllReduce(ops.ReduceOp.MAX), lambda x: jnp.stack([x.max(0)] * 4)),
        (ops.AllReduce(ops.ReduceOp.PROD), lambda x: jnp.stack([x.prod(0)] * 4)),
        (ops.AllGather(), lambda x: jnp.stack([x.reshape(16, 2)] * 4)),
        (ops.ReduceScatter(), lambda x: x.sum(0)[:, None]),
        (ops.ReduceScatter(ops.ReduceOp.MIN), lambda x: x.min(0)[:, None]),
        (lambda x: ops.Broadcast(2)((x,))[0], lambda x: jnp.stack([x[2]] * 4)),
        (ops.AlltoAll(4, 0, 1), lambda x: x.swapaxes(0, 1).reshape(4, 1, 8)),
    ],
)
def test_collectives_and_their_gradients(op, reference):
    expected, vjp_function = jax.vjp(reference, X)
    dy = random_normal(*expected.shape)

    def run_on_rank(x, dy):
        y, backward = ms.vjp(op, Tensor(x))
        return y.array, backward(Tensor(dy))[0].array

    assert_all_close(jax.pmap(run_on_rank, parallel.AXIS)(X, dy), (expected, *vjp_function(dy)))


def test_collectives_in_a_group_of_one_and_over_a_named_axis():
    x = Tensor(np.int64([2**40, 1]))
    for op in (ops.AllReduce(), ops.AllGather(), ops.ReduceScatter(), ops.AlltoAll(1, 0, 0)):
        assert op(x).tolist() == ms.jit(op)(x).tolist() == [2**40, 1]
    assert_all_close([jax.pmap(ops.AllReduce(group="i"), "i")(X)[0]], [X.sum(0)])
    with pytest.raises(ValueError, match="'i' is neither a group"):
        ops.AllReduce(group="i")(x)
    with pytest.raises(ValueError, match=r"ReduceScatter.*among 4 ranks"):
        jax.pmap(ops.ReduceScatter(), parallel.AXIS)(random_normal(4, 3))


def test_world_group_names_and_created_groups():
    assert ms.communication.GlobalComm.WORLD_COMM_GROUP == "hccl_world_group"
    ms.communication.create_group("first_rank", [0], options=None)
    for name in ("hccl_world_group", "nccl_world_group", "world_group", "first_rank"):
        assert ms.communication.get_group_size(name) == 1
    ms.communication.destroy_group("first_rank")
    with pytest.raises(ValueError, match="first_rank"):
        ms.communication.get_group_size("first_rank")
    with pytest.raises(ValueError, match="already exists"):
        ms.communication.create_group("world_group", [0])
    with pytest.raises(ValueError, match="rank_ids"):
        ms.communication.create_group("two_ranks", [0, 1])


def test_sync_batch_norm_uses_the_statistics_of_its_group():
    layer = nn.SyncBatchNorm(2, process_groups=[[0, 2], [1, 3]]).set_train()
    y = jax.pmap(lambda layer, x: layer(x), parallel.AXIS, in_axes=(None, 0))(layer, X)
    group_samples = X[::2].reshape(8, 2).astype(np.float64)
    assert_all_close(
        [y[0]], [(X[0] - group_samples.mean(0)) / np.sqrt(group_samples.var(0) + 1e-5)]
    )


@pytest.mark.sampled(2)
def test_cpu_kernels_keep_the_batch_sharded():
    def train_three_steps():
        ms.set_seed(0)
        shapes = [(3, 16, 3, 1, 1), (16, 16, 3, 1, 1), (16, 16, 3, 2, 16), (16, 64, 3, 2, 1)]
        layers = [nn.Conv2d(*shape[:4], group=shape[4]) for shape in shapes]
        net = nn.SequentialCell(*layers, nn.MaxPool2d(2, 2), nn.Flatten())
        loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
        step = nn.TrainOneStepCell(loss, nn.Momentum(net.trainable_params(), 0.1, 0.9))
        return step, [float(step(*batch)) for _ in range(3)]

    images = np.random.default_rng(0).standard_normal((8, 3, 8, 8), np.float32)
    batch = Tensor(images), Tensor(np.arange(8, dtype=np.int32))
    expected = train_three_steps()[1]
    ms.set_auto_parallel_context(parallel_mode="data_parallel", device_num=2)
    step, losses = train_three_steps()
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    assert list(ms.describe_sharding(step, *batch).collectives) == ["all-reduce"]
