"""Datasets from text, CSV and CLUE files."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxms.dataset._dataset import DatasetCache
from jaxms.dataset._rows import Row
from jaxms.dataset._samplers import Shuffle
from jaxms.dataset._sequential import FilePatterns, SequentialFileDataset
from jaxms.formats import text
from jaxms.validation import ArgumentValidator

_SPAN_KEYS = " ".join(f"target/span{n}_{kind}" for n in (1, 2) for kind in ("index", "text"))
# The JSON keys of each task: those of all usages, those of "train" and "eval", and those of "test".
_CLUE_KEYS = {
    "AFQMC": ("sentence1 sentence2", "label", "id"),
    "TNEWS": ("sentence keywords", "label label_desc", "id"),
    "IFLYTEK": ("sentence", "label label_des", "id"),
    "CMNLI": ("sentence1 sentence2", "label", "id"),
    "WSC": (f"idx text {_SPAN_KEYS}", "label", ""),
    "CSL": ("id abst keyword", "label", ""),
}


class TextFileDataset(SequentialFileDataset):
    """The column "text": each line that is not empty, without its ending."""

    def __init__(
        self,
        dataset_files: FilePatterns,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(
            dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )

    def _iter_records(self, path: str) -> Iterator[str]:
        return (line for _, line in text.iter_nonempty_lines(path))

    def _parse_record(self, record: str) -> Row:
        return {"text": np.array(record)}


def _parse_field(field: str, default: object) -> np.ndarray:
    if isinstance(default, str):
        return np.array(field or default)
    value = float(field) if field.strip() else default
    if isinstance(default, float):
        return np.array(value, np.float32)
    if value != int(value):  # type: ignore[call-overload]
        raise ValueError(f"{field!r} is not an integer")
    return np.array(int(value), np.int32)  # type: ignore[call-overload]


class CSVDataset(SequentialFileDataset):
    """The records of CSV files.

    Args:
        column_defaults: An int, a float or a str for each column: its dtype is int32, float32 or
            a string, and it replaces an empty field. By default all columns are strings.
        column_names: By default, the first record of each file.
    """

    def __init__(
        self,
        dataset_files: FilePatterns,
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(
            dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )
        validator = ArgumentValidator(self)
        self.field_delim = "," if field_delim is None else field_delim
        if len(self.field_delim) != 1 or self.field_delim in '"\r\n':
            expected = "one character other than a quote or a line break"
            raise validator.make_error(ValueError, "field_delim", expected, field_delim)
        self._has_header = not column_names
        headers = (
            next(text.iter_csv_records(p, self.field_delim), (0, []))[1] for p in self.dataset_files
        )
        self.column_names = names = list(column_names or next(filter(None, headers), []))
        if len(set(names)) < len(names):
            raise validator.make_error(ValueError, "column_names", "unique", names)
        self.column_defaults = list(column_defaults or [""] * len(names))
        for default in self.column_defaults:
            validator.check_type(
                "column_defaults", default, int | float | str, "ints, floats or strs"
            )
        if names and len(self.column_defaults) != len(names):
            expected = f"one for each of the columns {names}"
            raise validator.make_error(RuntimeError, "column_defaults", expected, column_defaults)

    def _iter_records(self, path: str) -> Iterator[tuple[str, int, list[str]]]:
        names = self.column_names
        for index, (line_number, fields) in enumerate(
            text.iter_csv_records(path, self.field_delim)
        ):
            if self._has_header and index == 0:
                if fields != names:
                    cause = f"its header, {fields}, differs from that of the first file, {names}"
                    raise text.make_line_error(path, line_number, cause)
            elif len(fields) != len(names):
                cause = (
                    f"it has {len(fields)} field(s) separated by {self.field_delim!r}, but the "
                    f"columns are {names}"
                )
                raise text.make_line_error(path, line_number, cause)
            else:
                yield path, line_number, fields

    def _parse_record(self, record: tuple[str, int, list[str]]) -> Row:
        (path, line_number, fields), row = record, {}
        for name, field, default in zip(
            self.column_names, fields, self.column_defaults, strict=True
        ):
            try:
                row[name] = _parse_field(field, default)
            except (ValueError, OverflowError) as error:
                raise text.make_line_error(path, line_number, f"column '{name}': {error}") from None
        return row


class CLUEDataset(SequentialFileDataset):
    """The JSON lines of a CLUE classification task, with the columns sorted by name.

    Args:
        task: "AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC" or "CSL".
        usage: "train", "eval" or "test", which has no labels.
    """

    def __init__(
        self,
        dataset_files: FilePatterns,
        task: str = "AFQMC",
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(
            dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )
        validator = ArgumentValidator(self)
        common, labeled, unlabeled = _CLUE_KEYS[validator.check_choice("task", task, _CLUE_KEYS)]
        is_test = validator.check_choice("usage", usage, ("train", "eval", "test")) == "test"
        paths = [key.split("/") for key in f"{common} {unlabeled if is_test else labeled}".split()]
        self._key_paths = sorted(paths, key=operator.itemgetter(-1))

    def _iter_records(self, path: str) -> Iterator[tuple[str, int, Any]]:
        return ((path, *line) for line in text.iter_json_lines(path))

    def _parse_record(self, record: tuple[str, int, Any]) -> Row:
        (path, line_number, entry), row = record, {}
        for keys in self._key_paths:
            try:
                value = functools.reduce(operator.getitem, keys, entry)
            except (KeyError, TypeError):
                raise text.make_line_error(path, line_number, f"it has no '{keys[-1]}'") from None
            dtype: type | None = np.float32 if isinstance(value, float) else None
            if type(value) is int:
                dtype = np.int32 if value < 0 else np.uint32
            row[keys[-1]] = np.array(value, dtype)
        return row
