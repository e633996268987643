"""Training with MindSpore 2.x's functional style, TrainOneStepCell, Flax and plain JAX."""

import copy
import logging

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Tensor, nn, ops, optim

RNG = np.random.default_rng(0)
X = (RNG.standard_normal((64, 6)) + 2).astype(np.float32)
Y = (X[:, 0] > X[:, 1]).astype(np.int64)
LOSS = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


def make_network():
    layers = [nn.Dense(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(p=0.2), nn.Dense(16, 2)]
    return nn.SequentialCell(layers).set_train()


def assert_high_accuracy(net):
    """Evaluate in inference mode, so that the moving statistics are checked too."""
    assert np.mean(np.argmax(net.set_train(False)(X), 1) == Y) > 0.9


@pytest.fixture
def compiled_names():
    names = []

    def record_compilation(event, duration, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(record_compilation)
    yield names
    jax.monitoring.unregister_event_duration_listener(record_compilation)


def test_functional_style_compiles_once(compiled_names):
    net = make_network()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    value_and_grad = ms.value_and_grad(lambda x, y: LOSS(net(x), y), None, optimizer.parameters)

    @ms.jit
    def step(x, y):
        loss, gradients = value_and_grad(x, y)
        optimizer(gradients)
        return loss

    x, y = Tensor(X), Tensor(Y)
    compiled_names.clear()
    for _ in range(100):
        step(x, y)
    assert compiled_names == ["jit(step)"]
    assert_high_accuracy(net)


def test_train_one_step_cell_compiles_once(compiled_names):
    net = make_network()
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, LOSS), nn.Momentum(net.trainable_params(), 0.1, 0.9)
    )
    x, y = Tensor(X), Tensor(Y)
    compiled_names.clear()
    for _ in range(100):
        step.set_train()(x, y)
    assert len(compiled_names) == 1
    assert step.optimizer.global_step.tolist() == [100]
    assert_high_accuracy(net)


def test_compiled_and_eager_losses_match_for_one_seed():
    def compute_losses(mode):
        ms.set_context(mode=mode)
        ms.set_seed(5)
        net = make_network()
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        step = nn.TrainOneStepCell(nn.WithLossCell(net, LOSS), optimizer)
        return [float(step(Tensor(X), Tensor(Y))) for _ in range(4)]

    np.testing.assert_allclose(
        compute_losses(ms.GRAPH_MODE), compute_losses(ms.PYNATIVE_MODE), rtol=1e-5
    )


def test_training_with_nnx_transforms():
    net = make_network()
    optimizer = nnx.Optimizer(net, optim.momentum(0.1), wrt=nnx.Param)

    @nnx.jit
    def step(net, optimizer, x, y):
        optimizer.update(net, nnx.grad(lambda net: LOSS(net(x), y))(net))

    for _ in range(60):
        step(net, optimizer, X, Y)
    assert_high_accuracy(net)


def test_training_with_jax_transforms():
    net, tx = make_network(), optax.sgd(0.1, 0.9)

    @jax.jit
    def step(net, state):
        gradients, net = jax.grad(lambda net: (LOSS(net(X), Y), net), has_aux=True)(net)
        updates, state = tx.update(gradients, state)
        return optax.apply_updates(net, updates), state

    state = tx.init(net)
    for _ in range(60):
        net, state = step(net, state)
    assert_high_accuracy(net)


class CellWithFlaxChildren(nn.Cell):
    def __init__(self):
        super().__init__()
        rngs = nnx.Rngs(0)
        self.noise = nnx.Dropout(0.01, rngs=rngs)
        self.linear, self.norm = (
            nnx.Linear(6, 16, rngs=rngs),
            nnx.BatchNorm(16, momentum=0.9, rngs=rngs),
        )
        self.dropout, self.head = nnx.Dropout(0.2, rngs=rngs), nn.Dense(16, 2)

    def construct(self, x):
        x = self.norm(self.linear(self.noise(x))).view(-1, 16)
        return self.head(self.dropout(ops.relu(x)))


def test_train_one_step_cell_trains_flax_children(any_mode):
    net = CellWithFlaxChildren()
    names = [p.name for p in net.trainable_params()]
    assert names == [
        "linear.bias",
        "linear.kernel",
        "norm.bias",
        "norm.scale",
        "head.weight",
        "head.bias",
    ]
    kernel = np.array(net.linear.kernel[...])
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, LOSS), optimizer).set_train()
    for _ in range(50):
        step(Tensor(X), Tensor(Y))
    assert not np.allclose(kernel, net.linear.kernel[...])
    assert int(net.dropout.rngs.count[...]) == 50
    assert_high_accuracy(net)


