"""Tensor and Parameter: data, views, 64-bit values and initializers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis.extra import numpy as hnp
from jaxms.common import initializer as init

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@given(
    hnp.basic_indices(VALUES.shape, allow_newaxis=True) | hnp.integer_array_indices(VALUES.shape)
)
def test_indexing_follows_numpy(index):
    x, expected = Tensor(VALUES), VALUES.copy()
    np.testing.assert_array_equal(x[index], expected[index], strict=True)
    x[index] = expected[index] = -1
    np.testing.assert_array_equal(x, expected)


def test_views_forward_reads_and_writes_to_their_base():
    x = Tensor(VALUES)
    row, reshaped, gathered = x[1][2], x.reshape(-1), x[[1]]
    x[1, 2, 0] = -1
    row[1] = -2
    x[0][0] += 100
    assert row.tolist() == x[1, 2].tolist() == [-1, -2, 22, 23]
    assert x[0, 0].tolist() == [100, 101, 102, 103]
    assert reshaped.tolist() == x.asnumpy().ravel().tolist() and float(gathered[0, 2, 0]) == 20


def test_constructor_copies_numpy_data():
    source = np.zeros(2**16, np.float32)
    x = Tensor(source)
    source += 1
    assert float(x.sum()) == 0


def test_non_native_and_strided_numpy_arrays_convert():
    assert Tensor(np.arange(4, dtype=">i4")[::-2]).tolist() == [3, 1]
    assert Tensor([np.float32(1), 2]).dtype is ms.float32
    assert Tensor(np.ones(2), ms.bfloat16).dtype is ms.bfloat16


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit, jax.jit, nnx.jit])
def test_64_bit_values_are_preserved(wrap):
    def function(i, x):
        return i + 1, (i * 2).sum(), i[1:], ops.concat([i, i]).argmax(), ops.tanh(x) + 1e-12

    *integers, floats = wrap(function)(Tensor([3, 2**40]), Tensor(np.zeros(1)))
    assert [r.tolist() for r in integers] == [[4, 2**40 + 1], 2**41 + 6, [2**40], 1]
    assert {r.dtype for r in integers} == {ms.int64} and floats.item() == 1e-12
    assert not jax.enable_x64.value and jnp.ones(1).dtype == np.float32


def test_a_float64_network_trains_in_float64(any_mode):
    net = nn.Dense(1, 1, weight_init=1, has_bias=False, dtype=ms.float64)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.MSELoss()), nn.Momentum(net.trainable_params(), 0.5, 0.0)
    )
    for _ in range(2):
        step(Tensor(np.ones((1, 1))), Tensor(np.full((1, 1), 1 + 1e-12)))
    assert net.weight.item() == 1 + 1e-12


def test_int64_labels_and_indices_pass_through_jax_transforms():
    net, ids = nn.SequentialCell(nn.Embedding(4, 3), nn.Dense(3, 4)), Tensor([1, 3])
    gradient = nnx.jit(nnx.grad(lambda net, ids: ops.cross_entropy(net(ids), ids).array))(net, ids)
    table = np.asarray(gradient["0"]["embedding_table"])
    assert (np.abs(table).sum(1) > 0).tolist() == [False, True, False, True]


def test_plain_array_inputs_return_plain_arrays():
    for function in (ops.relu, ops.Tanh(), nn.Dense(4, 2), nn.Flatten()):
        assert isinstance(function(jnp.asarray(VALUES)), jax.Array)
        assert isinstance(function(VALUES), jax.Array)
        assert type(function(Tensor(VALUES))) is Tensor
    assert type(Tensor(VALUES) * VALUES) is Tensor


def test_a_tensor_is_a_pytree_with_one_leaf():
    doubled = jax.tree.map(lambda leaf: 2 * leaf, {"x": Tensor([1.0])})["x"]
    assert type(doubled) is Tensor and doubled.tolist() == [2]
    assert jax.eval_shape(ops.relu, Tensor(VALUES)).shape == VALUES.shape


def test_printing():
    assert f"{Tensor(1.5)} {Tensor(1.5):.2f} {Tensor([1, 2])}" == "1.5 1.50 [1 2]"
    assert (
        repr(Parameter(VALUES, "w"))
        == "Parameter (name=w, shape=(2, 3, 4), dtype=Float32, requires_grad=True)"
    )


def test_assigning_a_tensor_to_a_parameter_attribute_sets_its_data():
    cell = nn.Dense(1, 2, bias_init=1)
    bias = cell.bias
    cell.bias += 2
    assert cell.bias is bias and bias.tolist() == [3, 3]
    with pytest.raises(TypeError, match="bias"):
        cell.bias = "text"


def test_containers_rename_parameters_when_indices_change():
    class Parent(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layers = nn.CellList([nn.PReLU()])
            self.layers.extend(nn.PReLU() for _ in range(2))

    net = Parent()
    last = net.layers[-1]
    del net.layers[0]
    net.layers.insert(0, nn.ReLU())
    assert len(net.layers[1:]) == 2 and net.layers[1:][1] is last
    assert [p.name for p in net.get_parameters()] == ["layers.1.w", "layers.2.w"]


SHAPE = (60, 50, 2, 2)  # fan_in 200, fan_out 240


@pytest.mark.parametrize(
    ("initializer", "mean", "deviation", "bound"),
    [
        ("normal", 0, 0.01, None),
        (init.Normal(0.5, 2), 2, 0.5, None),
        ("uniform", 0, 0.07 / math.sqrt(3), 0.07),
        (init.TruncatedNormal(0.02), 0, 0.02, None),
        (init.TruncatedNormal(1.0), 0, 0.87963, 2),
        ("xavier_uniform", 0, math.sqrt(2 / 440), math.sqrt(6 / 440)),
        (init.XavierNormal(2), 0, 2 * math.sqrt(2 / 440), None),
        ("HeUniform", 0, math.sqrt(2 / 200), math.sqrt(6 / 200)),
        (init.HeNormal(mode="fan_out", nonlinearity="tanh"), 0, 5 / 3 / math.sqrt(240), None),
        (init.HeNormal(1), 0, math.sqrt(1 / 200), None),
        (0.5, 0.5, 0, None),
        ("ones", 1, 0, None),
    ],
)
def test_initializers_have_their_distributions(initializer, mean, deviation, bound):
    values = init.initializer(initializer, SHAPE).asnumpy()
    # Four standard errors of 12,000 draws.
    assert values.mean() == pytest.approx(mean, abs=0.04 * deviation)
    assert values.std() == pytest.approx(deviation, rel=0.03)
    assert bound is None or 0.99 * bound < np.abs(values).max() <= bound


def test_default_weights_and_biases_are_uniform_by_fan_in():
    for parameter in nn.Conv2d(4, 500, 5, has_bias=True).get_parameters():
        assert 0.098 < np.abs(parameter).max() <= 0.1


def test_custom_initializer():
    class Ramp(init.Initializer):
        def _initialize(self, arr):
            arr[:] = np.arange(arr.size).reshape(arr.shape)

    assert nn.Dense(2, 1, Ramp()).weight.tolist() == [[0, 1]]


def test_numpy_left_operand_preserves_the_gradient():
    gradient = ms.grad(lambda x: np.sqrt(4.0) * x + np.ones(1, np.float32) * x)(Tensor([1.0]))
    assert gradient.tolist() == [3] and gradient.dtype is ms.float32
