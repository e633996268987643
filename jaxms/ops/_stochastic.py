"""Random operators. A function's `seed` makes every call return the same values."""

from collections.abc import Sequence

import jax
import numpy as np
from flax import nnx

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
    wrap_if_array,
)
from jaxms.core.tensor.methods.sampling import make_key, register_key_source
from jaxms.core.variables import generator, random_state
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Scalar, ShapeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "Dropout", "DropoutDoMask", "DropoutGenMask", "RandomChoiceWithMask", "StandardNormal",
    "TruncatedNormal", "UniformInt", "UniformReal", "dropout", "multinomial", "normal", "rand",
    "randn", "standard_normal", "uniform",
]  # fmt: skip


register_key_source(generator.draw_key)


def _parse_shape(size: tuple[ShapeLike | Tensor, ...]) -> object:
    """Return the shape that was passed as `f(2, 3)` or as `f((2, 3))`."""
    return size[0] if len(size) == 1 and not isinstance(size[0], int) else size


def broadcast_sample_shape(
    shape: ShapeLike | Tensor, *operands: Tensor | Scalar
) -> tuple[int, ...]:
    return np.broadcast_shapes(
        to_static_argument(shape), *(getattr(x, "shape", ()) for x in operands)
    )


def dropout(
    input: Tensor, p: float = 0.5, training: bool = True, seed: int | None = None
) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 − p."""
    keep_prob = 1 - ArgumentValidator("dropout").check_number("p", p, "[0, 1)")
    if not training or keep_prob == 1:
        return input
    return apply_operation(F.dropout, input, make_key(seed), keep_prob)[0]


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = True, seed: int | None = None
) -> Tensor:
    """Sample indices from each row of unnormalized probabilities."""
    return apply_operation(F.multinomial, make_key(seed), input, num_samples, replacement)


def normal(
    shape: Sequence[int] | Tensor,
    mean: Tensor | Scalar,
    stddev: Tensor | Scalar,
    seed: int | None = None,
) -> Tensor:
    """Sample from a normal distribution."""
    return randn(broadcast_sample_shape(shape, mean, stddev), seed=seed) * stddev + mean


def rand(
    *size: ShapeLike | Tensor, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Sample uniformly from [0, 1)."""
    key, shape = make_key(seed), _parse_shape(size)
    return wrap_if_array(apply_operation(F.random_uniform, key, shape, dtype or dtypes.float32))


def randn(
    *size: ShapeLike | Tensor, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Sample from the standard normal distribution."""
    key, shape = make_key(seed), _parse_shape(size)
    return wrap_if_array(apply_operation(F.random_normal, key, shape, dtype or dtypes.float32))


def standard_normal(shape: Sequence[int] | Tensor, seed: int | None = None) -> Tensor:
    """Sample float32 values from the standard normal distribution."""
    return randn(shape, seed=seed)


def uniform(
    shape: Sequence[int] | Tensor,
    minval: Tensor | Scalar,
    maxval: Tensor | Scalar,
    seed: int | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> Tensor:
    """Sample floats or integers uniformly from [minval, maxval)."""
    if dtype in dtypes.int_type:
        samples = apply_operation(F.random_integers, make_key(seed), shape, minval, maxval, dtype)
        return wrap_if_array(samples)
    samples = rand(broadcast_sample_shape(shape, minval, maxval), seed=seed)
    return (samples * (maxval - minval) + minval).to(dtype)


class RandomPrimitive(Primitive, nnx.Object):
    """An operator that draws from its own random stream if a seed is nonzero."""

    def __init__(self, seed: int = 0, seed2: int = 0) -> None:
        seeds = (
            self._validator.check_int("seed", seed, 0),
            self._validator.check_int("seed2", seed2, 0),
        )
        self._seeded = any(seeds)
        self._stream = random_state.RandomStream(seeds if self._seeded else None)

    def _draw_key(self) -> jax.Array:
        return random_state.draw_key(self._stream, prefer_local=self._seeded)


class Dropout(RandomPrimitive):
    """Dropout that is active regardless of the training mode. Returns (y, mask)."""

    def __init__(self, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> None:
        super().__init__(Seed0, Seed1)
        self.keep_prob = self._validator.check_number("keep_prob", keep_prob, "(0, 1]")

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.dropout, x, self._draw_key(), self.keep_prob)


class DropoutGenMask(RandomPrimitive):
    """A flat mask for DropoutDoMask, with one byte for each element."""

    def __init__(self, Seed0: int = 0, Seed1: int = 0) -> None:
        super().__init__(Seed0, Seed1)

    def __call__(self, shape: Sequence[int] | Tensor, keep_prob: Tensor | float) -> Tensor:
        samples = wrap_if_array(apply_operation(F.random_uniform, self._draw_key(), shape))
        return (samples < keep_prob).to(dtypes.uint8).ravel()


class DropoutDoMask(Primitive):
    """input_x·mask/keep_prob."""

    def __call__(self, input_x: Tensor, mask: Tensor, keep_prob: Tensor | float) -> Tensor:
        mask = mask.reshape(input_x.shape).to(input_x.dtype)
        return (input_x * mask / keep_prob).to(input_x.dtype)


class StandardNormal(RandomPrimitive):
    """Samples float32 values from the standard normal distribution."""

    def __call__(self, shape: Sequence[int] | Tensor) -> Tensor:
        return wrap_if_array(apply_operation(F.random_normal, self._draw_key(), shape))


class TruncatedNormal(RandomPrimitive):
    """Samples from the standard normal distribution, truncated to [−2, 2]."""

    def __init__(self, dtype: DTypeLike = dtypes.float32, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        if dtype not in dtypes.float_type:
            raise self._validator.make_error(TypeError, "dtype", "a floating-point dtype", dtype)
        self.dtype = dtype

    def __call__(self, shape: Sequence[int] | Tensor) -> Tensor:
        return wrap_if_array(
            apply_operation(F.random_normal, self._draw_key(), shape, self.dtype, 2.0)
        )


class UniformReal(RandomPrimitive):
    """Samples float32 values uniformly from [0, 1)."""

    def __call__(self, shape: Sequence[int] | Tensor) -> Tensor:
        return wrap_if_array(apply_operation(F.random_uniform, self._draw_key(), shape))


class UniformInt(RandomPrimitive):
    """Samples int32 values uniformly from [minval, maxval)."""

    def __call__(
        self, shape: Sequence[int] | Tensor, minval: Tensor | int, maxval: Tensor | int
    ) -> Tensor:
        return wrap_if_array(
            apply_operation(F.random_integers, self._draw_key(), shape, minval, maxval)
        )


class RandomChoiceWithMask(RandomPrimitive):
    """The coordinates of up to `count` random true elements, and a mask of the valid rows."""

    def __init__(self, count: int = 256, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(abs(seed), abs(seed2))
        self.count = self._validator.check_int("count", count, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.choice_with_mask, self._draw_key(), input_x, self.count)
