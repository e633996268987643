"""Operations that apply an update rule to whole weights, or to some of their rows."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._update_rules import Rule, State, Step, run_rule


class RuleCall:
    """The static part of an update. The dynamic hyperparameters follow `option_names`."""

    def __init__(
        self,
        rule: Rule,
        field_names: Sequence[str],
        option_names: Sequence[str],
        static_options: dict[str, Hashable],
    ) -> None:
        self.rule, self.field_names, self.option_names = rule, field_names, option_names
        self.static_options = static_options
        self._key = (rule, (*field_names,), (*option_names,), (*static_options.items(),))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleCall) and self._key == other._key

    def apply(
        self, weight: Array, gradient: Array, fields: Sequence[Array], options: Sequence[Array]
    ) -> tuple[Array, ...]:
        """Return the new weight, followed by the new state fields."""
        scalars = {}
        for name, value in zip(self.option_names, options, strict=True):
            if value.size != 1:
                raise ValueError(f"'{name}' must have one element, but got shape {value.shape}.")
            real_dtype = jnp.finfo(jnp.promote_types(weight.dtype, jnp.float32)).dtype
            scalars[name] = value.real.reshape(()).astype(real_dtype)
        state = dict(zip(self.field_names, fields, strict=True))
        weight, state = run_rule(self.rule, weight, gradient, state, self.static_options | scalars)
        return weight, *(state[name] for name in self.field_names)


def update_weights(
    weights: Sequence[Array],
    gradients: Sequence[Array],
    fields: Sequence[Array],
    options: Sequence[Array],
    call: Hashable,
) -> tuple[Array, ...]:
    """Return each new weight followed by its state. `fields` lists the state weight by weight."""
    rule_call = cast(RuleCall, call)
    results: list[Array] = []
    count = len(rule_call.field_names)
    for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
        validation.check_shape(weight.shape, gradient=gradient)
        own_fields = fields[index * count : (index + 1) * count]
        results += rule_call.apply(weight, gradient, own_fields, options)
    return tuple(results)


def update_rows(
    weight: Array,
    gradient: Array,
    indices: Array,
    fields: Sequence[Array],
    options: Sequence[Array],
    call: Hashable,
    mode: Literal["sequential", "summed", "dense"],
) -> tuple[Array, ...]:
    """Return the new weight and state, for a gradient that has only the rows `indices`.

    In "sequential" mode a repeated index is updated repeatedly. In "summed" mode its gradients are
    added first. In "dense" mode the other rows are updated too, with a gradient of zero.
    """
    validation.check_min_rank(1, var=weight)
    validation.check_rank(1, indices=indices)
    validation.check_integer_dtype(indices=indices)
    validation.check_shape((len(indices), *weight.shape[1:]), grad=gradient)
    rule_call, arrays = cast(RuleCall, call), (weight, *fields)

    def update_selected(
        arrays: tuple[Array, ...], selection: tuple[Array, Array]
    ) -> tuple[tuple[Array, ...], None]:
        index, row_gradient = selection
        rows = [x[index] for x in arrays]
        rows = list(rule_call.apply(rows[0], row_gradient, rows[1:], options))
        return tuple(x.at[index].set(row) for x, row in zip(arrays, rows, strict=True)), None

    if mode == "sequential":
        return jax.lax.scan(update_selected, arrays, (indices, gradient))[0]
    dense_gradient = jnp.zeros(weight.shape, gradient.dtype).at[indices].add(gradient)
    if mode == "dense":
        return rule_call.apply(weight, dense_gradient, fields, options)
    return update_selected(arrays, (indices, dense_gradient[indices]))[0]


class UpdateOperations(NamedTuple):
    update_weights: Callable[..., tuple[Array, ...]]
    update_rows: Callable[..., tuple[Array, ...]]


@functools.cache
def get_update_operations(name: str) -> UpdateOperations:
    """Return the two operations, with the operator's or optimizer's `name` in their errors."""

    def check_indices(weight: Array, gradient: Array, indices: Array, *_: Any, **__: Any) -> None:
        validation.check_index_range(name, "indices", indices, 0, len(weight))

    return UpdateOperations(
        operation(name, autocast=False)(update_weights),
        operation(name, autocast=False, eager_check=check_indices)(update_rows),
    )


@operation("LARSUpdate", autocast=False)
def scale_gradient_by_lars(
    weight: Array,
    gradient: Array,
    weight_square_sum: Array,
    gradient_square_sum: Array,
    weight_decay: Operand,
    learning_rate: Operand,
    epsilon: float,
    coefficient: float,
    use_clip: bool,
) -> Array:
    """Return the decayed gradient times LARS's trust ratio (You et al., 2017)."""
    validation.check_shape(weight.shape, gradient=gradient)
    weight_norm, gradient_norm = jnp.sqrt(weight_square_sum), jnp.sqrt(gradient_square_sum)
    ratio = coefficient * weight_norm / (gradient_norm + weight_decay * weight_norm + epsilon)
    ratio = jnp.where((weight_norm > 0) & (gradient_norm > 0), ratio, 1)
    if use_clip:
        ratio = jnp.where(ratio < learning_rate, ratio / learning_rate, 1)
    update = ratio * (gradient + weight_decay * weight)
    return update.astype(gradient.dtype).reshape(gradient.shape)


@functools.cache
def restrict_to_rows_with_gradient(rule: Rule) -> Rule:
    """Return `rule`, but a row whose gradient is all zero keeps its weight and its state."""

    def step(weight: Array, gradient: Array, state: State, **options: Any) -> Step:
        new_weight, new_state = rule(weight, gradient, state, **options)
        has_gradient = (gradient != 0).any(tuple(range(1, gradient.ndim)), keepdims=True)
        return jnp.where(has_gradient, new_weight, weight), {
            name: jnp.where(has_gradient, value, state[name]) if value.ndim else value
            for name, value in new_state.items()
        }

    return step
