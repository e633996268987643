"""Allocating a Tensor around an array.

Tensor's methods are built from the operation boundary, which returns Tensors. The boundary
therefore allocates them here, and the `tensor` module registers its class.
"""

import weakref
from typing import Any

from jaxms.core import state
from jaxms.core.state import Slot

_default_class: type[Slot]


def register_tensor_class(tensor_class: type[Slot]) -> None:
    """Set the class that `wrap_array` allocates by default."""
    global _default_class
    _default_class = tensor_class


def wrap_array(array: Any, tensor_class: type[Slot] | None = None) -> Any:
    """Return a Tensor, or an instance of `tensor_class`, that stores `array` unconverted."""
    result = object.__new__(tensor_class or _default_class)
    result._value, result._creation_index = array, next(state.creation_counter)
    frame = state.active_frame.get()
    if frame is not None and frame.created_tensors is not None:
        frame.created_tensors.append(weakref.ref(result))
    return result
