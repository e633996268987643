"""BERT pretraining (Devlin et al., 2019) in the style of MindSpore's model zoo.

Activations are matrices, attention is written out from operator classes with an additive mask,
each Dense is cast with `to_float`, and the loss is LogSoftmax times a one-hot matrix.
"""

import math

from workloads import BERT_VOCABULARY, DEPTH, HEADS, WIDTH

import jaxms as ms
from jaxms import Tensor, nn, ops


def make_dense(input_size: int, output_size: int, activation: str | None = None) -> nn.Cell:
    return nn.Dense(input_size, output_size, "normal", "zeros", True, activation).to_float(
        ms.bfloat16
    )


class SelfAttention(nn.Cell):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value = (make_dense(WIDTH, WIDTH) for _ in range(3))
        self.score_product, self.value_product = (
            ops.BatchMatMul(transpose_b=True),
            ops.BatchMatMul(),
        )
        self.reshape, self.transpose, self.cast = ops.Reshape(), ops.Transpose(), ops.Cast()
        self.softmax, self.dropout = nn.Softmax(), nn.Dropout(p=dropout)

    def construct(self, x: Tensor, mask: Tensor) -> Tensor:
        shape, order = (-1, mask.shape[2], HEADS, WIDTH // HEADS), (0, 2, 1, 3)
        query, key, value = (
            self.transpose(self.reshape(layer(self.reshape(x, (-1, WIDTH))), shape), order)
            for layer in (self.query, self.key, self.value)
        )
        scores = ops.Mul()(1 / math.sqrt(WIDTH // HEADS), self.score_product(query, key))
        is_padding = ops.Sub()(1.0, self.cast(ops.ExpandDims()(mask, 1), scores.dtype))
        scores = ops.Add()(ops.Mul()(is_padding, -10000.0), scores)
        context = self.value_product(self.dropout(self.softmax(scores)), value)
        return self.reshape(self.transpose(context, order), (-1, WIDTH))


class ResidualOutput(nn.Cell):
    def __init__(self, input_size: int, dropout: float) -> None:
        super().__init__()
        self.dense, self.dropout = make_dense(input_size, WIDTH), nn.Dropout(p=dropout)
        self.norm = nn.LayerNorm((WIDTH,)).to_float(ms.bfloat16)

    def construct(self, x: Tensor, residual: Tensor) -> Tensor:
        return self.norm(ops.Add()(residual, self.dropout(self.dense(x))))


class EncoderLayer(nn.Cell):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.attention, self.attention_output = (
            SelfAttention(dropout),
            ResidualOutput(WIDTH, dropout),
        )
        self.intermediate = make_dense(WIDTH, 4 * WIDTH, "gelu")
        self.output = ResidualOutput(4 * WIDTH, dropout)

    def construct(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.attention_output(self.attention(x, mask), x)
        return self.output(self.intermediate(x), x)


def compute_mean_nll(logits: Tensor, labels: Tensor) -> Tensor:
    log_probs = ops.LogSoftmax()(logits)
    on_value, off_value = Tensor(1.0, ms.float32), Tensor(0.0, ms.float32)
    one_hot = ops.OneHot()(labels.reshape(-1), logits.shape[1], on_value, off_value)
    return ops.ReduceMean()(-ops.ReduceSum()(log_probs * one_hot, -1))


class BertPretraining(nn.Cell):
    """Returns the sum of the masked-token and next-sentence losses."""

    def __init__(self, length: int, dropout: float) -> None:
        super().__init__()
        self.tokens, self.segments = nn.Embedding(BERT_VOCABULARY, WIDTH), nn.Embedding(2, WIDTH)
        self.positions, self.embedding_norm = nn.Embedding(length, WIDTH), nn.LayerNorm((WIDTH,))
        self.dropout = nn.Dropout(p=dropout)
        self.layers = nn.CellList([EncoderLayer(dropout) for _ in range(DEPTH)])
        self.pooler, self.classifier = make_dense(WIDTH, WIDTH, "tanh"), make_dense(WIDTH, 2)
        self.transform = make_dense(WIDTH, WIDTH, "gelu")
        self.transform_norm = nn.LayerNorm((WIDTH,)).to_float(ms.bfloat16)
        self.output_bias = ms.Parameter(ops.zeros(BERT_VOCABULARY, ms.float32), "output_bias")

    def construct(
        self,
        tokens: Tensor,
        segments: Tensor,
        input_mask: Tensor,
        masked_positions: Tensor,
        masked_labels: Tensor,
        sentence_labels: Tensor,
    ) -> Tensor:
        batch_size, length = tokens.shape
        x = self.tokens(tokens) + self.segments(segments) + self.positions.embedding_table
        x = self.dropout(self.embedding_norm(x)).to(ms.bfloat16).reshape(-1, WIDTH)
        mask = input_mask.reshape(batch_size, 1, length).to(ms.float32)
        for layer in self.layers:
            x = layer(x, mask)
        offsets = ops.arange(batch_size, dtype=ms.int32).reshape(-1, 1) * length
        masked = ops.Gather()(x, (masked_positions + offsets).reshape(-1), 0)
        table = self.tokens.embedding_table.to(ms.bfloat16)
        logits = ops.MatMul(transpose_b=True)(self.transform_norm(self.transform(masked)), table)
        token_loss = compute_mean_nll(logits.to(ms.float32) + self.output_bias, masked_labels)
        pooled = self.pooler(x.reshape(batch_size, length, WIDTH)[:, 0])
        return token_loss + compute_mean_nll(
            self.classifier(pooled).to(ms.float32), sentence_labels
        )
