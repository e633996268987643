"""A Cell's forward, backward and parameter hooks."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxms.core import state
from jaxms.core.cell.members import MemberRegistry
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.transforms import gradient_hooks
from jaxms.core.transforms.gradient_hooks import Gradients, Hook, HookHandle, add_hook
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree


class HookRegistry(MemberRegistry):
    """The base of Cell that registers hooks. A hook that returns None changes nothing."""

    _registered_hooks: tuple[Hook, ...] = ()

    def _get_hooks(self, kind: str) -> list[Hook]:
        return [hook for hook in self._registered_hooks if hook.kind == kind]

    def register_forward_pre_hook(
        self, hook_fn: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook_fn(cell, args)` before `construct`. It may return new arguments.

        With `with_kwargs` it is `hook_fn(cell, args, kwargs)`, and may return a new pair.
        """
        return add_hook(self, Hook("forward_pre", hook_fn, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook_fn: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Call `hook_fn(cell, args, output)` after `construct`. It may return a new output.

        Args:
            hook_fn: The hook.
            prepend: Run it before the hooks that are already registered.
            with_kwargs: Call `hook_fn(cell, args, kwargs, output)`.
            always_call: Call it also if `construct` or another hook raises.

        Example:
            >>> layer = ms.nn.ReLU()
            >>> handle = layer.register_forward_hook(lambda cell, args, output: output + 1)
            >>> layer(ms.Tensor([-1.0, 2.0])).tolist()
            [1.0, 3.0]
            >>> handle.remove()
        """
        return add_hook(self, Hook("forward", hook_fn, with_kwargs, always_call), prepend)

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """Call `hook_fn(cell, grad_output)` before the backward pass. It may return a new tuple."""
        return add_hook(self, Hook("backward_pre", hook_fn))

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """Call `hook_fn(cell, grad_input, grad_output)`. It may return a new `grad_input`.

        Both are tuples, with a gradient for each positional Tensor argument or Tensor output.
        """
        return add_hook(self, Hook("backward", hook_fn))

    def register_parameter_forward_hook(
        self, hook: Callable[[Parameter], Tensor] | Sequence[Mapping[str, Any]]
    ) -> None:
        """During a call, make each Parameter read as `hook(parameter)`.

        A list of `{"params": [...], "hook": function}` gives functions for selected Parameters.
        """
        if callable(hook):
            add_hook(
                self, Hook("parameter", lambda cell: dict.fromkeys(cell.get_parameters(), hook))
            )
            return
        if not isinstance(hook, list) or not all(isinstance(item, dict) for item in hook):
            raise TypeError(f"'hook' must be callable or a list of dicts, but got {hook!r:.60}.")
        if not all({"params", "hook"} <= item.keys() for item in hook):
            raise ValueError("Each dict in 'hook' must have the keys 'params' and 'hook'.")
        functions = {parameter: item["hook"] for item in hook for parameter in item["params"]}
        if not all(isinstance(p, Parameter) and callable(f) for p, f in functions.items()):
            raise TypeError("In 'hook', 'params' must be Parameters and 'hook' must be callable.")
        add_hook(self, Hook("parameter", lambda cell: functions))

    def register_saved_tensors_hooks(
        self, pack_hook: Callable[[Tensor], object], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        """Ignored: XLA chooses which values the backward pass stores."""


def run_with_hooks(
    cell: HookRegistry, forward: Callable[..., PyTree], /, *args: Any, **kwargs: Any
) -> PyTree:
    """Return `forward(*args, **kwargs)`, with the hooks of `cell` around it."""
    pending_hooks, output = cell._get_hooks("forward"), None
    backward_hooks = _BackwardHooks(cell)

    def call_next_hook() -> PyTree:
        hook = pending_hooks.pop(0)
        result = hook.function(cell, args, *[kwargs] * hook.with_kwargs, output)
        return output if result is None else result

    try:
        args, kwargs = _run_pre_hooks(cell, args, kwargs)
        args = backward_hooks.intercept_inputs(args)
        for hook in cell._get_hooks("parameter"):
            forward = functools.partial(_run_with_parameters, hook.function(cell), forward)
        output = forward(*args, **kwargs)
        while pending_hooks:
            output = call_next_hook()
    except Exception:
        pending_hooks[:] = [hook for hook in pending_hooks if hook.always_call]
        while pending_hooks:
            try:
                output = call_next_hook()
            except Exception as error:
                message = f"After an earlier error, a hook with 'always_call' raised {error!r}."
                warnings.warn(message, stacklevel=2)
        raise
    return backward_hooks.intercept_outputs(output)


def _run_pre_hooks(
    cell: HookRegistry, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    for hook in cell._get_hooks("forward_pre"):
        result = hook.function(cell, args, *[kwargs] * hook.with_kwargs)
        if result is None:
            continue
        if not hook.with_kwargs:
            args = result if isinstance(result, tuple) else (result,)
        elif isinstance(result, tuple) and len(result) == 2:
            args, kwargs = result
        else:
            raise RuntimeError(
                "A forward pre-hook with 'with_kwargs' must return None or (args, kwargs), but it "
                f"returned {result!r:.60}."
            )
    return args, kwargs


def _run_with_parameters(
    functions: Mapping[Parameter, Callable[[Parameter], Tensor]],
    forward: Callable[..., PyTree],
    /,
    *args: Any,
    **kwargs: Any,
) -> PyTree:
    results = {parameter: function(parameter) for parameter, function in functions.items()}
    with state.Frame(shares_call_records=True) as frame:
        frame.override({p: boundary.to_value(x) for p, x in results.items() if x is not None})
        output = forward(*args, **kwargs)
    state.commit_writes(frame.writes, frame.writes.values())
    return output


def _intercept_tensors(
    values: Sequence[Any], replace_gradients: Callable[[Gradients], Gradients]
) -> tuple[Any, ...]:
    """Apply `intercept_gradients` to those of `values` that are Tensors."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    hooked = iter(gradient_hooks.intercept_gradients(tensors, replace_gradients) if tensors else ())
    return tuple(next(hooked) if isinstance(value, Tensor) else value for value in values)


class _BackwardHooks:
    """The backward hooks of one call, which pass its output gradients on to the input side."""

    def __init__(self, cell: HookRegistry) -> None:
        self._cell = cell
        self._pre_hooks, self._hooks = map(cell._get_hooks, ("backward_pre", "backward"))
        if self._pre_hooks or self._hooks:
            gradient_hooks.require_python_backward()
        self._output_gradients: Gradients = ()
        self._input_count, self._has_input_gradients = 0, False

    def intercept_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self._hooks:
            return args
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        self._input_count = len(tensors)
        self._has_input_gradients = any(map(gradient_hooks.may_have_gradient, tensors))
        return _intercept_tensors(args, self._run_hooks) if self._has_input_gradients else args

    def intercept_outputs(self, output: PyTree) -> PyTree:
        if not (self._pre_hooks or self._hooks):
            return output
        if type(output) in (tuple, list):
            return type(output)(_intercept_tensors(output, self._run_pre_hooks))
        return _intercept_tensors([output], self._run_pre_hooks)[0]

    def _run_pre_hooks(self, gradients: Gradients) -> Gradients:
        for hook in self._pre_hooks:
            result = hook.function(self._cell, gradients)
            gradients = gradient_hooks.replace_or_keep(gradients, result)
        self._output_gradients = gradients
        if not self._has_input_gradients:  # the backward pass does not reach the inputs
            self._run_hooks((None,) * self._input_count)
        return gradients

    def _run_hooks(self, gradients: Gradients) -> Gradients:
        for hook in self._hooks:
            result = hook.function(self._cell, gradients, self._output_gradients)
            gradients = gradient_hooks.replace_or_keep(gradients, result)
        return gradients
