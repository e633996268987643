"""Helpers for the tests of GPU kernels."""

import contextlib

import jax
import numpy as np

from jaxms.functional._kernels import dispatch


def use_gpu_kernels():
    """Select the GPU kernels. Without a GPU they run in Pallas's interpreter."""
    return contextlib.nullcontext() if jax.default_backend() == "gpu" else dispatch.emulate_cuda()


def assert_relative_error_below(actual, expected, tolerance):
    """For each pair of leaves, ‖actual − expected‖ ≤ tolerance·‖expected‖."""
    pairs = zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True)
    for index, (a, e) in enumerate((np.float64(a), np.float64(e)) for a, e in pairs):
        assert a.shape == e.shape
        error, norm = np.linalg.norm(a - e), np.linalg.norm(e)
        assert error <= tolerance * norm, f"leaf {index}: relative error {error / norm:.2e}"
