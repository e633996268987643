"""Tensor methods that return random values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import jax
from jax import Array

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation, wrap_if_array
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.typing import (
    DTypeLike,
)

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor
    from jaxms.core.variables.generator import Generator

KeySource: TypeAlias = "Callable[[Generator | None], Array]"

_draw_key: KeySource


def register_key_source(draw_key: KeySource) -> None:
    """Provide `generator.draw_key`, which is defined above this package."""
    global _draw_key
    _draw_key = draw_key


def make_key(seed: int | None = None, generator: Generator | None = None) -> Array:
    """Return the key of `seed`, or else the next key of `generator` or of the global stream."""
    return _draw_key(generator) if seed is None else jax.random.key(seed)


class SamplingMethods(ConversionMethods):
    __slots__ = ()

    def bernoulli(self, *, generator: Generator | None = None) -> Tensor:
        """Return 1 with the probability of each element, and otherwise 0."""
        key = make_key(generator=generator)
        return apply_operation(F.sample, key, "bernoulli", self.shape, self, self.dtype)

    def cauchy(self, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        """Return samples of a Cauchy distribution, with this shape and dtype."""
        samples = wrap_if_array(apply_operation(F.sample, make_key(), "cauchy", self.shape))
        return (samples * sigma + median).to(self.dtype)

    def log_normal(self, mean: float = 1.0, std: float = 2.0) -> Tensor:
        """Return the exponentials of normal samples, with this shape and dtype."""
        samples = wrap_if_array(
            apply_operation(F.random_normal, make_key(), self.shape, self.dtype)
        )
        return (samples * std + mean).exp()

    def uniform(
        self, from_: float = 0.0, to: float = 1.0, generator: Generator | None = None
    ) -> Tensor:
        """Return uniform samples from [from_, to), with this shape and dtype."""
        samples = wrap_if_array(
            apply_operation(F.random_uniform, make_key(generator=generator), self.shape, self.dtype)
        )
        return samples * (to - from_) + from_

    def multinomial(
        self, num_samples: int, replacement: bool = True, seed: int | None = None
    ) -> Tensor:
        """Sample indices from each row of unnormalized probabilities."""
        return apply_operation(F.multinomial, make_key(seed), self, num_samples, replacement)

    def random_categorical(
        self, num_sample: int, seed: int = 0, dtype: DTypeLike = dtypes.int64
    ) -> Tensor:
        """Sample indices from the softmax of each row. A `seed` of 0 uses the global stream."""
        return apply_operation(F.categorical, make_key(seed or None), self, num_sample, dtype)
