"""Tensor creation."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
)
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.ops import _arrays
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Scalar, ShapeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "Eps", "Eye", "Fill", "FillV2", "Fills", "LinSpace", "LogSpace", "Meshgrid", "Ones", "OnesLike",
    "RaggedRange", "Range", "ScalarCast", "ScalarToTensor", "TupleToArray", "Zeros", "ZerosLike",
    "arange", "eps", "eye", "fill", "fills", "full", "full_like", "linspace", "logspace",
    "meshgrid", "ones", "ones_like", "range", "scalar_cast", "scalar_to_tensor", "sequence_mask",
    "tuple_to_array", "zeros", "zeros_like",
]  # fmt: skip


def arange(
    start: Tensor | Scalar = 0,
    end: Tensor | Scalar | None = None,
    step: Tensor | Scalar = 1,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return values in [start, end) at intervals of `step`: int64 or float32 by default."""
    return apply_operation(F.arange, start, end, step, dtype=dtype)


def eye(n: int, m: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return an n×m matrix with ones on the diagonal, float32 by default."""
    return apply_operation(F.eye, n, m, dtype)


def fill(type: DTypeLike, shape: ShapeLike | Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a Tensor of dtype `type` filled with `value`."""
    return full(shape, value, dtype=type)


def full(
    size: ShapeLike | Tensor, fill_value: Tensor | Scalar, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a Tensor filled with `fill_value`."""
    return apply_operation(F.full, size, fill_value, dtype=dtype)


def full_like(
    input: Tensor, fill_value: Tensor | Scalar, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return `fill_value` in the shape, and by default the dtype, of `input`."""
    return full(_arrays.shape(input), fill_value, dtype=dtype or input.dtype)


def linspace(start: Tensor | Scalar, end: Tensor | Scalar, steps: int | Tensor) -> Tensor:
    """Return `steps` evenly spaced values in [start, end]."""
    return apply_operation(F.linspace, start, end, steps)


def logspace(
    start: Tensor | Scalar,
    end: Tensor | Scalar,
    steps: int,
    base: float = 10,
    *,
    dtype: DTypeLike = dtypes.float32,
) -> Tensor:
    """Return `base` raised to `steps` evenly spaced exponents in [start, end]."""
    ArgumentValidator("LogSpace").check_int("steps", steps, 0)
    return apply_operation(F.logspace, start, end, steps, base, dtype)


def eps(x: Tensor) -> Tensor:
    """Return the machine epsilon of the dtype of `x`, in its shape."""
    dtype = require_tensor("Eps", "x", x).dtype
    if dtype not in dtypes.float_type:
        raise ArgumentValidator("Eps").make_error(TypeError, "x", "of a float dtype", dtype)
    return full_like(x, float(jnp.finfo(dtype.dtype).eps))


def fills(x: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return `value` in the shape and dtype of `x`."""
    return full_like(x, value)


def sequence_mask(lengths: Tensor, maxlen: int | None = None) -> Tensor:
    """Return the mask of the steps that precede each length. `maxlen` defaults to the largest."""
    if maxlen is None:
        maxlen = int(require_tensor("sequence_mask", "lengths", lengths).max())
    else:
        ArgumentValidator("sequence_mask").check_int("maxlen", maxlen, 1)
    return apply_operation(F.sequence_mask, lengths, maxlen)


def meshgrid(*inputs: Tensor | Sequence[Tensor], indexing: str = "xy") -> tuple[Tensor, ...]:
    """Return coordinate grids from vectors. "xy" indexing swaps the first two axes."""
    vectors = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], tuple | list) else inputs
    return apply_operation(F.meshgrid, vectors, indexing)


def ones(shape: ShapeLike | Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones, float32 by default."""
    return full(shape, 1, dtype=dtype or dtypes.float32)


def ones_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones in the shape, and by default the dtype, of `input`."""
    return full_like(input, 1, dtype=dtype)


def range(
    start: Tensor | Scalar, end: Tensor | Scalar, step: Tensor | Scalar, maxlen: int = 1_000_000
) -> Tensor:
    """Return `arange(start, end, step)`, which must have at most `maxlen` values."""
    start_value, end_value, step_value = to_static_argument((start, end, step))
    length = math.ceil((end_value - start_value) / step_value) if step_value else 0
    if length > maxlen:
        raise ArgumentValidator("Range").make_error(
            ValueError, "maxlen", f"at least the length of the range, {length}", maxlen
        )
    return arange(start_value, end_value, step_value)


def scalar_cast(input_x: Tensor | Scalar, input_y: DTypeLike) -> Scalar:
    """Return a number, or a Tensor's only element, as a Python number cast to dtype `input_y`."""
    return np.asarray(input_x).astype(dtypes.to_dtype(input_y).dtype).item()


def scalar_to_tensor(input_x: Scalar, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Convert a number to a 0-d Tensor."""
    return Tensor(input_x, dtype)


def tuple_to_array(input_x: Sequence[Scalar]) -> Tensor:
    """Convert a tuple of numbers to an int32 or float32 Tensor."""
    return Tensor(input_x, dtypes.int32 if isinstance(input_x[0], int) else dtypes.float32)


def zeros(size: ShapeLike | Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros, float32 by default."""
    return full(size, 0, dtype=dtype or dtypes.float32)


def zeros_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros in the shape, and by default the dtype, of `input`."""
    return full_like(input, 0, dtype=dtype)


class Eye(Primitive):
    """An n×m matrix with ones on the diagonal."""

    def __call__(self, n: int, m: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
        return apply_operation(F.eye, n, m, dtype)


class Fill(Primitive):
    """A Tensor of shape `dims` filled with `x`."""

    def __call__(self, dtype: DTypeLike, dims: ShapeLike | Tensor, x: Tensor | Scalar) -> Tensor:
        return full(dims, x, dtype=dtype)


class FillV2(Primitive):
    """A Tensor of `shape` filled with the 0-d Tensor `value`, in its dtype."""

    def __call__(self, shape: ShapeLike | Tensor, value: Tensor) -> Tensor:
        self._validator.check_equal("value.ndim", require_tensor(self.name, "value", value).ndim, 0)
        return full(shape, value, dtype=value.dtype)


class Fills(Primitive):
    """`value` in the shape and dtype of `x`."""

    def __call__(self, x: Tensor, value: Tensor | Scalar) -> Tensor:
        return full_like(x, value)


class Eps(Primitive):
    """The machine epsilon of the dtype of `x`, in its shape."""

    def __call__(self, x: Tensor) -> Tensor:
        return eps(x)


class LogSpace(Primitive):
    """`base` raised to `steps` evenly spaced exponents in [start, end]."""

    def __init__(self, steps: int = 10, base: int = 10, dtype: DTypeLike = dtypes.float32) -> None:
        self.steps = self._validator.check_int("steps", steps, 0)
        self.base, self.dtype = self._validator.check_int("base", base, 0), dtypes.to_dtype(dtype)

    def __call__(self, start: Tensor, end: Tensor) -> Tensor:
        return logspace(start, end, self.steps, self.base, dtype=self.dtype)


class LinSpace(Primitive):
    """`num` evenly spaced values in [start, stop]."""

    def __call__(self, start: Tensor | Scalar, stop: Tensor | Scalar, num: int | Tensor) -> Tensor:
        return apply_operation(F.linspace, start, stop, num)


class Meshgrid(Primitive):
    """Coordinate grids from a tuple of vectors. "xy" indexing swaps the first two axes."""

    def __init__(self, indexing: str = "xy") -> None:
        self.indexing = self._validator.check_choice("indexing", indexing, ("xy", "ij"))

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return apply_operation(F.meshgrid, inputs, self.indexing)


class Ones(Primitive):
    """Ones, float32 by default."""

    def __call__(self, shape: ShapeLike | Tensor, dtype: DTypeLike | None = None) -> Tensor:
        return ones(shape, dtype)


class OnesLike(Primitive):
    """Ones in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return ones_like(x)


class RaggedRange(Primitive):
    """The boundaries of several ranges, in the dtype `Tsplits`, and their concatenated values."""

    def __init__(self, Tsplits: DTypeLike) -> None:
        self.Tsplits = dtypes.to_dtype(Tsplits)

    def __call__(self, starts: Tensor, limits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
        first, last, step = np.broadcast_arrays(*map(np.atleast_1d, (starts, limits, deltas)))
        if not step.all():
            raise self._validator.make_error(ValueError, "deltas", "non-zero", step)
        counts = np.maximum(-((first - last) // step), 0).astype(np.int64)
        splits = np.pad(counts.cumsum(), (1, 0))
        offsets = np.arange(splits[-1]) - splits[:-1].repeat(counts)
        values = first.repeat(counts) + offsets * step.repeat(counts)
        return Tensor(splits, self.Tsplits), Tensor(values, starts.dtype)


class Range(Primitive):
    """At most `maxlen` values in [start, end), at intervals of `step`."""

    def __init__(self, maxlen: int = 1_000_000) -> None:
        self.maxlen = self._validator.check_int("maxlen", maxlen, 1)

    def __call__(
        self, start: Tensor | Scalar, end: Tensor | Scalar, step: Tensor | Scalar
    ) -> Tensor:
        return range(start, end, step, self.maxlen)


class ScalarCast(Primitive):
    """A number, or a Tensor's only element, as a Python number cast to dtype `input_y`."""

    def __call__(self, input_x: Tensor | Scalar, input_y: DTypeLike) -> Scalar:
        return scalar_cast(input_x, input_y)


class ScalarToTensor(Primitive):
    """Converts a number to a 0-d Tensor."""

    def __call__(self, x: Scalar, dtype: DTypeLike = dtypes.float32) -> Tensor:
        return scalar_to_tensor(x, dtype)


class TupleToArray(Primitive):
    """Converts a tuple of numbers to an int32 or float32 Tensor."""

    def __call__(self, input_x: Sequence[Scalar]) -> Tensor:
        return tuple_to_array(input_x)


class Zeros(Primitive):
    """Zeros, float32 by default."""

    def __call__(self, size: ShapeLike | Tensor, dtype: DTypeLike | None = None) -> Tensor:
        return zeros(size, dtype)


class ZerosLike(Primitive):
    """Zeros in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return zeros_like(x)
