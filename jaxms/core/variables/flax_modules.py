"""Calling Flax modules with Tensors, which `jax.lax` rejects.

Python looks up `__call__` on the class, so an instance cannot override it. The class's `__call__`
is therefore wrapped once. The wrapper converts arguments only for instances that have a marker
attribute, and forwards all other calls unchanged. Copies of a module inherit its marker.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from flax import nnx

from jaxms.core.state import Slot, trees
from jaxms.core.tensor import boundary

_MARKER_ATTRIBUTE = "_jaxms_tensor_inputs"


@dataclasses.dataclass(frozen=True)
class _Marker:
    module_class: type[nnx.Module]

    def __reduce__(self) -> tuple[Any, ...]:
        # A process that unpickles the module needs the wrapper too.
        return _install_call_wrapper, (self.module_class,)


def enable_tensor_inputs(module: nnx.Module) -> None:
    """Make `module` unwrap Tensor arguments, and return Tensors when it receives any."""
    if callable(module) and _MARKER_ATTRIBUTE not in vars(module):
        vars(module)[_MARKER_ATTRIBUTE] = _install_call_wrapper(type(module))


def _install_call_wrapper(module_class: type[nnx.Module]) -> _Marker:
    owner: Any = next(base for base in module_class.__mro__ if "__call__" in vars(base))
    call = vars(owner)["__call__"]
    # Decorators copy attributes, so the test is for identity and not for a flag.
    if getattr(call, "_jaxms_wrapper", None) is not call:
        owner.__call__ = _wrap_call(call)
    return _Marker(module_class)


def _wrap_call(call: Any) -> Callable[..., Any]:
    @functools.wraps(call)
    def wrapper(self: nnx.Module, /, *args: Any, **kwargs: Any) -> Any:
        method = call.__get__(self, type(self))
        if _MARKER_ATTRIBUTE not in vars(self) or not any(
            isinstance(leaf, Slot) for leaf in trees.flatten((args, kwargs))[0]
        ):
            return method(*args, **kwargs)
        args, kwargs = trees.map_leaves(boundary.unwrap_if_tensor, (args, kwargs))
        return trees.map_leaves(boundary.wrap_if_array, method(*args, **kwargs))

    vars(wrapper)["_jaxms_wrapper"] = wrapper
    return wrapper
