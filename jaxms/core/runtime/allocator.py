"""Making glibc reuse the working memory of compiled programs on a CPU.

XLA allocates a program's temporaries as one block on each call. glibc returns any block above
32 MiB to the operating system, and faulting it in again can take as long as the step itself.
"""

import ctypes
import functools
import os
import platform
from collections.abc import Mapping

import jax

from jaxms.typing import PyTree

# Parameter numbers of `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_MAX_THRESHOLD = 2**31 - 1


def _set_options(options: Mapping[int, int]) -> bool:
    if platform.libc_ver()[0] != "glibc":
        return False
    return all(ctypes.CDLL(None).mallopt(*option) for option in options.items())


def is_allocator_configured() -> bool:
    """Return whether the environment sets glibc's options, which jaxms then leaves unchanged."""
    has_tunables = "glibc.malloc" in os.getenv("GLIBC_TUNABLES", "")
    return has_tunables or any(name.startswith("MALLOC_") for name in os.environ)


def disable_async_cpu_dispatch() -> None:
    """Run CPU programs in the calling thread. Only the main thread's heap reuses large blocks.

    JAX reads this option when it creates its backends.
    """
    jax.config.update("jax_cpu_enable_async_dispatch", False)


@functools.cache
def is_cpu_backend() -> bool:
    return jax.default_backend() == "cpu"


def wait_for_cpu_arguments(arguments: PyTree) -> None:
    """XLA hands a program to a worker thread if an argument is still being copied."""
    if is_cpu_backend():
        jax.block_until_ready(arguments)


@functools.cache
def raise_reuse_thresholds() -> None:
    """Reuse freed blocks of up to 2 GiB, if programs run on the CPU."""
    if is_cpu_backend() and not is_allocator_configured():
        _set_options({_M_MMAP_THRESHOLD: _MAX_THRESHOLD, _M_TRIM_THRESHOLD: _MAX_THRESHOLD})


def keep_freed_memory() -> bool:
    """Make glibc reuse freed blocks of any size, in all threads.

    By default, jaxms reuses the memory of programs that the main thread runs on one CPU device.
    This extends that to other threads and to several CPU devices. It applies to the whole process,
    and the commands call it. Call it before creating the first Tensor.

    Returns:
        Whether the allocator accepted the options.
    """
    return _set_options({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: _MAX_THRESHOLD, _M_ARENA_MAX: 1})
