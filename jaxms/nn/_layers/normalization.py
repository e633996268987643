"""Normalization layers."""

from collections.abc import Sequence
from typing import ClassVar

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.initializers import initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._layers.base import DerivedAttribute, SimpleLayer, declare_operator
from jaxms.nn._typing import (
    InitializerLike,
)
from jaxms.ops import _normalization
from jaxms.ops._normalization import normalize_batch
from jaxms.parallel.ranks import Group
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


def _declare_batch_norm_operator(is_training: bool) -> DerivedAttribute[ops.BatchNorm]:
    return DerivedAttribute(
        lambda layer: ops.BatchNorm(is_training, layer.eps, layer.momentum, layer.data_format)
    )


class _BatchNorm(SimpleLayer):
    _input_ndims: ClassVar[tuple[int, ...]]
    _process_group: Group | None = None
    shape, reshape = declare_operator(ops.Shape), declare_operator(ops.Reshape)
    format = DerivedAttribute(lambda layer: layer.data_format)
    bn_train, bn_infer = map(_declare_batch_norm_operator, (True, False))

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        moving_mean_init: InitializerLike = "zeros",
        moving_var_init: InitializerLike = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.num_features = validator.check_int("num_features", num_features, 1)
        self.eps = validator.check_number("eps", eps, "(0, 1]")
        # As in MindSpore, the attribute is the coefficient of the batch statistics.
        self.momentum = 1 - validator.check_number("momentum", momentum, "[0, 1]")
        if use_batch_statistics is not None:
            validator.check_bool("use_batch_statistics", use_batch_statistics)
        self.use_batch_statistics = use_batch_statistics
        self.data_format = validator.check_data_format(data_format)

        def make_parameter(init: InitializerLike, name: str, trainable: bool) -> Parameter:
            return Parameter(initializer(init, num_features, dtype), name, trainable)

        self.moving_mean = make_parameter(moving_mean_init, "mean", False)
        self.moving_variance = make_parameter(moving_var_init, "variance", False)
        self.gamma = make_parameter(gamma_init, "gamma", validator.check_bool("affine", affine))
        self.beta = make_parameter(beta_init, "beta", affine)

    def _check_input_ndim(self, x: Tensor) -> None:
        if hasattr(x, "ndim") and x.ndim not in self._input_ndims:
            expected = " or ".join(map(str, self._input_ndims))
            raise ArgumentValidator(self).make_error(
                ValueError, "x", f"of rank {expected}", x.shape
            )

    def construct(self, x: Tensor) -> Tensor:
        self._check_input_ndim(x)
        use_batch_statistics = self.use_batch_statistics
        return normalize_batch(
            x,
            (self.gamma, self.beta, self.moving_mean, self.moving_variance),
            self.momentum,
            self._process_group,
            is_training=bool(
                self.training if use_batch_statistics is None else use_batch_statistics
            ),
            epsilon=self.eps,
            data_format=self.data_format,
        )[0]

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    """BatchNorm of [N, C] or [N, C, L]. Moving = momentum·moving + (1 − momentum)·batch."""

    _input_ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """BatchNorm of images. Moving = momentum·moving + (1 − momentum)·batch."""

    _input_ndims = (4,)


