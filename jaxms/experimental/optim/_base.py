"""The base of the optimizers whose hyperparameters are in `param_groups`."""

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import jax
import numpy as np

from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.functional._update_rules import Rule, State, Step
from jaxms.nn._optimizers.base import OptimizerCell, make_scalar_state, make_state
from jaxms.nn._typing import Gradients
from jaxms.ops._optimizer_base import compute_updates, write_updates
from jaxms.validation import ArgumentValidator

Group: TypeAlias = dict[str, Any]
"""The hyperparameters of some weights by name, and the weights themselves as "params"."""
Groups: TypeAlias = Iterable[Parameter] | Iterable[Group]
StateFields: TypeAlias = Mapping[str, tuple[str, float]]
"""For each field of a rule's state, the attribute that stores it and its initial value."""


class Optimizer(OptimizerCell):
    """The base class. Call an optimizer with the gradients of its `parameters`.

    A change to a value in `param_groups` applies from the next step. A group's "lr" is a Parameter,
    which the schedulers assign.

    Args:
        params: Parameters, or dicts of "params" and the hyperparameters that differ for them.
        defaults: The hyperparameters of the groups that do not give them.
    """

    def __init__(self, params: Groups, defaults: Mapping[str, Any]) -> None:
        super().__init__(auto_prefix=False)
        validator = ArgumentValidator(self)
        if params is not None:
            validator.check_type("params", params, Iterable, "a list of Parameters or groups")
        items: list[Any] = list(params or ())
        if not items:
            raise validator.make_error(ValueError, "params", "a non-empty list", params)
        self.defaults = dict(defaults)
        self.state: dict[Parameter, dict[str, Any]] = collections.defaultdict(dict)
        self.param_groups: list[Group] = []
        self.lrs = self.parameters = ParameterTuple(())
        self.group_start_id = [0]
        self.hyper_map, self.map_ = ops.HyperMap(), ops.Map()
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Append a group of weights that are in no other group."""
        validator = ArgumentValidator(self)
        group = validator.check_type("param_group", param_group, dict, "a dict")
        weights = [group["params"]] if isinstance(group["params"], Parameter) else group["params"]
        if isinstance(weights, set):
            raise validator.make_error(TypeError, "params", "an ordered collection", weights)
        weights = ParameterTuple(weights)
        if len({*self.parameters, *weights}) < len(self.parameters) + len(weights):
            raise validator.make_error(ValueError, "params", "distinct in all groups", weights)
        group.update(self.defaults | group, params=list(weights))
        rate, decay = group.get("lr"), group.get("weight_decay", 0.0)
        if isinstance(rate, Tensor) and rate.ndim:
            raise validator.make_error(ValueError, "lr", "a scalar", rate)
        rate = validator.check_number(
            "lr", float(rate) if isinstance(rate, Tensor) else rate, "[0, inf)"
        )
        group["lr"] = Parameter(rate, f"learning_rate_group_{len(self.param_groups)}")
        group["weight_decay"] = validator.check_number("weight_decay", decay, "[0, inf)")
        self.param_groups.append(group)
        self.lrs = ParameterTuple((*self.lrs, group["lr"]))
        self.parameters = ParameterTuple((*self.parameters, *weights))
        self.group_start_id.append(len(self.parameters))

    def _decay_weight(
        self, weight_decay: float, params: Sequence[Parameter], gradients: Gradients
    ) -> Gradients:
        if not weight_decay:
            return gradients
        return tuple(g + w * weight_decay for w, g in zip(params, gradients, strict=True))

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            for key in sorted(group.keys() - {"params"}):
                value = group[key]
                lines.append(
                    f"    {key}: {value.value() if isinstance(value, Parameter) else value}"
                )
        return "\n".join([*lines, ")"])


@functools.cache
def _add_gradient_options(rule: Rule) -> Rule:
    """Return `rule` with two more options: `maximize`, and the coefficient `l2_penalty`."""

    def step(
        weight: jax.Array,
        gradient: jax.Array,
        state: State,
        maximize: bool,
        l2_penalty: jax.Array | None,
        **options: Any,
    ) -> Step:
        gradient = -gradient if maximize else gradient
        gradient = gradient if l2_penalty is None else gradient + l2_penalty * weight
        return rule(weight, gradient, state, **options)

    return step


@functools.lru_cache(maxsize=256)
def _make_scalar(value: float, dtype: str) -> jax.Array:
    """Return a hyperparameter as an input of the update, so that a new value compiles nothing."""
    return boundary.to_array(np.array(value, dtype))


class RuleOptimizer(Optimizer):
    """Applies an update rule to each group, as one operation."""

    _rule: ClassVar[Rule]
    # Whether the rule takes `weight_decay`. Otherwise it is added to the gradient.
    _has_decoupled_weight_decay: ClassVar[bool] = False
    _state_fields: ClassVar[StateFields]
    # The fields with one number for each weight.
    _scalar_fields: ClassVar[tuple[str, ...]] = ()
    # The attribute that counts the steps, if the rule needs one.
    _counter_name: ClassVar[str | None] = "step_t"
    # The interval of each numeric hyperparameter, or of both elements of a pair.
    _intervals: ClassVar[Mapping[str, str]] = {
        "betas": "[0, 1)",
        "rho": "[0, 1]",
        **dict.fromkeys(("eps", "lr_decay", "momentum", "momentum_decay"), "[0, inf)"),
        **dict.fromkeys(("initial_accumulator_value", "alpha"), "[0, inf)"),
        **dict.fromkeys(("lambd", "t0", "dampening", "step_sizes"), "[-inf, inf]"),
    }

    def __init__(self, params: Groups, **defaults: Any) -> None:
        super().__init__(params, defaults)
        if self._counter_name is not None:
            setattr(self, self._counter_name, self._make_counter(self._counter_name))

    def _make_counter(self, name: str) -> Parameter:
        return Parameter(0, name)

    def _advance_counter(self) -> Tensor | None:
        """Count this step, and return its number, from 1."""
        if self._counter_name is None:
            return None
        return ops.assign_add(getattr(self, self._counter_name), 1)

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        """Return the rule's hyperparameters other than the learning rate and the weight decay."""
        raise NotImplementedError

    def _get_used_fields(self, group: Group) -> Iterable[str]:
        return self._state_fields

    def _get_initial_value(self, group: Group, field: str) -> float:
        return self._state_fields[field][1]

    def _check_group(self, group: Group) -> None:
        validator = ArgumentValidator(self)
        for name in self.defaults:
            if isinstance(self.defaults[name], bool) or name in ("maximize", "nesterov", "amsgrad"):
                validator.check_bool(name, group[name])
            elif name in self._intervals:
                values = group[name] if name in ("betas", "step_sizes") else (group[name],) * 2
                if len(validator.check_type(name, values, tuple | list, "a pair")) != 2:
                    raise validator.make_error(ValueError, name, "a pair", values)
                for value in values:
                    validator.check_number(name, value, self._intervals[name])

    def add_param_group(self, param_group: Group) -> None:
        ArgumentValidator(self).check_type("param_group", param_group, dict, "a dict")
        self._check_group(self.defaults | param_group)
        super().add_param_group(param_group)
        weights = ParameterTuple(param_group["params"])
        for field, (name, _) in self._state_fields.items():
            value = self._get_initial_value(param_group, field)
            if field in self._scalar_fields:
                state = make_scalar_state(weights, f"{name}_", value)
            else:
                state = make_state(weights, name, value)
            setattr(self, name, ParameterTuple((*getattr(self, name, ()), *state)))

    def construct(self, gradients: Gradients) -> bool:
        gradients, step = self.flatten_gradients(gradients), self._advance_counter()
        for index, group in enumerate(self.param_groups):
            start, stop = self.group_start_id[index : index + 2]
            if start < stop:
                self._update_group(group, slice(start, stop), gradients, step)
        return True

    def _update_group(
        self, group: Group, indices: slice, gradients: Gradients, step: Tensor | None
    ) -> None:
        weights, decay = self.parameters[indices], group["weight_decay"]
        options = {"learning_rate": group["lr"], "maximize": group.get("maximize", False)}
        if self._has_decoupled_weight_decay:
            options.update(weight_decay=decay, l2_penalty=None)
        else:
            options.update(l2_penalty=decay or None)
        options |= self._get_options(group, step)
        has_float64 = any(w.dtype in (dtypes.float64, dtypes.complex128) for w in weights)
        for name, value in options.items():
            if isinstance(value, int | float | np.number) and not isinstance(value, bool):
                options[name] = _make_scalar(value, "float64" if has_float64 else "float32")
        fields = list(self._get_used_fields(group))
        members = [getattr(self, self._state_fields[field][0])[indices] for field in fields]
        states = [dict(zip(fields, values, strict=True)) for values in zip(*members, strict=True)]
        rule = _add_gradient_options(type(self)._rule)
        write_updates(
            compute_updates(type(self).__name__, rule, weights, gradients[indices], states, options)
        )
