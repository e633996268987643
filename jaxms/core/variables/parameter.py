"""Parameter: a Tensor that is also a Flax NNX Variable."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, cast

import jax
import numpy as np
from flax import nnx
from flax.typing import MISSING
from jax.extend.core import get_opaque_trace_state

from jaxms.core import state
from jaxms.core.state import Slot
from jaxms.core.tensor import Tensor, boundary, wrap_array
from jaxms.core.variables import initializers, traced_sampling
from jaxms.typing import ArrayLike, TensorData
from jaxms.validation import ArgumentValidator

DEFAULT_NAME = "Parameter"


class SlotVariable(Slot, nnx.Variable[Any]):
    """An NNX Variable stored in a Slot, so that NNX reads and writes through the active frame."""

    __setattr__: Any = object.__setattr__

    @property
    def _raw_value(self) -> Any:
        return self.array

    @_raw_value.setter
    def _raw_value(self, value: Any) -> None:
        if "_creation_index" not in vars(self):
            self._initialize_storage(value)
        elif value is not (current := self._read_untracked()) and value is not getattr(
            current, "source", None
        ):
            self._write(value)

    def _initialize_storage(self, value: jax.Array) -> None:
        self._value, self._creation_index, self._trace = (
            value,
            next(state.creation_counter),
            get_opaque_trace_state(),
        )

    @property
    def _can_update(self) -> bool:
        return self._is_writable()

    def _check_can_update(self) -> None:
        """`_write` checks this, with a message that names the variable."""

    def __getattr__(self, name: str) -> Any:
        # NNX would forward to the JAX array, whose methods differ from MindSpore's.
        if not name.startswith("_") and self.has_metadata(name):
            return self.get_metadata(name)
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    __hash__ = object.__hash__


class Parameter(Tensor, SlotVariable):  # type: ignore[misc]
    """A named Tensor that a Cell owns. It is an `nnx.Param` while `requires_grad` is true.

    Args:
        default_input: The initial value. A Python int becomes int32.
        name: The name in checkpoints. By default, a Cell assigns the attribute path.
        requires_grad: Whether the Parameter is trainable.
        layerwise_parallel: Each rank has its own weight, whose gradient is not reduced.
        parallel_optimizer: `enable_parallel_optimizer` may shard its optimizer state.
        storage_format: Ignored. It selects a memory layout on Ascend.
        device: None, "CPU" or "Remote". Ignored: it selects offloading on Ascend.
    """

    layerwise_parallel, parallel_optimizer = False, True
    # Settings of MindSpore's runtime and compiler, which have no effect here.
    cache_enable = parallel_optimizer_comm_recompute = sliced = False
    cache_shape: Sequence[int] = ()
    comm_fusion, key = 1, -1
    inited_param = None
    _is_variable = True
    # Set for an optimizer that needs the function behind its gradients.
    _call_record_key: object = None

    def __init__(
        self,
        default_input: TensorData,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        if device is not None:
            ArgumentValidator("Parameter").check_choice("device", device, ("CPU", "Remote"))
        dtype = np.int32 if type(default_input) is int else None
        array = boundary.to_array(default_input, dtype)
        if requires_grad:
            traced_sampling.warn_if_members_share(array)
        nnx.Variable.__init__(self, array)
        self.name = name
        self.requires_grad = requires_grad
        self.layerwise_parallel, self.parallel_optimizer = layerwise_parallel, parallel_optimizer

    @property
    def name(self) -> str:
        return self.get_metadata("name", DEFAULT_NAME)

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise ValueError(f"The name of a Parameter must be a string, but got {name!r}.")
        self.set_metadata("name", (name or "").strip() or DEFAULT_NAME)

    @property
    def requires_grad(self) -> bool:
        frame, trainable = state.active_frame.get(), self._is_trainable()
        if frame and frame.tracing_frame:
            frame.tracing_frame.add_value_guard(self._is_trainable, trainable)
        return trainable

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if not isinstance(value, bool):
            raise TypeError(f"'requires_grad' must be a bool, but got {value!r}.")
        if value != self._is_trainable():
            self._set_trainable(value)
            state.revision.number += 1

    def _is_trainable(self) -> bool:
        return issubclass(type(self), nnx.Param)

    def _set_trainable(self, value: bool) -> None:
        # `nnx.grad` selects the variables to differentiate by their class.
        self.__class__ = _get_trainable_class(type(self)) if value else type(self).__bases__[0]

    @property
    def data(self) -> Tensor:
        """This Parameter. Assigning replaces its value, shape and dtype."""
        return self

    @data.setter
    def data(self, value: Tensor) -> None:
        self.set_(value)

    def value(self) -> Tensor:
        """Return the current value as a Tensor, which later updates do not change."""
        return wrap_array(self._read())

    def set_data(self, data: ArrayLike | float, slice_shape: bool = False) -> Self:
        """Replace the value, preserving the dtype. A number fills the current shape.

        `slice_shape` is ignored, because the shape may always change.
        """
        if isinstance(data, int | float):
            data = np.full(self.shape, data)
        return self.assign_value(data)

    def assign_value(self, value: TensorData) -> Self:
        super().assign_value(value)
        return self._check_ensemble_members()

    def _overwrite(self, value: TensorData) -> Self:
        super()._overwrite(value)
        return self._check_ensemble_members()

    def _check_ensemble_members(self) -> Self:
        if traced_sampling.needs_callback() and self._is_trainable():
            traced_sampling.warn_if_members_share(self.array)
        return self

    def init_data(self, layout: object = None, set_sliced: bool = False) -> Self:  # type: ignore[override]
        """Return this Parameter: its initializer has already run, for the full shape."""
        ArgumentValidator("init_data").check_supported("layout", layout, None)
        return self

    def add_pipeline_stage(self, stage: int) -> None:
        """Ignored: there is one pipeline stage."""

    def register_hook(self, hook_fn: Callable[[Tensor], Tensor | None]) -> Any:
        """Call `hook_fn` with each gradient of this Parameter. See `Tensor.register_hook`."""
        return super().register_hook(hook_fn)  # type: ignore[misc]

    @property
    def param_info(self) -> Self:
        """This Parameter. MindSpore stores `name` and `requires_grad` on such an object."""
        return self

    def clone(self, init: initializers.InitializerLike = "same") -> "Parameter":
        """Return a Parameter of the same name, shape and dtype, filled from `init`."""
        copies_value = isinstance(init, str) and init == "same"
        values = self if copies_value else initializers.initializer(init, self.shape, self.dtype)
        return Parameter(values, self.name, self.requires_grad)

    def copy(self, value: Any = MISSING, **metadata: Any) -> Self:
        """Return an independent Parameter of the same name. The arguments are those of NNX."""
        return cast(Self, nnx.Variable.copy(self, value, **metadata))

    def _get_description(self) -> str:
        return f"The parameter '{self.name}'"

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self._get_concrete_value(), self.name, self.requires_grad)

    def __repr__(self) -> str:
        value = self._read_untracked()
        if not isinstance(value, jax.Array):
            return f"Parameter (name={self.name}, value={value!r})"
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self._is_trainable()})"
        )

    __str__ = __repr__

    def _repr_html_(self) -> None:
        """Disable Flax's HTML rendering in notebooks."""


