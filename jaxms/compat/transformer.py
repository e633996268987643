"""The encoder of `mindspore.parallel._transformer`, which the model zoo's GPT is built from.

MindSpore removed it after 2.4. Matrix products are in float16, as there. The parallel
configurations are hints; incremental decoding and mixtures of experts are not supported.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from jaxms import nn, ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import InitializerLike, initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.validation import ArgumentValidator

KeyAndValue = tuple[Tensor, Tensor]


@dataclasses.dataclass
class OpParallelConfig:
    data_parallel: int = 1
    model_parallel: int = 1


@dataclasses.dataclass
class TransformerOpParallelConfig(OpParallelConfig):
    expert_parallel: int = 1
    pipeline_stage: int = 1
    pipeline_segment: int = 1
    micro_batch_num: int = 1
    recompute: object = False
    optimizer_shard: bool = False
    gradient_aggregation_group: int = 4
    vocab_emb_dp: bool = True

    @property
    def dp_mp_config(self) -> OpParallelConfig:
        return OpParallelConfig(self.data_parallel, self.model_parallel)


class _LayerNorm(nn.LayerNorm):
    def __init__(
        self,
        normalized_shape: Sequence[int],
        eps: float = 1e-5,
        param_init_type: dtypes.Type = dtypes.float32,
        is_self_defined: bool = False,
    ) -> None:
        super().__init__(normalized_shape, epsilon=eps, dtype=param_init_type)


class _Linear(nn.Cell):
    """A dense layer that computes in `compute_dtype`, and returns the dtype of its input."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bias: bool = True,
        activation: str | None = None,
        transpose_b: bool = True,
        *,
        param_init_type: dtypes.Type = dtypes.float32,
        compute_dtype: dtypes.Type = dtypes.float16,
    ) -> None:
        super().__init__()
        shape = (out_channels, in_channels) if transpose_b else (in_channels, out_channels)
        self.weight = Parameter(initializer(weight_init, shape, param_init_type))
        bias = initializer(bias_init, out_channels, param_init_type)
        self.bias = Parameter(bias) if has_bias else None
        self.activation = nn.get_activation(activation)
        self.transpose_b, self.dtype = transpose_b, compute_dtype

    def construct(self, x: Tensor) -> Tensor:
        weight = self.weight.astype(self.dtype)
        y = ops.matmul(x.astype(self.dtype), weight.T if self.transpose_b else weight)
        y = y if self.bias is None else y + self.bias.astype(self.dtype)
        return (y if self.activation is None else self.activation(y)).astype(x.dtype)


class AttentionMask(nn.Cell):
    """Maps a [batch, length] padding mask to a causal [batch, length, length] one."""

    def __init__(self, seq_length: int, parallel_config: OpParallelConfig | None = None) -> None:
        super().__init__()
        self.seq_length = seq_length

    def construct(self, input_mask: Tensor) -> Tensor:
        is_token = (input_mask != 0).astype(dtypes.float32)
        return ops.tril(is_token[:, :, None] * is_token[:, None, :])


class _SelfAttention(nn.Cell):
    def __init__(
        self,
        size: int,
        head_count: int,
        rates: tuple[float, float],
        softmax_dtype: dtypes.Type,
        **options: Any,
    ) -> None:
        super().__init__()
        self.projection = _Linear(size, size, transpose_b=False, **options)
        self.dense1, self.dense2, self.dense3 = (_Linear(size, size, **options) for _ in range(3))
        self.prob_dropout, self.dropout = (nn.Dropout(p=rate) for rate in rates)
        self.head_count, self.softmax_dtype = head_count, softmax_dtype

    def construct(self, x: Tensor, mask: Tensor | None) -> tuple[Tensor, KeyAndValue]:
        query, key, value = (
            dense(x).reshape((*x.shape[:2], self.head_count, -1)).swapaxes(1, 2)
            for dense in (self.dense1, self.dense2, self.dense3)
        )
        key, scale = key.swapaxes(2, 3), query.shape[-1] ** -0.25
        scores = ops.matmul(query * scale, key * scale).astype(self.softmax_dtype)
        if mask is not None:
            scores = scores - 10_000 * (1 - mask[:, None].astype(scores.dtype))
        weights = self.prob_dropout(ops.softmax(scores).astype(x.dtype))
        output = ops.matmul(weights, value).swapaxes(1, 2).reshape(x.shape)
        return self.dropout(self.projection(output)), (key, value)


