"""A conversation as a chain of short digests, one per message, for listing and purging by prefix."""

from collections.abc import Sequence

import msgspec
from blake3 import blake3
from msgspec import Raw

from warmgate.core.envelope import Envelope
from warmgate.core.labels import LINK_BYTES, MAX_LINKS

_canonical = msgspec.json.Encoder(order="sorted").encode
_split = msgspec.json.Decoder(list[Raw] | str | None).decode


def chain_of(messages: Sequence[object]) -> bytes:
    """Key order, whitespace and escapes in a message do not count."""
    return b"".join([blake3(_canonical(message)).digest(LINK_BYTES) for message in messages[:MAX_LINKS]])


def request_chain(envelope: Envelope) -> bytes:
    """A system prompt that has a field of its own counts as the first message."""
    fields = envelope.fields
    messages: list[object] = []
    try:
        if system := msgspec.json.decode(fields.get("system") or fields.get("instructions") or b"null"):
            messages.append({"role": "system", "content": system})
        turns = _split(fields.get("messages") or fields.get("input") or b"null")
        if isinstance(turns, str):
            messages.append({"role": "user", "content": turns})
        elif turns:
            messages += map(msgspec.json.decode, turns[:MAX_LINKS])
        return chain_of(messages)
    except (msgspec.ValidationError, RecursionError):
        return b""
