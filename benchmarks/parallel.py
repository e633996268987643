"""Data-parallel throughput on CPU cores, and GPT-2's memory per device without execution."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time

import numpy as np

BATCH_SIZE = 64
WARMUP_ROUNDS = 3
# Device count: (data-parallel degree, model-parallel degree).
GPT2_SPLITS = {1: (1, 1), 8: (2, 4), 64: (16, 4)}


def _serve_steps(device_count: int) -> None:
    """Time one ResNet-20 step for each line of input, with one core per device."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:device_count])
    import jaxms as ms
    from jaxms import models, nn

    ms.set_auto_parallel_context(parallel_mode="data_parallel", device_num=device_count)
    ms.set_seed(0)
    net = nn.WithLossCell(models.resnet20(), nn.CrossEntropyLoss())
    step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.01, 0.9)).set_train()
    x = ms.Tensor(np.random.randn(BATCH_SIZE, 3, 32, 32), ms.float32)
    labels = ms.Tensor(np.random.randint(10, size=BATCH_SIZE), ms.int32)
    for _ in sys.stdin:
        start_time = time.perf_counter()
        loss = float(step(x, labels))
        print(time.perf_counter() - start_time, loss, flush=True)


def _measure_throughput(round_count: int) -> None:
    times: dict[int, list[float]] = {1: [], 2: []}
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        workers = {
            n: stack.enter_context(
                subprocess.Popen([sys.executable, __file__, f"--steps={n}"], **pipes)
            )
            for n in times
        }
        for round_index in range(round_count + WARMUP_ROUNDS):
            losses = []
            for device_count, worker in workers.items():
                print(file=worker.stdin)
                seconds, loss = map(float, worker.stdout.readline().split())
                times[device_count].append(seconds)
                losses.append(loss)
            if round_index < WARMUP_ROUNDS:
                np.testing.assert_allclose(*losses, rtol=1e-3)
    for device_count, step_times in times.items():
        throughput = BATCH_SIZE / statistics.median(step_times[WARMUP_ROUNDS:])
        print(f"ResNet-20 on {device_count} device(s) and core(s): {throughput:.0f} images/s")
    print(f"Ratio: {statistics.median(np.divide(times[1], times[2])[WARMUP_ROUNDS:]):.2f}")


def _report_gpt2_memory(device_count: int) -> None:
    import jaxms as ms
    from jaxms import models, nn, ops

    ms.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel", device_num=device_count, enable_parallel_optimizer=True
    )
    net = nn.WithLossCell(
        models.GPT2().split(*GPT2_SPLITS[device_count]),
        lambda logits, labels: ops.cross_entropy(logits.flatten(end_dim=1), labels.ravel()),
    )
    step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.01, 0.9)).set_train()
    tokens = ms.Tensor(np.zeros((64, 256), np.int32))
    report = ms.describe_sharding(step, tokens, tokens)
    weight_bytes = sum(report.parameters[weight.name].bytes_per_device for weight in step.weights)
    sizes = (weight_bytes, report.parameter_bytes - weight_bytes, report.working_bytes)
    split = "×".join(map(str, GPT2_SPLITS[device_count]))
    print(f"| {device_count} | {split} | " + " | ".join(f"{n / 2**20:,.0f}" for n in sizes) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("throughput", "bytes"))
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--steps", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--gpt2", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.steps:
        _serve_steps(options.steps)
    elif options.gpt2:
        _report_gpt2_memory(options.gpt2)
    else:
        if options.part != "bytes":
            _measure_throughput(options.rounds)
        if options.part != "throughput":
            print("| Devices | Data×model | Weights, MiB | Momentum, MiB | Intermediates, MiB |")
            print("|---:|---|---:|---:|---:|", flush=True)
            for device_count in GPT2_SPLITS:
                subprocess.run([sys.executable, __file__, f"--gpt2={device_count}"], check=True)


if __name__ == "__main__":
    main()
