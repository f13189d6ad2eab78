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

from math import exp2, floor, log2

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
_STAMPS = (1 << 30) - 1  # The history counts evictions modulo this, far more than a record outlasts.

# All that a hit reads and writes is one word, so it costs one cache miss. From the lowest bit: the reuses,
# the hand's place at the last hit plus one (0 without a new hit), and the request that ends the burst.
_HIT_SHIFT, _BURST_SHIFT = 8, 19
_REUSE_BITS = (1 << _HIT_SHIFT) - 1
_HIT_BITS = (1 << _BURST_SHIFT) - (1 << _HIT_SHIFT)
_REQUESTS = (1 << 44) - 1  # When the count wraps, the entries then held gain no more from hits.
_ONE_MORE = tuple(min(reuses + 1, MAX_FREQUENCY) for reuses in range(MAX_FREQUENCY + 1))


class Adaptive:
    def __init__(self) -> None:
        self._columns = Columns()
        self._wheel = Queues(self._columns, _WHEEL)
        self._fingerprints = self._columns.integers("Q")
        self._states = self._columns.integers("Q")
        self._worths = self._columns.floats("f")
        self._history = History("I")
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
        self._requests = requests = (self._requests + 1) & _REQUESTS
        self._fingerprints[row] = fingerprint
        worth = self._appraise(cost / (size or 1))
        if not frequency and (cell := self._history.recall(fingerprint)) >= 0:
            frequency = self._welcome_back(cell)
        if frequency:
            worth *= _LUCK[fingerprint % len(_LUCK)]
        self._states[row] = (requests + length // _BURST_DIVISOR) << _BURST_SHIFT | frequency
        self._worths[row] = worth
        lease = floor(self._leases.by_reuses[frequency] * worth)
        self._wheel.push((self._hand + (lease if lease < _LAST_STEP else _LAST_STEP)) & _LAST_STEP, row)

    def touch(self, slot: int, now: float) -> None:
        row = slot + _WHEEL
        self._requests = requests = (self._requests + 1) & _REQUESTS
        state = self._states[row]
        if requests >= state >> _BURST_SHIFT:
            hit = (self._hand + 1) << _HIT_SHIFT | _ONE_MORE[state & _REUSE_BITS]
            self._states[row] = (requests + self._length // _BURST_DIVISOR) << _BURST_SHIFT | hit

    def remove(self, slot: int) -> None:
        self._wheel.unlink(slot + _WHEEL)
        self._length -= 1

    def evict(self, now: float) -> int:
        if not self._length:
            return -1
        row = self._wheel.newer[self._hand]
        if row < _WHEEL or (state := self._states[row]) & _HIT_BITS:
            row = self._first_ended()
            state = self._states[row]
        self._wheel.unlink(row)
        self._length -= 1
        self._evictions = evictions = self._evictions + 1
        reuses = state & _REUSE_BITS
        self._history.remember(self._fingerprints[row], reuses, evictions & _STAMPS)
        self._leases.evictions[1 if reuses else 0] += 1.0
        if evictions >= self._round_end:
            self._round_end = evictions + self._round_length()
            self._leases.adapt()
        return row - _WHEEL

    def frequency(self, slot: int) -> int:
        return self._states[slot + _WHEEL] & _REUSE_BITS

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
            if not self._states[row] & _HIT_BITS or renewals == _MAX_RENEWALS:
                return row
            renewals += 1
            self._renew(row)

    def _renew(self, row: int) -> None:
        state = self._states[row]
        lease = self._leases.by_reuses[state & _REUSE_BITS] * self._worths[row]
        used = (self._hand + 1 - ((state & _HIT_BITS) >> _HIT_SHIFT)) & _LAST_STEP
        left = (int(lease) if lease < _LAST_STEP else _LAST_STEP) - used
        self._states[row] = state & ~_HIT_BITS
        self._wheel.move((self._hand + left) & _LAST_STEP if left > 0 else self._hand, row)

    def _round_length(self) -> int:
        return max(self._length // _ROUND_DIVISOR, _SHORTEST_ROUND)

    def _welcome_back(self, cell: int) -> int:
        """The reuses of a key that the history remembers. A quick return is a regret."""
        history = self._history
        reuses = history.counts[cell]
        if (self._evictions - history.stamps[cell]) & _STAMPS < self._length // _ROUND_DIVISOR + 1:
            self._leases.regrets[1 if reuses else 0] += 1.0
        return _ONE_MORE[reuses]

    def _appraise(self, density: float) -> float:
        """Cost per byte over its running geometric mean, which no unit and no lone outlier can skew."""
        if not _MIN_DENSITY < density < _MAX_DENSITY:
            density = _MAX_DENSITY if density > 1 else _MIN_DENSITY
        if self._densities_seen < _TYPICAL_OF:
            self._densities_seen += 1
        excess = log2(density) - self._typical_log_density
        drift = excess / self._densities_seen
        self._typical_log_density += drift
        # Rounding noise must not put two entries of equal worth in different queues.
        return exp2(excess - drift) + 1e-6
