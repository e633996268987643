"""A data-parallel training step on `jax.pmap`, for plain JAX and Flax models."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jaxms.parallel.ranks import AXIS, fold_in_rank
from jaxms.typing import PyTree

StepResults: TypeAlias = tuple[optax.Params, optax.OptState, PyTree]


def data_parallel(
    loss_fn: Callable[[optax.Params, PyTree], PyTree],
    optimizer: optax.GradientTransformation,
    *,
    batch_axes: PyTree = 0,
    has_aux: bool = False,
    devices: Sequence[jax.Device] | None = None,
) -> Callable[[optax.Params, optax.OptState, PyTree], StepResults]:
    """Create a training step that shards each batch over devices and averages the gradients.

    The step takes and returns arrays without a device axis. A batch of any size has the gradient
    that a single device would compute. The mapped axis is named `AXIS`: pass that to `optim.thor`
    as `axis_name`.

    Args:
        loss_fn: `loss_fn(params, batch)` returns the mean of the samples' losses.
        optimizer: Any Optax transformation.
        batch_axes: A pytree prefix of `batch`, as in `vmap`: 0 for arrays of shape
            [samples, ...], and None for replicated arrays such as BatchNorm's statistics. A scalar
            random key is folded with the index of each device.
        has_aux: `loss_fn` returns (loss, aux), and so does the step as its last result. Floats in
            aux are averaged over the devices; other values must be equal on all devices.
        devices: The devices to use; by default all local devices.

    Returns:
        `step(params, optimizer_state, batch)`, which returns (params, optimizer_state, loss).

    Example:
        >>> def loss_fn(weight, x):
        ...     return jnp.mean((weight - x) ** 2)
        >>> tx, weight = optax.sgd(0.25), jnp.array(0.0)
        >>> step = parallel.data_parallel(loss_fn, tx)
        >>> weight, state, loss = step(weight, tx.init(weight), jnp.array([1.0, 3.0]))
        >>> float(weight), float(loss)  # the gradient is −4
        (1.0, 5.0)
    """
    tx = optax.with_extra_args_support(optimizer)
    device_count = len(devices or jax.local_devices())

    @functools.partial(
        jax.pmap, axis_name=AXIS, in_axes=(None, None, 0, None), out_axes=None, devices=devices
    )
    def run_local_step(
        params: optax.Params, state: optax.OptState, sharded: PyTree, replicated: PyTree
    ) -> StepResults:
        batch = jax.tree.map(_get_local_shard, sharded, replicated, is_leaf=_is_none)
        value, gradients = jax.value_and_grad(loss_fn, has_aux=has_aux)(params, batch)
        value, gradients = jax.tree.map(_average_over_devices, (value, gradients))
        updates, state = tx.update(gradients, state, params, batch=batch)
        return optax.apply_updates(params, updates), state, value

    def run_step(
        params: optax.Params, optimizer_state: optax.OptState, batch: PyTree
    ) -> StepResults:
        axes = jax.tree.broadcast(batch_axes, batch, is_leaf=_is_none)
        mask = jax.tree.map(lambda x, axis: axis is not None and np.ndim(x) > 0, batch, axes)
        sharded = jax.tree.map(lambda x, is_sharded: x if is_sharded else None, batch, mask)
        replicated = jax.tree.map(lambda x, is_sharded: None if is_sharded else x, batch, mask)
        batch_sizes = {len(x) for x in jax.tree.leaves(sharded)}
        if len(batch_sizes) != 1 or 0 in batch_sizes:
            raise ValueError(
                "The sharded arrays in 'batch' must have the same positive length, but have the "
                f"shapes {[x.shape for x in jax.tree.leaves(sharded)]}. Mark replicated arrays "
                "with None in 'batch_axes'."
            )
        sharded = jax.tree.map(lambda x: _split_batch(x, device_count), sharded)
        return run_local_step(params, optimizer_state, sharded, replicated)

    return run_step


def _is_none(node: Any) -> bool:
    return node is None


def _split_batch(x: Array, device_count: int) -> Array:
    """Add a device axis of equal shards, repeating them if `device_count` does not divide `x`."""
    shard_count = math.gcd(len(x), device_count)
    x = x.reshape(shard_count, len(x) // shard_count, *x.shape[1:])
    return x if shard_count == device_count else x.repeat(device_count // shard_count, axis=0)


def _get_local_shard(sharded: Array | None, replicated: Array | None) -> Array | None:
    if sharded is not None or replicated is None:
        return sharded
    is_key = jax.dtypes.issubdtype(replicated.dtype, jax.dtypes.prng_key) and replicated.ndim == 0
    return fold_in_rank(replicated) if is_key else replicated


def _average_over_devices(x: Array) -> Array:
    return lax.pmean(x, AXIS) if jnp.issubdtype(jnp.result_type(x), jnp.inexact) else x
