"""Special functions."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops import erfc, exp2, expm1, log1p, round, sinc
from jaxms.typing import DTypeLike

__all__ = ["erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc"]


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm of the softmax along `dim`, after a cast to `dtype`.

    By default, `dim` is 0 for the ranks 0, 1 and 3, and otherwise 1.
    """
    if dim is None:
        dim = 0 if ops.rank(input) in (0, 1, 3) else 1
    return apply_operation(F.log_softmax, input if dtype is None else ops.cast(input, dtype), dim)
