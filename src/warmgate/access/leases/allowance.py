"""One credential's limits in a cluster: its key's and its tenant's, both or neither."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warmgate.access.callers import UnfundedError, unpriced
from warmgate.core.clock import Clock
from warmgate.core.exchange import Exchange
from warmgate.core.records import Tokens
from warmgate.stores.valkey.limits import Claim

if TYPE_CHECKING:
    from warmgate.access.leases.meter import LeasedMeter

_REQUEST = Claim(True)

Claims = Sequence[tuple["LeasedMeter", Claim]]


class LeasedAllowance:
    def __init__(
        self, limited: Sequence["LeasedMeter"], metered: Sequence["LeasedMeter"], clock: Clock
    ) -> None:
        self._limited, self._metered = limited, metered
        self._entry = [(meter, _REQUEST) for meter in limited]
        self._clock, self._now = clock, clock.monotonic

    def take_at_once(self, exchange: Exchange) -> bool:
        """False, with nothing taken, if the request has to `take` in a task. Raises ApiError."""
        if not self._take_all(self._entry):
            return False
        exchange.on_done = self._end_request
        return True

    async def take(self, exchange: Exchange) -> bool:
        """False if the caller has left. Raises ApiError."""
        if not await self._wait_for_all(self._entry, exchange):
            return False
        exchange.on_done = self._end_request
        return True

    def reserve_at_once(self, tokens: int, most: float, is_priced: bool) -> "LeasedReservation":
        """Raises ApiError, which is UnfundedError if the call has to `reserve` in a task."""
        for meter in self._metered:
            if meter.budget is not None and not is_priced:
                raise unpriced(meter)
        if not self._take_all(claims := self._claims(tokens, most)):
            raise UnfundedError(tokens, most)
        return LeasedReservation(claims, self._clock)

    async def reserve(self, need: UnfundedError, exchange: Exchange) -> "LeasedReservation | None":
        """None if the caller has left. Raises ApiError."""
        claims = self._claims(need.tokens, need.most)
        return LeasedReservation(claims, self._clock) if await self._wait_for_all(claims, exchange) else None

    def reserve_on_credit(self, need: UnfundedError) -> "LeasedReservation":
        """For a call that has no caller to wait for it. Raises ApiError."""
        claims, now = self._claims(need.tokens, need.most), self._now()
        uncovered = [meter for meter, claim in claims if not meter.covers(claim, now)]
        if not all(meter.is_good_for(claim, now) for meter, claim in claims if meter in uncovered):
            raise need
        for meter, claim in claims:
            (meter.take_on_credit if meter in uncovered else meter.take)(claim, now)
        return LeasedReservation(claims, self._clock)

    def _claims(self, tokens: int, most: float) -> Claims:
        wall = self._clock.wall()
        for meter in self._metered:
            if wall >= meter.day_ends:
                meter.turn_day(wall)
        # No more than a bucketful is held, so that a huge `max_tokens` locks nobody out for hours.
        return [
            (meter, Claim(False, min(tokens, meter.quota.tpm or 0), 0.0 if meter.budget is None else most))
            for meter in self._metered
        ]

    def _take_all(self, claims: Claims) -> bool:
        now = self._now()
        for meter, claim in claims:
            if not meter.covers(claim, now):
                return False
        for meter, claim in claims:
            meter.take(claim, now)
        return True

    async def _wait_for_all(self, claims: Claims, exchange: Exchange) -> bool:
        """In turn, since two callers who each got one half would both be refused."""
        taken = []
        try:
            for meter, claim in claims:
                if not await meter.lender.claim(meter, claim, exchange):
                    return False
                taken.append((meter, claim))
            if not exchange.done:
                taken.clear()
            return not exchange.done
        finally:
            for meter, claim in taken:
                meter.give_back(claim, self._now())

    def _end_request(self) -> None:
        for meter in self._limited:
            meter.end_request()


class LeasedReservation:
    __slots__ = ("_claims", "_clock")

    def __init__(self, claims: Claims, clock: Clock) -> None:
        self._claims, self._clock = claims, clock

    def settle(self, tokens: Tokens, cost: float | None) -> None:
        """Frees what was set aside, and charges what was used. Only the first call counts."""
        claims, self._claims = self._claims, ()
        now, wall = self._clock.monotonic(), self._clock.wall()
        for meter, claim in claims:
            meter.settle(claim, tokens.input + tokens.output, cost or 0.0, now, wall)
