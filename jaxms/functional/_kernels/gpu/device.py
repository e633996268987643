"""Properties of the GPU that kernels are traced for."""

import jax
import jax.numpy as jnp
from jax import Array

AHEAD_OF_TIME_TARGET = jax.sharding.AbstractDevice("NVIDIA H100 80GB HBM3", None, "gpu")
"""The device that is assumed when compiling for a GPU on a machine without one."""


def has_gpu() -> bool:
    return jax.default_backend() == "gpu"


def get_compute_capability() -> tuple[int, ...]:
    if not has_gpu():
        return (9, 0)
    return tuple(map(int, jax.local_devices()[0].compute_capability.split(".")))


def supports_kernels() -> bool:
    """Triton and cuDNN's attention need Ampere or later."""
    return get_compute_capability() >= (8, 0)


def has_large_shared_memory() -> bool:
    """Data-center GPUs give a thread block at least 163 KiB, and the others 99 KiB."""
    return get_compute_capability() in ((8, 0), (9, 0), (10, 0), (10, 3))


def is_half_precision(x: Array) -> bool:
    return x.dtype in (jnp.float16, jnp.bfloat16)
