"""Functions that create, convert or apply indices. The indices that they create are int32."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.numpy._arguments import call_jax_numpy, promote_tensors, to_tensor
from jaxms.numpy._creation import arange, meshgrid
from jaxms.numpy._shapes import stack
from jaxms.typing import DTypeLike, IntOrInts, ShapeLike, TensorData
from jaxms.validation import ArgumentValidator, normalize_axis

__all__ = [
    "apply_along_axis", "apply_over_axes", "choose", "diag_indices", "indices", "ix_", "mgrid",
    "ogrid", "piecewise", "ravel_multi_index", "select", "take", "take_along_axis", "tril_indices",
    "tril_indices_from", "triu_indices", "triu_indices_from", "unravel_index",
]  # fmt: skip


def _to_32_bit_tensor(x: np.ndarray) -> Tensor:
    return Tensor(x, dtypes.float32 if x.dtype.kind == "f" else dtypes.int32)


class _Grid:
    """Returns a coordinate grid for slices. An imaginary step is a number of points."""

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Tensor | list[Tensor]:
        slices = key if isinstance(key, tuple) else (key,)
        vectors = [_to_32_bit_tensor(np.mgrid[item]) for item in slices]
        if len(vectors) == 1:
            return vectors[0]
        grids = meshgrid(*vectors, sparse=self._is_sparse, indexing="ij")
        return grids if self._is_sparse else stack(grids)


mgrid = _Grid(is_sparse=False)
ogrid = _Grid(is_sparse=True)


def indices(
    dimensions: Sequence[int], dtype: DTypeLike = dtypes.int32, sparse: bool = False
) -> list[Tensor]:
    """Return the indices along each axis of an array of shape `dimensions`."""
    ArgumentValidator("indices").check_type(
        "dimensions", dimensions, tuple | list, "a tuple or list"
    )
    return meshgrid(
        *(arange(size, dtype=dtype) for size in dimensions), sparse=sparse, indexing="ij"
    )


def ix_(*args: TensorData) -> tuple[Tensor, ...]:
    """Reshape vectors such that each extends along its own axis."""
    vectors = list(map(to_tensor, args))
    for vector in vectors:
        ArgumentValidator("ix_").check_equal("args.ndim", vector.ndim, 1)
    return tuple(meshgrid(*vectors, sparse=True, indexing="ij"))


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """Return the indices of the main diagonal of an array with `ndim` axes of size `n`."""
    validator = ArgumentValidator("diag_indices")
    return tuple(
        arange(validator.check_int("n", n)) for _ in range(validator.check_int("ndim", ndim))
    )


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and columns on and below diagonal `k` of an n×m matrix."""
    return tuple(map(_to_32_bit_tensor, np.tril_indices(n, k, m)))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and columns on and above diagonal `k` of an n×m matrix."""
    return tuple(map(_to_32_bit_tensor, np.triu_indices(n, k, m)))


def tril_indices_from(arr: TensorData, k: int = 0) -> tuple[Tensor, ...]:
    """Return `tril_indices` for the shape of a matrix."""
    return tuple(
        map(_to_32_bit_tensor, np.tril_indices_from(np.empty(to_tensor(arr).shape, bool), k))
    )


def triu_indices_from(arr: TensorData, k: int = 0) -> tuple[Tensor, ...]:
    """Return `triu_indices` for the shape of a matrix."""
    return tuple(
        map(_to_32_bit_tensor, np.triu_indices_from(np.empty(to_tensor(arr).shape, bool), k))
    )


def ravel_multi_index(
    multi_index: TensorData, dims: ShapeLike, mode: str = "clip", order: str = "C"
) -> Tensor:
    """Return the flat indices of coordinates. As in MindSpore, they are float32."""
    shape = np.atleast_1d(to_static_argument(dims)).tolist()
    return call_jax_numpy(
        jnp.ravel_multi_index, to_tensor(multi_index).unbind(), shape, mode, order
    ).float()


def unravel_index(indices: TensorData, shape: ShapeLike, order: str = "C") -> tuple[Tensor, ...]:
    """Return the coordinates of flat indices, which are clipped to the valid range."""
    step = 1 if ArgumentValidator("unravel_index").check_choice("order", order, "CF") == "C" else -1
    sizes = np.atleast_1d(to_static_argument(shape)).tolist()[::step]
    return call_jax_numpy(jnp.unravel_index, to_tensor(indices), sizes)[::step]


def take(a: TensorData, indices: TensorData, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Select along `axis`, or from the flattened Tensor. `mode` is "clip", "wrap" or "raise"."""
    return to_tensor(a).take(to_tensor(indices), axis, mode)


