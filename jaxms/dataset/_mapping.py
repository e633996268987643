"""The stage of `Dataset.map`, and the argument checks of Dataset's methods."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxms.dataset import _columns, _random, _user_code, config
from jaxms.dataset._columns import Operation
from jaxms.dataset._rows import Row, Stage
from jaxms.dataset.transforms import Transform
from jaxms.validation import ArgumentValidator


def check_worker_count(owner: object, worker_count: int | None) -> int | None:
    validator = ArgumentValidator(owner)
    return (
        None
        if worker_count is None
        else validator.check_int("num_parallel_workers", worker_count, 1)
    )


def _wrap_user_step(step: Operation) -> Operation:
    return lambda *values: step(*map(_columns.to_writable, values))


def make_map_stage(
    operations: Operation | Sequence[Operation],
    input_columns: list[str],
    output_columns: list[str],
    worker_count: int | None,
    uses_processes: bool,
    depth: int,
) -> Stage:
    """Return the stage that applies `operations`. Its random draws differ for each `depth`."""
    steps: list[Any] = list(operations) if isinstance(operations, list | tuple) else [operations]
    if not steps or not all(map(callable, steps)):
        raise ArgumentValidator("map").make_error(TypeError, "operations", "callable", operations)
    user_steps = [s for s in steps if not (isinstance(s, Transform) and s.is_built_in())]
    steps = [_wrap_user_step(s) if any(s is x for x in user_steps) else s for s in steps]
    call = _user_code.call_user_code if user_steps else _random.call_with_seed
    convert = _columns.copy_value if user_steps else np.asanyarray

    def transform_row(seed: int, row: Row) -> Row:
        inputs = input_columns or list(row)[:1]
        values = _columns.select_columns(row, inputs)
        results = call(hash((seed, depth)), _columns.apply_operations, steps, values)
        return _columns.replace_columns(
            row, inputs, output_columns or inputs, list(map(convert, results))
        )

    default_count = config.get_num_parallel_workers() if uses_processes or not user_steps else 1
    worker_count = check_worker_count("map", worker_count) or default_count
    if not user_steps:
        return Stage(transform_row, worker_count)
    return _user_code.make_user_stage(transform_row, user_steps, worker_count, uses_processes)


def resolve_split_sizes(sizes: Sequence[float], row_count: int) -> list[int]:
    """Return the row count of each subset. The first that can absorbs rounding errors."""
    counts = [int(size) for size in sizes]
    if all(isinstance(size, float) for size in sizes) and math.isclose(sum(sizes), 1, abs_tol=1e-5):
        counts = [round(size * row_count) for size in sizes]
        difference = row_count - sum(counts)
        counts[next((i for i, n in enumerate(counts) if n + difference > 0), 0)] += difference
    if sum(counts) != row_count or min(counts, default=0) < 1:
        expected = f"a partition of the {row_count} rows"
        raise ArgumentValidator("split").make_error(ValueError, "sizes", expected, sizes)
    return counts
