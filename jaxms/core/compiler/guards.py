"""Guards: the assumptions that a compiled program makes about Python objects."""

import argparse
import contextlib
import dataclasses
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from flax import nnx

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.state import Slot
from jaxms.core.variables import flax_modules, flax_variables

SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes, np.generic, dtypes.Type)
# A longer container is treated as data, not configuration: only its length is guarded.
MAX_GUARDED_ITEMS = 1024
_NAMESPACE_TYPES = (nnx.Pytree, types.SimpleNamespace, argparse.Namespace)
_MISSING = object()
_observers: set[object] = set()
_observer_lock = threading.Lock()
_guarded_objects: weakref.WeakValueDictionary[int, "GuardedObject"] = weakref.WeakValueDictionary()


class _HasDict:
    pass


_get_own_dict = vars(_HasDict)["__dict__"].__get__


def get_instance_dict(owner: object) -> dict[str, Any]:
    """Return the instance dictionary without recording a read."""
    if issubclass(type(owner), _HasDict):
        return _get_own_dict(owner)
    return object.__getattribute__(owner, "__dict__")


class GuardedObject(_HasDict):
    """An object that reports its attribute writes, and within `observe_reads` its reads."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self, frame = super().__new__(cls), state.active_frame.get()
        if frame and frame.tracing_frame:
            frame.tracing_frame.guards.temporary_objects[id(self)] = self
        return self

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """The caller may read or change any attribute."""
        attributes, frame = get_instance_dict(self), state.active_frame.get()
        if frame is not None:
            for name in list(attributes):
                _record_attribute_read(frame, self, name)
        elif id(self) in _guarded_objects:
            state.revision.number += 1
        return attributes

    if TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            """Installed by `observe_reads`."""

    def __setattr__(self, name: str, value: Any) -> None:
        _record_attribute_write(self, name, value)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        _record_attribute_write(self, name, _MISSING)
        object.__delattr__(self, name)


_UNTRACKED_TYPES = (*SCALAR_TYPES, Slot, GuardedObject)


def _get_observed_attribute(owner: GuardedObject, name: str) -> Any:
    if (frame := state.active_frame.get()) is not None:
        _record_attribute_read(frame, owner, name)
    return object.__getattribute__(owner, name)


@contextlib.contextmanager
def observe_reads() -> Iterator[None]:
    """Report attribute reads to the active frame. This makes each read twenty times as slow."""
    token = object()
    _set_observer(token, True)
    try:
        yield
    finally:
        _set_observer(token, False)


def _set_observer(token: object, is_active: bool) -> None:
    with _observer_lock:
        was_observed = bool(_observers)
        _observers.add(token) if is_active else _observers.discard(token)
        if _observers and not was_observed:
            GuardedObject.__getattribute__ = _get_observed_attribute  # type: ignore[method-assign]
        elif was_observed and not _observers:
            del GuardedObject.__getattribute__


def _record_attribute_write(owner: GuardedObject, name: str, value: object) -> None:
    if frame := state.active_frame.get():
        _record_attribute_read(frame, owner, name)
    if id(owner) in _guarded_objects and get_instance_dict(owner).get(name, _MISSING) is not value:
        state.revision.number += 1


def _record_attribute_read(frame: state.Frame, owner: GuardedObject, name: str) -> None:
    if name.startswith("_pytree__"):
        return
    value, tracing_frame = get_instance_dict(owner).get(name, _MISSING), frame.tracing_frame
    is_new = tracing_frame and tracing_frame.guards.add_attribute_guard(owner, name, value)
    if value is not _MISSING:
        record_read(frame, value, f"{type(owner).__name__}.{name}" if is_new else None)


def record_read(frame: state.Frame, value: object, label: str | None) -> None:
    """Capture the Flax variables in `value`. With a `label`, also guard its containers."""
    if issubclass(type(value), _UNTRACKED_TYPES):
        return
    for item in _iter_mutable_objects(value, set(), is_root=True):
        if isinstance(item, nnx.Variable):
            flax_variables.capture_variable(frame, item)
        elif label is not None:
            frame.tracing_frame.guards.add_container_guard(item, label)


def adapt_flax_modules(value: object) -> None:
    """Make the Flax modules in `value` accept Tensors, which is a side effect of traversing it."""
    if isinstance(value, nnx.Module | nnx.Variable | list | tuple | dict):
        items = list(_iter_mutable_objects(value, set()))
        if any(isinstance(item, nnx.Variable) for item in items):
            # From now on, a frame captures such variables when a Cell's attribute is read.
            _set_observer(nnx.Variable, True)


def _iter_mutable_objects(value: Any, visited: set[int], is_root: bool = False) -> Iterator[Any]:
    """Yield the containers, NumPy arrays and Flax variables in `value`, outside GuardedObjects."""
    value_type = type(value)
    if issubclass(value_type, _UNTRACKED_TYPES) or id(value) in visited:
        return
    visited.add(id(value))
    if isinstance(value, nnx.Variable | np.ndarray):
        yield value
        return
    if isinstance(value, nnx.Module):
        flax_modules.enable_tensor_inputs(value)
    if not isinstance(value, tuple | list | set | dict):
        is_plain_object = (
            is_root and not callable(value) and not isinstance(value, jax.Array | types.ModuleType)
        )
        is_namespace = isinstance(value, _NAMESPACE_TYPES) or dataclasses.is_dataclass(value_type)
        if not (is_plain_object or is_namespace):
            return
        value = getattr(value, "__dict__", ())
    if not isinstance(value, tuple):
        yield value
    if len(value) <= MAX_GUARDED_ITEMS:
        for item in list(value.values() if isinstance(value, dict) else value):
            yield from _iter_mutable_objects(item, visited)


def is_equal(a: Any, b: Any) -> bool:
    """Compare scalars, containers and NumPy arrays by value, and other objects by identity."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(is_equal, a, b))
    if isinstance(a, dict):
        return list(a) == list(b) and all(
            is_equal(a[key], b[key]) for key in a if not str(key).startswith("_pytree__")
        )
    if isinstance(a, np.ndarray):
        return a.shape == b.shape and a.tobytes() == b.tobytes()
    return isinstance(a, (*SCALAR_TYPES, set)) and bool(a == b)


