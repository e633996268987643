"""Random access to the rows of MindRecord shards."""

import bisect
import contextlib
import itertools
import os
import pathlib
import sqlite3
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from jaxms.formats.errors import DataError, make_record_error
from jaxms.formats.files import PathLike
from jaxms.formats.mindrecord.header import LENGTH_BYTES, ShardHeader, get_index_path

_INDEX_QUERY = """
    SELECT ROW_ID, PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END,
        PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END
    FROM INDEXES ORDER BY ROW_ID LIMIT ?
"""


def _read_index_table(index_path: pathlib.Path, row_count: int) -> np.ndarray:
    uri = f"{index_path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            rows = connection.execute(_INDEX_QUERY, [row_count + 1])
            return np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, 7)
    except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
        raise DataError(f"cannot read the index {index_path}: {error}") from None


def _read_record_spans(path: pathlib.Path, header: ShardHeader) -> np.ndarray:
    """Return the (start, end) offsets of each row's raw and blob record, all within the file."""
    index_path, row_count = get_index_path(path), header.count_rows()
    if not index_path.is_file():
        raise DataError(f"cannot read {path}: its index, {index_path.name}, is missing")
    table = _read_index_table(index_path, min(row_count, index_path.stat().st_size))
    if len(table) != row_count or (table[:, 0] != np.arange(row_count)).any():
        raise DataError(
            f"cannot read {path}: {index_path.name} does not list its {row_count} records; it is "
            "corrupt or belongs to another file"
        )
    page_ids, starts, ends = np.moveaxis(table[:, 1:].reshape(-1, 2, 3), 2, 0)
    is_valid = (page_ids >= 0) & (page_ids < len(header.pages))
    is_valid &= (starts >= 0) & (starts < ends) & (ends <= header.page_size)
    if not is_valid.all():
        cause = f"its entry in {index_path.name} is outside the pages"
        raise make_record_error(path, int(is_valid.all(1).argmin()), cause)
    spans = np.stack([starts, ends], 2) + header.get_page_offset(page_ids)[..., None]
    is_truncated = spans.max((1, 2), initial=0) > (file_size := path.stat().st_size)
    if is_truncated.any():
        cause = f"the file is truncated to {file_size} bytes"
        raise make_record_error(path, int(is_truncated.argmax()), cause)
    return spans


def _read_record(file: BinaryIO, start: int, end: int) -> memoryview:
    file.seek(start)
    content = memoryview(file.read(end - start))
    if len(content) < end - start:
        raise ValueError("the file is truncated")
    length = int.from_bytes(content[:LENGTH_BYTES], "little")
    if length != len(content) - LENGTH_BYTES:
        raise ValueError(
            f"its stored length, {length}, differs from the index's, {len(content) - LENGTH_BYTES}"
        )
    return content[LENGTH_BYTES:]


def _read_header(path: pathlib.Path) -> ShardHeader:
    if not os.path.isfile(path):
        raise DataError(f"the MindRecord file {path} does not exist")
    return ShardHeader.read_file(path)


class RecordReader:
    """The rows of a dataset. It keeps no file open, so threads and forks may share it.

    Args:
        files: A list of shards, or one path, which stands for all the shards written with it.
    """

    def __init__(self, files: PathLike | Sequence[PathLike]) -> None:
        if isinstance(files, str | os.PathLike):
            path = pathlib.Path(files)
            header = _read_header(path)
            files = [
                path if shard_id == header.shard_id else path.parent / name
                for shard_id, name in enumerate(header.shard_names)
            ]
        self.paths = [pathlib.Path(file).absolute() for file in files]
        self.headers = [_read_header(path) for path in self.paths]
        self.schema = self.headers[0].schema
        for path, header in zip(self.paths, self.headers, strict=True):
            if header.schema != self.schema:
                raise DataError(f"the schema of {path} differs from that of {self.paths[0]}")
        self._spans = list(map(_read_record_spans, self.paths, self.headers))
        self.shard_row_counts = list(map(len, self._spans))
        self._first_row_indices = [0, *itertools.accumulate(self.shard_row_counts)]

    def __len__(self) -> int:
        return self._first_row_indices[-1]

    def read_records(self, shard_index: int, record_index: int) -> tuple[bytes, bytes]:
        """Return the undecoded raw and blob record of a row."""
        path = self.paths[shard_index]
        with open(path, "rb") as file:
            try:
                spans = self._spans[shard_index][record_index].tolist()
                raw, blob = (bytes(_read_record(file, *span)) for span in spans)
            except ValueError as error:
                raise make_record_error(path, record_index, error) from None
        return raw, blob

    def locate_row(self, index: int) -> tuple[int, int]:
        """Return the index of the row's shard, and that of its record in the shard."""
        shard_index = bisect.bisect_right(self._first_row_indices, index) - 1
        return shard_index, index - self._first_row_indices[shard_index]

    def read_row(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        """Return the fields `names`: first the scalars and strings, then the arrays and bytes."""
        shard_index, record_index = self.locate_row(index)
        raw_span, blob_span = self._spans[shard_index][record_index].tolist()
        path, schema = self.paths[shard_index], self.schema
        row: dict[str, Any] = {}
        raw_names = [name for name in names if name not in schema.blob_fields]
        with open(path, "rb") as file:
            try:
                if raw_names:
                    row |= schema.decode_raw_record(_read_record(file, *raw_span), raw_names)
                if len(raw_names) < len(names):
                    row |= schema.decode_blob_record(_read_record(file, *blob_span), names)
            except ValueError as error:
                raise make_record_error(path, record_index, error) from None
        return row
