"""The device code of LayerNorm's gradient."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from jaxms.functional._kernels.gpu.pallas_launch import Ref, get_type, launch_kernel

_TILE_SIZE = 2048
# Enough programs to fill a large GPU several times, and few enough for their sums to stay small.
_PROGRAM_COUNT = 512


def compute_gradients(
    x: Array, dy: Array, variance: Array, mean: Array, gamma: Array, *, epsilon: float
) -> tuple[Array, Array]:
    """dx for matrices, and each program's sums for dγ and dβ: [programs, 2, width]."""
    row_count, width = x.shape
    tile_width = pl.next_power_of_2(width)
    tile_height = max(_TILE_SIZE // tile_width, 1)
    tiles_per_program = pl.cdiv(row_count, tile_height * _PROGRAM_COUNT)
    program_count = pl.cdiv(row_count, tile_height * tiles_per_program)

    def process_rows(
        x: Ref, dy: Ref, variance: Ref, mean: Ref, gamma: Ref, dx: Ref, sums: Ref
    ) -> None:
        program, columns = pl.program_id(0), pl.Slice(jnp.int32(0), tile_width)
        is_column = lax.iota(jnp.int32, tile_width) < width

        def load(ref: Ref, mask: Array) -> Array:
            return triton.load(ref, mask=mask, other=0).astype(jnp.float32)

        gain = load(gamma.at[columns], is_column)[None]

        def process_tile(index: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
            rows = pl.Slice((program * tiles_per_program + index) * tile_height, tile_height)
            is_row = rows.start + lax.iota(jnp.int32, tile_height) < row_count
            mask = is_row[:, None] & is_column[None]
            scale = lax.rsqrt(load(variance.at[rows], is_row) + epsilon)[:, None]
            centered = load(x.at[rows, columns], mask) - load(mean.at[rows], is_row)[:, None]
            normalized = jnp.where(mask, centered * scale, jnp.float32(0))
            cotangent = load(dy.at[rows, columns], mask)
            scaled = cotangent * gain
            projection = scaled.sum(1)[:, None] + normalized * (scaled * normalized).sum(1)[:, None]
            gradient = scale * (scaled - projection * (1 / width))
            triton.store(dx.at[rows, columns], gradient.astype(dx.dtype), mask=mask)
            return totals[0] + cotangent * normalized, totals[1] + cotangent

        zeros = jnp.zeros((tile_height, tile_width), jnp.float32)
        bounds = jnp.int32(0), jnp.int32(tiles_per_program)
        for index, total in enumerate(lax.fori_loop(*bounds, process_tile, (zeros, zeros))):
            triton.store(sums.at[program, jnp.int32(index), columns], total.sum(0), mask=is_column)

    return launch_kernel(
        "layer_norm_grad",
        process_rows,
        (x, dy, variance, mean, gamma),
        (get_type(x), jax.ShapeDtypeStruct((program_count, 2, width), jnp.float32)),
        grid=(program_count,),
        warp_count=max(tile_width // 512, 4),
        stage_count=2,
    )
