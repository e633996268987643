"""Functions that reshape, reorder, join, split, repeat or pad."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_array, to_static_argument
from jaxms.core.tensor.views import apply_split
from jaxms.numpy._arguments import (
    call_jax_numpy,
    promote_operands,
    to_tensor,
)
from jaxms.typing import (
    Axes,
    IntOrInts,
    ShapeLike,
    TensorData,
)
from jaxms.validation import ArgumentValidator, normalize_axes, normalize_axis

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays",
    "broadcast_to", "column_stack", "concatenate", "dsplit", "dstack", "expand_dims", "flip",
    "fliplr", "flipud", "hsplit", "hstack", "moveaxis", "pad", "ravel", "repeat", "reshape", "roll",
    "rollaxis", "rot90", "split", "squeeze", "stack", "swapaxes", "tile", "transpose", "vsplit",
    "vstack",
]  # fmt: skip

PadWidths: TypeAlias = int | Sequence[IntOrInts] | Tensor
"""One width, one (before, after) pair, or one such pair for each axis."""

_OPTION_BY_PAD_MODE = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("maximum", "mean", "median", "minimum"), "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "empty", "wrap")),
}


def reshape(x: TensorData, new_shape: ShapeLike) -> Tensor:
    """Return the elements in a new shape, in which one size may be −1."""
    return to_tensor(x).reshape(new_shape)


def ravel(x: TensorData) -> Tensor:
    """Return the elements as a vector."""
    return to_tensor(x).ravel()


def squeeze(a: TensorData, axis: Axes = None) -> Tensor:
    """Remove those of the axes that have size 1; by default, of all axes."""
    return to_tensor(a).squeeze(axis)


def expand_dims(a: TensorData, axis: IntOrInts) -> Tensor:
    """Insert axes of size 1, at these indices of the result's axes."""
    x, axes = to_tensor(a), to_static_argument(axis)
    if not isinstance(axes, tuple):
        return x.expand_dims(axes)
    return functools.reduce(
        Tensor.expand_dims, axes and normalize_axes(axes, x.ndim + len(axes)), x
    )


def broadcast_to(array: TensorData, shape: ShapeLike) -> Tensor:
    """Broadcast to `shape`."""
    return to_tensor(array).broadcast_to(shape).copy()


def transpose(a: TensorData, axes: Axes = None) -> Tensor:
    """Reorder all axes; by default, reverse them."""
    return to_tensor(a).permute(axes)


def swapaxes(x: TensorData, axis1: int, axis2: int) -> Tensor:
    """Swap two axes."""
    return to_tensor(x).swapaxes(axis1, axis2)


def flip(m: TensorData, axis: Axes = None) -> Tensor:
    """Reverse the order of the elements along the axes; by default, along all."""
    return apply_operation(F.flip, to_tensor(m), axis)


def roll(a: TensorData, shift: IntOrInts, axis: Axes = None) -> Tensor:
    """Shift cyclically along the axes; by default, along the flattened Tensor."""
    return to_tensor(a).roll(shift, axis)


