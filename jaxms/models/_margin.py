"""An additive-margin softmax head for many classes (Wang et al., 2018)."""

from typing import Self

from jaxms import nn, ops
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import Normal, initializer
from jaxms.core.variables.parameter import Parameter


class MarginSoftmax(nn.Cell):
    """Maps (features, labels) to the mean cross-entropy of scale·(cosine − margin·one_hot)."""

    def __init__(
        self, features: int, num_class: int, margin: float = 0.35, scale: float = 30.0
    ) -> None:
        super().__init__()
        self.margin, self.scale = margin, scale
        self.weight = Parameter(initializer(Normal(), (num_class, features)))
        self.normalize_features, self.normalize_weight = (
            ops.L2Normalize(1, 1e-12) for _ in range(2)
        )
        self.cosine, self.one_hot = ops.MatMul(transpose_b=True), ops.OneHot()
        self.reduce_max, self.reduce_sum = ops.ReduceMax(keep_dims=True), ops.ReduceSum()
        self.exp, self.log = ops.Exp(), ops.Log()

    def split(self, slices: int) -> Self:
        """Set strategies that shard the class axis into `slices` slices. Returns this Cell."""
        self.normalize_weight.shard(((slices, 1),))
        self.cosine.shard(((1, 1), (slices, 1)))
        self.one_hot.shard(((1, slices), (), ()))
        for op in (self.reduce_max, self.exp, self.reduce_sum):
            op.shard(((1, slices),))
        return self

    def cosines(self, features: Tensor) -> Tensor:
        """Return the cosine similarity [N, num_class] of each sample to each class weight."""
        return self.cosine(self.normalize_features(features), self.normalize_weight(self.weight))

    def construct(self, features: Tensor, labels: Tensor) -> Tensor:
        targets = self.one_hot(labels, len(self.weight), 1.0, 0.0)
        logits = (self.cosines(features) - targets * self.margin) * self.scale
        logits = logits - ops.stop_gradient(self.reduce_max(logits, 1))
        log_normalizer = self.log(self.reduce_sum(self.exp(logits), 1))
        return (log_normalizer - self.reduce_sum(logits * targets, 1)).mean()
