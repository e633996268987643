"""Concatenating arrays, and splitting them into parts."""

import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import promote

__all__ = [
    "chunk", "concat", "concat_promoted", "slice", "split", "split_evenly", "stack",
    "stack_promoted", "unstack",
]  # fmt: skip


@operation("Concat", layout=Layout.ANY)
def concat(tensors: Sequence[Array], axis: int = 0) -> Array:
    """Concatenate arrays along an existing axis.

    Args:
        tensors: Arrays of the same dtype, whose shapes differ only along `axis`.
        axis: The axis to concatenate along.

    Returns:
        An array whose size along `axis` is the sum of the inputs' sizes.

    Example:
        >>> F.concat([jnp.array([1, 2]), jnp.array([3])])
        Array([1, 2, 3], dtype=int32)
    """
    validation.check_concatenable(tensors)
    axis = validation.normalize_axis(axis, tensors[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in tensors}) > 1:
        shapes = [x.shape for x in tensors]
        raise ValueError(f"the shapes may differ on axis {axis} only, but got {shapes}.")
    return jnp.concatenate(tensors, axis)


def _promote_all(tensors: Sequence[Array]) -> list[Array]:
    scalars = promote(*(jnp.zeros((), x.dtype) for x in tensors)) if tensors else []
    return [x.astype(scalar.dtype) for x, scalar in zip(tensors, scalars, strict=True)]


@operation("Concat")
def concat_promoted(tensors: Sequence[Array], axis: int = 0) -> Array:
    """As `concat`, but dtypes are promoted, and an empty vector is compatible with any shape.

    Example:
        >>> F.concat_promoted([jnp.array([]), jnp.array([[1, 2]])]).tolist()
        [[1.0, 2.0]]
    """
    tensors = _promote_all(tensors)
    parts = [x for x in tensors if x.shape != (0,)]
    return concat(parts, axis) if parts else concat(tensors)


@operation("Stack")
def stack_promoted(tensors: Sequence[Array], axis: int = 0) -> Array:
    """As `stack`, but dtypes are promoted.

    Example:
        >>> F.stack_promoted([jnp.array(1), jnp.array([2.5])[0]]).tolist()
        [1.0, 2.5]
    """
    return stack(_promote_all(tensors), axis)


@operation("Stack")
def stack(tensors: Sequence[Array], axis: int = 0) -> Array:
    """Stack arrays along a new axis.

    Args:
        tensors: Arrays of the same shape and dtype.
        axis: The index of the new axis in the result.

    Returns:
        An array with size `len(tensors)` along `axis`.

    Example:
        >>> F.stack([jnp.array([1, 2]), jnp.array([3, 4])], axis=1).tolist()
        [[1, 3], [2, 4]]
    """
    validation.check_concatenable(tensors)
    return jnp.stack(tensors, validation.normalize_axis(axis, tensors[0].ndim + 1))


@operation("Split", layout=Layout.ANY)
def split_evenly(x: Array, axis: int = 0, output_num: int = 1) -> tuple[Array, ...]:
    """Split an array into a number of equal parts.

    Args:
        x: The input.
        axis: The axis to split.
        output_num: The number of parts. It must divide the size of `axis`.

    Returns:
        A tuple of `output_num` arrays.

    Example:
        >>> F.split_evenly(jnp.array([1, 2, 3, 4]), output_num=2)
        (Array([1, 2], dtype=int32), Array([3, 4], dtype=int32))
    """
    size = x.shape[validation.normalize_axis(axis, x.ndim)]
    if size % output_num:
        raise ValueError(f"'output_num' {output_num} does not divide the axis of size {size}.")
    return tuple(jnp.split(x, output_num, axis))


@operation("Split", layout=Layout.ANY)
def split(
    x: Array, split_size_or_sections: int | Sequence[int], axis: int = 0
) -> tuple[Array, ...]:
    """Split an array into parts of given sizes.

    Args:
        x: The input.
        split_size_or_sections: The size of every part but the last, which may be smaller; or the
            size of each part, summing to the size of `axis`.
        axis: The axis to split.

    Returns:
        A tuple of arrays.

    Example:
        >>> F.split(jnp.array([1, 2, 3]), (1, 2))
        (Array([1], dtype=int32), Array([2, 3], dtype=int32))
    """
    size, sizes = x.shape[validation.normalize_axis(axis, x.ndim)], split_size_or_sections
    if not isinstance(sizes, Sequence):
        if sizes < 1:
            raise ValueError(f"'split_size_or_sections' must be positive, but got {sizes}.")
        return tuple(jnp.split(x, list(range(sizes, size, sizes)), axis))
    if sum(sizes) != size:
        raise ValueError(f"'split_size_or_sections' must sum to {size}, but got {sizes}.")
    return tuple(jnp.split(x, list(itertools.accumulate(sizes))[:-1], axis))


@operation("Chunk", layout=Layout.ANY)
def chunk(x: Array, chunks: int, axis: int = 0) -> tuple[Array, ...]:
    """Split an axis of size n into parts of size ⌈n/chunks⌉. The last part may be smaller.

    Args:
        x: The input.
        chunks: The maximum number of parts.
        axis: The axis to split.

    Returns:
        A tuple of at most `chunks` arrays.

    Example:
        >>> F.chunk(jnp.array([1, 2, 3]), 2)
        (Array([1, 2], dtype=int32), Array([3], dtype=int32))
    """
    if chunks < 1:
        raise ValueError(f"'chunks' must be positive, but got {chunks}.")
    return split(x, max(-(-x.shape[validation.normalize_axis(axis, x.ndim)] // chunks), 1), axis)


@operation("Unstack")
def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    """Split `x` into a tuple of its slices along `axis`, each without that axis.

    Example:
        >>> F.unstack(jnp.array([[1, 2], [3, 4]]), axis=1)
        (Array([1, 3], dtype=int32), Array([2, 4], dtype=int32))
    """
    return tuple(jnp.unstack(x, axis=validation.normalize_axis(axis, x.ndim)))


@operation("Slice")
def slice(x: Array, begin: Sequence[int], size: Sequence[int]) -> Array:
    """Extract a contiguous block.

    Args:
        x: The input.
        begin: The start index along each axis.
        size: The size along each axis. −1 extends to the end of the axis.

    Returns:
        An array of shape `size`.

    Example:
        >>> F.slice(jnp.array([[1, 2, 3], [4, 5, 6]]), begin=(1, 1), size=(1, -1))
        Array([[5, 6]], dtype=int32)
    """
    if not len(begin) == len(size) == x.ndim:
        raise ValueError(f"'begin' and 'size' must have {x.ndim} items, but got {begin}, {size}.")
    end = [n if s == -1 else b + s for b, s, n in zip(begin, size, x.shape, strict=True)]
    if not all(0 <= b <= e <= n for b, e, n in zip(begin, end, x.shape, strict=True)):
        raise ValueError(f"'begin' {begin} and 'size' {size} exceed the shape {x.shape}.")
    return lax.slice(x, begin, end)
