"""Writing the rows of a dataset to MindRecord files."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxms.dataset._rows import Row
from jaxms.mindrecord import FileWriter
from jaxms.typing import PathLike

_ROWS_PER_WRITE = 64


def _infer_field(name: str, value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    if array.dtype.kind in "SU" and array.size == 1:
        return {"type": "bytes" if array.dtype.kind == "S" else "string"}
    if array.dtype.kind not in "biuf":
        raise RuntimeError(
            f"For 'save', the column '{name}' must be numbers or one string, but has the dtype "
            f"{array.dtype} and the shape {array.shape}."
        )
    prefix = "float" if array.dtype.kind == "f" else "int"
    field: dict[str, Any] = {
        "type": prefix + ("32" if np.can_cast(array.dtype, f"{prefix}32") else "64")
    }
    return field | {"shape": [-1, *array.shape[1:]]} if array.ndim else field


def _convert_value(name: str, array: np.ndarray, field: dict[str, Any]) -> Any:
    if (actual := _infer_field(name, array)) != field:
        raise RuntimeError(f"For 'save', the column '{name}' changes from {field} to {actual}.")
    if field["type"] == "bytes":
        return array.tobytes()
    return array.item() if field["type"] == "string" else array


def save_rows(rows: Iterator[Row], file_name: PathLike, shard_count: int) -> None:
    writer = FileWriter(file_name, shard_count)
    fields: dict[str, dict[str, Any]] = {}
    while chunk := list(itertools.islice(rows, _ROWS_PER_WRITE)):
        if not fields:
            fields = {name: _infer_field(name, value) for name, value in chunk[0].items()}
            writer.add_schema({name.replace("/", "_"): field for name, field in fields.items()})
        writer.write_raw_data(
            [
                {n.replace("/", "_"): _convert_value(n, row[n], f) for n, f in fields.items()}
                for row in chunk
            ]
        )
    if not fields:
        raise RuntimeError("For 'save', the dataset has no rows.")
    writer.commit()
