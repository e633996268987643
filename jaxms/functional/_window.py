"""The geometry of a sliding window, shared by convolution and pooling."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.typing import IntOrInts

Padding: TypeAlias = str | int | tuple[int, ...]
"""'valid', 'same', one width, (height, width), or (top, bottom, left, right)."""


@dataclasses.dataclass(frozen=True)
class Window:
    """A window over an image. Each field and property has one item per spatial axis."""

    image: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]

    @property
    def span(self) -> tuple[int, ...]:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def padded(self) -> tuple[int, ...]:
        return tuple(n + sum(pads) for n, pads in zip(self.image, self.padding, strict=True))

    @property
    def output(self) -> tuple[int, ...]:
        sizes = zip(self.padded, self.span, self.stride, strict=True)
        return tuple((n - span) // stride + 1 for n, span, stride in sizes)

    def pad_for_ceil_mode(self) -> "Window":
        """Extend the trailing padding to fit a partial last window, if that starts in the image."""
        padding = []
        for i, (before, after) in enumerate(self.padding):
            extra_width = (self.span[i] - self.padded[i]) % self.stride[i]
            starts_inside = self.output[i] * self.stride[i] < before + self.image[i]
            padding.append((before, after + extra_width * starts_inside))
        return dataclasses.replace(self, padding=tuple(padding))


def _normalize_sizes(name: str, value: IntOrInts, rank: int) -> tuple[int, ...]:
    sizes = tuple(value) if isinstance(value, Sequence) else (value,) * rank
    if len(sizes) != rank or min(sizes) < 1:
        raise ValueError(f"'{name}' must be one or {rank} positive ints, but got {value}.")
    return sizes


def make_window(
    image: Sequence[int],
    kernel: IntOrInts,
    stride: IntOrInts,
    padding: Padding,
    dilation: IntOrInts = 1,
) -> Window:
    """Validate the arguments and resolve the padding. 'same' pads the end more if it is odd."""
    rank = len(image)
    unpadded = Window(
        tuple(image),
        _normalize_sizes("kernel_size", kernel, rank),
        _normalize_sizes("stride", stride, rank),
        _normalize_sizes("dilation", dilation, rank),
        ((0, 0),) * rank,
    )
    if padding == "same":
        sizes = zip(image, unpadded.stride, unpadded.span, strict=True)
        total_widths = [
            max((-(-n // stride_size) - 1) * stride_size + span - n, 0)
            for n, stride_size, span in sizes
        ]
        pads = [(total // 2, total - total // 2) for total in total_widths]
    elif isinstance(padding, str):
        validation.check_one_of(("valid", "same"), padding=padding)
        pads = list(unpadded.padding)
    else:
        widths: Any = tuple(padding) if isinstance(padding, Sequence) else (padding,) * rank
        if len(widths) not in (rank, 2 * rank) or min(widths) < 0:
            raise ValueError(
                f"'padding' must be 1, {rank} or {2 * rank} non-negative ints, but got {padding}."
            )
        edge_widths = [widths[i * len(widths) // (2 * rank)] for i in range(2 * rank)]
        pads = list(zip(edge_widths[::2], edge_widths[1::2], strict=True))
    window = dataclasses.replace(unpadded, padding=tuple(pads))
    if min(window.output) < 1:
        raise ValueError(
            f"the window size {window.span} exceeds the padded input size {window.padded}."
        )
    return window


def slice_taps(x: Array, geometry: Window, fill: float = 0) -> list[Array]:
    """For each offset in the window, in row-major order, return that element of all windows.

    `x` is [N, C, *spatial], and its padding has the value `fill`.
    """
    padded = jnp.pad(x, ((0, 0), (0, 0), *geometry.padding), constant_values=fill)
    extents = [(n - 1) * s + 1 for n, s in zip(geometry.output, geometry.stride, strict=True)]
    offsets = (range(0, n, d) for n, d in zip(geometry.span, geometry.dilation, strict=True))
    return [
        lax.slice(
            padded,
            (0, 0, *start),
            (*x.shape[:2], *map(sum, zip(start, extents, strict=True))),
            (1, 1, *geometry.stride),
        )
        for start in itertools.product(*offsets)
    ]


def to_channels_last(x: Array, data_format: str) -> Array:
    """Transpose to NHWC or NDHWC. XLA cancels this against a preceding `restore_layout`."""
    validation.check_one_of(("NCHW", "NHWC", "NCDHW"), data_format=data_format)
    validation.check_rank(len(data_format), x=x)
    return x if data_format == "NHWC" else lax.transpose(x, (0, *range(2, x.ndim), 1))


def restore_layout(x: Array, data_format: str) -> Array:
    return x if data_format == "NHWC" else lax.transpose(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))
