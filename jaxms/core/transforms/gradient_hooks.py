"""Python functions that observe or replace gradients during the backward pass."""

import dataclasses
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import jax

from jaxms.core import state
from jaxms.core.compiler import deferral
from jaxms.core.compiler.tracing import UntraceableError
from jaxms.core.tape import Deferred
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.transforms import custom_bprop
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree

Gradients: TypeAlias = tuple[Any, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Hook:
    """One registration of `function` for the event `kind`."""

    kind: str
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class HookHandle:
    """The result of registering a hook. As a context manager, it removes the hook on exit."""

    def __init__(self, owner: Any, hook: Hook) -> None:
        self._get_owner, self._hook = weakref.ref(owner), hook

    def remove(self) -> None:
        """Remove the hook, unless that has been done."""
        if (owner := self._get_owner()) is not None:
            _set_hooks(
                owner, tuple(hook for hook in owner._registered_hooks if hook is not self._hook)
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A Cell may store its handles. In a copy of it, they refer to the copy."""
        owner = self._get_owner()
        return HookHandle, (_IntermediateHooks() if owner is None else owner, self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def _set_hooks(owner: Any, hooks: tuple[Hook, ...]) -> None:
    """The tuple is replaced, never changed, so that the guards of compiled programs see it."""
    owner._registered_hooks = hooks
    state.revision.number += 1


def add_hook(owner: Any, hook: Hook, prepend: bool = False) -> HookHandle:
    """Add `hook` to the hooks of a Cell or a Tensor."""
    if not callable(hook.function):
        raise TypeError(f"A hook must be callable, but got {type(hook.function).__name__}.")
    _set_hooks(
        owner, (hook, *owner._registered_hooks) if prepend else (*owner._registered_hooks, hook)
    )
    return HookHandle(owner, hook)


def require_python_backward() -> None:
    """Make a function that `jit` is tracing run on the tape, where hooks run on every call."""
    frame = state.active_frame.get()
    if frame and frame.tracing_frame and deferral.is_tape_enabled():
        raise UntraceableError("it has a backward hook")


def intercept_gradients(
    values: Sequence[PyTree], replace_gradients: Callable[[Gradients], Gradients]
) -> tuple[PyTree, ...]:
    """Return `values`. The backward pass maps their gradients with `replace_gradients`."""
    return custom_bprop.run_with_bprop(
        lambda *items: items, lambda *args: replace_gradients(args[-1]), [], tuple(values)
    )


def replace_or_keep(gradients: Gradients, result: object) -> Gradients:
    """Return the `result` of a hook as a tuple like `gradients`, or `gradients` if it is None."""
    if result is None:
        return gradients
    replacements = tuple(result) if isinstance(result, tuple | list) else (result,)
    if len(replacements) != len(gradients):
        raise TypeError(
            f"A backward hook must return None or {len(gradients)} gradient(s), but it returned "
            f"{len(replacements)}."
        )
    return replacements


def _run_hooks(hooks: Sequence[Hook], gradient: Tensor) -> Tensor:
    for hook in hooks:
        (gradient,) = replace_or_keep((gradient,), hook.function(gradient))
    return gradient


def run_leaf_hooks(leaf: object, gradient: Any) -> Any:
    """Return the `gradient` of a weight or an argument, after the hooks registered on it."""
    if not isinstance(leaf, Tensor):
        return gradient
    hooks, frame = leaf._registered_hooks, state.active_frame.get()
    if frame and frame.tracing_frame and isinstance(leaf, Parameter):
        frame.tracing_frame.guards.revision_checks.append(lambda: leaf._registered_hooks is hooks)
    return _run_hooks(hooks, gradient) if hooks else gradient


class _IntermediateHooks:
    """The hooks of a value inside a differentiated function, which outlive its Tensor."""

    _registered_hooks: tuple[Hook, ...] = ()
    get_value: Callable[[], object]


def may_have_gradient(tensor: Tensor) -> bool:
    """Return False if `tensor` is known not to depend on a differentiated value."""
    value = tensor._read()
    if not isinstance(value, jax.core.Tracer) or value.dtype.kind in "biu":
        return False
    if type(value) is not Deferred:
        return True
    tape = value.tape
    sources = {value.index} if value.epoch is tape.epoch else set()
    for entry in reversed(tape.entries):
        if not sources.isdisjoint(entry.results):
            sources.update(entry.operands)
    # A differentiated value is an alias.
    return any(tape.resolve_alias(index, 0) != index for index in sources)


def _has_consumer(value: object) -> bool:
    """Return whether an operation on the tape has already taken `value` as an operand."""
    if type(value) is not Deferred or value.epoch is not value.tape.epoch:
        return False
    for entry in reversed(value.tape.entries):
        if value.index in entry.operands or value.index in entry.results:
            return value.index in entry.operands
    return False


def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with this Tensor's gradient. A result other than None replaces the gradient.

    Inside a differentiated function, register the hook before other operations use the Tensor.

    Example:
        >>> weight = ms.Parameter(ms.Tensor([1.0, 2.0]))
        >>> handle = weight.register_hook(lambda gradient: gradient.clip(0, 3))
        >>> ms.grad(lambda: weight * weight, None, weight)().tolist()
        [2.0, 3.0]
    """
    registration = Hook("gradient", hook)
    if isinstance(self, Parameter) or (state.active_frame.get() is None and state.is_eager()):
        return add_hook(self, registration)
    require_python_backward()
    owner = getattr(self, "_intermediate_hooks", None)
    if owner is None or owner.get_value() is not self._read():
        if _has_consumer(self._read()):
            warnings.warn(
                "register_hook follows an operation on this Tensor. The hook does not receive the "
                "gradient through that operation: register it first.",
                stacklevel=2,
            )
        owner = _IntermediateHooks()
        (hooked,) = intercept_gradients(
            [self], lambda gradients: (_run_hooks(owner._registered_hooks, gradients[0]),)
        )
        self._rebind(boundary.to_value(hooked))
        owner.get_value = weakref.ref(self._read())
        vars(self)["_intermediate_hooks"] = owner
    return add_hook(owner, registration)


# The method needs the transforms, which import Tensor.
Tensor.register_hook = register_hook  # type: ignore[attr-defined]
