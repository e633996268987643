"""The commands, run as a user runs them."""

import gzip
import re
import struct
import textwrap

import numpy as np
import pytest

from jaxms import load_checkpoint, load_param_into_net
from jaxms.cli import main
from jaxms.models import SmallConvNet
from tests.helpers import FASHION_MNIST, encode_idx, run_python


def train_and_get_accuracy(*options):
    result = run_python("-m", "jaxms", "train", *options)
    assert result.returncode == 0, result.stderr
    assert "step/s" in result.stderr or "s/step" in result.stderr
    return float(re.fullmatch(r"test accuracy (\d\.\d{4})", result.stdout.splitlines()[-1])[1])


@pytest.fixture
def data_directory(tmp_path):
    """Images of 7×5 in which the index of the bright row determines the class."""
    rng = np.random.default_rng(0)
    for prefix, count in (("train", 100), ("t10k", 37)):
        labels = rng.integers(3, size=count, dtype=np.uint8)
        images = rng.integers(50, size=(count, 7, 5), dtype=np.uint8)
        images[np.arange(count), 2 * labels] = 255
        (tmp_path / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(images)))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(encode_idx(labels))
    return tmp_path


@pytest.mark.slow
def test_train_learns_the_digits_with_no_options():
    assert train_and_get_accuracy() >= 0.97


@pytest.mark.usefixtures("cpu_subprocesses")
@pytest.mark.parametrize(
    ("optimizer", "devices"), [pytest.param("thor", 3, marks=pytest.mark.slow), ("momentum", 3)]
)
@pytest.mark.slow
def test_train_on_a_data_directory(data_directory, optimizer, devices):
    assert (
        train_and_get_accuracy(
            "--data", data_directory, "--optimizer", optimizer, "--epochs", 60, "--devices", devices
        )
        == 1
    )


@pytest.mark.slow
@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.usefixtures("cpu_subprocesses")
@pytest.mark.parametrize("devices", [1, 2])
def test_train_reaches_90_percent_on_fashion_mnist_in_two_epochs(devices):
    assert (
        train_and_get_accuracy("--data", FASHION_MNIST, "--epochs", 2, "--devices", devices) >= 0.9
    )


IMAGES_FILE, LABELS_FILE = "train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        (IMAGES_FILE, None, "neither train-images"),
        (IMAGES_FILE, lambda data: b"", "not that of a uint8 IDX file"),
        (IMAGES_FILE, lambda data: b"<html>Not found</html>", "not that of a uint8 IDX file"),
        (IMAGES_FILE, lambda data: data[:-20], "ended before"),
        (IMAGES_FILE, lambda data: data[:-8] + bytes(4) + data[-4:], "CRC"),
        (IMAGES_FILE, lambda data: struct.pack(">4I", 2051, *[2**31] * 3), "limits"),
        (
            IMAGES_FILE,
            lambda data: encode_idx(np.zeros((100, 5, 7), np.uint8)),
            "test images have shape (7, 5)",
        ),
        (LABELS_FILE, lambda data: data[:-1], "truncated"),
        (LABELS_FILE, lambda data: data + b"\n", "trailing bytes"),
        (LABELS_FILE, lambda data: encode_idx(np.zeros(5, np.uint8)), "5 labels"),
    ],
)
def test_corrupt_data_is_reported_in_one_line(data_directory, capsys, name, corrupt, message):
    path = data_directory / name
    path.unlink() if corrupt is None else path.write_bytes(corrupt(path.read_bytes()))
    assert main(["train", "--data", str(data_directory)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and str(data_directory) in line


@pytest.mark.parametrize("name", ["missing", LABELS_FILE])
def test_invalid_data_directory_is_reported_in_one_line(data_directory, capsys, name):
    assert main(["train", "--data", str(data_directory / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line


def test_run_redirects_mindspore_in_scripts_and_their_workers(tmp_path):
    (tmp_path / "helper.py").write_text("from mindspore.nn.cell import Cell\n")
    script = """
        import multiprocessing, subprocess, sys
        import mindspore.nn as nn
        import mindspore.common.dtype as mstype
        from mindspore import Tensor, context
        from mindspore.common.initializer import Normal
        from mindspore.ops import operations as P, functional as F, composite as C
        from mindspore.ops.operations import _grad_ops as G
        import helper, jaxms, mindspore

        def add_in_worker(_):
            return P.TensorAdd()(Tensor(1, mstype.int32), 2).item()

        if __name__ == "__main__":
            assert mindspore is jaxms and nn is jaxms.nn and helper.Cell is jaxms.nn.Cell
            assert jaxms.nn.__name__ == jaxms.nn.__spec__.name == "jaxms.nn" and G.GeluGrad
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(add_in_worker, [0]), sys.argv[1:], flush=True)
            subprocess.run([sys.executable, "-c", "import mindspore; print(mindspore.__name__)"])
            sys.exit(3)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    result = run_python("-m", "jaxms", "run", tmp_path / "script.py", "--", "--epochs", "1", "-h")
    assert result.stdout == "[3] ['--', '--epochs', '1', '-h']\njaxms\n", result.stderr
    assert result.returncode == 3


def test_run_reports_errors_as_python_would(tmp_path, capsys):
    (tmp_path / "script.py").write_text("import mindspore.no_such_part\n")
    result = run_python("-m", "jaxms", "run", "script.py", cwd=tmp_path)
    assert result.returncode == 1
    assert "script.py" in result.stderr.splitlines()[1]
    assert "jaxms does not have 'mindspore.no_such_part' yet" in result.stderr
    assert main(["run", str(tmp_path / "missing.py")]) == 2
    assert "missing.py" in capsys.readouterr().err


def test_import_prints_nothing_and_initializes_neither_backend_nor_redirect():
    # Setting the number of devices fails once a backend has started.
    code = "import jaxms, jax, sys; jax.config.update('jax_num_cpu_devices', 3)"
    result = run_python("-c", f"{code}; assert 'mindspore' not in sys.modules")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_train_resumes_from_its_checkpoint(data_directory):
    path = data_directory / "run.ckpt"
    options = ("--data", data_directory, "--optimizer", "momentum", "--checkpoint", path)
    assert main(["train", *map(str, options), "--epochs", "3"]) == 0
    assert load_checkpoint(path)["step_num"] == 3
    assert main(["train", *map(str, options), "--epochs", "5"]) == 0
    saved = load_checkpoint(path)
    counts = [value for name, value in saved.items() if name.endswith("count")]
    assert saved["step_num"] == 4 and counts == [4]
    assert load_param_into_net(SmallConvNet(7, 5, 3), saved)[0] == []
    assert main(["train", "--data", str(data_directory), "--checkpoint", str(path)]) == 1
