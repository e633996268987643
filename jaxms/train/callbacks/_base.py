"""The Callback base class, and the run state that its methods receive."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from jaxms.core.state import trees
from jaxms.typing import PyTree


class _InternalCallbackParam(dict[str, Any]):
    """The state of a run, by key or by attribute: `cur_epoch_num`, `net_outputs` and so on."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None

    def __setattr__(self, key: str, value: object) -> None:
        self[key] = value


class RunContext:
    """Gives a callback the state of the run, and lets it stop the run."""

    def __init__(self, original_args: _InternalCallbackParam) -> None:
        self._original_args, self._stop_requested = original_args, False

    def original_args(self) -> _InternalCallbackParam:
        return self._original_args

    def request_stop(self) -> None:
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        return self._stop_requested


def get_mean_loss(outputs: PyTree) -> float:
    """Return the mean of a step's first output."""
    return float(np.mean(np.asarray(trees.flatten(outputs)[0][0]), dtype=np.float64))


def _make_forwarding_method(name: str) -> Callable[["Callback", RunContext], None]:
    return lambda self, run_context: getattr(self, name)(run_context)


class Callback:
    """The base class. Each `on_train_` and `on_eval_` method calls the one without that prefix."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        pass

    def begin(self, run_context: RunContext) -> None:
        """Called before the run."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch."""

    def step_begin(self, run_context: RunContext) -> None:
        """Called before each step or, with `dataset_sink_mode`, each epoch's steps."""

    def step_end(self, run_context: RunContext) -> None:
        """Called after each step or, with `dataset_sink_mode`, each epoch's steps."""

    def epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch."""

    def end(self, run_context: RunContext) -> None:
        """Called after the run, unless it raised."""

    on_train_begin = on_eval_begin = _make_forwarding_method("begin")
    on_train_epoch_begin = on_eval_epoch_begin = _make_forwarding_method("epoch_begin")
    on_train_step_begin = on_eval_step_begin = _make_forwarding_method("step_begin")
    on_train_step_end = on_eval_step_end = _make_forwarding_method("step_end")
    on_train_epoch_end = on_eval_epoch_end = _make_forwarding_method("epoch_end")
    on_train_end = on_eval_end = _make_forwarding_method("end")


EventHandler: TypeAlias = Callable[[RunContext], object]


class LambdaCallback(Callback):
    """A callback from functions, as in `LambdaCallback(on_train_epoch_end=function)`."""

    def __init__(
        self,
        on_train_epoch_begin: EventHandler | None = None,
        on_train_epoch_end: EventHandler | None = None,
        on_train_step_begin: EventHandler | None = None,
        on_train_step_end: EventHandler | None = None,
        on_train_begin: EventHandler | None = None,
        on_train_end: EventHandler | None = None,
        on_eval_epoch_begin: EventHandler | None = None,
        on_eval_epoch_end: EventHandler | None = None,
        on_eval_step_begin: EventHandler | None = None,
        on_eval_step_end: EventHandler | None = None,
        on_eval_begin: EventHandler | None = None,
        on_eval_end: EventHandler | None = None,
    ) -> None:
        for event, handler in dict(locals()).items():
            if event.startswith("on_") and handler is not None:
                setattr(self, event, handler)
