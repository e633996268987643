"""Atomic file replacement, for the writers."""

import contextlib
import os
import pathlib
import secrets
from collections.abc import Iterator
from typing import TypeAlias

# `jaxms.typing` has the same alias, but imports JAX.
PathLike: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def replace_atomically(path: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yield a temporary path to write, which is synced and then renamed to `path`.

    If the block raises or the process is killed, an existing file at `path` is unchanged.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            temporary_path.chmod(path.stat().st_mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
