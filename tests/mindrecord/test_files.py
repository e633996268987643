"""MindRecord files: exchange with MindSpore, damage and seeded fuzzing.

`tests/data/mindrecord.tar.gz` has the result of `write_mindrecord` in MindSpore 2.10, with
`row_count=LARGE_ROW_COUNT`, which fills several pages of each shard.
"""

import contextlib
import gc
import os
import random
import subprocess
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import jaxms.dataset as ds
from jaxms import mindrecord
from jaxms.formats.errors import DataError
from jaxms.formats.mindrecord import RecordSchema
from tests.dataset.cases import make_mindrecord_row, write_mindrecord
from tests.dataset.helpers import read_column, read_rows
from tests.helpers import DATA_DIRECTORY, TESTS_DIRECTORY, encode_idx

LARGE_ROW_COUNT = 160


def assert_has_rows(path, indices):
    rows = list(mindrecord.FileReader(path).get_next())
    np.testing.assert_equal(rows, list(map(make_mindrecord_row, indices)))


def test_reads_files_written_by_mindspore(tmp_path):
    with tarfile.open(DATA_DIRECTORY / "mindrecord.tar.gz") as archive:
        for member in archive:
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    assert_has_rows(tmp_path / "large1", range(LARGE_ROW_COUNT))


MINDSPORE_PROGRAM = """
import numpy as np, mindspore.dataset as ds
from mindspore import mindrecord
from tests.dataset.cases import make_mindrecord_row

for path, count in [("large0", 900), ("sparse00", 2)]:
    expected = list(map(make_mindrecord_row, range(count)))
    np.testing.assert_equal(list(mindrecord.FileReader(path).get_next()), expected)
    rows = ds.MindDataset(path, ["id", "ids"], shuffle=False).create_tuple_iterator(None, 1, True)
    np.testing.assert_equal(list(rows), [[row["id"], row["ids"]] for row in expected])
writer = mindrecord.FileWriter.open_for_append("sparse00")
writer.write_raw_data([make_mindrecord_row(2)] * 11)
writer.commit()
"""


@pytest.mark.slow
@pytest.mark.skipif("MINDSPORE_PYTHON" not in os.environ, reason="needs MINDSPORE_PYTHON")
def test_mindspore_reads_and_appends_to_written_files(tmp_path):
    write_mindrecord(mindrecord, tmp_path / "large", 900)
    write_mindrecord(mindrecord, tmp_path / "sparse", 2, shard_count=11)
    command = [os.path.abspath(os.environ["MINDSPORE_PYTHON"]), "-c", MINDSPORE_PROGRAM]
    environment = os.environ | {"PYTHONPATH": str(TESTS_DIRECTORY.parent)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)
    assert_has_rows(tmp_path / "sparse00", [0, 2, 1, *[2] * 10])


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_integer_compression_round_trips(values):
    schema = RecordSchema.from_fields({"x": {"type": "int64", "shape": [-1]}})
    blob = memoryview(schema.encode_row({"x": np.array(values, np.int64)})[1])
    assert schema.decode_blob_record(blob, ["x"])["x"].tolist() == values


def test_append_keeps_the_existing_rows(tmp_path):
    write_mindrecord(mindrecord, tmp_path / "a", 2, shard_count=1)
    writer = mindrecord.FileWriter.open_for_append(tmp_path / "a")
    writer.write_raw_data([make_mindrecord_row(2)])
    writer.commit()
    assert_has_rows(tmp_path / "a", range(3))


def test_existing_files_survive_until_commit(tmp_path):
    write_mindrecord(mindrecord, tmp_path / "a", 2, shard_count=1)
    with pytest.raises(RuntimeError, match="overwrite=True"):
        write_mindrecord(mindrecord, tmp_path / "a", 3, shard_count=1)
    writer = mindrecord.FileWriter(tmp_path / "a", overwrite=True)
    writer.add_schema({"x": {"type": "int32"}})
    writer.write_raw_data([{"x": 1}])
    del writer
    gc.collect(0)
    assert_has_rows(tmp_path / "a", range(2))
    assert sorted(os.listdir(tmp_path)) == ["a", "a.db"]


