"""`optim.thor` with Optax's wrappers, with Flax and Equinox, and on several devices."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax

from jaxms import optim, parallel
from tests.helpers import random_normal
from tests.optim.helpers import assert_close

X = random_normal(16, 4) * np.float32([1, 2, 4, 8]) + 1
BATCH = (X, np.sin(X))
PARAMS = {
    "first": random_normal(4, 4) / 8,
    "bias": random_normal(4),
    "gain": np.ones(4, np.float32),
    "second": random_normal(4, 4, seed=1) / 4,
}


def compute_loss(p, batch):
    hidden = jnp.tanh(batch[0] @ p["first"] + p["bias"]) * p["gain"]
    return jnp.mean((hidden @ p["second"] - batch[1]) ** 2)


def make_step(tx, loss_fn=compute_loss):
    def run_step(params, state, batch):
        gradients = jax.grad(loss_fn)(params, batch)
        updates, state = tx.update(gradients, state, params, batch=batch, full_params=params)
        return optax.apply_updates(params, updates), state

    return run_step


def run_steps(step, params, state, batch=BATCH):
    for _ in range(3):
        params, state, *_ = step(params, state, batch)
    return params


def train_params(tx, params=PARAMS, loss_fn=compute_loss, batch=BATCH):
    return run_steps(jax.jit(make_step(tx, loss_fn)), params, tx.init(params), batch)


@functools.cache
def get_expected_params():
    return train_params(optim.thor(compute_loss, BATCH))


@functools.cache
def make_scheduled_update():
    tx = optim.thor(compute_loss, BATCH, optax.linear_schedule(0.1, 0, 9), weight_decay=0.1)
    update = jax.jit(lambda gradients, state: tx.update(gradients, state, PARAMS, batch=BATCH))
    gradients = jax.jit(jax.grad(compute_loss))(PARAMS, BATCH)
    return update, gradients, update(gradients, tx.init(PARAMS))[1]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_skipped_step_changes_no_state(value):
    update, gradients, state = make_scheduled_update()
    updates, new_state = update(gradients | {"gain": gradients["gain"] * value}, state)
    jax.tree.map(np.testing.assert_array_equal, new_state, state)
    assert not any(map(np.any, updates.values()))


@pytest.mark.parametrize("name", PARAMS)
def test_parameter_with_zero_gradient_ignores_its_momentum_and_decay(name):
    update, gradients, state = make_scheduled_update()
    updates, _ = update(gradients | {name: gradients[name] * 0}, state)
    assert {key for key, value in updates.items() if not np.any(value)} == {name}


@pytest.mark.slow
def test_frozen_bias_gives_the_update_of_a_constant_bias():
    frozen = optax.freeze({name: name == "bias" for name in PARAMS})
    params = train_params(optax.chain(frozen, optim.thor(compute_loss, BATCH)))

    def compute_constant_loss(p, batch):
        return compute_loss(p | {"bias": PARAMS["bias"]}, batch)

    expected = train_params(optim.thor(compute_constant_loss, BATCH), loss_fn=compute_constant_loss)
    jax.tree.map(assert_close, params, expected)


LABELS = {name: "second" if name == "second" else "first" for name in PARAMS}


@pytest.mark.slow
def test_partition_with_all_parameters_matches_one_optimizer():
    tx = optim.thor(compute_loss, BATCH, sample_params=PARAMS)
    params = train_params(optax.partition({"first": tx, "second": tx}, LABELS))
    jax.tree.map(assert_close, params, get_expected_params())


def test_partition_without_the_hidden_parameters_descends_and_logs_the_remedy(caplog):
    transformations = {"first": optim.thor(compute_loss, BATCH), "second": optax.set_to_zero()}
    tx = optax.partition(transformations, LABELS)
    state = tx.init(PARAMS)
    assert len(caplog.messages) == 1 and "sample_params" in caplog.text
    update = jax.jit(lambda gradients: tx.update(gradients, state, PARAMS, batch=BATCH)[0])
    assert np.vdot(update(PARAMS)["first"], PARAMS["first"]) < 0
    with pytest.raises(TypeError, match="sample_params"):
        tx.update(PARAMS, state, PARAMS, batch=BATCH, full_params=PARAMS)


@pytest.mark.slow
def test_inject_hyperparams_matches_constants():
    make_optimizer = optax.inject_hyperparams(optim.thor, ("loss_fn", "sample_batch"))
    params = train_params(make_optimizer(compute_loss, BATCH))
    jax.tree.map(assert_close, params, get_expected_params())
    with pytest.raises(TypeError, match="static_args"):
        make_optimizer(compute_loss, BATCH, split_dim=2).init(PARAMS)


@pytest.mark.slow
@pytest.mark.several_devices
@pytest.mark.parametrize("mapping", ["pmap", "shard_map"])
def test_replicas_without_axis_name_match_a_single_device(mapping):
    tx = optim.thor(compute_loss, BATCH)
    if mapping == "pmap":
        step = parallel.data_parallel(compute_loss, tx, devices=jax.devices()[:4])
    else:
        mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]), "d")
        specs = {"in_specs": (jax.P(), jax.P(), jax.P("d")), "out_specs": jax.P()}
        step = jax.jit(jax.shard_map(make_step(tx), mesh=mesh, **specs))
    jax.tree.map(assert_close, run_steps(step, PARAMS, tx.init(PARAMS)), get_expected_params())


@pytest.mark.slow
@pytest.mark.several_devices
def test_members_of_a_pmapped_ensemble_stay_independent():
    tx = optim.thor(compute_loss, BATCH)
    members = jax.tree.map(lambda x: np.stack([x, 2 * x]), PARAMS)
    states = jax.tree.map(lambda x: np.stack([x, x]), tx.init(PARAMS))
    batches = (np.stack([X, X * np.nan]), np.stack([BATCH[1]] * 2))
    params = run_steps(jax.pmap(make_step(tx)), members, states, batches)
    jax.tree.map(lambda x, y: assert_close(np.asarray(x)[0], y), params, get_expected_params())


@pytest.mark.slow
@pytest.mark.several_devices
def test_embedding_does_not_depend_on_the_device_count():
    def loss_fn(p, batch):
        return jnp.mean((p["first"][batch[0]] @ p["second"] - batch[1]) ** 2)

    batch = (np.int32(np.arange(16) ** 2 // 64), BATCH[1])
    tx = optim.thor(loss_fn, batch, axis_name=parallel.AXIS)
    step = parallel.data_parallel(loss_fn, tx, devices=jax.devices()[:4])
    expected = train_params(optim.thor(loss_fn, batch), PARAMS, loss_fn, batch)
    jax.tree.map(assert_close, run_steps(step, PARAMS, tx.init(PARAMS), batch), expected)


@pytest.mark.slow
@pytest.mark.several_devices
@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_state_is_sharded_like_its_weights(axis_type):
    mesh = jax.make_mesh((2,), ("d",), (axis_type,))
    specs = {
        "first": jax.P(None, "d"),
        "bias": jax.P("d"),
        "gain": jax.P("d"),
        "second": jax.P("d"),
    }
    params = {k: jax.device_put(x, jax.NamedSharding(mesh, specs[k])) for k, x in PARAMS.items()}

    def loss_fn(p, batch):
        hidden = jnp.tanh(batch[0] @ p["first"] + p["bias"]) * p["gain"]
        if axis_type == jax.sharding.AxisType.Explicit:
            hidden, p = jax.reshard((hidden, p), jax.P())
        return jnp.mean((hidden @ p["second"] - batch[1]) ** 2)

    tx = optim.thor(loss_fn, BATCH)
    with jax.set_mesh(mesh):
        step, initial_state = jax.jit(make_step(tx, loss_fn)), tx.init(params)
        for state in (initial_state, step(params, initial_state, BATCH)[1]):
            pairs = [(state[1][0].trace[name], params[name]) for name in params]
            for x, weight in [*pairs, (optax.tree.get(state, "squares")[0], params["gain"])]:
                assert x.sharding.is_equivalent_to(weight.sharding, x.ndim)
        params = run_steps(step, params, initial_state)
    jax.tree.map(assert_close, params, get_expected_params())


def test_factorizations_and_newton_schulz_steps_do_not_grow_with_depth():
    def loss_fn(weights, x):
        return functools.reduce(lambda h, w: lax.tanh(h @ w), weights, x).sum()

    def count_operations(depth):
        weights, x = [np.ones(shape, np.float32) for shape in ((3, 5), (5, 3)) * depth], X[:, :3]
        tx = optim.thor(loss_fn, x)
        update = jax.jit(lambda w, state: tx.update(w, state, w, batch=x))
        traced = update.trace(weights, jax.eval_shape(tx.init, weights))
        text = traced.lower(lowering_platforms=("tpu",)).as_text()
        return text.count("cholesky"), len(re.findall(r"dot_general.*HIGH\b", text))

    assert count_operations(1) == count_operations(3) and min(count_operations(1)) > 0
