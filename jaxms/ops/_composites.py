"""Higher-order operators, and operators on Python containers."""

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import autodiff, linearization
from jaxms.core.variables.parameter import Parameter
from jaxms.ops._primitive import Primitive
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

__all__ = [
    "GradOperation", "HyperMap", "MakeTuple", "Map", "MultitypeFuncGraph", "Partial",
    "TupleGetItem", "add_flags", "constexpr", "hyper_add", "isconstant", "make_range", "partial",
    "switch", "tuple_len", "typeof",
]  # fmt: skip

T = TypeVar("T")

tuple_len = len
_TENSOR_TYPES = (Tensor, jax.Array)
_TYPES_BY_NAME: dict[str, Any] = {
    "Bool": bool,
    "Float": float,
    "Function": Callable,
    "Int": int,
    "List": list,
    "NoneType": type(None),
    "Number": numbers.Number,
    "String": str,
    "Tensor": _TENSOR_TYPES,
    "Tuple": tuple,
}
# MindSpore's versions differ on which hyperparameters are numbers and which are Tensors.
_RELAXED_TYPES_BY_NAME = _TYPES_BY_NAME | dict.fromkeys(
    ("Tensor", "Number"), (*_TENSOR_TYPES, numbers.Number)
)


def partial(func: Callable[..., T], *args: object, **kwargs: object) -> Callable[..., T]:
    """Return `func` with its leading arguments bound."""
    return functools.partial(func, *args, **kwargs)


def switch(condition: Tensor | bool, on_true: T, on_false: T) -> T:
    """Return one of two values or functions."""
    return on_true if condition else on_false


def typeof(x: object) -> dtypes.Type | dtypes.ValueType:
    """Return the type of a Python value or a Tensor."""
    return dtypes.get_py_obj_dtype(x)


def isconstant(x: object) -> bool:
    """Return whether the value of `x` is known, which is False for a Tensor under a compiler."""
    return state.is_eager() or not any(isinstance(leaf, Tensor) for leaf in trees.flatten(x)[0])


def hyper_add(x: PyTree, y: PyTree) -> PyTree:
    """Add corresponding leaves of nested tuples and lists."""
    return HyperMap(operator.add)(x, y)


def make_range(*args: int) -> tuple[int, ...]:
    """Return `range(*args)` as a tuple."""
    return tuple(range(*args))


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Callable[..., Any]:
    """Return `fn` unchanged, since tracing runs all Python code. The last three are hints."""
    if fn is None:
        return functools.partial(constexpr, get_instance=get_instance)
    return fn if get_instance else lambda: fn


def add_flags(fn: Callable[..., Any] | None = None, **flags: object) -> Callable[..., Any]:
    """Return `fn` unchanged. The flags are hints for MindSpore's compiler."""
    return add_flags if fn is None else fn


