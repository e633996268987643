"""`jaxms.numpy`, beyond its recorded conformance cases."""

import inspect

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor
from jaxms import numpy as mnp
from tests.conformance.coverage import find_recorded_names


def test_every_public_function_has_a_recorded_case():
    names = {name for name, _ in inspect.getmembers(mnp, inspect.isfunction)}
    assert names and names - find_recorded_names("ms.numpy") == set()


def test_numpy_arrays_keep_their_dtype_and_numpy_scalars_do_not_promote():
    values = np.full(2, 1 + 1e-12)
    assert mnp.asarray(values).tolist() == values.tolist()
    assert mnp.add(Tensor([1.0]), np.float64(2)).dtype is ms.float32


def test_array_copies_a_tensor_and_asarray_does_not():
    x = Tensor([1, 2])
    assert mnp.asarray(x) is mnp.array(x, copy=False) is x
    mnp.array(x)[0] = mnp.copy(x)[1] = 0
    assert x.tolist() == [1, 2]


def test_dtype_applies_where_mindspore_ignores_it():
    x = Tensor([1, 2], ms.int32)
    assert mnp.mean(x, dtype=ms.float32).item() == 1.5
    assert mnp.maximum(x, 1.5, ms.float32).tolist() == [1.5, 2]
    assert mnp.full(2, Tensor(1.5), ms.int32).tolist() == [1, 1]


def test_gradients_pass_through_jax_numpy_functions():
    gradient = ms.grad(lambda x: mnp.pad(mnp.diag(x), 1, "edge").sum())(Tensor([1.0, 2.0, 3.0]))
    assert gradient.tolist() == [4, 1, 4]  # padding repeats each corner three more times


def test_pad_rejects_an_unknown_keyword():
    with pytest.raises(TypeError, match="'value'"):
        mnp.pad(Tensor([1.0]), 1, value=2)
