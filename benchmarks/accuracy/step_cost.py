"""The first call and the steps of ResNet-50 or GPT-2 in bfloat16, with THOR or its baseline.

    python benchmarks/accuracy/step_cost.py {resnet50,gpt2} {baseline,optim.thor,nn.thor}

It is sized for a GPU. The baseline is Momentum for ResNet-50, and AdamW for GPT-2.
"""

import argparse
import fcntl
import json
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
import optax
from flax import nnx

import jaxms as ms
from jaxms import functional as F
from jaxms import models, nn, optim
from jaxms.typing import PyTree

STEP_COUNT = 60
CHECK_INTERVAL = optim.Refresh().max_interval


def make_problem(network: str) -> tuple[nn.Cell, tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    if network == "gpt2":
        net, inputs = models.GPT2(), rng.integers(0, 50257, (8, 1024), np.int32)
        labels = np.roll(inputs, -1).ravel()
    else:
        net, inputs = models.resnet50(), rng.standard_normal((128, 3, 224, 224), np.float32)
        labels = rng.integers(0, 1000, 128, np.int32)
    return ms.amp.auto_mixed_precision(net, "O2", ms.bfloat16).set_train(), (inputs, labels)


def make_optax_step(network: str, optimizer: str) -> tuple[Callable[..., PyTree], PyTree, PyTree]:
    """Return `step(carry, batch)`, which returns (carry, loss), and its first arguments."""
    net, batch = make_problem(network)
    graph, params, buffers = nnx.split(net, nnx.Param, ...)

    def compute_loss(params: PyTree, batch: PyTree) -> jax.Array:
        logits = nnx.merge(graph, params, batch[0], copy=True)(batch[1])
        logits = logits.reshape(-1, logits.shape[-1])
        return F.sparse_softmax_cross_entropy(logits, batch[2]).mean()

    batch = (buffers, *batch)
    if optimizer == "optim.thor":
        tx = optim.thor(compute_loss, batch, 0.005)
    else:
        tx = optax.adamw(1e-4) if network == "gpt2" else optax.sgd(0.01, 0.9)
    tx = optax.with_extra_args_support(tx)

    def run_step(carry: PyTree, batch: PyTree) -> PyTree:
        loss, gradients = jax.value_and_grad(compute_loss)(carry[0], batch)
        updates, state = tx.update(gradients, carry[1], carry[0], batch=batch)
        return (optax.apply_updates(carry[0], updates), state), loss

    return jax.jit(run_step, donate_argnums=0), (params, tx.init(params)), batch


def make_step(network: str, optimizer: str) -> Callable[[], float]:
    if optimizer == "nn.thor":
        net, batch = make_problem(network)
        thor = nn.thor(net, 0.01, 0.03, 0.9, batch_size=len(batch[1]), frequency=CHECK_INTERVAL)

        def compute_loss(logits: ms.Tensor, labels: ms.Tensor) -> ms.Tensor:
            return ms.ops.cross_entropy(logits.reshape(-1, logits.shape[-1]), labels)

        cell = nn.TrainOneStepCell(nn.WithLossCell(net, compute_loss), thor)
        tensors = list(map(ms.Tensor, batch))
        return lambda: float(cell(*tensors))
    step, carry, batch = make_optax_step(network, optimizer)
    batch = jax.device_put(batch)

    def run_step() -> float:
        nonlocal carry
        carry, loss = step(carry, batch)
        return float(loss)

    return run_step


def time_call(step: Callable[[], float]) -> tuple[float, float]:
    start_time = time.perf_counter()
    loss = step()
    return time.perf_counter() - start_time, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=("resnet50", "gpt2"))
    parser.add_argument("optimizer", choices=("baseline", "optim.thor", "nn.thor"))
    options = parser.parse_args()
    step = make_step(options.network, options.optimizer)
    first_seconds, first_loss = time_call(step)
    print(json.dumps(vars(options) | {"first call, s": round(first_seconds, 1)}), flush=True)
    # Several processes may compile at once, but only one at a time is timed.
    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        seconds, losses = zip(*(time_call(step) for _ in range(STEP_COUNT)), strict=True)
    # The slowest later step contains a check, if the optimizer has any.
    plain, check = statistics.median(seconds), max(seconds[5:])
    mean = plain + (check - plain) / CHECK_INTERVAL
    times = {"median step, ms": plain, "slowest step, ms": check, "mean step, ms": mean}
    results = {key: round(1e3 * value, 1) for key, value in times.items()}
    print(json.dumps(vars(options) | results | {"losses": [first_loss, losses[-1]]}))


if __name__ == "__main__":
    main()
