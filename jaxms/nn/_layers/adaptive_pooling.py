"""Layers that pool to a given output size, and layers that invert max pooling."""

from collections.abc import Sequence
from typing import ClassVar

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.base import SimpleLayer
from jaxms.ops._adaptive_pooling import OutputSize
from jaxms.ops._pooling import compute_max_unpool
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class _AdaptivePool1dBase(SimpleLayer):
    def __init__(self, output_size: int) -> None:
        super().__init__()
        self.output_size = ArgumentValidator(self).check_int("output_size", output_size, 1)


class AdaptiveAvgPool1d(_AdaptivePool1dBase):
    """Resizes sequences to `output_size` by averaging bins of elements."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(SimpleLayer):
    """Resizes images to `output_size` by averaging bins of pixels."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size
        self.adaptive_avgpool2d = ops.AdaptiveAvgPool2D(output_size)

    def construct(self, input: Tensor) -> Tensor:
        return self.adaptive_avgpool2d(input)


class AdaptiveAvgPool3d(SimpleLayer):
    """Resizes volumes to `output_size` by averaging bins of voxels."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size
        self.adaptive_avg_pool3d = ops.AdaptiveAvgPool3D(output_size)

    def construct(self, input: Tensor) -> Tensor:
        return self.adaptive_avg_pool3d(input)


class AdaptiveMaxPool1d(_AdaptivePool1dBase):
    """Resizes sequences to `output_size` by taking the maxima of bins of elements."""

    def construct(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return ops.adaptive_max_pool1d(x, self.output_size)


class AdaptiveMaxPoolBase(SimpleLayer):
    """The constructor of the adaptive max pooling layers that can return indices."""

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = ArgumentValidator(self).check_bool("return_indices", return_indices)


class AdaptiveMaxPool2d(AdaptiveMaxPoolBase):
    """Resizes images to `output_size` by taking the maxima of bins of pixels."""

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return ops.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(AdaptiveMaxPoolBase):
    """Resizes volumes to `output_size` by taking the maxima of bins of voxels."""

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return ops.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class _FractionalMaxPoolBase(SimpleLayer):
    def __init__(
        self,
        kernel_size: IntOrInts,
        output_size: IntOrInts | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.return_indices = kernel_size, return_indices
        self.output_size, self.output_ratio = output_size, output_ratio
        self._random_samples = _random_samples


class FractionalMaxPool2d(_FractionalMaxPoolBase):
    """Max-pools images with pseudorandom strides, to a size or by a ratio."""

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        return ops.fractional_max_pool2d(input, *sizes, self.return_indices, self._random_samples)


class FractionalMaxPool3d(_FractionalMaxPoolBase):
    """Max-pools volumes with pseudorandom strides, to a size or by a ratio."""

    def construct(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        return ops.fractional_max_pool3d(input, *sizes, self.return_indices, self._random_samples)


class _MaxUnpoolBase(SimpleLayer):
    _spatial_rank: ClassVar[int]

    def __init__(
        self, kernel_size: IntOrInts, stride: IntOrInts | None = None, padding: IntOrInts = 0
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride

    def construct(
        self, x: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding)
        return compute_max_unpool(self, x, indices, self._spatial_rank, window, output_size)


class MaxUnpool1d(_MaxUnpoolBase):
    """Writes x at the indices that MaxPool1d returned, into zeros."""

    _spatial_rank = 1


class MaxUnpool2d(_MaxUnpoolBase):
    """Writes x at the indices that MaxPool2d returned, into zeros."""

    _spatial_rank = 2


class MaxUnpool3d(_MaxUnpoolBase):
    """Writes x at the indices that MaxPool3d returned, into zeros."""

    _spatial_rank = 3
