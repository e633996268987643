"""WaveNet (van den Oord et al., 2016)."""

from jaxms import nn, ops
from jaxms.core.compiler.jit import jit
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor


def _make_pointwise_conv(in_channels: int, out_channels: int) -> nn.Conv1d:
    return nn.Conv1d(in_channels, out_channels, 1, has_bias=True)


class _GatedResidualLayer(nn.Cell):
    def __init__(self, width: int, dilation: int, condition_channels: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.causal = nn.Conv1d(width, 2 * width, 2, pad_mode="valid", dilation=dilation)
        self.condition = (
            _make_pointwise_conv(condition_channels, 2 * width) if condition_channels else None
        )
        self.residual, self.skip = (
            _make_pointwise_conv(width, width),
            _make_pointwise_conv(width, width),
        )

    def construct(
        self, x: Tensor, cache: Tensor, condition: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the residual output, the skip output and the last `dilation` inputs."""
        history = ops.concat((cache, x), 2)
        z = self.causal(history)
        signal, gate = (z if self.condition is None else z + self.condition(condition)).chunk(2, 1)
        z = ops.tanh(signal) * ops.sigmoid(gate)
        return x + self.residual(z), self.skip(z), history[..., -self.dilation :]


class WaveNet(nn.Cell):
    """Maps samples [N, T] to next-sample logits [N, levels, T].

    The optional conditions are `local` [N, local_channels, T] and `speaker` [N].
    """

    def __init__(
        self,
        levels: int = 256,
        width: int = 64,
        layers: int = 10,
        stacks: int = 2,
        local_channels: int = 0,
        speakers: int = 0,
    ) -> None:
        super().__init__()
        self.width, condition_channels = width, local_channels + (width if speakers else 0)
        self.embedding = nn.Embedding(levels, width, embedding_table="xavier_uniform")
        self.speakers = (
            nn.Embedding(speakers, width, embedding_table="xavier_uniform") if speakers else None
        )
        self.layers = nn.CellList(
            [
                _GatedResidualLayer(width, 2**i, condition_channels)
                for i in list(range(layers)) * stacks
            ]
        )
        self.head = nn.SequentialCell(
            nn.ReLU(),
            _make_pointwise_conv(width, width),
            nn.ReLU(),
            _make_pointwise_conv(width, levels),
        )

    def _make_zero_caches(self, batch_size: int) -> list[Tensor]:
        return [ops.zeros((batch_size, self.width, layer.dilation)) for layer in self.layers]

    def _forward_with_caches(
        self, samples: Tensor, caches: list[Tensor], local: Tensor | None, speaker: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the logits for `samples` and each layer's updated cache of past inputs."""
        x, skip_sum, new_caches = self.embedding(samples).swapaxes(1, 2), 0, []
        conditions = [] if local is None else [local]
        if self.speakers is not None:
            conditions.append(self.speakers(speaker)[..., None].expand_as(x))
        condition = ops.concat(conditions, 1) if conditions else None
        for layer, cache in zip(self.layers, caches, strict=True):
            x, skip, cache = layer(x, cache, condition)
            skip_sum += skip
            new_caches.append(cache)
        return self.head(skip_sum), new_caches

    def construct(
        self, samples: Tensor, local: Tensor | None = None, speaker: Tensor | None = None
    ) -> Tensor:
        return self._forward_with_caches(
            samples, self._make_zero_caches(len(samples)), local, speaker
        )[0]

    _compiled_forward = jit(_forward_with_caches)

    def generate(
        self,
        first: Tensor,
        steps: int,
        local: Tensor | None = None,
        speaker: Tensor | None = None,
        greedy: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Generate `steps` samples after `first` [N], autoregressively.

        Returns the samples [N, steps] and their logits [N, levels, steps].
        """
        samples, logits = [first.to(dtypes.int32)[:, None]], []
        caches = self._make_zero_caches(len(first))
        for step in range(steps):
            step_local = None if local is None else ops.gather(local, [step], 2)
            step_logits, caches = self._compiled_forward(samples[-1], caches, step_local, speaker)
            if greedy:
                sample = step_logits.argmax(1)
            else:
                sample = ops.multinomial(ops.softmax(step_logits[..., 0]), 1)
            samples.append(sample.to(dtypes.int32))
            logits.append(step_logits)
        return ops.concat(samples[1:], 1), ops.concat(logits, 2)
