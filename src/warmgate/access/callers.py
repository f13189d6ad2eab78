"""Who is calling, and whether they may call now."""

import hashlib
import math
from collections.abc import Callable

from warmgate.core.config.routing import Priority
from warmgate.core.config.schema import KeyConfig
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange


class Caller:
    __slots__ = ("allowance", "priority", "tenant")

    def __init__(
        self, tenant: str, allowance: "Allowance | None" = None, priority: Priority = "normal"
    ) -> None:
        self.priority = priority
        self.tenant = tenant
        self.allowance = allowance


def tenant_of(key: KeyConfig) -> str:
    """A key that names no tenant shares nothing with other keys."""
    return key.tenant or f"key-{hashlib.sha256(key.key.encode()).hexdigest()[:16]}"


class Allowance:
    """One key's requests a minute, as a bucket that refills steadily, and its requests at once."""

    def __init__(self, key: KeyConfig, now: Callable[[], float]) -> None:
        self._now = now
        self._tokens = math.inf  # until it is first cut down to the bucket's size
        self._refilled = now()
        self._in_flight = 0
        self.limit_to(key)

    def limit_to(self, key: KeyConfig) -> None:
        self._rpm = key.rpm
        self._concurrency = key.concurrency

    def take(self, exchange: Exchange) -> None:
        if self._concurrency is not None and self._in_flight >= self._concurrency:
            raise _too_many(f"This key may have {self._concurrency} requests under way at once.", 1)
        if self._rpm is not None:
            now = self._now()
            self._tokens = min(self._rpm, self._tokens + (now - self._refilled) * self._rpm / 60)
            self._refilled = now
            if self._tokens < 1:
                wait = math.ceil((1 - self._tokens) * 60 / self._rpm)
                raise _too_many(f"This key may make {self._rpm} requests a minute.", wait)
            self._tokens -= 1
        self._in_flight += 1
        exchange.on_done = self._release

    def _release(self) -> None:
        self._in_flight -= 1


def _too_many(message: str, retry_after: int) -> ApiError:
    return ApiError(429, "rate_limit_exceeded", message, headers=b"retry-after: %d\r\n" % retry_after)
