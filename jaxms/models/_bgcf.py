"""Bayesian graph collaborative filtering (Sun et al., 2020)."""

import math
from typing import TypeAlias

from jaxms import nn, ops
from jaxms.core.tensor import Tensor

NodeBatch: TypeAlias = tuple[Tensor, Tensor]
"""Node ids [N] and the ids of their sampled neighbors [N, K]."""


class _Aggregator(nn.Cell):
    """Combines a node's embedding with its neighbors', by mean pooling and by attention."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.by_mean, self.by_attention = (
            nn.Dense(2 * width, width, has_bias=False) for _ in range(2)
        )
        self.dropout = nn.Dropout(p=dropout)

    def construct(self, node: Tensor, neighbors: Tensor) -> Tensor:
        scores = (neighbors * node[:, None]).sum(2, keepdims=True) / math.sqrt(node.shape[1])
        attended = (ops.softmax(scores, 1) * neighbors).sum(1)
        branches = ((self.by_mean, neighbors.mean(1)), (self.by_attention, attended))
        outputs = [dense(self.dropout(ops.concat((node, pooled), 1))) for dense, pooled in branches]
        return ops.tanh(ops.concat(outputs, 1))


class BGCF(nn.Cell):
    """Computes the Bayesian personalized ranking loss of positive over negative items.

    The inputs are three pairs of (ids [N], sampled neighbor ids [N, K]): users, positive items and
    negative items. The neighbors of a user are items, and those of an item are users.
    """

    def __init__(self, users: int, items: int, width: int = 64, dropout: float = 0.2) -> None:
        super().__init__()
        self.users = nn.Embedding(users, width, embedding_table="xavier_uniform")
        self.items = nn.Embedding(items, width, embedding_table="xavier_uniform")
        self.for_users, self.for_items = _Aggregator(width, dropout), _Aggregator(width, dropout)

    def score(self, users: NodeBatch, items: NodeBatch) -> Tensor:
        """Return the preference score [N] of each user for the item at the same index."""
        user_vectors = self.for_users(self.users(users[0]), self.items(users[1]))
        item_vectors = self.for_items(self.items(items[0]), self.users(items[1]))
        return (user_vectors * item_vectors).sum(1)

    def construct(self, users: NodeBatch, positives: NodeBatch, negatives: NodeBatch) -> Tensor:
        return -ops.logsigmoid(self.score(users, positives) - self.score(users, negatives)).mean()
