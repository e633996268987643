"""MindSpore's `.ckpt`: a protobuf message for each tensor or slice of one, then an optional CRC.

The protobuf library encodes names, shapes and dtypes. Tensor contents bypass it, because it would
copy them three times and rejects messages above 2 GB.
"""

import dataclasses
import functools
import io
import itertools
import math
import pathlib
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from jaxms.formats import arrays
from jaxms.formats.files import replace_atomically

SLICE_BYTES = 2**29
# Larger than any real name and shape, and small enough to reject a corrupt length immediately.
_MAX_METADATA_BYTES = 2**16
_MAX_RANK = 32
_CRC_MARKER, _CRC_BYTES, _CRC_CHUNK_BYTES = b"crc_num", 10, 2**20
_ENTRY_FIELD, _TAG_FIELD, _TENSOR_FIELD, _CONTENT_FIELD = 1, 1, 2, 3
# Set in the first entry of a file that ends with a CRC, because a file truncated between two
# entries is otherwise valid. MindSpore skips the field as unknown.
_HAS_CRC_FIELD = 15
_VARINT_WIRE_TYPE, _LENGTH_DELIMITED_WIRE_TYPE = 0, 2
_STRING_DTYPE_NAME = "str"
_INVALID_FORMAT, _TRUNCATED = "the file is not in the .ckpt format", "the file is truncated"


@dataclasses.dataclass
class _TensorSlice:
    """One entry of a file: its metadata, and the byte offsets of its content."""

    name: str
    dims: tuple[int, ...]
    dtype_name: str
    start: int
    stop: int
    has_crc: bool


@functools.cache
def _build_message_classes() -> tuple[Any, Any]:
    """Return the classes of an entry without its tensor, and of a tensor without its content."""
    field = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="checkpoint.proto")
    entry_fields = schema.message_type.add(name="Value").field
    entry_fields.add(name="tag", number=_TAG_FIELD, type=field.TYPE_BYTES)
    entry_fields.add(name="has_crc", number=_HAS_CRC_FIELD, type=field.TYPE_BOOL)
    tensor_fields = schema.message_type.add(name="TensorProto").field
    tensor_fields.add(name="dims", number=1, type=field.TYPE_INT64, label=field.LABEL_REPEATED)
    tensor_fields.add(name="tensor_type", number=2, type=field.TYPE_BYTES)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    entry_class, tensor_class = (
        message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        for name in ("Value", "TensorProto")
    )
    return entry_class, tensor_class