class BatchNorm3d(SimpleLayer):
    """BatchNorm of NCDHW volumes. Moving = momentum·moving + (1 − momentum)·batch."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        moving_mean_init: InitializerLike = "zeros",
        moving_var_init: InitializerLike = "ones",
        use_batch_statistics: bool | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        self.bn2d = BatchNorm2d(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim != 5:
            raise ArgumentValidator(self).make_error(ValueError, "x", "of rank 5", x.shape)
        return self.bn2d(x.flatten(start_dim=2, end_dim=3)).reshape(x.shape)


class SyncBatchNorm(_BatchNorm):
    """BatchNorm over the batches of all ranks, or of those in one of `process_groups`."""

    _input_ndims = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        moving_mean_init: InitializerLike = "zeros",
        moving_var_init: InitializerLike = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: Sequence[Sequence[int]] | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        super().__init__(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )
        groups = tuple(map(tuple, process_groups or ()))
        all_ranks = sorted(rank for group in groups for rank in group)
        if all_ranks != list(range(len(all_ranks))) or len(set(map(len, groups))) > 1:
            expected = "lists of equal length that contain each rank once"
            raise ArgumentValidator(self).make_error(
                ValueError, "process_groups", expected, process_groups
            )
        self._process_group = Group(groups or None)


class LayerNorm(SimpleLayer):
    """Normalizes each sample over the axes from `begin_norm_axis` to the last."""

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        epsilon: float = 1e-7,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        validator.check_type("normalized_shape", normalized_shape, tuple | list, "a tuple or list")
        self.normalized_shape = tuple(normalized_shape)
        self.begin_norm_axis = validator.check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = validator.check_int("begin_params_axis", begin_params_axis)
        self.epsilon = validator.check_number("epsilon", epsilon, "[0, inf)")
        self.layer_norm = _normalization.LayerNorm(begin_norm_axis, begin_params_axis, epsilon)
        self.gamma = Parameter(initializer(gamma_init, normalized_shape, dtype), name="gamma")
        self.beta = Parameter(initializer(beta_init, normalized_shape, dtype), name="beta")

    def construct(self, input_x: Tensor) -> Tensor:
        return self.layer_norm(input_x, self.gamma, self.beta)[0]

    def extend_repr(self) -> str:
        return f"normalized_shape={self.normalized_shape}, epsilon={self.epsilon}"


class GroupNorm(SimpleLayer):
    """Normalizes each sample over each group of its channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.num_groups = validator.check_int("num_groups", num_groups, 1)
        self.num_channels = validator.check_int("num_channels", num_channels, 1)
        if num_channels % num_groups:
            raise validator.make_error(
                ValueError, "num_groups", f"a divisor of {num_channels}", num_groups
            )
        self.eps = validator.check_number("eps", eps, "[0, inf)")
        self.affine = validator.check_bool("affine", affine)
        self.gamma = Parameter(initializer(gamma_init, num_channels, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_channels, dtype), "beta", affine)

    def _cal_output(self, x: Tensor) -> Tensor:
        """Normalize. Subclasses that were written for MindSpore call this method."""
        return apply_operation(F.group_norm, x, self.num_groups, self.gamma, self.beta, self.eps)

    def construct(self, x: Tensor) -> Tensor:
        return self._cal_output(x)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class _InstanceNorm(_BatchNorm):
    """Always uses per-sample statistics. The moving statistics are updated but never read."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(
            num_features, eps, 1 - momentum, affine, gamma_init, beta_init, dtype=dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        self._check_input_ndim(x)
        if self.training:
            spatial_axes = tuple(range(2, x.ndim))
            moving = self.moving_mean, self.moving_variance
            batch = x.mean(spatial_axes).mean(0), x.var(spatial_axes).mean(0)
            self.moving_mean, self.moving_variance = apply_operation(
                F.moving_statistics, *moving, *batch, x[0, 0].size, self.momentum
            )
        return apply_operation(F.group_norm, x, self.num_features, self.gamma, self.beta, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """Normalizes each channel of each [N, C, L] sample separately."""

    _input_ndims = (3,)


class InstanceNorm2d(_InstanceNorm):
    """Normalizes each channel of each image separately."""

    _input_ndims = (4,)


class InstanceNorm3d(_InstanceNorm):
    """Normalizes each channel of each volume separately."""

    _input_ndims = (5,)


class LRN(SimpleLayer):
    """x/(bias + alpha·Σx²)^beta, with the sum over the channels within `depth_radius`."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.lrn_op = ops.LRN(depth_radius, bias, alpha, beta, norm_region)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.lrn_op(input_x)
