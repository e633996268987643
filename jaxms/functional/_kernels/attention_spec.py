"""The arguments that attention's reference implementation and its kernels share."""

import dataclasses
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

NEGLIGIBLE_BIAS = 8000.0
"""A key whose bias is this far below the largest in its row counts as masked. Its probability is
zero in float32 unless the row's scores differ by nearly as much. Published masks use 10,000."""


class AttentionOperands(NamedTuple, Generic[T]):
    """Arrays, or a kernel's references to them.

    Attributes:
        query: [batch, query_length, heads, head_size].
        key: [batch, key_length, key_heads, head_size].
        value: [batch, key_length, key_heads, value_size].
        bias: Rank 4, broadcastable to [batch, heads, query_length, key_length].
        mask: Shaped as the bias; true where a key is attended to.
        seed: The dropout seed.
    """

    query: T
    key: T
    value: T
    bias: T | None
    mask: T | None
    seed: T | None


@dataclasses.dataclass(frozen=True)
class AttentionSpec:
    """The static arguments of `functional.attention`."""

    scale: float
    is_causal: bool
    keep_prob: float
    mask_value: float
