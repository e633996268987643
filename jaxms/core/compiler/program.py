"""Program: a traced function, compiled as a pure function of the slots that it uses."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax

from jaxms.core import state
from jaxms.core.compiler.tracing import FlatCall, TracedFunction
from jaxms.core.runtime.allocator import wait_for_cpu_arguments
from jaxms.core.runtime.compilation import copy_array, jit_with_donation
from jaxms.core.runtime.compilation_cache import enable_compilation_cache
from jaxms.core.state import Slot, range_checks
from jaxms.core.tape import Deferred, Signature, get_tape, record_call, to_jax
from jaxms.core.tensor import sharing
from jaxms.core.variables.flax_variables import FlaxParameter
from jaxms.parallel import ranks
from jaxms.parallel.executables import Executable, StoredSharding
from jaxms.parallel.plans import Plan
from jaxms.typing import PyTree

Arrays = list[jax.Array]


def make_program(call: FlatCall, plan: Plan | None, is_deferred: bool = False) -> "Program":
    """Trace and compile `call`. If it reaches a collective, trace it again with a rank axis.

    If `is_deferred`, a program without collectives becomes an entry of the tape, which shards it.
    """
    enable_compilation_cache()
    name = getattr(call.function, "__name__", "program")
    try:
        traced = TracedFunction(
            call, dataclasses.replace(plan, devices_per_process=1) if plan and is_deferred else plan
        )
    except ranks.RankAxisRequired:
        assert plan is not None
        plan = dataclasses.replace(plan, is_per_rank=True)
    else:
        return Program(traced, name)
    return Program(TracedFunction(call, plan), name)


class Program:
    """A compiled function that reads its slots, and commits its writes, on each call.

    Attributes:
        guards: The conditions under which the program is valid.
        has_drawn: Tracing drew from a Python or NumPy generator, so it is valid for one call.
        is_reusable: False if the function closed over a tracer of an enclosing gradient.
        slots: The slots that it reads, the donated ones first.
        executable: The ahead-of-time compilation, if the program runs on a mesh.
    """

    def __init__(self, traced: TracedFunction, name: str) -> None:
        frame, jaxpr = traced.frame, traced.closed_jaxpr.jaxpr
        self.guards, self._needs_x64 = frame.guards, frame.needs_x64
        self.has_drawn = traced.has_drawn
        self._written_slots = list(frame.writes)
        self._mutated_leaf_indices = traced.mutated_leaf_indices
        self._output_template = traced.output_template

        # The placeholders among the constants become arguments.
        constants, constant_indices = list(traced.closed_jaxpr.consts), dict[Slot, int]()
        for index, slot in enumerate(map(frame.get_source_slot, traced.closed_jaxpr.consts)):
            if slot is not None:
                constants[index], constant_indices[slot] = None, index
        self.is_reusable = not any(isinstance(value, jax.core.Tracer) for value in constants)
        retyped_slots = {
            slot
            for slot, value in frame.writes.items()
            if not state.has_same_type(frame.read_outer_value(slot), value)
        }
        self._can_donate = self.is_reusable and not retyped_slots
        # In the order of the results, because JAX gives each the first free buffer of its shape.
        self._donated_slots = [
            slot
            for slot in self._written_slots
            if slot in constant_indices and not isinstance(slot, FlaxParameter)
        ]
        donated_slots = set(self._donated_slots)
        self._retained_slots = [slot for slot in constant_indices if slot not in donated_slots]
        self.slots = [*self._donated_slots, *self._retained_slots]
        argument_indices = [constant_indices[slot] for slot in self.slots]

        def evaluate_jaxpr(donated: Arrays, retained: Arrays, inputs: Arrays) -> Arrays:
            values = list(constants)
            for index, value in zip(argument_indices, (*donated, *retained), strict=True):
                values[index] = value
            return jax.core.eval_jaxpr(jaxpr, values, *inputs)

        evaluate_jaxpr.__name__ = evaluate_jaxpr.__qualname__ = name
        self.executable: Executable | None = None
        self._run_without_donation: Callable[..., Arrays]
        self._run_with_donation: Callable[..., Arrays]
        if traced.plan:
            self.executable = self._compile_for_mesh(evaluate_jaxpr, traced, retyped_slots)
            self._run_without_donation = self._run_with_donation = self.executable.run
        else:
            variables = (variable for equation in jaxpr.eqns for variable in equation.outvars)
            element_count = sum(math.prod(getattr(v.aval, "shape", ())) for v in variables)
            self._run_without_donation = jax.jit(evaluate_jaxpr)
            self._run_with_donation = jit_with_donation(evaluate_jaxpr, element_count)
        donated_count, slot_count = len(self._donated_slots), len(self.slots)

        def run_flat(*arrays: jax.Array) -> Arrays:
            groups = arrays[:donated_count], arrays[donated_count:slot_count], arrays[slot_count:]
            return evaluate_jaxpr(*map(list, groups))

        result_types = traced.closed_jaxpr.out_avals
        self._signature = Signature(run_flat, result_types, name, self._needs_x64, is_program=True)
        self._range_checks = [
            (index, slot)
            for index, slot in enumerate(self._written_slots)
            if isinstance(slot, range_checks.RangeCheck)
        ]

    def _compile_for_mesh(
        self, function: Callable[..., Arrays], traced: TracedFunction, retyped_slots: set[Slot]
    ) -> Executable:
        assert traced.plan is not None
        result_indices = {
            slot: index
            for index, slot in enumerate(self._written_slots)
            if slot not in retyped_slots
        }
        donated, retained = (
            [StoredSharding(s._value, result_indices.get(s), s._is_optimizer_state) for s in slots]
            for slots in (self._donated_slots, self._retained_slots)
        )
        with state.enable_x64(self._needs_x64):
            return Executable(
                traced.plan,
                function,
                (donated, retained),
                traced.inputs,
                len(traced.closed_jaxpr.jaxpr.outvars),
                has_strategies=traced.frame.has_strategies,
                donate=self._can_donate,
            )

    def _reshard_state(self, executable: Executable) -> None:
        """Store each slot with the sharding that the program expects. Later calls move nothing."""
        if indices := executable.find_wrong_shardings([slot._value for slot in self.slots]):
            values = [self.slots[index]._value for index in indices]
            shardings = [executable.state_shardings[index] for index in indices]
            for index, value in zip(
                indices, executable.plan.transfer_state(values, shardings), strict=True
            ):
                self.slots[index]._store(value)

    def __call__(self, leaves: list[Any], arrays: Arrays, is_deferred: bool = False) -> PyTree:
        """Run on the flattened arguments, of which `arrays` are the dynamic ones."""
        write_count = len(self._written_slots)
        sharing.prepare_direct_access(self.slots, self._written_slots)
        if is_deferred and self.is_reusable and not self.executable:
            operands = [*[slot._read() for slot in self.slots], *arrays]
            results: list[Any] = record_call(get_tape(), self._signature, operands)
            self._commit_writes(results[:write_count])
        else:
            with state.enable_x64(self._needs_x64):
                results = self._run(list(map(to_jax, arrays)))
        remaining_results = iter(results[write_count:])
        for index in self._mutated_leaf_indices:
            leaves[index]._write(next(remaining_results))
        return self._output_template.merge_arrays(remaining_results)

    def _commit_writes(self, values: list[Any]) -> None:
        try:
            state.commit_writes(self._written_slots, values)
        except KeyboardInterrupt:
            state.commit_writes(self._written_slots, values)  # all of the step, not a part
            raise

    def _run(self, arrays: Arrays) -> Arrays:
        range_checks.raise_for_failed_checks(wait=False)
        is_outermost = state.active_frame.get() is None
        if is_outermost:
            for slot in self.slots:
                if type(slot._value) is Deferred:
                    slot._value = slot._value.get_array()
        if self.executable:
            self._reshard_state(self.executable)
            arrays = self.executable.transfer_inputs(arrays)
        if self._can_donate and is_outermost:
            with state.donation_lock:
                return self._run_in_place(arrays)
        results = self._run_without_donation(
            [slot.array for slot in self._donated_slots],
            [slot.array for slot in self._retained_slots],
            arrays,
        )
        self._commit_writes(results[: len(self._written_slots)])
        return results

    def _run_in_place(self, arrays: Arrays) -> Arrays:
        """Run with the written slots' buffers donated. One that is referenced is copied first."""
        for slot in self._donated_slots:
            if not slot._is_donatable:
                # One at a time, so that each original can be freed before the next is copied.
                slot._value, slot._is_donatable = copy_array(slot._value), True
        donated = [slot._value for slot in self._donated_slots]
        arguments = (donated, [slot._value for slot in self._retained_slots], arrays)
        if not self.executable:
            wait_for_cpu_arguments(arguments)
        completed: list[Arrays] = []
        try:
            # No bytecode runs between the call and the append, so KeyboardInterrupt cannot be
            # raised between donating the old weights and receiving the new ones.
            completed.extend(itertools.starmap(self._run_with_donation, [arguments]))
            self._store_results(completed[0])
        except BaseException:
            if completed:
                self._store_results(completed[0])
            raise
        return completed[0]

    def _store_results(self, results: Arrays) -> None:
        for slot, value in zip(self._written_slots, results, strict=False):
            slot._value, slot._is_donatable = value, True
        for index, check in self._range_checks:
            check._store(results[index])
