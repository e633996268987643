"""Images with annotation files: COCO, Pascal VOC and manifests."""

import collections
import contextlib
import pathlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from jaxms.dataset import _columns
from jaxms.dataset._dataset import DatasetCache
from jaxms.dataset._files import ImageFileDataset, check_directory
from jaxms.dataset._rows import Row
from jaxms.dataset._samplers import Population, SamplerLike
from jaxms.formats import text
from jaxms.formats.errors import DataError
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

_FILE_NAME_COLUMN = f"{_columns.METADATA_PREFIX}filename"
_COCO_COLUMNS = {
    "Detection": ("bbox", "category_id", "iscrowd"),
    "Stuff": ("segmentation", "iscrowd"),
    "Panoptic": ("bbox", "category_id", "iscrowd", "area"),
    "Keypoint": ("keypoints", "num_keypoints"),
    "Captioning": ("captions",),
}


@contextlib.contextmanager
def _report_invalid_annotations(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OSError, ElementTree.ParseError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DataError(f"cannot read the annotations in {path}: {cause}") from None


def _check_file(validator: ArgumentValidator, name: str, path: PathLike) -> pathlib.Path:
    if not pathlib.Path(path).is_file():
        raise validator.make_error(ValueError, name, "a file", str(path))
    return pathlib.Path(path)


def _make_coco_column(name: str, annotations: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """Return one row for each annotation, or for each polygon, padded with −1."""
    if name == "captions":
        return np.array([[annotation["caption"]] for annotation in annotations])
    values = [annotation[name] for annotation in annotations]
    if name == "segmentation":
        values = [row for x in values for row in ([x["counts"]] if isinstance(x, dict) else x)]
    elif name not in ("bbox", "keypoints"):
        return np.array(values).astype(np.uint32)[:, None]
    column = np.full((len(values), max(map(len, values), default=0)), -1, np.float32)
    for row, value in zip(column, values, strict=True):
        row[: len(value)] = value
    return column


class CocoDataset(ImageFileDataset):
    """The images that have annotations in a COCO file, with the columns of `task`.

    Args:
        task: "Detection" (bbox, category_id, iscrowd), "Stuff" (segmentation, iscrowd), "Panoptic"
            (bbox, category_id, iscrowd, area), "Keypoint" (keypoints, num_keypoints) or
            "Captioning" (captions).
        extra_metadata: Add the column "_meta-filename", which appears once it is renamed.
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        annotation_file: PathLike,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: SamplerLike | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        validator = ArgumentValidator(self)
        self.task = validator.check_choice("task", task, _COCO_COLUMNS)
        self._directory = check_directory(validator, dataset_dir)
        self._decode, self._decrypt, self._has_metadata = decode, decrypt, extra_metadata
        content = text.read_json(_check_file(validator, "annotation_file", annotation_file))
        annotations: dict[object, list[Any]] = collections.defaultdict(list)
        with _report_invalid_annotations(annotation_file):
            file_names = {image["id"]: image["file_name"] for image in content["images"]}
            for entry in content["annotations"]:
                if entry["image_id"] not in file_names:
                    raise ValueError(f"no image has the 'image_id' {entry['image_id']}")
                objects = entry["segments_info"] if self.task == "Panoptic" else [entry]
                annotations[entry["image_id"]] += objects
            self._categories, names = content.get("categories", []), _COCO_COLUMNS[self.task]
            self._samples = [
                (file_name, {name: _make_coco_column(name, annotations[key]) for name in names})
                for key, file_name in file_names.items()
                if annotations[key]
            ]
        self._population = Population(len(self._samples))

    def _read_row(self, index: int) -> Row:
        file_name, columns = self._samples[index]
        row = {
            "image": self._read_image(self._directory / file_name),
            **_columns.copy_value(columns),
        }
        if self._has_metadata:
            row[_FILE_NAME_COLUMN] = np.array(file_name.rpartition(".")[0] or file_name)
        return row

    def get_class_indexing(self) -> dict[str, list[int]]:
        """Return [id] by category name; for "Panoptic", [id, isthing]."""
        keys = ("id", "isthing") if self.task == "Panoptic" else ("id",)
        return {category["name"]: [category[key] for key in keys] for category in self._categories}


def _read_voc_objects(path: pathlib.Path) -> list[tuple[str, list[float], int, int]]:
    """Return the class, the (x, y, width, height), and the two flags of each object."""
    objects = []
    with _report_invalid_annotations(path):
        for element in ElementTree.parse(path).getroot().findall("object"):
            keys = ("name", *(f"bndbox/{key}" for key in ("xmin", "ymin", "xmax", "ymax")))
            fields = {key: value.strip() for key in keys if (value := element.findtext(key))}
            left, top, right, bottom = (float(fields[key]) for key in keys[1:])
            difficult, truncated = (
                int(element.findtext(k) or 0) for k in ("difficult", "truncated")
            )
            objects.append(
                (fields["name"], [left, top, right - left, bottom - top], difficult, truncated)
            )
    return objects


class VOCDataset(ImageFileDataset):
    """Pascal VOC: (image, target), or for "Detection" (image, bbox, label, difficult, truncate).

    Args:
        usage: The name of a list in ImageSets/Segmentation or ImageSets/Main.
        class_indexing: The classes to detect and their labels. By default all, sorted. An image
            with no object of these classes is skipped.
        extra_metadata: Add the column "_meta-filename", which appears once it is renamed.
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: SamplerLike | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        validator = ArgumentValidator(self)
        self.task = validator.check_choice("task", task, ("Segmentation", "Detection"))
        self._directory = check_directory(validator, dataset_dir)
        self._decode, self._decrypt, self._has_metadata = decode, decrypt, extra_metadata
        list_name = f"ImageSets/{'Main' if self.task == 'Detection' else self.task}/{usage}.txt"
        lines = text.iter_lines(_check_file(validator, "usage", self._directory / list_name))
        self._names = [line.strip() for line in lines if line.strip()]
        self._class_indexing = dict(class_indexing or {})
        if self.task == "Detection":
            objects = {
                n: _read_voc_objects(self._directory / f"Annotations/{n}.xml") for n in self._names
            }
            class_names = sorted({x[0] for values in objects.values() for x in values})
            self._class_indexing = self._class_indexing or {n: i for i, n in enumerate(class_names)}
            self._objects = {
                name: [x for x in values if x[0] in self._class_indexing]
                for name, values in objects.items()
            }
            self._names = [name for name in self._names if self._objects[name]]
        else:
            validator.check_equal("class_indexing", class_indexing, None)
        self._population = Population(len(self._names))

    def _read_row(self, index: int) -> Row:
        name = self._names[index]
        row = {"image": self._read_image(self._directory / f"JPEGImages/{name}.jpg")}
        if self.task == "Detection":
            class_names, boxes, *flags = zip(*self._objects[name], strict=True)
            integers = np.array([[self._class_indexing[n] for n in class_names], *flags], np.uint32)
            row["bbox"] = np.array(boxes, np.float32)
            row |= zip(("label", "difficult", "truncate"), integers[..., None], strict=True)
        else:
            row["target"] = self._read_image(self._directory / f"SegmentationClass/{name}.png")
        return row | {_FILE_NAME_COLUMN: np.array(name)} if self._has_metadata else row

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._class_indexing)


class ManifestDataset(ImageFileDataset):
    """("image", "label") from JSON lines, each with a "source", a "usage" and an "annotation" list.

    Args:
        class_indexing: The classes to read and their labels. By default all, sorted.
    """

    def __init__(
        self,
        dataset_file: PathLike,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerLike | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        validator, samples = ArgumentValidator(self), []
        usage = validator.check_choice("usage", usage, ("train", "eval", "inference"))
        for line_number, entry in text.iter_json_lines(
            _check_file(validator, "dataset_file", dataset_file)
        ):
            with _report_invalid_annotations(f"line {line_number} of {dataset_file}"):
                if str(entry["usage"]).lower() == usage:
                    samples.append((entry["source"], [x["name"] for x in entry["annotation"]]))
        class_names = sorted({name for _, names in samples for name in names})
        indexing = dict(class_indexing or {name: index for index, name in enumerate(class_names)})
        labeled = [(path, [indexing[n] for n in names if n in indexing]) for path, names in samples]
        self._samples = [(path, labels) for path, labels in labeled if labels]
        self._class_indexing, self._decode = indexing, decode
        self._population = Population(
            len(self._samples), lambda _: [x[0] for _, x in self._samples]
        )

    def _read_row(self, index: int) -> Row:
        path, labels = self._samples[index]
        label = np.array(labels[0] if len(labels) == 1 else labels, np.int32)
        return {"image": self._read_image(path), "label": label}

    def num_classes(self) -> int:
        return len(self._class_indexing)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._class_indexing)
