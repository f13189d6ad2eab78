"""LRU-K blended with LFU, for K = 2.

- The victim is the lowest of a random sample by `alpha * count + (1 - alpha) / age of the K-th last access`.
  Among equals it is the one idle longest.
- Counts are halved every period. An entry notes the period it was last counted in, and the halvings it has
  missed are applied when it is next read.
- An evicted key that returns has its count and its last access back.
"""

from array import array
from math import inf
from random import Random

from warmgate.cache.policies.columns import Columns
from warmgate.cache.policies.history import History
from warmgate.cache.policies.protocol import MAX_FREQUENCY

_ALPHA = 0.6
_SAMPLE = 16
_MIN_AGE_SECONDS = 0.1
_PERIOD_PER_ENTRY = 10  # Requests between halvings.
_SHORTEST_PERIOD = 100
_HISTORY_PER_ENTRY = 2


class LruKLfu:
    def __init__(self, seed: int = 0) -> None:
        self._columns = Columns()
        self._fingerprints = self._columns.integers("Q")
        self._counts = self._columns.octets()
        self._counted_in = self._columns.integers("q")
        self._last = self._columns.floats("d")
        self._second_last = self._columns.floats("d")
        self._places = self._columns.integers("I")
        self._residents = array("I")
        self._history = History()
        self._random = Random(seed)
        self._period = 0
        self._requests_left = _SHORTEST_PERIOD

    def admit(self, slot: int, fingerprint: int, size: int, cost: float, frequency: int, now: float) -> None:
        if slot >= self._columns.rows:
            self._columns.reach(slot)
        self._places[slot] = len(self._residents)
        self._residents.append(slot)
        if len(self._residents) * _HISTORY_PER_ENTRY > self._history.cells:
            self._history.grow()
        cell = self._history.recall(fingerprint)
        self._fingerprints[slot] = fingerprint
        self._counts[slot] = self._history.counts[cell] if cell >= 0 else 0
        self._counted_in[slot] = self._period
        self._last[slot] = self._history.stamps[cell] if cell >= 0 else -inf
        self.touch(slot, now)
        if frequency:  # Coming back from a restart or a pin is not one more use.
            self._counts[slot] = frequency

    def touch(self, slot: int, now: float) -> None:
        count = self._counts[slot] >> (self._period - self._counted_in[slot])
        self._counts[slot] = count + 1 if count < MAX_FREQUENCY else count
        self._counted_in[slot] = self._period
        self._second_last[slot] = self._last[slot]
        self._last[slot] = now
        self._requests_left -= 1
        if not self._requests_left:
            self._period += 1
            self._requests_left = max(len(self._residents) * _PERIOD_PER_ENTRY, _SHORTEST_PERIOD)

    def remove(self, slot: int) -> None:
        moved = self._residents.pop()
        if moved != slot:
            self._places[moved] = place = self._places[slot]
            self._residents[place] = moved

    def evict(self, now: float) -> int:
        if not self._residents:
            return -1
        victim = self._lowest(now)
        self._history.remember(self._fingerprints[victim], self.frequency(victim), self._last[victim])
        self.remove(victim)
        return victim

    def frequency(self, slot: int) -> int:
        return self._counts[slot] >> (self._period - self._counted_in[slot])

    def footprint(self) -> int:
        residents = len(self._residents) * self._residents.itemsize
        return self._columns.footprint() + self._history.footprint() + residents

    def __len__(self) -> int:
        return len(self._residents)

    def _lowest(self, now: float) -> int:
        residents, last, second_last = self._residents, self._last, self._second_last
        counts, counted_in, period = self._counts, self._counted_in, self._period
        victim, lowest = -1, inf
        for slot in residents if len(residents) <= _SAMPLE else self._random.choices(residents, k=_SAMPLE):
            score = _ALPHA * (counts[slot] >> (period - counted_in[slot]))
            if score > lowest:
                continue
            age = now - second_last[slot]
            score += (1 - _ALPHA) / (age if age > _MIN_AGE_SECONDS else _MIN_AGE_SECONDS)
            if score < lowest or (score == lowest and last[slot] < last[victim]):
                victim, lowest = slot, score
        return victim