@functools.cache
def _get_trainable_class(frozen_class: Any) -> Any:
    namespace = {"__module__": frozen_class.__module__}
    return type(frozen_class)(frozen_class.__name__, (frozen_class, nnx.Param), namespace)


@jax.tree_util.register_pytree_node_class
class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of Parameters, which a Cell registers when it is assigned to an attribute."""

    def __new__(cls, iterable: Iterable[Parameter]) -> Self:
        parameters = super().__new__(cls, iterable)
        for item in parameters:
            if not isinstance(item, Parameter):
                raise TypeError(f"A ParameterTuple takes Parameters, not {type(item).__name__}.")
        return parameters

    def clone(self, prefix: str, init: initializers.InitializerLike = "same") -> "ParameterTuple":
        """Return clones of the Parameters, named `prefix.name`."""
        clones = ParameterTuple(parameter.clone(init) for parameter in self)
        for clone, original in zip(clones, self, strict=True):
            clone.name = f"{prefix}.{clone.name}"
            clone._is_optimizer_state = original.parallel_optimizer
        return clones

    def tree_flatten(self) -> tuple[tuple[Parameter, ...], None]:
        return tuple(self), None

    @classmethod
    def tree_unflatten(cls, _: None, children: Iterable[Any]) -> Self:
        return tuple.__new__(cls, children)
