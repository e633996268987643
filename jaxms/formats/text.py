"""Text, CSV and JSON files, in UTF-8 or, with a byte order mark, in UTF-16 or UTF-32."""

import codecs
import csv
import json
import re
from collections.abc import Iterator
from typing import Any

from jaxms.formats.errors import DataError
from jaxms.formats.files import PathLike

_ENCODINGS_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# "surrogateescape" decodes an invalid byte to one of these. NUL indicates unmarked UTF-16.
_INVALID_CHARACTER = re.compile("[\0\udc80-\udcff]")
_MAX_FIELD_CHARACTERS = 2**31 - 1


def make_line_error(path: PathLike, line_number: int, cause: object) -> DataError:
    return DataError(f"cannot read line {line_number} of {path}: {cause}")


def iter_lines(path: PathLike) -> Iterator[str]:
    """Yield each line with its ending, which is LF, CRLF or CR."""
    with open(path, "rb") as binary_file:
        start = binary_file.read(4)
    marked = (name for mark, name in _ENCODINGS_BY_MARK.items() if start.startswith(mark))
    encoding, line_number = next(marked, "utf-8-sig"), 0
    with open(path, encoding=encoding, errors="surrogateescape", newline="") as file:
        try:
            for line_number, line in enumerate(file, 1):
                if _INVALID_CHARACTER.search(line):
                    cause = "it is not UTF-8 text; convert the file's encoding to UTF-8"
                    raise make_line_error(path, line_number, cause)
                yield line
        except UnicodeDecodeError as error:
            raise make_line_error(path, line_number + 1, error) from None


def iter_nonempty_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Yield the number of each non-empty line, and its text without the ending."""
    for line_number, line in enumerate(iter_lines(path), 1):
        if text := line.rstrip("\r\n"):
            yield line_number, text


def iter_csv_records(path: PathLike, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the fields of each record. Empty lines are skipped."""
    csv.field_size_limit(_MAX_FIELD_CHARACTERS)
    reader, line_number = csv.reader(iter_lines(path), delimiter=delimiter, strict=True), 1
    try:
        for fields in reader:
            if fields:
                yield line_number, fields
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise make_line_error(path, line_number, f"its quotes are invalid: {error}") from None


def iter_json_lines(path: PathLike) -> Iterator[tuple[int, Any]]:
    """Yield the number and the JSON value of each line that is not blank."""
    for line_number, line in iter_nonempty_lines(path):
        try:
            if line.strip():
                yield line_number, json.loads(line)
        except json.JSONDecodeError as error:
            raise make_line_error(path, line_number, f"invalid JSON: {error.msg}") from None


def read_json(path: PathLike) -> Any:
    try:
        return json.loads("".join(iter_lines(path)))
    except json.JSONDecodeError as error:
        raise make_line_error(path, error.lineno, f"invalid JSON: {error.msg}") from None
