"""MindSpore's dtype objects. NumPy and JAX accept them wherever they accept a dtype."""

import builtins
import enum
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxms.typing import DTypeLike

_TYPES_BY_NUMPY_DTYPE: dict[np.dtype, "Type"] = {}


class Type:
    """The dtype of a Tensor."""

    def __init__(self, name: str, scalar_type: type) -> None:
        self._name = name
        self.dtype: np.dtype = np.dtype(scalar_type)
        self.__numpy_dtype__ = self.dtype
        self.itemsize = self.dtype.itemsize
        _TYPES_BY_NUMPY_DTYPE[self.dtype] = self

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"mindspore.{self._name.lower()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_dtype, (self.dtype.name,)


class Bool(Type):
    """The Boolean dtype."""


class Int(Type):
    """A signed integer dtype."""


class UInt(Type):
    """An unsigned integer dtype."""


class Float(Type):
    """An IEEE floating-point dtype."""


class BFloat(Type):
    """The bfloat16 dtype."""


class Complex(Type):
    """A complex dtype."""


class TensorType:
    """The type of the Tensors of one dtype. Libraries use the class as an annotation."""

    def __init__(self, element_type: Type) -> None:
        self._element_type = element_type

    def element_type(self) -> Type:
        return self._element_type


class ValueType(enum.Enum):
    """The type of a value that is not an element of a Tensor, or a family of dtypes."""

    float_ = "Float"
    int_ = "Int"
    list_ = "List"
    number = "Number"
    string = "String"
    tensor_type = "Tensor"
    tuple_ = "Tuple"
    type_none = "None"
    uint = "UInt"

    def __str__(self) -> str:
        return self.value


float_, int_, list_, number, string, tensor_type, tuple_, type_none, uint = ValueType
QuantDtype = enum.Enum(  # type: ignore[misc]
    "QuantDtype",
    {f"INT{bits}": bits - 1 for bits in range(1, 17)}
    | {f"UINT{bits}": bits + 99 for bits in range(1, 17)},
)
"""The integer widths of quantized weights."""

bool = bool_ = Bool("Bool", np.bool_)
int8 = byte = Int("Int8", np.int8)
int16 = short = Int("Int16", np.int16)
int32 = intc = int = Int("Int32", np.int32)
int64 = intp = long = Int("Int64", np.int64)
uint8 = ubyte = UInt("UInt8", np.uint8)
uint16 = ushort = UInt("UInt16", np.uint16)
uint32 = uintc = UInt("UInt32", np.uint32)
uint64 = uintp = UInt("UInt64", np.uint64)
bfloat16 = BFloat("BFloat16", jnp.bfloat16)
float16 = half = Float("Float16", np.float16)
float32 = single = float = Float("Float32", np.float32)
float64 = double = Float("Float64", np.float64)
complex64 = cfloat = Complex("Complex64", np.complex64)
complex128 = cdouble = Complex("Complex128", np.complex128)

float_type = (float16, float32, float64, bfloat16)
int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
complex_type = (complex64, complex128)
number_type = (*int_type, *uint_type, *float_type, *complex_type)
all_types = (bool_, *number_type)
_TYPES_BY_PYTHON_TYPE: dict[type, ValueType] = {
    list: list_,
    tuple: tuple_,
    str: string,
    type(None): type_none,
}


def to_dtype(dtype: DTypeLike) -> Type:
    """Return the Type for a Type, a NumPy dtype, a Python type or a name."""
    result = None if dtype is None else _TYPES_BY_NUMPY_DTYPE.get(np.dtype(dtype))
    if result is None:
        raise TypeError(f"A Tensor cannot have the dtype {dtype!r}.")
    return result


def is_64_bit(dtype: DTypeLike) -> builtins.bool:
    """Return whether JAX supports `dtype` only in x64 mode."""
    return to_dtype(dtype) in (int64, uint64, float64, complex128)


def dtype_to_nptype(type_: Type) -> type[np.generic]:
    """Return the NumPy scalar type of a Type."""
    return to_dtype(type_).dtype.type


def pytype_to_dtype(obj: DTypeLike) -> Type:
    """Return the Type for a Python or NumPy type. `float` gives float64, and `int` int64."""
    return to_dtype(obj)


def dtype_to_pytype(type_: Type | ValueType) -> type:
    """Return the Python type of the values of a Type."""
    if isinstance(type_, Type):
        return type(np.zeros((), type_.dtype).item())
    python_types: dict[ValueType, type] = {int_: builtins.int, float_: builtins.float}
    python_types.update((value, key) for key, value in _TYPES_BY_PYTHON_TYPE.items())
    return python_types[type_]


def get_py_obj_dtype(obj: object) -> Type | ValueType:
    """Return the type of a Python value, a Tensor or a Python type."""
    if isinstance(getattr(obj, "dtype", None), Type):
        return tensor_type
    python_type: Any = obj if isinstance(obj, type) else type(obj)
    return _TYPES_BY_PYTHON_TYPE.get(python_type) or to_dtype(python_type)
