"""kfac-jax on the CNN task, in a separate environment: it does not run on JAX 0.10 or later.

pip install jax==0.8.3 kfac-jax==0.0.8; python benchmarks/accuracy/kfac.py STEPS RATE...
"""

import gzip
import math
import sys
import time

import jax
import kfac_jax
import numpy as np
import optax
from jax import Array

Params = list[tuple[Array, Array]]
DATA_DIRECTORY = "/usr/share/datasets/fashion-mnist"
SHAPES = ((5, 5, 1, 16), (5, 5, 16, 32), (1568, 128), (128, 10))
BATCH_SIZE, TRAIN_SIZE, WARMUP_FRACTION = 128, 50_000, 0.05


def _read_idx(name: str, header_size: int) -> np.ndarray:
    with gzip.open(f"{DATA_DIRECTORY}/train-{name}-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=header_size)


def _compute_logits(params: Params, x: Array) -> Array:
    for kernel, bias in params[:2]:
        x = jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(x + bias)
        # Pooling by reshaping keeps XLA's slow select-and-scatter out of the kfac-jax timings.
        x = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).max((2, 4))
    x = jax.nn.relu(x.reshape(len(x), -1) @ params[2][0] + params[2][1])
    return x @ params[3][0] + params[3][1]


def _compute_loss(params: Params, batch: tuple[Array, Array]) -> Array:
    logits = _compute_logits(params, batch[0])
    kfac_jax.register_softmax_cross_entropy_loss(logits, batch[1])
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch[1]).mean()


def main(step_count: int, learning_rates: list[float]) -> None:
    images = (_read_idx("images-idx3", 16).reshape(-1, 28, 28, 1) - np.float32(73)) / 90
    labels = _read_idx("labels-idx1", 8).astype(np.int32)
    optimizer = kfac_jax.Optimizer(
        jax.value_and_grad(_compute_loss),
        l2_reg=0.0,
        norm_constraint=1e-3,
        curvature_update_period=10,
        inverse_update_period=20,
        num_burnin_steps=0,
    )
    for peak_rate in learning_rates:
        rng, key = np.random.default_rng(0), jax.random.key(0)
        params = [
            (
                rng.normal(0, math.prod(s[:-1]) ** -0.5, s).astype(np.float32),
                np.zeros(s[-1], np.float32),
            )
            for s in SHAPES
        ]
        order = np.concatenate([rng.permutation(TRAIN_SIZE) for _ in range(step_count // 390 + 1)])
        state, times = optimizer.init(params, key, (images[:BATCH_SIZE], labels[:BATCH_SIZE])), []
        for step, indices in enumerate(order[: step_count * BATCH_SIZE].reshape(step_count, -1)):
            start_time = time.perf_counter()
            params, state, _ = optimizer.step(
                params,
                state,
                jax.random.fold_in(key, step),
                batch=(images[indices], labels[indices]),
                global_step_int=step,
                learning_rate=peak_rate
                * min((step + 1) / WARMUP_FRACTION, (step_count - step) / (1 - WARMUP_FRACTION))
                / step_count,
                momentum=0.9,
                damping=0.01,
            )
            jax.block_until_ready(params)
            times.append(time.perf_counter() - start_time)
        batches = np.split(images[TRAIN_SIZE:], 50)
        predicted = np.concatenate(
            [jax.jit(_compute_logits)(params, batch).argmax(-1) for batch in batches]
        )
        error = 100 * np.mean(predicted != labels[TRAIN_SIZE:])
        print(
            f"rate {peak_rate}: validation error {error:.2f}%, "
            f"{1e3 * np.mean(times[20:]):.0f} ms per step, first step {times[0]:.1f} s"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]), list(map(float, sys.argv[2:])))
