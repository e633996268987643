"""The seeds of an epoch and of each row, so that results do not depend on the number of workers."""

import dataclasses
import random
import secrets
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

import numpy as np

T = TypeVar("T")

# Set in the seeds that no call to `set_seed` provided.
_GENERATED_SEED_BIT = 2**62
_thread_state = threading.local()
_worker_generators: list[Any] = []


def generate_seed() -> int:
    return _GENERATED_SEED_BIT | secrets.randbits(62)


def _derive_generated_seed(seed: int, index: int) -> int:
    if not seed & _GENERATED_SEED_BIT:
        return seed
    return _GENERATED_SEED_BIT | hash((seed, index)) % _GENERATED_SEED_BIT


@dataclasses.dataclass(frozen=True)
class Epoch:
    """What determines one pass over a dataset.

    Attributes:
        indices: The index of the epoch, followed by that of each nested repetition.
        fixed_order_seed: If not None, the order of the rows depends on nothing else.
        is_inspection: The pass is for a size or a shape, and must not consume the user's data.
    """

    seed: int
    indices: tuple[int, ...]
    fixed_order_seed: int | None = None
    is_inspection: bool = False

    def enter_repetition(self, repetition_index: int) -> Self:
        return dataclasses.replace(self, indices=(*self.indices, repetition_index))

    def enter_input(self, input_index: int) -> Self:
        """Return the epoch of one of several inputs. They share a seed only if the user set it."""
        return dataclasses.replace(self, seed=_derive_generated_seed(self.seed, input_index))

    def make_order_rng(
        self, stream: int = 0, is_shared_by_ranks: bool = False
    ) -> np.random.Generator:
        if self.fixed_order_seed is not None:
            return np.random.default_rng([self.fixed_order_seed, stream])
        seed = 0 if is_shared_by_ranks and self.seed & _GENERATED_SEED_BIT else self.seed
        return np.random.default_rng([seed, stream, *self.indices])

    def derive_row_seed(self, *keys: int) -> int:
        return hash((self.seed, self.indices, keys))


def make_row_rng() -> random.Random:
    """Return the generator of the current row; outside a pipeline, one seeded from `random`."""
    seed = getattr(_thread_state, "seed", None)
    if seed is None:
        return random.Random(random.getrandbits(64))
    if _thread_state.rng is None:
        _thread_state.rng = random.Random(seed)
    return _thread_state.rng


def make_row_numpy_rng() -> np.random.Generator:
    return np.random.default_rng(make_row_rng().getrandbits(64))


def call_with_seed(seed: int, function: Callable[..., T], *args: Any) -> T:
    """Call `function` with `seed` as the seed of the current row."""
    previous = vars(_thread_state).copy()
    _thread_state.seed, _thread_state.rng = seed, None
    try:
        return function(*args)
    finally:
        _thread_state.seed, _thread_state.rng = previous.get("seed"), previous.get("rng")


def register_worker_generators(generators: Iterable[Any]) -> None:
    """In a worker process: name the generators that would repeat the draws of other workers."""
    _worker_generators[:] = generators


def reseed_worker_generators(row_seed: int) -> None:
    for index, generator in enumerate(_worker_generators):
        seed = hash((row_seed, index)) % 2**32
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(seed).state
        else:
            generator.seed(seed)
