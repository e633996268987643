"""Tensor methods that change the dtype, or create a Tensor with the same dtype."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any, overload

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation, is_array
from jaxms.typing import ArrayOrScalar, DTypeLike, Shape, ShapeLike
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

DEVICE_NAMES = ("CPU", "GPU", "Ascend", "TPU")
_LOWERCASE_DEVICE_NAMES = frozenset(map(str.lower, DEVICE_NAMES))


def _bind_dtype_overload(
    dtype: DTypeLike | None = None, non_blocking: bool = False, copy: bool = False
) -> tuple[DTypeLike | None, bool]:
    return dtype, copy


def _bind_device_overload(
    device: str | None = None,
    dtype: DTypeLike | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> tuple[DTypeLike | None, bool]:
    check_device("Tensor.to", device)
    return dtype, copy


def _bind_tensor_overload(
    other: Tensor, non_blocking: bool = False, copy: bool = False
) -> tuple[DTypeLike | None, bool]:
    return other.dtype, copy


def _bind_to_arguments(*args: Any, **kwargs: Any) -> tuple[DTypeLike | None, bool]:
    """Return `dtype` and `copy` from the arguments of any overload of `Tensor.to`."""
    target = args[0] if args else None
    if "other" in kwargs or is_array(target):
        return _bind_tensor_overload(*args, **kwargs)
    is_device_name = (
        isinstance(target, str) and target.lower().partition(":")[0] in _LOWERCASE_DEVICE_NAMES
    )
    # In `to(None, x)`, x is `non_blocking` if it is a bool, and otherwise `dtype`.
    is_default_device = target is None and args and not any(type(x) is bool for x in args[1:2])
    if "device" in kwargs or is_device_name or is_default_device:
        return _bind_device_overload(*args, **kwargs)
    return _bind_dtype_overload(*args, **kwargs)


def check_device(owner: str, device: str | None) -> None:
    """Check the name of a device. It is a hint: arrays are on JAX's default device."""
    if device is not None:
        kind = device.partition(":")[0] if isinstance(device, str) else device
        ArgumentValidator(owner).check_choice("device", kind, DEVICE_NAMES)


class ConversionMethods:
    """The base of the other mixins. `bool`, `float`, `int` and `type` shadow the builtins."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> dtypes.Type: ...
        @property
        def ndim(self) -> builtins.int: ...

    def astype(self, dtype: DTypeLike, copy: builtins.bool = True) -> Tensor:
        """Cast to `dtype`. Without `copy`, a Tensor that has this dtype is returned itself."""
        if copy or dtype is not self.dtype:
            return apply_operation(F.cast, self, dtype)
        return self  # type: ignore[return-value]

    @overload
    def to(
        self,
        dtype: DTypeLike | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def to(
        self,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def to(
        self, other: Tensor, non_blocking: builtins.bool = False, copy: builtins.bool = False
    ) -> Tensor: ...
    def to(self, *args: Any, **kwargs: Any) -> Tensor:
        """Cast to `dtype`, or to the dtype of `other`. `device` and `non_blocking` are hints."""
        if len(args) == 1 and isinstance(args[0], dtypes.Type) and not kwargs:
            return self.astype(args[0], False)
        dtype, copy = _bind_to_arguments(*args, **kwargs)
        return self.astype(self.dtype if dtype is None else dtype, copy)

    def type_as(self, other: Tensor) -> Tensor:
        return self.astype(other.dtype, False)

    def fill(self, value: ArrayOrScalar) -> Tensor:
        """Return a new Tensor of the same shape and dtype, filled with `value`."""
        return apply_operation(F.full, self.shape, value, dtype=self.dtype)

    fills = fill

    def new_full(
        self, size: ShapeLike, fill_value: ArrayOrScalar, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        return apply_operation(F.full, size, fill_value, dtype=dtype or self.dtype)

    def new_empty(
        self, size: ShapeLike, *, dtype: DTypeLike | None = None, device: str | None = None
    ) -> Tensor:
        """Return zeros. `device` is a hint."""
        check_device("Tensor.new_empty", device)
        return self.new_zeros(size, dtype)

    def new_ones(self, size: ShapeLike, dtype: DTypeLike | None = None) -> Tensor:
        return apply_operation(F.full, size, 1, dtype=self.dtype if dtype is None else dtype)

    def new_zeros(self, size: ShapeLike, dtype: DTypeLike | None = None) -> Tensor:
        return apply_operation(F.full, size, 0, dtype=self.dtype if dtype is None else dtype)

    @overload
    def type(self, dtype: None = None) -> str: ...
    @overload
    def type(self, dtype: DTypeLike) -> Tensor: ...
    def type(self, dtype: DTypeLike | None = None) -> Tensor | str:
        """Cast to `dtype`, or return the name of the dtype."""
        return str(self.dtype) if dtype is None else self.astype(dtype)

    def is_signed(self) -> builtins.bool:
        return self.dtype.dtype.kind not in "ub"

    def byte(self) -> Tensor:
        return self.astype(dtypes.uint8)

    def short(self) -> Tensor:
        return self.astype(dtypes.int16)

    def bfloat16(self) -> Tensor:
        return self.astype(dtypes.bfloat16)

    def half(self) -> Tensor:
        return self.astype(dtypes.float16)

    def float(self) -> Tensor:
        return self.astype(dtypes.float32)

    def double(self) -> Tensor:
        return self.astype(dtypes.float64)

    def int(self) -> Tensor:
        return self.astype(dtypes.int32)

    def long(self) -> Tensor:
        return self.astype(dtypes.int64)

    def bool(self) -> Tensor:
        return self.astype(dtypes.bool_)
