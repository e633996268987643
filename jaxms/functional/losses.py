"""Element-wise losses, and their reduction."""

import math

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxms import validation
from jaxms.functional import unary
from jaxms.functional._operation import operation
from jaxms.functional._promotion import promote, to_accumulation_dtype, to_floating_dtype
from jaxms.functional.reductions import reduce_mean
from jaxms.typing import Axes

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "dice_loss", "gaussian_nll_loss",
    "huber_loss", "kl_div", "l1_loss", "mse_loss", "poisson_nll_loss", "reduce_loss",
    "smooth_l1_loss", "soft_margin_loss",
]  # fmt: skip

REDUCTIONS = ("none", "mean", "sum")
_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@operation("Loss")
def reduce_loss(loss: Array, reduction: str = "mean") -> Array:
    """Reduce an array of losses of any shape by `reduction`: "none", "mean" or "sum".

    Example:
        >>> F.reduce_loss(jnp.array([1.0, 2.0]), "mean")
        Array(1.5, dtype=float32)
    """
    validation.check_one_of(REDUCTIONS, reduction=reduction)
    if reduction == "none":
        return loss
    return reduce_mean(to_floating_dtype(loss)) if reduction == "mean" else loss.sum()


def _compute_error(x: Array, target: Array) -> Array:
    return jnp.subtract(*map(to_floating_dtype, promote(x, target)))


@operation("MSELoss")
def mse_loss(x: Array, target: Array, reduction: str = "mean") -> Array:
    """Compute the squared error (x − target)².

    Args:
        x: The predictions, of any shape.
        target: The targets, which broadcast with `x`.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the broadcast shape.

    Example:
        >>> F.mse_loss(jnp.array([1.0, 5.0]), jnp.array([2.0, 2.0]))
        Array(5., dtype=float32)
    """
    return reduce_loss(jnp.square(_compute_error(x, target)), reduction)


@operation("L1Loss")
def l1_loss(x: Array, target: Array, reduction: str = "mean") -> Array:
    """Compute the absolute error |x − target|.

    Args:
        x: The predictions, of any shape.
        target: The targets, which broadcast with `x`.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the broadcast shape.

    Example:
        >>> F.l1_loss(jnp.array([1.0, 5.0]), jnp.array([2.0, 2.0]))
        Array(2., dtype=float32)
    """
    return reduce_loss(unary.abs(_compute_error(x, target)), reduction)


@operation("SmoothL1Loss")
def smooth_l1_loss(x: Array, target: Array, beta: float = 1.0, reduction: str = "none") -> Array:
    """Compute e²/(2·beta) where e = |x − target| < beta, otherwise e − beta/2 (Girshick, 2015).

    Args:
        x: The predictions, of any shape.
        target: The targets, with the shape of `x`.
        beta: The positive error at which the loss becomes linear.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the shape of `x`.

    Example:
        >>> F.smooth_l1_loss(jnp.array([0.5, 3.0]), jnp.zeros(2))
        Array([0.125, 2.5  ], dtype=float32)
    """
    validation.check_shape(x.shape, target=target)
    if beta <= 0:
        raise ValueError(f"'beta' must be positive, but got {beta}.")
    error = jnp.abs(_compute_error(x, target))
    return reduce_loss(jnp.where(error < beta, error**2 / (2 * beta), error - beta / 2), reduction)


@operation("BCEWithLogitsLoss")
def binary_cross_entropy_with_logits(
    x: Array,
    target: Array,
    weight: Array | None = None,
    pos_weight: Array | None = None,
    reduction: str = "mean",
) -> Array:
    """Compute −weight·(pos_weight·target·log σ(x) + (1 − target)·log(1 − σ(x))).

    σ is the sigmoid function.

    Args:
        x: The logits, of any shape.
        target: The probabilities of the positive class, with the shape of `x`.
        weight: The weight of each element, which broadcasts to `x`; by default 1.
        pos_weight: The weight of the positive class, which broadcasts to `x`; by default 1.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the shape of `x`.

    Example:
        >>> F.binary_cross_entropy_with_logits(jnp.zeros(2), jnp.array([0.0, 1.0]))  # log 2
        Array(0.6931, dtype=float32)
    """
    validation.check_float_dtype(x=x, target=target)
    validation.check_shape(x.shape, target=target)
    positive_weight = target if pos_weight is None else target * pos_weight
    loss = positive_weight * jax.nn.softplus(-x) + (1 - target) * jax.nn.softplus(x)
    return reduce_loss(loss if weight is None else loss * weight, reduction).astype(x.dtype)


@operation("BinaryCrossEntropy")
def binary_cross_entropy(
    x: Array, target: Array, weight: Array | None = None, reduction: str = "mean"
) -> Array:
    """Compute −weight·(target·log(x + ε) + (1 − target)·log(1 − x + ε)), with ε = 1e-12.

    Args:
        x: The predicted probabilities, of any shape.
        target: The target probabilities, with the shape of `x`.
        weight: The weight of each element, which broadcasts to `x`; by default 1.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the shape of `x`.

    Example:
        >>> F.binary_cross_entropy(jnp.array([0.25, 0.75]), jnp.array([1.0, 0.0]))  # log 4
        Array(1.3863, dtype=float32)
    """
    validation.check_float_dtype(x=x, target=target)
    validation.check_shape(x.shape, target=target)
    p = to_accumulation_dtype(x)
    loss = -(target * jnp.log(p + 1e-12) + (1 - target) * jnp.log(jnp.abs(1 - p) + 1e-12))
    return reduce_loss(loss if weight is None else loss * weight, reduction).astype(x.dtype)


