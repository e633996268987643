"""Closed-over state under every pairing of jaxms, JAX and Flax transforms."""

import copy
import gc
import pickle
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Parameter, Tensor, nn, ops

X = np.array([1.0, 2.0], np.float32)


class Counting(nn.Cell):
    """y = w·x², and a count of its calls."""

    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor([3.0, 4.0]))
        self.calls = Parameter(Tensor(0.0), requires_grad=False)
        self.constants = [Tensor(1.0)]

    def construct(self, x):
        ops.assign_add(self.calls, 1)
        return (self.w * x * x * self.constants[0]).sum()


def vmap_over_rows(function):
    return lambda x: ms.vmap(function)(ops.stack([x, x]))[0]


# Each of these preserves the function's value.
JAXMS_TRANSFORMS = {
    "plain": lambda f: f,
    "jit": ms.jit,
    "grad": lambda f: lambda x: ms.value_and_grad(f)(x)[0],
    "vmap": vmap_over_rows,
    "jvp": lambda f: lambda x: ms.jvp(f, x, x)[0],
}
# Each of these takes the Cell as an argument, and updates its state.
FLAX_TRANSFORMS = {
    "nnx.jit": nnx.jit,
    "nnx.remat": nnx.remat,
    "nnx.grad": lambda f: lambda cell, x: nnx.value_and_grad(f)(cell, x)[0],
}
JAX_TRANSFORMS = {
    "jax.jit": jax.jit,
    "jax.grad": jax.grad,
    "jax.checkpoint": jax.checkpoint,
    "lax.scan": lambda f: lambda x: jax.lax.scan(lambda c, row: (c, f(row)), 0, x[None]),
    "lax.cond": lambda f: lambda x: jax.lax.cond(x[0] > 0, f, jnp.sum, x),
}


def check_two_calls(cell, function):
    for count in (1, 2):
        assert float(function(Tensor(X))) == 19
        assert float(cell.calls) == count
    np.testing.assert_array_equal(ms.grad(function)(Tensor(X)), [6, 16])
    np.testing.assert_array_equal(ms.grad(function, None, cell.w)(Tensor(X)), [1, 4])
    assert float(cell.calls) == 4


@pytest.mark.parametrize("inner", JAXMS_TRANSFORMS)
@pytest.mark.parametrize("outer", JAXMS_TRANSFORMS)
def test_jaxms_transforms_nest(outer, inner):
    cell = Counting()
    check_two_calls(cell, JAXMS_TRANSFORMS[outer](JAXMS_TRANSFORMS[inner](cell)))


@pytest.mark.parametrize("inner", FLAX_TRANSFORMS)
@pytest.mark.parametrize("outer", ["plain", "jit", "grad"])
def test_flax_transforms_inside_jaxms_transforms(outer, inner):
    cell = Counting()
    cell.constants = [1.0]
    transformed = FLAX_TRANSFORMS[inner](lambda cell, x: cell(x))
    check_two_calls(cell, JAXMS_TRANSFORMS[outer](lambda x: Tensor(transformed(cell, x.array))))


@pytest.mark.parametrize("inner", JAXMS_TRANSFORMS)
@pytest.mark.parametrize("outer", FLAX_TRANSFORMS)
def test_jaxms_transforms_inside_flax_transforms(outer, inner):
    cell = Counting()
    function = FLAX_TRANSFORMS[outer](
        lambda cell, x: JAXMS_TRANSFORMS[inner](cell)(Tensor(x)).array
    )
    assert [float(function(cell, X)) for _ in range(2)] == [19, 19]
    assert float(cell.calls) == 2


@pytest.mark.parametrize("jax_transform", JAX_TRANSFORMS)
@pytest.mark.parametrize("outer", ["plain", "jit", "grad"])
def test_a_captured_write_in_a_jax_transform_names_the_parameter(outer, jax_transform):
    cell = Counting()
    function = JAXMS_TRANSFORMS[outer](
        lambda x: JAX_TRANSFORMS[jax_transform](lambda x: cell(x))(x.array)
    )
    with pytest.raises(ms.CapturedWriteError, match="'calls'"):
        function(Tensor(X))
    assert float(cell.calls) == 0


@pytest.mark.parametrize("jax_transform", ["jax.jit", "jax.checkpoint", "lax.cond"])
def test_a_captured_read_in_a_jax_transform_is_a_program_input(jax_transform):
    w = Parameter(Tensor([3.0, 4.0]))
    function = ms.jit(
        lambda x: Tensor(JAX_TRANSFORMS[jax_transform](lambda x: (w * x).sum().array)(x.array))
    )
    assert float(function(Tensor(X))) == 11
    w.set_data(Tensor([1.0, 1.0]))
    assert float(function(Tensor(X))) == 3
    np.testing.assert_array_equal(ms.grad(function, None, w)(Tensor(X)), X)


