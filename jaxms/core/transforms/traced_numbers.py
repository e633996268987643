"""Python numbers that vary between the iterations of an on-device loop."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core import state
from jaxms.core.tensor import Tensor, boundary, wrap_array

_PYTHON_TYPES = {"b": bool, "i": int, "f": float}
_BINARY_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class TracedNumber(Tensor):
    """A Python bool, int or float without a concrete value.

    Its array is weakly typed, so it promotes with Tensors as a Python number does. Arithmetic
    with other numbers gives a TracedNumber, in int64 or float64.
    """

    def __hash__(self) -> int:
        """Raise JAX's concretization error, because `index in {1, 2}` needs the value."""
        return hash(self.item())

    def __repr__(self) -> str:
        return repr(self.item())


def get_number_type(value: object) -> type | None:
    """Return bool, int or float for a Python number or a TracedNumber, and otherwise None."""
    if isinstance(value, TracedNumber):
        return _PYTHON_TYPES[value.array.dtype.kind]
    return type(value) if type(value) in _PYTHON_TYPES.values() else None


def unwrap_number(number: Any) -> jax.Array:
    """Return a number as a bool, int64 or float64 array."""
    if isinstance(number, TracedNumber):
        return boundary.to_array(number)
    return boundary.to_array(np.array(number, type(number)))


def get_concrete_array(array: Any) -> Any:
    """Return the value of an array or a tracer, or None if it is abstract."""
    return array.to_concrete_value() if isinstance(array, jax.core.Tracer) else array


def wrap_number(array: jax.Array) -> Any:
    """Return a scalar array as a Python number, or as a TracedNumber if it is abstract."""
    if (concrete := get_concrete_array(array)) is not None:
        return concrete.item()
    with state.enable_x64():
        weak_zero = jnp.asarray(_PYTHON_TYPES[array.dtype.kind]())
        number = wrap_array(jax.lax.full_like(weak_zero, array), TracedNumber)
    # A number is immutable, so it bypasses every frame, whose lookup would hash it.
    number._creation_index = sys.maxsize
    return number


def _apply_operator(name: str, *numbers: Any) -> Any:
    """Apply the operator `name` with Python's result type."""
    function = getattr(operator, f"__{name}__")
    types = list(map(get_number_type, numbers))
    if name == "pow" and float not in types and numbers[1] < 0:  # needs the exponent's value
        types.append(float)
    if float in types or name == "truediv":
        dtype: Any = np.float64
    else:
        dtype = bool if name in ("and", "or", "xor") and int not in types else np.int64
    with state.enable_x64():
        return wrap_number(function(*(unwrap_number(x).astype(dtype) for x in numbers)))


def _make_method(name: str, is_reflected: bool) -> Callable[..., Any]:
    method_name = f"__r{name}__" if is_reflected else f"__{name}__"

    def apply_method(self: TracedNumber, *others: Any) -> Any:
        if all(map(get_number_type, others)):
            return _apply_operator(name, *((*others, self) if is_reflected else (self, *others)))
        if not isinstance(others[0], Tensor):
            # NumPy's scalars and arrays have promotion rules of their own, and give no Tensor.
            return getattr(self.item(), method_name)(*others)
        return getattr(Tensor, method_name)(self, *others)

    return apply_method


for _name in (*_BINARY_OPERATORS, *_COMPARISONS, "neg", "pos", "abs", "invert"):
    setattr(TracedNumber, f"__{_name}__", _make_method(_name, is_reflected=False))
for _name in _BINARY_OPERATORS:
    setattr(TracedNumber, f"__i{_name}__", _make_method(_name, is_reflected=False))
    setattr(TracedNumber, f"__r{_name}__", _make_method(_name, is_reflected=True))
