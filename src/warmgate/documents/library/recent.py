"""What was used lately, up to a number of bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")

_ENTRY_BYTES = 512


class Recent(Generic[V]):
    """The newest entry stays whatever its size, since it is in use anyway."""

    def __init__(self, room: Callable[[], int]) -> None:
        self._room = room
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._size = 0

    def get(self, key: Hashable) -> V | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: Hashable, value: V, size: int) -> None:
        self.drop(key)
        self._entries[key] = value, size + _ENTRY_BYTES
        self._size += size + _ENTRY_BYTES
        room = self._room()
        while self._size > room and len(self._entries) > 1:
            self._size -= self._entries.popitem(last=False)[1][1]

    def drop(self, key: Hashable) -> None:
        if (entry := self._entries.pop(key, None)) is not None:
            self._size -= entry[1]
