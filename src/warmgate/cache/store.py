"""Stored replies in memory, the least recently used going first."""

from collections import OrderedDict
from collections.abc import Callable

from warmgate.core.labels import Label, Selector

_ENTRY_OVERHEAD = 500


class Store:
    def __init__(self, max_bytes: int, clock: Callable[[], float]) -> None:
        self._entries: OrderedDict[bytes, tuple[bytes, float, Label]] = OrderedDict()
        self._free = self._max_bytes = max_bytes
        self._clock = clock

    def get(self, key: bytes) -> bytes | None:
        entry = self._entries.get(key)
        if entry is None or entry[1] <= self._clock():
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def set(self, key: bytes, value: bytes, ttl: float, *, label: Label) -> None:
        self.delete(key)
        size = _size(value, label)
        if size <= self._max_bytes:
            while self._free < size:
                self.delete(next(iter(self._entries)))
            self._entries[key] = value, self._clock() + ttl, label
            self._free -= size

    def delete(self, key: bytes) -> None:
        if (entry := self._entries.pop(key, None)) is not None:
            self._free += _size(entry[0], entry[2])

    def purge(self, selector: Selector) -> int:
        keys = [key for key, entry in self._entries.items() if selector.matches(key, entry[2])]
        for key in keys:
            self.delete(key)
        return len(keys)


def _size(value: bytes, label: Label) -> int:
    return len(value) + len(label.chain) + _ENTRY_OVERHEAD
