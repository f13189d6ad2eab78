"""Asks again for the answers that are most in demand, shortly before they expire."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from warmgate.cache.controls import MAX_TTL, NO_CONTROLS
from warmgate.cache.demand import DemandGraph, HourlyBudget, Ranked, Refresh, plan_refreshes
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.config.schema import PrewarmConfig
from warmgate.core.envelope import Envelope
from warmgate.core.labels import Label, Selector
from warmgate.core.tasks import Tasks
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.forwarder import Forwarder, label_of
from warmgate.pipeline.keeper import Keeper

_HALF_LIFE_IN_TTLS = 6
_LONGEST_ROUND_SECONDS = 15.0
_LEAD_IN_ROUNDS = 2
_LEAST_REQUESTS_KEPT = 16
_REQUEST_OVERHEAD = 1200


class _Request(NamedTuple):
    keyed: KeyedCall
    body: bytes
    label: Label

    def size(self) -> int:
        ticket = self.keyed.call.ticket
        return len(self.body) + len(ticket.scope) + len(ticket.headers) + _REQUEST_OVERHEAD


class Prewarmer:
    def __init__(
        self,
        config: PrewarmConfig,
        ttl: float,
        max_bytes: int,
        tiers: Tiers,
        forwarder: Forwarder,
        keeper: Keeper,
        tasks: Tasks,
        clock: Clock,
        count_nodes: Callable[[], int],
    ) -> None:
        self.calls = 0
        self._tiers = tiers
        self._forwarder = forwarder
        self._keeper = keeper
        self._tasks = tasks
        self._clock = clock
        self._graph = DemandGraph(half_life=_HALF_LIFE_IN_TTLS * ttl)
        self._budget = HourlyBudget(config.tokens_per_hour)
        self._tokens_per_hour, self._count_nodes = config.tokens_per_hour, count_nodes
        self._max_multiplier = config.max_ttl_factor
        self._requests: dict[bytes, _Request] = {}  # least recently asked first
        self._room = max_bytes
        self._largest_body = max_bytes // _LEAST_REQUESTS_KEPT
        self._round_seconds = min(ttl / 10, _LONGEST_ROUND_SECONDS)
        self._next_round = 0.0
        self._round: asyncio.Task[None] | None = None

    def tokens_left(self) -> float:
        return self._budget.remaining(self._clock.monotonic())

    def observe(self, keyed: KeyedCall) -> None:
        call, key = keyed.call, keyed.key
        is_repeat = key in self._graph
        self._graph.observe(call.ticket.tenant, key, self._clock.monotonic())
        if key in self._requests:
            self._requests[key] = self._requests.pop(key)
        elif (
            is_repeat
            and call.envelope
            and keyed.controls is NO_CONTROLS
            and keyed.route.trial is None
            and keyed.request_bytes <= self._largest_body
        ):
            body, ticket = call.envelope.body(), replace(call.ticket, traceparent=b"", tracestate=b"")
            self._requests[key] = _Request(
                replace(keyed, call=replace(call, ticket=ticket, envelope=None, tab=None, bill=None)),
                body,
                label_of(keyed),
            )
            self._room -= self._requests[key].size()
            while self._room < 0:
                self._drop(next(iter(self._requests)))

    def forget(self, selector: Selector) -> None:
        for key in [key for key, request in self._requests.items() if selector.matches(key, request.label)]:
            self._drop(key)

    def check_deadlines(self, now: float) -> None:
        if now >= self._next_round and self._requests and (self._round is None or self._round.done()):
            self._next_round = now + self._round_seconds
            self._round = self._tasks.spawn(self._run_round())

    async def _run_round(self) -> None:
        ranking = [each for each in await self._rank() if each.key in self._requests]
        now, memory = self._clock.monotonic(), self._tiers.memory
        held = {each.key: info for each in ranking if (info := memory.describe(each.key)) and info.expires_at}
        if not held:
            return
        to_monotonic = now - self._clock.wall()

        def lifetime(key: bytes) -> tuple[float, float] | None:
            if key not in held:
                return None
            route = self._requests[key].keyed.route
            return (held[key].expires_at or 0) - route.grace + to_monotonic, route.cache.ttl

        self._budget.limit = self._tokens_per_hour / self._count_nodes()
        calls_per_hour = self._budget.limit * len(held) / sum(info.cost for info in held.values())
        lead = _LEAD_IN_ROUNDS * self._round_seconds
        plan = plan_refreshes(
            ranking,
            lifetime,
            now,
            lead=lead,
            calls_per_hour=calls_per_hour,
            max_multiplier=self._max_multiplier,
        )
        for refresh in plan:
            cost = held[refresh.key].cost
            if (request := self._requests.get(refresh.key)) and cost <= self._budget.remaining(now):
                self._forwarder.when_due(request.keyed, partial(self._refresh, refresh, cost))

    async def _rank(self) -> list[Ranked]:
        slices = self._graph.rank(self._clock.monotonic())
        while True:
            try:
                next(slices)
            except StopIteration as finished:
                ranking: list[Ranked] = finished.value
                return ranking
            await asyncio.sleep(0)

    def _refresh(self, refresh: Refresh, estimate: float) -> None:
        now, is_wanted = self._clock.monotonic(), refresh.key in self._requests
        if not (
            is_wanted and self._forwarder.may_refresh(refresh.key) and self._budget.try_spend(estimate, now)
        ):
            return

        def account(tokens: int, ended_well: bool) -> None:
            if tokens > estimate:
                self._budget.charge(tokens - estimate, self._clock.monotonic())
            if not ended_well and refresh.key in self._requests:
                self._drop(refresh.key)  # it has to earn its place again

        keyed, body, _ = self._requests[refresh.key]
        plan = keyed.call.plan.narrowed(lambda target: not target.is_fallback) or keyed.call.plan
        ttl = max(min(keyed.route.cache.ttl * refresh.ttl_multiplier, MAX_TTL), keyed.route.cache.ttl)
        call = replace(keyed.call, plan=plan, envelope=Envelope(body), arrived=now, may_be_copied=False)
        self.calls += 1
        self._forwarder.refresh(
            replace(keyed, call=call, controls=NO_CONTROLS._replace(ttl=ttl)),
            self._keeper.keep,
            account,
            "prewarm",
        )

    def _drop(self, key: bytes) -> None:
        self._room += self._requests.pop(key).size()
        self._graph.forget(key)
