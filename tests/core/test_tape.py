"""Outside `jit`, a step gives the results of plain Python and runs as one compiled program."""

import itertools
import threading
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from jaxms.core.tape import execution
from jaxms.functional import _cache_policy
from jaxms.functional._operation import operation
from tests.core.helpers import count_compilations
from tests.helpers import random_normal

X = np.float32([1, 2, 3])
GLOBAL_FACTOR = 1.0


class Loss(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.weight, self.function = Parameter(Tensor(np.ones(3, "f4")), "weight"), function

    def construct(self, x):
        return self.function(x * self.weight)


def make_step(function, learning_rate=0.0):
    net = Loss(function)
    return nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), learning_rate, 0.0))


def compute_gradient(function, x=X):
    return ms.grad(function)(Tensor(x)).asnumpy()


@pytest.mark.parametrize("mode", [None, ms.PYNATIVE_MODE])
def test_python_state_is_read_on_every_step(mode, monkeypatch):
    ms.set_context(**{} if mode is None else {"mode": mode})
    config, counter = types.SimpleNamespace(loss={"factor": 1.0}), itertools.count()
    step = make_step(lambda x: x.sum() * GLOBAL_FACTOR * config.loss["factor"] + next(counter))
    assert [float(step(Tensor(X))) for _ in range(2)] == [6, 7]
    monkeypatch.setitem(globals(), "GLOBAL_FACTOR", 2.0)
    config.loss["factor"] = 5.0
    assert float(step(Tensor(X))) == 62
    config.loss["factor"] = 0.5
    with count_compilations() as compilations:
        assert float(step(Tensor(X))) == 9
    assert not compilations


def test_side_effects_happen_once_and_stored_tensors_have_values():
    history = []

    def compute_loss(x):
        history.append(x * 2)
        return x.sum() * float(x.max())

    step = make_step(compute_loss)
    assert [float(step(Tensor(X * n))) for n in (1, 2)] == [18, 72]
    assert [x.tolist() for x in history] == [[2, 4, 6], [4, 8, 12]]


def run_tutorial_step(net, optimizer, x):
    loss, gradients = ms.value_and_grad(net, None, optimizer.parameters)(x)
    optimizer(ops.clip_by_global_norm(gradients, 100.0))
    return loss


def run_step_with_overflow_check(net, optimizer, x):
    loss, gradients = ms.value_and_grad(net, None, optimizer.parameters)(x)
    if ms.amp.all_finite(gradients):
        optimizer(gradients)
    return loss


@pytest.mark.parametrize(
    ("run_step", "program_count"), [(run_tutorial_step, 1), (run_step_with_overflow_check, 2)]
)
def test_hand_written_loop_is_compiled_once(run_step, program_count, monkeypatch):
    net, x = Loss(lambda x: (x * x).sum()), Tensor(X)
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.0)
    float(run_step(net, optimizer, x))
    calls, prepare_call = [], execution.Executor.prepare_call
    monkeypatch.setattr(
        execution.Executor, "prepare_call", lambda *args: calls.append(0) or prepare_call(*args)
    )
    with count_compilations() as compilations:
        for _ in range(3):
            float(run_step(net, optimizer, x))
    assert not compilations and len(calls) == 3 * program_count
    np.testing.assert_allclose(net.weight, (1 - 0.02 * np.float64(X) ** 2) ** 4, 1e-6)


def double_until_large(x):
    while x.sum() < 40:
        x = x * 2
        if x[0] == 2:
            continue
        x = x + x[0]
    return (x * x).sum()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: (x * x).sum() if x.sum() > 0 else x.sum(), 2 * X),
        # x → 2x → 4x + 4x₀, which is (8, 12, 16), and → 8x + 16x₀, which is (32, 40, 48).
        (double_until_large, [2 * (32 * 32 + 24 * 40 + 24 * 48), 16 * 40, 16 * 48]),
        (lambda x: (x[x > 1] ** 2).sum() + x[0], [1, 4, 6]),
        (lambda x: (x * Tensor(x.asnumpy())).sum(), X),
        (lambda x: x, [1, 1, 1]),
        (lambda x: Tensor(1.0), [0, 0, 0]),
    ],
)
def test_gradient_through_host_reads(function, expected, any_mode):
    np.testing.assert_array_equal(compute_gradient(function), expected)


def test_second_derivative_through_a_branch():
    def compute_cube(x):
        square = x * x
        return (square * x).sum() if square.sum() > 0 else square.sum()

    np.testing.assert_array_equal(compute_gradient(ms.grad(compute_cube)), 6 * X)


