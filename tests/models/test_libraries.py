"""Published libraries give MindSpore's results. A test is skipped without its library."""

import sys

import numpy as np
import pytest

from tests.models.test_published import SCRIPT_DIRECTORY, require_interpreter, run_command

pytestmark = pytest.mark.slow
# MindSpore's CPU kernels approximate tanh and GELU, with errors up to 1e-4 in each layer.
TOLERANCE = 1e-3
PROGRAMS = [
    "mindchemistry",
    "mindearth",
    "mindflow",
    "mindformers",
    "mindnlp",
    "mindone_transformers",
    "mindone_unet",
]


@pytest.mark.parametrize("name", PROGRAMS)
def test_library_matches_mindspore(tmp_path, monkeypatch, name):
    mindspore = require_interpreter("MINDSPORE_PYTHON", name.partition("_")[0])
    monkeypatch.chdir(tmp_path)
    script = SCRIPT_DIRECTORY / "libraries.py"
    run_command(mindspore, script, name, "expected.npz")
    run_command(sys.executable, "-m", "jaxms", "run", script, name, "actual.npz")
    actual, expected = np.load("actual.npz"), np.load("expected.npz")
    assert list(actual) == list(expected)
    for key, values in expected.items():
        np.testing.assert_allclose(
            actual[key], values, TOLERANCE, TOLERANCE, err_msg=key, strict=True
        )
