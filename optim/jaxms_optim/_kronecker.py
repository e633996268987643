"""The Kronecker-factored preconditioner of one layer.

The field names of `Factors` and `Inverses` are checkpoint keys.
"""

import itertools
import math
from collections.abc import Hashable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxms_optim import _orthogonalization
from jaxms_optim._blocks import BlockPartition, add_damping, compute_trace
from jaxms_optim._layers import RaggedUse, RowIndex, WeightUse
from jaxms_optim._network import Layer
from jaxms_optim._orthogonalization import InverseRoot, compute_safe_rsqrt
from jaxms_optim._taps import Observation
from jaxms_optim._typing import Hyperparameter

# The factor of a longer dimension, such as a vocabulary, is diagonal.
MAX_BLOCKED_LENGTH = 8192
# Rows beyond this number add cost to a factor, and little accuracy.
MAX_ROW_COUNT = 4096
# The corresponding number for one expert, of which a layer may have hundreds.
MAX_EXPERT_ROW_COUNT = 512
# G is noisier than A, so its damping is multiplied by this.
OUTPUT_DAMPING_SCALE = 3.0
# The lower bound of the inputs' variance, as a fraction of their mean square.
_MIN_RELATIVE_VARIANCE = 1e-2


class Factors(NamedTuple):
    """E[x], E[xᵀx] and E[dᵀd], for rows x of the input and d of the output's cotangent."""

    mean: Array
    inputs: Array
    outputs: Array


class Statistics(NamedTuple):
    """The number of rows of each group, and the sums whose means are `Factors`."""

    row_count: Array
    sums: Factors


class Inverses(NamedTuple):
    """The mean of the inputs, and the damped inverses of their covariance and of G."""

    mean: Array
    inputs: Array
    outputs: Array
    # A⁻¹·mean. Its product with a weight's gradient is the gradient that a bias would have.
    mean_probe: Array


class Direction(NamedTuple):
    """A preconditioned gradient U, before it is orthogonalized and scaled.

    With a bias, the inputs are centered: A is their covariance, and the bias is independent.

    Attributes:
        weight: U = A⁻¹·∇·G⁻¹, [groups, inputs, outputs].
        dual: A·U.
        offset: The mean change of the outputs, [groups, 1, outputs]. Zero without a bias.
        has_bias: The bias exists and is not frozen.
        gram: The Gram matrix of the whitened gradient, or None.
        offset_square: The squared norm of the whitened gradient of the bias.
    """

    weight: Array
    dual: Array
    offset: Array
    has_bias: Array
    gram: Array | None = None
    offset_square: Array | float = 0.0


