"""Small models from published libraries, with seeded weights.

python libraries.py NAME OUTPUT.npz saves the results of `run_NAME`, on MindSpore or on jaxms.
"""

import os
import sys
import types
import zlib

import mindspore as ms
import numpy as np
from mindspore import nn, ops

os.environ["HF_HUB_OFFLINE"] = "1"
TOKENS = np.random.RandomState(0).randint(3, 50, (2, 6))
TRANSFORMER_SIZES = {
    "vocab_size": 50,
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 32,
}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def make_tensor(seed, *shape):
    return ms.Tensor(np.random.RandomState(seed).uniform(-1, 1, shape), ms.float32)


def seed_weights(network, scale=0.3):
    """Draw each trainable weight from a generator that its attribute path seeds."""
    is_cell = isinstance(network, nn.Cell)
    for name, weight in network.parameters_and_names() if is_cell else network.named_parameters():
        if weight.requires_grad:
            values = make_tensor(zlib.crc32(name.encode()), *weight.shape) * scale
            weight.assign_value((values + ("norm" in name.lower())).astype(weight.dtype))
    return network


def train_cell(network, compute_loss, step_count=3):
    """Return the loss before each step of SGD."""
    optimizer = nn.SGD(network.trainable_params(), 0.02)
    compute_gradients, losses = ms.value_and_grad(compute_loss, None, optimizer.parameters), []
    for _ in range(step_count):
        loss, gradients = compute_gradients()
        optimizer(gradients)
        losses.append(loss)
    return ops.stack(losses)


def train_mindnlp_module(network, **inputs):
    """As `train_cell`. mindnlp's own `value_and_grad` does not run on MindSpore 2.10."""
    from mindnlp.core import optim, value_and_grad

    weights, losses = tuple(network.parameters()), []
    optimizer = optim.SGD(weights, 0.02)
    for _ in range(3):
        if ms.__name__ == "jaxms":
            compute = value_and_grad(lambda: network(**inputs).loss, weights, attach_grads=False)
        else:
            compute = ms.value_and_grad(lambda: network(**inputs).loss, None, weights)
        loss, gradients = compute()
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        optimizer.step()
        losses.append(loss)
    return ops.stack(losses)


def run_mindnlp():
    from mindnlp import transformers

    tokens = ms.Tensor(TOKENS)
    config = transformers.LlamaConfig(**TRANSFORMER_SIZES, num_key_value_heads=2, pad_token_id=0)
    llama = seed_weights(transformers.LlamaForCausalLM(config)).eval()
    yield "llama logits", llama(tokens).logits
    yield "llama tokens", llama.generate(tokens, max_new_tokens=5, do_sample=False, use_cache=True)
    yield "llama losses", train_mindnlp_module(llama.train(), input_ids=tokens, labels=tokens)
    config = transformers.BertConfig(**TRANSFORMER_SIZES, **NO_DROPOUT)
    bert = seed_weights(transformers.BertForSequenceClassification(config)).eval()
    yield "bert logits", bert(tokens, attention_mask=(tokens > 9).astype(ms.int64)).logits
    labels = ms.Tensor([0, 1])
    yield "bert losses", train_mindnlp_module(bert.train(), input_ids=tokens, labels=labels)


def run_mindone_transformers():
    import transformers
    from mindone.transformers import BertForSequenceClassification, LlamaForCausalLM

    tokens = ms.Tensor(TOKENS)
    config = transformers.LlamaConfig(
        **TRANSFORMER_SIZES, num_key_value_heads=2, pad_token_id=0, attn_implementation="eager"
    )
    llama = seed_weights(LlamaForCausalLM(config))
    yield "llama logits", llama(tokens, return_dict=False)[0]
    yield "llama tokens", llama.generate(tokens, max_new_tokens=5, do_sample=False, use_cache=True)
    llama.set_train()
    yield (
        "llama losses",
        train_cell(llama, lambda: llama(tokens, labels=tokens, use_cache=False)[0]),
    )
    config = transformers.BertConfig(**TRANSFORMER_SIZES, **NO_DROPOUT, attn_implementation="eager")
    bert, labels = seed_weights(BertForSequenceClassification(config)), ms.Tensor([0, 1])
    yield "bert logits", bert(tokens)[0]
    yield "bert losses", train_cell(bert.set_train(), lambda: bert(tokens, labels=labels)[0])


