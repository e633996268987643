"""`jit`: looks up or compiles the Program for a call, and falls back to eager execution."""

import functools
import os
import traceback
import warnings
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import flax
import jax

from jaxms import core
from jaxms.core import state
from jaxms.core.compiler import deferral, guards
from jaxms.core.compiler.cache import CacheEntry, ProgramCache, select_cache
from jaxms.core.compiler.program import Program, make_program
from jaxms.core.compiler.tracing import (
    FlatCall,
    SideEffectError,
    UntraceableError,
    is_dynamic_argument,
)
from jaxms.core.runtime import context, tracing_lock
from jaxms.core.state import Slot, overflow, trees
from jaxms.core.tape import get_tape, to_jax
from jaxms.core.tensor import boundary, views
from jaxms.parallel import config, plans, processes
from jaxms.validation import ArgumentValidator

Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")

# After this many consecutive cache misses, compiling costs more than it saves.
_MAX_CONSECUTIVE_MISSES = 8
_CONCRETIZATION_ERRORS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
# A fallback warning points at the innermost stack frame outside these directories.
_LIBRARY_DIRECTORIES = tuple(
    os.path.dirname(package.__file__ or "") + os.sep for package in (jax, flax, core)
)
_BACKEND_OPTIONS = ("disable_format_transform", "exec_order", "ge_options", "infer_boost")
# MindSpore 2.10 accepts and ignores these.
_DEPRECATED_OPTIONS = ("compile_once", "input_signature", "jit_config", "mode")
_is_in_fallback = ContextVar("jaxms_is_in_fallback", default=False)


class EagerFallbackWarning(UserWarning):
    """Where state is sharded, a function could not be traced, and runs operation by operation."""


def compile_function(
    function: Callable[Arguments, Output],
    is_enabled: Callable[[], bool] = lambda: True,
    method: str = "",
    batched: bool = True,
) -> Callable[Arguments, Output]:
    """Return a version of `function` that is compiled unless an enclosing transform is tracing.

    Args:
        function: The function to compile.
        is_enabled: Called on each call. If it returns False, the function runs eagerly.
        method: The method of the first argument that warnings name instead of `function`.
        batched: In a parallel mode, shard the array arguments along their first axis.
    """
    default_cache = ProgramCache()

    @functools.wraps(function, updated=())
    def compiled_function(*args: Any, **kwargs: Any) -> Any:
        is_outermost = state.active_frame.get() is None
        # Inside an eager gradient, collectives between processes can only run one at a time.
        if not (
            is_enabled()
            and state.is_eager()
            and (is_outermost or processes.get_process_count() == 1)
        ):
            return function(*args, **kwargs)
        # Inside a scope of the tape, the program becomes one entry.
        tape = get_tape()
        is_deferred = tape.depth > 0 and tape.is_current_trace()
        plan = plans.get_current_plan(batched) if is_outermost else None
        leaves, structure = trees.flatten((args, kwargs))
        arrays: list[jax.Array] = []
        scalars: list[object] = []
        key_objects: list[object] = [default_cache]
        key: list[Hashable] = [id(default_cache), structure, boundary.autocast_dtype.get()]
        key += (plan or config.active_config, plan and is_deferred, bool(overflow.status_tensors))
        for leaf in leaves:
            if is_dynamic_argument(leaf):
                array = leaf if isinstance(leaf, jax.Array) else boundary.to_value(leaf)
                array = array if is_deferred else to_jax(array)
                arrays.append(array)
                key.append((isinstance(leaf, Slot), jax.typeof(array)))
            elif isinstance(leaf, guards.SCALAR_TYPES):
                scalars.append(leaf)
                key.append(None)
            else:
                key_objects.append(leaf)
                key.append(id(leaf))
        entry = select_cache(args, default_cache).get_entry(tuple(key), key_objects)
        if not entry.runs_eagerly:
            for traced_scalars, program in entry.variants:
                if guards.is_equal(traced_scalars, scalars) and program.guards.validate_guards():
                    entry.miss_count, entry.had_side_effects = 0, False
                    return program(leaves, arrays, is_deferred)
            call = FlatCall(function, leaves, structure, arrays)
            user_function = getattr(args[0], method) if method else function
            if new_program := _try_compile(call, plan, is_deferred, entry, user_function):
                if new_program.is_reusable and not new_program.has_drawn:
                    entry.variants.appendleft((scalars, new_program))
                return new_program(leaves, arrays, is_deferred)
        if batched:
            deferral.mark_batch((args, kwargs))
        token = _is_in_fallback.set(True)
        try:
            return deferral.run_deferred(function, *args, **kwargs)
        finally:
            _is_in_fallback.reset(token)

    @functools.wraps(function, updated=())
    def call_in_scope(*args: Any, **kwargs: Any) -> Any:
        if is_enabled is is_jit_enabled or context.get_requested_mode() == context.GRAPH_MODE:
            return views.call_with_restricted_sharing(compiled_function, *args, **kwargs)
        return compiled_function(*args, **kwargs)

    return call_in_scope


