"""A canary on trial: which conversations it gets, and whether it does worse than the model's own targets.

The evidence is looked at again and again, and calls of one conversation resemble each other. So a rollback
takes both a very small chance of coincidence and a difference that matters.
"""

import secrets
from collections import deque
from collections.abc import Callable
from statistics import median

from xxhash import xxh3_64_intdigest

from warmgate.routing.significance import chance_of_so_large, chance_of_so_many
from warmgate.stores.decisions import Decision

WINDOW_CALLS = 500
MAX_ANSWERS_KEPT = 50_000
_CHANCE = 1e-4
_MORE_ERRORS = 0.02
_SLOWER = 1.5
_SLOWER_SECONDS = 0.02
_LEAST_TIMED = 20
_TIMED_BETWEEN_LOOKS = 10
_TAIL = 0.95


class Arm:
    """The recent calls of one side."""

    def __init__(self, look: Callable[[str | None], None] | None = None) -> None:
        self.failures: deque[bool] = deque(maxlen=WINDOW_CALLS)
        self.seconds: dict[str, deque[float]] = {}  # by the kind of call
        self._look = look
        self._timed = 0

    def add_failure(self) -> None:
        self.failures.append(True)
        if self._look is not None:
            self._look(None)

    def add_success(self, kind: str, seconds: float) -> None:
        self.failures.append(False)
        self.seconds.setdefault(kind, deque(maxlen=WINDOW_CALLS)).append(seconds)
        self._timed += 1
        if self._look is not None and self._timed % _TIMED_BETWEEN_LOOKS == 0:
            self._look(kind)


class Trial:
    def __init__(
        self, model: str, name: str, discard: Callable[[bytes], object], stop: Callable[[str], object]
    ) -> None:
        """`name` follows from the canary's configuration. `discard` removes a cached answer.

        `stop` is given the reason for a rollback, and has the trial `follow` that decision.
        """
        self.model = model
        self.name = name
        self.share = 0.0
        self.rolled_back: str | None = None  # why
        self.salt = secrets.token_bytes(16)  # keeps its answers from any other trial
        self.canary, self.baseline = Arm(self._look), Arm()
        self._discard = discard
        self._stop = stop
        self._followed: Decision | None = None
        self._keys: dict[bytes, None] = {}
        self._is_over = False

    def takes(self, tenant: str, conversation: bytes) -> bool:
        """A larger share keeps the conversations that a smaller one had."""
        place = xxh3_64_intdigest(b"%b\0%b\0%b" % (self.name.encode(), tenant.encode(), conversation))
        return self.rolled_back is None and place < self.share * 2**64

    def adopt(self, key: bytes) -> bool:
        """Note an answer that has to go when the canary does. False if it has gone already."""
        if self.rolled_back is not None or self._is_over:
            return False
        if len(self._keys) >= MAX_ANSWERS_KEPT:
            self._discard(oldest := next(iter(self._keys)))
            del self._keys[oldest]
        self._keys[key] = None
        return True

    def follow(self, decision: Decision | None) -> None:
        """A resume may be all that is heard of a rollback, so it too discards the answers."""
        if decision == self._followed:
            return
        self._followed, self.rolled_back = decision, decision.reason if decision else None
        self._discard_answers()
        if self.rolled_back is None:
            self.canary.failures.clear()
            self.canary.seconds.clear()

    def end(self) -> None:
        self._is_over = True
        self._discard_answers()

    def _discard_answers(self) -> None:
        while self._keys:
            self._discard(self._keys.popitem()[0])

    def _look(self, kind: str | None) -> None:
        if self.rolled_back is not None or self._is_over:
            return
        if reason := self._more_errors() if kind is None else self._slower(kind):
            self._stop(reason)

    def _more_errors(self) -> str | None:
        own, other = self.canary.failures, self.baseline.failures
        failed, other_failed = sum(own), sum(other)
        if not other or failed / len(own) - other_failed / len(other) < _MORE_ERRORS:
            return None
        if chance_of_so_many(failed, len(own), other_failed, len(other)) > _CHANCE:
            return None
        return f"{failed} of its {len(own)} calls failed, against {other_failed} of {len(other)}"

    def _slower(self, kind: str) -> str | None:
        own, other = sorted(self.canary.seconds[kind]), sorted(self.baseline.seconds.get(kind, ()))
        if min(len(own), len(other)) < _LEAST_TIMED:
            return None
        if median(own) > _slow(median(other)) and chance_of_so_large(own, other) <= _CHANCE:
            return f"its median wait was {median(own):.2f} s, against {median(other):.2f} s"
        slow = _slow(other[int(_TAIL * len(other))])
        late, other_late = (sum(each > slow for each in side) for side in (own, other))
        if late > 2 * (1 - _TAIL) * len(own) and (
            chance_of_so_many(late, len(own), other_late, len(other)) <= _CHANCE
        ):
            return (
                f"{late} of its {len(own)} calls took over {slow:.2f} s, against {other_late} of {len(other)}"
            )
        return None


def _slow(usual: float) -> float:
    return max(_SLOWER * usual, usual + _SLOWER_SECONDS)
