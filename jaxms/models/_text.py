"""Text classification with a recurrent convolutional network (Lai et al., 2015)."""

from collections.abc import Callable

from jaxms import nn, ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import Uniform, initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.validation import ArgumentValidator


class _DynamicLSTM(nn.Cell):
    """DynamicRNN with float16 parameters, with the call signature of nn.LSTM."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size, self.rnn = hidden_size, ops.DynamicRNN()
        init, gate_size = Uniform(hidden_size**-0.5), 4 * hidden_size
        self.weight = Parameter(
            initializer(init, (input_size + hidden_size, gate_size), dtypes.float16)
        )
        self.bias = Parameter(initializer(init, gate_size, dtypes.float16))

    def construct(self, x: Tensor) -> tuple[Tensor, ...]:
        zero_state = ops.zeros((1, x.shape[1], self.hidden_size), dtypes.float16)
        return self.rnn(x.half(), self.weight, self.bias, None, zero_state, zero_state)


class TextRCNN(nn.Cell):
    """Maps tokens [N, T] to class logits, from frozen word vectors and left and right contexts.

    Args:
        cell: The recurrent layer that encodes the contexts: "vanilla", "gru" or "lstm".
    """

    def __init__(
        self, word_vectors: Tensor, num_class: int = 2, hidden: int = 512, cell: str = "lstm"
    ) -> None:
        super().__init__()
        vocab_size, width = word_vectors.shape
        self.embedding = nn.Embedding(vocab_size, width, embedding_table=word_vectors)
        self.embedding.embedding_table.requires_grad = False
        rnn_classes: dict[str, Callable[[int, int], nn.Cell]] = {
            "vanilla": nn.RNN,
            "gru": nn.GRU,
            "lstm": _DynamicLSTM,
        }
        rnn_class = rnn_classes[ArgumentValidator(self).check_choice("cell", cell, rnn_classes)]
        self.left, self.right = rnn_class(width, hidden), rnn_class(width, hidden)
        self.project = nn.Dense(2 * hidden + width, hidden, activation="tanh")
        self.head = nn.Dense(hidden, num_class)

    def construct(self, tokens: Tensor) -> Tensor:
        def encode_context(encoder: nn.Cell, words: Tensor) -> Tensor:
            """Return the encoder's state before each word."""
            return ops.pad(encoder(words)[0].float(), (0, 0, 0, 0, 1, -1))

        words = self.embedding(tokens.T)
        left = encode_context(self.left, words)
        right = encode_context(self.right, words.flip(0)).flip(0)
        return self.head(self.project(ops.concat((left, words, right), 2)).amax(0))
