"""GPT-2 (Radford et al., 2019)."""

from typing import Self

from jaxms import functional as F
from jaxms import nn, ops
from jaxms.core.compiler import tracing
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.initializers import Normal
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


def _make_dense(input_size: int, output_size: int) -> nn.Dense:
    return nn.Dense(input_size, output_size, Normal(0.02), "zeros")


def _shard_pair(first: list[nn.Dense], second: nn.Dense, data: int, model: int) -> None:
    """Shard by outputs and then by inputs, so that one all-reduce ends the pair (Shoeybi, 2019)."""
    for layer in first:
        layer.matmul.shard(((data, 1), (model, 1)))
        layer.bias_add.shard(((data, model), (model,)))
    second.matmul.shard(((data, model), (1, model)))
    second.bias_add.shard(((data, 1), (1,)))


class _LayerCache(nn.Cell):
    """One block's keys and values, each [batch, capacity, heads, head_size]."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        super().__init__()
        self.keys, self.values = ops.zeros(shape, dtype), ops.zeros(shape, dtype)


class KeyValueCache(nn.Cell):
    """The keys and values of up to `capacity` earlier tokens, for generation with `net`."""

    def __init__(
        self, net: "GPT2", batch_size: int, capacity: int, dtype: DTypeLike = dtypes.float32
    ) -> None:
        super().__init__()
        context = net.positions.vocab_size
        self.capacity = ArgumentValidator(self).check_number(
            "capacity", capacity, f"[1, {context}]"
        )
        heads, width = net.blocks[0].attention.heads, net.tokens.embedding_size
        shape = (batch_size, capacity, heads, width // heads)
        self.layers = nn.CellList([_LayerCache(shape, dtype) for _ in net.blocks])
        self.length = Tensor(0, dtypes.int32)

    def reserve_positions(self, token_count: int) -> Tensor:
        """Advance the length by `token_count`, and return the new tokens' positions."""
        limit = self.capacity - token_count
        if not tracing.check_entry_value(self.length, lambda length: length.item() <= limit):
            raise F.OutOfRangeError(
                f"For 'KeyValueCache', {token_count} more tokens exceed the capacity of "
                f"{self.capacity:.0f}."
            )
        positions = self.length + ops.arange(token_count, dtype=dtypes.int32)
        self.length.assign_value(self.length + token_count)
        return positions


class _Attention(nn.Cell):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (
            _make_dense(width, width) for _ in range(4)
        )
        self.dropout = nn.Dropout(p=dropout)

    def construct(
        self, x: Tensor, cache: _LayerCache | None = None, positions: Tensor | None = None
    ) -> Tensor:
        query, key, value = (
            layer(x).reshape(*x.shape[:2], self.heads, -1)
            for layer in (self.query, self.key, self.value)
        )
        options = self.dropout._draw_attention_options() | {"is_causal": cache is None}
        if cache is not None and positions is not None:
            cache.keys[:, positions], cache.values[:, positions] = key, value
            key, value = cache.keys.to(query.dtype), cache.values.to(query.dtype)
            indices = ops.arange(key.shape[1], dtype=dtypes.int32)
            options["mask"] = indices <= positions[:, None]
        y = apply_operation(F.attention, query, key, value, **options)
        return self.output(y.reshape(x.shape))


class GPT2Block(nn.Cell):
    """Causal self-attention and a feed-forward layer, each after a LayerNorm, on [N, T, width]."""

    def __init__(self, width: int = 768, heads: int = 12, dropout: float = 0.1) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5) for _ in range(2))
        self.attention = _Attention(width, heads, dropout)
        self.up, self.down = _make_dense(width, 4 * width), _make_dense(4 * width, width)
        self.gelu, self.dropout = nn.GELU(), nn.Dropout(p=dropout)

    def split(self, data: int, model: int) -> Self:
        """Set strategies: the batch in `data` slices, the heads and hidden units in `model`."""
        attention = self.attention
        projections = [attention.query, attention.key, attention.value]
        _shard_pair(projections, attention.output, data, model)
        _shard_pair([self.up], self.down, data, model)
        for norm in (self.norm1, self.norm2):
            norm.layer_norm.shard(((data, 1, 1), (1,), (1,)))
        return self

    def construct(
        self, x: Tensor, cache: _LayerCache | None = None, positions: Tensor | None = None
    ) -> Tensor:
        x = x + self.dropout(self.attention(self.norm1(x), cache, positions))
        return x + self.dropout(self.down(self.gelu(self.up(self.norm2(x)))))


class GPT2(nn.Cell):
    """From tokens [N, T] to the logits of each next token. The defaults are GPT-2 small.

    With a `cache`, the tokens follow those of earlier calls, and are added to it.
    """

    def __init__(
        self,
        vocab_size: int = 50257,
        context: int = 1024,
        width: int = 768,
        depth: int = 12,
        heads: int = 12,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, width, embedding_table=Normal(0.02))
        self.positions = nn.Embedding(context, width, embedding_table=Normal(0.01))
        self.dropout = nn.Dropout(p=dropout)
        self.blocks = nn.SequentialCell([GPT2Block(width, heads, dropout) for _ in range(depth)])
        self.norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.unembed = ops.MatMul(transpose_b=True)

    def split(self, data: int, model: int) -> Self:
        """Set the blocks' strategies, and split the embedding by its width."""
        for block in self.blocks:
            block.split(data, model)
        self.tokens.gather.shard(((1, model), (data, 1)))
        self.unembed.shard(((data, model), (1, model)))
        return self

    def construct(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        if tokens.shape[1] > self.positions.vocab_size:
            raise ValueError(
                f"For 'GPT2', {tokens.shape[1]} tokens exceed the context of "
                f"{self.positions.vocab_size}."
            )
        if cache is None:
            positions = ops.arange(tokens.shape[1], dtype=dtypes.int32)
        else:
            positions = cache.reserve_positions(tokens.shape[1])
        x = self.dropout(self.tokens(tokens) + self.positions(positions))
        if cache is None:
            x = self.blocks(x)
        else:
            for block, layer_cache in zip(self.blocks, cache.layers, strict=True):
                x = block(x, layer_cache, positions)
        x = self.norm(x)
        logits = self.unembed(x.reshape(-1, x.shape[-1]), self.tokens.embedding_table)
        return logits.reshape(*tokens.shape, -1)
