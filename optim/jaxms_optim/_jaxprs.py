"""Traversing and interpreting jaxprs, with the calls and control flow inside them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal, jaxprs_in_params

# JAX's own JaxprEqn is typed with abstract values that have no shapes.
JaxprEqn = Any
# A jaxpr, closed or open.
Jaxpr = Any
Result = TypeVar("Result")

CUSTOM_DERIVATIVE_CALLS = ("custom_jvp_call", "custom_vjp_call")
REMAT_CALLS = ("checkpoint", "remat2")
# For each primitive with one body, the parameter that contains it.
_BODY_PARAMETERS = {
    **dict.fromkeys(("jit", "scan", "shard_map", *REMAT_CALLS), "jaxpr"),
    **dict.fromkeys(("closed_call", *CUSTOM_DERIVATIVE_CALLS), "call_jaxpr"),
    "while": "body_jaxpr",
}


def open_jaxpr(jaxpr: Jaxpr) -> Jaxpr:
    return getattr(jaxpr, "jaxpr", jaxpr)


def is_plain_call(eqn: JaxprEqn) -> bool:
    """Return whether `eqn` is equivalent to its body, in values and in derivatives.

    For `lax.platform_dependent` that is the default branch: a layer's reference implementation.
    """
    if eqn.primitive.name == "cond":
        return (eqn.params.get("branches_platforms") or [()])[-1] is None
    return eqn.primitive.name in ("jit", "closed_call")


def get_bodies(eqn: JaxprEqn) -> Sequence[Jaxpr]:
    """Return the jaxprs that compute the outputs of `eqn` from its last operands."""
    if eqn.primitive.name == "cond":
        return eqn.params["branches"][-1:] if is_plain_call(eqn) else eqn.params["branches"]
    key = _BODY_PARAMETERS.get(eqn.primitive.name)
    return () if key is None else (eqn.params[key],)


def get_body_operands(eqn: JaxprEqn, operands: Sequence[Result]) -> list[Result]:
    """Drop the branch index of a `cond`, and the constants of a `while` loop's predicate."""
    return list(operands[len(operands) - len(open_jaxpr(get_bodies(eqn)[0]).invars) :])


def get_carry_slice(eqn: JaxprEqn) -> slice:
    """Return the inputs of the body of `eqn` that its first outputs replace in each iteration."""
    if eqn.primitive.name == "while":
        return slice(eqn.params["body_nconsts"], eqn.params["body_nconsts"] + len(eqn.outvars))
    if eqn.primitive.name != "scan":
        return slice(0, 0)
    if "ft_in" in eqn.params:  # JAX 0.11
        constant_count, carry_count, _ = map(len, eqn.params["ft_in"].unpack())
    else:
        constant_count, carry_count = eqn.params["num_consts"], eqn.params["num_carry"]
    return slice(constant_count, constant_count + carry_count)


def find_nested_jaxprs(jaxpr: Jaxpr) -> set[Jaxpr]:
    """Return `jaxpr` and all the jaxprs in the parameters of its equations, recursively."""
    pending, jaxprs = [open_jaxpr(jaxpr)], set()
    while pending:
        if (inner := pending.pop()) not in jaxprs:
            jaxprs.add(inner)
            pending += [body for eqn in inner.eqns for body in jaxprs_in_params(eqn.params)]
    return jaxprs


def iterate_primitive_names(jaxpr: Jaxpr) -> Iterator[str]:
    """Yield the name of each primitive in `jaxpr` and in its bodies, except those of calls."""
    for eqn in open_jaxpr(jaxpr).eqns:
        name = eqn.primitive.name
        if not is_plain_call(eqn) and name not in (*CUSTOM_DERIVATIVE_CALLS, *REMAT_CALLS):
            yield name
        for body in get_bodies(eqn):
            yield from iterate_primitive_names(body)


def is_inexact(aval: Any) -> bool:
    return jnp.issubdtype(getattr(aval, "dtype", bool), jnp.inexact)


class GradientFlow:
    """Finds the variables that a cotangent reaches, and caches the result for each jaxpr."""

    def __init__(self) -> None:
        self.find_active_variables = functools.cache(self._find_active_variables)

    def _find_active_variables(self, jaxpr: Jaxpr, active_outputs: tuple[bool, ...]) -> set[Any]:
        jaxpr = open_jaxpr(jaxpr)
        active: set[Any] = set()

        def activate_atoms(atoms: Sequence[Any], flags: Sequence[bool]) -> None:
            active.update(
                atom
                for atom, flag in zip(atoms, flags, strict=True)
                if flag and not isinstance(atom, Literal) and is_inexact(atom.aval)
            )

        activate_atoms(jaxpr.outvars, active_outputs)
        for eqn in reversed(jaxpr.eqns):
            if active.isdisjoint(eqn.outvars) or eqn.primitive.name == "stop_gradient":
                continue
            if not get_bodies(eqn) or eqn.primitive.name in CUSTOM_DERIVATIVE_CALLS:
                activate_atoms(eqn.invars, [True] * len(eqn.invars))
                continue
            for body in get_bodies(eqn):
                body_active = self.find_active_in_body(eqn, body, active)
                flags = [var in body_active for var in open_jaxpr(body).invars]
                activate_atoms(get_body_operands(eqn, eqn.invars), flags)
        return active

    def find_active_in_body(self, eqn: JaxprEqn, body: Jaxpr, active: set[Any]) -> set[Any]:
        """Return the active variables of `body`, given the `active` ones around `eqn`."""
        flags = [var in active for var in eqn.outvars]
        carry = open_jaxpr(body).invars[get_carry_slice(eqn)]
        while True:
            body_active = self.find_active_variables(body, tuple(flags))
            new_flags = [flags[i] or var in body_active for i, var in enumerate(carry)]
            if new_flags == flags[: len(carry)]:
                return body_active
            flags[: len(carry)] = new_flags


