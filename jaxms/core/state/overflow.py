"""The overflow register that the float-status operators read.

Results are checked only while a status Tensor is alive, so other programs have no overhead.
"""

import contextlib
import functools
import weakref
from collections.abc import Iterator

import jax
import jax.numpy as jnp

from jaxms.core.state import frames
from jaxms.core.state.frames import Slot
from jaxms.typing import PyTree

status_tensors: dict[int, weakref.ref[Slot]] = {}
"""The live status Tensors, by id."""

# These operators produce infinities intentionally, as in an attention mask.
_EXEMPT_OPERATORS = frozenset({"Fill", "Select"})


class _OverflowRegister(Slot):
    def _get_description(self) -> str:
        return "The overflow register"


@functools.cache
def get_register() -> Slot:
    """Return the slot of one boolean that records whether any result was not finite."""
    slot = _OverflowRegister()
    with frames.exit_trace():
        slot._value = jnp.zeros((), bool)
    frames.make_permanent(slot)
    return slot


def track_status_tensor(status: Slot) -> None:
    """Check results for overflow for as long as `status` is alive."""
    if not status_tensors:
        clear_register()
    key = id(status)
    status_tensors.setdefault(key, weakref.ref(status, lambda _: status_tensors.pop(key, None)))


def clear_register() -> None:
    get_register()._write(jnp.zeros((), bool))


@jax.jit
def _are_all_finite(*arrays: jax.Array) -> jax.Array:
    floats = [x for x in arrays if jnp.issubdtype(x.dtype, jnp.inexact)]
    return jnp.all(jnp.array([jnp.isfinite(x).all() for x in floats], bool))


def are_all_finite(arrays: PyTree) -> jax.Array:
    return frames.defer_call(_are_all_finite, *jax.tree.leaves(arrays))


def _update_register(register: jax.Array, *arrays: jax.Array) -> jax.Array:
    return register | ~_are_all_finite(*arrays)


def record_overflow(operator_name: str, results: PyTree) -> None:
    """Set the register if `results` contains an infinity or a NaN."""
    slot = get_register()
    if operator_name not in _EXEMPT_OPERATORS and slot._is_writable():
        slot._write(frames.defer_call(_update_register, slot._read(), *jax.tree.leaves(results)))


@contextlib.contextmanager
def scope_status_tensors() -> Iterator[None]:
    """On exit, stop tracking the status Tensors created in the block, even if they are alive."""
    start_index = next(frames.creation_counter)
    try:
        yield
    finally:
        for key, reference in list(status_tensors.items()):
            if getattr(reference(), "_creation_index", 0) > start_index:
                del status_tensors[key]
