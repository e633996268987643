"""Helpers shared by the tests of several packages."""

import pathlib
import struct
import subprocess
import sys

import numpy as np

TESTS_DIRECTORY = pathlib.Path(__file__).parent
DATA_DIRECTORY = TESTS_DIRECTORY / "data"
FASHION_MNIST = pathlib.Path("/usr/share/datasets/fashion-mnist")


def run_python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)


def encode_idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def random_normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def strip_crc(content):
    """Return a `.ckpt` without its CRC, the flag that announces it, and the flag's entry length."""
    if b"crc_num" not in content[-17:]:
        return content
    flag_offset = 5 + content[4]  # after the first name
    flag_length = 2 * content.startswith(b"\x78\x01", flag_offset)
    return content[3:flag_offset] + content[flag_offset + flag_length : -10]
