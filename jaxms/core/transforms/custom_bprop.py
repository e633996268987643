"""Using a Cell's `bprop` method as its backward rule."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxms import functional
from jaxms.core import state
from jaxms.core.compiler import deferral
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.templates import split_arrays
from jaxms.core.state import Frame, trees
from jaxms.core.tape import get_tape
from jaxms.core.tape.gradients import attach_backward_rule
from jaxms.core.tensor import boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree

Arrays = list[jax.Array]


def _stop_gradient(leaf: object) -> object:
    if not boundary.is_array(leaf):
        return leaf
    return boundary.wrap_if_array(boundary.apply_operation(functional.stop_gradient, leaf))


def conjugate(value: Any) -> Any:
    """Convert a gradient between JAX's convention and MindSpore's, which is its conjugate."""
    is_complex = getattr(getattr(value, "dtype", None), "kind", None) == "c"
    return state.defer_call(jnp.conjugate, value) if is_complex else value


def run_with_bprop(
    forward: Callable[..., PyTree],
    bprop: Callable[..., PyTree],
    parameters: list[Parameter],
    args: tuple[PyTree, ...],
) -> PyTree:
    """Return `forward(*args)`, with input gradients from `bprop(*args, out, dout)`.

    As in MindSpore, `parameters` receive no gradient through the call.
    """
    output = trees.map_leaves(_stop_gradient, forward(*trees.map_leaves(_stop_gradient, args)))
    tape = get_tape()
    if tape.should_defer(()) and not tape.is_differentiating():
        return output
    input_arrays, input_template = split_arrays(trees.map_leaves(boundary.wrap_if_array, args))
    output_arrays, output_template = split_arrays(output)

    def run_bprop(inputs: Arrays, outputs: Arrays, cotangents: Arrays) -> list[jax.Array | None]:
        args = input_template.merge_arrays(inputs)
        cotangents = list(map(conjugate, cotangents))
        gradients = bprop(*args, *map(output_template.merge_arrays, (outputs, cotangents)))
        gradients = gradients if isinstance(gradients, tuple | list) else (gradients,)
        return list(map(conjugate, _flatten_gradients(args, gradients)))

    if tape.is_differentiating():

        def run_rule(cotangents: Arrays) -> list[jax.Array | None]:
            return deferral.run_with_jax_recorded(
                run_bprop, input_arrays, output_arrays, cotangents
            )

        return output_template.merge_arrays(
            attach_backward_rule(tape, run_rule, input_arrays, output_arrays)
        )

    @jax.custom_vjp
    def select_outputs(inputs: Arrays, outputs: Arrays, weights: Arrays) -> Arrays:
        return outputs

    def run_forward(inputs: Arrays, outputs: Arrays, weights: Arrays) -> tuple[Arrays, PyTree]:
        return outputs, (inputs, outputs, weights)

    def run_backward(residuals: PyTree, cotangents: Arrays) -> tuple[Any, None, None]:
        inputs, outputs, weights = residuals
        cotangents = [
            jnp.zeros_like(output) if cotangent.dtype == jax.dtypes.float0 else cotangent
            for output, cotangent in zip(outputs, cotangents, strict=True)
        ]
        pure_function = functionalize(run_bprop, parameters, Frame(state.ALL_SLOTS))
        return pure_function(weights, inputs, outputs, cotangents)[0], None, None

    select_outputs.defvjp(run_forward, run_backward)
    weight_arrays = [parameter.array for parameter in parameters]
    return output_template.merge_arrays(select_outputs(input_arrays, output_arrays, weight_arrays))


def _flatten_gradients(
    args: tuple[PyTree, ...], gradients: Sequence[PyTree]
) -> list[jax.Array | None]:
    """Return one array, or None, for each Tensor in `args`."""
    if len(gradients) != len(args):
        raise TypeError(f"'bprop' must return {len(args)} gradient(s), but got {len(gradients)}.")
    arrays = []
    for arg, gradient in zip(args, gradients, strict=True):
        leaves = trees.flatten(arg)[0]
        values = [None] * len(leaves) if gradient is None else trees.flatten(gradient)[0]
        for leaf, value in zip(leaves, values, strict=True):
            if boundary.is_array(leaf):
                has_gradient = value is not None and leaf.dtype.dtype.kind not in "iub"
                arrays.append(boundary.to_array(value, leaf.dtype) if has_gradient else None)
    return arrays
