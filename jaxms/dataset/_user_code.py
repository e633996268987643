"""Calling the user's sources and transforms, which may keep state."""

import contextlib
import hashlib
import pickle
import sys
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jaxms.core.runtime import tracing_lock
from jaxms.dataset import _random
from jaxms.dataset._rows import Execution, Stage, StageFunction

T = TypeVar("T")

_MAX_STATE_BYTES = 2**24
# The code of these packages is thread-safe.
_LIBRARY_NAMES = sys.stdlib_module_names | {"PIL", "cv2", "jaxms", "numpy", "scipy"}
# Keyed by id, because a source need not be hashable. An entry lives while its lock is in use.
_locks_by_id: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_registry_lock = threading.Lock()


def call_user_code(seed: int, function: Callable[..., T], *args: Any) -> T:
    """Call `function` with the seed of a row."""
    _random.reseed_worker_generators(seed)
    try:
        return _random.call_with_seed(seed, function, *args)
    except StopIteration as error:
        raise RuntimeError(
            "A dataset's source or transform raised StopIteration for one row. Only an iterator "
            "can end an epoch."
        ) from error


def make_user_stage(
    function: StageFunction, user_objects: Sequence[object], worker_count: int, uses_processes: bool
) -> Stage:
    parallel_execution = Execution.PROCESSES if uses_processes else Execution.THREADS
    execution = Execution.SERIAL if worker_count == 1 else parallel_execution
    return Stage(function, worker_count, execution, tuple(user_objects))


def make_exclusive_function(stage: Stage) -> StageFunction:
    """Return the stage's function, which no two threads may run on the same user object at once."""
    with _registry_lock:
        object_ids = sorted(set(map(id, stage.user_objects)))
        locks = [_locks_by_id.setdefault(key, threading.RLock()) for key in object_ids]

    def call_exclusively(seed: int, value: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for lock in locks:
                stack.enter_context(lock)
            with tracing_lock.run_pipeline_code():
                return stage.function(seed, value)

    return call_exclusively


def _get_global_values(function: types.FunctionType, code: types.CodeType) -> list[object]:
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    values = list(map(function.__globals__.get, code.co_names))
    return values + [_get_global_values(function, nested_code) for nested_code in nested]


def _list_code_state(code: type | types.FunctionType) -> list[object]:
    """Return the attributes of a class, or the defaults, closure and globals of a function."""
    is_library = str(code.__module__).partition(".")[0] in _LIBRARY_NAMES
    if isinstance(code, type):
        members = () if is_library else vars(code).items()
        return [
            value
            for name, value in members
            if isinstance(value, types.FunctionType)
            or not (name.startswith(("__", "_abc_")) or hasattr(type(value), "__get__"))
        ]
    state = [code.__defaults__, *(cell.cell_contents for cell in code.__closure__ or ())]
    return state if is_library else state + _get_global_values(code, code.__code__)


class _StateHasher(pickle.Pickler):
    """Hashes the values that code can reach. The pickle is never stored or loaded."""

    def __init__(self) -> None:
        self.hash, self._byte_count = hashlib.sha1(usedforsecurity=False), 0
        super().__init__(self, pickle.HIGHEST_PROTOCOL)

    def write(self, content: Any) -> None:
        content = pickle.PickleBuffer(content).raw()
        self._byte_count += content.nbytes
        if self._byte_count > _MAX_STATE_BYTES:
            raise pickle.PicklingError(f"the state exceeds {_MAX_STATE_BYTES} bytes")
        self.hash.update(content)

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        if isinstance(value, types.MethodType):
            return str, (), [value.__self__, value.__func__]
        if isinstance(value, type | types.FunctionType):
            return str, (value.__qualname__,), _list_code_state(value)
        if isinstance(value, types.ModuleType | types.BuiltinFunctionType):
            return str, (value.__name__,)
        return NotImplemented


def compute_state_digest(user_objects: Sequence[object]) -> bytes | None:
    """Return a hash of the state of `user_objects`; None if it is large or opaque, as a file is."""
    hasher = _StateHasher()
    try:
        hasher.dump(user_objects)
    except Exception:  # a `__reduce__` may raise anything
        return None
    return hasher.hash.digest()
