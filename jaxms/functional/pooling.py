"""Pooling of images and volumes, and its backward operations."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._arithmetic import divide, propagate_nan
from jaxms.functional._kernels.cpu import pooling as cpu_pooling
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import pooling as gpu_pooling
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional._window import (
    Padding,
    Window,
    make_window,
    restore_layout,
    slice_taps,
    to_channels_last,
)
from jaxms.functional.adaptive_pooling import select_pooled
from jaxms.typing import IntOrInts

__all__ = [
    "avg_pool2d", "avg_pool2d_grad", "lp_pool2d", "max_pool2d", "max_pool2d_grad",
    "max_pool2d_indices", "patches",
]  # fmt: skip


def _make_pooling_window(x: Array, ceil_mode: bool, *window_arguments: Any) -> Window:
    validation.check_float_dtype(x=x)
    geometry = make_window(x.shape[1:-1], *window_arguments)
    return geometry.pad_for_ceil_mode() if ceil_mode else geometry


def _reduce_windows(
    x: Array, initial_value: float, combine: Callable[..., Any], geometry: Window
) -> Array:
    return lax.reduce_window(
        x,
        np.array(initial_value, x.dtype),
        combine,
        (1, *geometry.kernel, 1),
        (1, *geometry.stride, 1),
        ((0, 0), *geometry.padding, (0, 0)),
        window_dilation=(1, *geometry.dilation, 1),
    )


def _find_first_maxima(x: Array, geometry: Window) -> Array:
    """Return the index in its channel of each window's first maximum or NaN, for [N, C, ...]."""
    flat_indices = jnp.arange(math.prod(x.shape[2:]), dtype=jnp.int32).reshape(1, 1, *x.shape[2:])
    taps = zip(slice_taps(x, geometry), slice_taps(flat_indices, geometry, -1), strict=True)
    maxima, indices = next(taps)
    for values, tap_indices in taps:
        is_larger = ~(values <= maxima) & (maxima == maxima)
        is_better = (tap_indices >= 0) & (is_larger | (indices < 0))
        maxima = jnp.where(is_better, values, maxima)
        indices = jnp.where(is_better, tap_indices, indices)
    return jnp.broadcast_to(jnp.maximum(indices, 0), maxima.shape)


@dispatch(cpu_pooling.compute_max_pool)
def compute_max_pool(x: Array, geometry: Window) -> Array:
    maxima = _reduce_windows(x, -np.inf, lax.max, geometry)
    return propagate_nan(maxima, x, lambda x: _reduce_windows(x, 0, lax.add, geometry))


@dispatch(cpu_pooling.compute_max_pool_grad, gpu_pooling.max_pool_grad)
def compute_max_pool_grad(x: Array, y: Array, dy: Array, geometry: Window) -> Array:
    # XLA's select-and-scatter has no dilation.
    if max(geometry.dilation) > 1 and x.ndim == 4:
        return cpu_pooling.compute_max_pool_grad(x, y, dy, geometry)
    if max(geometry.dilation) > 1:
        volumes, cotangent = restore_layout(x, "NCDHW"), restore_layout(dy, "NCDHW")
        indices = _find_first_maxima(volumes, geometry)
        select = functools.partial(select_pooled, indices=indices, spatial_rank=3)
        return to_channels_last(jax.vjp(select, volumes)[1](cotangent)[0], "NCDHW")
    return jax.vjp(lambda x: _reduce_windows(x, -np.inf, lax.max, geometry), x)[1](dy)[0]


