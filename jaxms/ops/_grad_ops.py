"""The grad operators: the backward rules of the forward operators, for direct calls."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops import _creation, _windows
from jaxms.ops._activation_grad_ops import *  # noqa: F403
from jaxms.ops._math_grad_ops import *  # noqa: F403
from jaxms.ops._pooling_grad_ops import *  # noqa: F403
from jaxms.ops._primitive import Primitive
from jaxms.ops._resampling_grad_ops import *  # noqa: F403
from jaxms.ops._slice_grad_ops import *  # noqa: F403
from jaxms.typing import IntOrInts


class FastGeLUGrad(Primitive):
    """The gradient of FastGeLU, from its input `x`."""

    def __call__(self, dy: Tensor, x: Tensor) -> Tensor:
        return apply_operation(F.fast_gelu_grad, dy, x)


class GeLUGrad(Primitive):
    """The gradient of GeLU, from its input `x`. The output `y` is not used."""

    def __call__(self, dy: Tensor, x: Tensor, y: Tensor | None = None) -> Tensor:
        return apply_operation(F.gelu_grad, dy, x, y)


class PReLUGrad(Primitive):
    """The gradients of PReLU: (dx, dweight)."""

    def __call__(self, dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.prelu_grad, dy, x, weight)


class ReluGrad(Primitive):
    """The gradient of ReLU. `x` may be its input or its output."""

    def __call__(self, y_backprop: Tensor, x: Tensor) -> Tensor:
        return apply_operation(F.relu_grad, y_backprop, x)


class ReLU6Grad(Primitive):
    """The gradient of ReLU6, from its input `x`."""

    def __call__(self, y_backprop: Tensor, x: Tensor) -> Tensor:
        return apply_operation(F.relu6_grad, y_backprop, x)


class SigmoidGrad(Primitive):
    """The gradient of Sigmoid, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return apply_operation(F.sigmoid_grad, y, dy)


class SoftmaxGrad(Primitive):
    """The gradient of Softmax over the last axis, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return apply_operation(F.softmax_grad, y, dy)


class SoftplusGrad(Primitive):
    """The gradient of Softplus, from its input `x`."""

    def __call__(self, dy: Tensor, x: Tensor) -> Tensor:
        return apply_operation(F.softplus_grad, dy, x)


class TanhGrad(Primitive):
    """The gradient of Tanh, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return apply_operation(F.tanh_grad, y, dy)


