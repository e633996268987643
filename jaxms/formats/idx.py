"""MNIST's format: IDX files of images and labels, optionally gzipped."""

import gzip
import math
import pathlib
import struct
import zlib
from typing import IO, NamedTuple

import numpy as np

from jaxms.formats.errors import DataError

# Larger than any dataset in this format, and small enough to reject a corrupt header immediately.
MAX_BYTES = 2**32
_UINT8_MAGIC, _GZIP_MAGIC = b"\0\0\x08", b"\x1f\x8b"
_CHUNK_BYTES = 2**24
_FILE_PREFIXES = {"test": ("t10k", "test"), "train": ("train",)}


class Split(NamedTuple):
    """The training or the test samples: (N, H, W) images and (N,) labels."""

    images: np.ndarray
    labels: np.ndarray


def _find_file(
    directory: pathlib.Path, prefixes: tuple[str, ...], column: str, rank: int
) -> pathlib.Path:
    """Return the file of `column`, under any name that downloads and archivers give it."""
    files = {path.name.lower(): path for path in sorted(directory.iterdir()) if path.is_file()}
    # Some archivers extract each file into a directory of the same name.
    files |= {path.name.lower(): path for path in directory.glob("*ubyte/*ubyte")}
    names = [
        f"{prefix}-{column}{separator}idx{rank}-ubyte" for prefix in prefixes for separator in "-."
    ]
    for name in names:
        for suffix in ("", ".gz"):
            if name + suffix in files:
                return files[name + suffix]
    raise DataError(f"{directory} contains neither {names[0]} nor {names[0]}.gz")


def _parse_array(file: IO[bytes] | gzip.GzipFile, rank: int) -> np.ndarray:
    header = file.read(4 + 4 * rank)
    if len(header) < 4 + 4 * rank or header[:4] != _UINT8_MAGIC + bytes([rank]):
        raise ValueError(f"the header is not that of a uint8 IDX file of rank {rank}")
    shape = struct.unpack(f">{rank}I", header[4:])
    size = math.prod(shape)
    if not 0 < size <= MAX_BYTES:
        raise ValueError(f"the header declares shape {shape}; the limits are 1 byte and 4 GiB")
    # Chunked, so that memory use is bounded by the actual size and not by the declared one.
    content = bytearray()
    while len(content) <= size and (chunk := file.read(min(_CHUNK_BYTES, size + 1 - len(content)))):
        content += chunk
    if len(content) != size:
        problem = "is truncated" if len(content) < size else "has trailing bytes"
        raise ValueError(f"the file {problem}: the header declares shape {shape}")
    return np.frombuffer(content, np.uint8).reshape(shape)


def read_array(path: pathlib.Path, rank: int) -> np.ndarray:
    """Return the uint8 array of `rank` dimensions in one IDX file."""
    try:
        with path.open("rb") as file:
            # Browsers decompress downloads and keep the suffix, so the magic number decides.
            is_gzipped = file.peek(2).startswith(_GZIP_MAGIC)
            return _parse_array(gzip.GzipFile(fileobj=file) if is_gzipped else file, rank)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DataError(f"cannot read {path}: {error}") from None


def _read_split(directory: pathlib.Path, prefixes: tuple[str, ...]) -> Split:
    images_path = _find_file(directory, prefixes, "images", 3)
    labels_path = _find_file(directory, prefixes, "labels", 1)
    images, labels = read_array(images_path, 3), read_array(labels_path, 1)
    if len(images) != len(labels):
        raise DataError(
            f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels"
        )
    return Split(images, labels)


def read_directory(directory: pathlib.Path) -> tuple[Split, Split]:
    """Return the training split and the test split."""
    try:
        train, test = (_read_split(directory, _FILE_PREFIXES[name]) for name in ("train", "test"))
    except OSError as error:
        raise DataError(f"cannot open the directory {directory}: {error.strerror}") from None
    if train.images.shape[1:] != test.images.shape[1:]:
        raise DataError(
            f"in {directory}, training images have shape {train.images.shape[1:]}, but test images "
            f"have shape {test.images.shape[1:]}"
        )
    return train, test


def read_usage(directory: pathlib.Path, usage: str) -> Split:
    """Return the "train" or the "test" split, or "all" splits that exist, the test split first."""
    requested = [prefixes for name, prefixes in _FILE_PREFIXES.items() if usage in (name, "all")]
    names = [path.name.lower() for path in directory.iterdir()]
    existing = [prefixes for prefixes in requested if any(n.startswith(prefixes) for n in names)]
    splits = [_read_split(directory, prefixes) for prefixes in existing or requested]
    return Split(*map(np.concatenate, zip(*splits, strict=True)))