def test_pullback_can_be_called_after_the_weights_have_changed():
    step = make_step(lambda x: (x * x).sum(), 0.01)
    step(Tensor(X))
    weight = step.network.weight.asnumpy()
    pullback = ms.vjp(step.network, Tensor(X))[1]
    step(Tensor(X)), step(Tensor(X))
    for cotangent in (1.0, 2.0):
        np.testing.assert_allclose(
            pullback(Tensor(cotangent))[0], 2 * cotangent * X * weight**2, 1e-6
        )


def test_bprop_runs_once_per_gradient_and_reads_its_cotangent():
    class Scaling(nn.Cell):
        def construct(self, x):
            return x * 2

        def bprop(self, x, out, dout):
            cotangents.append(dout.tolist())
            return (dout * len(cotangents),)

    cotangents, cell = [], Scaling()
    for count in (1, 3):
        gradient = compute_gradient(lambda x: (cell(cell(x * 3) + x) * Tensor(X)).sum())
        np.testing.assert_array_equal(gradient, X * count * (3 * (count + 1) + 1))
    assert cotangents == [list(X * n) for n in (1, 1, 1, 3)]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, c: jnp.sin(x * c), lambda c: c * np.cos(X * c)),
        (lambda x, c: jax.nn.relu(x - c), lambda c: np.greater(X, c)),
        (lambda x, c: jax.checkpoint(lambda x: x * x * c)(x), lambda c: 2 * X * c),
        (lambda x, c: jax.jit(lambda x: x * np.float32([c] * 3))(x), lambda c: [c] * 3),
        (lambda x, c: jax.lax.scan(lambda s, v: (s * v * c, s), 1.0, x)[0], lambda c: 6 * c**3 / X),
    ],
)
def test_jax_functions_are_differentiated_with_their_current_constants(function, expected):
    for constant in (1.5, 2.5):
        gradient = compute_gradient(lambda x, c=constant: Tensor(function((x * 1).array, c)).sum())
        np.testing.assert_allclose(gradient, expected(constant), 1e-5)
    with count_compilations() as compilations:
        compute_gradient(lambda x: Tensor(function((x * 1).array, 2.5)).sum())
    assert not compilations


def test_changed_constant_of_a_custom_rule_is_used():
    def make_function(slope):
        function = jax.custom_vjp(lambda x: x)
        function.defvjp(lambda x: (x, None), lambda _, dy: (dy * slope,))
        return lambda x: Tensor(function(x.array)).sum()

    assert [compute_gradient(make_function(slope))[0] for slope in (2.0, 3.0)] == [2, 3]


def test_flax_child_trains_on_the_tape_as_under_jit():
    def train(wrap):
        net = Loss(lambda x: (net.norm(net.linear(x.reshape(3, 1))) * Tensor(X)[:, None]).sum())
        net.linear, net.norm = (
            nnx.Linear(1, 2, rngs=nnx.Rngs(0)),
            nnx.BatchNorm(2, rngs=nnx.Rngs(0)),
        )
        step = wrap(nn.TrainOneStepCell(net.set_train(), nn.SGD(net.trainable_params(), 0.1)))
        return [float(step(Tensor(X**2))) for _ in range(3)], *map(np.array, net.get_parameters())

    for actual, expected in zip(train(lambda step: step), train(ms.jit), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4)


def test_every_flax_variable_is_listed():
    net = nn.Cell()
    net.layers = nnx.List([nnx.Linear(1, 1, rngs=nnx.Rngs(0)) for _ in range(20)])
    assert sum(1 for _ in net.get_parameters()) == 40


def test_changing_sizes_do_not_recompile_the_whole_step():
    net = nn.SequentialCell([nn.Dense(n, n + 1, activation="tanh") for n in (3, 4, 5)])
    x, counts = Tensor(random_normal(40, 3)), []
    for size in range(1, 17):
        with count_compilations() as compilations:
            gradient = ms.grad(lambda x, size=size: net(x)[:size].sum())(x).asnumpy()
        assert gradient[:size].all() and not gradient[size:].any()
        counts.append(compilations.count("jit(run_tape)"))
    assert counts[0] == 1 and sum(counts[-4:]) == 0


def test_user_schedule_is_evaluated_on_every_step():
    rates = iter([0.5, 0.25])

    class Schedule(nn.LearningRateSchedule):
        def construct(self, global_step):
            return Tensor(next(rates))

    net = Loss(lambda x: x.sum())
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), Schedule()))
    step(Tensor(X)), step(Tensor(X))
    np.testing.assert_array_equal(net.weight, 1 - 0.75 * X)


