"""The layer types. Each presents its weight as matrices, and its inputs and outputs as rows."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms_optim._jaxprs import JaxprEqn
from jaxms_optim._views import ParameterView, RuntimeScalar

RowIndex: TypeAlias = slice | Array | np.ndarray


def _count_elements(shape: Sequence[int], axes: Sequence[int]) -> int:
    return math.prod(shape[axis] for axis in axes)


def _get_remaining_axes(rank: int, *excluded: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if not any(axis in axes for axes in excluded)]


class WeightUse:
    """One equation that applies a weight.

    Attributes:
        matrix: The weight as [groups, inputs, outputs].
        input_index: The index of the layer's input among the equation's operands.
        channel_axes: The axes of the output that index groups and output features.
        loop_indices: The iteration of each enclosing loop that applies the same matrix again.
        repeat_count: How many times the equation applies each matrix of the weight's stack.
        has_gradient: The loss's gradient flows through the equation.
        is_direct: The weight is a whole parameter, used outside control flow and nonlinear custom
            derivatives. Version 0.1.0 detected these uses only.
    """

    layer_type: ClassVar[str]
    matrix: ParameterView
    input_index: int
    channel_axes: Sequence[int]
    loop_indices: Sequence[RuntimeScalar] = ()
    repeat_count = 1
    has_gradient = True
    is_direct = True

    def __init__(self, eqn: JaxprEqn) -> None:
        self.eqn = eqn
        self.output_aval = eqn.outvars[0].aval

    @property
    def row_axes(self) -> list[int]:
        """The axes of the output that index samples and positions."""
        return _get_remaining_axes(self.output_aval.ndim, self.channel_axes)

    @property
    def row_count(self) -> int:
        """The number of times that the matrix is applied: batch × positions."""
        return _count_elements(self.output_aval.shape, self.row_axes)

    def get_input_rows(self, x: Array, row_index: RowIndex) -> Array:
        """Select rows of the input, as [rows, groups, inputs]."""
        raise NotImplementedError

    def get_output_rows(self, y: Array, row_index: RowIndex) -> Array:
        """Select rows of the output or its cotangent, as [rows, groups, outputs]."""
        group_count, _, output_size = self.matrix.shape
        y = y.transpose(*self.row_axes, *self.channel_axes)
        return y.reshape(self.row_count, group_count, output_size)[row_index]


class DenseUse(WeightUse):
    """A `dot_general` with the weight as either operand. Its batch axes are groups."""

    layer_type = "dense"

    def __init__(self, eqn: JaxprEqn, weight_index: int, weight: ParameterView) -> None:
        super().__init__(eqn)
        contracting_axes, batch_axes = eqn.params["dimension_numbers"]
        self.input_index = input_index = 1 - weight_index
        weight_axes = (batch_axes[weight_index], contracting_axes[weight_index])
        free_axes = _get_remaining_axes(len(weight.shape), *weight_axes)
        axis_groups = (*weight_axes, free_axes)
        self.matrix = weight.append_step(
            [axis for axes in axis_groups for axis in axes],
            [_count_elements(weight.shape, axes) for axes in axis_groups],
        )
        feature_axes = (*batch_axes[input_index], *contracting_axes[input_index])
        position_axes = _get_remaining_axes(eqn.invars[input_index].aval.ndim, feature_axes)
        self._input_permutation = (*position_axes, *feature_axes)
        # The output has the batch axes, then the free axes of each operand in order.
        batch_rank = len(batch_axes[weight_index])
        start = batch_rank + weight_index * len(position_axes)
        self.channel_axes = (*range(batch_rank), *range(start, start + len(free_axes)))
        self._weight = weight
        self._input_axes = dict(zip((*weight_axes[0], *weight_axes[1]), feature_axes, strict=True))
        self._output_axes = dict(zip((*weight_axes[0], *free_axes), self.channel_axes, strict=True))

    def _slice_features(self, x: Array, axis_by_weight_axis: dict[int, int]) -> Array:
        """Select the features of `x` that belong to this part of a concatenated weight."""
        axis, start = self._weight.concatenation or (-1, 0)
        if axis not in axis_by_weight_axis:
            return x
        stop = start + self._weight.shape[axis]
        return lax.slice_in_dim(x, start, stop, axis=axis_by_weight_axis[axis])

    def get_input_rows(self, x: Array, row_index: RowIndex) -> Array:
        x = self._slice_features(x, self._input_axes).transpose(self._input_permutation)
        return x.reshape(self.row_count, *self.matrix.shape[:2])[row_index]

    def get_output_rows(self, y: Array, row_index: RowIndex) -> Array:
        return super().get_output_rows(self._slice_features(y, self._output_axes), row_index)


class RaggedUse(WeightUse):
    """A `ragged_dot`, which applies each expert's matrix to its own range of the rows.

    The experts are the last axis of the weight's stack. In the selected rows they are the groups.
    """

    layer_type = "ragged dense"
    input_index = 0
    channel_axes = (1,)

    def __init__(self, eqn: JaxprEqn, weight: ParameterView) -> None:
        super().__init__(eqn)
        numbers = eqn.params["ragged_dot_dimension_numbers"]
        (_, (input_axis,)), _ = numbers.dot_dimension_numbers
        (expert_axis,) = numbers.rhs_group_dimensions
        permutation = (expert_axis, input_axis, 3 - expert_axis - input_axis)
        weight = weight.append_step(permutation, [weight.shape[axis] for axis in permutation])
        self.matrix = weight.push_stack_axis(0, weight.shape[0], None)

    def select_rows(self, group_sizes: Array, max_count: int) -> tuple[Array, Array]:
        """Return evenly spaced rows of each expert and their validity, both [rows, experts]."""
        count = min(self.row_count, max_count)
        offsets = jnp.arange(count, dtype=group_sizes.dtype)[:, None]
        starts, sizes = (jnp.cumsum(group_sizes) - group_sizes)[None], group_sizes[None]
        indices = starts + offsets * jnp.maximum(sizes, count) // count
        return jnp.minimum(indices, self.row_count - 1), offsets < sizes

    def get_input_rows(self, x: Array, row_index: RowIndex) -> Array:
        return x[row_index]

    def get_output_rows(self, y: Array, row_index: RowIndex) -> Array:
        return y[row_index]


class ConvolutionUse(WeightUse):
    """A convolution of any rank. A row of its input is one patch."""

    layer_type = "convolution"
    input_index = 0

    def __init__(self, eqn: JaxprEqn, weight: ParameterView) -> None:
        super().__init__(eqn)
        _, (filter_axis, input_axis, *window_axes), output_spec = eqn.params["dimension_numbers"]
        group_count = eqn.params["feature_group_count"]
        output_size = weight.shape[filter_axis] // group_count
        patch_size = _count_elements(weight.shape, (*window_axes, input_axis))
        self.matrix = weight.append_step(
            (filter_axis, *window_axes, input_axis), (group_count, output_size, patch_size)
        ).append_step((0, 2, 1), (group_count, patch_size, output_size))
        self._window_shape = [weight.shape[axis] for axis in window_axes]
        self.channel_axes = (output_spec[1],)
        self.position_count = _count_elements(self.output_aval.shape, output_spec[2:])

    def average_over_batch(self, x: Array, y: Array) -> tuple[Array, Array, RowIndex]:
        """Replace each sample of `x` and `y` by the batch mean, and index the first one's rows."""
        (input_batch_axis, *_), _, (output_batch_axis, *_) = self.eqn.params["dimension_numbers"]
        row_shape = [self.output_aval.shape[axis] for axis in self.row_axes]
        row_indices = np.arange(self.row_count, dtype=np.int32).reshape(row_shape)
        x = jnp.broadcast_to(x.mean(input_batch_axis, keepdims=True), x.shape)
        y = jnp.broadcast_to(y.mean(output_batch_axis, keepdims=True), y.shape)
        return x, y, row_indices.take(0, self.row_axes.index(output_batch_axis)).ravel()

    def get_input_rows(self, x: Array, row_index: RowIndex) -> Array:
        params = self.eqn.params
        (batch_axis, channel_axis, *spatial_axes), _, output_spec = params["dimension_numbers"]
        spatial_padding = [
            (low, high, dilation - 1)
            for (low, high), dilation in zip(params["padding"], params["lhs_dilation"], strict=True)
        ]
        x = x.transpose(batch_axis, *spatial_axes, channel_axis)
        x = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), *spatial_padding, (0, 0, 0)])

        # Index each patch in the flattened images, as its origin plus the window's offsets.
        pixel_strides = [math.prod(x.shape[axis + 1 : -1]) for axis in range(x.ndim - 1)]
        row_indices = jnp.arange(self.row_count, dtype=jnp.int32)[row_index]
        row_shape = [self.output_aval.shape[axis] for axis in self.row_axes]
        coordinates = dict(
            zip(self.row_axes, jnp.unravel_index(row_indices, row_shape), strict=True)
        )
        origins: Any = sum(
            coordinates[axis] * (window_stride * pixel_stride)
            for axis, window_stride, pixel_stride in zip(
                (output_spec[0], *output_spec[2:]),
                (1, *params["window_strides"]),
                pixel_strides,
                strict=True,
            )
        )
        window_indices = np.indices(self._window_shape).reshape(len(spatial_axes), -1)
        offsets = np.multiply(params["rhs_dilation"], pixel_strides[1:]) @ window_indices

        group_count, patch_size, _ = self.matrix.shape
        pixels = x.reshape(-1, group_count, x.shape[-1] // group_count)
        patches = pixels[origins[:, None] + offsets.astype(np.int32)]
        return patches.swapaxes(1, 2).reshape(-1, group_count, patch_size)


class EmbeddingUse(WeightUse):
    """A gather of complete rows. Its input is one-hot, so `get_input_rows` returns the indices."""

    layer_type = "embedding"
    input_index = 1

    def __init__(self, eqn: JaxprEqn, weight: ParameterView, token_axis: int) -> None:
        super().__init__(eqn)
        dimension_numbers = eqn.params["dimension_numbers"]
        indexed_axes = tuple(dimension_numbers.start_index_map)
        self._index_column = indexed_axes.index(token_axis)
        self.is_direct = indexed_axes == tuple(dimension_numbers.collapsed_slice_dims)
        feature_axes = _get_remaining_axes(len(weight.shape), [token_axis])
        self.matrix = weight.append_step(
            (token_axis, *feature_axes),
            (1, weight.shape[token_axis], _count_elements(weight.shape, feature_axes)),
        )
        self.channel_axes = dimension_numbers.offset_dims

    def get_input_rows(self, x: Array, row_index: RowIndex) -> Array:
        return x[..., self._index_column].reshape(-1)[row_index]


def _find_token_axis(eqn: JaxprEqn, shape: Sequence[int]) -> int | None:
    """Return the axis of `shape` along which the gather `eqn` selects complete rows, if any."""
    numbers = eqn.params["dimension_numbers"]
    for axis in () if numbers.operand_batching_dims else numbers.start_index_map:
        if tuple(eqn.params["slice_sizes"]) == (*shape[:axis], 1, *shape[axis + 1 :]):
            return axis
    return None


def _is_expert_product(eqn: JaxprEqn) -> bool:
    """Return whether the `ragged_dot_general` `eqn` splits the rows of a matrix among experts."""
    numbers = eqn.params["ragged_dot_dimension_numbers"]
    return (
        [atom.aval.ndim for atom in eqn.invars] == [2, 3, 1]
        and tuple(numbers.lhs_ragged_dimensions) == (0,)
        and tuple(numbers.dot_dimension_numbers[0][0]) == (1,)
    )


def match_weight_uses(
    eqn: JaxprEqn, operand_views: Sequence[Sequence[ParameterView]]
) -> list[WeightUse]:
    """Match `eqn` against the layer types, given the views that each of its operands contains.

    If two operands derive from parameters, the weight is the one that is closer to its parameter.
    """
    candidates = sorted(
        ((views[0].is_shifted, not views[0].is_plain), index)
        for index, views in enumerate(operand_views)
        if views
    )
    if not candidates or (len(candidates) > 1 and candidates[0][0] == candidates[1][0]):
        return []
    name, index = eqn.primitive.name, candidates[0][1]
    weight = operand_views[index][0]
    if name == "dot_general":
        return [DenseUse(eqn, index, view) for view in operand_views[index]]
    if weight.concatenation:
        return []
    if name == "conv_general_dilated" and index == 1 and eqn.params["batch_group_count"] == 1:
        return [ConvolutionUse(eqn, weight)]
    if name == "ragged_dot_general" and index == 1 and _is_expert_product(eqn):
        return [RaggedUse(eqn, weight)]
    if name == "gather" and index == 0:
        token_axis = _find_token_axis(eqn, weight.shape)
        return [] if token_axis is None else [EmbeddingUse(eqn, weight, token_axis)]
    return []
