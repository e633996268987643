"""The code in the README and the manual runs."""

import pathlib
import re

import pytest

ROOT = pathlib.Path(__file__).parents[2]
EXAMPLES = [
    pytest.param(code, id=f"{page.name} {number}")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs_and_learns(code):
    names = {"__name__": "example"}
    exec(code, names)
    assert names["losses"][-1] < names["losses"][0] / 2
