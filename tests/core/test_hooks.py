"""Hooks, `no_grad` and buffers. `conformance/cell_programs.py` compares them with MindSpore."""

import copy

import jax
import pytest
from flax import nnx

import jaxms as ms
from jaxms import Tensor, nn

pytestmark = pytest.mark.quick_compilation


def make_layer():
    return nn.Dense(1, 1, "ones", "ones")


def test_compiled_code_follows_registration_and_removal():
    layer, x = make_layer(), Tensor([[2.0]])
    compute = ms.jit(ms.value_and_grad(lambda: layer(x), None, layer.weight))
    results = [compute()]
    with layer.register_forward_hook(lambda cell, args, output: output * 2):
        results.append(compute())
        with layer.weight.register_hook(lambda gradient: gradient + 1):
            results.append(compute())
    results.append(compute())
    assert [(float(y), float(g)) for y, g in results] == [(3, 2), (6, 4), (6, 5), (3, 2)]


def test_backward_hook_runs_in_every_training_step(any_mode):
    layer, observed = make_layer(), []
    layer.register_backward_hook(lambda cell, _, gradients: observed.append(float(gradients[0])))
    step = nn.TrainOneStepCell(nn.WithLossCell(layer, nn.MSELoss()), nn.SGD([layer.bias], 0.25))
    for _ in range(3):
        step(Tensor([[1.0]]), Tensor([[0.0]]))
    assert observed == [4, 2, 1]


def test_always_call_hook_runs_after_an_error():
    layer, observed = make_layer(), []
    layer.register_forward_hook(lambda *_: observed.append("skipped"))
    layer.register_forward_hook(lambda *args: observed.append(args[-1]), always_call=True)
    with pytest.raises(ValueError):
        layer(Tensor([[1.0, 2.0]]))
    assert observed == [None]


def test_parameter_hook_changes_reads_and_gradients(any_mode):
    layer = make_layer()
    layer.register_parameter_forward_hook([{"params": [layer.weight], "hook": lambda w: w * 3}])
    y, gradient = ms.value_and_grad(layer, None, layer.weight)(Tensor([[2.0]]))
    assert (float(y), float(gradient), float(layer.weight)) == (7, 6, 1)


def test_hooks_and_buffers_survive_copies_and_flax_transforms():
    layer = make_layer()
    layer.register_buffer("offset", Tensor([10.0]))
    handle = layer.register_forward_hook(lambda cell, args, output: output + cell.offset)
    copied = copy.deepcopy(layer)
    handle.remove()
    run_layer = nnx.jit(lambda cell: cell(jax.numpy.ones((1, 1))))
    assert (run_layer(layer).item(), run_layer(copied).item()) == (2, 12)


def test_invalid_hooks():
    with pytest.raises(TypeError, match="must be callable"):
        make_layer().register_forward_hook(3)
    layer = make_layer()
    layer.register_backward_pre_hook(lambda cell, gradients: gradients * 2)
    with pytest.raises(TypeError, match="None or 1 gradient"):
        ms.grad(layer)(Tensor([[1.0]]))


def test_late_tensor_hook_warns():
    def compute_loss(x):
        hidden = x * 2
        loss = hidden * hidden
        hidden.register_hook(print)
        return loss

    with pytest.warns(UserWarning, match="register it first"):
        ms.grad(compute_loss)(Tensor(1.0))


def test_no_grad_as_a_decorator_and_under_jax():
    square = ms.no_grad()(lambda x: x * x)
    assert float(jax.grad(lambda x: (square(Tensor(x)) * x).array)(3.0)) == 9
    with ms.no_grad():
        assert float(ms.grad(lambda x: square(x) * x)(Tensor(3.0))) == 9


def test_no_grad_ends_after_an_error():
    def compute_loss(x):
        with pytest.raises(ZeroDivisionError), ms.no_grad():
            _ = 1 / 0
        return x * x

    assert float(ms.grad(compute_loss)(Tensor(3.0))) == 6


def test_state_dict_hooks_and_extra_state():
    class Versioned(nn.Dense):
        def get_extra_state(self):
            return {"version": 2}

        def set_extra_state(self, state):
            self.version = state["version"]

    source, target = Versioned(1, 1, 5.0), Versioned(1, 1)
    source.register_state_dict_post_hook(lambda _, state, *__: state.update(w=state.pop("weight")))
    target.register_load_state_dict_pre_hook(lambda _, s, *__: s.update(weight=s.pop("w")))
    assert target.load_state_dict(source.state_dict()) == ([], [])
    assert (float(target.weight), target.version) == (5, 2)


def test_state_dict_includes_flax_children():
    source, target = (nn.SequentialCell(nnx.Linear(1, 1, rngs=nnx.Rngs(seed))) for seed in (0, 1))
    target.load_state_dict(source.state_dict())
    assert float(target(Tensor([1.0]))) == float(source(Tensor([1.0])))


def test_to_casts_float_state_only():
    layer = make_layer()
    layer.register_buffer("scale", Tensor([1.0]))
    layer.register_buffer("count", Tensor([1]))
    dtypes = [x.dtype for x in layer.to(ms.float16).state_dict().values()]
    assert dtypes == [ms.float16] * 3 + [ms.int64]
    with pytest.raises(KeyError, match="'name'"):
        layer.register_buffer("weight", Tensor([1.0]))


def test_assigning_data_replaces_a_parameter_value():
    weight = ms.Parameter(Tensor([1.0]))
    weight.data = Tensor([2.0, 3.0])
    assert weight.data.tolist() == [2, 3]


def test_private_member_dicts_write_through():
    network, layer = nn.Cell(), make_layer()
    network._cells["first"] = layer
    network._params["scale"] = ms.Parameter(Tensor(1.0))
    assert (network.first, layer.weight.name) == (layer, "weight")
    del network._cells["first"]
    assert list(network.state_dict()) == ["scale"]


def test_integer_gradient_follows_branches_and_writes_once(any_mode):
    count = ms.Parameter(Tensor(4, ms.int32))

    def compute(x):
        ms.ops.assign_add(count, Tensor(1, ms.int32))
        return x * x * count if count > 4 else x

    y, (x_gradient, count_gradient) = ms.value_and_grad(compute, 0, count)(Tensor(3, ms.int32))
    assert [int(value) for value in (y, x_gradient, count_gradient, count)] == [45, 30, 9, 5]
    assert x_gradient.dtype is count_gradient.dtype is ms.int32


def test_gradient_of_indices_is_zeros():
    assert ms.grad(nn.Embedding(3, 2))(Tensor([1, 2])).tolist() == [0, 0]


def test_hook_sees_the_complex_gradient_that_grad_returns():
    observed = []

    def compute_loss(z):
        z.register_hook(lambda gradient: observed.append(gradient.item()))
        return z.real() + 2 * z.imag()

    assert [ms.grad(compute_loss)(Tensor(1j)).item()] == observed == [1 + 2j]


def test_no_grad_is_compiled_also_inside_another():
    @ms.jit
    def compute(x):
        with ms.no_grad():
            constant = x * x
        return constant * x

    with ms.no_grad():
        assert float(compute(Tensor(3.0))) == 27
    assert float(ms.grad(compute)(Tensor(3.0))) == 9


def test_stored_handle_of_a_copy_removes_the_hook_of_the_copy():
    layer = nn.ReLU()
    layer.handle = layer.register_forward_hook(lambda cell, args, output: output + 1)
    copied = copy.deepcopy(layer)
    copied.handle.remove()
    assert (float(layer(Tensor(1.0))), float(copied(Tensor(1.0)))) == (2, 1)
