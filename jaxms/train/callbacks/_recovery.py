"""Callbacks that let an interrupted run continue."""

import json
import pathlib
import signal
from typing import Any

from jaxms import log, nn
from jaxms.parallel import processes, ranks
from jaxms.train.callbacks._base import Callback, RunContext
from jaxms.train.callbacks._checkpoint import DivergenceCheck, make_directory
from jaxms.train.checkpoints import load_checkpoint, save_checkpoint
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator


class BackupAndRestore(Callback):
    """Saves `backup.ckpt` every `save_freq` epochs, and loads it when training begins.

    With `delete_checkpoint`, the file is deleted when training ends without an error.
    """

    def __init__(
        self, backup_dir: PathLike, save_freq: str | int = "epoch", delete_checkpoint: bool = True
    ) -> None:
        validator = ArgumentValidator(self)
        self.save_freq = validator.check_int(
            "save_freq", 1 if save_freq == "epoch" else save_freq, 1
        )
        self.delete_checkpoint = validator.check_bool("delete_checkpoint", delete_checkpoint)
        self.backup_file = str(make_directory(backup_dir) / "backup.ckpt")
        self._divergence_check = DivergenceCheck()

    def on_train_begin(self, run_context: RunContext) -> None:
        network = run_context.original_args().train_network
        if pathlib.Path(self.backup_file).exists():
            load_checkpoint(self.backup_file, network)
        self._divergence_check.record_constants(network)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        if run.cur_epoch_num % self.save_freq == 0:
            self._divergence_check.check_network(run.train_network, run.cur_step_num)
            save_checkpoint(run.train_network, self.backup_file)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.delete_checkpoint:
            pathlib.Path(self.backup_file).unlink(missing_ok=True)


class OnRequestExit(Callback):
    """On the signal `sig`, stops after the current step and saves a checkpoint for the next run.

    Args:
        save_ckpt: Save `directory/rank_N/{file_name}_train.ckpt`, or `_eval.ckpt`, and load it.
        save_mindir: If set, a warning says that jaxms does not write MindIR.
        config_file: A JSON file. The content {"GracefulExit": 1} also requests the exit.
    """

    def __init__(
        self,
        save_ckpt: bool = True,
        save_mindir: bool = True,
        file_name: str = "Net",
        directory: PathLike | None = "./",
        config_file: PathLike | None = None,
        sig: int = signal.SIGTERM,
    ) -> None:
        validator = ArgumentValidator(self)
        self.save_ckpt = validator.check_bool("save_ckpt", save_ckpt)
        self.save_mindir = validator.check_bool("save_mindir", save_mindir)
        self.sig = validator.check_int("sig", sig)
        if sig == getattr(signal, "SIGKILL", None):
            raise validator.make_error(ValueError, "sig", "a signal that can be handled", sig)
        rank_directory = pathlib.Path(directory or ".", f"rank_{processes.get_process_index()}")
        self._train_path, self._eval_path = (
            rank_directory.expanduser().resolve() / f"{file_name}_{mode}.ckpt"
            for mode in ("train", "eval")
        )
        self.remote_config_file, self.exit = config_file, False
        self._is_training = False
        self._divergence_check = DivergenceCheck()

    def __enter__(self) -> "OnRequestExit":
        self._previous_handler: Any = signal.signal(self.sig, self._handle_signal)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._is_training = False
        signal.signal(self.sig, self._previous_handler)

    def _handle_signal(self, number: int, frame: object) -> None:
        self.exit = True

    def _is_requested_by_file(self) -> bool:
        try:
            content = json.loads(pathlib.Path(self.remote_config_file or "").read_bytes())
        except (OSError, ValueError):  # The file is missing, or is being written.
            return False
        return isinstance(content, dict) and content.get("GracefulExit") == 1

    def _stop_if_requested(self, run_context: RunContext) -> None:
        is_requested = self.exit or (bool(self.remote_config_file) and self._is_requested_by_file())
        # A signal may reach one rank only, and all must stop at the same step.
        if ranks.gather_from_training_ranks(is_requested).any():
            self.exit = True
            run_context.request_stop()

    def _load_first_checkpoint(self, network: nn.Cell, *paths: pathlib.Path) -> None:
        if self.save_ckpt and (path := next(filter(pathlib.Path.is_file, paths), None)):
            load_checkpoint(path, network)
        self._divergence_check.record_constants(network)

    def _save_if_stopped(self, network: nn.Cell, path: pathlib.Path, **counters: int) -> None:
        if self.exit and self.save_ckpt:
            self._divergence_check.check_network(network, counters.get("step_num", 0))
            save_checkpoint(network, path, append_dict=counters)
        if self.exit and self.save_mindir:
            log.warning("For 'OnRequestExit', 'save_mindir' is set, but jaxms writes no MindIR.")

    def on_train_begin(self, run_context: RunContext) -> None:
        self._is_training = True
        self._load_first_checkpoint(run_context.original_args().train_network, self._train_path)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self._stop_if_requested(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        run = run_context.original_args()
        counters = {"epoch_num": run.cur_epoch_num, "step_num": run.cur_step_num}
        self._save_if_stopped(
            run.train_network, self._train_path, **counters, batch_num=run.batch_num
        )

    def on_eval_begin(self, run_context: RunContext) -> None:
        if not self._is_training:  # In `fit`, the file is older than the weights.
            network = run_context.original_args().eval_network
            self._load_first_checkpoint(network, self._eval_path, self._train_path)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        if self.exit and not self._is_training:
            run_context.request_stop()

    def on_eval_end(self, run_context: RunContext) -> None:
        if not self._is_training:
            self._save_if_stopped(run_context.original_args().eval_network, self._eval_path)
