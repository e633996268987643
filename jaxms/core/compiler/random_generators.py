"""Detecting draws from Python's and NumPy's random generators during tracing.

The two global generators are always checked. Any other is found by following references from the
traced function and its arguments, so the cost does not depend on the size of the heap.
"""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxms.core.compiler import guards, references
from jaxms.core.state import Slot

_GENERATOR_TYPES = (random.Random, np.random.BitGenerator, np.random.RandomState)
# Instances from these modules, such as compiled programs, are large and contain no generators.
_OPAQUE_MODULES = ("jax.", "jaxlib", "jaxms.core.compiler", "logging")


def _may_contain_generator(value_type: type) -> bool:
    is_opaque = str(getattr(value_type, "__module__", "builtins")).startswith(_OPAQUE_MODULES)
    return not (is_opaque or issubclass(value_type, (Slot, np.ndarray, *_GENERATOR_TYPES)))


def _list_references(value: Any) -> Iterable[object]:
    if issubclass(type(value), np.random.Generator):
        return (value.bit_generator,)
    return references.list_references(value, _may_contain_generator)


def find_generators(roots: Iterable[object]) -> Iterable[Any]:
    return {
        id(value): value
        for value in references.collect_reachable(roots, _list_references)
        if issubclass(type(value), _GENERATOR_TYPES)
        and not issubclass(type(value), random.SystemRandom)
    }.values()


def _get_state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.state


class GeneratorSnapshot:
    """The states of the global random generators, and of those reachable from `roots`."""

    def __init__(self, roots: Iterable[object]) -> None:
        # These two are bound methods of the global generators.
        generators = find_generators([random.getstate, np.random.get_state, *roots])
        self._states = [(generator, _get_state(generator)) for generator in generators]

    def has_advanced(self) -> bool:
        return not all(guards.is_equal(_get_state(item), saved) for item, saved in self._states)
