"""What one flight costs, over all its attempts. The call that started it pays."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

from warmgate.core.records import NO_TOKENS, Stage, Tokens
from warmgate.dialects.prices import Price
from warmgate.dialects.token_counts import added, estimate_input
from warmgate.pipeline.accounts.tab import Tab
from warmgate.routing.plans import Plan, Target

if TYPE_CHECKING:
    from warmgate.pipeline.attempt import Attempt
    from warmgate.pipeline.call import Call

_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_MAX_COUNT = 10**9

PriceOf = Callable[[Target], Price | None]


class _Reservation(Protocol):
    def settle(self, tokens: Tokens, cost: float) -> None: ...


class Bill:
    __slots__ = (
        "_payer",
        "_price_of",
        "_reservation",
        "attempts",
        "cost",
        "first_token",
        "has_failed",
        "input_estimate",
        "is_abandoned",
        "is_metered",
        "landed",
        "target",
        "tokens",
    )

    def __init__(self, call: "Call", payer: Tab, price_of: PriceOf) -> None:
        """Raises ApiError if the caller's key cannot afford the call."""
        assert call.envelope is not None
        self.input_estimate = estimate_input(call.envelope.body())
        allowance = payer.ticket.allowance
        self._reservation: _Reservation | None = None
        if allowance is not None and allowance.is_metered and not call.ticket.dialect.counts_tokens:
            prices = [price_of(target) for target in _targets_of(call)]
            self._reservation = allowance.reserve(prices, self.input_estimate, *_most_written(call))
        self.is_metered = self._reservation is not None
        self.attempts: list[Attempt] = []
        self.target: Target | None = None
        self.tokens = NO_TOKENS
        self.cost: float | None = 0.0
        self.first_token = self.landed = math.inf  # on the monotonic clock
        self.has_failed = self.is_abandoned = False
        self._payer: Tab | None = payer
        self._price_of = price_of
        payer.holds += 1
        payer.bill, payer.is_payer = self, True

    def has_sent_its_ending(self) -> bool:
        return any(attempt.has_sent_its_ending() for attempt in self.attempts)

    def settle(self) -> None:
        """Before any caller sees the end. A second call does nothing."""
        payer, self._payer = self._payer, None
        if payer is None:
            return
        self.landed, known_cost, is_priced = payer.books.now(), 0.0, True
        attempts, self.attempts = self.attempts, []
        for attempt in attempts:
            payer.stages += (self._stage_of(attempt, payer.arrived),)
            if (tokens := attempt.spent(self.input_estimate, self.is_abandoned)) is not NO_TOKENS:
                self.tokens = tokens if self.tokens is NO_TOKENS else added(self.tokens, tokens)
                if (price := self._price_of(attempt.target)) is None:
                    is_priced = False
                else:
                    known_cost += price.cost(tokens)
        if attempts and self.target is None:
            self.target = attempts[-1].target
        self.cost = known_cost if is_priced or known_cost else None
        if self._reservation is not None:
            self._reservation.settle(self.tokens, known_cost)
        if payer.tokens is NO_TOKENS:
            payer.tokens, payer.cost = self.tokens, self.cost
        else:  # a batch of embeddings may be asked twice
            payer.tokens = added(payer.tokens, self.tokens)
            payer.cost = None if payer.cost is None else payer.cost + known_cost
        payer.release()

    def _stage_of(self, attempt: "Attempt", arrived: float) -> Stage:
        start, end, target = (
            attempt.started - arrived,
            min(attempt.ended, self.landed) - arrived,
            attempt.target,
        )
        return Stage(
            "attempt", start, end, target.upstream.name, target.name, attempt.status, attempt.span_id
        )


def _targets_of(call: "Call") -> list[Target]:
    if call.checking is not None and call.checking.stronger is not None:
        return [*_reached_by(call.plan), *_reached_by(call.checking.stronger[0])]
    return list(_reached_by(call.plan)) if call.plan.only is None else [call.plan.only]


def _reached_by(plan: Plan) -> Iterator[Target]:
    if plan.only is not None:
        yield plan.only
    for stage in (*plan.stages, *plan.roomier):
        yield from stage.targets.values()


def _most_written(call: "Call") -> tuple[int | None, int]:
    """The most tokens in a choice, if the caller has set that, and the number of choices."""
    envelope = call.envelope
    if envelope is None or not call.ticket.dialect.generates:
        return 0, 1
    most, fields = 0, envelope.fields
    for name in _OUTPUT_LIMITS:
        if name in fields:
            most = max(most, envelope.read(name, int) or 0)
    choices = min(max(envelope.read("n", int) or 1, 1), _MAX_COUNT) if "n" in fields else 1
    return min(most, _MAX_COUNT) or None, choices
