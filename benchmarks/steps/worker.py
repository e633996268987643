"""Runs one contender in its own process, and times one round of calls per line of input."""

import importlib
import json
import os
import resource
import sys
import time
from typing import Any

import numpy as np
from contenders import CONTENDERS
from workloads import WORKLOADS, ScaleFactors

_SECONDS_PER_ROUND = 0.2
_SLOW_SECONDS = 2


def _block_until_ready(result: Any) -> Any:
    """Wait for all arrays in `result`, and return the first."""
    if isinstance(result, tuple | list):
        return [*map(_block_until_ready, result), None][0]
    if getattr(result, "is_cuda", False):
        sys.modules["torch"].cuda.synchronize()
    elif hasattr(result, "asnumpy") and not hasattr(result, "array"):
        sys.modules["mindspore"].runtime.synchronize()
    elif hasattr(array := getattr(result, "array", result), "block_until_ready"):
        array.block_until_ready()
    return result


def _compute_rms(result: Any) -> float:
    """Return the root mean square of the loss or output, to compare between contenders."""
    result = result.float().cpu() if hasattr(result, "is_cuda") else result
    values = result.asnumpy() if hasattr(result, "asnumpy") else np.asarray(result)
    return float(np.linalg.norm(values.astype(np.float64).ravel()) / values.size**0.5)


def _get_peak_mebibytes() -> float:
    """Return the peak memory use of the accelerator, or of the process if there is none."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**20
    if (jax := sys.modules.get("jax")) and jax.default_backend() != "cpu":
        return jax.local_devices()[0].memory_stats()["peak_bytes_in_use"] / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(name: str, workload_name: str, stage: str, dtype: str = "float32", *factors: str) -> None:
    # Frameworks print to standard output, so replies use a separate file descriptor.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    contender, workload = (
        CONTENDERS[name],
        WORKLOADS[workload_name](ScaleFactors(*map(float, factors))),
    )
    workload = workload._replace(bfloat16=dtype == "bfloat16")
    make_call = getattr(importlib.import_module(contender.module), contender.function)
    if "package" in contender.options:
        importlib.import_module(contender.options["package"])
    print(file=replies)
    sys.stdin.readline()  # blocks until all workers have finished importing
    call = make_call(workload, stage == "train", **contender.options)

    def time_call() -> float:
        start_time = time.perf_counter()
        _block_until_ready(call())
        return time.perf_counter() - start_time

    start_time, values = time.perf_counter(), [_block_until_ready(call())]
    first_seconds = time.perf_counter() - start_time
    start_time, values = time.perf_counter(), [*values, _block_until_ready(call())]
    second_seconds = time.perf_counter() - start_time
    peak_mebibytes = _get_peak_mebibytes()
    values = list(map(_compute_rms, values))
    # A contender slower than _SLOW_SECONDS is timed only by its second call.
    slow_seconds = second_seconds if second_seconds > _SLOW_SECONDS else None
    reply = {
        "first_call_seconds": first_seconds,
        "values": values,
        "peak_mebibytes": peak_mebibytes,
        "slow_call_seconds": slow_seconds,
    }
    print(json.dumps(reply), file=replies)
    for _ in sys.stdin:
        times = [time_call()]
        while sum(times) < _SECONDS_PER_ROUND:
            times.append(time_call())
        print(json.dumps(times), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
