"""Fused attention in Pallas: padding, tiling, and the launches of the two passes."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl

from jaxms.functional._broadcasting import sum_to_shape
from jaxms.functional._kernels.attention_spec import (
    NEGLIGIBLE_BIAS,
    AttentionOperands,
    AttentionSpec,
)
from jaxms.functional._kernels.gpu import device
from jaxms.functional._kernels.gpu import pallas_attention_kernels as kernels
from jaxms.functional._kernels.gpu.pallas_attention_kernels import KernelConfig, Tiling
from jaxms.functional._kernels.gpu.pallas_launch import get_type, launch_kernel
from jaxms.typing import PyTree

_BLOCK_SIZE = 64


def _choose_tiling(kernel: Callable[..., None], head_size: int) -> Tiling:
    stage_count = 3 if device.has_large_shared_memory() else 2
    is_wide_backward = head_size > 64 and kernel is not kernels.compute_output
    return Tiling(_BLOCK_SIZE, 32 if is_wide_backward else 64, 4, stage_count)


def _pad_to(x: Array, shape: Sequence[int], value: int = 0) -> Array:
    widths = [(0, new - old) for new, old in zip(shape, x.shape, strict=True)]
    return jnp.pad(x, widths, constant_values=value)


def _round_up(length: int) -> int:
    return pl.cdiv(length, _BLOCK_SIZE) * _BLOCK_SIZE


def attend(operands: AttentionOperands[Array], spec: AttentionSpec) -> Array:
    query, key, value, bias, mask, seed = operands
    query_length, key_length = query.shape[1], key.shape[1]

    def pad_sequence(x: Array) -> Array:
        batch, length, heads, size = x.shape
        return _pad_to(x, (batch, _round_up(length), heads, max(pl.next_power_of_2(size), 16)))

    def pad_pairwise(x: Array, value: int) -> Array:
        x = jnp.broadcast_to(x, (*x.shape[:3], key_length))
        row_count = 1 if x.shape[2] == 1 else _round_up(query_length)
        return _pad_to(x, (*x.shape[:2], row_count, _round_up(key_length)), value)

    padded = AttentionOperands(
        pad_sequence(query),
        pad_sequence(key),
        pad_sequence(value),
        None if bias is None else pad_pairwise(bias, 0),
        None if mask is None else pad_pairwise(mask.astype(jnp.int8), 1),
        seed,
    )
    y = _attend_padded(KernelConfig(spec, query_length, key_length), padded)
    return y[:, :query_length, :, : value.shape[3]]


def _compute_loop_bounds(
    config: KernelConfig, tiling: Tiling, operands: AttentionOperands[Array], owns_keys: bool
) -> Array | None:
    """For each outer block, the range of inner blocks that the mask and the bias leave visible.

    A causal or padding mask that is data, not a constant, thus saves the same work.
    """
    bias, mask = operands.bias, operands.mask
    given = [x for x in (bias, mask) if x is not None]
    # Reading one mask for each head would cost more than the skipped blocks save.
    if not given or config.spec.is_causal or any(x.shape[1] > 1 for x in given):
        return None
    offsets = jnp.float32(0) if bias is None else bias.astype(jnp.float32)
    if mask is not None:
        offsets += jnp.where(mask != 0, 0, jnp.float32(config.spec.mask_value))
    offsets = offsets[:, :, : config.query_length, : config.key_length]
    is_visible = ~(offsets < offsets.max(3, keepdims=True) - NEGLIGIBLE_BIAS)
    lengths = (operands.query.shape[1], operands.key.shape[1])
    if is_visible.shape[2] > 1:
        is_visible = _pad_to(is_visible, (*is_visible.shape[:2], *lengths))
    else:
        is_visible = _pad_to(is_visible, (*is_visible.shape[:3], lengths[1]))
        is_visible = jnp.broadcast_to(is_visible, (*is_visible.shape[:2], *lengths))
    is_visible = is_visible.mT if owns_keys else is_visible
    batch, _, outer_length, inner_length = is_visible.shape
    block_count = inner_length // tiling.inner
    shape = (batch, 1, outer_length // tiling.outer, tiling.outer, block_count, tiling.inner)
    is_needed = is_visible.reshape(shape).any((3, 5))
    indices = lax.broadcasted_iota(jnp.int32, is_needed.shape, 3)
    start = jnp.where(is_needed, indices, block_count).min(3)
    return jnp.stack([start, jnp.where(is_needed, indices + 1, 0).max(3)], 3)


def _launch(
    kernel: Callable[..., None],
    config: KernelConfig,
    operands: AttentionOperands[Array],
    inputs: Sequence[Array],
    result_types: Sequence[jax.ShapeDtypeStruct],
    dscores: Array | None = None,
) -> PyTree:
    """Each program sees one head's whole sequence. `dscores` is an optional result, pre-filled."""
    batch, _, heads, head_size = operands.query.shape
    owns_keys = kernel is kernels.compute_key_value_grad
    tiling = _choose_tiling(kernel, max(head_size, operands.value.shape[3]))

    def make_sequence_spec(x: Array | jax.ShapeDtypeStruct) -> pl.BlockSpec:
        if x.ndim == 3:  # one statistic for each query: [batch, heads, length]
            return pl.BlockSpec((None, None, x.shape[2]), lambda h, b, _: (b, h, 0))
        group_size = heads // x.shape[2]
        return pl.BlockSpec(
            (None, x.shape[1], None, x.shape[3]),
            lambda h, b, _: (b, 0, lax.div(h, jnp.int32(group_size)), 0),
        )

    def make_pairwise_spec(x: Array | None) -> pl.BlockSpec | None:
        if x is None:
            return None
        has_batch, has_heads = (size > 1 for size in x.shape[:2])
        return pl.BlockSpec(
            (None, None, *x.shape[2:]),
            lambda h, b, _: (b if has_batch else 0, h if has_heads else 0, 0, 0),
        )

    bounds = _compute_loop_bounds(config, tiling, operands, owns_keys)
    operand_specs: PyTree = AttentionOperands._make([
        *map(make_sequence_spec, operands[:3]),
        *map(make_pairwise_spec, operands[3:5]),
        None if operands.seed is None else pl.BlockSpec((2,), lambda *_: (0,)),
    ])  # fmt: skip
    arguments = [dscores, operands, bounds, *inputs]
    in_specs = [make_pairwise_spec(dscores), operand_specs, make_pairwise_spec(bounds)]
    extra = [] if dscores is None else [dscores]
    length = (operands.key if owns_keys else operands.query).shape[1]
    return launch_kernel(
        f"attention_{kernel.__name__}",
        lambda _, *refs: kernel(config, tiling, *refs),
        arguments,
        [*result_types, *map(get_type, extra)],
        grid=(heads, batch, length // tiling.outer),
        warp_count=tiling.warp_count,
        stage_count=tiling.stage_count,
        in_specs=[*in_specs, *map(make_sequence_spec, inputs)],
        out_specs=[*map(make_sequence_spec, result_types), *map(make_pairwise_spec, extra)],
        input_output_aliases={0: len(result_types)} if extra else {},
    )


def _run_forward(config: KernelConfig, operands: AttentionOperands[Array]) -> tuple[Array, PyTree]:
    batch, length, heads, _ = operands.query.shape
    y_type = jax.ShapeDtypeStruct(
        (batch, length, heads, operands.value.shape[3]), operands.query.dtype
    )
    statistic = jax.ShapeDtypeStruct((batch, heads, length), jnp.float32)
    results = _launch(kernels.compute_output, config, operands, (), (y_type, statistic, statistic))
    return results[0], (operands, *results)


def _run_backward(config: KernelConfig, residuals: PyTree, dy: Array) -> PyTree:
    operands, y, *statistics = residuals
    query, key, value, bias = operands[:4]
    batch, query_length, heads, _ = query.shape
    launch_query_grad = functools.partial(
        _launch,
        kernels.compute_query_grad,
        config,
        operands,
        (y, dy, *statistics),
        (get_type(query), get_type(statistics[0])),
    )
    dquery, delta = launch_query_grad()
    types = [jax.ShapeDtypeStruct((*x.shape[:2], heads, x.shape[3]), x.dtype) for x in (key, value)]
    dkey, dvalue = (
        per_head.reshape(*key.shape[:3], -1, per_head.shape[3]).sum(3)
        for per_head in _launch(
            kernels.compute_key_value_grad, config, operands, (dy, *statistics, delta), types
        )
    )
    dbias = None
    if bias is not None:
        # A launch of its own, which is dead code unless the bias is trained.
        zeros = jnp.zeros((batch, heads, query_length, key.shape[1]), query.dtype)
        dscores = launch_query_grad(zeros)[2].astype(jnp.float32)
        dbias = sum_to_shape(dscores, bias.shape).astype(bias.dtype)
    return (AttentionOperands(dquery, dkey, dvalue, dbias, None, None),)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attend_padded(config: KernelConfig, operands: AttentionOperands[Array]) -> Array:
    return _run_forward(config, operands)[0]


_attend_padded.defvjp(_run_forward, _run_backward)
