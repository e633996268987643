"""One workload in one framework: `worker.py WORKLOAD CONTENDER [profile]`.

It compiles and prints a line, waits for a line, and prints its measurements as JSON.
"""

import importlib
import json
import statistics
import sys
import time

from workloads import WORKLOADS

ROUND_COUNT, WARM_UP_STEP_COUNT = 5, 3


def main(workload_name: str, contender: str, profiles: str = "") -> None:
    framework, _, variant = contender.partition("-")
    module, workload = importlib.import_module(f"with_{framework}"), WORKLOADS[workload_name]
    step = module.make_step(workload, variant)
    start = time.perf_counter()
    first_loss = float(step())
    if workload.network == "generation":
        step()  # the first call reads the prompt, and the second compiles the decoding step
    first_call_seconds = time.perf_counter() - start
    for _ in range(WARM_UP_STEP_COUNT):
        float(step())
    print("ready", flush=True)
    sys.stdin.readline()

    milliseconds = []
    for _ in range(ROUND_COUNT):
        start = time.perf_counter()
        for _ in range(workload.step_count):
            loss = step()
        last_loss = float(loss)
        milliseconds.append((time.perf_counter() - start) / workload.step_count * 1e3)
    measurements = {
        "milliseconds": statistics.median(milliseconds),
        "spread": max(milliseconds) - min(milliseconds),
        "first_call_seconds": first_call_seconds,
        "peak_gib": module.get_peak_bytes() / 2**30,
        "losses": [first_loss, last_loss],
    }
    if profiles:
        measurements["kernels"] = module.profile_kernels(step)
    print(json.dumps(measurements), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
