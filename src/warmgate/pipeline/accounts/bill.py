"""What one flight costs, over all its attempts. The call that started it pays."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from warmgate.access.callers import Allowance, Hold, UnfundedError
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.records import NO_TOKENS, Stage
from warmgate.dialects.token_counts import added, estimate_input
from warmgate.pipeline.accounts.spent import spent_by
from warmgate.pipeline.accounts.tab import Tab
from warmgate.pipeline.accounts.tariff import Tariff
from warmgate.routing.plans import Target

if TYPE_CHECKING:
    from warmgate.pipeline.attempt import Attempt
    from warmgate.pipeline.call import Call

# Another API's field would be ignored upstream, and so limits nothing.
_OUTPUT_LIMITS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        "chat": ("max_tokens", "max_completion_tokens"),
        "messages": ("max_tokens",),
        "responses": ("max_output_tokens",),
    }
)
_MAX_COUNT = 10**9
# A background response is written after its call has ended, so its usage is never seen.
_BACKGROUND_OUTPUT = 4096


class Bill:
    __slots__ = (
        "_payer",
        "_tariff",
        "attempts",
        "cost",
        "first_token",
        "has_failed",
        "input_estimate",
        "landed",
        "reservation",
        "target",
        "tokens",
        "unseen_output",
    )

    def __init__(self, call: "Call", payer: Tab, tariff: Tariff) -> None:
        """Raises ApiError if the caller's key cannot afford the call."""
        envelope, allowance, dialect = call.envelope, payer.ticket.allowance, call.ticket.dialect
        assert envelope is not None
        self.input_estimate = estimate_input(envelope.body())
        self.reservation: Hold | None = None
        if allowance is not None and allowance.is_metered and not dialect.counts_tokens:
            if payer.funding is not None:
                self.reservation = _fetched_for(payer)
            else:
                try:
                    self.reservation = _reserve(allowance, call, envelope, self.input_estimate, tariff)
                except UnfundedError as need:
                    if not payer.ticket.errand or allowance.leased is None:
                        payer.funding = need
                        raise
                    self.reservation = allowance.leased.reserve_on_credit(need)
        self.unseen_output = 0
        if dialect.api == "responses" and envelope.has("background"):
            self.unseen_output = _most_written(envelope, dialect.api) or _BACKGROUND_OUTPUT
        self.attempts: list[Attempt] = []
        self.target: Target | None = None
        self.tokens = NO_TOKENS
        self.cost: float | None = 0.0
        self.first_token = self.landed = math.inf  # on the monotonic clock
        self.has_failed = False
        self._payer: Tab | None = payer
        self._tariff = tariff
        payer.holds += 1
        payer.bill, payer.is_payer = self, True

    def has_sent_its_ending(self) -> bool:
        return any(attempt.has_sent_its_ending() for attempt in self.attempts)

    def note_abandoned(self) -> None:
        for attempt in self.attempts:
            attempt.is_abandoned = attempt.ended == math.inf

    def settle(self) -> None:
        """Before any caller sees the end. A second call does nothing."""
        payer, self._payer = self._payer, None
        if payer is None:
            return
        self.landed, known_cost, is_priced = payer.books.now(), 0.0, True
        attempts, self.attempts = self.attempts, []
        for attempt in attempts:
            target, status, span_id = attempt.target, attempt.status, attempt.span_id
            start, end = attempt.started - payer.arrived, attempt.ended - payer.arrived
            if end == math.inf:
                end = self.landed - payer.arrived
            payer.stages += (
                Stage("attempt", start, end, target.upstream.name, target.name, status, span_id),
            )
            tokens = attempt.usage
            if tokens is NO_TOKENS or attempt.watch is not None:
                is_free = payer.ticket.dialect.counts_tokens
                tokens = NO_TOKENS if is_free else spent_by(attempt, self.input_estimate, self.unseen_output)
            if tokens is not NO_TOKENS:
                self.tokens = tokens if self.tokens is NO_TOKENS else added(self.tokens, tokens)
                if (price := self._tariff.of(target)) is None:
                    is_priced = False
                else:
                    known_cost += price.cost(tokens)
        if attempts and self.target is None:
            self.target = attempts[-1].target
        self.cost = known_cost if is_priced or known_cost else None
        if self.reservation is not None:
            self.reservation.settle(self.tokens, known_cost)
        if payer.tokens is NO_TOKENS:
            payer.tokens, payer.cost = self.tokens, self.cost
        else:  # a batch of embeddings may be asked twice
            payer.tokens = added(payer.tokens, self.tokens)
            payer.cost = None if payer.cost is None else payer.cost + known_cost
        payer.release()


def _fetched_for(payer: Tab) -> Hold | None:
    if isinstance(funding := payer.funding, ApiError):
        raise funding
    payer.funding = None
    return funding


def _reserve(
    allowance: Allowance, call: "Call", envelope: Envelope, input_estimate: int, tariff: Tariff
) -> Hold:
    prices, checking, tries = tariff.across(call.plan), call.checking, 1
    if checking is not None and not checking.is_live:
        tries += checking.retries
        if checking.stronger is not None:
            prices += tariff.across(checking.stronger[0])
    # Chinese and code have about a token in three bytes, where English has one in four.
    most_read = input_estimate * 4 // 3 * tries
    if not call.ticket.dialect.generates:
        return allowance.reserve(prices, most_read, 0, 1)
    choices = min(max(envelope.read("n", int) or 1, 1), _MAX_COUNT) if "n" in envelope.fields else 1
    return allowance.reserve(
        prices, most_read, _most_written(envelope, call.ticket.dialect.api), choices * tries
    )


def _most_written(envelope: Envelope, api: str) -> int | None:
    """The most tokens in a choice, if the caller has set that."""
    most = 0
    for name in _OUTPUT_LIMITS[api]:
        if name in envelope.fields and (limit := envelope.read(name, int) or 0) > most:
            most = limit
    return min(most, _MAX_COUNT) if most else None
