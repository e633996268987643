"""Fused attention."""

from collections.abc import Sequence

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.ops._creation import arange
from jaxms.validation import ArgumentValidator

__all__ = ["flash_attention_score"]

_UNLIMITED = 2**31 - 1
# Finite, so that a padded query whose keys are all masked gives no NaN.
_MASK_VALUE = float(np.finfo(np.float32).min)


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: None = None,
    padding_mask: None = None,
    attn_mask: Tensor | None = None,
    prefix: Tensor | Sequence[int] | None = None,
    actual_seq_qlen: None = None,
    actual_seq_kvlen: None = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """dropout(softmax(scalar_value·query·keyᵀ + real_shift))·value, by `functional.attention`.

    `attn_mask` is non-zero where a key is hidden. It applies in sparse modes 0, 1 and 5; in modes
    2 to 4 it is only a template, and the mode defines the mask. The "TND" layout and an explicit
    `drop_mask` are not supported: `keep_prob` draws its own mask.
    """
    validator = ArgumentValidator("flash_attention_score")
    layout = validator.check_choice("input_layout", input_layout, ("BSH", "BNSD", "SBH", "BSND"))
    validator.check_supported("drop_mask", drop_mask, None)
    validator.check_supported("padding_mask", padding_mask, None)
    validator.check_supported("actual_seq_qlen", actual_seq_qlen, None)
    validator.check_supported("actual_seq_kvlen", actual_seq_kvlen, None)
    validator.check_supported("inner_precise", inner_precise, 0)
    validator.check_int("head_num", head_num, 1)
    validator.check_number("sparse_mode", validator.check_int("sparse_mode", sparse_mode), "[0, 5]")
    for name, x in {"query": query, "key": key, "value": value}.items():
        if getattr(x, "ndim", None) != len(layout):
            raise validator.make_error(ValueError, name, f"a Tensor in layout {layout}", x)
    packed_size = query.shape[2] if "H" in layout else query.shape[layout.index("N")]
    if packed_size % head_num if "H" in layout else packed_size != head_num:
        raise validator.make_error(ValueError, "head_num", f"that of {query.shape}", head_num)

    def to_bsnd(x: Tensor) -> Tensor:
        x = x.swapaxes(0, 1) if layout == "SBH" else x.swapaxes(1, 2) if layout == "BNSD" else x
        return x.reshape(*x.shape[:2], -1, packed_size // head_num) if "H" in layout else x

    query, key, value = map(to_bsnd, (query, key, value))
    lengths = query.shape[1], key.shape[1]
    is_causal = sparse_mode in (2, 3) and lengths[0] == lengths[1]
    mask = None
    if not is_causal:
        mask = make_attention_mask(lengths, attn_mask, prefix, pre_tokens, next_tokens, sparse_mode)
    y = apply_operation(
        F.attention,
        query,
        key,
        value,
        real_shift,
        mask,
        random_state.draw_key() if keep_prob < 1 else None,
        scale=validator.check_number("scalar_value", scalar_value),
        is_causal=is_causal,
        keep_prob=validator.check_number("keep_prob", keep_prob, "(0, 1]"),
        mask_value=_MASK_VALUE,
    )
    y = y.flatten(start_dim=2) if "H" in layout else y
    return y.swapaxes(0, 1) if layout == "SBH" else y.swapaxes(1, 2) if layout == "BNSD" else y


def make_attention_mask(
    lengths: tuple[int, int],
    attn_mask: Tensor | None,
    prefix: Tensor | Sequence[int] | None,
    pre_tokens: int,
    next_tokens: int,
    sparse_mode: int,
) -> Tensor | None:
    """True where a query attends to a key."""
    given = None if attn_mask is None else ~attn_mask.to(dtypes.bool_)
    has_band = min(pre_tokens, next_tokens) < max(lengths)
    if sparse_mode == 1 or (sparse_mode == 0 and (given is None or not has_band)):
        return given
    queries, keys = (arange(length, dtype=dtypes.int32) for length in lengths)
    # Modes 0 and 2 align the first query with the first key, and the others the last two.
    distance = keys - queries[:, None] - (0 if sparse_mode in (0, 2) else lengths[1] - lengths[0])
    if sparse_mode in (0, 4):
        mask = (distance >= -pre_tokens) & (distance <= next_tokens)
    else:
        mask = distance <= 0
    if sparse_mode == 5:
        if prefix is None:
            raise ValueError("For 'flash_attention_score', 'sparse_mode' 5 requires 'prefix'.")
        mask = mask | (keys < Tensor(prefix, dtypes.int32).reshape(-1, 1, 1, 1))
    return mask & given if given is not None and sparse_mode in (0, 5) else mask
