"""Translation with GRUs and additive attention (Bahdanau et al., 2015)."""

from collections.abc import Callable

from jaxms import nn, ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor


class GRUTranslator(nn.Cell):
    """Maps (source [N, S], target prefix [N, T]) to next-token logits [N, T, target_vocab].

    Token 0 pads the source. The recurrent cells compute in `cell_type`, other layers in float32.
    """

    def __init__(
        self,
        source_vocab: int,
        target_vocab: int,
        width: int = 256,
        cell_type: dtypes.Type = dtypes.float16,
    ) -> None:
        super().__init__()
        self.source = nn.Embedding(source_vocab, width, embedding_table="xavier_uniform")
        self.target = nn.Embedding(target_vocab, width, embedding_table="xavier_uniform")
        self.encoder = nn.GRU(width, width, batch_first=True, bidirectional=True).to_float(
            cell_type
        )
        self.decoder = nn.GRUCell(3 * width, width).to_float(cell_type)
        self.start = nn.Dense(2 * width, width, activation="tanh")
        self.keys, self.query = nn.Dense(2 * width, width), nn.Dense(width, width, has_bias=False)
        self.score = nn.Dense(width, 1, has_bias=False)
        self.head = nn.Dense(4 * width, target_vocab)

    def _decode(
        self,
        source: Tensor,
        first_token: Tensor,
        steps: int,
        select_token: Callable[[int, Tensor], Tensor],
    ) -> Tensor:
        source_mask = source != 0
        memory, final_states = self.encoder(self.source(source), None, source_mask.int().sum(1))
        memory, state = memory.float(), self.start(ops.concat(tuple(final_states.float()), 1))
        keys, token, logits = self.keys(memory), first_token, []
        for step in range(steps):
            scores = self.score(ops.tanh(keys + self.query(state)[:, None]))
            weights = ops.softmax(scores.masked_fill(~source_mask[..., None], -1e9), 1)
            context = (weights * memory).sum(1)
            inputs = ops.concat((self.target(token), context), 1)
            state = self.decoder(inputs, state).float()
            logits.append(self.head(ops.concat((state, inputs), 1)))
            if step + 1 < steps:
                token = select_token(step + 1, logits[-1])
        return ops.stack(logits, 1)

    def construct(self, source: Tensor, target: Tensor) -> Tensor:
        return self._decode(source, target[:, 0], target.shape[1], lambda step, _: target[:, step])

    def translate(self, source: Tensor, start_token: int, steps: int) -> Tensor:
        """Return `steps` tokens [N, steps] by greedy decoding."""
        first_token = ops.full(len(source), start_token, dtype=dtypes.int32)
        return self._decode(source, first_token, steps, lambda _, logits: logits.argmax(1)).argmax(
            2
        )
