"""What a value has to do with the parameters, and how each primitive propagates that."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxms_optim._jaxprs import CUSTOM_DERIVATIVE_CALLS, JaxprEqn
from jaxms_optim._layers import WeightUse
from jaxms_optim._sharding import to_axis_tuple
from jaxms_optim._views import ParameterView, RuntimeScalar

# Primitives whose output has the elements of their first operand, in the same order.
RESHAPE_PRIMITIVES = {
    "broadcast_in_dim", "convert_element_type", "copy", "jaxms_opaque", "name", "pvary",
    "reshape", "reshard", "sharding_constraint", "squeeze",
}  # fmt: skip
# Functions that mask, scale, shift or quantize a weight, and leave it a weight.
_ELEMENTWISE_PRIMITIVES = {
    "add", "clamp", "device_put", "div", "jaxms_divide", "max", "min", "mul", "neg",
    "reduce_precision", "select_n", "sub", "tanh", *CUSTOM_DERIVATIVE_CALLS,
}  # fmt: skip

Axes = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Origin:
    """How a value derives from the parameters.

    Attributes:
        views: The parameter that the value is a view of, or those that it concatenates.
        bias: A parameter that the value broadcasts, and the axes that index its elements.
        output: The use whose output the value is, and the axes that index its channels.
        upstream_uses: The uses whose outputs the value depends on, with no other use in between.
    """

    views: tuple[ParameterView, ...] = ()
    bias: tuple[ParameterView, Axes] | None = None
    output: tuple[WeightUse, Axes] | None = None
    upstream_uses: frozenset[WeightUse] = frozenset()

    @classmethod
    def from_view(cls, view: ParameterView) -> "Origin":
        bias = None if view.is_transformed else (view, _get_non_singleton_axes(view.shape))
        return cls((view,), bias)

    @classmethod
    def from_uses(cls, uses: Sequence[WeightUse], has_bias: bool) -> "Origin":
        axes = tuple(axis for axis in uses[0].channel_axes if uses[0].output_aval.shape[axis] > 1)
        return cls(output=(uses[0], axes) if has_bias else None, upstream_uses=frozenset(uses))

    @classmethod
    def merge(cls, origins: Iterable["Origin"]) -> "Origin":
        """Return the origin of an arbitrary function of values."""
        return cls(upstream_uses=frozenset().union(*(origin.upstream_uses for origin in origins)))

    def get_single_view(self) -> ParameterView | None:
        return self.views[0] if self.views and not self.views[0].concatenation else None


def match_biases(a: Origin, b: Origin) -> list[tuple[WeightUse, ParameterView]]:
    """Return the use and the bias, if a + b adds a parameter along the channels of an output."""
    return [
        (x.output[0], y.bias[0])
        for x, y in ((a, b), (b, a))
        if x.output and y.bias and x.output[1] == y.bias[1]
    ]


def propagate_origins(
    eqn: JaxprEqn, operands: Sequence[Origin]
) -> tuple[list[Origin], RuntimeScalar | None]:
    """Return the origins of the outputs of `eqn`, and the scalar that their views need from it."""
    name, merged = eqn.primitive.name, Origin.merge(operands)
    if operands and (name == "broadcast_in_dim" or _is_view(eqn)):
        return [_rearrange_origin(eqn, operands[0])], None
    if name == "concatenate":
        return [dataclasses.replace(merged, views=_concatenate_views(eqn, operands))], None
    if name in _ELEMENTWISE_PRIMITIVES:
        views, scalar = _transform_view(eqn, operands)
    elif operands and (view := operands[0].get_single_view()):
        views, scalar = _index_view(eqn, view)
    else:
        views, scalar = [], None
    return list(map(Origin.from_view, views)) or [merged] * len(eqn.outvars), scalar


def _is_view(eqn: JaxprEqn) -> bool:
    """Return whether `eqn` only transposes, reshapes or casts its first operand, to floats."""
    if eqn.primitive.name != "transpose" and eqn.primitive.name not in RESHAPE_PRIMITIVES:
        return False
    source, result = eqn.invars[0].aval, eqn.outvars[0].aval
    permutes = eqn.primitive.name == "reshape" and eqn.params["dimensions"] is not None
    return (
        source.size == result.size and not permutes and jnp.issubdtype(result.dtype, jnp.floating)
    )


def _rearrange_origin(eqn: JaxprEqn, origin: Origin) -> Origin:
    def propagate_pair(pair: tuple[Any, Axes] | None) -> tuple[Any, Axes] | None:
        if pair is None or (axes := _propagate_axes(eqn, pair[1])) is None:
            return None
        return pair[0], axes

    permutation, shape = eqn.params.get("permutation"), eqn.outvars[0].aval.shape
    views = []
    for view in origin.views if _is_view(eqn) else ():
        if view.concatenation is None:
            views.append(view.append_step(permutation, shape))
        elif permutation is not None:
            axis, start = view.concatenation
            view = view.append_step(permutation, [view.shape[i] for i in permutation])
            views.append(dataclasses.replace(view, concatenation=(permutation.index(axis), start)))
        elif shape == eqn.invars[0].aval.shape:
            views.append(view)
    bias, output = propagate_pair(origin.bias), propagate_pair(origin.output)
    return Origin(tuple(views), bias, output, origin.upstream_uses)


def _get_non_singleton_axes(shape: Sequence[int]) -> Axes:
    return tuple(axis for axis, size in enumerate(shape) if size > 1)


def _propagate_axes(eqn: JaxprEqn, axes: Axes) -> Axes | None:
    """Map input `axes` of a view or broadcast to output axes. None if any is split or merged."""
    if eqn.primitive.name == "broadcast_in_dim":
        return tuple(eqn.params["broadcast_dimensions"][axis] for axis in axes)
    if eqn.primitive.name == "transpose":
        return tuple(eqn.params["permutation"].index(axis) for axis in axes)
    # A reshape preserves an axis if an output axis has the same size and stride.
    input_shape, output_shape = eqn.invars[0].aval.shape, eqn.outvars[0].aval.shape
    output_axes = {
        (output_shape[axis], math.prod(output_shape[axis + 1 :])): axis
        for axis in _get_non_singleton_axes(output_shape)
    }
    keys = [(input_shape[axis], math.prod(input_shape[axis + 1 :])) for axis in axes]
    return tuple(output_axes[key] for key in keys) if output_axes.keys() >= set(keys) else None


def _concatenate_views(eqn: JaxprEqn, operands: Sequence[Origin]) -> tuple[ParameterView, ...]:
    """Return the parts of a concatenation, unless one is an activation or is not a parameter."""
    axis, views = eqn.params["dimension"], [operand.get_single_view() for operand in operands]
    parts = list(filter(None, views))
    starts = itertools.accumulate((view.shape[axis] for view in parts), initial=0)
    return tuple(
        dataclasses.replace(view, concatenation=(axis, start))
        for view, start in zip(parts, starts, strict=False)
        if len(parts) == len(views)
    )


def _index_view(
    eqn: JaxprEqn, view: ParameterView
) -> tuple[list[ParameterView], RuntimeScalar | None]:
    """Return the outputs of `eqn` if it slices or gathers `view`, and a dynamic slice's index."""
    name, params, rank = eqn.primitive.name, eqn.params, len(view.shape)
    if name == "slice" and set(params["strides"] or ()) <= {1}:
        return [view.append_slice(params["start_indices"], eqn.outvars[0].aval.shape)], None
    if name in ("split", "unstack"):
        axis, parts, start = params["axis"], [], 0
        for size, var in zip(params.get("sizes", itertools.repeat(1)), eqn.outvars, strict=False):
            shape = (*view.shape[:axis], int(size), *view.shape[axis + 1 :])
            part = view.append_slice([start * (i == axis) for i in range(rank)], shape)
            parts.append(part.append_step(None, var.aval.shape))
            start += int(size)
        return parts, None
    if name == "dynamic_slice":
        axes = [i for i in range(rank) if params["slice_sizes"][i] != view.shape[i]]
        if len(axes) == 1 and params["slice_sizes"][axis := axes[0]] == 1:
            index = RuntimeScalar(lambda inputs: inputs[1 + axis])
            return [view.push_stack_axis(axis, view.shape[axis], index)], index
    if name.startswith("all_gather"):
        for stack_axis, key in enumerate(view.stack_indices):
            if key and key.mesh_axes == to_axis_tuple(params["axis_name"]):
                axis, shape = params["all_gather_dimension"], eqn.outvars[0].aval.shape
                return [view.pop_stack_axis(stack_axis, axis, shape)], None
    return [], None


