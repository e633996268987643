"""The CPU's convolution kernels with their predicates, in order of preference."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxms.functional._kernels.convolution_spec import (
    ConvolutionSpec,
    transpose_for_filter,
    transpose_for_input,
)
from jaxms.functional._kernels.cpu import convolution, convolution_rewrites, winograd
from jaxms.functional._kernels.dispatch import Dispatcher, IfFinite, Kernel
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional._window import to_channels_last

_MAX_BANDED_CHANNELS = 8
_MAX_RUN_LENGTH = 32
# Each pixel of an unrolled window adds to the compiled program.
_MAX_UNROLLED_WINDOW = 81
_MAX_MATMUL_COUNT = 25
# Winograd's transforms cost more than they save with fewer channels or tiles than these.
_MIN_WINOGRAD_CHANNELS = 12
_MIN_WINOGRAD_GROUP_CHANNELS = 4
_MIN_WINOGRAD_TILES = 16
# From this channel count on, the transforms cost little relative to the matrix products.
_LARGE_CHANNEL_COUNT = 256


def _count_taps(spec: ConvolutionSpec) -> int:
    return math.prod(spec.geometry.kernel)


def _is_depthwise(spec: ConvolutionSpec) -> bool:
    is_unrolled = _count_taps(spec) <= _MAX_UNROLLED_WINDOW
    return 1 < spec.group == spec.channels == spec.filters and is_unrolled


def _is_foldable_depthwise(spec: ConvolutionSpec) -> bool:
    return _is_depthwise(spec) and (1, 1) in (spec.geometry.stride, spec.geometry.dilation)


def _is_pointwise(spec: ConvolutionSpec) -> bool:
    return spec.group == _count_taps(spec) == 1


def _supports_banded(spec: ConvolutionSpec) -> bool:
    # With an image smaller than the filter, XLA exchanges them and is five to ten times slower.
    is_small = math.prod(spec.geometry.image) < _count_taps(spec)
    return (
        spec.group == 1
        and (spec.channels <= _MAX_BANDED_CHANNELS or is_small)
        and math.prod(spec.geometry.span) <= _MAX_UNROLLED_WINDOW
    )


def _supports_winograd(spec: ConvolutionSpec) -> bool:
    geometry, channel_count = spec.geometry, min(spec.channels, spec.filters) // spec.group
    tile_count = math.prod(winograd.count_tiles(geometry))
    max_overhead = 3 if channel_count >= _LARGE_CHANNEL_COUNT else 2
    return (
        channel_count
        >= (_MIN_WINOGRAD_GROUP_CHANNELS if spec.group > 1 else _MIN_WINOGRAD_CHANNELS)
        and geometry.kernel in [(size, size) for size in winograd.INTERPOLATION_POINTS]
        and geometry.stride == geometry.dilation == (1, 1)
        and spec.batch * spec.group * tile_count >= _MIN_WINOGRAD_TILES
        # Tiles that extend past the edge compute outputs that are discarded.
        and max_overhead * math.prod(geometry.output) > tile_count * winograd.TILE_SIZE**2
    )


def _is_strided(spec: ConvolutionSpec) -> bool:
    is_unrolled = _count_taps(spec) <= _MAX_UNROLLED_WINDOW
    return spec.geometry.stride != spec.geometry.dilation == (1, 1) and is_unrolled


def _has_few_taps(spec: ConvolutionSpec) -> bool:
    # With groups, XLA's filter gradient is about fifty times slower.
    return _count_taps(spec) <= (_MAX_MATMUL_COUNT if spec.group == 1 else _MAX_UNROLLED_WINDOW)


def _choose_run_length(spec: ConvolutionSpec) -> int:
    """Return the run length that minimises the banded kernel's cost, in multiplications."""
    geometry = spec.geometry

    def estimate_cost(length: int) -> float:
        input_width = convolution.get_run_input_width(geometry, length)
        row_count = spec.batch * geometry.output[0] * -(-geometry.output[1] // length)
        lane_count = 16 * -(-length * spec.filters // 16)
        slice_count = -(-input_width // (length * geometry.stride[1]))
        # Copying a value costs about 16, starting a slice 256 and building the band 64 a value.
        per_input = row_count * (lane_count + 16) + 64 * lane_count
        return input_width * spec.channels * per_input + 256 * row_count * slice_count

    return min(range(1, min(geometry.output[1], _MAX_RUN_LENGTH) + 1), key=estimate_cost)


def _convolve_banded(x: Array, kernel: Array, spec: ConvolutionSpec) -> Array:
    return convolution.convolve_banded(x, kernel, spec.geometry, _choose_run_length(spec))


def _require_finite(function: Callable[..., Array]) -> Callable[..., Array | IfFinite]:
    """A band multiplies pixels outside the window by zero, which is wrong for an infinity."""

    def call_if_finite(a: Array, b: Array, spec: ConvolutionSpec) -> Array | IfFinite:
        if _choose_run_length(spec) == spec.geometry.span[1] == 1:
            return function(a, b, spec)
        return IfFinite(a.sum() + b.sum(), functools.partial(function, a, b, spec))

    return call_if_finite


def _pass_geometry(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b, spec: function(a, b, spec.geometry)


def _pass_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b, spec: function(a, b, spec.geometry, spec.group)


def _make_kernel(
    predicate: Callable[[ConvolutionSpec], bool],
    function: Callable[..., Array | IfFinite],
    is_filter_grad: bool = False,
) -> Kernel:
    """Adapt a function of NHWC images and HWIO filters. Its partial sums are at least float32."""

    def is_applicable(a: Array, b: Array, spec: ConvolutionSpec) -> bool:
        size = spec.batch * spec.channels * spec.filters * math.prod(spec.geometry.image)
        return len(spec.geometry.image) == 2 and size > 0 and predicate(spec)

    def run_kernel(a: Array, b: Array, spec: ConvolutionSpec) -> Array | IfFinite:
        b = to_channels_last(b, spec.data_format) if is_filter_grad else spec.to_hwio(b)
        result = function(to_accumulation_dtype(a), to_accumulation_dtype(b), spec)
        if isinstance(result, IfFinite):
            witness, compute = result
            return IfFinite(witness, lambda: compute().astype(a.dtype))
        return (jnp.moveaxis(result, -1, 0) if is_filter_grad else result).astype(a.dtype)

    return Kernel(run_kernel, "cpu", is_applicable)


def _select_rewrite(spec: ConvolutionSpec) -> convolution_rewrites.Rewrite | None:
    geometry = spec.geometry
    if len(geometry.image) == 3:
        return convolution_rewrites.flatten_depth(spec)
    if geometry.stride != (1, 1):
        return None
    if geometry.dilation != (1, 1):
        rewrite = convolution_rewrites.remove_dilation(spec)
    elif spec.group == 1 and min(geometry.kernel) > convolution_rewrites.BLOCK_SIZE:
        rewrite = convolution_rewrites.split_filter(spec)
    else:
        return None
    return rewrite if _supports_winograd(rewrite.spec) and not _supports_banded(spec) else None


def add_rewriting_kernel(
    dispatcher: Dispatcher[..., Array], function: Callable[..., Array]
) -> None:
    """Prepend a function of `convolution_rewrites`, which calls `dispatcher` in turn."""

    def is_applicable(a: Array, b: Array, spec: ConvolutionSpec) -> bool:
        return a.size * b.size > 0 and _select_rewrite(spec) is not None

    def run_kernel(a: Array, b: Array, spec: ConvolutionSpec) -> Array:
        operands = map(to_accumulation_dtype, (a, b))
        result = function(dispatcher, _select_rewrite(spec), *operands, spec)
        return result.astype(a.dtype)

    dispatcher.kernels = (Kernel(run_kernel, "cpu", is_applicable), *dispatcher.kernels)


FORWARD = (
    _make_kernel(_is_depthwise, _pass_geometry(convolution.convolve_depthwise)),
    _make_kernel(_is_pointwise, _pass_geometry(convolution.convolve_pointwise)),
    _make_kernel(_supports_banded, _require_finite(_convolve_banded)),
    _make_kernel(_supports_winograd, _pass_groups(winograd.convolve)),
)
INPUT_GRAD = (
    _make_kernel(_is_foldable_depthwise, _pass_geometry(convolution.compute_depthwise_input_grad)),
    _make_kernel(_is_pointwise, _pass_geometry(convolution.compute_input_grad_by_folding)),
    _make_kernel(
        _supports_banded, _require_finite(functools.partial(transpose_for_input, _convolve_banded))
    ),
    _make_kernel(_supports_winograd, _pass_groups(winograd.compute_input_grad)),
    _make_kernel(_is_strided, _pass_groups(convolution.compute_input_grad_by_folding)),
)
FILTER_GRAD = tuple(
    _make_kernel(predicate, function, is_filter_grad=True)
    for predicate, function in (
        (_is_depthwise, _pass_geometry(convolution.compute_depthwise_filter_grad)),
        (_is_pointwise, _pass_geometry(convolution.compute_filter_grad_by_taps)),
        (_supports_banded, functools.partial(transpose_for_filter, _convolve_banded)),
        (_supports_winograd, _pass_groups(winograd.compute_filter_grad)),
        (_has_few_taps, _pass_groups(convolution.compute_filter_grad_by_taps)),
    )
)
