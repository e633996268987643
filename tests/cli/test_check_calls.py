"""`jaxms check` on Tensor methods, keywords and unsupported names, and `jaxms --version`."""

import importlib.metadata
import json

import pytest

from jaxms.cli import main

SOURCE = """\
import mindspore as ms
from mindspore import Tensor, nn, ops

def run(x: Tensor, other):
    x.absent_a()
    other.absent_b()
    other = Tensor(other.absent_c())
    other.label, y = 1, other.label
    ops.relu(other).reshape(2).absent_d()
    x = list(x)
    x.append(1)
    other.clip(min=0, absent_e=1)
    nn.Dense(1, 2, has_bias=False, absent_f=1)
    ms.set_context(mode=0)
    ms.load_mindir("model.mindir")
"""


def test_check_reports_methods_keywords_and_unsupported_names(tmp_path, capsys):
    (tmp_path / "program.py").write_text(SOURCE)
    assert main(["check", str(tmp_path), "--json"]) == 1
    assert [(item["line"], item["name"]) for item in json.loads(capsys.readouterr().out)] == [
        (5, "mindspore.Tensor.absent_a"),
        (9, "mindspore.Tensor.absent_d"),
        (12, "mindspore.Tensor.clip(absent_e=)"),
        (13, "mindspore.nn.Dense(absent_f=)"),
        (15, "mindspore.load_mindir"),
    ]


def test_version_is_that_of_the_package(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.startswith(f"jaxms {importlib.metadata.version('jaxms')} ")
