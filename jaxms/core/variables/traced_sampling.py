"""Running an initializer inside a JAX or Flax transform.

An initializer draws with NumPy, so under `vmap` or `jit` it would run once, during tracing, and
every member of an ensemble would get the same values. Here it runs as a host callback instead:
once for each member, in each execution.
"""

import itertools
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.experimental import io_callback
from jax.extend.core import Primitive, get_opaque_trace_state
from jax.interpreters import batching, mlir

from jaxms.core import state
from jaxms.core.runtime import dtypes

_draw_counters: weakref.WeakKeyDictionary[state.Frame, Iterator[int]] = weakref.WeakKeyDictionary()

# A zero that every enclosing `vmap` batches, although it depends on no mapped argument. Its
# parameter `warning`, unless None, is issued if there is such a `vmap`.
_batched_zero_p = Primitive("jaxms_batched_zero")


def _make_zero(*, warning: str | None) -> jax.Array:
    return jnp.zeros((), jnp.int32)


def _batch_zero(axis_data: Any, *_: object, warning: str | None) -> tuple[jax.Array, int]:
    if warning:
        warnings.warn(warning, stacklevel=1)
    return jax.lax.broadcast(_batched_zero_p.bind(warning=None), (axis_data.size,)), 0


_batched_zero_p.def_impl(_make_zero)
_batched_zero_p.def_abstract_eval(lambda warning: jax.core.ShapedArray((), np.dtype(np.int32)))
mlir.register_lowering(_batched_zero_p, mlir.lower_fun(_make_zero, multiple_results=False))
batching.fancy_primitive_batchers[_batched_zero_p] = _batch_zero


def _find_random_scope() -> tuple[state.Frame, state.Slot] | None:
    """Return the frame and the stream of a `random_scope` that the current transform contains."""
    frame, trace = state.active_frame.get(), get_opaque_trace_state()
    while frame is not None and frame.trace == trace:
        slots = frame.discarded_slots
        if isinstance(slots, set) and any(isinstance(slot, nnx.RngState) for slot in slots):
            return frame, next(iter(slots))
        frame = frame.parent
    return None


def needs_callback() -> bool:
    """Return whether the innermost transform is JAX's or Flax's, or contains a `random_scope`."""
    if state.is_eager():
        return False
    frame = state.active_frame.get()
    return frame is None or frame.trace != get_opaque_trace_state() or bool(_find_random_scope())


def sample_in_callback(
    sample: Callable[[np.random.Generator], np.ndarray],
    make_generator: Callable[[], np.random.Generator],
    shape: tuple[int, ...],
    dtype: np.dtype,
) -> jax.Array:
    """Return `sample(generator)` as a traced array of `shape` and `dtype`.

    In a `random_scope`, its key and the number of earlier draws in it determine the generator.
    Otherwise all members and executions draw in turn from the result of `make_generator`.
    """
    # Outside x64 mode, JAX would narrow a 64-bit result, so it is returned as pairs of words.
    is_64_bit = dtype.itemsize == 8 and dtypes.is_64_bit(dtype)
    result_type = jax.ShapeDtypeStruct(*(((*shape, 2), np.uint32) if is_64_bit else (shape, dtype)))

    def sample_result(generator: np.random.Generator) -> np.ndarray:
        return sample(generator).reshape(-1).view(result_type.dtype).reshape(result_type.shape)

    if scope := _find_random_scope():
        frame, stream = scope
        draw_index = next(_draw_counters.setdefault(frame, itertools.count()))

        def sample_from_key(stream_state: jax.Array) -> np.ndarray:
            entropy = np.asarray(stream_state).view(np.uint32).tolist()
            return sample_result(np.random.default_rng([*entropy, draw_index]))

        result = jax.pure_callback(
            sample_from_key, result_type, stream.array, vmap_method="sequential"
        )
    else:
        generator = make_generator()
        zero = _batched_zero_p.bind(warning=None)
        result = io_callback(lambda _: sample_result(generator), result_type, zero)
    with state.enable_x64(is_64_bit):
        return jax.lax.bitcast_convert_type(result, dtype) if is_64_bit else result


def warn_if_members_share(array: jax.Array) -> None:
    """Warn if a Parameter under `vmap` gets values that are neither traced nor all equal."""
    if isinstance(array, jax.core.Tracer) or not needs_callback():
        return
    values = np.asarray(array).ravel()
    if (values != values[:1]).any():
        _batched_zero_p.bind(
            warning=f"Under vmap, a Parameter of shape {array.shape} gets the same values in every "
            "member, because they were computed once, during tracing. For different values, use "
            "an Initializer, or a random operator in `jaxms.random_scope(key)`."
        )
