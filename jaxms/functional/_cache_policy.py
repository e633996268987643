"""When to discard compiled code, which takes a megabyte or more for each shape."""

from collections.abc import Hashable

_INITIAL_CAPACITY = 24
_MAX_CAPACITY = 512
_CAPACITY_INCREMENT = 8
_MAX_HISTORY_SIZE = 2**14


class CachePolicy:
    """Bounds a cache that is cleared as a whole. It grows only for keys that are seen to recur."""

    def __init__(self) -> None:
        self._capacity = _INITIAL_CAPACITY
        self._cached: set[int] = set()
        self._evicted: set[int] = set()

    def record_miss(self, key: Hashable) -> bool:
        """Count the new entry for `key`, and return whether to clear the cache first."""
        digest = hash(key)
        if digest in self._evicted:
            self._evicted.discard(digest)
            self._capacity = min(self._capacity + _CAPACITY_INCREMENT, _MAX_CAPACITY)
        is_full = len(self._cached) >= self._capacity
        if is_full:
            if len(self._evicted) > _MAX_HISTORY_SIZE:
                self._evicted = set()
            self._evicted |= self._cached
            self._cached = set()
        self._cached.add(digest)
        return is_full
