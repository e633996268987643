"""Sources, batching and text transforms against MindSpore 2.10's recorded results."""

import contextlib
import json

import pytest

from tests.dataset import cases

RECORDED_RESULTS = json.loads(cases.RECORDING_PATH.read_text("utf-8"))


@pytest.fixture(scope="module")
def namespace(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("files")):
        yield cases.make_namespace("jaxms")


@pytest.mark.parametrize("expression", cases.EXPRESSIONS)
def test_result_matches_mindspore(expression, namespace):
    assert cases.evaluate_expression(expression, namespace) == RECORDED_RESULTS[expression]
