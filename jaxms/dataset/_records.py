"""Datasets from MindRecord and TFRecord files."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxms.dataset import _columns
from jaxms.dataset._dataset import DatasetCache
from jaxms.dataset._rows import Row
from jaxms.dataset._samplers import Population, SamplerLike, Shuffle
from jaxms.dataset._schema import Schema, resolve_schema
from jaxms.dataset._sequential import FilePatterns, SequentialFileDataset
from jaxms.dataset._sources import MappableDataset
from jaxms.dataset.vision._decoding import EncodedImage
from jaxms.formats import tfrecord
from jaxms.formats.mindrecord import RecordReader
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator


class MindDataset(MappableDataset):
    """The rows of MindRecord files. A bytes field is a bytes array of shape (1,).

    Args:
        dataset_files: A list of shards, or one path, which stands for all those written with it.
        columns_list: The fields to read; by default all, sorted by name.
        padded_sample: A value for each of `columns_list`. `num_padded` copies follow the last
            row, so that the shards are equal without repeating a row.
    """

    _accepts_shuffle_modes = True

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        columns_list: Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: SamplerLike | None = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        validator = ArgumentValidator(self)
        for path in (
            [dataset_files]
            if isinstance(dataset_files, str | os.PathLike)
            else dataset_files or [""]
        ):
            if not os.path.isfile(path):
                raise validator.make_error(ValueError, "dataset_files", "existing files", str(path))
        self._reader = reader = RecordReader(dataset_files)
        fields = reader.schema.fields
        self.columns_list = _columns.normalize_names(columns_list) or list(fields)
        if not fields.keys() >= set(self.columns_list):
            raise validator.make_error(
                RuntimeError, "columns_list", f"among {list(fields)}", columns_list
            )
        if (padded_sample is None) != (num_padded is None):
            raise RuntimeError("For 'MindDataset', give 'padded_sample' and 'num_padded' together.")
        row_count = len(reader) + validator.check_int("num_padded", num_padded or 0, 0)
        if padded_sample is not None:
            if not padded_sample.keys() >= set(self.columns_list):
                expected = f"a dict with the keys {self.columns_list}"
                raise validator.make_error(
                    ValueError, "padded_sample", expected, list(padded_sample)
                )
            if num_padded and row_count % (num_shards or 1):
                expected = f"what makes {len(reader)} rows divisible by {num_shards} shards"
                raise validator.make_error(RuntimeError, "num_padded", expected, num_padded)
            self._padded_values = {
                name: reader.schema.convert_value(name, padded_sample[name])
                for name in self.columns_list
            }

        @functools.cache
        def read_labels(name: str) -> list[Any]:
            validator.check_choice("class_column", name, reader.schema.raw_fields)
            return [reader.read_row(index, [name])[name] for index in range(len(reader))]

        self._population = Population(row_count, read_labels, reader.shard_row_counts)

    def _read_row(self, index: int) -> Row:
        reader = self._reader
        row: Row = {}
        if index < len(reader):
            values = reader.read_row(index, self.columns_list)
            shard_index, record_index = reader.locate_row(index)
            origin = f"record {record_index} of {reader.paths[shard_index]}"
        else:
            values, origin = _columns.copy_value(self._padded_values), "'padded_sample'"
        for name in self.columns_list:
            value, type_name = values[name], reader.schema.fields[name]["type"]
            if type_name == "bytes":
                content = np.frombuffer(bytearray(value or b"\0"), f"S{len(value) or 1}")
                row[name] = EncodedImage.from_array(content, origin)
            else:
                row[name] = np.asarray(value, None if type_name == "string" else type_name)
        return row


def _convert_feature(feature: np.ndarray | list[bytes], column: Mapping[str, Any]) -> np.ndarray:
    """Return a feature with the "type" and "shape" of `column`, where it has them."""
    type_name = column.get("type")
    if isinstance(feature, list) and type_name == "string":
        array = np.array([value.decode() for value in feature], str)
    elif isinstance(feature, list):
        if type_name not in (None, "uint8", "int8"):
            raise ValueError(f"bytes cannot be read as {type_name}")
        width = max(map(len, feature), default=0)
        content = bytearray().join(value.ljust(width) for value in feature)
        array = np.frombuffer(content, type_name or np.uint8)
        if column.get("shape") == []:
            return array
    elif type_name == "string":
        raise ValueError(f"{feature.dtype} cannot be read as a string")
    else:
        array = feature.astype(type_name or feature.dtype, copy=False)
        if array.dtype.kind in "iu" and array is not feature and not np.array_equal(array, feature):
            raise ValueError(f"its values are not representable as {type_name}")
    return array.reshape(column.get("shape", -1))


class TFRecordDataset(SequentialFileDataset):
    """The `tf.train.Example` records of TFRecord files.

    Args:
        schema: The columns. By default they are the features of the first record, sorted by name,
            each a vector of int64, float32 or, for bytes, uint8.
        num_samples: The maximum size of each shard; by default, the schema's "numRows".
        shard_equal_rows: A shard is an equal range of the rows, instead of every `num_shards`-th
            file.
        compression_type: "GZIP" or "ZLIB".
    """

    def __init__(
        self,
        dataset_files: FilePatterns,
        schema: Schema | PathLike | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: DatasetCache | None = None,
        compression_type: str | None = None,
    ) -> None:
        validator = ArgumentValidator(self)
        self.compression_type = validator.check_choice(
            "compression_type", compression_type or "", tfrecord.COMPRESSION_TYPES
        )
        schema = Schema() if schema is None else resolve_schema(schema)
        num_samples = num_samples or Schema.get_num_rows(schema)
        has_equal_shards = bool(shard_equal_rows or (compression_type and num_samples))
        shards = (num_shards, shard_id, has_equal_shards)
        super().__init__(dataset_files, num_samples, num_parallel_workers, shuffle, *shards)
        columns = schema._columns
        if not columns:
            records = (record for path in self.dataset_files for record in self._iter_records(path))
            first_record = next(records, None)
            names = tfrecord.read_example(first_record) if first_record else columns_list or ()
            columns = {name: {} for name in sorted(names)}
        self.columns_list = _columns.normalize_names(columns_list) or list(columns)
        if not columns.keys() >= set(self.columns_list):
            raise validator.make_error(
                RuntimeError, "columns_list", f"among {list(columns)}", columns_list
            )
        self._column_schemas = {name: columns[name] for name in self.columns_list}

    def _iter_records(self, path: str) -> Iterator[tfrecord.Record]:
        return tfrecord.iter_records(path, self.compression_type)

    def _parse_record(self, record: tfrecord.Record) -> Row:
        features, row = tfrecord.read_example(record), {}
        for name, column in self._column_schemas.items():
            if name not in features:
                raise tfrecord.make_example_error(record, f"it has no feature '{name}'")
            try:
                row[name] = _convert_feature(features[name], column)
            except ValueError as error:
                raise tfrecord.make_example_error(record, f"feature '{name}': {error}") from None
        return row
