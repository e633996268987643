"""Views: Tensors that share the elements of a root Tensor.

A view is an ordinary Tensor with its own value, and a `View` record that maps it to its root.
Until the root can change, the value is read as it is and the root is referenced weakly, so the
tape computes nothing for it. After that, a read gathers from the root and a write scatters to it.
"""

import functools
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import EllipsisType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms.core import state
from jaxms.core.state import Slot
from jaxms.core.tape import Deferred, get_tape
from jaxms.core.tensor import indexing, layouts
from jaxms.core.tensor.boundary import apply_operation, to_static_argument, to_value
from jaxms.core.tensor.layouts import Layout
from jaxms.core.tensor.storage import wrap_array
from jaxms.typing import Shape

Output = TypeVar("Output")

_BASIC_INDEX_TYPES = (int, slice, type(None), EllipsisType)

is_sharing_restricted = ContextVar("jaxms_is_sharing_restricted", default=False)
"""Only indexing gives a view, and an assignment by index is not seen by earlier views."""


def call_with_restricted_sharing(
    function: Callable[..., Output], /, *args: Any, **kwargs: Any
) -> Output:
    """Call `function` with the sharing that MindSpore has in a graph and under a gradient."""
    token = is_sharing_restricted.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        is_sharing_restricted.reset(token)


def is_jax_tracer(value: object) -> bool:
    return type(value) is not Deferred and isinstance(value, jax.core.Tracer)


def call_outside_trace(function: Callable[..., Any], *operands: Any, static: tuple = ()) -> Any:
    """As `defer_call`, but the result belongs to a JAX trace only if an operand does."""
    is_outside = not (get_tape().is_current_trace() or any(map(is_jax_tracer, operands)))
    return state.defer_call(function, *operands, static=static, force=is_outside)


def _make_zeros(dtype: np.dtype, shape: Shape) -> jax.Array:
    return jnp.zeros(shape, dtype)


def _scatter(root: Any, layout: Layout, update: Any, call: Callable[..., Any]) -> Any:
    static = (layouts.get_index_dtype(root.shape), layout.strides)
    return call(layouts.scatter_elements, root, layout.offset, update, static=static)


class ViewGroup:
    """The views of one root. They reference the group strongly, and the root does so weakly.

    Attributes:
        root: The root, once its value may differ from that of the views. None before that.
        members: The views that were created while `root` was None.
    """

    __slots__ = (
        "__weakref__",
        "_member_limit",
        "_released_root",
        "_retained_root",
        "_root_reference",
        "creation_index",
        "layout",
        "members",
        "root",
    )

    def __init__(self, root: Any, value: Any) -> None:
        self.creation_index = next(state.creation_counter)
        self.layout = layouts.make_contiguous_layout(value.shape)
        self.members: list[weakref.ref[View]] = []
        self._member_limit = 16
        self.root = root if root._is_variable or root._host_link else None
        self._root_reference: weakref.ref[Any] | None = weakref.ref(root)
        self._released_root: weakref.ref[Any] | None = None
        # A root cannot be rebuilt in the JAX trace that it belongs to, and JAX prunes it anyway.
        self._retained_root = root if is_jax_tracer(value) else None
        root._view_group = weakref.ref(self)

    def add_member(self, view: "View") -> None:
        self.members.append(weakref.ref(view))
        if len(self.members) > self._member_limit:
            self.members = [member for member in self.members if member() is not None]
            self._member_limit = 2 * len(self.members) + 16

    def get_members(self) -> list["View"]:
        return [view for member in self.members if (view := member()) is not None]

    def has_root(self) -> bool:
        """Return whether the root is alive."""
        reference = self._root_reference
        return self.root is not None or (reference is not None and reference() is not None)

    def track_root(self) -> Any:
        """Make the views read through the root, and return it. A freed root is rebuilt."""
        if self.root is None:
            root = self._root_reference() if self._root_reference else None
            self.set_root(self._rebuild_root() if root is None else root)
        return self.root

    def set_root(self, root: Any) -> None:
        self.root, self._retained_root, self.members = root, None, []
        root._view_group = weakref.ref(self)

    def _rebuild_root(self) -> Any:
        """The elements that no view covers are zero, and cannot be read."""
        views = self.get_members()
        # A view that was made in a JAX trace is derived from one that was made outside it.
        views = [view for view in views if not is_jax_tracer(view.value)] or views
        value = call_outside_trace(_make_zeros, static=(views[0].value.dtype, self.layout.shape))
        for view in views:
            value = _scatter(value, view.layout, view.value, call_outside_trace)
        root = wrap_array(value)
        root._creation_index = self.creation_index
        return root

    def release_root(self, root: Any) -> None:
        """Leave the views with the current value of `root`, which no longer shares with them."""
        frame = state.active_frame.get()
        if frame and not frame.is_eager and self.creation_index < frame.creation_index:
            return  # the views outlive the trace, so they cannot keep one of its values
        root._view_group = None
        self._released_root = self._released_root or weakref.ref(root)
        if self.root is not None:
            self.set_root(wrap_array(root._read()))
        elif self._retained_root is not None:
            self._retained_root = wrap_array(root._read())
            self._root_reference = weakref.ref(self._retained_root)
        else:
            self._root_reference = None

    def get_released_root(self) -> Any:
        """Return the original root if it was released, is alive and has kept its shape."""
        root = None if self._released_root is None else self._released_root()
        return root if root is not None and root.shape == self.layout.shape else None


