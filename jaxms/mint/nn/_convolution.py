"""Convolution layers. By default they do not pad, and have a bias."""

import math
from collections.abc import Sequence
from typing import ClassVar

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.functional._window import make_window
from jaxms.mint.nn import functional
from jaxms.nn._layers.base import SimpleLayer
from jaxms.nn._layers.basic import make_linear_parameter
from jaxms.ops._convolution_variants import compute_transposed_size, convolve
from jaxms.ops._ranks import expand_to_axes
from jaxms.typing import DTypeLike, IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d"]


class _ConvolutionBase(SimpleLayer):
    _spatial_rank: ClassVar[int]
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: str | IntOrInts = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        validator, dtype = ArgumentValidator(self), dtype or dtypes.float32
        self.in_channels = validator.check_int("in_channels", in_channels, 0)
        self.out_channels = validator.check_int("out_channels", out_channels, 0)
        self.groups = validator.check_int("groups", groups, 1)
        if in_channels % groups or out_channels % groups:
            expected = f"a divisor of both {in_channels} and {out_channels}"
            raise validator.make_error(ValueError, "groups", expected, groups)
        self.kernel_size = self._normalize_sizes("kernel_size", kernel_size, 1)
        self.stride = self._normalize_sizes("stride", stride, 1)
        self.dilation = self._normalize_sizes("dilation", dilation, 1)
        self.padding = (
            validator.check_choice("padding", padding, ("valid", "same"))
            if isinstance(padding, str)
            else self._normalize_sizes("padding", padding, 0)
        )
        if self.padding == "same" and max(self.stride) > 1:
            raise validator.make_error(ValueError, "stride", "1 if 'padding' is 'same'", stride)
        modes = ("zeros",) if self.transposed else ("zeros", "reflect", "replicate", "circular")
        self.padding_mode = validator.check_choice("padding_mode", padding_mode, modes)
        rows, columns = (in_channels, out_channels)[:: 1 if self.transposed else -1]
        shape = (rows, columns // groups, *self.kernel_size)
        fan_in = max(math.prod(shape[1:]), 1)
        self.weight = make_linear_parameter("weight", None, shape, fan_in, dtype)
        self.bias = (
            make_linear_parameter("bias", None, out_channels, fan_in, dtype)
            if validator.check_bool("bias", bias)
            else None
        )

    def _normalize_sizes(self, name: str, value: IntOrInts, minimum: int) -> tuple[int, ...]:
        sizes = expand_to_axes(self, name, value, self._spatial_rank)
        return tuple(ArgumentValidator(self).check_int(name, size, minimum) for size in sizes)

    def construct(self, input: Tensor) -> Tensor:
        rank = self._spatial_rank
        padding: str | IntOrInts = self.padding
        if self.padding_mode != "zeros":
            sizes = (input.shape[-rank:], self.kernel_size, self.stride)
            widths = sum(make_window(*sizes, self.padding, self.dilation).padding[::-1], ())
            input, padding = functional.pad(input, widths, self.padding_mode), 0
        options = (self.stride, padding, self.dilation, self.groups)
        return convolve(self, rank, input, self.weight, self.bias, *options)

    def extend_repr(self) -> str:
        names = ("kernel_size", "stride", "padding", "dilation", "groups")
        options = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"{self.in_channels}, {self.out_channels}, {options}, bias={self.bias is not None}"


class Conv1d(_ConvolutionBase):
    """Convolution of [N, C, L] sequences. The weight is [out, in/groups, k]."""

    _spatial_rank = 1


class Conv2d(_ConvolutionBase):
    """Convolution of NCHW images."""

    _spatial_rank = 2


class Conv3d(_ConvolutionBase):
    """Convolution of NCDHW volumes."""

    _spatial_rank = 3


class ConvTranspose2d(_ConvolutionBase):
    """The transpose of Conv2d. The weight is [in, out/groups, kh, kw]."""

    _spatial_rank = 2
    transposed = True
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: IntOrInts = 0,
        output_padding: IntOrInts = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: IntOrInts = 1,
        padding_mode: str = "zeros",
        dtype: DTypeLike | None = None,
    ) -> None:
        window = (kernel_size, stride, self._normalize_sizes("padding", padding, 0), dilation)
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, dtype)
        self.output_padding = self._normalize_sizes("output_padding", output_padding, 0)

    def construct(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Convolve. An `output_size`, with or without N and C, determines the output padding."""
        output_padding = self.output_padding
        if output_size is not None:
            window = (self.kernel_size, self.stride, self.padding, self.dilation)
            sizes = zip(
                output_size[-2:], compute_transposed_size(input.shape[-2:], *window), strict=True
            )
            output_padding = tuple(size - minimum for size, minimum in sizes)
        options = (self.stride, self.padding, output_padding, self.groups, self.dilation)
        return functional.conv_transpose2d(input, self.weight, self.bias, *options)
