"""`jaxms train`: a convolutional Cell, trained data parallel with `jax.pmap`."""

import functools
import itertools
import math
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from tqdm import tqdm

import jaxms_optim as optim
from jaxms import functional as F
from jaxms.cli import _resume
from jaxms.cli._resume import TrainState
from jaxms.core.variables.random_state import set_seed
from jaxms.formats.errors import DataError
from jaxms.formats.idx import Split, read_directory
from jaxms.models import SmallConvNet
from jaxms.parallel import processes
from jaxms.typing import PyTree

LEARNING_RATES = {"thor": 0.02, "momentum": 0.1}
_BATCH_SIZE = 128
_MIN_STEP_COUNT = 300
# The first dense layer has 256 weights for each pixel.
_MAX_PIXELS = 256 * 256
_AXIS_NAME = "devices"


class TrainingError(Exception):
    """Training cannot start or continue. The message is one line."""


def _load_digits() -> tuple[Split, Split]:
    """Return the UCI handwritten digits (Alpaydin and Kaynak, 1998); every fifth is test data."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        raise DataError(
            "the built-in digits require scikit-learn: install it (it is in the 'examples' extra), "
            "or pass --data DIR"
        ) from None
    digits = load_digits()
    images, is_test = digits.images.astype(np.uint8), np.arange(len(digits.target)) % 5 == 0
    train, test = (Split(images[mask], digits.target[mask]) for mask in (~is_test, is_test))
    return train, test


def _load_data(directory: pathlib.Path | None) -> tuple[Split, Split]:
    train, test = _load_digits() if directory is None else read_directory(directory)
    _, height, width = train.images.shape
    if height * width > _MAX_PIXELS:
        raise DataError(
            f"the images in {directory} are {height}×{width}; the limit is {_MAX_PIXELS} pixels"
        )
    return train, test


def _get_devices(device_count: int) -> list[Any]:
    processes.request_cpu_devices(device_count)
    devices = jax.local_devices()
    if len(devices) < device_count:
        raise TrainingError(
            f"--devices is {device_count}, but there are {len(devices)} {devices[0].platform}s"
        )
    return devices[:device_count]


def _make_standardizer(images: np.ndarray) -> Callable[[Any], Any]:
    """Return a function from NHW uint8 images to NCHW floats with zero mean and unit variance."""
    sample = images[:: max(1, len(images) // 10_000)]
    mean, deviation = float(sample.mean()), float(sample.std()) or 1.0
    return lambda batch: (batch[:, None].astype(np.float32) - mean) / deviation


def _iter_batch_indices(sample_count: int, batch_size: int) -> Iterator[np.ndarray]:
    """Yield indices from shuffled epochs. A batch may span two epochs, so all batches are full."""
    rng, queue = np.random.default_rng(0), np.zeros(0, int)
    while True:
        while len(queue) < batch_size:
            queue = np.concatenate([queue, rng.permutation(sample_count)])
        yield queue[:batch_size]
        queue = queue[batch_size:]


def _make_schedule(peak_rate: float, step_count: int) -> optax.Schedule:
    """Return a linear warmup over 5% of the steps, followed by a linear decay to zero."""
    warmup_steps = step_count // 20
    warmup = optax.linear_schedule(peak_rate / (warmup_steps + 1), peak_rate, warmup_steps)
    decay = optax.linear_schedule(peak_rate, 0, step_count - warmup_steps)
    return optax.join_schedules([warmup, decay], [warmup_steps]) if warmup_steps else decay


def _compute_accuracy(predict: Callable[[np.ndarray], jax.Array], data: Split) -> float:
    starts = range(0, len(data.labels), 2 * _BATCH_SIZE)
    logits = [np.asarray(predict(data.images[start : start + starts.step])) for start in starts]
    return float(np.mean(np.concatenate(logits).argmax(-1) == data.labels))


def _get_first_replica(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda replicas: np.asarray(replicas)[0], tree)


def train_network(
    data_directory: pathlib.Path | None,
    optimizer_name: str,
    epoch_count: int | None,
    device_count: int,
    checkpoint_path: pathlib.Path | None = None,
) -> None:
    """Train, and print the test accuracy."""
    train_data, test_data = _load_data(data_directory)
    sample_count, height, width = train_data.images.shape
    devices = _get_devices(device_count)
    per_device_batch_size = -(-_BATCH_SIZE // device_count)
    batch_size = per_device_batch_size * device_count
    if epoch_count is None:
        epoch_count = min(100, max(2, math.ceil(_MIN_STEP_COUNT * batch_size / sample_count)))
    step_count = math.ceil(epoch_count * sample_count / batch_size)

    set_seed(0)
    class_count = int(max(train_data.labels.max(), test_data.labels.max())) + 1
    graph, params = nnx.split(SmallConvNet(height, width, class_count).set_train())
    standardize = _make_standardizer(train_data.images)

    def compute_logits(params: PyTree, images: jax.Array) -> jax.Array:
        return nnx.merge(graph, params)(standardize(images))

    def compute_loss(params: PyTree, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
        return F.sparse_softmax_cross_entropy(compute_logits(params, batch[0]), batch[1]).mean()

    def get_batch(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return train_data.images[indices], train_data.labels[indices].astype(np.int32)

    schedule = _make_schedule(LEARNING_RATES[optimizer_name], step_count)
    if optimizer_name == "thor":
        sample_batch = get_batch(np.zeros(per_device_batch_size, int))
        optimizer = optim.thor(compute_loss, sample_batch, schedule, axis_name=_AXIS_NAME)
    else:
        optimizer = optim.momentum(schedule, 0.9, use_nesterov=True)

    @functools.partial(jax.pmap, axis_name=_AXIS_NAME, devices=devices, donate_argnums=0)
    def train_step(train_state: TrainState, batch: PyTree) -> tuple[TrainState, jax.Array]:
        params, optimizer_state = train_state
        loss, gradients = jax.lax.pmean(jax.value_and_grad(compute_loss)(params, batch), _AXIS_NAME)
        updates, optimizer_state = optimizer.update(gradients, optimizer_state, params, batch=batch)
        return (optax.apply_updates(params, updates), optimizer_state), loss

    initial_state, completed_steps = (params, optimizer.init(params)), 0
    # Stored in the checkpoint, and compared when it is resumed.
    run_description = f"{optimizer_name} on {sample_count} images of {height}×{width}"
    if checkpoint_path is not None:
        checkpoint_path = _resume.add_checkpoint_suffix(checkpoint_path)
        if checkpoint_path.exists():
            initial_state, completed_steps = _resume.load_train_state(
                checkpoint_path, initial_state, run_description
            )
            print(f"resuming from {checkpoint_path} after step {completed_steps} of {step_count}")
    replicate = jax.pmap(lambda tree, _: tree, in_axes=(None, 0), devices=devices)
    train_state = replicate(initial_state, np.zeros(device_count))
    print(
        f"{sample_count} training images of {height}×{width}, {optimizer_name}, "
        f"{epoch_count} epoch(s), {device_count} {devices[0].platform} device(s)",
        flush=True,
    )
    batches = itertools.islice(_iter_batch_indices(sample_count, batch_size), completed_steps, None)
    steps = range(completed_steps + 1, step_count + 1)
    with tqdm(steps, initial=completed_steps, total=step_count, unit="step") as progress_bar:
        for step, indices in zip(progress_bar, batches, strict=False):
            train_state, losses = train_step(
                train_state, get_batch(indices.reshape(device_count, -1))
            )
            ends_epoch = step == step_count or step * batch_size % sample_count < batch_size
            if ends_epoch or step % 10 == 1:
                loss = _get_first_replica(losses)
                if not np.isfinite(loss):
                    raise TrainingError(f"the loss is {loss} at step {step}")
                progress_bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            if ends_epoch and checkpoint_path is not None:
                host_state = _get_first_replica(train_state)
                try:
                    _resume.save_train_state(checkpoint_path, host_state, run_description, step)
                except OSError as error:
                    raise TrainingError(f"cannot write {checkpoint_path}: {error}") from None

    predict = functools.partial(jax.jit(compute_logits), _get_first_replica(train_state[0]))
    print(f"test accuracy {_compute_accuracy(predict, test_data):.4f}")
