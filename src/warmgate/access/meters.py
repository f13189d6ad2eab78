"""What one key or one tenant has used of its quota."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING

from warmgate.core.config.access import Quota
from warmgate.core.errors import ApiError
from warmgate.stores.spending import Charges

if TYPE_CHECKING:
    from warmgate.access.leases.allowance import LeasedAllowance

MINUTE = 60.0
# Sums of floats must not refuse the last request or the last cent that a limit allows.
FULL = MINUTE + 1e-6
CRUMB = 1e-12


class Meter:
    """A rate is kept as the time at which its bucket is full again, which is never over a minute away."""

    __slots__ = (
        "_row",
        "_unsaved",
        "account",
        "budget",
        "concurrency",
        "day_ends",
        "in_flight",
        "quota",
        "request_seconds",
        "requests_full_at",
        "reservations",
        "reserved",
        "spent",
        "spent_this_month",
        "spent_today",
        "today",
        "token_seconds",
        "tokens_full_at",
        "whose",
    )

    def __init__(
        self,
        account: str,
        whose: str,
        unsaved: Charges,
        today: date,
        spent_today: float,
        spent_this_month: float,
    ) -> None:
        self.whose = whose
        self.account, self._row, self._unsaved = account, (today.isoformat(), account), unsaved
        self.in_flight = self.reservations = 0
        self.requests_full_at = self.tokens_full_at = self.reserved = 0.0
        self.request_seconds = self.token_seconds = 0.0
        self.today, self.day_ends = today, _midnight(today + timedelta(days=1))
        self.spent_today, self.spent_this_month = spent_today, spent_this_month
        self.limit_to(Quota(), 0.0)

    def leased_with(self, limited: Sequence["Meter"], metered: Sequence["Meter"]) -> "LeasedAllowance | None":
        """What stands in for a credential's own checks, if its meters are a cluster's."""
        return None

    def limit_to(self, quota: Quota, now: float) -> None:
        """What has been used stays used."""
        request_seconds = MINUTE / quota.rpm if quota.rpm else 0.0
        token_seconds = MINUTE / quota.tpm if quota.tpm else 0.0
        self.requests_full_at = _rescaled(self.requests_full_at, self.request_seconds, request_seconds, now)
        self.tokens_full_at = _rescaled(self.tokens_full_at, self.token_seconds, token_seconds, now)
        self.quota, self.request_seconds, self.token_seconds = quota, request_seconds, token_seconds
        self.concurrency = quota.concurrency or 1 << 29
        self.budget = quota.budget
        self.spent = self.spent_today if quota.budget_per == "day" else self.spent_this_month

    def turn_day(self, wall: float) -> None:
        if wall >= self.day_ends:
            today = day_of(wall)
            if today.replace(day=1) != self.today.replace(day=1):
                self.spent_this_month = 0.0
            self.today, self.day_ends, self.spent_today = today, _midnight(today + timedelta(days=1)), 0.0
            self._row = today.isoformat(), self.account
            self.spent = 0.0 if self.quota.budget_per == "day" else self.spent_this_month

    def charge(self, cost: float, wall: float) -> None:
        if wall >= self.day_ends:
            self.turn_day(wall)
        self.spent += cost
        self.spent_today += cost
        self.spent_this_month += cost
        self._unsaved[self._row] = self._unsaved.get(self._row, 0.0) + cost

    def resets(self) -> float:
        """When the budget starts afresh, on the wall clock."""
        if self.quota.budget_per == "day":
            return self.day_ends
        return _midnight((self.today.replace(day=1) + timedelta(days=31)).replace(day=1))

    def refuse_request(self, now: float) -> ApiError:
        return self.refuse_slot(now) if self.in_flight >= self.concurrency else self.refuse_rate(now)

    def refuse_slot(self, now: float) -> ApiError:
        return self.too_many(f"may have {self.quota.concurrency} requests under way at once", 1, now)

    def refuse_rate(self, now: float) -> ApiError:
        quota = self.quota
        if (wait := self.tokens_full_at - now - MINUTE) > 0:
            return self.too_many(f"may use {quota.tpm} tokens a minute", wait, now)
        wait = self.requests_full_at + self.request_seconds - now - MINUTE
        return self.too_many(f"may make {quota.rpm} requests a minute", wait, now)

    def refuse_tokens(self, tokens: int, now: float) -> ApiError:
        wait = self.tokens_full_at - now - max(0.0, MINUTE - tokens * self.token_seconds)
        return self.too_many(
            f"may use {self.quota.tpm} tokens a minute, and this call may take {tokens}", wait, now
        )

    def refuse_spending(self, most: float, reserved: float, now: float, wall: float) -> ApiError:
        budget = f"budget of ${self.budget:g} a {self.quota.budget_per}"
        if self.budget is not None and self.spent < self.budget - CRUMB:
            problem = (
                f"has ${self.budget - self.spent:.4g} left of its {budget}. Calls under way have reserved"
                f" ${reserved:.4g}, and this one may cost ${most:.4g}; wait, or lower `max_tokens`"
            )
            return self.too_many(problem, 1, now, "budget_reserved")
        renewal = datetime.fromtimestamp(self.resets(), UTC)
        problem = f"has spent its {budget}, which is renewed on {renewal:%Y-%m-%d} at 00:00 UTC"
        error = self.too_many(problem, self.resets() - wall, now, "budget_exceeded")
        error.headers += b"x-should-retry: false\r\n"  # the official SDKs would try again in a second
        return error

    def too_many(self, problem: str, wait: float, now: float, code: str = "rate_limit_exceeded") -> ApiError:
        headers = b"retry-after: %d\r\n" % max(1, math.ceil(wait - 1e-6))
        for unit, limit, full_at in (
            (b"requests", self.quota.rpm, self.requests_full_at),
            (b"tokens", self.quota.tpm, self.tokens_full_at),
        ):
            if limit is not None:
                until_full = max(0.0, full_at - now)
                left = max(0, math.floor(limit * (1 - until_full / MINUTE) + 1e-6))
                headers += b"x-ratelimit-limit-%b: %d\r\n" % (unit, limit)
                headers += b"x-ratelimit-remaining-%b: %d\r\n" % (unit, left)
                headers += b"x-ratelimit-reset-%b: %ds\r\n" % (unit, math.ceil(until_full - 1e-6))
        return ApiError(429, code, f"{self.whose} {problem}.", headers=headers)


def day_of(wall: float) -> date:
    return datetime.fromtimestamp(wall, UTC).date()


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def _rescaled(full_at: float, old_step: float, new_step: float, now: float) -> float:
    if old_step == new_step:
        return full_at
    return now + min(MINUTE, max(0.0, full_at - now) * new_step / old_step) if old_step else 0.0
