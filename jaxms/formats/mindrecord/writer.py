"""Writing MindRecord shards. They replace their destinations only when all are complete."""

import array
import contextlib
import os
import pathlib
import secrets
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Self

import msgpack

from jaxms.formats.mindrecord.header import (
    BLOB_PAGE,
    LENGTH_BYTES,
    RAW_PAGE,
    ShardHeader,
    get_index_path,
)
from jaxms.formats.mindrecord.reader import RecordReader
from jaxms.formats.mindrecord.schema import RecordSchema

DEFAULT_HEADER_SIZE, DEFAULT_PAGE_SIZE = 2**24, 2**25
_LOCATION_COLUMNS = (
    "ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END",
    "ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END",
)  # fmt: skip
_SQL_TYPES = {
    "int32": "INTEGER", "int64": "INTEGER", "float32": "REAL", "float64": "REAL", "string": "TEXT",
}  # fmt: skip


def list_shard_paths(path: pathlib.Path, shard_count: int) -> list[pathlib.Path]:
    """Return `path` for one shard, otherwise `path` with each zero-padded shard index appended."""
    if shard_count == 1:
        return [path]
    width = len(str(shard_count - 1))
    return [path.with_name(f"{path.name}{index:0{width}}") for index in range(shard_count)]


def _remove_files(paths: Sequence[pathlib.Path], owner_pid: int) -> None:
    for path in paths if os.getpid() == owner_pid else ():
        path.unlink(missing_ok=True)


