"""Recall and wrong hits for each tier and each threshold, from what the matchers made of each pair."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isfinite
from typing import Literal

from warmgate.similar.bounds import upper_bound
from warmgate.similar.evaluation.pairs import Pair

TEXT_TIERS = ("exact", "normalized", "fuzzy")
PLAIN_THRESHOLDS = (0.8, 0.9)


@dataclass(frozen=True, slots=True)
class Outcome:
    """`tier` is the first that matches without a model. `cosine` is None where nothing was embedded."""

    tier: Literal["exact", "normalized", "fuzzy"] | None
    cosine: float | None
    passes_guards: bool

    def __post_init__(self) -> None:
        if self.cosine is not None and not isfinite(self.cosine):
            raise ValueError(f"a pair's cosine is {self.cosine}")


@dataclass(frozen=True, slots=True)
class Tally:
    """Pairs served rightly and wrongly, of those labelled same and different. A share of none is None."""

    right: int
    wrong: int
    same: int
    different: int

    @property
    def served(self) -> int:
        return self.right + self.wrong

    @property
    def recall(self) -> float | None:
        return self.right / self.same if self.same else None

    @property
    def wrong_share(self) -> float | None:
        return self.wrong / self.served if self.served else None

    @property
    def wrong_bound(self) -> float | None:
        return upper_bound(self.wrong, self.served) if self.served else None

    @property
    def different_served(self) -> float | None:
        return self.wrong / self.different if self.different else None


@dataclass(frozen=True, slots=True)
class Point:
    threshold: float
    tally: Tally


@dataclass(frozen=True, slots=True)
class WrongHit:
    pair: Pair
    tier: str
    cosine: float | None


@dataclass(frozen=True, slots=True)
class Scores:
    """Each tier includes those before it, and so does the guarded curve. Plain cosine stands alone."""

    tiers: dict[str, Tally]
    plain: dict[str, Tally]
    by_kind: dict[str | None, dict[str, Tally]]
    guarded_curve: list[Point]
    plain_curve: list[Point]
    wrong_hits: list[WrongHit]


_Case = tuple[Pair, Outcome]


def score(pairs: Sequence[Pair], outcomes: Sequence[Outcome], threshold: float | None) -> Scores:
    """Score the pairs, with the semantic tier at `threshold`, or without it for None."""
    if len(pairs) != len(outcomes):
        raise ValueError(f"there are {len(outcomes)} outcomes for {len(pairs)} pairs")
    cases = list(zip(pairs, outcomes, strict=True))
    kinds: dict[str | None, list[_Case]] = {}
    for case in cases:
        kinds.setdefault(case[0].kind, []).append(case)
    if list(kinds) == [None]:
        kinds.clear()
    has_cosines = any(outcome.cosine is not None for outcome in outcomes)
    plain = {f"cosine {each}": _tally(cases, _reaches(each)) for each in PLAIN_THRESHOLDS if has_cosines}
    unmatched = (case for case in cases if case[1].tier is None and case[1].passes_guards)
    return Scores(
        tiers=_tiers(cases, threshold),
        plain=plain,
        by_kind={kind: _tiers(group, threshold) for kind, group in kinds.items()},
        guarded_curve=_curve(unmatched, _tally(cases, lambda outcome: outcome.tier is not None)),
        plain_curve=_curve(cases, _tally(cases, lambda outcome: False)),
        wrong_hits=_wrong_hits(cases, threshold),
    )


def _reaches(threshold: float) -> Callable[[Outcome], bool]:
    return lambda outcome: outcome.cosine is not None and outcome.cosine >= threshold


def _serving_tier(outcome: Outcome, threshold: float | None) -> str | None:
    if outcome.tier is None and threshold is not None and outcome.passes_guards:
        return "semantic" if _reaches(threshold)(outcome) else None
    return outcome.tier


def _tally(cases: Sequence[_Case], serves: Callable[[Outcome], bool]) -> Tally:
    served = [pair.same for pair, outcome in cases if serves(outcome)]
    right, same = sum(served), sum(pair.same for pair, _ in cases)
    return Tally(right, len(served) - right, same, len(cases) - same)


def _tiers(cases: Sequence[_Case], threshold: float | None) -> dict[str, Tally]:
    names = TEXT_TIERS if threshold is None else (*TEXT_TIERS, "semantic")

    def served_by(enabled: Sequence[str]) -> Tally:
        return _tally(cases, lambda outcome: _serving_tier(outcome, threshold) in enabled)

    return {name: served_by(names[:count]) for count, name in enumerate(names, 1)}


def _curve(candidates: Iterable[_Case], start: Tally) -> list[Point]:
    """A point for each distinct cosine, from the highest down."""
    ranked = [(outcome.cosine, pair.same) for pair, outcome in candidates if outcome.cosine is not None]
    ranked.sort(reverse=True)
    points, right, wrong = [], start.right, start.wrong
    for cosine, tied in groupby(ranked, key=lambda each: each[0]):
        for _, same in tied:
            right += same
            wrong += not same
        points.append(Point(cosine, Tally(right, wrong, start.same, start.different)))
    return points


def _wrong_hits(cases: Sequence[_Case], threshold: float | None) -> list[WrongHit]:
    """The most confident first."""
    order = (*TEXT_TIERS, "semantic")
    hits = [
        WrongHit(pair, tier, outcome.cosine)
        for pair, outcome in cases
        if not pair.same and (tier := _serving_tier(outcome, threshold))
    ]
    return sorted(hits, key=lambda hit: (order.index(hit.tier), -(hit.cosine or 0)))