def test_error_is_raised_at_the_line_of_the_operation():
    def compute_loss(x):
        y = x + Tensor([1.0, 2.0])
        return y.sum()

    step = make_step(compute_loss)
    with pytest.raises(ValueError, match="For 'Add'") as caught:
        step(Tensor(X))
    lines = [entry.lineno + 1 for entry in caught.traceback if entry.name == "compute_loss"]
    assert lines == [compute_loss.__code__.co_firstlineno + 1]


def test_weights_survive_a_program_that_fails(monkeypatch):
    def fail(*_):
        raise MemoryError

    step = make_step(lambda x: x.sum(), 0.5)
    step(Tensor(X))
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(execution.Executor, "prepare_call", fail)
        step(Tensor(X))
    step(Tensor(X))
    np.testing.assert_array_equal(step.network.weight, 1 - X)


def test_values_that_were_read_outlive_later_steps():
    step = make_step(lambda x: x.sum(), 1.0)
    weight, held = step.network.weight, []
    for read in (lambda: weight.array, weight.value, weight.clone, lambda: weight[:2].copy()):
        step(Tensor(X))
        held.append(read())
    step(Tensor(X))
    assert [float(x[0]) for x in held] == [0, -1, -2, -3]


def test_unreferenced_weights_are_updated_in_place():
    step = make_step(lambda x: x.sum(), 1.0)
    step(Tensor(X))
    buffer = step.network.weight._value.source
    step(Tensor(X))
    assert buffer.is_deleted()


@pytest.mark.parametrize("wrap", [lambda step: step, ms.jit], ids=["tape", "jit"])
def test_another_thread_can_read_a_parameter_during_steps(wrap):
    cell, is_done, values = make_step(lambda x: x.sum(), 1.0), threading.Event(), []
    step = wrap(cell)

    def read_weights():
        while not is_done.is_set():
            values.append(cell.network.weight.asnumpy())

    step(Tensor(X))
    reader = threading.Thread(target=read_weights)
    reader.start()
    for _ in range(60):
        step(Tensor(X))
    is_alive = reader.is_alive()
    is_done.set()
    reader.join()
    assert is_alive and cell.network.weight[0] == -60
    np.testing.assert_array_equal(1 - np.array(values), (1 - np.array(values))[:, :1] * X)


def test_synchronous_mode_runs_each_operation_when_it_is_called():
    ms.set_context(pynative_synchronize=True)
    is_traced = []
    net = Loss(lambda x: is_traced.append(isinstance(x._read(), jax.core.Tracer)) or x.sum())
    assert [float(function(Tensor(X))) for function in (net, ms.jit(net))] == [6, 6]
    assert is_traced == [False, False]


def assign_item(x, index):
    x[index] = 0.0
    return x


OUT_OF_RANGE_ACCESSES = {
    "gather": lambda x, index: x * ops.gather(Tensor([1, 2, 3]), index, 0).sum(),
    "index": lambda x, index: x[None][..., index],
    "assignment": assign_item,
    "gather_nd": lambda x, index: ops.gather_nd(x, index[:, None]),
    "label": lambda x, index: ops.cross_entropy(ops.stack([x, x]), index),
}


@pytest.mark.parametrize("access", OUT_OF_RANGE_ACCESSES.values(), ids=OUT_OF_RANGE_ACCESSES)
@pytest.mark.parametrize("wrap", [lambda step: step, ms.jit], ids=["tape", "jit"])
def test_computed_index_out_of_range_raises_before_a_result_is_read(access, wrap):
    offsets = Tensor([0, 1], ms.int64)
    step = wrap(make_step(lambda x: access(x, offsets * 2).sum()))
    assert np.isfinite(float(step(Tensor(X))))
    offsets[1] = 4
    with pytest.raises(IndexError, match="but got 8"):
        float(step(Tensor(X)))
    assert float(Tensor(1.0)) == 1


def test_compiled_code_for_shapes_that_do_not_recur_is_discarded(monkeypatch):
    monkeypatch.setattr(_cache_policy, "_INITIAL_CAPACITY", 2)
    add_one = operation("AddOne")(_add_one)

    def count_new_programs(sizes):
        with count_compilations() as compilations:
            assert all(add_one(np.zeros(size, "f4")).sum() == size for size in sizes)
        return compilations.count("jit(_add_one)")

    assert count_new_programs([1, 2, 3, 4]) == 4
    assert count_new_programs([1]) == 1  # discarded, and now known to recur
    count_new_programs([1, 2, 3, 4] * 2)
    assert count_new_programs([1, 2, 3, 4]) == 0


def _add_one(x: jax.Array) -> jax.Array:
    return x + 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
