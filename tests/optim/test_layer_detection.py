"""THOR on control flow and transformed weights, against the same network written out plainly."""

import functools
import logging

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax import lax
from jax.experimental.ode import odeint

from jaxms import functional as F
from jaxms import optim
from tests.helpers import random_normal
from tests.optim.helpers import assert_close, compute_first_update

X = random_normal(8, 4) * np.float32([1, 2, 4, 0.5]) + 1
PARAMS = {"w": random_normal(2, 4, 4) / 4, "b": random_normal(2, 4)}
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def apply_layer(h, w, b):
    return jnp.tanh(h @ w + b)


def compute_update(network, params, x=X):
    def loss_fn(params, x):
        return jnp.mean((network(params, x) - jnp.sin(x)) ** 2)

    return compute_first_update(loss_fn, params, x, orthogonalize=True)[0]


def get_treatments(network, params, x=X):
    return optim.thor_treatments(lambda params, x: network(params, x).sum(), params, x)


@functools.cache
def get_unrolled_update():
    layers = list(zip(PARAMS["w"], PARAMS["b"], strict=True))
    updates = compute_update(lambda p, x: apply_layer(apply_layer(x, *p[0]), *p[1]), layers)
    return dict(zip("wb", map(np.stack, zip(*updates, strict=True)), strict=True))


def scan_layers(p, x, layer=apply_layer, reverse=False):
    return lax.scan(lambda h, p: (layer(h, p["w"], p["b"]), None), x, p, reverse=reverse)[0]


def index_layers(p, x, layer=apply_layer):
    for i in range(2):
        x = layer(x, p["w"][i], p["b"][i])
    return x


def apply_indexed_layer(p, i, h):
    return apply_layer(h, p["w"][i], p["b"][i])


def apply_in_branch(h, w, b):
    return lax.cond(h.sum() < 1e9, apply_layer, lambda h, w, b: 9 * h @ w, h, w, b)


def attach_true_vjp(function, reference=None):
    wrapped = jax.custom_vjp(function)
    wrapped.defvjp(lambda *args: jax.vjp(reference or function, *args), lambda vjp, g: vjp(g))
    return wrapped


def loop_layers_with_while(p, x):
    def run_iteration(carry):
        return carry[0] + 1, apply_indexed_layer(p, *carry)

    return lax.while_loop(lambda carry: carry[0] < 2, run_iteration, (0, x))[1]


def shard_layers(p, x, weight_spec=None, check_vma=True):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), "d")

    def apply_gathered(h, w, b):
        return apply_layer(h, lax.all_gather(w, "d", axis=1, tiled=True), b)

    return jax.shard_map(
        functools.partial(scan_layers, layer=apply_gathered if weight_spec else apply_layer),
        mesh=mesh,
        in_specs=({"w": weight_spec or jax.P(), "b": jax.P()}, jax.P("d")),
        out_specs=jax.P("d"),
        check_vma=check_vma,
    )(p, x)


def apply_and_discard(h, w, b):
    return apply_layer(h, w, b) + 0 * lax.stop_gradient(50 * h**2 @ w)


STACKED_NETWORKS = {
    "scan": scan_layers,
    "slices": index_layers,
    "unstack": lambda p, x: functools.reduce(
        lambda h, pair: apply_layer(h, *pair), zip(p["w"], p["b"], strict=True), x
    ),
    "fori_loop": lambda p, x: lax.fori_loop(0, 2, functools.partial(apply_indexed_layer, p), x),
    "remat": functools.partial(scan_layers, layer=jax.checkpoint(apply_layer)),
    "cond": functools.partial(scan_layers, layer=apply_in_branch),
    "custom_vjp": functools.partial(scan_layers, layer=attach_true_vjp(apply_layer)),
    "while": attach_true_vjp(loop_layers_with_while, scan_layers),
    "stop_gradient": functools.partial(scan_layers, layer=apply_and_discard),
    "shard_map": shard_layers,
    "unchecked shard_map": functools.partial(shard_layers, check_vma=False),
    "all_gather": functools.partial(shard_layers, weight_spec=jax.P(None, None, "d")),
}


