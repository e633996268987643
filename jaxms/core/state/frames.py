"""Slots, and the frames that overlay them during a transform.

MindSpore code closes over its state, and JAX transforms need pure functions. Everything mutable
(a Tensor, a Parameter, the random stream) is therefore a `Slot`, and each jaxms transform runs its
function in a `Frame`. The frame serves reads of the slots created before it and buffers writes to
them. `compiler.functionalize` returns those writes as results and commits them outside.
"""

import contextlib
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, MutableMapping
from contextvars import ContextVar
from typing import Any, Self

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.extend.core import get_opaque_trace_state

from jaxms.core.runtime.compilation import NO_TRACE
from jaxms.core.tape import Deferred, get_tape, record_function, to_jax

active_frame: ContextVar["Frame | None"] = ContextVar("jaxms_frame", default=None)
creation_counter = itertools.count()
"""Orders slots and frames by creation time."""
donation_lock = threading.RLock()
"""Held from the decision to donate a slot's buffer until the slot has its new value."""
host_read_hooks: list[Callable[[], None]] = []
"""Called before a value is returned to the host."""
_64_BIT_DTYPES = frozenset(map(np.dtype, ("int64", "uint64", "float64", "complex128")))


class _Revision:
    """Counts the changes that may invalidate compiled programs, so that calls can skip guards."""

    number = 0


revision = _Revision()


class CapturedWriteError(RuntimeError):
    """State was written inside a JAX or Flax transform that it was not passed to."""


class Slot:
    """A mutable reference to one array."""

    # Any leaf that a pytree function substitutes for the array can be stored here.
    _value: Any
    _creation_index: int
    # The JAX trace in which the slot may be written; None allows any trace.
    _trace: object = None
    # Only a compiled program references the array, so the next program may donate its buffer.
    _is_donatable = False
    _is_optimizer_state = False
    # Not None if views or a NumPy array share the value. See `core.tensor.sharing`.
    _view_group: Any = None
    _host_link: Any = None

    @property
    def array(self) -> jax.Array:
        """The current value as a `jax.Array`. If it is deferred, the tape runs now."""
        value = self._read()
        return to_jax(value) if type(value) is Deferred else value

    def _read(self) -> Any:
        """Return the current value, which may be Deferred."""
        frame = active_frame.get()
        return self._read_stored() if frame is None else frame.read(self)

    def _read_stored(self) -> Any:
        if not self._is_donatable:
            return self._value
        with donation_lock:
            self._is_donatable = False
            return self._value

    def _read_untracked(self) -> Any:
        """Return the current value to a caller that reads only its type, so it stays donatable."""
        return self._value if active_frame.get() is None else self._read()

    def _get_concrete_value(self) -> np.ndarray:
        """Return the current value in NumPy. Raises JAX's error if the value is abstract."""
        value = self._read()
        value = value.get_array() if type(value) is Deferred else value
        frame = active_frame.get()
        if isinstance(value, jax.core.Tracer):
            tracing_frame = frame and frame.tracing_frame
            concrete = tracing_frame.specialize_on_value(value) if tracing_frame else None
            concrete = value.to_concrete_value() if concrete is None else concrete
            value = value if concrete is None else concrete
        elif not (getattr(value, "is_fully_addressable", True) or value.is_fully_replicated):
            # Other processes own some of the shards, and must all make this call too.
            with enable_x64():
                value = multihost_utils.process_allgather(value, tiled=True)
        for hook in host_read_hooks:
            hook()
        return np.asarray(value)

    def _write(self, value: jax.Array) -> None:
        frame = active_frame.get()
        is_overlaid = frame is not None and self._creation_index < frame.creation_index
        owning_trace = frame.trace if frame and is_overlaid else self._trace
        if owning_trace is not None and owning_trace != get_opaque_trace_state():
            raise CapturedWriteError(
                f"{self._get_description()} is written inside a JAX or Flax transform that "
                "closes over it, so the new value would be lost. Pass the Cell to the transform "
                "as an argument, or use jaxms.jit and jaxms.grad, which track closed-over state."
            )
        if frame and is_overlaid:
            frame.write(self, value)
        else:
            self._store(value)

    def _store(self, value: jax.Array) -> None:
        """Replace the value, bypassing all frames."""
        old = self._value
        if type(value) is Deferred:
            value.tape.mark_replaced(old, value)
        is_same_aval = getattr(old, "aval", None) is getattr(value, "aval", self)
        if not (is_same_aval or has_same_type(old, value)):
            revision.number += 1
        self._value, self._is_donatable = value, False

    def _is_writable(self) -> bool:
        """Return whether every enclosing transform would propagate a write."""
        frame, trace = active_frame.get(), get_opaque_trace_state()
        while frame is not None and self._creation_index < frame.creation_index:
            if frame.trace != trace or self in frame.discarded_slots:
                return frame.trace == trace
            trace = frame.outer_trace
            frame = frame.parent
        return self._trace is None or self._trace == trace

    def _get_description(self) -> str:
        return f"A {type(self).__name__}"

    def _swap_in(self, value: jax.Array) -> object:
        """Put `value` into storage that other code accesses directly; return the saved state."""
        raise NotImplementedError

    def _swap_out(self, saved_state: object) -> None:
        """Restore the state that `_swap_in` returned."""
        raise NotImplementedError