def test_changing_number_keeps_the_dtypes_of_a_constant(dtype):
    class Scale(nn.Cell):
        def construct(self, x, number):
            return x * number, ops.full((1,), number), x.maximum(number), x.long() + 1

    for number in (1, 2, 3) if dtype is np.int8 else (0.1, 0.2, 0.3):
        x = X.astype(dtype)
        product, filled, maximum, _ = (y.asnumpy() for y in Scale()(Tensor(x), number))
        np.testing.assert_array_equal(product, x * number, strict=True)
        np.testing.assert_array_equal(maximum, np.maximum(x, number), strict=True)
        assert filled.dtype == (np.int64 if dtype is np.int8 else np.float32)


def test_repeated_call_follows_its_static_arguments_and_autocast_dtype():
    class Reshape(nn.Cell):
        def construct(self, x, shape):
            return ops.reshape(x, shape) * 2

    net, x, row_count = Reshape(), ops.ones(6), Tensor(1)
    for rows in (1, 2, 3):
        row_count.assign_value(rows)
        for shape in ((row_count, -1), [rows, -1], (rows, -1), Tensor([rows, -1])):
            assert net(x, shape).shape == (rows, 6 // rows)
    dense = nn.SequentialCell(nn.Dense(6, 2))
    for dtype in (ms.float32, ms.float16, ms.bfloat16, ms.float32):
        assert dense.to_float(dtype)(x).dtype == dtype


@pytest.mark.parametrize("offset", [None, 0])
def test_index_error_is_raised_once_when_the_tape_is_interpreted(offset, monkeypatch):
    monkeypatch.setattr(execution.Executor, "should_compile", lambda self: False)

    class Select(nn.Cell):
        def construct(self, x, index):
            return ops.gather(x * 2, index if offset is None else index + offset, 0) + 1

    with pytest.raises(IndexError, match="but got 5"):
        Select()(Tensor(X), Tensor([5])).asnumpy()
    assert Select()(Tensor(X), Tensor([1])).tolist() == [5]


@pytest.mark.parametrize("wrap", [lambda cell: cell, ms.jit])
def test_operation_with_several_results_checks_its_labels(wrap):
    loss = wrap(nn.MultilabelMarginLoss())
    with pytest.raises(ms.functional.OutOfRangeError):
        loss(Tensor(random_normal(1, 3)), Tensor(np.int32([[7, -1, 0]]))).asnumpy()


@pytest.mark.parametrize(
    ("difference", "expected_pass_count"),
    [(None, 1), ("number", 2), ("input", 2), ("cotangent", 2)],
)
def test_forward_pass_before_a_gradient_runs_once(difference, expected_pass_count, monkeypatch):
    def compute_loss(x, scale):
        return ops.sin(x * scale).sum()

    class Step(nn.Cell):
        def construct(self, x, other):
            loss = compute_loss(x, 2.0)
            arguments = (
                other if difference == "input" else x,
                3.0 if difference == "number" else 2.0,
            )
            cotangent = loss if difference == "cotangent" else Tensor(0.5) * 2
            return loss, ops.GradOperation(sens_param=True)(compute_loss)(*arguments, cotangent)

    programs, get_executor = [], execution.get_executor
    monkeypatch.setattr(
        execution,
        "get_executor",
        lambda program, *args: programs.append(program) or get_executor(program, *args),
    )
    x, other = random_normal(3), random_normal(3, seed=1)
    loss, gradient = Step()(Tensor(x), Tensor(other))
    expected_loss, scale = np.sin(2 * np.float64(x)).sum(), 3 if difference == "number" else 2
    expected = scale * np.cos(scale * np.float64(other if difference == "input" else x))
    np.testing.assert_allclose(loss.asnumpy(), expected_loss, rtol=1e-5)
    np.testing.assert_allclose(
        gradient.asnumpy(),
        expected * (expected_loss if difference == "cotangent" else 1),
        rtol=1e-5,
    )
    families = [step[0].family for step in programs[0].steps]
    assert families.count("gradient") + families.count(ms.functional.sin) == expected_pass_count


@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit])
def test_ctc_loss_checks_its_labels_but_not_their_padding(wrap):
    log_probs, labels = Tensor(np.log(np.full((2, 1, 2), 0.5, np.float32))), Tensor([[1, 9]])
    compute_loss = wrap(lambda count: ops.ctc_loss(log_probs, labels, Tensor([2]), count)[0])
    # Three of the four sequences of two symbols collapse to the label.
    assert float(compute_loss(Tensor([1]))) == pytest.approx(-np.log(0.75), rel=1e-5)
    with pytest.raises(ms.functional.OutOfRangeError, match="targets"):
        compute_loss(Tensor([2])).asnumpy()
