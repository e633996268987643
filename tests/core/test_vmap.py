"""`vmap` with nested axes, written arguments and lists of Cells."""

import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops

pytestmark = pytest.mark.quick_compilation


def test_nested_axes_and_python_values():
    def compute(x, pair):
        return (x + pair[0], pair[1]), 5, "label"

    x = Tensor([[1, 2, 3], [4, 5, 6]])
    (total, count), repeated, label = ms.vmap(compute, (1, [-1, None]), ((1, None), 0, None))(
        x, (x, 7)
    )
    assert (total.tolist(), count, label) == ([[2, 4, 6], [8, 10, 12]], 7, "label")
    assert repeated.tolist() == [5, 5, 5]
    with pytest.raises(ValueError, match="'in_axes' has 1 items for 2"):
        ms.vmap(compute, (0,))(x, x)


def test_write_to_a_mapped_parameter():
    totals = ms.Parameter(Tensor([[0.0, 10.0]]))
    ms.vmap(ops.assign_add, (1, 0))(totals, Tensor([[1.0], [2.0]]))
    assert totals.tolist() == [[1, 12]]


@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit], ids=["tape", "jit"])
def test_cell_list_maps_weights_writes_and_gradients(wrap):
    class Scale(nn.Cell):
        def __init__(self, factor):
            super().__init__()
            self.factor = ms.Parameter(Tensor(factor))
            self.last_input = ms.Parameter(Tensor(0.0), requires_grad=False)

        def construct(self, x):
            ops.assign(self.last_input, x)
            return self.factor * x

    cells = nn.CellList([Scale(2.0), Scale(3.0)])
    compute = wrap(ms.value_and_grad(ms.vmap(cells), None, cells.trainable_params()))
    output, gradients = compute(Tensor([5.0, 7.0]))
    assert output.tolist() == [10, 21]
    assert list(map(float, gradients)) == [float(cell.last_input) for cell in cells] == [5, 7]


def test_jvp_of_integers():
    x = Tensor([2, 3], ms.int32)
    output, tangent = ms.vmap(lambda x: ms.jvp(ops.mul, (x, x), (x, x)))(x)
    assert (output.tolist(), tangent.tolist(), tangent.dtype) == ([4, 9], [8, 18], ms.int32)