def _take_snapshot(container: Any) -> Any:
    if isinstance(container, np.ndarray):
        return container.copy()
    if len(container) > MAX_GUARDED_ITEMS:
        return len(container)
    return next(base(container) for base in (list, set, dict) if isinstance(container, base))


def _restore_snapshot(container: Any, snapshot: Any) -> None:
    if isinstance(snapshot, int):
        if isinstance(container, list):
            del container[snapshot:]
    elif isinstance(container, np.ndarray):
        container[...] = snapshot
    elif isinstance(container, list):
        container[:] = snapshot
    else:
        container.clear()
        container.update(snapshot)


class Guards:
    """The guards of one program.

    Attributes:
        temporary_objects: The GuardedObjects created during tracing, which need no guards.
        revision_checks: Predicates that can change only when the revision number does.
        per_call_checks: Predicates that are evaluated on every call.
    """

    def __init__(self) -> None:
        self.temporary_objects: dict[int, GuardedObject] = {}
        self.revision_checks: list[Callable[[], bool]] = []
        self.per_call_checks: list[Callable[[], bool]] = []
        self._attributes: dict[tuple[int, str], tuple[GuardedObject, Any]] = {}
        self._containers: dict[int, tuple[Any, Any, str]] = {}
        self._validated_revision = -1

    def add_attribute_guard(self, owner: GuardedObject, name: str, value: object) -> bool:
        """Guard an attribute's value, and return whether the guard is new."""
        if id(owner) in self.temporary_objects or (id(owner), name) in self._attributes:
            return False
        _guarded_objects[id(owner)] = owner
        self._attributes[id(owner), name] = (owner, value)
        return True

    def add_container_guard(self, container: object, label: str) -> None:
        if id(container) not in self._containers:
            self._containers[id(container)] = (container, _take_snapshot(container), label)

    def _iter_changed_attributes(self) -> Iterator[tuple[GuardedObject, str, Any]]:
        for (_, name), (owner, value) in self._attributes.items():
            if not is_equal(get_instance_dict(owner).get(name, _MISSING), value):
                yield owner, name, value

    def _iter_changed_containers(self) -> Iterator[tuple[Any, Any, str]]:
        for container, snapshot, label in self._containers.values():
            if not is_equal(_take_snapshot(container), snapshot):
                yield container, snapshot, label

    def validate_guards(self) -> bool:
        """Return whether every guard passes."""
        if self._validated_revision != state.revision.number:
            if any(self._iter_changed_attributes()):
                return False
            if not all(check() for check in self.revision_checks):
                return False
            self._validated_revision = state.revision.number
        if any(self._iter_changed_containers()):
            return False
        return all(check() for check in self.per_call_checks)

    def undo_changes(self) -> list[str]:
        """Restore the containers and attributes that tracing changed, and return their labels."""
        labels = []
        for container, snapshot, label in list(self._iter_changed_containers()):
            _restore_snapshot(container, snapshot)
            labels.append(label)
        for owner, name, value in list(self._iter_changed_attributes()):
            get_instance_dict(owner)[name] = value
            if value is _MISSING:
                del get_instance_dict(owner)[name]
            labels.append(f"{type(owner).__name__}.{name}")
        return labels
