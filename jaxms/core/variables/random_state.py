"""Random state: MindSpore's global seed, implemented with JAX's explicit keys."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxms.core import state
from jaxms.core.tape import Deferred
from jaxms.core.tensor import boundary
from jaxms.core.variables import traced_sampling
from jaxms.core.variables.parameter import SlotVariable
from jaxms.parallel import processes, ranks
from jaxms.validation import ArgumentValidator

Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence

STATE_SIZE = 4
_seed: int | None = None
# Separate from NumPy's global generator, a draw from which would prevent the compilation of a
# `construct` that creates a Dropout.
_layer_seeds = np.random.SeedSequence()


class RandomStream(SlotVariable, nnx.RngState):
    """A source of keys. Its state is floats in [0, 1), so that `jax.grad` accepts its Cell."""

    def __init__(self, seed: Seed | None = None) -> None:
        super().__init__(_make_layer_state() if seed is None else _make_initial_state(seed))

    def restart(self, seed: Seed) -> None:
        self._write(_make_initial_state(seed))

    def _get_description(self) -> str:
        return "The random state"


def _sample_state(generator: np.random.Generator) -> np.ndarray:
    return generator.random(STATE_SIZE, np.float32)


def _make_initial_state(seed: Seed) -> jax.Array:
    return boundary.to_array(_sample_state(np.random.default_rng(seed)))


def _make_layer_state() -> jax.Array:
    """Return the state of a new layer. Under `vmap`, each member of the ensemble has its own."""
    (seed,) = _layer_seeds.spawn(1)
    if not traced_sampling.needs_callback():
        return _make_initial_state(seed)
    make_generator = functools.partial(np.random.default_rng, seed)
    return traced_sampling.sample_in_callback(
        _sample_state, make_generator, (STATE_SIZE,), np.dtype(np.float32)
    )


def _fold_in_state(key: jax.Array, stream: RandomStream | None) -> jax.Array:
    """Make `key` differ between the members of a `vmap` that maps `stream`."""
    value = None if stream is None else stream._read()
    if not isinstance(value, jax.core.Tracer) or value.to_concrete_value() is not None:
        return key
    return jax.random.fold_in(key, jax.random.bits(_split_state(value)[0], dtype=jnp.uint32))


@jax.jit
def _split_state(stream_state: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return a key and the next state."""
    bits = (stream_state.astype(jnp.float32) * 2**23).astype(jnp.uint32)
    key = jax.random.wrap_key_data(bits[:2] ^ (bits[2:] << 9), impl="threefry2x32")
    key, state_key = jax.random.split(key)
    return key, jax.random.uniform(state_key, (STATE_SIZE,), jnp.float32)


@functools.cache
def get_global_stream() -> RandomStream:
    # Created on first use, because importing jaxms must not initialize a backend.
    stream = RandomStream(np.random.SeedSequence(_seed))
    state.make_permanent(stream)
    return stream


def set_seed(seed: int) -> None:
    """Seed initializers, random operators and NumPy's global generator.

    Args:
        seed: An int in [0, 2³²).
    """
    global _seed, _layer_seeds
    validator = ArgumentValidator("set_seed")
    seed = validator.check_int("seed", seed)
    validator.check_number("seed", seed, f"[0, {2**32})")
    _seed, _layer_seeds = seed, np.random.SeedSequence(seed)
    np.random.seed(seed)
    if get_global_stream.cache_info().currsize:
        get_global_stream().restart(seed)


def get_seed() -> int | None:
    """Return the seed of the last `set_seed` call, or None."""
    return _seed


def draw_key(local_stream: RandomStream | None = None, *, prefer_local: bool = False) -> jax.Array:
    """Return a new key from the global stream, or else from a layer's `local_stream`.

    The global stream cannot advance inside `jax.jit` or `nnx.jit`; the stream of a layer that is
    their argument can. `prefer_local` tries `local_stream` first.
    """
    streams = (get_global_stream(), local_stream)
    return draw_key_from(streams[::-1] if prefer_local else streams)


def draw_key_from(streams: Sequence[RandomStream | None]) -> jax.Array:
    """Return a new key from the first of `streams` that can advance."""
    for stream in streams:
        if stream is None:
            continue
        key, next_state = state.defer_call(_split_state, stream._read())
        # No axis is bound on the tape, and looking one up takes longer than the draw.
        if type(key) is not Deferred or processes.get_process_count() > 1:
            key = ranks.fold_in_rank(key)
        if stream._is_writable():
            # A stream created during tracing would restart, and repeat its keys, on every call.
            if (
                stream is get_global_stream()
                or state.is_eager()
                or isinstance(stream._read(), jax.core.Tracer)
            ):
                stream._write(next_state)
                return key
        elif not isinstance(next_state, jax.core.Tracer):
            # `jax.grad` and `vmap` evaluate eagerly, so this value is concrete and can be stored.
            stream._store(next_state)
            return _fold_in_state(key, streams[-1])
    raise state.CapturedWriteError(
        "A random op inside a JAX or Flax transform would repeat its draws on every call. Pass a "
        "Cell that contains nn.Dropout as an argument, use `with jaxms.random_scope(key):`, or "
        "compile with jaxms.jit."
    )


@contextlib.contextmanager
def random_scope(key: jax.Array) -> Iterator[None]:
    """Make the random operators in the block draw from `key`, as under `jax.jit` or `jax.pmap`.

    Args:
        key: A JAX random key. The global random state is unchanged after the block.

    Example:
        >>> @jax.jit
        ... def make_noise(key):
        ...     with ms.random_scope(key):
        ...         return ms.ops.standard_normal((3,)).array
        >>> first, repeated, other = (make_noise(jax.random.key(seed)) for seed in (0, 0, 1))
        >>> bool((first == repeated).all()), bool((first == other).any())
        (True, False)
    """
    stream = get_global_stream()
    with state.Frame(discarded_slots={stream}) as frame:
        frame.override({stream: jax.random.uniform(key, (STATE_SIZE,), jnp.float32)})
        yield
    state.commit_writes(frame.writes, frame.writes.values())
