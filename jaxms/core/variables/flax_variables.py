"""Flax variables as Parameters, so that optimizers and frames can read and write them."""

import weakref
from collections.abc import Iterator
from typing import Any

import jax
from flax import errors, nnx
from jax.extend.core import get_opaque_trace_state

from jaxms.core import state
from jaxms.core.tape import to_jax
from jaxms.core.variables.parameter import DEFAULT_NAME, Parameter


class FlaxParameter(Parameter):
    """A Parameter whose storage is a Flax module's variable.

    Its name and its frozen flag are in that variable's metadata, so copies preserve them.
    """

    _variable: nnx.Variable[Any]

    def _initialize_storage(self, value: jax.Array) -> None:
        self._variable, self._creation_index = nnx.Param(value), -1

    @property
    def _value(self) -> Any:
        return self._variable.get_raw_value()

    @_value.setter
    def _value(self, value: Any) -> None:
        self._variable.set_raw_value(to_jax(value))

    @property
    def _is_donatable(self) -> bool:
        """Always False, because Flax's reads of the array cannot be tracked."""
        return False

    @_is_donatable.setter
    def _is_donatable(self, value: bool) -> None:
        pass

    def _swap_in(self, value: jax.Array) -> object:
        # The pickle protocol swaps the value together with NNX's trace state.
        saved_state = self._variable.__getstate__()
        self._variable.__setstate__(self._variable.copy(to_jax(value)).__getstate__())
        return saved_state

    def _swap_out(self, saved_state: object) -> None:
        self._variable.__setstate__(saved_state)

    @property
    def name(self) -> str:
        return self._variable.get_metadata("jaxms_name", DEFAULT_NAME)

    @name.setter
    def name(self, name: str | None) -> None:
        self._variable.set_metadata("jaxms_name", name or DEFAULT_NAME)

    def _is_trainable(self) -> bool:
        is_frozen = self._variable.get_metadata("jaxms_frozen", False)
        return isinstance(self._variable, nnx.Param) and not is_frozen

    def _set_trainable(self, value: bool) -> None:
        self._variable.set_metadata("jaxms_frozen", not value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        return get_parameter(memo.setdefault(id(self._variable), self._variable.copy()))

    def __reduce__(self) -> tuple[Any, ...]:
        return get_parameter, (self._variable,)


# Keyed by id, because variables support neither attributes nor weak references. Each Parameter
# keeps its variable alive, so an id is not reused while its entry exists.
_parameters_by_id: weakref.WeakValueDictionary[int, Parameter] = weakref.WeakValueDictionary()


def get_parameter(variable: nnx.Variable[Any]) -> Parameter:
    """Return the unique Parameter that represents `variable`."""
    if isinstance(variable, Parameter):
        return variable
    parameter: Any = _parameters_by_id.get(id(variable))
    if parameter is None:
        parameter = FlaxParameter.from_metadata(None, nnx.Variable(None).get_metadata())
        parameter._variable = variable
        _parameters_by_id[id(variable)] = parameter
    return parameter


def iter_parameters(node: nnx.Module | nnx.Variable[Any]) -> Iterator[tuple[str, Parameter]]:
    """Yield the dotted path and Parameter of each variable in `node`, except random state."""
    for path, item in nnx.iter_graph(node):
        if isinstance(item, nnx.Variable) and not isinstance(item, nnx.RngState):
            yield ".".join(map(str, path)), get_parameter(item)


def capture_variable(frame: state.Frame, variable: nnx.Variable[Any]) -> None:
    """Make `frame` track a Flax variable that was created outside it."""
    value = variable.get_raw_value()
    if not isinstance(value, jax.Array) or _is_writable(variable):
        return
    parameter = get_parameter(variable)
    is_in_nested_trace = get_opaque_trace_state() != frame.trace
    is_nested_tracer = is_in_nested_trace and isinstance(value, jax.core.Tracer)
    if not is_nested_tracer or frame.has_swapped_in(parameter):
        frame.swap_in(parameter)


def _is_writable(variable: nnx.Variable[Any]) -> bool:
    try:
        variable.set_raw_value(variable.get_raw_value())
    except errors.TraceContextError:
        return False
    return True
