"""The named axes along which devices hold replicas of the weights and shards of the batch."""

import dataclasses
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxms_optim import _sharding
from jaxms_optim._typing import PyTree


@dataclasses.dataclass(frozen=True)
class Replicas:
    """The devices that pool their statistics.

    Attributes:
        axis_names: The axes of `pmap` or `shard_map` along which they lie.
        unverified_params: The parameters, if it is known only at run time whether the devices
            hold equal ones. The members of an ensemble do not, and keep their own statistics.
    """

    axis_names: tuple[Hashable, ...] = ()
    unverified_params: PyTree | None = None

    @classmethod
    def from_context(cls, axis_name: Hashable | None, params: PyTree, batch: PyTree) -> "Replicas":
        """Use `axis_name`, or if that is None, the axes of the enclosing `pmap` or `shard_map`."""
        manual_axes = jax.sharding.get_abstract_mesh().manual_axes
        if axis_name is not None or not manual_axes:
            return cls(_sharding.to_axis_tuple(axis_name))
        if not _sharding.get_varying_axes(lax.axis_index(manual_axes)):  # check_vma=False
            return cls(tuple(manual_axes), params)
        axes = _sharding.get_varying_axes(batch) - _sharding.get_varying_axes(params)
        return cls(tuple(name for name in manual_axes if name in axes))

    def make_axis_env(self) -> list[tuple[Hashable, int]] | None:
        """Bind unbound axes with size 1, so that a loss with collectives traces outside `pmap`."""
        try:
            self.get_device_count()
        except NameError:
            return [(name, 1) for name in self.axis_names]
        return None

    def get_device_count(self) -> int:
        return lax.axis_size(self.axis_names) if self.axis_names else 1

    def get_device_index(self) -> Array:
        return lax.axis_index(self.axis_names) if self.axis_names else jnp.int32(0)

    def get_inversion_axes(self) -> tuple[Hashable, ...]:
        """Return the axes along which the factors are certain to be equal."""
        return self.axis_names if self.unverified_params is None else ()

    def reduce_any(self, flag: Array) -> Array:
        """Make `flag` uniform, so that all devices enter a branch that contains a collective."""
        if self.unverified_params is None:
            return flag
        return lax.pmax(flag.astype(jnp.int32), self.axis_names) > 0

    def average_statistics(self, statistics: PyTree) -> PyTree:
        if not self.axis_names:
            return statistics
        averages = lax.pmean(statistics, self.axis_names)
        if self.unverified_params is None:
            return averages
        leaves = jax.tree.leaves(self.unverified_params)
        checksums = jnp.stack([jnp.sum(x, dtype=jnp.float32) for x in leaves])
        are_equal = lax.pmin(checksums, self.axis_names) == lax.pmax(checksums, self.axis_names)
        return optax.tree.where(are_equal.all(), averages, statistics)
