"""Distinct elements. The size of a result depends on the values, so it is computed on the host."""

from typing import Any

import numpy as np

from jaxms import validation
from jaxms.core.tensor.boundary import wrap_if_array

Results = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The distinct values, the index in them of each input element, and their counts."""


def find_unique(values: np.ndarray, dim: int | None) -> Results:
    """Find the distinct elements, or slices along `dim`, in ascending order."""
    axis = None if dim is None else validation.normalize_axis(dim, values.ndim, "dim")
    # NumPy finds slices by a structured dtype, which has no order for bfloat16.
    keys = values.astype(np.float32) if values.dtype.kind == "V" else values
    distinct, inverse, counts = np.unique(keys, False, True, True, axis, equal_nan=False)
    return distinct.astype(values.dtype), inverse, counts


def find_first_occurrences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the elements with a new value, and the rank of each value among those."""
    _, first_indices, sorted_inverse = np.unique(values, return_index=True, return_inverse=True)
    index_dtype = np.int64 if values.dtype == np.int64 else np.int32
    occurrence_ranks = np.argsort(np.argsort(first_indices)).astype(index_dtype)
    is_first = np.zeros(values.shape, bool)
    is_first.flat[first_indices] = True
    return is_first, occurrence_ranks[sorted_inverse].reshape(values.shape)


def find_runs(values: np.ndarray, dim: int | None) -> Results:
    """Find the runs of equal consecutive elements, or slices along `dim`."""
    axis = 0 if dim is None else validation.normalize_axis(dim, values.ndim, "dim")
    slices = values.ravel() if dim is None else np.moveaxis(values, axis, 0)
    is_start = np.ones(len(slices), bool)
    is_start[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, slices.ndim)))
    inverse = (np.cumsum(is_start) - 1).reshape(values.shape if dim is None else -1)
    counts = np.diff(np.flatnonzero(is_start), append=len(slices))
    return np.moveaxis(slices[is_start], 0, axis), inverse, counts


def select_results(results: Results, return_inverse: bool, return_counts: bool) -> Any:
    """Return the requested results as Tensors, in a tuple if there are several."""
    flags = (True, return_inverse, return_counts)
    tensors = [wrap_if_array(np.asarray(x)) for x, flag in zip(results, flags, strict=True) if flag]
    return tuple(tensors) if len(tensors) > 1 else tensors[0]
