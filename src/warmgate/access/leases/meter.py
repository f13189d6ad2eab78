"""One node's part of a key's or tenant's limits. It does no I/O: reports go out, and grants come in.

- What is spare has been taken out of the cluster's count, so using it needs no round trip.
- A report gives up all that is spare. If it gets no answer, that is lost rather than counted twice.
- The figures of `Meter` are the cluster's as last heard, but for `in_flight` and `reserved`.
"""

import math
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Protocol

from warmgate.access.leases.allowance import LeasedAllowance
from warmgate.access.leases.demand import Demand
from warmgate.access.leases.spender import Spender
from warmgate.access.meters import CRUMB, MINUTE, Meter
from warmgate.core.clock import Clock
from warmgate.core.config.access import Quota
from warmgate.core.errors import ApiError
from warmgate.stores.spending import Charges
from warmgate.stores.valkey.limits import Claim, Grant, Period, Report, Verdict

if TYPE_CHECKING:
    from warmgate.access.leases.cut_off import Fallback

# Valkey lets a silent node's holds go after five seconds.
_GOOD_SECONDS = 3.0
_CREDIT = 0.02  # of a budget, for all nodes together


class Lender(Protocol):
    clock: Clock

    @property
    def nodes(self) -> int: ...

    def wake(self, meter: "LeasedMeter") -> None:
        """Have it report soon."""

    async def claim(self, meter: "LeasedMeter", claim: Claim, caller: "Waiting") -> bool:
        """False if the caller has left, with nothing taken. Raises ApiError."""


class Waiting(Protocol):
    done: bool


