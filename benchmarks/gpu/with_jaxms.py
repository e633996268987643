"""The workloads in jaxms, through TrainOneStepCell and amp level O2."""

import functools
import pathlib
import tempfile

import jax
from bert import BertPretraining
from workloads import CACHE_CAPACITY, LSTM_HIDDEN_SIZE, LSTM_INPUT_SIZE, Step, Workload

import jaxms as ms
from jaxms import Tensor, models, nn


class SequenceClassifier(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(LSTM_INPUT_SIZE, LSTM_HIDDEN_SIZE, 2, batch_first=True)
        self.head = nn.Dense(LSTM_HIDDEN_SIZE, 10)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


class FlatCrossEntropy(nn.CrossEntropyLoss):
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().construct(logits.reshape(-1, logits.shape[-1]), labels)


def make_training_cell(workload: Workload) -> nn.Cell:
    if workload.network == "bert":
        net = BertPretraining(workload.length, workload.dropout)
    else:
        net = {
            "gpt2": functools.partial(models.GPT2, dropout=workload.dropout),
            "resnet50": models.resnet50,
            "lstm": SequenceClassifier,
            "lenet": models.LeNet5,
        }[workload.network]()
        net = ms.amp.auto_mixed_precision(net, "O2" if workload.is_bfloat16 else "O0", ms.bfloat16)
        net = nn.WithLossCell(net, FlatCrossEntropy())
    if workload.network in ("gpt2", "bert"):
        optimizer = nn.AdamWeightDecay(net.trainable_params(), 1e-4, weight_decay=0.1)
    else:
        optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
    return nn.TrainOneStepCell(net, optimizer).set_train()


def make_generation_step(prompt: Tensor) -> Step:
    net = models.GPT2()
    for parameter in net.get_parameters():
        parameter.set_dtype(ms.bfloat16)
    cache = models.KeyValueCache(net, len(prompt), CACHE_CAPACITY, ms.bfloat16)

    @ms.jit
    def predict_token(tokens: Tensor) -> Tensor:
        return net(tokens, cache)[:, -1:].argmax(2).to(ms.int32)

    tokens = prompt

    def generate_token() -> object:
        nonlocal tokens
        tokens = predict_token(tokens)
        return tokens.tolist()[0][0]

    return generate_token


def make_step(workload: Workload, variant: str) -> Step:
    ms.set_seed(0)
    if variant == "graph":
        ms.set_context(mode=ms.GRAPH_MODE)
    batch = list(map(Tensor, workload.make_batch()))
    if workload.network == "generation":
        return make_generation_step(*batch)
    return functools.partial(make_training_cell(workload), *batch)


def get_peak_bytes() -> int:
    return jax.local_devices()[0].memory_stats()["peak_bytes_in_use"]


def profile_kernels(step: Step) -> list[tuple[str, float]]:
    """The name and the microseconds of each kernel of one step."""
    with tempfile.TemporaryDirectory() as directory:
        with jax.profiler.trace(directory):
            float(step())
        (path,) = pathlib.Path(directory).rglob("*.xplane.pb")
        planes = jax.profiler.ProfileData.from_file(str(path)).planes
    return [
        (f"{dict(event.stats).get('hlo_op')} {event.name}", event.duration_ns / 1e3)
        for plane in planes
        for line in plane.lines
        if "GPU" in plane.name and "Stream" in line.name
        for event in line.events
    ]
