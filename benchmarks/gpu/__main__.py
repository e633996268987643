"""Time steps at real sizes on a GPU: jaxms, PyTorch eager and `torch.compile`.

The contenders of up to `--batch` workloads compile at the same time, each in its own process and
with empty caches. They are then timed one at a time. Each result is written as it arrives.
"""

import argparse
import json
import os
import pathlib
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

from workloads import WORKLOADS

CONTENDERS = ("jaxms", "jaxms-graph", "pytorch-eager", "pytorch-compile")
DIRECTORY = pathlib.Path(__file__).resolve().parent


def start_worker(arguments: Sequence[str], directory: pathlib.Path) -> subprocess.Popen[str]:
    directory.mkdir()
    import_paths = (DIRECTORY.parents[1], DIRECTORY.parents[1] / "optim", os.getenv("PYTHONPATH"))
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in import_paths if path),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_COMPILATION_CACHE_DIR": "",
        "TORCHINDUCTOR_CACHE_DIR": str(directory / "inductor"),
        "TRITON_CACHE_DIR": str(directory / "triton"),
    }
    with open(directory / "stderr", "w") as stderr:
        return subprocess.Popen(
            [sys.executable, DIRECTORY / "worker.py", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env=environment,
        )


def measure_batch(
    pairs: Sequence[tuple[str, str]], timeout: float, profiles: bool
) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as root:
        directories = {pair: pathlib.Path(root, " ".join(pair)) for pair in pairs}
        workers = {
            pair: start_worker([*pair, *["profile"] * profiles], directories[pair])
            for pair in pairs
        }
        deadline = time.monotonic() + timeout
        for worker in workers.values():
            remaining = max(deadline - time.monotonic(), 0)
            if not (
                select.select([worker.stdout], [], [], remaining)[0] and worker.stdout.readline()
            ):
                worker.kill()
        for (workload, contender), worker in workers.items():
            output = worker.communicate("\n")[0]
            log = (directories[workload, contender] / "stderr").read_text()
            result = json.loads(output) if output else {"error": log[-2000:] or "timed out"}
            yield {"workload": workload, "contender": contender} | result


def format_result(result: dict) -> str:
    name = f"{result['workload']:14}{result['contender']:17}"
    if "error" in result:
        return f"{name}failed: {result['error']}"
    return (
        f"{name}{result['milliseconds']:7.2f} ms (spread {result['spread']:.2f})"
        f"  first call {result['first_call_seconds']:5.1f} s  peak {result['peak_gib']:5.2f} GiB"
        f"  loss {result['losses'][0]:.3f} to {result['losses'][1]:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--batch", type=int, default=4, help="workloads that compile together")
    parser.add_argument("--timeout", type=float, default=180, help="seconds for that compilation")
    parser.add_argument("--profile", action="store_true", help="record each kernel's time too")
    parser.add_argument("--output", default=os.devnull, help="a JSON Lines file to append to")
    options = parser.parse_args()
    for start in range(0, len(options.workloads), options.batch):
        workloads = options.workloads[start : start + options.batch]
        pairs = [(name, contender) for name in workloads for contender in options.contenders]
        for result in measure_batch(pairs, options.timeout, options.profile):
            print(format_result(result), flush=True)
            with open(options.output, "a") as file:
                print(json.dumps(result), file=file)


if __name__ == "__main__":
    main()
