"""The evidence as an operator reads it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import asdict

from warmgate.core.config.similar import JudgeConfig, SimilarConfig
from warmgate.pipeline.similar.calls import SimilarCalls
from warmgate.pipeline.similar.evidence import Evidence, Recent, floor_of, lowest_served
from warmgate.pipeline.similar.reviews import Reviews
from warmgate.similar.bounds import CONFIDENCE
from warmgate.similar.tallies import Tally
from warmgate.similar.verdicts import Ruling

Json = dict[str, Any]

_TIER_ORDER = ("normalized", "fuzzy", "semantic", "judged")


class Counts(NamedTuple):
    """Of this process, or of a whole cluster."""

    lookups: int
    skipped: Mapping[str, int]
    stopped_by: Mapping[str, int]
    outcomes: Mapping[str, int]
    tallies: Mapping[tuple[str, str], Tally]


def own_counts(evidence: Evidence, reviews: Reviews) -> Counts:
    tallies = evidence.tallies.by_name
    return Counts(evidence.lookups, evidence.skipped, evidence.objections, reviews.outcomes, tallies)


def report(
    calls: SimilarCalls,
    evidence: Evidence,
    reviews: Reviews,
    counts: Counts,
    settings_of: Callable[[str], SimilarConfig | None],
    recent: int,
) -> Json:
    judge, embedder = evidence.judge, calls.embedder
    tallies = sorted(counts.tallies.items(), key=lambda each: (each[0][0], _TIER_ORDER.index(each[0][1])))
    return {
        "on": calls.shelf is not None,
        "questions": len(calls.shelf.questions.by_stem) if calls.shelf else 0,
        "vectors": calls.shelf.neighbours.count if calls.shelf and calls.shelf.neighbours else 0,
        "lookups": counts.lookups,
        "skipped": counts.skipped,
        "stopped_by": counts.stopped_by,
        "reported_matches": evidence.verdicts.reports_by_tenant.total(),
        "tiers": [
            {"model": model, "tier": tier} | _tier(tally, tier, settings, judge)
            for (model, tier), tally in tallies
            if (settings := settings_of(model)) is not None
        ],
        "embedder": embedder
        and {
            "model": embedder.config.model,
            "waiting": embedder.waiting,
            "late": embedder.late,
            "failed": embedder.failed,
        },
        "judge": judge
        and {
            "model": judge.model,
            "tokens_left": int(reviews.spending.left()),
            "waiting": reviews.waiting,
            "outcomes": counts.outcomes,
        },
        "recent": [_match(each, evidence) for each in list(reversed(evidence.recent))[:recent]],
    }


def _tier(tally: Tally, tier: str, settings: SimilarConfig, judge: JudgeConfig | None) -> Json:
    floor, lowest = floor_of(tier, settings), lowest_served(tally, tier, settings, judge)
    state = "stopped" if lowest is None else "tightened" if lowest > floor else "serving"
    estimate = tally.governor.estimate(floor if lowest is None else lowest, judge.catches if judge else 1.0)
    return {
        "state": "shadow" if settings.shadow else state,
        "threshold": lowest,
        "served": asdict(tally.served),
        "held_back": asdict(tally.held_back),
        "reported_wrong": tally.reported,
        "audits": dataclasses.asdict(estimate) | {"confidence": CONFIDENCE},
    }


def _match(recent: Recent, evidence: Evidence) -> Json:
    return {
        "request_id": None if recent.request is None else f"req_{recent.request:x}",
        "tenant": recent.label.tenant,
        "model": recent.label.model,
        "tier": recent.tier,
        "score": round(recent.score, 4),
        "cached": recent.cached,
        "asked": recent.asked,
        "removed": evidence.verdicts.ruling_on(recent.pair) is Ruling.REFUSED,
    }
