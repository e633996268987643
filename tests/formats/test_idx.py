"""The IDX reader. Its error messages are tested through `jaxms train`."""

import gzip

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxms.formats import idx
from jaxms.formats.errors import DataError
from tests.helpers import encode_idx

IMAGES, LABELS = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.uint8([7, 1])


def test_file_names_from_downloads_and_archivers_are_recognized(tmp_path):
    for name, content in {
        "train-images-idx3-ubyte.gz": encode_idx(IMAGES),  # decompressed by a browser
        "TRAIN-LABELS.IDX1-UBYTE": encode_idx(LABELS),
        "t10k-images-idx3-ubyte.gz": gzip.compress(encode_idx(IMAGES[:1])),
        "t10k-labels-idx1-ubyte/t10k-labels-idx1-ubyte": encode_idx(LABELS[:1]),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    expected = ((IMAGES, LABELS), (IMAGES[:1], LABELS[:1]))
    np.testing.assert_equal(idx.read_directory(tmp_path), expected)
    assert idx.read_usage(tmp_path, "all").labels.tolist() == [7, 7, 1]


@given(st.booleans(), st.integers(0, 60), st.binary(min_size=1, max_size=4))
def test_random_corruption_raises_data_error_or_reads_an_array(
    tmp_path_factory, is_gzipped, offset, noise
):
    data = gzip.compress(encode_idx(IMAGES), mtime=0) if is_gzipped else encode_idx(IMAGES)
    path = tmp_path_factory.mktemp("fuzz") / "file"
    path.write_bytes(data[:offset] + noise + data[offset + len(noise) :])
    try:
        assert idx.read_array(path, 3).size == IMAGES.size
    except DataError as error:
        assert str(path) in str(error)