@pytest.mark.parametrize("row", [{}, {"x": "1"}, {"x": 2**31}, {"x": 1.5}, {"x": np.arange(2)}])
def test_row_that_does_not_match_the_schema_raises(tmp_path, row):
    writer = mindrecord.FileWriter(tmp_path / "a")
    writer.add_schema({"x": {"type": "int32"}})
    with pytest.raises(RuntimeError, match=r"row 1 .*'x'"):
        writer.write_raw_data([{"x": 1}, row])


def test_shuffle_modes_and_class_sampling(tmp_path):
    write_mindrecord(mindrecord, tmp_path / "a", 24, shard_count=6)

    def read_indices(**options):
        ids = read_column(ds.MindDataset(tmp_path / "a0", ["id"], **options))
        return np.reshape(ids, (6, -1)) - 2**40

    by_file, in_file = (read_indices(shuffle=x) for x in (ds.Shuffle.FILES, ds.Shuffle.INFILE))
    for indices, axis in [(by_file, 0), (in_file, 1)]:
        assert (
            indices.ravel().tolist() != np.sort(indices, axis).ravel().tolist() == list(range(24))
        )
    assert (read_indices(sampler=ds.PKSampler(2)) % 3).ravel().tolist() == [0, 0, 1, 1, 2, 2]


def test_damage_names_the_file_and_the_record(tmp_path):
    write_mindrecord(mindrecord, path := tmp_path / "damaged", 3, shard_count=1)
    content = path.read_bytes()
    path.write_bytes(content[:-1])
    with pytest.raises(DataError, match=r"record 2 of .*damaged.*truncated"):
        ds.MindDataset(path)
    path.write_bytes(content[: 2**14] + b"\x7f" * 8 + content[2**14 + 8 :])
    with pytest.raises(DataError, match=r"record 0 of .*damaged.*length"):
        read_rows(ds.MindDataset(path))
    path.write_bytes(b"\x7f" * 8 + content[8:])
    with pytest.raises(DataError, match=r"damaged.*header"):
        ds.MindDataset(path)
    path.write_bytes(content)
    (tmp_path / "damaged.db").unlink()
    with pytest.raises(DataError, match=r"damaged\.db, is missing"):
        ds.MindDataset(path)


@pytest.mark.parametrize("name", ["a", "a.db"])
@pytest.mark.parametrize("trial_count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_mutated_file_raises_only_data_error(tmp_path, name, trial_count):
    write_mindrecord(mindrecord, tmp_path / "a", 3, shard_count=1)
    original, rng, parsed_count = (tmp_path / name).read_bytes(), random.Random(0), 0
    offsets = [offset for offset, byte in enumerate(original) if byte]
    for _ in range(trial_count):
        content, offset = bytearray(original), rng.choice(offsets) - rng.choice([0, 0, 3])
        content[offset] = rng.choice([0, 255, rng.randrange(256), *b'-9"'])
        (tmp_path / name).write_bytes(content[:offset] if rng.random() < 0.1 else content)
        with contextlib.suppress(DataError):
            assert len(list(mindrecord.FileReader(tmp_path / "a").get_next())) == 3
            parsed_count += 1
    assert 0 < parsed_count < trial_count


def test_converters(tmp_path):
    (tmp_path / "a.csv").write_text("i,f,b,s\n1,2,True,x\n-3,0.5,false,4\n")
    mindrecord.CsvToMR(tmp_path / "a.csv", tmp_path / "csv").transform()
    rows = read_rows(ds.MindDataset(tmp_path / "csv", list("ifbs"), shuffle=False))
    assert rows == [[1, 2.0, 1, "x"], [-3, 0.5, 0, "4"]]

    (tmp_path / "cat").mkdir()
    Image.new("L", (1, 1), 128).save(tmp_path / "cat" / "a.JPEG")
    (tmp_path / "map.txt").write_text("cat 7\n")
    mindrecord.ImageNetToMR(tmp_path / "map.txt", tmp_path, tmp_path / "imagenet").transform()
    for prefix in ("train", "t10k"):
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(encode_idx(np.uint8([[[128]]])))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(encode_idx(np.uint8([7])))
    mindrecord.MnistToMR(tmp_path, tmp_path / "mnist").transform()
    for name, column in [("imagenet", "image"), ("mnist_test.mindrecord", "data")]:
        dataset = ds.MindDataset(tmp_path / name, [column, "label"]).map(ds.vision.Decode())
        assert read_rows(dataset) == [[[[[128] * 3]], 7]]