@operation("MaxPoolGrad")
def max_pool2d_grad(
    x: Array,
    y: Array,
    dy: Array,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Array:
    """Compute the gradient of `max_pool2d`. The first maximum of a window receives its cotangent.

    Args:
        x: The input, [N, C, H, W].
        y: The result of `max_pool2d`, [N, C, H_out, W_out].
        dy: The cotangent of `y`.
        kernel_size: As in `max_pool2d`.
        stride: As in `max_pool2d`.
        padding: As in `max_pool2d`.
        dilation: As in `max_pool2d`.
        ceil_mode: As in `max_pool2d`.
        data_format: As in `max_pool2d`.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> x, y = jnp.array([[[[1.0, 3.0, 2.0]]]]), jnp.array([[[[3.0, 3.0]]]])
        >>> F.max_pool2d_grad(x, y, jnp.ones_like(y), kernel_size=(1, 2))
        Array([[[[0., 2., 0.]]]], dtype=float32)
    """
    validation.check_shape(y.shape, dy=dy)
    x, y, dy = (to_channels_last(array, data_format) for array in (x, y, dy))
    geometry = _make_pooling_window(x, ceil_mode, kernel_size, stride, padding, dilation)
    dx = compute_max_pool_grad(x, y, dy, geometry)
    return restore_layout(dx, data_format)


@operation(
    "MaxPool",
    grad=lambda dy, y, x, **window_arguments: max_pool2d_grad(x, y, dy, **window_arguments),
    layout=Layout.IMAGE,
)
def max_pool2d(
    x: Array,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Array:
    """Compute the maximum of each window.

    Args:
        x: Floating-point images, [N, C, H, W].
        kernel_size: The size of the window: one int, or one per spatial axis.
        stride: The step of the window: one int, or one per spatial axis.
        padding: As in `conv2d`, with −inf as the fill value.
        dilation: The spacing of the window's elements: one int, or one per spatial axis.
        ceil_mode: Include a partial last window, if it starts inside the image.
        data_format: "NCHW", "NHWC", or "NCDHW" for three spatial axes.

    Returns:
        An array of shape [N, C, H_out, W_out], with the output sizes of `conv2d`.

    Example:
        >>> F.max_pool2d(jnp.array([[[[1.0, 2.0, 8.0, 3.0], [5.0, 4.0, 7.0, 6.0]]]]), 2, stride=2)
        Array([[[[5., 8.]]]], dtype=float32)
    """
    x = to_channels_last(x, data_format)
    geometry = _make_pooling_window(x, ceil_mode, kernel_size, stride, padding, dilation)
    y = compute_max_pool(x, geometry)
    return restore_layout(y, data_format)


def _count_window_elements(
    geometry: Window, counted_padding: tuple[tuple[int, int], ...]
) -> np.ndarray:
    """Count each window's pixels that are in the image or in `counted_padding`."""
    counts = []
    for i, (before, after) in enumerate(counted_padding):
        starts = np.arange(geometry.output[i]) * geometry.stride[i] - geometry.padding[i][0]
        ends = np.minimum(starts + geometry.kernel[i], geometry.image[i] + after)
        counts.append(ends - np.maximum(starts, -before))
    return functools.reduce(np.multiply.outer, counts)[None, ..., None]


def _make_window_and_divisors(
    x: Array,
    kernel_size: IntOrInts,
    stride: IntOrInts,
    padding: Padding,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> tuple[Window, Array]:
    """Return the window over a channels-last image, and the divisor of each window's sum."""
    floor_geometry = _make_pooling_window(x, False, kernel_size, stride, padding)
    geometry = floor_geometry.pad_for_ceil_mode() if ceil_mode else floor_geometry
    counted_padding = (
        floor_geometry.padding
        if count_include_pad and padding != "same"
        else ((0, 0),) * (x.ndim - 2)
    )
    divisors = divisor_override or _count_window_elements(geometry, counted_padding)
    return geometry, jnp.asarray(divisors, to_accumulation_dtype(x).dtype)


@dispatch(cpu_pooling.compute_sum_pool)
def compute_sum_pool(x: Array, geometry: Window) -> Array:
    return _reduce_windows(x, 0, lax.add, geometry)


@dispatch(cpu_pooling.compute_sum_pool_grad)
def compute_sum_pool_grad(dy: Array, geometry: Window) -> Array:
    x = jnp.zeros_like(dy, shape=(len(dy), *geometry.image, dy.shape[-1]))
    return jax.linear_transpose(lambda x: compute_sum_pool.reference(x, geometry), x)(dy)[0]


@operation("AvgPoolGrad")
def avg_pool2d_grad(
    x: Array,
    dy: Array,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    data_format: str = "NCHW",
) -> Array:
    """Compute the gradient of `avg_pool2d`.

    Args:
        x: The input, [N, C, H, W]. Only its shape and dtype are used.
        dy: The cotangent of the result, [N, C, H_out, W_out].
        kernel_size: As in `avg_pool2d`.
        stride: As in `avg_pool2d`.
        padding: As in `avg_pool2d`.
        ceil_mode: As in `avg_pool2d`.
        count_include_pad: As in `avg_pool2d`.
        divisor_override: As in `avg_pool2d`.
        data_format: As in `avg_pool2d`.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.avg_pool2d_grad(jnp.zeros((1, 1, 1, 3)), jnp.ones((1, 1, 1, 2)), kernel_size=(1, 2))
        Array([[[[0.5, 1. , 0.5]]]], dtype=float32)
    """
    x, dy = to_channels_last(x, data_format), to_channels_last(dy, data_format)
    window_arguments = (
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
    )
    geometry, divisors = _make_window_and_divisors(x, *window_arguments)
    validation.check_shape(
        (len(x), *geometry.output, x.shape[-1]), **{"dy, with its channels last,": dy}
    )
    dx = compute_sum_pool_grad(divide(to_accumulation_dtype(dy), divisors), geometry)
    return restore_layout(dx.astype(x.dtype), data_format)


@operation(
    "AvgPool",
    grad=lambda dy, y, x, **window_arguments: avg_pool2d_grad(x, dy, **window_arguments),
    layout=Layout.IMAGE,
)
def avg_pool2d(
    x: Array,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    data_format: str = "NCHW",
) -> Array:
    """Compute the mean of each window.

    Args:
        x: Floating-point images, [N, C, H, W].
        kernel_size: The size of the window: one int, or one per spatial axis.
        stride: The step of the window: one int, or one per spatial axis.
        padding: As in `conv2d`.
        ceil_mode: Include a partial last window, if it starts inside the image.
        count_include_pad: Count explicit padding in the divisor. That of "same" is never counted.
        divisor_override: A divisor to use instead of the element count.
        data_format: "NCHW", "NHWC", or "NCDHW" for three spatial axes.

    Returns:
        An array of shape [N, C, H_out, W_out], with the output sizes of `conv2d`.

    Example:
        >>> F.avg_pool2d(jnp.array([[[[1.0, 2.0, 8.0, 3.0], [5.0, 4.0, 7.0, 6.0]]]]), 2, stride=2)
        Array([[[[3., 6.]]]], dtype=float32)
    """
    x = to_channels_last(x, data_format)
    window_arguments = (
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
    )
    geometry, divisors = _make_window_and_divisors(x, *window_arguments)
    sums = compute_sum_pool(to_accumulation_dtype(x), geometry)
    return restore_layout(divide(sums, divisors).astype(x.dtype), data_format)


@operation("ExtractImagePatches")
def patches(
    x: Array,
    kernel_size: IntOrInts,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    fill: float = 0,
) -> Array:
    """Extract the pixels of each window.

    Args:
        x: The images, [N, C, H, W], or volumes with a third spatial axis.
        kernel_size: The size (kH, kW) of the window, or one int.
        stride: The step of the window: one int, or one per spatial axis.
        padding: As in `conv2d`.
        dilation: The spacing of the window's elements: one int, or one per spatial axis.
        fill: The value of the padding.

    Returns:
        An array of shape [N, kH·kW, C, H_out, W_out], with each window in row-major order.

    Example:
        >>> F.patches(jnp.array([[[[1, 2, 3, 4]]]]), (1, 2)).tolist()
        [[[[[1, 2, 3]]], [[[2, 3, 4]]]]]
    """
    validation.check_min_rank(3, x=x)
    geometry = make_window(x.shape[2:], kernel_size, stride, padding, dilation)
    return jnp.stack(slice_taps(x, geometry, fill), 1)


@operation("MaxPoolWithArgmax")
def max_pool2d_indices(
    x: Array,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    ceil_mode: bool = False,
) -> Array:
    """Find the first maximum of each window of `max_pool2d`.

    Args:
        x: The images, [N, C, H, W], or volumes with a third spatial axis.
        kernel_size: As in `max_pool2d`.
        stride: As in `max_pool2d`.
        padding: As in `max_pool2d`.
        dilation: As in `max_pool2d`.
        ceil_mode: As in `max_pool2d`.

    Returns:
        The int32 indices row·W + column, [N, C, H_out, W_out].

    Example:
        >>> x = jnp.array([[[[1.0, 2.0, 8.0, 3.0], [5.0, 4.0, 7.0, 6.0]]]])
        >>> F.max_pool2d_indices(x, 2, stride=2)
        Array([[[[4, 2]]]], dtype=int32)
    """
    validation.check_min_rank(3, x=x)
    geometry = make_window(x.shape[2:], kernel_size, stride, padding, dilation)
    return _find_first_maxima(x, geometry.pad_for_ceil_mode() if ceil_mode else geometry)


@operation("LPPool")
def lp_pool2d(
    x: Array, p: float, kernel_size: Sequence[int], stride: IntOrInts = 1, ceil_mode: bool = False
) -> Array:
    """Compute (Σxᵖ)^(1/p) over each window of [N, C, H, W] images.

    With `ceil_mode`, the sum of a partial window is scaled to the size of a full one.

    Example:
        >>> F.lp_pool2d(jnp.array([[[[3.0, 4.0]]]]), 2, (1, 2))
        Array([[[[5.]]]], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    if p == 0:
        raise ValueError("'norm_type' must not be 0.")
    means = avg_pool2d(to_accumulation_dtype(x) ** p, kernel_size, stride, ceil_mode=ceil_mode)
    # The root has no derivative at 0, where the gradient is defined as 0.
    roots = (jnp.where(means == 0, 1, means) * math.prod(kernel_size)) ** (1 / p)
    return jnp.where(means == 0, 0 if p > 0 else jnp.inf, roots).astype(x.dtype)
