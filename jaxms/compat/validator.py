"""`mindspore._checkparam`, for users' layers and optimizers, as an adapter of `validation`."""

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from jaxms import validation
from jaxms.validation import ArgumentValidator

Value = TypeVar("Value")

EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = range(1, 13)
_COMPARISONS: dict[int, tuple[str, Callable[[Any, Any], bool]]] = {
    EQ: ("==", operator.eq),
    NE: ("!=", operator.ne),
    LT: ("<", operator.lt),
    LE: ("<=", operator.le),
    GT: (">", operator.gt),
    GE: (">=", operator.ge),
    IN: ("in", lambda value, options: value in options),
    NOT_IN: ("not in", lambda value, options: value not in options),
}
_INTERVAL_BRACKETS = {INC_NEITHER: "()", INC_LEFT: "[)", INC_RIGHT: "(]", INC_BOTH: "[]"}
# MindSpore 1.x has the functions and the constants in two classes.
Validator = Rel = sys.modules[__name__]


def _make_validator(prim_name: str | None) -> ArgumentValidator:
    return ArgumentValidator(prim_name or "Validator")


def check_value_type(
    arg_name: str,
    arg_value: Value,
    valid_types: type | Sequence[type],
    prim_name: str | None = None,
) -> Value:
    types = tuple(valid_types) if isinstance(valid_types, Sequence) else (valid_types,)
    if not isinstance(arg_value, types) or (isinstance(arg_value, bool) and bool not in types):
        expected = " or ".join(valid_type.__name__ for valid_type in types)
        raise _make_validator(prim_name).make_error(TypeError, arg_name, expected, arg_value)
    return arg_value


