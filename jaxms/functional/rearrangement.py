"""Padding, repeating, reversing and rotating elements along axes."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.typing import Axes, IntOrInts

__all__ = ["flip", "pad", "pad_axes", "repeat_interleave", "reverse_sequence", "roll", "tile"]

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "symmetric": "symmetric"}
_PAD_MODES |= {"replicate": "edge", "circular": "wrap"}


@operation("Pad")
def pad_axes(
    x: Array, paddings: Sequence[Sequence[int]], mode: str = "constant", value: float = 0
) -> Array:
    """Pad each axis of an array.

    Args:
        x: The input.
        paddings: A (before, after) pair for each axis. A negative width crops.
        mode: "constant", "reflect" (without the edge element), "symmetric" (with it), "replicate"
            or "circular".
        value: The fill value of the "constant" mode.

    Returns:
        An array whose sizes are those of `x` plus the widths.

    Example:
        >>> F.pad_axes(jnp.array([1, 2, 3]), ((2, 1),), "reflect")
        Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    validation.check_one_of(_PAD_MODES, mode=mode)
    if np.shape(paddings) != (x.ndim, 2) and (x.ndim or paddings):
        raise ValueError(
            f"'paddings' must have a pair for each axis of {x.shape}, but got {paddings}."
        )
    if mode == "constant":
        return lax.pad(x, jnp.asarray(value, x.dtype), [(low, high, 0) for low, high in paddings])
    widths, crops = np.maximum(paddings, 0), tuple(map(tuple, np.minimum(paddings, 0).tolist()))
    if mode == "circular":  # it repeats only the elements that remain after cropping
        return jnp.pad(pad_axes(x, crops), widths, "wrap")
    return pad_axes(jnp.pad(x, widths, _PAD_MODES[mode]), crops)


@operation("Pad")
def pad(
    x: Array, padding: Sequence[int], mode: str = "constant", value: float | None = None
) -> Array:
    """Pad the trailing axes of an array.

    Args:
        x: The input.
        padding: The widths (before, after, before, after, ...), from the last axis backward.
        mode: A mode of `pad_axes`.
        value: The fill value of the "constant" mode; by default 0.

    Returns:
        An array whose sizes are those of `x` plus the widths.

    Example:
        >>> F.pad(jnp.array([[1, 2]]), (1, 0, 0, 1)).tolist()
        [[0, 1, 2], [0, 0, 0]]
    """
    if len(padding) % 2 or len(padding) > 2 * x.ndim:
        raise ValueError(f"'padding' must be up to {x.ndim} pairs of ints, but got {padding}.")
    pairs = tuple(zip(padding[::2], padding[1::2], strict=True))[::-1]
    return pad_axes(x, ((0, 0),) * (x.ndim - len(pairs)) + pairs, mode, value or 0)


@operation("Tile")
def tile(x: Array, dims: Sequence[int]) -> Array:
    """Repeat an array along its axes.

    Args:
        x: The input.
        dims: The repetition count of each trailing axis. Extra counts add leading axes.

    Returns:
        An array whose sizes are those of `x` multiplied by `dims`.

    Example:
        >>> F.tile(jnp.array([1, 2]), (2, 2)).tolist()
        [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    if min(dims, default=0) < 0:
        raise ValueError(f"'dims' must not be negative, but got {dims}.")
    return jnp.tile(x, dims)


@operation("RepeatInterleave")
def repeat_interleave(x: Array, repeats: IntOrInts, axis: int | None = None) -> Array:
    """Repeat each slice along an axis consecutively.

    Args:
        x: The input.
        repeats: The repetition count of all slices, or of each slice.
        axis: The axis to repeat along. None flattens `x` first.

    Returns:
        An array whose size along `axis` is the total repetition count.

    Example:
        >>> F.repeat_interleave(jnp.array([1, 2]), (2, 3))
        Array([1, 1, 2, 2, 2], dtype=int32)
    """
    if np.any(np.less(repeats, 0)):
        raise ValueError(f"'repeats' must not be negative, but got {repeats}.")
    axis = axis if axis is None else validation.normalize_axis(axis, x.ndim)
    return jnp.repeat(x, repeats if isinstance(repeats, int) else np.array(repeats), axis)


@operation("ReverseV2")
def flip(x: Array, axis: Axes) -> Array:
    """Reverse the order of the elements of `x` along `axis`, which is one axis or several.

    Example:
        >>> F.flip(jnp.array([[1, 2], [3, 4]]), 1).tolist()
        [[2, 1], [4, 3]]
    """
    return x if axis == () else jnp.flip(x, validation.normalize_axes(axis, x.ndim))


@operation("ReverseSequence")
def reverse_sequence(x: Array, seq_lengths: Array, seq_dim: int, batch_dim: int = 0) -> Array:
    """Reverse a prefix of each sequence in a batch.

    Args:
        x: The input, with a batch axis and a sequence axis.
        seq_lengths: The length of each sample's prefix, [batch].
        seq_dim: The sequence axis.
        batch_dim: The batch axis.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.reverse_sequence(jnp.array([[1, 2, 3], [4, 5, 6]]), jnp.array([2, 3]), 1).tolist()
        [[2, 1, 3], [6, 5, 4]]
    """
    validation.check_integer_dtype(seq_lengths=seq_lengths)
    sequence_axis = validation.normalize_axis(seq_dim, x.ndim, "seq_dim")
    batch_axis = validation.normalize_axis(batch_dim, x.ndim, "batch_dim")
    validation.check_shape([x.shape[batch_axis]], seq_lengths=seq_lengths)
    lengths = jnp.expand_dims(
        seq_lengths.astype(jnp.int32), [i for i in range(x.ndim) if i != batch_axis]
    )
    indices = lax.broadcasted_iota(jnp.int32, x.shape, sequence_axis)
    source_indices = jnp.where(indices < lengths, lengths - 1 - indices, indices)
    return jnp.take_along_axis(x, source_indices, sequence_axis)


@operation("Roll")
def roll(x: Array, shifts: IntOrInts, dims: Axes = None) -> Array:
    """Shift the elements of an array cyclically.

    Args:
        x: The input.
        shifts: The shift toward higher indices, for each of `dims`.
        dims: The axes to shift along. None shifts the flattened array.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.roll(jnp.array([1, 2, 3]), 1)
        Array([3, 1, 2], dtype=int32)
    """
    return jnp.roll(x, shifts, dims)
