"""Functions that create Tensors."""

import functools

import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.arguments import unpack_variadic
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.numpy._arguments import (
    call_jax_numpy,
    get_dtype,
    normalize_dtype,
    to_tensor,
)
from jaxms.typing import (
    DTypeLike,
    ShapeLike,
    TensorData,
)
from jaxms.validation import ArgumentValidator

__all__ = [
    "arange", "array", "asarray", "asfarray", "bartlett", "blackman", "copy", "empty", "empty_like",
    "eye", "full", "full_like", "geomspace", "hamming", "hanning", "identity", "linspace",
    "logspace", "meshgrid", "ones", "ones_like", "rand", "randint", "randn", "tri", "zeros",
    "zeros_like",
]  # fmt: skip


def asarray(a: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Convert to a Tensor. A Tensor that has the dtype is returned itself."""
    if dtype is None:
        return to_tensor(a)
    dtype = normalize_dtype(dtype)
    return a.to(dtype) if isinstance(a, Tensor) else Tensor(a, dtype)


def array(
    obj: TensorData, dtype: DTypeLike | None = None, copy: bool = True, ndmin: int = 0
) -> Tensor:
    """Convert to a Tensor of at least `ndmin` axes, which is a new one if `copy`."""
    tensor = asarray(obj, dtype)
    if tensor.ndim < ndmin:
        return tensor.reshape((1,) * (ndmin - tensor.ndim) + tensor.shape)
    return Tensor(tensor) if copy and tensor is obj else tensor


def copy(a: TensorData) -> Tensor:
    """Return a new Tensor with the same values."""
    return array(a)


def full(shape: ShapeLike, fill_value: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return `fill_value` broadcast to `shape`."""
    if not isinstance(fill_value, int | float):
        fill_value = to_tensor(fill_value)
    dtype = get_dtype(fill_value) if dtype is None else normalize_dtype(dtype)
    return apply_operation(F.full, shape, fill_value, dtype=dtype)


def zeros(shape: ShapeLike, dtype: DTypeLike | None = dtypes.float32) -> Tensor:
    """Return a Tensor of zeros."""
    return full(shape, 0.0, dtype)


def ones(shape: ShapeLike, dtype: DTypeLike | None = dtypes.float32) -> Tensor:
    """Return a Tensor of ones."""
    return full(shape, 1.0, dtype)


def full_like(
    a: TensorData,
    fill_value: TensorData,
    dtype: DTypeLike | None = None,
    shape: ShapeLike | None = None,
) -> Tensor:
    """`full`, with the shape and dtype of `a` as defaults."""
    prototype = to_tensor(a)
    shape = prototype.shape if shape is None else shape
    return full(shape, fill_value, prototype.dtype if dtype is None else dtype)


def zeros_like(
    a: TensorData, dtype: DTypeLike | None = None, shape: ShapeLike | None = None
) -> Tensor:
    """`zeros`, with the shape and dtype of `a` as defaults."""
    return full_like(a, 0, dtype, shape)


def ones_like(
    a: TensorData, dtype: DTypeLike | None = None, shape: ShapeLike | None = None
) -> Tensor:
    """`ones`, with the shape and dtype of `a` as defaults."""
    return full_like(a, 1, dtype, shape)


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = dtypes.float32
) -> Tensor:
    """Return an N×M matrix with ones on diagonal `k`, and zeros elsewhere."""
    dtype = dtypes.float32 if dtype is None else normalize_dtype(dtype)
    return call_jax_numpy(jnp.eye, *to_static_argument((N, M, k)), dtype)


