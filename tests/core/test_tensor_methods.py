"""Tensor methods that cannot have a conformance case, against NumPy.

MindSpore has no CPU kernel for them, or they read or write values on the host.
"""

import inspect
import sys

import numpy as np
import pytest
from scipy.special import log_softmax

import jaxms as ms
from jaxms import Tensor
from jaxms.core.variables.initializers import One
from tests.conformance.coverage import find_attribute_names, find_recorded_names
from tests.core.method_formula_table import TABLE
from tests.formulas import check_formula
from tests.ops.array_formula_table import TABLE as ARRAY_TABLE

VALUES = np.float32([[1, 5, 0], [4, 3, 9]])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (lambda x: x.clone(), VALUES),
        (lambda x: x.log_softmax(0), log_softmax(np.float64(VALUES), 0)),
        (lambda x: (x / 7).round(2), np.round(np.float64(VALUES) / 7, 2)),
        (lambda x: x.roll(shifts=1, dims=1), np.roll(VALUES, 1, 1)),
        (lambda x: x.repeat(2, 1), np.tile(VALUES, (2, 1))),
        (lambda x: x.repeat(repeats=(2, 1)), np.tile(VALUES, (2, 1))),
        (lambda x: x.repeat(2, axis=1), np.repeat(VALUES, 2, 1)),
        (lambda x: x.repeat_interleave(2, 1, output_size=6), np.repeat(VALUES, 2, 1)),
        (lambda x: x.norm(1, 1, dtype=ms.float64), VALUES.sum(1)),
        (lambda x: x.nonzero(), np.argwhere(VALUES)),
        (lambda x: x.nonzero(as_tuple=True)[1], VALUES.nonzero()[1]),
        # The overload with `dim` defaults to Bessel's correction, and the one with `axis` does not.
        (lambda x: x.var(dim=1), VALUES.var(1, ddof=1)),
        (lambda x: x.var([1]), VALUES.var(1, ddof=1)),
        (lambda x: x.var(1, correction=2), VALUES.var(1, ddof=2)),
        (lambda x: x.std(1, keepdim=True), VALUES.std(1, ddof=1, keepdims=True)),
        (lambda x: x.std(1, keepdims=True), VALUES.std(1, keepdims=True)),
        (lambda x: x.max(keepdims=True, initial=10), [[10]]),
    ],
)
def test_methods_match_numpy(method, expected):
    actual = method(Tensor(VALUES))
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


def test_values_are_read_on_the_host():
    x = Tensor(VALUES)
    np.testing.assert_array_equal(x.asnumpy(), VALUES, strict=True)
    np.testing.assert_array_equal(x.numpy(), x.array, strict=True)
    assert x.tolist() == VALUES.tolist() and 9 in x and "9" not in x
    x = x.from_numpy(VALUES[1:, 2:])
    assert x.item() == 9


def test_in_place_methods_update_the_tensor():
    x = Tensor(shape=(2000,), dtype=ms.float32, init=One())
    assert x.init_data(shape=(2000,)) is x and float(x.sum()) == 2000
    assert x.fill_(Tensor(3.0)) is x and (x == 3).all()
    assert x.zero_() is x and not x.any()
    ms.set_seed(0)
    # Four standard errors of 2,000 samples.
    assert x.normal_(5, 2) is x and float(x.mean()) == pytest.approx(5, abs=0.18)
    assert float(x.std()) == pytest.approx(2, abs=0.13)
    assert x.set_dtype(ms.int32) is x.dtype is ms.int32
    assert x.assign_value([1.5, 2.5]) is x and x.tolist() == [1, 2]


def test_to_copies_only_on_request():
    x = Tensor(VALUES)
    assert x.to(ms.float32) is x
    x.to(ms.float32, copy=True)[0] = -1
    np.testing.assert_array_equal(x, VALUES)


@pytest.mark.parametrize(
    ("call", "error_type", "name"),
    [
        (lambda x: x.init_data(1), NotImplementedError, "slice_index"),
        (lambda x: x.init_data(shape=(1, 3)), NotImplementedError, "shape"),
        (lambda x: x.init_data(opt_shard_group="group"), NotImplementedError, "opt_shard_group"),
        (lambda x: x.repeat_interleave(2, 1, output_size=5), ValueError, "output_size"),
        (lambda x: x.to(device="meta"), ValueError, "device"),
        (lambda x: Tensor(x, device="meta"), ValueError, "device"),
    ],
)
def test_unsupported_arguments_are_named(call, error_type, name):
    with pytest.raises(error_type, match=f"'{name}'"):
        call(Tensor(VALUES))


@pytest.mark.filterwarnings("ignore::jaxms.EagerFallbackWarning")
@pytest.mark.parametrize(("actual", "expected"), TABLE, ids=[row[0] for row in TABLE])
@pytest.mark.sampled(8)
def test_formula(actual, expected):
    check_formula(actual, expected)


def test_hook_replaces_the_gradient():
    x = Tensor([1.0, 2.0])
    x.register_hook(lambda gradient: gradient * 2)
    assert ms.grad(lambda x: (x * 3).sum())(x).tolist() == [6, 6]


@pytest.mark.parametrize("call", [lambda x: x.delete_(), lambda x: x.offload("path")])
def test_device_memory_methods_are_unsupported(call):
    with pytest.raises(NotImplementedError, match="device runtime"):
        call(Tensor(1))


def test_every_public_method_is_tested():
    tested_names = find_recorded_names("x")
    tested_names |= find_attribute_names(inspect.getsource(sys.modules[__name__]), "x")
    tested_names |= find_attribute_names("\n".join(row[0] for row in (*TABLE, *ARRAY_TABLE)), "x")
    assert {name for name in dir(Tensor) if not name.startswith("_")} - tested_names == set()
