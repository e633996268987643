"""Running a Subprogram: compiled as a whole, or step by step while that is cheaper."""

import collections
import logging
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax

from jaxms.core.runtime.allocator import is_cpu_backend
from jaxms.core.runtime.compilation import jit_with_donation
from jaxms.core.tape.placement import ShardingConstraints
from jaxms.core.tape.programs import Reference, Signature, Subprogram, get_subprogram
from jaxms.functional._cache_policy import CachePolicy
from jaxms.functional._fusion import fuse_operations
from jaxms.validation import are_indices_checked

# This many programs of one family are compiled when first seen. Later ones must recur first, so
# that a branch or a size that keeps changing does not cause a compilation on every step.
_FREE_COMPILATION_COUNT = 8
# On a CPU, those later programs are optimized once they have computed this many elements for each
# step, by when optimizing would have paid off. A count, unlike a clock, keeps runs reproducible.
_OPTIMIZATION_ELEMENT_COUNT = 2**25
_SCALAR_TYPES = (bool, int, float, complex)

_logger = logging.getLogger("jaxms")


class _Family:
    """The programs that use the same operations, with any shapes and in any order."""

    def __init__(self) -> None:
        self.compilation_count = 0
        self.cache_policy = CachePolicy()
        self.compiled_executors: weakref.WeakSet[Executor] = weakref.WeakSet()


_families: dict[Hashable, _Family] = collections.defaultdict(_Family)


class Executor:
    """Runs one Subprogram for fixed outputs.

    A Python number among the inputs is compiled in as a constant, until it is seen to change.

    Args:
        outputs: The results to return.
        donated: The inputs whose buffers the first outputs may reuse, in the same order.
        constraints: The shardings that the program gives to some of its inputs.
    """

    def __init__(
        self,
        program: Subprogram,
        outputs: tuple[Reference, ...],
        donated: tuple[int, ...],
        constraints: ShardingConstraints,
    ) -> None:
        self._constraints = constraints
        self._program, self._outputs, self.donated = program, outputs, donated
        self._family = _families[frozenset(s.family for s in program.leaf_signatures)]
        self._call_count = 0
        self._has_compiled = False
        # The call from which the program is optimized.
        self._optimization_call_count = 0
        self._constants: dict[int, str] | None = None
        self._compiled: Callable[..., list[jax.Array]] | None = None

    def should_compile(self) -> bool:
        """Decide how the next call runs. Call this once before each."""
        self._call_count += 1
        if self._compiled is not None:
            return True
        steps, signatures = self._program.steps, self._program.leaf_signatures
        if len(steps) == 1 and not (steps[0][0].is_composite or self.donated):
            return False  # the operation is compiled already
        # If many operations are new, running them one by one would compile each of them.
        new_count = sum(not signature.has_run for signature in signatures)
        is_new = 2 * new_count > len(signatures) or 4 * new_count > _count_steps(self._program)
        for signature in signatures:
            signature.has_run = True
        surplus = self._family.compilation_count - _FREE_COMPILATION_COUNT
        return is_new or surplus < 0 or self._call_count > 1 + surplus // 2

    def interpret(self, inputs: Sequence[Any]) -> list[jax.Array]:
        has_several_steps = len(self._program.steps) > 1
        token = are_indices_checked.set(True)
        try:
            return self._program.run(
                inputs, self._outputs, _run_step if has_several_steps else None
            )
        finally:
            are_indices_checked.reset(token)

    def prepare_call(self, inputs: Sequence[Any]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Return the compiled function and its arguments."""
        constants = self._constants
        if constants is None:
            constants = {i: repr(x) for i, x in enumerate(inputs) if type(x) in _SCALAR_TYPES}
        # Compared as text, which tells 0.0 from -0.0 and makes NaN equal to itself.
        unchanged = {i: text for i, text in constants.items() if repr(inputs[i]) == text}
        compiled = self._compiled
        is_due = self._call_count == self._optimization_call_count
        if compiled is None or len(unchanged) < len(constants) or is_due:
            self._constants = unchanged
            self._compiled = compiled = self._compile(inputs, unchanged.keys())
        donated, retained = [inputs[i] for i in self.donated], [inputs[i] for i in self._retained]
        return compiled, (donated, retained)

    def _register_compilation(self) -> None:
        family = self._family
        family.compilation_count += 1
        if family.cache_policy.record_miss((self._program.steps, self._outputs)):
            while family.compiled_executors:
                family.compiled_executors.pop()._compiled = None
        family.compiled_executors.add(self)

    def _compile(self, inputs: Sequence[Any], constant_indices: Any) -> Callable[..., Any]:
        program, outputs, input_count = self._program, self._outputs, len(inputs)
        constants = {i: inputs[i] for i in constant_indices}
        excluded = {*constants, *self.donated}
        self._retained = [i for i in range(input_count) if i not in excluded]
        indices, constraints = [*self.donated, *self._retained], self._constraints
        is_first, self._has_compiled = not self._has_compiled, True
        self._register_compilation()
        _logger.debug("Compiling a tape of %d steps.", len(program.steps))

        @fuse_operations
        def run_tape(donated: list[jax.Array], retained: list[jax.Array]) -> list[jax.Array]:
            values = constants | dict(zip(indices, [*donated, *retained], strict=True))
            for position, sharding in constraints:
                values[position] = jax.lax.with_sharding_constraint(values[position], sharding)
            return program.run([values[i] for i in range(input_count)], outputs)

        element_count = _count_elements(program)
        is_surplus = self._family.compilation_count > _FREE_COMPILATION_COUNT
        if is_first and is_surplus and is_cpu_backend():
            budget = _OPTIMIZATION_ELEMENT_COUNT * _count_steps(program)
            self._optimization_call_count = budget // max(element_count, 1)
        is_optimized = self._call_count >= self._optimization_call_count
        return jit_with_donation(run_tape, element_count, is_optimized)


def _count_steps(program: Subprogram) -> int:
    return sum(_count_steps(step[0].body) if step[0].body else 1 for step in program.steps)


def _count_elements(program: Subprogram) -> int:
    """The number of elements that the steps compute. A gradient about doubles its body's."""
    return sum(
        sum(aval.size for aval in signature.result_types)
        + (2 * _count_elements(signature.body) if signature.body else 0)
        for signature, *_ in program.steps
    )


def get_executor(
    program: Subprogram,
    outputs: tuple[Reference, ...],
    donated: tuple[int, ...] = (),
    constraints: ShardingConstraints = (),
) -> Executor:
    key = (outputs, donated, constraints)
    executor = program.cache.get(key)
    if executor is None:
        executor = program.cache[key] = Executor(program, *key)
    return executor


def _run_step(signature: Signature, operands: list[Any]) -> Sequence[Any]:
    """Within an interpreted program, a gradient that recurs is still compiled."""
    if not signature.is_composite:
        return signature.function(*operands)
    program = get_subprogram(((signature, *(~i for i in range(len(operands)))),))
    executor = get_executor(program, tuple(range(len(signature.result_types))))
    if not executor.should_compile():
        return executor.interpret(operands)
    function, arguments = executor.prepare_call(operands)
    return function(*arguments)
