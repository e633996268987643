"""`jit`: guards, buffer donation and the fallback to eager execution."""

import signal
import types
import warnings

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from tests.core.helpers import count_compilations

ONES = np.ones(2, np.float32)


class Scaled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor([1.0, 2.0]))
        self.scale, self.offsets, self.mask = 1.0, [0.0], Tensor([1.0, 1.0])
        self.config, self.table = types.SimpleNamespace(shift=0.0), np.zeros(2, np.float32)
        self.reduce = ops.ReduceSum()

    def forward(self, x):
        x = x * self.w * self.scale * self.mask + self.offsets[0] + self.config.shift
        return self.reduce((x + Tensor(self.table)) * (10 if self.training else 1))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("net.w.set_data(Tensor([2.0, 2.0]))", 4),
        ("net.w.set_data(Tensor([[1.0, 1.0], [2.0, 2.0]]))", 6),
        ("net.w = Parameter(Tensor([0.0, 5.0]))", 5),
        ("net.w[0] = 7", 9),
        ("net.set_train()", 30),
        ("net.train()", 30),
        ("net.scale = 2.0", 6),
        ("net.offsets[0] = 1.0", 5),
        ("net.mask[1] = 0", 1),
        ("net.mask = Tensor([0.0, 1.0])", 2),
        ("net.config.shift = 2.0", 7),
        ("net.table[0] = 1", 4),
        ("net.reduce.add_prim_attr('keep_dims', True)", [3]),
    ],
)
def test_state_change_affects_the_next_call(change, expected):
    net = Scaled()
    function = ms.jit(lambda x: net.forward(x))
    assert [function(Tensor(ONES)).tolist() for _ in range(2)] == [3, 3]
    exec(change, globals(), {"net": net})
    assert function(Tensor(ONES)).tolist() == expected


def test_to_float_and_requires_grad_invalidate_the_program():
    net, x = nn.Dense(2, 1), Tensor(ONES)
    function, gradient = ms.jit(net), ms.jit(ms.grad(net, None, net.bias))
    assert (function(x).dtype, float(gradient(x))) == (ms.float32, 1)
    net.to_float(ms.float16)
    assert (function(x).dtype, gradient(x).dtype) == (ms.float16, ms.float32)
    net.bias.requires_grad = False
    assert float(gradient(x)) == 0


def test_alternating_training_modes_are_each_traced_once():
    net, traces = Scaled(), []

    @ms.jit
    def function(x):
        traces.append(net.training)
        return net.forward(x)

    for i in range(30):
        net.set_train(i % 2 == 1)
        assert float(function(Tensor(ONES))) == (30 if i % 2 else 3)
    assert traces == [False, True]


def test_arguments_and_results_keep_their_structure():
    @ms.jit
    def function(tensors_by_name, flag, *, times=1):
        return {"z": ops.stack(list(tensors_by_name.values())) * times, "a": (flag, None, "text")}

    for flag in (True, 1, 1.0):
        result = function({"b": Tensor(1.0), "a": Tensor(2.0)}, flag, times=2)
        assert list(result) == ["z", "a"]
        assert result["z"].tolist() == [2, 4]
        assert result["a"] == (flag, None, "text") and type(result["a"][0]) is type(flag)


def test_writes_to_arguments_and_closed_over_tensors_are_committed():
    cache, parameter, x = Tensor(np.zeros(2, np.float32)), Parameter(Tensor(0.0)), Tensor(ONES)

    @ms.jit
    def function(x, target):
        x[0] = x[0] + 1
        cache[1] = cache[1] + x[0]
        ops.assign_add(target, 1)
        local = Tensor(ONES)
        local[0] = x[0]
        return local

    results = [function(x, parameter).tolist() for _ in range(2)]
    assert results == [[2, 1], [3, 1]]
    assert (x.tolist(), cache.tolist(), float(parameter)) == ([3, 1], [0, 5], 2)


def test_referenced_buffers_are_not_donated():
    w = Parameter(Tensor(ONES))
    step = ms.jit(lambda: ops.assign_add(w, 1))
    references = []
    for _ in range(3):
        references.append(
            [step(), w.value(), w.array, np.asarray(w), w.clone(), *jax.tree.leaves(w)]
        )
        step()
    for i, values in enumerate(references):
        for value in values:
            np.testing.assert_array_equal(value, ONES + 2 * i + 1)


def test_unreferenced_buffers_are_donated():
    w = Parameter(Tensor(ONES))
    step = ms.jit(lambda: ops.assign_add(w, 1).sum())
    step()
    untracked_array = w._value
    step()
    assert untracked_array.is_deleted()


def test_keyboard_interrupt_leaves_valid_weights():
    w = Parameter(Tensor(np.eye(300, dtype=np.float32)))
    step = ms.jit(lambda: ops.assign(w, w @ w).sum())
    step()
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(40):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.002 + attempt * 1e-4)
                for _ in range(100_000):
                    step()
            assert float(step()) == 300
    finally:
        signal.signal(signal.SIGALRM, previous_handler)


def test_a_branch_on_values_runs_on_the_tape():
    calls = Parameter(Tensor(0.0))

    @ms.jit
    def function(x):
        ops.assign_add(calls, 1)
        return x if x.sum() > 0 else -2 * x

    results = [function(Tensor(sign * ONES)).tolist() for sign in (1, -1, 1)]
    assert results == [[1, 1], [2, 2], [1, 1]]
    assert float(calls) == 3


