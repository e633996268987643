"""Computing statistics of the layers' inputs and cotangents during the backward pass.

A tap is the identity on a layer's output. It also takes an accumulator of zeros, and its backward
rule returns the statistics as that accumulator's cotangent. JAX's transposition then sums them
over iterations, branches and devices, and no activation outlives its layer's backward pass.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms_optim import _jaxprs, _sharding
from jaxms_optim._dataflow import MAX_WHILE_ITERATIONS, Scope, has_custom_derivative
from jaxms_optim._jaxprs import Jaxpr, JaxprEqn
from jaxms_optim._layers import RaggedUse, WeightUse
from jaxms_optim._typing import PyTree
from jaxms_optim._views import RuntimeScalar


class Observation(NamedTuple):
    """The forward values of one application of a weight.

    Attributes:
        gain: The RMS of the multiplier between the parameter and the operand, or None.
        iteration: The sum of the iterations of the loops that apply the same matrix.
        group_sizes: The number of rows of each expert, for a `RaggedUse`.
    """

    x: Array
    gain: Array | None
    iteration: Array
    group_sizes: Array | None
    step: Array
    device_index: Array


StatisticsFn = Callable[[WeightUse, Observation, Array], PyTree]
"""Returns the statistics of a use, given its observation and the cotangent of its output."""


@jax.custom_jvp
def _add_tangent(value: Array, other: Array) -> Array:
    """Return `value`, whose cotangent also flows to `other`."""
    return value


_add_tangent.defjvp(lambda primals, tangents: (primals[0], tangents[0] + tangents[1]))


def _add_tangents(values: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    return [
        _add_tangent(value, other) if _jaxprs.is_inexact(jax.typeof(value)) else value
        for value, other in zip(values, others, strict=True)
    ]


def _tap_output(
    compute_statistics: Callable[[Observation, Array], PyTree],
    y: Array,
    accumulator: PyTree,
    observation: Observation,
) -> Array:
    axes = _sharding.get_varying_axes((y, accumulator, observation))
    cast_to_varying = functools.partial(_sharding.cast_to_varying, axes=axes)
    x64 = jax.enable_x64.value

    def run_backward(residuals: PyTree, cotangent: Array) -> PyTree:
        observation, like = residuals
        with jax.enable_x64(x64):
            statistics = _sharding.run_with_auto_sharding(
                lambda *args: jax.tree.map(
                    lambda x, zeros: x.reshape(zeros.shape).astype(zeros.dtype),
                    compute_statistics(*args),
                    like,
                ),
                (observation, cotangent),
                like=like,
            )
        return cotangent, jax.tree.map(cast_to_varying, statistics), None

    tap = jax.custom_vjp(lambda y, accumulator, observation: y)
    tap.defvjp(lambda y, accumulator, observation: (y, (observation, accumulator)), run_backward)
    return tap(y, jax.tree.map(cast_to_varying, accumulator), lax.stop_gradient(observation))


@dataclasses.dataclass(frozen=True)
class TapInterpreter:
    """Evaluates a jaxpr with a tap on each use in `layer_indices`, and keeps its control flow.

    Attributes:
        accumulators: For each layer, zeros like its statistics, with the axes of its stack first.
        scalars: The value of each `RuntimeScalar` that is defined so far.
    """

    layer_indices: Mapping[WeightUse, int]
    statistics_fns: Sequence[StatisticsFn]
    accumulators: Sequence[PyTree]
    step: Array
    device_index: Array
    scalars: dict[RuntimeScalar, Array] = dataclasses.field(default_factory=dict)

    def evaluate_scope(self, jaxpr: Jaxpr, scope: Scope, inputs: Sequence[Any]) -> list[Any]:
        evaluate_equation = functools.partial(self._evaluate_equation, scope)
        return _jaxprs.evaluate_jaxpr(jaxpr, inputs, evaluate_equation)

    def _evaluate_nested(
        self, jaxpr: Jaxpr, scope: Scope, indices: Sequence[Array], *inputs: Any
    ) -> list[Any]:
        """Evaluate `jaxpr` in an inner trace, with `indices` as the values of `scope.indices`."""
        scalars = self.scalars | dict(zip(scope.indices, indices, strict=True))
        return dataclasses.replace(self, scalars=scalars).evaluate_scope(jaxpr, scope, inputs)

    def _evaluate_equation(self, scope: Scope, eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        bodies = scope.bodies.get(id(eqn), [])
        has_taps = any(use in self.layer_indices for body in bodies for use in body.iterate_uses())
        has_scalars = any(inner.scalars for body in bodies for inner in body.iterate_scopes())
        if has_taps or (has_scalars and _jaxprs.is_plain_call(eqn)):
            return self._evaluate_call(eqn, bodies, inputs)
        if (scalar := scope.scalars.get(id(eqn))) and scalar.compute:
            self.scalars[scalar] = scalar.compute(inputs)
        outputs = _jaxprs.bind_equation(eqn, inputs)
        for use in scope.uses.get(id(eqn), ()):
            if use in self.layer_indices:
                outputs = [self._tap_use(use, inputs, outputs[0])]
        return outputs

    def _tap_use(self, use: WeightUse, inputs: list[Any], y: Array) -> Array:
        layer_index, view = self.layer_indices[use], use.matrix
        accumulator = self.accumulators[layer_index]
        for key in filter(None, view.stack_indices):
            select_element = functools.partial(
                lax.dynamic_index_in_dim, index=self.scalars[key], keepdims=False
            )
            accumulator = jax.tree.map(select_element, accumulator)
        gains = [self.scalars[key] for key in view.gains]
        observation = Observation(
            jnp.asarray(inputs[use.input_index]),
            functools.reduce(jnp.multiply, gains) if gains else None,
            sum((self.scalars[key] for key in use.loop_indices), jnp.int32(0)),
            jnp.asarray(inputs[2]) if isinstance(use, RaggedUse) else None,
            self.step,
            self.device_index,
        )
        compute_statistics = functools.partial(self.statistics_fns[layer_index], use)
        return _tap_output(compute_statistics, y, accumulator, observation)

    def _evaluate_call(self, eqn: JaxprEqn, scopes: list[Scope], inputs: list[Any]) -> list[Any]:
        name, params, operands = (
            eqn.primitive.name,
            eqn.params,
            _jaxprs.get_body_operands(eqn, inputs),
        )
        pairs = list(zip(_jaxprs.get_bodies(eqn), scopes, strict=True))
        run_body = functools.partial(self._evaluate_nested, *pairs[0])
        if name == "scan":
            return _evaluate_scan(eqn, run_body, inputs)
        if name == "while":
            return _evaluate_while(eqn, run_body, inputs)
        if name == "shard_map":
            return self._evaluate_shard_map(eqn, scopes[0], inputs)
        if name == "cond" and not _jaxprs.is_plain_call(eqn):
            branches = [functools.partial(self._evaluate_nested, *pair, ()) for pair in pairs]
            return lax.switch(inputs[0], branches, *operands)
        if name in _jaxprs.REMAT_CALLS:
            options = {"prevent_cse": bool(params["prevent_cse"]), "policy": params["policy"]}
            return jax.checkpoint(functools.partial(run_body, ()), **options)(*inputs)
        if has_custom_derivative(eqn):
            # The rule gives the cotangents of the inputs. The body's own gradient serves its taps.
            tapped_outputs = run_body((), *lax.stop_gradient(inputs))
            return _add_tangents(_jaxprs.bind_equation(eqn, inputs), tapped_outputs)
        return self.evaluate_scope(*pairs[0], operands)

    def _evaluate_shard_map(self, eqn: JaxprEqn, scope: Scope, inputs: list[Any]) -> list[Any]:
        params = eqn.params

        def run_shard(accumulators: Sequence[PyTree], *inputs: Any) -> tuple[Any, ...]:
            indices = [lax.axis_index(key.mesh_axes) for key in scope.indices]
            interpreter = dataclasses.replace(self, accumulators=accumulators)
            return tuple(interpreter._evaluate_nested(params["jaxpr"], scope, indices, *inputs))

        run_shards = jax.shard_map(
            run_shard,
            mesh=params["mesh"],
            in_specs=(jax.P(), *params["in_specs"]),
            out_specs=tuple(params["out_specs"]),
            axis_names=params["newly_manual_axes"],
            check_vma=params["check_vma"],
        )
        return list(run_shards(self.accumulators, *inputs))


def _evaluate_scan(
    eqn: JaxprEqn, run_body: Callable[..., list[Any]], inputs: list[Any]
) -> list[Any]:
    carry_slice, length = _jaxprs.get_carry_slice(eqn), eqn.params["length"]

    def run_step(
        carry: list[Any], elements: tuple[Array, list[Any]]
    ) -> tuple[list[Any], list[Any]]:
        outputs = run_body(elements[:1], *inputs[: carry_slice.start], *carry, *elements[1])
        return outputs[: len(carry)], outputs[len(carry) :]

    sequences = (jnp.arange(length, dtype=jnp.int32), inputs[carry_slice.stop :])
    carry, outputs = lax.scan(
        run_step, inputs[carry_slice], sequences, reverse=eqn.params["reverse"]
    )
    return [*carry, *outputs]


def _evaluate_while(
    eqn: JaxprEqn, run_body: Callable[..., list[Any]], inputs: list[Any]
) -> list[Any]:
    """Differentiate the last `MAX_WHILE_ITERATIONS` iterations, and the others as the identity."""
    params, carry_slice = eqn.params, _jaxprs.get_carry_slice(eqn)
    operands = _jaxprs.get_body_operands(eqn, inputs)
    constants, initial_state = operands[: carry_slice.start], operands[carry_slice]

    def should_continue(state: list[Any]) -> Array:
        arguments = lax.stop_gradient([*inputs[: params["cond_nconsts"]], *state])
        return _jaxprs.evaluate_jaxpr(params["cond_jaxpr"], arguments)[0]

    def advance_state(carry: tuple[Array, list[Any]]) -> tuple[Array, list[Any]]:
        arguments = [*lax.stop_gradient(constants), *carry[1]]
        return carry[0] + 1, _jaxprs.evaluate_jaxpr(params["body_jaxpr"], arguments)

    start = (jnp.int32(0), lax.stop_gradient(initial_state))
    trip_count, _ = lax.while_loop(lambda carry: should_continue(carry[1]), advance_state, start)
    skipped_count = trip_count - MAX_WHILE_ITERATIONS
    _, state = lax.while_loop(lambda carry: carry[0] < skipped_count, advance_state, start)

    @jax.checkpoint
    def run_step(state: list[Any], index: Array) -> tuple[list[Any], None]:
        def run_iteration(state: list[Any]) -> list[Any]:
            return run_body([index], *constants, *state)

        return lax.cond(index < trip_count, run_iteration, lambda state: state, state), None

    indices = jnp.arange(MAX_WHILE_ITERATIONS, dtype=jnp.int32)
    return lax.scan(run_step, _add_tangents(state, initial_state), indices)[0]
