"""Normalisation. Statistics are at least float32, and the returned ones have no gradient."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._broadcasting import expand_vector
from jaxms.functional._kernels.cpu import reductions as cpu_reductions
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import layer_norm as gpu_layer_norm
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.typing import Axes, PyTree

__all__ = [
    "batch_norm", "batch_norm_grad", "group_norm", "l2_normalize", "layer_norm", "layer_norm_grad",
    "lrn", "moving_statistics",
]  # fmt: skip

RankGroup: TypeAlias = tuple[Hashable, Sequence[Sequence[int]] | None]
"""An axis name, or None for this rank alone, and a partition of the ranks along it."""


@dispatch(cpu_reductions.sum_in_parts)
def sum_terms(term: Callable[..., Array], axes: tuple[int, ...], x: Array, *others: Array) -> Array:
    """Compute Σ term(x, *others) over `axes`, which are kept. The other arrays have x's rank."""
    return term(x, *others).sum(axes, keepdims=True)


def _compute_moments(
    x: Array, axes: Sequence[int], rank_group: RankGroup = (None, None)
) -> tuple[Array, Array]:
    """Return the mean and the biased variance over `axes` and the ranks of `rank_group`."""
    axes = tuple(axes)
    count = _sum_over_ranks(jnp.asarray(math.prod(x.shape[i] for i in axes), x.dtype), rank_group)
    mean = _sum_over_ranks(x.sum(axes, keepdims=True), rank_group) / count
    squares = sum_terms(lambda x, mean: jnp.square(x - mean), axes, x, mean)
    return mean, _sum_over_ranks(squares, rank_group) / count


def _sum_over_ranks(x: PyTree, rank_group: RankGroup) -> PyTree:
    axis_name, groups = rank_group
    return x if axis_name is None else lax.psum(x, axis_name, axis_index_groups=groups)


