"""Scaled dot-product attention."""

import math

import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._kernels import dropout_mask
from jaxms.functional._kernels.attention_spec import AttentionOperands, AttentionSpec
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import attention as gpu_attention
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.activations import softmax
from jaxms.functional.matmul_ops import batch_mat_mul
from jaxms.typing import Shape

__all__ = ["attention", "attention_weights"]


def _compute_weights(operands: AttentionOperands[Array], spec: AttentionSpec) -> Array:
    """The probabilities after dropout: [batch, heads, query_length, key_length]."""
    query, key = operands.query * spec.scale, operands.key
    scores = to_accumulation_dtype(_multiply_by_head(query.swapaxes(1, 2), key, transpose=True))
    if operands.mask is not None:
        scores = jnp.where(operands.mask, scores, spec.mask_value)
    if operands.bias is not None:
        scores += operands.bias.astype(scores.dtype)
    if spec.is_causal:
        query_length, key_length = scores.shape[2:]
        is_visible = jnp.tri(query_length, key_length, key_length - query_length, bool)
        scores = jnp.where(is_visible[None, None], scores, -jnp.inf)
    weights = softmax(scores)
    if operands.seed is not None:
        is_kept = dropout_mask.make_mask(operands.seed, weights.shape, spec.keep_prob)
        weights = jnp.where(is_kept, weights / spec.keep_prob, 0)
    return weights.astype(query.dtype)


def _multiply_by_head(a: Array, b: Array, transpose: bool) -> Array:
    """[batch, heads, rows, ·] times keys or values, of which a group of heads shares one head."""
    batch, heads, row_count, size = a.shape
    grouped = a.reshape(batch, b.shape[2], heads // b.shape[2] * row_count, size)
    product = batch_mat_mul(grouped, b.swapaxes(1, 2), False, transpose)
    return product.reshape(batch, heads, row_count, product.shape[3])


@dispatch(gpu_attention.attend_with_cudnn, gpu_attention.attend_with_pallas)
def compute_attention(operands: AttentionOperands[Array], spec: AttentionSpec) -> Array:
    weights = _compute_weights(operands, spec)
    return _multiply_by_head(weights, operands.value, transpose=False).swapaxes(1, 2)


def _expand_to_scores(name: str, x: Array | None, shape: Shape) -> Array | None:
    if x is None:
        return None
    sizes = zip(x.shape[::-1], shape[::-1], strict=False)
    if x.ndim > 4 or any(size not in (1, expected) for size, expected in sizes):
        raise ValueError(f"'{name}' must broadcast to the scores' {shape}, but got {x.shape}.")
    return jnp.expand_dims(x, range(4 - x.ndim))


def _validate_arguments(
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None,
    mask: Array | None,
    dropout_key: Array | None,
    scale: float | None,
    is_causal: bool,
    keep_prob: float,
    mask_value: float,
) -> tuple[AttentionOperands[Array], AttentionSpec]:
    validation.check_float_dtype(query=query)
    validation.check_same_dtype(query=query, key=key, value=value)
    validation.check_rank(4, query=query, key=key, value=value)
    (batch, query_length, heads, head_size), (_, key_length, key_heads, _) = query.shape, key.shape
    validation.check_shape((batch, key_length, key_heads, head_size), key=key)
    validation.check_shape((*key.shape[:3], value.shape[3]), value=value)
    if not key_heads or heads % key_heads:
        raise ValueError(f"the {key_heads} heads of 'key' must divide the {heads} of 'query'.")
    if is_causal and query_length > key_length:
        raise ValueError(f"'is_causal' needs at least {query_length} keys, but got {key_length}.")
    if mask is not None and mask.dtype != jnp.bool_:
        raise TypeError(f"'mask' must be boolean, but got {mask.dtype}. Use 'bias' to add values.")
    if bias is not None:
        validation.check_float_dtype(bias=bias)
    dropout_mask.check_keep_prob(keep_prob)
    if keep_prob < 1 and dropout_key is None:
        raise ValueError(f"'dropout_key' is required when 'keep_prob' is {keep_prob}.")
    shape = (batch, heads, query_length, key_length)
    operands = AttentionOperands(
        query,
        key,
        value,
        _expand_to_scores("bias", bias, shape),
        _expand_to_scores("mask", mask, shape),
        None if dropout_key is None or keep_prob == 1 else dropout_mask.make_seed(dropout_key),
    )
    scale = max(head_size, 1) ** -0.5 if scale is None else scale
    return operands, AttentionSpec(scale, is_causal, keep_prob, mask_value)


@operation("Attention", is_matmul=True)
def attention(
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    dropout_key: Array | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    keep_prob: float = 1.0,
    mask_value: float = -math.inf,
) -> Array:
    """softmax(scale·query·keyᵀ + bias)·value for each head (Vaswani et al., 2017).

    On a GPU, float16 and bfloat16 inputs run in a fused kernel that stores no score matrix.

    Args:
        query: [batch, query_length, heads, head_size].
        key: [batch, key_length, key_heads, head_size]. `key_heads` divides `heads`, and
            consecutive query heads share a key head.
        value: [batch, key_length, key_heads, value_size].
        bias: Added to the scores. It broadcasts to [batch, heads, query_length, key_length].
        mask: Booleans that broadcast likewise. Where it is false, `mask_value` replaces the
            scaled product.
        dropout_key: A random key, required if `keep_prob` is below 1.
        scale: 1/√head_size by default.
        is_causal: Each query attends to the keys up to its own position. The last query is at
            the position of the last key, as it is when earlier keys come from a cache.
        keep_prob: `dropout` of the probabilities, with the mask that `dropout` draws.
        mask_value: With the default, a row that is masked entirely gives NaN.

    Returns:
        [batch, query_length, heads, value_size].

    Example:
        >>> query = key = jnp.zeros((1, 3, 1, 4))
        >>> value = jnp.array([2.0, 4.0, 9.0]).reshape(1, 3, 1, 1)
        >>> print(F.attention(query, key, value, is_causal=True).ravel().round(3))
        [2. 3. 5.]
    """
    arrays = (query, key, value, bias, mask, dropout_key)
    return compute_attention(*_validate_arguments(*arrays, scale, is_causal, keep_prob, mask_value))


@operation("Attention", is_matmul=True)
def attention_weights(
    query: Array,
    key: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    dropout_key: Array | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    keep_prob: float = 1.0,
    mask_value: float = -math.inf,
) -> Array:
    """The weights that `attention` with the same arguments gives to the values.

    Returns:
        [batch, heads, query_length, key_length].

    Example:
        >>> query = key = jnp.zeros((1, 2, 1, 4))
        >>> print(F.attention_weights(query, key, is_causal=True)[0, 0])
        [[1.  0. ]
         [0.5 0.5]]
    """
    arrays = (query, key, key, bias, mask, dropout_key)
    return _compute_weights(*_validate_arguments(*arrays, scale, is_causal, keep_prob, mask_value))
