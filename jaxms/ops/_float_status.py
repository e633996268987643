"""Operators that report floating-point overflow."""

from collections.abc import Sequence

import jax

from jaxms.core.runtime import dtypes
from jaxms.core.state import overflow, trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    to_value,
    wrap_if_array,
)
from jaxms.ops._creation import zeros
from jaxms.ops._primitive import Primitive

__all__ = ["FloatStatus", "NPUAllocFloatStatus", "NPUClearFloatStatus", "NPUGetFloatStatus"]

_STATUS_SIZE = 8


def all_finite(inputs: Tensor | Sequence[Tensor]) -> Tensor:
    """Return whether every element of a Tensor, or of a tuple of them, is finite."""
    arrays = list(map(to_value, trees.flatten(inputs)[0]))
    return wrap_if_array(overflow.are_all_finite(arrays))


class FloatStatus(Primitive):
    """[1.0] if `x` contains an infinity or NaN, otherwise [0.0]."""

    def __call__(self, x: Tensor) -> Tensor:
        return (~all_finite(x)).to(dtypes.float32).reshape(1)


class NPUAllocFloatStatus(Primitive):
    """A status Tensor of eight zeros. While it is alive, every result is checked for overflow."""

    def __call__(self) -> Tensor:
        status = zeros(_STATUS_SIZE)
        overflow.track_status_tensor(status)
        return status


class _StatusWriter(Primitive):
    def _write_status(self, status: Tensor, value: jax.Array | bool) -> Tensor:
        if not isinstance(status, Tensor) or status.shape != (_STATUS_SIZE,):
            raise self._validator.make_error(
                TypeError, "x", "a Tensor from NPUAllocFloatStatus", status
            )
        status.assign_value(wrap_if_array(to_value(value)).broadcast_to((_STATUS_SIZE,)))
        return zeros(_STATUS_SIZE)


class NPUGetFloatStatus(_StatusWriter):
    """Fills the status `x` with ones if a result overflowed since the last clear. Returns zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        return self._write_status(x, overflow.get_register()._read())


class NPUClearFloatStatus(_StatusWriter):
    """Clears the overflow register and the status `x`. Returns zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        result = self._write_status(x, False)
        overflow.track_status_tensor(x)
        overflow.clear_register()
        return result
