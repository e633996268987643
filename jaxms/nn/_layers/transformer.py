"""The Transformer and its parts (Vaswani et al., 2017). Masks are those of MultiheadAttention."""

import copy
import functools
from collections.abc import Callable

from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import XavierUniform, initializer
from jaxms.nn._layers.attention import MultiheadAttention
from jaxms.nn._layers.basic import Dense
from jaxms.nn._layers.containers import CellList
from jaxms.nn._layers.dropout import Dropout
from jaxms.nn._layers.normalization import LayerNorm
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator

Block = Callable[[Tensor], Tensor]


class _TransformerLayerBase(Cell):
    _has_cross_attention = False

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        make_attention = functools.partial(
            MultiheadAttention, d_model, nhead, dropout, batch_first=batch_first, dtype=dtype
        )
        make_norm = functools.partial(LayerNorm, (d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.self_attn = make_attention()
        if self._has_cross_attention:
            self.multihead_attn = make_attention()
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1, self.norm2 = make_norm(), make_norm()
        self.dropout1, self.dropout2 = Dropout(p=dropout), Dropout(p=dropout)
        if self._has_cross_attention:
            self.norm3, self.dropout3 = make_norm(), Dropout(p=dropout)
        if not callable(activation) and activation not in ("relu", "gelu"):
            expected = "'relu', 'gelu' or a callable"
            raise ArgumentValidator(self).make_error(ValueError, "activation", expected, activation)
        self.activation = activation if callable(activation) else getattr(ops, activation)
        self.d_model, self.nhead, self.dim_feedforward = d_model, nhead, dim_feedforward
        self.dropout_num, self.layernorm_eps, self.dtype = dropout, layer_norm_eps, dtype
        self.batch_first, self.norm_first = batch_first, norm_first

    def _add_residual(self, x: Tensor, norm: Cell, block: Block) -> Tensor:
        return x + block(norm(x)) if self.norm_first else norm(x + block(x))

    # Subclasses that were written for MindSpore call or override the three `_block` methods.
    def _sa_block(
        self, x: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None
    ) -> Tensor:
        return self.dropout1(self.self_attn(x, x, x, key_padding_mask, False, attn_mask)[0])

    def _ff_block(self, x: Tensor) -> Tensor:
        y = self.dense2(self.dropout(self.activation(self.dense1(x))))
        return self.dropout3(y) if self._has_cross_attention else self.dropout2(y)


class TransformerEncoderLayer(_TransformerLayerBase):
    """Self-attention and a feed-forward block, each with a residual connection and LayerNorm."""

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        x = self._add_residual(
            src, self.norm1, lambda x: self._sa_block(x, src_mask, src_key_padding_mask)
        )
        return self._add_residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_TransformerLayerBase):
    """TransformerEncoderLayer with attention to the encoder's output `memory` in the middle."""

    _has_cross_attention = True

    def _mha_block(
        self, x: Tensor, mem: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None
    ) -> Tensor:
        y = self.multihead_attn(x, mem, mem, key_padding_mask, False, attn_mask)[0]
        return self.dropout2(y)

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        x = self._add_residual(
            tgt, self.norm1, lambda x: self._sa_block(x, tgt_mask, tgt_key_padding_mask)
        )
        x = self._add_residual(
            x,
            self.norm2,
            lambda x: self._mha_block(x, memory, memory_mask, memory_key_padding_mask),
        )
        return self._add_residual(x, self.norm3, self._ff_block)


class _TransformerStackBase(Cell):
    """As in MindSpore, the layers are copies of a new layer that is configured like `template`."""

    def __init__(
        self,
        layer_class: type[_TransformerLayerBase],
        template: _TransformerLayerBase,
        num_layers: int,
        norm: Cell | None,
    ) -> None:
        super().__init__()
        self.num_layers = ArgumentValidator(self).check_int("num_layers", num_layers, 0)
        sizes = (template.d_model, template.nhead, template.dim_feedforward)
        options = (template.dropout_num, template.activation, template.layernorm_eps)
        layout = (template.batch_first, template.norm_first, template.dtype)
        layer = layer_class(*sizes, *options, *layout)
        self.layers = CellList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.norm = norm

    def _apply_layers(self, x: Tensor, *args: Tensor | None) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_TransformerStackBase):
    """`num_layers` new layers with the configuration of `encoder_layer`, followed by `norm`."""

    def __init__(
        self, encoder_layer: TransformerEncoderLayer, num_layers: int, norm: Cell | None = None
    ) -> None:
        super().__init__(TransformerEncoderLayer, encoder_layer, num_layers, norm)

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        return self._apply_layers(src, src_mask, src_key_padding_mask)


class TransformerDecoder(_TransformerStackBase):
    """`num_layers` new layers with the configuration of `decoder_layer`, followed by `norm`."""

    def __init__(
        self, decoder_layer: TransformerDecoderLayer, num_layers: int, norm: Cell | None = None
    ) -> None:
        super().__init__(TransformerDecoderLayer, decoder_layer, num_layers, norm)

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        padding_masks = (tgt_key_padding_mask, memory_key_padding_mask)
        return self._apply_layers(tgt, memory, tgt_mask, memory_mask, *padding_masks)


class Transformer(Cell):
    """An encoder and a decoder. All their matrices are initialized with XavierUniform."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        sizes = (d_model, nhead, dim_feedforward)
        options = (*sizes, dropout, activation, layer_norm_eps, batch_first, norm_first, dtype)
        make_norm = functools.partial(LayerNorm, (d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.encoder: Cell = (
            TransformerEncoder(TransformerEncoderLayer(*options), num_encoder_layers, make_norm())
            if custom_encoder is None
            else custom_encoder
        )
        self.decoder: Cell = (
            TransformerDecoder(TransformerDecoderLayer(*options), num_decoder_layers, make_norm())
            if custom_decoder is None
            else custom_decoder
        )
        for parameter in self.get_parameters():
            if parameter.ndim > 1:
                parameter.set_data(initializer(XavierUniform(), parameter.shape, parameter.dtype))
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        for name, x in {"src": src, "tgt": tgt}.items():
            ArgumentValidator(self).check_equal(f"{name}.shape[-1]", x.shape[-1], self.d_model)
        return self.decoder(
            tgt,
            self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask),
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
