"""Argument checks, with MindSpore's exception types.

The functions check the dtypes, shapes and axes of arrays; `operation` adds the operator's name to
their messages. `ArgumentValidator` checks the Python arguments of operators and layers.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from types import UnionType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms.typing import ArrayOrScalar, Axes

T = TypeVar("T")
_traced_index_handler: ContextVar[Callable[..., Any] | None] = ContextVar("handler", default=None)


class OutOfRangeError(IndexError, ValueError, RuntimeError):
    """An index or label is out of range. MindSpore raises any of the three bases, by operator.

    Example:
        >>> try:
        ...     F.gather(jnp.zeros(3), jnp.array([3]))
        ... except F.OutOfRangeError as error:
        ...     print(error)
        For 'Gather', 'indices' must be in [-3, 3), but got 3.
    """


def has_float_dtype(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def has_integer_dtype(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.integer))


def check_float_dtype(**arrays: Array) -> None:
    for name, x in arrays.items():
        if not has_float_dtype(x):
            raise TypeError(f"'{name}' must have a floating-point dtype, but got {x.dtype}.")


def check_integer_dtype(**arrays: Array) -> None:
    for name, x in arrays.items():
        if not has_integer_dtype(x):
            raise TypeError(f"'{name}' must have an integer dtype, but got {x.dtype}.")


def check_same_dtype(**arrays: Array) -> None:
    if len({x.dtype for x in arrays.values()}) > 1:
        actual = " and ".join(f"'{name}' of {x.dtype}" for name, x in arrays.items())
        raise TypeError(f"the inputs must have the same dtype, but got {actual}.")


def check_concatenable(tensors: Sequence[Array]) -> None:
    if not tensors:
        raise ValueError("'tensors' must contain at least one tensor, but it is empty.")
    check_same_dtype(**{f"tensors[{i}]": x for i, x in enumerate(tensors)})


def check_shape(expected: Sequence[int], **arrays: Array) -> None:
    for name, x in arrays.items():
        if x.shape != tuple(expected):
            raise ValueError(f"'{name}' must have shape {tuple(expected)}, but got {x.shape}.")


def check_rank(expected: int, **arrays: Array) -> None:
    for name, x in arrays.items():
        if x.ndim != expected:
            raise ValueError(f"'{name}' must have {expected} dimensions, but got shape {x.shape}.")


def check_min_rank(minimum: int, **arrays: Array) -> None:
    for name, x in arrays.items():
        if x.ndim < minimum:
            raise ValueError(
                f"'{name}' must have at least {minimum} dimensions, but got shape {x.shape}."
            )


def check_broadcastable(*shapes: tuple[int, ...]) -> None:
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast.") from None


def check_one_of(options: Collection[object], **values: object) -> None:
    for name, value in values.items():
        if value not in options:
            raise ValueError(f"'{name}' must be one of {list(options)}, but got {value!r}.")


def normalize_axis(value: int, ndim: int, name: str = "axis") -> int:
    """Return the axis as a non-negative index."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"'{name}' must be an int, but got {value!r}.")
    if not -ndim <= value < ndim:
        raise ValueError(f"'{name}' must be in [{-ndim}, {ndim}), but got {value}.")
    return int(value) % ndim


def normalize_axes(values: Axes, ndim: int) -> tuple[int, ...]:
    """Return the distinct axes as sorted non-negative indices. None and `()` select all axes."""
    if values is None or values == () or (ndim == 0 and values in (0, -1)):
        return tuple(range(ndim))
    axes = values if isinstance(values, Sequence) else (values,)
    return tuple(sorted({normalize_axis(value, ndim) for value in axes}))


def get_channel_axis(x: Array, data_format: str) -> int:
    check_one_of(("NCHW", "NHWC", "NCDHW"), data_format=data_format)
    check_min_rank(2, x=x)
    return x.ndim - 1 if data_format == "NHWC" else 1


are_indices_checked = ContextVar("jaxms_are_indices_checked", default=False)
"""The indices were checked when the operations were recorded, so running them must not raise."""


def check_index_range(
    operator_name: str,
    name: str,
    x: ArrayOrScalar,
    low: int | tuple[int, ...],
    high: int | tuple[int, ...],
    ignore_index: int | None = None,
) -> None:
    """Raise unless low <= x < high. Tuples of bounds apply along the last axis.

    A tracer is checked only under `handle_traced_indices`.
    """
    if are_indices_checked.get():
        return
    requirement = f"For '{operator_name}', '{name}' must be in [{low}, {high})"
    if isinstance(x, jax.core.Tracer):
        handler = _traced_index_handler.get()
        if handler is None or (x := handler(requirement, x, low, high, ignore_index)) is None:
            return
    values = np.asarray(x)
    invalid = values[(values < low) | (values >= high)]
    invalid = invalid[invalid != ignore_index]
    if invalid.size:
        raise OutOfRangeError(f"{requirement}, but got {invalid[0]}.")


def handle_traced_indices(
    handler: Callable[..., Any], check: Callable[..., None], /, *args: object, **kwargs: object
) -> None:
    """Run `check`, with `handler` called for each tracer that it passes to `check_index_range`."""
    token = _traced_index_handler.set(handler)
    try:
        check(*args, **kwargs)
    finally:
        _traced_index_handler.reset(token)


