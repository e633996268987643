"""The base of optimizers: parameter groups, learning rates, weight decay and loss scale."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from jaxms.core.cell import Cell, execution
from jaxms.core.compiler import deferral, guards, jit
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import autodiff
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.nn._layers.containers import CellList
from jaxms.nn._optimizers.schedules import ConstantSchedule, ListSchedule
from jaxms.nn._typing import (
    Gradients,
    LearningRate,
    ParameterGroups,
    WeightDecay,
)
from jaxms.ops._assignment import AssignAdd
from jaxms.ops._composites import HyperMap, Map
from jaxms.validation import ArgumentValidator

_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


_Constant = TypeVar("_Constant")
_Init = TypeVar("_Init", bound=Callable[..., None])


class _Hyperparameters(NamedTuple):
    """The values that may differ between parameter groups."""

    learning_rate: Parameter | Cell
    weight_decay: WeightDecay
    grad_centralization: bool


def opt_init_args_register(fn: _Init) -> _Init:
    """Return `fn`. In MindSpore, this records the arguments of an optimizer's `__init__`."""
    return fn


def make_state(parameters: ParameterTuple, prefix: str, value: float = 0.0) -> ParameterTuple:
    """Return a Parameter `prefix.name` for each weight. Both parts of a complex one are `value`."""
    state = parameters.clone(prefix, value or "zeros")
    for parameter in state:
        if value and parameter.dtype.dtype.kind == "c":
            parameter.assign_value(np.full(parameter.shape, complex(value, value)))
    return state


def make_scalar_state(parameters: ParameterTuple, prefix: str, value: float) -> ParameterTuple:
    """Return a scalar Parameter for each weight, named by `prefix` and the weight's name."""
    return ParameterTuple(Parameter(value, prefix + weight.name) for weight in parameters)


class OptimizerCell(Cell):
    """The base of `nn.Optimizer` and of `experimental.optim.Optimizer`."""

    _has_batch_inputs = False
    parameters: ParameterTuple

    def flatten_gradients(self, gradients: Gradients) -> tuple[Tensor, ...]:
        """Return the gradients as a tuple, after checking that each parameter has one."""
        is_sequence = isinstance(gradients, tuple | list)
        if not is_sequence or len(gradients) != len(self.parameters):
            expected = f"a tuple of {len(self.parameters)} gradients, one for each parameter"
            actual = len(gradients) if is_sequence else type(gradients)
            raise ArgumentValidator(self).make_error(ValueError, "gradients", expected, actual)
        return tuple(gradients)


