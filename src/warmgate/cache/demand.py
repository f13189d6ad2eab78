"""Which cached requests deserve a refresh before they expire.

- `DemandGraph` learns which requests repeat and which follow which. `plan_refreshes` turns its ranking into
  work, and `HourlyBudget` caps what that work spends.
- A key's first request is no evidence that it repeats, so it adds neither demand nor an edge.
- A decaying count is kept as a tally: the moment, in half-lives, at which it will be down to 1. Tallies
  compare without a clock, and nothing has to sweep them.
- Time is an argument, in seconds, and never goes back. Nothing here is locked.
"""

import heapq
import math
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

MAX_TTL_MULTIPLIER = 4.0
MAX_RANKED = 256
HOUR = 3600.0

_MAX_FOLLOWERS = 8
_NEWCOMER_DIVISOR = 4  # Keys seen once push out repeated keys only until they hold a quarter of the graph.
_RECENT_SPEEDUP = 8  # Recent demand decays this much faster.
_DAMPING = 0.5
_ITERATIONS = 6
_SLICE_NODES = 96
_LIKELY_REQUESTS = math.log(2)  # With random arrivals, expecting this many makes one more likely than not.
_HOT_REQUESTS = 4.0


class Ranked(NamedTuple):
    key: bytes
    score: float
    rate: float  # Expected requests a second.


class Refresh(NamedTuple):
    key: bytes
    ttl_multiplier: float


class _Node:
    __slots__ = ("demand", "followers", "recent")

    def __init__(self) -> None:
        self.demand = self.recent = -math.inf
        self.followers: dict[bytes, float] = {}

    def lead_to(self, key: bytes, moment: float) -> None:
        followers = self.followers
        if key in followers:
            followers[key] = _add_one(followers[key], moment)
            return
        if len(followers) == _MAX_FOLLOWERS:
            del followers[min(followers, key=followers.__getitem__)]
        followers[key] = moment


class _Reading(NamedTuple):
    """A node at one moment, which later requests do not change."""

    rate: float
    growth: float
    links: dict[int, float]  # A follower's position, and the chance that it comes next.


class DemandGraph:
    """At most `max_nodes` keys, as many callers, and eight edges out of each key."""

    def __init__(self, max_nodes: int = 2048, half_life: float = HOUR) -> None:
        if max_nodes < 1 or not half_life > 0:
            raise ValueError("max_nodes and half_life must be positive")
        self._max_nodes = max_nodes
        self._half_life = half_life
        self._newcomers: OrderedDict[bytes, _Node] = OrderedDict()
        self._regulars: OrderedDict[bytes, _Node] = OrderedDict()
        self._latest: OrderedDict[str, _Node] = OrderedDict()
        self._started: float | None = None

    def observe(self, caller: str, key: bytes, now: float) -> None:
        previous = self._latest.pop(caller, None)
        node = self._regulars.pop(key, None) or self._newcomers.pop(key, None)
        if node is None:
            node = self._add_newcomer(key, now)
        else:
            self._regulars[key] = node
            moment = now / self._half_life
            node.demand = _add_one(node.demand, moment)
            node.recent = _add_one(node.recent, moment * _RECENT_SPEEDUP)
            if previous is not None and previous is not node:
                previous.lead_to(key, moment)
        if previous is None and len(self._latest) == self._max_nodes:
            self._latest.popitem(last=False)
        self._latest[caller] = node

    def __contains__(self, key: bytes) -> bool:
        return key in self._regulars or key in self._newcomers

    def __len__(self) -> int:
        return len(self._regulars) + len(self._newcomers)

    def forget(self, key: bytes) -> None:
        self._regulars.pop(key, None)
        self._newcomers.pop(key, None)

    def rank(self, now: float) -> Generator[None, None, list[Ranked]]:
        """The best repeated keys, by PageRank times growth. Any method may be called at each yield."""
        keys, nodes = list(self._regulars), list(self._regulars.values())
        positions = dict(zip(keys, range(len(keys)), strict=True))
        readings: list[_Reading] = []
        for part in _slices(len(nodes)):
            yield
            readings += (self._read(nodes[position], positions, now) for position in part)
        ranks = yield from _page_rank(readings)
        scores = [rank * reading.growth for rank, reading in zip(ranks, readings, strict=True)]
        yield
        best = heapq.nlargest(MAX_RANKED, range(len(keys)), key=scores.__getitem__)
        yield
        return [Ranked(keys[at], scores[at], readings[at].rate) for at in best if keys[at] in self._regulars]

    def _add_newcomer(self, key: bytes, now: float) -> _Node:
        if self._started is None:
            self._started = now
        newcomers = len(self._newcomers)
        if newcomers + len(self._regulars) == self._max_nodes:
            crowded = newcomers * _NEWCOMER_DIVISOR >= self._max_nodes
            (self._newcomers if crowded else self._regulars).popitem(last=False)
        node = self._newcomers[key] = _Node()
        return node

    def _read(self, node: _Node, positions: dict[bytes, int], now: float) -> _Reading:
        moment = now / self._half_life
        count = math.exp2(node.demand - moment)
        recent = math.exp2(node.recent - moment * _RECENT_SPEEDUP)
        rate = count / self._exposure(self._half_life, now)
        steady = rate * self._exposure(self._half_life / _RECENT_SPEEDUP, now)
        # Recent requests against what a steady rate would give. The ones keep a few from looking a trend.
        growth = math.sqrt((recent + 1) / (steady + 1))
        edges = {key: math.exp2(tally - moment) for key, tally in node.followers.items()}
        total = max(count, sum(edges.values()), 1.0)
        links = {positions[key]: weight / total for key, weight in edges.items() if key in positions}
        return _Reading(rate * growth, growth, links)

    def _exposure(self, half_life: float, now: float) -> float:
        """The count that one request a second would have reached by now. A young graph has seen less."""
        age = max(now - (self._started or 0.0), self._half_life / _RECENT_SPEEDUP)
        return half_life / math.log(2) * (1 - math.exp2(-age / half_life))


