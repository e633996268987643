"""Times saving and loading 2.5 GB in jaxms and in MindSpore, each stage in a new process.

python benchmarks/checkpoints.py DIRECTORY [MINDSPORE_PYTHON]
"""

import importlib
import pathlib
import resource
import subprocess
import sys
import time

import numpy as np

# One tensor that is saved in slices, and 30 of a typical size.
TENSOR_SIZES = [250_000_000, *[12_500_000] * 30]


def _get_peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _measure_stage(package: str, stage: str, path: str) -> None:
    ms, format = importlib.import_module(package), path.rpartition(".")[2]
    ms.ops.ones(1).asnumpy()
    baseline_bytes, total_bytes = _get_peak_bytes(), 4 * sum(TENSOR_SIZES)
    if stage == "save":
        entries = [
            {"name": f"w{i}", "data": ms.ops.ones(size)} for i, size in enumerate(TENSOR_SIZES)
        ]
        entries[-1]["data"].asnumpy()
    start_time = time.perf_counter()
    if stage == "save":
        ms.save_checkpoint(entries, path, format=format)
    else:
        loaded = ms.load_checkpoint(path, format=format)
        # Reading the last elements includes any work that a lazy loader deferred.
        assert all(np.asarray(x[-1].asnumpy()) == 1 for x in loaded.values())
    seconds, peak_ratio = (
        time.perf_counter() - start_time,
        (_get_peak_bytes() - baseline_bytes) / total_bytes,
    )
    print(f"| {format} | {stage} | {package} | {seconds:.1f} | {peak_ratio:.2f} |", flush=True)


def main(directory: str, mindspore_python: str | None = None) -> None:
    print("| Format | | | Seconds | Peak memory ÷ size |\n|---|---|---|---:|---:|", flush=True)
    for format in ("ckpt", "safetensors"):
        for package, python in (("jaxms", sys.executable), ("mindspore", mindspore_python)):
            path = pathlib.Path(directory, f"benchmark of {package}.{format}")
            for stage in ("save", "load") if python else ():
                subprocess.run([python, __file__, "--stage", package, stage, path], check=True)
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    _measure_stage(*sys.argv[2:]) if sys.argv[1] == "--stage" else main(*sys.argv[1:])
