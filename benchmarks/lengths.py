"""Trains on sequences of many lengths, and reports the time and the memory as it goes.

python benchmarks/lengths.py jaxms; MINDSPORE_PYTHON benchmarks/lengths.py mindspore
"""

import argparse
import importlib
import resource
import time
from types import ModuleType
from typing import Any

import numpy as np

BATCH_SIZE, VOCABULARY_SIZE, CLASS_COUNT, MIN_LENGTH = 32, 1000, 10, 10


def make_step(ms: ModuleType, width: int) -> Any:
    nn = ms.nn

    class Classifier(nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(VOCABULARY_SIZE, width)
            self.lstm = nn.LSTM(width, width, batch_first=True)
            self.head = nn.Dense(width, CLASS_COUNT)

        def construct(self, tokens: Any) -> Any:
            return self.head(self.lstm(self.embedding(tokens))[0].mean(1))

    net = nn.WithLossCell(Classifier(), nn.CrossEntropyLoss())
    return nn.TrainOneStepCell(net, nn.Adam(net.trainable_params())).set_train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=("jaxms", "mindspore"))
    parser.add_argument("--lengths", type=int, default=200, help="the number of distinct lengths")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--width", type=int, default=128)
    options = parser.parse_args()
    ms, rng = importlib.import_module(options.package), np.random.default_rng(0)
    step, start_time = make_step(ms, options.width), time.perf_counter()
    lengths = rng.permutation(MIN_LENGTH + np.arange(options.steps) % options.lengths)
    for step_count, length in enumerate(lengths, 1):
        tokens = rng.integers(0, VOCABULARY_SIZE, (BATCH_SIZE, length), np.int32)
        step(ms.Tensor(tokens), ms.Tensor(tokens[:, 0] % CLASS_COUNT)).asnumpy()
        if step_count % max(options.steps // 10, 1) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            seconds = time.perf_counter() - start_time
            print(f"{step_count:6} steps {seconds:7.1f} s, peak {peak:5.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
