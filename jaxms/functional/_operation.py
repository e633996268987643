"""The decorator that turns an implementation on arrays into an operation."""

import dataclasses
import enum
import functools
import inspect
import types
import typing
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxms.functional._cache_policy import CachePolicy
from jaxms.functional._kernels.layout import Layout, propagate_layout
from jaxms.typing import DTypeLike, PyTree
from jaxms_optim import _sharding

Operand: TypeAlias = Array | bool | int | float
Function = TypeVar("Function", bound=Callable[..., Any])


class ArgumentKind(enum.Enum):
    """The role of an argument, as declared by its annotation."""

    ARRAY = enum.auto()
    OPERAND = enum.auto()
    ARRAYS = enum.auto()
    STATIC = enum.auto()


_DYNAMIC_KINDS: dict[Any, ArgumentKind] = {
    Array: ArgumentKind.ARRAY,
    Array | None: ArgumentKind.ARRAY,
    Operand: ArgumentKind.OPERAND,
    Operand | None: ArgumentKind.OPERAND,
    Sequence[Array]: ArgumentKind.ARRAYS,
}
_STATIC_TYPES = {
    bool,
    int,
    float,
    str,
    type(None),
    Ellipsis,
    Hashable,
    *typing.get_args(DTypeLike),
}


def _is_static_type(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    if origin in (types.UnionType, typing.Union, tuple, Sequence):
        return all(map(_is_static_type, typing.get_args(annotation)))
    return origin is typing.Literal or annotation in _STATIC_TYPES


def _get_argument_kind(function_name: str, parameter: inspect.Parameter) -> ArgumentKind:
    if parameter.annotation in _DYNAMIC_KINDS:
        return _DYNAMIC_KINDS[parameter.annotation]
    if _is_static_type(parameter.annotation):
        return ArgumentKind.STATIC
    raise TypeError(
        f"Parameter '{parameter.name}' of operation '{function_name}' has the unknown annotation "
        f"{parameter.annotation}. Use Array, Operand or Sequence[Array] for a traced argument, or "
        "a scalar type, DTypeLike, Hashable or a sequence of those for a static one."
    )


@dataclasses.dataclass(frozen=True, slots=True)
class OpSpec:
    """What the Tensor boundary needs to know about an operation."""

    name: str
    parameters: tuple[str, ...]
    kinds: dict[str, ArgumentKind]
    optional: frozenset[str]
    needs_x64: bool
    autocast: bool
    is_matmul: bool
    check_indices: Callable[..., None] | None


def operation(
    name: str,
    *,
    grad: Callable[..., Any] | None = None,
    eager_check: Callable[..., None] | None = None,
    needs_x64: bool = False,
    autocast: bool = True,
    is_matmul: bool = False,
    layout: Layout | None = None,
) -> Callable[[Function], Function]:
    """Compile an implementation, name it in its errors and attach its backward rule.

    Arguments annotated `Array`, `Operand` or `Sequence[Array]` are traced; scalars, dtypes and
    sequences of them are static. Any other annotation raises at import. Checks in the
    implementation run once per shape, so they cost nothing on later calls.

    Args:
        name: MindSpore's name for the operator.
        grad: The backward rule, `grad(dy, y, *arrays, **static_arguments)`. It returns one
            gradient per array, or the gradient alone if there is one array. It must not call an
            operation that has a `grad` of its own, because `jax.hessian` runs it in forward mode.
        eager_check: A check of the values, given all the arguments of each call.
        needs_x64: The result can have 64 bits although no operand has.
        autocast: `Cell.to_float` applies to the operands.
        is_matmul: It is a matrix product or convolution, which amp level O1 computes in 16 bits.
        layout: Its role in keeping images channels-last.
    """

    def decorate(implementation: Function) -> Function:
        signature = inspect.signature(implementation, eval_str=True)
        kinds = {
            key: _get_argument_kind(implementation.__name__, parameter)
            for key, parameter in signature.parameters.items()
        }
        static = [key for key, kind in kinds.items() if kind is ArgumentKind.STATIC]
        cache_policy = CachePolicy()

        @functools.wraps(implementation)
        def call_with_named_errors(*args: Any, **kwargs: Any) -> PyTree:
            leaves = jax.tree.leaves((args, kwargs))
            if cache_policy.record_miss(tuple(getattr(x, "aval", x) for x in leaves)):
                compiled.clear_cache()
            try:
                if grad is None:
                    return implementation(*args, **kwargs)
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                static_arguments = {key: bound.arguments.pop(key) for key in static}
                function = attach_custom_vjp(implementation, grad, static_arguments)
                return function(*bound.arguments.values())
            except (TypeError, ValueError, IndexError) as error:
                if type(error).__module__ != "builtins" or str(error).startswith("For '"):
                    raise
                raise type(error)(f"For '{name}', {error}") from None

        compiled: Any = jax.jit(call_with_named_errors, static_argnames=static)
        function: Any = add_value_check(compiled, eager_check) if eager_check else compiled
        if layout is not None:
            function = propagate_layout(layout, function, [k for k in kinds if k not in static])
        optional = frozenset(key for key, p in signature.parameters.items() if p.default is None)
        function.spec = OpSpec(
            name, tuple(kinds), kinds, optional, needs_x64, autocast, is_matmul, eager_check
        )
        return cast(Function, function)

    return decorate


def add_value_check(compiled: Callable[..., Any], check: Callable[..., None]) -> Callable[..., Any]:
    @functools.wraps(compiled, updated=())
    def call_and_check(*args: Any, **kwargs: Any) -> PyTree:
        # The call comes first, because its checks of dtypes and shapes give better errors.
        result = compiled(*args, **kwargs)
        check(*args, **kwargs)
        return result

    return call_and_check


def attach_custom_vjp(
    implementation: Callable[..., Any], grad: Callable[..., Any], static_arguments: dict[str, Any]
) -> Callable[..., Any]:
    x64 = jax.enable_x64.value

    def compute_primal(*arrays: Array) -> PyTree:
        return implementation(*arrays, **static_arguments)

    def run_forward(*arrays: Array) -> tuple[PyTree, PyTree]:
        y = compute_primal(*arrays)
        return y, (y, arrays)

    def compute_gradients(dy: PyTree, y: PyTree, arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        gradients = grad(dy, y, *arrays, **static_arguments)
        pairs = zip((gradients,) if len(arrays) == 1 else gradients, arrays, strict=True)
        return tuple(jax.tree.map(jnp.zeros_like, x) if g is None else g for g, x in pairs)

    def run_backward(residuals: PyTree, dy: PyTree) -> tuple[Array | None, ...]:
        y, arrays = residuals
        # JAX traces this rule later, after the boundary has left 64-bit mode.
        with jax.enable_x64(x64):
            gradients = _sharding.run_with_auto_sharding(
                compute_gradients, (dy, y, arrays), like=arrays
            )
        return jax.tree.map(
            lambda g: g if jnp.issubdtype(g.dtype, jnp.inexact) else None, gradients
        )

    function = jax.custom_vjp(compute_primal)
    function.defvjp(run_forward, run_backward)

    def call(*arrays: Array) -> PyTree:
        # Inside `shard_map`, this makes JAX sum a shared weight's gradient over the devices.
        axes = frozenset().union(*map(_sharding.get_varying_axes, jax.tree.leaves(arrays)))
        return function(*jax.tree.map(lambda x: _sharding.cast_to_varying(x, axes), arrays))

    return call
