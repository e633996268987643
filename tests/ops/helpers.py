"""Helpers for comparing eager and compiled results with formulas."""

import numpy as np
import pytest

import jaxms as ms


def assert_all_close(actual_values, expected_values, tolerance=2e-5):
    for actual, expected in zip(actual_values, expected_values, strict=True):
        assert actual.shape == np.shape(expected)
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance)


def call_eagerly(function, *inputs):
    return function(*(ms.Tensor(x) if isinstance(x, np.ndarray) else x for x in inputs))


def call_compiled(function, *inputs):
    return call_eagerly(ms.jit(function), *inputs)


# Gives a test `call(function, *inputs)`, which converts NumPy inputs to Tensors.
parametrize_call = pytest.mark.parametrize(
    "call", [call_eagerly, call_compiled], ids=["eager", "compiled"]
)