@pytest.mark.several_devices
def test_jax_transforms_take_a_cell_as_an_argument():
    cell = Counting()
    value, returned = jax.jit(lambda cell, x: (cell(x), cell))(cell, X)
    assert (float(value), float(returned.calls), float(cell.calls)) == (19, 1, 0)
    gradient = jax.jit(jax.grad(lambda cell, x: cell(x)))(cell, X)
    np.testing.assert_array_equal(gradient.w, [1, 4])
    updated_cell = jax.tree.map(lambda p, g: p - g, cell, gradient)
    np.testing.assert_array_equal(updated_cell.w, [2, 0])
    assert [p.name for p in updated_cell.get_parameters()] == ["w", "calls"]
    values = jax.pmap(lambda cell, x: cell(x), in_axes=(None, 0))(cell, np.stack([X, 2 * X]))
    np.testing.assert_array_equal(values, [19, 76])


def test_identically_constructed_cells_have_equal_treedefs():
    class WithOperators(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dense, self.concat = nn.Dense(2, 2), ops.Concat(1)

    first, second = WithOperators(), WithOperators()
    mean = jax.tree.map(lambda a, b: (a + b) / 2, first, second)
    np.testing.assert_allclose(mean.dense.bias, (first.dense.bias + second.dense.bias) / 2)


def test_requires_grad_selects_the_nnx_params():
    cell = Counting()
    assert list(nnx.state(cell, nnx.Param)) == ["w"]
    cell.w.requires_grad, cell.calls.requires_grad = False, True
    assert list(nnx.state(cell, nnx.Param)) == ["calls"]


def test_nnx_update_reaches_parameters_and_plain_tensors():
    cell = Counting()
    nnx.update(cell, jax.tree.map(lambda x: 2 * x, nnx.state(cell)))
    assert float(cell(Tensor(X))) == 4 * 19


def test_a_cell_inside_a_flax_module_trains():
    class Outer(nnx.Module):
        def __init__(self):
            self.cell, self.linear = nn.Dense(2, 3), nnx.Linear(3, 1, rngs=nnx.Rngs(0))

        def __call__(self, x):
            return self.linear(nnx.relu(self.cell(x)))

    model, x = Outer(), np.random.randn(16, 2).astype(np.float32)
    optimizer = nnx.Optimizer(model, optax.adam(0.05), wrt=nnx.Param)
    before = model.cell.weight.asnumpy()

    @nnx.jit
    def step(model, optimizer):
        loss, gradients = nnx.value_and_grad(lambda m: ((m(x) - x[:, :1]) ** 2).mean())(model)
        optimizer.update(model, gradients)
        return loss

    losses = [step(model, optimizer) for _ in range(60)]
    assert losses[-1] < losses[0] / 4
    assert not np.allclose(before, model.cell.weight)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, nnx.clone, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_copies_are_independent(clone):
    cell = nn.SequentialCell(Counting(), nn.Dropout(p=0.5), *(nn.Identity() for _ in range(10)))
    cell.append(nn.PReLU())
    copied_cell = clone(cell)
    assert [p.name for p in copied_cell.get_parameters()] == ["0.w", "0.calls", "12.w"]
    assert [p.requires_grad for p in copied_cell.get_parameters()] == [True, False, True]
    copied_cell[0].w.set_data(0)
    assert (float(copied_cell(Tensor(X))), float(cell(Tensor(X)))) == (0, 19)


def test_tensor_that_escapes_an_eager_gradient_is_concrete():
    escaped = []

    def function(x):
        escaped.append(x * 2)
        assert escaped[0].asnumpy().tolist() == [2, 4]
        return escaped[0].sum() if x[0] > 0 else x.sum()

    np.testing.assert_array_equal(ms.grad(function)(Tensor(X)), [2, 2])
    assert not isinstance(escaped[0].array, jax.core.Tracer)
    np.testing.assert_array_equal(escaped[0] + 1, [3, 5])


def test_a_compiled_cell_is_freed_with_its_programs():
    ms.set_context(mode=ms.GRAPH_MODE)
    cell = nn.Dense(2, 2)
    cell(Tensor(X))
    reference = weakref.ref(cell)
    del cell
    gc.collect()
    assert reference() is None


def test_bprop_reads_the_current_weights_when_compiled(any_mode):
    class CustomGradient(nn.Cell):
        def __init__(self):
            super().__init__()
            self.scale = Parameter(Tensor(2.0))

        def construct(self, x, index):
            return x * 5

        def bprop(self, x, index, out, dout):
            return dout * self.scale, ops.zeros_like(index)

    cell = CustomGradient()
    for gradient in (ms.grad(cell), ms.jit(ms.grad(cell))):
        for scale in (2.0, 7.0):
            cell.scale.set_data(scale)
            np.testing.assert_array_equal(gradient(Tensor(X), Tensor([1])), [scale, scale])


def test_recomputed_cell_commits_its_writes_once(any_mode):
    cell = Counting().recompute()
    check_two_calls(cell, ms.jit(cell))
    np.testing.assert_array_equal(ms.jit(ms.grad(cell, None, cell.w))(Tensor(X)), [1, 4])
    assert float(cell.calls) == 5
