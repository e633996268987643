"""The base classes of the operators."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import jax
from jax.sharding import NamedSharding

from jaxms.core.compiler import guards
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.transforms import custom_bprop, sharding
from jaxms.parallel import config, strategies
from jaxms.parallel.config import Strategy
from jaxms.parallel.strategies import Labels
from jaxms.typing import PyTree, Scalar, Shape
from jaxms.validation import ArgumentValidator

_CLASSES_BY_NAME: dict[str, type["Primitive"]] = {}


def _add_sharding(method: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Wrap an operator's `__call__` so that it applies the strategy given to `shard`."""

    @functools.wraps(method)
    def call_operator(self: "Primitive", /, *args: Any, **kwargs: Any) -> PyTree:
        # A call through `super()` has been sharded by the subclass's wrapper.
        if (
            self.in_strategy is None
            or not config.active_config.is_partitioned
            or type(self).__call__ is not call_operator
        ):
            return method(self, *args, **kwargs)
        # The strategy lists the inputs by position, also those that are passed by keyword.
        bound = inspect.signature(method).bind(self, *args, **kwargs)
        call = functools.partial(method, self, **bound.kwargs)
        return self._call_sharded(call, bound.args[1:], self.in_strategy)

    return call_operator


def _add_backward_rule(method: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Wrap the `__call__` of a program's operator, so that its `bprop` gives the gradients."""

    @functools.wraps(method)
    def call_operator(self: Any, /, *args: Any) -> PyTree:
        bprop = self.get_bprop() if hasattr(self, "get_bprop") else self.bprop
        return custom_bprop.run_with_bprop(functools.partial(method, self), bprop, [], args)

    return call_operator


class Primitive(guards.GuardedObject):
    """An operator: its constructor takes the attributes, and `__call__` takes the inputs.

    A subclass defines `__call__` with MindSpore's parameter names. Operators that share a
    `__call__` select their function of `jaxms.functional` with a class keyword, as in
    `class Tanh(UnaryPrimitive, operation=F.tanh)`. `Primitive(name)` calls the operator class of
    that name.
    """

    _operation: ClassVar[Callable[..., jax.Array]]
    _constructor_parameters: ClassVar[tuple[str, ...]] = ()
    # If true, `in_strategy` gives the slice counts of the output instead of the inputs.
    _strategy_applies_to_output: ClassVar[bool] = False
    in_strategy: Strategy | None = None
    out_strategy: Strategy | None = None

    def __init__(self, name: str | None = None) -> None:
        if name is not None:
            self._name = name

    def __init_subclass__(
        cls, operation: Callable[..., jax.Array] | None = None, **kwargs: Any
    ) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__init__ is not Primitive.__init__:
            cls._constructor_parameters = tuple(inspect.signature(cls.__init__).parameters)[1:]
        if cls.__module__.startswith("jaxms."):
            _CLASSES_BY_NAME.setdefault(cls.__name__.lower(), cls)
        elif {"bprop", "get_bprop"} & vars(cls).keys():
            cls.__call__ = _add_backward_rule(cls.__call__)  # type: ignore[method-assign]
        if "__call__" in vars(cls):
            cls.__call__ = _add_sharding(cls.__call__)  # type: ignore[method-assign]
        if operation is not None:
            cls._operation = staticmethod(operation)

    @_add_sharding
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        operator_class = _CLASSES_BY_NAME.get(self.name.replace("_", "").lower())
        if operator_class is None or isinstance(self, operator_class):
            return self._run_python_implementation(*args, **kwargs)
        attributes = self._get_attributes(operator_class._constructor_parameters)
        return operator_class(**attributes)(*args, **kwargs)

    def _run_python_implementation(self, *args: Any, **kwargs: Any) -> Any:
        for name in ("vm_impl", "infer_value"):
            if hasattr(self, name) and (result := getattr(self, name)(*args, **kwargs)) is not None:
                return result
        raise NotImplementedError(f"jaxms does not have the operator '{self.name}'.")

    def _get_attributes(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def shard(
        self,
        in_strategy: Strategy | None = None,
        out_strategy: Strategy | None = None,
        *,
        strategy: Strategy | None = None,
    ) -> Self:
        """Set, for each tensor input, a tuple with the slice count of each axis.

        This applies in SEMI_AUTO_PARALLEL and AUTO_PARALLEL. `strategy` is the 1.x keyword.
        """
        in_strategy = self._validator.resolve_alias(in_strategy=in_strategy, strategy=strategy)
        strategies.check_strategy_types(self.name, in_strategy, out_strategy)
        self.in_strategy, self.out_strategy = in_strategy, out_strategy
        return self

    set_strategy = shard

    def _get_axis_labels(
        self, shapes: list[Shape], inputs: Sequence[object]
    ) -> Sequence[Labels] | None:
        """Return the axis labels of each tensor input, followed by those of the output.

        Axes with the same label are sharded identically. None shards each input independently.
        """
        return None

    def _call_sharded(
        self, call: Callable[..., PyTree], inputs: tuple[object, ...], strategy: Strategy
    ) -> PyTree:
        if self._strategy_applies_to_output:
            return sharding.apply_strategy(self.name, strategy[:1], call(*inputs))
        get_output_shardings = None

        def get_input_shardings(shapes: list[Shape]) -> Sequence[NamedSharding]:
            nonlocal get_output_shardings
            labels = self._get_axis_labels(shapes, inputs)
            if labels is None:
                return strategies.make_independent_shardings(self.name, strategy, shapes)
            *input_labels, output_labels = labels
            assignment = strategies.AxisAssignment(
                self.name, strategy, shapes, input_labels, next(iter(output_labels), 0)
            )

            def get_output_shardings(output_shapes: list[Shape]) -> Sequence[NamedSharding]:
                return [assignment.make_sharding(output_shapes[0], output_labels)]

            return list(map(assignment.make_sharding, shapes, input_labels))

        output = call(*sharding.constrain_sharding(inputs, get_input_shardings, writable=True))
        if get_output_shardings and self.out_strategy is None:
            return sharding.constrain_sharding(output, get_output_shardings)
        return sharding.apply_strategy(self.name, self.out_strategy, output)

    @property
    def name(self) -> str:
        return getattr(self, "_name", type(self).__name__)

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def _validator(self) -> ArgumentValidator:
        return ArgumentValidator(self)

    def add_prim_attr(self, name: str, value: object) -> Self:
        """Set an attribute."""
        setattr(self, name, value)
        return self

    def del_prim_attr(self, name: str) -> Self:
        """Remove an attribute, if it is set."""
        if name in vars(self):
            delattr(self, name)
        return self

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the attributes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def init_prim_io_names(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.add_prim_attr("input_names", inputs).add_prim_attr("output_names", outputs)

    def set_prim_instance_name(self, instance_name: str) -> Self:
        return self.add_prim_attr("instance_name", instance_name)

    def set_stage(self, stage: int) -> Self:
        """A hint: there is one pipeline stage."""
        return self

    def set_device(self, device_target: str) -> Self:
        """A hint: the operator runs on JAX's default device."""
        return self

    def recompute(self, mode: bool = True) -> Self:
        """A hint: XLA decides which individual operators to recompute."""
        return self

    def __repr__(self) -> str:
        attributes = self._get_attributes(self._constructor_parameters)
        text = ", ".join(f"{name}={value}" for name, value in attributes.items())
        return f"Prim[{self.name}]" + (f"<{text}>" if text else "")

    # Operators with equal attributes are equal, so that two networks with the same configuration
    # have the same pytree structure.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and guards.is_equal(
            *(dict(sorted(guards.get_instance_dict(op).items())) for op in (self, other))
        )

    def __hash__(self) -> int:
        return hash(type(self))


class UnaryPrimitive(Primitive):
    """An operator that applies its `operation` to one Tensor, and has no attributes."""

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(type(self)._operation, input)


class BroadcastingPrimitive(Primitive):
    """An elementwise operator: axes that broadcast against each other are sharded identically."""

    def _get_axis_labels(self, shapes: list[Shape], inputs: Sequence[object]) -> Sequence[Labels]:
        return strategies.get_broadcast_labels([*shapes, max(shapes, key=len)])


class BinaryPrimitive(BroadcastingPrimitive):
    """An operator that applies its elementwise `operation` to two operands."""

    def __call__(self, input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
        return apply_operation(type(self)._operation, input, other)
