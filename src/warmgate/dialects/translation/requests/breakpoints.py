"""Places Anthropic's `cache_control` where the caller placed none.

Four marks are allowed. They go on the last tool, the end of the system prompt, and the ends of the last two
user messages: one writes the prefix for the next turn, and the other reads the last turn's, however far
back that was. A first message gets none, since a write costs extra and most such calls have no second turn.
"""

import re

from msgspec import Raw

from warmgate.core.envelope import Envelope
from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.dialects.translation.requests.reading import has_too_many_values

_MARK = Raw(b'{"type":"ephemeral"}')
# Quotes inside a string are escaped, so text that only speaks of marks does not match.
_CALLERS_MARK = re.compile(rb'"cache_control"\s*:\s*\{[^{}]{0,200}"ephemeral"')
_MARKABLE = frozenset({"text", "image", "document", "tool_result", "search_result"})


def with_cache_breakpoints(envelope: Envelope) -> bytes | None:
    """None if the Messages body has marks of its own, or no place for one."""
    if _CALLERS_MARK.search(envelope.body()) or has_too_many_values(envelope):
        return None
    changed = marked_fields(envelope.fields)
    return bytes(encoded({**envelope.fields, **changed})) if changed else None


def marked_fields(fields: Members) -> Members:
    marked = {
        "tools": _marked_tools(fields.get("tools")),
        "system": _marked_content(fields.get("system")),
        "messages": _marked_messages(fields.get("messages")),
    }
    return {name: raw for name, raw in marked.items() if raw is not None}


def _marked_tools(raw: Raw | None) -> Raw | None:
    tools = elements(raw)
    for at in reversed(range(len(tools))):
        tool = members(tools[at])
        if tool and bytes(tool.get("defer_loading", b"")) != b"true":
            tools[at] = encoded({**tool, "cache_control": _MARK})
            return encoded(tools)
    return None


def _marked_content(raw: Raw | None) -> Raw | None:
    if (whole := text(raw)) is not None:
        return encoded([{"type": "text", "text": raw, "cache_control": _MARK}]) if whole.strip() else None
    blocks = elements(raw)
    for at in reversed(range(len(blocks))):
        block = members(blocks[at])
        kind = text(block.get("type"))
        if kind in _MARKABLE and (kind != "text" or (text(block.get("text")) or "").strip()):
            blocks[at] = encoded({**block, "cache_control": _MARK})
            return encoded(blocks)
    return None


def _marked_messages(raw: Raw | None) -> Raw | None:
    messages = elements(raw)
    if len(messages) < 2:
        return None
    users, is_changed = 0, False
    for at in reversed(range(len(messages))):
        message = members(messages[at])
        if text(message.get("role")) != "user":
            continue
        if content := _marked_content(message.get("content")):
            messages[at], is_changed = encoded({**message, "content": content}), True
        if (users := users + 1) == 2:
            break
    return encoded(messages) if is_changed else None
