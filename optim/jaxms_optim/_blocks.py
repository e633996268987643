"""Block-diagonal matrices, stored as [groups, block count, block size, block size]."""

import dataclasses
import functools
from collections.abc import Hashable

import jax
import jax.numpy as jnp
from jax import Array, lax

_HIGHEST = lax.Precision.HIGHEST


@dataclasses.dataclass(frozen=True)
class BlockPartition:
    """A dimension of `length`, split into blocks of `block_size`. The last is zero-padded."""

    length: int
    block_size: int

    @classmethod
    def from_max_size(cls, length: int, max_size: int) -> "BlockPartition":
        """Choose blocks of at most `max_size`, preferring a divisor of `length` above half that."""
        min_count = -(-length // max_size)
        divisors = (length // n for n in range(min_count, 2 * min_count) if length % n == 0)
        return cls(length, next(divisors, -(-length // min_count)))

    @property
    def block_count(self) -> int:
        return -(-self.length // self.block_size)

    def split_axis(self, x: Array, axis: int) -> Array:
        """Pad `axis` of `x`, and reshape it to [block count, block size]."""
        pad_width = self.block_count * self.block_size - self.length
        padding = [(0, pad_width * (i == axis)) for i in range(x.ndim)]
        shape = (*x.shape[:axis], self.block_count, self.block_size, *x.shape[axis + 1 :])
        return jnp.pad(x, padding).reshape(shape)

    def merge_axis(self, x: Array, axis: int) -> Array:
        """Invert `split_axis`."""
        return lax.slice_in_dim(lax.collapse(x, axis, axis + 2), 0, self.length, axis=axis)

    def make_identity(self, group_count: int, dtype: jnp.dtype) -> Array:
        shape = (group_count, self.block_count, self.block_size, self.block_size)
        return jnp.broadcast_to(jnp.eye(self.block_size, dtype=dtype), shape)

    def sum_outer_products(self, rows: Array) -> Array:
        """Compute the diagonal blocks of Σ rowᵀ·row, for `rows` of shape [n, groups, length]."""
        rows = self.split_axis(rows, 2)
        if self.block_size == 1:
            return jnp.square(rows).sum(0)[..., None]
        return jnp.einsum("ngki,ngkj->gkij", rows, rows, precision=_HIGHEST)

    def apply_matrix(
        self, matrix: Array, x: Array, axis: int, precision: lax.Precision | None = _HIGHEST
    ) -> Array:
        """Multiply `x`, [groups, rows, columns], by a symmetric `matrix` along `axis` 1 or 2."""
        if self.block_size == 1:
            return x * jnp.expand_dims(matrix[:, :, 0, 0], 3 - axis)
        equation = "gkij,gkjc->gkic" if axis == 1 else "gkij,grkj->grki"
        product = jnp.einsum(equation, matrix, self.split_axis(x, axis), precision=precision)
        return self.merge_axis(product, axis)


def compute_trace(matrix: Array) -> Array:
    """Return the trace of each group."""
    return jnp.trace(matrix, axis1=2, axis2=3).sum(1)


def add_damping(matrix: Array, damping: Array) -> Array:
    """Return matrix + damping·I. `damping` is a scalar, or has one value per group."""
    identity = jnp.eye(matrix.shape[-1], dtype=matrix.dtype)
    return matrix + jnp.reshape(damping, (-1, 1, 1, 1)) * identity


def invert_blocks(blocks: Array, axis_names: tuple[Hashable, ...] = ()) -> Array:
    """Invert `blocks`, [count, size, size]. One that is not positive definite gives NaN.

    The devices along `axis_names` have equal `blocks`, and each inverts an equal share of them.
    """
    if blocks.shape[-1] == 1:
        return 1 / blocks
    if axis_names and (device_count := lax.axis_size(axis_names)) > 1:
        share_size = -(-len(blocks) // device_count)
        indices = lax.axis_index(axis_names) * share_size + jnp.arange(share_size, dtype=jnp.int32)
        share = invert_blocks(blocks.at[indices].get(mode="clip"))
        return lax.psum(jnp.zeros_like(blocks).at[indices].set(share, mode="drop"), axis_names)
    # On a CPU, a batched factorisation blocks one of XLA's threads while it waits for the others.
    # Two concurrent batches, or one concurrent with a collective, deadlock with few cores.
    return lax.platform_dependent(
        blocks,
        cpu=functools.partial(lax.map, _invert_with_cholesky),
        default=jax.vmap(_invert_with_cholesky),
    )


def _invert_with_cholesky(matrix: Array) -> Array:
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    lower_inverse = lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
    return jnp.matmul(lower_inverse.T, lower_inverse, precision=_HIGHEST)