def arange(
    start: float,
    stop: float | None = None,
    step: float | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return evenly spaced values in [start, stop), or in [0, start) without `stop`."""
    bounds = (0, start) if stop is None else (start, stop)
    arguments = to_static_argument((*bounds, 1 if step is None else step))
    if dtype is None:
        dtype = functools.reduce(promote_dtypes, map(get_dtype, arguments))
    return apply_operation(F.arange, *arguments, dtype=dtype)


def linspace(
    start: TensorData,
    stop: TensorData,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return `num` evenly spaced values along `axis` and, if `retstep`, their spacing."""
    dtype = dtypes.float32 if dtype is None else normalize_dtype(dtype)
    # Python numbers and integers are converted to a float dtype that is as precise as the result.
    float_dtype = promote_dtypes(dtype, dtypes.float32)
    bounds = (
        x if isinstance(x, Tensor) and x.dtype is dtypes.float64 else Tensor(x, float_dtype)
        for x in (start, stop)
    )
    values, step = call_jax_numpy(
        jnp.linspace, *bounds, to_static_argument(num), endpoint, retstep=True, axis=axis
    )
    return (values.to(dtype), step) if retstep else values.to(dtype)


def meshgrid(*xi: TensorData, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Return coordinate grids of the flattened inputs. "xy" swaps the first two axes.

    If `sparse`, each grid has size 1 along the axes of the other inputs.
    """
    ArgumentValidator("meshgrid").check_bool("sparse", sparse)
    vectors = [to_tensor(x).ravel() for x in xi]
    return list(call_jax_numpy(jnp.meshgrid, *vectors, sparse=sparse, indexing=indexing))


def rand(*shape: ShapeLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return uniform samples from [0, 1). The shape defaults to (1,)."""
    return ops.rand(tuple(unpack_variadic(shape or (1,))), dtype=normalize_dtype(dtype))


def randn(*shape: ShapeLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return standard normal samples. The shape defaults to (1,)."""
    return ops.randn(tuple(unpack_variadic(shape or (1,))), dtype=normalize_dtype(dtype))


def asfarray(a: TensorData, dtype: DTypeLike | None = dtypes.float32) -> Tensor:
    """Convert to a floating-point Tensor. Any other `dtype` means float32."""
    if dtype is not None and normalize_dtype(dtype) not in dtypes.float_type:
        dtype = dtypes.float32
    return asarray(a, dtype)


empty = zeros


def empty_like(
    prototype: TensorData, dtype: DTypeLike | None = None, shape: ShapeLike | None = None
) -> Tensor:
    """Return the result of `zeros_like`."""
    return zeros_like(prototype, dtype, shape)


def identity(n: int, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return the n×n identity matrix."""
    return eye(ArgumentValidator("identity").check_int("n", n, 0), dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return an N×M matrix with ones on and below diagonal `k`, and zeros elsewhere."""
    return ones((N, N if M is None else M), dtype).tril(k)


def logspace(
    start: TensorData,
    stop: TensorData,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    """Return `base` to the powers that `linspace` gives."""
    dtype = normalize_dtype(dtype or dtypes.float32)
    exponents = linspace(
        start, stop, num, endpoint, False, promote_dtypes(dtype, dtypes.float32), axis
    )
    return apply_operation(F.pow, base, exponents).to(dtype)


def geomspace(
    start: TensorData,
    stop: TensorData,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    """Return `num` values with a constant ratio, along `axis`."""
    dtype = normalize_dtype(dtype or dtypes.float32)
    first, last = (asarray(x, promote_dtypes(dtype, dtypes.float32)) for x in (start, stop))
    ratio = last / first
    fractions = linspace(0, 1, num, endpoint, False, ratio.dtype)
    values = first[..., None] * ratio[..., None] ** fractions
    return values.movedim(-1, axis).to(dtype)


def randint(
    minval: int,
    maxval: int | None = None,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = dtypes.int32,
) -> Tensor:
    """Return integers from [minval, maxval), or [0, minval). The shape defaults to (1,)."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    size = tuple(unpack_variadic((1 if shape is None else shape,)))
    return ops.randint(low, high, size, dtype=normalize_dtype(dtype))


def bartlett(M: int) -> Tensor:
    """Return the symmetric triangular window of length `M`."""
    return Tensor(np.bartlett(ArgumentValidator("bartlett").check_int("M", M)), dtypes.float32)


def blackman(M: int) -> Tensor:
    """Return the symmetric Blackman window of length `M`."""
    return Tensor(np.blackman(ArgumentValidator("blackman").check_int("M", M)), dtypes.float32)


def hamming(M: int) -> Tensor:
    """Return the symmetric Hamming window of length `M`."""
    return Tensor(np.hamming(ArgumentValidator("hamming").check_int("M", M)), dtypes.float32)


def hanning(M: int) -> Tensor:
    """Return the symmetric Hann window of length `M`."""
    return Tensor(np.hanning(ArgumentValidator("hanning").check_int("M", M)), dtypes.float32)
