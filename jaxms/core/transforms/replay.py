"""A differentiated call as a function of its weights that repeats the tape, not the Python."""

from collections.abc import Sequence
from typing import Any

from jaxms.core import state
from jaxms.core.tape import Subprogram, Tape, to_jax
from jaxms.core.tensor import Tensor, boundary, wrap_array
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree


class _Replay:
    """Maps the program's other inputs to its outputs, and reads the weights from their slots."""

    def __init__(
        self, program: Subprogram, weight_positions: tuple[int, ...], outputs: tuple[int, ...]
    ) -> None:
        self._program, self._weight_positions, self._outputs = program, weight_positions, outputs

    def __call__(self, weights: Sequence[Parameter], others: Sequence[Any]) -> list[Tensor]:
        inputs = [to_jax(boundary.unwrap_if_tensor(value)) for value in others]
        for position, weight in zip(self._weight_positions, weights, strict=True):
            inputs[position] = weight.array
        with state.enable_x64(self._program.needs_x64):
            return list(map(wrap_array, self._program.run(inputs, self._outputs)))


def make_replay(
    tape: Tape,
    start: int,
    weights: Sequence[Parameter],
    aliases: Sequence[Any],
    outputs: PyTree,
    stream_values: Sequence[tuple[Any, Any]],
) -> tuple[_Replay, tuple[Any, ...]] | None:
    """Return a function and its arguments for the entries from `start` on.

    The function is the same object for every call of the same structure. There is none if the
    entries include a backward rule that is written in Python. Like a second call of the Python
    function, it starts from the second value of each pair in `stream_values`, not from the first.
    """
    weight_by_index = {alias.index: weight for alias, weight in zip(aliases, weights, strict=True)}
    floor = max(weight_by_index, default=-1) + 1
    program, inputs, references = tape.extract_subprogram(tape.entries[start:], floor)
    indices = [tape.resolve_alias(tape.get_index(output), floor) for output in outputs]
    if any(position >= start for position in tape.backward_rules):
        return None
    positions = tuple(position for position, index in enumerate(inputs) if index in weight_by_index)
    roles = positions, tuple(references[index] for index in indices if index in references)
    replay = program.cache.setdefault(("replay", *roles), _Replay(program, *roles))
    replaced = dict.fromkeys(weight_by_index) | {tape.get_index(x): y for x, y in stream_values}
    values = [replaced[i] if i in replaced else tape.get_value(i) for i in inputs]
    others = [wrap_array(value) if hasattr(value, "aval") else value for value in values]
    return replay, ([weight_by_index[inputs[position]] for position in positions], others)
