"""Formats and plots the results."""

import json
import pathlib
import statistics
from typing import Any

from tasks import TASKS
from training import INITIAL_HYPERPARAMETERS

_PLOT_COLUMN_COUNT = 3


def format_json(results: dict[str, Any]) -> str:
    """Serialize `results` with one line per task and optimizer."""
    tasks = []
    for task, result in sorted(results.items()):
        lines = ",\n".join(
            f"  {json.dumps(name)}: {json.dumps(result[name])}" for name in sorted(result)
        )
        tasks.append(f' "{task}": {{\n{lines}\n }}')
    return "{\n" + ",\n".join(tasks) + "\n}\n"


def get_step_count(result: dict[str, Any]) -> int:
    """Return the length of the shortest schedule that reaches the target, or the longest tried."""
    return result["steps"] or max(map(int, result["lengths"]))


def _format_row(task: str, name: str, results: dict[str, Any]) -> str:
    """Leave the times blank until the `time` stage has run."""
    result = results[name]
    steps, bound = get_step_count(result), "" if result["steps"] else "> "
    means = [f"{statistics.mean(values):.3f}" for values in result["lengths"][str(steps)].values()]
    cells = [task, name, result["rate"], result["momentum"], result["decay"], f"{bound}{steps}"]
    times = [""] * 4
    if "ms per step" in result and "ms per step" in results.get("THOR", {}):
        seconds, thor_seconds = (
            get_step_count(x) * x["ms per step"] / 1e3 for x in (result, results["THOR"])
        )
        times = [
            f"{result['ms per step']:.1f}",
            f"{bound}{seconds:.1f}",
            f"{bound}{seconds / thor_seconds:.2f}",
            result["compile seconds"],
        ]
    return f"| {' | '.join(map(str, [*cells, *means, *times]))} |"


def format_table(results: dict[str, Any]) -> str:
    rows = [
        "| Task | Optimizer | Rate | Momentum | Decay | Steps | Validation | Test "
        "| Step, ms | Time, s | ÷ THOR | Compile, s |",
        "|---|---|" + "---:|" * 10,
    ]
    for task in filter(results.get, TASKS):
        names = filter(results[task].get, INITIAL_HYPERPARAMETERS)
        rows += [_format_row(task, name, results[task]) for name in names]
    return "\n".join(rows)


def save_plot(results: dict[str, Any], path: pathlib.Path) -> None:
    """Plot the timed results' validation metrics against the time of the whole schedule."""
    from matplotlib.figure import Figure

    row_count = -(-len(results) // _PLOT_COLUMN_COUNT)
    figure = Figure(figsize=(11, 3.4 * row_count), layout="constrained")
    for position, task in enumerate(filter(results.get, TASKS), 1):
        axes = figure.add_subplot(row_count, _PLOT_COLUMN_COUNT, position)
        for index, name in enumerate(INITIAL_HYPERPARAMETERS):
            if "ms per step" not in (result := results[task].get(name, {})):
                continue
            times = [int(steps) * result["ms per step"] / 1e3 for steps in result["lengths"]]
            metrics = [length["validation"] for length in result["lengths"].values()]
            axes.plot(times, list(map(statistics.mean, metrics)), f"C{index}o-", label=name)
            axes.vlines(
                times, list(map(min, metrics)), list(map(max, metrics)), f"C{index}", alpha=0.4
            )
            axes.axhline(result["target"], color="grey", linestyle=":")
        axes.set(title=task, xlabel="seconds for the whole schedule", xlim=(0, None))
    figure.axes[0].set_ylabel("validation; mean and range of 3 seeds")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path, dpi=90)
