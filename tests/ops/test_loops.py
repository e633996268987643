"""The loop operators run on the device, and give the results of the equivalent Python loop."""

import itertools
import logging
import random
import warnings

import jax
import numpy as np
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from jaxms.core.transforms import loops
from jaxms.functional import _while_loop


def run_in_python(trip_count, body, value):
    for index in range(trip_count):
        value = body(index, value)
    return value


def run_fori_loop(trip_count, body, value):
    return ops.ForiLoop()(0, trip_count, body, value)


def run_scan(trip_count, body, value):
    def step(carry, _):
        return (carry[0] + 1, body(*carry)), None

    return ops.Scan()(step, (0, value), None, trip_count)[0][1]


def run_while_loop(trip_count, body, value):
    limit = Tensor(trip_count)
    return ops.WhileLoop()(lambda c: c[0] < limit, lambda c: (c[0] + 1, body(*c)), (0, value))[1]


@pytest.fixture(params=[run_fori_loop, run_scan, run_while_loop])
def run_loop(request):
    return request.param


@pytest.fixture(params=[lambda function: function, ms.jit], ids=["eager", "jit"])
def wrap(request):
    return request.param


@pytest.fixture
def on_device(monkeypatch, caplog):
    """Fail unless the test reaches an on-device loop, and every loop could be traced."""
    commits = []
    commit_state = loops.TracedStep.commit_state

    def record_commit(self, arrays):
        commits.append(None)
        return commit_state(self, arrays)

    monkeypatch.setattr(loops.TracedStep, "commit_state", record_commit)
    caplog.set_level(logging.DEBUG, "jaxms")
    yield
    messages = [record.getMessage() for record in caplog.get_records("call")]
    assert [message for message in messages if "runs in Python" in message] == []
    assert commits


def assert_close(actual, expected):
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-5, atol=1e-6, strict=True),
        actual,
        expected,
    )


def test_program_size_does_not_depend_on_the_trip_count(run_loop):
    def count_lines(trip_count):
        def compute_loss(x):
            x = Tensor(x)
            return run_loop(trip_count, lambda i, c: ops.sin(c * x) + i, x).sum().array

        program = jax.jit(jax.value_and_grad(compute_loss)).lower(np.ones(3, np.float32))
        return program.as_text().count("\n")

    assert count_lines(10) == count_lines(100_000)


def test_gradients_of_inputs_and_weights(run_loop, wrap, on_device):
    layer, x = nn.Dense(3, 3), Tensor(np.float32([[1, -2, 0.5]]))

    def differentiate(run_loop):
        def compute_loss(x):
            return run_loop(7, lambda i, c: ops.tanh(layer(c)) * (1 + i / 4) + x, x).sum()

        return ms.value_and_grad(compute_loss, 0, layer.trainable_params())

    assert_close(wrap(differentiate(run_loop))(x), differentiate(run_in_python)(x))


@pytest.mark.quick_compilation
@pytest.mark.sampled(2)
def test_writes_and_random_draws(run_loop, wrap, on_device):
    def run_program(run_loop, wrap):
        ms.set_seed(1)
        network = nn.SequentialCell(nn.Dense(2, 2), nn.BatchNorm1d(2), nn.Dropout(p=0.3))
        counter, history = Parameter(Tensor(0)), ops.zeros(5)
        network.set_train()

        def body(index, x):
            ops.assign_add(counter, Tensor(1))
            history[index] = x.sum()
            return network(x) + ops.standard_normal(x.shape)

        def compute_loss(x):
            return run_loop(5, body, x).sum()

        step = wrap(ms.value_and_grad(compute_loss))
        results = [step(Tensor(np.arange(8, dtype=np.float32).reshape(4, 2))) for _ in range(2)]
        return results, counter.value(), history, network[1].moving_mean.value(), ops.rand(2)

    actual, expected = run_program(run_loop, wrap), run_program(run_in_python, lambda f: f)
    # Five BatchNorm layers over four rows amplify float32 rounding errors in the gradient.
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-4), actual, expected)


def test_training_steps_in_a_loop(wrap, on_device):
    def train(run_loop, wrap):
        ms.set_seed(0)
        layer, batches = nn.Dense(2, 1), ops.randn(6, 4, 2)
        optimizer = nn.Adam(layer.trainable_params(), 0.1)
        differentiate = ms.value_and_grad(
            lambda x: layer(x).square().mean(), None, optimizer.parameters
        )

        def body(index, total):
            loss, gradients = differentiate(batches[index])
            optimizer(gradients)
            return total + loss

        return wrap(lambda: run_loop(6, body, 0))(), layer.weight.value()

    assert_close(train(run_fori_loop, wrap), train(run_in_python, lambda f: f))


def test_flax_child_is_read_and_written(run_loop, wrap, on_device):
    def run_program(run_loop):
        rngs = nnx.Rngs(0)
        network = nn.SequentialCell(nnx.Linear(2, 2, rngs=rngs), nnx.BatchNorm(2, rngs=rngs))
        network.set_train()
        x = Tensor(np.float32([[1, 2], [0, -3], [4, 1]]))
        return wrap(lambda x: run_loop(4, lambda i, c: network(c), x))(x), network[1].mean[...]

    assert_close(run_program(run_loop), run_program(run_in_python))


