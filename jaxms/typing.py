"""Type aliases shared by all packages.

Tensor and its dtypes are defined above this module, so protocols stand for them.
"""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from jax import Array


class SupportsJaxArray(Protocol):
    """An object that converts to a `jax.Array`, such as a Tensor."""

    def __jax_array__(self) -> Array: ...


class SupportsDType(Protocol):
    """An object that NumPy accepts as a dtype, such as `jaxms.float32`."""

    @property
    def dtype(self) -> np.dtype: ...


Scalar: TypeAlias = bool | int | float
Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
"""One axis or several. None selects all axes."""
IntOrInts: TypeAlias = int | Sequence[int]
"""One value for all spatial axes or one per axis, as for a kernel size or a stride."""
DTypeLike: TypeAlias = SupportsDType | np.dtype | type | str
ArrayLike: TypeAlias = SupportsJaxArray | Array | np.ndarray
"""A Tensor, a JAX array or a NumPy array."""
ArrayOrScalar: TypeAlias = ArrayLike | np.generic | Scalar | complex
TensorData: TypeAlias = ArrayOrScalar | Sequence["TensorData"]
"""What a Tensor can be constructed from."""
PathLike: TypeAlias = str | os.PathLike[str]
PyTree: TypeAlias = Any
"""Nested tuples, lists, dicts and registered nodes, with leaves of any type."""