class View:
    """The relation of one Tensor to its root.

    Attributes:
        value: The Tensor's value at its creation.
        source: The root's value at that time, if the group tracked the root then.
        is_item: It was made by indexing, so every assignment by index to it reaches its base.
    """

    __slots__ = ("__weakref__", "group", "is_item", "layout", "source", "value")

    def __init__(self, group: ViewGroup, layout: Layout, value: Any, is_item: bool = False) -> None:
        self.group, self.layout, self.value, self.is_item = group, layout, value, is_item
        self.source: weakref.ref[Any] | None = None
        if group.root is None:
            group.add_member(self)
        else:
            self.source = weakref.ref(group.root._read())

    def read(self, tensor: Any) -> Any:
        """Return the current value of `tensor`, which is the Tensor that owns this record."""
        group, frame = self.group, state.active_frame.get()
        root, tracing_frame = group.root, frame and frame.tracing_frame
        if tracing_frame and tensor._creation_index < tracing_frame.creation_index:
            tracing_frame.guards.per_call_checks.append(lambda: self._is_unchanged(tensor, root))
        if root is None:
            return tensor._read_stored() if frame is None else frame.read(tensor)
        root_value = root._read()
        if self.source is not None and self.source() is root_value:
            return self.value
        if frame and root._is_variable and _precedes_frames(tensor, frame):
            # The view was not made in the differentiated function, for which it is a constant.
            root_value = state.defer_call(jax.lax.stop_gradient, root_value)
        offset, shape, strides = self.layout
        static = (layouts.get_index_dtype(root_value.shape), shape, strides)
        return state.defer_call(layouts.gather_elements, root_value, offset, static=static)

    def _is_unchanged(self, tensor: Any, root: Any) -> bool:
        """Return whether `tensor` is still read through `root`, or directly if that is None."""
        tensor._pull_host_writes()
        return tensor._view is self and self.group.root is root

    def is_unobserved(self) -> bool:
        """Return whether a write to the view can change no other element that can be read."""
        group = self.group
        if group.has_root() or group.get_released_root() is not None:
            return False
        return len(group.get_members()) == 1 and not layouts.has_overlap(self.layout)

    def write(self, value: Any, layout: Layout | None = None) -> None:
        """Write `value` to the root in `layout`, which defaults to that of the view."""
        _write_elements(self.group.track_root(), layout or self.layout, value)

    def write_item(self, tensor: Any, index: tuple[Any, ...], update: Any) -> None:
        """Write `update` at `index` of `tensor`, which is the Tensor that owns this record."""
        if is_basic_index(index):
            region = indexing.read_item(tensor._read(), index)
            region = indexing.write_item(region, (...,), update)
            self.write(region, layouts.index_layout(self.layout, index))
        else:
            self.write(indexing.write_item(tensor._read(), index, update))
        base = self.group.get_released_root()
        if self.is_item and base is not None:
            _write_elements(base, self.layout, to_value(tensor, base.dtype))


