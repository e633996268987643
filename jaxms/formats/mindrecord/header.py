"""The header of a MindRecord shard."""

import dataclasses
import json
import os
import pathlib
from typing import Any, Self

from jaxms.formats.errors import DataError
from jaxms.formats.mindrecord.schema import RecordSchema

LENGTH_BYTES = 8
"""The size of the little-endian length that precedes the header and each record."""
HEADER_SIZE_RANGE, PAGE_SIZE_RANGE = (2**14, 2**27), (2**15, 2**28)
BLOB_PAGE, RAW_PAGE = "BLOB_DATA", "RAW_DATA"
_VERSION = "3.0"


def get_index_path(shard_path: pathlib.Path) -> pathlib.Path:
    return shard_path.with_name(f"{shard_path.name}.db")


def _check_int(name: str, value: object, minimum: int, maximum: int) -> int:
    if type(value) is not int or not minimum <= value <= maximum:
        raise ValueError(f"'{name}' must be in [{minimum}, {maximum}], but is {value!r:.40}")
    return value


@dataclasses.dataclass
class ShardHeader:
    """The layout of one shard.

    Attributes:
        shard_names: The file names of all shards of the dataset.
        index_fields: The raw fields that the index has a column for.
        pages: The JSON object of each page, in file order.
    """

    schema: RecordSchema
    shard_names: list[str]
    shard_id: int
    index_fields: list[str]
    header_size: int
    page_size: int
    pages: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @classmethod
    def read_file(cls, path: pathlib.Path) -> Self:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(LENGTH_BYTES), "little")
            try:
                available = min(os.fstat(file.fileno()).st_size, HEADER_SIZE_RANGE[1])
                _check_int("length", length, 2, available - LENGTH_BYTES)
                return cls._parse_json(json.loads(file.read(length)))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise DataError(
                    f"cannot read {path}: it is not a MindRecord file, or its header is truncated "
                    f"or corrupt ({type(error).__name__}: {error})"
                ) from None

    @classmethod
    def _parse_json(cls, content: dict[str, Any]) -> Self:
        if content["version"] != _VERSION:
            raise ValueError(f"version {content['version']!r} is not {_VERSION!r}")
        entry = content["schema"][0]
        schema = RecordSchema.from_fields(entry["schema"], entry["desc"])
        if sorted(entry["blob_fields"]) != list(schema.blob_fields):
            raise ValueError("'blob_fields' does not match the schema")
        shard_names = [pathlib.PureWindowsPath(name).name for name in content["shard_addresses"]]
        header = cls(
            dataclasses.replace(schema, blob_fields=tuple(entry["blob_fields"])),
            shard_names,
            _check_int("shard_id", content["shard_id"], 0, len(shard_names) - 1),
            [field["index_field"] for field in content["index_fields"] or ()],
            _check_int("header_size", content["header_size"], *HEADER_SIZE_RANGE),
            _check_int("page_size", content["page_size"], *PAGE_SIZE_RANGE),
            content["page"] or [],
        )
        _check_int("end_row_id", header.count_rows(), 0, 2**63 - 1)
        return header

    def count_rows(self) -> int:
        return sum(
            page["end_row_id"] - page["start_row_id"]
            for page in self.pages
            if page["page_type"] == BLOB_PAGE
        )

    def get_page_offset(self, page_id: Any) -> Any:
        """Return the file offset of a page, or of each in an array."""
        return self.header_size + self.page_size * page_id

    def encode(self) -> bytes:
        schema = self.schema
        content = {
            "header_size": self.header_size,
            "index_fields": [{"index_field": n, "schema_id": 0} for n in self.index_fields] or None,
            "page": self.pages or None,
            "page_size": self.page_size,
            "compression_size": 0,
            "schema": [
                {
                    "blob_fields": schema.blob_fields,
                    "desc": schema.description,
                    "schema": schema.fields,
                }
            ],
            "shard_addresses": self.shard_names,
            "shard_id": self.shard_id,
            "statistics": None,
            "version": _VERSION,
        }
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
        if LENGTH_BYTES + len(text) > self.header_size:
            raise ValueError(
                f"the header takes {len(text)} bytes, more than the header size, {self.header_size}"
            )
        return len(text).to_bytes(LENGTH_BYTES, "little") + text
