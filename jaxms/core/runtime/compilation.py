"""What the programs of `jit` and of the tape have in common."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import get_opaque_trace_state

from jaxms.core.runtime import allocator
from jaxms.core.runtime.compilation_cache import enable_compilation_cache
from jaxms.parallel.executables import COMPILER_OPTIONS

# A program with fewer intermediate elements gains more from a concurrent schedule than from one
# that minimizes memory.
_MIN_ELEMENTS_FOR_MEMORY_SCHEDULE = 2**24
# A smaller program's temporaries are within glibc's default thresholds.
_MIN_ELEMENTS_FOR_MEMORY_REUSE = 2**20
# On a CPU, these take a third to a tenth of the compile time, and about double the run time.
_UNOPTIMIZED_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}
if jax.__version_info__ < (0, 11):
    _UNOPTIMIZED_OPTIONS["xla_cpu_use_fusion_emitters"] = False

allocator.disable_async_cpu_dispatch()

with jax.core.eval_context():
    NO_TRACE = get_opaque_trace_state()
    """The trace state outside all JAX transforms."""


def jit_with_donation(
    function: Callable[..., Any], element_count: int, is_optimized: bool = True
) -> Callable[..., Any]:
    """Compile a program that computes `element_count` elements, and donates its first argument."""
    enable_compilation_cache()
    if element_count > _MIN_ELEMENTS_FOR_MEMORY_REUSE:
        allocator.raise_reuse_thresholds()
    options = {} if is_optimized else _UNOPTIMIZED_OPTIONS
    if element_count > _MIN_ELEMENTS_FOR_MEMORY_SCHEDULE:
        options = options | COMPILER_OPTIONS
    return jax.jit(function, donate_argnums=0, compiler_options=options or None)


def copy_array(x: jax.Array) -> jax.Array:
    return jax.device_put(x, None if x.is_fully_addressable else x.sharding, may_alias=False)
