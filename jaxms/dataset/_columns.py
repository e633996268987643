"""Selecting, replacing, padding and stacking the columns of rows."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from jaxms.core.tensor import Tensor
from jaxms.dataset._rows import Row
from jaxms.formats.arrays import allocate_aligned

ColumnNames: TypeAlias = str | Sequence[str]
Operation: TypeAlias = Callable[..., Any]
"""A function of some columns that returns one value, or a tuple with one for each output."""

METADATA_PREFIX = "_meta-"
"""Iterators omit a column whose name starts with this, until it is renamed."""


def normalize_names(columns: ColumnNames | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def select_columns(row: Row, names: Sequence[str]) -> list[Any]:
    try:
        return [row[name] for name in names]
    except KeyError:
        raise RuntimeError(
            f"The dataset has the columns {list(row)}, not all of {list(names)}."
        ) from None


def check_same_columns(row: Row, expected_names: list[str]) -> None:
    if list(row) != expected_names:
        raise RuntimeError(
            f"All rows must have the same columns, but got {expected_names} and {list(row)}."
        )


def apply_operations(operations: Sequence[Operation], values: Sequence[Any]) -> tuple[Any, ...]:
    """Pass `values` through the operations in sequence."""
    for operation in operations:
        result = operation(*values)
        values = result if isinstance(result, tuple) else (result,)
    return tuple(values)


def _copy_dict_entry(value: Any) -> Any:
    return copy_value(value) if isinstance(value, dict | np.ndarray | Tensor) else copy.copy(value)


def copy_value(value: Any) -> Any:
    """Return an array, or a dict, that shares no buffer that the user's code may reuse."""
    if isinstance(value, dict):
        return {key: _copy_dict_entry(entry) for key, entry in value.items()}
    if value is None:
        raise RuntimeError("A dataset's source or transform returned None for a column.")
    return np.array(value)


def to_writable(value: Any) -> Any:
    """Return an array as the user's code expects it: C-contiguous and writable."""
    if isinstance(value, np.ndarray) and not (value.flags.c_contiguous and value.flags.writeable):
        return value.copy()
    return value


def replace_columns(
    row: Row, inputs: Sequence[str], outputs: Sequence[str], values: Sequence[Any]
) -> Row:
    """Replace `inputs` with `outputs`: at the same indices if their counts match, else first."""
    if len(values) != len(outputs):
        raise RuntimeError(
            f"The operation returned {len(values)} value(s) for the columns {outputs}."
        )
    new_columns = dict(zip(outputs, values, strict=True))
    if inputs == outputs:
        return row | new_columns
    if len(outputs) != len(inputs):
        entries = [*new_columns.items(), *((n, x) for n, x in row.items() if n not in inputs)]
    else:
        replacements = dict(zip(inputs, zip(outputs, values, strict=True), strict=True))
        entries = [replacements.get(name, (name, value)) for name, value in row.items()]
    if len(result := dict(entries)) < len(row) - len(inputs) + len(outputs):
        raise RuntimeError(f"The output columns {outputs} repeat a name, or one of {list(row)}.")
    return result


def pad_array(array: np.ndarray, shape: Sequence[int | None], value: Any = None) -> np.ndarray:
    """Pad or truncate the end of each axis whose size in `shape` is not None or −1."""
    if len(shape) != array.ndim:
        raise RuntimeError(f"An array of shape {array.shape} cannot be padded to {list(shape)}.")
    sizes = [old if new in (None, -1) else new for old, new in zip(array.shape, shape, strict=True)]
    is_text = array.dtype.kind in "SU"
    if value is not None and isinstance(value, str | bytes) != is_text:
        raise RuntimeError(f"An array of {array.dtype} cannot be padded with {value!r}.")
    dtype = np.result_type(array, np.array(value)) if is_text and value else array.dtype
    padded = (
        np.zeros(sizes, dtype) if value is None else np.full(sizes, np.array(value).astype(dtype))
    )
    region = tuple(map(slice, np.minimum(array.shape, sizes)))
    padded[region] = array[region]
    return padded


def stack_column(name: str, values: Sequence[Any]) -> Any:
    """Stack arrays, or each entry of dicts. XLA's CPU backend adopts the result without a copy."""
    if isinstance(values[0], dict):
        if any(not isinstance(x, dict) or x.keys() != values[0].keys() for x in values):
            raise RuntimeError(f"The column '{name}' cannot be batched: its dicts differ in keys.")
        return {key: stack_column(f"{name}.{key}", [x[key] for x in values]) for key in values[0]}
    arrays = [np.asarray(value) for value in values]
    shapes, dtypes = {array.shape for array in arrays}, {array.dtype for array in arrays}
    if len(shapes) > 1:
        raise RuntimeError(
            f"The column '{name}' cannot be batched: it has the shapes {sorted(shapes)[:4]}."
        )
    if len(dtypes) > 1 or arrays[0].dtype.kind not in "biuf":
        return np.array(arrays, order="C")
    batch = allocate_aligned((len(arrays), *arrays[0].shape), arrays[0].dtype)
    for index, array in enumerate(arrays):
        batch[index] = array
    return batch
