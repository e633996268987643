"""The grad operators of pooling with indices, to a given size, and of volumes."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops import _pooling, _windows
from jaxms.ops._adaptive_pooling import pool_nhwc_bins
from jaxms.ops._primitive import Primitive
from jaxms.ops._pullback import pull_back, transpose_linear
from jaxms.typing import DTypeLike, IntOrInts

__all__ = [
    "AdaptiveAvgPool2DGrad", "AdaptiveMaxPool2DGrad", "AvgPool3DGrad", "FractionalAvgPoolGrad",
    "FractionalMaxPool3DGradWithFixedKsize", "FractionalMaxPoolGrad",
    "FractionalMaxPoolGradWithFixedKsize", "MaxPool3DGrad", "MaxPoolGradGrad",
    "MaxPoolGradGradWithArgmax", "MaxPoolGradWithArgmax", "MaxPoolGradWithArgmaxV2",
]  # fmt: skip


def _scatter_to_maxima(
    operator: Primitive, x: Tensor, cotangent: Tensor, indices: Tensor, spatial_rank: int
) -> Tensor:
    def select_maxima(x: Tensor) -> Tensor:
        return apply_operation(F.select_pooled, x, indices, spatial_rank)

    return transpose_linear(operator, select_maxima, cotangent, x.shape)


def _select_in_samples(x: Tensor, indices: Tensor) -> Tensor:
    return apply_operation(F.select_pooled, x, indices, 3)


class MaxPoolGradWithArgmax(_windows.PoolGradBase):
    """The gradient of MaxPoolWithArgmax, from the shape of its input and from its indices."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _scatter_to_maxima(self, x, grad, argmax, 3)


class MaxPoolGradWithArgmaxV2(Primitive):
    """The gradient of MaxPoolWithArgmaxV2, from the shape of its input and from its indices."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        strides: IntOrInts | None = None,
        pads: IntOrInts = 0,
        dilation: IntOrInts = (1, 1),
        ceil_mode: bool = False,
        argmax_type: DTypeLike = dtypes.int64,
    ) -> None:
        options = (dilation, ceil_mode, argmax_type)
        self.forward = _pooling.MaxPoolWithArgmaxV2(kernel_size, strides, pads, *options)

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _scatter_to_maxima(self, x, grad, argmax, 2)


class MaxPoolGradGrad(Primitive):
    """The transpose of MaxPoolGrad: `grad` at each window's maximum of `origin_input`."""

    def __init__(
        self, kernel_size: IntOrInts = 1, strides: IntOrInts = 1, pad_mode: str = "VALID"
    ) -> None:
        self.forward = _windows.MaxPoolWithArgmax(kernel_size, strides, pad_mode)

    def __call__(self, origin_input: Tensor, origin_output: Tensor, grad: Tensor) -> Tensor:
        return _select_in_samples(grad, self.forward(origin_input)[1])


class MaxPoolGradGradWithArgmax(MaxPoolGradGrad):
    """The transpose of MaxPoolGradWithArgmax: `grad` at the indices `argmax`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:  # type: ignore[override]
        return _select_in_samples(grad, argmax)


class MaxPool3DGrad(Primitive):
    """The gradient of MaxPool3D, from its input and its output."""

    def __init__(
        self,
        kernel_size: IntOrInts = (1, 1, 1, 1, 1),
        strides: IntOrInts = (1, 1, 1, 1, 1),
        pad_mode: str = "VALID",
        pad_list: IntOrInts = 0,
        data_format: str = "NCDHW",
    ) -> None:
        self.forward = _windows.MaxPool3D(
            kernel_size, strides, pad_mode, pad_list, None, data_format
        )

    def __call__(self, x_origin: Tensor, out_origin: Tensor, grad: Tensor) -> Tensor:
        options = self.forward._get_options()
        return apply_operation(F.max_pool2d_grad, x_origin, out_origin, grad, **options)


class AvgPool3DGrad(Primitive):
    """The gradient of AvgPool3D, from the shape of its input."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        strides: IntOrInts = 1,
        pads: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
        pad_mode: str = "pad",
    ) -> None:
        options = (ceil_mode, count_include_pad, divisor_override, data_format)
        self.forward = _windows.AvgPool3D(kernel_size, strides, pad_mode, pads, *options)

    def __call__(self, origin_input_shape: Sequence[int] | Tensor, grads: Tensor) -> Tensor:
        return transpose_linear(self, self.forward, grads, to_static_argument(origin_input_shape))


