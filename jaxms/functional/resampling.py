"""Resizing images."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._broadcasting import expand_vector
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.reductions import reduce_mean

__all__ = ["adaptive_avg_pool", "resize"]

_CUBIC_COEFFICIENT = -0.75


def _evaluate_cubic_kernel(distance: np.ndarray) -> np.ndarray:
    """Evaluate Keys's cubic convolution kernel, for distances up to 2."""
    d = np.abs(distance)
    return np.where(
        d <= 1,
        ((_CUBIC_COEFFICIENT + 2) * d - _CUBIC_COEFFICIENT - 3) * d * d + 1,
        _CUBIC_COEFFICIENT * (d - 1) * (d - 2) ** 2,
    )


def compute_interpolation_taps(
    input_size: int,
    output_size: int,
    mode: str,
    align_corners: bool,
    half_pixel_centers: bool,
    scale_factor: float | None = None,
) -> list[tuple[Any, Any]]:
    """Return the filter taps that resize one axis.

    Each tap is a pair of source indices and weights, both [output_size]. The weights of "nearest"
    are None.
    """
    output_indices = np.arange(output_size, dtype=np.float32)
    ratio = input_size / output_size if scale_factor is None else 1 / scale_factor
    scale = np.float32(
        (input_size - 1) / (output_size - 1) if align_corners and output_size > 1 else ratio
    )
    if mode == "nearest":
        taps: list[Any] = [
            ((output_indices + 0.5 * half_pixel_centers) * scale + 0.5 * align_corners, None)
        ]
    else:
        source = (
            (output_indices + 0.5) * scale - 0.5 if half_pixel_centers else output_indices * scale
        )
        compute_weights: Callable[[Any], Any] = (
            _evaluate_cubic_kernel if mode == "cubic" else lambda d: 1 - np.abs(d)
        )
        source_indices = (
            np.floor(source) + offset for offset in ((-1, 0, 1, 2) if mode == "cubic" else (0, 1))
        )
        taps = [(indices, compute_weights(source - indices)) for indices in source_indices]
    return [(indices.astype(np.int32).clip(0, input_size - 1), weight) for indices, weight in taps]


def _resize_first_axis(
    x: Array,
    size: int,
    mode: str,
    align_corners: bool,
    half_pixel_centers: bool,
    scale_factor: float | None,
) -> Array:
    terms = []
    for indices, weight in compute_interpolation_taps(
        len(x), size, mode, align_corners, half_pixel_centers, scale_factor
    ):
        term = jnp.take(x, indices, 0, mode="clip")
        terms.append(
            term if weight is None else term * expand_vector(weight.astype(x.dtype), x.ndim, 0)
        )
    return functools.reduce(jnp.add, terms)


@operation("Resize", layout=Layout.IMAGE)
def resize(
    x: Array,
    size: Sequence[int],
    mode: str = "nearest",
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    scale_factors: Sequence[float] | None = None,
) -> Array:
    """Resize the spatial axes by interpolation, without antialiasing.

    Output index i reads the input at i·scale, where scale = input size/output size.

    Args:
        x: The input, [N, C, *spatial], with any number of spatial axes.
        size: The output size of each spatial axis.
        mode: "nearest", "linear" or "cubic" (Keys, 1981, with a = −0.75).
        align_corners: Align the centres of the first and last pixels of input and output.
        half_pixel_centers: Read at (i + 0.5)·scale − 0.5. It excludes `align_corners`.
        scale_factors: For each spatial axis, the value of 1/scale to use instead. As in MindSpore,
            it does not apply to an axis that keeps its size, or that "nearest" doubles.

    Returns:
        An array of shape [N, C, *size], in the dtype of `x`.

    Example:
        >>> F.resize(jnp.array([[[0.0, 6.0]]]), (4,), "linear", align_corners=True)
        Array([[[0., 2., 4., 6.]]], dtype=float32)
    """
    validation.check_one_of(("nearest", "linear", "cubic"), mode=mode)
    validation.check_rank(len(size) + 2, x=x)
    if min(*size, *x.shape[2:]) < 1:
        raise ValueError(
            f"'size' and the input's spatial sizes must be positive, but got {size} and {x.shape}."
        )
    if align_corners and half_pixel_centers:
        raise ValueError("'align_corners' and 'half_pixel_centers' cannot both be true.")
    if mode != "nearest":
        validation.check_float_dtype(x=x)
    y = jnp.moveaxis(x if mode == "nearest" else to_accumulation_dtype(x), 1, -1)
    for axis, length in enumerate(size, 1):
        scale_factor = scale_factors[axis - 1] if scale_factors else None
        size_ratio = length / y.shape[axis]
        if size_ratio in (1, scale_factor) or (size_ratio == 2 and mode == "nearest"):
            scale_factor = None
        if mode == "nearest" and size_ratio.is_integer() and not (align_corners or scale_factor):
            y = jnp.repeat(y, length // y.shape[axis], axis)
        else:
            # XLA gathers quickly only along the first axis.
            arguments = (length, mode, align_corners, half_pixel_centers, scale_factor)
            y = jnp.moveaxis(_resize_first_axis(jnp.moveaxis(y, axis, 0), *arguments), 0, axis)
    return jnp.moveaxis(y.astype(x.dtype), -1, 1)


@operation("AdaptiveAvgPool")
def adaptive_avg_pool(x: Array, output_size: Sequence[int | None]) -> Array:
    """Average the trailing axes over bins, to a given output size.

    Bin i of an axis of size n, reduced to size m, covers [⌊i·n/m⌋, ⌈(i + 1)·n/m⌉).

    Args:
        x: A floating-point input, [..., *spatial], with at least one leading axis.
        output_size: The output size of each trailing axis. None keeps the input's size.

    Returns:
        An array of shape [..., *output_size].

    Example:
        >>> F.adaptive_avg_pool(jnp.array([[1.0, 2.0, 6.0]]), (2,))
        Array([[1.5, 4. ]], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_min_rank(len(output_size) + 1, x=x)
    if any(size is not None and size < 1 for size in output_size):
        raise ValueError(f"'output_size' must be positive, but got {output_size}.")
    y = to_accumulation_dtype(x)
    for axis, size in enumerate(output_size, x.ndim - len(output_size)):
        input_size = x.shape[axis]
        if size is not None and input_size % size == 0:
            y = y.reshape(*y.shape[:axis], size, input_size // size, *y.shape[axis + 1 :])
            y = reduce_mean(y, axis + 1)
        elif size is not None:
            bins = ((i * input_size // size, -(-(i + 1) * input_size // size)) for i in range(size))
            slices = (lax.slice_in_dim(y, *bounds, axis=axis) for bounds in bins)
            y = jnp.stack([reduce_mean(values, axis) for values in slices], axis)
    return y.astype(x.dtype)
