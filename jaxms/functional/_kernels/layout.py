"""Propagating the channels-last layout between layers, while callers see NCHW.

A convolution transposes its input to NHWC and its result back. XLA cancels adjacent transposes, but
not across an activation or a sum. So a traced result is annotated as transposed from NHWC, and a
layout-agnostic operation with such an operand applies the same transposes around its own
implementation. An annotation affects only the position of the transposes, never a value.
"""

import enum
import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import Tracer

_annotated_tracers: weakref.WeakValueDictionary[int, Tracer] = weakref.WeakValueDictionary()


class Layout(enum.Enum):
    IMAGE = "It has a `data_format`, and computes its first result channels-last."
    EITHER = "It has a `data_format`, and works in the layout of its first argument."
    ANY = "It is element-wise, or works along its `axis`."


def _annotate_results(result: Any) -> None:
    for x in result if isinstance(result, tuple) else (result,):
        # Under an eager gradient, the transposes would be executed.
        if isinstance(x, Tracer) and x.ndim == 4 and x.to_concrete_value() is None:
            _annotated_tracers[id(x)] = x


def _transpose_operand(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return [*map(_transpose_operand, x)]
    if not getattr(x, "ndim", 0):
        return x
    return jnp.moveaxis(jnp.expand_dims(x, range(4 - x.ndim)), 1, -1)


def _call_with_transposed_operands(
    function: Any, bound: inspect.BoundArguments, array_names: list[str]
) -> Any:
    bound.arguments.update({key: _transpose_operand(bound.arguments[key]) for key in array_names})
    if "axis" in bound.arguments:
        bound.arguments["axis"] = (0, 3, 1, 2)[bound.arguments["axis"]]
    return jax.tree.map(lambda y: jnp.moveaxis(y, -1, 1), function(*bound.args, **bound.kwargs))


def _call_with_nhwc_format(function: Any, bound: inspect.BoundArguments, image_name: str) -> Any:
    bound.arguments.update(
        {image_name: _transpose_operand(bound.arguments[image_name]), "data_format": "NHWC"}
    )
    y, *others = function(*bound.args, **bound.kwargs)
    return jnp.moveaxis(y, -1, 1), *others


def propagate_layout(layout: Layout, function: Any, array_names: list[str]) -> Callable[..., Any]:
    """Wrap an operation to write and read annotations. `array_names` are its traced parameters."""
    signature = inspect.signature(function)

    def annotate_layout(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if isinstance(result[0] if type(result) is tuple else result, Tracer):
            arguments = signature.bind(*args, **kwargs).arguments
            if arguments.get("data_format", "NCHW") == "NCHW":
                _annotate_results(result)
        return result

    def read_layout_annotations(*args: Any, **kwargs: Any) -> Any:
        # This call validates the arguments in the caller's layout. XLA removes it if it is unused.
        result = function(*args, **kwargs)
        first_result = result[0] if type(result) is tuple else result
        if not (isinstance(first_result, Tracer) and first_result.ndim == 4):
            return result
        if not any(id(x) in _annotated_tracers for x in jax.tree.leaves((args, kwargs))):
            return result
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if layout is Layout.ANY:
            result = _call_with_transposed_operands(function, bound, array_names)
        elif bound.arguments["data_format"] == "NCHW":
            result = _call_with_nhwc_format(function, bound, array_names[0])
        else:
            return result
        _annotate_results(result)
        return result

    return functools.wraps(function, updated=())(
        annotate_layout if layout is Layout.IMAGE else read_layout_annotations
    )