def _transform_view(
    eqn: JaxprEqn, operands: Sequence[Origin]
) -> tuple[list[ParameterView], RuntimeScalar | None]:
    """Return the output of the element-wise `eqn` if it transforms a matrix, and its gain."""
    name = "div" if eqn.primitive.name == "jaxms_divide" else eqn.primitive.name
    shape = eqn.outvars[0].aval.shape
    views = [operand.get_single_view() for operand in operands[: 1 if name == "div" else None]]
    matrices = [
        (index, view)
        for index, view in enumerate(views)
        if view and view.is_matrix and view.shape == shape
    ]
    has_activation = any(
        operand.upstream_uses and atom.aval.size > 1
        for operand, atom in zip(operands, eqn.invars, strict=True)
    )
    if not matrices or has_activation or len(eqn.outvars) > 1:
        return [], None
    index, view = matrices[0]

    def compute_gain(inputs: list[Any]) -> Array:
        multiplier = jnp.asarray(inputs[0 if name == "select_n" else 1 - index], jnp.float32)
        if name != "mul":
            multiplier = 1 / multiplier if name == "div" else multiplier == index - 1
        return jnp.sqrt(jnp.mean(jnp.square(lax.stop_gradient(multiplier).astype(jnp.float32))))

    gain = RuntimeScalar(compute_gain) if name in ("div", "mul", "select_n") else None
    view = dataclasses.replace(
        view,
        gains=(*view.gains, gain) if gain else view.gains,
        is_transformed=True,
        is_shifted=view.is_shifted or name in ("add", "sub"),
    )
    return [view], gain
