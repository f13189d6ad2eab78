"""What a caller asks of the cache, in headers or in LiteLLM's `cache` body field."""

from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Raw

from warmgate.core.config.similar import MATCHES, Match
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.units import DAY, parse_duration

MAX_TTL = 30 * DAY
_MAX_FIELD_BYTES = 1024


class Controls(NamedTuple):
    no_cache: bool = False
    no_store: bool = False
    only_if_cached: bool = False
    max_age: float | None = None
    ttl: float | None = None
    namespace: bytes = b""
    # These two can only tighten what the configuration allows.
    match: Match = MATCHES[-1]
    threshold: float = 0.0


NO_CONTROLS = Controls()
_HEADERS = frozenset({b"cache-control", b"x-warmgate-ttl", b"x-warmgate-match", b"x-warmgate-threshold"})


class _CacheField(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    no_cache: bool | None = None
    no_store: bool | None = None
    use_cache: bool | None = None
    ttl: float | None = None
    s_maxage: float | None = None
    s_max_age: float | None = None
    namespace: str | None = None
    match: Match = MATCHES[-1]
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


def from_headers(headers: Headers) -> Controls | None:
    if _HEADERS.isdisjoint(headers):
        return None
    directives = {}
    for directive in headers.get(b"cache-control", b"").decode("latin-1").lower().split(","):
        name, _, value = directive.partition("=")
        directives[name.strip()] = value.strip(' \t"')
    ttl = headers.get(b"x-warmgate-ttl")
    return Controls(
        no_cache="no-cache" in directives,
        no_store="no-store" in directives,
        only_if_cached="only-if-cached" in directives,
        max_age=_seconds(directives["max-age"], "max-age") if "max-age" in directives else None,
        ttl=None if ttl is None else _checked_ttl(_seconds(ttl.decode("latin-1"), "x-warmgate-ttl")),
        match=_match(headers.get(b"x-warmgate-match", b"semantic")),
        threshold=_threshold(headers.get(b"x-warmgate-threshold", b"0")),
    )


def with_body_field(controls: Controls, raw: Raw) -> Controls:
    """Where the headers and the field disagree, the stricter one wins."""
    if len(raw) > _MAX_FIELD_BYTES:
        raise _invalid(f"`cache` is over {_MAX_FIELD_BYTES} bytes.")
    try:
        field = msgspec.json.decode(raw, type=_CacheField | bool | None, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(f"`cache` is not valid: {error}.") from None
    if not isinstance(field, _CacheField):
        field = _CacheField(use_cache=field)
    return controls._replace(
        no_cache=controls.no_cache or bool(field.no_cache),
        no_store=controls.no_store or bool(field.no_store) or field.use_cache is False,
        max_age=_least(controls.max_age, field.s_maxage, field.s_max_age),
        ttl=_least(controls.ttl, None if field.ttl is None else _checked_ttl(field.ttl)),
        namespace=(field.namespace or "").encode(),
        match=min(controls.match, field.match, key=MATCHES.index),
        threshold=max(controls.threshold, field.threshold),
    )


def _least(*values: float | None) -> float | None:
    return min((value for value in values if value is not None), default=None)


def _seconds(text: str, name: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise _invalid(f"{name}: {error}.") from None


def _match(written: bytes) -> Match:
    for match in MATCHES:
        if match.encode() == written.strip().lower():
            return match
    raise _invalid(f"x-warmgate-match must be one of {', '.join(MATCHES)}.")


def _threshold(written: bytes) -> float:
    with suppress(ValueError):
        if 0 <= (threshold := float(written)) <= 1:
            return threshold
    raise _invalid("x-warmgate-threshold must be a number from 0 to 1.")


def _checked_ttl(seconds: float) -> float:
    if not 0 <= seconds <= MAX_TTL:
        raise _invalid(f"A TTL is from 0 to {MAX_TTL:.0f} seconds (30 days).")
    return seconds


def _invalid(message: str) -> ApiError:
    return ApiError(400, "invalid_cache_control", message)
