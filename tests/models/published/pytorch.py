"""Logits from Hugging Face's PyTorch models: python pytorch.py REPOSITORY WEIGHTS DIRECTORY"""

import re
import sys

import numpy as np
import torch
import transformers
from safetensors.torch import load_file

repository, weights_path, directory = sys.argv[1:]
if "gpt2" in repository:
    net = transformers.GPT2LMHeadModel.from_pretrained(repository)
else:
    # The same ResNet-50 as timm's, with different parameter names.
    net = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    state_dict = {}
    for name, value in load_file(weights_path).items():
        for pattern, replacement in (
            (r"^(conv|bn)1", r"resnet.embedder.embedder.\1"),
            (r"^layer(\d)", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers"),
            (r"(conv|bn)(\d)", lambda m: f"layer.{int(m[2]) - 1}.{m[1]}"),
            (r"downsample\.(\d)", lambda m: "shortcut." + ("conv", "bn")[int(m[1])]),
            (r"\.conv\.", ".convolution."),
            (r"\.bn\.", ".normalization."),
            (r"^fc", "classifier.1"),
        ):
            name = re.sub(pattern, replacement, name)
        state_dict[name] = value
    net.load_state_dict(state_dict)
with torch.no_grad():
    np.save(
        f"{directory}/logits.npy",
        net.eval()(torch.tensor(np.load(f"{directory}/inputs.npy"))).logits,
    )
