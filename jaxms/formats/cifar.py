"""The binary versions of CIFAR-10 and CIFAR-100. The Python versions are pickles: unsupported."""

import math
import pathlib
from collections.abc import Sequence

import numpy as np

from jaxms.formats.errors import DataError

_IMAGE_SHAPE = (3, 32, 32)
_FILE_PREFIXES = {
    "train": ("data_batch", "train"),
    "test": ("test",),
    "all": ("data_batch", "train", "test"),
}


def read_cifar(
    directory: pathlib.Path, usage: str, label_names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return the NHWC "image" column, and a column for each label byte that precedes an image."""
    # The official archive extracts into a subdirectory.
    candidates = sorted(directory.glob("*.bin")) or sorted(directory.glob("cifar-*/*.bin"))
    paths = [path for path in candidates if path.name.startswith(_FILE_PREFIXES[usage])]
    if not paths:
        raise DataError(f"{directory} contains no CIFAR .bin files for usage '{usage}'")
    record_size = len(label_names) + math.prod(_IMAGE_SHAPE)
    for path in paths:
        if (file_size := path.stat().st_size) % record_size or not file_size:
            raise DataError(
                f"cannot read {path}: its size of {file_size} bytes is not a positive multiple of "
                f"the record size, {record_size}"
            )
    records = np.concatenate([np.fromfile(path, np.uint8) for path in paths])
    records = records.reshape(-1, record_size)
    images = records[:, len(label_names) :].reshape(-1, *_IMAGE_SHAPE).transpose(0, 2, 3, 1)
    return {"image": images} | {name: records[:, i] for i, name in enumerate(label_names)}
