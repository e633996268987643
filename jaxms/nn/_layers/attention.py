"""Multi-head attention."""

from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import Initializer, XavierNormal, XavierUniform, initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._layers.basic import Dense
from jaxms.nn._layers.dropout import Dropout
from jaxms.ops._multi_head_attention import attend_by_head, project_inputs
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


class MultiheadAttention(Cell):
    """Attention with its input and output projections (Vaswani et al., 2017).

    Sequences are [length, batch, features], or [batch, length, features] with `batch_first`, or
    unbatched. `add_bias_kv` appends a learned key and value, and `add_zero_attn` a zero one.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: DTypeLike | None = dtypes.float32,
    ) -> None:
        super().__init__()
        validator, dtype = ArgumentValidator(self), dtype or dtypes.float32
        self.embed_dim = validator.check_int("embed_dim", embed_dim, 1)
        self.num_heads = validator.check_int("num_heads", num_heads, 1)
        if embed_dim % num_heads:
            raise validator.make_error(ValueError, "num_heads", "a divisor of embed_dim", num_heads)
        self.head_dim = embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self._dropout_layer = dropout, Dropout(p=dropout)
        self.batch_first, self.add_zero_attn, self.dtype = batch_first, add_zero_attn, dtype

        def add_parameter(name: str, exists: bool, init: Initializer | str, *shape: int) -> None:
            setattr(
                self, name, Parameter(initializer(init, shape, dtype), name) if exists else None
            )

        is_packed = self.kdim == self.vdim == embed_dim
        add_parameter("in_proj_weight", is_packed, XavierUniform(), 3 * embed_dim, embed_dim)
        for letter, size in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            add_parameter(f"{letter}_proj_weight", not is_packed, XavierUniform(), embed_dim, size)
        add_parameter("in_proj_bias", has_bias, "zeros", 3 * embed_dim)
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype)
        for name in ("bias_k", "bias_v"):
            add_parameter(name, add_bias_kv, XavierNormal(), 1, 1, embed_dim)

    in_proj_weight: Parameter | None
    q_proj_weight: Parameter | None
    k_proj_weight: Parameter | None
    v_proj_weight: Parameter | None
    in_proj_bias: Parameter | None
    bias_k: Parameter | None
    bias_v: Parameter | None

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        """(output, attention weights), or (output,) without `need_weights`.

        A boolean mask is true where a key is hidden, and a floating-point one is added to the
        scores. `key_padding_mask` is [batch, keys]; `attn_mask` is [queries, keys] or
        [batch·heads, queries, keys].
        """
        validator, is_batched = ArgumentValidator(self), query.ndim == 3
        separate_weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        parameters = (self.in_proj_weight, separate_weights, self.in_proj_bias)
        y, *weights = attend_by_head(
            validator,
            project_inputs(validator, (query, key, value), *parameters, self.batch_first),
            self.num_heads,
            (key_padding_mask, attn_mask),
            (self.bias_k, self.bias_v),
            self.add_zero_attn,
            self._dropout_layer._draw_attention_options(),
            need_weights,
        )
        weights = [x.mean(1) if average_attn_weights else x for x in weights]
        if not is_batched:
            return self.out_proj(y[0]), *(x[0] for x in weights)
        return self.out_proj(y if self.batch_first else y.swapaxes(0, 1)), *weights
