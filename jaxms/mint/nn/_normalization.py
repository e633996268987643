"""Normalization and embedding layers, whose parameters are named `weight` and `bias`."""

from collections.abc import Container
from typing import ClassVar

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import Normal, initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.mint.nn.functional._normalization import compute_batch_norm
from jaxms.nn._layers.base import SimpleLayer
from jaxms.parallel import groups
from jaxms.parallel.ranks import Group
from jaxms.typing import DTypeLike, ShapeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "Embedding", "GroupNorm", "LayerNorm",
    "SyncBatchNorm",
]  # fmt: skip


def _make_constant_parameter(
    name: str, value: int, shape: ShapeLike, dtype: DTypeLike | None, requires_grad: bool = True
) -> Parameter:
    return Parameter(initializer(value, shape, dtype or dtypes.float32), name, requires_grad)


class _BatchNorm(SimpleLayer):
    _input_ndims: ClassVar[Container[int]]
    _group: Group | None = None
    weight: Parameter | None
    bias: Parameter | None
    running_mean: Parameter | None
    running_var: Parameter | None
    num_batches_tracked: Parameter | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.num_features = ArgumentValidator(self).check_int("num_features", num_features, 1)
        self.eps, self.momentum, self.dtype = eps, momentum, dtype or dtypes.float32
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = self.bias = None
        self.running_mean = self.running_var = self.num_batches_tracked = None
        if affine:
            self.weight = _make_constant_parameter("weight", 1, num_features, dtype)
            self.bias = _make_constant_parameter("bias", 0, num_features, dtype)
        if track_running_stats:
            for name, value in {"running_mean": 0, "running_var": 1}.items():
                setattr(
                    self, name, _make_constant_parameter(name, value, num_features, dtype, False)
                )
            self.num_batches_tracked = Parameter(Tensor(0), "num_batches_tracked", False)

    def _fill_parameters(self, **values: int) -> None:
        for name, value in values.items():
            if (parameter := getattr(self, name)) is not None:
                parameter.fill_(value)

    def reset_running_stats(self) -> None:
        """Restore the initial running statistics."""
        self._fill_parameters(running_mean=0, running_var=1, num_batches_tracked=0)

    def reset_parameters(self) -> None:
        """Restore the initial running statistics, weight and bias."""
        self.reset_running_stats()
        self._fill_parameters(weight=1, bias=0)

    def construct(self, input: Tensor) -> Tensor:
        if input.ndim not in self._input_ndims:
            expected = f"of a rank in {self._input_ndims}"
            raise ArgumentValidator(self).make_error(ValueError, "input", expected, input.shape)
        statistics, count = (self.running_mean, self.running_var), self.num_batches_tracked
        if not self.training or count is None or not self.track_running_stats:
            training = bool(self.training) or self.running_mean is None
            return self._normalize(input, (None, None) if training else statistics, training, 0.0)
        count._overwrite(count + 1)
        if self.momentum is not None:
            return self._normalize(input, statistics, True, self.momentum)
        batch = ops.zeros(self.num_features, self.dtype), ops.zeros(self.num_features, self.dtype)
        y = self._normalize(input, batch, True, 1.0)
        for running, current in zip(statistics, batch, strict=True):
            if running is not None:
                running._overwrite(running + (current - running) / count)
        return y

    def _normalize(
        self,
        x: Tensor,
        statistics: tuple[Tensor | None, Tensor | None],
        training: bool,
        momentum: float,
    ) -> Tensor:
        parameters, group = (
            (self.weight, self.bias, *statistics),
            self._group if self.training else None,
        )
        return compute_batch_norm(x, parameters, training, momentum, self.eps, group)

    def extend_repr(self) -> str:
        names = ("num_features", "eps", "momentum", "affine", "track_running_stats")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class BatchNorm1d(_BatchNorm):
    """BatchNorm of [N, C] or [N, C, L]. `momentum` weights the batch; None averages all batches."""

    _input_ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """BatchNorm of NCHW images. `momentum` weights the batch; None averages all batches."""

    _input_ndims = (4,)


class BatchNorm3d(_BatchNorm):
    """BatchNorm of NCDHW volumes. `momentum` weights the batch; None averages all batches."""

    _input_ndims = (5,)


class SyncBatchNorm(_BatchNorm):
    """BatchNorm over the batches of all ranks, or of the group named `process_group`."""

    _input_ndims = range(2, 9)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = process_group or groups.WORLD_GROUP
        self._group = groups.get_group(self.process_group)


class GroupNorm(SimpleLayer):
    """Normalizes each sample over each group of its channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.num_groups = validator.check_int("num_groups", num_groups, 1)
        self.num_channels = validator.check_int("num_channels", num_channels, 1)
        validator.check_equal("num_channels % num_groups", num_channels % num_groups, 0)
        self.eps, self.affine = eps, validator.check_bool("affine", affine)
        self.weight = _make_constant_parameter("weight", 1, num_channels, dtype, affine)
        self.bias = _make_constant_parameter("bias", 0, num_channels, dtype, affine)

    def construct(self, input: Tensor) -> Tensor:
        return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(SimpleLayer):
    """Normalizes over the last axes, whose shape is `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        sizes = validator.check_axes("normalized_shape", normalized_shape)
        shape = self.normalized_shape = sizes if isinstance(sizes, tuple) else (sizes,)
        if not shape:
            raise validator.make_error(ValueError, "normalized_shape", "non-empty", shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        has_weight, has_bias = elementwise_affine, elementwise_affine and bias
        self.weight = _make_constant_parameter("weight", 1, shape, dtype) if has_weight else None
        self.bias = _make_constant_parameter("bias", 0, shape, dtype) if has_bias else None

    def construct(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class Embedding(SimpleLayer):
    """`functional.embedding` with a standard normal table, or with `_weight`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.num_embeddings = validator.check_int("num_embeddings", num_embeddings, 0)
        self.embedding_dim = validator.check_int("embedding_dim", embedding_dim, 0)
        self.sparse = validator.check_equal("sparse", sparse, False)
        self.padding_idx, self.scale_grad_by_freq = padding_idx, scale_grad_by_freq
        self.max_norm, self.norm_type, self.dtype = max_norm, norm_type, dtype or dtypes.float32
        shape = (num_embeddings, embedding_dim)
        table = initializer(Normal(1.0), shape, self.dtype) if _weight is None else _weight
        validator.check_equal("_weight.shape", table.shape, shape)
        self.weight = Parameter(table, "weight", not _freeze)
        if padding_idx is not None and _weight is None:
            validator.check_number("padding_idx", padding_idx, f"[{-shape[0]}, {shape[0]})")
            self.weight[padding_idx] = 0

    def construct(self, input: Tensor) -> Tensor:
        options = (self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
        return ops.embedding(input, self.weight, *options)
