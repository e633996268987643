"""Pooling of sequences and volumes, pooling with indices, and unpooling."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import call_batched, check_rank, expand_to_axes, to_window_sizes
from jaxms.typing import DTypeLike, IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "MaxPool3DWithArgmax", "MaxPoolWithArgmaxV2", "MaxUnpool2D", "MaxUnpool3D", "avg_pool1d",
    "avg_pool3d", "lp_pool1d", "lp_pool2d", "max_pool2d", "max_pool3d", "max_unpool1d",
    "max_unpool2d", "max_unpool3d",
]  # fmt: skip


WindowArguments: TypeAlias = tuple[IntOrInts, IntOrInts | None, str | IntOrInts]
"""The kernel size, the stride, which defaults to it, and the padding."""


def _get_data_format(spatial_rank: int) -> str:
    return "NCDHW" if spatial_rank == 3 else "NCHW"


def _normalize_window(
    owner: object,
    rank: int,
    kernel_size: IntOrInts,
    stride: IntOrInts | None,
    padding: str | IntOrInts,
) -> tuple[Any, ...]:
    """Return the kernel size, stride and padding. `padding` may have a width for each edge."""
    has_edge_widths = isinstance(padding, Sequence) and len(padding) == 2 * rank > 2
    return (
        to_window_sizes(owner, "kernel_size", kernel_size, rank),
        to_window_sizes(owner, "stride", stride or kernel_size, rank),
        padding
        if isinstance(padding, str)
        else to_window_sizes(owner, "padding", padding, rank * (1 + has_edge_widths), 0),
    )


def compute_max_pool(
    owner: object,
    x: Tensor,
    spatial_rank: int,
    window: WindowArguments,
    dilation: IntOrInts,
    ceil_mode: bool,
    index_dtype: DTypeLike | None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the maxima of the windows and, if there is an `index_dtype`, their indices."""
    options = (
        *_normalize_window(owner, spatial_rank, *window),
        to_window_sizes(owner, "dilation", dilation, spatial_rank),
        ArgumentValidator(owner).check_bool("ceil_mode", ceil_mode),
    )

    def pool(x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if index_dtype is None and dtypes.to_dtype(x.dtype) in dtypes.float_type:
            return apply_operation(F.max_pool2d, x, *options, _get_data_format(spatial_rank))
        indices = apply_operation(F.max_pool2d_indices, x, *options)
        y = apply_operation(F.select_pooled, x, indices, x.ndim - 2)
        return y if index_dtype is None else (y, apply_operation(F.cast, indices, index_dtype))

    return call_batched(owner, pool, x, spatial_rank)


def compute_avg_pool(
    owner: object,
    x: Tensor,
    spatial_rank: int,
    window: WindowArguments,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the means of the windows."""
    validator = ArgumentValidator(owner)
    options = (
        *_normalize_window(owner, spatial_rank, *window),
        validator.check_bool("ceil_mode", ceil_mode),
        validator.check_bool("count_include_pad", count_include_pad),
        validator.check_int("divisor_override", divisor_override or 0),
        _get_data_format(spatial_rank),
    )
    return call_batched(
        owner, lambda x: apply_operation(F.avg_pool2d, x, *options), x, spatial_rank
    )


def max_pool2d(
    x: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the maximum of each window. `stride` defaults to `kernel_size`."""
    window, index_dtype = (kernel_size, stride, padding), dtypes.int64 if return_indices else None
    return compute_max_pool("max_pool2d", x, 2, window, dilation, ceil_mode, index_dtype)


def max_pool3d(
    x: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the maximum of each window of NCDHW volumes. `stride` defaults to `kernel_size`."""
    window, index_dtype = (kernel_size, stride, padding), dtypes.int64 if return_indices else None
    return compute_max_pool("max_pool3d", x, 3, window, dilation, ceil_mode, index_dtype)


def avg_pool1d(
    input_x: Tensor,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the mean of each window of [N, C, L] sequences."""
    window = (kernel_size, stride, padding)
    return compute_avg_pool("avg_pool1d", input_x, 1, window, ceil_mode, count_include_pad)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: IntOrInts = 1,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """Return the mean of each window of NCDHW volumes."""
    options = (ceil_mode, count_include_pad, divisor_override)
    return compute_avg_pool("avg_pool3d", input_x, 3, (kernel_size, stride, padding), *options)


def _compute_lp_pool(
    x: Tensor,
    rank: int,
    norm_type: float,
    kernel_size: IntOrInts,
    stride: IntOrInts | None,
    ceil_mode: bool,
) -> Tensor:
    name = f"lp_pool{rank}d"
    norm_type = ArgumentValidator(name).check_number("norm_type", norm_type)
    options = (norm_type, *_normalize_window(name, rank, kernel_size, stride, 0)[:2], ceil_mode)
    return call_batched(name, lambda x: apply_operation(F.lp_pool2d, x, *options), x, rank)


def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return (Σxᵖ)^(1/p) over each window of sequences, where p is `norm_type`."""
    return _compute_lp_pool(x, 1, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return (Σxᵖ)^(1/p) over each window of images, where p is `norm_type`."""
    return _compute_lp_pool(x, 2, norm_type, kernel_size, stride, ceil_mode)


def compute_max_unpool(
    owner: object,
    x: Tensor,
    indices: Tensor,
    rank: int,
    window: WindowArguments,
    output_size: Sequence[int] | None,
) -> Tensor:
    """Invert the pooling with `window`. `output_size` may include N and C."""
    check_rank(owner, "x", x, rank + 1, rank + 2)
    kernel_size, stride, padding = window
    stride = stride if any(expand_to_axes(owner, "stride", stride, rank)) else None
    kernel, strides, widths = (
        sizes[-rank:] for sizes in _normalize_window(owner, rank, kernel_size, stride, padding)
    )
    axes = zip(x.shape[-rank:], kernel, strides, widths, strict=True)
    default_size = tuple((n - 1) * s - 2 * p + k for n, k, s, p in axes)
    size = (to_static_argument(output_size) or default_size)[-rank:]
    if len(size) != rank or any(
        abs(n - default) > s for n, default, s in zip(size, default_size, strides, strict=True)
    ):
        expected = f"within the stride {strides} of {default_size}"
        raise ArgumentValidator(owner).make_error(ValueError, "output_size", expected, output_size)
    return apply_operation(F.max_unpool, x, indices, size)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Write x at the `indices` of a 1-D max pooling, into zeros."""
    window = (kernel_size, stride, padding)
    return compute_max_unpool("max_unpool1d", x, indices, 1, window, output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Write x at the `indices` of a 2-D max pooling, into zeros."""
    window = (kernel_size, stride, padding)
    return compute_max_unpool("max_unpool2d", x, indices, 2, window, output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: IntOrInts = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Write x at the `indices` of a 3-D max pooling, into zeros."""
    window = (kernel_size, stride, padding)
    return compute_max_unpool("max_unpool3d", x, indices, 3, window, output_size)


class _ArgmaxPoolBase(Primitive):
    def _init_window(
        self,
        rank: int,
        window: WindowArguments,
        dilation: IntOrInts,
        ceil_mode: bool,
        argmax_type: DTypeLike,
    ) -> None:
        self.kernel_size, self.strides, self.pads = _normalize_window(self, rank, *window)
        self.dilation = self._validator.normalize_sizes("dilation", dilation, rank)
        self.ceil_mode = self._validator.check_bool("ceil_mode", ceil_mode)
        if argmax_type not in (dtypes.int32, dtypes.int64):
            raise self._validator.make_error(
                TypeError, "argmax_type", "int32 or int64", argmax_type
            )
        self.argmax_type = argmax_type

    def _pool(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        rank, window = len(self.kernel_size), (self.kernel_size, self.strides, self.pads)
        check_rank(self, "x", x, rank + 2)
        options = (self.dilation, self.ceil_mode, self.argmax_type)
        return compute_max_pool(self, x, rank, window, *options)


class MaxPoolWithArgmaxV2(_ArgmaxPoolBase):
    """The maximum of each window of NCHW images, and its index in its channel."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        strides: IntOrInts | None = None,
        pads: IntOrInts = 0,
        dilation: IntOrInts = (1, 1),
        ceil_mode: bool = False,
        argmax_type: DTypeLike = dtypes.int64,
    ) -> None:
        self._init_window(2, (kernel_size, strides, pads), dilation, ceil_mode, argmax_type)

    def __call__(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return self._pool(x)


class MaxPool3DWithArgmax(_ArgmaxPoolBase):
    """The maximum of each window of NCDHW volumes, and its index in its channel."""

    def __init__(
        self,
        ksize: IntOrInts,
        strides: IntOrInts,
        pads: IntOrInts,
        dilation: IntOrInts = (1, 1, 1),
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        argmax_type: DTypeLike = dtypes.int64,
    ) -> None:
        self._validator.check_choice("data_format", data_format, ("NCDHW",))
        self._init_window(3, (ksize, strides, pads), dilation, ceil_mode, argmax_type)

    def __call__(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return self._pool(x)


class MaxUnpool2D(Primitive):
    """Writes x at the indices of a max pooling of images, into zeros."""

    _data_formats = ("NCHW", "NHWC")

    def __init__(
        self,
        ksize: IntOrInts,
        strides: IntOrInts = 0,
        pads: IntOrInts = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCHW",
    ) -> None:
        self.data_format = self._validator.check_choice(
            "data_format", data_format, self._data_formats
        )
        self.ksize = self._validator.normalize_sizes("ksize", ksize, len(data_format) - 2)
        self.strides, self.pads = to_static_argument((strides, pads))
        self.output_shape = self._validator.check_type(
            "output_shape", output_shape, tuple, "a tuple"
        )

    def __call__(self, x: Tensor, argmax: Tensor) -> Tensor:
        rank, window = len(self.ksize), (self.ksize, self.strides, self.pads)
        check_rank(self, "x", x, rank + 2)
        if self.data_format[1] == "C":
            return compute_max_unpool(self, x, argmax, rank, window, self.output_shape)
        x, argmax = (y.transpose(0, -1, *range(1, rank + 1)) for y in (x, argmax))
        y = compute_max_unpool(self, x, argmax, rank, window, self.output_shape[:-1])
        return y.transpose(0, *range(2, rank + 2), 1)


class MaxUnpool3D(MaxUnpool2D):
    """Writes x at the indices of a max pooling of volumes, into zeros."""

    _data_formats = ("NCDHW", "NDHWC")

    def __init__(
        self,
        ksize: IntOrInts,
        strides: IntOrInts = 0,
        pads: IntOrInts = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(ksize, strides, pads, output_shape, data_format)
