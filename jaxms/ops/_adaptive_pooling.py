"""Pooling to a given output size, with regular or random windows."""

from collections.abc import Sequence
from typing import TypeAlias

import jax

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, wrap_if_array
from jaxms.ops._pooling import compute_max_pool
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import call_batched, check_rank, expand_to_axes, to_window_sizes
from jaxms.ops._stochastic import RandomPrimitive, rand
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool2D", "AdaptiveMaxPool3D",
    "FractionalAvgPool", "FractionalMaxPool", "FractionalMaxPool3DWithFixedKsize",
    "FractionalMaxPoolWithFixedKsize", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
    "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "fractional_max_pool2d", "fractional_max_pool3d",
]  # fmt: skip

OutputSize: TypeAlias = int | Sequence[int | None]
"""One size for all spatial axes or one per axis. None keeps the input's size."""


def _normalize_output_size(owner: object, value: object, rank: int) -> tuple[int | None, ...]:
    return tuple(
        None if size in (None, -1) else ArgumentValidator(owner).check_int("output_size", size, 1)
        for size in expand_to_axes(owner, "output_size", value, rank)
    )


def _compute_adaptive_avg_pool(x: Tensor, output_size: OutputSize, rank: int) -> Tensor:
    name = f"adaptive_avg_pool{rank}d"
    check_rank(name, "input", x, rank + 1, rank + 2)
    return apply_operation(F.adaptive_avg_pool, x, _normalize_output_size(name, output_size, rank))


def compute_adaptive_max_pool(
    x: Tensor, output_size: OutputSize | Tensor, rank: int, return_indices: bool
) -> Tensor | tuple[Tensor, Tensor]:
    """Pool the last `rank` axes. As in MindSpore, the indices are int32 for volumes only."""
    name = f"adaptive_max_pool{rank}d"
    check_rank(name, "input", x, rank + 1, rank + 2)
    sizes = _normalize_output_size(name, output_size, rank)
    ArgumentValidator(name).check_bool("return_indices", return_indices)
    widths = [
        length / (size or length or 1) for length, size in zip(x.shape[-rank:], sizes, strict=True)
    ]
    if not return_indices and all(1 <= width <= 8 and width.is_integer() for width in widths):
        # Small windows of one size have a faster kernel.
        return compute_max_pool(name, x, rank, (tuple(map(int, widths)), None, 0), 1, False, None)
    y, indices = apply_operation(F.adaptive_max_pool, x, sizes)
    if not return_indices:
        return y
    return y, indices if rank == 3 else wrap_if_array(indices).long()


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average-pool the last axis to `output_size`."""
    return _compute_adaptive_avg_pool(input, output_size, 1)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average-pool the last two axes to `output_size`, in which None keeps the input size."""
    return _compute_adaptive_avg_pool(input, output_size, 2)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average-pool the last three axes to `output_size`, in which None keeps the input size."""
    return _compute_adaptive_avg_pool(input, output_size, 3)


def adaptive_max_pool1d(input: Tensor, output_size: int) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last axis to `output_size`."""
    return compute_adaptive_max_pool(input, output_size, 1, False)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last two axes to `output_size`, in which None keeps the input size."""
    return compute_adaptive_max_pool(input, output_size, 2, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last three axes to `output_size`, in which None keeps the input size."""
    return compute_adaptive_max_pool(input, output_size, 3, return_indices)


class AdaptiveAvgPool2D(Primitive):
    """Average-pools the last two axes to `output_size`, in which None keeps the input size."""

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = _normalize_output_size(self, output_size, 2)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.adaptive_avg_pool, input_x, self.output_size)


class AdaptiveAvgPool3D(Primitive):
    """Average-pools the last three axes to `output_size`, in which None keeps the input size."""

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = _normalize_output_size(self, output_size, 3)

    def __call__(self, x: Tensor) -> Tensor:
        return adaptive_avg_pool3d(x, self.output_size)


