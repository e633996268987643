"""Transposed convolutions. Their weights are shaped [in, out/group, *kernel]."""

from typing import Self

import numpy as np

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.transforms.sharding import ParameterPlan
from jaxms.nn._layers.base import DerivedAttribute, declare_operator
from jaxms.nn._layers.convolution import ConvolutionBase, convolve_sequences, expand_1d_kernel
from jaxms.nn._typing import (
    InitializerLike,
)
from jaxms.ops._convolution_variants import compute_transposed_size
from jaxms.ops._ranks import check_rank
from jaxms.parallel.config import Strategy
from jaxms.typing import DTypeLike, IntOrInts
from jaxms.validation import ArgumentValidator


def _declare_edge_width(edge: int) -> DerivedAttribute[int]:
    """Return the attribute for one of the (top, bottom, left, right) widths of the padding."""
    return DerivedAttribute(
        lambda layer: int(np.repeat(layer.padding, 4 // np.size(layer.padding))[edge])
    )


class _ConvTransposeBase(ConvolutionBase):
    def _init_transposed_parameters(
        self,
        output_padding: IntOrInts,
        has_bias: bool,
        weight_init: InitializerLike | None,
        bias_init: InitializerLike | None,
        dtype: DTypeLike,
    ) -> None:
        widths = np.broadcast_to(output_padding, len(self.stride))
        limits = np.maximum(self.stride, self.dilation) if self.pad_mode.lower() == "pad" else 1
        if ((widths < 0) | (widths >= limits)).any():
            expected = "less than the stride or dilation, and zero unless 'pad_mode' is 'pad'"
            raise ArgumentValidator(self).make_error(
                ValueError, "output_padding", expected, output_padding
            )
        self.output_padding = tuple(widths.tolist())
        shape = (self.in_channels, self.out_channels // self.group, *self.kernel_size)
        self._init_parameters(shape, has_bias, weight_init, bias_init, dtype)


class _ShardableConvTranspose(_ConvTransposeBase):
    """A layer that applies the operator Conv2DTranspose."""

    is_valid = DerivedAttribute(lambda layer: layer.pad_mode == "valid")
    is_same = DerivedAttribute(lambda layer: layer.pad_mode == "same")
    is_pad = DerivedAttribute(lambda layer: layer.pad_mode == "pad")
    padding_top, padding_bottom, padding_left, padding_right = map(_declare_edge_width, range(4))

    def _init_operator(self) -> None:
        geometry = (self.pad_mode, self.padding, None, 1, self.stride, self.dilation, self.group)
        self.conv2d_transpose = ops.Conv2DTranspose(self.in_channels, self.kernel_size, *geometry)

    def _convolve_transposed(self, x: Tensor) -> Tensor:
        check_rank(self, "x", x, 4)
        geometry = (self.kernel_size, self.stride, self._padding, self.dilation)
        shape = (len(x), self.out_channels, *compute_transposed_size(x.shape[2:], *geometry))
        return self._add_bias(self.conv2d_transpose(x, self.weight, shape))

    def shard(  # type: ignore[override]
        self,
        strategy: Strategy | None = None,
        out_strategy: Strategy | None = None,
        parameter_plan: ParameterPlan | None = None,
        device: str = "Ascend",
        level: int = 0,
        *,
        in_strategy: Strategy | None = None,
    ) -> Self:
        """`Cell.shard`, but `strategy` may be the operator's: 4-D counts for input and weight."""
        strategy = ArgumentValidator(self).resolve_alias(strategy=strategy, in_strategy=in_strategy)
        if isinstance(strategy, tuple) and len(strategy) == 2:
            input_counts, weight_counts = strategy
            strategy = (self._to_input_slice_counts(input_counts),)
            parameter_plan = {"weight": weight_counts, **(parameter_plan or {})}
        return super().shard(strategy, out_strategy, parameter_plan, device, level)

    def _to_input_slice_counts(self, counts: tuple[int, ...]) -> tuple[int, ...]:
        return counts


class Conv1dTranspose(_ShardableConvTranspose):
    """The transpose of Conv1d. 'same' gives length·stride."""

    expand_dims, squeeze = declare_operator(ops.ExpandDims), declare_operator(ops.Squeeze, 2)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        pad_mode: str = "same",
        padding: int = 0,
        dilation: int = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.data_format, pad_widths = "NCHW", (0, 0, padding, padding)
        self._init_geometry(2, (1, kernel_size), (1, stride), pad_mode, pad_widths, (1, dilation))
        self._init_channels(in_channels, out_channels, group)
        self._init_transposed_parameters(
            0, has_bias, expand_1d_kernel(weight_init), bias_init, dtype
        )
        self._init_operator()

    def _to_input_slice_counts(self, counts: tuple[int, ...]) -> tuple[int, ...]:
        return counts[:2] + counts[3:]  # the layer's input has no height axis

    def construct(self, x: Tensor) -> Tensor:
        return convolve_sequences(self, self._convolve_transposed, x)


class Conv2dTranspose(_ShardableConvTranspose):
    """The transpose of Conv2d. 'same' gives size·stride, and `output_padding` appends zeros."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        pad_mode: str = "same",
        padding: IntOrInts = 0,
        output_padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.data_format = "NCHW"
        self._init_geometry(2, kernel_size, stride, pad_mode, padding, dilation)
        self._init_channels(in_channels, out_channels, group)
        self._init_transposed_parameters(output_padding, has_bias, weight_init, bias_init, dtype)
        self._init_operator()

    def construct(self, x: Tensor) -> Tensor:
        (rows, columns), y = self.output_padding, self._convolve_transposed(x)
        return apply_operation(F.pad, y, (0, columns, 0, rows)) if rows or columns else y


class Conv3dTranspose(_ConvTransposeBase):
    """The transpose of Conv3d. 'same' gives size·stride."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        pad_mode: str = "same",
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        group: int = 1,
        output_padding: IntOrInts = 0,
        has_bias: bool = False,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        data_format: str = "NCDHW",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.data_format = ArgumentValidator(self).check_choice(
            "data_format", data_format, ("NCDHW",)
        )
        self._init_geometry(3, kernel_size, stride, pad_mode, padding, dilation)
        self._init_channels(in_channels, out_channels, group)
        self._init_transposed_parameters(output_padding, has_bias, weight_init, bias_init, dtype)
        geometry = (pad_mode, padding, stride, dilation, group, output_padding)
        self.conv3d_transpose = ops.Conv3DTranspose(
            in_channels, out_channels, kernel_size, 1, *geometry
        )

    def construct(self, x: Tensor) -> Tensor:
        return self._add_bias(self.conv3d_transpose(x, self.weight))
