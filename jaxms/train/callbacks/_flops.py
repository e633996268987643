"""Reporting the arithmetic throughput of training."""

import time

import jax
from tqdm import tqdm

from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.state import trees
from jaxms.core.tensor import boundary
from jaxms.functional._kernels.dispatch import use_reference_implementations
from jaxms.train.callbacks._base import Callback, RunContext, _InternalCallbackParam
from jaxms.validation import ArgumentValidator


def _count_step_flops(run: _InternalCallbackParam) -> float:
    """Return XLA's count of the floating-point operations of one step, without running it."""
    network, batch = run[f"{run.mode}_network"], run[f"{run.mode}_dataset_element"]

    def run_step(*arrays: jax.Array) -> object:
        outputs = network(*trees.map_leaves(boundary.wrap_if_array, arrays))
        return trees.map_leaves(boundary.unwrap_if_tensor, outputs)

    parameters = list(network.get_parameters())
    arrays = [parameter.array for parameter in parameters]
    with use_reference_implementations():
        step = jax.jit(functionalize(run_step, parameters))
        lowered = step.lower(arrays, *trees.map_leaves(boundary.unwrap_if_tensor, batch))
    costs = lowered.compile().cost_analysis() or {}
    return float(costs.get("flops", 0))


class FlopsUtilizationCollector(Callback):
    """Prints the operation count of a step, and each step's duration and utilization.

    Args:
        data_size: A hint: the run gives the number of steps in an epoch.
        computility: The peak floating-point operations per second of a rank.
        full_flops: A hint: the count is that of this rank, with recomputation.
        enable_ma_collector: Must be False. It writes log files for ModelArts.
    """

    def __init__(
        self,
        data_size: int,
        computility: float = 1,
        full_flops: bool = True,
        enable_ma_collector: bool = False,
    ) -> None:
        validator = ArgumentValidator(self)
        self.data_size = validator.check_int("data_size", data_size, 1)
        self.computility = validator.check_number("computility", computility, "(0, inf)")
        validator.check_supported("enable_ma_collector", enable_ma_collector, False)
        self.full_model_flops = 0.0
        self._start_time, self._first_step = 0.0, 0

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self._start_time = time.perf_counter()
        self._first_step = run_context.original_args().cur_step_num

    def on_train_step_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        seconds = (time.perf_counter() - self._start_time) / max(
            run.cur_step_num - self._first_step, 1
        )
        if not self.full_model_flops:
            self.full_model_flops = _count_step_flops(run)
            tqdm.write(f"Full model flops is {self.full_model_flops}.")
        utilization = self.full_model_flops / seconds / self.computility
        tqdm.write(f"Train per step time: {1e3 * seconds:5.3f} ms mfu: {utilization:.2%}")
