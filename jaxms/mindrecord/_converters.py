"""Converting MNIST, ImageNet and CSV files to MindRecord."""

import contextlib
import io
import itertools
import pathlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from PIL import Image

from jaxms.formats import idx, text
from jaxms.formats.errors import DataError
from jaxms.mindrecord._files import FileWriter
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

_ROWS_PER_WRITE = 256


def _write_dataset(
    destination: PathLike, shard_count: int, types: dict[str, str], rows: Iterable[Sequence[Any]]
) -> None:
    """Write `rows`, each with a value for each field of `types`."""
    writer, remaining_rows = FileWriter(destination, shard_count), iter(rows)
    writer.add_schema({name: {"type": type_name} for name, type_name in types.items()})
    while chunk := list(itertools.islice(remaining_rows, _ROWS_PER_WRITE)):
        writer.write_raw_data([dict(zip(types, row, strict=True)) for row in chunk])
    writer.commit()


class MnistToMR:
    """Converts IDX files to `destination` + "_train.mindrecord" and + "_test.mindrecord"."""

    def __init__(self, source: PathLike, destination: PathLike, partition_number: int = 1) -> None:
        self.source, self.destination = source, destination
        self.partition_number = partition_number

    def _iter_rows(self, usage: str) -> Iterator[tuple[int, bytes]]:
        for image, label in zip(*idx.read_usage(pathlib.Path(self.source), usage), strict=True):
            Image.fromarray(image).save(content := io.BytesIO(), "JPEG", quality=95)
            yield int(label), content.getvalue()

    def transform(self) -> None:
        """Write the fields "label" and "data", a JPEG file."""
        for usage in ("train", "test"):
            path, types = (
                f"{self.destination}_{usage}.mindrecord",
                {"label": "int64", "data": "bytes"},
            )
            _write_dataset(path, self.partition_number, types, self._iter_rows(usage))


class ImageNetToMR:
    """Converts class directories. Each line of `map_file` is a directory's name and its label."""

    def __init__(
        self,
        map_file: PathLike,
        image_dir: PathLike,
        destination: PathLike,
        partition_number: int = 1,
    ) -> None:
        self.map_file, self.image_dir, self.destination = map_file, image_dir, destination
        self.partition_number = partition_number

    def _iter_rows(self) -> Iterator[tuple[str, int, bytes]]:
        for line_number, line in text.iter_nonempty_lines(self.map_file):
            name, _, label = line.strip().rpartition(" ")
            directory = pathlib.Path(self.image_dir, name.strip())
            if not (name and label.isdecimal() and directory.is_dir()):
                cause = f"expected a subdirectory of {self.image_dir} and a label, but got {line!r}"
                raise text.make_line_error(self.map_file, line_number, cause)
            for path in sorted(directory.iterdir()):
                if path.suffix.lower() in (".jpg", ".jpeg") and not path.name.startswith("."):
                    yield str(path), int(label), path.read_bytes()

    def transform(self) -> None:
        """Write the fields "file_name", "label" and "image" of each JPEG file."""
        types = {"file_name": "string", "label": "int32", "image": "bytes"}
        _write_dataset(self.destination, self.partition_number, types, self._iter_rows())


def _parse_column(values: Sequence[str]) -> tuple[str, Sequence[Any]]:
    """Return the first field type that represents all of `values`, and the parsed values."""
    parsers: dict[str, Callable[[str], Any]] = {
        "int64": int,
        "float64": lambda value: float(value or "nan"),
        "int32": lambda value: ["false", "true"].index(value.lower()),
    }
    for type_name, parse in parsers.items():
        with contextlib.suppress(ValueError):
            return type_name, list(map(parse, values))
    return "string", values


class CsvToMR:
    """Converts a CSV file with a header. A column becomes int64, float64, a bool or a string."""

    def __init__(
        self,
        source: PathLike,
        destination: PathLike,
        columns_list: list[str] | None = None,
        partition_number: int = 1,
    ) -> None:
        self.source, self.destination, self.columns_list = source, destination, columns_list
        self.partition_number = partition_number

    def transform(self) -> None:
        """Write the columns `columns_list`; by default, all."""
        records = list(text.iter_csv_records(self.source, ","))
        if len(records) < 2:
            raise DataError(f"{self.source} has no rows")
        header = records[0][1]
        for line_number, fields in records:
            if len(fields) != len(header):
                cause = f"it has {len(fields)} fields, but the header has {len(header)}"
                raise text.make_line_error(self.source, line_number, cause)
        names = self.columns_list or header
        if not set(names) <= set(header):
            validator = ArgumentValidator(self)
            raise validator.make_error(ValueError, "columns_list", f"among {header}", names)
        columns = dict(zip(header, zip(*(row for _, row in records[1:]), strict=True), strict=True))
        type_names, values = zip(*(_parse_column(columns[name]) for name in names), strict=True)
        types = dict(zip(names, type_names, strict=True))
        _write_dataset(self.destination, self.partition_number, types, zip(*values, strict=True))