def take_along_axis(arr: TensorData, indices: TensorData, axis: int | None) -> Tensor:
    """Select along `axis` with indices of the same rank. The other axes broadcast."""
    x, positions = to_tensor(arr), to_tensor(indices)
    x, axis = (x.ravel(), 0) if axis is None else (x, normalize_axis(axis, x.ndim))
    ArgumentValidator("take_along_axis").check_equal("indices.ndim", positions.ndim, x.ndim)
    shape = np.broadcast_shapes(
        *((*t.shape[:axis], 1, *t.shape[axis + 1 :]) for t in (x, positions))
    )
    x, positions = (
        t.broadcast_to((*shape[:axis], t.shape[axis], *shape[axis + 1 :])) for t in (x, positions)
    )
    return apply_operation(F.gather_elements, x, axis, positions)


def _list_choices(choices: Tensor | Sequence[TensorData]) -> list[Tensor]:
    return list(choices) if isinstance(choices, Tensor) else promote_tensors(*choices)


def choose(a: TensorData, choices: Tensor | Sequence[TensorData], mode: str = "clip") -> Tensor:
    """Return, at each index, the element of the choice that `a` numbers there."""
    return call_jax_numpy(jnp.choose, to_tensor(a), _list_choices(choices), mode=mode)


def select(
    condlist: Tensor | Sequence[TensorData],
    choicelist: Tensor | Sequence[TensorData],
    default: TensorData = 0,
) -> Tensor:
    """Return, at each index, the element of the first choice whose condition is true there."""
    conditions, choices = [x.bool() for x in _list_choices(condlist)], _list_choices(choicelist)
    ArgumentValidator("select").check_equal("len(choicelist)", len(choices), len(conditions))
    result = to_tensor(default).to(choices[0].dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = ops.select(condition, choice, result)
    return result


def piecewise(
    x: TensorData,
    condlist: Tensor | Sequence[TensorData],
    funclist: Sequence[Callable[..., Tensor] | TensorData],
    *args: object,
    **kw: object,
) -> Tensor:
    """`select` among functions of x or values. One more than the conditions is the default."""
    x, conditions = to_tensor(x), _list_choices(condlist)
    choices = [item(x, *args, **kw) if callable(item) else item for item in funclist]
    if len(choices) != len(conditions) + 1:
        return select(conditions, choices)
    *tensors, default = promote_tensors(*choices)
    return select(conditions, tensors, default)


def apply_along_axis(
    func1d: Callable[..., Tensor], axis: int, arr: TensorData, *args: object, **kwargs: object
) -> Tensor:
    """Apply a function to each vector along `axis`. The axes of its result replace that axis."""
    x = to_tensor(arr)
    axis = normalize_axis(axis, x.ndim)
    x = x.movedim(axis, -1)
    results = stack([func1d(vector, *args, **kwargs) for vector in x.reshape(-1, x.shape[-1])])
    results = results.reshape((*x.shape[:-1], *results.shape[1:]))
    outer_axes, result_axes = list(range(x.ndim - 1)), range(x.ndim - 1, results.ndim)
    return results.permute((*outer_axes[:axis], *result_axes, *outer_axes[axis:]))


def apply_over_axes(func: Callable[..., Tensor], a: TensorData, axes: IntOrInts) -> Tensor:
    """Apply `func(x, axis=axis)` for each axis in turn, keeping the rank."""
    x = to_tensor(a)
    for axis in (axes,) if isinstance(axes, int) else axes:
        result = func(x, axis=axis)
        result = result if result.ndim == x.ndim else result.expand_dims(axis)
        ArgumentValidator("apply_over_axes").check_equal(
            "the rank of func's result", result.ndim, x.ndim
        )
        x = result
    return x
