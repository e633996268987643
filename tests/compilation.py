"""The compilation options and the compilation cache of a test run.

Quick compilation disables LLVM's optimizations, the fusion emitters and parallel code generation.
It takes about a third of the CPU time, but can hide numerical faults that users would see.
"""

import os

import jax

_INITIAL_XLA_FLAGS = os.getenv("XLA_FLAGS", "")
_QUICK_XLA_FLAGS = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
# JAX 0.10's defaults. A flag that is removed from XLA_FLAGS would keep its previous value.
_DEFAULT_XLA_FLAGS = "--xla_cpu_use_fusion_emitters=true --xla_cpu_parallel_codegen_split_count=32"


def enable_compilation_cache(directory):
    """Cache every compiled program in `directory`, in this process and in new subprocesses."""
    options = {
        "jax_compilation_cache_dir": directory,
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_min_entry_size_bytes": -1,
    }
    for name, value in options.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


def set_quick_compilation(enabled):
    """Select the options of later compilations, in this process and in new subprocesses."""
    if jax.config.values["jax_disable_most_optimizations"] and not enabled:
        # JAX's in-memory caches are not keyed by these options.
        jax.clear_caches()
    jax.config.update("jax_disable_most_optimizations", enabled)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(int(enabled))
    # JAX 0.11 always uses the fusion emitters.
    if jax.__version_info__ < (0, 11):
        # With xla_flags_reset, XLA parses XLA_FLAGS for every compilation instead of once.
        flags = _QUICK_XLA_FLAGS if enabled else _DEFAULT_XLA_FLAGS
        os.environ["XLA_FLAGS"] = f"--xla_flags_reset=true {flags} {_INITIAL_XLA_FLAGS}".strip()
