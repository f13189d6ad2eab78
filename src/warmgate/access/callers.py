"""Who is calling, and whether they may call now."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from warmgate.access.meters import CRUMB, FULL, Meter
from warmgate.core.clock import Clock
from warmgate.core.config.routing import Priority
from warmgate.core.config.values import MAX_NAME
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.records import Tokens
from warmgate.dialects.prices import Price

CHALLENGE = b"www-authenticate: Bearer\r\n"
_NEVER = math.inf
_MAX_TOKENS = 10**9  # whatever a caller writes as `max_tokens`, sums stay finite


class Hold(Protocol):
    def settle(self, tokens: Tokens, cost: float | None) -> None: ...


class UnfundedError(ApiError):
    """This node has leased too little for a call. Whoever can wait for more does so instead."""

    def __init__(self, tokens: int, most: float) -> None:
        message = "The gateway could not set this call's cost aside in time."
        super().__init__(429, "budget_reserved", message, headers=b"retry-after: 1\r\n")
        self.tokens, self.most = tokens, most


class Caller:
    __slots__ = ("allowance", "key_id", "priority", "tenant")

    def __init__(
        self,
        tenant: str,
        allowance: "Allowance | None" = None,
        priority: Priority = "normal",
        key_id: str = "",
    ) -> None:
        self.priority = priority
        self.tenant = tenant
        self.allowance = allowance
        self.key_id = key_id


class Allowance:
    """What one credential may do under one configuration. The meters outlast it."""

    __slots__ = (
        "__weakref__",
        "_assumed_output",
        "_ends",
        "_limited",
        "_metered",
        "_model_lists",
        "_now",
        "_on_done",
        "_refusal",
        "_wall",
        "is_metered",
        "key_id",
        "leased",
        "restricts_models",
    )

    def __init__(
        self, key_id: str, meters: Sequence[Meter], assumed_output: int, clock: Clock, ends: float = _NEVER
    ) -> None:
        self.key_id = key_id
        self._now, self._wall = clock
        self._assumed_output = assumed_output
        quotas = [meter.quota for meter in meters]
        self._ends = min([ends, *(quota.expires for quota in quotas if quota.expires is not None)])
        self._refusal = "This key has expired."
        self._limited = tuple(m for m in meters if m.quota.rpm or m.quota.tpm or m.quota.concurrency)
        self._metered = tuple(m for m in meters if m.quota.tpm or m.budget is not None)
        self._model_lists = [quota.models for quota in quotas if quota.models is not None]
        self._on_done = _releasing(self._limited)
        self.leased = meters[0].leased_with(self._limited, self._metered) if meters else None
        self.is_metered = bool(self._metered)
        self.restricts_models = bool(self._model_lists)

    def withdraw(self, refusal: str) -> None:
        """Also ends it for the connections that have remembered it."""
        self._ends, self._refusal = -math.inf, refusal

    def check_valid(self) -> None:
        if self._wall() >= self._ends:
            raise invalid_key(self._refusal)

    def allows_model(self, name: str) -> bool:
        return all(is_among(name, names) for names in self._model_lists)

    def check_model(self, name: str) -> None:
        for names in self._model_lists:
            if name not in names and not is_among(name, names):
                allowed = ", ".join(each for each in names[:100] if self.allows_model(each)) or "none of them"
                message = f"This key may not use the model `{name[:MAX_NAME]}`. It may use: {allowed}."
                raise ApiError(403, "model_not_allowed", message, param="model")

    def take(self, exchange: Exchange) -> None:
        """For every request, hits included. One that is refused counts against no limit.

        Where there is `leased`, that takes instead.
        """
        if self._ends < _NEVER and self._wall() >= self._ends:
            raise invalid_key(self._refusal)
        if meters := self._limited:
            now = self._now()
            latest = now + FULL
            for meter in meters:
                if (
                    meter.requests_full_at + meter.request_seconds > latest
                    or meter.in_flight >= meter.concurrency
                    or meter.tokens_full_at > latest
                ):
                    raise meter.refuse_request(now)
            for meter in meters:
                full_at = meter.requests_full_at
                meter.requests_full_at = (full_at if full_at > now else now) + meter.request_seconds
                meter.in_flight += 1
            exchange.on_done = self._on_done

    def reserve(
        self, prices: Sequence[Price | None], input_tokens: int, max_output: int | None, choices: int = 1
    ) -> Hold:
        """Sets aside the most that a call may take at any of `prices`. The caller must settle it.

        A call that does not fit is still let in if it is alone and something is left, or else a large
        `max_tokens` could never be served. So a limit is passed by one call at most.
        """
        output = self._assumed_output if max_output is None or max_output < 0 else max_output
        if choices > 1:
            output *= choices
        if output > _MAX_TOKENS:
            output = _MAX_TOKENS
        tokens, most, is_priced = input_tokens + output, 0.0, True
        for price in prices:
            if price is None:
                is_priced = False
            elif (cost := price.most(input_tokens, output)) > most:
                most = cost
        if self.leased is not None:
            return self.leased.reserve_at_once(tokens, most, is_priced)
        now, wall, meters = self._now(), self._wall(), self._metered
        for meter in meters:
            if meter.budget is not None:
                if not is_priced:
                    raise unpriced(meter)
                if wall >= meter.day_ends:
                    meter.turn_day(wall)
                left = meter.budget - meter.spent
                if most and most + meter.reserved > left + CRUMB and (meter.reservations or left <= CRUMB):
                    raise meter.refuse_spending(most, meter.reserved, now, wall)
            if (
                meter.tokens_full_at > now
                and meter.tokens_full_at + tokens * meter.token_seconds > now + FULL
            ):
                raise meter.refuse_tokens(tokens, now)
        held = []
        for meter in meters:
            # No more than a bucketful is held, so that a huge `max_tokens` locks nobody out for hours.
            if (seconds := tokens * meter.token_seconds) > FULL:
                seconds = FULL
            meter.tokens_full_at = (meter.tokens_full_at if meter.tokens_full_at > now else now) + seconds
            held.append((meter, seconds))
            if most:
                meter.reserved += most
                meter.reservations += 1
        return Reservation(self, held, most)


class Reservation:
    __slots__ = ("_allowance", "_held", "_most")

    def __init__(self, allowance: Allowance, held: list[tuple[Meter, float]], most: float) -> None:
        self._allowance: Allowance | None = allowance
        self._held = held
        self._most = most

    def settle(self, tokens: Tokens, cost: float | None) -> None:
        """Frees what was set aside, and charges what was used. Only the first call counts."""
        if (allowance := self._allowance) is None:
            return
        self._allowance = None
        used, most, now, wall = tokens.input + tokens.output, self._most, allowance._now(), allowance._wall()
        for meter, held in self._held:
            if meter.token_seconds:
                owed = used * meter.token_seconds - held
                full_at = meter.tokens_full_at
                meter.tokens_full_at = (now if owed > 0 and full_at < now else full_at) + owed
            if most:
                meter.reservations -= 1
                meter.reserved = meter.reserved - most if meter.reservations else 0.0
            if cost:
                meter.charge(cost, wall)


def invalid_key(message: str) -> ApiError:
    return ApiError(401, "invalid_api_key", message, headers=CHALLENGE)


def _releasing(meters: Sequence[Meter]) -> Callable[[], None]:
    def release() -> None:
        for meter in meters:
            meter.in_flight -= 1

    return release


def is_among(name: str, patterns: Sequence[str]) -> bool:
    return any(name.startswith(each[:-1]) if each.endswith("*") else name == each for each in patterns)


def unpriced(meter: Meter) -> ApiError:
    message = (
        f"{meter.whose} has a budget, and the gateway knows no price for this model or for one of its"
        " fallbacks. Its operator can give one under `prices`."
    )
    return ApiError(403, "model_has_no_price", message, param="model")
