"""The random state that is saved with an optimizer, so that dropout resumes its sequence."""

from collections.abc import Mapping
from typing import Any

import jax
from flax import nnx

from jaxms import nn
from jaxms.core.tensor import boundary
from jaxms.core.variables import random_state
from jaxms.nn._optimizers.base import OptimizerCell

KEY_PREFIX = "jaxms_random_state"


def _find_variables(net: nn.Cell) -> dict[str, nnx.Variable[Any]]:
    """Return the random streams by checkpoint key, if `net` contains an optimizer."""
    if not any(isinstance(cell, OptimizerCell) for _, cell in net.cells_and_names()):
        return {}
    layer_streams = {
        ".".join(map(str, (KEY_PREFIX, *path))): node
        for path, node in nnx.iter_graph(net)
        if isinstance(node, nnx.RngState)
    }
    return {KEY_PREFIX: random_state.get_global_stream(), **layer_streams}


def _is_prng_key(x: jax.Array) -> bool:
    return bool(jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key))


def _to_stored_array(x: jax.Array) -> jax.Array:
    return jax.random.key_data(x) if _is_prng_key(x) else x


def collect_values(net: nn.Cell) -> dict[str, jax.Array]:
    """Return the arrays to save, by checkpoint key."""
    return {key: _to_stored_array(v.get_raw_value()) for key, v in _find_variables(net).items()}


def prepare_updates(
    net: nn.Cell, stored: Mapping[str, Any]
) -> list[tuple[nnx.Variable[Any], jax.Array]]:
    """Return (variable, validated value) for each random stream whose state is in `stored`."""
    updates = []
    for key, variable in _find_variables(net).items():
        if key not in stored:
            continue
        value, current = boundary.to_array(stored[key]), variable.get_raw_value()
        expected = _to_stored_array(current)
        if (value.shape, value.dtype) != (expected.shape, expected.dtype):
            raise RuntimeError(
                f"For 'load_param_into_net', the random state '{key}' must be {expected.dtype} "
                f"with shape {expected.shape}, but got {value.dtype} with shape {value.shape}."
            )
        if _is_prng_key(current):
            value = jax.random.wrap_key_data(value, impl=jax.random.key_impl(current))
        updates.append((variable, value))
    return updates