class LogSoftmaxGrad(Primitive):
    """The gradient of LogSoftmax. `logits` is its output and `grad` the cotangent."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, logits: Tensor, grad: Tensor) -> Tensor:
        return apply_operation(F.log_softmax_grad, logits, grad, self.axis)


class BiasAddGrad(Primitive):
    """The gradient of BiasAdd for the bias: the sum over all axes except the channel axis."""

    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = self._validator.check_choice(
            "data_format", data_format, ("NCHW", "NHWC", "NCDHW")
        )

    def __call__(self, dout: Tensor) -> Tensor:
        return apply_operation(F.bias_add_grad, dout, self.data_format)


class LayerNormGrad(Primitive):
    """The gradients of LayerNorm: (dx, dγ, dβ)."""

    def __init__(
        self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7
    ) -> None:
        self.begin_norm_axis = self._validator.check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = self._validator.check_int("begin_params_axis", begin_params_axis)
        self.epsilon = self._validator.check_number("epsilon", epsilon, "[0, inf)")

    def __call__(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        options = (self.begin_norm_axis, self.begin_params_axis, self.epsilon)
        return apply_operation(F.layer_norm_grad, x, dy, variance, mean, gamma, *options)


class BatchNormGrad(Primitive):
    """The gradients of BatchNorm: (dx, dγ, dβ). `reserve` is not used."""

    def __init__(
        self, is_training: bool = False, epsilon: float = 1e-5, data_format: str = "NCHW"
    ) -> None:
        self.is_training = self._validator.check_bool("is_training", is_training)
        self.epsilon = self._validator.check_number("epsilon", epsilon, "(0, 1]")
        self.data_format = self._validator.check_data_format(data_format)

    def __call__(
        self,
        dout: Tensor,
        x: Tensor,
        scale: Tensor,
        saved_mean: Tensor,
        saved_variance: Tensor,
        reserve: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        options = (self.is_training, self.epsilon, self.data_format)
        return apply_operation(
            F.batch_norm_grad, dout, x, scale, saved_mean, saved_variance, *options
        )


class _PartialLayerNormGrad(Primitive):
    """An axis that is None is inferred from the shapes of the statistics and of γ."""

    def __init__(
        self,
        begin_norm_axis: int | None = None,
        begin_params_axis: int | None = None,
        epsilon: float = 1e-7,
    ) -> None:
        self.begin_norm_axis = begin_norm_axis
        self.begin_params_axis = begin_params_axis
        self.epsilon = self._validator.check_number("epsilon", epsilon, "[0, inf)")

    def _compute_gradients(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        norm_axis, params_axis = self.begin_norm_axis, self.begin_params_axis
        if norm_axis is None:
            reduced_axes = (
                i for i in range(x.ndim) if variance.shape[i : i + 1] != x.shape[i : i + 1]
            )
            norm_axis = next(reduced_axes, -1)
        if params_axis is None:
            params_axis = norm_axis if gamma is None else x.ndim - gamma.ndim
        gamma = _creation.ones(x.shape[params_axis:], variance.dtype) if gamma is None else gamma
        options = (norm_axis, params_axis, self.epsilon)
        return apply_operation(F.layer_norm_grad, x, dy, variance, mean, gamma, *options)


class LayerNormXBackprop(_PartialLayerNormGrad):
    """The gradient of LayerNorm for its input."""

    def __call__(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor
    ) -> Tensor:
        return self._compute_gradients(x, dy, variance, mean, gamma)[0]


class LayerNormBetaGammaBackprop(_PartialLayerNormGrad):
    """The gradients of LayerNorm for its parameters, in the order (dγ, dβ)."""

    def __call__(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self._compute_gradients(x, dy, variance, mean)[1:]


class FusedBatchNormGrad(Primitive):
    """The gradients of FusedBatchNorm: (dx, dγ, dβ), from the batch statistics that it returns.

    `epsilon` and `momentum` are hints: `inverse_stddev` already includes the forward epsilon.
    """

    def __init__(self, epsilon: float = 0.0, momentum: float = 0.1) -> None:
        self.epsilon = epsilon
        self.momentum = momentum

    def __call__(
        self, dy: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, inverse_stddev: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        variance = apply_operation(F.pow, inverse_stddev, -2)
        return apply_operation(F.batch_norm_grad, dy, x, gamma, mean, variance, True, 0.0)


class DropoutGrad(Primitive):
    """The gradient of Dropout: dy·mask/keep_prob."""

    def __init__(self, keep_prob: float = 0.5) -> None:
        self.keep_prob = self._validator.check_number("keep_prob", keep_prob, "(0, 1]")

    def __call__(self, dy: Tensor, mask: Tensor) -> Tensor:
        return apply_operation(F.dropout_grad, dy, mask, self.keep_prob)


class Conv2DBackpropFilter(_windows.ConvolutionGradBase):
    """The gradient of Conv2D for its weight, whose shape is `filter_size`."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: IntOrInts,
        pad_mode: str = "valid",
        pad: IntOrInts = 0,
        pad_list: Sequence[int] | None = (0, 0, 0, 0),
        mode: int = 1,
        stride: IntOrInts = (1, 1),
        dilation: IntOrInts = (1, 1, 1, 1),
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            out_channel,
            kernel_size,
            pad_mode,
            pad,
            pad_list,
            mode,
            stride,
            dilation,
            group,
            data_format,
        )

    def __call__(self, dout: Tensor, x: Tensor, filter_size: Sequence[int] | Tensor) -> Tensor:
        return apply_operation(F.conv2d_filter_grad, dout, x, filter_size, **self._get_options())


class MaxPoolGrad(_windows.PoolGradBase):
    """The gradient of MaxPool, from its input `x` and its output `out`."""

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return apply_operation(F.max_pool2d_grad, x, out, dout, **self._get_options())


class AvgPoolGrad(_windows.PoolGradBase):
    """The gradient of AvgPool, from the shape of its input `x`. The output `out` is not used."""

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return apply_operation(F.avg_pool2d_grad, x, dout, **self._get_options())
