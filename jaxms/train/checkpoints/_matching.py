"""Matching a checkpoint's keys to a network's parameters, and assigning them atomically."""

import collections
import math
from collections.abc import Collection, Mapping

import jax
import jax.numpy as jnp

from jaxms import log, nn
from jaxms.core import state
from jaxms.core.tensor import boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.train.checkpoints import _position, _random_state
from jaxms.typing import ArrayLike
from jaxms.validation import ArgumentValidator

# The first name component of optimizer state that has the shapes of the weights.
_OPTIMIZER_STATE_PREFIXES = frozenset([
    "accum", "adam_m", "adam_v", "exp_avg", "exp_avg_sq", "lamb_m", "lamb_v", "linear", "mean_grad",
    "mean_square", "moment", "moment1", "moment2", "moments", "stat", "vhat", "accum_update", "ax",
    "ax_", "exp_inf", "max_exp_avg_sq", "momentum_buf", "prev", "step_size",
])  # fmt: skip
_MAX_LISTED_NAMES = 10


def _format_names(names: Collection[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(list(names)[:_MAX_LISTED_NAMES]) + suffix


def _match_with_prefix(
    missing_names: Collection[str], unused_keys: Collection[str], all_keys: Collection[str]
) -> dict[str, str]:
    """Return keys for `missing_names` under the one prefix that matches the most of them.

    This loads a network that was saved as a child of another. A prefix of optimizer state is never
    a candidate: neither a known one, nor one that precedes the key of a stored weight.
    """
    partitions = [key.partition(".") for key in all_keys]
    state_prefixes = _OPTIMIZER_STATE_PREFIXES | {
        head for head, _, tail in partitions if tail in all_keys
    }
    match_counts = collections.Counter(
        key[: index + 1]
        for key in unused_keys
        if key.partition(".")[0] not in state_prefixes
        for index, character in enumerate(key)
        if character == "." and key[index + 1 :] in missing_names
    )
    ranked = match_counts.most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
        return {}
    prefix = ranked[0][0]
    keys_by_name: dict[str, str] = {}
    for name in missing_names:
        head, _, tail = name.partition(".")
        candidates = [prefix + name]
        if head in state_prefixes:
            candidates.append(f"{head}.{prefix}{tail}")
        keys_by_name.update((name, key) for key in candidates if key in unused_keys)
    return keys_by_name


def _convert_for_parameter(
    parameter: Parameter, key: str, value: object, is_strict: bool
) -> jax.Array:
    """Return `value` with the shape and dtype of `parameter`, or raise if they are incompatible."""

    def make_error(error_type: type[Exception], problem: str) -> Exception:
        return error_type(f"For 'load_param_into_net', '{key}' {problem}. Nothing was loaded.")

    if not boundary.is_array(value):
        raise make_error(TypeError, f"must be a Parameter, but got {type(value).__name__}")
    array, shape, dtype = boundary.to_array(value), parameter.shape, parameter.dtype.dtype
    common_rank = min(array.ndim, len(shape))
    if array.shape[:common_rank] != shape[:common_rank] or array.size != math.prod(shape):
        raise make_error(RuntimeError, f"has shape {array.shape}, but the parameter has {shape}")
    is_castable = any(
        jnp.issubdtype(array.dtype, category) and jnp.issubdtype(dtype, category)
        for category in (jnp.floating, jnp.signedinteger)
    )
    if array.dtype != dtype and (is_strict or not is_castable):
        raise make_error(RuntimeError, f"has dtype {array.dtype}, but the parameter has {dtype}")
    with state.enable_x64():
        return array.astype(dtype).reshape(shape)


def load_param_into_net(
    net: nn.Cell,
    parameter_dict: Mapping[str, ArrayLike | str],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> tuple[list[str], list[str]]:
    """Assign the values of `parameter_dict` to the parameters of `net`, by name.

    If a shape or dtype is incompatible, or no name matches, it raises and changes nothing.

    Args:
        strict_load: Cast no dtypes, and match neither attribute paths nor prefixed names.
        remove_redundancy: Must be False. Checkpoints deduplicated across ranks are unsupported.

    Returns:
        The names of the parameters that were not loaded, and the keys that were not used.
    """
    validator = ArgumentValidator("load_param_into_net")
    validator.check_type("net", net, nn.Cell, "a Cell")
    validator.check_type("parameter_dict", parameter_dict, Mapping, "a dict")
    validator.check_supported("remove_redundancy", remove_redundancy, False)
    parameters = list(net.get_parameters())
    keys_by_name = {p.name: p.name for p in parameters if p.name in parameter_dict}
    unused_keys = dict.fromkeys(key for key in parameter_dict if key not in keys_by_name)
    if not strict_load:
        paths = {p.name: path for path, p in net.parameters_and_names()}
        keys_by_name = {n: path for n, path in paths.items() if path in unused_keys} | keys_by_name
        unmatched_names = {p.name for p in parameters} - keys_by_name.keys()
        keys_by_name |= _match_with_prefix(unmatched_names, unused_keys, parameter_dict)
    if not keys_by_name:
        raise ValueError(
            "For 'load_param_into_net', no name matches. The network has "
            f"{_format_names([p.name for p in parameters]) or 'no parameters'}; the checkpoint has "
            f"{_format_names(parameter_dict) or 'none'}."
        )
    new_values = {
        parameter: _convert_for_parameter(parameter, key, parameter_dict[key], strict_load)
        for parameter in parameters
        if (key := keys_by_name.get(parameter.name)) is not None
    }
    random_state_updates = _random_state.prepare_updates(net, parameter_dict)
    position = _position.parse_position(parameter_dict)

    for parameter, value in new_values.items():
        parameter.assign_value(value)
    for variable, value in random_state_updates:
        variable.set_raw_value(value)
    _position.set_loaded_position(net, position)
    used_keys = set(keys_by_name.values())
    for _, cell in net.cells_and_names():
        if isinstance(cell, nn.thor):
            used_keys |= cell.adopt_curvature(parameter_dict)
    missing_names = [p.name for p in parameters if p.name not in keys_by_name]
    if missing_names:
        log.warning(
            "The checkpoint lacks %d of the network's parameters, which keep their values: %s.",
            len(missing_names),
            _format_names(missing_names),
        )
    return missing_names, [
        key
        for key in unused_keys
        if key not in used_keys and not key.startswith((_random_state.KEY_PREFIX, _position.KEY))
    ]
