"""Argument checks and precision control for linear algebra."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._promotion import to_accumulation_dtype


def check_square(**matrices: Array) -> None:
    for name, x in matrices.items():
        if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise ValueError(f"'{name}' must have the shape [..., N, N], but got {x.shape}.")


def prepare_system(a: Array, b: Array) -> tuple[Array, Array]:
    """Check the operands of a @ x = b, and broadcast their leading axes."""
    check_square(a=a)
    validation.check_same_dtype(a=a, b=b)
    if b.ndim < 2 or b.shape[-2] != a.shape[-1]:
        raise ValueError(f"'b' must have the shape [..., {a.shape[-1]}, K], but got {b.shape}.")
    validation.check_broadcastable(a.shape[:-2], b.shape[:-2])
    batch_shape = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (jnp.broadcast_to(x, (*batch_shape, *x.shape[-2:])) for x in (a, b))
    return a, b


def call_in_full_precision(function: Callable[..., Any], *matrices: Array) -> Any:
    """Call `function` in at least float32 and without TF32. 16-bit inputs give 16-bit results."""
    validation.check_float_dtype(x=matrices[0])
    dtype = matrices[0].dtype
    with jax.default_matmul_precision("highest"):
        result = function(*map(to_accumulation_dtype, matrices))
    if dtype.itemsize > 2:
        return result
    return jax.tree.map(lambda x: x.astype(dtype) if x.dtype == jnp.float32 else x, result)
