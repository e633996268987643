"""The fields of a MindRecord dataset, and the encoding of one row."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import msgpack
import numpy as np

NUMBER_TYPES = ("int32", "int64", "float32", "float64")
_FIELD_TYPES = (*NUMBER_TYPES, "string", "bytes")
# The records of a row that has no raw field, or no blob field.
_EMPTY_RAW_RECORD, _EMPTY_BLOB_RECORD = msgpack.packb({"id": 0}), bytes(4)
_WIDTH_CODE_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


def _compress_integers(values: np.ndarray) -> bytes:
    """Return a 4-byte count, 2 bits of log₂(width) for each value, and the narrowed values."""
    values = np.ascontiguousarray(values, "<i8").ravel()
    magnitudes = np.where(values < 0, ~values, values)
    codes = np.searchsorted([2**7, 2**15, 2**31], magnitudes, side="right")
    padded_codes = np.pad(codes, (0, -len(codes) % 4)).reshape(-1, 4)
    bitmap = (padded_codes << _WIDTH_CODE_SHIFTS).sum(1).astype(np.uint8)
    narrowed = values.view(np.uint8).reshape(-1, 8)[np.arange(8) < (1 << codes)[:, None]]
    return len(values).to_bytes(4, "big") + bitmap.tobytes() + narrowed.tobytes()


def _decompress_integers(content: memoryview) -> np.ndarray:
    count = int.from_bytes(content[:4], "big")
    values_offset = 4 + -(-count // 4)
    if values_offset + count > len(content):
        raise ValueError(f"{count} integers do not fit in {len(content)} bytes")
    bitmap = np.frombuffer(content[4:values_offset], np.uint8)
    codes = ((bitmap[:, None] >> _WIDTH_CODE_SHIFTS) & 3).ravel()[:count]
    widths = 1 << codes.astype(np.int64)
    if values_offset + widths.sum() != len(content):
        raise ValueError(f"the widths of {count} integers do not add up to {len(content)} bytes")
    # Each value is read as the high bytes of the 8 that end with it, and is then shifted down.
    padded = bytes(8) + content[values_offset:]
    words = np.ndarray(len(padded) - 7, "<i8", padded, strides=(1,))
    return words[widths.cumsum()] >> (64 - 8 * widths)


def _cast_numbers(value: object, type_name: str) -> np.ndarray:
    """Cast to `type_name`. Floats are rounded to a float type; any other change is an error."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected {type_name}, but got {value!r:.60}")
    with np.errstate(invalid="ignore"):
        result = array.astype(type_name)
    if result.dtype.kind == "i" and not np.array_equal(result, array):
        raise ValueError(f"{value!r:.60} is not representable as {type_name}")
    return result