def _add_one(tally: float, moment: float) -> float:
    return moment + math.log2(1 + math.exp2(tally - moment))


def _slices(length: int) -> Iterator[range]:
    return (range(start, min(start + _SLICE_NODES, length)) for start in range(0, length, _SLICE_NODES))


def _page_rank(readings: list[_Reading]) -> Generator[None, None, list[float]]:
    """Walks start in proportion to demand and end where no edge is taken. The ranks are not normalised."""
    starts = [reading.rate for reading in readings]
    ranks = starts
    for _ in range(_ITERATIONS):
        reached = starts.copy()
        for part in _slices(len(readings)):
            for position in part:
                onward = _DAMPING * ranks[position]
                for follower, chance in readings[position].links.items():
                    reached[follower] += onward * chance
            yield
        ranks = reached
    return ranks


def ttl_multiplier(rate: float, ttl: float, maximum: float = MAX_TTL_MULTIPLIER) -> float:
    """1 up to four requests a TTL, then the square root of the excess: 2 at 16 requests, and 4 at 64."""
    return min(math.sqrt(max(rate * ttl / _HOT_REQUESTS, 1.0)), maximum)


def plan_refreshes(
    ranking: Iterable[Ranked],
    lifetime: Callable[[bytes], tuple[float, float] | None],
    now: float,
    *,
    lead: float,
    calls_per_hour: float = math.inf,
    max_multiplier: float = MAX_TTL_MULTIPLIER,
) -> list[Refresh]:
    """The entries that expire within `lead` seconds and will probably be asked for within a TTL, best first.

    `lifetime` gives a key's expiry and its configured TTL, or None to leave it alone. The plan goes only as
    far down the ranking as `calls_per_hour` can keep warm, so that the best entries are not starved later.
    """
    plan = []
    for key, _, rate in ranking:
        expires, ttl = lifetime(key) or (math.inf, 0.0)
        if rate * ttl < _LIKELY_REQUESTS or ttl == math.inf:
            continue
        multiplier = ttl_multiplier(rate, ttl, max_multiplier)
        if calls_per_hour <= 0:
            break
        calls_per_hour -= HOUR / (ttl * multiplier)
        if expires - now <= lead:
            plan.append(Refresh(key, multiplier))
    return plan


class HourlyBudget:
    """At most `limit` is spent in any hour, in any one unit."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._charges: deque[tuple[float, float]] = deque()
        self._spent = 0.0

    def remaining(self, now: float) -> float:
        while self._charges and self._charges[0][0] <= now - HOUR:
            self._spent -= self._charges.popleft()[1]
        if not self._charges:
            self._spent = 0.0  # Sheds rounding error.
        return max(self.limit - self._spent, 0.0)

    def try_spend(self, amount: float, now: float) -> bool:
        """Charge `amount` if it fits."""
        fits = amount <= self.remaining(now)
        if fits:
            self.charge(amount, now)
        return fits

    def charge(self, amount: float, now: float) -> None:
        """Record what is already spent, such as the excess over an estimate, even past the limit."""
        self._charges.append((now, amount))
        self._spent += amount
