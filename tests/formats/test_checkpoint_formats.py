"""The .ckpt and safetensors readers and writers, on files written by MindSpore and corrupt ones."""

import contextlib
import resource
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxms.formats import ckpt, safetensors
from tests.helpers import DATA_DIRECTORY, strip_crc

MODULES = {".ckpt": ckpt, ".safetensors": safetensors}
MINDSPORE_FILES = sorted(p.name for p in DATA_DIRECTORY.iterdir() if p.suffix in MODULES)


def read_file(path, *name_filter):
    return dict(MODULES[path.suffix].read_entries(path, *name_filter))


def write_file(path, values, with_crc=False):
    MODULES[path.suffix].write_entries(path, values, with_crc)


def encode_entry(dims, dtype_name, content, declared_length=None):
    """Return a .ckpt entry named "w", whose fields need not be consistent."""
    entry_class, tensor_class = ckpt._build_message_classes()
    tensor = tensor_class(dims=dims, tensor_type=dtype_name).SerializeToString()
    tensor += ckpt._encode_field_header(3, declared_length or len(content)) + content
    entry = entry_class(tag=b"w").SerializeToString()
    entry += ckpt._encode_field_header(2, len(tensor)) + tensor
    return ckpt._encode_field_header(1, len(entry)) + entry


def flip_bit(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


@pytest.mark.parametrize("file_name", MINDSPORE_FILES)
def test_mindspore_file_is_read_bit_for_bit(file_name):
    path = DATA_DIRECTORY / file_name
    values, expected = read_file(path), np.load(path.with_suffix(".npz"))
    assert sorted(values) == sorted(expected)
    for name, value in values.items():
        assert type(value) in (np.ndarray, str)
        value = value.astype(np.float32) if name == "bfloat16" else np.asarray(value)
        assert (value.shape, value.dtype) == (expected[name].shape, expected[name].dtype)
        assert value.tobytes() == expected[name].tobytes()


@pytest.mark.parametrize("file_name", [name for name in MINDSPORE_FILES if name.endswith(".ckpt")])
def test_mindspore_ckpt_is_rewritten_byte_for_byte(file_name, tmp_path, monkeypatch):
    path = DATA_DIRECTORY / file_name
    if path.stem == "sliced":
        monkeypatch.setattr(ckpt, "SLICE_BYTES", 1024)
    write_file(tmp_path / file_name, read_file(path), with_crc=path.stem == "lenet_crc")
    assert strip_crc((tmp_path / file_name).read_bytes()) == strip_crc(path.read_bytes())


@pytest.mark.parametrize("suffix", MODULES)
def test_name_filter_selects_arrays_and_strings(suffix, tmp_path):
    path, transposed = tmp_path / f"file{suffix}", np.arange(6).reshape(2, 3).T
    write_file(path, {"a": transposed, "b": np.ones(2), "a_note": "héllo", "b_note": "x"}, True)
    values = read_file(path, lambda name: name.startswith("a"))
    np.testing.assert_equal(values, {"a": transposed, "a_note": "héllo"})


def test_ckpt_arrays_are_aligned_for_zero_copy_transfer():
    values = read_file(DATA_DIRECTORY / "lenet_bn.ckpt")
    assert {array.ctypes.data % 64 for array in values.values()} == {0}


def test_ckpt_writer_rejects_an_unsupported_dtype(tmp_path):
    with pytest.raises(ValueError, match="'w' has the unsupported dtype object"):
        write_file(tmp_path / "file.ckpt", {"w": np.array([None])})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[:-5], "truncated"),
        (lambda data: bytes(len(data)), "not in the .ckpt format"),
        (lambda data: b"PK\x03\x04 a zip from PyTorch", "not in the .ckpt format"),
        (lambda data: data + data, "is duplicated"),
        (lambda data: data + encode_entry([2**40, 2**40], b"Float32", bytes(4)), "has 4 bytes"),
        (lambda data: data + encode_entry([-1, -1], b"Float32", bytes(4)), "has 4 bytes"),
        (lambda data: data + encode_entry([2**50], b"Int8", b"x", 2**50), f"length of {2**50}"),
        (lambda data: data + encode_entry([1], b"Object", b"x"), "'Object'"),
    ],
)
def test_corrupt_ckpt_raises_before_the_first_entry(tmp_path, corrupt, message):
    path = tmp_path / "file.ckpt"
    path.write_bytes(corrupt((DATA_DIRECTORY / "lenet_bn.ckpt").read_bytes()))
    with pytest.raises(ValueError, match=message):
        next(ckpt.read_entries(path))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[:-5], "incomplete|not fully covered"),
        (lambda data: b"\xff" * 8 + data[8:], "too large"),
    ],
)
def test_corrupt_safetensors_raises(tmp_path, corrupt, message):
    path = tmp_path / "file.safetensors"
    path.write_bytes(corrupt((DATA_DIRECTORY / "lenet_st.safetensors").read_bytes()))
    with pytest.raises(ValueError, match=message):
        read_file(path)


@pytest.mark.parametrize("suffix", MODULES)
def test_crc_covers_entries_that_are_filtered_out(suffix, tmp_path):
    path = tmp_path / f"file{suffix}"
    write_file(path, {"a": np.ones(2), "b": np.ones(20)}, with_crc=True)
    path.write_bytes(flip_bit(path.read_bytes(), path.stat().st_size - 30))
    with pytest.raises(ValueError, match="CRC"):
        read_file(path, lambda name: name == "a")


@settings(max_examples=300)
@given(st.sampled_from(["dtypes.ckpt", "lenet_momentum.ckpt", "lenet_st.safetensors"]), st.data())
def test_random_corruption_raises_value_error_or_reads_bounded_arrays(
    tmp_path_factory, file_name, data
):
    content = bytearray((DATA_DIRECTORY / file_name).read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        size = data.draw(st.sampled_from([0, 1, 1, 1, 4, 10**6]))
        replacement = data.draw(st.binary(min_size=min(size, 1), max_size=min(size, 4) or 9))
        content[start : start + size] = replacement
    path = tmp_path_factory.getbasetemp() / file_name
    path.write_bytes(content)
    with contextlib.suppress(ValueError):
        values = read_file(path)
        assert sum(getattr(value, "nbytes", 0) for value in values.values()) <= len(content)


@pytest.mark.parametrize("suffix", MODULES)
def test_failed_write_preserves_the_previous_file(suffix, tmp_path):
    path = tmp_path / f"file{suffix}"
    write_file(path, {"w": np.ones(3)})
    previous_content, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_file(path, {"w": np.zeros(2**20)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (previous_content, [path])
