"""Memory sharing. Expected values are NumPy's, or those of MindSpore 2.10 on a CPU."""

import weakref

import jax
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops
from jaxms.core.tape import execution
from jaxms.core.tensor import layouts

VALUES = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


class Apply(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


RUNNERS = {"eager": lambda function: function, "tape": Apply}
VIEWS = {
    "reshape": lambda x: x.reshape(3, 2),
    "view": lambda x: x.view(-1),
    "flatten": lambda x: x.flatten(),
    "T": lambda x: x.T,
    "swapaxes": lambda x: ops.swapaxes(x, -1, 0),
    "transpose": lambda x: ops.Transpose()(x, (1, 0)),
    "squeeze": lambda x: x.expand_dims(1).squeeze(),
    "split": lambda x: x.split([1, 2], 1)[1],
    "split_evenly": lambda x: ops.Split(1, 3)(x)[2],
    "chunk": lambda x: x.chunk(2)[1],
    "unbind": lambda x: x.unbind(-1)[1],
    "slice": lambda x: ops.slice(x, (0, 1), (2, -1)),
    "strided_slice": lambda x: ops.strided_slice(x, (0, 0), (2, 3), (1, 2)),
    "select": lambda x: x.select(1, 2),
    "diagonal": lambda x: x.diagonal(1),
    "broadcast_to": lambda x: x[1].broadcast_to((2, 3)),
    "strided_reshape": lambda x: x.T.reshape(3, 2, 1),
}
COPIES = {
    "reshape": lambda x: x.T.reshape(6),
    "contiguous": lambda x: x.T.contiguous(),
    "column_major": lambda x: x.flatten(order="F"),
    "ops.flatten": lambda x: ops.flatten(x[None]),
    "copy": lambda x: x.T.copy(),
    "flip": lambda x: x.flip((0,)),
}


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("name", VIEWS)
def test_view_and_base_see_each_others_writes(name, runner):
    def write_both(x):
        view = VIEWS[name](x)
        before = view.copy()
        view[0] = -view[0]
        x[:] = x * 2
        return x, view, before

    x, view, before = (y.asnumpy() for y in RUNNERS[runner](write_both)(Tensor(VALUES)))
    assert_array_equal(x, np.where(np.isin(VALUES, before[0]), -2, 2) * VALUES)
    assert_array_equal(view, np.where(np.isin(before, before[0]), -2, 2) * before)


@pytest.mark.parametrize("name", COPIES)
def test_write_to_a_copy_leaves_the_base(name):
    x = Tensor(VALUES)
    COPIES[name](x)[0] = 0
    assert_array_equal(x.asnumpy(), VALUES)


@pytest.mark.parametrize("index", [..., None, [0, 1, 2], Tensor(np.ones((3, 2), bool))])
def test_assignment_that_allocates_ends_the_sharing(index):
    x = Tensor(VALUES)
    written, other = x.T, x.T
    written[index] = 0
    assert_array_equal(x.asnumpy(), VALUES)
    x[...] = 7
    assert not written.asnumpy().any()
    assert_array_equal(other.asnumpy(), VALUES.T)


def test_augmented_assignment_writes_only_through_an_index():
    x = Tensor(VALUES)
    view = x.T
    view[0] += 1
    view += 10
    assert x.tolist() == [[2, 2, 3], [5, 5, 6]]


@pytest.mark.parametrize("runner", RUNNERS)
def test_views_share_after_their_root_is_freed(runner):
    def write_sibling(x):
        root = x * 1
        columns, row, reference = root.T, root[1], weakref.ref(root)
        del root
        assert reference() is None
        row[1] = 0
        return columns

    assert RUNNERS[runner](write_sibling)(Tensor(VALUES)).tolist() == [[1, 4], [2, 0], [3, 6]]


def test_returned_view_adds_no_output_to_the_program(monkeypatch):
    output_counts, get_executor = [], execution.get_executor

    def count_outputs(program, outputs, *arguments):
        output_counts.append(len(outputs))
        return get_executor(program, outputs, *arguments)

    monkeypatch.setattr(execution, "get_executor", count_outputs)
    Apply(lambda x: (x * 2).reshape(3, 2).T[0])(Tensor(VALUES))
    assert output_counts == [1]


def test_view_has_the_pytree_structure_of_a_tensor():
    x = Tensor(VALUES)
    assert jax.tree.structure(x.T) == jax.tree.structure(x[0]) == jax.tree.structure(x)


def test_long_chain_retains_no_intermediate_view():
    root = view = Tensor(np.zeros(4, np.float32))
    for _ in range(1500):
        previous, view = weakref.ref(view), view.reshape(2, 2).T
    view[0, 0] = 1
    assert previous() is None and root.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("index", [..., [0, 1, 2], Tensor(np.ones(3, bool))])
def test_every_assignment_to_an_item_reaches_the_base(index):
    x = Tensor(VALUES)
    x[0][index] = 0
    assert x.tolist() == [[0, 0, 0], [4, 5, 6]]


@pytest.mark.parametrize("keeps_root", [True, False])
def test_gradient_follows_a_write_through_a_view(keeps_root):
    def compute_loss(x, y):
        root = x * 1
        columns, output = root[:, :2], root if keeps_root else root[:]
        del root
        columns[:, 0] = y
        return (output * output).sum()

    dx, dy = ms.grad(compute_loss, (0, 1))(Tensor(VALUES), Tensor([7.0, 8.0]))
    assert dx.tolist() == [[0, 4, 6], [0, 10, 12]] and dy.tolist() == [14, 16]


def test_view_of_a_parameter_follows_updates_and_is_a_constant():
    weight = Parameter(Tensor(VALUES), name="weight")
    view, optimizer = weight.T, nn.SGD([weight], 0.25)
    compute_gradients = ms.grad(lambda: (weight.T * view).sum(), None, [weight])
    for step in range(2):
        gradients = compute_gradients()
        optimizer(gradients)
        assert_array_equal(gradients[0].asnumpy(), VALUES * 0.75**step)
        assert_array_equal(view.asnumpy(), VALUES.T * 0.75 ** (step + 1))


def test_assign_reaches_views_and_set_data_does_not():
    weight = Parameter(Tensor(VALUES))
    view = weight.T
    ops.assign(weight, weight * 2)
    weight.set_data(weight * 2)
    assert_array_equal(view.asnumpy(), VALUES.T * 2)


RESTRICTING_RUNNERS = {
    "jit": ms.jit,
    "gradient": lambda function: lambda x: ms.vjp(function, x)[0],
    "set_grad": lambda function: Apply(function).set_grad(),
}


@pytest.mark.parametrize("runner", RESTRICTING_RUNNERS)
def test_only_indexing_gives_a_view_in_a_graph_or_a_gradient(runner):
    def write_views(x):
        root = x * 1
        root.T[0] = 0
        root[1][Tensor(2)] = 0
        return root

    assert RESTRICTING_RUNNERS[runner](write_views)(Tensor(VALUES)).tolist() == [
        [1, 2, 3],
        [4, 5, 0],
    ]


@pytest.mark.parametrize("runner", RESTRICTING_RUNNERS)
def test_item_keeps_its_values_in_a_graph_or_a_gradient(runner):
    def swap_rows(x):
        root = x * 1
        root[0], root[1] = root[1], root[0]
        return root

    assert_array_equal(RESTRICTING_RUNNERS[runner](swap_rows)(Tensor(VALUES)), VALUES[::-1])


def test_item_reaches_its_base_after_the_base_is_reallocated():
    x = Tensor(VALUES)
    row = x[0]
    x[x > 3] = 0
    row[0] = 9
    assert x.tolist() == [[9, 2, 3], [0, 0, 0]]


@pytest.mark.parametrize("keeps_root", [True, False])
def test_compiled_function_sees_writes_to_a_captured_view(keeps_root):
    root = Tensor(VALUES)
    view, writer = root.T, root if keeps_root else root.reshape(2, 3)
    del root
    compute_total = ms.jit(lambda: view.sum())
    assert float(compute_total()) == 21
    writer[0] = 0
    assert float(compute_total()) == 15


@pytest.mark.parametrize("keeps_root", [True, False])
def test_compiled_write_reaches_views(keeps_root):
    root = Tensor(VALUES)
    view, writer = root.T, root if keeps_root else root[:]
    del root

    @ms.jit
    def increment_row():
        writer[0] += 1

    increment_row()
    later_view = writer[0]
    increment_row()
    assert view.tolist() == [[3, 4], [4, 5], [5, 6]] and later_view.tolist() == [3, 4, 5]


@pytest.mark.parametrize("make_tensor", [Tensor, Parameter])
def test_write_to_asnumpy_is_seen(make_tensor):
    x = make_tensor(VALUES)
    view, compute_total = x.T, ms.jit(lambda: x.sum())
    assert float(compute_total()) == 21
    x.asnumpy()[0] = 0
    assert float(compute_total()) == 15
    row = x.asnumpy()[1]
    assert float(view.sum()) == 15
    row[:] = 1
    assert float(view.sum()) == 3


def test_asnumpy_of_a_view_does_not_reach_the_base():
    x = Tensor(VALUES)
    view = x.reshape(6)
    view.asnumpy()[0] = 0
    assert float(view.sum()) == 20 and float(x.sum()) == 21


def test_asnumpy_keeps_its_values_after_the_tensor_is_written():
    x = Parameter(VALUES)
    before = x.asnumpy()
    ops.assign(x, x * 2)
    assert_array_equal(x.asnumpy(), before * 2)
    with pytest.raises(ValueError, match="read-only"):
        before[0] = 0


def test_unreferenced_array_is_released():
    x = Tensor(VALUES)
    reference = weakref.ref(x.asnumpy().base)
    x.sum()
    assert reference() is None


@pytest.mark.parametrize("dtype", [np.float16, np.int64, np.complex128])
def test_from_numpy_shares_in_both_directions(dtype):
    source = np.zeros((2, 2), dtype)
    x = Tensor.from_numpy(source)
    flat = x.reshape(4)
    for value in (1, 2):
        source[:] = value
        assert Apply(lambda x: x + x)(x).tolist() == [[2 * value] * 2] * 2
    flat[0] = 5
    assert source.tolist() == [[5, 2], [2, 2]]


def draw_view(data, shape):
    """Return a function that derives the same view from a Tensor and from a NumPy array."""
    name = data.draw(st.sampled_from(["reshape", "swapaxes", "index"]))
    if name == "reshape":
        size = int(np.prod(shape))
        row_count = data.draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0]))
        return lambda x: x.reshape(row_count, -1)
    axes = st.integers(-len(shape), len(shape) - 1)
    if name == "swapaxes":
        pair = data.draw(axes), data.draw(axes)
        return lambda x: x.swapaxes(*pair)
    index = draw_index(data, shape)
    return lambda x: x[index][None]


