"""The workloads in PyTorch, with its fused attention and optimizers, autocast and channels-last."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F
from workloads import (
    BERT_VOCABULARY,
    CACHE_CAPACITY,
    DEPTH,
    GPT2_VOCABULARY,
    HEADS,
    LSTM_HIDDEN_SIZE,
    LSTM_INPUT_SIZE,
    WIDTH,
    Step,
    Workload,
)


class Attention(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.input, self.output = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.dropout = dropout

    def forward(self, x: Tensor, mask: Tensor | None, positions: Tensor | None = None) -> Tensor:
        query, key, value = self.input(x).view(*x.shape[:2], 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        if positions is not None:
            key = self.cached_keys.index_copy_(2, positions, key)
            value = self.cached_values.index_copy_(2, positions, value)
        y = F.scaled_dot_product_attention(query, key, value, mask, self.dropout, mask is None)
        return self.output(y.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, dropout: float, is_pre_norm: bool) -> None:
        super().__init__()
        self.attention, self.dropout = Attention(dropout), nn.Dropout(dropout)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH), self.dropout
        )
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.is_pre_norm = is_pre_norm

    def forward(self, x: Tensor, mask: Tensor | None, positions: Tensor | None = None) -> Tensor:
        if self.is_pre_norm:
            x = x + self.dropout(self.attention(self.norm1(x), mask, positions))
            return x + self.mlp(self.norm2(x))
        x = self.norm1(x + self.dropout(self.attention(x, mask)))
        return self.norm2(x + self.mlp(x))


def make_table(row_count: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(row_count, WIDTH))


class GPT2(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.tokens, self.positions = make_table(GPT2_VOCABULARY), make_table(1024)
        self.blocks = nn.ModuleList(Block(dropout, is_pre_norm=True) for _ in range(DEPTH))
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        mask, embedded = None, self.positions[: tokens.shape[1]]
        if positions is not None:
            mask = torch.arange(CACHE_CAPACITY, device=tokens.device) <= positions[:, None]
            embedded = self.positions[positions]
        x = self.dropout(F.embedding(tokens, self.tokens) + embedded)
        for block in self.blocks:
            x = block(x, mask, positions)
        return self.norm(x) @ self.tokens.T


class BertPretraining(nn.Module):
    def __init__(self, length: int, dropout: float) -> None:
        super().__init__()
        self.tokens, self.segments, self.positions = map(make_table, (BERT_VOCABULARY, 2, length))
        self.embedding_output = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(dropout))
        self.blocks = nn.ModuleList(Block(dropout, is_pre_norm=False) for _ in range(DEPTH))
        self.transform = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.GELU("tanh"), nn.LayerNorm(WIDTH)
        )
        self.classifier = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 2))
        self.output_bias = nn.Parameter(torch.zeros(BERT_VOCABULARY))

    def forward(self, *batch: Tensor) -> Tensor:
        tokens, segments, input_mask, masked_positions, masked_labels, sentence_labels = batch
        x = F.embedding(tokens, self.tokens) + F.embedding(segments, self.segments)
        x, mask = self.embedding_output(x + self.positions), input_mask.bool()[:, None, None]
        for block in self.blocks:
            x = block(x, mask)
        masked = self.transform(x.gather(1, masked_positions[..., None].expand(-1, -1, WIDTH)))
        logits = F.linear(masked, self.tokens, self.output_bias).flatten(0, 1)
        token_loss = F.cross_entropy(logits, masked_labels.flatten())
        return token_loss + F.cross_entropy(self.classifier(x[:, 0]), sentence_labels)


class SequenceClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(LSTM_INPUT_SIZE, LSTM_HIDDEN_SIZE, 2, batch_first=True)
        self.head = nn.Linear(LSTM_HIDDEN_SIZE, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


def make_lenet() -> nn.Module:
    features = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    features += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    hidden = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()]
    return nn.Sequential(*features, *hidden, nn.Linear(84, 10))


def make_generation_step(prompt: Tensor, is_compiled: bool) -> Step:
    net = GPT2(0.0).eval()
    shape = (len(prompt), HEADS, CACHE_CAPACITY, WIDTH // HEADS)
    for block in net.blocks:
        for name in ("cached_keys", "cached_values"):
            block.attention.register_buffer(name, torch.zeros(shape))
    net.to("cuda", torch.bfloat16)

    def predict_token(tokens: Tensor, positions: Tensor) -> Tensor:
        return net(tokens, positions)[:, -1:].argmax(2)

    decode = torch.compile(predict_token, mode="reduce-overhead") if is_compiled else predict_token
    tokens, positions = prompt, torch.arange(prompt.shape[1], device="cuda")

    @torch.no_grad()
    def generate_token() -> object:
        nonlocal tokens, positions
        tokens = (predict_token if tokens is prompt else decode)(tokens, positions).clone()
        positions = positions[-1:] + 1
        return tokens.tolist()[0][0]

    return generate_token


def make_step(workload: Workload, variant: str) -> Step:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    # In float32, jaxms's recurrent products are true float32. Both use TF32 in convolutions.
    torch.backends.cudnn.allow_tf32 = workload.network != "lstm"
    batch = [torch.tensor(x).cuda() for x in workload.make_batch()]
    batch = [x if x.is_floating_point() else x.long() for x in batch]
    if workload.network == "generation":
        return make_generation_step(*batch, variant == "compile")
    net = {
        "gpt2": lambda: GPT2(workload.dropout),
        "bert": lambda: BertPretraining(workload.length, workload.dropout),
        "resnet50": torchvision.models.resnet50,
        "lstm": SequenceClassifier,
        "lenet": make_lenet,
    }[workload.network]().cuda()
    if workload.network == "resnet50":
        net, batch[0] = (x.to(memory_format=torch.channels_last) for x in (net, batch[0]))
    if workload.network in ("gpt2", "bert"):
        optimizer = torch.optim.AdamW(net.parameters(), 1e-4, weight_decay=0.1, fused=True)
    else:
        optimizer = torch.optim.SGD(net.parameters(), 0.01, 0.9, fused=True)

    def compute_loss(*batch: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=workload.is_bfloat16):
            if workload.network == "bert":
                return net(*batch)
            return F.cross_entropy(net(batch[0]).flatten(0, -2), batch[1])

    forward = compute_loss
    if variant == "compile":
        forward = torch.compile(compute_loss, mode="reduce-overhead")

    def run_step() -> object:
        optimizer.zero_grad()
        loss = forward(*batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return run_step


def get_peak_bytes() -> int:
    """Reserved memory, since CUDA graphs hold theirs outside the allocated total."""
    return torch.cuda.max_memory_reserved()


def profile_kernels(step: Step) -> list[tuple[str, float]]:
    """The name and the microseconds of each kernel of one step."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        float(step())
    kernels = (event for event in profile.events() if event.device_type.name == "CUDA")
    return [(event.name, event.time_range.elapsed_us()) for event in kernels]
