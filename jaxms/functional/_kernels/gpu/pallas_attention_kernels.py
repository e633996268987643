"""The device code of fused attention (Dao, 2023, "FlashAttention-2").

A program owns one block of queries or keys of one head, and loops over the blocks of the other.
The backward pass is two kernels without atomic additions, so it is deterministic.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.typing import DTypeLike

from jaxms.functional._kernels import dropout_mask
from jaxms.functional._kernels.attention_spec import AttentionOperands, AttentionSpec
from jaxms.functional._kernels.gpu.pallas_launch import Ref
from jaxms.typing import PyTree

_LOG2_E = math.log2(math.e)


class Tiling(NamedTuple):
    """The size of a program's own block and of those that it loops over, and Triton's options."""

    outer: int
    inner: int
    warp_count: int
    stage_count: int


@dataclasses.dataclass(frozen=True)
class KernelConfig:
    """The static arguments. The lengths are those before padding."""

    spec: AttentionSpec
    query_length: int
    key_length: int


def _dot(a: Array, b: Array, transpose_b: bool = False) -> Array:
    dimensions = (((1,), (int(transpose_b),)), ((), ()))
    return lax.dot_general(a, b, dimensions, lax.Precision.DEFAULT, jnp.float32)


def _get_block(index: Array, size: int) -> pl.Slice:
    return pl.Slice(pl.multiple_of(index * size, size), size)


class _Program:
    """One thread block. The grid is (heads, batch, blocks); with `owns_keys`, blocks of keys."""

    def __init__(
        self, config: KernelConfig, tiling: Tiling, refs: AttentionOperands[Ref], owns_keys: bool
    ) -> None:
        self.config, self.tiling, self.refs, self.owns_keys = config, tiling, refs, owns_keys
        # Under a causal mask the longest loops start first, which balances the last wave.
        self.index = pl.program_id(2) if owns_keys else pl.num_programs(2) - 1 - pl.program_id(2)
        self.block = _get_block(self.index, tiling.outer)
        head_index = pl.program_id(1) * pl.num_programs(0) + pl.program_id(0)
        self.first_dropout_row = head_index * config.query_length
        # Scores are kept in base 2, unless a bias or fill value could overflow when scaled.
        self.is_base_two = refs.bias is None and refs.mask is None

    def run_loop(
        self, step: Callable[["_Tile", PyTree], PyTree], carry: PyTree, bounds: Ref | None
    ) -> PyTree:
        """Call `step` on each tile that is not masked out entirely."""
        tiling, config = self.tiling, self.config

        def visit(is_on_diagonal: bool, index: Array, carry: PyTree) -> PyTree:
            return step(_Tile(self, _get_block(index, tiling.inner), is_on_diagonal), carry)

        visit_interior, visit_diagonal = (functools.partial(visit, flag) for flag in (False, True))
        if bounds is not None:
            return lax.fori_loop(
                bounds[self.index, 0], bounds[self.index, 1], visit_interior, carry
            )
        length = (self.refs.query if self.owns_keys else self.refs.key).shape[0]
        start, stop = jnp.int32(0), jnp.int32(length // tiling.inner)
        if not config.spec.is_causal:
            return lax.fori_loop(start, stop, visit_interior, carry)
        offset = config.key_length - config.query_length
        first = self.block.start + (-offset if self.owns_keys else offset)
        low, high = (
            jnp.clip(lax.div(position, jnp.int32(tiling.inner)), start, stop)
            for position in (first, first + tiling.outer + tiling.inner - 1)
        )
        start, stop = (high, stop) if self.owns_keys else (start, low)
        carry = lax.fori_loop(start, stop, visit_interior, carry)
        return lax.fori_loop(low, high, visit_diagonal, carry)

    def compute_exponential(self, x: Array) -> Array:
        return jnp.exp2(x if self.is_base_two else x * _LOG2_E)


class _Tile:
    """A tile of the score matrix. Its rows are the program's own block."""

    def __init__(self, program: _Program, inner: pl.Slice, is_on_diagonal: bool) -> None:
        self.program, self.refs, self.config = program, program.refs, program.config
        self.is_transposed, self.is_on_diagonal = program.owns_keys, is_on_diagonal
        blocks = (program.block, inner)
        self.queries, self.keys = blocks[::-1] if self.is_transposed else blocks
        self.query_indices = self.queries.start + lax.iota(jnp.int32, int(self.queries.size))
        self.key_indices = self.keys.start + lax.iota(jnp.int32, int(self.keys.size))

    def expand_per_query(self, x: Array) -> Array:
        return x[None, :] if self.is_transposed else x[:, None]

    def expand_per_key(self, x: Array) -> Array:
        return x[:, None] if self.is_transposed else x[None, :]

    def load_pairwise(self, ref: Ref) -> Array:
        if ref.shape[0] == 1:
            return self.expand_per_key(ref[0, self.keys])
        values = ref[self.queries, self.keys]
        return values.T if self.is_transposed else values

    @functools.cached_property
    def mask(self) -> Array:
        return self.load_pairwise(self.refs.mask) != 0

    def multiply_pairwise(self, per_query: Array, per_key: Array) -> Array:
        a, b = (per_key, per_query) if self.is_transposed else (per_query, per_key)
        return _dot(a, b, transpose_b=True)

    def compute_scores(self, query: Array, key: Array) -> Array:
        config, refs = self.config, self.refs
        scale = config.spec.scale * (_LOG2_E if self.program.is_base_two else 1)
        scores = self.multiply_pairwise(query, key) * scale
        if refs.mask is not None:
            scores = jnp.where(self.mask, scores, jnp.float32(config.spec.mask_value))
        if refs.bias is not None:
            scores += self.load_pairwise(refs.bias).astype(jnp.float32)
        key_indices = self.expand_per_key(self.key_indices)
        if self.is_on_diagonal:
            last_key = self.query_indices + (config.key_length - config.query_length)
            scores = _mask_scores(key_indices <= self.expand_per_query(last_key), scores)
        if config.key_length < refs.key.shape[0]:
            scores = _mask_scores(key_indices < config.key_length, scores)
        return scores

    def apply_dropout(self, *tiles: Array) -> tuple[Array, ...]:
        """Zero the dropped elements. The division by `keep_prob` is left to the smaller results."""
        seed = self.refs.seed
        if seed is None:
            return tiles
        rows = self.program.first_dropout_row + self.query_indices
        is_kept = dropout_mask.is_kept(
            self.expand_per_query(dropout_mask.hash_indices(rows, seed[0])),
            self.expand_per_key(dropout_mask.hash_indices(self.key_indices, seed[1])),
            self.config.spec.keep_prob,
        )
        return tuple(jnp.where(is_kept, tile, jnp.float32(0)) for tile in tiles)

    def compute_gradients(
        self, query: Array, key: Array, value: Array, dy: Array, statistics: tuple[Array, ...]
    ) -> tuple[Array, Array]:
        """The probabilities after dropout, and the gradient of the scores times `keep_prob`."""
        maximum, log_total, delta = map(self.expand_per_query, statistics)
        scores = self.compute_scores(query, key)
        exponents = scores if self.program.is_base_two else (scores - maximum) * _LOG2_E
        probabilities = jnp.exp2(exponents - log_total)
        kept, dprobabilities = self.apply_dropout(probabilities, self.multiply_pairwise(dy, value))
        return kept, probabilities * (dprobabilities - delta)

    def mask_gradient(self, dscores: Array, dtype: DTypeLike) -> Array:
        """The gradient of the products, which masked scores do not depend on."""
        if self.refs.mask is not None:
            dscores = jnp.where(self.mask, dscores, jnp.float32(0))
        return dscores.astype(dtype)


