"""The base class of the layers that are about one operation, and their attributes."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from jaxms.core.cell.cell import Cell

Value = TypeVar("Value")


class SimpleLayer(Cell):
    """A layer that runs directly when it is called alone, because a tape would only add time."""

    _opens_tape = False


class DerivedAttribute(Generic[Value]):
    """An attribute of MindSpore's layer that `construct` does not need, but that subclasses read.

    It is computed on each read, so it costs nothing when a layer is created, called or flattened.
    An assignment to the instance overrides it.
    """

    def __init__(self, compute_value: Callable[[Any], Value]) -> None:
        self._compute_value = compute_value

    def __get__(self, layer: Cell | None, layer_class: type | None = None) -> Value | Self:
        return self if layer is None else self._compute_value(layer)


def declare_operator(
    operator_class: Callable[..., Value], *args: object
) -> DerivedAttribute[Value]:
    """Return an attribute whose value is `operator_class(*args)`."""
    return DerivedAttribute(lambda _: operator_class(*args))
