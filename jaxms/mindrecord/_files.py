"""FileWriter and FileReader."""

import copy
import enum
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from jaxms.formats.mindrecord import RecordReader, RecordSchema, RecordWriter, header, writer
from jaxms.mindrecord._errors import (
    MRMDefineIndexError,
    MRMInvalidSchemaError,
    ParamTypeError,
    ParamValueError,
)
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

_MAX_SHARD_COUNT = 1000


class MSRStatus(enum.IntEnum):
    SUCCESS = 0
    FAILED = 1


SUCCESS, FAILED = MSRStatus


class FileWriter:
    """Writes rows to MindRecord files, which appear when `commit` is called.

    Args:
        shard_num: The number of files. With several, the index of each is appended to `file_name`.
        overwrite: Whether existing files may be replaced.

    Example:
        ```python
        writer = FileWriter("train.mindrecord")
        writer.add_schema({"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}})
        writer.write_raw_data([{"label": 1, "ids": np.arange(3)}])
        writer.commit()
        ```
    """

    def __init__(self, file_name: PathLike, shard_num: int = 1, overwrite: bool = False) -> None:
        self._validator = validator = ArgumentValidator(self)
        if not file_name or str(file_name).endswith("/"):
            raise validator.make_error(ParamValueError, "file_name", "a file's path", file_name)
        if not isinstance(shard_num, int) or not 1 <= shard_num <= _MAX_SHARD_COUNT:
            expected = f"an int in [1, {_MAX_SHARD_COUNT}]"
            raise validator.make_error(ParamValueError, "shard_num", expected, shard_num)
        if not isinstance(overwrite, bool):
            raise validator.make_error(ParamValueError, "overwrite", "a bool", overwrite)
        self._paths = writer.list_shard_paths(pathlib.Path(file_name), shard_num)
        self._overwrite, self._is_committed = overwrite, False
        self._schema: RecordSchema | None = None
        self._index_fields: list[str] = []
        self._sizes: dict[str, int] = {}
        self._writer: RecordWriter | None = None

    @classmethod
    def open_for_append(cls, file_name: PathLike) -> Self:
        """Return a writer that adds rows to the dataset that has the shard `file_name`."""
        instance, reader = cls(file_name), RecordReader(file_name)
        instance._schema, instance._writer = reader.schema, RecordWriter.from_reader(reader)
        return instance

    def _check_not_started(self, method_name: str) -> None:
        if self._writer is not None:
            raise RuntimeError(f"For 'FileWriter', '{method_name}' must precede the first write.")

    def _get_schema(self) -> RecordSchema:
        if self._schema is None:
            raise RuntimeError("For 'FileWriter', 'add_schema' must be called first.")
        return self._schema

    def add_schema(self, content: Mapping[str, Mapping[str, Any]], desc: str | None = None) -> None:
        """Define the fields, each as {"type": ...} with an optional "shape" for numbers.

        The types are "int32", "int64", "float32", "float64", "string" and "bytes".
        """
        if self._schema is not None:
            raise RuntimeError("For 'FileWriter', 'add_schema' can be called only once.")
        try:
            self._schema = RecordSchema.from_fields(content, desc or "")
        except ValueError as error:
            raise MRMInvalidSchemaError(f"For 'FileWriter', {error}.") from None

    def add_index(self, index_fields: list[str]) -> None:
        """Index only these scalar or string fields; by default, all of them are indexed."""
        self._check_not_started("add_index")
        make_error, raw_fields = self._validator.make_error, self._get_schema().raw_fields
        if not index_fields or not isinstance(index_fields, list):
            raise ParamTypeError("index_fields", "a non-empty list")
        if not all(name in raw_fields for name in index_fields):
            expected = f"among the scalar and string fields {raw_fields}"
            raise make_error(MRMDefineIndexError, "index_fields", expected, index_fields)
        self._index_fields = list(dict.fromkeys([*self._index_fields, *index_fields]))

    def _set_size(self, name: str, size: int, limits: tuple[int, int]) -> None:
        self._check_not_started(f"set_{name}")
        if not limits[0] <= self._validator.check_int(name, size) <= limits[1] or size % 4:
            expected = f"a multiple of 4 in {list(limits)}"
            raise self._validator.make_error(RuntimeError, name, expected, size)
        self._sizes[name] = int(size)

    def set_header_size(self, header_size: int) -> None:
        """Set the bytes reserved for the header of each file; 16 MiB by default."""
        self._set_size("header_size", header_size, header.HEADER_SIZE_RANGE)

    def set_page_size(self, page_size: int) -> None:
        """Set the bytes of a page, which bound the size of a row; 32 MiB by default."""
        self._set_size("page_size", page_size, header.PAGE_SIZE_RANGE)

    def _open_writer(self) -> RecordWriter:
        if self._writer is None:
            for path in () if self._overwrite else self._paths:
                if path.exists() or header.get_index_path(path).exists():
                    raise RuntimeError(
                        f"For 'FileWriter', {path} or its index already exists. Remove them, or "
                        "pass overwrite=True."
                    )
            if not (directory := self._paths[0].parent).is_dir():
                raise RuntimeError(f"For 'FileWriter', the directory {directory} does not exist.")
            schema = self._get_schema()
            self._writer = RecordWriter(self._paths, schema, self._index_fields, **self._sizes)
        return self._writer

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> None:
        """Write rows, each a dict with all of the schema's fields. `parallel_writer` is a hint.

        Raises:
            RuntimeError: A row does not match the schema. None of `raw_data` is written.
        """
        if not isinstance(raw_data, list) or not all(isinstance(row, dict) for row in raw_data):
            raise ParamTypeError("raw_data", "a list of dicts")
        if self._is_committed:
            raise RuntimeError("For 'FileWriter', 'write_raw_data' cannot follow 'commit'.")
        try:
            self._open_writer().write_rows(raw_data)
        except ValueError as error:
            raise RuntimeError(f"For 'FileWriter', in 'raw_data', {error}.") from None

    def commit(self) -> None:
        """Write the headers and indexes, and move the files to their names."""
        if not self._is_committed:
            self._open_writer().commit()
        self._is_committed = True


class FileReader:
    """Reads the rows of MindRecord files in order. `num_consumer` and `operator` are hints.

    Args:
        file_name: A list of shards, or one path, which stands for all the shards written with it.
        columns: The fields to read; by default, all.
    """

    def __init__(
        self,
        file_name: PathLike | Sequence[PathLike],
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: int | None = None,
    ) -> None:
        validator = ArgumentValidator(self)
        if not file_name:
            raise validator.make_error(ParamValueError, "file_name", "non-empty", file_name)
        if columns and not isinstance(columns, list):
            raise ParamTypeError("columns", "a list")
        self._reader = RecordReader(file_name)
        fields = list(self._reader.schema.fields)
        self._columns, self._next_index = columns or fields, 0
        if not set(self._columns) <= set(fields):
            raise validator.make_error(RuntimeError, "columns", f"among {fields}", columns)

    def get_next(self) -> Iterator[dict[str, Any]]:
        """Yield each row that has not been read yet, as a dict by field."""
        while self._next_index < len(self._reader):
            self._next_index += 1
            yield self._reader.read_row(self._next_index - 1, self._columns)

    def schema(self) -> dict[str, dict[str, Any]]:
        return copy.deepcopy(self._reader.schema.fields)

    def len(self) -> int:
        """Return the number of rows."""
        return len(self._reader)

    def close(self) -> None:
        """Stop reading."""
        self._next_index = len(self._reader)
