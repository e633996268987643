"""Converting a function that reads and writes slots into a pure function."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import jax

from jaxms.core import state
from jaxms.core.state import Frame, Slot
from jaxms.core.tape import to_jax

Output = TypeVar("Output")


class PureFunction(Generic[Output]):
    """The result of `functionalize`. It owns one frame, so call it once."""

    def __init__(
        self, function: Callable[..., Output], input_slots: Iterable[Slot], frame: Frame
    ) -> None:
        self._function, self._input_slots, self.frame = function, list(input_slots), frame

    def __call__(
        self, input_values: Sequence[jax.Array], /, *args: Any, **kwargs: Any
    ) -> tuple[Output, list[jax.Array]]:
        """Return the function's output, and the final value of each of `written_slots`."""
        with self.frame as frame:
            frame.override(dict(zip(self._input_slots, input_values, strict=True)))
            output = self._function(*args, **kwargs)
        if frame.trace == frame.outer_trace:
            return output, list(frame.writes.values())
        return output, list(map(to_jax, frame.writes.values()))

    @property
    def written_slots(self) -> list[Slot]:
        """The slots that the call wrote."""
        return list(self.frame.writes)

    def commit_writes(self, written_values: Sequence[jax.Array]) -> None:
        """Assign the values that the transform returned to `written_slots`."""
        state.commit_writes(self.frame.writes, written_values)


def functionalize(
    function: Callable[..., Output], input_slots: Iterable[Slot] = (), frame: Frame | None = None
) -> PureFunction[Output]:
    """Return a pure version of `function`, which returns its writes instead of applying them.

    Call this outside the JAX transform, run the result inside, and commit outside again:

        pure_function = functionalize(function, weights)
        output, written_values = jax.checkpoint(pure_function)([w.array for w in weights], x)
        pure_function.commit_writes(written_values)

    Args:
        function: Reads and writes any slots. A Tensor is read when its array is taken, so
            `function` should unwrap its outputs itself, as with `split_arrays`.
        input_slots: Slots that read as the pure function's first argument. Other slots keep
            their values from the enclosing scope.
        frame: The frame to run in. The default is a new `Frame()`.
    """
    return PureFunction(function, input_slots, frame or Frame())
