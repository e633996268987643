"""Fused attention on a GPU: cuDNN's kernel where it applies, otherwise one in Pallas."""

import jax
from jax import Array

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.attention_spec import AttentionOperands, AttentionSpec
from jaxms.functional._kernels.gpu import device

# With fewer queries, as in token generation, the score matrix is small and a tile mostly padding.
_MIN_QUERY_LENGTH = 16
_MAX_HEAD_SIZE = 128


def is_fusable(operands: AttentionOperands[Array], spec: AttentionSpec) -> bool:
    query, key, value = operands[:3]
    return (
        device.supports_kernels()
        and device.is_half_precision(query)
        and query.shape[1] >= _MIN_QUERY_LENGTH
        and max(query.shape[3], value.shape[3]) <= _MAX_HEAD_SIZE
        # Triton's offsets are signed 32-bit integers.
        and all(0 < x.size < 2**31 for x in jax.tree.leaves(operands))
        and key.shape[1] > 1
    )


def _suits_cudnn(operands: AttentionOperands[Array], spec: AttentionSpec) -> bool:
    """cuDNN takes no dropout key, and gives NaN or no gradient for several masks and biases."""
    query, key, value, *optional = operands
    return (
        is_fusable(operands, spec)
        and not dispatch.is_emulating_cuda()
        and all(x is None for x in optional)
        and query.shape[3] == value.shape[3]
        and query.shape[3] % 8 == 0
        # Its causal mask aligns the first query with the first key.
        and (query.shape[1] == key.shape[1] or not spec.is_causal)
    )


@dispatch.kernel("cuda", _suits_cudnn, is_custom_call=True, has_vjp=True)
def attend_with_cudnn(operands: AttentionOperands[Array], spec: AttentionSpec) -> Array:
    return jax.nn.dot_product_attention(
        operands.query,
        operands.key,
        operands.value,
        scale=spec.scale,
        is_causal=spec.is_causal,
        implementation="cudnn",
    )


@dispatch.kernel("cuda", is_fusable, is_custom_call=True, has_vjp=True)
def attend_with_pallas(operands: AttentionOperands[Array], spec: AttentionSpec) -> Array:
    from jaxms.functional._kernels.gpu import pallas_attention

    return pallas_attention.attend(operands, spec)