def has_same_type(a: object, b: object) -> bool:
    """Return whether `a` and `b` have the same shape and dtype."""
    return all(getattr(a, key, None) == getattr(b, key, None) for key in ("shape", "dtype"))


class _AllSlots:
    def __contains__(self, slot: object) -> bool:
        return True


ALL_SLOTS = _AllSlots()
_top_level_call_records: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class Frame:
    """An overlay on the slots. Construct it outside a JAX transform, and enter it inside.

    Args:
        discarded_slots: Slots whose writes are dropped when the frame exits.
        shares_call_records: Use the call records of the enclosing scope instead of new ones.
    """

    returns_new_slots = False
    """The transform returns a write to any slot as it is, even to one that it has never read."""

    def __init__(
        self, discarded_slots: Container[Slot] = (), *, shares_call_records: bool = False
    ) -> None:
        self.parent = parent = active_frame.get()
        self.outer_trace = get_opaque_trace_state()
        self.discarded_slots = discarded_slots
        # Values in this frame are concrete, or tracers that have a concrete value.
        self.is_eager: bool = is_eager()
        # The innermost `compiler.TracingFrame`, a subclass defined in a higher layer, or None.
        self.tracing_frame: Any = parent and parent.tracing_frame
        self.created_tensors: list[weakref.ref[Slot]] | None = (
            parent.created_tensors if parent else None
        )
        self.needs_x64 = False
        self.values: dict[Slot, jax.Array] = {}
        self.writes: dict[Slot, jax.Array] = {}
        self.swapped_slots: dict[Slot, tuple[object, jax.Array]] = {}
        self.call_records = get_call_records() if shares_call_records else {}

    def __enter__(self) -> Self:
        self.creation_index = next(creation_counter)
        self.trace = get_opaque_trace_state()
        self._token = active_frame.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        active_frame.reset(self._token)
        for slot, (saved_state, initial_value) in self.swapped_slots.items():
            if slot._value is not initial_value:
                self.writes[slot] = slot._value
            slot._swap_out(saved_state)
        self.writes = {
            slot: value for slot, value in self.writes.items() if slot not in self.discarded_slots
        }
        if self.needs_x64 and self.parent:
            self.parent.needs_x64 = True

    def override(self, values: Mapping[Slot, jax.Array]) -> None:
        """Make the slots read as `values` in this frame."""
        self.values.update(values)
        for slot in values:
            if type(slot)._swap_in is not Slot._swap_in:
                self.swap_in(slot)

    def read(self, slot: Slot) -> jax.Array:
        if slot._creation_index > self.creation_index or slot in self.swapped_slots:
            return slot._value
        return self.values[slot] if slot in self.values else self.read_through(slot)

    def read_through(self, slot: Slot) -> jax.Array:
        """Read a slot for which this frame has no value."""
        if self.parent is not None:
            return self.parent.read(slot)
        return slot._read_stored()

    def write(self, slot: Slot, value: jax.Array) -> None:
        if slot in self.swapped_slots:
            slot._value = value
        else:
            self.values[slot] = self.writes[slot] = value

    def has_swapped_in(self, slot: Slot) -> bool:
        """Return whether this frame or an enclosing one has swapped its value into `slot`."""
        return slot in self.swapped_slots or bool(self.parent and self.parent.has_swapped_in(slot))

    def swap_in(self, slot: Slot) -> None:
        """Put this frame's value into a slot whose reads and writes cannot be intercepted."""
        if slot not in self.swapped_slots:
            value = self.read(slot)
            self.swapped_slots[slot] = (slot._swap_in(value), value)


