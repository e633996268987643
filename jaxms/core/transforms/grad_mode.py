"""Excluding a block of code from differentiation."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxms.core import state
from jaxms.core.state import Frame, Slot


class _GradMode:
    """Whether gradients are enabled in one scope: a thread, a gradient or a `no_grad` block."""

    is_enabled = True
    has_open_region = False
    # Collects the region's new Tensors and writes. Outside a transform there is none.
    frame: Frame | None = None

    def set_enabled(self, is_enabled: bool) -> None:
        self.is_enabled, active_frame = is_enabled, state.active_frame.get()
        # A region that is interrupted from inside a nested transform stays open.
        if is_enabled and self.has_open_region and self.frame is active_frame:
            self.has_open_region, self.frame = False, None
            if active_frame is not None:
                active_frame.__exit__()
                _detach_results(active_frame)
        elif not (is_enabled or self.has_open_region):
            self.has_open_region = True
            if active_frame or not state.is_eager():
                self.frame = Frame(shares_call_records=True).__enter__()
                self.frame.created_tensors = []


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.stack = [_GradMode()]


_scopes = _Scopes()


def is_grad_enabled() -> bool:
    """Return False inside `no_grad`."""
    return _scopes.stack[-1].is_enabled


def set_grad_enabled(is_enabled: bool) -> None:
    """Start or end a region whose results are constants. Outside a transform, it costs nothing."""
    _scopes.stack[-1].set_enabled(is_enabled)


def _is_differentiable(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer) and jnp.issubdtype(value.dtype, jnp.inexact)


@jax.custom_jvp
def _replace_value(old: jax.Array, new: jax.Array) -> jax.Array:
    """Return `new` with the derivative of `old`."""
    return new


_replace_value.defjvp(lambda primals, tangents: (_replace_value(*primals), tangents[0]))


def _detach_results(frame: Frame) -> None:
    references: list[weakref.ref[Slot]] = frame.created_tensors or []
    if frame.parent and frame.parent.created_tensors is not None:
        frame.parent.created_tensors += references
    tensors: list[Any] = [tensor for reference in references if (tensor := reference()) is not None]
    new_values = [tensor._read() for tensor in tensors]
    for slot, value in frame.writes.items():
        # An update in place leaves the Tensor in the graph, as if it had always had that value.
        if _is_differentiable(old := slot._read()) and state.has_same_type(old, value):
            slot._write(state.defer_call(_replace_value, old, value))
        else:
            slot._write(_detach(value))
    for tensor, value in zip(tensors, new_values, strict=True):
        if _is_differentiable(value):
            tensor._rebind(_detach(value))


def _detach(value: Any) -> Any:
    return state.defer_call(jax.lax.stop_gradient, value) if _is_differentiable(value) else value


class no_grad(contextlib.ContextDecorator):
    """A context manager and decorator: the Tensors computed in it are constants for gradients.

    MindSpore's name is `_no_grad`.

    Example:
        >>> def compute_loss(x):
        ...     with ms.no_grad():
        ...         scale = x * x
        ...     return scale * x
        >>> float(ms.grad(compute_loss)(ms.Tensor(3.0)))
        9.0
    """

    def __enter__(self) -> None:
        _scopes.stack.append(_GradMode())
        set_grad_enabled(False)

    def __exit__(self, *_: object) -> None:
        _scopes.stack.pop().set_enabled(True)


def call_with_grad_enabled(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a differentiated function, whose gradient an enclosing `no_grad` does not affect."""
    _scopes.stack.append(_GradMode())
    try:
        return function(*args, **kwargs)
    finally:
        _scopes.stack.pop().set_enabled(True)  # ends a region that the function left open
