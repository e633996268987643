"""`describe_sharding`: the shardings, memory and collectives of a compiled step."""

import collections
import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxms.core.cell.cell import Cell
from jaxms.core.compiler.program import make_program
from jaxms.core.compiler.tracing import FlatCall, is_dynamic_argument
from jaxms.core.state import trees
from jaxms.core.tensor import boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.parallel import plans
from jaxms.typing import Shape

_COLLECTIVE_PATTERN = re.compile(
    r" (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)(?:-start)?\("
)


class ShardInfo(NamedTuple):
    """The global shape of an array, and the shape and size of its shard on one device."""

    shape: Shape
    slice_shape: Shape
    bytes_per_device: int


@dataclasses.dataclass
class ShardingReport:
    """The result of `describe_sharding`. It prints as a table.

    Attributes:
        devices: The number of devices.
        parameters: The Parameters that the step reads, the optimizer's included, by name.
        inputs: The tensor arguments.
        working_bytes: XLA's estimate of each device's memory for intermediate values.
        collectives: The number of collectives in the compiled program, by HLO name.
    """

    devices: int
    parameters: dict[str, ShardInfo]
    inputs: list[ShardInfo]
    working_bytes: int
    collectives: dict[str, int]

    @property
    def parameter_bytes(self) -> int:
        """The total size of `parameters` on each device."""
        return sum(shard.bytes_per_device for shard in self.parameters.values())

    def __repr__(self) -> str:
        shards = {f"(input {i})": shard for i, shard in enumerate(self.inputs)} | self.parameters
        rows = [("", "shape", "on each device", "bytes")] + [
            (name, str(shard.shape), str(shard.slice_shape), f"{shard.bytes_per_device:,}")
            for name, shard in shards.items()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        collectives = ", ".join(f"{count} {name}" for name, count in self.collectives.items())
        return "\n".join(
            [
                *lines,
                f"Each of {self.devices} device(s) stores {self.parameter_bytes:,} bytes of "
                f"parameters and about {self.working_bytes:,} of intermediate values.",
                f"Collectives: {collectives or 'none'}.",
            ]
        )


def _get_shard_info(x: Parameter | jax.ShapeDtypeStruct, sharding: Any) -> ShardInfo:
    shard_shape = sharding.shard_shape(x.shape)
    return ShardInfo(x.shape, shard_shape, math.prod(shard_shape) * x.dtype.itemsize)


def describe_sharding(step: Callable[..., object], *args: Any, **kwargs: Any) -> ShardingReport:
    """Compile a call for the current parallel mode, without running it, and report its shardings.

    Args:
        step: A function or Cell.
        args: Its positional arguments.
        kwargs: Its keyword arguments.

    Returns:
        The shard shape of each Parameter and input, the memory per device and the collectives.

    Example:
        >>> report = ms.describe_sharding(ms.nn.Dense(4, 2), ms.ops.ones((8, 4)))
        >>> report.parameters["weight"].slice_shape, report.parameter_bytes
        ((2, 4), 40)
    """
    leaves, structure = trees.flatten((args, kwargs))
    arrays = [boundary.to_array(leaf) for leaf in leaves if is_dynamic_argument(leaf)]
    has_batch_inputs = step._has_batch_inputs if isinstance(step, Cell) else True
    plan = plans.get_current_plan(has_batch_inputs, force_mesh=True)
    program = make_program(FlatCall(step, leaves, structure, arrays), plan)
    executable = program.executable
    assert executable is not None
    counts = collections.Counter(_COLLECTIVE_PATTERN.findall(executable.compiled.as_text()))
    return ShardingReport(
        executable.plan.mesh.size,
        {
            slot.name: _get_shard_info(slot, sharding)
            for slot, sharding in zip(program.slots, executable.state_shardings, strict=True)
            if isinstance(slot, Parameter)
        },
        [_get_shard_info(x, x.sharding) for x in executable.input_types],
        executable.compiled.memory_analysis().temp_size_in_bytes,
        dict(sorted(counts.items())),
    )