def commit_writes(slots: Iterable[Slot], values: Iterable[jax.Array]) -> None:
    """Apply a frame's writes in the enclosing scope."""
    for slot, value in zip(slots, values, strict=True):
        slot._write(value)


def is_eager() -> bool:
    """Return whether neither a compiler nor a transform from outside jaxms is tracing."""
    frame = active_frame.get()
    if frame is None:
        return get_opaque_trace_state() == NO_TRACE
    return frame.is_eager and get_opaque_trace_state() == frame.trace


def get_call_records() -> MutableMapping[Any, Any]:
    """Return the mapping through which a call passes data to a later call in the same trace."""
    frame = active_frame.get()
    if frame is None:
        return _top_level_call_records if is_eager() else {}
    return frame.call_records if get_opaque_trace_state() == frame.trace else {}


def enable_x64(enabled: bool = True) -> contextlib.AbstractContextManager[object]:
    """Enter JAX's x64 mode if `enabled`. Enclosing transforms then use it in later passes too."""
    if not enabled:
        return contextlib.nullcontext()
    if frame := active_frame.get():
        frame.needs_x64 = True
    return jax.enable_x64(True)


@contextlib.contextmanager
def exit_trace() -> Iterator[None]:
    """Run the block eagerly, outside all frames and JAX traces."""
    token = active_frame.set(None)
    try:
        with jax.core.eval_context():
            yield
    finally:
        active_frame.reset(token)


def make_permanent(slot: Slot) -> None:
    """Treat a concrete slot that was created during a transform as older than every frame."""
    slot._creation_index, slot._trace = -1, NO_TRACE


def defer_call(
    function: Callable[..., Any], *operands: Any, static: tuple[Any, ...] = (), force: bool = False
) -> Any:
    """Return `function(*static, *operands)`, recorded on the tape if operations are deferred.

    `function` is pure and has a stable identity. It runs in 64-bit mode if an argument needs that.
    With `force`, it is always recorded.
    """
    dtypes = (
        x if isinstance(x, np.dtype) else getattr(x, "dtype", None) for x in (*operands, *static)
    )
    tape, needs_x64 = get_tape(), not _64_BIT_DTYPES.isdisjoint(dtypes)
    if force or tape.should_defer(operands):
        make_function = functools.partial(functools.partial, function, *static)
        return record_function(tape, function, static, operands, needs_x64, make_function)
    with enable_x64(needs_x64):
        return function(*static, *map(to_jax, operands))


@contextlib.contextmanager
def commit_writes_if(predicate: Callable[[Any], Any]) -> Iterator[None]:
    """Commit each write of the block only if `predicate(new_value)`, which may be traced."""
    with Frame(shares_call_records=True) as frame:
        yield
    for slot, value in frame.writes.items():
        slot._write(defer_call(jax.lax.select, predicate(value), value, slot._read()))
