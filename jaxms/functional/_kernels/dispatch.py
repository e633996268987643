"""Kernel dispatch: one reference implementation, and kernels selected by platform and shape.

A kernel has the signature of the reference that it replaces. Its predicate receives the same
arguments, and may read shapes, dtypes and static values only.
"""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._kernels import derivatives

Platform: TypeAlias = Literal["cpu", "cuda"]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

DISPATCHERS: list["Dispatcher"] = []
"""Every dispatcher, for the test that compares each kernel with its reference."""

_override = jax.make_user_context(None)
_CUDA_PLUGINS = ("jax_cuda12_plugin", "jax_cuda13_plugin")


class IfFinite(NamedTuple):
    """A kernel's deferred result. The reference runs instead unless all of `witness` is finite."""

    witness: Array
    compute: Callable[[], Array]


@dataclasses.dataclass(frozen=True)
class Kernel:
    """An implementation for one platform.

    Attributes:
        is_custom_call: It uses Pallas or cuDNN, which XLA cannot partition and JAX cannot
            differentiate. Derivatives then come from the reference.
        has_vjp: The custom call has a backward kernel, so only higher derivatives do.
    """

    function: Callable[..., Any]
    platform: Platform
    predicate: Callable[..., bool]
    is_custom_call: bool = False
    has_vjp: bool = False

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def kernel(
    platform: Platform,
    predicate: Callable[..., bool] = lambda *_: True,
    *,
    is_custom_call: bool = False,
    has_vjp: bool = False,
) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a function as a `Kernel`."""
    return lambda function: Kernel(function, platform, predicate, is_custom_call, has_vjp)


def use_reference_implementations() -> AbstractContextManager[Any]:
    """Trace no kernels, so that the program is plain StableHLO for any platform."""
    return _override("reference")


def emulate_cuda() -> AbstractContextManager[Any]:
    """Run the CUDA kernels on any device, with Pallas in its interpreter. For tests."""
    return _override("emulate_cuda")


def is_emulating_cuda() -> bool:
    return _override.value == "emulate_cuda"


@functools.cache
def _has_cuda_plugin() -> bool:
    return any(map(importlib.util.find_spec, _CUDA_PLUGINS))


def get_target_platforms() -> tuple[str, ...]:
    """The platforms whose kernels are traced. A program for any other gets the references."""
    if _override.value is not None:
        return ("cuda",) if is_emulating_cuda() else ()
    device = jax.default_device.value or jax.default_backend()
    on_cpu = getattr(device, "platform", device) == "cpu"
    # The plugin compiles ahead of time for a GPU even if there is none.
    return ("cpu",) * on_cpu + ("cuda",) * _has_cuda_plugin()


def _is_partitioned(args: Sequence[Any]) -> bool:
    """Whether the arrays are on a mesh whose axes a custom call would have to account for."""
    types = [jax.typeof(x) for x in jax.tree.leaves(args) if isinstance(x, Array)]
    meshes = [jax.sharding.get_abstract_mesh(), *(aval.sharding.mesh for aval in types)]
    return any(aval.manual_axis_type.varying for aval in types) or any(
        mesh.shape[axis] > 1 for mesh in meshes for axis in mesh.auto_axes
    )


class Dispatcher(Generic[Parameters, Result]):
    """Calls the first applicable kernel of the platform that the program is compiled for."""

    def __init__(self, reference: Callable[Parameters, Result], kernels: Sequence[Kernel]) -> None:
        self.reference, self.kernels = reference, tuple(kernels)
        DISPATCHERS.append(self)

    def select_kernel(self, platform: str, *args: Any) -> Kernel | None:
        # With explicit mesh axes, each reshape in a kernel would need its output sharding.
        if jax.sharding.get_abstract_mesh().explicit_axes:
            return None
        applicable = (
            candidate
            for candidate in self.kernels
            if candidate.platform == platform
            and candidate.predicate(*args)
            and not (candidate.is_custom_call and _is_partitioned(args))
        )
        return next(applicable, None)

    def run_kernel(self, selected: Kernel, *args: Any) -> Any:
        if selected.is_custom_call:
            return derivatives.call_differentiably(selected, self.reference, args, selected.has_vjp)
        result = selected(*args)
        if not isinstance(result, IfFinite):
            return result
        fallback = functools.partial(self.reference, *args)
        return lax.cond(jnp.isfinite(result.witness.sum()), result.compute, fallback)

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        reference = functools.partial(self.reference, *args, **kwargs)
        branches: dict[str, Any] = {
            platform: functools.partial(self.run_kernel, selected, *args)
            for platform in get_target_platforms()
            if (selected := self.select_kernel(platform, *args))
        }
        if not branches:
            return reference()
        if is_emulating_cuda():
            return branches["cuda"]()
        return lax.platform_dependent(**branches, default=reference)


def dispatch(
    *kernels: Kernel,
) -> Callable[[Callable[Parameters, Result]], Dispatcher[Parameters, Result]]:
    """Make the decorated function the reference of `kernels`. Call it with positional arguments."""
    return lambda reference: Dispatcher(reference, kernels)
