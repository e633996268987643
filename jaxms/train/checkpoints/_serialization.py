"""`save_checkpoint` and `load_checkpoint`. A format's library is imported on first use."""

import importlib
import os
import pathlib
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxms import log, nn
from jaxms.core import state
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.formats.arrays import NameFilter
from jaxms.formats.errors import CheckpointError
from jaxms.train.checkpoints import _position, _random_state
from jaxms.train.checkpoints._matching import load_param_into_net
from jaxms.typing import PathLike, TensorData
from jaxms.validation import ArgumentValidator

_FORMAT_MODULES = {
    "ckpt": "jaxms.formats.ckpt",
    "safetensors": "jaxms.formats.safetensors",
    "orbax": "jaxms.train.checkpoints._orbax",
}


def import_format(format: str) -> types.ModuleType:
    return importlib.import_module(_FORMAT_MODULES[format])


def check_no_encryption(validator: ArgumentValidator, name: str, key: bytes | None) -> None:
    """Raise if an encryption key is given. The message does not contain the key."""
    if key is not None:
        expected = "None, because encryption is unsupported"
        raise validator.make_error(NotImplementedError, name, expected, "<redacted>")


def _resolve_path_and_format(
    validator: ArgumentValidator, file_name: PathLike, format: str | None
) -> tuple[pathlib.Path, str]:
    """Return the path, and the format that its suffix names or otherwise `format`."""
    validator.check_type("ckpt_file_name", file_name, str | os.PathLike, "a path")
    path = pathlib.Path(file_name).expanduser()
    if (suffix := path.suffix[1:].lower()) in _FORMAT_MODULES:
        return path, suffix
    return path, validator.check_choice("format", format or "ckpt", _FORMAT_MODULES)


def _add_suffix(path: pathlib.Path, format: str) -> pathlib.Path:
    if format == "orbax" or path.suffix.lower() == f".{format}":
        return path
    return path.with_name(f"{path.name}.{format}")


def _iter_named_values(save_obj: object, validator: ArgumentValidator) -> Iterator[tuple[str, Any]]:
    if isinstance(save_obj, nn.Cell):
        yield from ((parameter.name, parameter) for parameter in save_obj.get_parameters())
        yield from _random_state.collect_values(save_obj).items()
        yield from _position.collect_values(save_obj).items()
    elif isinstance(save_obj, Mapping):
        yield from save_obj.items()
    elif isinstance(save_obj, list | tuple):
        for item in save_obj:
            if isinstance(item, Parameter):
                yield item.name, item
            elif isinstance(item, Mapping) and {"name", "data"} <= item.keys():
                yield item["name"], item["data"]
            else:
                expected = "Parameters or {'name', 'data'} dicts"
                raise validator.make_error(TypeError, "save_obj", expected, item)
    else:
        raise validator.make_error(TypeError, "save_obj", "a Cell, a list or a dict", save_obj)


def save_checkpoint(
    save_obj: nn.Cell
    | Mapping[str, TensorData | str]
    | Sequence[Parameter | Mapping[str, TensorData | str]],
    ckpt_file_name: PathLike,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: Mapping[str, TensorData | str] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: NameFilter | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
) -> None:
    """Save a Cell, a list of Parameters or a dict. An existing file is replaced atomically.

    A Cell that contains an optimizer is saved with the random state and the position of `Model` in
    its dataset, so training resumes exactly.

    Args:
        integrated_save: A hint: a file always contains unsharded tensors.
        async_save: A hint: the file is complete when this returns.
        append_dict: Additional numbers, strings and Tensors to save.
        enc_key: Must be None. Encryption is unsupported, so `enc_mode` has no effect.
        choice_func: Returns whether to save the value of a name.
        crc_check: Append a checksum, which loading verifies.
        format: "ckpt" or "safetensors", unless the suffix names one; or "orbax" for a directory in
            which sharded tensors are saved shard by shard.
    """
    validator = ArgumentValidator("save_checkpoint")
    check_no_encryption(validator, "enc_key", enc_key)
    path, format = _resolve_path_and_format(validator, ckpt_file_name, format)
    if format != "orbax" and path.is_dir():
        raise validator.make_error(IsADirectoryError, "ckpt_file_name", "a file", str(path))
    selected = [
        (name, value)
        for name, value in _iter_named_values(save_obj, validator)
        if choice_func is None or choice_func(name)
    ]
    values: dict[str, Tensor | str] = {}
    for name, value in (*selected, *(append_dict or {}).items()):
        if not isinstance(name, str) or name in values:
            raise validator.make_error(ValueError, "name", "a unique string", name)
        values[name] = value if isinstance(value, str | Tensor) else Tensor(value)
    if not values:
        raise ValueError("For 'save_checkpoint', 'save_obj' and 'append_dict' select no values.")
    if format == "orbax":
        import_format(format).write_entries(path, values)
    else:
        import_format(format).write_entries(_add_suffix(path, format), values, crc_check)


