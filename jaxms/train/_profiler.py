"""MindSpore's Profiler, on JAX's."""

import pathlib
from collections.abc import Sequence
from typing import Self

import jax

from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator


class Profiler:
    """Records a trace for TensorBoard or Perfetto in `output_path`/profiler.

    The other keyword arguments are hints for MindSpore's own profiler.
    """

    def __init__(
        self, output_path: PathLike = "./data", start_profile: bool = True, **hints: object
    ) -> None:
        self._trace_directory = pathlib.Path(output_path, "profiler")
        self._is_running = False
        if start_profile:
            self.start()

    def start(self) -> None:
        """Start the trace, unless it is running."""
        if not self._is_running:
            jax.profiler.start_trace(self._trace_directory, create_perfetto_trace=True)
        self._is_running = True

    def stop(self) -> None:
        """Stop the trace and write it."""
        if self._is_running:
            jax.profiler.stop_trace()
        self._is_running = False

    def analyse(
        self,
        offline_path: str | None = None,
        pretty: bool = False,
        step_list: Sequence[int] | None = None,
        mode: str = "sync",
    ) -> None:
        """Stop the trace and write it. `pretty` and `mode` are hints; the others must be None."""
        validator = ArgumentValidator(self)
        validator.check_supported("offline_path", offline_path, None)
        validator.check_supported("step_list", step_list, None)
        self.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()
