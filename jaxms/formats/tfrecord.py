"""TFRecord files of `tf.train.Example` messages.

A record is its 8-byte length, a masked CRC-32C of that, its content and a masked CRC-32C of that.
"""

import functools
import gzip
import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from jaxms.formats.errors import DataError, make_record_error

COMPRESSION_TYPES = ("", "GZIP", "ZLIB")
_PREFIX, _CRC_BYTES = struct.Struct("<QI"), 4
_MAX_RECORD_BYTES = 2**31 - 1  # protobuf's limit
_CHUNK_BYTES = 2**20
_TRUNCATED = "the file is truncated"


class Record(NamedTuple):
    """The location of a record. One from a compressed file has its content and CRC instead."""

    path: str
    record_index: int
    offset: int
    length: int
    content: bytes | None


class _ZlibStream(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._decompressor = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._decompressor.eof:
            compressed = self._decompressor.unconsumed_tail or self._file.read(2**16)
            if content := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not compressed and not self._decompressor.eof:
                raise EOFError(_TRUNCATED)
        return 0


def _compute_masked_crc(content: bytes) -> int:
    import google_crc32c

    crc = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _read_in_chunks(stream: Any, byte_count: int) -> bytes:
    """Read `byte_count` bytes. Memory grows with the data that exists, not with the request."""
    chunks = []
    while byte_count:
        chunks.append(stream.read(min(byte_count, _CHUNK_BYTES)))
        if not chunks[-1]:
            raise EOFError(_TRUNCATED)
        byte_count -= len(chunks[-1])
    return b"".join(chunks)


def _parse_length(prefix: bytes, is_first_record: bool) -> int:
    if len(prefix) < _PREFIX.size:
        raise EOFError(_TRUNCATED)
    length, crc = _PREFIX.unpack(prefix)
    if crc != _compute_masked_crc(prefix[:8]):
        hint = "; check the file's format and 'compression_type'" if is_first_record else ""
        raise ValueError(f"the checksum of its length is wrong{hint}")
    if length > _MAX_RECORD_BYTES:
        raise ValueError(f"its length, {length}, exceeds the limit of {_MAX_RECORD_BYTES} bytes")
    return length


def iter_records(path: str, compression_type: str = "") -> Iterator[Record]:
    """Yield the records of a file. Of an uncompressed one, only the lengths are read."""
    with open(path, "rb") as file:
        stream: Any = file
        if compression_type == "GZIP":
            stream = gzip.GzipFile(fileobj=file)
        elif compression_type == "ZLIB":
            stream = io.BufferedReader(_ZlibStream(file))
        file_size, record_index = os.fstat(file.fileno()).st_size, 0
        try:
            while prefix := stream.read(_PREFIX.size):
                length = _parse_length(prefix, record_index == 0)
                if compression_type:
                    content = _read_in_chunks(stream, length + _CRC_BYTES)
                    yield Record(path, record_index, 0, length, content)
                else:
                    offset = file.tell()
                    if file.seek(length + _CRC_BYTES, os.SEEK_CUR) > file_size:
                        raise EOFError(
                            f"{_TRUNCATED}: {length} bytes should follow offset {offset}"
                        )
                    yield Record(path, record_index, offset, length, None)
                record_index += 1
        except (EOFError, ValueError, OSError, zlib.error) as error:
            raise make_record_error(path, record_index, error) from None


@functools.cache
def _get_example_class() -> Any:
    """Build `tf.train.Example`. A map is declared as its wire format, a list of entries."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    fields_by_message: dict[str, list[tuple[str, Any, bool]]] = {
        "BytesList": [("value", field.TYPE_BYTES, True)],
        "FloatList": [("value", field.TYPE_FLOAT, True)],
        "Int64List": [("value", field.TYPE_INT64, True)],
        "Feature": [(name.lower(), f"{name}List", False) for name in ("Bytes", "Float", "Int64")],
        "Entry": [("key", field.TYPE_STRING, False), ("feature", "Feature", False)],
        "Features": [("entries", "Entry", True)],
        "Example": [("features", "Features", False)],
    }
    for message_name, fields in fields_by_message.items():
        message_type = file.message_type.add(name=message_name)
        for number, (name, kind, is_repeated) in enumerate(fields, 1):
            label = field.LABEL_REPEATED if is_repeated else field.LABEL_OPTIONAL
            options: Any = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
            message_type.field.add(name=name, number=number, label=label, **options)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def _convert_feature(feature: Any) -> np.ndarray | list[bytes]:
    if feature.HasField("bytes"):
        return list(feature.bytes.value)
    if feature.HasField("float"):
        return np.array(feature.float.value, np.float32)
    return np.array(feature.int64.value, np.int64)


def read_example(record: Record) -> dict[str, np.ndarray | list[bytes]]:
    """Return the features of a record by name, each as float32, int64 or a list of bytes."""
    content = record.content
    if content is None:
        with open(record.path, "rb") as file:
            file.seek(record.offset)
            content = file.read(record.length + _CRC_BYTES)
    content, crc = content[: record.length], content[record.length :]
    if crc != _compute_masked_crc(content).to_bytes(_CRC_BYTES, "little"):
        raise make_example_error(record, "the checksum of its content is wrong")
    try:
        entries = _get_example_class().FromString(content).features.entries
    except message.DecodeError:
        raise make_example_error(record, "it is not a tf.train.Example") from None
    return {entry.key: _convert_feature(entry.feature) for entry in entries}


def make_example_error(record: Record, cause: object) -> DataError:
    return make_record_error(record.path, record.record_index, cause)
