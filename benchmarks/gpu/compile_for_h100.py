"""Compile training steps for an H100 on a machine without one: `compile_for_h100.py WORKLOAD ...`.

It needs `jax[cuda13]`, and prints XLA's temporaries, kernel counts and an estimate of the memory
traffic as JSON Lines. It shows fusion and lowering errors, not values or autotuning.
"""

import collections
import json
import math
import re
import sys

import jax
from jax.experimental import topologies
from with_jaxms import make_training_cell
from workloads import HEADS, WORKLOADS

from jaxms import Tensor, nn

# From NVIDIA's data sheet and the CUDA programming guide, in XLA's GpuTargetConfigProto.
H100_CONFIG = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 13 }
dnn_version_info { major: 9 minor: 22 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98  threads_per_warp: 32
  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 85000000000  memory_bandwidth: 3350000000000
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
}"""
INSTRUCTION = re.compile(r"(?P<name>%\S+) = (?P<type>.*?) (?P<opcode>[a-z-]+)\((?P<operands>.*?)\)")
ARRAY_TYPE = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
SCORE_MATRICES = re.compile(rf"\[\d+,{HEADS},(\d+),\1\]")
WORKSPACE = re.compile(r"[su]8\[\d+\]")


def compile_step(cell: nn.Cell, *batch: Tensor) -> jax.stages.Compiled:
    topology = topologies.get_topology_desc(
        "h100", "cuda", target_config=H100_CONFIG, topology="1x1x1"
    )
    sharding = jax.sharding.SingleDeviceSharding(topology.devices[0])
    leaves, structure = jax.tree.flatten((cell, batch))

    def run_step(leaves: list[jax.Array]) -> list[jax.Array]:
        cell, batch = structure.unflatten(leaves)
        loss = cell(*batch)
        return jax.tree.leaves((cell, batch, loss))

    types = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in leaves]
    return jax.jit(run_step, donate_argnums=0).lower(types).compile({"xla_gpu_autotune_level": 0})


def count_bytes(hlo_type: str) -> int:
    return sum(
        int(bits or 8) // 8 * math.prod(json.loads(f"[{sizes}]"))
        for bits, sizes in ARRAY_TYPE.findall(hlo_type)
    )


def summarize_program(compiled: jax.stages.Compiled) -> dict:
    """The traffic is the operands and results of each kernel outside loops."""
    text = compiled.as_text()
    sizes, traffic, kernel_count = {}, 0, 0
    for instruction in INSTRUCTION.finditer(text, text.rindex("\nENTRY")):
        sizes[instruction["name"]] = count_bytes(WORKSPACE.sub("", instruction["type"]))
        if instruction["opcode"] in ("fusion", "custom-call"):
            names = [instruction["name"], *re.findall(r"%[^\s,]+", instruction["operands"])]
            traffic, kernel_count = traffic + sum(map(sizes.get, names)), kernel_count + 1
    return {
        "temporaries_gib": round(compiled.memory_analysis().temp_size_in_bytes / 2**30, 2),
        "traffic_gb": round(traffic / 1e9, 1),
        "kernel_count": kernel_count,
        "custom_calls": collections.Counter(re.findall(r'custom_call_target="([^"]+)"', text)),
        "stores_scores": bool(SCORE_MATRICES.search(text, text.rindex("\nENTRY"))),
    }


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    for name in sys.argv[1:]:
        workload = WORKLOADS[name]
        program = compile_step(make_training_cell(workload), *map(Tensor, workload.make_batch()))
        print(json.dumps({"workload": name} | summarize_program(program)), flush=True)