def _normalize_prefixes(prefixes: str | Sequence[str] | None) -> tuple[str, ...]:
    return (prefixes,) if isinstance(prefixes, str) else tuple(prefixes or ())


def _read_entries(
    path: pathlib.Path, format: str, name_filter: NameFilter, net: nn.Cell | None
) -> Iterator[tuple[str, jax.Array | np.ndarray | str]]:
    if path.is_dir():
        current_values = {} if net is None else {p.name: p.array for p in net.get_parameters()}
        return import_format("orbax").read_entries(path, name_filter, current_values)
    if not path.is_file():
        raise ValueError("no such file")
    if not path.stat().st_size:
        raise ValueError("the file is empty")
    if format == "orbax":
        raise ValueError("an Orbax checkpoint must be a directory")
    return import_format(format).read_entries(path, name_filter)


def _make_parameter(name: str, array: jax.Array | np.ndarray) -> Parameter:
    """Wrap a newly read array. On a CPU the Parameter adopts its buffer without a copy."""
    if isinstance(array, np.ndarray):
        with state.exit_trace(), state.enable_x64():
            array = jax.device_put(array)
    return Parameter(boundary.to_array(array), name)


def _warn_if_crc_is_missing(path: pathlib.Path) -> None:
    if not import_format("ckpt").has_crc(path):
        log.warning(
            "The checkpoint %s has no CRC: it was saved without 'crc_check', or is truncated.", path
        )


def load_checkpoint(
    ckpt_file_name: PathLike,
    net: nn.Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Sequence[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Sequence[str] | None = None,
    choice_func: NameFilter | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Parameter | str]:
    """Read a checkpoint as a dict of Parameters and strings, and load it into `net` if given.

    Args:
        strict_load: As in `load_param_into_net`.
        filter_prefix: Omit the names that start with this prefix, or with any of a list.
        dec_key: Must be None. Encryption is unsupported, so `dec_mode` has no effect.
        specify_prefix: Read only the names that start with this prefix, or with any of a list.
        choice_func: Returns whether to read the value of a name.
        crc_check: Warn if a `.ckpt` has no checksum. A stored checksum is always verified.
        remove_redundancy: Must be False, as in `load_param_into_net`.
        format: Required only for a safetensors file without that suffix. A directory is Orbax's.

    Raises:
        CheckpointError: The file is missing or corrupt. `net` is unchanged.
    """
    validator = ArgumentValidator("load_checkpoint")
    check_no_encryption(validator, "dec_key", dec_key)
    validator.check_supported("remove_redundancy", remove_redundancy, False)
    path, format = _resolve_path_and_format(validator, ckpt_file_name, format)
    path = path if path.exists() else _add_suffix(path, format)

    def is_selected(name: str) -> bool:
        return (
            (specify_prefix is None or name.startswith(_normalize_prefixes(specify_prefix)))
            and not name.startswith(_normalize_prefixes(filter_prefix))
            and (choice_func is None or bool(choice_func(name)))
        )

    try:
        loaded: dict[str, Parameter | str] = {
            name: value if isinstance(value, str) else _make_parameter(name, value)
            for name, value in _read_entries(path, format, is_selected, net)
        }
        if not loaded:
            raise ValueError("no name passes 'specify_prefix', 'filter_prefix' and 'choice_func'")
    except ValueError as error:
        raise CheckpointError(f"Cannot load the checkpoint {path}: {error}.") from None
    if crc_check and format == "ckpt" and path.is_file():
        _warn_if_crc_is_missing(path)
    if net is not None:
        load_param_into_net(net, loaded, strict_load)
    return loaded
