"""Running a plan on threads and processes. The order of the rows is that of the keys."""

import collections
import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent import futures
from typing import Any

from jaxms.core.runtime import tracing_lock
from jaxms.dataset import _processes, _user_code
from jaxms.dataset._rows import Execution, Item, RowPlan, Stage, StageFunction

# The tasks that are queued beyond one for each worker.
_EXTRA_TASK_COUNT = 2
# The items that run serially while the state of the user's code is checked for changes.
_PROBE_ITEM_COUNT = 3


def _map_serially(function: StageFunction, items: Iterable[Item]) -> Iterator[Item]:
    for seed, value in items:
        yield seed, function(seed, value)


def _map_on_threads(
    function: StageFunction, items: Iterable[Item], thread_count: int
) -> Iterator[Item]:
    pool = futures.ThreadPoolExecutor(thread_count, "jaxms-dataset")
    try:
        tasks = ((seed, pool.submit(function, seed, value)) for seed, value in items)
        pending = collections.deque(itertools.islice(tasks, thread_count + _EXTRA_TASK_COUNT))
        while pending:
            seed, future = pending.popleft()
            result = future.result()
            pending.extend(itertools.islice(tasks, 1))
            yield seed, result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _map_on_threads_if_stateless(stage: Stage, items: Iterator[Item]) -> Iterator[Item]:
    """Share the user's objects among threads only if the first items leave their state as it is."""

    def call_concurrently(seed: int, value: Any) -> Any:
        with tracing_lock.run_pipeline_code():
            return stage.function(seed, value)

    initial_digest = _user_code.compute_state_digest(stage.user_objects)
    serial_results = _map_serially(_user_code.make_exclusive_function(stage), items)
    for item in itertools.islice(serial_results, _PROBE_ITEM_COUNT):
        yield item
        if (
            initial_digest is None
            or _user_code.compute_state_digest(stage.user_objects) != initial_digest
        ):
            yield from serial_results
            return
    yield from _map_on_threads(call_concurrently, items, stage.worker_count)


def _run_stage(stage: Stage, items: Iterator[Item]) -> Generator[Item, None, None]:
    if stage.execution == Execution.BUILT_IN and stage.worker_count == 1:
        yield from _map_serially(stage.function, items)
    elif stage.execution == Execution.BUILT_IN:
        yield from _map_on_threads(stage.function, items, stage.worker_count)
    elif stage.execution == Execution.SERIAL:
        yield from _map_serially(_user_code.make_exclusive_function(stage), items)
    elif stage.execution == Execution.PROCESSES and _processes.can_fork_workers():
        with contextlib.closing(_processes.WorkerPool(stage)) as pool:
            yield from _map_on_threads(pool, items, stage.worker_count)
    else:
        yield from _map_on_threads_if_stateless(stage, items)


def execute_plan(plan: RowPlan) -> Generator[Item, None, None]:
    """Yield the seed and the row of each key. The workers stop when the generator is closed."""
    with contextlib.ExitStack() as stack:
        items: Any = iter(plan.items)
        for stage in plan.stages:
            items = stack.enter_context(contextlib.closing(_run_stage(stage, items)))
        yield from items


def load_stateful_stages(plan: RowPlan) -> RowPlan:
    """Return an equal plan whose keys can be reordered or dropped without the user's code noticing.

    Serial code sees every row in order, because its result may depend on the earlier ones.
    """
    executions = [stage.execution for stage in plan.stages]
    if Execution.SERIAL not in executions:
        return plan
    count = len(executions) - executions[::-1].index(Execution.SERIAL)
    return RowPlan(execute_plan(RowPlan(plan.items, plan.stages[:count])), plan.stages[count:])
