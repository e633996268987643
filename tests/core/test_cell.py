"""The arguments of Cell's and Parameter's methods."""

import pytest

from jaxms import Parameter, Tensor, nn


def test_cells_and_names_skips_the_given_cells_and_prefixes_paths():
    net = nn.SequentialCell(nn.SequentialCell(nn.ReLU()), nn.Tanh())
    assert [path for path, _ in net.cells_and_names(None, "a")] == ["a", "a.0", "a.0.0", "a.1"]
    assert [path for path, _ in net.cells_and_names({net[0]})] == ["", "1"]
    with pytest.raises(TypeError, match="'name_prefix'"):
        net.cells_and_names("a")


def test_insert_param_to_cell_accepts_a_dot_only_on_request():
    cell, weight = nn.Cell(), Parameter(Tensor(1.0))
    with pytest.raises(KeyError, match="'param_name'"):
        cell.insert_param_to_cell("a.b", weight)
    cell.insert_param_to_cell("a.b", weight, check_name_contain_dot=False)
    assert list(cell.parameters_dict()) == ["a.b"]


def test_parameter_copy_is_independent_and_keeps_the_name():
    weight = Parameter(Tensor([1.0, 2.0]), "weight")
    copied = weight.copy()
    weight.set_data(0)
    assert (copied.name, copied.requires_grad, copied.tolist()) == ("weight", True, [1, 2])


@pytest.mark.parametrize(
    ("invalid_call", "error_type", "name"),
    [
        (lambda: nn.ReLU().recompute(context_fn=tuple), NotImplementedError, "context_fn"),
        (lambda: Parameter(1.0).init_data(layout=((2,), (0,))), NotImplementedError, "layout"),
        (lambda: Parameter(1.0, device="GPU"), ValueError, "device"),
    ],
)
def test_unsupported_argument_is_rejected_by_name(invalid_call, error_type, name):
    with pytest.raises(error_type, match=f"'{name}'"):
        invalid_call()


def test_subclass_may_declare_slots():
    class Slotted(nn.Cell):
        __slots__ = ("layer",)

        def __init__(self):
            super().__init__()
            self.layer = nn.Dense(1, 1)

    assert list(Slotted().state_dict()) == ["layer.weight", "layer.bias"]
