"""Operators on Python values, operators that a program defines, and debugging operators."""

import numpy as np
import pytest
from jaxms.ops.operations import _sequence_ops as sequence_ops

import jaxms as ms
from jaxms import Tensor, ops

pytestmark = pytest.mark.quick_compilation


def test_operators_on_python_values():
    assert (ops.make_tuple(1, 2), ops.make_list(1, 2)) == ((1, 2), [1, 2])
    assert ops.tuple_setitem((1, 2), 1, 5) == (1, 5)
    assert ops.list_setitem([1, 2, 3], slice(0, 2), [7]) == [7, 3]
    assert ops.hyper_add((1, (2, 3)), (4, (5, 6))) == (5, (7, 9))
    assert ops.shape_mul((2, 3)) == 6
    assert ops.scalar_ne(1, 2)
    assert (ops.switch(Tensor(False), 1, 2), ops.typeof((1,))) == (2, ms.tuple_)
    assert ops.isconstant(Tensor(1.0))
    assert not ms.jit(ops.isconstant)(Tensor(1.0))


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("SequenceAdd", ((1,), (2,)), (1, 2)),
        ("SequenceMul", ([1], 2), [1, 1]),
        ("SequenceCount", ((1, 2, 1), 1), 2),
        ("SequenceIndex", ((1, 2, 1), 1, 1, 3), 2),
        ("SequenceSlice", ((1, 2, 3, 4), 0, 4, 2), (1, 3)),
        ("SequenceAddN", ((1, 2, 3),), 6),
        ("SequenceZerosLike", ((1, 2.0),), (0, 0.0)),
        ("InSequence", (2, (1, 2)), True),
        ("ListAppend", ([1], 2), [1, 2]),
        ("ListInsert", ([1, 2], -1, 5), [1, 5, 2]),
    ],
)
def test_sequence_operators(name, inputs, expected):
    assert getattr(sequence_ops, name)()(*inputs) == expected


def test_program_defines_an_operator_with_a_backward_rule(any_mode):
    class ScaledSquare(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, scale=2.0):
            self.init_prim_io_names(["x"], ["y"])

        def __call__(self, x):
            return self.scale * x * x

        def bprop(self, x, output, cotangent):
            return (cotangent * output,)

    class Negate(ops.PrimitiveWithCheck):
        @ops.prim_arg_register
        def __init__(self):
            pass

        def vm_impl(self, x):
            return Tensor(-x.asnumpy())

        def get_bprop(self):
            return lambda x, output, cotangent: (cotangent * 5,)

    compute = ms.value_and_grad(lambda x: Negate()(ScaledSquare()(x)))
    assert [float(x) for x in compute(Tensor(3.0))] == [-18, 90]
    assert ScaledSquare(4.0).attrs["scale"] == 4


def test_operator_named_as_a_builtin_one_runs_it():
    class Softmax(ops.Primitive):
        @ops.prim_attr_register
        def __init__(self, axis):
            pass

    assert Softmax(0)(Tensor([[1.0, 2.0]])).tolist() == [[1, 1]]
    with pytest.raises(NotImplementedError, match="'Unknown'"):
        ops.Primitive("Unknown")(Tensor(1.0))


def test_py_func_runs_on_every_compiled_call():
    calls = []
    operator = ops.PyFunc(
        lambda x: calls.append(x) or x.sum(), [ms.float64], [(2,)], [ms.float64], [()]
    )
    function = ms.jit(lambda x: operator(x * 2)[0])
    assert [float(function(Tensor(np.array([1.0, 2.0])))) for _ in range(2)] == [6, 6]
    assert len(calls) == 2


def test_assert_reports_its_inputs():
    check = ms.jit(lambda x: ops.Assert(2)(x.sum() > 0, [x]))
    check(Tensor([1, 2, 3]))
    with pytest.raises(RuntimeError, match=r"\[\[-9, 2\]\]"):
        check(Tensor([-9, 2, 3]))


def test_tensor_dump_writes_one_file_per_call(tmp_path):
    dump = ms.jit(lambda x: ops.TensorDump()(str(tmp_path / "dumps" / "x.npy"), x + 1))
    dump(Tensor([1, 2]))
    ops.tensordump(str(tmp_path / "dumps" / "y"), Tensor([0.5]))
    ms.runtime.synchronize()
    files = sorted((tmp_path / "dumps").iterdir())
    assert [file.name.rpartition("_")[0] for file in files] == ["x_int64", "y_float32"]
    assert [np.load(file).tolist() for file in files] == [[2, 3], [0.5]]
