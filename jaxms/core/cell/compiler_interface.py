"""The methods through which MindSpore's compiler is configured for a Cell."""

import inspect
from collections.abc import Callable
from typing import Any, Self

from jaxms.core.cell.state_dict import StateRegistry
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


class CompilerInterface(StateRegistry):
    """The base of Cell with the settings that do not affect results in jaxms."""

    construct: Callable[..., Any]
    bprop_debug = False
    cell_type: str | None = None
    param_prefix = ""
    phase = "train"
    pipeline_segment = 0
    pipeline_stage: int | None = None
    _declared_inputs: tuple[object, ...] | None = None
    _scope: str | None = None

    @property
    def parameter_layout_dict(self) -> dict[str, object]:
        """Empty: each Parameter has its whole shape, however it is sharded."""
        return {}

    @property
    def jit_config_dict(self) -> dict[str, object]:
        return {}

    def set_inputs(self, *inputs: object, **kwargs: object) -> None:
        """Declare inputs with dynamic shapes. It is a hint: each new shape is compiled."""
        if inputs and kwargs:
            raise ValueError("For 'set_inputs', give either positional or keyword arguments.")
        if kwargs:
            names = inspect.signature(self.construct).parameters
            if unknown_names := kwargs.keys() - names.keys():
                raise ValueError(f"For 'set_inputs', 'construct' has no {sorted(unknown_names)}.")
            inputs = tuple(map(kwargs.get, names))
        self._declared_inputs = tuple(map(_DeclaredInput, inputs))

    def get_inputs(self) -> tuple[Any, ...] | None:
        """Return the arguments of `set_inputs`."""
        declared: Any = self._declared_inputs
        return declared and tuple(item.get_value() for item in declared)

    def compile(self, *args: object, **kwargs: object) -> None:
        """Ignored: a Cell is compiled by its first call."""

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Return no replacements, because initializers run when a Parameter is created."""
        return {}

    def cast_inputs(self, inputs: tuple[Tensor, ...], dst_type: DTypeLike) -> None:
        """Does nothing, as in MindSpore 2.10."""

    def remove_redundant_parameters(self) -> None:
        """Does nothing, as in MindSpore 2.10."""

    def update_cell_prefix(self) -> None:
        """Set the `param_prefix` of each descendant to its attribute path."""
        for path, cell in self.cells_and_names():
            cell.param_prefix = path

    def update_cell_type(self, cell_type: str) -> None:
        self.cell_type = cell_type

    def generate_scope(self) -> None:
        """Give each descendant a scope, such as "Default/layer-Dense"."""
        for name, cell in self.name_cells().items():
            cell._scope = f"{self._scope or 'Default'}/{name}-{cell.cls_name}"
            cell.generate_scope()

    def get_scope(self) -> str | None:
        """Return the scope from `generate_scope`."""
        return self._scope

    def set_boost(self, boost_type: str) -> Self:
        """Not supported: "less_bn" is a pass of MindSpore's compiler that changes the network."""
        validator = ArgumentValidator("set_boost")
        validator.check_choice("boost_type", boost_type, ("less_bn",))
        validator.check_supported("boost_type", boost_type, None)
        return self

    def set_comm_fusion(self, fusion_type: int, recurse: bool = True) -> Self:
        """Ignored: XLA fuses the collectives."""
        return self

    def set_broadcast_flag(self, mode: bool = True) -> Self:
        """Ignored: ranks always start from the weights of rank 0."""
        return self

    def set_data_parallel(self) -> None:
        """Ignored: an operator without a strategy follows the sharding of the batch."""

    def set_jit_config(self, jit_config: object) -> None:
        """Ignored: it configures MindSpore's compiler."""


class _DeclaredInput:
    """Hides a Tensor without values from the traversals of a Cell's attributes."""

    __slots__ = ("get_value",)

    def __init__(self, value: object) -> None:
        self.get_value = lambda: value
