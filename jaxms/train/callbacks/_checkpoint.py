"""Saving checkpoints during training."""

import dataclasses
import itertools
import pathlib
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxms import log, nn
from jaxms.core.variables.parameter import Parameter
from jaxms.parallel import config as parallel_config
from jaxms.parallel import ranks
from jaxms.train.amp import all_finite
from jaxms.train.callbacks._base import Callback, RunContext, _InternalCallbackParam
from jaxms.train.checkpoints._serialization import check_no_encryption, save_checkpoint
from jaxms.typing import PathLike, TensorData
from jaxms.validation import ArgumentValidator

# The counters that `append_info` may name, and their keys in the state of a run.
_COUNTER_KEYS = {"epoch_num": "cur_epoch_num", "step_num": "cur_step_num"}


@dataclasses.dataclass
class CheckpointConfig:
    """When ModelCheckpoint saves, and which files it keeps.

    Attributes:
        save_checkpoint_seconds: Used if `save_checkpoint_steps` is 0 or None.
        keep_checkpoint_per_n_minutes: Used if `keep_checkpoint_max` is 0 or None. If both are, only
            the last file is kept.
        saved_network: By default, the training step with its optimizer.
        append_info: "epoch_num", "step_num", and dicts of additional values to save.
        exception_save: Also save on an exception or Ctrl-C, with the suffix `_breakpoint`.
        remove_redundancy: Must be False: a file always contains all parameters.
    """

    save_checkpoint_steps: int | None = 1
    save_checkpoint_seconds: int | None = 0
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_per_n_minutes: int | None = 0
    integrated_save: bool = True
    async_save: bool | str = False
    saved_network: nn.Cell | None = None
    append_info: Sequence[str | Mapping[str, TensorData | str]] | None = None
    enc_key: bytes | None = None
    enc_mode: str = "AES-GCM"
    exception_save: bool = False
    crc_check: bool = False
    remove_redundancy: bool = False
    format: str = "ckpt"

    def __post_init__(self) -> None:
        validator = ArgumentValidator(self)
        for field in dataclasses.fields(self)[:4]:
            validator.check_int(field.name, getattr(self, field.name) or 0, 0)
        if not any(getattr(self, field.name) for field in dataclasses.fields(self)[:4]):
            expected = "positive unless 'save_checkpoint_seconds' is"
            raise validator.make_error(
                ValueError, "save_checkpoint_steps", expected, self.save_checkpoint_steps
            )
        if self.save_checkpoint_steps:
            self.save_checkpoint_seconds = None
        elif not self.save_checkpoint_seconds:
            log.warning(
                "For 'CheckpointConfig', 'save_checkpoint_steps' and 'save_checkpoint_seconds' are "
                "both 0, so no checkpoint will be saved."
            )
        if self.keep_checkpoint_max:
            self.keep_checkpoint_per_n_minutes = None
        elif not self.keep_checkpoint_per_n_minutes:
            self.keep_checkpoint_max = 1
        if self.saved_network is not None:
            validator.check_type("saved_network", self.saved_network, nn.Cell, "a Cell")
        check_no_encryption(validator, "enc_key", self.enc_key)
        validator.check_supported("remove_redundancy", self.remove_redundancy, False)
        validator.check_choice("format", self.format, ("ckpt", "safetensors"))
        self.append_dict: dict[str, Any] = {}
        for item in self.append_info or ():
            if isinstance(item, Mapping):
                self.append_dict.update(item)
            else:
                name = validator.check_choice("append_info", item, _COUNTER_KEYS)
                self.append_dict.setdefault(name, 0)

    def get_checkpoint_policy(self) -> dict[str, int | nn.Cell | None]:
        """Return the intervals, the retention limits and `saved_network`, by name."""
        names = [*(field.name for field in dataclasses.fields(self)[:4]), "saved_network"]
        return {name: getattr(self, name) for name in names}


def _find_non_finite_names(parameters: Sequence[Parameter]) -> list[str]:
    floats = [p for p in parameters if jnp.issubdtype(p.dtype.dtype, jnp.inexact)]
    if not floats or all_finite(floats):
        return []
    return [p.name for p in floats if not all_finite(p)]


class DivergenceCheck:
    """Prevents saving a network whose weights, statistics or optimizer state have diverged."""

    def __init__(self) -> None:
        self._exempt_names: set[str] | None = None

    def record_constants(self, net: nn.Cell) -> None:
        """Exempt the untrainable values that are not finite before training, such as masks."""
        self._exempt_names = set(_find_non_finite_names(net.untrainable_params()))

    def check_network(self, net: nn.Cell, step: int) -> None:
        if self._exempt_names is None:  # a custom loop that sent no `begin` event
            self.record_constants(net)
        parameters = [p for p in net.get_parameters() if p.name not in (self._exempt_names or ())]
        if names := _find_non_finite_names(parameters):
            raise FloatingPointError(
                f"{len(names)} weights or statistics, among them '{names[0]}', are not finite "
                f"after step {step}, so no checkpoint was saved."
            )


def make_directory(directory: PathLike | None) -> pathlib.Path:
    """Create `directory` if it is missing, and return its absolute path."""
    path = pathlib.Path(directory or ".").expanduser().resolve()
    path.mkdir(parents=True, exist_ok=True)
    return path


class _SavedFile(NamedTuple):
    timestamp: float
    path: pathlib.Path


