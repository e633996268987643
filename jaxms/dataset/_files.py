"""Datasets from files: MNIST, CIFAR and directories of images."""

import logging
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from jaxms.dataset import _user_code, config
from jaxms.dataset._dataset import DatasetCache
from jaxms.dataset._rows import Row, Stage
from jaxms.dataset._samplers import Population, SamplerLike
from jaxms.dataset._sources import MappableDataset
from jaxms.dataset.vision._decoding import EncodedImage, decode_image, is_image_file
from jaxms.formats import cifar, idx
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

# A file with another suffix is read only if its content starts as an image does.
_IMAGE_SUFFIXES = (
    ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip
_NON_DATA_NAMES = ("__macosx", "desktop.ini", "thumbs.db")


def check_directory(validator: ArgumentValidator, dataset_dir: PathLike) -> pathlib.Path:
    directory = pathlib.Path(dataset_dir).expanduser()
    if not directory.is_dir():
        raise validator.make_error(ValueError, "dataset_dir", "a directory", str(directory))
    return directory


class _InMemoryDataset(MappableDataset):
    """`usage` is "train", "test" or "all". Images are HWC uint8, and labels are uint32."""

    _class_count: ClassVar[int] = 10

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerLike | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        validator = ArgumentValidator(self)
        usage = validator.check_choice("usage", usage or "all", ("train", "test", "all"))
        super().__init__(None, sampler, num_samples, shuffle, num_shards, shard_id)
        self._arrays = arrays = self._read_columns(check_directory(validator, dataset_dir), usage)
        self._population = Population(
            len(arrays["image"]), lambda _: [*arrays.values()][-1].tolist()
        )

    def _read_row(self, index: int) -> Row:
        return {
            name: np.array(column[index], None if name == "image" else np.uint32)
            for name, column in self._arrays.items()
        }

    def _read_columns(self, directory: pathlib.Path, usage: str) -> Mapping[str, np.ndarray]:
        raise NotImplementedError

    def num_classes(self) -> int:
        return self._class_count


class MnistDataset(_InMemoryDataset):
    """("image", "label") from IDX files, optionally gzipped."""

    def _read_columns(self, directory: pathlib.Path, usage: str) -> Mapping[str, np.ndarray]:
        images, labels = idx.read_usage(directory, usage)
        return {"image": images[..., None], "label": labels}


class FashionMnistDataset(MnistDataset):
    """("image", "label") from IDX files, optionally gzipped."""


class KMnistDataset(MnistDataset):
    """("image", "label") from IDX files, optionally gzipped."""


class Cifar10Dataset(_InMemoryDataset):
    """("image", "label") from the binary version of CIFAR-10."""

    def _read_columns(self, directory: pathlib.Path, usage: str) -> Mapping[str, np.ndarray]:
        return cifar.read_cifar(directory, usage, ("label",))


class Cifar100Dataset(_InMemoryDataset):
    """("image", "coarse_label", "fine_label") from the binary version of CIFAR-100."""

    _class_count = 100

    def _read_columns(self, directory: pathlib.Path, usage: str) -> Mapping[str, np.ndarray]:
        return cifar.read_cifar(directory, usage, ("coarse_label", "fine_label"))


class ImageFileDataset(MappableDataset):
    """The base class of the sources whose rows have image files."""

    _decode = False
    _decrypt: Callable[[str], bytes] | None = None

    def _read_image(self, path: PathLike) -> np.ndarray:
        content = EncodedImage.read_file(os.fspath(path), self._decrypt)
        return decode_image(content) if self._decode else content

    def _make_stage(self) -> Stage:
        worker_count = self.num_parallel_workers or config.get_num_parallel_workers()
        if self._decrypt is None:
            return Stage(lambda _, index: self._read_row(index), worker_count)
        return _user_code.make_user_stage(
            lambda seed, index: _user_code.call_user_code(seed, self._read_row, index),
            [self._decrypt],
            worker_count,
            uses_processes=False,
        )


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _NON_DATA_NAMES


def _list_files(directory: pathlib.Path) -> list[str]:
    paths, visited = [], set()
    for parent, subdirectories, files in os.walk(directory, followlinks=True):
        real_path = os.path.realpath(parent)
        is_new = real_path not in visited  # a symbolic link may form a cycle
        visited.add(real_path)
        subdirectories[:] = sorted(filter(_is_visible, subdirectories)) if is_new else []
        paths += [
            os.path.join(parent, name) for name in sorted(files) if is_new and _is_visible(name)
        ]
    return paths


def _drop_other_files(samples: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Drop the files that are not images, unless none is: then a transform must parse them."""
    other_paths = {
        path
        for path, _ in samples
        if not (path.lower().endswith(_IMAGE_SUFFIXES) or is_image_file(path))
    }
    if len(other_paths) in (0, len(samples)):
        return samples
    logging.getLogger("jaxms").warning(
        "ImageFolderDataset skips %d file(s) that are not images, such as %s. Pass 'extensions' "
        "to read them.",
        len(other_paths),
        min(other_paths),
    )
    return [sample for sample in samples if sample[0] not in other_paths]


class ImageFolderDataset(ImageFileDataset):
    """("image", "label") from a directory with one subdirectory of images for each class.

    Hidden files and directories are skipped.

    Args:
        extensions: The file suffixes to read, in any case. By default, every image is read,
            and other files are skipped with a warning.
        class_indexing: The subdirectories to read and their labels. By default all, sorted.
        decode: Yield RGB pixels instead of the bytes of each file.
        decrypt: Maps the path of a file to its decrypted bytes.
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerLike | None = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        directory = check_directory(ArgumentValidator(self), dataset_dir)
        class_names = sorted(
            path.name for path in directory.iterdir() if path.is_dir() and _is_visible(path.name)
        )
        self._class_indexing = dict(class_indexing or {n: i for i, n in enumerate(class_names)})
        self._decode, self._decrypt = decode, decrypt
        samples = [
            (path, self._class_indexing[name])
            for name in class_names
            if name in self._class_indexing
            for path in _list_files(directory / name)
        ]
        if extensions:
            suffixes = tuple(map(str.lower, extensions))
            samples = [sample for sample in samples if sample[0].lower().endswith(suffixes)]
        elif decrypt is None:
            samples = _drop_other_files(samples)
        if not samples:
            raise ValueError(
                f"For 'ImageFolderDataset', {directory} has no subdirectory that contains images."
            )
        self._samples = samples
        self._population = Population(len(samples), lambda _: [label for _, label in samples])

    def _read_row(self, index: int) -> Row:
        path, label = self._samples[index]
        return {"image": self._read_image(path), "label": np.array(label, np.int32)}

    def num_classes(self) -> int:
        return len(self._class_indexing)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._class_indexing)
