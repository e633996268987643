"""Convolution, pooling, padding and resizing. The batch axis is optional where PyTorch's is."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._adaptive_pooling import OutputSize, compute_adaptive_max_pool
from jaxms.ops._convolution_variants import convolve
from jaxms.ops._pooling import compute_avg_pool, compute_max_pool, compute_max_unpool
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "adaptive_max_pool1d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "conv1d", "conv2d", "conv3d",
    "max_pool2d", "max_unpool2d", "pad", "upsample",
]  # fmt: skip


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    padding: str | IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate sequences with a weight of shape [out, in/groups, k]."""
    return convolve("conv1d", 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    padding: str | IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate images with a weight of shape [out, in/groups, kh, kw]."""
    return convolve("conv2d", 2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntOrInts = 1,
    padding: str | IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate volumes with a weight of shape [out, in/groups, kd, kh, kw]."""
    return convolve("conv3d", 3, input, weight, bias, stride, padding, dilation, groups)


def avg_pool1d(
    input: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the mean of each window of sequences. `stride` defaults to `kernel_size`."""
    options = (ceil_mode, count_include_pad)
    return compute_avg_pool("avg_pool1d", input, 1, (kernel_size, stride, padding), *options)


def avg_pool2d(
    input: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of images. `stride` defaults to `kernel_size`."""
    options = (ceil_mode, count_include_pad, divisor_override)
    return compute_avg_pool("avg_pool2d", input, 2, (kernel_size, stride, padding), *options)


def avg_pool3d(
    input: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of volumes. `stride` defaults to `kernel_size`."""
    options = (ceil_mode, count_include_pad, divisor_override)
    return compute_avg_pool("avg_pool3d", input, 3, (kernel_size, stride, padding), *options)


def max_pool2d(
    input: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the maximum of each window, and int32 indices. `stride` defaults to `kernel_size`."""
    window, index_dtype = (kernel_size, stride, padding), dtypes.int32 if return_indices else None
    return compute_max_pool("max_pool2d", input, 2, window, dilation, ceil_mode, index_dtype)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Write the input at the `indices` that `max_pool2d` returned, into zeros."""
    window = (kernel_size, stride, padding)
    return compute_max_unpool("max_unpool2d", input, indices, 2, window, output_size)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last axis to `output_size`."""
    return compute_adaptive_max_pool(input, output_size, 1, return_indices)


def pad(
    input: Tensor, pad: Sequence[int] | Tensor, mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad by (before, after, ...) from the last axis backward. A negative width crops."""
    validator = ArgumentValidator("pad")
    mode = validator.check_choice("mode", mode, ("constant", "reflect", "replicate", "circular"))
    if value and mode != "constant":
        raise validator.make_error(
            ValueError, "value", "omitted unless 'mode' is 'constant'", value
        )
    return apply_operation(F.pad, input, pad, mode, value)


def upsample(
    input: Tensor,
    size: IntOrInts | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """`interpolate` under another name."""
    return ops.interpolate(input, size, scale_factor, mode, align_corners)
