"""Formats and plots the results. A ratio is a contender's time divided by that of jaxms."""

import pathlib
import statistics
from typing import Any

Results = dict[str, dict[str, dict[str, Any]]]
_PYTORCH_BEST = "PyTorch's best"


def compute_ratios(measurements: dict[str, dict[str, Any]]) -> dict[str, float]:
    """Return each contender's median ratio over the rounds. Contenders alternate in a round."""
    jaxms_times = measurements["jaxms"]["rounds"]
    ratios = {
        name: statistics.median(a / b for a, b in zip(result["rounds"], jaxms_times, strict=True))
        for name, result in measurements.items()
        if name != "jaxms"
    }
    torch_ratios = [ratios.pop(name) for name in list(ratios) if name.startswith("PyTorch")]
    return ratios | ({_PYTORCH_BEST: min(torch_ratios)} if torch_ratios else {})


def _format_markdown(rows: list[list[str]]) -> str:
    separator = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], separator, *rows[1:]))


def format_table(results: Results) -> str:
    ratios = {workload: compute_ratios(measurements) for workload, measurements in results.items()}
    names = list(dict.fromkeys(name for row in ratios.values() for name in row))
    rows = [["", "jaxms, ms", *names, "First call, s", "Peak memory ÷ Flax's"]]
    for workload, measurements in results.items():
        jaxms_result, flax_result = measurements["jaxms"], measurements.get("stock Flax")
        rows.append(
            [
                workload,
                f"{1e3 * statistics.median(jaxms_result['rounds']):.3g}",
                *(f"{ratios[workload][n]:.2f}" if n in ratios[workload] else "" for n in names),
                f"{jaxms_result['first_call_seconds']:.1f}",
                f"{jaxms_result['peak_mebibytes'] / flax_result['peak_mebibytes']:.2f}"
                if flax_result
                else "",
            ]
        )
    columns = ([row[name] for row in ratios.values() if name in row] for name in names)
    means = (f"{statistics.geometric_mean(column):.2f}" for column in columns)
    return _format_markdown([*rows, ["Geometric mean", "", *means, "", ""]])


def save_plot(results: Results, path: pathlib.Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(7, 1.2 + 0.35 * len(results)), layout="constrained")
    axes, ratios = figure.subplots(), {name: compute_ratios(row) for name, row in results.items()}
    for name, marker in (("stock Flax", "o"), ("MindSpore", "s"), (_PYTORCH_BEST, "^")):
        points = [(row[name], workload) for workload, row in ratios.items() if name in row]
        if points:
            axes.scatter(*zip(*points, strict=True), marker=marker, label=name)
    axes.axvline(1, color="grey")
    axes.set(xscale="log", xlabel="time ÷ that of jaxms: right of the line, jaxms is faster")
    axes.xaxis.set_major_locator(LogLocator(2))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=100)
