"""The configuration of all pipelines."""

import enum
import os
import random
from typing import Any

import numpy as np

from jaxms.core.variables import random_state
from jaxms.validation import ArgumentValidator

INT32_MAX, UINT32_MAX = 2**31 - 1, 2**32 - 1
# What MindSpore reports until a seed is set. It does not seed anything.
_DEFAULT_SEED = 5489

_options: dict[str, Any] = {
    "prefetch_size": 16,
    "worker_count": min(8, os.cpu_count() or 1),
    "enable_shared_mem": True,
    "numa_enable": False,
    "auto_num_workers": False,
    "enable_autotune": False,
    "enable_watchdog": True,
}


class ErrorSamplesMode(enum.IntEnum):
    """What a pipeline does with a row that fails. jaxms supports RETURN: it raises."""

    RETURN = 0
    REPLACE = 1
    SKIP = 2


def set_seed(seed: int) -> None:
    """Seed shuffling, the random transforms, and Python's and NumPy's global generators."""
    validator = ArgumentValidator("set_seed")
    validator.check_number("seed", validator.check_int("seed", seed), f"[0, {UINT32_MAX}]")
    _options["seed"] = int(seed)
    random.seed(int(seed))
    np.random.seed(seed)


def get_seed(default: int = _DEFAULT_SEED) -> int:
    """Return the seed of `set_seed`, otherwise that of `jaxms.set_seed`, otherwise `default`."""
    seed = _options.get("seed", random_state.get_seed())
    return default if seed is None else seed


def set_prefetch_size(size: int) -> None:
    """Set the maximum number of rows or batches that are prefetched."""
    _options["prefetch_size"] = ArgumentValidator("set_prefetch_size").check_int("size", size, 1)


def get_prefetch_size() -> int:
    return _options["prefetch_size"]


def set_num_parallel_workers(num: int) -> None:
    """Set the default worker count of image readers, built-in transforms and process pools."""
    validator = ArgumentValidator("set_num_parallel_workers")
    _options["worker_count"] = validator.check_int("num", num, 1)


def get_num_parallel_workers() -> int:
    return _options["worker_count"]


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """The mode must be RETURN."""
    validator = ArgumentValidator("set_error_samples_mode")
    validator.check_supported("error_samples_mode", error_samples_mode, ErrorSamplesMode.RETURN)


def get_error_samples_mode() -> ErrorSamplesMode:
    return ErrorSamplesMode.RETURN


def set_multiprocessing_start_method(start_method: str = "fork") -> None:
    """A hint: workers are forks, and code that cannot run in one runs in the main process."""
    validator = ArgumentValidator("set_multiprocessing_start_method")
    _options["start_method"] = validator.check_choice(
        "start_method", start_method, ("fork", "spawn")
    )


def get_multiprocessing_start_method() -> str:
    return _options.get("start_method", "fork")


def _set_flag(name: str, value: bool) -> None:
    _options[name] = ArgumentValidator(f"set_{name}").check_bool("enable", value)


def set_enable_shared_mem(enable: bool) -> None:
    """A hint: worker processes always return large arrays through anonymous shared memory."""
    _set_flag("enable_shared_mem", enable)


def get_enable_shared_mem() -> bool:
    return _options["enable_shared_mem"]


def set_numa_enable(numa_enable: bool) -> None:
    """A hint."""
    _set_flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    return _options["numa_enable"]


def set_auto_num_workers(enable: bool) -> None:
    """A hint."""
    _set_flag("auto_num_workers", enable)


def get_auto_num_workers() -> bool:
    return _options["auto_num_workers"]


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    """A hint. `filepath_prefix` must be None."""
    ArgumentValidator("set_enable_autotune").check_supported(
        "filepath_prefix", filepath_prefix, None
    )
    _set_flag("enable_autotune", enable)


def get_enable_autotune() -> bool:
    return _options["enable_autotune"]


def set_enable_watchdog(enable: bool) -> None:
    """A hint: the death of a worker is always detected."""
    _set_flag("enable_watchdog", enable)


def get_enable_watchdog() -> bool:
    return _options["enable_watchdog"]


def set_multiprocessing_timeout_interval(interval: int) -> None:
    """A hint: a slow worker is never reported."""
    validator = ArgumentValidator("set_multiprocessing_timeout_interval")
    _options["timeout_interval"] = validator.check_int("interval", interval, 1)


def get_multiprocessing_timeout_interval() -> int:
    return _options.get("timeout_interval", 300)
