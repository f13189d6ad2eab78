"""The default policy: every use buys an entry a lease, and the lease that ends first is evicted.

- Leases are counted in steps of a hand around a wheel of queues. The hand moves only when eviction finds its
  queue empty, so the pressure on the cache sets the pace and the capacity need not be known.
- A lease is longer for an entry that has been reused (`Leases` learns by how much), and is multiplied by the
  entry's worth: its cost per byte, over that of a typical recent entry.
- Hits in a burst count once, since they say little about whether the entry will be wanted later.
- A hit only notes where the hand stood. The entry moves when the hand reaches it, a bounded number at a time.
- An evicted key that returns has its reuses back, and its worth is spread a little by its fingerprint. Of a
  loop too large for the cache, the luckier keys then stay, where equal leases would all end just too soon.
- Nothing needs ageing: every lease ends.
"""

from math import exp, log

from warmgate.cache.policies.columns import Columns
from warmgate.cache.policies.history import History
from warmgate.cache.policies.leases import Leases
from warmgate.cache.policies.protocol import MAX_FREQUENCY
from warmgate.cache.policies.queues import Queues

_WHEEL = 1024
_LAST_STEP = _WHEEL - 1
_HISTORY_PER_ENTRY = 2
_BURST_DIVISOR = 10  # A burst lasts as many requests as a tenth of the entries.
_ROUND_DIVISOR = 4  # A round of learning, and "soon", last as many evictions as a quarter of the entries.
_SHORTEST_ROUND = 32
_TYPICAL_OF = 1024  # Admissions in the running mean of cost per byte.
_MAX_RENEWALS = 256
_LUCK = tuple(2 ** (step / 250 - 0.5) for step in range(251))
_MIN_DENSITY, _MAX_DENSITY = 1e-15, 1e15


class Adaptive:
    def __init__(self) -> None:
        self._columns = Columns()
        self._wheel = Queues(self._columns, _WHEEL)
        self._fingerprints = self._columns.integers("Q")
        self._reuses = self._columns.octets()
        self._burst_ends = self._columns.integers("Q")
        self._hit_at = self._columns.integers("I")  # The hand's place plus one; 0 without a new hit.
        self._worths = self._columns.floats("f")
        self._history = History()
        self._leases = Leases()
        self._hand = 0
        self._length = 0
        self._requests = 0
        self._evictions = 0
        self._round_end = _SHORTEST_ROUND
        self._typical_log_density = 0.0
        self._densities_seen = 0

    @property
    def advantage(self) -> float:
        """How many times longer a much reused entry is kept than a new one, at present."""
        return self._leases.advantage

    def admit(self, slot: int, fingerprint: int, size: int, cost: float, frequency: int, now: float) -> None:
        row = slot + _WHEEL
        if row >= self._columns.rows:
            self._columns.reach(row)
        self._length = length = self._length + 1
        if length * _HISTORY_PER_ENTRY > self._history.cells:
            self._history.grow()
        self._requests = requests = self._requests + 1
        self._fingerprints[row] = fingerprint
        self._burst_ends[row] = requests + length // _BURST_DIVISOR
        self._hit_at[row] = 0
        worth = self._appraise(cost / (size or 1))
        self._reuses[row] = reuses = frequency or self._recall_reuses(fingerprint)
        if reuses:
            worth *= _LUCK[fingerprint % len(_LUCK)]
        self._worths[row] = worth
        lease = self._leases.by_reuses[reuses] * worth
        self._wheel.push((self._hand + (int(lease) if lease < _LAST_STEP else _LAST_STEP)) & _LAST_STEP, row)

    def touch(self, slot: int, now: float) -> None:
        row = slot + _WHEEL
        self._requests = requests = self._requests + 1
        if requests < self._burst_ends[row]:
            return
        self._burst_ends[row] = requests + self._length // _BURST_DIVISOR
        self._hit_at[row] = self._hand + 1
        if self._reuses[row] < MAX_FREQUENCY:
            self._reuses[row] += 1

    def remove(self, slot: int) -> None:
        self._wheel.unlink(slot + _WHEEL)
        self._length -= 1

    def evict(self, now: float) -> int:
        if not self._length:
            return -1
        row = self._first_ended()
        self._wheel.unlink(row)
        self._length -= 1
        self._evictions = evictions = self._evictions + 1
        reuses = self._reuses[row]
        self._history.remember(self._fingerprints[row], reuses, evictions)
        self._leases.evictions[1 if reuses else 0] += 1.0
        if evictions >= self._round_end:
            self._round_end = evictions + self._round_length()
            self._leases.adapt()
        return row - _WHEEL

    def frequency(self, slot: int) -> int:
        return self._reuses[slot + _WHEEL]

    def footprint(self) -> int:
        return self._columns.footprint() + self._history.footprint()

    def __len__(self) -> int:
        return self._length

    def _first_ended(self) -> int:
        """Turn the hand to an entry whose lease is over, renewing those that were hit on the way."""
        oldest, hand, renewals = self._wheel.newer, self._hand, 0
        while True:
            while (row := oldest[hand]) == hand:
                self._hand = hand = (hand + 1) & _LAST_STEP
            if not self._hit_at[row] or renewals == _MAX_RENEWALS:
                return row
            renewals += 1
            self._renew(row)

    def _renew(self, row: int) -> None:
        lease = self._leases.by_reuses[self._reuses[row]] * self._worths[row]
        used = (self._hand + 1 - self._hit_at[row]) & _LAST_STEP
        left = (int(lease) if lease < _LAST_STEP else _LAST_STEP) - used
        self._hit_at[row] = 0
        self._wheel.move((self._hand + left) & _LAST_STEP if left > 0 else self._hand, row)

    def _round_length(self) -> int:
        return max(self._length // _ROUND_DIVISOR, _SHORTEST_ROUND)

    def _recall_reuses(self, fingerprint: int) -> int:
        history = self._history
        cell = history.recall(fingerprint)
        if cell < 0:
            return 0
        reuses = history.counts[cell]
        if self._evictions - history.stamps[cell] < self._length // _ROUND_DIVISOR + 1:
            self._leases.regrets[1 if reuses else 0] += 1.0
        return reuses + 1 if reuses < MAX_FREQUENCY else reuses

    def _appraise(self, density: float) -> float:
        """Cost per byte over its running geometric mean, which no unit and no lone outlier can skew."""
        if not _MIN_DENSITY < density < _MAX_DENSITY:
            density = _MAX_DENSITY if density > 1 else _MIN_DENSITY
        if self._densities_seen < _TYPICAL_OF:
            self._densities_seen += 1
        excess = log(density) - self._typical_log_density
        drift = excess / self._densities_seen
        self._typical_log_density += drift
        # Rounding noise must not put two entries of equal worth in different queues.
        return exp(excess - drift) + 1e-6
