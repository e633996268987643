"""Schema: the names, dtypes and shapes of columns."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxms.formats import text
from jaxms.typing import DTypeLike, PathLike
from jaxms.validation import ArgumentValidator

_TYPE_NAMES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "string",
)  # fmt: skip


class Schema:
    """The columns of a TFRecordDataset or a GeneratorDataset.

    Args:
        schema_file: JSON with "columns", each with a "type" and a "shape" or a "rank", and an
            optional "numRows".
    """

    def __init__(self, schema_file: PathLike | None = None) -> None:
        self._columns: dict[str, dict[str, Any]] = {}
        self._row_count = 0
        if schema_file is not None:
            if not os.path.isfile(schema_file):
                raise ArgumentValidator(self).make_error(
                    ValueError, "schema_file", "a file", schema_file
                )
            self.from_json(text.read_json(schema_file))

    def add_column(
        self, name: str, de_type: DTypeLike | str, shape: Sequence[int] | None = None
    ) -> None:
        """Add a column. One size may be −1; without `shape`, the column is a vector."""
        type_name = str(de_type).lower()
        if type_name not in _TYPE_NAMES and not isinstance(de_type, str):
            type_name = np.dtype(de_type).name
        validator = ArgumentValidator(self)
        validator.check_choice("de_type", type_name, _TYPE_NAMES)
        column: dict[str, Any] = {"name": name, "rank": 1, "type": type_name}
        if shape is not None:
            column |= {
                "rank": len(shape),
                "shape": [validator.check_int("shape", n, -1) for n in shape],
            }
        self._columns[name] = column

    def parse_columns(self, columns: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Replace the columns with a dict of them, sorted by name, or a list with "name" keys."""
        self._columns = {}
        if isinstance(columns, Mapping):
            columns = [{**columns[name], "name": name} for name in sorted(columns)]
        for column in columns:
            if not column.keys() >= {"name", "type"}:
                raise RuntimeError(
                    f"For 'Schema', a column needs a name and a 'type', but got {column}."
                )
            default_shape: list[int] | None = [] if column.get("rank") == 0 else None
            self.add_column(column["name"], column["type"], column.get("shape", default_shape))

    def from_json(self, json_obj: Mapping[str, Any]) -> None:
        if not isinstance(json_obj, Mapping) or "columns" not in json_obj:
            raise RuntimeError(
                f"For 'Schema', the JSON must have 'columns', but got {json_obj!r:.60}."
            )
        self.parse_columns(json_obj["columns"])
        self._row_count = ArgumentValidator(self).check_int(
            "numRows", json_obj.get("numRows", 0), 0
        )

    def to_json(self) -> str:
        row_count = {"numRows": self._row_count} if self._row_count else {}
        return json.dumps(
            {"columns": list(self._columns.values())} | row_count, indent=2, sort_keys=True
        )

    __str__ = to_json

    @staticmethod
    def get_num_rows(schema: "Schema | PathLike") -> int:
        return resolve_schema(schema)._row_count


def resolve_schema(schema: Schema | PathLike) -> Schema:
    return schema if isinstance(schema, Schema) else Schema(schema)
