"""Operators on Python bools, tuples and lists, which MindSpore's compiler needs as operators."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Scalar

__all__ = [
    "TensorToTuple", "bool_and", "bool_not", "bool_or", "list_getitem", "list_len", "list_setitem",
    "make_list", "make_tuple", "shape_mul", "tuple_getitem", "tuple_setitem",
]  # fmt: skip

Item = TypeVar("Item")

bool_and, bool_or, bool_not = operator.and_, operator.or_, operator.not_
tuple_getitem = list_getitem = operator.getitem
list_len = len


def shape_mul(input_data: Sequence[int]) -> int:
    """Return the number of elements of a shape."""
    return math.prod(input_data)


def make_tuple(*items: Item) -> tuple[Item, ...]:
    """Return the arguments as a tuple."""
    return items


def make_list(*items: Item) -> list[Item]:
    """Return the arguments as a list."""
    return list(items)


def list_setitem(items: Sequence[Item], index: Any, value: Any) -> list[Item]:
    """Return a list of `items` with `value` at the int or slice `index`."""
    result = list(items)
    result[index] = value
    return result


def tuple_setitem(items: Sequence[Item], index: Any, value: Any) -> tuple[Item, ...]:
    """Return a tuple of `items` with `value` at the int or slice `index`."""
    return tuple(list_setitem(items, index, value))


class _PythonPrimitive(Primitive):
    """An operator that calls the Python function that is its class keyword `function`."""

    _function: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls, function: Callable[..., Any], **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._function = staticmethod(function)

    def __call__(self, *inputs: Any) -> Any:
        return type(self)._function(*inputs)


def _slice_sequence(items: Sequence[Item], start: int, stop: int, step: int) -> Sequence[Item]:
    return items[start:stop:step]


def _make_zeros_like(items: Sequence[Tensor | Scalar]) -> Sequence[Tensor | Scalar]:
    zeros = (x.new_zeros(x.shape) if isinstance(x, Tensor) else type(x)(0) for x in items)
    return list(zeros) if isinstance(items, list) else tuple(zeros)


class SequenceAdd(_PythonPrimitive, function=operator.add):
    """Concatenates two tuples or lists."""


class SequenceMul(_PythonPrimitive, function=operator.mul):
    """Repeats a tuple or a list."""


class SequenceCount(_PythonPrimitive, function=operator.countOf):
    """Counts the items that equal a value."""


class SequenceIndex(_PythonPrimitive, function=lambda items, *args: items.index(*args)):
    """Returns the index of the first item that equals a value."""


class SequenceSlice(_PythonPrimitive, function=_slice_sequence):
    """Returns `items[start:stop:step]`."""


class SequenceMax(_PythonPrimitive, function=max):
    """Returns the largest item."""


class SequenceMin(_PythonPrimitive, function=min):
    """Returns the smallest item."""


class SequenceAddN(_PythonPrimitive, function=lambda items: sum(items[1:], items[0])):
    """Returns the sum of the items."""


class SequenceZerosLike(_PythonPrimitive, function=_make_zeros_like):
    """Returns a zero like each item."""


class InSequence(_PythonPrimitive, function=lambda item, items: item in items):
    """Returns whether a value is among the items."""


class ListAppend(_PythonPrimitive, function=lambda items, item: [*items, item]):
    """Returns a list with one more item."""


class ListInsert(_PythonPrimitive, function=lambda x, i, item: [*x[:i], item, *x[i:]]):
    """Returns a list with one more item, before an index."""


class TensorToTuple(Primitive):
    """Returns the elements of a Tensor as a tuple of Python numbers."""

    def __call__(self, x: Tensor) -> tuple[Scalar, ...]:
        return tuple(x.reshape(-1).tolist())


class TensorToList(_PythonPrimitive, function=lambda x: x.reshape(-1).tolist()):
    """Returns the elements of a Tensor as a list of Python numbers."""


class TensorToScalar(_PythonPrimitive, function=Tensor.item):
    """Returns the only element of a Tensor as a Python number."""


class TupleToTensor(Primitive):
    """Converts a tuple of numbers to a Tensor."""

    def __call__(self, input_tuple: Sequence[Scalar], dtype: DTypeLike | None = None) -> Tensor:
        return Tensor(input_tuple, dtype and dtypes.to_dtype(dtype))


class ListToTensor(TupleToTensor):
    """Converts a list of numbers to a Tensor."""
