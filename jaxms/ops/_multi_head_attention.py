"""Multi-head attention between its input and output projections."""

import math
from collections.abc import Mapping, Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = ["multi_head_attention_forward"]


def project_inputs(
    validator: ArgumentValidator,
    inputs: tuple[Tensor, Tensor, Tensor],
    weight: Tensor | None,
    separate_weights: Sequence[Tensor | None],
    bias: Tensor | None,
    batch_first: bool,
) -> list[Tensor]:
    """Return the projected query, key and value, each as [batch, length, features]."""
    query, key, value = inputs
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        shapes = (query.shape, key.shape, value.shape)
        raise validator.make_error(ValueError, "query", "of rank 2 or 3, as key and value", shapes)
    if weight is not None and query is key is value:
        projections = apply_operation(F.dense, query, weight, bias).chunk(3, -1)
    else:
        weights = separate_weights if weight is None else weight.chunk(3)
        layers = zip(inputs, weights, (None,) * 3 if bias is None else bias.chunk(3), strict=True)
        projections = [apply_operation(F.dense, *layer) for layer in layers]
    if query.ndim == 2:
        return [x.expand_dims(0) for x in projections]
    return [x if batch_first else x.swapaxes(0, 1) for x in projections]


def _combine_masks(
    validator: ArgumentValidator,
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
    score_shape: tuple[int, int, int, int],
) -> Tensor | None:
    """Return the sum of the masks as a bias of rank 4."""
    (batch, head_count, _, key_length), pairs = score_shape, score_shape[2:]
    padding_shapes = [(batch, key_length), (key_length,)][: 1 + (batch == 1)]
    # For each mask, its accepted shapes and their forms in rank 4.
    masks: dict[str, tuple[Tensor | None, dict[tuple[int, ...], tuple[int, ...]]]] = {
        "key_padding_mask": (key_padding_mask, dict.fromkeys(padding_shapes, (batch, 1, 1, -1))),
        "attn_mask": (
            attn_mask,
            {pairs: (1, 1, *pairs), (batch * head_count, *pairs): score_shape},
        ),
    }
    bias = None
    for name, (mask, shapes) in masks.items():
        if mask is None:
            continue
        if mask.shape not in shapes:
            raise validator.make_error(ValueError, name, f"of a shape in {[*shapes]}", mask.shape)
        if mask.dtype in (dtypes.bool_, dtypes.uint8):
            mask = apply_operation(F.select, mask.to(dtypes.bool_), -math.inf, 0.0)
        elif mask.dtype not in dtypes.float_type:
            raise validator.make_error(ValueError, name, "boolean or floating-point", mask.dtype)
        term = mask.reshape(shapes[mask.shape])
        bias = term if bias is None else bias + term
    return bias


def attend_by_head(
    validator: ArgumentValidator,
    projections: Sequence[Tensor],
    head_count: int,
    masks: tuple[Tensor | None, Tensor | None],
    appended: tuple[Tensor | None, Tensor | None],
    add_zero_attn: bool,
    options: Mapping[str, object],
    need_weights: bool,
) -> tuple[Tensor, ...]:
    """Return the result, [batch, length, features], and with `need_weights` those of each head.

    `masks` is (key_padding_mask, attn_mask), `appended` is (bias_k, bias_v), and `options` has
    keyword arguments of `functional.attention`.
    """

    def append_positions(x: Tensor, learned: Tensor | None) -> Tensor:
        if learned is not None:
            position = learned.to(x.dtype).broadcast_to((len(x), 1, x.shape[2]))
            x = apply_operation(F.concat, [x, position], 1)
        return apply_operation(F.pad, x, (0, 0, 0, 1)) if add_zero_attn else x

    query, key, value = projections
    bias = _combine_masks(validator, *masks, (len(query), head_count, query.shape[1], key.shape[1]))
    key, value = map(append_positions, (key, value), appended)
    if bias is not None and key.shape[1] > bias.shape[3]:
        bias = apply_operation(F.pad, bias, (0, key.shape[1] - bias.shape[3]))
    query, key, value = (
        x.reshape(*x.shape[:2], head_count, x.shape[2] // head_count) for x in (query, key, value)
    )
    y = apply_operation(F.attention, query, key, value, bias=bias, **options).flatten(start_dim=2)
    if not need_weights:
        return (y,)
    # A separate operation, which a compiled program drops if the caller ignores the weights.
    return y, apply_operation(F.attention_weights, query, key, bias=bias, **options)


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: None = None,
    static_v: None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: DTypeLike = dtypes.float32,
) -> tuple[Tensor, Tensor]:
    """Compute `nn.MultiheadAttention` of [length, batch, features] with the given parameters.

    `k_is_v`, `q_is_k` and `dtype` are hints.
    """
    validator = ArgumentValidator("multi_head_attention_forward")
    validator.check_supported("static_k", static_k, None)
    validator.check_supported("static_v", static_v, None)
    validator.check_equal("query.shape[-1]", query.shape[-1], embed_dim_to_check)
    validator.check_equal("embed_dim_to_check % num_heads", embed_dim_to_check % num_heads, 0)
    weight = None if use_separate_proj_weight else in_proj_weight
    weights = (weight, (q_proj_weight, k_proj_weight, v_proj_weight), in_proj_bias)
    projections = project_inputs(validator, (query, key, value), *weights, False)
    options: dict[str, object] = {"is_causal": is_causal}
    if training and dropout_p:
        options |= {"dropout_key": random_state.draw_key(), "keep_prob": 1 - dropout_p}
    arguments = ((key_padding_mask, attn_mask), (bias_k, bias_v), add_zero_attn, options)
    y, scores = attend_by_head(validator, projections, num_heads, *arguments, True)
    y = apply_operation(F.dense, y, out_proj_weight, out_proj_bias)
    scores = scores.mean(1) if average_attn_weights else scores
    return (y.swapaxes(0, 1), scores) if query.ndim == 3 else (y[0], scores[0])