class AdaptiveMaxPool2D(Primitive):
    """Max-pools the last two axes to `output_size`. Returns the maxima and their indices."""

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = _normalize_output_size(self, output_size, 2)

    def __call__(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return adaptive_max_pool2d(input, self.output_size, True)


class AdaptiveMaxPool3D(Primitive):
    """Max-pools the last three axes to `output_size`. Returns the maxima and their indices."""

    def __call__(self, x: Tensor, output_size: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return compute_adaptive_max_pool(x, output_size, 3, True)


class FractionalMaxPoolWithFixedKsize(Primitive):
    """Max-pools images with windows that `random_samples` shifts. Returns (y, indices).

    `random_samples` is [N, C, 2], with numbers in [0, 1) for the width and the height.
    """

    _data_formats: tuple[str, ...] = ("NCHW",)

    def __init__(
        self, ksize: IntOrInts, output_shape: IntOrInts, data_format: str = "NCHW"
    ) -> None:
        self.data_format = self._validator.check_choice(
            "data_format", data_format, self._data_formats
        )
        self.ksize = to_window_sizes(self, "ksize", ksize, len(data_format) - 2)
        self.output_shape = to_window_sizes(self, "output_shape", output_shape, len(self.ksize))

    def _pool(self, x: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
        def pool(x: Tensor) -> tuple[Tensor, Tensor]:
            is_channels_last = self.data_format[1] != "C"
            x = x.transpose(0, 4, 1, 2, 3) if is_channels_last else x
            # Without a batch axis, MindSpore takes the samples as [C, 1, axes].
            has_channels_first = samples.shape[:2] == (x.shape[1], len(x)) and len(x) == 1
            shifts = samples.swapaxes(0, 1) if has_channels_first else samples
            y, indices = apply_operation(
                F.fractional_max_pool, x, self._order_axes(shifts), self.ksize, self.output_shape
            )
            if is_channels_last:
                y, indices = y.transpose(0, 2, 3, 4, 1), indices.transpose(0, 2, 3, 4, 1)
            return y, indices.long()

        check_rank(self, "random_samples", samples, 3)
        return call_batched(self, pool, wrap_if_array(x), len(self.ksize))

    def _order_axes(self, samples: Tensor) -> Tensor:
        return apply_operation(F.flip, samples, -1)

    def __call__(self, input_x: Tensor, random_samples: Tensor) -> tuple[Tensor, Tensor]:
        return self._pool(input_x, random_samples)


class FractionalMaxPool3DWithFixedKsize(FractionalMaxPoolWithFixedKsize):
    """Max-pools volumes with windows that `random_samples` shifts. Returns (y, indices).

    `random_samples` is [N, C, 3], with numbers in [0, 1) for the depth, height and width.
    """

    _data_formats = ("NCDHW", "NDHWC")

    def __init__(
        self, ksize: IntOrInts, output_shape: IntOrInts, data_format: str = "NCDHW"
    ) -> None:
        super().__init__(ksize, output_shape, data_format)

    def _order_axes(self, samples: Tensor) -> Tensor:
        return samples

    def __call__(self, x: Tensor, random_samples: Tensor) -> tuple[Tensor, Tensor]:
        return self._pool(x, random_samples)


def _compute_fractional_max_pool(
    x: Tensor,
    rank: int,
    kernel_size: IntOrInts,
    output_size: IntOrInts | None,
    output_ratio: float | Sequence[float] | None,
    samples: Tensor | None,
) -> tuple[Tensor, Tensor]:
    name = f"fractional_max_pool{rank}d"
    validator = ArgumentValidator(name)
    check_rank(name, "input", x, rank + 1, rank + 2)
    if (output_size is None) == (output_ratio is None):
        expected = "given if and only if 'output_ratio' is None"
        raise validator.make_error(ValueError, "output_size", expected, output_size)
    if output_size is None:
        ratios = expand_to_axes(name, "output_ratio", output_ratio, rank)
        output_size = [
            int(length * validator.check_number("output_ratio", ratio, "(0, 1)"))
            for length, ratio in zip(x.shape[-rank:], ratios, strict=True)
        ]
    samples = rand((1, *x.shape[:-rank], rank)[-3:]) if samples is None else samples
    operator = FractionalMaxPoolWithFixedKsize if rank == 2 else FractionalMaxPool3DWithFixedKsize
    return operator(kernel_size, output_size)(x, samples)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: IntOrInts,
    output_size: IntOrInts | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last 2 axes with pseudorandom strides, to a size or by a ratio."""
    options = (kernel_size, output_size, output_ratio, _random_samples)
    result = _compute_fractional_max_pool(input, 2, *options)
    return result if return_indices else result[0]


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: IntOrInts,
    output_size: IntOrInts | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Max-pool the last 3 axes with pseudorandom strides, to a size or by a ratio."""
    options = (kernel_size, output_size, output_ratio, _random_samples)
    result = _compute_fractional_max_pool(input, 3, *options)
    return result if return_indices else result[0]


def pool_nhwc_bins(
    x: Tensor, rows: Tensor, columns: Tensor, mode: str, overlapping: bool
) -> Tensor:
    """Apply `functional.pool_between_boundaries` to NHWC images."""
    images = apply_operation(F.transpose, x, (0, 3, 1, 2))
    y = apply_operation(F.pool_between_boundaries, images, [rows, columns], mode, overlapping)
    return apply_operation(F.transpose, y, (0, 2, 3, 1))


class FractionalMaxPool(RandomPrimitive):
    """Max-pools NHWC images over random bins. Returns (y, row boundaries, column boundaries).

    With `deterministic`, every call uses the same bins.
    """

    _mode = "max"

    def __init__(
        self,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> None:
        super().__init__(seed, seed2)
        validator = self._validator
        self.pooling_ratio = tuple(
            validator.check_number("pooling_ratio", ratio, "[1, inf)") for ratio in pooling_ratio
        )
        if len(pooling_ratio) != 4 or self.pooling_ratio[::3] != (1, 1):
            expected = "[1.0, row ratio, column ratio, 1.0]"
            raise validator.make_error(ValueError, "pooling_ratio", expected, pooling_ratio)
        self.pseudo_random = validator.check_bool("pseudo_random", pseudo_random)
        self.overlapping = validator.check_bool("overlapping", overlapping)
        self.deterministic = validator.check_bool("deterministic", deterministic)
        self.seed, self.seed2 = seed, seed2

    def _sample_boundaries(self, length: int, axis: int) -> Tensor:
        fixed_seed = hash((self.seed, self.seed2, axis)) % 2**31
        key = jax.random.key(fixed_seed) if self.deterministic else self._draw_key()
        options = (length, int(length / self.pooling_ratio[axis]), self.pseudo_random)
        return wrap_if_array(apply_operation(F.sample_pooling_boundaries, key, *options)).long()

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        check_rank(self, "x", x, 4)
        rows, columns = (self._sample_boundaries(x.shape[axis], axis) for axis in (1, 2))
        return pool_nhwc_bins(x, rows, columns, self._mode, self.overlapping), rows, columns


class FractionalAvgPool(FractionalMaxPool):
    """FractionalMaxPool with the mean of each bin."""

    _mode = "mean"
