"""Orbax checkpoints: a directory to which each device's shard is written without a gather.

Each save writes a new subdirectory `state_N`, names it in a manifest, and then deletes the one that
the manifest named before. Nothing else in the directory is modified.
"""

import contextlib
import itertools
import pathlib
import re
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxms.core import state
from jaxms.core.tensor import Tensor
from jaxms.formats.arrays import NameFilter
from jaxms.formats.files import replace_atomically
from jaxms.parallel import processes, ranks

_MANIFEST_NAME, _ITEM_NAME = "jaxms_checkpoint.txt", "default"
_STEP_PATTERN = re.compile(r"state_([0-9]+)")


def _read_manifest(path: pathlib.Path) -> pathlib.Path | None:
    """Return the step directory that the last save wrote, or None if there is no manifest."""
    manifest_path = path / _MANIFEST_NAME
    if not manifest_path.is_file():
        return None
    name = manifest_path.read_text("utf-8", "replace").strip()
    if not _STEP_PATTERN.fullmatch(name):
        raise ValueError(f"{manifest_path} must contain a name such as 'state_1'")
    return path / name


def _find_step_directory(path: pathlib.Path) -> pathlib.Path:
    """Return the step to read. Version 0.1.0 wrote no manifest, so there it is the last one."""
    if (directory := _read_manifest(path)) is not None:
        return directory
    directories = {
        int(match[1]): child
        for child in path.iterdir()
        if (match := _STEP_PATTERN.fullmatch(child.name))
        and (child / _ITEM_NAME / "_METADATA").is_file()
    }
    if not directories:
        raise ValueError("the directory contains no finalized Orbax step")
    return directories[max(directories)]


def _is_sharded(value: object) -> bool:
    return isinstance(value, jax.Array) and not value.is_fully_replicated


def _to_stored_value(value: Tensor | str) -> jax.Array | np.ndarray | str:
    if isinstance(value, str):
        return value
    return value.array if _is_sharded(value.array) else np.asarray(value.array)


def write_entries(path: pathlib.Path, values: Mapping[str, Tensor | str]) -> None:
    """Write Tensors and strings. Orbax's storage always has checksums."""
    tree = {name: _to_stored_value(value) for name, value in values.items()}
    path = path.resolve()
    step = next(n for n in itertools.count(1) if not (path / f"state_{n}").exists())
    name = f"state_{ranks.broadcast_from_rank_zero([step])[0]}"
    previous_directory = _read_manifest(path)
    with state.enable_x64(), ocp.PyTreeCheckpointer() as checkpointer:
        checkpointer.save(path / name / _ITEM_NAME, args=ocp.args.PyTreeSave(tree))
    if processes.get_process_index() == 0:
        with replace_atomically(path / _MANIFEST_NAME) as temporary_path:
            temporary_path.write_text(f"{name}\n", "utf-8")
        if previous_directory is not None and previous_directory.name != name:
            _delete_step(previous_directory)
    ranks.gather_host_arrays(step)  # No rank may read before the manifest is written.


def _delete_step(directory: pathlib.Path) -> None:
    """Delete the saved item, and `directory` too unless the user has added files to it."""
    shutil.rmtree(directory / _ITEM_NAME, ignore_errors=True)
    with contextlib.suppress(OSError):
        directory.rmdir()


def read_entries(
    path: pathlib.Path, name_filter: NameFilter, current_values: Mapping[str, jax.Array]
) -> Iterator[tuple[str, jax.Array | np.ndarray | str]]:
    """Return (name, value) pairs. An array gets the sharding that it has in `current_values`."""

    def get_restore_args(name: str, metadata: Any) -> ocp.RestoreArgs:
        if _is_sharded(current_values.get(name)) and metadata.shape == current_values[name].shape:
            return ocp.ArrayRestoreArgs(sharding=current_values[name].sharding)
        return ocp.RestoreArgs(restore_type=np.ndarray if hasattr(metadata, "shape") else None)

    item_path = _find_step_directory(path.resolve()) / _ITEM_NAME
    with state.enable_x64(), ocp.PyTreeCheckpointer() as checkpointer:
        try:
            tree = checkpointer.metadata(item_path).item_metadata.tree
            restore_args = {name: get_restore_args(name, item) for name, item in tree.items()}
            arguments = ocp.args.PyTreeRestore(restore_args=restore_args)
            values = checkpointer.restore(item_path, args=arguments)
        except Exception as error:  # Orbax also raises the base class
            raise ValueError(str(error)) from error
    return ((name, value) for name, value in values.items() if name_filter(name))
