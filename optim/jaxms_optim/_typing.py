"""Type aliases. This package imports nothing from `jaxms`, so it has its own."""

from collections.abc import Callable
from typing import Any, TypeAlias

from jax import Array

PyTree: TypeAlias = Any
"""Nested tuples, lists, dicts and registered nodes, with leaves of any type."""
Hyperparameter: TypeAlias = float | Array
"""A scalar that may be traced."""
Mask: TypeAlias = PyTree | Callable[[PyTree], PyTree]
"""A pytree of bools, or a function from the parameters to one."""
LossFn: TypeAlias = Callable[[PyTree, PyTree], PyTree]
"""`loss_fn(params, batch)`, which returns the loss or (loss, aux)."""
