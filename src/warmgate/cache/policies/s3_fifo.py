"""S3-FIFO (Yang, Zhang, Qiu, Yue and Rashmi, SOSP 2023).

- A new entry waits in a small queue that holds a tenth of the bytes. It moves to the main queue if it is hit
  there, or if its key returns while the history still has it.
- The main queue gives its oldest entry another lap for each hit, up to three.
- One eviction spares a bounded number of entries, then takes the next whatever its hits.
"""

from warmgate.cache.policies.columns import Columns
from warmgate.cache.policies.history import History
from warmgate.cache.policies.protocol import MAX_FREQUENCY
from warmgate.cache.policies.queues import Queues

_SMALL, _MAIN = 0, 1
_HEADS = 2
_MAIN_PER_SMALL = 9
_HITS_TO_PROMOTE = 1
_MAX_LAPS = 3
_MAX_SPARED = 256
_HISTORY_PER_ENTRY = 3  # Cells collide, so it takes more than one to remember most of one key per entry.


class S3Fifo:
    def __init__(self) -> None:
        self._columns = Columns()
        self._queues = Queues(self._columns, _HEADS)
        self._fingerprints = self._columns.integers("Q")
        self._sizes = self._columns.integers("q")
        self._hits = self._columns.octets()
        self._homes = self._columns.octets()
        self._history = History()
        self._bytes = [0, 0]
        self._length = 0
        self._demotions = 0

    def admit(self, slot: int, fingerprint: int, size: int, cost: float, frequency: int, now: float) -> None:
        row = slot + _HEADS
        if row >= self._columns.rows:
            self._columns.reach(row)
        self._length += 1
        if self._length * _HISTORY_PER_ENTRY > self._history.cells:
            self._history.grow()
        queue = _MAIN if frequency >= _HITS_TO_PROMOTE or self._left_lately(fingerprint) else _SMALL
        self._fingerprints[row] = fingerprint
        self._sizes[row] = size = size or 1
        self._hits[row] = frequency
        self._homes[row] = queue
        self._bytes[queue] += size
        self._queues.push(queue, row)

    def touch(self, slot: int, now: float) -> None:
        row = slot + _HEADS
        if self._hits[row] < MAX_FREQUENCY:
            self._hits[row] += 1

    def remove(self, slot: int) -> None:
        row = slot + _HEADS
        self._queues.unlink(row)
        self._bytes[self._homes[row]] -= self._sizes[row]
        self._length -= 1

    def evict(self, now: float) -> int:
        if not self._length:
            return -1
        row = self._oldest()
        spared = 0
        while spared < _MAX_SPARED and self._spare(row):
            spared += 1
            row = self._oldest()
        if self._homes[row] == _SMALL:
            self._demotions += 1
            self._history.remember(self._fingerprints[row], 0, self._demotions)
        self.remove(row - _HEADS)
        return row - _HEADS

    def frequency(self, slot: int) -> int:
        return self._hits[slot + _HEADS]

    def footprint(self) -> int:
        return self._columns.footprint() + self._history.footprint()

    def __len__(self) -> int:
        return self._length

    def _oldest(self) -> int:
        small, main = self._bytes
        return self._queues.newer[_SMALL if small * _MAIN_PER_SMALL >= main else _MAIN]

    def _spare(self, row: int) -> bool:
        """Send an entry to the young end of the main queue, if its hits pay for that."""
        hits = self._hits[row]
        if self._homes[row] == _MAIN:
            if not hits:
                return False
            self._hits[row] = min(hits, _MAX_LAPS) - 1
        else:
            if hits < _HITS_TO_PROMOTE:
                return False
            self._hits[row] = 0
            self._homes[row] = _MAIN
            self._bytes[_SMALL] -= self._sizes[row]
            self._bytes[_MAIN] += self._sizes[row]
        self._queues.move(_MAIN, row)
        return True

    def _left_lately(self, fingerprint: int) -> bool:
        cell = self._history.recall(fingerprint)
        return cell >= 0 and self._demotions - self._history.stamps[cell] < self._length