class Optimizer(OptimizerCell):
    """The base of optimizers. Call one with the gradients of its `parameters`.

    Args:
        learning_rate: A number, one value for each step, or a LearningRateSchedule.
        parameters: Parameters, or groups: dicts of "params" and, optionally, "lr",
            "weight_decay" and "grad_centralization". A group of "order_params" sets the order.
        weight_decay: A number or a Cell that maps the step to one. Without groups, parameters
            with "beta" or "gamma" in their names do not decay.
        loss_scale: The divisor of the gradients.
    """

    def __init__(
        self,
        learning_rate: LearningRate,
        parameters: ParameterGroups,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        validator = ArgumentValidator(self)
        self.loss_scale = validator.check_number("loss_scale", loss_scale, "(0, inf)")
        self.global_step = Parameter(np.zeros(1, np.int32), name="global_step")
        self.global_step_increase_tensor = Tensor([1], dtypes.int32)
        self.assignadd, self.hyper_map, self.map_ = AssignAdd(), HyperMap(), Map()
        self.hyper_map_reverse, self.map_reverse = HyperMap(reverse=True), Map(reverse=True)

        validator.check_type("parameters", parameters, Iterable, "a list of Parameters or groups")
        items: list[Any] = list(parameters)
        if not items:
            raise validator.make_error(ValueError, "parameters", "a non-empty list", parameters)
        self.is_group = isinstance(items[0], dict)
        self.is_group_lr = self.is_group and any("lr" in group for group in items)
        defaults = _Hyperparameters(
            self._make_schedule("learning_rate", learning_rate),
            self._check_weight_decay(weight_decay),
            grad_centralization=False,
        )
        hyperparameters = self._resolve_groups(
            items if self.is_group else [{"params": items}], defaults
        )
        rates, self._weight_decays, self._centralization_flags = zip(
            *hyperparameters.values(), strict=True
        )
        self._default_weight_decay = defaults.weight_decay
        self.decay_flags = tuple(
            isinstance(decay, Cell) or decay > 0 for decay in self._weight_decays
        )

        # Subclasses that were written for MindSpore read these.
        self.weight_decay = self._weight_decays if self.is_group else defaults.weight_decay
        self.optim_filter = (True,) * len(hyperparameters)
        self.need_scale, self.exec_weight_decay = loss_scale != 1, any(self.decay_flags)
        self.use_parallel, self.param_length = False, len(hyperparameters)
        self.reciprocal_scale = Tensor(1 / loss_scale, dtypes.float32)

        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        # A Parameter or a Cell; with group rates, a sequence of one for each parameter.
        self.learning_rate: Any
        if not self.is_group_lr:
            self.learning_rate = defaults.learning_rate
        elif self.dynamic_lr:
            cells = [rate if isinstance(rate, Cell) else ConstantSchedule(rate) for rate in rates]
            self.learning_rate = CellList(cells, auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(rates)
        self.parameters = self._parameters = ParameterTuple(hyperparameters)

    def _make_schedule(self, name: str, value: object) -> Parameter | Cell:
        """Return a Parameter for a constant, and otherwise a Cell that maps the step to a value."""
        if isinstance(value, Cell):
            return value
        validator = ArgumentValidator(self)
        if isinstance(value, Iterable) and not isinstance(value, str):
            values = np.asarray(value if hasattr(value, "shape") else list(value), np.float32)
            if values.ndim > 1 or values.size == 0:
                raise validator.make_error(
                    ValueError, name, "a number or a non-empty list of numbers", values
                )
            if values.ndim == 1:
                return ListSchedule(values, name)
            value = values.item()
        return Parameter(validator.check_number(name, value, "[0, inf)"), name)

    def _check_weight_decay(self, value: object) -> WeightDecay:
        if isinstance(value, Cell):
            return value
        return ArgumentValidator(self).check_number("weight_decay", value, "[0, inf)")

    def _parse_group(
        self, group: Mapping[str, object], index: int, defaults: _Hyperparameters
    ) -> _Hyperparameters:
        learning_rate = defaults.learning_rate
        if "lr" in group:
            learning_rate = self._make_schedule(f"learning_rate_group_{index}", group["lr"])
        grad_centralization = group.get("grad_centralization", defaults.grad_centralization)
        return _Hyperparameters(
            learning_rate,
            self._check_weight_decay(group.get("weight_decay", defaults.weight_decay)),
            ArgumentValidator(self).check_bool("grad_centralization", grad_centralization),
        )

    def _resolve_groups(
        self, groups: Sequence[Mapping[str, Any]], defaults: _Hyperparameters
    ) -> dict[Parameter, _Hyperparameters]:
        """Return the hyperparameters of each parameter, in the order of the gradients."""
        validator = ArgumentValidator(self)
        hyperparameters: dict[Parameter, _Hyperparameters] = {}
        order = None
        for index, group in enumerate(groups):
            validator.check_type("parameters", group, dict, "all groups or all Parameters")
            if group.keys() - _GROUP_KEYS:
                expected = f"groups with keys in {_GROUP_KEYS}"
                raise validator.make_error(KeyError, "parameters", expected, list(group))
            if "order_params" in group:
                order = autodiff.normalize_weights(group["order_params"])
                continue
            values = self._parse_group(group, index, defaults)
            for parameter in autodiff.normalize_weights(group["params"]):
                if parameter in hyperparameters:
                    raise validator.make_error(ValueError, "parameters", "distinct", parameter)
                skips_decay = not self.is_group and (
                    "beta" in parameter.name or "gamma" in parameter.name
                )
                hyperparameters[parameter] = (
                    values._replace(weight_decay=0.0) if skips_decay else values
                )
        if order is None:
            return hyperparameters
        if set(order) != hyperparameters.keys():
            expected = "a permutation of the parameters of the groups"
            raise validator.make_error(ValueError, "order_params", expected, order)
        return {parameter: hyperparameters[parameter] for parameter in order}

    def _should_compile(self) -> bool:
        """A built-in update is traced once. One with Python of the user's own runs on the tape."""
        return jit.should_trace_steps() or not self._has_user_code()

    def _has_user_code(self) -> bool:
        attributes = guards.get_instance_dict(self)
        rates = attributes.get("learning_rate")
        cells = (
            self,
            *(rates if isinstance(rates, CellList) else (rates,)),
            *attributes.get("_weight_decays", ()),
        )
        classes = set(map(type, cells))
        return any(
            issubclass(cls, Cell) and not cls.__module__.startswith("jaxms.") for cls in classes
        )

    def _run_construct(self, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        run_construct = super()._run_construct
        if run is not execution.run_construct:
            return deferral.run_deferred(run_construct, run, args, kwargs)
        return deferral.run_with_jax_recorded(run_construct, run, args, kwargs)

    @property
    def target(self) -> str:
        """A hint for the device of the update. MindSpore's subclasses override its setter."""
        return getattr(self, "_target", "CPU")

    @target.setter
    def target(self, value: str) -> None:
        self._set_base_target(value)

    def _set_base_target(self, value: str) -> None:
        self._target = value

    def _grad_sparse_indices_deduplicate(self, gradients: Gradients) -> Gradients:
        """Gradients in jaxms are always dense."""
        return gradients

    def _is_dynamic_lr_or_weight_decay(self) -> bool:
        return self.dynamic_lr or any(isinstance(decay, Cell) for decay in self._weight_decays)

    def _evaluate_schedule(self, schedule: Cell | _Constant) -> Tensor | _Constant:
        """Return the value of a schedule at `global_step`, and a constant unchanged."""
        if isinstance(schedule, ListSchedule):
            schedule.check_step(self.global_step)
        return schedule(self.global_step).reshape(()) if isinstance(schedule, Cell) else schedule

    def _get_learning_rates(self) -> tuple[Tensor, ...]:
        """Return the current learning rate of each parameter."""
        rates = self.get_lr()
        return rates if isinstance(rates, tuple) else (rates,) * len(self.parameters)

    def get_lr(self) -> Tensor | tuple[Tensor, ...]:
        """Return the current learning rate; with group rates, a tuple of one for each parameter."""
        if self.is_group_lr:
            return tuple(map(self._evaluate_schedule, self.learning_rate))
        return self._evaluate_schedule(self.learning_rate)

    def get_weight_decay(self) -> Tensor | tuple[Tensor, ...]:
        """Return the current weight decay; with groups, a tuple of one for each parameter."""
        if not self.is_group:
            return Tensor(self._evaluate_schedule(self._default_weight_decay), dtypes.float32)
        return tuple(
            Tensor(self._evaluate_schedule(decay), dtypes.float32) for decay in self._weight_decays
        )

    @overload
    def get_lr_parameter(self, param: Parameter) -> Parameter | Cell: ...
    @overload
    def get_lr_parameter(self, param: list[Parameter]) -> list[Parameter | Cell]: ...
    def get_lr_parameter(
        self, param: Parameter | list[Parameter]
    ) -> Parameter | Cell | list[Parameter | Cell]:
        """Return the learning-rate Parameter or schedule of a parameter, or of each in a list."""
        if isinstance(param, list):
            return [self.get_lr_parameter(item) for item in param]
        index_by_parameter = {weight: i for i, weight in enumerate(self.parameters)}
        if param not in index_by_parameter:
            raise ArgumentValidator(self).make_error(
                ValueError, "param", "one of the optimizer's parameters", param
            )
        return (
            self.learning_rate[index_by_parameter[param]]
            if self.is_group_lr
            else self.learning_rate
        )

    def decay_weight(self, gradients: Gradients) -> tuple[Tensor, ...]:
        """Add weight decay to gradients that are still multiplied by the loss scale."""
        entries = zip(
            gradients, self.parameters, self._weight_decays, self.decay_flags, strict=True
        )
        return tuple(
            (gradient + weight * (self._evaluate_schedule(decay) * self.loss_scale)).to(
                gradient.dtype
            )
            if is_decayed
            else gradient
            for gradient, weight, decay, is_decayed in entries
        )

    def gradients_centralization(self, gradients: Gradients) -> tuple[Tensor, ...]:
        """Subtract each output unit's mean gradient, in the groups that enable it.

        As in MindSpore, this skips weights whose input channel count is not a multiple of 16.
        """
        return tuple(
            g - g.mean(tuple(range(1, g.ndim)), True)
            if is_enabled and g.ndim > 1 and g.shape[1] % 16 == 0
            else g
            for g, is_enabled in zip(gradients, self._centralization_flags, strict=True)
        )

    def scale_grad(self, gradients: Gradients) -> tuple[Tensor, ...]:
        """Divide by the loss scale."""
        return tuple(g if self.loss_scale == 1 else g / self.loss_scale for g in gradients)
