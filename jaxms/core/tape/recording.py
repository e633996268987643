"""The tape of one thread: its entries, their inputs, and running those that are pending."""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
from jax.extend.core import get_opaque_trace_state, set_current_trace

from jaxms.core.runtime.allocator import wait_for_cpu_arguments
from jaxms.core.runtime.compilation import NO_TRACE, copy_array
from jaxms.core.tape import execution
from jaxms.core.tape.jax_calls import TapeTrace
from jaxms.core.tape.placement import Placement
from jaxms.core.tape.programs import Entry, Reference, Signature, Subprogram, get_subprogram
from jaxms.core.tape.values import Deferred
from jaxms.parallel import plans

# Bounds the host's memory when a program neither returns nor reads a value.
_MAX_PENDING_ENTRY_COUNT = 20_000
_SCALAR_TYPES = frozenset({bool, int, float, complex})
_new_deferred = Deferred.__new__


class Tape:
    """Entries over numbered values. An epoch lasts from one reset of the numbers to the next.

    Entries refer to values by index and the tape holds each `Deferred` weakly, so a result is an
    output of the compiled program only if a Tensor still references it.

    Attributes:
        depth: The number of open scopes in which operations are deferred.
        entries: All entries of the epoch. Those from `flushed_count` on are pending.
        cuts: Positions in `entries` across which a gradient is not taken in one piece.
        backward_rules: For the position of an entry, its gradient as a Python function.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.depth = 0
        self.placement = Placement()
        self._open_gradient_count = self._jax_scope_count = 0
        self._trace = TapeTrace(self)
        with set_current_trace(self._trace):
            self._trace_state = get_opaque_trace_state()
        self._start_epoch()

    def _start_epoch(self) -> None:
        self.epoch = object()
        self.entries: list[Entry] = []
        self.flushed_count = 0
        self.cuts: list[int] = []
        self.backward_rules: dict[int, Callable[..., Sequence[Any]]] = {}
        self.types: list[Any] = []
        self._handles: dict[int, weakref.ref[Deferred]] = {}
        self._arrays: dict[int, Any] = {}
        self._index_by_array_id: dict[int, int] = {}
        self._aliases: dict[int, int] = {}
        self._unshared: set[int] = set()
        self._replacements: dict[int, int] = {}
        self._retained: list[Deferred] = []

    def is_current_trace(self) -> bool:
        """Return whether no JAX transform stands between the caller and this tape."""
        trace = get_opaque_trace_state()
        return trace == (self._trace_state if self._jax_scope_count else NO_TRACE)

    def should_defer(self, operands: Iterable[Any]) -> bool:
        """Return whether an operation on `operands` is recorded instead of being run now."""
        if not (self.depth or self.entries):
            return False
        is_needed = self.depth or any(type(x) is Deferred and x.source is None for x in operands)
        return bool(is_needed) and self.is_current_trace()

    def is_differentiating(self) -> bool:
        """Return whether an operation called here is part of a gradient's forward pass."""
        return self._open_gradient_count > 0 and self.depth > 0 and self.is_current_trace()

    def is_gradient_nested(self) -> bool:
        return self._open_gradient_count > 1

    def accepts_tracers(self) -> bool:
        """Return whether JAX calls on this tape's values are recorded."""
        return (
            self._jax_scope_count > 0
            and self is get_tape()
            and get_opaque_trace_state() != NO_TRACE
        )

    @contextlib.contextmanager
    def record_jax_calls(self) -> Iterator[None]:
        """Defer operations in the block, and JAX's own functions on their values too."""
        self.depth += 1
        self._jax_scope_count += 1
        try:
            with set_current_trace(self._trace):
                yield
        finally:
            self.depth -= 1
            self._jax_scope_count -= 1

    @contextlib.contextmanager
    def keep_deferring(self) -> Iterator[None]:
        """Defer operations in the block, and leave them pending after it."""
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    @contextlib.contextmanager
    def keep_history(self) -> Iterator[None]:
        """Keep the block's entries and their inputs after they have run, for a gradient."""
        with self.lock:
            if not self.depth:
                self.flush()  # so that each iteration of a training loop is the same program
            self._open_gradient_count += 1
        try:
            yield
        finally:
            self._open_gradient_count -= 1
            if not self._open_gradient_count:
                self._retained, self.backward_rules = [], {}

    def get_index(self, value: Any) -> int:
        """Return the index of a Deferred, an array or a Python number, adding it as an input."""
        value_type = type(value)
        if value_type is Deferred:
            return value.index if value.epoch is self.epoch else self._add_computed(value)
        if value_type in _SCALAR_TYPES:
            return self._add_input(value, value_type)
        index = self._index_by_array_id.get(id(value))
        if index is None:
            index = self._index_by_array_id[id(value)] = self._add_input(value, jax.typeof(value))
        return index

    def _add_input(self, value: Any, value_type: Any) -> int:
        index = len(self.types)
        self.types.append(value_type)
        self._arrays[index] = value
        return index

    def _add_computed(self, value: Deferred) -> int:
        if value.tape is not self or value.is_shared:
            return self.get_index(value.get_array())
        value.epoch, value.index = self.epoch, self._add_input(value.source, value.aval)
        self._handles[value.index] = weakref.ref(value)
        self._unshared.add(value.index)
        return value.index

    def _make_handle(self, index: int) -> Deferred:
        value, aval = _new_deferred(Deferred), self.types[index]
        value._trace, value._line_info, value.aval = self._trace, None, aval
        value.shape, value.dtype, value.source, value.is_shared = (
            aval.shape,
            aval.dtype,
            None,
            False,
        )
        value.tape, value.epoch, value.index = self, self.epoch, index
        self._handles[index] = weakref.ref(value)
        return value

    def _get_live_handle(self, index: int) -> Deferred | None:
        reference = self._handles.get(index)
        return None if reference is None else reference()

    def get_value(self, index: int) -> Any:
        """Return an object that keeps the value at `index` available."""
        handle = self._get_live_handle(index)
        if handle is not None:
            return handle
        if index in self._aliases:
            return self.get_value(self._aliases[index])
        if index in self._arrays:
            self._unshared.discard(index)
            return self._arrays[index]
        return self._make_handle(index)

    def make_alias(self, value: Any) -> Deferred:
        """Return an equal value with an index of its own, for a gradient to tell its uses apart."""
        with self.lock:
            original = self.get_index(value)
            self._aliases[len(self.types)] = original
            self.types.append(self.types[original])
            alias = self._make_handle(len(self.types) - 1)
        alias.source, alias.is_shared = value, True
        return alias

    def resolve_alias(self, index: int, alias_floor: int) -> int:
        """Follow aliases from `index`. Those below `alias_floor` belong to open gradients."""
        while index >= alias_floor and index in self._aliases:
            index = self._aliases[index]
        return index

    def is_same_value(self, a: int, b: int) -> bool:
        """Return whether two indices are aliases of one value, or are equal Python numbers."""
        a, b = self.resolve_alias(a, 0), self.resolve_alias(b, 0)
        x, y = self._arrays.get(a), self._arrays.get(b)
        return a == b or (type(x) is type(y) and type(x) in _SCALAR_TYPES and repr(x) == repr(y))

    def mark_shared(self, value: Deferred) -> None:
        value.is_shared = True
        if value.epoch is self.epoch:
            self._unshared.discard(value.index)

    def mark_replaced(self, old: Any, new: Deferred) -> None:
        """Record that a slot's value changed, so that `new` may reuse the buffer of `old`."""
        if type(old) is Deferred and old.epoch is self.epoch:
            index = old.index
        else:
            array = old.source if type(old) is Deferred else old
            index = self._index_by_array_id.get(id(array))  # type: ignore[assignment]
        if index is not None and new.epoch is self.epoch:
            self._replacements[index] = new.index

    def append(
        self, signature: Signature, operands: Sequence[int], reused: Sequence[int] = ()
    ) -> list[Deferred]:
        """Add an entry, with the lock held. Its first results take over the `reused` indices."""
        types, start = self.types, len(self.types)
        types += signature.result_types[len(reused) :] if reused else signature.result_types
        indices = range(start, len(types))
        self.entries.append(Entry(signature, operands, (*reused, *indices) if reused else indices))
        results = list(map(self._make_handle, indices))
        if len(self.entries) - self.flushed_count > _MAX_PENDING_ENTRY_COUNT:
            self.flush()
        return results

    def add_cut(self) -> None:
        """End a segment here. The later segments' gradients may need any value that is live."""
        start = max([self.flushed_count, *self.cuts[-1:]])
        self._retained += self.find_live_results(self.entries[start:])
        self.cuts.append(len(self.entries))

    def find_live_results(self, entries: Iterable[Entry]) -> list[Deferred]:
        handles = self._handles
        live = (handles[index]() for entry in entries for index in entry.results)
        return [handle for handle in live if handle is not None]

    def extract_subprogram(
        self, entries: Iterable[Entry], alias_floor: int = 0
    ) -> tuple[Subprogram, list[int], dict[int, Reference]]:
        """Return the structure of `entries`, the indices of its inputs, and each index's reference.

        An alias from `alias_floor` on counts as its original.
        """
        references: dict[int, Reference] = {}
        inputs: list[int] = []

        def add_reference(index: int) -> Reference:
            original = self.resolve_alias(index, alias_floor)
            if original not in references:
                references[original] = ~len(inputs)
                inputs.append(original)
            references[index] = references[original]
            return references[index]

        steps, result_count = [], 0
        for signature, operands, results in entries:
            step = [references[i] if i in references else add_reference(i) for i in operands]
            steps.append((signature, *step))
            for index in results:
                references[index] = result_count
                result_count += 1
        return get_subprogram(tuple(steps)), inputs, references

    def flush(self) -> None:
        """Compute the pending results that something references."""
        with self.lock:
            entries = self.entries[self.flushed_count :]
            results = self.find_live_results(entries)
            originals = self._find_replaced_inputs(results)
            try:
                if results:
                    with jax.core.eval_context():
                        self._compute_results(entries, results, originals)
            except BaseException as error:
                self._abandon_results(results, originals, error)
                raise
            finally:
                self._finish_entries(results)

    def _find_replaced_inputs(self, results: list[Deferred]) -> dict[int, int]:
        """For each result that is the new value of a slot, the index of the slot's old value."""
        pending, originals = {result.index for result in results}, {}
        for original in self._replacements.keys() & self._arrays.keys():
            index = self._replacements[original]
            # Indices increase along a chain of updates, unless a slot takes an earlier value.
            while index not in pending and self._replacements.get(index, -1) > index:
                index = self._replacements[index]
            if index in pending and self.types[index] is self.types[original]:
                originals[index] = original
        return originals

    def _compute_results(
        self, entries: list[Entry], results: list[Deferred], originals: dict[int, int]
    ) -> None:
        program, input_indices, references = self.extract_subprogram(entries)
        donated = {}
        if not self._open_gradient_count:
            donated = {new: old for new, old in originals.items() if old in references}
        # JAX gives each donated buffer to the first result of its type.
        results.sort(key=lambda result: result.index not in donated)
        donated_indices = [donated[result.index] for result in results[: len(donated)]]
        inputs = [self._arrays[index] for index in input_indices]
        plan = plans.get_current_plan(True)
        executor = execution.get_executor(
            program,
            tuple([references[result.index] for result in results]),
            tuple([~references[index] for index in donated_indices]),
            self.placement.transfer_inputs(plan, inputs) if plan else (),
        )
        if not executor.should_compile():
            _store_arrays(results, executor.interpret(inputs))
            for result in results:
                result.is_shared = True  # an operation may have returned its operand
            self._unshared.clear()
            return
        for index in donated_indices:
            if index not in self._unshared or self._get_live_handle(index) is not None:
                position = ~references[index]
                self._arrays[index] = inputs[position] = copy_array(inputs[position])
        function, arguments = executor.prepare_call(inputs)
        wait_for_cpu_arguments(arguments)
        completed: list[list[jax.Array]] = []
        try:
            with jax.enable_x64(program.needs_x64):
                # No bytecode runs between the call and the append, so KeyboardInterrupt cannot be
                # raised between donating the old weights and receiving the new ones.
                completed.extend(itertools.starmap(function, [arguments]))
            _store_arrays(results, completed[0])
        except BaseException:
            _store_arrays(results, completed[0] if completed else ())
            raise

    def _abandon_results(
        self, results: list[Deferred], originals: dict[int, int], error: BaseException
    ) -> None:
        """After a failure, such as running out of memory, each slot keeps its old value."""
        for result in results:
            if result.source is None:
                result.source = self._arrays.get(originals.get(result.index, -1), error)
                result.is_shared = True

    def _finish_entries(self, results: list[Deferred]) -> None:
        if not self._open_gradient_count:
            self._start_epoch()
            return
        self._arrays.update((result.index, result.source) for result in results)
        self._unshared.update(result.index for result in results if not result.is_shared)
        self.flushed_count = len(self.entries)
        self.cuts.append(self.flushed_count)


def _store_arrays(results: list[Deferred], arrays: Sequence[jax.Array]) -> None:
    for result, array in zip(results, arrays, strict=False):
        result.source = array


_thread_state = threading.local()


def get_tape() -> Tape:
    """Return the calling thread's tape."""
    try:
        return _thread_state.tape
    except AttributeError:
        _thread_state.tape = Tape()
        return _thread_state.tape