def test_carry_written_in_place_keeps_its_identity(run_loop, on_device):
    def body(index, buffer):
        buffer[index] = index * index
        return buffer

    buffer = ops.zeros(5)
    assert run_loop(5, body, buffer) is buffer
    assert buffer.tolist() == [0, 1, 4, 9, 16]


def test_python_numbers_keep_their_types(run_loop, on_device):
    def body(index, carry):
        x, total, fraction, flag, label = carry
        total += -(index**2) // 3 % 7 + 2**40
        return x + fraction, total, fraction / 3 + 0.5**index, flag ^ (index > 2), label

    initial = (ops.ones(2, ms.float16), 0, 1.0, False, "label")
    x, *actual = run_loop(6, body, initial)
    expected_x, *expected = run_in_python(6, body, initial)
    assert (x.dtype, x.tolist()) == (ms.float16, expected_x.tolist())
    assert list(map(type, actual)) == list(map(type, expected))
    assert actual == [expected[0], pytest.approx(expected[1], rel=1e-15), *expected[2:]]


def test_float64_carry_and_gradient(run_loop, wrap, on_device):
    x = Tensor(np.float64(1 + 1e-10))
    value, gradient = wrap(ms.value_and_grad(lambda x: run_loop(9, lambda i, c: c * x, x)))(x)
    assert float(value) == pytest.approx(float(x) ** 10, rel=1e-14)
    assert float(gradient) == pytest.approx(10 * float(x) ** 9, rel=1e-14)


def test_nested_loops(run_loop, wrap, on_device):
    def differentiate(run_loop):
        def compute_output(x):
            def body(i, c):
                return run_loop(3, lambda j, d: ops.sin(d * x) + i - j, c)

            return run_loop(4, body, x)

        return ms.value_and_grad(compute_output)

    x = Tensor(0.7)
    assert_close(wrap(differentiate(run_loop))(x), differentiate(run_in_python)(x))


def raise_past_limit(x):
    """Return the first power of x that is at least 100."""
    return ops.WhileLoop()(lambda c: c < 100, lambda c: c * x, x)


@pytest.mark.parametrize("checkpoint_count", [2, 16])
def test_while_gradient_for_every_trip_count(checkpoint_count, monkeypatch):
    monkeypatch.setattr(_while_loop, "_CHECKPOINT_COUNT", checkpoint_count)
    loops._compile_while_loop.cache_clear()
    differentiate = ms.jit(ms.grad(raise_past_limit))
    for exponent in [*range(1, 20), 333]:
        x = np.float64(100 ** (1 / (exponent - 0.5)))
        assert float(differentiate(Tensor(x))) == pytest.approx(exponent * x ** (exponent - 1))


def test_while_loop_under_other_transforms(on_device):
    x = Tensor([3.0, 11.0, 200.0])
    assert ms.vmap(ms.grad(raise_past_limit))(x).tolist() == [5 * 3**4, 2 * 11, 1]
    assert ms.grad(ms.vmap(raise_past_limit))(x).tolist() == [5 * 3**4, 2 * 11, 1]
    assert float(ms.grad(ms.grad(raise_past_limit))(Tensor(3.0))) == 20 * 3**3
    assert float(ms.jvp(raise_past_limit, Tensor(3.0), Tensor(1.0))[1]) == 5 * 3**4


def test_unused_carry_with_an_infinite_derivative(wrap, on_device):
    def compute_square_root(x):
        def improve(carry):
            root = (carry[0] + x / carry[0]) / 2
            return root, ops.sqrt(ops.square(root - carry[0]))

        return ops.WhileLoop()(lambda carry: carry[1] > 0, improve, (x, x))[0]

    assert float(wrap(ms.grad(compute_square_root))(Tensor(4.0))) == pytest.approx(0.25)


def test_condition_writes_state(wrap, on_device):
    counter = Parameter(Tensor(0.0))

    def condition(x):
        ops.assign_add(counter, Tensor(1.0))
        return x < 5

    assert float(wrap(lambda x: ops.WhileLoop()(condition, lambda c: c + 1, x))(Tensor(0.0))) == 5
    assert float(counter) == 6


def test_index_out_of_range_in_a_later_iteration(run_loop, wrap, on_device):
    def add_elements(x):
        return run_loop(6, lambda i, total: total + x[i], x[0])

    assert wrap(add_elements)(ops.ones(6)).item() == 7
    with pytest.raises((IndexError, ValueError), match="got 4"):
        wrap(add_elements)(ops.ones(4)).item()


