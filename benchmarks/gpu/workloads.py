"""The sizes and the data that both frameworks use."""

import dataclasses
from collections.abc import Callable

import numpy as np

Step = Callable[[], object]
"""Runs one step, and returns a scalar that depends on all of its work."""

GPT2_VOCABULARY, BERT_VOCABULARY, WIDTH, HEADS, DEPTH = 50257, 30522, 768, 12, 12
LSTM_INPUT_SIZE, LSTM_HIDDEN_SIZE = 512, 1024
PROMPT_LENGTH, CACHE_CAPACITY = 128, 512


@dataclasses.dataclass(frozen=True)
class Workload:
    """`length` is that of a sequence. A round of timing has `step_count` steps."""

    network: str
    batch_size: int
    length: int = 0
    dropout: float = 0.0
    is_bfloat16: bool = True
    step_count: int = 10

    def make_batch(self) -> tuple[np.ndarray, ...]:
        rng, shape = np.random.default_rng(0), (self.batch_size, self.length)

        def draw_integers(limit: int, *shape: int) -> np.ndarray:
            return rng.integers(0, limit, shape, np.int32)

        if self.network == "generation":
            return (draw_integers(GPT2_VOCABULARY, *shape),)
        if self.network == "gpt2":
            tokens = draw_integers(GPT2_VOCABULARY, 2, *shape)
            return tokens[0], tokens[1].ravel()
        if self.network == "bert":
            lengths = rng.integers(self.length * 3 // 4, self.length + 1, (self.batch_size, 1))
            masked_shape = (self.batch_size, self.length * 5 // 32)
            return (
                draw_integers(BERT_VOCABULARY, *shape),
                draw_integers(2, *shape),
                np.int32(np.arange(self.length) < lengths),
                draw_integers(self.length * 3 // 4, *masked_shape),
                draw_integers(BERT_VOCABULARY, *masked_shape),
                draw_integers(2, self.batch_size),
            )
        sample_shape = {
            "resnet50": (3, 224, 224),
            "lenet": (1, 32, 32),
            "lstm": (self.length, LSTM_INPUT_SIZE),
        }[self.network]
        samples = rng.standard_normal((self.batch_size, *sample_shape), np.float32)
        return samples, draw_integers(10, self.batch_size)


WORKLOADS = {
    "gpt2": Workload("gpt2", 8, 1024),
    "gpt2-dropout": Workload("gpt2", 8, 1024, dropout=0.1),
    "bert": Workload("bert", 16, 512, dropout=0.1),
    "resnet50": Workload("resnet50", 128),
    "lstm": Workload("lstm", 64, 128),
    "lstm-float32": Workload("lstm", 64, 128, is_bfloat16=False),
    "lenet": Workload("lenet", 128, is_bfloat16=False, step_count=100),
    "generation": Workload("generation", 8, PROMPT_LENGTH, step_count=50),
}
