"""Recording a call of a pure function on the tape."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax

from jaxms.core.tape.programs import Signature, intern_signature, signatures
from jaxms.core.tape.recording import Tape
from jaxms.core.tape.values import Deferred
from jaxms.typing import PyTree

_SCALAR_EXAMPLES = {bool: True, int: 1, float: 1.0, complex: 1j}


def record_function(
    tape: Tape,
    family: Callable[..., Any],
    static_arguments: Any,
    operands: Sequence[Any],
    needs_x64: bool,
    make_function: Callable[[], Callable[..., PyTree]],
) -> PyTree:
    """Record `make_function()(*operands)`, and return its results as Deferred values."""
    signature = get_signature(family, static_arguments, operands, needs_x64, make_function)
    return record_call(tape, signature, operands)


def get_operand_type(operand: Any) -> Any:
    operand_class = type(operand)
    if operand_class is Deferred:
        return operand.aval
    return operand_class if operand_class in _SCALAR_EXAMPLES else jax.typeof(operand)


def get_signature(
    family: Callable[..., Any],
    static_arguments: Any,
    operands: Sequence[Any],
    needs_x64: bool,
    make_function: Callable[[], Callable[..., PyTree]],
) -> Signature:
    """Return the Signature of `make_function()` for operands of these types.

    `family` and `static_arguments` must determine that function. It is traced once for each type
    of operands, so an invalid argument raises here, at the caller's line.
    """
    precision = jax.default_matmul_precision.value
    key = (family, static_arguments, needs_x64, precision, *map(get_operand_type, operands))
    signature = signatures.get(key)
    if signature is None:
        signature = _make_signature(family, make_function(), key[4:], needs_x64, precision)
        intern_signature(key, signature)
    return signature


def _make_signature(
    family: Callable[..., Any],
    function: Callable[..., PyTree],
    operand_types: Sequence[Any],
    needs_x64: bool,
    precision: str | None,
) -> Signature:
    def call(*operands: Any) -> PyTree:
        pairs = zip(operands, operand_types, strict=True)
        with jax.default_matmul_precision(precision):
            return function(*(_restore_scalar(x, operand_type) for x, operand_type in pairs))

    examples = [_SCALAR_EXAMPLES.get(operand_type) for operand_type in operand_types]

    def call_with_examples(*arrays: jax.Array) -> PyTree:
        remaining = iter(arrays)
        return call(*(next(remaining) if example is None else example for example in examples))

    array_types = [t for t, example in zip(operand_types, examples, strict=True) if example is None]
    with jax.enable_x64(needs_x64):
        jaxpr, result = jax.make_jaxpr(call_with_examples, return_shape=True)(*array_types)
    structure = jax.tree.structure(result)
    return Signature(
        lambda *operands: jax.tree.leaves(call(*operands)),
        jaxpr.out_avals,
        family,
        needs_x64,
        result_structure=None if jax.tree_util.treedef_is_leaf(structure) else structure,
    )


def _restore_scalar(operand: Any, operand_type: Any) -> Any:
    """A Python number that was an argument of a 64-bit program gets this call's width.

    It stays weakly typed, so that the results have the dtypes that were recorded for a number.
    """
    if operand_type in _SCALAR_EXAMPLES and isinstance(operand, jax.Array):
        return lax.full_like(_SCALAR_EXAMPLES[operand_type], operand)
    return operand


def record_call(tape: Tape, signature: Signature, operands: Sequence[Any]) -> PyTree:
    """Append a call, and return its Deferred results in the signature's structure."""
    with tape.lock:
        results = tape.append(signature, list(map(tape.get_index, operands)))
    if signature.result_structure is not None:
        return signature.result_structure.unflatten(results)
    return results if signature.is_program else results[0]
