"""How a node judges one account's claims while Valkey is out of reach."""

from typing import TYPE_CHECKING

from warmgate.access.meters import CRUMB, FULL, MINUTE
from warmgate.core.errors import ApiError
from warmgate.stores.valkey.limits import Claim

if TYPE_CHECKING:
    from warmgate.access.leases.meter import LeasedMeter

_ALONE = "while the gateway's nodes cannot share their limits"


class Fallback:
    """Keeps to one node's share, by counting each use as if every node had made it."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self._spent: dict[str, float] = {}  # by period

    def check(self, meter: "LeasedMeter", claim: Claim, now: float) -> None:
        """Raises ApiError."""
        if claim.is_request:
            if meter.in_flight >= max(1, meter.concurrency // self._nodes):
                raise meter.too_many(f"has all the requests under way that it may {_ALONE}", 1, now)
            self._check_rate(meter, "requests", meter.requests_full_at, meter.request_seconds, now)
        elif claim.dollars:
            self._check_budget(meter, claim.dollars, now)
        self._check_rate(meter, "tokens", meter.tokens_full_at, claim.tokens * meter.token_seconds, now)

    def use(self, meter: "LeasedMeter", requests: int, tokens: int, now: float) -> None:
        """Below zero, they come back."""
        meter.owed_requests += requests
        meter.owed_tokens += tokens
        request_seconds, token_seconds = requests * meter.request_seconds, tokens * meter.token_seconds
        meter.requests_full_at = max(meter.requests_full_at, now) + request_seconds * self._nodes
        meter.tokens_full_at = max(meter.tokens_full_at, now) + token_seconds * self._nodes

    def charge(self, meter: "LeasedMeter", cost: float) -> None:
        period = meter.period.name
        self._spent = {period: self._spent.get(period, 0.0) + cost}

    def forgive_what_has_refilled(self, meter: "LeasedMeter", now: float) -> None:
        """Or a long outage would lock the account out afterwards."""
        per_second = 1 / MINUTE / self._nodes
        requests = max(0.0, meter.requests_full_at - now) * (meter.quota.rpm or 0) * per_second
        tokens = max(0.0, meter.tokens_full_at - now) * (meter.quota.tpm or 0) * per_second
        meter.owed_requests = min(meter.owed_requests, requests)
        meter.owed_tokens = min(meter.owed_tokens, tokens)

    def _check_rate(
        self, meter: "LeasedMeter", unit: str, full_at: float, seconds: float, now: float
    ) -> None:
        # A full bucket takes any one claim, however small the share.
        until_full = full_at - now
        if until_full > 0 and (wait := until_full + seconds * self._nodes - FULL) > 0:
            raise meter.too_many(
                f"has used its share of {unit} a minute {_ALONE}", min(wait, until_full), now
            )

    def _check_budget(self, meter: "LeasedMeter", most: float, now: float) -> None:
        if meter.budget is not None:
            alone = self._spent.get(meter.period.name, 0.0)
            left = (meter.budget - meter.spent + alone) / self._nodes - alone
            if most + meter.reserved > left + CRUMB and (meter.reservations or left <= CRUMB):
                problem = f"has used or reserved its share of its budget {_ALONE}"
                raise meter.too_many(problem, 1, now, "budget_reserved")


class Refusal(Fallback):
    def check(self, meter: "LeasedMeter", claim: Claim, now: float) -> None:
        message = f"{meter.whose} has limits, and the gateway cannot check them now."
        raise ApiError(503, "limits_unavailable", message, headers=b"retry-after: 1\r\n")
