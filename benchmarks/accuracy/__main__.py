"""Time to accuracy: THOR against tuned momentum, AdamW, Muon and SOAP."""

import argparse
import json
import pathlib
from typing import Any

import report
from search import SEEDS, search_all
from tasks import GPU_TASKS, TASKS
from training import INITIAL_HYPERPARAMETERS, Hyperparameters, TrainingRun

RESULTS_PATH = pathlib.Path(__file__).with_name("results.json")
_SEGMENT_COUNT = 40


def _time_schedules(task: str, results: dict[str, Any]) -> None:
    """Interleave the selected schedules, so that drift in machine speed affects all equally."""
    runs = {
        name: TrainingRun(
            task,
            name,
            Hyperparameters(*(result[key] for key in Hyperparameters._fields)),
            report.get_step_count(result),
            SEEDS[0],
        )
        for name, result in results.items()
    }
    for segment in range(1, _SEGMENT_COUNT + 1):
        for run in runs.values():
            run.train_until(run.step_count * segment // _SEGMENT_COUNT)
    for name, run in runs.items():
        results[name]["ms per step"] = round(1e3 * run.seconds / run.step_count, 2)
        results[name]["compile seconds"] = round(run.compile_seconds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=("search", "time", "report"))
    cpu_tasks = [task for task in TASKS if task not in GPU_TASKS]
    optimizers = list(INITIAL_HYPERPARAMETERS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=cpu_tasks)
    parser.add_argument("--optimizers", nargs="+", choices=optimizers, default=optimizers)
    parser.add_argument(
        "--processes", type=int, help="default: one for each core; use 1 with a GPU"
    )
    parser.add_argument("--plot", type=pathlib.Path, help="the image that `report` writes")
    options = parser.parse_args()
    results = json.loads(RESULTS_PATH.read_text("utf-8")) if RESULTS_PATH.exists() else {}

    def save_results() -> None:
        RESULTS_PATH.write_text(report.format_json(results), "utf-8")

    if options.stage == "search":
        pairs = [(task, name) for name in options.optimizers for task in options.tasks]
        for task, name, result in search_all(pairs, options.processes):
            results.setdefault(task, {})[name] = result
            save_results()
    elif options.stage == "time":
        for task in filter(results.get, options.tasks):
            _time_schedules(task, results[task])
            save_results()
    else:
        print(report.format_table(results))
        if options.plot:
            report.save_plot(results, options.plot)


if __name__ == "__main__":
    main()
