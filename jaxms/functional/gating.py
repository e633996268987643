"""Operations that gate channels or select among them."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels import dropout_mask
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = ["channel_dropout", "glu", "gumbel_softmax", "swiglu"]


def _split_in_half(x: Array, axis: int) -> list[Array]:
    validation.check_float_dtype(x=x)
    if x.shape[validation.normalize_axis(axis, x.ndim)] % 2:
        raise ValueError(f"axis {axis} must have an even size, but the shape is {x.shape}.")
    return jnp.split(x, 2, axis)


@operation("GLU")
def glu(x: Array, axis: int = -1) -> Array:
    """Compute a·sigmoid(b), where a and b are the halves of `x` along `axis` (Dauphin, 2017).

    Example:
        >>> F.glu(jnp.array([3.0, 0.0]))
        Array([1.5], dtype=float32)
    """
    values, gates = _split_in_half(x, axis)
    return values * jax.nn.sigmoid(gates)


@operation("Swiglu")
def swiglu(x: Array, axis: int = -1) -> Array:
    """Compute silu(a)·b, where a and b are the halves of `x` along `axis` (Shazeer, 2020).

    Example:
        >>> F.swiglu(jnp.array([1.0, 10.0]))
        Array([7.3106], dtype=float32)
    """
    gates, values = _split_in_half(x, axis)
    return (jax.nn.silu(to_accumulation_dtype(gates)) * values).astype(x.dtype)


@operation("GumbelSoftmax")
def gumbel_softmax(
    logits: Array, key: Array, tau: float = 1.0, hard: bool = False, axis: int = -1
) -> Array:
    """Sample softmax((logits + Gumbel noise)/tau) along `axis` (Jang et al., 2017).

    With `hard`, the result is one-hot, and has the gradient of the soft sample.

    Example:
        >>> F.gumbel_softmax(jnp.array([0.0, 99.0]), jax.random.key(0), hard=True)
        Array([0., 1.], dtype=float32)
    """
    validation.check_float_dtype(logits=logits)
    validation.check_min_rank(1, logits=logits)
    axis = validation.normalize_axis(axis, logits.ndim)
    noise = jax.random.gumbel(key, logits.shape, jnp.float32)
    sample = jax.nn.softmax((logits + noise) / tau, axis)
    if hard:
        one_hot = jax.nn.one_hot(sample.argmax(axis), sample.shape[axis], axis=axis)
        sample = one_hot + (sample - lax.stop_gradient(sample))
    return sample.astype(logits.dtype)


@operation("Dropout")
def channel_dropout(
    x: Array, key: Array, keep_prob: float = 0.5, spatial_rank: int = 2
) -> tuple[Array, Array]:
    """Zero random channels, and divide the others by `keep_prob` (Tompson et al., 2015).

    A channel spans the last `spatial_rank` axes. Returns the result and the boolean mask of the
    elements that are kept, both with the shape of `x`.

    Example:
        >>> y, mask = F.channel_dropout(jnp.ones((50, 2)), jax.random.key(0), spatial_rank=1)
        >>> sorted(set(map(tuple, y.tolist())))
        [(0.0, 0.0), (2.0, 2.0)]
    """
    validation.check_min_rank(spatial_rank, x=x)
    if keep_prob == 0:
        return jnp.zeros_like(x), jnp.zeros(x.shape, bool)
    dropout_mask.check_keep_prob(keep_prob)
    shape = x.shape[: x.ndim - spatial_rank] + (1,) * spatial_rank
    is_kept = dropout_mask.make_mask(dropout_mask.make_seed(key), shape, keep_prob)
    y = jnp.where(is_kept, x / keep_prob, 0).astype(x.dtype)
    return y, jnp.broadcast_to(is_kept, x.shape)