def test_jit_detects_changes_to_flax_children():
    net = CellWithFlaxChildren().set_train(False)
    function, x = ms.jit(net), Tensor(X)
    first = function(x)
    np.testing.assert_array_equal(function(x), first)
    net.linear.kernel[...] *= 0
    assert np.ptp(function(x).asnumpy(), axis=0).max() == 0
    net.norm.bias[...] += 1
    net.dropout.deterministic = False
    assert not np.array_equal(function(x), function(x))
    np.testing.assert_array_equal(copy.deepcopy(net)(x), net(x))


@pytest.mark.parametrize(
    "make_cell", [lambda: nn.Dropout(p=0.5), lambda: CellWithDropoutOperator()]
)
@pytest.mark.parametrize(
    "call",
    [lambda cell, x: cell(x), ms.jit(lambda cell, x: cell(x)), nnx.jit(lambda cell, x: cell(x))],
)
def test_dropout_draws_a_new_mask_on_each_call(make_cell, call):
    cell, x = make_cell().set_train(), jnp.ones(4000)
    masks = [np.asarray(call(cell, x)) for _ in range(3)]
    assert set(np.unique(masks)) == {0, 2}
    # Independent masks agree on half the elements, with a standard error of 0.008.
    assert all(
        abs(np.mean(a == b) - 0.5) < 0.04 for a, b in zip(masks, masks[1:] + masks[:1], strict=True)
    )


class CellWithDropoutOperator(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dropout = ops.Dropout(0.5)

    def construct(self, x):
        return self.dropout(x)[0]


def test_random_operations_under_jax_jit_do_not_repeat_their_draws():
    with pytest.raises(ms.CapturedWriteError, match="random_scope"):
        jax.jit(ops.dropout)(jnp.ones(64))
    # An operator that is created there gets a new stream in each call.
    drop = jax.jit(lambda x: ops.Dropout()(x)[0])
    assert not np.array_equal(drop(jnp.ones(64)), drop(jnp.ones(64)))


@pytest.mark.parametrize("function", [ops.dropout, lambda x: ops.Dropout()(x)[0]])
def test_random_scope_determines_the_draws_under_jax_jit(function):
    @jax.jit
    def run_with_key(key):
        with ms.random_scope(key):
            return function(jnp.ones(64)), function(jnp.ones(64))

    first, repeated, other = (run_with_key(jax.random.key(seed)) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, repeated)
    assert not np.array_equal(first, other) and not np.array_equal(*first)


def test_gradient_reuses_the_dropout_mask_of_the_preceding_forward_pass(any_mode):
    cell, x = nn.Dropout(p=0.5).set_train().set_grad(), Tensor(np.ones(64, np.float32))
    compute_output_and_gradient = ms.jit(lambda x: (cell(x), ops.GradOperation()(cell)(x)))
    (output, gradient), (next_output, _) = (
        compute_output_and_gradient(x),
        compute_output_and_gradient(x),
    )
    np.testing.assert_array_equal(output, gradient)
    assert not np.array_equal(output, next_output)


def test_nesterov_follows_the_documented_formula():
    w = ms.Parameter(Tensor([1.0]), name="w")
    optimizer = nn.Momentum([w], 0.1, 0.9, use_nesterov=True)
    optimizer((Tensor([2.0]),))
    optimizer((Tensor([1.0]),))
    assert float(w) == pytest.approx(1 - 0.1 * (2 + 0.9 * 2) - 0.1 * (1 + 0.9 * 2.8))


def test_optim_momentum_follows_the_formula():
    tx = optim.momentum(
        lambda step: 0.1 / (step + 1), 0.5, weight_decay=0.1, loss_scale=4, decay_mask=[True, False]
    )
    params, expected, velocity = [jnp.ones(()), jnp.ones(())], np.ones(2), 0
    state = tx.init(params)
    for step in range(3):
        updates, state = jax.jit(tx.update)([8.0, 8.0], state, params)
        params = optax.apply_updates(params, updates)
        velocity = 0.5 * velocity + 2 + np.array([0.1, 0]) * expected
        expected = expected - 0.1 / (step + 1) * velocity
    np.testing.assert_allclose(params, expected, rtol=1e-6)


def test_gradient_centralization_subtracts_the_mean_per_output_unit():
    gradient = RNG.standard_normal((2, 16, 3)).astype(np.float32)
    w = ms.Parameter(np.zeros_like(gradient), name="w")
    nn.Momentum([{"params": [w], "grad_centralization": True}], 1.0, 0.0)((Tensor(gradient),))
    np.testing.assert_allclose(w, gradient.mean((1, 2), keepdims=True) - gradient, atol=1e-6)


def test_exhausted_learning_rate_list_raises_before_the_update(any_mode):
    net = nn.Dense(6, 2)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, LOSS), nn.Momentum(net.trainable_params(), [0.1, 0.1], 0.9)
    )
    for _ in range(2):
        step(Tensor(X), Tensor(Y))
    weight = net.weight.asnumpy()
    with pytest.raises(IndexError, match="2 steps"):
        step(Tensor(X), Tensor(Y))
    np.testing.assert_array_equal(net.weight, weight)