class ModelCheckpoint(Callback):
    """Saves `prefix-epoch_step.ckpt`. If another callback used `prefix`, a number is appended.

    `prefix` and `directory` may be functions of the run's state. The result of a `prefix` function
    is the whole file name, without its suffix, and those files are never deleted.
    """

    def __init__(
        self,
        prefix: str | Callable[[_InternalCallbackParam], str] = "CKP",
        directory: PathLike | Callable[[_InternalCallbackParam], PathLike] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        self._prefix_func = prefix if callable(prefix) else None
        self._directory_func = directory if callable(directory) else None
        self._prefix = "" if callable(prefix) else self._check_prefix(prefix)
        self._directory = make_directory(None if callable(directory) else directory)
        self._config = ArgumentValidator(self).check_type(
            "config", config or CheckpointConfig(), CheckpointConfig, "a CheckpointConfig"
        )
        self._saved_files: list[_SavedFile] = []
        self._last_saved_step, self._last_saved_time = 0, time.time()
        self._run: _InternalCallbackParam | None = None
        self._divergence_check = DivergenceCheck()
        self._latest_ckpt_file_name = ""

    @property
    def latest_ckpt_file_name(self) -> str:
        return self._latest_ckpt_file_name

    def _check_prefix(self, prefix: object) -> str:
        if not isinstance(prefix, str) or "/" in prefix:
            expected = "a string without '/'"
            raise ArgumentValidator(self).make_error(ValueError, "prefix", expected, prefix)
        return prefix

    def _get_network(self, run: _InternalCallbackParam) -> nn.Cell:
        saved_network = self._config.saved_network
        return run.train_network if saved_network is None else saved_network

    def begin(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if run.get("mode") != "eval":
            self._last_saved_step = run.get("cur_step_num", 0)
            if "train_network" in run:
                self._divergence_check.record_constants(self._get_network(run))

    def step_end(self, run_context: RunContext) -> None:
        self._run = run = run_context.original_args()
        is_due = False
        if step_interval := self._config.save_checkpoint_steps:
            last_step = max(self._last_saved_step, run.get("resumed_step_count", 0))
            is_due = run.cur_step_num - last_step >= step_interval
        elif interval_seconds := self._config.save_checkpoint_seconds:
            is_due = time.time() - self._last_saved_time >= interval_seconds
            if parallel_config.active_config.is_partitioned:
                # The ranks read sharded weights together, so their clocks must not disagree.
                is_due = bool(ranks.gather_host_arrays(is_due).any())
        if is_due:
            self._save_checkpoint(run)

    def end(self, run_context: RunContext) -> None:
        run, config = run_context.original_args(), self._config
        is_enabled = config.save_checkpoint_steps or config.save_checkpoint_seconds
        if is_enabled and run.cur_step_num != self._last_saved_step:
            self._save_checkpoint(run)

    def __exit__(self, error_type: object = None, *exc_info: object) -> None:
        is_interrupted = error_type not in (None, FloatingPointError)
        if is_interrupted and self._config.exception_save and self._run:
            self._save_checkpoint(self._run, "_breakpoint")

    def _find_unused_prefix(self) -> str:
        names = [path.name for path in self._directory.iterdir()]
        numbered = (f"{self._prefix}_{number}" for number in itertools.count(1))
        return next(
            prefix
            for prefix in itertools.chain([self._prefix], numbered)
            if not any(re.match(re.escape(prefix) + r"-\d+_\d+", name) for name in names)
        )

    def _choose_path(self, run: _InternalCallbackParam, suffix: str) -> pathlib.Path:
        if self._directory_func is not None:
            self._directory = make_directory(self._directory_func(run))
        if self._prefix_func is not None:
            stem = self._check_prefix(self._prefix_func(run))
        else:
            self._prefix = self._prefix if self._saved_files else self._find_unused_prefix()
            step = (run.cur_step_num - 1) % run.batch_num + 1
            stem = f"{self._prefix}-{run.cur_epoch_num}_{step}"
        return self._directory / f"{stem}{suffix}.{self._config.format}"

    def _save_checkpoint(self, run: _InternalCallbackParam, suffix: str = "") -> None:
        if run.get("mode") == "eval":
            return
        config, net = self._config, self._get_network(run)
        self._divergence_check.check_network(net, run.cur_step_num)
        path = self._choose_path(run, suffix)
        counters = {name: run.get(key) for name, key in _COUNTER_KEYS.items()}
        append_dict = {
            name: value + counters[name] if name in counters else value
            for name, value in config.append_dict.items()
        }
        if config.append_dict.get("step_num"):  # It already counts the steps before a resume.
            append_dict["step_num"] -= run.get("resumed_step_count", 0)
        save_checkpoint(net, path, append_dict=append_dict, crc_check=config.crc_check)
        self._last_saved_step, self._last_saved_time = run.cur_step_num, time.time()
        self._latest_ckpt_file_name = str(path)
        if self._prefix_func is None:
            self._saved_files = [file for file in self._saved_files if file.path != path]
            self._saved_files.append(_SavedFile(self._last_saved_time, path))
            self._delete_expired_file()

    def _delete_expired_file(self) -> None:
        """Apply the retention policy to this callback's files, after a newer one is complete."""
        files = [file for file in self._saved_files if file.path.parent == self._directory]
        max_count = self._config.keep_checkpoint_max
        min_interval_seconds = 60 * (self._config.keep_checkpoint_per_n_minutes or 0)
        if max_count and len(files) > max_count:
            expired = files[0]
        elif len(files) > 2 and files[-2].timestamp - files[-3].timestamp < min_interval_seconds:
            expired = files[-2]
        else:
            return
        self._saved_files.remove(expired)
        expired.path.unlink(missing_ok=True)