def bind_equation(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    """Evaluate `eqn` unmodified."""
    if eqn.primitive.name in CUSTOM_DERIVATIVE_CALLS:
        # A rule receives constants as they are, and may index one with a traced value.
        inputs = list(map(jnp.asarray, inputs))
    with eqn.ctx.manager:
        outputs = eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(eqn.params))
    return list(outputs) if eqn.primitive.multiple_results else [outputs]


def evaluate_jaxpr(
    jaxpr: Jaxpr,
    arguments: Sequence[Any],
    evaluate_equation: Callable[[JaxprEqn, list[Any]], list[Any]] = bind_equation,
) -> list[Any]:
    """Interpret `jaxpr`, with `evaluate_equation` for each of its equations."""
    jaxpr, constants = open_jaxpr(jaxpr), getattr(jaxpr, "consts", ())
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))

    def read_atom(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for eqn in jaxpr.eqns:
        outputs = evaluate_equation(eqn, [read_atom(atom) for atom in eqn.invars])
        values.update(zip(eqn.outvars, outputs, strict=True))
    return [read_atom(atom) for atom in jaxpr.outvars]


def enable_x64_for(jaxpr: Jaxpr) -> AbstractContextManager[None]:
    """Enable x64 mode if `jaxpr` has 64-bit values, which evaluation would otherwise truncate."""
    variables = (
        var
        for inner in find_nested_jaxprs(jaxpr)
        for var in (*inner.constvars, *inner.invars, *(v for e in inner.eqns for v in e.outvars))
    )
    dtypes = {getattr(var.aval, "dtype", "") for var in variables}
    return jax.enable_x64(jax.enable_x64.value or any(str(x).endswith("64") for x in dtypes))


def _bind_channels_last(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name, bodies = eqn.primitive.name, get_bodies(eqn)
    if name == "conv_general_dilated":
        return [_convolve_channels_last(eqn, *inputs)]
    if not any("conv_general_dilated" in iterate_primitive_names(body) for body in bodies):
        return bind_equation(eqn, inputs)
    if is_plain_call(eqn) or name in CUSTOM_DERIVATIVE_CALLS:
        return evaluate_jaxpr(bodies[0], get_body_operands(eqn, inputs), _bind_channels_last)
    if name != "scan" and name not in REMAT_CALLS:
        return bind_equation(eqn, inputs)
    body = jax.make_jaxpr(lambda *inputs: evaluate_jaxpr(bodies[0], inputs, _bind_channels_last))(
        *(var.aval for var in open_jaxpr(bodies[0]).invars)
    )
    body = body if name == "scan" else open_jaxpr(body)
    return bind_equation(eqn.replace(params=eqn.params | {"jaxpr": body}), inputs)


def _convolve_channels_last(eqn: JaxprEqn, x: Any, kernel: Any) -> Any:
    input_spec, kernel_spec, output_spec = eqn.params["dimension_numbers"]
    rank = len(input_spec)
    image_spec = (0, rank - 1, *range(1, rank - 1))
    dimension_numbers = lax.ConvDimensionNumbers(
        image_spec, (rank - 1, rank - 2, *range(rank - 2)), image_spec
    )
    x = lax.transpose(x, (input_spec[0], *input_spec[2:], input_spec[1]))
    kernel = lax.transpose(kernel, (*kernel_spec[2:], kernel_spec[1], kernel_spec[0]))
    y = eqn.primitive.bind(x, kernel, **(eqn.params | {"dimension_numbers": dimension_numbers}))
    return lax.transpose(y, np.argsort((output_spec[0], *output_spec[2:], output_spec[1])).tolist())


def run_with_channels_last_convolutions(function: Callable[[], Result]) -> Result:
    """Return `function()`, with every convolution rewritten to the NHWC layout.

    Inside `lax.cond`, XLA's CPU backend runs any other layout, and so any gradient of a
    convolution, in a loop that is about forty times slower.
    """
    jaxpr, output_shapes = jax.make_jaxpr(function, return_shape=True)()
    with enable_x64_for(jaxpr):
        outputs = evaluate_jaxpr(jaxpr, (), _bind_channels_last)
    return jax.tree.unflatten(jax.tree.structure(output_shapes), outputs)
