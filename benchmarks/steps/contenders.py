"""The benchmarked implementations: each one's environment, call factory and factory options."""

from typing import Any, NamedTuple


class Contender(NamedTuple):
    environment: str
    module: str
    options: dict[str, Any]
    function: str = "make_call"


_EAGER = {"package": "jaxms", "eager": True}
CONTENDERS = {
    "jaxms": Contender("jaxms", "with_mindspore", {"package": "jaxms"}),
    "jaxms eager": Contender("jaxms", "with_mindspore", _EAGER),
    "jaxms Model": Contender("jaxms", "with_mindspore", _EAGER | {"interface": "model"}),
    "jaxms loop": Contender("jaxms", "with_mindspore", _EAGER | {"interface": "loop"}),
    "jaxms branch": Contender("jaxms", "with_mindspore", _EAGER | {"interface": "branch"}),
    "jaxms function": Contender("jaxms", "with_interfaces", {}),
    "jaxms function, eager": Contender("jaxms", "with_interfaces", {"eager": True}),
    "jaxms op": Contender("jaxms", "with_interfaces", {"use_op": True}),
    "jaxms op, eager": Contender("jaxms", "with_interfaces", {"use_op": True, "eager": True}),
    "hand-written jit": Contender("jaxms", "with_flax", {}, "make_plain_jax_call"),
    "stock Flax": Contender("jaxms", "with_flax", {}),
    "MindSpore": Contender("mindspore", "with_mindspore", {"package": "mindspore"}),
    "MindSpore eager": Contender(
        "mindspore", "with_mindspore", {"package": "mindspore", "eager": True}
    ),
    "PyTorch eager": Contender("torch", "with_pytorch", {}),
    "PyTorch channels-last": Contender("torch", "with_pytorch", {"channels_last": True}),
    "PyTorch compiled": Contender(
        "torch", "with_pytorch", {"channels_last": True, "compiled": "default"}
    ),
    "PyTorch CUDA graphs": Contender(
        "torch", "with_pytorch", {"channels_last": True, "compiled": "reduce-overhead"}
    ),
}
_GPU_ONLY = ("PyTorch CUDA graphs",)
DEFAULT_CONTENDERS = [name for name in CONTENDERS if name not in _GPU_ONLY]
_IMAGE_WORKLOAD_PREFIXES = (
    "LeNet",
    "ResNet",
    "Depthwise",
    "BatchNorm",
    "Conv",
    "MaxPool",
    "AvgPool",
)


def supports_workload(contender: str, workload: str, training: bool, is_network: bool) -> bool:
    if CONTENDERS[contender].module == "with_interfaces":
        # No operator takes the weight layout of nn.GRU.
        return training and not is_network and not ("op" in contender and "GRU" in workload)
    conditions = {
        "hand-written jit": workload == "MLP" and training,
        "jaxms Model": is_network,
        "jaxms loop": is_network and training,
        "jaxms branch": is_network and training,
        "PyTorch channels-last": workload.startswith(_IMAGE_WORKLOAD_PREFIXES),
    }
    return conditions.get(contender, True)
