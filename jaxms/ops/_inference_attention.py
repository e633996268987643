"""Attention for inference with padded batches, and deformable attention."""

from collections.abc import Sequence
from typing import TypeAlias

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops._attention import flash_attention_score, make_attention_mask
from jaxms.ops._creation import arange
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator

__all__ = [
    "incre_flash_attention",
    "multi_scale_deformable_attn_function",
    "prompt_flash_attention",
]

Lengths: TypeAlias = Tensor | Sequence[int]
"""The number of valid positions of each sample."""


def _reject_arguments(validator: ArgumentValidator, **arguments: object) -> None:
    for name, value in arguments.items():
        validator.check_supported(name, value, None)


def _find_valid_positions(lengths: Lengths, position_count: int) -> Tensor:
    limits = lengths if isinstance(lengths, Tensor) else Tensor(lengths)
    return arange(position_count, dtype=dtypes.int32) < limits.reshape(-1, 1)


def _attend(
    validator: ArgumentValidator,
    inputs: tuple[Tensor, Tensor, Tensor],
    head_counts: tuple[int, int],
    layout: str,
    scale: float,
    bias: Tensor | None,
    is_visible: Tensor | None,
    key_lengths: Lengths | None,
) -> Tensor:
    """Attend to the keys that are visible, [..., queries, keys], and within `key_lengths`."""
    (query, key, _), (head_count, key_head_count) = inputs, head_counts
    key_ratio = key.shape[-1 if layout == "BSH" else 1] / query.shape[-1 if layout == "BSH" else 1]
    validator.check_equal(
        "num_key_value_heads", key_head_count or head_count, round(head_count * key_ratio)
    )
    if key_lengths is not None:
        is_valid = _find_valid_positions(key_lengths, key.shape[-2])[:, None, None]
        is_visible = is_valid if is_visible is None else is_valid & is_visible
    return flash_attention_score(
        *inputs,
        head_count,
        None if bias is None else bias[..., : query.shape[-2], : key.shape[-2]],
        attn_mask=None if is_visible is None else ~is_visible,
        scalar_value=scale,
        input_layout=layout,
        sparse_mode=1,
    )


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    pse_shift: Tensor | None = None,
    deq_scale1: None = None,
    quant_scale1: None = None,
    deq_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = 2147483647,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """`flash_attention_score` with a length for each sample. Queries beyond it give zeros.

    Quantization is not supported, and `inner_precise` is a hint.
    """
    validator = ArgumentValidator("prompt_flash_attention")
    _reject_arguments(
        validator,
        deq_scale1=deq_scale1,
        quant_scale1=quant_scale1,
        deq_scale2=deq_scale2,
        quant_scale2=quant_scale2,
        quant_offset2=quant_offset2,
    )
    layout = validator.check_choice("input_layout", input_layout, ("BSH", "BNSD"))
    validator.check_number("sparse_mode", validator.check_int("sparse_mode", sparse_mode), "[0, 4]")
    if sparse_mode > 2:
        # These modes align the last valid query with the last valid key.
        validator.check_supported("actual_seq_lengths", actual_seq_lengths, None)
        validator.check_supported("actual_seq_lengths_kv", actual_seq_lengths_kv, None)
    if attn_mask is not None and attn_mask.ndim == 3:
        attn_mask = attn_mask.expand_dims(1)
    lengths = (query.shape[-2], key.shape[-2])
    mask = make_attention_mask(lengths, attn_mask, None, pre_tokens, next_tokens, sparse_mode)
    options = (layout, scale_value, pse_shift, mask, actual_seq_lengths_kv)
    y = _attend(validator, (query, key, value), (num_heads, num_key_value_heads), *options)
    if actual_seq_lengths is None:
        return y
    is_valid = _find_valid_positions(actual_seq_lengths, lengths[0])[..., None]
    return apply_operation(F.select, is_valid if layout == "BSH" else is_valid[:, None], y, 0)


def incre_flash_attention(
    query: Tensor,
    key: Sequence[Tensor],
    value: Sequence[Tensor],
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths | None = None,
    pse_shift: Tensor | None = None,
    dequant_scale1: None = None,
    quant_scale1: None = None,
    dequant_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    antiquant_scale: None = None,
    antiquant_offset: None = None,
    block_table: None = None,
    num_heads: int = 1,
    input_layout: str = "BSH",
    scale_value: float = 1.0,
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
    kv_padding_size: None = None,
) -> Tensor:
    """Attend with one query for each sample to the first `actual_seq_lengths` cached keys.

    `key` and `value` are lists of parts of the batch. Quantization, paging and left padding are
    not supported, and `inner_precise` is a hint.
    """
    validator = ArgumentValidator("incre_flash_attention")
    _reject_arguments(
        validator,
        dequant_scale1=dequant_scale1,
        quant_scale1=quant_scale1,
        dequant_scale2=dequant_scale2,
        quant_scale2=quant_scale2,
        quant_offset2=quant_offset2,
        antiquant_scale=antiquant_scale,
        antiquant_offset=antiquant_offset,
        block_table=block_table,
        kv_padding_size=kv_padding_size,
    )
    validator.check_supported("block_size", block_size, 0)
    layout = validator.check_choice("input_layout", input_layout, ("BSH", "BNSD"))
    inputs = (query, apply_operation(F.concat, key), apply_operation(F.concat, value))
    mask = None if attn_mask is None else (attn_mask == 0).reshape(len(attn_mask), 1, 1, -1)
    options = (layout, scale_value, pse_shift, mask, actual_seq_lengths)
    return _attend(validator, inputs, (num_heads, num_key_value_heads), *options)


def multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """Sum bilinear samples of several feature maps for each query (Zhu et al., 2021).

    Args:
        value: The pixels of all maps, [batch, pixels, heads, size].
        shape: The (height, width) of each map, [maps, 2]. It is read on the host.
        offset: The index of the first pixel of each map, [maps]. It is read on the host.
        locations: The (x, y) of the samples in [0, 1], [batch, queries, heads, maps, points, 2].
        weight: The weight of each sample, [batch, queries, heads, maps, points].

    Returns:
        A Tensor of shape [batch, queries, heads·size].
    """
    name = "multi_scale_deformable_attn_function"
    check_rank(name, "value", value, 4)
    check_rank(name, "locations", locations, 6)
    (batch_size, _, head_count, size), query_count = value.shape, locations.shape[1]
    features = value.transpose(0, 2, 3, 1).flatten(start_dim=0, end_dim=1)
    grids, weights = (
        x.swapaxes(1, 2).flatten(start_dim=0, end_dim=1) for x in (2 * locations - 1, weight)
    )
    terms = []
    for i, ((height, width), start) in enumerate(
        zip(*to_static_argument((shape, offset)), strict=True)
    ):
        images = features[..., start : start + height * width].reshape(-1, size, height, width)
        samples = apply_operation(F.grid_sample, images, grids[:, :, i])
        terms.append((samples * weights[:, None, :, i]).sum(-1))
    total = apply_operation(F.addn, terms)
    return total.reshape(batch_size, head_count * size, query_count).swapaxes(1, 2)
