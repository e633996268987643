"""Following the parameters through a jaxpr, to the equations that apply them."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
from jax.extend.core import Literal

from jaxms_optim import _jaxprs, _propagation, _sharding
from jaxms_optim._jaxprs import Jaxpr, JaxprEqn
from jaxms_optim._layers import EmbeddingUse, WeightUse, match_weight_uses
from jaxms_optim._propagation import Origin
from jaxms_optim._views import ParameterView, RuntimeScalar

MAX_WHILE_ITERATIONS = 16
"""Statistics are collected from this many final iterations of a `while` loop."""

# A call with a custom derivative is inlined only if it is linear, where the rule has no effect.
_LINEAR_PRIMITIVES = {
    *_propagation.RESHAPE_PRIMITIVES,
    *("add", "conv_general_dilated", "dot_general", "gather", "pad", "platform_index", "transpose"),
}
_NON_DIFFERENTIABLE_PRIMITIVES = {
    "custom_partitioning", "ffi_call", "io_callback", "pallas_call", "pure_callback", "while",
}  # fmt: skip
# The consumers of additive tables and of weight penalties. They do not make a parameter a matrix.
_NON_MATRIX_PRIMITIVES = {"abs", "add", "broadcast_in_dim", "integer_pow", "reduce_sum", "square"}


@dataclasses.dataclass
class Scope:
    """What was found in one call of a jaxpr. The dicts are keyed by the `id` of an equation.

    Attributes:
        bodies: For a call or a control-flow equation, the scope of each of its bodies.
        scalars: The scalar that the equation defines from its operands.
        indices: The loop iteration or the device indices that are defined on entry.
        biases: Pairs of a use and a parameter that is added to its output along its channels.
        matrices: Parameters that are applied as matrices, by equations that are not layers.
    """

    uses: dict[int, list[WeightUse]] = dataclasses.field(default_factory=dict)
    bodies: dict[int, list["Scope"]] = dataclasses.field(default_factory=dict)
    scalars: dict[int, RuntimeScalar] = dataclasses.field(default_factory=dict)
    indices: list[RuntimeScalar] = dataclasses.field(default_factory=list)
    biases: list[tuple[WeightUse, ParameterView]] = dataclasses.field(default_factory=list)
    matrices: list[ParameterView] = dataclasses.field(default_factory=list)

    def iterate_scopes(self) -> Iterator["Scope"]:
        yield self
        for body in itertools.chain(*self.bodies.values()):
            yield from body.iterate_scopes()

    def iterate_uses(self) -> Iterator[WeightUse]:
        for scope in self.iterate_scopes():
            yield from itertools.chain(*scope.uses.values())


@dataclasses.dataclass(frozen=True)
class _Context:
    """The control flow around an equation.

    Attributes:
        run_count: How many times the equation runs, over all iterations and devices.
    """

    loop_indices: tuple[RuntimeScalar, ...] = ()
    run_count: int = 1
    is_direct: bool = True


def has_custom_derivative(eqn: JaxprEqn) -> bool:
    """Return whether the derivative of `eqn` may differ from that of its body."""
    return eqn.primitive.name in _jaxprs.CUSTOM_DERIVATIVE_CALLS and not (
        _LINEAR_PRIMITIVES.issuperset(_jaxprs.iterate_primitive_names(_jaxprs.get_bodies(eqn)[0]))
    )


def _is_differentiable(jaxpr: Jaxpr, scope: Scope) -> bool:
    """Return whether `jaxpr` has a gradient, once the loops that contain layers are bounded."""
    for eqn in _jaxprs.open_jaxpr(jaxpr).eqns:
        name, scopes = eqn.primitive.name, scope.bodies.get(id(eqn), [])
        is_bounded = name == "while" and any(any(body.iterate_uses()) for body in scopes)
        if name in _NON_DIFFERENTIABLE_PRIMITIVES and not is_bounded:
            return False
        pairs = itertools.zip_longest(_jaxprs.get_bodies(eqn), scopes, fillvalue=Scope())
        if name not in _jaxprs.CUSTOM_DERIVATIVE_CALLS and not all(
            itertools.starmap(_is_differentiable, pairs)
        ):
            return False
    return True


class Dataflow:
    """The uses of the first `parameter_count` inputs of `jaxpr`.

    Attributes:
        scope: The scope of `jaxpr`, which contains all others.
        hidden_uses: The uses whose output reaches the input of a use.
    """

    def __init__(self, jaxpr: Jaxpr, parameter_count: int) -> None:
        self._gradient_flow, self.scope = _jaxprs.GradientFlow(), Scope()
        self.hidden_uses: set[WeightUse] = set()
        variables = _jaxprs.open_jaxpr(jaxpr).invars
        origins = [Origin()] * len(variables)
        for index, var in enumerate(variables[:parameter_count]):
            if jnp.issubdtype(var.aval.dtype, jnp.floating):
                origins[index] = Origin.from_view(ParameterView(index, var.aval.shape))
        active = self._gradient_flow.find_active_variables(jaxpr, (True,))
        self._visit_jaxpr(jaxpr, origins, active, self.scope, _Context())

    def _visit_jaxpr(
        self,
        jaxpr: Jaxpr,
        inputs: Sequence[Origin],
        active: set[Any],
        scope: Scope,
        context: _Context,
    ) -> list[Origin]:
        """Fill `scope`, and return the origins of the outputs of `jaxpr`."""
        jaxpr = _jaxprs.open_jaxpr(jaxpr)
        origins = dict(zip(jaxpr.invars, inputs, strict=True))

        def get_origins(atoms: Sequence[Any]) -> list[Origin]:
            return [Origin() if isinstance(x, Literal) else origins.get(x, Origin()) for x in atoms]

        for eqn in jaxpr.eqns:
            operands = get_origins(eqn.invars)
            if _jaxprs.get_bodies(eqn) and any(operand.views for operand in operands):
                outputs = self._visit_call(eqn, operands, active, scope, context)
            else:
                outputs = self._visit_primitive(eqn, operands, active, scope, context)
            origins.update(zip(eqn.outvars, outputs, strict=True))
        return get_origins(jaxpr.outvars)

    def _visit_primitive(
        self,
        eqn: JaxprEqn,
        operands: list[Origin],
        active: set[Any],
        scope: Scope,
        context: _Context,
    ) -> list[Origin]:
        has_gradient = not active.isdisjoint(eqn.outvars)
        uses = match_weight_uses(eqn, [operand.views for operand in operands])
        if uses and eqn.outvars[0].aval.size:
            for use in uses:
                _set_context(use, context, has_gradient)
            if has_gradient:
                self.hidden_uses |= operands[uses[0].input_index].upstream_uses
            scope.uses[id(eqn)] = uses
            has_bias = not isinstance(uses[0], EmbeddingUse) and not uses[0].matrix.concatenation
            return [Origin.from_uses(uses, has_bias)]
        if eqn.primitive.name == "add":
            scope.biases += _propagation.match_biases(*operands)
        outputs, scalar = _propagation.propagate_origins(eqn, operands)
        if scalar is not None:
            scope.scalars[id(eqn)] = scalar
        is_consumer = has_gradient and not any(output.views for output in outputs)
        if is_consumer and eqn.primitive.name not in _NON_MATRIX_PRIMITIVES:
            scope.matrices += [view for x in operands for view in x.views if view.is_matrix]
        return outputs

    def _visit_call(
        self,
        eqn: JaxprEqn,
        operands: list[Origin],
        active: set[Any],
        scope: Scope,
        context: _Context,
    ) -> list[Origin]:
        name, bodies = eqn.primitive.name, _jaxprs.get_bodies(eqn)
        if name == "while" and eqn.params["cond_jaxpr"].out_avals[0].shape:  # under `vmap`
            return self._visit_primitive(eqn, operands, active, scope, context)
        is_opaque = has_custom_derivative(eqn)
        is_control_flow = name in ("cond", "scan", "shard_map", "while")
        is_control_flow &= not _jaxprs.is_plain_call(eqn)
        if is_opaque or is_control_flow:
            context = dataclasses.replace(context, is_direct=False)
        inputs = _jaxprs.get_body_operands(eqn, operands)
        indices: list[RuntimeScalar] = []
        if name in ("scan", "while"):
            inputs, indices, context = _enter_loop(eqn, inputs, context)
        elif name == "shard_map":
            inputs, indices, context = _enter_shard_map(eqn, inputs, context)
        scopes, results = [Scope(indices=indices) for _ in bodies], []
        for body, body_scope in zip(bodies, scopes, strict=True):
            body_active = self._gradient_flow.find_active_in_body(eqn, body, active)
            results.append(self._visit_jaxpr(body, inputs, body_active, body_scope, context))
        if is_opaque and not (
            any(scopes[0].iterate_uses()) and _is_differentiable(bodies[0], scopes[0])
        ):
            scope.matrices += [
                view for body in scopes[0].iterate_scopes() for view in body.matrices
            ]
            scope.matrices += [use.matrix for use in scopes[0].iterate_uses()]
            return _propagation.propagate_origins(eqn, operands)[0]
        scope.bodies[id(eqn)] = scopes
        if is_control_flow:
            return [Origin.merge(outputs) for outputs in zip(*results, strict=True)]
        if not is_opaque and name not in _jaxprs.REMAT_CALLS:
            return results[0]
        # The scalars of these bodies belong to an inner trace, so no view may carry them out.
        inner_scalars = {x for body in scopes[0].iterate_scopes() for x in body.scalars.values()}
        return [
            Origin.merge([output])
            if any(view.runtime_scalars & inner_scalars for view in output.views)
            else output
            for output in results[0]
        ]


def _set_context(use: WeightUse, context: _Context, has_gradient: bool) -> None:
    view = use.matrix
    axes = zip(view.stack_indices, view.stack_shape, strict=True)
    use.repeat_count = max(context.run_count // math.prod(n for index, n in axes if index), 1)
    use.loop_indices = [index for index in context.loop_indices if index not in view.stack_indices]
    use.has_gradient = has_gradient
    use.is_direct &= context.is_direct and view.is_plain and not view.stack_indices


def _enter_loop(
    eqn: JaxprEqn, operands: list[Origin], context: _Context
) -> tuple[list[Origin], list[RuntimeScalar], _Context]:
    """Return the origins of the body's inputs, the loop's iteration and the body's context."""
    index, carry = RuntimeScalar(), _jaxprs.get_carry_slice(eqn)
    body = _jaxprs.open_jaxpr(_jaxprs.get_bodies(eqn)[0])
    length = eqn.params.get("length", MAX_WHILE_ITERATIONS)
    inputs = operands[: carry.start]
    for origin, var, output in zip(operands[carry], body.invars[carry], body.outvars, strict=False):
        inputs.append(origin if var is output else Origin.merge([origin]))
    for origin in operands[carry.stop :]:
        view = origin.get_single_view()
        if view is None or not length:
            inputs.append(Origin.merge([origin]))
        else:
            element = view.push_stack_axis(0, length, index).append_step(None, view.shape[1:])
            inputs.append(Origin.from_view(element))
    context = _Context((*context.loop_indices, index), context.run_count * length, False)
    return inputs, [index], context


def _enter_shard_map(
    eqn: JaxprEqn, operands: list[Origin], context: _Context
) -> tuple[list[Origin], list[RuntimeScalar], _Context]:
    """As `_enter_loop`, with the device indices. The shards of a weight become a stack."""
    axis_sizes, inputs, indices = eqn.params["mesh"].shape, [], []
    for origin, spec in zip(operands, eqn.params["in_specs"], strict=True):
        if (view := origin.get_single_view()) is None:
            inputs.append(Origin.merge([origin]))
            continue
        for axis, names in enumerate(spec):
            if names is not None:
                indices.append(RuntimeScalar(mesh_axes=_sharding.to_axis_tuple(names)))
                shard_count = math.prod(axis_sizes[name] for name in indices[-1].mesh_axes)
                view = view.push_stack_axis(axis, shard_count, indices[-1])
        inputs.append(Origin.from_view(view))
    device_count = math.prod(axis_sizes[name] for name in eqn.params["newly_manual_axes"])
    return inputs, indices, dataclasses.replace(context, run_count=context.run_count * device_count)
