"""Writes the usage of failed attempts into the reply to the last one, in its API's own fields.

What a call is billed for is counted in `dialects/token_counts`, which also makes the estimates.
"""

from typing import Any

import msgspec
from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.sse import event_data
from warmgate.dialects.token_counts import estimate_text
from warmgate.dialects.translation.requests.raw_objects import Members, encoded, members

Usage = dict[str, Any]

_LARGEST_USAGE = 8192
# A stream's event has its usage at the top, or in the reply that it holds.
_HOLDERS = ("message", "response")


def usage_in(body: bytes) -> Usage:
    fields = members(Raw(body))
    raw = fields.get("usage") or next(
        filter(None, (members(fields.get(n)).get("usage") for n in _HOLDERS)), None
    )
    try:
        return msgspec.json.decode(raw, type=Usage) if raw and len(raw) <= _LARGEST_USAGE else {}
    except UNREADABLE:
        return {}


def usage_in_stream(events: bytes) -> Usage:
    usage: Usage = {}
    for data in event_data(events):
        if b'"usage"' in data:
            usage |= {name: count for name, count in usage_in(data).items() if count is not None}
    return usage


def with_estimates(api: Api, usage: Usage, input_estimate: int, text: str) -> Usage:
    """For a stream that was stopped, or was not asked for its usage."""
    read, written = (
        ("prompt_tokens", "completion_tokens") if api == "chat" else ("input_tokens", "output_tokens")
    )
    counts = {read: input_estimate, written: estimate_text(text)}
    if _is_count(usage.get(read)) and usage[read]:
        counts[read] = usage[read]
    return usage | counts | ({} if api == "messages" else {"total_tokens": sum(counts.values())})


def summed(one: Usage, other: Usage) -> Usage:
    total = other | one
    for name, value in other.items():
        if (own := one.get(name)) is None:
            total[name] = value
        elif isinstance(own, dict) and isinstance(value, dict):
            total[name] = summed(own, value)
        elif _is_count(own) and _is_count(value):
            total[name] = own + value
    return total


def reply_with_more_usage(body: bytes, more: Usage) -> bytes:
    return _with_usage(members(Raw(body)), summed(usage_in(body), more)) or body


def stream_with_more_usage(events: bytes, more: Usage) -> bytes:
    """In the last event that has any."""
    for data in reversed(event_data(events)):
        if b'"usage"' in data and usage_in(data):
            before, found, after = events.rpartition(data)
            changed = _with_usage(members(Raw(data)), summed(usage_in_stream(events), more))
            return before + changed + after if found else events
    return events


def _with_usage(fields: Members, usage: Usage) -> bytes:
    for name in _HOLDERS:
        if "usage" not in fields and "usage" in (holder := members(fields.get(name))):
            return bytes(encoded(fields | {name: encoded(holder | {"usage": encoded(usage)})}))
    return bytes(encoded(fields | {"usage": encoded(usage)})) if fields else b""


def _is_count(value: object) -> bool:
    return type(value) in (int, float)
