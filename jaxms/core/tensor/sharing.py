"""A slot whose elements may be shared with views and with a NumPy array.

A JAX array is immutable, so a NumPy array cannot alias it. The array is compared with a snapshot
whenever the slot is read, for as long as other code references the array.
"""

import sys
import weakref
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxms.core import state
from jaxms.core.state import Slot
from jaxms.core.tensor import boundary, views

# The reference of one attribute, and that of the argument of `sys.getrefcount`.
_SOLE_REFERENCE_COUNT = 2


def _to_words(array: np.ndarray) -> np.ndarray:
    """Return the bits as integers, which tell 0.0 from -0.0 and make NaN equal to itself."""
    return np.ascontiguousarray(array).reshape(-1).view(f"u{min(array.itemsize, 8)}")


def _has_same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and np.array_equal(_to_words(a), _to_words(b))


class HostLink:
    """A C-contiguous NumPy array that shares a slot's elements.

    Attributes:
        snapshot: The contents of `array` when they were last passed to the slot.
        is_source: `array` was passed to `from_numpy`, so it stays linked after a write to the slot.
    """

    __slots__ = ("_exported", "array", "is_source", "snapshot")

    def __init__(self, array: np.ndarray, snapshot: np.ndarray, is_source: bool) -> None:
        self.array, self.snapshot, self.is_source = array, snapshot, is_source
        self._exported: list[weakref.ref[np.ndarray]] = []

    def export_array(self) -> np.ndarray:
        view = self.array.view()
        self._exported = [x for x in self._exported if x() is not None] + [weakref.ref(view)]
        return view

    def make_read_only(self) -> None:
        """The link ends, so a later write to an exported array must raise instead of being lost."""
        for array in (reference() for reference in self._exported):
            if array is not None:
                array.flags.writeable = False

    def is_reachable(self) -> bool:
        """Return whether other code can still write the array. A NumPy view references its base."""
        if sys.getrefcount(self.array) > _SOLE_REFERENCE_COUNT:
            return True
        return self.array.base is not None and not (
            isinstance(self.array.base, np.ndarray)
            and self.array.base.flags.owndata
            and sys.getrefcount(self.array.base) <= _SOLE_REFERENCE_COUNT
        )

    def take_changes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the mask of the elements that differ from the snapshot, and the new contents."""
        is_changed = _to_words(self.array) != _to_words(self.snapshot)
        if not is_changed.any():
            return None
        self.snapshot = self.array.copy()
        return is_changed.reshape(*self.array.shape, -1).any(-1), self.snapshot


class SharingSlot(Slot):
    """The reads and writes of a Tensor, which keep it consistent with whatever shares it."""

    _view: views.View | None = None
    # Transforms substitute its value, so its views always read through it.
    _is_variable = False

    def _read(self) -> Any:
        if self._host_link is not None:
            self._pull_host_writes()
        if self._view is not None:
            return self._view.read(self)
        frame = state.active_frame.get()
        return self._read_stored() if frame is None else frame.read(self)

    def _read_untracked(self) -> Any:
        if self._view is not None or state.active_frame.get() is None:
            return self._value
        return Slot._read(self)

    def _write(self, value: Any) -> None:
        """Write in place. A value of another shape or dtype cannot be shared."""
        if self._view is not None or self._view_group is not None or self._host_link is not None:
            is_unobserved = self._view is not None and self._view.is_unobserved()
            if is_unobserved or not state.has_same_type(self._value, value):
                self._rebind(value)
                return
            self._prepare_write()
            if self._view is not None:
                self._view.write(value)
                return
        super()._write(value)
        link = self._host_link
        is_concrete = link and state.active_frame.get() is None and state.is_eager()
        if is_concrete and link.array.flags.writeable:
            link.array[...] = link.snapshot = self._get_concrete_value()

    def _rebind(self, value: Any) -> None:
        """Write as if to new memory, so that nothing that shared the old value changes."""
        if group := self._view_group and self._view_group():
            group.release_root(self)
        self._view = self._host_link = None
        if self._view_group is not None and not state.has_same_type(self._value, value):
            self._view_group = None
        self._write(value)

    def _set_leaf(self, value: Any) -> None:
        """Take a value from NNX, which updates a view and its root as unrelated leaves."""
        if self._view is None:
            self._write(value)
        else:
            self._rebind(value)

    def _prepare_write(self) -> None:
        self._track_views()
        if self._host_link is not None:
            self._pull_host_writes()
        if self._host_link is not None and not self._host_link.is_source:
            self._host_link.make_read_only()
            self._host_link = None

    def _track_views(self) -> None:
        if group := self._view_group and self._view_group():
            group.track_root()
        else:
            self._view_group = None

    def _pull_host_writes(self) -> None:
        """Copy the elements that were written in the linked array."""
        link = self._host_link
        if link is None:
            return
        is_reachable, changes = link.is_reachable(), link.take_changes()
        if not is_reachable:
            self._host_link = None
        if changes is not None:
            # As in MindSpore, the array of a view does not reach the root.
            old = self._value if self._view is None else self._view.read(self)
            is_changed, new = map(boundary.to_value, changes)
            self._view = None
            self._store(views.call_outside_trace(jnp.where, is_changed, new, old))

    def _link_array(self, array: np.ndarray, snapshot: np.ndarray, is_source: bool) -> HostLink:
        self._track_views()
        self._host_link = HostLink(array, snapshot, is_source)
        return self._host_link

    def _share_source_array(self, array: object) -> None:
        """Link the array from which the slot was just created."""
        if isinstance(array, np.ndarray) and array.flags.c_contiguous and array.dtype.isnative:
            self._link_array(np.asarray(array).view(), np.array(array), is_source=True)

    def _get_shared_array(self) -> np.ndarray:
        """Return a writable array of the current value, linked to the slot."""
        value = self._get_concrete_value()
        link = self._host_link
        if link is not None and link.array.flags.writeable:
            if _has_same_bits(link.snapshot, value):
                return link.export_array()
            if link.is_source:
                link.array[...] = link.snapshot = value
                return link.export_array()
        return self._link_array(value.copy(), value, is_source=False).export_array()


def prepare_direct_access(read_slots: Iterable[Any], written_slots: Iterable[Any]) -> None:
    """Call this before a compiled program reads and writes the stored values of slots."""
    for slot in read_slots:
        if slot._host_link is not None:
            slot._pull_host_writes()
    for slot in written_slots:
        if slot._host_link is not None or slot._view_group is not None:
            slot._prepare_write()
