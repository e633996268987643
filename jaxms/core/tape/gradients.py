"""Reverse-mode differentiation of the entries that a function appended to the tape.

The entries are split into segments at each host read and around each Python backward rule. The
gradient of a segment is one entry, which repeats the segment under `jax.vjp`. If the last segment
is still pending, that entry replaces it, so a function without cuts runs its forward pass once.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core.tape.calls import record_function
from jaxms.core.tape.programs import Reference, Signature, Subprogram
from jaxms.core.tape.recording import Tape
from jaxms.core.tape.values import to_jax
from jaxms.functional._fusion import fuse_operations
from jaxms.typing import PyTree

# The entries between a forward pass and its gradient prepare the cotangent, and are few.
_MAX_GAP_ENTRY_COUNT = 32


def _is_inexact(value_type: Any) -> bool:
    return hasattr(value_type, "dtype") and jnp.issubdtype(value_type.dtype, jnp.inexact)


def broadcast_cotangent(aval: Any, cotangent: Any) -> jax.Array:
    """A cotangent of one element stands for that value everywhere."""
    cotangent = jnp.asarray(cotangent, aval.dtype)
    return jnp.broadcast_to(cotangent.reshape(()) if cotangent.size == 1 else cotangent, aval.shape)


def _add_cotangents(aval: Any, *cotangents: Any) -> jax.Array:
    terms = [broadcast_cotangent(aval, cotangent) for cotangent in cotangents or (0,)]
    return sum(terms[1:], terms[0])


def _sum_cotangents(tape: Tape, aval: Any, cotangents: Sequence[Any]) -> Any:
    if len(cotangents) == 1 and getattr(cotangents[0], "aval", None) is aval:
        return cotangents[0]
    function = functools.partial(_add_cotangents, aval)
    needs_x64 = any(getattr(x, "dtype", np.dtype(bool)).itemsize > 4 for x in (aval, *cotangents))
    return record_function(tape, _add_cotangents, aval, cotangents, needs_x64, lambda: function)


@dataclasses.dataclass
class _Segment:
    """Consecutive entries. All values are given by their indices on the tape.

    Attributes:
        start: The position of the first entry.
        sources: The inputs that depend on a differentiated value.
        results: The results that a later segment or the caller uses, in order.
        rule: The segment's gradient in Python, from cotangents of `results` to those of `inputs`.
        values: The inputs themselves, if the gradient is taken after the epoch may have ended.
    """

    start: int
    stop: int
    program: Subprogram
    inputs: list[int]
    references: dict[int, Reference]
    sources: list[int]
    results: list[int]
    rule: Callable[..., Sequence[Any]] | None
    values: list[Any] | None = None


class TapeGradient:
    """The map from cotangents of `outputs` to those of `primals`. Create it with the lock held.

    Args:
        start: The position of the function's first entry.
        primals: The aliases that the function received for its differentiated values.
    """

    def __init__(
        self, tape: Tape, start: int, primals: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        self._tape, self._types = tape, tape.types
        self._primals = [primal.index for primal in primals]
        floor = max(self._primals, default=-1) + 1
        self._outputs = [tape.resolve_alias(tape.get_index(y), floor) for y in outputs]
        stop = len(tape.entries)
        bounds = sorted({start, stop, *(cut for cut in tape.cuts if start < cut < stop)})
        self._segments: list[_Segment] = []
        dependent = set(self._primals)
        for first, last in itertools.pairwise(bounds):
            entries, rule = tape.entries[first:last], tape.backward_rules.get(first)
            program, inputs, references = tape.extract_subprogram(entries, floor)
            sources = [index for index in inputs if index in dependent]
            if not sources:
                continue
            if rule is not None:
                inputs = [tape.resolve_alias(index, floor) for index in entries[0].operands]
            results = list(entries[0].results) if rule else []
            self._segments.append(
                _Segment(first, last, program, inputs, references, sources, results, rule)
            )
            if last < stop:
                produced = (index for entry in entries for index in entry.results)
                dependent.update(index for index in produced if _is_inexact(tape.types[index]))
        used = set(self._outputs)
        for segment in reversed(self._segments):
            if segment.rule is None:
                segment.results = sorted(i for i in used if segment.references.get(i, -1) >= 0)
            used.update(segment.sources)

    def retain_inputs(self) -> None:
        """Keep what `compute_gradients` needs, so that it may be called at any later time."""
        for segment in self._segments:
            segment.values = list(map(self._tape.get_value, segment.inputs))

    def compute_gradients(self, output_cotangents: Sequence[Any]) -> list[Any]:
        """Return the cotangent of each primal. Each output's may be a Python number."""
        cotangents: dict[int, list[Any]] = {}
        for index, cotangent in zip(self._outputs, output_cotangents, strict=True):
            cotangents.setdefault(index, []).append(cotangent)
        with self._tape.keep_deferring():
            self._propagate(cotangents)
        return [self._pop_total(cotangents, index) for index in self._primals]

    def _propagate(self, cotangents: dict[int, list[Any]]) -> None:
        for segment in reversed(self._segments):
            if not any(index in cotangents for index in segment.results):
                continue
            if segment.rule is None:
                pairs = zip(
                    segment.sources, self._record_gradient(segment, cotangents), strict=True
                )
            else:
                gradients = segment.rule([self._pop_total(cotangents, i) for i in segment.results])
                pairs = zip(segment.inputs, gradients, strict=False)
            for index, gradient in pairs:
                if gradient is not None:
                    cotangents.setdefault(index, []).append(gradient)

    def _pop_total(self, cotangents: dict[int, list[Any]], index: int) -> Any:
        return _sum_cotangents(self._tape, self._types[index], cotangents.pop(index, ()))

    def _record_gradient(self, segment: _Segment, cotangents: dict[int, list[Any]]) -> list[Any]:
        tape, references = self._tape, segment.references
        seeds = [(i, seed) for i in segment.results for seed in cotangents.pop(i, ())]
        with tape.lock:
            absorbed: dict[int, Reference] = {}
            seed_indices = [tape.get_index(seed) for _, seed in seeds]
            if segment.values is not None:
                inputs = list(map(tape.get_index, segment.values))
            else:
                inputs = list(segment.inputs)
                if tape.flushed_count <= segment.start and segment.stop == len(tape.entries):
                    live = tape.find_live_results(tape.entries[segment.start :])
                    absorbed = {value.index: references[value.index] for value in live}
                    del tape.entries[segment.start :]
                    absorbed |= _remove_earlier_pass(tape, segment, seed_indices)
            roles = (
                tuple([~references[index] for index in segment.sources]),
                tuple([references[index] for index, _ in seeds]),
                tuple(absorbed.values()),
            )
            signature = segment.program.cache.get(roles)
            if signature is None:
                types = [self._types[index] for index in (*absorbed, *segment.sources)]
                signature = _make_gradient_signature(segment.program, *roles, types)
                segment.program.cache[roles] = signature
            return tape.append(signature, inputs + seed_indices, list(absorbed))


