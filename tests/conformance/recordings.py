"""MindSpore's recorded results: one line of JSON for each case, so that diffs are readable."""

import functools
import json
import pathlib

import numpy as np

RECORDING_DIRECTORY = pathlib.Path(__file__).parent / "recorded"


def _encode_array(array):
    # str() gives the shortest text that parses to the same value in that dtype.
    values = [str(value) for value in array.ravel()]
    if array.dtype.kind == "U":
        return ["str", array.shape, values]
    return [array.dtype.name, array.shape, " ".join(values)]


def _decode_array(dtype, shape, values):
    if dtype == "bool":
        return (np.array(values.split()) == "True").reshape(shape)
    return np.array(values if dtype == "str" else values.split()).astype(dtype).reshape(shape)


def save_results(family, results_by_case):
    lines = (
        json.dumps(
            [name, {key: _encode_array(np.asarray(x)) for key, x in results.items()}],
            ensure_ascii=False,
        )
        for name, results in results_by_case.items()
    )
    (RECORDING_DIRECTORY / f"{family}.jsonl").write_text("\n".join(lines) + "\n", "utf-8")


@functools.cache
def load_results(family):
    lines = (RECORDING_DIRECTORY / f"{family}.jsonl").read_text("utf-8").splitlines()
    return {
        name: {key: _decode_array(*value) for key, value in results.items()}
        for name, results in map(json.loads, lines)
    }