def test_return_grad_and_learning_rate_assignment():
    net = nn.Dense(1, 1, weight_init=1, has_bias=False)
    optimizer = nn.Momentum(net.trainable_params(), 0.25, 0.0)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, return_grad=True)
    loss, gradients = step(Tensor([[1.0]]), Tensor([[0.0]]))
    assert (float(loss), float(gradients["weight"]), float(net.weight)) == (1, 2, 0.5)
    ops.assign(optimizer.learning_rate, 0.5)
    step(Tensor([[1.0]]), Tensor([[0.0]]))
    assert float(net.weight) == 0


def test_set_context_logs_the_backend(caplog):
    with caplog.at_level(logging.WARNING, "jaxms"):
        ms.set_context(device_target="Ascend", save_graphs=False)
    assert f"runs on the {jax.default_backend().upper()}" in caplog.text
    with pytest.raises(ValueError, match="unknown_option"):
        ms.set_context(unknown_option=1)


def test_operator_created_under_jit_draws_a_new_mask_on_each_call():
    function = ms.jit(lambda x: ops.Dropout(0.5)(x)[0])
    masks = {function(Tensor(np.ones(64, np.float32))).asnumpy().tobytes() for _ in range(4)}
    assert len(masks) == 4


def test_step_after_a_forward_pass_updates_batch_norm_statistics_again(any_mode):
    norm, x = nn.BatchNorm1d(1), Tensor([[1.0], [1.0]])
    net = nn.WithLossCell(norm, nn.MSELoss())
    step = nn.TrainOneStepCell(net, nn.Momentum(norm.trainable_params(), 0.1, 0.9)).set_train()
    net(x, x)
    step(x, x)
    assert float(norm.moving_mean) == pytest.approx(0.19)


def test_flax_children_keep_their_parameters_through_updates_copies_and_nesting():
    class CellWithFlaxList(nn.Cell):
        def __init__(self):
            super().__init__()
            self.linear = nnx.Linear(1, 1, use_bias=False, rngs=nnx.Rngs(0))
            self.noises = [nnx.Dropout(1e-9, rngs=nnx.Rngs(0))]

        def construct(self, x):
            return self.linear(self.noises[0](x)).sum()

    net, x = CellWithFlaxList(), Tensor([2.0])
    (weight,) = net.trainable_params()
    weight.set_data(3)
    assert float(net(x)) == 6 and net.trainable_params()[0] is weight
    assert ms.grad(ms.jit(net), None, weight)(x).tolist() == [[2]]
    copied_step = copy.deepcopy(nn.TrainOneStepCell(net, nn.Momentum([weight], 0.5, 0.0)))
    assert [float(copied_step(x)) for _ in range(2)] == [6, 4] and float(weight) == 3
    weight.requires_grad = False
    del weight
    assert [(p.name, p.requires_grad) for p in net.get_parameters()] == [("linear.kernel", False)]


def test_jit_accepts_a_prng_key():
    draw_normal = lambda key: jax.random.normal(key, (2,))  # noqa: E731
    np.testing.assert_allclose(
        ms.jit(draw_normal)(jax.random.key(0)), draw_normal(jax.random.key(0)), rtol=1e-6
    )
