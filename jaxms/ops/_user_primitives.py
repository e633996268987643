"""The interface for operators that a program defines."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from jaxms.ops._primitive import Primitive

__all__ = ["PrimitiveWithCheck", "PrimitiveWithInfer", "prim_arg_register", "prim_attr_register"]


class PrimitiveWithInfer(Primitive):
    """A base of operators. Their `infer_shape` and `infer_dtype` are unused: JAX infers both.

    A subclass computes its result in `__call__`, `vm_impl` or `infer_value`. It may define
    `bprop(self, *inputs, output, cotangent)`, or a `get_bprop` that returns such a function.
    """


class PrimitiveWithCheck(Primitive):
    """As PrimitiveWithInfer. `check_shape` and `check_dtype` are unused."""


def prim_attr_register(fn: Callable[..., None]) -> Callable[..., None]:
    """Decorate an operator's `__init__`, so that its arguments become attributes."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def initialize_operator(self: Primitive, /, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            self.add_prim_attr(name, value)
        fn(self, *args, **kwargs)

    return initialize_operator


prim_arg_register = prim_attr_register