def check_bool(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> bool:
    return _make_validator(prim_name).check_bool(arg_name or "value", arg_value)


def check_number(
    arg_name: str, arg_value: float, value: float, rel: int, prim_name: str | None = None
) -> float:
    symbol, compare = _COMPARISONS[rel]
    if not compare(arg_value, value):
        expected = f"{symbol} {value}"
        raise _make_validator(prim_name).make_error(ValueError, arg_name, expected, arg_value)
    return arg_value


def check_float_range(
    arg_value: object,
    lower_limit: float,
    upper_limit: float,
    rel: int,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> float:
    brackets = _INTERVAL_BRACKETS[rel]
    interval = f"{brackets[0]}{lower_limit}, {upper_limit}{brackets[1]}"
    return _make_validator(prim_name).check_number(arg_name or "value", arg_value, interval)


def check_number_range(
    arg_value: Any,
    lower_limit: Any,
    upper_limit: Any,
    rel: Any,
    value_type: Any,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> Any:
    """Also takes 1.x's order: `(arg_name, arg_value, lower_limit, upper_limit, rel, prim_name)`."""
    if isinstance(arg_value, str) and not isinstance(value_type, type):
        check_float_range(lower_limit, upper_limit, rel, value_type, arg_value, arg_name)
        return lower_limit
    if not isinstance(arg_value, np.generic):
        check_value_type(arg_name or "value", arg_value, value_type, prim_name)
    check_float_range(arg_value, lower_limit, upper_limit, rel, arg_name, prim_name)
    return arg_value


def check_positive_float(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> float:
    return check_float_range(arg_value, 0, math.inf, INC_NEITHER, arg_name, prim_name)


def check_non_negative_float(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> float:
    return check_float_range(arg_value, 0, math.inf, INC_LEFT, arg_name, prim_name)


def check_positive_int(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> int:
    return _make_validator(prim_name).check_int(arg_name or "value", arg_value, 1)


def check_non_negative_int(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> int:
    return _make_validator(prim_name).check_int(arg_name or "value", arg_value, 0)


def check_int(
    arg_value: object,
    value: int,
    rel: int,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> int:
    number = check_is_int(arg_value, arg_name, prim_name)
    check_number(arg_name or "value", number, value, rel, prim_name)
    return number


def check_is_int(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> int:
    return _make_validator(prim_name).check_int(arg_name or "value", arg_value)


def check_equal_int(
    arg_value: object, value: int, arg_name: str | None = None, prim_name: str | None = None
) -> int:
    return check_int(arg_value, value, EQ, arg_name, prim_name)


def check_int_range(
    arg_value: object,
    lower_limit: float,
    upper_limit: float,
    rel: int,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> int:
    number = check_is_int(arg_value, arg_name, prim_name)
    check_float_range(number, lower_limit, upper_limit, rel, arg_name, prim_name)
    return number


def check_positive_int_sequence(
    sequence: Sequence[int], arg_name: str | None = None, prim_name: str | None = None
) -> Sequence[int]:
    for item in sequence:
        check_positive_int(item, arg_name, prim_name)
    return sequence


def check_non_negative_int_sequence(
    sequence: Sequence[int], arg_name: str | None = None, prim_name: str | None = None
) -> Sequence[int]:
    for item in sequence:
        check_non_negative_int(item, arg_name, prim_name)
    return sequence


def check_is_float(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> float:
    return check_is_number(arg_value, float, arg_name, prim_name)


def check_is_number(
    arg_value: Any, arg_type: type, arg_name: str | None = None, prim_name: str | None = None
) -> Any:
    check_value_type(arg_name or "value", arg_value, arg_type, prim_name)
    _make_validator(prim_name).check_number(arg_name or "value", arg_value)
    return arg_value


def check_float(
    arg_value: object,
    value: float,
    rel: int,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> float:
    number = check_is_float(arg_value, arg_name, prim_name)
    return check_number(arg_name or "value", number, value, rel, prim_name)


def check(
    arg_name: str,
    arg_value: Value,
    value_name: str,
    value: object,
    rel: int = EQ,
    prim_name: str | None = None,
    excp_cls: type[Exception] = ValueError,
) -> Value:
    symbol, compare = _COMPARISONS[rel]
    if not compare(arg_value, value):
        expected = f"{symbol} {value_name} ({value})"
        raise _make_validator(prim_name).make_error(excp_cls, arg_name, expected, arg_value)
    return arg_value


def check_string(
    arg_value: Value,
    valid_values: Sequence[str],
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> Value:
    return check(arg_name or "value", arg_value, "the options", valid_values, IN, prim_name)


def check_isinstance(arg_name: str, arg_value: Value, classes: type | tuple[type, ...]) -> Value:
    if not isinstance(arg_value, classes):
        raise _make_validator(None).make_error(ValueError, arg_name, str(classes), arg_value)
    return arg_value


def check_type_name(
    arg_name: str, arg_type: Value, valid_types: object, prim_name: str | None
) -> Value:
    """Raise TypeError unless the dtype `arg_type` is among `valid_types`."""
    options = valid_types if isinstance(valid_types, Collection) else (valid_types,)
    return check(arg_name, arg_type, "the dtypes", options, IN, prim_name, TypeError)


def check_tensor_dtype_valid(
    arg_name: str, arg_type: object, valid_dtypes: object, prim_name: str | None
) -> None:
    check_type_name(arg_name, arg_type, valid_dtypes, prim_name)


def check_subclass(
    arg_name: str,
    type_: object,
    template_types: object,
    prim_name: str | None,
    addition_error_info: str | None = None,
) -> None:
    check_type_name(arg_name, type_, template_types, prim_name)


def check_axis_in_range(axis: int, ndim: int) -> int:
    return validation.normalize_axis(axis, ndim)


def _expand_sizes(count: int, m: int | tuple[int, ...]) -> tuple[int, ...]:
    sizes = m if isinstance(m, tuple) else (m,) * count
    if len(sizes) != count or not all(isinstance(size, int) for size in sizes):
        raise TypeError(f"Expected an int or a tuple of {count} ints, but got {m!r}.")
    return sizes


once, twice, triple = (functools.partial(_expand_sizes, count) for count in (1, 2, 3))


def args_type_check(
    *type_args: type | tuple[type, ...], **type_kwargs: type | tuple[type, ...]
) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Return a decorator that checks the types of the arguments that are not None."""

    def add_check(function: Callable[..., Value]) -> Callable[..., Value]:
        signature = inspect.signature(function)
        types_by_name = dict(zip(signature.parameters, type_args, strict=False)) | type_kwargs

        @functools.wraps(function)
        def call_checked(*args: Any, **kwargs: Any) -> Value:
            arguments = dict(zip(signature.parameters, args, strict=False)) | kwargs
            for name, types in types_by_name.items():
                if arguments.get(name) is not None and not isinstance(arguments[name], types):
                    validator = _make_validator(function.__qualname__)
                    raise validator.make_error(TypeError, name, str(types), arguments[name])
            return function(*args, **kwargs)

        return call_checked

    return add_check