def make_cases(default_names):
    return [
        pytest.param(
            name,
            marks=[pytest.mark.slow] * (name not in default_names)
            + [pytest.mark.several_devices] * ("shard_map" in name or name == "all_gather"),
        )
        for name in STACKED_NETWORKS
    ]


@pytest.mark.parametrize("name", make_cases(STACKED_NETWORKS))
def test_stacked_weights_are_layers_with_biases(name):
    treatments = get_treatments(STACKED_NETWORKS[name], PARAMS)
    assert treatments["w"].startswith("dense 4→4, ") and treatments["b"].startswith("bias of w")


@pytest.mark.parametrize("name", make_cases(["custom_vjp"]))
def test_stacked_layers_match_unrolled_layers(name):
    jax.tree.map(
        assert_close, compute_update(STACKED_NETWORKS[name], PARAMS), get_unrolled_update()
    )


@pytest.mark.slow
def test_reversed_scan_indexes_the_stack_in_reverse():
    flip = functools.partial(jax.tree.map, lambda x: x[::-1])
    update = compute_update(functools.partial(scan_layers, reverse=True), flip(PARAMS))
    jax.tree.map(assert_close, flip(update), get_unrolled_update())


@pytest.mark.slow
def test_recurrent_weight_pools_the_rows_of_all_steps():
    def run_scanned(p, x):
        return lax.scan(lambda h, _: (apply_layer(h, *p), None), x, length=3)[0]

    def run_unrolled(p, x):
        return apply_layer(apply_layer(apply_layer(x, *p), *p), *p)

    params = (PARAMS["w"][0], PARAMS["b"][0])
    jax.tree.map(assert_close, *(compute_update(f, params) for f in (run_scanned, run_unrolled)))


@pytest.mark.slow
def test_custom_rule_gives_the_cotangents_of_earlier_layers():
    multiplier = np.float32([1, -2, 0, 5])

    def make_network(distort):
        return lambda p, x: distort(jnp.tanh(x @ p[0]), p[1])

    def apply_distorted(h, w):
        return jnp.tanh((lax.stop_gradient(h - h * multiplier) + h * multiplier) @ w)

    with_rule = attach_true_vjp(lambda h, w: jnp.tanh(h @ w), apply_distorted)
    updates = [
        compute_update(make_network(f), list(PARAMS["w"])) for f in (with_rule, apply_distorted)
    ]
    jax.tree.map(assert_close, *updates)


@pytest.mark.parametrize(
    ("transform", "gain"),
    [
        (lambda w: w * 4, 4),
        slow(lambda w: w / jnp.full((1, 4), 0.25), 4),
        slow(lambda w: jnp.where(jnp.ones((4, 4), bool), w, 0), 1),
        slow(lambda w: w + lax.stop_gradient(jnp.round(w * 2**20) / 2**20 - w), 1),
        slow(attach_true_vjp(lambda w: jnp.round(w * 2**20) / 2**20, lambda w: w), 1),
    ],
)
def test_transformed_weight_changes_the_outputs_as_a_plain_one_does(transform, gain):
    def run_network(p, x):
        return apply_layer(apply_layer(x, transform(p[0][0]), p[0][1]), *p[1])

    layers = [(PARAMS["w"][0] / gain, PARAMS["b"][0]), (PARAMS["w"][1], PARAMS["b"][1])]
    (weight_update, bias_update), _ = compute_update(run_network, layers)
    assert_close(weight_update * gain, get_unrolled_update()["w"][0])
    assert_close(bias_update, get_unrolled_update()["b"][0])


@pytest.mark.slow
@pytest.mark.parametrize("axis", [0, 1])
def test_concatenated_weights_match_separate_products(axis):
    weights = np.split(PARAMS["w"][0], [1], axis)

    def run_separately(p, x):
        if axis == 0:
            return jnp.tanh(x[:, :1] @ p[0] + x[:, 1:] @ p[1])
        return jnp.tanh(jnp.concatenate([x @ p[0], x @ p[1]], 1))

    update = compute_update(lambda p, x: jnp.tanh(x @ jnp.concatenate(p, axis)), weights)
    jax.tree.map(assert_close, update, compute_update(run_separately, weights))


