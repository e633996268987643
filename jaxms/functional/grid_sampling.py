"""Sampling images at fractional coordinates."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional._window import Padding, make_window
from jaxms.typing import IntOrInts

__all__ = ["affine_grid", "crop_and_resize", "deformable_patches", "grid_sample", "roi_align"]


def _sample_image(image: Array, *coordinates: Array, mode: str) -> Array:
    """Sample a zero-padded [C, *spatial] image, as [C, *coordinates[0].shape]."""

    def compute_taps(coordinate: Array, size: int) -> list[tuple[Array, Array]]:
        lower = jnp.floor(coordinate)
        taps = [(lower, 1 - (coordinate - lower)), (lower + 1, coordinate - lower)]
        taps = [(jnp.round(coordinate), jnp.ones_like(coordinate))] if mode == "nearest" else taps
        return [
            (index.clip(0, size - 1).astype(jnp.int32), weight * (index >= 0) * (index < size))
            for index, weight in taps
        ]

    # XLA gathers quickly only along the first axis.
    pixels, terms = lax.collapse(image, 1).T, []
    for taps in itertools.product(*map(compute_taps, coordinates, image.shape[1:])):
        indices, weights = zip(*taps, strict=True)
        flat_indices = jnp.ravel_multi_index(indices, image.shape[1:], mode="clip")
        values = jnp.take(pixels, flat_indices, 0, mode="clip")
        terms.append(values * functools.reduce(jnp.multiply, weights)[..., None])
    return jnp.moveaxis(functools.reduce(jnp.add, terms), -1, 0).astype(image.dtype)


@operation("GridSampler2D")
def grid_sample(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Array:
    """Sample images at normalised coordinates (Jaderberg et al., 2015).

    Args:
        x: The images, [N, C, H, W], or volumes, [N, C, D, H, W].
        grid: The (x, y) coordinates, [N, H_out, W_out, 2], or for volumes (x, y, z),
            [N, D_out, H_out, W_out, 3]. The image spans [−1, 1].
        mode: "bilinear" or "nearest".
        padding_mode: The values outside the image: "zeros", "border" or "reflection".
        align_corners: ±1 are the centres of the corner pixels instead of their outer edges.

    Returns:
        The samples, [N, C, H_out, W_out].

    Example:
        >>> image = jnp.array([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> F.grid_sample(image, jnp.array([[[[0.0, 0.0], [1.0, -1.0]]]]), align_corners=True)
        Array([[[[2.5, 2. ]]]], dtype=float32)
    """
    validation.check_float_dtype(x=x, grid=grid)
    validation.check_rank(5 if x.ndim == 5 else 4, x=x, grid=grid)
    validation.check_shape((len(x), *grid.shape[1:-1], x.ndim - 2), grid=grid)
    validation.check_one_of(("bilinear", "nearest"), mode=mode)
    validation.check_one_of(("zeros", "border", "reflection"), padding_mode=padding_mode)

    def to_pixel_coordinates(normalized: Array, size: int) -> Array:
        if padding_mode == "reflection":
            normalized = 1 - jnp.abs((normalized + 1) % 4 - 2)
        coordinate = (
            to_accumulation_dtype(normalized) * (size - bool(align_corners)) + size - 1
        ) / 2
        return coordinate if padding_mode == "zeros" else coordinate.clip(0, size - 1)

    coordinates = map(to_pixel_coordinates, jnp.unstack(grid, axis=-1)[::-1], x.shape[2:])
    return jax.vmap(functools.partial(_sample_image, mode=mode))(x, *coordinates)


@operation("AffineGrid")
def affine_grid(theta: Array, size: Sequence[int], align_corners: bool = False) -> Array:
    """Compute the grid with which `grid_sample` applies affine transformations.

    Args:
        theta: The matrices that map output coordinates (x, y, 1) to input coordinates, [N, 2, 3];
            for volumes, [N, 3, 4].
        size: The shape (N, C, H, W) of the output images, or (N, C, D, H, W).
        align_corners: ±1 are the centres of the corner pixels instead of their outer edges.

    Returns:
        The (x, y) coordinates, [N, H, W, 2]; for volumes (x, y, z), [N, D, H, W, 3].

    Example:
        >>> identity = jnp.array([[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]])
        >>> F.affine_grid(identity, (1, 1, 1, 2)).tolist()
        [[[[-0.5, 0.0], [0.5, 0.0]]]]
    """
    validation.check_float_dtype(theta=theta)
    if len(size) not in (4, 5) or min(size[2:]) < 1:
        raise ValueError(f"'size' must be 4 or 5 positive ints, but got {size}.")
    validation.check_shape((size[0], len(size) - 2, len(size) - 1), theta=theta)
    axes = (np.linspace(-1, 1, n) * (n > 1 if align_corners else (n - 1) / n) for n in size[2:])
    coordinates = np.meshgrid(*axes, indexing="ij")[::-1]
    points = np.stack(np.broadcast_arrays(*coordinates, 1), -1).astype(theta.dtype)
    return jnp.einsum("...k,nck->n...c", points, theta, precision="highest")


@operation("DeformableOffsets")
def deformable_patches(
    x: Array,
    offsets: Array,
    kernel_size: IntOrInts,
    stride: IntOrInts = 1,
    padding: Padding = 0,
    dilation: IntOrInts = 1,
    group_count: int = 1,
) -> Array:
    """Sample the shifted and scaled taps of a deformable convolution (Zhu et al., 2019).

    Args:
        x: The images, [N, C, H, W].
        offsets: The column shifts, row shifts and factors of the taps of each window, in that
            order, [N, 3·group_count·kH·kW, H_out, W_out].
        kernel_size: The size (kH, kW) of the window, or one int.
        stride: As in `conv2d`.
        padding: As in `conv2d`.
        dilation: As in `conv2d`.
        group_count: The number of groups of channels, each of which has its own offsets.

    Returns:
        The windows side by side, [N, C, H_out·kH, W_out·kW].

    Example:
        >>> offsets = jnp.array([0.5, 0.0, 10.0]).reshape(1, 3, 1, 1)
        >>> F.deformable_patches(jnp.array([[[[1.0, 2.0]]]]), offsets, 1, stride=2)
        Array([[[[15.]]]], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_same_dtype(x=x, offsets=offsets)
    validation.check_rank(4, x=x)
    batch_size, channel_count, *image_shape = x.shape
    if group_count < 1 or channel_count % group_count:
        raise ValueError(f"{group_count} groups do not divide the channels of shape {x.shape}.")
    window = make_window(image_shape, kernel_size, stride, padding, dilation)
    offset_count = 3 * group_count * math.prod(window.kernel)
    validation.check_shape((batch_size, offset_count, *window.output), offsets=offsets)
    rows, columns = (
        np.add.outer(
            np.arange(window.output[i]) * window.stride[i] - window.padding[i][0],
            np.arange(window.kernel[i]) * window.dilation[i],
        ).ravel()
        for i in range(2)
    )
    offsets = offsets.reshape(batch_size, 3, group_count, *window.kernel, *window.output)
    offsets = to_accumulation_dtype(offsets).transpose(1, 0, 2, 5, 3, 6, 4)
    image_count, output_shape = batch_size * group_count, (len(rows), len(columns))
    column_shifts, row_shifts, factors = offsets.reshape(3, image_count, *output_shape)
    samples = jax.vmap(functools.partial(_sample_image, mode="bilinear"))(
        x.reshape(image_count, channel_count // group_count, *image_shape),
        row_shifts + rows[:, None].astype(offsets.dtype),
        column_shifts + columns.astype(offsets.dtype),
    )
    return (samples * factors[:, None]).astype(x.dtype).reshape(*x.shape[:2], *output_shape)


@operation("CropAndResize")
def crop_and_resize(
    x: Array,
    boxes: Array,
    box_index: Array,
    crop_size: Sequence[int],
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Array:
    """Crop boxes from channels-last images, and resize them to a common size.

    Args:
        x: The images, [N, H, W, C].
        boxes: Rows (y0, x0, y1, x1), [B, 4]. 0 and 1 are the centres of the first and last pixels.
        box_index: The index of each box's image, [B].
        crop_size: The (height, width) of the result.
        method: "bilinear" or "nearest".
        extrapolation_value: The value of samples outside the image.

    Returns:
        The crops in float32, [B, height, width, C].

    Example:
        >>> image, boxes = jnp.array([[[[0.0], [8.0]]]]), jnp.array([[0.0, 0.0, 1.0, 0.5]])
        >>> F.crop_and_resize(image, boxes, jnp.array([0]), (1, 3)).tolist()
        [[[[0.0], [2.0], [4.0]]]]
    """
    validation.check_rank(4, x=x)
    validation.check_shape((len(box_index), 4), boxes=boxes)
    validation.check_one_of(("bilinear", "nearest"), method=method)

    def crop_box(box: Array, index: Array) -> Array:
        fractions = (
            np.linspace(0, 1, n, dtype=np.float32) if n > 1 else np.full(1, 0.5, np.float32)
            for n in crop_size
        )
        rows, columns = (
            (box[i] + fraction * (box[i + 2] - box[i])) * (x.shape[i + 1] - 1)
            for i, fraction in enumerate(fractions)
        )
        rows, columns = jnp.broadcast_arrays(rows[:, None], columns)
        is_inside = (
            (rows >= 0) & (rows <= x.shape[1] - 1) & (columns >= 0) & (columns <= x.shape[2] - 1)
        )
        image = jnp.moveaxis(x.astype(jnp.float32).at[index].get(mode="fill"), -1, 0)
        return jnp.where(
            is_inside, _sample_image(image, rows, columns, mode=method), extrapolation_value
        )

    return jnp.moveaxis(jax.vmap(crop_box)(boxes, box_index), 1, -1)


@operation("ROIAlign")
def roi_align(
    features: Array,
    rois: Array,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Array:
    """Pool regions of interest by averaging bilinear samples in each bin (He et al., 2017).

    Args:
        features: The feature maps, [N, C, H, W].
        rois: Rows (image index, x0, y0, x1, y1), [R, 5]. They receive no gradient.
        pooled_height: The number of bins along the height.
        pooled_width: The number of bins along the width.
        spatial_scale: The factor from the coordinates of `rois` to those of `features`.
        sample_num: The number of samples per bin along each axis. 0 or less selects the size of
            the bin, rounded down, and at least 1.
        roi_end_mode: 1 if (x1, y1) is inclusive, 0 if it is exclusive.

    Returns:
        The pooled features, [R, C, pooled_height, pooled_width].

    Example:
        >>> features, rois = jnp.array([[[[0.0, 1, 2, 3, 4]]]]), jnp.array([[0.0, 0, 0, 3, 0]])
        >>> F.roi_align(features, rois, 1, 2, spatial_scale=1.0)
        Array([[[[1., 3.]]]], dtype=float32)
    """
    validation.check_float_dtype(features=features, rois=rois)
    validation.check_rank(4, features=features)
    validation.check_shape((len(rois), 5), rois=rois)

    def compute_bin_weights(start: Array, end: Array, bin_count: int, size: int) -> Array:
        """Return the weight of each pixel of one axis in each bin, as [bin_count, size]."""
        length = jnp.maximum((end + roi_end_mode - start) * spatial_scale, 1 - roi_end_mode)
        count: Any = sample_num if sample_num > 0 else (length / bin_count).astype(int).clip(1)
        bins, pixels = (jnp.arange(n, dtype=length.dtype) for n in (bin_count, size))

        def add_sample(i: Array, total: Array) -> Array:
            fractions = (bins + (i.astype(bins.dtype) + 0.5) / count) / bin_count
            coordinate = (start * spatial_scale + fractions * length)[:, None]
            weights = jnp.maximum(1 - jnp.abs(coordinate.clip(0, size - 1) - pixels), 0)
            return total + weights * (coordinate >= -1) * (coordinate <= size) / count

        zeros = jnp.zeros_like(length, shape=(bin_count, size))
        if sample_num > 0:
            return functools.reduce(lambda y, i: add_sample(i, y), jnp.arange(count), zeros)
        return lax.fori_loop(0, count, add_sample, zeros)

    def pool_region(roi: Array) -> Array:
        row_weights = compute_bin_weights(roi[2], roi[4], pooled_height, features.shape[2])
        column_weights = compute_bin_weights(roi[1], roi[3], pooled_width, features.shape[3])
        image = features.at[roi[0].astype(jnp.int32)].get(mode="fill")
        return jnp.einsum("ih,chw,jw->cij", row_weights, image, column_weights, precision="highest")

    # The batch size bounds memory, because each region has a copy of its image.
    batch_size = max(1, 2**24 // max(math.prod(features.shape[1:]), 1))
    regions = lax.stop_gradient(to_accumulation_dtype(rois))
    return lax.map(jax.checkpoint(pool_region), regions, batch_size=batch_size).astype(
        features.dtype
    )
