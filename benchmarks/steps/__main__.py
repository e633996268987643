"""Benchmark jaxms and other frameworks in interleaved rounds, each in its own process."""

import argparse
import contextlib
import json
import math
import os
import pathlib
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import report
from contenders import CONTENDERS, DEFAULT_CONTENDERS, supports_workload
from workloads import NETWORKS, OPERATORS, WORKLOADS

SCRIPT_DIRECTORY = pathlib.Path(__file__).parent
FRAMEWORK_PACKAGES = {
    "mindspore": ["mindspore==2.10.0", "numpy==1.26.4", "scipy<1.14"],
    "torch": ["torch==2.13.0", "numpy"],
}
# Makes glibc retain freed memory, as `jaxms.keep_freed_memory` does.
RETAIN_MEMORY_VARIABLES = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "MALLOC_ARENA_MAX": "1",
}


def _get_interpreter(options: argparse.Namespace, name: str) -> pathlib.Path:
    if name == "jaxms" or name in options.here:
        return pathlib.Path(sys.executable)
    return options.environments / name / "bin/python"


def _install_frameworks(options: argparse.Namespace) -> None:
    for name, packages in FRAMEWORK_PACKAGES.items():
        subprocess.run([sys.executable, "-m", "venv", options.environments / name], check=True)
        subprocess.run(
            [_get_interpreter(options, name), "-m", "pip", "install", "-q", *packages], check=True
        )


def _start_worker(name: str, workload: str, options: argparse.Namespace) -> subprocess.Popen[str]:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS", "MALLOC_"))}
    python = _get_interpreter(options, CONTENDERS[name].environment)
    return subprocess.Popen(
        [
            python,
            SCRIPT_DIRECTORY / "worker.py",
            name,
            workload,
            options.stage,
            options.dtype,
            *options.size,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if options.verbose else subprocess.DEVNULL,
        env=variables | (RETAIN_MEMORY_VARIABLES if options.allocator == "keeping" else {}),
        text=True,
        bufsize=1,
    )


def _measure_workload(workload: str, options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    workers, results = {}, {}
    with contextlib.ExitStack() as stack:
        for name in options.contenders:
            is_installed = _get_interpreter(options, CONTENDERS[name].environment).exists()
            if is_installed and supports_workload(
                name, workload, options.stage == "train", workload in NETWORKS
            ):
                workers[name] = stack.enter_context(_start_worker(name, workload, options))
                stack.callback(workers[name].kill)
        for name in [name for name, worker in workers.items() if not worker.stdout.readline()]:
            print(f"{workload}: {name} failed to start (see --verbose).", flush=True)
            del workers[name]
        for name, worker in list(workers.items()):
            print(file=worker.stdin)
            ready = select.select([worker.stdout], [], [], options.timeout)[0]
            if line := ready and worker.stdout.readline():
                results[name] = json.loads(line) | {"rounds": []}
            else:
                workers.pop(name).kill()
                reason = (
                    "failed (see --verbose)" if ready else f"exceeded --timeout {options.timeout}"
                )
                print(f"{workload}: the first two calls of {name} {reason}.", flush=True)
        for _ in range(options.rounds):
            for name, worker in workers.items():
                if not (seconds := results[name]["slow_call_seconds"]):
                    time.sleep(0.05)  # until the previous contender's threads stop spinning
                    print(file=worker.stdin)
                    seconds = statistics.median(json.loads(worker.stdout.readline()))
                results[name]["rounds"].append(seconds)
    return results


def _find_mismatches(workload: str, results: dict[str, Any], dtype: str) -> Iterator[str]:
    # Convolutions round to bfloat16, or to TF32 on a GPU, and each step amplifies the error.
    tolerance, expected = 2e-3 if dtype == "float32" else 3e-2, results["jaxms"]["values"]
    for name, result in results.items():
        pairs = zip(result["values"], expected, strict=True)
        if not all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs):
            yield f"{workload}: {name} gives {result['values']}, but jaxms gives {expected}."


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "stage",
        nargs="?",
        choices=("train", "infer"),
        default="train",
        help="with or without gradients",
    )
    add("--operators", action="store_true", help="time single operators instead of networks")
    add("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME")
    add("--contenders", nargs="+", choices=CONTENDERS, default=DEFAULT_CONTENDERS, metavar="NAME")
    add("--size", nargs=3, default=[], metavar=("BATCH", "WIDTH", "SIDE"), help="scale factors")
    add("--dtype", choices=("float32", "bfloat16"), default="float32", help="compute dtype")
    add("--allocator", choices=("default", "keeping"), default="default", help="for all contenders")
    add("--environments", type=pathlib.Path, default=SCRIPT_DIRECTORY.parent / ".envs")
    add(
        "--here",
        nargs="+",
        choices=FRAMEWORK_PACKAGES,
        default=[],
        help="frameworks installed in this environment",
    )
    add("--install", action="store_true", help="install the other frameworks first (5 GB)")
    add("--rounds", type=int, default=7)
    add("--timeout", type=int, default=120, help="seconds for a contender's first two calls")
    add("--json", type=pathlib.Path, help="write all timings to this path")
    add("--plot", type=pathlib.Path, help="write a plot to this path (needs matplotlib)")
    add("--verbose", action="store_true", help="show the contenders' output")
    return parser.parse_args()


def main() -> None:
    options = _parse_options()
    options.contenders = list(dict.fromkeys(["jaxms", *options.contenders]))
    if options.install:
        _install_frameworks(options)
    for name in FRAMEWORK_PACKAGES:
        if not _get_interpreter(options, name).exists():
            print(f"Skipping {name}: add --install to create its environment.")
    results = {}
    for workload in options.workloads or (OPERATORS if options.operators else NETWORKS):
        results[workload] = _measure_workload(workload, options)
        if options.json:
            options.json.write_text(json.dumps(results), "utf-8")
    print(report.format_table(results))
    if options.plot:
        report.save_plot(results, options.plot)
    mismatches = [line for row in results.items() for line in _find_mismatches(*row, options.dtype)]
    sys.exit("\n".join(mismatches) or None)


if __name__ == "__main__":
    main()
