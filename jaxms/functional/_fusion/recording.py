"""Tracing a function into a Graph.

While recording, the Tensor boundary binds one opaque primitive for each operation in place of
calling it. The jaxpr then names each operation with its static arguments. Any other JAX code,
such as a Flax module or a nested transform, appears as its own equations.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.extend.core import Literal, Primitive, get_opaque_trace_state

from jaxms import functional as F
from jaxms.functional._fusion.graph import Graph, Node, Value
from jaxms.typing import PyTree

_active_recorder: ContextVar["Recorder | None"] = ContextVar("jaxms_recorder", default=None)

_operation_p = Primitive("jaxms_operation")
_operation_p.multiple_results = True
_operation_p.def_abstract_eval(lambda *_, call: call.result_types)
_get_signature = functools.cache(inspect.signature)


@dataclasses.dataclass(eq=False)
class _Call:
    """An operation with its static arguments. None stands for each array among the leaves."""

    operation: Callable[..., PyTree]
    structure: Any
    leaves: tuple[Any, ...]
    needs_x64: bool
    result_types: Any = None
    result_structure: Any = None

    def merge_arguments(self, arrays: Any) -> dict[str, Any]:
        remaining = iter(arrays)
        return self.structure.unflatten([next(remaining) if x is None else x for x in self.leaves])


def is_staging() -> bool:
    """Whether JAX is building a program, so that no operation has a value to branch on."""
    return isinstance(lax.stop_gradient(lax.optimization_barrier(0)), jax.core.Tracer)


class Recorder:
    """Records the operations that are called directly in the current trace."""

    def __init__(self) -> None:
        self._trace = get_opaque_trace_state()
        self._calls: dict[Hashable, _Call] = {}

    def call_operation(self, operation: Callable[..., PyTree], *args: Any, **kwargs: Any) -> PyTree:
        if get_opaque_trace_state() != self._trace:
            return operation(*args, **kwargs)
        try:
            bound = _get_signature(operation).bind(*args, **kwargs)
        except TypeError:
            return operation(*args, **kwargs)  # raises with the operator's name
        bound.apply_defaults()
        leaves, structure = jax.tree.flatten(bound.arguments)
        arrays = [leaf for leaf in leaves if isinstance(leaf, Array)]
        static = tuple(None if isinstance(leaf, Array) else leaf for leaf in leaves)
        fields = (operation, structure, static, jax.enable_x64.value)
        # 1, 1.0 and True are equal, and promote differently; 0.0 equals -0.0.
        key = (*fields[:2], repr(static), fields[3], *map(jax.typeof, arrays))
        if (call := self._calls.get(key)) is None:
            call = _Call(*fields)
            jaxpr, result = jax.make_jaxpr(
                lambda *arrays: operation(**call.merge_arguments(arrays)), return_shape=True
            )(*arrays)
            call.result_types, call.result_structure = jaxpr.out_avals, jax.tree.structure(result)
            self._calls[key] = call
        return call.result_structure.unflatten(_operation_p.bind(*arrays, call=call))


def call_operation(operation: Callable[..., PyTree], /, *args: Any, **kwargs: Any) -> PyTree:
    """Call an operation, as one node if a Graph is being recorded."""
    recorder = _active_recorder.get()
    if recorder is None:
        return operation(*args, **kwargs)
    return recorder.call_operation(operation, *args, **kwargs)


def record_graph(function: Callable[[], PyTree]) -> Graph:
    """Trace `function`, which closes over its inputs."""

    def run_with_recorder() -> PyTree:
        token = _active_recorder.set(Recorder())
        try:
            return function()
        finally:
            _active_recorder.reset(token)

    traced, result = jax.make_jaxpr(run_with_recorder, return_shape=True)()
    constants = zip(traced.jaxpr.constvars, traced.consts, strict=True)
    values = {variable: _make_value(variable, constant) for variable, constant in constants}

    def get_value(atom: Any) -> Value:
        return _make_value(atom, atom.val) if isinstance(atom, Literal) else values[atom]

    nodes = []
    for equation in traced.jaxpr.eqns:
        outputs = list(map(_make_value, equation.outvars))
        nodes.append(_make_node(equation, list(map(get_value, equation.invars)), outputs))
        values.update(zip(equation.outvars, outputs, strict=True))
    results = list(map(get_value, traced.jaxpr.outvars))
    return Graph(nodes, jax.tree.unflatten(jax.tree.structure(result), results))


def _make_value(atom: Any, array: Any = None) -> Value:
    return Value(getattr(atom.aval, "shape", ()), getattr(atom.aval, "dtype", None), array=array)


def _make_node(equation: Any, inputs: list[Value], outputs: list[Value]) -> Node:
    if equation.primitive is _operation_p:
        call = equation.params["call"]
        arguments = call.merge_arguments(inputs)
        is_foldable = arguments.get("axis_name") is None
        return Node(call.operation, arguments, outputs, is_foldable, needs_x64=call.needs_x64)
    needs_x64 = jax.enable_x64.value or any(
        str(value.dtype).endswith(("64", "128")) for value in (*inputs, *outputs)
    )
    if _is_plain_cast(equation):
        arguments = {"x": inputs[0], "dtype": np.dtype(outputs[0].dtype)}
        return Node(F.cast, arguments, outputs, is_foldable=True, needs_x64=needs_x64)

    def bind_equation(operands: list[Array]) -> PyTree:
        primitive = equation.primitive
        with equation.ctx.manager:
            return primitive.bind(*operands, **primitive.get_bind_params(equation.params))

    has_effects = bool(equation.effects)
    is_foldable = bool(inputs) and not has_effects
    return Node(bind_equation, {"operands": inputs}, outputs, is_foldable, has_effects, needs_x64)


def _is_plain_cast(equation: Any) -> bool:
    """Autocast converts operands with `lax`, and rewrites treat that as the Cast operator."""
    return (
        equation.primitive is lax.convert_element_type_p
        and not (equation.params["weak_type"] or equation.invars[0].aval.weak_type)
        and equation.params["sharding"] is None
    )
