"""The formulas of the probability distributions, and the operation that evaluates one.

A family maps a method's name to a function of its value, if it has one, and then the parameters.
"kl_loss" takes those of the other distribution first, and "sample" a key and a shape.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random
from jax.scipy import special, stats

from jaxms.functional._operation import operation

Family: TypeAlias = dict[str, Callable[..., Array]]


def _compute_beta_kl(c: Array, d: Array, a: Array, b: Array) -> Array:
    return (
        special.betaln(c, d)
        - special.betaln(a, b)
        + (a - c) * special.digamma(a)
        + (b - d) * special.digamma(b)
        + (c + d - a - b) * special.digamma(a + b)
    )


def _compute_gamma_kl(other_k: Array, other_rate: Array, k: Array, rate: Array) -> Array:
    return (
        (k - other_k) * special.digamma(k)
        + special.gammaln(other_k)
        - special.gammaln(k)
        + other_k * jnp.log(rate / other_rate)
        + k * (other_rate / rate - 1)
    )


def _compute_gamma_entropy(k: Array, rate: Array) -> Array:
    return k - jnp.log(rate) + special.gammaln(k) + (1 - k) * special.digamma(k)


def _compute_normal_kl(other_mean: Array, other_sd: Array, mean: Array, sd: Array) -> Array:
    log_ratio = jnp.log(sd) - jnp.log(other_sd)
    return (((mean - other_mean) / other_sd) ** 2 + jnp.expm1(2 * log_ratio)) / 2 - log_ratio


def _compute_normal_entropy(mean: Array, sd: Array) -> Array:
    return jnp.log(sd) + math.log(2 * math.pi * math.e) / 2


def _compute_gumbel_kl(other_loc: Array, other_scale: Array, loc: Array, scale: Array) -> Array:
    ratio, offset = scale / other_scale, (loc - other_loc) / other_scale
    expectation = jnp.expm1(special.gammaln(ratio + 1) - offset)
    return np.euler_gamma * (ratio - 1) - jnp.log(ratio) + offset + expectation


def _compute_binary_entropy(p: Array) -> Array:
    return special.entr(p) + special.entr(1 - p)


def _compute_binary_kl(q: Array, p: Array) -> Array:
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def _compute_bernoulli_log_prob(x: Array, p: Array) -> Array:
    p = jnp.clip(p, jnp.finfo(p.dtype).eps, 1 - jnp.finfo(p.dtype).eps)
    return x * jnp.log(p) + (1 - x) * jnp.log1p(-p)


def _select_class(values: Array, x: Array) -> Array:
    """Return the element of each row of `values` at `x`, which is clipped to the row."""
    shape = jnp.broadcast_shapes(values.shape[:-1], x.shape)
    indices = jnp.broadcast_to(jnp.clip(x, 0, values.shape[-1] - 1).astype(jnp.int32), shape)
    rows = jnp.broadcast_to(values, (*shape, values.shape[-1]))
    return jnp.take_along_axis(rows, indices[..., None], -1)[..., 0]


def _compute_class_moment(p: Array, order: int) -> Array:
    return (p * jnp.arange(p.shape[-1], dtype=p.dtype) ** order).sum(-1, keepdims=True)


def _compute_categorical_kl(q: Array, p: Array) -> Array:
    p, q = (x / x.sum(-1, keepdims=True) for x in (p, q))
    return special.rel_entr(p, q).sum(-1).squeeze()


def _make_location_scale_sampler(sample: Callable[..., Array]) -> Callable[..., Array]:
    return lambda key, shape, loc, scale: loc + scale * sample(key, shape, loc.dtype)


def _get_location(loc: Array, scale: Array) -> Array:
    return loc


FAMILIES: dict[str, Family] = {
    "Bernoulli": {
        "log_prob": _compute_bernoulli_log_prob,
        "cdf": lambda x, p: jnp.where(x < 0, 0, jnp.where(x < 1, 1 - p, 1)),
        "mean": lambda p: p,
        "mode": lambda p: p > 0.5,
        "var": lambda p: p * (1 - p),
        "entropy": _compute_binary_entropy,
        "kl_loss": _compute_binary_kl,
        "sample": lambda key, shape, p: random.bernoulli(key, p, shape),
    },
    "Beta": {
        "log_prob": stats.beta.logpdf,
        "cdf": stats.beta.cdf,
        "mean": lambda a, b: a / (a + b),
        "mode": lambda a, b: jnp.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), jnp.nan),
        "var": lambda a, b: a * b / (a + b) ** 2 / (a + b + 1),
        # The negative divergence from the uniform distribution.
        "entropy": lambda a, b: -_compute_beta_kl(jnp.ones_like(a), jnp.ones_like(b), a, b),
        "kl_loss": _compute_beta_kl,
        "sample": lambda key, shape, a, b: random.beta(key, a, b, shape),
    },
    "Categorical": {
        "log_prob": lambda x, p: jnp.where(
            (x > -1) & (x < p.shape[-1]), jnp.log(_select_class(p, x)), jnp.nan
        ),
        "cdf": lambda x, p: jnp.where(x > -1, _select_class(p.cumsum(-1), x), 0),
        "mean": lambda p: _compute_class_moment(p, 1),
        "mode": lambda p: p.argmax(-1),
        "var": lambda p: _compute_class_moment(p, 2) - _compute_class_moment(p, 1) ** 2,
        "entropy": lambda p: special.entr(p).sum(-1).squeeze(),
        "kl_loss": _compute_categorical_kl,
        "sample": lambda key, shape, p: random.categorical(key, jnp.log(p), shape=shape[:-1]),
    },
    "Cauchy": {
        "log_prob": stats.cauchy.logpdf,
        "cdf": stats.cauchy.cdf,
        "mode": _get_location,
        "entropy": lambda loc, scale: jnp.log(4 * math.pi * scale),
        "kl_loss": lambda m, t, loc, s: jnp.log(((s + t) ** 2 + (loc - m) ** 2) / (4 * s * t)),
        "sample": _make_location_scale_sampler(random.cauchy),
    },
    "Exponential": {
        "log_prob": lambda x, rate: stats.expon.logpdf(x, 0, 1 / rate),
        "cdf": lambda x, rate: -jnp.expm1(-rate * jnp.maximum(x, 0)),
        "log_survival": lambda x, rate: -rate * jnp.maximum(x, 0),
        "mean": jnp.reciprocal,
        "mode": jnp.zeros_like,
        "sd": jnp.reciprocal,
        "entropy": lambda rate: 1 - jnp.log(rate),
        "kl_loss": lambda other, rate: jnp.log(rate / other) + other / rate - 1,
        "sample": lambda key, shape, rate: random.exponential(key, shape, rate.dtype) / rate,
    },
    "Gamma": {
        "log_prob": lambda x, k, rate: stats.gamma.logpdf(x, k, 0, 1 / rate),
        "cdf": lambda x, k, rate: stats.gamma.cdf(x, k, 0, 1 / rate),
        "mean": jnp.divide,
        "mode": lambda k, rate: jnp.where(k > 1, (k - 1) / rate, jnp.nan),
        "var": lambda k, rate: k / rate**2,
        "entropy": _compute_gamma_entropy,
        "kl_loss": _compute_gamma_kl,
        "sample": lambda key, shape, k, rate: random.gamma(key, k, shape) / rate,
    },
    "Geometric": {
        "log_prob": lambda x, p: stats.geom.logpmf(jnp.floor(x) + 1, p),
        "log_survival": lambda x, p: jnp.maximum(jnp.floor(x) + 1, 0) * jnp.log1p(-p),
        "mean": lambda p: (1 - p) / p,
        "mode": jnp.zeros_like,
        "var": lambda p: (1 - p) / p**2,
        "entropy": lambda p: _compute_binary_entropy(p) / p,
        "kl_loss": lambda q, p: _compute_binary_kl(q, p) / p,
        "sample": lambda key, shape, p: random.geometric(key, p, shape) - 1,
    },
    "Gumbel": {
        "log_prob": stats.gumbel_r.logpdf,
        "log_cdf": stats.gumbel_r.logcdf,
        "mean": lambda loc, scale: loc + np.euler_gamma * scale,
        "mode": _get_location,
        "sd": lambda loc, scale: math.pi / math.sqrt(6) * scale,
        "entropy": lambda loc, scale: jnp.log(scale) + 1 + np.euler_gamma,
        "kl_loss": _compute_gumbel_kl,
        "sample": _make_location_scale_sampler(random.gumbel),
    },
    "HalfNormal": {
        "log_prob": lambda x, mean, sd: jnp.where(
            x >= 0, stats.norm.logpdf(x, mean, sd) + math.log(2), -jnp.inf
        ),
    },
    "Laplace": {
        "log_prob": stats.laplace.logpdf,
        "cdf": stats.laplace.cdf,
        "sample": _make_location_scale_sampler(random.laplace),
    },
    "Logistic": {
        "log_prob": stats.logistic.logpdf,
        "log_cdf": lambda x, loc, scale: jax.nn.log_sigmoid((x - loc) / scale),
        "log_survival": lambda x, loc, scale: jax.nn.log_sigmoid((loc - x) / scale),
        "mean": _get_location,
        "mode": _get_location,
        "sd": lambda loc, scale: math.pi / math.sqrt(3) * scale,
        "entropy": lambda loc, scale: jnp.log(scale) + 2,
        "sample": _make_location_scale_sampler(random.logistic),
    },
    "LogNormal": {
        "log_prob": lambda x, loc, scale: jnp.where(
            x > 0, stats.norm.logpdf(jnp.log(x), loc, scale) - jnp.log(x), -jnp.inf
        ),
        "cdf": lambda x, loc, scale: stats.norm.cdf(jnp.log(jnp.maximum(x, 0)), loc, scale),
        "mean": lambda loc, scale: jnp.exp(loc + scale**2 / 2),
        "mode": lambda loc, scale: jnp.exp(loc - scale**2),
        "var": lambda loc, scale: jnp.expm1(scale**2) * jnp.exp(2 * loc + scale**2),
        "entropy": lambda loc, scale: loc + _compute_normal_entropy(loc, scale),
        "kl_loss": _compute_normal_kl,
        "sample": lambda *inputs: jnp.exp(FAMILIES["Normal"]["sample"](*inputs)),
    },
    "Normal": {
        "log_prob": stats.norm.logpdf,
        "cdf": stats.norm.cdf,
        "log_cdf": stats.norm.logcdf,
        "log_survival": stats.norm.logsf,
        "mean": _get_location,
        "mode": _get_location,
        "sd": lambda mean, sd: sd,
        "entropy": _compute_normal_entropy,
        "kl_loss": _compute_normal_kl,
        "sample": _make_location_scale_sampler(random.normal),
    },
    "Poisson": {
        "log_prob": lambda x, rate: jnp.where(
            x < 0, -jnp.inf, special.xlogy(x, rate) - special.gammaln(x + 1) - rate
        ),
        "cdf": stats.poisson.cdf,
        "mean": lambda rate: rate,
        "mode": jnp.floor,
        "var": lambda rate: rate,
        "sample": lambda key, shape, rate: random.poisson(key, rate, shape),
    },
    "StudentT": {
        "log_prob": stats.t.logpdf,
        "sample": lambda key, shape, df, mean, sd: mean + sd * random.t(key, df, shape),
    },
    "Uniform": {
        "prob": lambda x, low, high: jnp.where((x >= low) & (x <= high), 1 / (high - low), 0),
        "cdf": lambda x, low, high: jnp.clip((x - low) / (high - low), 0, 1),
        "mean": lambda low, high: (low + high) / 2,
        "var": lambda low, high: (high - low) ** 2 / 12,
        "entropy": lambda low, high: jnp.log(high - low),
        "kl_loss": lambda a, b, low, high: jnp.where(
            (a <= low) & (high <= b), jnp.log((b - a) / (high - low)), jnp.inf
        ),
        "sample": lambda key, shape, low, high: low + (high - low) * random.uniform(key, shape),
    },
}


@operation("Distribution", autocast=False)
def evaluate_formula(
    values: Sequence[Array], parameters: Sequence[Array], family: str, method: str
) -> Array:
    """Apply a method to its leading `values` and to the broadcast parameters."""
    return FAMILIES[family][method](*values, *jnp.broadcast_arrays(*parameters))


@operation("Distribution", autocast=False)
def draw_samples(
    key: Array, parameters: Sequence[Array], family: str, shape: tuple[int, ...]
) -> Array:
    """Return samples whose shape is `shape` followed by the batch shape."""
    arrays = jnp.broadcast_arrays(*parameters)
    return FAMILIES[family]["sample"](key, shape + arrays[0].shape, *arrays)
