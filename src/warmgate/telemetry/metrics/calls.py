"""Sums of the records of calls. A record costs one lookup, and series are made only for a scrape."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from warmgate.core.records import NO_TOKENS, Record, Stage
from warmgate.telemetry.metrics.exposition import counter, histogram, new_histogram

MAX_KINDS = 2048
OTHER = "(other)"
LATENCY = (0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)
OVERHEAD = (0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0)


class _Kind(NamedTuple):
    model: str
    api: str
    outcome: str
    detail: str
    status: int
    upstream: str
    errand: str


class _Sums(Struct, gc=False):
    calls: int = 0
    failed: int = 0
    left: int = 0
    input: int = 0
    cached_input: int = 0
    cache_writes: int = 0
    output: int = 0
    estimated: int = 0
    unpriced: int = 0
    cost: float = 0.0
    saved_tokens: int = 0
    saved_cost: float = 0.0
    saved_seconds: float = 0.0
    seconds: list[float] = field(default_factory=lambda: new_histogram(LATENCY))
    first_token: list[float] = field(default_factory=lambda: new_histogram(LATENCY))
    own_seconds: list[float] = field(default_factory=lambda: new_histogram(OVERHEAD))
    stages: dict[str, float] = field(default_factory=dict)


class _Attempts(Struct, gc=False):
    count: int = 0
    seconds: float = 0.0


class CallMetrics:
    wants_each = wants_prompts = False

    def __init__(self) -> None:
        self._sums: dict[tuple[str, str, str, str, int, str, str], _Sums] = {}
        self._attempts: dict[tuple[str, int], _Attempts] = {}

    def observe(self, records: Sequence[Record]) -> None:
        for each in records:
            kind = each.entry, each.api, each.outcome, each.detail, each.status, each.upstream, each.errand
            sums = self._sums.get(kind) or self._new_sums(_Kind(*kind))
            count, whole, own = each.count, sums.seconds, sums.own_seconds
            sums.calls += count
            whole[bisect_left(LATENCY, each.seconds)] += count
            whole[-1] += each.seconds * count
            own[bisect_left(OVERHEAD, each.own_seconds)] += count
            own[-1] += each.own_seconds * count
            if each.first_token_seconds is not None:
                sums.first_token[bisect_left(LATENCY, each.first_token_seconds)] += count
                sums.first_token[-1] += each.first_token_seconds * count
            if each.has_failed or each.has_left:
                sums.failed += each.has_failed
                sums.left += each.has_left
            if (tokens := each.tokens) is not NO_TOKENS:
                sums.input += tokens.input
                sums.output += tokens.output
                if tokens.cached_input or tokens.cache_writes or tokens.is_estimated:
                    sums.cached_input += tokens.cached_input
                    sums.cache_writes += tokens.cache_writes
                    sums.estimated += tokens.is_estimated
                if each.cost is None:
                    sums.unpriced += 1
                else:
                    sums.cost += each.cost
            if each.saved_tokens or each.saved_seconds:
                sums.saved_tokens += each.saved_tokens * count
                sums.saved_cost += each.saved_cost * count
                sums.saved_seconds += each.saved_seconds * count
            stages = sums.stages
            for stage in each.stages:
                stages[stage.name] = stages.get(stage.name, 0.0) + (stage.end - stage.start) * count
                if stage.upstream:
                    self._add_attempt(stage)

    def lines(self) -> Iterator[str]:
        kinds = [(_Kind(*kind), sums) for kind, sums in self._sums.items()]
        callers = [(kind, sums) for kind, sums in kinds if not kind.errand]
        yield from _traffic(callers)
        yield from _times(callers)
        yield from _money([(kind, sums) for kind, sums in kinds if sums.input or sums.output], callers)
        errands = [(kind, sums) for kind, sums in kinds if kind.errand]
        yield from counter("errands", "Calls that the gateway made for itself.", "errand", "status").lines(
            ((kind.errand, str(kind.status)), sums.calls) for kind, sums in errands
        )
        yield from counter("errand_seconds", "Time that those calls took.", "errand").lines(
            ((kind.errand,), sums.seconds[-1]) for kind, sums in errands
        )
        yield from counter("attempts", "Requests sent upstream.", "upstream", "status").lines(
            ((upstream, str(status)), each.count) for (upstream, status), each in self._attempts.items()
        )
        yield from counter("attempt_seconds", "Time that those requests took.", "upstream", "status").lines(
            ((upstream, str(status)), each.seconds) for (upstream, status), each in self._attempts.items()
        )

    def _new_sums(self, kind: _Kind) -> _Sums:
        if len(self._sums) >= MAX_KINDS:
            kind = kind._replace(model=OTHER, status=kind.status // 100 * 100, upstream=OTHER)
        if kind not in self._sums:
            self._sums[kind] = _Sums()
        return self._sums[kind]

    def _add_attempt(self, stage: Stage) -> None:
        if (attempts := self._attempts.get((stage.upstream, stage.status))) is None:
            has_room = len(self._attempts) < MAX_KINDS
            kind = (stage.upstream, stage.status) if has_room else (OTHER, stage.status // 100 * 100)
            attempts = self._attempts.setdefault(kind, _Attempts())
        attempts.count += 1
        attempts.seconds += stage.end - stage.start


_Kinds = Sequence[tuple[_Kind, _Sums]]


def _traffic(kinds: _Kinds) -> Iterator[str]:
    yield from counter("requests", "Model calls that have ended.", "model", "api", "outcome", "status").lines(
        ((kind.model, kind.api, kind.outcome, str(kind.status)), sums.calls) for kind, sums in kinds
    )
    yield from counter("cache_hits", "Calls answered from the cache.", "model", "tier").lines(
        ((kind.model, kind.detail), sums.calls) for kind, sums in kinds if kind.outcome == "hit"
    )
    yield from counter("cache_bypasses", "Calls that the cache had no part in.", "model", "reason").lines(
        ((kind.model, kind.detail), sums.calls) for kind, sums in kinds if kind.outcome == "bypass"
    )
    yield from counter("failures", "Calls that ended in an error, or broke off.", "model").lines(
        ((kind.model,), sums.failed) for kind, sums in kinds
    )
    yield from counter("departures", "Calls whose caller left before the end.", "model").lines(
        ((kind.model,), sums.left) for kind, sums in kinds
    )


def _times(kinds: _Kinds) -> Iterator[str]:
    yield from histogram(
        "request_duration_seconds", "From a request to its end.", "model", "outcome"
    ).buckets(LATENCY, (((kind.model, kind.outcome), sums.seconds) for kind, sums in kinds))
    yield from histogram(
        "first_token_seconds", "Until a stream's first content.", "model", "outcome"
    ).buckets(LATENCY, (((kind.model, kind.outcome), sums.first_token) for kind, sums in kinds))
    yield from histogram("overhead_seconds", "A call's time in the gateway itself.", "outcome").buckets(
        OVERHEAD, (((kind.outcome,), sums.own_seconds) for kind, sums in kinds)
    )
    yield from counter("stage_seconds", "Time that calls spent in each stage.", "model", "stage").lines(
        ((kind.model, stage), seconds) for kind, sums in kinds for stage, seconds in sums.stages.items()
    )


def _money(paid: _Kinds, callers: _Kinds) -> Iterator[str]:
    yield from counter("tokens", "Tokens paid for.", "model", "upstream", "errand", "kind").lines(
        ((kind.model, kind.upstream, kind.errand, name), getattr(sums, name))
        for kind, sums in paid
        for name in ("input", "cached_input", "cache_writes", "output")
    )
    yield from counter("cost_dollars", "What they cost.", "model", "upstream", "errand").lines(
        ((kind.model, kind.upstream, kind.errand), sums.cost) for kind, sums in paid
    )
    for name, meaning, attribute, kinds in (
        ("estimated_calls", "Calls whose tokens were estimated.", "estimated", paid),
        ("unpriced_calls", "Calls to a model with no known price.", "unpriced", paid),
        ("saved_tokens", "Tokens that hits and shared calls did not pay for.", "saved_tokens", callers),
        ("saved_dollars", "What those would have cost.", "saved_cost", callers),
        ("saved_seconds", "Time that hits saved, going by recent misses.", "saved_seconds", callers),
    ):
        yield from counter(name, meaning, "model").lines(
            ((kind.model,), getattr(sums, attribute)) for kind, sums in kinds
        )