def _remove_earlier_pass(tape: Tape, segment: _Segment, seeds: list[int]) -> dict[int, Reference]:
    """Remove pending entries that compute the same as `segment`, and return their live results.

    MindSpore programs call a network, and then take its gradient. XLA would merge the two forward
    passes, except for their loops and custom calls.
    """
    entries, steps = tape.entries, segment.program.steps
    if tape.is_gradient_nested():
        return {}
    last_start = len(entries) - len(steps)
    first_start = max([tape.flushed_count, last_start - _MAX_GAP_ENTRY_COUNT, *tape.cuts[-1:]])
    for start in range(last_start, first_start - 1, -1):
        stop = start + len(steps)
        if (
            entries[start].signature is not steps[0][0]
            or entries[stop - 1].signature is not steps[-1][0]
        ):
            continue
        program, inputs, references = tape.extract_subprogram(entries[start:stop])
        later_operands = (index for entry in entries[stop:] for index in entry.operands)
        is_used = any(
            references.get(tape.resolve_alias(index, 0), -1) >= 0
            for index in (*later_operands, *seeds)
        )
        if (
            program is segment.program
            and not is_used
            and all(map(tape.is_same_value, inputs, segment.inputs))
        ):
            live = tape.find_live_results(entries[start:stop])
            del entries[start:stop]
            return {value.index: references[value.index] for value in live}
    return {}


