"""Reading and writing a Tensor's value by a NumPy-style index."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxms.core import state
from jaxms.core.state import Slot, range_checks
from jaxms.core.tape import Deferred, get_tape
from jaxms.core.tensor import boundary
from jaxms.functional import indexing

_OPERAND = object()


def convert_index(key: Any) -> tuple[Any, ...]:
    """Return the components of `key`, with values in place of Tensors and lists."""

    def convert_component(component: Any) -> Any:
        if isinstance(component, slice):
            bounds = (component.start, component.stop, component.step)
            return slice(*boundary.to_static_argument(bounds))
        if isinstance(component, list | tuple):
            return boundary.to_value(component, None if len(component) else np.int32)
        if isinstance(component, Slot | np.ndarray):
            return boundary.to_value(component)
        return component.item() if isinstance(component, np.generic) else component

    return tuple(map(convert_component, key if isinstance(key, tuple) else (key,)))


def read_item(x: Any, index: tuple[Any, ...]) -> Any:
    if _has_mask(index) and _can_use_host(x, *index):
        values, host_index = _copy_to_host(x, index)
        return boundary.to_value(values[host_index])
    return _call_with_index(indexing.get_item, x, _expand_masks(x, index))


def write_item(x: Any, index: tuple[Any, ...], update: Any) -> Any:
    """Return `x` with `update` at `index`."""
    # A single mask with a single value is a selection, whose shape is known.
    if _has_mask(index) and not len(index) == update.size == 1:
        if _can_use_host(x, update, *index):
            values, host_index = _copy_to_host(x, index)
            values = values.copy()
            values[host_index] = np.asarray(update)
            return boundary.to_value(values)
        index = _expand_masks(x, index)
    return _call_with_index(indexing.set_item, x, index, update)


def _has_mask(index: tuple[Any, ...]) -> bool:
    return any(getattr(item, "dtype", None) == np.bool_ for item in index)


def _can_use_host(*operands: Any) -> bool:
    """Return whether NumPy can apply a mask. XLA would compile a program for each count."""
    if get_tape().is_differentiating() or not state.is_eager():
        return False
    return all(
        type(x) is Deferred or (not isinstance(x, jax.core.Tracer) and len(x.devices()) == 1)
        for x in operands
        if isinstance(x, jax.Array)
    )


def _copy_to_host(x: Any, index: tuple[Any, ...]) -> tuple[np.ndarray, tuple[Any, ...]]:
    host_index = tuple(np.asarray(item) if isinstance(item, jax.Array) else item for item in index)
    indexing.check_index_bounds(x, host_index)
    return np.asarray(x), host_index


def _expand_masks(x: Any, index: tuple[Any, ...]) -> tuple[Any, ...]:
    """The tape needs each result's shape, so a mask is read now and becomes its coordinates."""
    masks = [item for item in index if getattr(item, "dtype", None) == np.bool_]
    if not (masks and get_tape().should_defer((x, *index))):
        return index
    index = tuple(np.asarray(item) if any(item is m for m in masks) else item for item in index)
    indexing.check_index_bounds(x, index)
    expanded: list[Any] = []
    for item in index:
        if not isinstance(item, np.ndarray):
            expanded.append(item)
        elif item.ndim:
            expanded += (boundary.to_value(indices, np.int32) for indices in item.nonzero())
        else:
            expanded.append(item.item())
    return tuple(expanded)


def _call_with_index(
    function: Callable[..., jax.Array], x: Any, index: tuple[Any, ...], *update: Any
) -> Any:
    arrays = [item for item in index if isinstance(item, jax.Array)]
    # Slices are not hashable. A bool is an index of its own, although it equals an int.
    template = tuple(
        _OPERAND if isinstance(item, jax.Array)
        else (slice, item.start, item.stop, item.step) if isinstance(item, slice)
        else (type(item), item)
        for item in index
    )  # fmt: skip
    result = state.defer_call(_apply_index, x, *arrays, *update, static=(function, template))
    if arrays and isinstance(result, jax.core.Tracer):
        range_checks.check_traced_indices(indexing.check_index_arrays, x, index)
    return result


def _apply_index(
    function: Callable[..., jax.Array],
    template: tuple[Any, ...],
    x: jax.Array,
    *operands: jax.Array,
) -> jax.Array:
    remaining = iter(operands)
    index = tuple(
        next(remaining) if item is _OPERAND else slice(*item[1:]) if item[0] is slice else item[1]
        for item in template
    )
    return function(x, index, *remaining)
