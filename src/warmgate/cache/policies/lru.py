"""Least recently used."""

from warmgate.cache.policies.columns import Columns
from warmgate.cache.policies.protocol import MAX_FREQUENCY
from warmgate.cache.policies.queues import Queues

_QUEUE = 0
_HEADS = 1


class Lru:
    """Hits are counted only so that a restart can load the hottest entries first."""

    def __init__(self) -> None:
        self._columns = Columns()
        self._queues = Queues(self._columns, _HEADS)
        self._hits = self._columns.octets()
        self._length = 0

    def admit(self, slot: int, fingerprint: int, size: int, cost: float, frequency: int, now: float) -> None:
        row = slot + _HEADS
        if row >= self._columns.rows:
            self._columns.reach(row)
        self._hits[row] = frequency
        self._queues.push(_QUEUE, row)
        self._length += 1

    def touch(self, slot: int, now: float) -> None:
        row = slot + _HEADS
        self._queues.move(_QUEUE, row)
        if self._hits[row] < MAX_FREQUENCY:
            self._hits[row] += 1

    def remove(self, slot: int) -> None:
        self._queues.unlink(slot + _HEADS)
        self._length -= 1

    def evict(self, now: float) -> int:
        if not self._length:
            return -1
        slot = self._queues.newer[_QUEUE] - _HEADS
        self.remove(slot)
        return slot

    def frequency(self, slot: int) -> int:
        return self._hits[slot + _HEADS]

    def footprint(self) -> int:
        return self._columns.footprint()

    def __len__(self) -> int:
        return self._length
