"""Tunes an optimizer on a task, and finds its shortest schedule that reaches the target.

Each finished run is appended to `runs.jsonl`, and is not repeated when a search is resumed.
"""

import functools
import itertools
import json
import math
import multiprocessing
import os
import pathlib
import statistics
from collections.abc import Iterator
from concurrent import futures
from typing import Any, NamedTuple

from training import INITIAL_HYPERPARAMETERS, Hyperparameters, TrainingRun

RUNS_PATH = pathlib.Path(__file__).with_name("runs.jsonl")


class Goal(NamedTuple):
    """Optimizers are tuned near the schedule length that they need. Level n has 100·2^(n/4) steps.

    Attributes:
        target: Validation error in percent, or loss in nats per character. None stands for the
            mean result of tuned AdamW at `first_order_level`.
    """

    target: float | None
    first_order_level: int
    matrix_level: int


GOALS = {
    "cnn": Goal(9.0, 11, 7),
    "resnet": Goal(9.0, 12, 8),
    "transformer": Goal(1.40, 11, 6),
    "cnn-large-batch": Goal(9.0, 7, 3),
    "resnet-large-batch": Goal(9.0, 8, 3),
    "transformer-large-batch": Goal(1.40, 8, 2),
    "transformer-scan": Goal(1.40, 11, 6),
    "wide-cnn": Goal(None, 12, 8),
    "lstm": Goal(None, 10, 5),
    "language-model": Goal(None, 12, 8),
}
MATRIX_OPTIMIZERS = ("THOR", "Muon", "SOAP")
TUNING_SEED, SEEDS = 0, (1, 2, 3)
# Longer schedules are skipped if the tuned metric exceeds the target by this factor.
ABANDON_RATIO = 1.15
MAX_EXTRA_LEVELS = 5
# Smaller weight decays have no effect in runs of this length.
MIN_DECAY_EXPONENT = -2

Exponents = tuple[int, int, int]
"""The rate is multiplied by √2, 1 − momentum by 1/2 and the weight decay by 4, to these powers."""


def _get_step_count(level: int) -> int:
    return round(100 * 2 ** (level / 4))


def _get_hyperparameters(optimizer: str, exponents: Exponents) -> Hyperparameters:
    rate, momentum, decay = INITIAL_HYPERPARAMETERS[optimizer]
    return Hyperparameters(
        float(f"{rate * 2 ** (exponents[0] / 2):.2g}"),
        round(1 - (1 - momentum) / 2 ** exponents[1], 5),
        round(decay * 4 ** exponents[2], 8),
    )


def get_metrics(
    task: str, optimizer: str, hyperparameters: Hyperparameters, level: int, seed: int
) -> dict[str, float]:
    """Return the metric of a run on each held-out split, from `RUNS_PATH` or by training."""
    key = [task, optimizer, *hyperparameters, _get_step_count(level), seed]
    lines = RUNS_PATH.read_text("utf-8").splitlines() if RUNS_PATH.exists() else []
    record = next((record for record in map(json.loads, lines) if record["run"] == key), None)
    if record is None:
        run = TrainingRun(task, optimizer, hyperparameters, _get_step_count(level), seed)
        run.train_until(run.step_count)
        metrics = {split: run.evaluate(split) for split in ("validation", "test")}
        record = {"run": key} | {
            k: round(x, 4) if math.isfinite(x) else None for k, x in metrics.items()
        }
        with RUNS_PATH.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        print(record, flush=True)
    return {k: math.inf if record[k] is None else record[k] for k in ("validation", "test")}


def _get_tuning_level(task: str, optimizer: str) -> int:
    goal = GOALS[task]
    return goal.matrix_level if optimizer in MATRIX_OPTIMIZERS else goal.first_order_level


def tune_hyperparameters(task: str, optimizer: str) -> tuple[Hyperparameters, float]:
    """Search until no neighbour is better, so that the result is not at the edge of a grid."""
    level = _get_tuning_level(task, optimizer)

    @functools.cache
    def evaluate_exponents(exponents: Exponents) -> float:
        hyperparameters = _get_hyperparameters(optimizer, exponents)
        if hyperparameters.momentum < 0 or exponents[2] < MIN_DECAY_EXPONENT:
            return math.inf
        return get_metrics(task, optimizer, hyperparameters, level, TUNING_SEED)["validation"]

    moves = [(2, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 0)]
    # THOR keeps its defaults, and only its learning rate is tuned.
    moves = [move for move in moves if move[0] or optimizer != "THOR"]
    best, previous = (0, 0, 0), None
    while best != previous:
        previous = best
        for move, sign in itertools.product(moves, (1, -1)):
            while evaluate_exponents(best) > evaluate_exponents(
                neighbour := tuple(x + sign * step for x, step in zip(best, move, strict=True))
            ):
                best = neighbour
    return _get_hyperparameters(optimizer, best), evaluate_exponents(best)


def get_target(task: str) -> float:
    target, level, _ = GOALS[task]
    if target is not None:
        return target
    hyperparameters, _ = tune_hyperparameters(task, "AdamW")
    runs = [get_metrics(task, "AdamW", hyperparameters, level, seed) for seed in SEEDS]
    return statistics.mean(run["validation"] for run in runs)


def search_schedule(task: str, optimizer: str) -> dict[str, Any]:
    tuning_level, target = _get_tuning_level(task, optimizer), get_target(task)
    hyperparameters, best_metric = tune_hyperparameters(task, optimizer)
    metrics_by_length: dict[int, dict[str, list[float]]] = {}

    def reaches_target(level: int) -> bool:
        runs = [get_metrics(task, optimizer, hyperparameters, level, seed) for seed in SEEDS]
        metrics = {split: [run[split] for run in runs] for split in runs[0]}
        metrics_by_length[_get_step_count(level)] = metrics
        return statistics.mean(metrics["validation"]) <= target

    if reaches_target(tuning_level):
        lower_levels = itertools.count(tuning_level - 1, -1)
        shortest_level = next(itertools.filterfalse(reaches_target, lower_levels)) + 1
    elif best_metric > ABANDON_RATIO * target:
        shortest_level = None
    else:
        higher_levels = range(tuning_level + 1, tuning_level + 1 + MAX_EXTRA_LEVELS)
        shortest_level = next(filter(reaches_target, higher_levels), None)
    return hyperparameters._asdict() | {
        "target": round(target, 4),
        "lengths": dict(sorted(metrics_by_length.items())),
        "steps": _get_step_count(shortest_level) if shortest_level is not None else None,
    }


def _pin_to_cores(cores: "multiprocessing.Queue[list[int]]") -> None:
    os.sched_setaffinity(0, cores.get())


def search_all(
    pairs: list[tuple[str, str]], process_count: int | None
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Search each (task, optimizer) pair, in processes that divide the cores. Nothing is timed."""
    context, cores = multiprocessing.get_context("spawn"), sorted(os.sched_getaffinity(0))
    free_cores, process_count = context.Queue(), process_count or len(cores)
    for index in range(process_count):
        free_cores.put(cores[index::process_count])
    with futures.ProcessPoolExecutor(process_count, context, _pin_to_cores, (free_cores,)) as pool:
        searches = {pool.submit(search_schedule, *pair): pair for pair in pairs}
        for future in futures.as_completed(searches):
            yield *searches[future], future.result()
