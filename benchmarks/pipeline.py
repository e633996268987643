"""Images per second through input pipelines in jaxms and in MindSpore, and jaxms's peak memory.

python benchmarks/pipeline.py [MINDSPORE_PYTHON]
python benchmarks/pipeline.py --memory

The 500×375 JPEG files are crops of the two photographs that scikit-learn ships.
"""

import importlib
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from PIL import Image, ImageOps

IMAGE_COUNT, ROUND_COUNT = 1024, 3


def posterize_random_crop(image: np.ndarray) -> np.ndarray:
    top, left = np.random.randint(100, size=2)
    crop = Image.fromarray(image[top : top + 256, left : left + 256])
    return np.array(ImageOps.posterize(crop.resize((224, 224), Image.Resampling.BILINEAR), 6))


PIPELINES = {
    "RandomCropDecodeResize(224)": lambda vision: [vision.RandomCropDecodeResize(224)],
    "Decode, RandomCrop(224)": lambda vision: [vision.Decode(), vision.RandomCrop(224)],
    "Decode, Resize(256), CenterCrop(224)": lambda vision: [
        vision.Decode(),
        vision.Resize(256),
        vision.CenterCrop(224),
    ],
    "MindRecord, RandomCropDecodeResize(224)": lambda vision: [vision.RandomCropDecodeResize(224)],
    "Decode, Python function in processes": lambda vision: [vision.Decode()],
}


def _write_data(directory: pathlib.Path, copy_count: int = 1) -> None:
    from sklearn.datasets import load_sample_images

    from jaxms.mindrecord import FileWriter

    photographs, rng = load_sample_images().images, np.random.default_rng(0)
    writer = FileWriter(directory / "images.mindrecord", 4)
    writer.add_schema({"image": {"type": "bytes"}, "label": {"type": "int32"}})
    for index in range(IMAGE_COUNT):
        (top, left), path = rng.integers((52, 140)), directory / str(index % 2) / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(photographs[index % 2][top:, left:][:375, :500]).save(path, quality=90)
        writer.write_raw_data([{"image": path.read_bytes(), "label": index % 2}] * copy_count)
        for copy_index in range(1, copy_count):
            shutil.copy(path, path.with_stem(f"{index}-{copy_index}"))
    writer.commit()


def _serve_epochs(package: str, directory: str) -> None:
    """For each pipeline name on stdin, print an epoch's rate and the peak resident MiB so far."""
    ds, vision = (importlib.import_module(f"{package}.{n}") for n in ("dataset", "dataset.vision"))
    workers = {"num_parallel_workers": len(os.sched_getaffinity(0))}
    for name in map(str.strip, sys.stdin):
        transforms = PIPELINES[name](vision)
        if "MindRecord" in name:
            data = ds.MindDataset(f"{directory}/images.mindrecord0", **workers)
        else:
            data = ds.ImageFolderDataset(directory, **workers)
        if "Python" in name:
            data, transforms = data.map(transforms, "image", **workers), []
            data = data.map(posterize_random_crop, "image", python_multiprocessing=True, **workers)
        transforms += [vision.RandomHorizontalFlip()]
        transforms += [vision.Normalize([124, 116, 104], [58, 57, 57]), vision.HWC2CHW()]
        data = data.map(transforms, "image", **workers).batch(32)
        start_time = time.perf_counter()
        image_count = sum(x.shape[0] for x, _ in data.create_tuple_iterator(num_epochs=1))
        rate = image_count / (time.perf_counter() - start_time)
        peak_kib = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(rate, int(peak_kib) / 1024, flush=True)


def _start_worker(python: str, package: str, directory: str) -> subprocess.Popen[str]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([python, __file__, "--serve", package, directory], **pipes)


def _run_epoch(worker: subprocess.Popen[str], name: str) -> list[float]:
    print(name, file=worker.stdin)
    return list(map(float, worker.stdout.readline().split()))


def report_memory() -> None:
    names = [name for name in PIPELINES if "RandomCropDecodeResize" in name or "Python" in name]
    print("| Images | Peak resident MiB |\n|---:|---:|")
    for copy_count in (1, 10):
        with tempfile.TemporaryDirectory() as directory:
            _write_data(pathlib.Path(directory), copy_count)
            with _start_worker(sys.executable, "jaxms", directory) as worker:
                peak = max(_run_epoch(worker, name)[1] for name in names)
            print(f"| {copy_count * IMAGE_COUNT} | {peak:.0f} |")


def report_rates(mindspore_python: str | None = None) -> None:
    interpreters = {"jaxms": sys.executable} | (
        {"mindspore": mindspore_python} if mindspore_python else {}
    )
    with tempfile.TemporaryDirectory() as directory:
        workers = [
            _start_worker(path, package, directory) for package, path in interpreters.items()
        ]
        _write_data(pathlib.Path(directory))
        print(f"| Before flip and normalise | {' | '.join(interpreters)} |")
        print(f"|---|{'---:|' * len(workers)}")
        for name in PIPELINES:
            rounds = [[_run_epoch(w, name)[0] for w in workers] for _ in range(ROUND_COUNT)]
            medians = (f"{statistics.median(rates):.0f}" for rates in zip(*rounds, strict=True))
            print(f"| {name} | {' | '.join(medians)} |", flush=True)
        for worker in workers:
            worker.communicate()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        _serve_epochs(*sys.argv[2:])
    elif sys.argv[1:] == ["--memory"]:
        report_memory()
    else:
        report_rates(*sys.argv[1:])
