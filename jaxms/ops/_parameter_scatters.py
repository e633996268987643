"""Scatters that update a Parameter in place, and return its new value.

`use_locking` and `use_lock` are hints: updates never overlap. So is `check_index_bound`: the
indices are always checked.
"""

from typing import ClassVar

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.ops._assignment import assign
from jaxms.ops._primitive import Primitive

__all__ = [
    "IndexAdd", "InplaceIndexAdd", "ScatterAdd", "ScatterDiv", "ScatterMax", "ScatterMin",
    "ScatterMul", "ScatterNdAdd", "ScatterNdDiv", "ScatterNdMax", "ScatterNdMin", "ScatterNdMul",
    "ScatterNdSub", "ScatterNdUpdate", "ScatterNonAliasingAdd", "ScatterSub", "ScatterUpdate",
    "index_add", "inplace_index_add", "scatter_add", "scatter_div", "scatter_max", "scatter_min",
    "scatter_mul", "scatter_nd_add", "scatter_nd_div", "scatter_nd_max", "scatter_nd_min",
    "scatter_nd_mul", "scatter_nd_sub", "scatter_nd_update", "scatter_update",
]  # fmt: skip


def _update_slices(
    x: Tensor, axis: int, indices: Tensor, updates: Tensor, reduction: str
) -> Tensor:
    return assign(x, apply_operation(F.scatter_slices, x, axis, indices, updates, reduction))


def _update_coordinates(x: Tensor, indices: Tensor, updates: Tensor, reduction: str) -> Tensor:
    dtype = require_tensor("ScatterNd", "input_x", x).dtype
    updates = require_tensor("ScatterNd", "updates", updates).to(dtype)
    return assign(x, apply_operation(F.tensor_scatter_nd, x, indices, updates, reduction))


def index_add(
    x: Tensor,
    indices: Tensor,
    y: Tensor,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Add the slices of `y` along `axis` to the slices `indices` of `x`."""
    return _update_slices(x, axis, indices, y, "add")


def inplace_index_add(var: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """Add the slices of `updates` along `axis` to the slices `indices` of `var`."""
    return _update_slices(var, axis, indices, updates, "add")


def scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Add `updates` to the rows `indices`."""
    return _update_slices(input_x, 0, indices, updates, "add")


def scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Multiply the rows `indices` by `updates`."""
    return _update_slices(input_x, 0, indices, updates, "mul")


def scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Divide the rows `indices` by `updates`."""
    return _update_slices(input_x, 0, indices, updates, "div")


def scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Raise the rows `indices` to at least `updates`."""
    return _update_slices(input_x, 0, indices, updates, "max")


def scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Lower the rows `indices` to at most `updates`."""
    return _update_slices(input_x, 0, indices, updates, "min")


def scatter_update(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Write `updates` to the rows `indices`."""
    return _update_slices(input_x, 0, indices, updates, "none")


def scatter_nd_add(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Add `updates` to the slices at the coordinates `indices`."""
    return _update_coordinates(input_x, indices, updates, "add")


def scatter_nd_sub(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Subtract `updates` from the slices at the coordinates `indices`."""
    return _update_coordinates(input_x, indices, updates, "sub")


def scatter_nd_mul(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Multiply the slices at the coordinates `indices` by `updates`."""
    return _update_coordinates(input_x, indices, updates, "mul")


def scatter_nd_div(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Divide the slices at the coordinates `indices` by `updates`."""
    return _update_coordinates(input_x, indices, updates, "div")


def scatter_nd_max(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Raise the slices at the coordinates `indices` to at least `updates`."""
    return _update_coordinates(input_x, indices, updates, "max")


def scatter_nd_min(
    input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
) -> Tensor:
    """Lower the slices at the coordinates `indices` to at most `updates`."""
    return _update_coordinates(input_x, indices, updates, "min")


def scatter_nd_update(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Write `updates` to the slices at the coordinates `indices`."""
    return _update_coordinates(input_x, indices, updates, "none")


class IndexAdd(Primitive):
    """Adds the slices of `y` along `axis` to the slices `indices` of `x`."""

    def __init__(self, axis: int, use_lock: bool = True, check_index_bound: bool = True) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.use_lock = self._validator.check_bool("use_lock", use_lock)
        self.check_index_bound = self._validator.check_bool("check_index_bound", check_index_bound)

    def __call__(self, x: Tensor, indices: Tensor, y: Tensor) -> Tensor:
        return _update_slices(x, self.axis, indices, y, "add")


class InplaceIndexAdd(Primitive):
    """Adds the slices of `updates` along `axis` to the slices `indices` of `var`."""

    def __init__(self, axis: int) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, var: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return _update_slices(var, self.axis, indices, updates, "add")


class _RowScatter(Primitive):
    _reduction: ClassVar[str]

    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = self._validator.check_bool("use_locking", use_locking)

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return _update_slices(input_x, 0, indices, updates, self._reduction)


class _CoordinateScatter(_RowScatter):
    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return _update_coordinates(input_x, indices, updates, self._reduction)


class ScatterUpdate(_RowScatter):
    """Writes `updates` to the rows `indices`."""

    _reduction = "none"

    def __init__(self, use_locking: bool = True) -> None:
        super().__init__(use_locking)


class ScatterNdUpdate(_CoordinateScatter):
    """Writes `updates` at the coordinates `indices`."""

    _reduction = "none"

    def __init__(self, use_locking: bool = True) -> None:
        super().__init__(use_locking)


class ScatterNonAliasingAdd(_CoordinateScatter):
    """Adds `updates` at the coordinates `indices`."""

    _reduction = "add"


class ScatterAdd(_RowScatter):
    """Adds `updates` to the rows `indices`."""

    _reduction = "add"


class ScatterSub(_RowScatter):
    """Subtracts `updates` from the rows `indices`."""

    _reduction = "sub"


class ScatterMul(_RowScatter):
    """Multiplies the rows `indices` by `updates`."""

    _reduction = "mul"


class ScatterDiv(_RowScatter):
    """Divides the rows `indices` by `updates`."""

    _reduction = "div"


class ScatterMax(_RowScatter):
    """Raises the rows `indices` to at least `updates`."""

    _reduction = "max"


class ScatterMin(_RowScatter):
    """Lowers the rows `indices` to at most `updates`."""

    _reduction = "min"


class ScatterNdAdd(_CoordinateScatter):
    """Adds `updates` to the slices at the coordinates `indices`."""

    _reduction = "add"


class ScatterNdSub(_CoordinateScatter):
    """Subtracts `updates` from the slices at the coordinates `indices`."""

    _reduction = "sub"


class ScatterNdMul(_CoordinateScatter):
    """Multiplies the slices at the coordinates `indices` by `updates`."""

    _reduction = "mul"


class ScatterNdDiv(_CoordinateScatter):
    """Divides the slices at the coordinates `indices` by `updates`."""

    _reduction = "div"


class ScatterNdMax(_CoordinateScatter):
    """Raises the slices at the coordinates `indices` to at least `updates`."""

    _reduction = "max"


class ScatterNdMin(_CoordinateScatter):
    """Lowers the slices at the coordinates `indices` to at most `updates`."""

    _reduction = "min"