def _encode_field_header(field_number: int, length: int) -> bytes:
    """Return the key and the varint length of a length-delimited field."""
    groups = [length >> shift & 0x7F for shift in range(0, max(length.bit_length(), 1), 7)]
    key = field_number << 3 | _LENGTH_DELIMITED_WIRE_TYPE
    return bytes([key, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def _encode_entries(name: str, value: npt.ArrayLike, has_crc: bool) -> Iterator[bytes | memoryview]:
    """Yield the header and the content of each slice of one array or string."""
    entry_class, tensor_class = _build_message_classes()
    array = np.asarray(value)
    if isinstance(value, str):
        dims, dtype_name = (0,), _STRING_DTYPE_NAME
    else:
        dims, dtype_name = array.shape, arrays.get_dtype_name(name, array.dtype)
    content = arrays.view_as_bytes(array)
    tag = entry_class(tag=name.encode(), has_crc=has_crc or None).SerializeToString()
    metadata = tensor_class(dims=dims, tensor_type=dtype_name.encode()).SerializeToString()
    for start in range(0, max(len(content), 1), SLICE_BYTES):
        chunk = content[start : start + SLICE_BYTES]
        header = metadata + _encode_field_header(_CONTENT_FIELD, len(chunk))
        header = tag + _encode_field_header(_TENSOR_FIELD, len(header) + len(chunk)) + header
        yield _encode_field_header(_ENTRY_FIELD, len(header) + len(chunk)) + header
        yield chunk.data


def write_entries(
    path: pathlib.Path, values: Mapping[str, npt.ArrayLike], with_crc: bool = False
) -> None:
    """Write arrays and strings atomically. Each is converted to NumPy only when it is written."""
    crc = 0
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for index, (name, value) in enumerate(values.items()):
            for chunk in _encode_entries(name, value, with_crc and index == 0):
                file.write(chunk)
                crc = zlib.crc32(chunk, crc) if with_crc else 0
        if with_crc:
            file.write(_CRC_MARKER + crc.to_bytes(_CRC_BYTES))


def _read_varint(file: io.BufferedReader) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            raise ValueError(_TRUNCATED)
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError(_INVALID_FORMAT)


def _read_field_header(file: io.BufferedReader, end: int) -> tuple[int, int]:
    """Return the next field's number and end offset, leaving `file` at its payload."""
    field_number, wire_type = divmod(_read_varint(file), 8)
    length = _read_varint(file)
    if wire_type not in (_VARINT_WIRE_TYPE, _LENGTH_DELIMITED_WIRE_TYPE):
        raise ValueError(_INVALID_FORMAT)
    stop = file.tell() + (0 if wire_type == _VARINT_WIRE_TYPE else length)
    if stop > end:
        raise ValueError(f"{_TRUNCATED}, or a field's length of {length} bytes is corrupt")
    return field_number, stop


def _read_message_metadata(
    file: io.BufferedReader, end: int, skipped_field: int, message_class: Any
) -> tuple[Any, tuple[int, int]]:
    """Return a message without `skipped_field`, and the offsets of that field's payload."""
    metadata, offsets = b"", None
    while (start := file.tell()) < end:
        field_number, stop = _read_field_header(file, end)
        if field_number == skipped_field and offsets is None:
            offsets = (file.tell(), stop)
        elif len(metadata) + stop - start > _MAX_METADATA_BYTES:
            raise ValueError(
                f"an entry is not a tensor, or its metadata exceeds {_MAX_METADATA_BYTES} bytes"
            )
        else:
            file.seek(start)
            metadata += file.read(stop - start)
        file.seek(stop)
    if offsets is None:
        raise ValueError("an entry contains no tensor")
    try:
        return message_class.FromString(metadata), offsets
    except message.DecodeError:
        raise ValueError(_INVALID_FORMAT) from None


def _scan_slices(file: io.BufferedReader, end: int) -> Iterator[_TensorSlice]:
    entry_class, tensor_class = _build_message_classes()
    file.seek(0)
    while file.tell() < end:
        field_number, entry_end = _read_field_header(file, end)
        if field_number != _ENTRY_FIELD:
            raise ValueError(_INVALID_FORMAT)
        entry, (start, stop) = _read_message_metadata(file, entry_end, _TENSOR_FIELD, entry_class)
        file.seek(start)
        tensor, offsets = _read_message_metadata(file, stop, _CONTENT_FIELD, tensor_class)
        file.seek(entry_end)
        dtype_name = tensor.tensor_type.decode()
        yield _TensorSlice(
            entry.tag.decode(), tuple(tensor.dims), dtype_name, *offsets, entry.has_crc
        )


def _get_shape_and_dtype(slices: list[_TensorSlice]) -> tuple[tuple[int, ...], np.dtype]:
    """Return a tensor's shape and dtype, validated against the byte count of its slices."""
    first, byte_count = slices[0], sum(item.stop - item.start for item in slices)
    if first.dtype_name == _STRING_DTYPE_NAME:
        shape: tuple[int, ...] = (byte_count,)
        dtype = np.dtype(np.uint8)
    elif first.dtype_name in arrays.DTYPES:
        # Older versions of MindSpore give a scalar the dims [0].
        shape = () if first.dims == (0,) and byte_count else first.dims
        dtype = arrays.DTYPES[first.dtype_name]
    else:
        raise ValueError(f"'{first.name}' has the unsupported dtype {first.dtype_name!r}")
    is_consistent = len({(item.dims, item.dtype_name) for item in slices}) == 1
    is_valid = is_consistent and len(shape) <= _MAX_RANK and min(shape, default=0) >= 0
    if not is_valid or math.prod(shape) * dtype.itemsize != byte_count:
        raise ValueError(
            f"'{first.name}' declares {first.dtype_name} {list(shape)}, but has {byte_count} bytes"
        )
    return shape, dtype


def _read_trailer(file: io.BufferedReader) -> tuple[int, int | None]:
    """Return the end offset of the entries, and the trailing CRC if there is one."""
    end = file.seek(0, io.SEEK_END) - len(_CRC_MARKER) - _CRC_BYTES
    file.seek(max(end, 0))
    trailer = file.read()
    if end < 0 or not trailer.startswith(_CRC_MARKER):
        return file.tell(), None
    return end, int.from_bytes(trailer[-_CRC_BYTES:])


def _verify_crc(file: io.BufferedReader) -> int:
    """Verify the trailing CRC if there is one, and return the end offset of the entries."""
    end, stored_crc = _read_trailer(file)
    if stored_crc is None:
        return end
    file.seek(0)
    crc = 0
    for start in range(0, end, _CRC_CHUNK_BYTES):
        crc = zlib.crc32(file.read(min(_CRC_CHUNK_BYTES, end - start)), crc)
    if crc != stored_crc:
        raise ValueError("the CRC does not match the contents")
    return end


def has_crc(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return _read_trailer(file)[1] is not None


def _read_value(
    file: io.BufferedReader, slices: list[_TensorSlice], shape: tuple[int, ...], dtype: np.dtype
) -> np.ndarray | str:
    array = arrays.allocate_aligned(shape, dtype)
    unfilled = arrays.view_as_bytes(array)
    for item in slices:
        byte_count = item.stop - item.start
        file.seek(item.start)
        if file.readinto(unfilled[:byte_count].data) != byte_count:
            raise ValueError(_TRUNCATED)
        unfilled = unfilled[byte_count:]
    if slices[0].dtype_name == _STRING_DTYPE_NAME:
        return array.tobytes().decode("utf-32-le").rstrip("\0")
    return array


def read_entries(
    path: pathlib.Path, name_filter: arrays.NameFilter = lambda name: True
) -> Iterator[tuple[str, np.ndarray | str]]:
    """Yield (name, array or string) in file order, reading one value at a time.

    Raises:
        ValueError: The file is corrupt. All metadata is validated before the first value is read.
    """
    with path.open("rb") as file:
        slices_by_name: dict[str, list[_TensorSlice]] = {}
        end = _verify_crc(file)
        all_slices = list(_scan_slices(file, end))
        if end == file.seek(0, io.SEEK_END) and any(item.has_crc for item in all_slices):
            raise ValueError(f"{_TRUNCATED}: it was saved with a CRC, which is missing")
        for name, slices in itertools.groupby(all_slices, lambda item: item.name):
            if name in slices_by_name:
                raise ValueError(f"the name '{name}' is duplicated")
            slices_by_name[name] = list(slices)
        layouts = {name: _get_shape_and_dtype(slices) for name, slices in slices_by_name.items()}
        for name in filter(name_filter, slices_by_name):
            yield name, _read_value(file, slices_by_name[name], *layouts[name])
