"""The operation boundary: Tensors become arrays for `jaxms.functional`, and results Tensors."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar
from operator import is_
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core import state
from jaxms.core.runtime import dtypes
from jaxms.core.state import Slot, overflow, range_checks, trees
from jaxms.core.tape import Deferred, get_tape, to_jax
from jaxms.core.tape.calls import get_signature, record_call
from jaxms.core.tape.gradients import run_immediately
from jaxms.core.tape.programs import Signature, intern_signature, signatures
from jaxms.core.tensor.storage import wrap_array
from jaxms.functional._fusion import call_operation
from jaxms.functional._operation import ArgumentKind, OpSpec
from jaxms.typing import DTypeLike

PLAIN_ARRAYS = (jax.Array, np.ndarray, np.generic)
# bool is included because adding a Python int to it gives int64.
_NEEDS_X64 = frozenset(map(np.dtype, ("int64", "uint64", "float64", "complex128", "bool")))
# An enum lookup or a `types.UnionType` per call would add measurably to a small operation.
_STATIC_SCALAR_TYPES = frozenset({bool, int, float, str, type(None)})
_NUMBERS, _SEQUENCES = (int, float, complex, np.generic), (tuple, list)
_STATIC, _OPERAND = ArgumentKind.STATIC, ArgumentKind.OPERAND
_ARRAY, _ARRAYS = ArgumentKind.ARRAY, ArgumentKind.ARRAYS

autocast_dtype: ContextVar[Any] = ContextVar("jaxms_autocast", default=None)
"""The dtype that an enclosing `Cell.to_float` requests, or a MatmulAutocast."""


class MatmulAutocast(NamedTuple):
    """Only matrix products and convolutions are computed in this dtype, and they return float32."""

    dtype: Any


def to_array(value: Any, dtype: DTypeLike | None = None) -> jax.Array:
    """Return a JAX array with the dtype that MindSpore gives `value`. NumPy data is copied."""
    return to_jax(to_value(value, dtype))


def to_value(value: Any, dtype: DTypeLike | None = None) -> Any:
    """As `to_array`, but a value that is on the tape stays Deferred."""
    if isinstance(value, Slot):
        value = value._read()
    if isinstance(value, list | tuple):
        leaves = trees.flatten(value)[0]
        if any(isinstance(leaf, Slot | jax.Array) for leaf in leaves):
            return state.defer_call(_stack_arrays, *[to_value(item, dtype) for item in value])
    if not isinstance(value, jax.Array):
        host_array = _to_numpy(value, dtype)
        with jax.core.eval_context(), state.enable_x64(dtypes.is_64_bit(host_array.dtype)):
            return jax.device_put(host_array)
    dtype = value.dtype if dtype is None else np.dtype(dtype)
    if dtype == value.dtype and not getattr(value, "weak_type", False):  # keys lack `weak_type`
        return value
    return state.defer_call(_convert_array, value, static=(dtype,))


def _stack_arrays(*arrays: jax.Array) -> jax.Array:
    return jnp.stack(arrays)


def _convert_array(dtype: np.dtype, x: jax.Array) -> jax.Array:
    return jax.lax.convert_element_type(x, dtype)


def _to_numpy(value: object, dtype: DTypeLike | None) -> np.ndarray:
    host_array = np.array(value)
    if host_array.dtype.kind in "OSU":
        raise TypeError(f"Tensor data must be numbers or arrays, but got {value!r:.60}.")
    if dtype is None and not hasattr(value, "dtype"):
        dtype = {"f": np.float32, "c": np.complex64}.get(host_array.dtype.kind)
    native_dtype = (
        host_array.dtype.newbyteorder("=") if dtype is None else dtypes.to_dtype(dtype).dtype
    )
    return host_array.astype(native_dtype, copy=False)


def to_static_argument(value: Any) -> Any:
    """Return a shape, axis or dtype as a hashable Python value."""
    if type(value) in _STATIC_SCALAR_TYPES:
        return value
    if isinstance(value, _SEQUENCES):
        return tuple([x if type(x) is int else to_static_argument(x) for x in value])
    if isinstance(value, Slot):
        return to_static_argument(value._get_concrete_value().tolist())
    return to_static_argument(value.tolist()) if isinstance(value, PLAIN_ARRAYS) else value


class ArgumentConverter:
    """Converts the arguments of one call, and records their types and whether they need x64."""

    __slots__ = ("has_deferred", "has_plain_arrays", "has_tensors", "needs_x64", "operands", "spec")

    def __init__(self, spec: OpSpec) -> None:
        self.spec = spec
        self.needs_x64 = spec.needs_x64
        self.has_tensors = self.has_plain_arrays = self.has_deferred = False
        self.operands: list[Any] = []

    def convert_argument(self, name: str, value: Any, kind: ArgumentKind | None = None) -> Any:
        """Return `value` as `jaxms.functional` takes it. `kind` defaults to the declared one."""
        if kind is None:
            kind = self.spec.kinds.get(name, _STATIC)
        if kind is _STATIC:
            if name == "dtype" and value is not None:
                dtype = dtypes.to_dtype(value).dtype
                self.needs_x64 |= dtypes.is_64_bit(dtype)
                return dtype
            return value if type(value) in _STATIC_SCALAR_TYPES else to_static_argument(value)
        if kind is _ARRAYS:
            if not isinstance(value, _SEQUENCES):
                raise self.make_type_error(name, value, "a tuple or list of Tensors")
            return [self.convert_argument(name, item, _ARRAY) for item in value]
        if isinstance(value, Slot):
            array, self.has_tensors = value._read(), True
        elif kind is _OPERAND and isinstance(value, _NUMBERS):
            number = value.item() if isinstance(value, np.generic) else value
            self.needs_x64 |= isinstance(number, int) and abs(number) >= 2**31
            self.operands.append(number)
            return number
        elif isinstance(value, PLAIN_ARRAYS):
            array = value if isinstance(value, jax.Array) else to_array(value)
            self.has_plain_arrays = True
        elif kind is _OPERAND and isinstance(value, _SEQUENCES):
            array = to_value(value)
        elif value is None and name in self.spec.optional:
            return None
        else:
            raise self.make_type_error(
                name, value, "a Tensor or a number" if kind is _OPERAND else "a Tensor"
            )
        if array.dtype in _NEEDS_X64:
            self.needs_x64 = True
        if type(array) is Deferred:
            self.has_deferred = True
        self.operands.append(array)
        return array

    def make_type_error(self, name: str, value: Any, expected: str) -> TypeError:
        actual = type(value).__name__
        return TypeError(f"For '{self.spec.name}', '{name}' must be {expected}, but got {actual}.")


def apply_operation(operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `jaxms.functional` on Tensors.

    The results are Tensors, unless the operands are plain arrays only.
    """
    spec = operation.spec
    if len(args) > len(spec.parameters):
        raise TypeError(
            f"For '{spec.name}', expected at most {len(spec.parameters)} arguments, but got "
            f"{len(args)}."
        )
    cast = autocast_dtype.get() if spec.autocast else None
    if type(cast) is MatmulAutocast and not spec.is_matmul:
        cast = None
    tape, memo = get_tape(), None
    if tape.depth and not spec.check_indices and tape.is_current_trace():
        memo = key, operands = _make_call_key(operation, cast, args, kwargs)
        try:
            signature = signatures.get(key)
        except TypeError:  # an argument is not hashable
            memo = signature = None
        if signature is not None:
            return _wrap_result(spec, record_call(tape, signature, operands))
    call = ArgumentConverter(spec)
    arrays = list(map(call.convert_argument, spec.parameters, args))
    for name, value in kwargs.items():
        kwargs[name] = call.convert_argument(name, value)
    needs_x64 = call.needs_x64 or not (call.has_tensors or call.has_plain_arrays)
    # A caller that passes only JAX arrays gets JAX arrays, which a Deferred is not.
    returns_arrays = call.has_plain_arrays and not call.has_tensors
    is_deferred = (call.has_deferred or not returns_arrays) and tape.should_defer(call.operands)
    if is_deferred and hasattr(operation, "group") and operation.group.get_size() > 1:
        # The ranks' tapes may run at different times, so a collective must not wait on one.
        result = run_immediately(tape, functools.partial(operation, **kwargs), arrays, needs_x64)
    elif is_deferred:
        signature = _get_call_signature(operation, cast, arrays, kwargs, call.operands, needs_x64)
        if memo and _is_determined_by_key(*memo, call.operands):
            intern_signature(memo[0], signature)
        result = record_call(tape, signature, call.operands)
    else:
        if call.has_deferred:
            arrays, kwargs = trees.map_leaves(to_jax, (arrays, kwargs))
        if needs_x64:
            with state.enable_x64():
                result = _call_with_cast(operation, cast, arrays, kwargs)
        else:
            result = _call_with_cast(operation, cast, arrays, kwargs)
    if spec.check_indices and isinstance(jax.tree.leaves(result)[0], jax.core.Tracer):
        range_checks.check_traced_indices(spec.check_indices, *arrays, **kwargs)
    return _wrap_result(spec, result, returns_arrays)


