"""Mathematical functions as layers."""

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.sparse import COOTensor
from jaxms.nn._layers.base import SimpleLayer
from jaxms.typing import IntOrInts, Shape
from jaxms.validation import ArgumentValidator


class CosineSimilarity(SimpleLayer):
    """The layer `nn.layer.CosineSimilarity`. `nn.CosineSimilarity` is a metric."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return ops.cosine_similarity(x1, x2, self.dim, self.eps)


class DiGamma(SimpleLayer):
    """The derivative of log Γ(x)."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.digamma(x)


class IGamma(SimpleLayer):
    """The regularized lower incomplete gamma function P(a, x)."""

    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return ops.igamma(a, x)


class LBeta(SimpleLayer):
    """log Γ(x) + log Γ(y) − log Γ(x + y), which is computed in float64 because terms cancel."""

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        a, b = x.to(dtypes.float64), y.to(dtypes.float64)
        return (ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)).to(x.dtype)


class LGamma(SimpleLayer):
    """log |Γ(x)|."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lgamma(x)


class MatDet(SimpleLayer):
    """The determinant of each matrix."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.det(a)


class MatInverse(SimpleLayer):
    """The inverse of each matrix."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.inverse(a)


class ReduceLogSumExp(SimpleLayer):
    """log Σeˣ, with the sum over `axis`."""

    def __init__(self, axis: IntOrInts, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = ArgumentValidator(self).check_axes("axis", axis)
        self.keep_dims = ArgumentValidator(self).check_bool("keep_dims", keep_dims)

    def construct(self, x: Tensor) -> Tensor:
        return ops.logsumexp(x, self.axis, self.keep_dims)


class SparseTensorDenseMatmul(SimpleLayer):
    """The product of a matrix in coordinate format and a dense one, each optionally adjoint."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.sparse_dense_matmul = ops.SparseTensorDenseMatmul(adjoint_st, adjoint_dt)

    def construct(
        self, indices: Tensor, values: Tensor, sparse_shape: Shape, dense: Tensor
    ) -> Tensor:
        return self.sparse_dense_matmul(indices, values, sparse_shape, dense)


class SparseToDense(SimpleLayer):
    """The dense form of a COOTensor."""

    def construct(self, sparse_tensor: COOTensor) -> Tensor:
        return sparse_tensor.to_dense()
