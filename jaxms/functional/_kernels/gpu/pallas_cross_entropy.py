"""The device code that turns each row of logits into its loss and its gradient, in place."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.gpu.pallas_launch import Ref, get_type, launch_kernel

_LOG2_E = math.log2(math.e)
_BLOCK_SIZE, _WARP_COUNT = 4096, 16


def compute_loss_and_gradient(
    logits: Array, bias: Array | None, labels: Array, class_count: int, gradient_scale: float
) -> tuple[Array, Array]:
    """gradient_scale·(softmax − one-hot), and −log softmax at each label.

    Columns from `class_count` on are padding. A program reads its row twice; the second read
    comes from the L2 cache.
    """
    row_count, column_count = logits.shape
    block_count = pl.cdiv(column_count, _BLOCK_SIZE)

    def process_row(x: Ref, bias: Ref | None, labels: Ref, gradient: Ref, losses: Ref) -> None:
        row = pl.program_id(0)
        label = labels[row]

        def load_block(index: Array) -> tuple[pl.Slice, Array, Array]:
            block = pl.Slice(pl.multiple_of(index * _BLOCK_SIZE, _BLOCK_SIZE), _BLOCK_SIZE)
            columns = block.start + lax.iota(jnp.int32, _BLOCK_SIZE)
            # This mask is constant over each aligned vector, so the loads stay vectorized.
            in_bounds = columns < column_count
            values = triton.load(x.at[row, block], mask=in_bounds, other=0).astype(jnp.float32)
            if bias is not None:
                values += triton.load(bias.at[block], mask=in_bounds, other=0).astype(jnp.float32)
            return block, columns, jnp.where(columns < class_count, values, jnp.float32(-jnp.inf))

        def accumulate(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            """Each lane keeps its own maximum and sum, for one exponential an element."""
            (maximum, total), values = carry, load_block(index)[2]
            ratio = jnp.exp2(jnp.abs(values - maximum) * -_LOG2_E)
            total = jnp.where(values > maximum, total * ratio + 1, total + ratio)
            return jnp.maximum(maximum, values), total

        zeros = jnp.zeros(_BLOCK_SIZE, jnp.float32)
        carry = (zeros + jnp.finfo(jnp.float32).min, zeros)
        maxima, totals = lax.fori_loop(jnp.int32(0), jnp.int32(block_count), accumulate, carry)
        maximum = maxima.max()
        total = (totals * jnp.exp2((maxima - maximum) * _LOG2_E)).sum()
        target = x[row, label].astype(jnp.float32)
        target += jnp.float32(0) if bias is None else bias[label].astype(jnp.float32)
        losses[row] = jnp.log(total) + (maximum - target)
        if not dispatch.is_emulating_cuda():
            triton.debug_barrier()  # every thread has read the target before it is overwritten
        factor = gradient_scale / total

        def store_gradient(index: Array, _: None) -> None:
            block, columns, values = load_block(index)
            scaled = jnp.exp2((values - maximum) * _LOG2_E) * factor
            scaled = jnp.where(columns == label, scaled - gradient_scale, scaled)
            triton.store(
                gradient.at[row, block], scaled.astype(x.dtype), mask=columns < column_count
            )

        lax.fori_loop(jnp.int32(0), jnp.int32(block_count), store_gradient, None)

    return launch_kernel(
        "cross_entropy_with_gradient",
        process_row,
        (logits, None if bias is None else jnp.pad(bias, (0, column_count - class_count)), labels),
        (get_type(logits), jax.ShapeDtypeStruct((row_count,), jnp.float32)),
        grid=(row_count,),
        warp_count=_WARP_COUNT,
        stage_count=2,
        input_output_aliases={0: 0},
    )
