"""How soon each member of a pool answers one kind of call, over a sliding window.

The time to the first content is taken to be `pace * (overhead + work)`, where work is the tokens that had to
be read first. The overhead is fitted for the whole pool, so a member that happened to get the long prompts
does not look slow. The length of an answer plays no part.
"""

import math
from collections import deque
from collections.abc import Hashable
from operator import mul
from statistics import median_low

WINDOW_SAMPLES = 200
WINDOW_SECONDS = 60.0
# In light traffic a sample is kept until this many others have come, so a slow member is seldom tried again.
_LEAST_SPAN = 32
_TRUSTED_SAMPLES = 20
_LAST_FEW = 4
_ENOUGH_FOR_A_GUESS = 5
_CALLS_BEFORE_A_SECOND_CHANCE = 8
# A fit takes time by the sample, so the members of a large pool keep fewer.
_MOST_SAMPLES = 3200
_REFIT_SECONDS = 0.25
_LEAST_OVERHEAD, _MOST_OVERHEAD = 512.0, 1e6
_LEAST_SECONDS = 0.001
# A slow tail is often a prefix that had been evicted, which says little about the member.
_LONGEST_TAIL = 4.0


_Sample = tuple[float, int, float, float]  # when, its number, seconds, work


class Speeds:
    def __init__(self) -> None:
        self.overhead = _LEAST_OVERHEAD
        self.slowness: dict[Hashable, float] = {}  # 1 for the fastest, and for a member that is absent
        self.lag: dict[Hashable, float] = {}  # its best pace of late, over a usual member's
        self._p95_pace: dict[Hashable, float] = {}
        self._windows: dict[Hashable, deque[_Sample]] = {}
        self._count = self._fitted_count = self._fitted_size = 0
        self._fitted_at = -math.inf
        self._slowest_pace = 0.0

    def add(self, member: Hashable, now: float, seconds: float, work: float) -> None:
        if (window := self._windows.get(member)) is None:
            window = self._windows[member] = deque(maxlen=WINDOW_SAMPLES)
        self._count += 1
        window.append((now, self._count, max(seconds, _LEAST_SECONDS), work))
        is_new = len(window) <= 2 or self._count - self._fitted_count > self._fitted_size
        if is_new or now - self._fitted_at >= _REFIT_SECONDS:
            self._fit(now)

    def p95(self, member: Hashable, work: float) -> float | None:
        """The time within which the member begins 95 of 100 such answers, if enough are known."""
        pace = self._p95_pace.get(member)
        return pace and pace * (self.overhead + work)

    def measured_p95(self, member: Hashable) -> float | None:
        window = self._windows.get(member)
        return _p95(sorted(sample[2] for sample in window)) if window else None

    def slowest_p95(self, work: float) -> float | None:
        return self._slowest_pace * (self.overhead + work) or None

    def forget(self, member: Hashable) -> None:
        for table in (self._windows, self.slowness, self.lag, self._p95_pace):
            table.pop(member, None)

    def _fit(self, now: float) -> None:
        columns, longest = {}, max(_MOST_SAMPLES // len(self._windows), _TRUSTED_SAMPLES)
        for member, window in tuple(self._windows.items()):
            while len(window) > longest:
                window.popleft()
            while window and now - window[0][0] > WINDOW_SECONDS and self._count - window[0][1] > _LEAST_SPAN:
                window.popleft()
            if window:
                _, _, seconds, works = zip(*window, strict=True)
                columns[member] = seconds, works
            else:
                self.forget(member)
        self.overhead = overhead = _fit_overhead(list(columns.values()))
        paces = {
            member: [each / (overhead + work) for each, work in zip(seconds, works, strict=True)]
            for member, (seconds, works) in columns.items()
        }
        latest = {member: min(each[-_LAST_FEW:]) for member, each in paces.items() if len(each) >= _LAST_FEW}
        for each in paces.values():
            each.sort()
        size = sum(map(len, paces.values()))
        usual = median_low(each[len(each) // 2] for each in paces.values())
        self.lag = {member: pace / usual for member, pace in latest.items()}
        self._p95_pace = {
            member: _p95(each) for member, each in paces.items() if len(each) >= _TRUSTED_SAMPLES
        }
        self._slowest_pace = max(map(_p95, paces.values())) if size >= _ENOUGH_FOR_A_GUESS else 0
        self.slowness = _slowness(paces, latest)
        for member, window in self._windows.items():
            if len(window) == 1 and self._count - window[0][1] >= _CALLS_BEFORE_A_SECOND_CHANCE:
                del self.slowness[member]
        self._fitted_at, self._fitted_count = now, self._count
        self._fitted_size = size


def _p95(ordered: list[float]) -> float:
    return ordered[len(ordered) * 95 // 100]


def _slowness(paces: dict[Hashable, list[float]], latest: dict[Hashable, float]) -> dict[Hashable, float]:
    """Halfway between the median and the p95, as a multiple of the best. Few samples count for less."""
    typical = {}
    for member, ordered in paces.items():
        last = len(ordered) - 1  # rounding down leaves out a lone slow call, such as a cold start
        median, p95 = ordered[last // 2], ordered[last * 95 // 100]
        typical[member] = max(math.sqrt(median * min(p95, _LONGEST_TAIL * median)), latest.get(member, 0))
    best = min(typical.values())
    return {member: (pace / best) ** (1 - 1 / (len(paces[member]) + 1)) for member, pace in typical.items()}


def _fit_overhead(columns: list[tuple[tuple[float, ...], tuple[float, ...]]]) -> float:
    """Least squares, with the slope taken within each member so that their differences do not count."""
    all_seconds = all_work = spread = joint = 0.0
    for seconds, works in columns:
        mean_seconds, mean_work = sum(seconds) / len(works), sum(works) / len(works)
        own_spread = sum(map(mul, works, works)) - len(works) * mean_work * mean_work
        joint += sum(map(mul, works, seconds)) - len(works) * mean_work * mean_seconds
        # A member counts in the means as much as it does in the slope.
        spread += own_spread
        all_seconds += own_spread * mean_seconds
        all_work += own_spread * mean_work
    if joint <= 0 or spread < 1:
        return _MOST_OVERHEAD
    return min(max(all_seconds / joint - all_work / spread, _LEAST_OVERHEAD), _MOST_OVERHEAD)