def test_in_a_partitioned_mode_a_branch_warns_once_and_names_its_line():
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", device_num=1)

    @ms.jit
    def function(x):
        return x if x.sum() > 0 else -2 * x

    with pytest.warns(ms.EagerFallbackWarning) as caught:
        assert [function(Tensor(sign * ONES)).tolist() for sign in (1, -1)] == [[1, 1], [2, 2]]
    line = function.__wrapped__.__code__.co_firstlineno + 2
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, line)]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x[x > 1], [2]),
        (lambda x: Tensor(x.asnumpy()[::-1]), [2, 1]),
        (lambda x: ops.ones(x.astype(ms.int32)[1:]), [1, 1]),
        (lambda x: Tensor(len(str(x))), 7),
    ],
)
def test_value_dependent_operations_work_under_jit(function, expected):
    assert ms.jit(function)(Tensor([1.0, 2.0])).tolist() == expected


def test_a_branch_on_a_closed_over_value_compiles_for_each_value():
    flag, traces = Parameter(Tensor(True), requires_grad=False), []
    function = ms.jit(lambda x: traces.append(0) or (x if flag else -x))
    for value in (True, False, True, False):
        flag.set_data(Tensor(value))
        assert float(function(Tensor(1.0))) == (1 if value else -1)
    assert len(traces) == 2


def test_attribute_written_on_each_call_is_written_once_per_call():
    class Accumulating(nn.Cell):
        def __init__(self):
            super().__init__()
            self.count, self.history = 0, []

        def construct(self, x):
            self.count += 1
            self.history.append(x * self.count)
            return self.history[-1]

    ms.set_context(mode=ms.GRAPH_MODE)
    cell = Accumulating()
    assert [float(cell(Tensor(2.0))) for _ in range(4)] == [2, 4, 6, 8]
    assert [float(x) for x in cell.history] == [2, 4, 6, 8]


def test_a_cache_filled_on_the_first_call_still_compiles():
    traces = []

    class Lazy(nn.Cell):
        @ms.jit
        def construct(self, x):
            traces.append(0)
            if not hasattr(self, "twice"):
                self.twice = ops.ones_like(x) * 2
            return x * self.twice

    cell = Lazy()
    assert [float(cell(Tensor(3.0))) for _ in range(10)] == [6] * 10
    assert len(traces) == 3  # the discarded trace, the eager run and the cached trace


def test_a_number_that_changes_on_each_call_stops_recompiling():
    function = ms.jit(lambda x, factor: x * factor + 1)
    assert [float(function(Tensor(1.0), i)) for i in range(12)] == list(range(1, 13))
    with count_compilations() as compilations:
        assert float(function(Tensor(1.0), 50)) == 51
    assert not compilations


def test_nested_cells_that_cannot_compile_warn_once():
    class Branching(nn.Cell):
        def construct(self, x):
            return x if x > 0 else x * 0

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", device_num=1)
    net = nn.SequentialCell(nn.SequentialCell(Branching()), nn.ReLU())
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [float(net(Tensor(x))) for x in (2.0, -2.0)] == [2, 0]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(None, [False, True]), (ms.GRAPH_MODE, [True, True]), (ms.PYNATIVE_MODE, [False, True])],
)
def test_mode_selects_which_calls_compile(mode, expected):
    is_traced = []

    class Probe(nn.Cell):
        def construct(self, x):
            is_traced.append(isinstance(x.array, jax.core.Tracer))
            return x

    if mode is not None:
        ms.set_context(mode=mode)
    Probe()(Tensor(1.0))
    ms.jit(Probe())(Tensor(1.0))
    assert is_traced == expected


def test_error_during_tracing_leaves_state_unchanged():
    w = Parameter(Tensor(ONES))

    @ms.jit
    def function(x):
        ops.assign_add(w, 1)
        return ops.matmul(x, x)

    with pytest.raises(ValueError, match="MatMul"):
        function(Tensor(np.ones((2, 3), np.float32)))
    assert w.tolist() == [1, 1]


def test_function_is_accepted_under_exactly_one_name():
    for jitted in (ms.jit(fn=ops.neg), ms.jit(function=ops.neg), ms.jit(fullgraph=True)(ops.neg)):
        assert float(jitted(Tensor(1.0))) == -1
    with pytest.raises(TypeError, match="only one of"):
        ms.jit(ops.neg, fn=ops.abs)


def test_unknown_option_is_rejected_by_name():
    assert float(ms.jit(ops.neg, exec_order="bfs", compile_once=True)(Tensor(1.0))) == -1
    with pytest.raises(TypeError, match="'static_argnums'"):
        ms.jit(ops.neg, static_argnums=0)


def test_decorating_a_cell_class_compiles_construct():
    traces = []

    @ms.jit
    class Double(nn.Cell):
        def construct(self, x):
            traces.append(0)
            return 2 * x

    cell = Double()
    assert isinstance(cell, Double)
    assert ([float(cell(Tensor(x))) for x in (1.0, 2.0)], len(traces)) == ([2, 4], 1)
