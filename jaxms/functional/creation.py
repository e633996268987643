"""Creating arrays."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import get_default_int_dtype, promote, to_floating_dtype
from jaxms.typing import DTypeLike, ShapeLike

__all__ = ["arange", "eye", "full", "linspace", "logspace", "meshgrid", "sequence_mask"]


@operation("Fill", needs_x64=True, autocast=False)
def full(size: ShapeLike, fill_value: Operand, *, dtype: DTypeLike | None = None) -> Array:
    """Create an array filled with one value.

    Args:
        size: The shape of the result.
        fill_value: A scalar.
        dtype: The dtype of the result; by default that of `fill_value`.

    Returns:
        An array of shape `size`.

    Example:
        >>> F.full((3,), 1.5)
        Array([1.5, 1.5, 1.5], dtype=float32)
    """
    if np.any(np.less(size, 0)):
        raise ValueError(f"'size' must not be negative, but got {size}.")
    return jnp.full(size, fill_value, dtype or promote(fill_value)[0].dtype)


@operation("Range", needs_x64=True)
def arange(
    start: float = 0, end: float | None = None, step: float = 1, *, dtype: DTypeLike | None = None
) -> Array:
    """Create evenly spaced values in [start, end).

    Args:
        start: The first value, or the end of a range from 0 if `end` is None.
        end: The exclusive end.
        step: The non-zero spacing.
        dtype: The dtype of the result. By default it is float32 if any argument is a float,
            otherwise int64 (int32 outside JAX's x64 mode).

    Returns:
        A vector of ⌈(end − start)/step⌉ elements.

    Example:
        >>> F.arange(1, 8, 3)
        Array([1, 4, 7], dtype=int32)
    """
    if step == 0:
        raise ValueError("'step' must not be 0.")
    values = np.arange(start, end, step)
    return jnp.asarray(
        values, dtype or (jnp.float32 if values.dtype.kind == "f" else get_default_int_dtype())
    )


@operation("LinSpace", autocast=False)
def linspace(start: Operand, end: Operand, steps: int) -> Array:
    """Create evenly spaced values in [start, end].

    Args:
        start: The first value.
        end: The last value.
        steps: The number of values.

    Returns:
        A floating-point vector, [steps].

    Example:
        >>> F.linspace(0, 1, 5)
        Array([0.  , 0.25, 0.5 , 0.75, 1.  ], dtype=float32)
    """
    start, end = map(to_floating_dtype, promote(start, end))
    return jnp.linspace(start, end, steps, dtype=start.dtype)


@operation("LogSpace", autocast=False, needs_x64=True)
def logspace(start: Operand, end: Operand, steps: int, base: float, dtype: DTypeLike) -> Array:
    """Raise `base` to each of `steps` evenly spaced exponents in [start, end].

    Example:
        >>> F.logspace(0, 3, 4, 2, jnp.float32)
        Array([1., 2., 4., 8.], dtype=float32)
    """
    start, end = (jnp.asarray(bound, float).reshape(()) for bound in (start, end))
    return (base ** jnp.linspace(start, end, steps)).astype(dtype)


@operation("SequenceMask")
def sequence_mask(lengths: Array, max_length: int) -> Array:
    """Return the mask, [..., max_length], of the steps that precede each of `lengths`.

    Example:
        >>> F.sequence_mask(jnp.array([1, 2]), 3).tolist()
        [[True, False, False], [True, True, False]]
    """
    validation.check_integer_dtype(lengths=lengths)
    return jnp.arange(max_length, dtype=jnp.int32) < lengths[..., None]


@operation("Eye")
def eye(n: int, m: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Create a matrix with ones on the diagonal and zeros elsewhere.

    Args:
        n: The number of rows.
        m: The number of columns; by default `n`.
        dtype: The dtype of the result; by default float32.

    Returns:
        A matrix, [n, m].

    Example:
        >>> F.eye(2, 3).tolist()
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    return jnp.eye(n, m, dtype=dtype or jnp.float32)


@operation("Meshgrid")
def meshgrid(vectors: Sequence[Array], indexing: str = "xy") -> tuple[Array, ...]:
    """Broadcast coordinate vectors to coordinate grids.

    Args:
        vectors: Vectors of lengths n₁, n₂, ….
        indexing: "ij" for grids of shape [n₁, n₂, …], or "xy" for [n₂, n₁, …].

    Returns:
        One grid per vector.

    Example:
        >>> [grid.tolist() for grid in F.meshgrid([jnp.array([1, 2]), jnp.array([3, 4])])]
        [[[1, 2], [1, 2]], [[3, 3], [4, 4]]]
    """
    validation.check_one_of(("xy", "ij"), indexing=indexing)
    return tuple(jnp.meshgrid(*map(jnp.atleast_1d, vectors), indexing=indexing))
