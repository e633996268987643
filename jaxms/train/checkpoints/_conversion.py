"""Loading in the background, and converting files between the formats."""

import concurrent.futures
import pathlib
import re
from collections.abc import Mapping, Sequence

from jaxms import nn
from jaxms.core.variables.parameter import Parameter
from jaxms.formats.arrays import NameFilter
from jaxms.formats.errors import CheckpointError
from jaxms.train.checkpoints._serialization import import_format, load_checkpoint
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator


def async_ckpt_thread_status() -> bool:
    """Return False: a checkpoint is complete when `save_checkpoint` returns."""
    return False


def load_checkpoint_async(
    ckpt_file_name: PathLike,
    net: nn.Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Sequence[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Sequence[str] | None = None,
    choice_func: NameFilter | None = None,
) -> concurrent.futures.Future[dict[str, Parameter | str]]:
    """Run `load_checkpoint` in a thread. Do not use `net` before `result()` has returned."""
    options = (strict_load, filter_prefix, dec_key, dec_mode, specify_prefix, choice_func)
    executor = concurrent.futures.ThreadPoolExecutor(1)
    future = executor.submit(load_checkpoint, ckpt_file_name, net, *options)
    executor.shutdown(wait=False)
    return future


def _convert_files(
    source_format: str,
    target_format: str,
    file_path: PathLike,
    save_path: PathLike | None,
    name_map: Mapping[str, str] | None,
    file_name_regex: str | None,
) -> None:
    validator = ArgumentValidator(f"{source_format}_to_{target_format}")
    root = pathlib.Path(file_path).expanduser()
    paths = [
        path
        for path in (sorted(root.iterdir()) if root.is_dir() else [root])
        if path.suffix == f".{source_format}" and path.is_file()
        if re.search(file_name_regex or "", path.stem)
    ]
    if not paths:
        expected = f"a .{source_format} file that matches 'file_name_regex', or its directory"
        raise validator.make_error(ValueError, "file_path", expected, str(root))
    directory = paths[0].parent if save_path is None else pathlib.Path(save_path).expanduser()
    if directory.is_file():
        raise validator.make_error(ValueError, "save_path", "a directory", str(directory))
    for path in paths:
        try:
            entries = list(import_format(source_format).read_entries(path))
        except ValueError as error:
            raise CheckpointError(f"Cannot load the checkpoint {path}: {error}.") from None
        values = {(name_map or {}).get(name, name): value for name, value in entries}
        if len(values) < len(entries):
            raise validator.make_error(ValueError, "name_map", "one-to-one", name_map)
        import_format(target_format).write_entries(
            directory / f"{path.stem}.{target_format}", values
        )


def ckpt_to_safetensors(
    file_path: PathLike,
    save_path: PathLike | None = None,
    name_map: Mapping[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Convert a `.ckpt`, or those in a directory whose names match. `processes_num` is a hint.

    The new files are written beside the old ones, or in the directory `save_path`.
    """
    _convert_files("ckpt", "safetensors", file_path, save_path, name_map, file_name_regex)


def safetensors_to_ckpt(
    file_path: PathLike,
    save_path: PathLike | None = None,
    name_map: Mapping[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """The inverse of `ckpt_to_safetensors`."""
    _convert_files("safetensors", "ckpt", file_path, save_path, name_map, file_name_regex)
