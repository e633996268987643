"""Safetensors with MindSpore's metadata. The format has no strings, so they are metadata too."""

import pathlib
import zlib
from collections.abc import Iterator, Mapping

import numpy as np
import numpy.typing as npt
import safetensors
import safetensors.numpy

from jaxms.formats import arrays
from jaxms.formats.files import replace_atomically

_STRING_PREFIX, _CRC_KEY = "text:", "crc_num"


def _update_crc(crc: int, name: str, array: np.ndarray) -> int:
    return zlib.crc32(arrays.view_as_bytes(array).data, zlib.crc32(name.encode(), crc))


def write_entries(
    path: pathlib.Path, values: Mapping[str, npt.ArrayLike], with_crc: bool = False
) -> None:
    """Write arrays and strings atomically."""
    metadata, tensors, crc = {"format": "ms"}, {}, 0
    for name, value in sorted(values.items()):
        if isinstance(value, str):
            metadata[_STRING_PREFIX + name] = value
        else:
            tensors[name] = np.asarray(value, order="C")
            crc = _update_crc(crc, name, tensors[name]) if with_crc else 0
    if with_crc:
        metadata[_CRC_KEY] = str(crc)
    with replace_atomically(path) as temporary_path:
        try:
            safetensors.numpy.save_file(tensors, temporary_path, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None


def read_entries(
    path: pathlib.Path, name_filter: arrays.NameFilter = lambda name: True
) -> Iterator[tuple[str, np.ndarray | str]]:
    """Yield (name, array) sorted by name, reading one at a time, and then (name, string).

    Raises:
        ValueError: The file is corrupt. A CRC mismatch is raised after the last array.
    """
    crc = 0
    try:
        with safetensors.safe_open(path, "np", backend="pread") as file:
            metadata = file.metadata() or {}
            has_crc = _CRC_KEY in metadata
            for name in sorted(file.keys()):
                is_selected = name_filter(name)
                if is_selected or has_crc:
                    array = file.get_tensor(name)
                    crc = _update_crc(crc, name, array) if has_crc else 0
                if is_selected:
                    arrays.get_dtype_name(name, array.dtype)
                    yield name, array
    # The library raises the last two for a dtype that NumPy lacks.
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from None
    if has_crc and metadata[_CRC_KEY] != str(crc):
        raise ValueError("the CRC does not match the contents")
    for key, text in metadata.items():
        if key.startswith(_STRING_PREFIX) and name_filter(key.removeprefix(_STRING_PREFIX)):
            yield key.removeprefix(_STRING_PREFIX), text
