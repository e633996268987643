"""Annotations for MindSpore's compiler. jaxms traces plain Python, so they are hints."""

import contextlib
import dataclasses
import gc
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor

Value = TypeVar("Value")


def _return_unchanged(value: Value) -> Value:
    return value


def jit_class(cls: type[Value]) -> type[Value]:
    """Return `cls` unchanged: compiled code can use any class."""
    if not inspect.isclass(cls) or issubclass(cls, Cell):
        raise TypeError(f"For 'jit_class', 'cls' must be a class other than a Cell, not {cls!r}.")
    return cls


def lazy_inline(
    fn: Callable[..., Any] | None = None, attrs: object = None, policy: object = None
) -> Callable[..., Any]:
    """Return `fn` unchanged. In MindSpore it lets Cells share a compiled graph."""
    return _return_unchanged if fn is None else fn


def no_inline(fn: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return `fn` unchanged."""
    return lazy_inline(fn)


def cell_attr_register(
    fn: Callable[..., Any] | None = None, attrs: object = None
) -> Callable[..., Any]:
    """MindSpore 1.x's `lazy_inline`."""
    return lazy_inline(fn)


def enable_dynamic(**kwargs: object) -> Callable[[Value], Value]:
    """Return a decorator that changes nothing: each new shape is compiled."""
    return _return_unchanged


def mutable(input_data: Value, dynamic_len: bool = False) -> Value:
    """Return `input_data` unchanged: Tensors are always inputs of a compiled program."""
    return input_data


class Symbol:
    """A dynamic dimension in `Tensor(shape=...)`, for `set_inputs`. Its constraints are hints."""

    def __init__(
        self,
        max: int = 0,
        min: int = 1,
        divisor: int = 1,
        remainder: int = 0,
        unique: bool = False,
        **kwargs: object,
    ) -> None:
        self.max, self.min, self.divisor, self.remainder = max, min, divisor, remainder
        self.unique = unique


class JitConfig:
    """Options for MindSpore's compiler, which jaxms ignores."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **kwargs: object,
    ) -> None:
        self.jit_config_dict = kwargs | {
            "jit_level": jit_level,
            "exc_mode": exc_mode,
            "jit_syntax_level": jit_syntax_level,
            "debug_level": debug_level,
            "infer_boost": infer_boost,
        }


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Ignored: it configures MindSpore's compiler."""


def ms_memory_recycle() -> None:
    """Free the compiled programs of Cells that only reference cycles keep."""
    gc.collect()


@dataclasses.dataclass
class saved_tensors_hooks(contextlib.AbstractContextManager[None]):
    """A context manager whose hooks are ignored: XLA chooses what the backward pass stores."""

    pack_hook: Callable[[Tensor], object]
    unpack_hook: Callable[[Any], Tensor]

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


def register_saved_tensors_hooks(
    pack_hook: Callable[[Tensor], object], unpack_hook: Callable[[Any], Tensor]
) -> Callable[[Value], Value]:
    """Return a decorator that changes nothing. See `saved_tensors_hooks`."""
    return _return_unchanged


def no_init_parameters() -> contextlib.AbstractContextManager[None]:
    """A context manager that changes nothing: initializers run when a Parameter is created."""
    return contextlib.nullcontext()


_function_forbid_reuse = _return_unchanged