class ArgumentValidator:
    """Checks whose messages name one operator, layer or function. Each returns the value.

    The value is normalized: a NumPy integer becomes an int, a list a tuple.
    """

    def __init__(self, owner: object) -> None:
        self._owner = owner if isinstance(owner, str) else type(owner).__name__

    def make_error(
        self, error_type: type[Exception], name: str, expected: str, value: object
    ) -> Exception:
        return error_type(f"For '{self._owner}', '{name}' must be {expected}, but got {value!r}.")

    def resolve_alias(self, **aliases: T) -> T | None:
        """Return the value of an argument that has several names; at most one may be not None."""
        values = [value for value in aliases.values() if value is not None]
        if len(values) > 1:
            raise TypeError(f"For '{self._owner}', give only one of {list(aliases)}.")
        return values[0] if values else None

    def check_type(self, name: str, value: T, types: type | UnionType, expected: str) -> T:
        """Raise TypeError unless the value is an instance of `types`, described by `expected`."""
        if not isinstance(value, types):
            raise TypeError(
                f"For '{self._owner}', '{name}' must be {expected}, but got {type(value).__name__}."
            )
        return value

    def check_equal(self, name: str, value: T, expected: object) -> T:
        """Raise ValueError unless the argument has its only valid value."""
        if value != expected:
            raise self.make_error(ValueError, name, repr(expected), value)
        return value

    def check_supported(self, name: str, value: T, supported: object) -> T:
        """Raise NotImplementedError unless the argument has the only value that jaxms supports."""
        if value is not supported and (supported is None or value != supported):
            raise self.make_error(NotImplementedError, name, f"{supported!r} in jaxms", value)
        return value

    def check_bool(self, name: str, value: object) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise self.make_error(TypeError, name, "a bool", value)
        return bool(value)

    def check_int(self, name: str, value: object, minimum: float = -math.inf) -> int:
        if isinstance(value, bool) or not isinstance(value, int | np.integer):
            raise self.make_error(TypeError, name, "an int", value)
        if value < minimum:
            raise self.make_error(ValueError, name, f"at least {minimum}", value)
        return int(value)

    def check_number(self, name: str, value: object, interval: str = "(-inf, inf)") -> float:
        """Return the number as a float, if it is in an interval such as "[0, 1)"."""
        if isinstance(value, bool) or not isinstance(value, int | float | np.number):
            raise self.make_error(TypeError, name, "a number", value)
        low, high = map(float, interval[1:-1].split(","))
        is_closed_bound = (value, interval[0]) == (low, "[") or (value, interval[-1]) == (high, "]")
        if not (low < float(value) < high or is_closed_bound):
            raise self.make_error(ValueError, name, f"in {interval}", value)
        return float(value)

    def check_choice(self, name: str, value: object, options: Collection[str]) -> str:
        """Return the item of `options` that equals the value, ignoring case."""
        if not isinstance(value, str):
            raise self.make_error(TypeError, name, "a string", value)
        for option in options:
            if option.lower() == value.lower():
                return option
        raise self.make_error(ValueError, name, f"one of {list(options)}", value)

    def check_axes(self, name: str, value: object) -> int | tuple[int, ...]:
        if isinstance(value, tuple | list):
            return tuple(self.check_int(name, item) for item in value)
        return self.check_int(name, value)

    def normalize_sizes(self, name: str, value: object, rank: int) -> tuple[int, ...]:
        """Return `rank` positive ints, from one int, `rank` ints, or (1, 1) and `rank` ints."""
        items = tuple(value) if isinstance(value, tuple | list) else (value,) * rank
        items = items[2:] if len(items) == rank + 2 and items[:2] == (1, 1) else items
        if len(items) != rank:
            raise self.make_error(ValueError, name, f"one or {rank} positive ints", value)
        return tuple(self.check_int(name, item, 1) for item in items)

    def normalize_pair(self, name: str, value: object) -> tuple[int, ...]:
        return self.normalize_sizes(name, value, 2)

    def check_data_format(self, value: object) -> str:
        return self.check_choice("data_format", value, ("NCHW", "NHWC"))

    def normalize_padding(
        self, pad_mode: object, padding: object, name: str = "padding", rank: int = 2
    ) -> str | int | tuple[int, ...]:
        """Combine `pad_mode` and the widths into the `padding` argument of `jaxms.functional`."""
        mode = self.check_choice("pad_mode", pad_mode, ("same", "valid", "pad"))
        items = tuple(padding) if isinstance(padding, tuple | list) else (padding,)
        widths = tuple(self.check_int(name, item, 0) for item in items)
        if len(widths) not in (1, rank, 2 * rank):
            raise self.make_error(ValueError, name, f"1, {rank} or {2 * rank} ints", padding)
        if mode == "pad":
            return widths[0] if len(widths) == 1 else widths
        if any(widths):
            raise self.make_error(ValueError, name, "zero unless 'pad_mode' is 'pad'", padding)
        return mode