class _ShardWriter:
    """Appends rows to a temporary file.

    A row group is the rows of one blob page; their raw records are contiguous in one raw page. A
    new group starts when either page is full.
    """

    def __init__(self, path: pathlib.Path, header: ShardHeader) -> None:
        self._path, self._header = path, header
        self._partial_path = path.with_name(f".{secrets.token_hex(8)}.partial")
        partial_paths = [self._partial_path, get_index_path(self._partial_path)]
        weakref.finalize(self, _remove_files, partial_paths, os.getpid())
        self._partial_path.touch(exist_ok=False)
        self._locations = array.array("q")
        self._last_pages: dict[str, dict[str, Any]] = {}
        self._row_count = 0

    def _has_capacity(self, page_type: str, record: bytes) -> bool:
        page = self._last_pages.get(page_type)
        capacity = 0 if page is None else self._header.page_size - page["page_size"]
        return LENGTH_BYTES + len(record) <= capacity

    def _add_page(self, page_type: str) -> dict[str, Any]:
        previous = self._last_pages.get(page_type)
        row_id = self._row_count if page_type == BLOB_PAGE else 0
        page = self._last_pages[page_type] = {
            "end_row_id": row_id,
            "page_id": len(self._header.pages),
            "page_size": 0,
            "page_type": page_type,
            "page_type_id": 0 if previous is None else previous["page_type_id"] + 1,
            "row_group_ids": [{"id": 0, "offset": 0}] if page_type == BLOB_PAGE else [],
            "shard_id": self._header.shard_id,
            "start_row_id": row_id,
        }
        self._header.pages.append(page)
        return page

    def _write_record(self, file: BinaryIO, page_type: str, record: bytes) -> tuple[int, int, int]:
        """Return the page id, and the record's start and end offset in the page."""
        page = self._last_pages[page_type]
        start = page["page_size"]
        file.seek(self._header.get_page_offset(page["page_id"]) + start)
        file.write(len(record).to_bytes(LENGTH_BYTES, "little") + record)
        page["page_size"] += LENGTH_BYTES + len(record)
        return page["page_id"], start, page["page_size"]

    def append_records(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        with self._partial_path.open("rb+") as file:
            for raw, blob in records:
                has_raw_capacity = self._has_capacity(RAW_PAGE, raw)
                if not (has_raw_capacity and self._has_capacity(BLOB_PAGE, blob)):
                    group_id = self._add_page(BLOB_PAGE)["page_type_id"]
                    if not has_raw_capacity:
                        self._add_page(RAW_PAGE)
                    raw_page = self._last_pages[RAW_PAGE]
                    group = {"id": group_id, "offset": raw_page["page_size"]}
                    raw_page["row_group_ids"].append(group)
                blob_page = self._last_pages[BLOB_PAGE]
                self._locations.extend([self._row_count, *self._write_record(file, RAW_PAGE, raw)])
                self._locations.append(blob_page["page_type_id"])
                self._locations.extend(self._write_record(file, BLOB_PAGE, blob))
                self._row_count = blob_page["end_row_id"] = self._row_count + 1

    def _iter_index_rows(self, file: BinaryIO) -> Iterator[list[Any]]:
        column_count = len(_LOCATION_COLUMNS)
        for offset in range(0, len(self._locations), column_count):
            location = self._locations[offset : offset + column_count].tolist()
            _, page_id, start, end = location[:4]
            file.seek(self._header.get_page_offset(page_id) + start)
            values = msgpack.unpackb(file.read(end - start)[LENGTH_BYTES:])
            yield location + [x for name in self._header.index_fields for x in (0, values[name])]

    def write_header_and_index(self) -> None:
        fields, index_fields = self._header.schema.fields, self._header.index_fields
        columns = [f"{name} INT NOT NULL" for name in _LOCATION_COLUMNS]
        for index, name in enumerate(index_fields):
            columns += [f"INC_{index} INT", f'"{name}_0" {_SQL_TYPES[fields[name]["type"]]}']
        key = ",".join(["ROW_ID", *(f"INC_{index}" for index in range(len(index_fields)))])
        connection = sqlite3.connect(get_index_path(self._partial_path))
        with self._partial_path.open("rb+") as file, contextlib.closing(connection), connection:
            connection.execute(f"CREATE TABLE INDEXES({','.join(columns)}, PRIMARY KEY({key}))")
            connection.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
            connection.execute("INSERT INTO SHARD_NAME VALUES(?)", [self._path.name])
            statement = f"INSERT INTO INDEXES VALUES({','.join('?' * len(columns))})"
            connection.executemany(statement, self._iter_index_rows(file))
            file.seek(0)
            file.write(self._header.encode())
            file.flush()
            os.fsync(file.fileno())

    def replace_destination(self) -> None:
        get_index_path(self._partial_path).replace(get_index_path(self._path))
        self._partial_path.replace(self._path)


class RecordWriter:
    """Writes rows to the shards `paths`.

    Args:
        index_fields: The raw fields to index; by default, all.
    """

    def __init__(
        self,
        paths: Sequence[pathlib.Path],
        schema: RecordSchema,
        index_fields: Sequence[str] = (),
        header_size: int = DEFAULT_HEADER_SIZE,
        page_size: int = DEFAULT_PAGE_SIZE,
    ) -> None:
        names, indexed = [path.name for path in paths], list(index_fields or schema.raw_fields)
        self._shards = [
            _ShardWriter(
                path.absolute(), ShardHeader(schema, names, i, indexed, header_size, page_size)
            )
            for i, path in enumerate(paths)
        ]
        self._schema, self._page_size, self._row_count = schema, page_size, 0

    @classmethod
    def from_reader(cls, reader: RecordReader) -> Self:
        """Return a writer that starts with a copy of the rows of `reader`, for its files."""
        header = reader.headers[0]
        sizes = (header.header_size, header.page_size)
        writer = cls(reader.paths, reader.schema, header.index_fields, *sizes)
        for shard_index, shard in enumerate(writer._shards):
            record_indices = range(reader.shard_row_counts[shard_index])
            shard.append_records(reader.read_records(shard_index, i) for i in record_indices)
        return writer

    def write_rows(self, rows: Sequence[Mapping[str, object]]) -> None:
        """Write consecutive slices of `rows` to the shards, or none if one raises ValueError."""
        records = []
        for index, row in enumerate(rows):
            try:
                records.append(self._schema.encode_row(row))
            except ValueError as error:
                raise ValueError(f"row {index} does not match the schema: {error}") from None
            if (size := LENGTH_BYTES + max(map(len, records[-1]))) > self._page_size:
                raise ValueError(
                    f"row {index} takes {size} bytes, more than the page size, {self._page_size}"
                )
        quotient, remainder = divmod(len(records), len(self._shards))
        start = 0
        for shard_index, shard in enumerate(self._shards):
            # The remainder goes to the next shards in turn, so their sizes stay within one row.
            count = quotient + ((shard_index - self._row_count) % len(self._shards) < remainder)
            if count:
                shard.append_records(records[start : start + count])
            start += count
        self._row_count += len(records)

    def commit(self) -> None:
        for shard in self._shards:
            shard.write_header_and_index()
        for shard in self._shards:
            shard.replace_destination()
