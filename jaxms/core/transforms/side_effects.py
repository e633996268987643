"""Detecting that a call changes Python state, which an on-device loop would not repeat."""

import logging
import pickle
import random
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from flax import nnx

from jaxms.core.compiler import references

_SCALAR_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})
_GENERATOR_TYPES = (random.Random, np.random.Generator, np.random.RandomState)
# Only the identity of a larger array is compared.
_MAX_ARRAY_BYTES = 2**20


def _holds_user_state(value_type: type) -> bool:
    is_namespace = issubclass(value_type, nnx.Module | types.SimpleNamespace)
    return is_namespace or references.is_user_code(value_type.__module__)


def _list_references(value: Any) -> Iterable[object]:
    """Return the objects and the data that code which uses `value` can read or replace."""
    value_type = type(value)
    if value is print or issubclass(value_type, Iterator | logging.Logger | random.SystemRandom):
        return (object(),)  # differs in each snapshot, because this state is not comparable
    if issubclass(value_type, _GENERATOR_TYPES):
        return (pickle.dumps(value),)
    if value_type is np.ndarray:
        return (value.tobytes(),) if value.nbytes <= _MAX_ARRAY_BYTES else ()
    if value_type is types.FunctionType and value.__name__ == "__init__":
        return ()  # a constructor often prints, and the loop's body does not call it
    return references.list_references(value, _holds_user_state)


class PythonSnapshot:
    """The global random generators, and the Python state that is reachable from `roots`.

    That includes closures, named globals, attributes and containers, but not Tensors' values.
    """

    def __init__(self, *roots: object) -> None:
        self._roots = roots
        self._values = self._collect_values()

    def _collect_values(self) -> list[Any]:
        numpy_state: Any = np.random.get_state()
        roots = [hash(random.getstate()), pickle.dumps(numpy_state), *self._roots]
        return references.collect_reachable(roots, _list_references)

    def has_changed(self) -> bool:
        values = self._collect_values()
        return len(values) != len(self._values) or not all(map(is_same, values, self._values))


def is_same(a: object, b: object) -> bool:
    """Compare Python scalars by type and value, and other objects by identity."""
    if a is b or type(a) is not type(b):
        return a is b
    return repr(a) == repr(b) if type(a) is float else type(a) in _SCALAR_TYPES and a == b
