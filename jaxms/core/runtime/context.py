"""Process-wide options: `set_context` and `get_context`."""

import logging
import os
from importlib import metadata, util
from typing import Any

import jax

from jaxms.parallel import processes
from jaxms.parallel.config import (  # noqa: F401
    ParallelMode,
    get_auto_parallel_context,
    reset_auto_parallel_context,
    set_auto_parallel_context,
)
from jaxms.validation import ArgumentValidator

GRAPH_MODE = 0
PYNATIVE_MODE = 1
STRICT, COMPATIBLE, LAX = range(3)
"""The values of the hint `jit_syntax_level`."""

DEVICE_TARGETS = ("CPU", "GPU", "Ascend", "TPU")
# Options for MindSpore's own compiler and runtime, with no effect on results.
_HINT_DEFAULTS: dict[str, Any] = {
    "aoe_config": {},
    "aoe_tune_mode": "",
    "ascend_config": {},
    "check_bprop": False,
    "compile_cache_path": "",
    "debug_level": 0,
    "device_id": 0,
    "disable_format_transform": False,
    "enable_compile_cache": False,
    "enable_graph_kernel": False,
    "enable_reduce_precision": True,
    "env_config_path": "",
    "exec_order": "",
    "gpu_config": {},
    "graph_kernel_flags": "",
    "inter_op_parallel_num": 0,
    "jit_config": {},
    "jit_syntax_level": 2,
    "load_compile_cache": False,
    "max_call_depth": 1000,
    "max_device_memory": "1024GB",
    "memory_offload": "OFF",
    "memory_optimize_level": "O0",
    "mempool_block_size": "1GB",
    "op_timeout": 900,
    "print_file_path": "",
    "pynative_synchronize": False,
    "reserve_class_name_in_scope": True,
    "runtime_num_threads": 30,
    "save_compile_cache": False,
    "save_graphs": False,
    "save_graphs_path": ".",
    "variable_memory_max_size": "0",
}
_options: dict[str, Any] = {}
_DETERMINISTIC_FLAG = "--xla_gpu_deterministic_ops=true"


def _check_option_name(function_name: str, name: str) -> None:
    if name not in ("mode", "device_target", "deterministic") and name not in _HINT_DEFAULTS:
        raise ValueError(f"For '{function_name}', the option '{name}' is not supported.")


def _get_device_target() -> str:
    """Return the platform in use. If only a CPU is possible, JAX stays uninitialized."""
    if not (metadata.entry_points(group="jax_plugins") or util.find_spec("libtpu")):
        return "CPU"
    processes.initialize_distributed()
    return jax.default_backend().upper()


def _request_deterministic_kernels() -> None:
    flags = os.environ.get("XLA_FLAGS", "")
    if metadata.entry_points(group="jax_plugins") and _DETERMINISTIC_FLAG not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_DETERMINISTIC_FLAG}"
        logging.getLogger("jaxms").warning(
            "On a GPU, 'deterministic' applies only if it is set before the device is first used. "
            "To be certain, set XLA_FLAGS=%s.",
            _DETERMINISTIC_FLAG,
        )


def is_synchronous() -> bool:
    """Return whether `pynative_synchronize` asks for each operation to run when it is called."""
    return bool(_options.get("pynative_synchronize"))


def set_context(**options: object) -> None:
    """Set the `mode`, or hints such as `device_target`. JAX selects the platform.

    GRAPH_MODE traces each Cell once, as `jit` does. Otherwise Python runs on every call, and its
    operations are compiled together, or run one by one with `pynative_synchronize`.
    """
    for name in options:
        _check_option_name("set_context", name)
    validator = ArgumentValidator("set_context")
    for name, choices in (
        ("mode", (GRAPH_MODE, PYNATIVE_MODE)),
        ("device_target", DEVICE_TARGETS),
        ("deterministic", ("ON", "OFF")),
    ):
        if name in options and options[name] not in choices:
            raise validator.make_error(ValueError, name, f"one of {choices}", options[name])
    _options.update(options)
    if options.get("deterministic") == "ON":
        _request_deterministic_kernels()
    if target := options.get("device_target"):
        level = logging.INFO if target == _get_device_target() else logging.WARNING
        logging.getLogger("jaxms").log(
            level, "device_target is %s; the program runs on the %s.", target, _get_device_target()
        )


def set_device(device_target: str, device_id: int | None = None) -> None:
    """MindSpore 2.x's equivalent of `set_context(device_target=...)`."""
    set_context(device_target=device_target, device_id=device_id or 0)


def set_deterministic(deterministic: bool) -> None:
    """Ask for reproducible GPU kernels. Call it before the first operation; a CPU needs none."""
    is_on = ArgumentValidator("set_deterministic").check_bool("deterministic", deterministic)
    set_context(deterministic="ON" if is_on else "OFF")


def get_context(attr_key: str) -> Any:
    """Return the value of an option of `set_context`."""
    _check_option_name("get_context", attr_key)
    if attr_key in _options:
        return _options[attr_key]
    if attr_key == "device_target":
        return _get_device_target()
    return ({"mode": PYNATIVE_MODE, "deterministic": "OFF"} | _HINT_DEFAULTS)[attr_key]


def get_requested_mode() -> int | None:
    """Return the mode passed to `set_context`, or None."""
    return _options.get("mode")