def test_eager_calls_reuse_the_compiled_loop():
    loops._compile_scan.cache_clear()
    for scale in (2.0, 3.0):
        weight = Tensor(scale)
        result = ops.ForiLoop()(0, 4, lambda i, c, w=weight: ops.relu(c * w), Tensor(1.0))
        assert float(result) == scale**4
    assert loops._compile_scan.cache_info().currsize == 1
    for scale in (2.0, 3.0):
        assert float(ops.ForiLoop()(0, 4, lambda i, c, w=scale: c * w, Tensor(1.0))) == scale**4


def write_argument(index, x):
    x[0] = index
    return x * 2


PYTHON_BODIES = {
    "tensor branch": lambda i, x: x * 2 if x.sum() < 20 else x - 1,
    "index branch": lambda i, x: x * 2 if i % 2 else x + 1,
    "asnumpy": lambda i, x: Tensor(np.sort(-x.asnumpy())) + i,
    "growing shape": lambda i, x: ops.cat([x, x[:1] * i]),
    "late dtype change": lambda i, x: x.double() if i == 3 else x + 1,
    "list index": lambda i, x: x * [1, 2, 3, 4, 5][i],
    "set membership": lambda i, x: x * (2 if i in {2, 3} else 3),
    "formatted index": lambda i, x: x + len(f"{i * 5}"),
    "written argument": write_argument,
}


@pytest.mark.parametrize("name", PYTHON_BODIES)
def test_untraceable_body_gives_the_python_result(run_loop, wrap, name):
    def run_program(run_loop):
        return lambda x: run_loop(5, PYTHON_BODIES[name], x * 1)

    x = Tensor([1.0, 2.0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.EagerFallbackWarning)
        assert_close(wrap(run_program(run_loop))(x), run_program(run_in_python)(x))


class CountingCell(nn.Cell):
    def __init__(self):
        super().__init__()
        self.call_count = 0

    def construct(self, x):
        self.call_count += 1
        return x * self.call_count


def make_bodies_with_side_effects():
    np.random.seed(0)
    random.seed(0)
    values, iterator, cell, call_count = [], itertools.count(), CountingCell(), 0
    generator, array = np.random.default_rng(0), np.zeros(1, np.float32)

    def increment_variable(i, x):
        nonlocal call_count
        call_count += 1
        return x + call_count

    def increment_array(i, x):
        array[0] += 1
        return x + Tensor(array)

    return [
        increment_variable,
        increment_array,
        lambda i, x: values.append(x) or sum(values),
        lambda i, x: x + next(iterator),
        lambda i, x: cell(x),
        lambda i, x: x + np.random.rand(),
        lambda i, x: x + random.random(),
        lambda i, x: x + generator.random(),
    ]


def test_python_side_effects_occur_in_every_iteration(run_loop, capsys):
    actual, expected = (
        [loop(5, body, Tensor([1.0])) for body in make_bodies_with_side_effects()]
        for loop in (run_loop, run_in_python)
    )
    assert_close(actual, expected)
    run_loop(5, lambda i, x: print("iteration") or x + 1, Tensor(1.0))
    assert capsys.readouterr().out == "iteration\n" * 5


def test_loop_without_tensors_has_unbounded_ints():
    assert ops.ForiLoop()(0, 100, lambda i, c: c * 3, 1) == 3**100


def test_scan_over_items_that_cannot_be_stacked():
    layers = [nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.Tanh()]
    actual = ops.Scan()(lambda x, layer: (layer(x), None), Tensor(0.5), layers)[0]
    assert float(actual) == pytest.approx(np.tanh(1 / (1 + np.exp(-np.tanh(0.5)))))
    parameters = [Parameter(Tensor(float(value))) for value in range(4)]
    ops.Scan()(lambda x, p: (x + 1, ops.assign_add(p, x)), Tensor(10.0), parameters)
    assert list(map(float, parameters)) == [10, 12, 14, 16]


def test_scan_over_parameters(wrap, on_device):
    weights = [Parameter(Tensor(value)) for value in (2.0, 3.0, 4.0, 5.0)]

    def compute_loss(x):
        return sum(ops.Scan()(lambda c, w: (c * w, c * w), x, weights)[1])

    gradients = wrap(ms.grad(compute_loss, None, weights))(Tensor(1.0))
    assert list(map(float, gradients)) == [76, 50, 36, 24]


def test_scan_rejects_a_different_length():
    with pytest.raises(ValueError, match="'length' must be 2"):
        ops.Scan()(lambda c, x: (c, x), 0, [1, 2], 3)


def test_staged_loop_is_differentiated_for_different_arguments_in_turn():
    def compute_power(a, b):
        def step(state):
            return (state[0] * a * b, state[1] + 1), state[1] < 2

        return _while_loop.while_loop(step, True, (1.0, 0))[0]

    staged = jax.make_jaxpr(compute_power)(2.0, 3.0)

    def evaluate(a, b):
        return jax.core.eval_jaxpr(staged.jaxpr, staged.consts, a, b)[0]

    gradients = [jax.grad(evaluate, index)(2.0, 3.0) for index in (0, 1, 0)]
    assert gradients == [3 * 2**2 * 3**3, 3 * 2**3 * 3**2, 3 * 2**2 * 3**3]
