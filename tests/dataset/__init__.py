import pytest

pytest.importorskip("grain")
