"""Measures fixed overheads: eager calls on tiny tensors, import time and compilation time.

python benchmarks/overheads.py [MINDSPORE_PYTHON]
"""

import importlib
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import timeit

import numpy as np

CALLS = [
    "x + x", "x * 2", "ops.add(x, x)", "add(x, x)", "ops.matmul(x, w)", "ops.softmax(x)",
    "ops.relu(x)", "relu_cell(x)", "dense_cell(x)", "x.sum(1)", "x.reshape(3, 2)", "x[0]",
    "grad_function(x)",
]  # fmt: skip
ROUND_COUNT, REPEAT_COUNT = 3, 500
IMPORT_SCRIPT = """import time, jax, optax, flax.nnx
start_time = time.perf_counter()
import jaxms
print(time.perf_counter() - start_time)"""


def _time_calls(package: str) -> None:
    ms = importlib.import_module(package)
    x, w = (ms.Tensor(np.ones(shape, np.float32)) for shape in ((2, 3), (3, 3)))
    namespace = {"x": x, "w": w, "ops": ms.ops, "add": ms.ops.Add()}
    namespace |= {"relu_cell": ms.nn.ReLU(), "dense_cell": ms.nn.Dense(3, 3)}
    namespace["grad_function"] = ms.grad(lambda x: (x * x).sum())
    # Both frameworks dispatch asynchronously, so each run ends by reading its last result.
    statements = (f"for _ in range({REPEAT_COUNT}): y = {call}\ny.asnumpy()" for call in CALLS)
    min_times = (
        min(timeit.repeat(statement, globals=namespace, number=1)) for statement in statements
    )
    print(json.dumps([1e6 * seconds / REPEAT_COUNT for seconds in min_times]))


def _read_last_output_line(*command: object, **variables: str) -> str:
    options = {"env": os.environ | variables, "capture_output": True, "text": True, "input": "\n"}
    return subprocess.run(list(map(str, command)), check=True, **options).stdout.splitlines()[-1]


def main(mindspore_python: str | None = None) -> None:
    interpreters = {"jaxms": sys.executable} | (
        {"mindspore": mindspore_python} if mindspore_python else {}
    )
    rounds = [
        [
            json.loads(_read_last_output_line(path, __file__, "--calls", name))
            for name, path in interpreters.items()
        ]
        for _ in range(ROUND_COUNT)
    ]
    print(f"| Call | {', µs | '.join(interpreters)}, µs |\n|---|{'---:|' * len(interpreters)}")
    for call, times in zip(CALLS, np.median(rounds, 0).T, strict=True):
        print(f"| `{call}` | " + " | ".join(f"{time:.0f}" for time in times) + " |")
    seconds = statistics.median(
        float(_read_last_output_line(sys.executable, "-c", IMPORT_SCRIPT)) for _ in range(3)
    )
    print(f"import jaxms, after JAX, Flax and Optax: {seconds:.2f} s")
    worker = pathlib.Path(__file__).with_name("steps") / "worker.py"
    with tempfile.TemporaryDirectory() as cache_directory:
        for state in ("cold", "warm"):
            command = (sys.executable, worker, "jaxms", "ResNet-18", "train")
            seconds = json.loads(
                _read_last_output_line(*command, JAX_COMPILATION_CACHE_DIR=cache_directory)
            )["first_call_seconds"]
            print(f"The first ResNet-18 step, with a {state} cache: {seconds:.1f} s")


if __name__ == "__main__":
    _time_calls(sys.argv[2]) if sys.argv[1:2] == ["--calls"] else main(*sys.argv[1:])
