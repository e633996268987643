"""Each CPU kernel against its reference implementation, over random shapes."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from jaxms import functional as F
from jaxms.functional import pooling
from jaxms.functional._kernels.convolution_spec import (
    ConvolutionSpec,
    transpose_for_filter,
    transpose_for_input,
)
from jaxms.functional._kernels.cpu import convolution, convolution_rewrites, winograd
from jaxms.functional._kernels.cpu import pooling as cpu_pooling
from jaxms.functional._kernels.dispatch import IfFinite
from jaxms.functional._window import make_window
from jaxms.functional.convolution import (
    _convolve,
    compute_convolution,
    compute_filter_grad,
    compute_input_grad,
)
from tests.helpers import random_normal

# Each example compiles a large program. `--hypothesis-profile thorough` runs five times as many.
few_examples = settings(max_examples=settings.default.max_examples // 4)
PADDINGS = st.sampled_from(["same", "valid"]) | st.tuples(*[st.integers(0, 3)] * 4)


def generate_pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


KERNELS, STRIDES, DILATIONS = generate_pairs(1, 4), generate_pairs(1, 3), generate_pairs(1, 2)


@st.composite
def generate_windows(draw, kernel=KERNELS, stride=STRIDES, dilation=DILATIONS):
    try:
        return make_window(*map(draw, (generate_pairs(1, 11), kernel, stride, PADDINGS, dilation)))
    except ValueError:
        assume(False)


def assert_matches_reference(functions, geometry, group_channels, filters, groups=1):
    x, kernel = (
        random_normal(2, *geometry.image, group_channels * groups),
        random_normal(*geometry.kernel, group_channels, filters),
    )
    dy = random_normal(2, *geometry.output, filters, seed=1)

    @jax.jit
    def compute_with_reference(x, kernel, dy):
        spec = ConvolutionSpec(geometry, 2, group_channels * groups, filters, groups, "NHWC")
        y, vjp_function = jax.vjp(lambda *a: _convolve(*a, spec), x, kernel)
        rows = zip(
            functions, ((x, kernel), (dy, kernel), (dy, x)), (y, *vjp_function(dy)), strict=False
        )
        results = [
            (function(*operands, geometry), reference)
            for function, operands, reference in rows
            if function
        ]
        return [
            (y.compute() if isinstance(y, IfFinite) else y, reference) for y, reference in results
        ]

    for actual, expected in compute_with_reference(x, kernel, dy):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max() + 1e-6)


@few_examples
@example(make_window((8, 2), (2, 3), (2, 3), (1, 2, 0, 1)), 1, (3, 1))
@given(generate_windows(), st.integers(1, 5), generate_pairs(1, 3))
def test_banded_kernel_matches_reference(geometry, run_length, channel_counts):
    spec = ConvolutionSpec(geometry, 2, *channel_counts, 1, "NHWC")

    def convolve(x, kernel, _):
        return convolution.convolve_banded(x, kernel, geometry, run_length)

    functions = (
        convolve,
        lambda dy, kernel, _: transpose_for_input(convolve, dy, kernel, spec),
        lambda dy, x, _: transpose_for_filter(convolve, dy, x, spec),
    )
    assert_matches_reference(functions, geometry, *channel_counts)


@few_examples
@example(make_window((3, 4), 3, 1, "same"), (3, 16), 2)  # few tiles for its filters
@given(
    generate_windows(st.sampled_from([3, 5]), st.just(1), st.just(1)),
    generate_pairs(1, 3),
    st.integers(1, 3),
)
def test_winograd_kernel_matches_reference(geometry, channel_counts, groups):
    stages = (winograd.convolve, winograd.compute_input_grad, winograd.compute_filter_grad)
    functions = [functools.partial(function, groups=groups) for function in stages]
    assert_matches_reference(
        functions, geometry, channel_counts[0], channel_counts[1] * groups, groups
    )


@few_examples
@given(generate_windows(st.just(1)), generate_pairs(1, 3))
def test_pointwise_kernel_matches_reference(geometry, channel_counts):
    gradients = (convolution.compute_input_grad_by_folding, convolution.compute_filter_grad_by_taps)
    assert_matches_reference(
        (convolution.convolve_pointwise, *gradients), geometry, *channel_counts
    )


@few_examples
@example(make_window((37, 5), 3, 2, "same"), 2)  # two bands of rows, the last of them short
@given(generate_windows(dilation=st.just(1)) | generate_windows(), st.integers(2, 3))
def test_depthwise_kernel_matches_reference(geometry, channels):
    is_foldable = (1, 1) in (geometry.stride, geometry.dilation)
    input_grad = convolution.compute_depthwise_input_grad if is_foldable else None
    functions = (
        convolution.convolve_depthwise,
        input_grad,
        convolution.compute_depthwise_filter_grad,
    )
    assert_matches_reference(functions, geometry, 1, channels, channels)


@few_examples
@given(
    generate_windows(dilation=st.just(1)) | generate_windows(),
    generate_pairs(1, 3),
    st.integers(1, 3),
)
def test_folded_and_per_tap_gradients_match_reference(geometry, channel_counts, groups):
    input_grad = functools.partial(convolution.compute_input_grad_by_folding, groups=groups)
    filter_grad = functools.partial(convolution.compute_filter_grad_by_taps, groups=groups)
    functions = (None, input_grad if geometry.dilation == (1, 1) else None, filter_grad)
    assert_matches_reference(
        functions, geometry, channel_counts[0], channel_counts[1] * groups, groups
    )


@few_examples
@example(make_window((9, 11), (5, 4), (1, 2), (2, 1, 0, 3)))  # in two passes
@given(generate_windows(generate_pairs(1, 5), dilation=st.just(1)))
def test_max_pool_routes_ties_to_the_first_maximum(geometry):
    assume(all(max(pads) < n for pads, n in zip(geometry.padding, geometry.kernel, strict=True)))

    @jax.jit
    def compute_with_reference(x, dy):
        y = pooling.compute_max_pool.reference(x, geometry)
        gradients = (cpu_pooling.compute_max_pool_grad, pooling.compute_max_pool_grad.reference)
        return (cpu_pooling.compute_max_pool(x, geometry), y), [
            f(x, y, dy, geometry) for f in gradients
        ]

    for pair in compute_with_reference(
        np.round(random_normal(2, *geometry.image, 2)), random_normal(2, *geometry.output, 2)
    ):
        np.testing.assert_allclose(*pair, rtol=1e-6, atol=1e-6)


@few_examples
@example(make_window((9, 11), (5, 4), (1, 2), (2, 1, 0, 3)))  # in two passes
@given(generate_windows(generate_pairs(1, 5), dilation=st.just(1)))
def test_sum_pool_matches_reference(geometry):
    @jax.jit
    def compute_with_reference(x, dy):
        return [
            (
                cpu_pooling.compute_sum_pool(x, geometry),
                pooling.compute_sum_pool.reference(x, geometry),
            ),
            (
                cpu_pooling.compute_sum_pool_grad(dy, geometry),
                pooling.compute_sum_pool_grad.reference(dy, geometry),
            ),
        ]

    for pair in compute_with_reference(
        random_normal(2, *geometry.image, 2), random_normal(2, *geometry.output, 2)
    ):
        np.testing.assert_allclose(*pair, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("widths", [(3, 70), (70, 90), (300, 64)])
def test_matmul_with_a_transposed_left_operand(widths):
    a, b = (random_normal(2, 80, width) for width in widths)
    np.testing.assert_allclose(F.batch_mat_mul(a, b, True), np.float64(a).mT @ b, atol=1e-4)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_matmul_with_few_rows(batch):
    a, b = random_normal(*batch, 3, 20), random_normal(*batch, 40, 20)
    np.testing.assert_allclose(F.batch_mat_mul(a, b, False, True), np.float64(a) @ b.mT, atol=1e-5)


@pytest.mark.parametrize("channels", [1, 16], ids=["banded", "Winograd"])
def test_infinite_pixel_affects_only_its_windows(channels):
    x, weight = np.ones((2, channels, 18, 18), "f4"), np.ones((channels, channels, 3, 3), "f4")
    assert "is_finite" in str(jax.make_jaxpr(F.conv2d)(x, weight))
    x[0, 0, 0, 0] = np.inf
    expected = np.full((2, channels, 16, 16), 9.0 * channels)
    expected[0, :, 0, 0] = np.inf
    np.testing.assert_array_equal(F.conv2d(x, weight), expected)
    dx = F.conv2d_input_grad(x, weight, (2, channels, 20, 20))
    assert np.isinf(dx[0, :, :3, :3]).all() and np.isfinite(dx).sum() == dx.size - 9 * channels


def test_infinite_weight_affects_only_its_filter():
    x, weight = np.ones((2, 16, 18, 18), "f4"), np.ones((16, 16, 3, 3), "f4")
    weight[5, 2, 1, 2] = np.inf
    y = F.conv2d(x, weight)
    assert np.isposinf(y[:, 5]).all() and (np.delete(y, 5, 1) == 144).all()


def test_half_precision_is_rounded_once():
    x, weight = (jnp.bfloat16(random_normal(*shape)) for shape in ((1, 2, 9, 9), (2, 1, 7, 7)))
    expected = jax.lax.conv_general_dilated(
        np.float32(x), np.float32(weight), (1, 1), "VALID", feature_group_count=2
    )
    np.testing.assert_allclose(np.float32(F.conv2d(x, weight, group=2)), expected, rtol=2**-8)


def test_images_stay_channels_last_between_layers():
    def apply_network(x, weight, gain, conv):
        y = F.relu(F.add(conv(x, weight), gain))
        halves = F.chunk(F.mul(y, y), 2, 1)
        return F.concat([F.sub(1, halves[1]), F.sigmoid(halves[0])], -3)

    def apply_reference(x, weight, gain):
        y = jax.nn.relu(jax.lax.conv(x, weight, (1, 1), "VALID") + gain) ** 2
        return jnp.concatenate([1 - y[:, 3:], jax.nn.sigmoid(y[:, :3])], 1)

    arrays = random_normal(2, 3, 4, 5), random_normal(6, 3, 1, 1), random_normal(6, 1, 1)
    apply_jaxms = functools.partial(apply_network, conv=F.conv2d)
    actual, expected = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: jnp.sin(f(*a)[:, 1:]).sum(), (0, 1, 2)))(*arrays)
        for f in (apply_jaxms, apply_reference)
    )
    for pair in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)
    lines = jax.jit(apply_jaxms).lower(*arrays).as_text().splitlines()
    assert ["dim = 3" in line for line in lines if "stablehlo.concatenate" in line] == [True]


def test_batch_norm_follows_the_layout_of_its_input():
    x, weight, gain, dy = (
        random_normal(2, 3, 4, 5),
        random_normal(6, 3, 1, 1),
        random_normal(6),
        random_normal(2, 6, 4, 5),
    )

    def apply_batch_norm(x):
        return F.batch_norm(x, gain, gain, gain, gain, True)[0]

    def apply_reference(x):
        y, g = jax.lax.conv(x, weight, (1, 1), "VALID"), gain[None, :, None, None]
        return jax.nn.standardize(y, (0, 2, 3), epsilon=1e-5, algorithm="stable") * g + g

    def compute_with_reference(f):
        return jax.jit(lambda x: (f(x), jax.vjp(f, x)[1](dy)[0]))(x)

    for pair in zip(
        compute_with_reference(lambda x: apply_batch_norm(F.conv2d(x, weight))),
        compute_with_reference(apply_reference),
        strict=True,
    ):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)
    assert "transpose" not in jax.jit(apply_batch_norm).lower(dy).as_text()


@pytest.mark.quick_compilation
@pytest.mark.parametrize("name", ["flatten_depth", "remove_dilation", "split_filter"])
@few_examples
@given(data=st.data())
def test_rewritten_convolution_matches_the_reference(name, data):
    rank, max_size, max_stride, max_dilation, max_group = {
        "flatten_depth": (3, 3, 2, 2, 2),
        "remove_dilation": (2, 3, 1, 4, 2),
        "split_filter": (2, 11, 1, 1, 1),
    }[name]
    kernel, stride, dilation, extra_sizes = (
        data.draw(st.tuples(*[st.integers(1, limit)] * rank))
        for limit in (max_size, max_stride, max_dilation, 6)
    )
    image = tuple((k - 1) * d + n for k, d, n in zip(kernel, dilation, extra_sizes, strict=True))
    padding = data.draw(st.tuples(*[st.integers(0, 5)] * 2 * rank))
    geometry, group = (
        make_window(image, kernel, stride, padding, dilation),
        data.draw(st.integers(1, max_group)),
    )
    spec = ConvolutionSpec(
        geometry, 2, 2 * group, 3 * group, group, "NCDHW" if rank == 3 else "NCHW"
    )
    x, weight = random_normal(2, *image, 2 * group), random_normal(3 * group, 2, *kernel)
    dy, rewrite = (
        random_normal(2, *geometry.output, 3 * group),
        getattr(convolution_rewrites, name)(spec),
    )
    for function, dispatcher, *operands in [
        (convolution_rewrites.convolve, compute_convolution, x, weight),
        (convolution_rewrites.compute_input_grad, compute_input_grad, dy, weight),
        (convolution_rewrites.compute_filter_grad, compute_filter_grad, dy, np.moveaxis(x, -1, 1)),
    ]:
        rewritten = functools.partial(function, dispatcher.reference, rewrite, spec=spec)
        expected = jax.jit(dispatcher.reference, static_argnums=2)(*operands, spec)
        np.testing.assert_allclose(jax.jit(rewritten)(*operands), expected, rtol=0, atol=1e-4)
