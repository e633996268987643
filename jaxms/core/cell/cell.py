"""Cell: MindSpore's module, as a Flax NNX Module."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
from flax import nnx

from jaxms.core import state
from jaxms.core.cell import execution, printing
from jaxms.core.cell.compiler_interface import CompilerInterface
from jaxms.core.compiler import deferral, guards
from jaxms.core.compiler.cache import ProgramCache
from jaxms.core.runtime import context, dtypes
from jaxms.core.state import Slot, trees
from jaxms.core.tape import get_tape
from jaxms.core.tensor import Tensor, boundary, views
from jaxms.core.transforms import call_records, sharding
from jaxms.parallel import config
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

_DTYPES_BY_FLAG = {"fp16": dtypes.float16, "fp32": dtypes.float32, "bf16": dtypes.bfloat16}


class _CellMeta(nnx.module.ModuleMeta):
    def __new__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **kwargs: Any
    ) -> Any:
        # Flax rejects `__slots__`. The attributes go to the instance dictionary instead.
        members = {key: value for key, value in namespace.items() if key != "__slots__"}
        return super().__new__(cls, name, bases, members, **kwargs)

    def __call__(cell_class: Any, /, *args: Any, **kwargs: Any) -> Any:
        if "cls" in kwargs:
            # Flax's metaclass has an argument of that name.
            bound = inspect.signature(cell_class.__init__).bind(None, *args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args[1:], bound.kwargs
        cell = super().__call__(*args, **kwargs)
        # MindSpore does this at the first call, which is too late for an optimizer or a load.
        if cell._auto_prefix and state.active_frame.get() is None:
            cell.check_names_and_refresh_name()
        return cell


class Cell(CompilerInterface, nnx.Module, metaclass=_CellMeta, pytree=False):
    """The base of layers and networks: assign children in `__init__` and define `construct`.

    A Cell is a pytree, so JAX and NNX transforms take it as an argument. It may contain Flax
    modules, and they may contain it. Called with plain arrays only, it returns plain arrays.

    Args:
        auto_prefix: Whether assigning a child renames its parameters to their attribute paths.
        flags: Attributes to set, as with `add_flags`.
    """

    training = False
    requires_grad = False
    _compute_dtype: dtypes.Type | boundary.MatmulAutocast | None = None
    _output_dtype: dtypes.Type | None = None
    _flag_names: tuple[str, ...] = ()
    _is_recomputed = False
    _strategy: sharding.CallStrategy | None = None
    # In a parallel mode, the inputs are a batch to shard over the devices.
    _has_batch_inputs = True
    # A call outside any other Cell or gradient is recorded on the tape.
    _opens_tape = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        guards.get_instance_dict(self)["_program_cache"] = ProgramCache(self)
        return self

    def __init__(self, auto_prefix: bool = True, flags: Mapping[str, Any] | None = None) -> None:
        self._auto_prefix = auto_prefix
        self.training = False
        self.add_flags(**(flags or {}))

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # NNX's own pytree mode rejects tensors in plain lists, which MindSpore code uses.
        super().__init_subclass__(**(kwargs | {"pytree": False}))
        _register_pytree(cls)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """The forward pass."""
        raise NotImplementedError(f"{type(self).__name__} must define 'construct'.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (args and isinstance(args[0], Slot)) and _has_only_plain_arrays((args, kwargs)):
            args, kwargs = trees.map_leaves(boundary.wrap_if_array, (args, kwargs))
            return trees.map_leaves(boundary.unwrap_if_tensor, Cell.__call__(self, *args, **kwargs))
        if self._should_compile():
            run = execution.COMPILED_CONSTRUCT[type(self)._has_batch_inputs]
            return self._run_construct(run, args, kwargs)
        if not type(self)._opens_tape or get_tape().depth:
            return self._run_construct(execution.run_construct, args, kwargs)
        if type(self)._has_batch_inputs:
            deferral.mark_batch((args, kwargs))
        return deferral.run_deferred(self._run_construct, execution.run_construct, args, kwargs)

    def _run_construct(self, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        frame = state.active_frame.get()
        if self.requires_grad:
            run = functools.partial(views.call_with_restricted_sharing, run)
        if (frame and frame.tracing_frame) or self.requires_grad:
            return call_records.save_forward_state(self, args, lambda: run(self, *args, **kwargs))
        return run(self, *args, **kwargs)

    def _should_compile(self) -> bool:
        """Return whether `construct` is traced once, instead of running on every call."""
        mode = context.get_requested_mode()
        is_traced = mode == context.GRAPH_MODE or (
            mode is None and config.active_config.is_partitioned
        )
        return is_traced and not context.is_synchronous()

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Call this Cell as in GRAPH_MODE."""
        run = execution.COMPILED_CONSTRUCT[type(self)._has_batch_inputs]
        return self._run_construct(run, args, kwargs)

    def run_construct(self, cast_inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Call this Cell with a sequence and a mapping of arguments."""
        return self(*cast_inputs, **kwargs)

    def apply(self, fn: Callable[["Cell"], object]) -> Self:
        """Call `fn` on each descendant Cell in post-order, and then on this one."""
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    def add_flags(self, **flags: object) -> Self:
        """Set attributes. A true `fp16`, `fp32` or `bf16` sets the compute dtype instead."""
        self._flag_names = tuple(dict.fromkeys((*self._flag_names, *flags)))
        for name, value in flags.items():
            if name not in _DTYPES_BY_FLAG:
                setattr(self, name, value)
            elif value:
                self._compute_dtype = _DTYPES_BY_FLAG[name]
        return self

    def get_flags(self) -> dict[str, object]:
        """Return the current values of the flags from `add_flags`, `to_float` and `set_train`."""
        flags = {name: getattr(self, name, None) for name in self._flag_names if name[0] != "_"}
        if self._compute_dtype is not None:
            flags |= {name: self._compute_dtype is x for name, x in _DTYPES_BY_FLAG.items()}
        return flags | ({"training": True} if self.training else {})

    def add_flags_recursive(self, **flags: object) -> Self:
        """Call `add_flags` on this Cell and on its descendants."""
        for _, cell in self.cells_and_names():
            cell.add_flags(**flags)
        return self

    def set_train(self, mode: bool = True) -> Self:
        """Switch this Cell and its descendants, Flax modules included, to training or inference."""
        for _, cell in self.cells_and_names():
            cell.training = mode
            for child in cell._get_children().values():
                if not isinstance(child, Cell):
                    child.train() if mode else child.eval()
        return self

    # Flax's `train` and `eval` set this on every module that has it.
    @property
    def use_running_average(self) -> bool:
        return not self.training

    @use_running_average.setter
    def use_running_average(self, value: bool) -> None:
        self.training = not value

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Let a gradient of this Cell reuse the state of the preceding forward pass."""
        self.requires_grad = requires_grad
        return self

    def to_float(self, dst_type: dtypes.Type) -> Self:
        """Compute in `dst_type`, children included. Stored weights keep their dtype."""
        if dst_type not in _DTYPES_BY_FLAG.values():
            expected = "float16, float32 or bfloat16"
            raise ArgumentValidator("to_float").make_error(
                ValueError, "dst_type", expected, dst_type
            )
        return self.add_flags_recursive(_compute_dtype=dst_type)

    def to(
        self,
        *args: str | dtypes.Type | Tensor | bool | None,
        device: str | None = None,
        dtype: dtypes.Type | None = None,
        tensor: Tensor | None = None,
        non_blocking: bool = False,
    ) -> Self:
        """Cast the floating-point Parameters and buffers in place, to a dtype or that of a Tensor.

        A device and `non_blocking` are hints.
        """
        for arg in (*args, tensor):
            if isinstance(arg, Tensor | dtypes.Type):
                dtype = arg.dtype if isinstance(arg, Tensor) else arg
        if dtype is not None:
            if dtype.dtype.kind in "biu":
                expected = "a floating-point or complex dtype"
                raise ArgumentValidator("to").make_error(TypeError, "dtype", expected, dtype)
            for value in (*self.get_parameters(), *self.buffers()):
                if value.dtype.dtype.kind not in "biu":
                    value.set_dtype(dtype)
        return self

    def to_empty(self, *, device: str | None = None, recurse: bool = True) -> Self:
        """Return this Cell. MindSpore leaves the values unspecified; here they do not change."""
        return self

    def shard(
        self,
        in_strategy: config.Strategy | None,
        out_strategy: config.Strategy | None = None,
        parameter_plan: sharding.ParameterPlan | None = None,
        device: str = "Ascend",
        level: int = 0,
    ) -> Self:
        """Shard the inputs, outputs and named Parameters of each call. See `jaxms.shard`."""
        self._strategy = sharding.CallStrategy(
            self.cls_name, in_strategy, out_strategy, parameter_plan
        )
        return self

    def recompute(
        self,
        *,
        use_reentrant: bool = True,
        output_recompute: bool = False,
        early_stop: bool = True,
        context_fn: None = None,
        **hints: object,
    ) -> Self:
        """Recompute this Cell's activations in the backward pass, instead of storing them.

        `context_fn` is not supported. The other options do not affect results, and are ignored.
        """
        ArgumentValidator("recompute").check_supported("context_fn", context_fn, None)
        self._is_recomputed = True
        return self

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    def extend_repr(self) -> str:
        """Return the arguments to show when the Cell is printed."""
        return ""

    def __repr__(self) -> str:
        return printing.format_cell(self)

    __str__ = __repr__

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """In a notebook, the tree also counts the parameters."""
        printer.text(printing.format_cell(self, show_counts=True))

    def _repr_html_(self) -> None:
        """Disable Flax's HTML rendering, which would show every private attribute."""

    def __deepcopy__(self, memo: Any = None) -> Self:
        # Flax's own deep copy sorts attributes, and duplicates Parameters shared with an optimizer.
        nodes = [node for _, node in nnx.iter_graph(self) if id(node) not in memo]
        modules = [node for node in nodes if isinstance(node, nnx.Pytree)]
        for node in nodes:
            if isinstance(node, nnx.Pytree):
                memo[id(node)] = object.__new__(type(node))
            elif isinstance(node, nnx.Variable) and not isinstance(node, Slot):
                memo[id(node)] = node.copy()
        for node in modules:
            copied = copy.deepcopy(guards.get_instance_dict(node), memo)
            guards.get_instance_dict(memo[id(node)]).update(copied)
        return memo[id(self)]

    def _check_valid_context(self, error_msg: Callable[[], str]) -> None:
        """NNX transforms may take a closed-over Cell: its Parameters check their own writes."""


def _has_only_plain_arrays(arguments: PyTree) -> bool:
    arrays = [leaf for leaf in trees.flatten(arguments)[0] if boundary.is_array(leaf)]
    return bool(arrays) and not any(isinstance(leaf, Slot) for leaf in arrays)


def _register_pytree(cell_class: type[Cell]) -> None:
    def flatten_cell(cell: Cell) -> tuple[list[tuple[Any, Any]], Any]:
        graphdef, flat_state = nnx.flatten(cell)
        keys = (jax.tree_util.GetAttrKey(".".join(map(str, path))) for path in flat_state.paths)
        return list(zip(keys, flat_state.leaves, strict=True)), graphdef

    jax.tree_util.register_pytree_with_keys(
        cell_class, flatten_cell, lambda graphdef, leaves: nnx.unflatten(graphdef, list(leaves))
    )


_register_pytree(Cell)