def _make_gradient_signature(
    program: Subprogram,
    sources: tuple[int, ...],
    seeded: tuple[Reference, ...],
    returned: tuple[Reference, ...],
    result_types: list[Any],
) -> Signature:
    """The entry takes the inputs and the cotangents, and gives `returned` and the gradients."""

    def compute_gradients(*operands: Any) -> list[jax.Array]:
        inputs, seeds = list(operands[: -len(seeded)]), operands[-len(seeded) :]

        @fuse_operations
        def run_forward(primals: list[jax.Array]) -> tuple[list[jax.Array], list[jax.Array]]:
            for position, primal in zip(sources, primals, strict=True):
                inputs[position] = primal
            results = program.run(inputs, (*seeded, *returned))
            return results[: len(seeded)], results[len(seeded) :]

        outputs, pullback, results = jax.vjp(
            run_forward, [inputs[i] for i in sources], has_aux=True
        )
        cotangents = list(map(broadcast_cotangent, map(jax.typeof, outputs), seeds))
        return [*results, *pullback(cotangents)[0]]

    return Signature(compute_gradients, result_types, "gradient", program.needs_x64, program)


def absorb_into_checkpoint(tape: Tape, start: int) -> None:
    """Replace the entries from `start` on by one whose gradient computes them again."""
    with tape.lock:
        entries = tape.entries[start:]
        if not entries or max([tape.flushed_count, *tape.cuts[-1:]]) > start:
            return  # a segment before a cut is recomputed in any case
        # No alias is resolved here, because an enclosing gradient tells them apart.
        program, inputs, references = tape.extract_subprogram(entries, len(tape.types))
        live = [value.index for value in tape.find_live_results(entries)]
        outputs = tuple([references[index] for index in live])

        def run_checkpointed(*operands: Any) -> list[jax.Array]:
            return jax.checkpoint(fuse_operations(lambda: program.run(operands, outputs)))()

        types = [tape.types[index] for index in live]
        signature = program.cache.setdefault(
            outputs, Signature(run_checkpointed, types, "checkpoint", program.needs_x64, program)
        )
        del tape.entries[start:]
        tape.append(signature, inputs, live)


def _select_outputs(input_count: int, *operands: jax.Array) -> tuple[jax.Array, ...]:
    return operands[input_count:]


def attach_backward_rule(
    tape: Tape, rule: Callable[[list[Any]], Sequence[Any]], inputs: list[Any], outputs: list[Any]
) -> Sequence[Any]:
    """Return `outputs`. A gradient calls `rule` to map their cotangents to those of `inputs`."""
    function = functools.partial(_select_outputs, len(inputs))
    operands = [*inputs, *outputs]
    with tape.lock:
        tape.add_cut()
        tape.backward_rules[len(tape.entries)] = rule
        needs_x64 = any(x.dtype.itemsize > 4 for x in operands)
        results = record_function(
            tape, _select_outputs, len(inputs), operands, needs_x64, lambda: function
        )
        tape.add_cut()
    return results


def run_immediately(
    tape: Tape, function: Callable[..., PyTree], operands: list[Any], needs_x64: bool
) -> PyTree:
    """Call `function` now instead of recording it. Its gradient runs outside the tape too."""

    def call_on_arrays(function: Callable[..., PyTree], values: Sequence[Any]) -> PyTree:
        with jax.core.eval_context(), jax.enable_x64(needs_x64):
            return function(*map(to_jax, values))

    if not tape.is_differentiating():
        return call_on_arrays(function, operands)
    result, pullback = call_on_arrays(functools.partial(jax.vjp, function), operands)
    outputs, structure = jax.tree.flatten(result)

    def pull_back(*cotangents: jax.Array) -> list[jax.Array | None]:
        gradients = pullback(jax.tree.unflatten(structure, cotangents))
        return [x if _is_inexact(x) else None for x in gradients]

    rule = functools.partial(call_on_arrays, pull_back)
    return jax.tree.unflatten(structure, attach_backward_rule(tape, rule, operands, outputs))
