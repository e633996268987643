"""Launching a Pallas kernel through the Triton backend."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax import Array
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.gpu import device
from jaxms.typing import PyTree

Ref: TypeAlias = Any
"""A kernel's reference to an operand or result in device memory."""


def get_type(x: Array) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


def launch_kernel(
    name: str,
    kernel: Callable[..., None],
    operands: Sequence[PyTree],
    result_types: PyTree,
    *,
    grid: tuple[int, ...],
    warp_count: int,
    stage_count: int = 1,
    **options: Any,
) -> PyTree:
    """Run `kernel(*operand_refs, *result_refs)` on `grid`. `options` go to `pallas_call`."""
    call = pl.pallas_call(
        kernel,
        result_types,
        grid=grid,
        name=name,
        interpret=dispatch.is_emulating_cuda(),
        compiler_params=triton.CompilerParams(num_warps=warp_count, num_stages=stage_count),
        **options,
    )
    with contextlib.ExitStack() as stack:
        if not (device.has_gpu() or dispatch.is_emulating_cuda()):
            # The equation keeps this mesh, from which the lowering reads the architecture.
            mesh = jax.sharding.AbstractMesh((), (), abstract_device=device.AHEAD_OF_TIME_TARGET)
            stack.enter_context(jax.sharding.use_abstract_mesh(mesh))
        return call(*operands)
