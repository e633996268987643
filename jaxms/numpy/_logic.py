"""Tests of values and of membership, and operations on sets."""

import jax.numpy as jnp
import numpy as np

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.numpy._arguments import call_jax_numpy, promote_tensors, to_tensor
from jaxms.typing import Axes, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "argwhere", "array_equal", "array_equiv", "in1d", "intersect1d", "isclose", "isin", "isneginf",
    "isposinf", "isscalar", "setdiff1d", "sometrue", "unique",
]  # fmt: skip


def isposinf(x: TensorData) -> Tensor:
    """Return whether x is +∞."""
    return to_tensor(x).isposinf()


def isneginf(x: TensorData) -> Tensor:
    """Return whether x is −∞."""
    return to_tensor(x).isneginf()


def isscalar(element: object) -> bool:
    """Return whether `element` is a Python number or a string."""
    return isinstance(element, bool | int | float | str)


def isclose(
    a: TensorData, b: TensorData, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Return whether |a − b| ≤ atol + rtol·|b|."""
    return to_tensor(a).isclose(to_tensor(b), rtol, atol, equal_nan)


def sometrue(a: TensorData, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return whether any element is not 0."""
    return to_tensor(a).any(axis, keepdims)


def array_equal(a1: TensorData, a2: TensorData, equal_nan: bool = False) -> Tensor:
    """Return whether the shapes and all elements are equal."""
    ArgumentValidator("array_equal").check_bool("equal_nan", equal_nan)
    return call_jax_numpy(jnp.array_equal, *promote_tensors(a1, a2), equal_nan)


def array_equiv(a1: TensorData, a2: TensorData) -> Tensor:
    """Return whether the shapes broadcast and all elements are equal."""
    return call_jax_numpy(jnp.array_equiv, *promote_tensors(a1, a2))


def isin(element: TensorData, test_elements: TensorData, invert: bool = False) -> Tensor:
    """Return whether each element is among `test_elements`, or with `invert`, is not."""
    return call_jax_numpy(jnp.isin, *promote_tensors(element, test_elements), invert=invert)


def in1d(ar1: TensorData, ar2: TensorData, invert: bool = False) -> Tensor:
    """Return the result of `isin` as a vector."""
    return isin(ar1, ar2, invert).ravel()


def argwhere(a: TensorData) -> Tensor:
    """Return the coordinates of the elements that are not 0, one row for each."""
    return to_tensor(a).nonzero()


def unique(x: TensorData, return_inverse: bool = False) -> Tensor | tuple[Tensor, Tensor]:
    """Return the distinct elements in order of occurrence, and the index of each among them."""
    result = ops.unique(to_tensor(x).ravel())
    return result if return_inverse else result[0]


def intersect1d(
    ar1: TensorData, ar2: TensorData, assume_unique: bool = False, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """Return the sorted common elements, and their first indices in the flattened inputs."""
    validator = ArgumentValidator("intersect1d")
    validator.check_bool("assume_unique", assume_unique)
    x, y = (x.ravel() for x in promote_tensors(ar1, ar2))
    x_indices, y_indices = (
        Tensor(indices, dtypes.int32)
        for indices in np.intersect1d(x.numpy(), y.numpy(), assume_unique, True)[1:]
    )
    if validator.check_bool("return_indices", return_indices):
        return x[x_indices], x_indices, y_indices
    return x[x_indices]


def setdiff1d(ar1: TensorData, ar2: TensorData, assume_unique: bool = False) -> Tensor:
    """Return the elements of ar1 that are not in ar2: sorted and distinct, unless assumed so."""
    x = to_tensor(ar1).ravel()
    if not ArgumentValidator("setdiff1d").check_bool("assume_unique", assume_unique):
        x = ops.unique(x)[0].msort()
    return x[isin(x, ar2, invert=True)]
