"""Operators that an older import path exports with another signature than `mindspore.ops` does."""

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.typing import DTypeLike


class identity(ops.Primitive):
    """`ops.operations.identity` is an operator class, not a function."""

    def __call__(self, x: Tensor) -> Tensor:
        return ops.identity(x)


def matmul(x1: Tensor, x2: Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """`ops.composite.matmul`, which casts the product to `dtype` if that is given."""
    product = ops.matmul(x1, x2)
    return product if dtype is None else product.astype(dtype)
