"""TFRecord files: compression, damage and seeded fuzzing."""

import contextlib
import gzip
import random
import zlib

import pytest

import jaxms.dataset as ds
from jaxms.formats import tfrecord
from jaxms.formats.errors import DataError
from tests.dataset.files import encode_tfrecord, encode_tfrecord_length, frame_tfrecord
from tests.dataset.helpers import read_rows

COMPRESSORS = {"": bytes, "GZIP": lambda x: gzip.compress(x, mtime=0), "ZLIB": zlib.compress}
EXAMPLES = [{"a": [index, -1], "b": [0.5], "c": [b"xyz"]} for index in range(4)]
CONTENT = encode_tfrecord(EXAMPLES)


def read_examples(path, content, compression_type=""):
    path.write_bytes(content)
    examples = map(tfrecord.read_example, tfrecord.iter_records(str(path), compression_type))
    return [{name: list(values) for name, values in example.items()} for example in examples]


@pytest.mark.parametrize("compression_type", COMPRESSORS)
def test_dataset_reads_each_compression(tmp_path, compression_type):
    (tmp_path / "a").write_bytes(COMPRESSORS[compression_type](CONTENT))
    dataset = ds.TFRecordDataset(tmp_path / "a", compression_type=compression_type)
    assert sorted(read_rows(dataset)) == [[[i, -1], [0.5], list(b"xyz")] for i in range(4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONTENT[:-1], "record 3 of .*damaged.*truncated"),
        (CONTENT[:-6] + b"?" + CONTENT[-5:], "record 3 of .*damaged.*checksum"),
        (CONTENT + encode_tfrecord_length(2**60), "record 4 of .*damaged.*limit"),
        (CONTENT + encode_tfrecord_length(2**30), "record 4 of .*damaged.*truncated"),
        (gzip.compress(CONTENT, mtime=0), "record 0 of .*damaged.*compression_type"),
    ],
    ids=["truncated", "content", "absurd length", "long length", "compressed"],
)
def test_damage_names_the_file_and_the_record(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read_examples(tmp_path / "damaged", content)


@pytest.mark.parametrize("compression_type", COMPRESSORS)
def test_mutated_file_raises_or_gives_the_original_records(tmp_path, compression_type):
    rng, error_count = random.Random(0), 0
    for _ in range(300):
        content = bytearray(COMPRESSORS[compression_type](CONTENT))
        start = rng.randrange(1, len(content))
        content[start : start + rng.choice([1, 4, 999])] = rng.randbytes(rng.choice([0, 1, 4]))
        try:
            examples = read_examples(tmp_path / "a", content, compression_type)
        except DataError:
            error_count += 1
        else:  # an uncompressed file can end after any record
            assert examples == (EXAMPLES if compression_type else EXAMPLES[: len(examples)])
    assert error_count > 250


def test_mutated_example_with_valid_checksums_raises_only_data_error(tmp_path):
    rng, parsed_count = random.Random(0), 0
    for _ in range(300):
        example = bytearray(encode_tfrecord(EXAMPLES[:1])[12:-4])
        example[rng.randrange(len(example))] = rng.randrange(256)
        with contextlib.suppress(DataError):
            parsed_count += len(read_examples(tmp_path / "a", frame_tfrecord(bytes(example))))
    assert 0 < parsed_count < 300
