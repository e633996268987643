"""Convolution of images and volumes, and its backward operations."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels.convolution_spec import (
    ConvolutionSpec,
    transpose_for_filter,
    transpose_for_input,
)
from jaxms.functional._kernels.cpu import convolution_kernels as cpu_kernels
from jaxms.functional._kernels.cpu import convolution_rewrites as rewrites
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import convolution as gpu_kernels
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._window import Padding, make_window, restore_layout, to_channels_last
from jaxms.typing import IntOrInts

__all__ = ["conv2d", "conv2d_filter_grad", "conv2d_input_grad"]


def _convolve(x: Array, kernel: Array, spec: ConvolutionSpec) -> Array:
    geometry, padding = spec.geometry, spec.geometry.padding
    if (2, 2, 1) in zip(geometry.kernel, geometry.stride, (low for low, _ in padding), strict=True):
        # XLA mistakes this input gradient for a grouped product, and aborts on small images.
        x, padding = jnp.pad(x, ((0, 0), *padding, (0, 0))), ((0, 0),) * len(padding)
    return lax.conv_general_dilated(
        x,
        kernel,
        geometry.stride,
        padding,
        rhs_dilation=geometry.dilation,
        dimension_numbers=("NHWC", "HWIO", "NHWC") if x.ndim == 4 else ("NDHWC", "DHWIO", "NDHWC"),
        feature_group_count=spec.group,
    )


@dispatch(*cpu_kernels.FORWARD, gpu_kernels.convolve)
def compute_convolution(x: Array, weight: Array, spec: ConvolutionSpec) -> Array:
    return _convolve(x, spec.to_hwio(weight), spec)


@dispatch(*cpu_kernels.INPUT_GRAD)
def compute_input_grad(dy: Array, weight: Array, spec: ConvolutionSpec) -> Array:
    return transpose_for_input(_convolve, dy, spec.to_hwio(weight), spec)


@dispatch(*cpu_kernels.FILTER_GRAD, gpu_kernels.compute_filter_grad)
def compute_filter_grad(dy: Array, x: Array, spec: ConvolutionSpec) -> Array:
    hwio = transpose_for_filter(_convolve, dy, to_channels_last(x, spec.data_format), spec)
    return jnp.moveaxis(hwio, -1, 0)


cpu_kernels.add_rewriting_kernel(compute_convolution, rewrites.convolve)
cpu_kernels.add_rewriting_kernel(compute_input_grad, rewrites.compute_input_grad)
cpu_kernels.add_rewriting_kernel(compute_filter_grad, rewrites.compute_filter_grad)


def _make_spec(
    x: Array,
    weight: Array,
    stride: IntOrInts,
    padding: Padding,
    dilation: IntOrInts,
    group: int,
    data_format: str,
) -> ConvolutionSpec:
    validation.check_float_dtype(x=x)
    validation.check_same_dtype(x=x, weight=weight)
    validation.check_rank(len(data_format), x=x, weight=weight)
    nhwc_axes = range(4) if data_format == "NHWC" else (0, *range(2, x.ndim), 1)
    batch, *image, channels = (x.shape[i] for i in nhwc_axes)
    filters, *kernel_size, group_channels = (weight.shape[i] for i in nhwc_axes)
    if channels != group_channels * group:
        raise ValueError(
            f"a weight of shape {weight.shape} in {group} group(s) takes "
            f"{group_channels * group} channels, but the input has {channels}: its shape is "
            f"{x.shape}, read as {data_format}."
        )
    if filters % group:
        raise ValueError(f"the {filters} filters are not divisible into {group} groups.")
    geometry = make_window(image, tuple(kernel_size), stride, padding, dilation)
    return ConvolutionSpec(geometry, batch, channels, filters, group, data_format)


def _prepare_cotangent(dy: Array, spec: ConvolutionSpec) -> Array:
    dy = to_channels_last(dy, spec.data_format)
    shape = (spec.batch, *spec.geometry.output, spec.filters)
    validation.check_shape(shape, **{"dy, with its channels last,": dy})
    return dy


@operation("Conv2DBackpropInput", is_matmul=True, layout=Layout.IMAGE)
def conv2d_input_grad(
    dy: Array,
    weight: Array,
    input_shape: Sequence[int],
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """Compute the gradient of `conv2d` for its input, which is a transposed convolution.

    Args:
        dy: The cotangent of the result, [N, C_out, H_out, W_out].
        weight: The filters, [C_out, C_in/group, kH, kW].
        input_shape: The shape of the input, (N, C_in, H, W).
        stride: As in `conv2d`.
        padding: As in `conv2d`.
        dilation: As in `conv2d`.
        group: As in `conv2d`.
        data_format: The layout of `dy`, `weight` and `input_shape`, as in `conv2d`.

    Returns:
        An array of shape `input_shape`.

    Example:
        >>> dy, weight = jnp.array([[[[1.0, 2.0]]]]), jnp.array([[[[1.0, 10.0]]]])
        >>> F.conv2d_input_grad(dy, weight, (1, 1, 1, 3))
        Array([[[[ 1., 12., 20.]]]], dtype=float32)
    """
    x = jnp.zeros_like(dy, shape=input_shape)
    spec = _make_spec(x, weight, stride, padding, dilation, group, data_format)
    dx = compute_input_grad(_prepare_cotangent(dy, spec), weight, spec)
    return restore_layout(dx, data_format)


@operation("Conv2DBackpropFilter")
def conv2d_filter_grad(
    dy: Array,
    x: Array,
    weight_shape: Sequence[int],
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """Compute the gradient of `conv2d` for its weight.

    Args:
        dy: The cotangent of the result, [N, C_out, H_out, W_out].
        x: The input, [N, C_in, H, W].
        weight_shape: The shape of the weight, (C_out, C_in/group, kH, kW).
        stride: As in `conv2d`.
        padding: As in `conv2d`.
        dilation: As in `conv2d`.
        group: As in `conv2d`.
        data_format: The layout of `dy`, `x` and `weight_shape`, as in `conv2d`.

    Returns:
        An array of shape `weight_shape`.

    Example:
        >>> dy, x = jnp.array([[[[1.0, 10.0]]]]), jnp.array([[[[1.0, 2.0, 3.0]]]])
        >>> F.conv2d_filter_grad(dy, x, (1, 1, 1, 2))
        Array([[[[21., 32.]]]], dtype=float32)
    """
    weight = jnp.zeros_like(dy, shape=weight_shape)
    spec = _make_spec(x, weight, stride, padding, dilation, group, data_format)
    return restore_layout(compute_filter_grad(_prepare_cotangent(dy, spec), x, spec), data_format)


def _conv2d_vjp(
    dy: Array, y: Array, x: Array, weight: Array, **static_arguments: Any
) -> tuple[Array, Array]:
    return (
        conv2d_input_grad(dy, weight, x.shape, **static_arguments),
        conv2d_filter_grad(dy, x, weight.shape, **static_arguments),
    )


@operation("Conv2D", grad=_conv2d_vjp, is_matmul=True, layout=Layout.IMAGE)
def conv2d(
    x: Array,
    weight: Array,
    stride: IntOrInts = 1,
    padding: Padding = "valid",
    dilation: IntOrInts = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """Cross-correlate images with filters.

    Args:
        x: The images, [N, C_in, H, W].
        weight: The filters, [C_out, C_in/group, kH, kW], in the dtype of `x`.
        stride: The step of the window: one int, or one per spatial axis.
        padding: The zero padding: "valid", "same", one width, (height, width), or (top, bottom,
            left, right). "same" gives ⌈H/stride⌉ outputs, with any odd pixel at the end.
        dilation: The spacing of the filter's taps: one int, or one per spatial axis.
        group: The number of channel groups, which are convolved independently.
        data_format: "NCHW"; "NHWC", with the channel axis of `x`, `weight` and the result last; or
            "NCDHW", with three spatial axes.

    Returns:
        An array of shape [N, C_out, H_out, W_out], where
        H_out = ⌊(H + top + bottom − dilation·(kH − 1) − 1)/stride⌋ + 1.

    Example:
        >>> F.conv2d(jnp.array([[[[1.0, 2.0, 3.0]]]]), jnp.array([[[[1.0, 10.0]]]]))
        Array([[[[21., 32.]]]], dtype=float32)
    """
    spec = _make_spec(x, weight, stride, padding, dilation, group, data_format)
    y = compute_convolution(to_channels_last(x, data_format), weight, spec)
    return restore_layout(y, data_format)
