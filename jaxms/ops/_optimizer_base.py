"""Applying an update rule to Parameters in place, for the operators and the optimizers."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from jaxms.core.tensor import Tensor, boundary
from jaxms.core.tensor.boundary import apply_operation
from jaxms.functional._update_operations import RuleCall, get_update_operations
from jaxms.functional._update_rules import Rule
from jaxms.ops._primitive import Primitive

RowMode = Literal["sequential", "summed", "dense"]


def _split_options(
    rule: Rule, state: Mapping[str, Tensor], options: Mapping[str, Any]
) -> tuple[list[Any], RuleCall]:
    """Return the hyperparameters that are Tensors, and the static part of the call."""
    arrays = {name: value for name, value in options.items() if boundary.is_array(value)}
    static_options = {name: value for name, value in options.items() if name not in arrays}
    return list(arrays.values()), RuleCall(rule, list(state), list(arrays), static_options)


def compute_updates(
    owner_name: str,
    rule: Rule,
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    states: Sequence[Mapping[str, Tensor]],
    options: Mapping[str, Any],
) -> list[tuple[Tensor, Tensor]]:
    """Return (variable, new value) for each weight and its state fields, without writing them."""
    arrays, call = _split_options(rule, states[0], options)
    fields = [field for state in states for field in state.values()]
    operation = get_update_operations(owner_name).update_weights
    results = apply_operation(operation, list(weights), list(gradients), fields, arrays, call)
    variables = (x for w, state in zip(weights, states, strict=True) for x in (w, *state.values()))
    return list(zip(variables, results, strict=True))


def write_updates(updates: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, ...]:
    """Write each new value to its variable, and return the values."""
    for variable, value in updates:
        variable._overwrite(value)
    return tuple(value for _, value in updates)


class OptimizerPrimitive(Primitive):
    """An operator that updates a weight and its state in place. `use_locking` is a hint."""

    _row_mode: ClassVar[RowMode] = "sequential"

    def _check_variables(self, weight: Tensor, state: Mapping[str, Tensor]) -> None:
        for variable in (weight, *state.values()):
            self._validator.check_type("var", variable, Tensor, "a Parameter")
            if variable.shape != weight.shape:
                expected = f"of the shape of its state, {variable.shape}"
                raise self._validator.make_error(ValueError, "var", expected, weight.shape)

    def _convert_options(self, weight: Tensor, options: Mapping[str, Any]) -> dict[str, Any]:
        """Make each float an input of the operation, so that a new value compiles nothing."""
        dtype = "float64" if weight.dtype.dtype.name in ("float64", "complex128") else "float32"
        return {
            name: boundary.to_array(value, dtype) if isinstance(value, float) else value
            for name, value in options.items()
        }

    def _update(
        self,
        rule: Rule,
        weight: Tensor,
        gradient: Tensor,
        state: Mapping[str, Tensor],
        indices: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor, ...]:
        """Return the new weight and state. With `indices`, `gradient` has only those rows."""
        self._check_variables(weight, state)
        options = self._convert_options(weight, options)
        if indices is None:
            updates = compute_updates(self.name, rule, [weight], [gradient], [state], options)
            return write_updates(updates)
        arrays, call = _split_options(rule, state, options)
        operation, fields = get_update_operations(self.name).update_rows, list(state.values())
        results = apply_operation(
            operation, weight, gradient, indices, fields, arrays, call, self._row_mode
        )
        return write_updates(list(zip((weight, *fields), results, strict=True)))


class LockingOptimizerPrimitive(OptimizerPrimitive):
    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = self._validator.check_bool("use_locking", use_locking)


class NesterovOptimizerPrimitive(OptimizerPrimitive):
    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        self.use_locking = self._validator.check_bool("use_locking", use_locking)
        self.use_nesterov = self._validator.check_bool("use_nesterov", use_nesterov)