class KroneckerPreconditioner:
    """THOR's preconditioner for one layer, normalised by its effect on the outputs.

    A is the block-diagonal covariance of the inputs plus the outer product of their mean. That
    rank-one term spans all blocks and dominates after a ReLU, so it is not partitioned.

    With X = A^-½·∇·G^-½ and U = A⁻¹·∇·G⁻¹, the orthogonalized update A^-½·X·(XᵀX)^-½·G^-½ equals
    U·(∇ᵀU)^-½, so it needs no square root of a factor.

    The methods take the arrays of one matrix, also if the layer is a stack.

    Args:
        device_count: The number of devices over which the batch is sharded by a named axis.
    """

    def __init__(
        self,
        layer: Layer,
        device_count: int,
        split_dim: int,
        max_step: Hyperparameter,
        orthogonalize: bool,
    ) -> None:
        self.layer, self.device_count, self.max_step = layer, device_count, max_step
        self.group_count, input_size, output_size = layer.matrix.shape
        self.input_blocks = self._split_into_blocks(
            input_size, 1 if layer.is_embedding else split_dim
        )
        self.output_blocks = self._split_into_blocks(output_size, split_dim)
        self.dtype = jnp.promote_types(layer.uses[0].output_aval.dtype, jnp.float32)
        self.bias, self.precision = layer.bias, _orthogonalization.get_step_precision()
        is_vocabulary = layer.is_output and output_size > MAX_BLOCKED_LENGTH
        self.orthogonalize = orthogonalize and not (layer.is_embedding or is_vocabulary)
        self._row_counts = [use.row_count * use.repeat_count * device_count for use in layer.uses]
        # This is the lowest frequency of a token that occurs in a batch.
        self._min_damping = 1 / sum(self._row_counts) if layer.is_embedding else 0.0

    def _split_into_blocks(self, length: int, max_size: int) -> BlockPartition:
        return BlockPartition.from_max_size(length, 1 if length > MAX_BLOCKED_LENGTH else max_size)

    def get_stacking_key(self) -> Hashable:
        """Layers with equal keys differ in `compute_statistics` only."""
        return (
            (self.group_count, self.input_blocks, self.output_blocks, self.dtype),
            (self.layer.is_embedding, self.bias is None, self.orthogonalize, self._min_damping),
        )

    def make_initial_state(self) -> tuple[Factors, Inverses]:
        """Return zero factors and identity inverses."""
        zeros = jnp.zeros((self.group_count, self.input_blocks.length), self.dtype)
        input_identity = self.input_blocks.make_identity(self.group_count, self.dtype)
        output_identity = self.output_blocks.make_identity(self.group_count, self.dtype)
        return (
            Factors(zeros, 0 * input_identity, 0 * output_identity),
            Inverses(zeros + 0, input_identity, output_identity, zeros + 0),
        )

    def compute_statistics(
        self, use: WeightUse, observation: Observation, cotangent: Array
    ) -> Statistics:
        """Sum the statistics of a sample of the rows of one use."""
        row_index: RowIndex
        if isinstance(use, RaggedUse) and observation.group_sizes is not None:
            row_index, row_mask = use.select_rows(observation.group_sizes, MAX_EXPERT_ROW_COUNT)
        else:
            # Every stride-th row of the global batch, so that the device count has no effect.
            stride = _choose_row_stride(self._row_counts)
            shard_index = observation.iteration * self.device_count + observation.device_index
            offset = (observation.step - shard_index * (use.row_count % stride)) % stride
            indices = offset + stride * jnp.arange(-(-use.row_count // stride), dtype=jnp.int32)
            row_index = slice(None) if stride == 1 else jnp.minimum(indices, use.row_count - 1)
            row_mask = (indices < use.row_count)[:, None]
        # A mean loss divides d by the batch size. Unless rescaled, a small batch dominates G.
        output_scale = float(self.layer.uses[0].row_count) ** 2
        return self._sum_rows(use, observation, cotangent, row_index, row_mask, output_scale)

    def _sum_rows(
        self,
        use: WeightUse,
        observation: Observation,
        cotangent: Array,
        row_index: RowIndex,
        row_mask: Array,
        output_scale: float,
    ) -> Statistics:
        """Sum over the selected rows that are in `row_mask`, which is [rows, groups or 1]."""
        output_rows = use.get_output_rows(cotangent, row_index).astype(self.dtype)
        row_mask = jnp.broadcast_to(row_mask, output_rows.shape[:2]).astype(self.dtype)
        outputs = self.output_blocks.sum_outer_products(output_rows * row_mask[..., None])
        input_mask = row_mask if observation.gain is None else row_mask * observation.gain
        rows = use.get_input_rows(observation.x, row_index)
        if self.layer.is_embedding:
            total = jnp.zeros((1, self.input_blocks.length), self.dtype)
            inputs = total.at[0, rows].add(jnp.square(input_mask[:, 0]))[..., None, None]
        else:
            rows *= input_mask[..., None]
            total, inputs = rows.sum(0), self.input_blocks.sum_outer_products(rows)
        return Statistics(row_mask.sum(0), Factors(total, inputs, outputs * output_scale))

    def compute_factors(self, statistics: Statistics) -> Factors:
        """Return the factors of a batch, which are NaN if the layer received no rows."""
        return Factors(*(total / statistics.row_count[0] for total in statistics.sums))

    def damp_factors(self, factors: Factors, damping: Array) -> tuple[Array, Array]:
        """Return the matrices to invert. `damping` is relative to their mean eigenvalues."""
        covariance = factors.inputs - self.input_blocks.sum_outer_products(factors.mean[None])
        variance = jnp.maximum(
            compute_trace(covariance), _MIN_RELATIVE_VARIANCE * compute_trace(factors.inputs)
        )
        input_damping = damping * _replace_zero_scale(variance / self.input_blocks.length)
        if self.layer.is_embedding:
            input_damping = jnp.maximum(input_damping, self._min_damping)
        scale = _replace_zero_scale(compute_trace(factors.outputs) / self.output_blocks.length)
        outputs = factors.outputs / scale[:, None, None, None]
        return (
            add_damping(covariance, input_damping),
            add_damping(outputs, OUTPUT_DAMPING_SCALE * damping),
        )

    def make_inverses(self, mean: Array, inputs: Array, outputs: Array) -> Inverses:
        """`inputs` and `outputs` are the inverses of the results of `damp_factors`."""
        solution = self.input_blocks.apply_matrix(inputs, mean[..., None], 1)[..., 0]
        mean_probe = solution / (1 + (solution * mean).sum(1, keepdims=True))
        return Inverses(mean, inputs, outputs, mean_probe)

    def compute_direction(self, inverses: Inverses, weight: Array, bias: Array | None) -> Direction:
        """Precondition by A's Schur complement with a bias, or by Sherman-Morrison without one.

        A weight or bias whose gradient is zero throughout counts as frozen.

        Args:
            weight: The weight's gradient, [groups, inputs, outputs].
            bias: The bias's gradient, [groups, 1, outputs], or None.
        """
        mean, has_bias = inverses.mean[..., None], jnp.array(False)
        offset = jnp.zeros_like(weight[:, :1])
        if bias is not None:
            weight -= mean * (bias * weight.any())
            has_bias = bias.any()
            offset = self.output_blocks.apply_matrix(inverses.outputs, bias, 2, self.precision)
        dual = self.output_blocks.apply_matrix(inverses.outputs, weight, 2, self.precision)
        centered = dual - mean * (_contract_inputs(inverses.mean_probe, dual) * ~has_bias)
        update = self.input_blocks.apply_matrix(inverses.inputs, centered, 1, self.precision)
        if not self.orthogonalize:
            return Direction(update, dual, offset, has_bias)
        gram = _orthogonalization.compute_gram_matrix(weight, update)
        offset_square = 0.0 if bias is None else (offset * bias).sum(2, keepdims=True)
        return Direction(update, dual, offset, has_bias, gram, offset_square)

    def compute_update(
        self, inverses: Inverses, direction: Direction, root: InverseRoot | None
    ) -> tuple[Array, Array]:
        """Return the update that changes the outputs by 1 in RMS, limited to `max_step` in RMS."""
        weight, dual, offset, has_bias, _, offset_square = direction
        if root is not None:
            inverse_root, gram_norm = root
            # The whitened bias keeps its size relative to the top singular values, up to 1.
            offset *= compute_safe_rsqrt(offset_square + gram_norm)
            weight = _orthogonalization.apply_inverse_root(inverse_root, weight)
            # A·P = Pᵀ·A, for the inverse root P on the side of the inputs.
            dual_root = inverse_root if _orthogonalization.is_tall(dual) else inverse_root.mT
            dual = _orthogonalization.apply_inverse_root(dual_root, dual)
        output_mean_square = ((weight * dual).sum() + jnp.square(offset).sum()) / offset.size
        mean_square = jnp.maximum(output_mean_square, jnp.square(weight).mean() / self.max_step**2)
        scale = compute_safe_rsqrt(mean_square)
        bias = (offset - _contract_inputs(inverses.mean, weight)) * has_bias
        return weight * scale, bias * scale


def _contract_inputs(vector: Array, weight: Array) -> Array:
    return jnp.matmul(vector[:, None], weight, precision=lax.Precision.HIGHEST)


def _replace_zero_scale(scale: Array) -> Array:
    """Substitute 1 for the scale of a factor that is numerically zero."""
    return jnp.where(scale > 1e-30, scale, 1)


def _choose_row_stride(row_counts: list[int]) -> int:
    """Return a stride that selects at most MAX_ROW_COUNT rows and is coprime to each row count."""
    min_stride = -(-sum(row_counts) // MAX_ROW_COUNT)
    return next(n for n in itertools.count(min_stride) if math.gcd(n, math.prod(row_counts)) == 1)