def _wrap_result(spec: OpSpec, result: Any, returns_arrays: bool = False) -> Any:
    if overflow.status_tensors:
        overflow.record_overflow(spec.name, result)
    if returns_arrays:
        return result
    return tuple(map(wrap_array, result)) if type(result) is tuple else wrap_array(result)


def _call_with_cast(operation: Any, cast: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `operation` on arrays. `cast` is a value of `autocast_dtype`."""
    if cast is None:
        return call_operation(operation, *args, **kwargs)
    dtype = np.dtype(cast.dtype if type(cast) is MatmulAutocast else cast)
    kwargs = {name: _cast_float_arrays(dtype, value) for name, value in kwargs.items()}
    result = call_operation(operation, *_cast_float_arrays(dtype, list(args)), **kwargs)
    return _cast_float_arrays(np.dtype("f4"), result) if type(cast) is MatmulAutocast else result


def _cast_float_arrays(dtype: np.dtype, value: Any) -> Any:
    if type(value) is list:
        return [_cast_float_arrays(dtype, item) for item in value]
    is_float = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.floating)
    is_changed = is_float and (value.dtype != dtype or value.weak_type)
    return _convert_array(dtype, value) if is_changed else value


def _make_call_key(
    operation: Any, cast: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], list[Any]]:
    """Return a key of the unconverted arguments, and the operands among them.

    A call whose key has a Signature needs no conversion, which takes most of its time.
    """
    spec, operands = operation.spec, []
    key = [
        _make_call_key,
        operation,
        cast,
        jax.default_matmul_precision.value,
        jax.enable_x64.value,
    ]
    if kwargs:
        key += (len(args), *kwargs)
        pairs: Any = (*zip(spec.parameters, args, strict=False), *kwargs.items())
    else:
        pairs = zip(spec.parameters, args, strict=False)
    for name, value in pairs:
        value_type = type(value)
        if value_type in _STATIC_SCALAR_TYPES:
            is_number = value_type is float or (value_type is int and -(2**31) < value < 2**31)
            if is_number and spec.kinds.get(name) is _OPERAND:
                operands.append(value)
                key.append(value_type)
                continue
        elif isinstance(value, Slot):
            value = value._read()
            operands.append(value)
            key.append(value.aval if type(value) is Deferred else jax.typeof(value))
            continue
        key.append((value_type, value))
    return tuple(key), operands


def _is_determined_by_key(key: tuple[Any, ...], operands: list[Any], converted: list[Any]) -> bool:
    """Return whether conversion found the same operands, and no static argument has a Tensor."""
    has_same_operands = len(operands) == len(converted) and all(map(is_, operands, converted))
    return has_same_operands and not any(isinstance(x, Slot) for x in trees.flatten(key)[0])


def _get_call_signature(
    operation: Any,
    cast: Any,
    args: list[Any],
    kwargs: dict[str, Any],
    operands: list[Any],
    needs_x64: bool,
) -> Signature:
    """`operands` are the traced values among the converted arguments, in order."""
    kinds, names = operation.spec.kinds, (*operation.spec.parameters[: len(args)], *kwargs)
    template = []
    for name, value in zip(names, (*args, *kwargs.values()), strict=True):
        kind = kinds.get(name, _STATIC)
        if kind is _STATIC or value is None:
            # Equal numbers of different types may mean different things.
            template.append((name, type(value), value))
        else:
            template.append((name, kind, len(value) if kind is _ARRAYS else None))

    def call(*operands: Any) -> Any:
        remaining, arguments = iter(operands), {}
        for name, kind, value in template:
            if kind is _ARRAYS:
                value = [next(remaining) for _ in range(value)]
            arguments[name] = next(remaining) if kind in (_ARRAY, _OPERAND) else value
        return _call_with_cast(operation, cast, (), arguments)

    needs_x64 = needs_x64 or jax.enable_x64.value
    return get_signature(operation, (cast, *template), operands, needs_x64, lambda: call)


def is_array(value: object) -> bool:
    return isinstance(value, Slot | jax.Array | np.ndarray)


def unwrap_if_tensor(value: Any) -> Any:
    """Return the array of a Tensor, and any other value unchanged."""
    return value.array if isinstance(value, Slot) else value


def wrap_if_array(value: Any) -> Any:
    """Return a JAX or NumPy array as a Tensor, and any other value unchanged."""
    return wrap_array(to_value(value)) if isinstance(value, jax.Array | np.ndarray) else value
