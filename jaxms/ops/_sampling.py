"""Samples of further distributions, permutations, and candidates for a sampled softmax.

A function's `seed` makes every call return the same values.
"""

from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument, wrap_if_array
from jaxms.core.tensor.methods.sampling import make_key
from jaxms.ops._primitive import Primitive
from jaxms.ops._stochastic import RandomPrimitive, broadcast_sample_shape, rand, randn, uniform
from jaxms.typing import DTypeLike, Scalar, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "Bernoulli", "Cauchy", "ComputeAccidentalHits", "Gamma", "LogNormalReverse",
    "LogUniformCandidateSampler", "Multinomial", "MultinomialWithReplacement", "Poisson",
    "RandomCategorical", "RandomGamma", "RandomPoisson", "RandomShuffle", "Randperm", "RandpermV2",
    "StandardLaplace", "Uniform", "UniformCandidateSampler", "bernoulli", "choice_with_mask",
    "gamma", "laplace", "log_uniform_candidate_sampler", "multinomial_with_replacement", "poisson",
    "rand_like", "randint", "randint_like", "randn_like", "random_categorical", "random_gamma",
    "random_poisson", "randperm", "shuffle", "standard_laplace", "uniform_candidate_sampler",
]  # fmt: skip


def _sample(
    key: Array,
    distribution: str,
    shape: Sequence[int] | Tensor,
    parameter: Tensor | Scalar | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> Tensor:
    return wrap_if_array(apply_operation(F.sample, key, distribution, shape, parameter, dtype))


def _sample_for_each(
    key: Array,
    distribution: str,
    shape: Sequence[int] | Tensor,
    parameter: Tensor,
    dtype: DTypeLike,
) -> Tensor:
    """Return an array of `shape` samples for each element of `parameter`, in the last axes."""
    return _sample(
        key, distribution, (*to_static_argument(shape), *parameter.shape), parameter, dtype
    )


def _sample_gamma(key: Array, shape: Sequence[int], alpha: Tensor, beta: Tensor) -> Tensor:
    return _sample(key, "gamma", broadcast_sample_shape(shape, alpha, beta), alpha) * beta


def _check_dtype(owner: str, dtype: DTypeLike, supported: Sequence[dtypes.Type]) -> DTypeLike:
    if dtype not in supported:
        raise ArgumentValidator(owner).make_error(ValueError, "dtype", f"one of {supported}", dtype)
    return dtype


def _make_offset_key(seed: int | Tensor, offset: int | Tensor) -> Array:
    """A seed of 0 or −1 with an offset of 0 selects the global stream."""
    seed, offset = int(seed), int(offset)
    if seed == -1 or seed == offset == 0:
        return make_key()
    return jax.random.fold_in(make_key(seed), offset)


def bernoulli(input: Tensor, p: Tensor | float = 0.5, seed: int | None = None) -> Tensor:
    """Return 1 with probability `p` and otherwise 0, with the shape and dtype of `input`."""
    if not isinstance(p, Tensor):
        ArgumentValidator("bernoulli").check_number("p", p, "[0, 1]")
    return _sample(make_key(None if seed == -1 else seed), "bernoulli", input.shape, p, input.dtype)


def choice_with_mask(
    input_x: Tensor, count: int = 256, seed: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return the coordinates of up to `count` random true elements, and a mask of valid rows."""
    return apply_operation(F.choice_with_mask, make_key(seed), input_x, count)


def gamma(shape: Sequence[int], alpha: Tensor, beta: Tensor, seed: int | None = None) -> Tensor:
    """Sample from the gamma distribution with concentration `alpha` and scale `beta`."""
    return _sample_gamma(make_key(seed), shape, alpha, beta)


def laplace(
    shape: Sequence[int], mean: Tensor, lambda_param: Tensor, seed: int | None = None
) -> Tensor:
    """Sample from the Laplace distribution with the scale `lambda_param`."""
    return (
        standard_laplace(broadcast_sample_shape(shape, mean, lambda_param), seed) * lambda_param
        + mean
    )


def multinomial_with_replacement(
    x: Tensor, seed: int | Tensor, offset: int | Tensor, numsamples: int, replacement: bool = False
) -> Tensor:
    """Sample int64 indices from each row of unnormalized probabilities."""
    return apply_operation(
        F.multinomial, _make_offset_key(seed, offset), x, numsamples, replacement
    ).long()


def poisson(shape: Sequence[int], mean: Tensor, seed: int | None = None) -> Tensor:
    """Sample int32 values from the Poisson distribution."""
    return _sample(
        make_key(seed), "poisson", broadcast_sample_shape(shape, mean), mean, dtypes.int32
    )


def rand_like(input: Tensor, seed: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Sample uniformly from [0, 1), with the shape and by default the dtype of `input`."""
    dtype = _check_dtype("rand_like", dtype or input.dtype, dtypes.float_type)
    return rand(input.shape, dtype=dtype, seed=seed)


def randint(
    low: int, high: int, size: Shape, seed: int | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Sample integers uniformly from [low, high), by default as int64."""
    validator = ArgumentValidator("randint")
    validator.check_int("high", high, validator.check_int("low", low) + 1)
    return uniform(
        size, low, high, seed, _check_dtype("randint", dtype or dtypes.int64, dtypes.int_type)
    )


def randint_like(
    input: Tensor, low: int, high: int, seed: int | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """`randint`, with the shape and by default the dtype of `input`."""
    return randint(low, high, input.shape, seed, dtype=dtype or input.dtype)


def randn_like(input: Tensor, seed: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Sample standard normal values with the shape of `input`, by default as float32."""
    dtype = _check_dtype("randn_like", dtype or dtypes.float32, dtypes.float_type)
    return randn(input.shape, dtype=dtype, seed=seed)


def random_categorical(
    logits: Tensor, num_sample: int, seed: int = 0, dtype: DTypeLike = dtypes.int64
) -> Tensor:
    """Sample indices from the softmax of each row. A `seed` of 0 uses the global stream."""
    return logits.random_categorical(num_sample, seed, dtype)


def random_gamma(shape: Tensor, alpha: Tensor, seed: int | None = None) -> Tensor:
    """Sample gamma distributions of scale 1, with the shape `shape + alpha.shape`."""
    return _sample_for_each(make_key(seed), "gamma", shape, alpha, alpha.dtype)


def random_poisson(
    shape: Tensor, rate: Tensor, seed: int | None = None, dtype: DTypeLike = dtypes.float32
) -> Tensor:
    """Sample Poisson distributions, with the shape `shape + rate.shape`."""
    return _sample_for_each(make_key(seed), "poisson", shape, rate, dtype)


def randperm(
    n: int | Tensor, seed: int = 0, offset: int = 0, dtype: DTypeLike = dtypes.int64
) -> Tensor:
    """Return a random permutation of 0 to n − 1. By default, it uses the global stream."""
    count = ArgumentValidator("randperm").check_int(
        "n", n.item() if isinstance(n, Tensor) else n, 0
    )
    values = apply_operation(F.arange, 0, count, 1, dtype=dtype)
    return apply_operation(F.shuffle, _make_offset_key(seed, offset), values)


def shuffle(x: Tensor, seed: int | None = None) -> Tensor:
    """Permute the slices along axis 0 randomly."""
    return apply_operation(F.shuffle, make_key(seed), x)


def standard_laplace(shape: Sequence[int] | Tensor, seed: int | None = None) -> Tensor:
    """Sample float32 values from the Laplace distribution with mean 0 and scale 1."""
    return _sample(make_key(seed), "laplace", shape)


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """The function form of LogUniformCandidateSampler."""
    return LogUniformCandidateSampler(num_true, num_sampled, unique, range_max, seed)(true_classes)


def uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """The function form of UniformCandidateSampler."""
    return UniformCandidateSampler(
        num_true, num_sampled, unique, range_max, seed, remove_accidental_hits
    )(true_classes)


class Bernoulli(RandomPrimitive):
    """1 with probability `p` and otherwise 0, with the shape and dtype of `x`."""

    def __init__(self, seed: int = -1, offset: int = 0) -> None:
        super().__init__(self._validator.check_int("seed", seed, -1) + 1, offset)

    def __call__(self, x: Tensor, p: Tensor | float) -> Tensor:
        return _sample(self._draw_key(), "bernoulli", x.shape, p, x.dtype)


class Cauchy(RandomPrimitive):
    """Samples float32 values of shape `size` from a Cauchy distribution."""

    def __init__(self, size: Sequence[int], median: float = 0.0, sigma: float = 1.0) -> None:
        super().__init__()
        self.size = tuple(self._validator.check_int("size", value, 1) for value in size)
        self.median = self._validator.check_number("median", median)
        self.sigma = self._validator.check_number("sigma", sigma)

    def __call__(self) -> Tensor:
        return _sample(self._draw_key(), "cauchy", self.size) * self.sigma + self.median


class Gamma(RandomPrimitive):
    """Samples from the gamma distribution with concentration `alpha` and scale `beta`."""

    def __call__(self, shape: Sequence[int], alpha: Tensor, beta: Tensor) -> Tensor:
        return _sample_gamma(self._draw_key(), shape, alpha, beta)


class LogNormalReverse(Primitive):
    """The exponentials of normal samples, with the shape and dtype of `input`."""

    def __init__(self, mean: float = 1.0, std: float = 2.0) -> None:
        self.mean = self._validator.check_number("mean", mean)
        self.std = self._validator.check_number("std", std)

    def __call__(self, input: Tensor) -> Tensor:
        return input.log_normal(self.mean, self.std)


class Multinomial(RandomPrimitive):
    """Samples indices with replacement from each row of unnormalized probabilities."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: DTypeLike = dtypes.int32) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, x: Tensor, num_samples: int) -> Tensor:
        return apply_operation(F.multinomial, self._draw_key(), x, num_samples).to(self.dtype)


class MultinomialWithReplacement(Primitive):
    """Samples int64 indices from each row of unnormalized probabilities."""

    def __init__(self, numsamples: int, replacement: bool = False) -> None:
        self.numsamples = self._validator.check_int("numsamples", numsamples, 0)
        self.replacement = self._validator.check_bool("replacement", replacement)

    def __call__(self, x: Tensor, seed: int | Tensor, offset: int | Tensor) -> Tensor:
        return multinomial_with_replacement(x, seed, offset, self.numsamples, self.replacement)


class Poisson(RandomPrimitive):
    """Samples int32 values from the Poisson distribution."""

    def __call__(self, shape: Sequence[int], mean: Tensor) -> Tensor:
        return _sample(
            self._draw_key(), "poisson", broadcast_sample_shape(shape, mean), mean, dtypes.int32
        )


class RandomCategorical(Primitive):
    """Samples indices from the softmax of each row. A `seed` of 0 uses the global stream."""

    def __init__(self, dtype: DTypeLike = dtypes.int64) -> None:
        self.dtype = dtype

    def __call__(self, logits: Tensor, num_sample: int, seed: int) -> Tensor:
        return logits.random_categorical(num_sample, int(seed), self.dtype)


class RandomGamma(RandomPrimitive):
    """Samples gamma distributions of scale 1, with the shape `shape + alpha.shape`."""

    def __call__(self, shape: Tensor, alpha: Tensor) -> Tensor:
        return _sample_for_each(self._draw_key(), "gamma", shape, alpha, alpha.dtype)


class RandomPoisson(RandomPrimitive):
    """Samples Poisson distributions, with the shape `shape + rate.shape`."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: DTypeLike = dtypes.int64) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, shape: Tensor, rate: Tensor) -> Tensor:
        return _sample_for_each(self._draw_key(), "poisson", shape, rate, self.dtype)


class RandomShuffle(RandomPrimitive):
    """Permutes the slices along axis 0 randomly."""

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.shuffle, self._draw_key(), x)


class Randperm(Primitive):
    """A random permutation of 0 to n − 1, padded with `pad` to `max_length`."""

    def __init__(self, max_length: int = 1, pad: int = -1, dtype: DTypeLike = dtypes.int32) -> None:
        self.max_length = self._validator.check_int("max_length", max_length, 1)
        self.pad = self._validator.check_int("pad", pad)
        self.dtype = dtype

    def __call__(self, n: Tensor) -> Tensor:
        count = int(n)
        self._validator.check_number("n", count, f"[0, {self.max_length}]")
        padding = apply_operation(F.full, (self.max_length - count,), self.pad, dtype=dtypes.int64)
        return apply_operation(F.concat, [randperm(count), padding]).to(self.dtype)


class RandpermV2(Primitive):
    """A random permutation of 0 to n − 1."""

    def __init__(self, seed: int = 0, offset: int = 0, dtype: DTypeLike = dtypes.int64) -> None:
        self.seed, self.offset, self.dtype = int(seed), int(offset), dtype

    def __call__(self, n: int | Tensor) -> Tensor:
        return randperm(n, self.seed, self.offset, self.dtype)


class StandardLaplace(RandomPrimitive):
    """Samples float32 values from the Laplace distribution with mean 0 and scale 1."""

    def __call__(self, shape: Sequence[int] | Tensor) -> Tensor:
        return _sample(self._draw_key(), "laplace", shape)


class UniformCandidateSampler(RandomPrimitive):
    """Samples classes uniformly from [0, range_max).

    Returns them, and the expected counts of the true classes and of the sampled ones.
    `remove_accidental_hits` excludes the true classes, if enough others remain.
    """

    def __init__(
        self,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        remove_accidental_hits: bool = False,
    ) -> None:
        super().__init__(seed)
        self.num_true = self._validator.check_int("num_true", num_true, 1)
        self.num_sampled = self._validator.check_int("num_sampled", num_sampled, 1)
        self.unique = self._validator.check_bool("unique", unique)
        self.range_max = self._validator.check_int(
            "range_max", range_max, num_sampled if unique else 1
        )
        self.remove_accidental_hits = self._validator.check_bool(
            "remove_accidental_hits", remove_accidental_hits
        )

    def _make_weights(self) -> np.ndarray:
        return np.ones(self.range_max)

    def __call__(self, true_classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        self._validator.check_equal(
            "true_classes.shape[1:]", true_classes.shape[1:], (self.num_true,)
        )
        weights = Tensor(self._make_weights(), dtypes.float32)
        excludes_true_classes = (
            self.remove_accidental_hits and self.range_max >= self.num_sampled + true_classes.size
        )
        return apply_operation(
            F.sample_candidates,
            self._draw_key(),
            true_classes,
            weights,
            self.num_sampled,
            self.unique,
            excludes_true_classes,
        )


class LogUniformCandidateSampler(UniformCandidateSampler):
    """As UniformCandidateSampler, but class k has the weight log((k + 2)/(k + 1))."""

    def __init__(
        self,
        num_true: int = 1,
        num_sampled: int = 5,
        unique: bool = True,
        range_max: int = 5,
        seed: int = 0,
    ) -> None:
        super().__init__(num_true, num_sampled, unique, range_max, seed)

    def _make_weights(self) -> np.ndarray:
        return np.log1p(1 / np.arange(1, self.range_max + 1))


class ComputeAccidentalHits(Primitive):
    """For each sampled class that is a true one: the row, its index, and the lowest float32."""

    def __init__(self, num_true: int = 1) -> None:
        self.num_true = self._validator.check_int("num_true", num_true, 1)

    def __call__(
        self, true_classes: Tensor, sampled_candidates: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        self._validator.check_equal(
            "true_classes.shape[1:]", true_classes.shape[1:], (self.num_true,)
        )
        hits = (true_classes[..., None] == sampled_candidates).nonzero().to(true_classes.dtype)
        return hits[:, 0], hits[:, 2], Tensor(np.full(len(hits), np.finfo(np.float32).min))


class Uniform(RandomPrimitive):
    """Samples uniformly from [minval, maxval), with the shape and dtype of `x`."""

    def __init__(
        self, minval: float = 0.0, maxval: float = 1.0, seed: int = 0, offset: int = 0
    ) -> None:
        super().__init__(seed, offset)
        self.minval = self._validator.check_number("minval", minval)
        self.maxval = self._validator.check_number("maxval", maxval, f"[{minval}, inf)")

    def __call__(self, x: Tensor) -> Tensor:
        samples = apply_operation(F.random_uniform, self._draw_key(), x.shape, x.dtype)
        return wrap_if_array(samples) * (self.maxval - self.minval) + self.minval
