"""Decides from audits which scores a tier may serve. It serves nothing that has not been proved.

A few thresholds are fixed in advance, and each has its own count of the audits at or above it. Nothing
assumes that a higher score is safer, since a look-alike often outscores a paraphrase.

- Proof: the exact bound is under the limit, with the risk divided among all thresholds and all looks in a
  window. In steady traffic, the chance that a window proves a threshold that is over the limit is at most 5%.
- A proof stands while the plain 95% bound is under the limit. The gap between the two prevents flapping.
- Drift: a run of wrong hits well over the allowance voids all the evidence at once. Stopping the tier is
  better than retreating to a higher score, whose proof is as old: with every match audited, proof is quick.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite, sqrt

from warmgate.similar.bounds import CONFIDENCE, rules_out, upper_bound

WINDOW = 10_000
DEFAULT_CATCHES = 0.8
THRESHOLDS = 16
AUDITS_PER_LOOK = 100
_RISK_OF_A_PROOF = (1 - CONFIDENCE) / (THRESHOLDS * WINDOW / AUDITS_PER_LOOK)


@dataclass(frozen=True, slots=True)
class Audit:
    score: float
    is_wrong: bool

    def __post_init__(self) -> None:
        if not isfinite(self.score):
            raise ValueError(f"an audit's score is {self.score}")


@dataclass(frozen=True, slots=True)
class Estimate:
    """`share` is what the judge called wrong. `bound` is on the true share: it allows for missed ones."""

    audited: int
    wrong: int
    share: float | None
    bound: float


def is_evidence(is_stopped: bool, draw: float, audit_share: float) -> bool:
    """Whether a match's audit belongs in the window, given a draw from 0 to 1 made when it matched.

    The counts need every score to have the same chance at any one moment. That is all matches while the tier
    serves none, and otherwise the audited share of served and held-back matches alike. Recording all that
    were held back would let the low scores speak for the high ones, and push those out of the window.
    """
    return is_stopped or draw < audit_share


class Governor:
    def __init__(self, window: Iterable[Audit] = ()) -> None:
        self._window = deque(window, WINDOW)
        self._ladder: _Ladder | None = None

    @property
    def window(self) -> tuple[Audit, ...]:
        """What to keep for the next start, oldest first."""
        return tuple(self._window)

    def record(self, audit: Audit) -> None:
        """Take the verdict on a match that `is_evidence` chose."""
        if self._ladder is not None:
            if len(self._window) == WINDOW:
                self._ladder.forget(self._window[0])
            self._ladder.count(audit)
        self._window.append(audit)

    def estimate(self, floor: float, catches: float = DEFAULT_CATCHES) -> Estimate:
        _check_catches(catches)
        verdicts = [audit.is_wrong for audit in self._window if audit.score >= floor]
        audited, wrong = len(verdicts), sum(verdicts)
        bound = min(1.0, upper_bound(wrong, audited) / catches)
        return Estimate(audited, wrong, wrong / audited if audited else None, bound)

    def threshold(self, floor: float, max_wrong: float, catches: float = DEFAULT_CATCHES) -> float | None:
        """The lowest score to serve, or None for none. New arguments make it read the whole window again."""
        if self._ladder is None or self._ladder.settings != (floor, max_wrong, catches):
            self._ladder = _Ladder(floor, max_wrong, catches)
            for audit in self._window:
                self._ladder.count(audit)
        return self._ladder.lowest_proved


@dataclass(slots=True)
class _Rung:
    audited: int = 0
    wrong: int = 0
    # How far the worst run of audits that ends now is over its allowance of wrong ones: a CUSUM.
    excess: float = 0.0
    is_proved: bool = False


class _Ladder:
    def __init__(self, floor: float, max_wrong: float, catches: float) -> None:
        _check_catches(catches)
        if not -1 <= floor <= 1:
            raise ValueError(f"a lowest score of {floor} is not from -1 to 1")
        if not 0 <= max_wrong <= 1:
            raise ValueError(f"a share of wrong hits of {max_wrong} is not from 0 to 1")
        self.settings = (floor, max_wrong, catches)
        self.lowest_proved: float | None = None
        self._allowance = max_wrong * catches
        # Scaled to a window's noise, so that chance seldom voids what it took a window to prove.
        self._max_excess = max(6.0, 0.7 * sqrt(WINDOW * self._allowance))
        self._scores = sorted({floor + (1 - floor) * step / THRESHOLDS for step in range(THRESHOLDS)})
        self._rungs = [_Rung() for _ in self._scores]
        self._counted = 0
        self._voided = 0

    def count(self, audit: Audit) -> None:
        self._counted += 1
        surplus = audit.is_wrong - self._allowance
        for rung in self._reached_by(audit):
            rung.audited += 1
            rung.wrong += audit.is_wrong
            excess = rung.excess + surplus
            if excess < self._max_excess:
                rung.excess = excess if excess > 0 else 0.0
            else:
                rung.excess = self._max_excess
                if rung.is_proved:
                    self._void()
                    return
        if self._counted % AUDITS_PER_LOOK == 0:
            self._look()

    def forget(self, oldest: Audit) -> None:
        if self._counted - WINDOW >= self._voided:
            for rung in self._reached_by(oldest):
                rung.audited -= 1
                rung.wrong -= oldest.is_wrong

    def _reached_by(self, audit: Audit) -> list[_Rung]:
        return self._rungs[: bisect_right(self._scores, audit.score)]

    def _void(self) -> None:
        self._rungs = [_Rung() for _ in self._scores]
        self._voided = self._counted
        self.lowest_proved = None

    def _look(self) -> None:
        for rung in self._rungs:
            if rung.is_proved or rung.excess < self._max_excess / 2:
                risk = 1 - CONFIDENCE if rung.is_proved else _RISK_OF_A_PROOF
                rung.is_proved = rules_out(self._allowance, rung.wrong, rung.audited, risk)
        proved = (score for score, rung in zip(self._scores, self._rungs, strict=True) if rung.is_proved)
        self.lowest_proved = next(proved, None)


def _check_catches(catches: float) -> None:
    if not 0 < catches <= 1:
        raise ValueError(
            f"the share of wrong hits that the judge catches is {catches}, not above 0 and up to 1"
        )
