"""Every registered kernel against its reference implementation."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxms.functional import attention_ops, convolution, matmul_ops, normalization, pooling, sorting
from jaxms.functional._class_losses import compute_linear_nll
from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.attention_spec import AttentionOperands, AttentionSpec
from jaxms.functional._kernels.barriers import materialize
from jaxms.functional._kernels.convolution_spec import ConvolutionSpec
from jaxms.functional._kernels.gpu.attention import attend_with_cudnn
from jaxms.functional._window import make_window
from tests.functional.helpers import use_gpu_kernels
from tests.helpers import random_normal


def make_convolution_samples(role):
    for channels, filters, group, size, stride in [
        (3, 3, 3, 3, 1),
        (9, 5, 1, 1, 1),
        (2, 5, 1, 3, 1),
        (12, 12, 1, 3, 1),
        (9, 4, 1, 3, 2),
    ]:
        geometry = make_window((12, 11), size, stride, "same")
        spec = ConvolutionSpec(geometry, 2, channels, filters, group, "NHWC")
        x, dy = random_normal(2, 12, 11, channels), random_normal(2, *geometry.output, filters)
        weight = random_normal(filters, size, size, channels // group)
        yield *{"forward": (x, weight), "input": (dy, weight), "filter": (dy, x)}[role], spec


def make_rewritten_samples(role):
    geometry = make_window((4, 5, 6), (2, 3, 1), (2, 1, 1), "same")
    spec = ConvolutionSpec(geometry, 2, 9, 5, 1, "NCDHW")
    x, weight = random_normal(2, 9, *geometry.image), random_normal(5, 9, *geometry.kernel)
    dy, channels_last = random_normal(2, *geometry.output, 5), np.moveaxis(x, 1, -1)
    yield (
        *{"forward": (channels_last, weight), "input": (dy, weight), "filter": (dy, x)}[role],
        spec,
    )


def make_pooling_samples(*names):
    for size, stride, padding in [(3, 2, 1), ((2, 4), (3, 1), (0, 1, 2, 0)), (2, 2, "same")]:
        geometry, x = make_window((9, 8), size, stride, padding), random_normal(2, 9, 8, 3).round()
        y = pooling.compute_max_pool.reference(x, geometry)
        arrays = {"x": x, "y": y, "dy": random_normal(*y.shape, seed=1)}
        yield *(arrays[name] for name in names), geometry


def make_half(*shape, seed=0):
    return random_normal(*shape, seed=seed, dtype=jnp.bfloat16)


def make_strided_samples(role):
    for size, stride, padding, channels in [(7, 2, 3, 3), ((4, 3), (4, 3), "same", 1)]:
        geometry = make_window((13, 16), size, stride, padding)
        spec = ConvolutionSpec(geometry, 2, channels, 8, 1, "NHWC")
        x, dy = make_half(2, 13, 16, channels), make_half(2, *geometry.output, 8)
        weight = make_half(8, *geometry.kernel, channels)
        yield *{"forward": (x, weight), "filter": (dy, x)}[role], spec


def make_attention_samples():
    sequences = [make_half(2, 70, heads, 16, seed=i) for i, heads in enumerate((4, 2, 2))]
    for seed, keep_prob in ((None, 1.0), (np.uint32([1, 2]), 0.8)):
        operands = AttentionOperands(*sequences, None, None, seed)
        yield operands, AttentionSpec(0.25, True, keep_prob, -np.inf)


def make_layer_norm_sample():
    x, dy, gamma = (
        random_normal(301, 5, 14),
        random_normal(301, 5, 14, seed=1),
        random_normal(5, 14),
    )
    return [(x, dy, x.var((1, 2)), x.mean((1, 2)), gamma, (1, 2), (0,), 1e-5)]


# For each dispatcher, a function that gives argument tuples. Each kernel must be selected by one.
SAMPLES = {
    sorting.compute_sorting_indices: lambda: [
        (np.float32([[1, np.nan, -0.0, 0, -np.inf, 1, -2]]), 1, descending)
        for descending in (False, True)
    ],
    convolution.compute_convolution: lambda: [
        *make_convolution_samples("forward"),
        *make_rewritten_samples("forward"),
        *make_strided_samples("forward"),
    ],
    convolution.compute_input_grad: lambda: [
        *make_convolution_samples("input"),
        *make_rewritten_samples("input"),
    ],
    convolution.compute_filter_grad: lambda: [
        *make_convolution_samples("filter"),
        *make_rewritten_samples("filter"),
        *make_strided_samples("filter"),
    ],
    attention_ops.compute_attention: make_attention_samples,
    compute_linear_nll: lambda: [
        (make_half(256, 8), make_half(4100, 8), make_half(4100), np.int32(np.arange(256) * 16 + 19))
    ],
    normalization.compute_layer_norm_grad: make_layer_norm_sample,
    materialize: lambda: [(random_normal(3, 4),)],
    matmul_ops.compute_matmul: lambda: [
        (random_normal(3, 20), random_normal(40, 20), False, True),
        (random_normal(2, 80, 70), random_normal(2, 80, 90), True, False),
        (make_half(256, 259), make_half(301, 259), False, True),
        (make_half(256, 259), make_half(256, 264), True, False),
    ],
    normalization.sum_terms: lambda: [
        (jnp.multiply, (1,), random_normal(2048, 2048), random_normal(1, 2048))
    ],
    pooling.compute_max_pool: lambda: make_pooling_samples("x"),
    pooling.compute_max_pool_grad: lambda: make_pooling_samples("x", "y", "dy"),
    pooling.compute_sum_pool: lambda: make_pooling_samples("x"),
    pooling.compute_sum_pool_grad: lambda: make_pooling_samples("dy"),
}
KERNELS = [
    pytest.param(dispatcher, kernel, id=f"{dispatcher.reference.__name__}-{kernel.platform}-{i}")
    for dispatcher in dispatch.DISPATCHERS
    for i, kernel in enumerate(dispatcher.kernels)
]


def run_compiled(function, args):
    leaves, structure = jax.tree.flatten(args)
    arrays = {i: x for i, x in enumerate(leaves) if isinstance(x, np.ndarray | jax.Array)}

    def call(arrays):
        return function(*structure.unflatten((dict(enumerate(leaves)) | arrays).values()))

    return jax.jit(call)(arrays)


def assert_close_in_dtype(actual, expected, dtype):
    """Relative to the largest value, allow two roundings, or Winograd's error in float32."""
    tolerance = max(2e-5, 2 * float(jnp.finfo(dtype).eps))
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        a, e = np.float64(a), np.float64(e)
        np.testing.assert_allclose(a, e, rtol=0, atol=tolerance * np.nanmax(np.abs(e)))


@pytest.mark.parametrize(("dispatcher", "kernel"), KERNELS)
def test_kernel_matches_reference(dispatcher, kernel):
    if kernel is attend_with_cudnn and jax.default_backend() != "gpu":
        pytest.skip("requires a GPU")
    sample_count = 0
    for args in SAMPLES[dispatcher]():
        with use_gpu_kernels() if kernel.platform == "cuda" else contextlib.nullcontext():
            if dispatcher.select_kernel(kernel.platform, *args) is not kernel:
                continue
            actual = run_compiled(lambda *args: dispatcher.run_kernel(kernel, *args), args)
        with dispatch.use_reference_implementations():
            expected = run_compiled(dispatcher.reference, args)
        dtype = next(x.dtype for x in jax.tree.leaves(args) if hasattr(x, "dtype"))
        assert_close_in_dtype(actual, expected, dtype)
        sample_count += 1
    assert sample_count, "no sample selects this kernel"