@pytest.mark.slow
def test_ragged_experts_match_separate_layers_and_an_idle_expert_does_not_move():
    weights = random_normal(3, 4, 4)
    update = compute_update(lambda w, x: lax.ragged_dot(x, w, jnp.int32([5, 0, 3])), weights)
    expected = compute_update(
        lambda p, x: jnp.concatenate([x[:5] @ p[0], x[5:] @ p[1]]), list(weights[::2])
    )
    assert_close(update[::2], np.stack(expected))
    assert not np.any(update[1])


@pytest.mark.slow
def test_weight_inside_odeint_gets_finite_factors():
    def loss_fn(w, x):
        return jnp.sum(odeint(lambda h, t: jnp.tanh(h @ w), x, jnp.array([0.0, 1.0]))[-1] ** 2)

    (layer,) = compute_first_update(loss_fn, PARAMS["w"][0], X)[1].curvature.layers
    assert layer.refreshes == 1 and layer.trace > 0


@pytest.mark.slow
@pytest.mark.numerical
@pytest.mark.parametrize("is_convolution", [False, True])
def test_check_keeps_rematerialization(is_convolution):
    @jax.checkpoint
    def apply_block(h, w):
        for _ in range(4):
            h = lax.conv(h, w[..., None], (1,), "SAME") if is_convolution else h @ w
            h = jnp.sin(h)
        return h, None

    def loss_fn(weights, x):
        return lax.scan(apply_block, x, weights)[0].sum()

    weights, x = jnp.zeros((32, 16, 16)), jnp.zeros((256, 16, 16))
    tx = optim.thor(loss_fn, x)
    update = jax.jit(lambda w, state, x: tx.update(w, state, w, batch=x))
    memory = update.lower(weights, tx.init(weights), x).compile().memory_analysis()
    # The 32 blocks store one input each, and would store eight arrays each without `checkpoint`.
    assert memory.temp_size_in_bytes < 3 * 32 * x.nbytes


@pytest.mark.parametrize("cell", [linen.OptimizedLSTMCell, linen.GRUCell])
def test_every_kernel_of_a_flax_rnn_is_a_layer(cell):
    model, x = linen.RNN(cell(3)), np.zeros((2, 5, 4), np.float32)
    treatments = get_treatments(model.apply, jax.eval_shape(model.init, jax.random.key(0), x), x)
    kernels = {text for path, text in treatments.items() if path.endswith("kernel")}
    assert kernels == {"dense 4→3", "dense 3→3"}


def test_recurrent_operation_has_two_layers():
    def run_lstm(weights, x):
        return F.recurrent(x, (x[0, :, :3],) * 2, weights)[0]

    weights = [random_normal(12, 4), random_normal(12, 3)]
    treatments = get_treatments(run_lstm, weights, random_normal(5, 2, 4))
    assert treatments == {"0": "dense 4→12", "1": "dense 3→12"}

    # Checkpoints of 0.1.0 have factors for the input weight only.
    x = random_normal(5, 2, 4)
    tx = optim.scale_by_thor(lambda w, x: run_lstm(w, x).sum(), x, direct_layers_only=True)
    layers = jax.eval_shape(tx.init, weights).curvature.layers
    assert [layer.factors.mean.shape for layer in layers] == [(1, 4)]


def test_slices_that_do_not_cover_their_parameter_get_no_factors():
    def run_network(p, x):
        return x @ p["flat"][:16].reshape(4, 4) * p["flat"][16:] @ p["matrix"][:4]

    treatments = get_treatments(run_network, {"flat": X[:5].ravel(), "matrix": X})
    assert treatments == {"flat": "element-wise", "matrix": "orthogonalized"}


