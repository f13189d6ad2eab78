"""Asks for JSON in words, of a model that cannot be held to it.

The words go at the end of the system prompt, and are the same in every turn. So they leave a provider's cache
of the caller's own instructions whole, and are cached with the conversation from then on.
"""

import msgspec
from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.dialects.translation.requests.raw_objects import (
    Members,
    all_elements,
    elements,
    encoded,
    members,
    text,
)

_ONLY_JSON = "Write only the JSON, with no code fence and no other text."


def format_prompt(schema: Raw | bytes | None) -> str:
    if schema is None:
        return f"Give your final answer as one JSON object. {_ONLY_JSON}"
    compact = msgspec.json.format(bytes(schema), indent=-1).decode()
    return f"Give your final answer as JSON that is valid under this JSON Schema. {_ONLY_JSON}\n{compact}"


def with_format_prompt(api: Api, envelope: Envelope, schema: bytes | None, in_json_mode: bool) -> Envelope:
    """The same request with the prompt in place of its format. Raises ApiError."""
    fields, prompt = dict(envelope.fields), format_prompt(schema)
    if api == "chat":
        fields["messages"] = _instructed(all_elements(fields.get("messages"), "messages"), prompt)
        fields.pop("response_format", None)
        if in_json_mode:
            fields["response_format"] = encoded({"type": "json_object"})
    elif api == "messages":
        fields["system"] = _extended(fields.get("system"), prompt)
        fields.pop("output_format", None)
        _drop_format(fields, "output_config")
    else:
        fields["instructions"] = _extended(fields.get("instructions"), prompt)
        _drop_format(fields, "text")
    return Envelope(bytes(encoded(fields)))


def _instructed(messages: list[Raw], prompt: str) -> Raw:
    """Many chat templates take only one system message."""
    roles = (text(members(message).get("role")) for message in messages)
    leading = next(
        (at for at, role in enumerate(roles) if role not in ("system", "developer")), len(messages)
    )
    if not leading:
        return encoded([{"role": "system", "content": prompt}, *messages])
    last = members(messages[leading - 1])
    messages[leading - 1] = encoded(last | {"content": _extended(last.get("content"), prompt)})
    return encoded(messages)


def _extended(content: Raw | None, prompt: str) -> Raw:
    if parts := elements(content):
        return encoded([*parts, {"type": "text", "text": prompt}])
    return encoded(f"{given}\n\n{prompt}" if (given := text(content)) else prompt)


def _drop_format(fields: Members, holder: str) -> None:
    if rest := {name: raw for name, raw in members(fields.get(holder)).items() if name != "format"}:
        fields[holder] = encoded(rest)
    else:
        fields.pop(holder, None)
