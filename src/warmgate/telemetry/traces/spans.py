"""A call's spans, named by OpenTelemetry's conventions for HTTP and generative AI. They hold no prompt."""

import random
from collections.abc import Iterator
from types import MappingProxyType
from typing import Literal, NamedTuple

from warmgate.core.records import Record, Stage

Attributes = dict[str, str | bool | int | float | None]  # those that are None or empty are left out

_ROUTES = MappingProxyType({"chat": "/v1/chat/completions"})
# Where the conventions have another name than ours.
_PROVIDERS = MappingProxyType(
    {"gemini": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai", "moonshot": "moonshot_ai"}
)


class Span(NamedTuple):
    """Times are seconds since the request arrived."""

    name: str
    kind: Literal["server", "client", "internal"]
    span_id: int
    parent_id: int
    start: float
    end: float
    attributes: Attributes
    error: str = ""


def spans_of(record: Record) -> Iterator[Span]:
    assert record.trace is not None
    parent_id = record.trace.span_id
    yield _whole(record, parent_id, record.trace.parent_id)
    answering = _answering(record)
    for stage in record.stages:
        span_id = stage.span_id or random.getrandbits(64) or 1
        if stage.name == "attempt":
            yield _attempt(record, stage, answering, span_id, parent_id)
        else:
            yield Span(stage.name, "internal", span_id, parent_id, stage.start, stage.end, {})


def _whole(record: Record, span_id: int, parent_id: int) -> Span:
    attributes: Attributes = {
        "gen_ai.request.model": record.model,
        "gen_ai.request.stream": record.is_stream or None,
        "warmgate.request_id": record.request_id,
        "warmgate.tenant": record.tenant,
        "warmgate.key_id": record.key_id,
        "warmgate.upstream": record.upstream,
        "warmgate.cache.outcome": record.outcome,
        "warmgate.cache.detail": record.detail,
        "warmgate.caller_left": record.has_left or None,
        "warmgate.own_seconds": record.own_seconds,
        "warmgate.cost_usd": record.cost,
        "warmgate.saved.tokens": record.saved_tokens or None,
        "warmgate.saved.cost_usd": record.saved_cost or None,
    }
    # By the conventions, a 4xx is the caller's error and not the server's.
    error = str(record.status) if record.status >= 500 else ""
    if record.has_failed and record.status < 400:
        error = "broken_reply"
    if record.errand:
        return Span(record.errand, "internal", span_id, parent_id, 0.0, record.seconds, attributes, error)
    route = _ROUTES.get(record.api) or f"/v1/{record.api}"
    attributes |= {
        "http.request.method": "POST",
        "http.route": route,
        "http.response.status_code": record.status,
    }
    return Span(f"POST {route}", "server", span_id, parent_id, 0.0, record.seconds, attributes, error)


def _answering(record: Record) -> Stage | None:
    """The attempt whose reply the caller was given, or else the last."""
    attempts = [each for each in record.stages if each.name == "attempt"]
    own = [each for each in attempts if each.upstream == record.upstream and each.status == 200]
    return (own or attempts)[-1] if attempts else None


def _attempt(record: Record, stage: Stage, answering: Stage | None, span_id: int, parent_id: int) -> Span:
    assert answering is not None
    operation = "embeddings" if record.api == "embeddings" else "chat"
    # A record knows the provider of one upstream only.
    provider = (record.provider if stage.upstream == record.upstream else "") or stage.upstream
    attributes: Attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": stage.model,
        "gen_ai.request.stream": record.is_stream or None,
        "http.response.status_code": stage.status or None,
        "warmgate.upstream": stage.upstream,
    }
    if stage is answering:
        attributes |= _usage(record, stage)
        is_dropped, is_broken = record.has_left, record.has_failed
    else:  # as when it lost a race with a hedge
        is_dropped, is_broken = answering.start < stage.end and stage.start < answering.end, False
    if stage.status >= 400:
        error = str(stage.status)
    elif is_dropped:
        error, attributes["warmgate.abandoned"] = "", True
    else:
        error = "no_reply" if not stage.status else "broken_reply" if is_broken else ""
    name = f"{operation} {stage.model}"
    return Span(name, "client", span_id, parent_id, stage.start, stage.end, attributes, error)


def _usage(record: Record, stage: Stage) -> Attributes:
    """On one span only, since a backend adds up those of a trace."""
    tokens, first = record.tokens, record.first_token_seconds
    return {
        "gen_ai.usage.input_tokens": tokens.input or None,
        "gen_ai.usage.output_tokens": tokens.output or None,
        "gen_ai.usage.cache_read.input_tokens": tokens.cached_input or None,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_writes or None,
        "gen_ai.response.time_to_first_chunk": None if first is None else max(first - stage.start, 0.0),
        "warmgate.usage.estimated": tokens.is_estimated or None,
    }
