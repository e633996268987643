"""Range checks of indices whose values are not known when the operation is called.

The program computes whether an index is out of range, and the host raises when it reads any
Tensor afterwards, or at a later step if it reads none.
"""

import collections
import functools
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxms import validation
from jaxms.core.runtime.compilation import NO_TRACE
from jaxms.core.state import frames
from jaxms.core.tape import Deferred, get_tape


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.pending: collections.deque[tuple[str, Any]] = collections.deque()


_state = _ThreadState()


class RangeCheck(frames.Slot):
    """A slot that a traced function writes once: whether a value is invalid, and that value."""

    _value, _creation_index = np.zeros(2, np.int32), -1

    def __init__(self, requirement: str) -> None:
        self._requirement = requirement

    def _read(self) -> np.ndarray:
        """Return the result of a passed check, so that the slot is never a program's input."""
        return RangeCheck._value

    def _store(self, value: jax.Array) -> None:
        _state.pending.append((self._requirement, value))


def _find_invalid(low: Any, high: Any, ignore_index: int | None, x: jax.Array) -> jax.Array:
    limits = np.iinfo(np.int32)
    if x.dtype.itemsize > 4 or x.dtype == np.uint32:
        x = jnp.clip(x, limits.min if x.dtype.kind == "i" else 0, np.array(limits.max, x.dtype))
    x = x.astype(jnp.int32)
    is_invalid = (x < np.int32(low)) | (x >= np.int32(high))
    if ignore_index is not None:
        is_invalid &= x != ignore_index
    largest = jnp.max(x, where=is_invalid, initial=limits.min)
    return jnp.stack([is_invalid.any().astype(jnp.int32), largest])


def _check_traced_index(requirement: str, x: Any, *bounds: Any) -> Any:
    """Schedule the check of a tracer. If it has a value already, return that for the caller."""
    if type(x) is Deferred and x.source is not None and type(x.source) is not Deferred:
        return x.get_array()
    check = RangeCheck(requirement)
    if get_tape().should_defer((x,)):
        check._store(frames.defer_call(_find_invalid, x, static=bounds))
    elif _reaches_program_outputs() and check._is_writable():
        check._write(frames.defer_call(_find_invalid, x, static=bounds))
    return None


def _reaches_program_outputs() -> bool:
    """A mapped function cannot return a new slot as it is."""
    frame = frames.active_frame.get()
    while frame is not None and frame is not frame.tracing_frame:
        if frame.trace != frame.outer_trace and not frame.returns_new_slots:
            return False
        if frame.parent is None:
            return frame.outer_trace == NO_TRACE
        frame = frame.parent
    return frame is not None


check_traced_indices = functools.partial(validation.handle_traced_indices, _check_traced_index)
"""Call a function that checks indices, with the checks of tracers scheduled."""


def raise_for_failed_checks(wait: bool) -> None:
    """Raise for a check that has run and failed. With `wait`, running programs finish first."""
    pending = _state.pending
    while pending:
        requirement, result = pending[0]
        if type(result) is Deferred:
            if result.source is None:
                return
            result = result.source
        if not (wait or isinstance(result, BaseException) or result.is_ready()):
            return
        pending.popleft()
        if not isinstance(result, BaseException) and (values := np.asarray(result))[0]:
            pending.clear()
            raise validation.OutOfRangeError(f"{requirement}, but got {values[1]}.")


frames.host_read_hooks.append(functools.partial(raise_for_failed_checks, wait=True))
