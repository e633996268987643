"""The dtypes and byte buffers of the arrays in a checkpoint."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import ml_dtypes
import numpy as np

NameFilter: TypeAlias = Callable[[str], bool]
"""Returns whether to read the entry of a name."""

# The supported dtypes, by the names that a `.ckpt` stores.
DTYPES: dict[str, np.dtype] = {
    "Bool": np.dtype(np.bool_),
    **{f"Int{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"Float{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BFloat16": np.dtype(ml_dtypes.bfloat16),
    **{f"Complex{bits}": np.dtype(f"complex{bits}") for bits in (64, 128)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# XLA's CPU backend adopts a buffer with this alignment without copying it.
_ALIGNMENT_BYTES = 64


def get_dtype_name(name: str, dtype: np.dtype) -> str:
    """Return MindSpore's name for `dtype`, the dtype of the entry `name`."""
    if dtype not in _DTYPE_NAMES:
        raise ValueError(f"'{name}' has the unsupported dtype {dtype}")
    return _DTYPE_NAMES[dtype]


def view_as_bytes(array: np.ndarray) -> np.ndarray:
    """Return the row-major bytes of `array`: a view if it is C-contiguous, otherwise a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def allocate_aligned(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Return an uninitialized array whose buffer is aligned to 64 bytes."""
    byte_count = math.prod(shape) * dtype.itemsize
    buffer = np.empty(byte_count + _ALIGNMENT_BYTES, np.uint8)
    offset = -buffer.ctypes.data % _ALIGNMENT_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)
