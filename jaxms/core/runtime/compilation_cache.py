"""JAX's persistent compilation cache, in a directory of the user's own."""

import functools
import logging
import os
import pathlib
import stat

import jax
from jax.experimental.compilation_cache import compilation_cache

_MAX_BYTES = 2**30
_MIN_COMPILE_SECONDS = 0.3


@functools.cache
def enable_compilation_cache() -> None:
    """Use `~/.cache/jaxms`, unless the environment or the program has configured JAX's cache.

    The first compiled function calls this, because an import must not change the process.
    """
    if (
        "JAX_COMPILATION_CACHE_DIR" in os.environ
        or jax.config.values["jax_compilation_cache_dir"] is not None
    ):
        return
    try:
        root = os.getenv("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache"
        directory = pathlib.Path(root, "jaxms")
        directory.mkdir(0o700, parents=True, exist_ok=True)
        status = directory.stat()
    except (OSError, RuntimeError):
        return  # Without a writable home directory, every run compiles.
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if os.name == "posix" and (is_shared or status.st_uid != os.geteuid()):
        # The entries are executable code.
        logging.getLogger("jaxms").warning(
            "The compilation cache '%s' is not used, because other users can write to it.",
            directory,
        )
        return
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_compilation_cache_max_size", _MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _MIN_COMPILE_SECONDS)
    compilation_cache.reset_cache()  # an earlier compilation has recorded that there is none