class FeedForward(nn.Cell):
    def __init__(
        self,
        hidden_size: int,
        ffn_hidden_size: int,
        dropout_rate: float,
        hidden_act: str = "gelu",
        *,
        param_init_type: dtypes.Type = dtypes.float32,
        parallel_config: OpParallelConfig | None = None,
    ) -> None:
        super().__init__()
        options: dict[str, Any] = {"transpose_b": False, "param_init_type": param_init_type}
        self.mapping = _Linear(hidden_size, ffn_hidden_size, activation=hidden_act, **options)
        self.projection = _Linear(ffn_hidden_size, hidden_size, **options)
        self.dropout = nn.Dropout(p=dropout_rate)

    def construct(self, x: Tensor) -> Tensor:
        return self.dropout(self.projection(self.mapping(x.astype(dtypes.float16))))


class TransformerEncoderLayer(nn.Cell):
    """Returns its output, and the keys and values of its attention."""

    def __init__(
        self,
        batch_size: int | None,
        hidden_size: int,
        ffn_hidden_size: int,
        num_heads: int,
        seq_length: int,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False,
        layernorm_compute_type: dtypes.Type = dtypes.float32,
        softmax_compute_type: dtypes.Type = dtypes.float32,
        param_init_type: dtypes.Type = dtypes.float32,
        hidden_act: str = "gelu",
        use_past: bool = False,
        moe_config: None = None,
        parallel_config: OpParallelConfig | None = None,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        validator.check_supported("use_past", use_past, False)
        validator.check_supported("moe_config", moe_config, None)
        if hidden_size % num_heads:
            raise validator.make_error(
                ValueError, "num_heads", "a divisor of 'hidden_size'", num_heads
            )
        self.layernorm1 = _LayerNorm((hidden_size,)).to_float(layernorm_compute_type)
        self.layernorm2 = _LayerNorm((hidden_size,)).to_float(layernorm_compute_type)
        rates = attention_dropout_rate, hidden_dropout_rate
        self.attention = _SelfAttention(
            hidden_size, num_heads, rates, softmax_compute_type, param_init_type=param_init_type
        )
        self.output = FeedForward(
            hidden_size,
            ffn_hidden_size,
            hidden_dropout_rate,
            hidden_act,
            param_init_type=param_init_type,
        )
        self.seq_length, self.post_layernorm_residual = seq_length, post_layernorm_residual

    def construct(self, x: Tensor, input_mask: Tensor | None = None) -> tuple[Tensor, KeyAndValue]:
        hidden = x.reshape((-1, self.seq_length, x.shape[-1]))
        is_post = self.post_layernorm_residual
        attention_input = (hidden if is_post else self.layernorm1(hidden)).astype(dtypes.float16)
        attended, key_and_value = self.attention(attention_input, input_mask)
        hidden = (attention_input if is_post else hidden) + attended
        normalized = self.layernorm2(hidden).astype(dtypes.float16)
        hidden = (normalized if is_post else hidden) + self.output(normalized)
        return (self.layernorm1(hidden) if is_post else hidden).reshape(x.shape), key_and_value


class TransformerEncoder(nn.Cell):
    """A stack of TransformerEncoderLayer, which receives `options`."""

    def __init__(
        self,
        batch_size: int | None,
        num_layers: int,
        hidden_size: int,
        ffn_hidden_size: int,
        seq_length: int,
        num_heads: int,
        **options: Any,
    ) -> None:
        super().__init__()
        sizes = batch_size, hidden_size, ffn_hidden_size, num_heads, seq_length
        self.blocks = nn.CellList(
            [TransformerEncoderLayer(*sizes, **options) for _ in range(num_layers)]
        )

    def construct(
        self, hidden_states: Tensor, attention_mask: Tensor | None
    ) -> tuple[Tensor, tuple[KeyAndValue, ...]]:
        keys_and_values = []
        for block in self.blocks:
            hidden_states, key_and_value = block(hidden_states, attention_mask)
            keys_and_values.append(key_and_value)
        return hidden_states, tuple(keys_and_values)


class CrossEntropyLoss(nn.Cell):
    """The mean loss of [rows, classes] logits, over the rows that `input_mask` selects."""

    def __init__(self, parallel_config: OpParallelConfig | None = None) -> None:
        super().__init__()
        self.row_loss = nn.CrossEntropyLoss(reduction="none")

    def construct(self, logits: Tensor, label: Tensor, input_mask: Tensor) -> Tensor:
        losses, weights = (
            self.row_loss(logits.astype(dtypes.float32), label),
            input_mask.reshape(-1),
        )
        return ((losses * weights).sum() / (weights.sum() + 1e-5)).reshape(1)
