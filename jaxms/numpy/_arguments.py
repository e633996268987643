"""Conversion of arguments by the rules of `mindspore.numpy`, whose default dtypes have 32 bits."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxms.core import state
from jaxms.core.compiler import deferral
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.typing import DTypeLike, TensorData

_DTYPE_BY_PYTHON_TYPE = {bool: dtypes.bool_, int: dtypes.int32, float: dtypes.float32}
_DTYPE_BY_ALIAS: dict[object, dtypes.Type] = {
    **_DTYPE_BY_PYTHON_TYPE,  # type: ignore[dict-item]
    "int": dtypes.int32,
    "uint": dtypes.uint32,
    "float": dtypes.float32,
}
_32_BIT_DTYPES = {dtypes.int64: dtypes.int32, dtypes.float64: dtypes.float32}


def normalize_dtype(dtype: DTypeLike) -> dtypes.Type:
    """Return the dtype for a `dtype` argument, in which `int` and `float` mean 32 bits."""
    is_alias = isinstance(dtype, type | str) and dtype in _DTYPE_BY_ALIAS
    return _DTYPE_BY_ALIAS[dtype] if is_alias else dtypes.to_dtype(dtype)


def to_tensor(value: TensorData) -> Tensor:
    """Return `value` as a Tensor. Arrays keep their dtype; other data has at most 32 bits."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, float):  # including np.float64
        return Tensor(value, dtypes.float32)
    if hasattr(value, "dtype") or type(value) in _DTYPE_BY_PYTHON_TYPE:
        return Tensor(value, _DTYPE_BY_PYTHON_TYPE.get(type(value)))
    tensor = Tensor(value)
    return tensor.to(_32_BIT_DTYPES.get(tensor.dtype, tensor.dtype))


def get_dtype(value: TensorData) -> dtypes.Type:
    """Return the dtype of `to_tensor(value)`, without creating a Tensor for a Python number."""
    return _DTYPE_BY_PYTHON_TYPE.get(type(value)) or to_tensor(value).dtype


def promote_operands(*operands: TensorData) -> list[Any]:
    """Cast the operands to their common dtype, to which Python numbers contribute 32 bits.

    Python numbers are returned unchanged if another operand is an array, whose dtype they take.
    """
    items = (x.item() if isinstance(x, np.generic) else x for x in operands)
    values = [x if type(x) in _DTYPE_BY_PYTHON_TYPE else to_tensor(x) for x in items]
    dtype = functools.reduce(promote_dtypes, map(get_dtype, values))
    if not any(isinstance(x, Tensor) for x in values):
        return [Tensor(x, dtype) for x in values]
    return [x.astype(dtype, False) if isinstance(x, Tensor) else x for x in values]


def promote_tensors(*operands: TensorData) -> list[Tensor]:
    """Return all operands as Tensors of their common dtype."""
    return promote_operands(*map(to_tensor, operands))


def to_float_tensor(value: TensorData) -> Tensor:
    """Return `value` as a Tensor, with float32 instead of integers and booleans."""
    x = to_tensor(value)
    return x.float() if x.dtype.dtype.kind in "iub" else x


def cast_result(result: Tensor, dtype: DTypeLike | None) -> Tensor:
    return result if dtype is None else result.to(normalize_dtype(dtype))


def call_jax_numpy(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Call a function of `jax.numpy` on Tensors, in 64-bit mode if an argument requires it."""
    return deferral.run_with_jax_recorded(_call_on_arrays, function, args, kwargs)


def _call_on_arrays(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    args, kwargs = trees.map_leaves(boundary.unwrap_if_tensor, (args, kwargs))
    leaves = trees.flatten((args, kwargs))[0]
    with state.enable_x64(any(dtypes.is_64_bit(x.dtype) for x in leaves if hasattr(x, "dtype"))):
        return trees.map_leaves(boundary.wrap_if_array, function(*args, **kwargs))
