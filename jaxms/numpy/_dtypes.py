"""Queries of dtypes and sizes."""

import functools
from typing import cast

import numpy as np

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.numpy._arguments import (
    get_dtype,
    normalize_dtype,
    to_tensor,
)
from jaxms.typing import (
    DTypeLike,
    TensorData,
)
from jaxms.validation import ArgumentValidator, normalize_axis

__all__ = [
    "array_str", "promote_types", "result_type", "size",
]  # fmt: skip


def promote_types(type1: DTypeLike, type2: DTypeLike) -> dtypes.Type:
    """Return the dtype of the sum of Tensors that have these dtypes."""
    return promote_dtypes(normalize_dtype(type1), normalize_dtype(type2))


def result_type(*arrays_and_dtypes: TensorData | DTypeLike) -> dtypes.Type:
    """Return the common dtype of Tensors, numbers and dtypes."""
    if not arrays_and_dtypes:
        raise ValueError("For 'result_type', at least one Tensor or dtype is required.")
    types = (
        normalize_dtype(x)
        if isinstance(x, dtypes.Type | np.dtype | type | str)
        else get_dtype(cast("TensorData", x))
        for x in arrays_and_dtypes
    )
    return functools.reduce(promote_dtypes, types)


def size(a: TensorData, axis: int | None = None) -> int:
    """Return the number of elements, or the size of `axis`."""
    x = to_tensor(a)
    return x.size if axis is None else x.shape[normalize_axis(axis, x.ndim)]


def array_str(a: Tensor) -> str:
    """Return `str(a)`."""
    return str(ArgumentValidator("array_str").check_type("a", a, Tensor, "a Tensor"))