@dataclasses.dataclass(frozen=True)
class RecordSchema:
    """The fields of each row.

    Attributes:
        fields: {"type": ...} by name, with "shape" for an array.
        blob_fields: The arrays and bytes, in the order of a blob record.
    """

    fields: dict[str, dict[str, Any]]
    blob_fields: tuple[str, ...]
    description: str = dataclasses.field(default="", compare=False)

    @classmethod
    def from_fields(cls, fields: object, description: str = "") -> Self:
        """Validate `fields` and sort them by name. Raise ValueError if they are invalid."""
        if not isinstance(fields, Mapping) or not fields:
            raise ValueError(f"the schema must be a non-empty dict, but got {fields!r:.60}")
        for name, field in fields.items():
            if not (isinstance(name, str) and re.fullmatch(r"\w+", name, re.ASCII)):
                raise ValueError(f"a field name must be letters, digits or '_', but got {name!r}")
            if not isinstance(field, Mapping) or field.keys() - {"shape"} != {"type"}:
                raise ValueError(f"field '{name}' must be a dict of 'type' and an optional 'shape'")
            types = NUMBER_TYPES if "shape" in field else _FIELD_TYPES
            if field["type"] not in types:
                raise ValueError(f"the type of '{name}' must be in {types}, not {field['type']!r}")
            shape = field.get("shape", [])
            if not isinstance(shape, list) or not all(type(n) is int and n >= -1 for n in shape):
                raise ValueError(f"the shape of '{name}' must be a list of sizes, not {shape!r}")
        fields = {name: dict(sorted(fields[name].items())) for name in sorted(fields)}
        blob_fields = (n for n, f in fields.items() if "shape" in f or f["type"] == "bytes")
        return cls(fields, tuple(blob_fields), description)

    @property
    def raw_fields(self) -> list[str]:
        return [name for name in self.fields if name not in self.blob_fields]

    def convert_value(self, name: str, value: object) -> Any:
        """Return `value` as the field's type: an array, bytes, a str, an int or a float."""
        field = self.fields[name]
        if field["type"] == "bytes":
            if not isinstance(value, bytes | bytearray | memoryview):
                raise ValueError(f"expected bytes, but got {value!r:.60}")
            return bytes(value)
        if field["type"] == "string":
            if not isinstance(value, str):
                raise ValueError(f"expected a str, but got {value!r:.60}")
            return str(value)
        array = _cast_numbers(value, field["type"])
        if "shape" in field:
            return array.reshape(field["shape"])
        # MindSpore stores a float32 scalar with all the digits of the Python float.
        return value if type(value) is float and array.dtype.kind == "f" else array.item()

    def encode_row(self, row: Mapping[str, object]) -> tuple[bytes, bytes]:
        """Return the raw record and the blob record. Raise ValueError if `row` does not match."""
        values = {}
        for name in self.fields:
            if name not in row:
                raise ValueError(f"field '{name}' is missing")
            try:
                values[name] = self.convert_value(name, row[name])
            except ValueError as error:
                raise ValueError(f"field '{name}': {error}") from None
        blobs = [values.pop(name) for name in self.blob_fields]
        for index, blob in enumerate(blobs):
            if isinstance(blob, np.ndarray):
                is_integer = blob.dtype.kind == "i"
                blobs[index] = _compress_integers(blob) if is_integer else blob.tobytes()
        if len(blobs) > 1:
            blobs = [part for blob in blobs for part in (len(blob).to_bytes(8, "big"), blob)]
        return (
            msgpack.packb(values) if values else _EMPTY_RAW_RECORD,
            b"".join(blobs) if blobs else _EMPTY_BLOB_RECORD,
        )

    def decode_raw_record(self, record: memoryview, names: Sequence[str]) -> dict[str, Any]:
        """Return the raw fields `names`. Raise ValueError if the record is corrupt."""
        try:
            values = msgpack.unpackb(record)
        except (ValueError, msgpack.UnpackException) as error:
            raise ValueError(f"its scalar fields are not valid MessagePack: {error!r}") from None
        if not isinstance(values, dict) or not values.keys() >= set(names):
            raise ValueError(f"it does not contain all of the fields {list(names)}")
        return {name: self.convert_value(name, values[name]) for name in names}

    def _split_blob_record(self, record: memoryview) -> Iterator[tuple[str, memoryview]]:
        if len(self.blob_fields) == 1:
            yield self.blob_fields[0], record
            return
        for name in self.blob_fields:
            end = 8 + int.from_bytes(record[:8], "big")
            if end > len(record):
                raise ValueError(f"the length of field '{name}' exceeds the record")
            yield name, record[8:end]
            record = record[end:]
        if record:
            raise ValueError(f"{len(record)} bytes follow its last field")

    def decode_blob_record(self, record: memoryview, names: Sequence[str]) -> dict[str, Any]:
        """Return the blob fields `names`. Raise ValueError if the record is corrupt."""
        values: dict[str, Any] = {}
        for name, content in self._split_blob_record(record):
            field = self.fields[name]
            if name not in names:
                continue
            if field["type"] == "bytes":
                values[name] = bytes(content)
            elif field["type"].startswith("int"):
                values[name] = _decompress_integers(content)
            else:
                values[name] = np.frombuffer(content, field["type"])
            if "shape" in field:
                values[name] = values[name].astype(field["type"]).reshape(field["shape"])
        return values