class AdaptiveMaxPool2DGrad(Primitive):
    """The gradient of AdaptiveMaxPool2D, from the shape of its input and from its indices."""

    def __call__(self, y_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
        return _scatter_to_maxima(self, x, y_grad, argmax, 2)


class AdaptiveAvgPool2DGrad(Primitive):
    """The gradient of AdaptiveAvgPool2D, from the shape of its input."""

    def __call__(self, input_grad: Tensor, orig_input_shape: Sequence[int] | Tensor) -> Tensor:
        def pool(x: Tensor) -> Tensor:
            return apply_operation(F.adaptive_avg_pool, x, input_grad.shape[-2:])

        return transpose_linear(self, pool, input_grad, to_static_argument(orig_input_shape))


class FractionalMaxPoolGradWithFixedKsize(Primitive):
    """The gradient of FractionalMaxPoolWithFixedKsize, from its input's shape and its indices."""

    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = self._validator.check_choice("data_format", data_format, ("NCHW",))

    def __call__(self, origin_input: Tensor, out_backprop: Tensor, argmax: Tensor) -> Tensor:
        return _scatter_to_maxima(self, origin_input, out_backprop, argmax, 2)


class FractionalMaxPool3DGradWithFixedKsize(Primitive):
    """The gradient of FractionalMaxPool3DWithFixedKsize, from its input's shape and its indices."""

    def __init__(self, data_format: str = "NCDHW") -> None:
        self.data_format = self._validator.check_supported("data_format", data_format, "NCDHW")

    def __call__(self, origin_input: Tensor, out_backprop: Tensor, argmax: Tensor) -> Tensor:
        return _scatter_to_maxima(self, origin_input, out_backprop, argmax, 3)


class _FractionalPoolGradBase(Primitive):
    def __init__(self, overlapping: bool = False) -> None:
        self.overlapping = self._validator.check_bool("overlapping", overlapping)


class FractionalMaxPoolGrad(_FractionalPoolGradBase):
    """The gradient of FractionalMaxPool, from its input and its boundaries."""

    def __call__(
        self,
        orig_input: Tensor,
        orig_output: Tensor,
        out_backprop: Tensor,
        row_pooling_sequence: Tensor,
        col_pooling_sequence: Tensor,
    ) -> Tensor:
        def pool(x: Tensor) -> Tensor:
            boundaries = (row_pooling_sequence, col_pooling_sequence)
            return pool_nhwc_bins(x, *boundaries, "max", self.overlapping)

        x = orig_input if orig_input.is_floating_point() else orig_input.to(dtypes.float64)
        return pull_back(self, pool, out_backprop, x)[0].to(orig_input.dtype)


class FractionalAvgPoolGrad(_FractionalPoolGradBase):
    """The gradient of FractionalAvgPool, from the shape of its input and from its boundaries."""

    def __call__(
        self,
        orig_input_tensor_shape: Tensor,
        out_backprop: Tensor,
        row_pooling_sequence: Tensor,
        col_pooling_sequence: Tensor,
    ) -> Tensor:
        def pool(x: Tensor) -> Tensor:
            boundaries = (row_pooling_sequence, col_pooling_sequence)
            return pool_nhwc_bins(x, *boundaries, "mean", self.overlapping)

        shape = to_static_argument(orig_input_tensor_shape)
        return transpose_linear(self, pool, out_backprop, shape)