@pytest.mark.slow
def test_recurrent_operation_matches_its_unrolled_steps():
    def run_unrolled(weights, x):
        state, outputs = (x[0], x[0]), []
        for row in x:
            state = F.recurrent_step(row, state, *weights)
            outputs.append(state[0])
        return jnp.stack(outputs)

    weights, x = [random_normal(16, 4, seed=seed) for seed in (1, 2)], random_normal(3, 6, 4)
    update = compute_update(lambda w, x: F.recurrent(x, (x[0], x[0]), w)[0], weights, x)
    jax.tree.map(assert_close, update, compute_update(run_unrolled, weights, x))


def test_layers_of_nnx_scan_around_fused_attention():
    @nnx.vmap
    def make_blocks(key):
        return nnx.MultiHeadAttention(2, 4, decode=False, rngs=nnx.Rngs(key))

    graph, params = nnx.split(
        nnx.eval_shape(lambda: make_blocks(jax.random.split(jax.random.key(0))))
    )

    def run_blocks(params, x):
        apply_blocks = nnx.scan(lambda x, block: block(x), out_axes=nnx.Carry)
        return apply_blocks(x, nnx.merge(graph, params))

    treatments = get_treatments(run_blocks, params, X[None])
    assert treatments["query.kernel.value"] == "dense 4→4, stack of 2"
    assert not {"element-wise", "orthogonalized"} & set(treatments.values())


def test_arithmetic_operations_hide_neither_weights_nor_biases():
    def run_network(p, x):
        return F.add(F.matmul(x, F.div(F.mul(p["w"], x[:4]), 3.0)), p["b"])

    assert get_treatments(run_network, {"w": X[:4], "b": X[0]}) == {
        "b": "bias of w",
        "w": "dense 4→4",
    }


def test_treatments_do_not_depend_on_the_batch_size():
    def run_network(p, x):
        return (x + p["positions"]) * p["gain"] @ (p["w"] * 2) + p["b"]

    params = {"positions": X, "gain": X[0], "w": X[:4], "b": X[0]}
    expected = {"b": "bias of w", "gain": "element-wise", "w": "dense 4→4"}
    for batch_size in (1, 3):
        assert (
            get_treatments(run_network, params, np.stack([X] * batch_size)).items()
            >= expected.items()
        )


def test_matrix_without_factors_is_orthogonalized_and_logged_once(caplog):
    def loss_fn(p, x):
        return jnp.sum(jnp.sin(p["matrix"]) * x) + jnp.sum(p["table"] + x)

    params = {"matrix": 0 * X, "table": X}
    assert optim.thor_treatments(loss_fn, params, X) == {
        "matrix": "orthogonalized",
        "table": "element-wise",
    }
    with caplog.at_level(logging.WARNING):
        update = compute_first_update(loss_fn, params, X, orthogonalize=True)[0]["matrix"]
    assert ["factors for matrix" in message for message in caplog.messages] == [True]
    left, _, right = np.linalg.svd(np.float64(X), full_matrices=False)
    np.testing.assert_allclose(left.T @ update @ right.T, np.eye(4), atol=0.45)


def test_direct_layers_only_gives_the_state_layout_of_the_first_release():
    def loss_fn(p, x):
        return scan_layers(p["stack"], x @ p["input"]).sum()

    tx = optim.scale_by_thor(loss_fn, X, direct_layers_only=True)
    state = jax.eval_shape(tx.init, {"input": X[:4], "stack": PARAMS})
    assert len(state.curvature.layers) == 1
    assert [square.shape for square in state.squares] == [(2, 4), (2, 4, 4)]


def test_layers_of_an_equinox_model_are_detected():
    eqx = pytest.importorskip("equinox")
    key = jax.random.key(0)
    model = eqx.filter_eval_shape(
        lambda: (eqx.nn.Embedding(5, 4, key=key), eqx.nn.Linear(4, 3, key=key))
    )
    treatments = get_treatments(
        lambda model, ids: jax.vmap(jax.vmap(lambda i: model[1](model[0](i))))(ids),
        model,
        np.zeros((2, 6), np.int32),
    )
    assert list(treatments.values()) == ["embedding 5→4", "dense 4→3", "bias of 1.weight"]