def _write_elements(root: Any, layout: Layout, value: Any) -> None:
    root._write(_scatter(root._read(), layout, value, state.defer_call))


def is_basic_index(index: tuple[Any, ...]) -> bool:
    """Return whether `index` has only ints, slices, None and Ellipsis."""
    return all(isinstance(x, _BASIC_INDEX_TYPES) and not isinstance(x, bool) for x in index)


def _precedes_frames(tensor: Slot, frame: state.Frame) -> bool:
    while frame.parent is not None:
        frame = frame.parent
    return tensor._creation_index < frame.creation_index


def _get_group_and_layout(base: Any, result_value: Any) -> tuple[ViewGroup, Layout] | None:
    """Return None if the operation has cast `base`, as it does under `Cell.to_float`."""
    view, value = base._view, base._value
    if value.dtype != result_value.dtype:
        return None
    if view is not None:
        return view.group, view.layout
    if state.active_frame.get() is not None:
        value = base._read()
    group = (base._view_group and base._view_group()) or ViewGroup(base, value)
    return group, group.layout


def link_item(result: Any, base: Any, index: tuple[Any, ...]) -> None:
    """Make `result`, which is `base[index]` for a basic `index`, a view."""
    if origin := _get_group_and_layout(base, result._value):
        layout = layouts.index_layout(origin[1], index)
        result._view = View(origin[0], layout, result._value, is_item=True)


_cache = functools.lru_cache(4096)
_reshape_layout = _cache(layouts.reshape_layout)
# For each operation, the function that derives its layout, and whether that takes its arguments.
_LAYOUT_RULES: dict[Any, tuple[Callable[..., Layout | None], bool]] = {
    **dict.fromkeys((F.reshape, F.flatten, F.squeeze, F.expand_dims), (_reshape_layout, False)),
    F.broadcast_to: (_cache(layouts.broadcast_layout), False),
    F.transpose: (_cache(layouts.transpose_layout), True),
    F.swapaxes: (_cache(layouts.swap_layout_axes), True),
    F.diagonal: (layouts.select_diagonal, True),
    F.slice: (layouts.select_block, True),
}


def apply_view(operation: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `apply_operation`, for an operation whose result is a view of `x`."""
    result = apply_operation(operation, x, *args, **kwargs)
    if isinstance(x, Slot) and not is_sharing_restricted.get():
        value = result._value
        if origin := _get_group_and_layout(x, value):
            derive_layout, takes_arguments = _LAYOUT_RULES[operation]
            arguments = to_static_argument(args) if takes_arguments else ()
            if layout := derive_layout(origin[1], value.shape, *arguments):
                result._view = View(origin[0], layout, value)
    return result


def apply_split(operation: Any, x: Any, /, *args: Any) -> Any:
    """As `apply_operation`, for an operation whose results are consecutive views along an axis."""
    parts = apply_operation(operation, x, *args)
    if not (parts and isinstance(x, Slot)) or is_sharing_restricted.get():
        return parts
    if origin := _get_group_and_layout(x, parts[0]._value):
        axis = to_static_argument(args[operation.spec.parameters.index("axis") - 1])
        shapes = [part._value.shape for part in parts]
        for part, layout in zip(parts, layouts.split_layout(origin[1], shapes, axis), strict=True):
            part._view = View(origin[0], layout, part._value)
    return parts
