"""Tensor: construction, host conversion, in-place updates and indexing. See also `methods`."""

import math
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import Any, Literal, Protocol, Self, TypeAlias, overload

import jax
import numpy as np
from flax import nnx
from flax.nnx import graphlib

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.tape import Deferred
from jaxms.core.tensor import boundary, indexing, placeholders, printing, sparse, views
from jaxms.core.tensor.in_place import InPlaceMethods
from jaxms.core.tensor.memory import MemoryMethods
from jaxms.core.tensor.methods.conversions import check_device
from jaxms.core.tensor.storage import register_tensor_class, wrap_array
from jaxms.typing import ArrayLike, DTypeLike, Scalar, Shape, ShapeLike, TensorData
from jaxms.validation import ArgumentValidator

Index: TypeAlias = int | slice | EllipsisType | ArrayLike | Sequence["Index"] | None
"""A NumPy-style index: an int, a slice, `...`, None, an array, or a sequence of these."""


class SupportsSample(Protocol):
    """An initializer. `core.variables.initializers` defines them, above this package."""

    def sample(self, shape: ShapeLike, dtype: DTypeLike) -> np.ndarray: ...


class Tensor(InPlaceMethods, MemoryMethods):
    """An array with MindSpore's methods. It is a pytree whose one leaf is `array`.

    NumPy data keeps its dtype; Python floats become float32 and Python ints int64. Without
    `input_data`, the Tensor is created from `shape`, `dtype` and the initializer `init`, by default
    as zeros. If `shape` contains None, the Tensor has no values, and only describes an input.
    `const_arg` and `device` are hints.
    """

    # Dispatches `np.float32(2) * x` to `__rmul__`; NumPy's multiplication would drop the gradient.
    __array_priority__ = 100
    # Set by `register_hook`, which `core.transforms.gradient_hooks` defines.
    _registered_hooks: tuple[Any, ...] = ()

    def __init__(
        self,
        input_data: TensorData | None = None,
        dtype: DTypeLike | None = None,
        shape: ShapeLike | None = None,
        init: SupportsSample | None = None,
        const_arg: bool = False,
        device: str | None = None,
    ) -> None:
        if device is not None:
            check_device("Tensor", device)
        data: Any = input_data
        if data is None and init is None:
            data = placeholders.make_from_shape(shape, dtype)
        elif data is None and init is not None and shape is not None:
            dtype = dtype or dtypes.float32
            data = init.sample(shape, dtype)
        elif shape is not None or init is not None:
            raise ValueError("For 'Tensor', pass either 'input_data', or 'shape' and maybe 'init'.")
        if type(data) is placeholders.Placeholder:
            self.__class__, self._value = _DynamicTensor, data
        else:
            self._value = boundary.to_value(data, dtype)
        self._creation_index = next(state.creation_counter)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not issubclass(cls, nnx.Variable):
            _register_pytree(cls)

    @staticmethod
    def from_numpy(array: np.ndarray) -> "Tensor":
        """Return a Tensor that shares the elements of `array`, if that is C-contiguous."""
        tensor = Tensor(array)
        tensor._share_source_array(array)
        return tensor

    @property
    def shape(self) -> Shape:
        return self._read_untracked().shape

    @property
    def dtype(self) -> dtypes.Type:
        return dtypes.to_dtype(self._read_untracked().dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._read_untracked().size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The strides in bytes of a C-contiguous array of this shape."""
        return tuple(self.itemsize * math.prod(self.shape[i + 1 :]) for i in range(self.ndim))

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    ndimension, nelement = dim, numel

    def value(self) -> "Tensor":
        return self

    def asnumpy(self) -> np.ndarray:
        """Return the values, shared until this Tensor is written. The array is then read-only."""
        return self._get_shared_array()

    numpy = asnumpy

    def tolist(self) -> Any:
        """Return the values as nested lists, or as a Python number for a 0-d Tensor."""
        return self._get_concrete_value().tolist()

    def item(self) -> Any:
        """Return the only element as a bool, int, float or complex, according to the dtype."""
        if self.size != 1:
            raise ValueError(
                "A Tensor must have exactly one element to convert to a Python number, but its "
                f"shape is {self.shape}."
            )
        return self._get_concrete_value().item()

    def copy(self) -> "Tensor":
        return wrap_array(self._read())

    def init_data(
        self,
        slice_index: int | None = None,
        shape: ShapeLike | None = None,
        opt_shard_group: str | None = None,
    ) -> Self:
        """Return this Tensor: its initializer ran in the constructor, for the full shape."""
        validator = ArgumentValidator("Tensor.init_data")
        validator.check_supported("slice_index", slice_index, None)
        validator.check_supported("opt_shard_group", opt_shard_group, None)
        if shape is not None:
            validator.check_supported("shape", boundary.to_static_argument(shape), self.shape)
        return self

    def assign_value(self, value: TensorData) -> Self:
        """Replace the values, keeping the dtype. Views of the old values do not change."""
        self._rebind(boundary.to_value(value, self.dtype))
        return self

    def contiguous(self) -> "Tensor":
        """Return this Tensor, or a copy if it is a view of elements that are not consecutive."""
        return self if self.is_contiguous() else self.clone()

    def clone(self) -> "Tensor":
        return wrap_array(self._read())

    def set_dtype(self, dtype: DTypeLike) -> dtypes.Type:
        """Cast in place."""
        self._rebind(boundary.to_value(self, dtype))
        return self.dtype

    def itemset(self, *args: Scalar | Sequence[int]) -> "Tensor":
        """Return a copy with one element replaced: (flat index, value) or (coordinates, value)."""
        *coordinates, value = args
        index: Any = coordinates[0] if len(coordinates) == 1 else tuple(coordinates)
        if isinstance(index, int):
            index = np.unravel_index(index, self.shape)
        result = self.clone()
        result[index] = value
        return result

    @overload
    def nonzero(self, *, as_tuple: Literal[False] = False) -> "Tensor": ...
    @overload
    def nonzero(self, *, as_tuple: Literal[True]) -> tuple["Tensor", ...]: ...
    def nonzero(self, *, as_tuple: bool = False) -> "Tensor | tuple[Tensor, ...]":
        """Return the coordinates of the non-zero elements: one row each, or one Tensor per axis."""
        coordinates = self.argwhere()
        return tuple(map(Tensor, np.asarray(coordinates).T)) if as_tuple else coordinates

    def to_coo(self) -> sparse.COOTensor:
        """Return the non-zero elements as a sparse tensor."""
        return sparse.convert_to_coo(self)

    def to_csr(self) -> sparse.CSRTensor:
        """Return the non-zero elements of a matrix as a sparse tensor."""
        return self.to_coo().to_csr()

    def __round__(self, ndigits: int = 0) -> "Tensor":
        return self.round(ndigits)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._get_concrete_value(), dtype, copy=copy)

    def __jax_array__(self) -> jax.Array:
        return self.array

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.size != 1 or self.dtype.dtype.kind not in "iub":
            raise TypeError(
                "A Tensor must have one integer element to be used as an index, but it has shape "
                f"{self.shape} and dtype {self.dtype}."
            )
        return int(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d Tensor has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, item: object) -> bool:
        matches = self == item
        return isinstance(matches, Tensor) and bool(matches.any())

    def __getitem__(self, key: Index) -> "Tensor":
        index = indexing.convert_index(key)
        result = wrap_array(indexing.read_item(self._read(), index))
        if views.is_basic_index(index):
            views.link_item(result, self, index)
        return result

    def __setitem__(self, key: Index, value: TensorData) -> None:
        update, index = boundary.to_value(value, self.dtype), indexing.convert_index(key)
        # For an index that is not basic, and for a bare `...` or None, MindSpore allocates memory.
        is_basic = views.is_basic_index(index) and key is not None and key is not ...
        view, is_in_place = self._view, is_basic and not views.is_sharing_restricted.get()
        if view is None and is_in_place:
            self._write(indexing.write_item(self._read(), index, update))
        elif view is not None and (is_in_place or view.is_item) and not view.is_unobserved():
            view.write_item(self, index, update)
        else:
            self._rebind(indexing.write_item(self._read(), index, update))

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[object, ...]:
        return Tensor, (self._get_concrete_value(),)

    def __str__(self) -> str:
        return str(self._get_concrete_value()) if _should_print_values(self) else repr(self)

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec else str(self)

    def __repr__(self) -> str:
        value = self._read()
        return printing.format_tensor(value.get_array() if type(value) is Deferred else value)


def _register_pytree(tensor_class: type[Tensor]) -> None:
    """Register the class as a pytree with one leaf, which `nnx.update` can write."""
    jax.tree_util.register_pytree_with_keys(
        tensor_class,
        lambda x: (((jax.tree_util.GetAttrKey("array"), x.array),), None),
        lambda _, leaves: wrap_array(next(iter(leaves)), tensor_class),
    )
    graphlib.register_pytree_node_type(
        tensor_class,
        flatten=lambda x: ((("array", x.array),), None),
        unflatten=lambda items, _: wrap_array(items[0][1], tensor_class),
        set_key=lambda x, _, value: x._set_leaf(value),
    )


_register_pytree(Tensor)
register_tensor_class(Tensor)


class _DynamicTensor(Tensor):
    """A Tensor whose value is a Placeholder. It can be stored and flattened, but not read."""

    @property
    def array(self) -> Any:
        return self._value

    def _read_untracked(self) -> Any:
        return self._value

    def _read(self) -> Any:
        return self._value.reject_read()

    def __reduce__(self) -> tuple[object, ...]:
        return Tensor, (None, self.dtype, self.shape)

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value= )"


def _should_print_values(tensor: Tensor) -> bool:
    """Return whether `str` shows the values. Reading them makes `jaxms.jit` run eagerly."""
    frame, value = state.active_frame.get(), tensor._read_untracked()
    if isinstance(value, jax.core.Tracer):
        return bool(frame and frame.tracing_frame) or value.to_concrete_value() is not None
    return isinstance(value, jax.Array | np.ndarray)