@operation("KLDivLoss")
def kl_div(x: Array, target: Array, reduction: str = "mean", log_target: bool = False) -> Array:
    """Compute the Kullback-Leibler divergence target·(log target − x), or 0 where target ≤ 0.

    Args:
        x: The predicted log-probabilities, of any shape.
        target: The target probabilities, with the shape of `x`.
        reduction: "none", "mean", "sum", or "batchmean", which divides the sum by `len(x)`.
        log_target: `target` contains log-probabilities.

    Returns:
        A scalar; with "none", an array with the shape of `x`.

    Example:
        >>> F.kl_div(jnp.log(jnp.array([0.5, 0.5])), jnp.array([1.0, 0.0]), "sum")  # log 2
        Array(0.6931, dtype=float32)
    """
    validation.check_float_dtype(x=x, target=target)
    validation.check_shape(x.shape, target=target)
    if log_target:
        probabilities, log_probs = jnp.exp(target), target
    else:
        probabilities, log_probs = target, jnp.log(jnp.where(target <= 0, 1, target))
    loss = probabilities * jnp.where(probabilities <= 0, 0, log_probs - x)
    return (
        loss.sum() / len(jnp.atleast_1d(x))
        if reduction == "batchmean"
        else reduce_loss(loss, reduction)
    )


@operation("SoftMarginLoss")
def soft_margin_loss(x: Array, target: Array, reduction: str = "mean") -> Array:
    """Compute the logistic loss log(1 + exp(−target·x)).

    Args:
        x: The logits, of any shape.
        target: The labels, 1 or −1, with the shape of `x`.
        reduction: "none", "mean" or "sum".

    Returns:
        A scalar; with "none", an array with the shape of `x`.

    Example:
        >>> F.soft_margin_loss(jnp.array([1.0, 1.0]), jnp.array([1.0, -1.0]), "none")
        Array([0.3133, 1.3133], dtype=float32)
    """
    validation.check_shape(x.shape, target=target)
    return reduce_loss(jax.nn.softplus(-target * x), reduction)


@operation("HuberLoss")
def huber_loss(x: Array, target: Array, delta: float = 1.0, reduction: str = "mean") -> Array:
    """Compute e²/2 where e = |x − target| < delta, otherwise delta·(e − delta/2).

    Example:
        >>> F.huber_loss(jnp.array([1.0, 4.0]), jnp.zeros(2), delta=2.0, reduction="none")
        Array([0.5, 6. ], dtype=float32)
    """
    if delta <= 0:
        raise ValueError(f"'delta' must be positive, but got {delta}.")
    error = _compute_error(x, target)
    loss = optax.huber_loss(to_accumulation_dtype(error), delta=delta)
    return reduce_loss(loss, reduction).astype(error.dtype)


@operation("GaussianNLLLoss")
def gaussian_nll_loss(
    x: Array,
    target: Array,
    var: Array,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Array:
    """Compute (log v + (x − target)²/v)/2 with v = max(var, eps) (Nix and Weigend, 1994).

    `var` broadcasts with `x`, or lacks its last axis. `full` adds the constant log(2π)/2.

    Example:
        >>> F.gaussian_nll_loss(jnp.array([3.0]), jnp.array([1.0]), jnp.array([1.0]))
        Array(2., dtype=float32)
    """
    var = var[..., None] if x.ndim and var.shape == x.shape[:-1] else var
    validation.check_broadcastable(x.shape, var.shape)
    variance = jnp.maximum(to_floating_dtype(var), eps)
    loss = (jnp.log(variance) + jnp.square(_compute_error(x, target)) / variance) / 2
    return reduce_loss(loss + _HALF_LOG_TWO_PI * full, reduction)


@operation("PoissonNLLLoss")
def poisson_nll_loss(
    x: Array,
    target: Array,
    log_input: bool = True,
    full: bool = False,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Array:
    """Compute eˣ − target·x or, without `log_input`, x − target·log(x + eps).

    `full` adds Stirling's approximation of log(target!) where `target` exceeds 1.

    Example:
        >>> F.poisson_nll_loss(jnp.array([1.0]), jnp.array([2.0]))  # e − 2
        Array(0.7183, dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_broadcastable(x.shape, target.shape)
    rate, counts = to_accumulation_dtype(x), to_accumulation_dtype(target.astype(x.dtype))
    loss = jnp.exp(rate) - counts * rate if log_input else rate - counts * jnp.log(rate + eps)
    if full:
        stirling = (counts + 0.5) * jnp.log(jnp.maximum(counts, 1)) - counts + _HALF_LOG_TWO_PI
        loss += jnp.where(counts > 1, stirling, 0)
    return reduce_loss(loss, reduction).astype(x.dtype)


@operation("DiceLoss")
def dice_loss(x: Array, target: Array, smooth: float = 1e-5, axis: Axes = None) -> Array:
    """Compute 1 − 2·Σx·target/(Σx² + Σtarget² + smooth), summed over `axis` (Milletari, 2016).

    Example:
        >>> F.dice_loss(jnp.array([1.0, 0.0]), jnp.array([1.0, 1.0]))
        Array(0.3333, dtype=float32)
    """
    validation.check_shape(x.shape, target=target)
    x, target = map(to_floating_dtype, promote(x, target))
    a, b = to_accumulation_dtype(x), to_accumulation_dtype(target)
    return (1 - 2 * (a * b).sum(axis) / ((a * a + b * b).sum(axis) + smooth)).astype(x.dtype)
