"""The persistent compilation cache of a program that only imports jaxms."""

import pytest

from tests.helpers import run_python

SCRIPT = """
import jax, jaxms as ms
from jaxms.core.runtime import compilation_cache
compilation_cache._MIN_COMPILE_SECONDS = 0
x = ms.Tensor([1.0, 2.0]) + 1
assert jax.config.jax_compilation_cache_dir is None
print(ms.jit(lambda x: x * x)(x))
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "jaxms"


@pytest.mark.slow
def test_programs_are_cached_and_a_damaged_entry_is_compiled_again(cache_directory):
    assert run_python("-c", SCRIPT).stdout == "[4. 9.]\n"
    entries = list(cache_directory.glob("*lambda*-cache"))
    assert entries and cache_directory.stat().st_mode & 0o077 == 0
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:50])
    assert run_python("-c", SCRIPT).stdout == "[4. 9.]\n"


def test_directory_that_others_can_write_to_is_not_used(cache_directory):
    cache_directory.mkdir()
    cache_directory.chmod(0o777)
    process = run_python("-c", SCRIPT)
    assert process.stdout == "[4. 9.]\n" and "other users can write" in process.stderr
    assert not list(cache_directory.iterdir())
