"""Normalization."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops import _creation
from jaxms.ops._primitive import Primitive
from jaxms.parallel import ranks
from jaxms.parallel.ranks import Group
from jaxms.typing import IntOrInts, ShapeLike

__all__ = [
    "LRN", "BatchNorm", "FusedBatchNorm", "L2Normalize", "LayerNorm", "RmsNorm", "add_layer_norm",
    "add_rms_norm", "batch_norm", "group_norm", "layer_norm", "lrn", "rms_norm",
]  # fmt: skip


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel. With `training`, update the running statistics in place."""
    return BatchNorm(training, eps, momentum)(input_x, weight, bias, running_mean, running_var)[0]


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each sample over each of `num_groups` groups of channels."""
    return apply_operation(F.group_norm, input, num_groups, weight, bias, eps)


def layer_norm(
    input: Tensor,
    normalized_shape: ShapeLike,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize over the last axes, whose shape must be `normalized_shape`."""
    shape = (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
    dtype = next(x.dtype for x in (weight, bias, input) if x is not None)
    gamma = _creation.ones(shape, dtype) if weight is None else weight
    beta = _creation.zeros(shape, dtype) if bias is None else bias
    return apply_operation(F.layer_norm, input, gamma, beta, -len(shape), -len(shape), eps)[0]


def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """Return x/(bias + alpha·Σx²)^beta, with the sum over the channels within `depth_radius`."""
    return LRN(depth_radius, bias, alpha, beta, norm_region)(x)


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Return gamma·x·r and r, where r = 1/√(mean(x²) + epsilon) over the axes of gamma."""
    return apply_operation(F.rms_norm, x, gamma, epsilon)


def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the two results of `rms_norm` of x1 + x2, and that sum."""
    total = apply_operation(F.add, x1, x2)
    return *rms_norm(total, gamma, epsilon), total


def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Normalize x1 + x2 over the last axis. Returns (y, mean, 1/stddev, x1 + x2).

    `additional_output` is a hint: the sum is always returned.
    """
    total = apply_operation(F.add, x1, x2)
    y, mean, variance = apply_operation(F.layer_norm, total, gamma, beta, -1, -1, epsilon)
    return y, mean, apply_operation(F.rsqrt, variance + epsilon), total


def normalize_batch(
    x: Tensor,
    parameters: tuple[Tensor, Tensor, Tensor, Tensor],
    momentum: float,
    group: Group | None = None,
    *,
    is_training: bool,
    epsilon: float,
    data_format: str = "NCHW",
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (y, mean, variance) of `functional.batch_norm` with (γ, β, mean, variance).

    Training updates the last two parameters in place; the batch statistics have weight `momentum`.
    """
    moving_mean, moving_variance = parameters[2:]
    rank_count = group.get_size() if group and is_training else 1
    operation = (
        ranks.bind_collective(F.batch_norm, group) if group and rank_count > 1 else F.batch_norm
    )
    y, mean, variance = apply_operation(
        operation, x, *parameters, is_training=is_training, epsilon=epsilon, data_format=data_format
    )
    if is_training and isinstance(moving_mean, Tensor) and isinstance(moving_variance, Tensor):
        sample_count = x.size // moving_mean.size * rank_count
        new_mean, new_variance = apply_operation(
            F.moving_statistics,
            moving_mean,
            moving_variance,
            mean,
            variance,
            sample_count,
            momentum,
        )
        moving_mean._overwrite(new_mean)
        moving_variance._overwrite(new_variance)
    return y, mean, variance


class BatchNorm(Primitive):
    """Batch normalization. Returns y and four more outputs.

    When training, the last two are the batch's mean and biased variance, and `mean` and `variance`
    are updated in place; the batch statistics have weight `momentum`. The other outputs are zeros,
    as on MindSpore's CPU backend.
    """

    def __init__(
        self,
        is_training: bool = False,
        epsilon: float = 1e-5,
        momentum: float = 0.1,
        data_format: str = "NCHW",
    ) -> None:
        self.is_training = self._validator.check_bool("is_training", is_training)
        self.epsilon = self._validator.check_number("epsilon", epsilon, "(0, 1]")
        self.momentum = self._validator.check_number("momentum", momentum, "[0, 1]")
        self.data_format = self._validator.check_data_format(data_format)

    def __call__(
        self, input_x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        y, *statistics = normalize_batch(
            input_x,
            (scale, bias, mean, variance),
            self.momentum,
            is_training=self.is_training,
            epsilon=self.epsilon,
            data_format=self.data_format,
        )
        zeros = _creation.zeros_like(statistics[0])
        return y, zeros, zeros, *(statistics if self.is_training else (zeros, zeros))


class FusedBatchNorm(Primitive):
    """1.x's training BatchNorm: (y, moving mean, moving variance, batch mean, 1/batch stddev).

    The batch statistics have weight `momentum` in the moving statistics. `mode` is a hint.
    """

    def __init__(self, mode: int = 0, epsilon: float = 1e-5, momentum: float = 0.1) -> None:
        self.epsilon = self._validator.check_number("epsilon", epsilon, "(0, 1]")
        self.momentum = self._validator.check_number("momentum", momentum, "[0, 1]")

    def __call__(
        self, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        y, batch_mean, batch_variance = normalize_batch(
            x, (scale, bias, mean, variance), self.momentum, is_training=True, epsilon=self.epsilon
        )
        inverse_stddev = apply_operation(F.rsqrt, batch_variance + self.epsilon)
        return y, Tensor(mean), Tensor(variance), batch_mean, inverse_stddev


class L2Normalize(Primitive):
    """x/√max(Σx², ε), with the sum over `axis`."""

    def __init__(self, axis: IntOrInts = 0, epsilon: float = 1e-4) -> None:
        self.axis = self._validator.check_axes("axis", axis)
        self.epsilon = self._validator.check_number("epsilon", epsilon, "[0, inf)")

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.l2_normalize, x, self.axis, self.epsilon)


class LayerNorm(Primitive):
    """Normalizes over the axes from `begin_norm_axis` on. Returns (y, mean, variance)."""

    def __init__(
        self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7
    ) -> None:
        self.begin_norm_axis = self._validator.check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = self._validator.check_int("begin_params_axis", begin_params_axis)
        self.epsilon = self._validator.check_number("epsilon", epsilon, "[0, inf)")

    def __call__(
        self, input_x: Tensor, gamma: Tensor, beta: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        options = (self.begin_norm_axis, self.begin_params_axis, self.epsilon)
        return apply_operation(F.layer_norm, input_x, gamma, beta, *options)


class RmsNorm(Primitive):
    """gamma·x·r and r, where r = 1/√(mean(x²) + epsilon) over the axes of gamma."""

    def __init__(self, epsilon: float = 1e-6) -> None:
        self.epsilon = self._validator.check_number("epsilon", epsilon, "(0, 1]")

    def __call__(self, x: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
        return rms_norm(x, gamma, self.epsilon)


class LRN(Primitive):
    """x/(bias + alpha·Σx²)^beta, with the sum over the channels within `depth_radius`."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        self.depth_radius = self._validator.check_int("depth_radius", depth_radius, 0)
        self.bias = self._validator.check_number("bias", bias)
        self.alpha = self._validator.check_number("alpha", alpha)
        self.beta = self._validator.check_number("beta", beta)
        self._validator.check_choice("norm_region", norm_region, ("ACROSS_CHANNELS",))

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.lrn, x, self.depth_radius, self.bias, self.alpha, self.beta)
