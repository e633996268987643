"""Training with `optim.thor`: refreshes, non-finite values, dtypes and several devices."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from jax import lax

from jaxms import functional as F
from jaxms import models, optim
from jaxms_optim import _kronecker
from tests.helpers import random_normal
from tests.optim.helpers import (
    X,
    Y,
    assert_close,
    make_stateful_cell,
)

PARAMS = {
    "conv": random_normal(3, 1, 3, 3) / 3,
    "gain": np.ones(48, np.float32),
    "dense": random_normal(2, 48) / 7,
    "bias": np.zeros(2, np.float32),
}


def compute_classifier_loss(p, batch):
    features = F.flatten(F.relu(F.conv2d(batch[0], p["conv"]))) * p["gain"]
    return F.cross_entropy(F.dense(features, p["dense"], p["bias"]).astype(np.float32), batch[1])


def make_step(tx, axis_name=None):
    def step(params, state, batch):
        gradients = jax.grad(compute_classifier_loss)(params, batch)
        gradients = lax.pmean(gradients, axis_name) if axis_name else gradients
        updates, state = tx.update(gradients, state, params, batch=batch)
        return optax.apply_updates(params, updates), state

    return step


def run_training(tx, batches, params=PARAMS):
    step, state = jax.jit(make_step(tx)), tx.init(params)
    for batch in batches:
        params, state = step(params, state, batch)
    return params, state


def get_layer_states(state):
    return optax.tree.get(state, "curvature").layers


@pytest.mark.parametrize("max_rows", [pytest.param(4096, marks=pytest.mark.slow), 100])
@pytest.mark.several_devices
@pytest.mark.slow
def test_pmap_and_sharded_jit_match_a_single_device(monkeypatch, max_rows):
    monkeypatch.setattr(_kronecker, "MAX_ROW_COUNT", max_rows)
    expected_params, _ = run_training(optim.thor(compute_classifier_loss, (X, Y)), [(X, Y)] * 6)

    tx = optim.thor(compute_classifier_loss, (X[:16], Y[:16]), axis_name="d")
    step = jax.pmap(make_step(tx, "d"), "d")
    carry = jax.tree.map(lambda x: np.stack([x, x]), (PARAMS, tx.init(PARAMS)))
    for _ in range(6):
        carry = step(*carry, (X.reshape(2, 16, 1, 6, 6), Y.reshape(2, 16)))

    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), "d")
    batch = jax.device_put((X, Y), jax.NamedSharding(mesh, jax.P("d")))
    sharded, _ = run_training(optim.thor(compute_classifier_loss, batch), [batch] * 6)
    for name, expected in expected_params.items():
        assert_close(carry[0][name], [expected, expected])
        assert_close(sharded[name], expected)


def test_loss_scale_and_masked_decay_in_a_chain():
    mask = {name: name == "dense" for name in PARAMS}
    options = {"weight_decay": 0.5, "decay_mask": mask, "loss_scale": 1024.0}
    scaled = optax.chain(
        optax.scale(1024.0), optim.thor(compute_classifier_loss, (X, Y), 0.1, **options)
    )
    plain, _ = run_training(optim.thor(compute_classifier_loss, (X, Y), 0.1), [(X, Y)])
    for name, value in run_training(scaled, [(X, Y)])[0].items():
        assert_close(value, plain[name] - 0.05 * mask[name] * PARAMS[name])


@pytest.mark.parametrize(
    ("refresh", "expected_count"),
    [
        (optim.Refresh(period=7), 5),
        # Checks at steps 0, 1, 2, 3, 4, 6, 9, 13, 19 and 28; then with intervals of at most 4.
        (optim.Refresh(), 10),
        (optim.Refresh(max_interval=4), 12),
        (optim.Refresh(threshold=1e9), 1),
    ],
)
@pytest.mark.sampled(3)
def test_refresh_count_for_growing_inputs(refresh, expected_count):
    tx = optim.thor(compute_classifier_loss, (X, Y), 0.0, refresh=refresh)
    _, state = run_training(tx, [(X * 1.1**i, Y) for i in range(30)])
    assert [int(layer.refreshes) for layer in get_layer_states(state)] == [expected_count] * 2


@pytest.mark.parametrize(("freeze_below", "expected_count"), [(0.0, 2), (0.001, 1)])
def test_layer_with_a_constant_trace_is_not_refreshed(freeze_below, expected_count):
    tx = optim.thor(
        compute_classifier_loss, (X, Y), 0.0, refresh=optim.Refresh(freeze_below=freeze_below)
    )
    _, state = run_training(tx, [(X, Y)] * 4 + [(2 * X, Y)])
    assert [int(layer.refreshes) for layer in get_layer_states(state)] == [expected_count] * 2


@functools.cache
def make_step_with_period_one():
    tx = optim.thor(compute_classifier_loss, (X, Y), 0.02, refresh=optim.Refresh(period=1))
    return tx, jax.jit(make_step(tx))


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "degenerate_input", [X * np.nan, X * np.inf, X * 0, X * 0 + 1, X * 1e-20, X * 1e20, X[:1]]
)
@pytest.mark.sampled(2)
def test_state_stays_finite_after_degenerate_batches(degenerate_input, is_first):
    (tx, step), params = make_step_with_period_one(), PARAMS
    state = tx.init(params)
    for x in [X] * (0 if is_first else 3) + [degenerate_input] * 2 + [X] * 60:
        params, state = step(params, state, (x, Y[: len(x)]))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
    assert compute_classifier_loss(params, (X, Y)) < 0.2


def test_non_finite_batch_changes_neither_weights_nor_inverses():
    tx, step = make_step_with_period_one()
    params, state = step(PARAMS, tx.init(PARAMS), (X, Y))
    after, state_after = step(params, state, (X * np.nan, Y))
    jax.tree.map(
        np.testing.assert_array_equal,
        (params, get_layer_states(state)),
        (after, get_layer_states(state_after)),
    )


def test_failed_factorisation_keeps_the_previous_inverses():
    damping = lambda step: jnp.where(step == 0, 0.1, -100.0)  # noqa: E731
    tx = optim.thor(
        compute_classifier_loss, (X, Y), damping=damping, refresh=optim.Refresh(period=1)
    )
    (_, once), (params, later) = run_training(tx, [(X, Y)]), run_training(tx, [(X, Y)] * 3)
    for before, after in zip(get_layer_states(once), get_layer_states(later), strict=True):
        jax.tree.map(np.testing.assert_array_equal, before.inverses, after.inverses)
    assert np.isfinite(compute_classifier_loss(params, (X, Y)))


@pytest.mark.parametrize("dtype", [pytest.param(jnp.bfloat16, marks=pytest.mark.slow), jnp.float16])
def test_half_precision_weights_train_with_float32_state(dtype):
    batch = (X.astype(dtype), Y)
    params, state = run_training(
        optim.thor(compute_classifier_loss, batch),
        [batch] * 40,
        optax.tree.cast(jax.device_put(PARAMS), dtype),
    )
    assert {leaf.dtype for leaf in params.values()} == {np.dtype(dtype)}
    assert dtype not in {leaf.dtype.type for leaf in jax.tree.leaves(state)}
    assert compute_classifier_loss(params, batch) < 0.2


def test_invalid_arguments_are_named_in_errors():
    tx = optim.thor(compute_classifier_loss, (X, Y))
    with pytest.raises(TypeError, match="params, batch="):
        tx.update(PARAMS, tx.init(PARAMS), PARAMS)
    with pytest.raises(TypeError, match="has_aux"):
        optim.thor(lambda p, b: (compute_classifier_loss(p, b), b), (X, Y)).init(PARAMS)
    with pytest.raises(ValueError, match="damping"):
        optim.thor(compute_classifier_loss, (X, Y), damping=0)


def test_stateful_cell_trains_with_nnx_optimizer():
    net = make_stateful_cell()
    graph, _, other_state = nnx.split(net, nnx.Param, ...)

    def loss_fn(params, batch):
        other_state, x, y = batch
        return F.cross_entropy(nnx.merge(graph, params, other_state, copy=True)(x), y)

    optimizer = nnx.Optimizer(net, optim.thor(loss_fn, (other_state, X, Y)), wrt=nnx.Param)

    @nnx.jit
    def step(net, optimizer):
        loss, gradients = nnx.value_and_grad(lambda net: F.cross_entropy(net(X), Y))(net)
        optimizer.update(net, gradients, batch=(nnx.state(net, nnx.Not(nnx.Param)), X, Y))
        return loss

    assert [step(net, optimizer) for _ in range(40)][-1] < 0.2


def make_resnet50_problem():
    graph, params, other_state = nnx.split(models.resnet50().set_train(), nnx.Param, ...)

    def loss_fn(params, batch):
        return F.cross_entropy(nnx.merge(graph, params, batch[0], copy=True)(batch[1]), batch[2])

    return loss_fn, params, (other_state, random_normal(4, 3, 64, 64), np.arange(4, dtype=np.int32))


def test_resnet50_has_54_layers_and_a_state_below_three_times_its_weights():
    loss_fn, params, batch = make_resnet50_problem()
    state = jax.eval_shape(optim.thor(loss_fn, batch).init, params)
    assert len(get_layer_states(state)) == 54
    sizes = [sum(leaf.size for leaf in jax.tree.leaves(tree)) for tree in (state, params)]
    assert sizes[1] == 25_557_032 and sizes[0] < 3 * sizes[1]


@pytest.mark.slow
def test_resnet50_takes_steps_with_every_layer_preconditioned():
    loss_fn, params, batch = make_resnet50_problem()
    tx = optim.thor(loss_fn, batch, 0.005)

    @jax.jit
    def step(params, state):
        loss, gradients = jax.value_and_grad(loss_fn)(params, batch)
        updates, state = tx.update(gradients, state, params, batch=batch)
        return optax.apply_updates(params, updates), state, loss

    state, losses = tx.init(params), []
    for _ in range(8):
        params, state, loss = step(params, state)
        losses.append(loss)
    assert all(layer.refreshes > 0 for layer in get_layer_states(state))
    assert losses[-1] < losses[0] / 2


@pytest.mark.several_devices
def test_factorisations_concurrent_with_a_collective_do_not_deadlock():
    def loss_fn(weights, x):
        return sum(jnp.sin(x @ w).sum() for w in weights)

    weights, x = [random_normal(2048, 2, seed=seed) for seed in range(3)], random_normal(2, 8, 2048)
    tx = optim.scale_by_thor(loss_fn, x[0], refresh=optim.Refresh(period=1), axis_name="d")
    step = jax.pmap(lambda state, x: tx.update(weights, state, weights, batch=x)[1], "d")
    state = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), tx.init(weights))
    for _ in range(10):
        state = step(state, x)
    assert [np.asarray(layer.refreshes).tolist() for layer in state.curvature.layers] == [
        [10, 10]
    ] * 3


@pytest.mark.parametrize("use_shard_map", [False, True])
@pytest.mark.several_devices
@pytest.mark.slow
def test_explicit_sharding_and_shard_map_match_a_single_device(use_shard_map):
    expected_params, _ = run_training(optim.thor(compute_classifier_loss, (X, Y)), [(X, Y)] * 3)
    axis_name = "d" if use_shard_map else None
    tx = optim.thor(compute_classifier_loss, (X, Y), axis_name=axis_name)
    step, carry = make_step(tx, axis_name), (PARAMS, tx.init(PARAMS))
    with jax.set_mesh(jax.make_mesh((2,), ("d",))):
        if use_shard_map:
            step = jax.shard_map(step, in_specs=(jax.P(), jax.P(), jax.P("d")), out_specs=jax.P())
        step, carry = jax.jit(step), jax.device_put(carry, jax.P())
        for _ in range(3):
            carry = step(*carry, jax.device_put((X, Y), jax.P("d")))
    for name, expected in expected_params.items():
        assert_close(carry[0][name], expected)
