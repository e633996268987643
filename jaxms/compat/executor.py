"""`_pynative_executor`, through which libraries synchronize and implement their own `grad`."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxms.compat import devices
from jaxms.core import state
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.transforms import autodiff, grad_mode
from jaxms.ops import GradOperation
from jaxms.typing import PyTree


class PyNativeExecutor:
    """`new_graph` and `end_graph` enclose a forward pass, which `grad` then differentiates.

    `grad` calls the function again from the state before that pass, so it draws the same random
    numbers, and discards its writes.
    """

    def __init__(self) -> None:
        self._open_frame: state.Frame | None = None
        self._saved_values: dict[state.Slot, Any] = {}
        self._keywords: tuple[str, ...] = ()
        self._argument_count = 0
        self._random_states: tuple[Any, Any] | None = None
        self._grad_flag = False

    sync = staticmethod(devices.synchronize)
    enable_grad = staticmethod(grad_mode.is_grad_enabled)
    set_enable_grad = staticmethod(grad_mode.set_grad_enabled)

    def set_grad_flag(self, flag: bool) -> None:
        self._grad_flag = flag

    def grad_flag(self) -> bool:
        return self._grad_flag

    def requires_grad(self) -> bool:
        return self.enable_grad() and (self._grad_flag or state.active_frame.get() is not None)

    def new_graph(self, obj: object, *args: object, **kwargs: object) -> None:
        self._close_frame()  # that of a forward pass that raised
        self._keywords, self._argument_count = tuple(kwargs), len(args) + len(kwargs)
        self._random_states = random.getstate(), np.random.get_state()
        self._open_frame = state.Frame(shares_call_records=True).__enter__()

    def end_graph(self, obj: object, output: object, *args: object, **kwargs: object) -> None:
        self._close_frame()

    def _close_frame(self) -> None:
        frame, self._open_frame = self._open_frame, None
        if frame is not None:
            frame.__exit__()
            self._saved_values = {slot: slot._read() for slot in frame.writes}
            state.commit_writes(frame.writes, frame.writes.values())

    def grad(
        self,
        obj: Callable[..., PyTree],
        grad: GradOperation,
        weights: autodiff.Weights,
        grad_position: autodiff.GradPosition,
        *args: PyTree,
    ) -> PyTree:
        """Return the gradients that `grad` selects.

        `args` are the values of the forward pass's arguments and keywords. In MindSpore 2.10,
        `has_aux` precedes them.
        """
        if self._random_states is None:
            raise RuntimeError("'grad' must follow 'new_graph' and 'end_graph'.")
        python_state, numpy_state = self._random_states
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        has_aux, args = (args[0], args[1:]) if len(args) > self._argument_count else (False, args)
        keywords, saved_values = self._keywords, self._saved_values
        self._random_states, self._saved_values, self._grad_flag = None, {}, False

        def call_forward(*values: PyTree) -> PyTree:
            count = len(values) - len(keywords)
            output = obj(*values[:count], **dict(zip(keywords, values[count:], strict=True)))
            return output[0] if has_aux else output

        if grad_position is None:
            compute_gradients = grad(call_forward, weights)  # type: ignore[arg-type]
        else:
            compute_gradients = autodiff.grad(call_forward, grad_position, weights)
        pure_function = functionalize(compute_gradients, saved_values)
        return pure_function(list(saved_values.values()), *args)[0]


_pynative_executor = PyNativeExecutor()
