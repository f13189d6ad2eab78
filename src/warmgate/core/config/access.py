"""The keys that say who may call, how much, and what a call costs."""

from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated, Literal

from warmgate.core.config.routing import Priority
from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Location, Name, Price, Seconds, Secret, Url, count_up_to

Period = Literal["day", "month"]
_MAX_DOLLARS = 1e9


def parse_moment(text: str) -> float:
    """Seconds since 1970. A date means the end of that day, and a time with no zone is in UTC."""
    try:
        if len(text) <= len("2030-01-31"):
            return datetime.combine(date.fromisoformat(text), time(23, 59, 59), UTC).timestamp()
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text[:40]!r} is not a date such as 2030-01-31 or 2030-01-31T18:00+08:00"
        ) from None


def _dollars(text: str) -> float:
    problem = f"{text[:40]!r} is not an amount of US dollars such as 25 or 0.50"
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        raise ValueError(problem) from None
    if not 0 <= amount <= _MAX_DOLLARS:
        raise ValueError(problem)
    return amount


Moment = Annotated[float, parse_moment]
Dollars = Annotated[float, _dollars]


class Quota(Section, frozen=True, kw_only=True):
    """What a key or a tenant may do. Whatever is left out has no limit."""

    models: tuple[Name, ...] | None = None
    expires: Moment | None = None
    rpm: Count | None = None
    tpm: Count | None = None
    concurrency: Count | None = None
    budget: Dollars | None = None
    budget_per: Period = "month"


class KeyTerms(Quota, frozen=True, kw_only=True):
    name: Name | None = None
    tenant: Name | None = None
    priority: Priority = "normal"


class KeyConfig(KeyTerms, frozen=True, kw_only=True):
    key: Secret


class JwtConfig(Section, frozen=True, kw_only=True):
    issuer: Name
    audience: Name
    jwks_url: Url | None = None
    jwks_file: Location | None = None
    refresh: Seconds = 300.0
    tenant_claim: Name | None = None
    per_subject: Quota = Quota()


class PriceConfig(Section, frozen=True, kw_only=True):
    """US dollars for a million tokens."""

    input: Price
    output: Price
    cached_input: Price | None = None
    cache_writes: Price | None = None


class BudgetsConfig(Section, frozen=True, kw_only=True):
    assumed_output: Annotated[int, partial(count_up_to, most=10_000_000)] = 4096