def run_mindone_unet():
    from mindone.diffusers import DDIMScheduler, UNet2DConditionModel

    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 16),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=4,
    )
    seed_weights(unet, 0.1)
    latents, text, scheduler = make_tensor(0, 1, 4, 8, 8), make_tensor(1, 1, 3, 8), DDIMScheduler()
    scheduler.set_timesteps(2)
    for index, timestep in enumerate(scheduler.timesteps):
        noise = unet(latents, timestep, text)[0]
        latents = scheduler.step(noise, timestep, latents)[0]
        yield f"noise {index}", noise
    yield "latents", latents
    yield "losses", train_cell(unet, lambda: (unet(latents, timestep, text)[0] ** 2).mean(), 2)


def run_mindflow():
    from mindflow.cell import MultiScaleFCSequential, UNet2D, ViT
    from mindflow.pde import Burgers

    network = seed_weights(MultiScaleFCSequential(2, 1, 3, 16, act="tanh", num_scales=1))
    problem = Burgers(network)
    points = make_tensor(0, 16, 2)

    def compute_loss():
        residual = problem.parse_node(problem.pde_nodes, inputs=points)[0]
        return (residual**2).mean() + ((network(points) - points[:, :1]) ** 2).mean()

    yield "PINN losses", train_cell(network, compute_loss)
    yield "UNet2D", seed_weights(UNet2D(2, 1, 2), 0.2)(make_tensor(3, 1, 16, 16, 2))
    vit = ViT((8, 8), 2, 2, 4, 1, 16, 2, 1, 16, 2, compute_dtype=ms.float32)
    yield "ViT", seed_weights(vit)(make_tensor(4, 1, 2, 8, 8))


def run_mindearth():
    from mindearth.cell import AFNONet, DEMNet

    yield "DEMNet", seed_weights(DEMNet(1, 256, 3, 2, 1), 0.03)(make_tensor(0, 1, 1, 8, 8))
    network = AFNONet((16, 16), 2, 2, 4, 1, 16, 2, 1.0, compute_dtype=ms.float32)
    yield "AFNONet", seed_weights(network)(make_tensor(1, 1, 2, 16, 16))


def run_mindchemistry():
    from mindchemistry.e3 import o3

    vectors = make_tensor(0, 5, 3)
    harmonics = o3.spherical_harmonics([0, 1, 2], vectors, True)
    yield "harmonics", harmonics
    product = seed_weights(o3.FullyConnectedTensorProduct("1x0e+1x1o+1x2e", "1x1o", "2x0e+2x1o"))
    yield "tensor product", product(harmonics, vectors)
    yield "losses", train_cell(product, lambda: (product(harmonics, vectors) ** 2).mean())


def run_mindformers():
    from mindformers.models.llama import LlamaConfig, LlamaForCausalLM

    dtypes = ["compute_dtype", "param_init_type", "layernorm_compute_type", "rotary_dtype"]
    config = LlamaConfig(
        batch_size=2,
        seq_length=6,
        hidden_size=16,
        num_layers=2,
        num_heads=4,
        vocab_size=50,
        multiple_of=8,
        **dict.fromkeys([*dtypes, "softmax_compute_type"], "float32"),
    )
    network = seed_weights(LlamaForCausalLM(config))
    yield "parameter sizes", ms.Tensor([weight.size for weight in network.get_parameters()])
    yield "logits", network(ms.Tensor(TOKENS, ms.int32))[0]


if __name__ == "__main__":
    name, output_path = sys.argv[1:]
    if ms.__name__ == "mindspore":
        # mindnlp patches this class at import, and MindSpore 2.10 no longer has it.
        ms.common._stub_tensor = types.SimpleNamespace(StubTensor=ms.Tensor)
    results = {}
    for key, value in globals()[f"run_{name}"]():
        results[key] = value.asnumpy()
        np.savez(output_path, **results)
