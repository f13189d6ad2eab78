"""What the audit log says of a call, and of the gateway itself."""

from datetime import UTC, datetime

import msgspec

from warmgate.core.records import Record

_encode = msgspec.json.Encoder().encode


def event_entry(kind: str, wall: float, **details: object) -> bytes:
    return _encode({"time": datetime.fromtimestamp(wall, UTC), "kind": kind, **details})


def call_entry(record: Record, max_prompt: int) -> bytes:
    """With a `max_prompt` of 0, it says nothing of the prompt."""
    tokens, trace = record.tokens, record.trace
    entry = {
        "time": datetime.fromtimestamp(record.arrived, UTC),
        "kind": "call",
        "request_id": record.request_id,
        "trace_id": None if trace is None else f"{trace.trace_id:032x}",
        "tenant": record.tenant,
        "key_id": record.key_id,
        "api": record.api,
        "model": record.model,
        "upstream": record.upstream,
        "upstream_model": record.upstream_model,
        "status": record.status,
        "failed": record.has_failed,
        "left": record.has_left,
        "stream": record.is_stream,
        "cache": record.outcome,
        "detail": record.detail,
        "seconds": round(record.seconds, 6),
        "input_tokens": tokens.input,
        "cached_input_tokens": tokens.cached_input,
        "output_tokens": tokens.output,
        "estimated": tokens.is_estimated,
        "cost": record.cost and round(record.cost, 10),
        "saved_tokens": record.saved_tokens,
        "saved_cost": round(record.saved_cost, 10),
    }
    if record.errand:
        entry["errand"] = record.errand
    if max_prompt and record.request is not None and record.tenant:
        if len(record.request) <= max_prompt:
            # As text, since a body may span lines or be no JSON at all, and its spelling counts in its key.
            entry["request"] = record.request.decode(errors="replace")
        else:
            entry["request_bytes"] = len(record.request)
    return _encode(entry)
