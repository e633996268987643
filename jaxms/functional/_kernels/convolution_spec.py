"""The static description of a convolution, which its kernels and their predicates share."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxms.functional._window import Window, to_channels_last


@dataclasses.dataclass(frozen=True)
class ConvolutionSpec:
    """Sizes and layout. Kernels get x, dy and the weight in the caller's `data_format`, except for
    their first operand, which is channels-last, as is their result."""

    geometry: Window
    batch: int
    channels: int
    filters: int
    group: int
    data_format: str

    def to_hwio(self, weight: Array) -> Array:
        """Call this inside a kernel, after any branch, where XLA can cancel the transposition."""
        return jnp.moveaxis(to_channels_last(weight, self.data_format), 0, -1)


Convolve = Callable[[Array, Array, ConvolutionSpec], Array]
"""A convolution of channels-last images by an HWIO filter."""


def transpose_for_input(
    convolve: Convolve, dy: Array, kernel: Array, spec: ConvolutionSpec
) -> Array:
    """The input gradient that JAX derives from `convolve`."""
    x = jnp.zeros_like(dy, shape=(len(dy), *spec.geometry.image, spec.channels))
    return jax.linear_transpose(lambda x: convolve(x, kernel, spec), x)(dy)[0]


def transpose_for_filter(convolve: Convolve, dy: Array, x: Array, spec: ConvolutionSpec) -> Array:
    """The HWIO filter gradient that JAX derives from `convolve`."""
    shape = (*spec.geometry.kernel, spec.channels // spec.group, spec.filters)
    kernel = jnp.zeros_like(dy, shape=shape)
    return jax.linear_transpose(lambda kernel: convolve(x, kernel, spec), kernel)(dy)[0]