def draw_index(data, shape):
    def draw_component(size):
        start = data.draw(st.integers(-size, size - 1))
        step = data.draw(st.sampled_from([None, 1, 2, -1]))
        return start if step is None else slice(start, None, step)

    if data.draw(st.booleans()):
        return (draw_component(shape[0]), None)
    return (..., draw_component(shape[-1]), None)


@seed(0)
@settings(max_examples=20, deadline=None, database=None)
@given(st.data())
def test_random_programs_match_numpy(data):
    arrays = [np.arange(12, dtype=np.float32).reshape(2, 3, 2).copy()]
    tensors = [Tensor(arrays[0])]
    for step in range(7):
        i = data.draw(st.integers(0, len(arrays) - 1))
        action = data.draw(st.sampled_from(["view", "view", "write", "free"]))
        if action == "view":
            make_view = draw_view(data, arrays[i].shape)
            arrays.append(make_view(arrays[i]))
            tensors.append(make_view(tensors[i]))
        elif action == "write":
            index = draw_index(data, arrays[i].shape)
            arrays[i][index] = tensors[i][index] = -1 - step
        elif len(arrays) > 1:
            del arrays[i], tensors[i]
    assert [x.tolist() for x in tensors] == [x.tolist() for x in arrays]


@seed(0)
@settings(max_examples=300, deadline=None, database=None)
@given(st.data())
def test_reshape_copies_exactly_when_numpy_does(data):
    root = array = np.arange(48, dtype=np.int8).reshape(2, 4, 6)
    for _ in range(3):
        array = draw_view(data, array.shape)(array)
        root = root if np.shares_memory(root, array) else None
        if root is None:
            return
    row_count = data.draw(st.sampled_from([n for n in range(1, 49) if array.size % n == 0]))
    expected = array.reshape(row_count, 1, -1)
    layout = layouts.Layout(int(array.flat[0]), array.shape, array.strides)
    result = layouts.reshape_layout(layout, expected.shape)
    assert (result is not None) == np.shares_memory(array, expected)
    if result is not None:
        indices = result.offset + np.tensordot(result.strides, np.indices(result.shape), 1)
        assert_array_equal(indices, expected)


@pytest.mark.numerical
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_compiled_write_to_a_row_at_a_tensor_index(dtype):
    def write_element(x, index):
        root = x * 2
        root[1][index] = 0
        return root

    result = ms.jit(write_element)(Tensor(VALUES), Tensor(np.array(2, dtype)))
    assert result.tolist() == [[2, 4, 6], [8, 10, 0]]
