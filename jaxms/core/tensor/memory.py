"""Tensor methods that describe or replace its memory.

Strides and offsets are those of `layouts`. Devices are hints: arrays are on JAX's default device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from jaxms import functional as F
from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import boundary, layouts, views
from jaxms.core.tensor.methods.conversions import DEVICE_NAMES, ConversionMethods, check_device
from jaxms.core.tensor.sharing import SharingSlot
from jaxms.core.tensor.storage import wrap_array
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class UntypedStorage:
    """The elements that a Tensor shares with its views, as bytes."""

    dtype = dtypes.uint8

    def __init__(self, root: Tensor) -> None:
        self._root = root

    @property
    def device(self) -> str:
        return self._root.device

    def nbytes(self) -> int:
        return self._root.nbytes

    size = __len__ = nbytes

    def element_size(self) -> int:
        return 1

    def data_ptr(self) -> int:
        """Return an identifier that is equal for the Tensors that share this storage."""
        return id(self._root)

    def is_shared(self) -> bool:
        return False

    def copy_(self, src: UntypedStorage, non_blocking: bool = False) -> Self:
        """Overwrite the bytes with those of a storage of equal size. `non_blocking` is a hint."""
        ArgumentValidator("UntypedStorage.copy_").check_equal("src.size()", len(src), len(self))
        self._root.copy_(src._root.ravel().view(self._root.dtype).reshape(self._root.shape))
        return self


class MemoryMethods(ConversionMethods, SharingSlot):
    is_meta = has_init = const_arg = False

    @property
    def data(self) -> Tensor:
        """A Tensor that shares the elements, and through which no gradient flows."""
        result = boundary.apply_operation(F.stop_gradient, self)
        views.link_item(result, self, (...,))
        return result

    @data.setter
    def data(self, value: Tensor) -> None:
        self.set_(value)

    @property
    def device(self) -> str:
        """The name of JAX's default device: "CPU", or for example "GPU:0"."""
        platform = jax.default_backend().upper()
        return platform if platform == "CPU" else f"{platform}:0"

    def _get_layout(self) -> layouts.Layout:
        view = self._view
        return layouts.make_contiguous_layout(self.shape) if view is None else view.layout

    def _get_root(self) -> Any:
        return self if self._view is None else self._view.group.track_root()

    def stride(self, dim: int | None = None) -> list[int] | int:
        """Return the distance in elements between neighbours along `dim`, or along each axis."""
        strides = list(self._get_layout().strides)
        if dim is None:
            return strides
        return strides[ArgumentValidator("Tensor.stride").check_int("dim", dim)]

    def storage_offset(self) -> int:
        """Return the index of the first element in the storage."""
        return self._get_layout().offset

    def is_contiguous(self) -> bool:
        return layouts.is_contiguous(*self._get_layout()[1:])

    def untyped_storage(self) -> UntypedStorage:
        return UntypedStorage(self._get_root())

    storage = untyped_storage

    def data_ptr(self) -> int:
        """Return an identifier of the first element. It is not an address."""
        return self.storage().data_ptr() + self.storage_offset() * self.dtype.itemsize

    def set_(
        self,
        source: Tensor | UntypedStorage | None = None,
        storage_offset: int = 0,
        size: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
    ) -> Self:
        """Become a view of the storage of `source`, by default with its layout; or become empty.

        A Parameter takes a copy of those elements.
        """
        validator = ArgumentValidator("Tensor.set_")
        if source is None:
            self._rebind(boundary.to_value(np.zeros(0), self.dtype))
            return self
        if isinstance(source, UntypedStorage):
            validator.check_supported("source.dtype", source._root.dtype, self.dtype)
            source = source._root.ravel()
        validator.check_type("source", source, MemoryMethods, "a Tensor or a storage")
        root, layout = source._get_root(), source._get_layout()
        if source is self and size is None:
            return self
        if size is not None:
            layout = _make_layout(validator, root.size, storage_offset, size, stride)
        if (size, layout) == (None, root._get_layout()):
            value = root._read()
        else:
            static = (layouts.get_index_dtype(root.shape), *layout[1:])
            gather = layouts.gather_elements
            value = state.defer_call(gather, root._read(), layout.offset, static=static)
        alias = wrap_array(root._read())
        views.link_item(alias, root, (...,))
        self._rebind(value)
        if not self._is_variable:
            self._view_group, self._view = None, views.View(alias._view.group, layout, value)
        return self

    def move_to(self, to: str, blocking: bool = True) -> Tensor:
        """Return a copy. `to` and `blocking` are hints."""
        validator = ArgumentValidator("Tensor.move_to")
        if not isinstance(blocking, bool):
            raise validator.make_error(ValueError, "blocking", "a bool", blocking)
        validator.check_choice("to", to, DEVICE_NAMES)
        return wrap_array(self._read())

    def to_(self, device: str | None = None, non_blocking: bool = False) -> Self:
        """Return this Tensor. `device` and `non_blocking` are hints."""
        check_device("Tensor.to_", device)
        return self

    def pin_memory(self) -> Tensor:
        """Return a copy. JAX chooses the memory for transfers, so `is_pinned` stays false."""
        return wrap_array(self._read())

    def is_init(self) -> bool:
        """Return False: the flag marks a Tensor that a graph has initialized on a device."""
        return False

    def is_pinned(self) -> bool:
        return False

    def is_shared(self) -> bool:
        """Return False: a Tensor is never in memory that processes share."""
        return False

    def flush_from_cache(self) -> None:
        """Do nothing: no Tensor has an embedding cache."""

    def set_const_arg(self, const_arg: bool = True) -> Self:
        """Set `const_arg`, which is a hint."""
        self.const_arg = ArgumentValidator("set_const_arg").check_bool("const_arg", const_arg)
        return self


def _make_layout(
    validator: ArgumentValidator,
    element_count: int,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int] | None,
) -> layouts.Layout:
    """Return the layout, if it stays within `element_count` elements."""
    shape = tuple(validator.check_int("size", item, 0) for item in size)
    if stride is None:
        stride = layouts.make_contiguous_layout(shape).strides
    strides = tuple(validator.check_int("stride", item, 0) for item in stride)
    validator.check_equal("len(stride)", len(strides), len(shape))
    validator.check_int("storage_offset", offset, 0)
    last_index = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    if 0 not in shape and last_index >= element_count:
        expected = f"within the {element_count} elements of the storage"
        raise validator.make_error(ValueError, "size", expected, shape)
    return layouts.Layout(offset, shape, strides)
