"""`mindspore.device_context`: the names of its modules, by path."""

import functools
from typing import Any

import jax

from jaxms.compat import devices


def _ignore_hint(*args: object, **kwargs: object) -> None:
    """Ignored: it tunes MindSpore's kernels, or permits a lower precision."""


def conv_allow_tf32(value: bool) -> None:
    """With False, convolutions on a GPU use full float32, as matrix products do by default."""
    jax.config.update("jax_default_matmul_precision", None if value else "highest")


_HINTS_BY_MODULE = {
    "cpu.op_tuning": "threads_num",
    "gpu.op_precision": "matmul_allow_tf32",
    "gpu.op_tuning": "conv_dgrad_algo conv_fprop_algo conv_wgrad_algo",
    "ascend.op_debug": "aclinit_config debug_option execute_timeout",
    "ascend.op_precision": "conv_allow_hf32 matmul_allow_hf32 op_precision_mode precision_mode",
    "ascend.op_tuning": "aclnn_cache aoe_job_type aoe_tune_mode op_compile",
}


def get_module_names(path: str) -> dict[str, Any]:
    """Return the contents of a module such as "gpu" or "gpu.op_tuning"."""
    target = path.partition(".")[0]
    names: dict[str, Any] = {
        name: _ignore_hint
        for module, hints in _HINTS_BY_MODULE.items()
        if module.startswith(path)
        for name in hints.split()
    }
    if "gpu.op_precision".startswith(path):
        names["conv_allow_tf32"] = conv_allow_tf32
    return names | {
        "device_count": functools.partial(devices.device_count, target),
        "is_available": functools.partial(devices.is_available, target),
    }


PATHS = [*_HINTS_BY_MODULE, "cpu", "gpu", "ascend"]
