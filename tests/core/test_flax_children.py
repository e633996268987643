"""Flax modules inside a Cell keep their class, and accept Tensors."""

import copy
import pickle

import jax
import numpy as np
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Tensor, nn
from tests.helpers import run_python

X = np.array([1.0, 2.0], np.float32)


class Scale(nnx.Module):
    """Calls `jax.lax`, which rejects Tensors."""

    def __init__(self):
        self.factor = nnx.Param(jax.numpy.float32(3))

    def __call__(self, x):
        return jax.lax.mul(x, self.factor[...])


class ScaleAndShift(Scale):
    def __call__(self, x):
        return jax.lax.add(super().__call__(x), np.float32(1))


class Parent(nn.Cell):
    def __init__(self, child):
        super().__init__()
        self.child = child

    def construct(self, x):
        return self.child(x).view(-1)


@pytest.mark.parametrize(("child_class", "expected"), [(Scale, [3, 6]), (ScaleAndShift, [4, 7])])
def test_child_keeps_its_class_and_accepts_tensors(child_class, expected, any_mode):
    child = child_class()
    parent = Parent(child)
    assert parent(Tensor(X)).tolist() == expected
    assert parent.child is child and type(child) is child_class
    assert isinstance(child(Tensor(X)), Tensor)
    assert isinstance(child(X), jax.Array)


@pytest.mark.parametrize(
    "make_copy",
    [
        copy.deepcopy,
        nnx.clone,
        lambda cell: pickle.loads(pickle.dumps(cell)),
        lambda cell: jax.tree.map(lambda x: x, cell),
    ],
)
def test_copied_child_keeps_its_class_and_accepts_tensors(make_copy):
    child = make_copy(Parent(Scale())).child
    assert type(child) is Scale
    assert child(Tensor(X)).asnumpy().tolist() == [3, 6]


def test_module_outside_a_cell_receives_its_arguments_unconverted():
    class ArgumentType(nnx.Module):
        def __call__(self, x):
            return isinstance(x, Tensor)

    assert not Parent(ArgumentType()).child(Tensor(X))
    assert ArgumentType()(Tensor(X))


def test_module_passed_to_jit_keeps_its_class():
    module = Scale()
    assert ms.jit(lambda module, x: module(x).view(-1))(module, Tensor(X)).tolist() == [3, 6]
    assert type(module) is Scale


def test_child_unpickled_in_another_process_accepts_tensors(tmp_path):
    path = tmp_path / "cell.pickle"
    path.write_bytes(pickle.dumps(Parent(nnx.Dropout(0.0)).child))
    code = """if True:
        import pickle, sys, jaxms
        child = pickle.load(open(sys.argv[1], "rb"))
        x = jaxms.Tensor([1.0])
        print(type(child).__name__, child(x) is x, type(child(x)).__name__)
    """
    result = run_python("-c", code, path)
    assert result.stdout.split() == ["Dropout", "False", "Tensor"], result.stderr
