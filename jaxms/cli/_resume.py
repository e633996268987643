"""The checkpoint of `jaxms train`. The weights have the names that they have in the Cell."""

import pathlib
from typing import Any, TypeAlias

import jax

from jaxms.train import CheckpointError, load_checkpoint, save_checkpoint
from jaxms.typing import PyTree

TrainState: TypeAlias = tuple[PyTree, PyTree]
"""(weights, optimizer state)."""


def _list_keys(train_state: TrainState) -> list[str]:
    return [
        prefix + jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")
        for prefix, tree in zip(("", "optimizer."), train_state, strict=True)
        for path, _ in jax.tree.leaves_with_path(tree)
    ]


def add_checkpoint_suffix(path: pathlib.Path) -> pathlib.Path:
    return path if path.suffix in (".ckpt", ".safetensors") else path.with_name(path.name + ".ckpt")


def save_train_state(
    path: pathlib.Path, train_state: TrainState, run_description: str, step_count: int
) -> None:
    values = dict(zip(_list_keys(train_state), jax.tree.leaves(train_state), strict=True))
    metadata: dict[str, Any] = {"run": run_description, "step_num": step_count}
    save_checkpoint(values, path, append_dict=metadata, crc_check=True)


def load_train_state(
    path: pathlib.Path, template: TrainState, run_description: str
) -> tuple[TrainState, int]:
    """Return the saved state in the structure of `template`, and the number of completed steps."""
    stored: dict[str, Any] = load_checkpoint(path)
    keys = _list_keys(template)
    leaves, structure = jax.tree.flatten(template)
    shapes = [getattr(stored.get(key), "shape", None) for key in keys]
    if stored.get("run") != run_description or shapes != [leaf.shape for leaf in leaves]:
        origin = stored.get("run", "a program other than `jaxms train`")
        raise CheckpointError(
            f"{path} is from {origin}, and cannot be resumed as {run_description}"
        )
    arrays = [stored[key].asnumpy() for key in keys]
    return jax.tree.unflatten(structure, arrays), int(stored["step_num"])
