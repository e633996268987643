"""Checkpoints written by jaxms 0.1.0 load completely and resume exactly."""

import jax
import numpy as np
import pytest

import jaxms as ms
from tests.release import training_runs as runs

# The steps are recompiled, so their float32 rounding may differ from that of the recorded run.
TOLERANCE = {"rtol": 2e-5, "atol": 2e-6}


def get_bits(values):
    arrays = {key: np.asarray(value) for key, value in values.items()}
    return {key: (x.dtype.name, x.shape, x.tobytes()) for key, x in arrays.items()}


def assert_all_close(actual, expected):
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(actual[key], value, **TOLERANCE, err_msg=key)


@pytest.mark.parametrize("format", runs.FORMATS)
@pytest.mark.parametrize("optimizer_name", runs.OPTIMIZERS)
def test_every_stored_value_is_restored(optimizer_name, format, tmp_path):
    expected = get_bits(runs.load_expected_values(optimizer_name, "stored"))
    loaded = ms.load_checkpoint(runs.get_checkpoint_path(optimizer_name, format))
    assert get_bits(loaded) == expected

    train_step = runs.make_train_step(optimizer_name, seed=2)
    missing_names, unused_keys = ms.load_param_into_net(train_step, loaded, strict_load=True)
    assert (missing_names, sorted(unused_keys)) == ([], sorted(runs.APPENDED_VALUES))
    # Saving reads back all state, including the random streams that are not Parameters.
    ms.save_checkpoint(train_step, tmp_path / "copy", append_dict=runs.APPENDED_VALUES)
    assert get_bits(ms.load_checkpoint(tmp_path / "copy")) == expected


@pytest.mark.parametrize(("optimizer_name", "format"), [("adam", "orbax"), ("thor", "ckpt")])
def test_resumed_steps_match_the_recorded_trajectory(optimizer_name, format):
    train_step = runs.make_train_step(optimizer_name, seed=2)
    ms.load_checkpoint(runs.get_checkpoint_path(optimizer_name, format), train_step)
    losses = runs.run_steps(train_step, runs.RESUMED_STEP_COUNT)

    outputs = runs.load_expected_values(optimizer_name, "outputs")
    np.testing.assert_allclose(losses, outputs["losses"], **TOLERANCE)
    np.testing.assert_array_equal(runs.draw_uniform((4,)), outputs["uniform"])
    final = runs.load_expected_values(optimizer_name, "final")
    assert_all_close(runs.get_parameter_values(train_step), final)


def test_optax_thor_state_keeps_its_keys_and_resumes():
    update, state = runs.make_optax_thor(
        learning_rate=0.02, momentum=0.9, damping=0.15, orthogonalize=False
    )
    stored = runs.load_expected_values("optax_thor", "stored")
    keys = list(runs.flatten_with_keys(state))
    assert sorted(keys) == sorted(stored)

    state = jax.tree.unflatten(jax.tree.structure(state), [stored[key] for key in keys])
    for _ in range(runs.RESUMED_STEP_COUNT):
        state = update(*state)
    final = runs.load_expected_values("optax_thor", "final")
    assert_all_close(runs.flatten_with_keys(state), final)


def test_optax_thor_state_resumes_with_the_default_update():
    update, state = runs.make_optax_thor()
    stored = runs.load_expected_values("optax_thor", "stored")
    state = jax.tree.unflatten(
        jax.tree.structure(state), [stored.pop(key) for key in runs.flatten_with_keys(state)]
    )
    assert not stored

    before, after = state[0]["kernel"], update(*state)[0]["kernel"]
    recorded = runs.load_expected_values("optax_thor", "final")["0.kernel"]
    assert np.vdot(after - before, recorded - before) > 0
