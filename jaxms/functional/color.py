"""Colour spaces of channels-last images. Hue and saturation are in [0, 1]."""

import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = ["adjust_hsv", "hsv_to_rgb", "rgb_to_hsv"]


def _split_channels(images: Array) -> tuple[Array, ...]:
    validation.check_float_dtype(images=images)
    validation.check_shape((*images.shape[:-1], 3), images=images)
    return jnp.unstack(to_accumulation_dtype(images), axis=-1)


@operation("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    """Convert [..., 3] from red, green and blue to hue, saturation and value.

    Example:
        >>> F.rgb_to_hsv(jnp.array([0.4, 0.8, 0.8]))
        Array([0.5, 0.5, 0.8], dtype=float32)
    """
    red, green, blue = _split_channels(images)
    value = jnp.maximum(jnp.maximum(red, green), blue)
    chroma = value - jnp.minimum(jnp.minimum(red, green), blue)
    sextants = jnp.select(
        [value == red, value == green],
        [green - blue, blue - red + 2 * chroma],
        red - green + 4 * chroma,
    ) / jnp.where(chroma == 0, 1, chroma)
    saturation = jnp.where(value > 0, chroma, 0) / jnp.where(value > 0, value, 1)
    return jnp.stack([sextants / 6 % 1, saturation, value], -1).astype(images.dtype)


@operation("HSVToRGB")
def hsv_to_rgb(images: Array) -> Array:
    """Convert [..., 3] from hue, saturation and value to red, green and blue.

    Example:
        >>> F.hsv_to_rgb(jnp.array([0.5, 0.5, 0.8]))
        Array([0.4, 0.8, 0.8], dtype=float32)
    """
    hue, saturation, value = (channel[..., None] for channel in _split_channels(images))
    sextants = (6 * hue + jnp.array([5, 3, 1], hue.dtype)) % 6
    fractions = jnp.minimum(sextants, 4 - sextants).clip(0, 1)
    return (value * (1 - saturation * fractions)).astype(images.dtype)


@operation("AdjustHue")
def adjust_hsv(images: Array, hue_shift: Operand = 0.0, saturation_factor: Operand = 1.0) -> Array:
    """Shift the hue and scale the saturation of RGB images, [..., 3].

    Example:
        >>> F.adjust_hsv(jnp.array([1.0, 0.0, 0.0]), hue_shift=0.5, saturation_factor=0.5)
        Array([0.5, 1. , 1. ], dtype=float32)
    """
    validation.check_float_dtype(images=images)
    hue, saturation, value = _split_channels(rgb_to_hsv(to_accumulation_dtype(images)))
    channels = [hue + hue_shift, (saturation * saturation_factor).clip(0, 1), value]
    return hsv_to_rgb(jnp.stack(channels, -1)).astype(images.dtype)