def rot90(a: TensorData, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    """Rotate by k·90° from the first of the two axes toward the second."""
    return call_jax_numpy(jnp.rot90, to_tensor(a), *to_static_argument((k, axes)))


def tile(a: TensorData, reps: IntOrInts) -> Tensor:
    """Repeat the Tensor `reps` times along its last axes."""
    return to_tensor(a).tile(reps)


def repeat(a: TensorData, repeats: IntOrInts | Tensor, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`; by default, each element of the flattened Tensor."""
    return to_tensor(a).repeat_interleave(repeats, axis)


def _promote_sequence(arrays: Tensor | Sequence[TensorData]) -> list[Tensor]:
    """Return the items, which for a Tensor are its slices along axis 0, in their common dtype."""
    tensors = arrays.unbind() if isinstance(arrays, Tensor) else tuple(map(to_tensor, arrays))
    return promote_operands(*tensors) if tensors else []


def concatenate(arrays: Tensor | Sequence[TensorData], axis: int | None = 0) -> Tensor:
    """Join along an existing axis. If `axis` is None, the inputs are flattened first."""
    tensors = _promote_sequence(arrays)
    if axis is None:
        return apply_operation(F.concat, [x.ravel() for x in tensors])
    return apply_operation(F.concat, tensors, axis)


def stack(arrays: Tensor | Sequence[TensorData], axis: int = 0) -> Tensor:
    """Join along a new axis."""
    return apply_operation(F.stack, _promote_sequence(arrays), axis)


def vstack(tup: Tensor | Sequence[TensorData]) -> Tensor:
    """Join along axis 0, with vectors as rows. A single Tensor is returned unchanged."""
    if isinstance(tup, Tensor):
        return tup
    return concatenate([x.reshape(1, -1) if x.ndim < 2 else x for x in map(to_tensor, tup)])


def hstack(tup: Tensor | Sequence[TensorData]) -> Tensor:
    """Join along axis 1, or vectors end to end. A single Tensor is returned unchanged."""
    if isinstance(tup, Tensor):
        return tup
    tensors = [x if x.ndim else x.ravel() for x in map(to_tensor, tup)]
    return concatenate(tensors, 1 if tensors and tensors[0].ndim > 1 else 0)


def split(x: TensorData, indices_or_sections: IntOrInts, axis: int = 0) -> Sequence[Tensor]:
    """Split into a tuple of equal parts, or into a list of the parts between the indices."""
    x, indices = to_tensor(x), to_static_argument(indices_or_sections)
    if isinstance(indices, int):
        ArgumentValidator("split").check_int("indices_or_sections", indices, 1)
        return apply_split(F.split_evenly, x, axis, indices)
    size = x.shape[normalize_axis(axis, x.ndim)]
    boundaries = [0, *(slice(index).indices(size)[1] for index in indices), size]
    return list(x.split(np.diff(boundaries).tolist(), axis))


def pad(
    arr: TensorData,
    pad_width: PadWidths,
    mode: str | Callable[..., Tensor] = "constant",
    stat_length: PadWidths | None = None,
    constant_values: TensorData = 0,
    end_values: TensorData = 0,
    reflect_type: str = "even",
    **kwargs: object,
) -> Tensor:
    """Pad as `numpy.pad` does.

    Args:
        mode: One of NumPy's modes, or a function `(vector, pad_width, axis, kwargs)` that returns
            the vector with its padding filled in.
        stat_length: For "maximum", "mean", "median" and "minimum".
        constant_values: For "constant".
        end_values: For "linear_ramp".
        reflect_type: For "reflect" and "symmetric".
        kwargs: For a function.
    """
    x, widths = to_tensor(arr), to_static_argument(pad_width)
    if callable(mode):
        function = mode

        def fill_padding(vector: Array, width: Sequence[int], axis: int, _: object) -> Array:
            return to_array(function(Tensor(vector), width, axis, kwargs))

        return call_jax_numpy(jnp.pad, x, widths, fill_padding)
    validator = ArgumentValidator("pad")
    mode = validator.check_choice("mode", mode, _OPTION_BY_PAD_MODE)
    for name, value in kwargs.items():
        raise validator.make_error(TypeError, name, "omitted unless 'mode' is a function", value)
    options = {
        "stat_length": to_static_argument(stat_length),
        "constant_values": constant_values,
        "end_values": end_values,
        "reflect_type": reflect_type,
    }
    options = {name: value for name, value in options.items() if name == _OPTION_BY_PAD_MODE[mode]}
    return call_jax_numpy(jnp.pad, x, widths, mode, **options)


def moveaxis(a: TensorData, source: IntOrInts, destination: IntOrInts) -> Tensor:
    """Move axes to new indices, keeping the order of the others."""
    return to_tensor(a).movedim(source, destination)


def rollaxis(x: TensorData, axis: int, start: int = 0) -> Tensor:
    """Move `axis` until it precedes the axis `start`."""
    x = to_tensor(x)
    axis = normalize_axis(axis, x.ndim)
    start = start if start == x.ndim else normalize_axis(start, x.ndim, "start")
    return x.movedim(axis, start - (axis < start))


def fliplr(m: TensorData) -> Tensor:
    """Reverse axis 1."""
    return flip(m, 1)


def flipud(m: TensorData) -> Tensor:
    """Reverse axis 0."""
    return flip(m, 0)


def _reshape_each(
    function: Callable[[np.ndarray], np.ndarray], arrays: Sequence[TensorData]
) -> Any:
    """Give each array the shape that NumPy's `function` does. A single result has no list."""
    results = [
        x.reshape(function(np.broadcast_to(0, x.shape)).shape) for x in map(to_tensor, arrays)
    ]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: TensorData) -> Tensor | list[Tensor]:
    """Reshape scalars to vectors."""
    return _reshape_each(np.atleast_1d, arys)


def atleast_2d(*arys: TensorData) -> Tensor | list[Tensor]:
    """Reshape scalars and vectors to rows."""
    return _reshape_each(np.atleast_2d, arys)


def atleast_3d(*arys: TensorData) -> Tensor | list[Tensor]:
    """Reshape (N,) to (1, N, 1), and (M, N) to (M, N, 1)."""
    return _reshape_each(np.atleast_3d, arys)


def broadcast_arrays(*args: TensorData) -> list[Tensor]:
    """Broadcast to the common shape."""
    tensors = list(map(to_tensor, args))
    shape = np.broadcast_shapes(*(x.shape for x in tensors))
    return [broadcast_to(x, shape) for x in tensors]


def append(arr: TensorData, values: TensorData, axis: int | None = None) -> Tensor:
    """Join two arrays along `axis`; by default, flattened."""
    return concatenate((arr, values), axis)


def column_stack(tup: Tensor | Sequence[TensorData]) -> Tensor:
    """Join along axis 1, with vectors as columns. A single Tensor is returned unchanged."""
    if isinstance(tup, Tensor):
        return tup
    return concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in map(to_tensor, tup)], 1)


def dstack(tup: Tensor | Sequence[TensorData]) -> Tensor:
    """Join along axis 2, after `atleast_3d`. A single Tensor is returned unchanged."""
    if isinstance(tup, Tensor):
        return tup
    return concatenate([_reshape_each(np.atleast_3d, [x]) for x in tup], 2)


def array_split(x: TensorData, indices_or_sections: IntOrInts, axis: int = 0) -> Sequence[Tensor]:
    """As `split`, but the first parts may have one slice more than the others."""
    x, count = to_tensor(x), to_static_argument(indices_or_sections)
    if not isinstance(count, int):
        return split(x, count, axis)
    ArgumentValidator("array_split").check_int("indices_or_sections", count, 1)
    size, remainder = divmod(x.shape[normalize_axis(axis, x.ndim)], count)
    return x.split([size + 1] * remainder + [size] * (count - remainder), axis)


def vsplit(x: TensorData, indices_or_sections: IntOrInts) -> Sequence[Tensor]:
    """`split` along axis 0."""
    return split(x, indices_or_sections, 0)


def hsplit(x: TensorData, indices_or_sections: IntOrInts) -> Sequence[Tensor]:
    """`split` along axis 1."""
    return split(x, indices_or_sections, 1)


def dsplit(x: TensorData, indices_or_sections: IntOrInts) -> Sequence[Tensor]:
    """`split` along axis 2."""
    return split(x, indices_or_sections, 2)
