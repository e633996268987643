"""Generator: a random stream that can be seeded, saved and passed to random operators."""

import functools
import secrets
from typing import Self

import jax
import numpy as np

from jaxms.core import state
from jaxms.core.tensor import Tensor
from jaxms.core.variables import random_state
from jaxms.validation import ArgumentValidator

_STATE_DTYPE = np.dtype([("seed", "<u8"), ("stream", "<f4", random_state.STATE_SIZE)])


class Generator:
    """A source of random numbers that is independent of the global one. Its initial seed is 0.

    Example:
        >>> generator = ms.Generator().manual_seed(7)
        >>> saved_state = generator.get_state()
        >>> generator.manual_seed(8).set_state(saved_state)
        >>> generator.initial_seed()
        7
    """

    def __init__(self) -> None:
        self._seed = 0

    @functools.cached_property
    def _stream(self) -> random_state.RandomStream:
        stream = random_state.RandomStream(0)
        state.make_permanent(stream)
        return stream

    def _draw_key(self) -> jax.Array:
        return random_state.draw_key_from([self._stream])

    def manual_seed(self, seed: int) -> Self:
        """Restart from `seed`, and return this Generator."""
        self._seed = ArgumentValidator("manual_seed").check_int("seed", seed)
        self._stream.restart(self._seed % 2**64)
        return self

    def seed(self) -> int:
        """Restart from a seed that the operating system chooses, and return it."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        """Return the last seed."""
        return self._seed

    def get_state(self) -> Tensor:
        """Return the seed and the position in the stream, as a Tensor of uint8."""
        fields = (self._seed % 2**64, self._stream._get_concrete_value())
        return Tensor(np.array([fields], _STATE_DTYPE).view(np.uint8))

    def set_state(self, state: Tensor) -> None:
        """Restore a result of `get_state`."""
        data = np.asarray(state)
        if data.dtype != np.uint8 or data.shape != (_STATE_DTYPE.itemsize,):
            raise ValueError(
                f"For 'set_state', 'state' must be a result of 'get_state' in jaxms, with "
                f"{_STATE_DTYPE.itemsize} uint8 elements, but got {data.dtype} of {data.shape}."
            )
        (record,) = np.frombuffer(data.tobytes(), _STATE_DTYPE)
        self._seed = int(record["seed"].astype(np.int64))
        self._stream._write(Tensor(record["stream"]).array)


class _DefaultGenerator(Generator):
    @property
    def _stream(self) -> random_state.RandomStream:
        return random_state.get_global_stream()


default_generator: Generator = _DefaultGenerator()
"""The Generator of the global stream, from which random operators draw by default."""


def draw_key(generator: Generator | None) -> jax.Array:
    """Return a new key from the `generator` argument of an operator. None is the default one."""
    if not isinstance(generator, Generator | None):
        raise TypeError(f"'generator' must be a Generator, but got {type(generator).__name__}.")
    return (generator or default_generator)._draw_key()


def manual_seed(seed: int) -> Generator:
    """Seed the random operators, and return their Generator. `set_seed` also seeds initializers."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seed the random operators from the operating system, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """Return the last seed of `manual_seed` or `seed`."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return the state of the default Generator."""
    return default_generator.get_state()


def set_rng_state(state: Tensor) -> None:
    """Restore a result of `get_rng_state`."""
    default_generator.set_state(state)
