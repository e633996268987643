"""MindSpore's dtype promotion."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxms import validation
from jaxms.functional._arithmetic import convert_dtype


def get_default_int_dtype() -> np.dtype:
    """Return int64, as in MindSpore, or int32 outside JAX's x64 mode."""
    return jax.dtypes.canonicalize_dtype(jnp.int64)


def promote(*operands: ArrayLike) -> list[Array]:
    """Check that the operands broadcast, and cast them to a common dtype."""
    validation.check_broadcastable(*map(jnp.shape, operands))
    return to_common_dtype(*operands)


def to_common_dtype(*operands: ArrayLike) -> list[Array]:
    """Cast to a common dtype. Python scalars are weakly typed; 0-d arrays are not."""
    arrays = [jnp.asarray(x) for x in operands]
    strong_dtypes = {x.dtype for x in arrays if not x.weak_type}
    dtype_kinds = {dtype.kind for dtype in strong_dtypes}
    if dtype_kinds == {"u", "i"} and any(d.kind == "u" and d.itemsize > 1 for d in strong_dtypes):
        raise TypeError(f"{' and '.join(sorted(map(str, strong_dtypes)))} have no common dtype.")
    dtype = jnp.result_type(*arrays)
    if jnp.issubdtype(dtype, jnp.floating) and not any(
        validation.has_float_dtype(x) for x in arrays if not x.weak_type
    ):
        dtype = jnp.dtype(jnp.float32)
    return [convert_dtype(x, dtype) for x in arrays]


def promote_for_multiplication(x: ArrayLike, y: ArrayLike) -> list[Array]:
    """Promote as Mul and Div do: a 0-d array is weakly typed if both are floats or integers."""
    x, y = jnp.asarray(x), jnp.asarray(y)
    if (x.ndim == 0) != (y.ndim == 0) and any(
        has_dtype_category(x) and has_dtype_category(y)
        for has_dtype_category in (validation.has_float_dtype, validation.has_integer_dtype)
    ):
        dtype = (x if x.ndim else y).dtype
        if not any(map(jnp.iscomplexobj, (x, y))):
            return [convert_dtype(operand, dtype) for operand in (x, y)]
    return promote(x, y)


def to_floating_dtype(x: Array) -> Array:
    """Cast integers and booleans to float32."""
    return x if validation.has_float_dtype(x) else x.astype(jnp.float32)


def promote_to_float(*operands: ArrayLike) -> list[Array]:
    """Promote, and then cast integers and booleans to float32."""
    return [to_floating_dtype(x) for x in promote(*operands)]


def to_accumulation_dtype(x: Array) -> Array:
    """Cast `x` to at least float32, for sums and exponentials."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))
