"""Dense, and other layers that wrap a single operation."""

import math

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.initializers import Uniform, initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._layers.activations import resolve_activation
from jaxms.nn._layers.base import DerivedAttribute, SimpleLayer, declare_operator
from jaxms.nn._typing import (
    Activation,
    InitializerLike,
)
from jaxms.typing import Axes, DTypeLike, ShapeLike
from jaxms.validation import ArgumentValidator


def make_linear_parameter(
    name: str, init: InitializerLike | None, shape: ShapeLike, fan_in: int, dtype: DTypeLike
) -> Parameter:
    """Return a weight or bias. The default initializer is uniform in ±1/√fan_in."""
    init = Uniform(1 / math.sqrt(fan_in)) if init is None else init
    return Parameter(initializer(init, shape, dtype), name=name)


class Dense(SimpleLayer):
    """activation(x·weightᵀ + bias) over the last axis. The weight is shaped [out, in]."""

    reshape, shape_op = declare_operator(ops.Reshape), declare_operator(ops.Shape)
    activation_flag = DerivedAttribute(lambda layer: layer.activation is not None)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        has_bias: bool = True,
        activation: Activation = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.in_channels = validator.check_int("in_channels", in_channels, 1)
        self.out_channels = validator.check_int("out_channels", out_channels, 1)
        self.has_bias = validator.check_bool("has_bias", has_bias)
        self.matmul, self.bias_add = ops.MatMul(transpose_b=True), ops.BiasAdd()
        shape = (out_channels, in_channels)
        self.weight = make_linear_parameter("weight", weight_init, shape, in_channels, dtype)
        self.bias = (
            make_linear_parameter("bias", bias_init, shape[:1], in_channels, dtype)
            if has_bias
            else None
        )
        self.activation = resolve_activation(self, activation)

    def construct(self, x: Tensor) -> Tensor:
        if self.matmul.in_strategy is None and self.bias_add.in_strategy is None:
            y = apply_operation(F.dense, x, self.weight, self.bias)  # one dispatch instead of four
        else:
            y = self.matmul(x.reshape(-1, x.shape[-1]), self.weight)
            y = y if self.bias is None else self.bias_add(y, self.bias)
            y = y.reshape(*x.shape[:-1], y.shape[-1])
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"has_bias={self.has_bias}"
        )


class Linear(Dense):
    """Dense, with the arguments of MindSpore's `mint` interface."""

    dense = declare_operator(ops.Dense)

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(
            in_features, out_features, weight_init, bias_init, bias, dtype=dtype or dtypes.float32
        )
        self.in_features, self.out_features = in_features, out_features


class BiDense(SimpleLayer):
    """input1ᵀ·weight[k]·input2 + bias[k] for each output k. The weight is [out, in1, in2]."""

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        has_bias: bool = True,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.in1_channels = validator.check_int("in1_channels", in1_channels, 1)
        self.in2_channels = validator.check_int("in2_channels", in2_channels, 1)
        self.out_channels = validator.check_int("out_channels", out_channels, 1)
        self.has_bias = validator.check_bool("has_bias", has_bias)
        shape = (out_channels, in1_channels, in2_channels)
        self.weight = make_linear_parameter("weight", weight_init, shape, in1_channels, dtype)
        self.bias = (
            make_linear_parameter("bias", bias_init, shape[:1], in1_channels, dtype)
            if has_bias
            else None
        )

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return ops.bidense(input1, input2, self.weight, self.bias)


class MatMul(SimpleLayer):
    """The matrix product of two Tensors of any ranks, by NumPy's rules."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = ArgumentValidator(self).check_bool("transpose_x1", transpose_x1)
        self.transpose_x2 = ArgumentValidator(self).check_bool("transpose_x2", transpose_x2)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return apply_operation(F.matmul, x1, x2, self.transpose_x1, self.transpose_x2)


class ClipByNorm(Cell):
    """Scales x down so that its L2 norm over `axis` is at most `clip_norm`."""

    def __init__(self, axis: Axes = None) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor, clip_norm: Tensor | float) -> Tensor:
        x = x.float()
        return x * clip_norm / apply_operation(F.lp_norm, x, self.axis, 2, True).maximum(clip_norm)


class Flatten(SimpleLayer):
    """Merges the axes from `start_dim` to `end_dim`, inclusive."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = ArgumentValidator(self).check_int("start_dim", start_dim)
        self.end_dim = ArgumentValidator(self).check_int("end_dim", end_dim)

    def construct(self, x: Tensor) -> Tensor:
        return apply_operation(F.flatten, x, start_dim=self.start_dim, end_dim=self.end_dim)


class Identity(SimpleLayer):
    """Returns its input. It accepts and ignores any arguments, so it can replace any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return input
