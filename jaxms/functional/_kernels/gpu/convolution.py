"""Strided convolutions of few channels, such as a network's first, by space-to-depth.

Tensor cores read channels in multiples of 8, so three channels leave most of their work unused.
Each cell of one stride becomes a pixel with more channels, and the stride becomes 1.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.convolution_spec import ConvolutionSpec, transpose_for_filter
from jaxms.functional._kernels.gpu import device
from jaxms.functional._window import to_channels_last

_MAX_CHANNELS = 4


def _is_thin_and_strided(a: Array, b: Array, spec: ConvolutionSpec) -> bool:
    geometry = spec.geometry
    return (
        device.is_half_precision(a)
        and a.size > 0
        and spec.group == 1
        and 0 < spec.channels <= _MAX_CHANNELS
        and geometry.dilation == (1, 1)
        and all(1 < s <= size for s, size in zip(geometry.stride, geometry.kernel, strict=True))
    )


def _move_cells_to_channels(
    x: Array, offsets: list[int], cell_counts: list[int], stride: tuple[int, ...]
) -> Array:
    """[N, H, W, C], padded in front by `offsets`, as [N, *cell_counts, a multiple of 8]."""
    spans = zip(offsets, cell_counts, stride, x.shape[1:3], strict=True)
    widths = [(offset, count * step - offset - size, 0) for offset, count, step, size in spans]
    channel_padding = -x.shape[3] % (8 // math.gcd(8, math.prod(stride)))
    x = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), *widths, (0, channel_padding, 0)])
    cells = x.reshape(len(x), cell_counts[0], stride[0], cell_counts[1], stride[1], x.shape[3])
    return lax.collapse(cells.swapaxes(2, 3), 3)


def _convolve_cells(x: Array, kernel: Array, spec: ConvolutionSpec) -> Array:
    geometry, stride = spec.geometry, spec.geometry.stride
    kernel_cells = [-(-size // step) for size, step in zip(geometry.kernel, stride, strict=True)]
    image_cells = [n + k - 1 for n, k in zip(geometry.output, kernel_cells, strict=True)]
    x = _move_cells_to_channels(x, [low for low, _ in geometry.padding], image_cells, stride)
    kernel = _move_cells_to_channels(jnp.moveaxis(kernel, 3, 0), [0, 0], kernel_cells, stride)
    return lax.conv_general_dilated(
        x, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "OHWI", "NHWC")
    )


@dispatch.kernel("cuda", _is_thin_and_strided)
def convolve(x: Array, weight: Array, spec: ConvolutionSpec) -> Array:
    return _convolve_cells(x, spec.to_hwio(weight), spec)


@dispatch.kernel("cuda", _is_thin_and_strided)
def compute_filter_grad(dy: Array, x: Array, spec: ConvolutionSpec) -> Array:
    hwio = transpose_for_filter(_convolve_cells, dy, to_channels_last(x, spec.data_format), spec)
    return jnp.moveaxis(hwio, -1, 0)
