"""Array operations against NumPy, their errors, and the memory that Tensors share."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxms as ms
from jaxms import Tensor, ops
from tests.formulas import check_formula
from tests.ops.array_formula_table import TABLE


@pytest.mark.filterwarnings("ignore::jaxms.EagerFallbackWarning")
@pytest.mark.parametrize(("actual", "expected"), TABLE, ids=[row[0] for row in TABLE])
@pytest.mark.sampled(6)
def test_formula(actual, expected):
    check_formula(actual, expected)


@pytest.mark.parametrize(
    ("call", "error_type", "text"),
    [
        (lambda x: x.int().div_(2), TypeError, "div_"),
        (lambda x: x[0].add_(x), ValueError, "add_"),
        (lambda x: x.narrow(1, 2, 2), ValueError, "start"),
        (lambda x: x.movedim((0, -2), (0, 1)), ValueError, "source"),
        (lambda x: x.masked_scatter(x > 0, x[0]), ValueError, "MaskedScatter"),
        (lambda x: x.scatter(1, Tensor([[3]]), 1.0), IndexError, "indices"),
        (lambda x: x.take(index=Tensor([6])), IndexError, "indices"),
        (lambda x: x.index_put([Tensor([2])], x[0], True), IndexError, "index 0"),
        (lambda x: x.set_(x, 3, (2, 2)), ValueError, "size"),
        (lambda x: ops.unsorted_segment_sum(x, Tensor([0, 2]), 2), RuntimeError, "segment_ids"),
        (lambda x: ops.SegmentSum()(x, Tensor([1, 0])), ValueError, "ascending"),
        (lambda x: ops.hstack([x, 1]), TypeError, "hstack"),
        (lambda x: ms.COOTensor(Tensor([[0, 0]]), x[0], (2, 2)), ValueError, "indices.shape"),
        (lambda x: ops.coo_abs(x), TypeError, "COOTensor"),
    ],
)
def test_invalid_argument_is_named(call, error_type, text):
    with pytest.raises(error_type, match=text):
        call(ops.ones((2, 3)))


def test_product_gradient_with_repeated_indices_and_zeros():
    ids = Tensor([0, 0, 0, 1, 1, 2, 2])
    gradient = ms.grad(lambda x: ops.unsorted_segment_prod(x, ids, 3).sum())
    np.testing.assert_allclose(gradient(Tensor([2.0, 0, 3, 0, 0, 4, 5])), [0, 6, 0, 0, 0, 5, 4])


def test_gradient_flows_through_in_place_methods_and_not_through_data(any_mode):
    def compute(x):
        y = x * 1
        y.mul_(x).add_(x.data)
        y[:1].mul_(2)
        return y.sum()

    np.testing.assert_allclose(ms.grad(compute)(Tensor([1.0, 3.0])), [4, 6])


@pytest.mark.filterwarnings("ignore::jaxms.EagerFallbackWarning")
def test_sparse_tensor_is_an_argument_and_a_result_of_transforms():
    matrix, dense = Tensor([[0.0, 2], [3, 0]]).to_csr(), Tensor([[1.0], [10]])
    np.testing.assert_array_equal(ms.jit(lambda x: -x)(matrix).to_dense(), [[0, -2], [-3, 0]])
    np.testing.assert_array_equal(ms.grad(lambda x: x.mv(dense).sum())(matrix).values, [10, 1])
    np.testing.assert_array_equal(ms.grad(lambda x: matrix.mv(x).sum())(dense), [[3], [2]])


def test_layout_queries_and_shared_storage():
    x = ops.arange(6.0).reshape(2, 3)
    column, alias = x.T[1], Tensor([0.0]).set_(x.storage(), 1, (2, 2), (3, 1))
    assert (column.stride(), column.storage_offset(), column.is_contiguous()) == ([3], 1, False)
    assert column.storage().data_ptr() == x.storage().data_ptr() != x.copy().storage().data_ptr()
    assert column.storage().nbytes() == 24
    alias.add_(10)
    x.data[0, 0] = -1
    assert x.tolist() == [[-1, 11, 12], [3, 14, 15]] and column.tolist() == [11, 14]
    assert x.to(x.device) is x and x.set_().shape == (0,)


def test_dynamic_shape_describes_an_input():
    x = Tensor(shape=[None, 3], dtype=ms.float16)
    for tensor in (x, copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert isinstance(tensor, Tensor) and (tensor.shape, tensor.dtype) == ((-1, 3), ms.float16)
    assert Tensor(None, ms.int32).shape == (-2,)
    assert Tensor(shape=(2,), dtype=ms.int32).tolist() == [0, 0]
    assert str(x) == "Tensor(shape=[-1, 3], dtype=Float16, value= )"
    with pytest.raises(ValueError, match="dynamic shape"):
        x + 1
    with pytest.raises(ValueError, match="dtype"):
        Tensor(shape=[None])


@pytest.mark.slow
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.data(), st.integers(1, 4), st.integers(1, 4), st.sampled_from(["LEFT_RIGHT", "RIGHT_LEFT"])
)
def test_packed_band_restores_the_band(data, rows, columns, align):
    low = data.draw(st.integers(1 - rows, columns - 1))
    high = data.draw(st.integers(low, columns - 1))
    x = np.arange(1.0, rows * columns + 1).reshape(rows, columns)
    packed = ops.matrix_diag_part(Tensor(x), (low, high), -1, align)
    restored = ops.matrix_diag(packed, (low, high), rows, columns, 0, align)
    np.testing.assert_array_equal(restored, np.triu(np.tril(x, high), low))


def test_masks_of_varying_counts_compile_nothing(monkeypatch):
    values = np.arange(6.0).reshape(2, 3)
    x, masks = Tensor(values), [values < count for count in range(4)]
    monkeypatch.setattr(ms.core.tensor.indexing, "_call_with_index", None)
    for mask in masks:
        np.testing.assert_array_equal(x[Tensor(mask)], values[mask], strict=True)
        np.testing.assert_array_equal(x[:, Tensor(mask[0])], values[:, mask[0]], strict=True)
    x[Tensor(masks[2])] = Tensor([7, 8])
    assert x.tolist() == [[7, 8, 2], [3, 4, 5]] and x.dtype == ms.float64
