"""Loading weights that were published for PyTorch, from safetensors files."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias, TypeVar

from jaxms import nn
from jaxms.core.tensor import Tensor
from jaxms.models._gpt2 import GPT2
from jaxms.models._resnet import ResNet
from jaxms.train import load_checkpoint, load_param_into_net
from jaxms.typing import PathLike

_Network = TypeVar("_Network", bound=GPT2 | ResNet)
_StateDict: TypeAlias = Mapping[str, Tensor]
_NamedTensors: TypeAlias = Iterator[tuple[str, Tensor]]

_PYTORCH_NORM_NAMES = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def _convert_cell(cell: nn.Cell, state_dict: _StateDict, prefix: str) -> _NamedTensors:
    for name, parameter in cell.parameters_and_names():
        yield parameter.name, state_dict[f"{prefix}.{_PYTORCH_NORM_NAMES.get(name, name)}"]


def _convert_gpt2(net: GPT2, state_dict: _StateDict) -> _NamedTensors:
    yield net.tokens.embedding_table.name, state_dict["wte.weight"]
    yield net.positions.embedding_table.name, state_dict["wpe.weight"]
    yield from _convert_cell(net.norm, state_dict, "ln_f")
    for block_index, block in enumerate(net.blocks):
        yield from _convert_cell(block.norm1, state_dict, f"h.{block_index}.ln_1")
        yield from _convert_cell(block.norm2, state_dict, f"h.{block_index}.ln_2")
        attention = block.attention
        for name, layers in {
            "attn.c_attn": (attention.query, attention.key, attention.value),
            "attn.c_proj": (attention.output,),
            "mlp.c_fc": (block.up,),
            "mlp.c_proj": (block.down,),
        }.items():
            for attribute in ("weight", "bias"):
                # Weights are saved as [in, out], with query, key and value concatenated.
                chunks = state_dict[f"h.{block_index}.{name}.{attribute}"].T.chunk(len(layers))
                yield from zip(
                    (getattr(layer, attribute).name for layer in layers), chunks, strict=True
                )


def _convert_resnet(net: ResNet, state_dict: _StateDict) -> _NamedTensors:
    cells = {"conv1": net.stem[0], "bn1": net.stem[1], "fc": net.head}
    matches = (re.match(r"layer(\d)\.(\d+)", key) for key in state_dict)
    block_ids = {(int(match[1]), int(match[2])) for match in matches if match}
    if len(block_ids) != len(net.blocks):
        raise KeyError(f"{len(net.blocks)} blocks")
    for (stage, block_index), block in zip(sorted(block_ids), net.blocks, strict=True):
        prefix = f"layer{stage}.{block_index}"
        for index in range(0, len(block.branch), 3):
            cells[f"{prefix}.conv{index // 3 + 1}"] = block.branch[index]
            cells[f"{prefix}.bn{index // 3 + 1}"] = block.branch[index + 1]
        cells |= {f"{prefix}.downsample.{i}": cell for i, cell in enumerate(block.shortcut)}
    for prefix, cell in cells.items():
        yield from _convert_cell(cell, state_dict, prefix)


def load_published(net: _Network, path: PathLike) -> _Network:
    """Load Hugging Face's GPT-2, or a ResNet of timm or torchvision, into `net`. Returns it."""
    if not isinstance(net, GPT2 | ResNet):
        raise TypeError(
            f"For 'load_published', 'net' must be a GPT2 or a ResNet, but got {type(net).__name__}."
        )
    state_dict = {
        name.removeprefix("transformer."): value
        for name, value in load_checkpoint(path, format="safetensors").items()
        if isinstance(value, Tensor)
    }
    try:
        values = dict(
            _convert_gpt2(net, state_dict)
            if isinstance(net, GPT2)
            else _convert_resnet(net, state_dict)
        )
    except KeyError as error:
        raise ValueError(
            f"For 'load_published', '{path}' does not match this {net.cls_name}: missing {error}."
        ) from None
    load_param_into_net(net, values)
    return net
