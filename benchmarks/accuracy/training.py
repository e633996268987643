"""The optimizers, and a training run under their shared learning-rate schedule."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import optax
from jax import Array
from soap import scale_by_soap
from tasks import TASKS, Batch, Params, Task, get_stack_rank

import jaxms
from jaxms import optim
from jaxms.typing import PyTree


class Hyperparameters(NamedTuple):
    rate: float
    momentum: float
    decay: float


# Where each optimizer's search starts. THOR's momentum and decay are its defaults.
INITIAL_HYPERPARAMETERS = {
    "THOR": Hyperparameters(0.04, 0.75, 0.0),
    "Nesterov momentum": Hyperparameters(0.1, 0.9, 1e-3),
    "AdamW": Hyperparameters(0.008, 0.9, 0.1),
    "Nesterov AdamW": Hyperparameters(0.008, 0.9, 0.1),
    "Muon": Hyperparameters(0.014, 0.8, 0.1),
    "SOAP": Hyperparameters(0.01, 0.9, 0.1),
}
WARMUP_FRACTION = 0.05


@functools.cache
def load_task(task_name: str) -> Task:
    jaxms.keep_freed_memory()
    return TASKS[task_name]()


def _get_muon_dimensions(params: Params) -> PyTree:
    """Select the hidden layers' weights for orthogonalization. Other parameters use Adam."""

    def get_dimensions(
        path: jax.tree_util.KeyPath, leaf: Array
    ) -> optax.contrib.MuonDimensionNumbers | None:
        axis = get_stack_rank(path)
        if leaf.ndim > axis + 1 and path[0].key not in ("head", "tokens", "positions"):
            return optax.contrib.MuonDimensionNumbers(tuple(range(axis + 1, leaf.ndim)), axis)
        return None

    return jax.tree.map_with_path(get_dimensions, params)


def _make_optimizer(
    optimizer: str, task: Task, batch: Batch, hyperparameters: Hyperparameters
) -> optax.GradientTransformationExtraArgs:
    rate, momentum, decay = hyperparameters
    if optimizer == "THOR":
        return optim.thor(task.compute_loss, batch, rate, has_aux=True)
    if optimizer.endswith("AdamW"):
        tx = optax.adamw(rate, momentum, 0.99, weight_decay=decay, nesterov=optimizer != "AdamW")
    elif optimizer == "Muon":
        tx = optax.contrib.muon(
            rate,
            beta=momentum,
            weight_decay=decay,
            muon_weight_dimension_numbers=_get_muon_dimensions,
            consistent_rms=0.2,
        )
    elif optimizer == "SOAP":
        tx = optax.chain(
            scale_by_soap(momentum, get_stack_rank),
            optax.add_decayed_weights(decay),
            optax.scale_by_learning_rate(rate),
        )
    else:
        tx = optax.chain(optax.add_decayed_weights(decay), optax.sgd(rate, momentum, nesterov=True))
    return optax.with_extra_args_support(tx)


@functools.cache
def _compile_step(
    task_name: str, optimizer: str
) -> tuple[Callable[..., PyTree], Callable[..., PyTree], float]:
    """Return the initialization function, the compiled step and its compilation time."""
    task = load_task(task_name)
    params, state = task.init(0)
    (x, y), initial = next(task.iter_batches(0)), INITIAL_HYPERPARAMETERS[optimizer]

    def init_carry(params: Params, state: Params) -> PyTree:
        return params, state, _make_optimizer(optimizer, task, (state, x, y), initial).init(params)

    def run_step(carry: PyTree, x: Array, y: Array, hyperparameters: Hyperparameters) -> PyTree:
        params, state, optimizer_state = carry
        batch = (state, x, y)
        gradients, state = jax.grad(task.compute_loss, has_aux=True)(params, batch)
        tx = _make_optimizer(optimizer, task, batch, hyperparameters)
        updates, optimizer_state = tx.update(gradients, optimizer_state, params, batch=batch)
        return optax.apply_updates(params, updates), state, optimizer_state

    shapes, start_time = jax.eval_shape(init_carry, params, state), time.perf_counter()
    compiled = jax.jit(run_step, donate_argnums=0).lower(shapes, x, y, initial).compile()
    return jax.jit(init_carry), compiled, time.perf_counter() - start_time


class TrainingRun:
    """A run with linear warmup over the first 5% of its steps, then linear decay to zero."""

    def __init__(
        self,
        task_name: str,
        optimizer: str,
        hyperparameters: Hyperparameters,
        step_count: int,
        seed: int,
    ) -> None:
        self.task, self.step_count = load_task(task_name), step_count
        self.hyperparameters = hyperparameters
        init_carry, self._step, self.compile_seconds = _compile_step(task_name, optimizer)
        self._carry, self._batches = init_carry(*self.task.init(seed)), self.task.iter_batches(seed)
        self.completed_steps, self.seconds = 0, 0.0

    def train_until(self, end_step: int) -> Self:
        start_time = time.perf_counter()
        for x, y in itertools.islice(self._batches, end_step - self.completed_steps):
            warmup = (self.completed_steps + 1) / WARMUP_FRACTION
            cooldown = (self.step_count - self.completed_steps) / (1 - WARMUP_FRACTION)
            rate = self.hyperparameters.rate * min(warmup, cooldown) / self.step_count
            self._carry = self._step(self._carry, x, y, self.hyperparameters._replace(rate=rate))
            self.completed_steps += 1
        jax.block_until_ready(self._carry)
        self.seconds += time.perf_counter() - start_time
        return self

    def evaluate(self, split: str) -> float:
        return self.task.evaluate(*self._carry[:2], split)
