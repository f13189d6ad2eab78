"""Opens a tab for each model call, and turns it into that call's one record."""

import asyncio
import random

from msgspec.structs import replace

from warmgate.core.clock import Clock
from warmgate.core.exchange import Exchange
from warmgate.core.records import NO_TOKENS, Record, Recorder, Stage, Tokens
from warmgate.dialects.prices import Prices
from warmgate.dialects.token_counts import added
from warmgate.pipeline.accounts.bill import Bill
from warmgate.pipeline.accounts.outcomes import outcome_in, request_id_in
from warmgate.pipeline.accounts.repeats import Kind, Repeat, Tally
from warmgate.pipeline.accounts.tab import Tab
from warmgate.pipeline.accounts.tariff import Tariff
from warmgate.pipeline.accounts.traces import begin_trace, traceparent_of
from warmgate.pipeline.call import Call, Ticket
from warmgate.routing.plans import Target

CALLER_LEFT = 499
_WEIGHT_OF_A_MISS = 0.1
_MAX_TIMED = _MAX_KINDS = 4096
# Records are cheaper when made in a run. So many hold the loop for about half a millisecond.
_LONGEST_RUN = 32


class Books:
    def __init__(self, recorder: Recorder, prices: Prices, clock: Clock) -> None:
        self.now, self._wall = clock
        self.recorder = recorder
        self._closed: list[Tab | Record] = []
        self._tariff = Tariff(prices)
        self._random_bits = random.Random().getrandbits
        self._miss_seconds: dict[tuple[str, str], float] = {}  # by model and API
        self._tallies: dict[tuple[str, Kind], Tally] = {}  # by key and kind
        self._kinds: dict[tuple[str, str, str, bool, Target | None], Kind] = {}
        recorder.before_flush = self._fold

    def open(self, exchange: Exchange | None, ticket: Ticket, arrived: float) -> Tab:
        """With no exchange, whoever opens it releases it."""
        tab, recorder = Tab(self, ticket, arrived), self.recorder
        if recorder.trace_share is not None:
            tab.trace = begin_trace(ticket.traceparent, recorder.trace_share, self._random_bits)
        if exchange is not None:
            exchange.tab = tab
            if recorder.wants_prompts:
                tab.request = exchange.body
        return tab

    def open_errand(self, call: Call, errand: str, model: str, entry: str) -> Tab:
        """For a call with no caller, made after the likeness of another."""
        tab = self.open(None, replace(call.ticket, errand=errand, key_id="", allowance=None), self.now())
        tab.model, tab.entry, tab.is_stream = model, entry, call.stream
        tab.headers = b"cache-status: warmgate; fwd=bypass; detail=%b\r\n" % errand.encode()
        return tab

    def next_span(self, tab: Tab) -> tuple[int, bytes]:
        """An attempt's span id, and the headers that tell its upstream."""
        assert tab.trace is not None
        span_id = self._random_bits(64) or 1
        return span_id, traceparent_of(tab.trace, span_id) + (
            tab.ticket.tracestate if tab.trace.parent_id else b""
        )

    def close(self, tab: Tab | Record) -> None:
        if self.recorder.is_observed:
            self._closed.append(tab)
            if len(self._closed) == _LONGEST_RUN:
                asyncio.get_running_loop().call_soon(self.recorder.flush)

    def open_bill(self, call: Call) -> Bill | None:
        """None if nobody would read it. Raises ApiError if the caller's key cannot afford the call."""
        tab, allowance = call.tab, call.ticket.allowance
        if tab is not None and (
            self.recorder.is_observed or tab.trace or (allowance and allowance.is_metered)
        ):
            call.bill = Bill(call, tab, self._tariff)
        else:
            call.bill = None
        return call.bill

    # The shortcut

    def repeat_of(self, tab: Tab, model: str, key: bytes) -> Repeat:
        """For a tab that has just had a hit."""
        ticket, saved = tab.ticket, tab.saved
        likeness = ticket.tenant, ticket.dialect.api, tab.model, tab.is_stream, tab.target
        if (kind := self._kinds.get(likeness)) is None:
            if len(self._kinds) >= _MAX_KINDS:
                self._kinds.clear()
            hit = replace(
                self._record_of(tab, 0.0), trace=None, request=None, status=200, outcome="hit", detail="exact"
            )
            kind = self._kinds[likeness] = Kind(replace(hit, has_left=False, has_failed=False), tab.target)
        return Repeat(key, model, kind, saved, saved.input + saved.output)

    def forget_kinds(self) -> None:
        """For a reload. They would keep the old configuration's targets."""
        self._kinds.clear()

    def note_repeat(
        self, exchange: Exchange, ticket: Ticket, repeat: Repeat, arrived: float, took: float, request_id: int
    ) -> None:
        recorder = self.recorder
        if not recorder.is_observed:
            return
        if repeat.saved_cost is None and repeat.saved_tokens and (target := repeat.kind.target) is not None:
            price = self._tariff.of(target)  # which may only be known later, once the table has been read
            repeat.saved_cost = None if price is None else price.cost(repeat.saved)
        if recorder.wants_each:
            cost = repeat.saved_cost or 0.0
            tally = Tally(repeat.kind.hit, 1, took, repeat.saved_tokens, cost, request_id, arrived)
            (record,) = self._records_of(ticket.key_id, tally)
            if recorder.trace_share is not None:
                record.trace = begin_trace(ticket.traceparent, recorder.trace_share, self._random_bits)
            if recorder.wants_prompts:
                record.request = exchange.body
            self.close(record)
        else:
            try:
                tally = self._tallies[ticket.key_id, repeat.kind]
            except KeyError:
                tally = self._tallies[ticket.key_id, repeat.kind] = Tally(repeat.kind.hit)
            tally.count += 1
            tally.seconds += took
            tally.saved_tokens += repeat.saved_tokens
            tally.saved_cost += repeat.saved_cost or 0.0
            tally.request_id = request_id
            tally.arrived = arrived

    def _fold(self) -> None:
        closed, self._closed, to_wall = self._closed, [], self._wall() - self.now()
        for each in closed:
            self.recorder.add(self._record_of(each, to_wall) if isinstance(each, Tab) else each)
        tallies, self._tallies = self._tallies, {}
        for (key_id, _), tally in tallies.items():
            for record in self._records_of(key_id, tally):
                self.recorder.add(record)

    def _records_of(self, key_id: str, tally: Tally) -> list[Record]:
        usual = self._miss_seconds.get((tally.hit.model, tally.hit.api), 0.0)
        return list(tally.records(key_id, self._wall() - self.now(), usual))

    # Records

    def _record_of(self, tab: Tab, to_wall: float) -> Record:
        ticket, bill, seconds = tab.ticket, tab.bill, tab.elapsed() if tab.ended is None else tab.ended
        outcome, detail = outcome_in(tab.headers)
        status = tab.status or (CALLER_LEFT if tab.has_left else 500)
        if tab.ended is None and bill is not None:  # it had no caller
            status = tab.stages[-1].status or 502 if tab.stages else 502
        record = Record(
            request_id=request_id_in(tab.headers) or f"req_{self._random_bits(60):x}",
            arrived=to_wall + tab.arrived,
            tenant=ticket.tenant,
            api=ticket.dialect.api,
            model=tab.model,
            entry=tab.entry,
            status=status,
            outcome=outcome,
            seconds=seconds,
        )
        # Setting a field costs a tenth of passing it among so many keywords.
        record.key_id, record.errand, record.detail = ticket.key_id, ticket.errand, detail
        record.has_failed = tab.is_broken or (status >= 400 and not tab.has_left)
        record.has_left, record.is_stream, record.own_seconds = tab.has_left, tab.is_stream, seconds
        record.tokens, record.cost, record.stages = tab.tokens, tab.cost, tab.stages
        record.trace, record.request = tab.trace, tab.request
        target, saved = tab.target, tab.saved
        if tab.is_stream and tab.status == 200:
            record.first_token_seconds = tab.began
        if bill is not None:
            self._add_flight(record, tab, bill)
            if outcome != "hit":
                target = bill.target
            if outcome == "collapsed" and not (record.has_failed or tab.has_left):
                saved = added(saved, bill.tokens)
        elif not tab.stages or tab.stages[-1].name != "similar":
            record.stages = (*tab.stages, Stage("cache", tab.lapped, max(tab.began or seconds, tab.lapped)))
        if tab.waited_on_peer:
            record.own_seconds -= tab.waited_on_peer
        if target is not None:
            upstream = target.upstream
            record.upstream, record.upstream_model = upstream.name, target.name
            record.provider = upstream.config.provider or ""
            if saved is not NO_TOKENS:
                self._add_savings(record, target, saved)
        return record

    def _add_flight(self, record: Record, tab: Tab, bill: Bill) -> None:
        afterwards = tab.arrived + tab.began - bill.landed
        record.own_seconds = tab.lapped + afterwards if afterwards > 0 else tab.lapped
        if record.outcome == "hit":
            return
        record.has_failed |= bill.has_failed and not tab.has_left
        if record.first_token_seconds is not None:
            first_token = max(bill.first_token - tab.arrived, tab.began)
            record.first_token_seconds = first_token if first_token <= record.seconds else None
            record.stages = (*tab.stages, Stage("reply", tab.began, record.seconds))
        if tab.is_payer and record.status == 200 and not (record.has_failed or tab.has_left):
            timed, kind = self._miss_seconds, (record.model, record.api)
            usual = timed.pop(kind, record.seconds)
            timed[kind] = usual + (record.seconds - usual) * _WEIGHT_OF_A_MISS
            if len(timed) > _MAX_TIMED:
                del timed[next(iter(timed))]

    def _add_savings(self, record: Record, target: Target, saved: Tokens) -> None:
        record.saved_tokens = saved.input + saved.output
        if (price := self._tariff.of(target)) is not None:
            record.saved_cost = price.cost(saved)
        if record.outcome == "hit" and record.detail != "stale-if-error":
            usual = self._miss_seconds.get((record.model, record.api), 0.0)
            record.saved_seconds = max(usual - record.seconds, 0.0)