def _get_layer_norm_axes(
    x: Array, begin_norm_axis: int, begin_params_axis: int, **params: Array
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the normalised axes, and the axes over which γ and β are shared."""
    validation.check_float_dtype(x=x, **params)
    first_normalized_axis = validation.normalize_axis(begin_norm_axis, x.ndim, "begin_norm_axis")
    first_parameter_axis = validation.normalize_axis(begin_params_axis, x.ndim, "begin_params_axis")
    validation.check_shape(x.shape[first_parameter_axis:], **params)
    return tuple(range(first_normalized_axis, x.ndim)), tuple(range(first_parameter_axis))


@dispatch(gpu_layer_norm.compute_gradients)
def compute_layer_norm_grad(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    normalized_axes: tuple[int, ...],
    shared_axes: tuple[int, ...],
    epsilon: float,
) -> tuple[Array, Array, Array]:
    statistics_shape = x.shape[: normalized_axes[0]] + (1,) * len(normalized_axes)
    dy, gain = to_accumulation_dtype(dy), jnp.expand_dims(gamma, shared_axes)
    scale = 1 / jnp.sqrt(to_accumulation_dtype(variance).reshape(statistics_shape) + epsilon)
    normalization_operands = (to_accumulation_dtype(x), mean.reshape(statistics_shape), scale)

    def multiply_by_normalized(
        dy: Array, x: Array, mean: Array, scale: Array, gain: Array | int = 1
    ) -> Array:
        return dy * gain * ((x - mean) * scale)

    count = math.prod(x.shape[normalized_axes[0] :])
    mean_cotangent = sum_terms(jnp.multiply, normalized_axes, dy, gain) / count
    mean_projection = (
        sum_terms(multiply_by_normalized, normalized_axes, dy, *normalization_operands, gain)
        / count
    )
    dx = scale * (
        dy * gain
        - mean_cotangent
        - multiply_by_normalized(mean_projection, *normalization_operands)
    )
    dgamma, dbeta = (
        sum_terms(multiply_by_normalized, shared_axes, dy, *normalization_operands).reshape(
            gamma.shape
        ),
        dy.sum(shared_axes),
    )
    return dx.astype(x.dtype), dgamma.astype(gamma.dtype), dbeta.astype(gamma.dtype)


@operation("LayerNormGrad")
def layer_norm_grad(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[Array, Array, Array]:
    """Compute the gradients of `layer_norm`.

    Args:
        x: The input.
        dy: The cotangent of the result, with the shape of `x`.
        variance: The variance that `layer_norm` returned.
        mean: The mean that `layer_norm` returned.
        gamma: The scale, of shape `x.shape[begin_params_axis:]`.
        begin_norm_axis: As in `layer_norm`.
        begin_params_axis: As in `layer_norm`.
        epsilon: As in `layer_norm`.

    Returns:
        (dx, dgamma, dbeta), with the shapes of `x`, `gamma` and `gamma`.

    Example:
        >>> x, dy = jnp.array([[1.0, 5.0]]), jnp.array([[2.0, 3.0]])
        >>> variance, mean = jnp.array([[4.0]]), jnp.array([[3.0]])
        >>> dx, dgamma, dbeta = F.layer_norm_grad(x, dy, variance, mean, jnp.ones(2))
        >>> dgamma, dbeta  # dy·(x − mean)/√variance, and dy
        (Array([-2.,  3.], dtype=float32), Array([2., 3.], dtype=float32))
    """
    normalized_axes, shared_axes = _get_layer_norm_axes(
        x, begin_norm_axis, begin_params_axis, gamma=gamma
    )
    validation.check_shape(x.shape, dy=dy)
    return compute_layer_norm_grad(
        x, dy, variance, mean, gamma, normalized_axes, shared_axes, epsilon
    )


def _layer_norm_vjp(
    dy: Any, y: Any, x: Array, gamma: Array, beta: Array, **static_arguments: Any
) -> Any:
    _, mean, variance = y
    return layer_norm_grad(x, dy[0], variance, mean, gamma, **static_arguments)


@operation("LayerNorm", grad=_layer_norm_vjp)
def layer_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[Array, Array, Array]:
    """Compute gamma·(x − mean)/√(variance + epsilon) + beta over trailing axes (Ba et al., 2016).

    Args:
        x: A floating-point input.
        gamma: The scale, of shape `x.shape[begin_params_axis:]`.
        beta: The offset, with the shape and dtype of `gamma`.
        begin_norm_axis: The first of the axes over which the statistics are computed.
        begin_params_axis: The first of the axes that `gamma` and `beta` span.
        epsilon: Added to the variance.

    Returns:
        (y, mean, variance). y has the shape and dtype of `x`. The mean and the biased variance have
        size 1 along the normalised axes.

    Example:
        >>> y, mean, variance = F.layer_norm(jnp.array([[1.0, 5.0]]), jnp.ones(2), jnp.zeros(2))
        >>> y, mean.item(), variance.item()
        (Array([[-1.,  1.]], dtype=float32), 3.0, 4.0)
    """
    normalized_axes, shared_axes = _get_layer_norm_axes(
        x, begin_norm_axis, begin_params_axis, gamma=gamma, beta=beta
    )
    validation.check_same_dtype(gamma=gamma, beta=beta)
    mean, variance = _compute_moments(to_accumulation_dtype(x), normalized_axes)
    normalized = (x - mean) * lax.rsqrt(variance + epsilon)
    y = normalized * jnp.expand_dims(gamma, shared_axes) + jnp.expand_dims(beta, shared_axes)
    return y.astype(x.dtype), mean, variance


def _prepare_batch_norm_operands(
    x: Array, data_format: str, **vectors: Array
) -> tuple[Array, tuple[int, ...], list[Array]]:
    """Return x with its channels on axis 1, its other axes, and the vectors expanded to match."""
    validation.check_float_dtype(x=x, **vectors)
    axis = validation.get_channel_axis(x, data_format)
    validation.check_shape([x.shape[axis]], **vectors)
    # One row per pixel: XLA's CPU sums over several leading axes can be thirty times slower.
    x = to_accumulation_dtype(lax.collapse(x, 0, axis))
    expanded_vectors = [
        expand_vector(to_accumulation_dtype(vector), x.ndim, 1) for vector in vectors.values()
    ]
    return x, (0, *range(2, x.ndim)), expanded_vectors


@operation("BatchNormGrad", autocast=False)
def batch_norm_grad(
    dy: Array,
    x: Array,
    gamma: Array,
    mean: Array,
    variance: Array,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    axis_name: Hashable = None,
    groups: Sequence[Sequence[int]] | None = None,
) -> tuple[Array, Array, Array]:
    """Compute the gradients of `batch_norm`.

    Args:
        dy: The cotangent of the result, with the shape of `x`.
        x: The input, [N, C, ...].
        gamma: The scale, [C].
        mean: The mean that `batch_norm` returned, [C].
        variance: The variance that `batch_norm` returned, [C].
        is_training: The statistics are those of `x`, and are differentiated.
        epsilon: As in `batch_norm`.
        data_format: As in `batch_norm`.
        axis_name: As in `batch_norm`.
        groups: As in `batch_norm`.

    Returns:
        (dx, dgamma, dbeta), with the shapes of `x`, `gamma` and `gamma`.

    Example:
        >>> x, gamma = jnp.array([[7.0]]), jnp.ones(1)
        >>> mean, variance = jnp.array([1.0]), jnp.array([4.0])
        >>> F.batch_norm_grad(jnp.ones((1, 1)), x, gamma, mean, variance, epsilon=0.0)
        (Array([[0.5]], dtype=float32), Array([3.], dtype=float32), Array([1.], dtype=float32))
    """
    values, axes, (gain, mean, variance) = _prepare_batch_norm_operands(
        x, data_format, gamma=gamma, mean=mean, variance=variance
    )
    validation.check_shape(x.shape, dy=dy)
    dy, scale = to_accumulation_dtype(dy).reshape(values.shape), lax.rsqrt(variance + epsilon)
    dbeta = dy.sum(axes, keepdims=True)
    # This is as accurate as the mean, and does not materialise x − mean.
    dgamma = ((dy * values).sum(axes, keepdims=True) - mean * dbeta) * scale
    if is_training:
        local_sums = (dbeta, dgamma, jnp.asarray(x.size // gamma.size, dy.dtype))
        global_dbeta, global_dgamma, count = _sum_over_ranks(local_sums, (axis_name, groups))
        dy = dy - global_dbeta / count - (values - mean) * (scale * global_dgamma / count)
    dx = (dy * (gain * scale)).astype(x.dtype).reshape(x.shape)
    return dx, dgamma.ravel().astype(gamma.dtype), dbeta.ravel().astype(gamma.dtype)


def _batch_norm_vjp(
    dy: Any, y: Any, x: Array, gamma: Array, *_: Array, **static_arguments: Any
) -> Any:
    return *batch_norm_grad(dy[0], x, gamma, y[1], y[2], **static_arguments), None, None


@operation("BatchNorm", grad=_batch_norm_vjp, autocast=False, layout=Layout.EITHER)
def batch_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    axis_name: Hashable = None,
    groups: Sequence[Sequence[int]] | None = None,
) -> tuple[Array, Array, Array]:
    """Compute gamma·(x − mean)/√(variance + epsilon) + beta (Ioffe and Szegedy, 2015).

    Args:
        x: A floating-point input, [N, C, ...].
        gamma: The scale, [C].
        beta: The offset, [C].
        mean: The moving mean, [C].
        variance: The moving variance, [C].
        is_training: Use the batch's mean and biased variance instead of `mean` and `variance`.
        epsilon: Added to the variance.
        data_format: "NCHW" or "NCDHW"; or "NHWC" if the channel axis is the last.
        axis_name: A named axis over whose ranks the batch statistics are computed, or None.
        groups: A partition of those ranks, or None for a single group.

    Returns:
        (y, mean, variance): y with the shape and dtype of `x`, and the statistics used, [C].

    Example:
        >>> x, one, zero = jnp.array([[1.0], [5.0]]), jnp.ones(1), jnp.zeros(1)
        >>> y, mean, variance = F.batch_norm(x, one, zero, zero, one, is_training=True)
        >>> y.ravel(), mean.item(), variance.item()
        (Array([-1.,  1.], dtype=float32), 3.0, 4.0)
    """
    validation.check_same_dtype(gamma=gamma, beta=beta)
    values, axes, (gamma, beta, mean, variance) = _prepare_batch_norm_operands(
        x, data_format, gamma=gamma, beta=beta, mean=mean, variance=variance
    )
    if is_training:
        mean, variance = _compute_moments(values, axes, (axis_name, groups))
    y = (values - mean) * (gamma * lax.rsqrt(variance + epsilon)) + beta
    return y.astype(x.dtype).reshape(x.shape), mean.ravel(), variance.ravel()


@operation("BatchNorm", autocast=False)
def moving_statistics(
    mean: Array,
    variance: Array,
    batch_mean: Array,
    batch_variance: Array,
    count: int,
    weight: float,
) -> tuple[Array, Array]:
    """Update BatchNorm's moving averages: (1 − weight)·moving + weight·batch.

    Args:
        mean: The moving mean, [C].
        variance: The moving variance, [C].
        batch_mean: The batch's mean, [C].
        batch_variance: The batch's biased variance, [C]. It is scaled by count/(count − 1).
        count: The number of values per channel in the batch.
        weight: The weight of the batch.

    Returns:
        The new (mean, variance), which have no gradient.

    Example:
        >>> batch_mean, batch_variance = jnp.array([3.0]), jnp.array([4.0])
        >>> F.moving_statistics(jnp.zeros(1), jnp.ones(1), batch_mean, batch_variance, 2, 0.1)
        (Array([0.3], dtype=float32), Array([1.7], dtype=float32))
    """

    def update_moving_average(moving: Array, batch: Array) -> Array:
        return lax.stop_gradient((1 - weight) * moving + weight * batch).astype(moving.dtype)

    return update_moving_average(mean, batch_mean), update_moving_average(
        variance, batch_variance * (count / max(count - 1, 1))
    )


@operation("L2Normalize")
def l2_normalize(x: Array, axis: Axes = 0, epsilon: float = 1e-4) -> Array:
    """Compute x/√max(Σx², epsilon).

    Args:
        x: A floating-point input, of any shape.
        axis: The axes to sum over.
        epsilon: The lower bound of the squared norm.

    Returns:
        An array with the shape and dtype of `x`.

    Example:
        >>> F.l2_normalize(jnp.array([3.0, 4.0]))
        Array([0.6, 0.8], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    squares = jnp.square(to_accumulation_dtype(x)).sum(
        validation.normalize_axes(axis, x.ndim), keepdims=True
    )
    return (x * lax.rsqrt(jnp.maximum(squares, epsilon))).astype(x.dtype)


@operation("GroupNorm")
def group_norm(
    x: Array,
    num_groups: int,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
) -> Array:
    """Normalise each sample over each group of channels, then scale and shift (Wu and He, 2018).

    Args:
        x: A floating-point input, [N, C, ...].
        num_groups: The number of groups of consecutive channels. It must divide C.
        weight: The scale, [C], or None.
        bias: The offset, [C], or None.
        eps: Added to the variance.

    Returns:
        An array with the shape and dtype of `x`.

    Example:
        >>> F.group_norm(jnp.array([[1.0, 5.0, 30.0, 10.0]]), 2)
        Array([[-1.,  1.,  1., -1.]], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_min_rank(2, x=x)
    if x.shape[1] % num_groups:
        raise ValueError(f"'num_groups' {num_groups} must divide the channel count of {x.shape}.")
    groups = to_accumulation_dtype(x).reshape(
        len(x), num_groups, x.shape[1] // num_groups, *x.shape[2:]
    )
    mean, variance = _compute_moments(groups, range(2, groups.ndim))
    y = ((groups - mean) * lax.rsqrt(variance + eps)).reshape(x.shape)
    for name, vector, combine in (("weight", weight, jnp.multiply), ("bias", bias, jnp.add)):
        if vector is not None:
            validation.check_shape([x.shape[1]], **{name: vector})
            y = combine(y, expand_vector(vector, x.ndim, 1))
    return y.astype(x.dtype)


@operation("LRN")
def lrn(
    x: Array, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Array:
    """Apply local response normalisation, x/(bias + alpha·Σx²)^beta (Krizhevsky et al., 2012).

    Args:
        x: A floating-point input, [N, C, H, W].
        depth_radius: The sum includes this many channels on each side.
        bias: The constant term.
        alpha: The coefficient of the sum.
        beta: The exponent.

    Returns:
        An array with the shape and dtype of `x`.

    Example:
        >>> F.lrn(jnp.array([[[[3.0]], [[4.0]]]]), depth_radius=1, bias=0.0).ravel()
        Array([0.6, 0.8], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_rank(4, x=x)
    padded = jnp.pad(
        jnp.square(to_accumulation_dtype(x)), ((0, 0), (depth_radius,) * 2, (0, 0), (0, 0))
    )
    squares = sum(padded[:, i : i + x.shape[1]] for i in range(2 * depth_radius + 1))
    return (x * (bias + alpha * squares) ** -beta).astype(x.dtype)
