"""Tensor creation. `empty` and `empty_like` return zeros; `device` and `pin_memory` are hints."""

from typing import Any

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import unpack_variadic
from jaxms.core.tensor.methods.conversions import check_device
from jaxms.typing import DTypeLike, Scalar, ShapeLike
from jaxms.validation import ArgumentValidator

__all__ = ["clone", "empty", "empty_like", "linspace", "meshgrid", "ones", "zeros"]


def empty(
    *sizes: ShapeLike,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    pin_memory: bool = False,
) -> Tensor:
    """Return a Tensor to be filled later, float32 by default."""
    check_device("empty", device)
    shape: Any = ArgumentValidator("empty").resolve_alias(sizes=sizes or None, size=size)
    return ops.zeros(unpack_variadic(sizes) if size is None else shape, dtype)


def empty_like(
    input: Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    pin_memory: bool = False,
) -> Tensor:
    """Return a Tensor to be filled later, in the shape, and by default the dtype, of `input`."""
    check_device("empty_like", device)
    return ops.zeros_like(input, dtype=dtype)


def linspace(
    start: Tensor | Scalar, end: Tensor | Scalar, steps: int, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return `steps` evenly spaced values in [start, end], float32 by default."""
    dtype = dtypes.to_dtype(dtype or dtypes.float32)
    working_dtype = dtype if dtype is dtypes.float32 else dtypes.float64
    bounds = (Tensor(bound, working_dtype) for bound in (start, end))
    return apply_operation(F.linspace, *bounds, steps).to(dtype)


def ones(size: ShapeLike | Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones, float32 by default."""
    return ops.ones(size, dtype)


def zeros(size: ShapeLike | Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros, float32 by default."""
    return ops.zeros(size, dtype)


def meshgrid(*tensors: Tensor, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Return coordinate grids from vectors, with "ij" indexing by default."""
    return ops.meshgrid(*tensors, indexing=indexing or "ij")


def clone(input: Tensor) -> Tensor:
    """Return a new Tensor with the same values."""
    return ops.deepcopy(input)
