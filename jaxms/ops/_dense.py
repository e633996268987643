"""Linear and bilinear layers as operators."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator

__all__ = ["Dense", "bidense"]


def bidense(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return input1ᵀ·weight[k]·input2 + bias[k] for each k, with a weight of [out, in1, in2]."""
    check_rank("bidense", "weight", weight, 3)
    rows = apply_operation(F.flatten, weight, start_dim=0, end_dim=1)
    partial_sums = apply_operation(F.dense, input2, rows)
    shape = (*input2.shape[:-1], *weight.shape[:2])
    expected_shape = (*shape[:-2], shape[-1])
    ArgumentValidator("bidense").check_equal("input1.shape", input1.shape, expected_shape)
    y = apply_operation(F.einsum, [partial_sums.reshape(shape), input1], "...ki,...i->...k")
    return y if bias is None else y + bias


class Dense(Primitive):
    """input·weightᵀ + bias, for a weight of shape [out, in]."""

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return apply_operation(F.dense, input, weight, bias)