def _try_compile(
    call: FlatCall,
    plan: plans.Plan | None,
    is_deferred: bool,
    entry: CacheEntry,
    user_function: object,
) -> Program | None:
    """Return a new program, or None if the call must run eagerly."""
    entry.miss_count += 1
    code = getattr(user_function, "__code__", None)
    filename, line_number = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
    program = None
    try:
        reason = "a Python argument or an attribute that it reads changes on every call"
        if entry.miss_count <= _MAX_CONSECUTIVE_MISSES:
            with tracing_lock.pause_pipelines():
                program = make_program(call, plan, is_deferred)
            if not (program.has_drawn and entry.had_side_effects):
                entry.had_side_effects = program.has_drawn
                return program
            reason = "it draws from a NumPy or Python generator, which compiled code would do once"
    except SideEffectError as error:
        if not entry.had_side_effects:
            # The effect may be a one-time cache fill, so the next call traces again.
            entry.had_side_effects = True
            return None
        reason = str(error)
    except UntraceableError as error:
        reason = str(error)
    except _CONCRETIZATION_ERRORS as error:
        for stack_frame in traceback.extract_tb(error.__traceback__):
            if not stack_frame.filename.startswith(_LIBRARY_DIRECTORIES):
                filename, line_number = stack_frame.filename, stack_frame.lineno or 0
        reason = "this line needs the values of a tensor"
    entry.runs_eagerly = True
    entry.variants.clear()
    if not (_is_in_fallback.get() or deferral.can_defer()):
        name = getattr(user_function, "__qualname__", type(user_function).__name__)
        message = f"{name} runs eagerly, not compiled: {reason} ({filename}, line {line_number})."
        warnings.warn_explicit(message, EagerFallbackWarning, filename, line_number)
    return program


def is_jit_enabled() -> bool:
    """Return False if the program asked for operations to run one by one."""
    return not context.is_synchronous()


def should_trace_steps() -> bool:
    """Return whether a training step is traced once. Otherwise it runs on the tape."""
    mode = context.get_requested_mode()
    is_sharded = mode is None and config.active_config.shards_state
    return is_jit_enabled() and (mode == context.GRAPH_MODE or is_sharded)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    capture_mode: str = "ast",
    jit_level: str = "O0",
    dynamic: int = 0,
    fullgraph: bool = False,
    backend: str = "",
    fn: Callable[..., Any] | None = None,
    **options: object,
) -> Callable[..., Any]:
    """Compile a function, method or Cell, with the Parameters that it closes over.

    It is traced again when a shape, a Python argument or an attribute that it read changes. Code
    that needs a tensor's values runs as plain Python, with its operations compiled together.

    Args:
        function: The callable to compile. For a Cell class, its `construct` is compiled in place.
            If it is omitted, `jit` returns a decorator.
        capture_mode: Ignored. It configures MindSpore's compiler and does not affect results.
        jit_level: Ignored.
        dynamic: Ignored.
        fullgraph: Ignored.
        backend: Ignored.
        fn: MindSpore 1.x's name for `function`.
        options: MindSpore's backend options and its deprecated ones, which are also ignored.

    Returns:
        A function with the same arguments, results and writes to Parameters.

    Example:
        >>> total = ms.Parameter(ms.Tensor(0.0))
        >>> @ms.jit
        ... def accumulate(x):
        ...     ms.ops.assign_add(total, x.sum())
        >>> accumulate(ms.Tensor([1.0, 2.0]))
        >>> accumulate(ms.Tensor([3.0, 4.0]))
        >>> float(total)
        10.0
    """
    validator = ArgumentValidator("jit")
    function = validator.resolve_alias(function=function, fn=fn)
    for name in options:
        if name not in (*_BACKEND_OPTIONS, *_DEPRECATED_OPTIONS):
            raise TypeError(f"For 'jit', the option '{name}' is not supported.")
    if function is None:
        return jit
    if not callable(function):
        raise validator.make_error(TypeError, "function", "callable", function)
    if isinstance(function, type) and hasattr(function, "construct"):
        function.construct = compile_function(function.construct, is_jit_enabled)
        return function
    return compile_function(function, is_jit_enabled)
