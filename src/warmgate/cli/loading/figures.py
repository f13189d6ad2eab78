"""What the outcomes of a step come to. Times are in seconds."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from msgspec import Struct

from warmgate.cli.loading.arrivals import NOT_SENT, Step
from warmgate.cli.loading.endpoint import TIMED_OUT, Outcome
from warmgate.cli.loading.workload import KINDS

ALL = "all"
TOLERATED_LATENESS = 0.02
_TIMELINE_POINTS = 40
_LEAST_IN_A_POINT = 20


class Percentiles(Struct, frozen=True):
    p50: float
    p95: float
    p99: float


class Figures(Struct, frozen=True):
    requests: int
    errors: int
    cached: int
    latency: Percentiles | None
    first_token: Percentiles | None


class Failure(Struct, frozen=True):
    cause: str
    requests: int
    example: str


class StepResult(Struct, frozen=True):
    percent: float
    rate: float
    answered_rate: float
    kinds: dict[str, Figures]
    failures: list[Failure]
    lateness_p99: float
    fell_behind: bool
    held_rate: bool
    # For equal parts of the step, in order. None where nothing was answered.
    timeline: list[Percentiles | None]


def percentiles(values: Sequence[float]) -> Percentiles | None:
    """By nearest rank, so each is a time that some request took."""
    ordered = sorted(values)
    return (
        Percentiles(*(ordered[ceil(len(ordered) * p / 100) - 1] for p in (50, 95, 99))) if ordered else None
    )


def summarise(step: Step, outcomes: Sequence[Outcome]) -> StepResult:
    outcomes = sorted(outcomes, key=lambda each: each.due)
    by_kind = {kind: [each for each in outcomes if each.kind == kind] for kind in KINDS}
    lateness = percentiles([each.lateness for each in outcomes])
    assert lateness is not None
    examples = {each.error: each.detail for each in reversed(outcomes)}
    causes = Counter(each.error for each in outcomes if each.error)
    parts = min(_TIMELINE_POINTS, ceil(len(outcomes) / _LEAST_IN_A_POINT))
    return StepResult(
        percent=step.percent,
        rate=step.rate,
        answered_rate=_answered_rate(step, outcomes),
        kinds={kind: _figures(some) for kind, some in {ALL: outcomes, **by_kind}.items() if some},
        failures=[Failure(cause, count, examples[cause]) for cause, count in causes.most_common()],
        lateness_p99=lateness.p99,
        fell_behind=lateness.p99 > TOLERATED_LATENESS,
        held_rate=lateness.p99 <= max(1, step.seconds / 10),
        timeline=[
            _figures(outcomes[len(outcomes) * at // parts : len(outcomes) * (at + 1) // parts]).latency
            for at in range(parts)
        ],
    )


def _figures(outcomes: Sequence[Outcome]) -> Figures:
    # Either would flatter: counting a quick refusal, or leaving out a request that we gave up on.
    timed = [each for each in outcomes if each.error in (None, TIMED_OUT, NOT_SENT)]
    return Figures(
        requests=len(outcomes),
        errors=sum(each.error is not None for each in outcomes),
        cached=sum(each.was_cached for each in outcomes),
        latency=percentiles([each.latency for each in timed]),
        first_token=percentiles([each.first_token for each in timed if each.first_token is not None]),
    )


def _answered_rate(step: Step, outcomes: Sequence[Outcome]) -> float:
    """Over the time in which answers came, so a steady latency does not lower it but a growing one does."""
    ends = [each.due + each.latency for each in outcomes if each.error is None]
    span = max(ends, default=0) - min(ends, default=0) + 1 / step.rate
    return len(ends) / max(span, step.requests / step.rate)
