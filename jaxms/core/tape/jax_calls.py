"""Recording calls of JAX's own functions, as a Flax module makes them, on the tape."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params, set_current_trace

from jaxms.core.tape.programs import Signature, intern_signature, signatures
from jaxms.core.tape.values import Deferred
from jaxms.typing import PyTree

if TYPE_CHECKING:
    from jaxms.core.tape.recording import Tape

# These run on the host, so deferring them would gain nothing and could repeat their effects.
_HOST_PRIMITIVES = frozenset({"debug_callback", "debug_print", "io_callback", "pure_callback"})


class TapeTrace(jax.core.Trace):
    """Appends each primitive that has a Deferred operand to the tape, and evaluates the others."""

    def __init__(self, tape: "Tape") -> None:
        super().__init__()
        self._tape = tape

    def stage_value(self, value: Any) -> Any:
        with jax.core.eval_context():
            return value if isinstance(value, jax.Array) else jax.numpy.asarray(value)

    def process_primitive(self, primitive: Any, args: Sequence[Any], params: Any, /) -> PyTree:
        def bind(*operands: Any) -> PyTree:
            return primitive.bind(*operands, **params)

        if primitive.name in _HOST_PRIMITIVES or not any(type(x) is Deferred for x in args):
            with jax.core.eval_context():
                return bind(*(x.get_array() if type(x) is Deferred else x for x in args))
        # A jitted function keeps its jaxpr between calls. Other primitives get new ones.
        is_stable = primitive.name == "jit" or not any(jaxprs_in_params(params))
        return self._record(primitive, bind, args, tuple(params.items()) if is_stable else None)

    def process_custom_jvp_call(
        self, primitive: Any, fun: Any, jvp: Any, args: Sequence[Any], /, **params: Any
    ) -> PyTree:
        return self._record_with_functions(primitive, (fun, jvp), args, params)

    def process_custom_vjp_call(
        self, primitive: Any, fun: Any, fwd: Any, bwd: Any, args: Sequence[Any], /, **params: Any
    ) -> PyTree:
        return self._record_with_functions(primitive, (fun, fwd, bwd), args, params)

    def process_call(self, primitive: Any, fun: Any, args: Sequence[Any], params: Any, /) -> PyTree:
        return self._record_with_functions(primitive, (fun,), args, params)

    def process_shard_map(
        self, primitive: Any, fun: Any, args: Sequence[Any], **params: Any
    ) -> Any:
        return self._record_with_functions(primitive, (fun,), args, params)

    def _record_with_functions(
        self, primitive: Any, functions: tuple[Any, ...], args: Sequence[Any], params: Any
    ) -> PyTree:
        def bind(*operands: Any) -> PyTree:
            return primitive.bind(*operands, subfuns=functions, **params)

        results = self._record(primitive, bind, args, None)
        # JAX reads the structure of the results from whichever function ran, and only one may have.
        if any(store for rule in functions[1:2] for store in rule.stores):
            for store in filter(None, functions[0].stores):
                store.reset()
        return results

    def _record(
        self, primitive: Any, bind: Callable[..., PyTree], args: Sequence[Any], params: Hashable
    ) -> PyTree:
        """Record `bind(*args)`. Without `params`, the call is identified by tracing it."""
        needs_x64, closed_over = jax.enable_x64.value, []
        context = (primitive, needs_x64, jax.default_matmul_precision.value, *map(jax.typeof, args))
        signature = None if params is None else signatures.get((params, *context))
        if signature is None:
            with set_current_trace(self):
                traced, result = jax.make_jaxpr(bind, return_shape=True)(*args)
            jaxpr, closed_over = traced.jaxpr, traced.consts
            structure = jax.tree.structure(result)
            key = (_compute_fingerprint(traced), *context)
            signature = signatures.get(key) or Signature(
                lambda *xs: jax.core.eval_jaxpr(
                    jaxpr, xs[len(jaxpr.invars) :], *xs[: len(jaxpr.invars)]
                ),
                traced.out_avals,
                primitive,
                needs_x64,
                result_structure=structure,
            )
            intern_signature(key, signature)
            if params is not None and not closed_over:
                intern_signature((params, *context), signature)
        with jax.core.eval_context():
            operands = [
                x if isinstance(x, jax.Array) else jax.device_put(x) for x in (*args, *closed_over)
            ]
        with self._tape.lock:
            results = self._tape.append(signature, list(map(self._tape.get_index, operands)))
        return signature.result_structure.unflatten(results)


def _compute_fingerprint(traced: Any) -> Hashable:
    """A digest of a traced call. It covers custom derivative rules, by tracing the gradient too."""
    jaxpr, constant_count = traced.jaxpr, len(traced.consts)
    jaxprs = [jaxpr]

    def compute_gradients(*operands: jax.Array) -> PyTree:
        results, pullback = jax.vjp(
            lambda *xs: jax.core.eval_jaxpr(jaxpr, xs[:constant_count], *xs[constant_count:]),
            *operands,
        )
        floats = [
            y if jax.numpy.issubdtype(y.dtype, np.inexact) else np.zeros(y.shape, jax.dtypes.float0)
            for y in results
        ]
        return [x for x in pullback(floats) if x.dtype != jax.dtypes.float0]

    if "custom_" in str(jaxpr):
        try:
            jaxprs.append(
                jax.make_jaxpr(compute_gradients)(
                    *(v.aval for v in (*jaxpr.constvars, *jaxpr.invars))
                )
            )
        except (TypeError, ValueError, NotImplementedError):
            jaxprs.append("not differentiable")
    digest = hashlib.sha256(str(jaxprs).encode())
    for constant in _iter_nested_constants(jaxprs):
        if type(constant) is Deferred or jax.dtypes.issubdtype(constant.dtype, jax.dtypes.extended):
            return object()  # matches no other call
        digest.update(np.asarray(constant).tobytes())
    return digest.digest()


def _iter_nested_constants(items: Sequence[Any]) -> Iterator[Any]:
    """Yield the arrays that jaxprs among `items` contain, which their text omits."""
    for item in items:
        if isinstance(item, tuple | list):
            yield from _iter_nested_constants(item)
        elif hasattr(item, "eqns"):
            yield from getattr(item, "consts", ())
            for equation in item.eqns:
                literals = (getattr(atom, "val", 0) for atom in equation.invars)
                yield from (value for value in literals if np.ndim(value))
                yield from _iter_nested_constants(list(equation.params.values()))