class LeasedMeter(Spender):
    def __init__(
        self,
        account: str,
        whose: str,
        unsaved: Charges,
        today: date,
        spent: tuple[float, float],
        lender: Lender,
    ) -> None:
        self.lender = lender
        self.demand = Demand()
        self.fallback: Fallback | None = None  # while Valkey is out of reach
        self.has_news = self._may_keep = self._has_freed = False
        self.owed_requests = self.owed_tokens = 0.0
        self._good_until = -math.inf
        self._requests = self._tokens = self._most_tokens = 0.0  # spare
        self._slots = self._dollars = 0.0  # held, whether in use or spare
        self._charged_since_report = 0.0
        self._heard_full_at = 0.0, 0.0
        self._reported_on: tuple[Quota, Period] | None = None  # while a report is under way
        self._reported_at, self._is_in_debt = 0.0, False
        self.quota = Quota()
        super().__init__(account, whose, unsaved, today, spent)

    @property
    def is_at_rest(self) -> bool:
        """It holds nothing, and has nothing to report."""
        holds = self._may_keep or self.reservations or (self.in_flight and self.quota.concurrency)
        return not (holds or self.has_news or self.fallback or self.demand.is_recent)

    def leased_with(self, limited: Sequence[Meter], metered: Sequence[Meter]) -> LeasedAllowance | None:
        if not (limited or metered):
            return None
        return LeasedAllowance(_leased(limited), _leased(metered), self.lender.clock)

    def limit_to(self, quota: Quota, now: float) -> None:
        if quota != self.quota:
            self.end_lease()
        super().limit_to(quota, now)

    def end_lease(self) -> None:
        self._good_until = -math.inf

    # Callers

    def covers(self, claim: Claim, now: float) -> bool:
        """False if only Valkey can tell. Raises ApiError if the claim is refused."""
        is_request, tokens, dollars = claim
        if dollars and self.budget is not None and self.spent >= self.budget - CRUMB:
            raise self.refuse_spending(dollars, self.reserved, now, self.lender.clock.wall())
        if not (is_request or tokens or dollars):
            return True
        if self.fallback is not None:
            self.fallback.check(self, claim, now)
            return True
        if now >= self._good_until:
            return False
        if is_request:
            has_slot = self.in_flight < self._slots or not self.quota.concurrency
            return has_slot and (self._requests >= 1 or not self.request_seconds)
        return tokens <= self._tokens and (not dollars or self.reserved + dollars <= self._dollars)

    def take(self, claim: Claim, now: float) -> None:
        """For a claim that it covers."""
        requests = 1 if claim.is_request and self.request_seconds else 0
        if self.fallback is None:
            self._requests -= requests
            self._tokens -= claim.tokens
        else:
            self.fallback.use(self, requests, claim.tokens, now)
        self._hold(claim)

    def is_good_for(self, claim: Claim, now: float) -> bool:
        """Whether the claim is small enough to be taken first, and reported afterwards."""
        nodes = self.lender.nodes
        has_tokens = max(0.0, self.tokens_full_at - now) + claim.tokens * self.token_seconds * nodes <= MINUTE
        is_cheap = claim.dollars * nodes <= _CREDIT * (self.budget or 0.0)
        return has_tokens and is_cheap and not self._is_in_debt

    def take_on_credit(self, claim: Claim, now: float) -> None:
        self.take(claim, now)
        self._is_in_debt = True
        self._report_soon()

    def end_request(self) -> None:
        self.in_flight -= 1
        if not self._may_keep and self.quota.concurrency:
            self._tell_of_what_is_freed()

    def settle(self, claim: Claim, tokens: int, cost: float, now: float, wall: float) -> None:
        if claim.dollars:
            self.reservations -= 1
            self.reserved = self.reserved - claim.dollars if self.reservations else 0.0
        if cost:
            self.charge(cost, wall)
        owed = tokens - claim.tokens if self.token_seconds else 0
        if self.fallback is not None:
            self.fallback.use(self, 0, owed, now)
        elif owed > self._tokens or (self.budget is not None and self.reserved > self._dollars + CRUMB):
            self.owed_tokens += owed
            self._report_soon()  # a limit may be overdrawn
        else:
            kept = min(self._tokens - owed, max(self._tokens, self._most_tokens))
            self.owed_tokens += owed + kept - self._tokens
            self._tokens = kept
            if not self._may_keep and (claim.dollars or owed):
                self._tell_of_what_is_freed()

    def give_back(self, claim: Claim, now: float) -> None:
        """For a claim that was taken, and then not used."""
        if not claim.is_request:
            self.settle(claim, 0, 0.0, now, 0.0)
            return
        self.in_flight -= 1
        if self.fallback is not None:
            self.fallback.use(self, -1 if self.request_seconds else 0, 0, now)
        else:
            self.owed_requests -= 1
            self._report_soon()

    def charge(self, cost: float, wall: float) -> None:
        super().charge(cost, wall)
        self._charged_since_report += cost
        self._dollars -= cost
        self.has_news = self.budget is not None
        if self.fallback is not None:
            self.fallback.charge(self, cost)

    # Valkey

    def report(self, now: float, nodes: int, claims: Sequence[Claim]) -> Report:
        """`hear` or `hear_nothing` must follow."""
        quota = self.quota
        if self.fallback is not None:
            self.fallback.forgive_what_has_refilled(self, now)
        slots = self.in_flight if quota.concurrency else 0
        dollars = self.reserved if self.budget is not None else 0.0
        report = Report(
            quota.rpm or 0,
            quota.tpm or 0,
            quota.concurrency or 0,
            -1.0 if self.budget is None else self.budget,
            nodes,
            True,
            slots,
            dollars,
            self.own_spent,
            self.spent,
            self.owed_requests - self._requests,
            self.owed_tokens - self._tokens,
            max(0.0, self._heard_full_at[0] - now) * (quota.rpm or 0) / MINUTE,
            max(0.0, self._heard_full_at[1] - now) * (quota.tpm or 0) / MINUTE,
            *self.demand.wants(claims),
        )
        self._good_until, self._reported_on = -math.inf, (quota, self.period)
        self._slots, self._dollars, self._reported_at = slots, dollars, now
        self._requests = self._tokens = self._most_tokens = self._charged_since_report = 0.0
        self.owed_requests = self.owed_tokens = 0.0
        self.has_news = self._may_keep = self._has_freed = False
        return report

    def hear(self, grant: Grant, claims: Sequence[Claim], now: float) -> None:
        """The claims that were granted are now taken."""
        assert self._reported_on is not None
        (quota, period), was_cut_off = self._reported_on, self.fallback is not None
        self._reported_on = self.fallback = None
        self._is_in_debt = False
        self._requests += grant.requests
        self._tokens += grant.tokens
        self._slots += grant.slots
        self._dollars += grant.dollars
        self._most_tokens, self._may_keep = grant.tokens, grant.may_keep
        for claim, verdict in zip(claims, grant.verdicts, strict=True):
            if verdict is Verdict.GRANTED:
                self._hold(claim)
                self._slots += claim.is_request
                self._dollars += claim.dollars
        self.requests_full_at = now + grant.requests_used * self.request_seconds
        self.tokens_full_at = now + grant.tokens_used * self.token_seconds
        self._heard_full_at = self.requests_full_at, self.tokens_full_at
        if period == self.period and quota.budget is not None:
            self.note_spent_in_period(grant.spent + self._charged_since_report)
        is_overdrawn = grant.tokens_used > (quota.tpm or 0) or self.owed_tokens > 0
        if (quota, period) == (self.quota, self.period) and not is_overdrawn:
            self._good_until = self._reported_at + _GOOD_SECONDS
        if was_cut_off or (self._has_freed and not grant.may_keep):
            self._report_soon()  # of what has happened while the report was under way

    def hear_nothing(self, report: Report, fallback: "Fallback") -> None:
        self.owed_requests += max(0.0, report.owed_requests)
        self.owed_tokens += max(0.0, report.owed_tokens)
        self._reported_on, self.fallback = None, self.fallback or fallback

    def refusal(self, claim: Claim, verdict: Verdict, reserved: float, now: float) -> ApiError:
        if verdict is Verdict.NO_SLOT:
            return self.refuse_slot(now)
        if verdict is Verdict.NO_REQUEST:
            return self.refuse_rate(now)
        if verdict is Verdict.NO_TOKENS:
            return self.refuse_tokens(claim.tokens, now)
        if self.budget is None:  # a reload has just removed it
            return self.too_many("had too little of its budget left", 1, now, "budget_reserved")
        return self.refuse_spending(claim.dollars, reserved, now, self.lender.clock.wall())

    def _hold(self, claim: Claim) -> None:
        if claim.is_request:
            self.in_flight += 1
        elif claim.dollars:
            self.reservations += 1
            self.reserved += claim.dollars
        self.demand.note(claim, self.in_flight)

    def _tell_of_what_is_freed(self) -> None:
        if self._reported_on is None:
            self._report_soon()
        else:  # the grant may allow it to be kept, and reporting regardless would never end under load
            self._has_freed = True

    def _report_soon(self) -> None:
        self.end_lease()
        if self.fallback is None:
            self.lender.wake(self)


def _leased(meters: Sequence[Meter]) -> list[LeasedMeter]:
    return [meter for meter in meters if isinstance(meter, LeasedMeter)]
