"""Pooling layers. As in MindSpore, the stride defaults to 1, not to the kernel size."""

from collections.abc import Callable

from jax import Array

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.nn._layers.base import DerivedAttribute, SimpleLayer, declare_operator
from jaxms.ops._pooling import compute_max_pool
from jaxms.ops._ranks import call_batched
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class _PoolingBase(SimpleLayer):
    format = DerivedAttribute(lambda layer: layer.data_format)

    def __init__(
        self,
        kernel_size: IntOrInts,
        stride: IntOrInts,
        pad_mode: str,
        padding: IntOrInts,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.kernel_size = validator.normalize_pair("kernel_size", kernel_size)
        self.stride = validator.normalize_pair("stride", stride)
        self.pad_mode, self.padding = pad_mode, padding
        self._padding = validator.normalize_padding(pad_mode, padding)
        self.ceil_mode = validator.check_bool("ceil_mode", ceil_mode)
        self.data_format = validator.check_data_format(data_format)

    def _make_operator(self, operator_class: Callable[..., ops.Primitive]) -> ops.Primitive:
        if self.pad_mode.lower() == "pad":
            raise AttributeError(
                f"{self.cls_name} has no operator attribute if 'pad_mode' is 'pad'."
            )
        return operator_class(self.kernel_size, self.stride, self.pad_mode, self.data_format)

    def _apply_pooling(
        self, operation: Callable[..., Array], x: Tensor, **options: object
    ) -> Tensor:
        is_unbatched = getattr(x, "ndim", None) == 3 and self.pad_mode.lower() == "pad"
        y = apply_operation(
            operation,
            x.expand_dims(0) if is_unbatched else x,
            self.kernel_size,
            self.stride,
            self._padding,
            ceil_mode=self.ceil_mode,
            data_format=self.data_format,
            **options,
        )
        return y.squeeze(0) if is_unbatched else y

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class MaxPool2d(_PoolingBase):
    """The maximum of each window."""

    max_pool = DerivedAttribute(lambda layer: layer._make_operator(ops.MaxPool))

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts = 1,
        pad_mode: str = "valid",
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode, data_format)
        self.dilation = ArgumentValidator(self).normalize_pair("dilation", dilation)
        self.return_indices = ArgumentValidator(self).check_bool("return_indices", return_indices)
        if return_indices and self.data_format != "NCHW":
            raise ArgumentValidator(self).make_error(
                ValueError, "data_format", "'NCHW' if 'return_indices' is True", data_format
            )

    def construct(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        y = self._apply_pooling(F.max_pool2d, x, dilation=self.dilation)
        if not self.return_indices:
            return y
        geometry = (self.kernel_size, self.stride, self._padding, self.dilation, self.ceil_mode)
        images = x if x.ndim == 4 else x.expand_dims(0)
        return y, apply_operation(F.max_pool2d_indices, images, *geometry).reshape(y.shape).long()


class MaxPool1d(MaxPool2d):
    """The maximum of each window of [N, C, L] sequences."""

    expand, squeeze = declare_operator(ops.ExpandDims), declare_operator(ops.Squeeze, 2)

    def __init__(
        self,
        kernel_size: int = 1,
        stride: int = 1,
        pad_mode: str = "valid",
        padding: int = 0,
        dilation: int = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        geometry = ((1, kernel_size), (1, stride), pad_mode, (0, padding), (1, dilation))
        super().__init__(*geometry, return_indices, ceil_mode)

    def construct(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return trees.map_leaves(lambda y: y.squeeze(-2), super().construct(x.expand_dims(-2)))


class AvgPool2d(_PoolingBase):
    """The mean of each window. The padding of 'same' is never counted."""

    avg_pool = DerivedAttribute(lambda layer: layer._make_operator(ops.AvgPool))

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts = 1,
        pad_mode: str = "valid",
        padding: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode, data_format)
        validator = ArgumentValidator(self)
        self.count_include_pad = validator.check_bool("count_include_pad", count_include_pad)
        if divisor_override is not None:
            validator.check_int("divisor_override", divisor_override, 1)
        self.divisor_override = divisor_override

    def construct(self, x: Tensor) -> Tensor:
        return self._apply_pooling(
            F.avg_pool2d,
            x,
            count_include_pad=self.count_include_pad,
            divisor_override=self.divisor_override,
        )


class AvgPool1d(AvgPool2d):
    """The mean of each window of [N, C, L] sequences."""

    expand, squeeze = declare_operator(ops.ExpandDims), declare_operator(ops.Squeeze, 2)

    def __init__(
        self,
        kernel_size: int = 1,
        stride: int = 1,
        pad_mode: str = "valid",
        padding: int = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(
            (1, kernel_size), (1, stride), pad_mode, (0, padding), ceil_mode, count_include_pad
        )

    def construct(self, x: Tensor) -> Tensor:
        return super().construct(x.expand_dims(-2)).squeeze(-2)


class _Pool3dBase(SimpleLayer):
    def __init__(
        self,
        kernel_size: IntOrInts,
        stride: IntOrInts,
        pad_mode: str,
        padding: IntOrInts,
        ceil_mode: bool,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.kernel_size = validator.normalize_sizes("kernel_size", kernel_size, 3)
        self.stride = validator.normalize_sizes("stride", stride, 3)
        self.pad_mode, self.padding = pad_mode, padding
        widths = validator.normalize_padding(pad_mode, padding, rank=3)
        self._window = (self.kernel_size, self.stride, widths)
        self.ceil_mode = validator.check_bool("ceil_mode", ceil_mode)


class MaxPool3d(_Pool3dBase):
    """The maximum of each window of volumes."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts = 1,
        pad_mode: str = "valid",
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode)
        self.dilation = ArgumentValidator(self).normalize_sizes("dilation", dilation, 3)
        self.return_indices = ArgumentValidator(self).check_bool("return_indices", return_indices)

    def construct(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        options = (self.dilation, self.ceil_mode, dtypes.int64 if self.return_indices else None)
        return compute_max_pool(self, x, 3, self._window, *options)


class AvgPool3d(_Pool3dBase):
    """The mean of each window of volumes."""

    def __init__(
        self,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts = 1,
        pad_mode: str = "valid",
        padding: IntOrInts = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode)
        if divisor_override is not None:
            ArgumentValidator(self).check_int("divisor_override", divisor_override, 1)
        options = (ceil_mode, count_include_pad, divisor_override or 0)
        self.avg_pool = ops.AvgPool3D(kernel_size, stride, pad_mode, padding, *options)

    def construct(self, x: Tensor) -> Tensor:
        return call_batched(self, self.avg_pool, x, 3)


class _LPPoolBase(SimpleLayer):
    def __init__(
        self,
        norm_type: float,
        kernel_size: IntOrInts,
        stride: IntOrInts | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode


class LPPool1d(_LPPoolBase):
    """(Σxᵖ)^(1/p) over each window of sequences. `stride` defaults to `kernel_size`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lp_pool1d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPoolBase):
    """(Σxᵖ)^(1/p) over each window of images. `stride` defaults to `kernel_size`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lp_pool2d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)
