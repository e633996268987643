"""Tables that compare an expression on Tensors with a NumPy expression on the same float64 data."""

import numpy as np
import scipy

import jaxms as ms

_rng = np.random.default_rng(0)
INPUTS = {
    "x": _rng.standard_normal((3, 4)),
    "y": _rng.standard_normal((3, 4)),
    "p": _rng.uniform(0.1, 0.9, (3, 4)),
    "v": _rng.standard_normal(4),
    "square": _rng.standard_normal((3, 3)) + 3 * np.eye(3),
    "batch": _rng.standard_normal((2, 3, 4)),
    "ints": np.int32([[3, 1, 3, 0], [2, 2, 1, 3], [0, 5, 5, 1]]),
    "rows": np.int64([2, 0, 2]),
    "index": np.int64([[3, 0], [1, 2], [0, 1]]),
    "mask": _rng.random((3, 4)) < 0.5,
}


def replace_items(array, index, value, ufunc=None):
    """Return a copy of `array` with `value` at `index`, or combined into it by `ufunc`."""
    result = array.copy()
    if ufunc is None:
        result[index] = value
    else:
        ufunc.at(result, index, value)
    return result


def assert_equal_results(actual, expected):
    if isinstance(expected, tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_equal_results(actual_item, expected_item)
        return
    assert isinstance(actual, ms.Tensor) == isinstance(expected, np.ndarray | np.generic)
    tolerance = 1e-6 if np.asarray(expected).dtype == np.float32 else 1e-11
    np.testing.assert_allclose(np.asarray(actual), expected, tolerance, tolerance, strict=True)


def check_formula(actual_code, expected_code):
    """Evaluate `actual_code` eagerly and compiled, on new Tensors of `INPUTS`."""
    reference_names = {"np": np, "scipy": scipy, "replace_items": replace_items, **INPUTS}
    expected = eval(f"({expected_code})", reference_names)

    def evaluate(tensors):
        modules = {"ms": ms, "ops": ms.ops, "mint": ms.mint, "np": np, "Tensor": ms.Tensor}
        return eval(actual_code, modules | tensors)

    for function in (evaluate, ms.jit(evaluate)):
        assert_equal_results(function({name: ms.Tensor(x) for name, x in INPUTS.items()}), expected)
