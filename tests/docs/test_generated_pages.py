"""The pages that `docs/generate.py` produces."""

import runpy

from tests.helpers import TESTS_DIRECTORY

DOCS_DIRECTORY = TESTS_DIRECTORY.parent / "docs"


def test_supported_names_page_is_current():
    expected = runpy.run_path(DOCS_DIRECTORY / "generate.py")["render_supported_names"]()
    actual = (DOCS_DIRECTORY / "supported.md").read_text("utf-8")
    assert actual == expected, "run `python docs/generate.py`"
