"""THOR's factors with MindSpore's scaling, for published learning rates and damping values."""

import math
from collections.abc import Callable, Hashable

import jax.numpy as jnp
from jax import Array, lax

from jaxms_optim._blocks import BlockPartition, add_damping
from jaxms_optim._kronecker import (
    MAX_BLOCKED_LENGTH,
    Direction,
    Factors,
    Inverses,
    KroneckerPreconditioner,
    Statistics,
)
from jaxms_optim._layers import ConvolutionUse, RowIndex, WeightUse
from jaxms_optim._network import Layer, TracedNetwork
from jaxms_optim._orthogonalization import InverseRoot
from jaxms_optim._taps import Observation

SPLIT_DIM = 128


class MindSporePreconditioner(KroneckerPreconditioner):
    """G⁻¹·∇·A⁻¹/M with √(λ/M) on both diagonals, where M counts a convolution's output positions.

    A convolution's patches and cotangents are averaged over the batch before their outer product.
    Biases are not preconditioned, and updates are neither orthogonalized nor normalised.
    """

    def __init__(
        self, layer: Layer, device_count: int, batch_size: int, axis_name: Hashable | None
    ) -> None:
        super().__init__(layer, device_count, SPLIT_DIM, math.inf, orthogonalize=False)
        self.batch_size, self.axis_name = batch_size, axis_name
        self.bias = None
        self.position_count = _count_positions(layer.uses[0])
        if layer.is_embedding:
            output_size = self.output_blocks.length
            self.output_blocks = self._split_into_blocks(output_size, output_size)

    def _split_into_blocks(self, length: int, max_size: int) -> BlockPartition:
        return BlockPartition(length, 1 if length > MAX_BLOCKED_LENGTH else min(length, max_size))

    def get_stacking_key(self) -> Hashable:
        return super().get_stacking_key(), self.position_count

    def compute_statistics(
        self, use: WeightUse, observation: Observation, cotangent: Array
    ) -> Statistics:
        row_index: RowIndex = slice(None)
        if isinstance(use, ConvolutionUse):
            arrays = (observation.x.astype(self.dtype), cotangent)
            x, cotangent, row_index = use.average_over_batch(*arrays)
            if self.axis_name:
                x, cotangent = lax.pmean((x, cotangent), self.axis_name)
            observation = observation._replace(x=x)
        output_scale = float(self.batch_size) ** 2
        return self._sum_rows(use, observation, cotangent, row_index, jnp.ones(()), output_scale)

    def compute_factors(self, statistics: Statistics) -> Factors:
        mean, inputs, outputs = super().compute_factors(statistics)
        if self.layer.is_embedding:
            inputs = statistics.sums.inputs / self.batch_size
        return Factors(jnp.zeros_like(mean), inputs, outputs)

    def damp_factors(self, factors: Factors, damping: Array) -> tuple[Array, Array]:
        damping = jnp.sqrt(damping / self.position_count)
        return add_damping(factors.inputs, damping), add_damping(factors.outputs, damping)

    def make_inverses(self, mean: Array, inputs: Array, outputs: Array) -> Inverses:
        return Inverses(mean, inputs / self.position_count, outputs, mean)

    def compute_direction(self, inverses: Inverses, weight: Array, bias: Array | None) -> Direction:
        dual = self.output_blocks.apply_matrix(inverses.outputs, weight, 2)
        update = self.input_blocks.apply_matrix(inverses.inputs, dual, 1)
        return Direction(update, dual, jnp.zeros_like(weight[:, :1]), jnp.array(False))

    def compute_update(
        self, inverses: Inverses, direction: Direction, root: InverseRoot | None
    ) -> tuple[Array, Array]:
        return direction.weight, direction.offset


def _count_positions(use: WeightUse) -> int:
    return use.position_count if isinstance(use, ConvolutionUse) else 1


def count_positions_by_weight(
    loss_fn: Callable[[list[Array], None], Array], weights: list[Array]
) -> dict[int, int]:
    """Return M for each of `weights` that belongs to a layer, by its index in the list."""
    layers = TracedNetwork(loss_fn, weights, None).layers
    return {layer.matrix.leaf_index: _count_positions(layer.uses[0]) for layer in layers}