def _mask_scores(is_visible: Array, scores: Array) -> Array:
    return jnp.where(is_visible, scores, jnp.float32(-jnp.inf))


def compute_output(
    config: KernelConfig,
    tiling: Tiling,
    refs: AttentionOperands[Ref],
    bounds: Ref | None,
    y_ref: Ref,
    maximum_ref: Ref,
    log_total_ref: Ref,
) -> None:
    program = _Program(config, tiling, refs, owns_keys=False)
    query = refs.query[program.block, :]

    def accumulate(tile: _Tile, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        y, maximum, total = carry
        scores = tile.compute_scores(query, refs.key[tile.keys, :])
        new_maximum = jnp.maximum(maximum, scores.max(1))
        weights = program.compute_exponential(scores - new_maximum[:, None])
        decay = program.compute_exponential(maximum - new_maximum)
        (kept,) = tile.apply_dropout(weights)
        y = y * decay[:, None] + _dot(kept.astype(query.dtype), refs.value[tile.keys, :])
        return y, new_maximum, total * decay + weights.sum(1)

    zeros = jnp.zeros(tiling.outer, jnp.float32)
    y = jnp.zeros((tiling.outer, y_ref.shape[1]), jnp.float32)
    carry = (y, zeros + jnp.finfo(jnp.float32).min, zeros)
    y, maximum, total = program.run_loop(accumulate, carry, bounds)
    y *= (1 / (total * config.spec.keep_prob))[:, None]
    y_ref[program.block, :] = y.astype(y_ref.dtype)
    # In a row that is masked with a large value, adding the maximum would round the total away.
    maximum_ref[program.block] = maximum
    log_total_ref[program.block] = jnp.log2(total) + (maximum if program.is_base_two else zeros)


def compute_query_grad(
    config: KernelConfig,
    tiling: Tiling,
    refs: AttentionOperands[Ref],
    bounds: Ref | None,
    y_ref: Ref,
    dy_ref: Ref,
    maximum_ref: Ref,
    log_total_ref: Ref,
    dquery_ref: Ref,
    delta_ref: Ref,
    dscores_ref: Ref | None = None,
) -> None:
    program = _Program(config, tiling, refs, owns_keys=False)
    block, spec = program.block, config.spec
    query, dy = refs.query[block, :], dy_ref[block, :]
    delta = (dy.astype(jnp.float32) * y_ref[block, :].astype(jnp.float32)).sum(1) * spec.keep_prob
    delta_ref[block] = delta
    statistics = (maximum_ref[block], log_total_ref[block], delta)

    def accumulate(tile: _Tile, dquery: Array) -> Array:
        key = refs.key[tile.keys, :]
        _, dscores = tile.compute_gradients(query, key, refs.value[tile.keys, :], dy, statistics)
        if dscores_ref is not None:
            dscores_ref[block, tile.keys] = (dscores / spec.keep_prob).astype(dscores_ref.dtype)
        return dquery + _dot(tile.mask_gradient(dscores, key.dtype), key)

    dquery = program.run_loop(accumulate, jnp.zeros(query.shape, jnp.float32), bounds)
    dquery_ref[block, :] = (dquery * (spec.scale / spec.keep_prob)).astype(dquery_ref.dtype)


def compute_key_value_grad(
    config: KernelConfig,
    tiling: Tiling,
    refs: AttentionOperands[Ref],
    bounds: Ref | None,
    dy_ref: Ref,
    maximum_ref: Ref,
    log_total_ref: Ref,
    delta_ref: Ref,
    dkey_ref: Ref,
    dvalue_ref: Ref,
) -> None:
    program = _Program(config, tiling, refs, owns_keys=True)
    block, spec = program.block, config.spec
    key, value = refs.key[block, :], refs.value[block, :]

    def accumulate(tile: _Tile, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        query, dy = refs.query[tile.queries, :], dy_ref[tile.queries, :]
        statistics = tuple(ref[tile.queries] for ref in (maximum_ref, log_total_ref, delta_ref))
        kept, dscores = tile.compute_gradients(query, key, value, dy, statistics)
        dkey = carry[0] + _dot(tile.mask_gradient(dscores, query.dtype), query)
        return dkey, carry[1] + _dot(kept.astype(dy.dtype), dy)

    carry = (jnp.zeros(key.shape, jnp.float32), jnp.zeros(value.shape, jnp.float32))
    dkey, dvalue = program.run_loop(accumulate, carry, bounds)
    dkey_ref[block, :] = (dkey * (spec.scale / spec.keep_prob)).astype(dkey_ref.dtype)
    dvalue_ref[block, :] = (dvalue * (1 / spec.keep_prob)).astype(dvalue_ref.dtype)
