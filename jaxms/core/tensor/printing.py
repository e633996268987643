"""The string representation of a Tensor."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core.runtime import dtypes


def format_tensor(value: object) -> str:
    """Return MindSpore's representation. After `jax.tree.map`, `value` may be any object."""
    if isinstance(value, jax.core.Tracer) or not isinstance(value, jax.Array | np.ndarray):
        return f"Tensor({value!r})"
    values = np.asarray(value)
    is_float = jnp.issubdtype(values.dtype, jnp.floating)
    if values.ndim == 0:
        text = f"{float(values):g}" if is_float else str(values)
    elif is_float:
        digits = 4 if values.itemsize == 2 else 8
        text = np.array2string(
            values.astype(np.float64),
            max_line_width=120,
            separator=", ",
            formatter={"float_kind": lambda x: f"{x: .{digits}e}"},
        )
    else:
        text = np.array2string(values, max_line_width=120, separator=", ")
    separator = "\n" if values.ndim > 1 else " "
    dtype = dtypes.to_dtype(values.dtype)
    return f"Tensor(shape={list(values.shape)}, dtype={dtype}, value={separator}{text})"
