"""Following the references from Python objects, to find the state that a function can reach."""

import collections
import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jaxms.core.compiler import guards

CONTAINER_TYPES: tuple[Any, ...] = (dict, tuple, list, set, frozenset, collections.deque)
# Code in these packages uses only the state that it is given, and the global random generators.
_LIBRARIES = sys.stdlib_module_names | {"flax", "jax", "jaxlib", "jaxms", "numpy", "optax"}
# Bounds the search, which is breadth-first, in a program that references a large library.
_MAX_VISITED_OBJECTS = 50_000


def is_user_code(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in _LIBRARIES


@functools.lru_cache(maxsize=4096)
def _get_referenced_names(code: types.CodeType) -> tuple[str, ...]:
    """Return the global, attribute and module names in `code` and in the functions it defines."""
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return tuple(sorted(set(code.co_names).union(*map(_get_referenced_names, nested))))


def _list_function_references(function: types.FunctionType) -> list[object]:
    values = [*(function.__defaults__ or ()), function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable is not yet assigned
            values.append(cell.cell_contents)
    if is_user_code(function.__globals__.get("__name__")):
        names = _get_referenced_names(function.__code__)
        values += [
            function.__globals__.get(name, print if name == "print" else sys.modules.get(name))
            for name in names
        ]
        # For `package.module.name`. The loop also visits the values that it appends.
        visited_modules = set()
        for value in values:
            if type(value) is types.ModuleType and value not in visited_modules:
                visited_modules.add(value)
                if is_user_code(value.__name__):
                    values += map(vars(value).get, names)
    return values


def _iter_instance_references(instance: object) -> Iterator[object]:
    instance_type = type(instance)
    with contextlib.suppress(AttributeError):  # it has no instance dictionary
        yield from list(guards.get_instance_dict(instance).values())
    if is_user_code(getattr(instance_type, "__module__", "builtins")):
        yield instance_type
        for base in instance_type.__mro__:
            for member in vars(base).values() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType):
                    with contextlib.suppress(AttributeError):  # the slot is not yet assigned
                        yield member.__get__(instance)


def list_references(value: Any, enters_instance: Callable[[type], bool]) -> Iterable[object]:
    """Return the objects that code which uses `value` can reach in one step.

    A long container gives only its length. The attributes of another object are followed if
    `enters_instance` accepts its type.
    """
    value_type = type(value)
    for base in CONTAINER_TYPES:
        if issubclass(value_type, base):
            # The base type's methods, because those of a subclass may have side effects.
            if (length := base.__len__(value)) > guards.MAX_GUARDED_ITEMS:
                return (length,)
            return *base.__iter__(value), *(dict.values(value) if base is dict else ())
    if value_type is types.FunctionType:
        return _list_function_references(value)
    if value_type in (types.MethodType, types.BuiltinMethodType):
        return value.__self__, getattr(value, "__func__", None)
    if value_type is functools.partial:
        return value.func, value.args, value.keywords
    if value_type in (staticmethod, classmethod, property):
        return (value.fget if value_type is property else value.__func__,)
    if value_type is types.GeneratorType:
        frame = value.gi_frame
        if frame is None:
            return ()
        return *frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)
    if issubclass(value_type, type):
        is_user_class = is_user_code(getattr(value, "__module__", "builtins"))
        return (*vars(value).values(), *value.__bases__) if is_user_class else ()
    if issubclass(value_type, types.ModuleType) or not enters_instance(value_type):
        return ()
    return _iter_instance_references(value)


def collect_reachable(
    roots: Iterable[object], get_references: Callable[[Any], Iterable[object]]
) -> list[Any]:
    """Return `roots` and what they reach, breadth-first, with an item for each reference."""
    values, visited_ids = list(roots), set()
    for value in values:  # also visits the values that it appends
        if not issubclass(type(value), guards.SCALAR_TYPES) and id(value) not in visited_ids:
            visited_ids.add(id(value))
            values += get_references(value)
            if len(visited_ids) == _MAX_VISITED_OBJECTS:
                break
    return values