class MultitypeFuncGraph:
    """Dispatches to the function that is registered for the argument types.

    `read_value` is a hint.
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self._overloads: list[tuple[tuple[str, ...], Callable[..., Any]]] = []

    def register(
        self, *type_names: str | dtypes.Type
    ) -> Callable[[Callable[..., T]], Callable[..., T]]:
        """Return a decorator. Type names include "Tensor", "Number", "Function" and "Tuple"."""
        names = tuple(str(name).rstrip("0123456789") for name in type_names)

        def register_function(function: Callable[..., T]) -> Callable[..., T]:
            self._overloads.append((names, function))
            return function

        return register_function

    def __call__(self, *args: object) -> Any:
        for types_by_name in (_TYPES_BY_NAME, _RELAXED_TYPES_BY_NAME):
            for names, function in self._overloads:
                if len(names) == len(args) and all(
                    isinstance(arg, types_by_name.get(name, ())) or type(arg).__name__ == name
                    for arg, name in zip(args, names, strict=True)
                ):
                    return function(*args)
        expected = f"of registered types, {[names for names, _ in self._overloads]}"
        actual = tuple(type(arg).__name__ for arg in args)
        raise ArgumentValidator(self.name).make_error(ValueError, "args", expected, actual)


class MakeTuple(Primitive):
    """Returns its inputs as a tuple."""

    def __call__(self, *inputs: T) -> tuple[T, ...]:
        return inputs


class Partial(Primitive):
    """Returns its first input, a function, with the others bound as leading arguments."""

    def __call__(self, *args: Any) -> Callable[..., Any]:
        return partial(*args)


class TupleGetItem(Primitive):
    """Returns `items[index]`."""

    def __call__(self, items: Sequence[T], index: int) -> T:
        return items[index]


class GradOperation:
    """MindSpore 1.x's gradient: for the first input, all inputs, the weights, or (inputs, weights).

    With `sens_param`, the last argument of the returned function is the output's cotangent.
    """

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        validator = ArgumentValidator(self)
        self.get_all = validator.check_bool("get_all", get_all)
        self.get_by_list = validator.check_bool("get_by_list", get_by_list)
        self.sens_param = validator.check_bool("sens_param", sens_param)

    def __call__(
        self, fn: Callable[..., PyTree], weights: Parameter | Sequence[Parameter] | None = None
    ) -> Callable[..., PyTree]:
        if self.get_by_list and weights is None:
            weights = getattr(fn, "trainable_params", tuple)()
        parameters = autodiff.normalize_weights(weights) if self.get_by_list else []

        def compute_gradients(*args: PyTree, **kwargs: PyTree) -> PyTree:
            cotangent = None
            if self.sens_param:
                args, cotangent = (
                    (args, kwargs.pop("sens")) if "sens" in kwargs else (args[:-1], args[-1])
                )
            input_count = len(args) if self.get_all else min(len(args), not self.get_by_list)
            call = linearization.DifferentiatedCall(fn, args, kwargs, has_aux=False)
            linearized = linearization.Linearization(
                call, range(input_count), parameters, cotangent
            )
            argument_gradients, weight_gradients = linearized.gradients
            input_gradients = tuple(g for g in argument_gradients if g is not None)
            if isinstance(weights, Parameter) and self.get_by_list:
                weight_gradients = weight_gradients[0]  # type: ignore[assignment]
            if self.get_by_list:
                return (input_gradients, weight_gradients) if self.get_all else weight_gradients
            return input_gradients[0] if input_gradients and not self.get_all else input_gradients

        return compute_gradients

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GradOperation) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(GradOperation)


class HyperMap:
    """Applies a function to corresponding leaves of nested tuples and lists."""

    def __init__(self, ops: Callable[..., PyTree] | None = None, reverse: bool = False) -> None:
        self.ops = ops
        self.reverse = reverse

    def __call__(self, *args: PyTree) -> PyTree:
        function, sequences = (args[0], args[1:]) if self.ops is None else (self.ops, args)
        return self._map_sequences(function, sequences)

    def _map_sequences(self, function: Callable[..., PyTree], sequences: PyTree) -> PyTree:
        if not isinstance(sequences[0], tuple | list):
            return function(*sequences)
        lengths = [len(sequence) for sequence in sequences]
        if len(set(lengths)) > 1:
            raise ArgumentValidator(self).make_error(
                ValueError, "args", "of equal lengths", lengths
            )
        step = -1 if self.reverse else 1
        rows = list(zip(*sequences, strict=True))[::step]
        results = [self._map_sequences(function, row) for row in rows]
        return (list if isinstance(sequences[0], list) else tuple)(results[::step])


class Map(HyperMap):
    """Applies a function to corresponding items of tuples or lists, without recursion."""

    def _map_sequences(self, function: Callable[..., PyTree], sequences: PyTree) -> PyTree:
        step = -1 if self.reverse else 1
        rows = list(zip(*sequences, strict=True))[::step]
        return tuple([function(*row) for row in rows][::step])
