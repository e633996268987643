"""The cache of compiled programs."""

import collections
import dataclasses
import weakref
from collections.abc import Hashable
from typing import Any

from jaxms.core.compiler import guards
from jaxms.core.compiler.program import Program

_MAX_SIGNATURES = 128
_MAX_VARIANTS = 16


@dataclasses.dataclass
class CacheEntry:
    """The programs for one signature: the structure, shapes and objects of the arguments.

    Attributes:
        key_objects: The objects whose ids are in the key, which must stay alive.
        variants: Each program, with the Python scalars among the arguments that it was traced on.
        miss_count: The number of consecutive calls that needed a new trace.
        had_side_effects: The last trace changed Python state.
        runs_eagerly: Compilation has been abandoned for this signature.
    """

    key_objects: list[object]
    variants: collections.deque[tuple[list[object], Program]] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=_MAX_VARIANTS)
    )
    miss_count: int = 0
    had_side_effects: bool = False
    runs_eagerly: bool = False


class ProgramCache:
    """A least-recently-used cache. Each Cell owns one, so that its programs are freed with it."""

    def __init__(self, owner: object = None) -> None:
        self.owner = None if owner is None else weakref.ref(owner)
        self._entries: collections.OrderedDict[Hashable, CacheEntry] = collections.OrderedDict()

    def get_entry(self, key: Hashable, key_objects: list[object]) -> CacheEntry:
        """Return the entry for `key`, creating it if necessary."""
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = CacheEntry(key_objects)
            if len(self._entries) > _MAX_SIGNATURES:
                self._entries.popitem(last=False)
        else:
            self._entries.move_to_end(key)
        return entry

    # NNX and JAX treat the cache as a static attribute, which must not make two Cells unequal.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProgramCache)

    def __hash__(self) -> int:
        return 0

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramCache, ()


def select_cache(args: tuple[Any, ...], default: ProgramCache) -> ProgramCache:
    """Return the cache of the first argument if that is a Cell, and otherwise `default`."""
    if not args or not isinstance(args[0], guards.GuardedObject):
        return default
    attributes = guards.get_instance_dict(args[0])
    cache = attributes.get("_program_cache", default)
    if cache is not default and (cache.owner is None or cache.owner() is not args[0]):
        cache = attributes["_program_cache"] = ProgramCache(args[0])
    return cache
