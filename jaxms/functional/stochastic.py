"""Operations that take a random key."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels import dropout_mask
from jaxms.functional._kernels.cpu.sorting import draw_permutation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import to_accumulation_dtype, to_floating_dtype
from jaxms.typing import DTypeLike

__all__ = [
    "categorical", "choice_with_mask", "dropout", "dropout_grad", "multinomial", "random_integers",
    "random_normal", "random_uniform", "sample", "sample_candidates", "shuffle",
]  # fmt: skip


@operation("DropoutGrad")
def dropout_grad(dy: Array, mask: Array, keep_prob: float = 0.5) -> Array:
    """Compute the gradient of `dropout` from the `mask` that it returned: dy·mask/keep_prob.

    Example:
        >>> F.dropout_grad(jnp.array([3.0, 3.0]), jnp.array([1.0, 0.0]), keep_prob=0.5)
        Array([6., 0.], dtype=float32)
    """
    validation.check_shape(dy.shape, mask=mask)
    return dy * mask.astype(dy.dtype) / keep_prob


@operation(
    "Dropout", grad=lambda dy, y, x, key, keep_prob: (dropout_grad(dy[0], y[1], keep_prob), None)
)
def dropout(x: Array, key: Array, keep_prob: float = 0.5) -> tuple[Array, Array]:
    """Zero random elements, and scale the others to preserve the mean (Srivastava et al., 2014).

    Args:
        x: A floating-point input, of any shape.
        key: A JAX random key.
        keep_prob: The probability of keeping each element, in (0, 1].

    Returns:
        (x·mask/keep_prob, mask). The mask of zeros and ones has the shape and dtype of `x`.

    Example:
        >>> y, mask = F.dropout(jnp.ones(100), jax.random.key(0), keep_prob=0.25)
        >>> sorted(set(zip(y.tolist(), mask.tolist())))
        [(0.0, 0.0), (4.0, 1.0)]
    """
    validation.check_float_dtype(x=x)
    dropout_mask.check_keep_prob(keep_prob)
    keep = dropout_mask.make_mask(dropout_mask.make_seed(key), x.shape, keep_prob)
    return jnp.where(keep, x / keep_prob, 0), keep.astype(x.dtype)


@operation("UniformReal", autocast=False)
def random_uniform(key: Array, shape: Sequence[int], dtype: DTypeLike = jnp.float32) -> Array:
    """Sample from the uniform distribution on [0, 1).

    Args:
        key: A JAX random key.
        shape: The shape of the result.
        dtype: A floating-point dtype.

    Returns:
        An array of shape `shape`.

    Example:
        >>> x = F.random_uniform(jax.random.key(0), (10_000,))
        >>> round(float(x.mean()), 1)
        0.5
    """
    return jax.random.uniform(key, shape, dtype)


@operation("UniformInt", autocast=False)
def random_integers(
    key: Array, shape: Sequence[int], minval: Operand, maxval: Operand, dtype: DTypeLike = jnp.int32
) -> Array:
    """Sample integers uniformly from [minval, maxval).

    Args:
        key: A JAX random key.
        shape: The shape of the result.
        minval: The inclusive lower bound.
        maxval: The exclusive upper bound.
        dtype: An integer dtype.

    Returns:
        An array of shape `shape`.

    Example:
        >>> sorted(set(F.random_integers(jax.random.key(0), (100,), 1, 4).tolist()))
        [1, 2, 3]
    """
    return jax.random.randint(key, shape, minval, maxval, dtype)


@operation("StandardNormal", autocast=False)
def random_normal(
    key: Array, shape: Sequence[int], dtype: DTypeLike = jnp.float32, cut: float | None = None
) -> Array:
    """Sample from the standard normal distribution, optionally truncated.

    Args:
        key: A JAX random key.
        shape: The shape of the result.
        dtype: A floating-point dtype.
        cut: Truncate the distribution to [−cut, cut]; by default it is unbounded.

    Returns:
        An array of shape `shape`.

    Example:
        >>> x = F.random_normal(jax.random.key(0), (10_000,))
        >>> round(float(x.std()), 1)
        1.0
    """
    if cut is None:
        return jax.random.normal(key, shape, dtype)
    return jax.random.truncated_normal(key, -cut, cut, shape, dtype)


@operation("Multinomial", autocast=False)
def multinomial(key: Array, x: Array, num_samples: int, replacement: bool = True) -> Array:
    """Sample category indices in proportion to weights.

    Args:
        key: A JAX random key.
        x: Non-negative weights, [C] or [N, C].
        num_samples: The number of samples for each row.
        replacement: Sample with replacement.

    Returns:
        The int32 indices, [num_samples] or [N, num_samples].

    Example:
        >>> indices = F.multinomial(jax.random.key(0), jnp.array([1.0, 0.0, 3.0]), 100)
        >>> sorted(set(indices.tolist()))
        [0, 2]
    """
    if x.ndim not in (1, 2) or (num_samples > x.shape[-1] and not replacement):
        raise ValueError(f"{num_samples} samples cannot be drawn from weights of shape {x.shape}.")
    shape = (num_samples, *x.shape[:-1])
    samples = jax.random.categorical(key, jnp.log(x), shape=shape, replace=replacement)
    return samples.T.astype(jnp.int32)


@operation("RandomChoiceWithMask")
def choice_with_mask(key: Array, x: Array, count: int = 256) -> tuple[Array, Array]:
    """Sample the coordinates of true elements without replacement, with results of static shape.

    Args:
        key: A JAX random key.
        x: A boolean array, with at least one axis.
        count: The maximum number of samples.

    Returns:
        (coordinates, mask): the int32 coordinates in random order, padded with zeros to
        [count, x.ndim]; and whether each row is a sample, [count].

    Example:
        >>> coordinates, mask = F.choice_with_mask(jax.random.key(0), jnp.array([False, True]), 2)
        >>> coordinates.tolist(), mask.tolist()
        ([[1], [0]], [True, False])
    """
    validation.check_min_rank(1, x=x)
    is_candidate = jnp.pad(x.ravel().astype(bool), (0, max(count - x.size, 0)))
    scores, indices = lax.top_k(
        jnp.where(is_candidate, jax.random.uniform(key, is_candidate.shape), -1), count
    )
    coordinates = jnp.stack(jnp.unravel_index(indices, x.shape), 1).astype(jnp.int32)
    return coordinates * (scores >= 0)[:, None], scores >= 0


_DISTRIBUTIONS = ("bernoulli", "cauchy", "exponential", "gamma", "laplace", "poisson")


@operation("Sample", autocast=False)
def sample(
    key: Array,
    distribution: str,
    shape: Sequence[int],
    parameter: Operand | None = None,
    dtype: DTypeLike = jnp.float32,
) -> Array:
    """Sample from a distribution, and cast to `dtype`.

    "cauchy", "exponential" and "laplace" are the standard ones. `parameter` broadcasts to `shape`,
    and is the probability of "bernoulli", the concentration of "gamma" or the rate of "poisson".

    Example:
        >>> F.sample(jax.random.key(0), "bernoulli", (2,), jnp.array([0.0, 1.0]))
        Array([0., 1.], dtype=float32)
    """
    validation.check_one_of(_DISTRIBUTIONS, distribution=distribution)
    function = getattr(jax.random, distribution)
    if parameter is None:
        return function(key, shape, jnp.promote_types(dtype, jnp.float32)).astype(dtype)
    parameter = to_accumulation_dtype(to_floating_dtype(jnp.asarray(parameter)))
    return function(key, jnp.broadcast_to(parameter, shape)).astype(dtype)


@operation("RandomShuffle")
def shuffle(key: Array, x: Array) -> Array:
    """Permute the slices along axis 0 randomly.

    Example:
        >>> sorted(F.shuffle(jax.random.key(0), jnp.arange(3)).tolist())
        [0, 1, 2]
    """
    return x[draw_permutation(key, len(x))] if x.ndim else x


@operation("RandomCategorical", autocast=False)
def categorical(
    key: Array, logits: Array, sample_count: int, dtype: DTypeLike = jnp.int32
) -> Array:
    """Sample indices, [N, sample_count], from the softmax of each row of `logits`, [N, C].

    Example:
        >>> F.categorical(jax.random.key(0), jnp.array([[-jnp.inf, 0.0]]), 2)
        Array([[1, 1]], dtype=int32)
    """
    validation.check_rank(2, logits=logits)
    validation.check_float_dtype(logits=logits)
    shape = (len(logits), sample_count)
    return jax.random.categorical(key, to_accumulation_dtype(logits)[:, None], shape=shape).astype(
        dtype
    )


@operation("CandidateSampler", autocast=False)
def sample_candidates(
    key: Array,
    true_classes: Array,
    weights: Array,
    sample_count: int,
    unique: bool,
    excludes_true_classes: bool = False,
) -> tuple[Array, Array, Array]:
    """Sample classes in proportion to `weights`, for a sampled softmax.

    The results are the classes, and the expected counts of the true classes and of the sampled
    ones.

    Example:
        >>> F.sample_candidates(jax.random.key(0), jnp.array([[0]]), jnp.ones(4), 2, False)[1]
        Array([[0.5]], dtype=float32)
    """
    validation.check_rank(2, true_classes=true_classes)
    validation.check_integer_dtype(true_classes=true_classes)
    probabilities = weights / weights.sum()
    # The first arrivals of Poisson processes are ordered as draws without replacement are.
    arrival_key, count_key = jax.random.split(key)
    times = jax.random.exponential(arrival_key, weights.shape, weights.dtype) / probabilities
    if excludes_true_classes:
        times, weights = times.at[true_classes].set(jnp.inf), weights.at[true_classes].set(0)
    if unique:
        negative_times, classes = lax.top_k(-times, sample_count)
        # The draws that repeated a class before the last new class arrived.
        rate = (probabilities[classes] * (negative_times - negative_times[-1])).sum()
        draw_count = sample_count + jax.random.poisson(count_key, rate)
        inclusion = -jnp.expm1(draw_count * jnp.log1p(-probabilities))
        counts = jnp.where(draw_count == sample_count, probabilities * sample_count, inclusion)
    else:
        classes = jax.random.choice(count_key, len(weights), (sample_count,), p=weights)
        counts = probabilities * sample_count
    return classes.astype(true_classes.dtype), counts[true_classes], counts[classes]
