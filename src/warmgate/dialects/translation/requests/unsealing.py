"""Takes reasoning that its target cannot read out of a request that stays in the caller's own API."""

import re
from collections.abc import Collection, Iterator

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.dialects.issued_reasoning import encrypted_in
from warmgate.dialects.translation.requests.model import FIELD_NAMES
from warmgate.dialects.translation.requests.raw_objects import (
    Members,
    all_elements,
    elements,
    encoded,
    members,
    text,
)
from warmgate.dialects.translation.requests.reading import check_values
from warmgate.dialects.translation.requests.signed_turns import thinks_in_open_turn
from warmgate.dialects.translation.sealing import SEAL

_SEALED_STRING = b'"' + SEAL.encode()
_SLOTS = ("signature", "data", "encrypted_content")
_NOT_ANSWERED = re.compile(rb'null|""|\[\s*\]|')


def without_sealed(api: Api, envelope: Envelope) -> bytes | None:
    """None if the request holds nothing sealed. Raises ApiError."""
    if api not in FIELD_NAMES or _SEALED_STRING not in envelope.body():
        return None
    name = FIELD_NAMES[api].turns
    if name not in envelope.fields:
        return None
    check_values(envelope)
    turns = all_elements(envelope.require(name, Raw), name)
    if api == "responses":
        kept = _unsealed(turns)
    else:
        slot = "content" if api == "messages" else "reasoning_details"
        kept = [each for turn in turns if (each := _without(turn, slot)) is not None]
    if kept == turns:
        return None
    fields = {**envelope.fields, name: encoded(kept)}
    if api == "messages":
        _stop_unsigned_thinking(fields, kept)
    return bytes(encoded(fields))


def without_encrypted(envelope: Envelope, foreign: Collection[str]) -> bytes | None:
    """A Responses request less the reasoning with these ids. None if it has none. Raises ApiError."""
    check_values(envelope)
    items = all_elements(envelope.fields.get("input"), "input")
    kept = [item for item in items if not _is_among(item, foreign)]
    return None if len(kept) == len(items) else bytes(encoded({**envelope.fields, "input": kept}))


def _is_among(item: Raw, ids: Collection[str]) -> bool:
    # A compaction is encrypted too, but to go on without it would be to forget the conversation.
    is_named = any(each.id in ids for each in encrypted_in(bytes(item)))
    return is_named and text(members(item).get("type")) == "reasoning"


def _unsealed(blocks: list[Raw]) -> list[Raw]:
    return [block for block in blocks if not (_SEALED_STRING in bytes(block) and _is_sealed(members(block)))]


def _is_sealed(block: Members) -> bool:
    return any(bytes(block.get(slot, b"")).startswith(_SEALED_STRING) for slot in _SLOTS)


def _without(raw: Raw, slot: str) -> Raw | None:
    """None if nothing else was in the message."""
    if _SEALED_STRING not in bytes(raw):
        return raw
    message = members(raw)
    blocks = all_elements(message.get(slot), slot)
    kept = _unsealed(blocks)
    if len(kept) == len(blocks):
        return raw
    if kept:
        return encoded({**message, slot: kept})
    del message[slot]
    is_empty = all(
        _NOT_ANSWERED.fullmatch(bytes(message.get(name, b"")))
        for name in ("content", "tool_calls", "refusal")
    )
    return None if is_empty else encoded(message)


def _stop_unsigned_thinking(fields: Members, messages: list[Raw]) -> None:
    if text(members(fields.get("thinking")).get("type")) != "enabled" or thinks_in_open_turn(
        _outline(messages)
    ):
        return
    del fields["thinking"]
    # Claude Code's rule for clearing old thinking is refused once thinking is off.
    management = members(fields.get("context_management"))
    edits = elements(management.get("edits"))
    kept = [
        edit for edit in edits if not (text(members(edit).get("type")) or "").startswith("clear_thinking")
    ]
    if kept:
        fields["context_management"] = encoded({**management, "edits": kept})
    elif edits:
        del fields["context_management"]


def _outline(messages: list[Raw]) -> Iterator[tuple[str | None, list[str | None]]]:
    for raw in reversed(messages):
        message = members(raw)
        # Thinking and tool results stand first in their messages.
        first = elements(message.get("content"))[:1]
        yield text(message.get("role")), [text(members(block).get("type")) for block in first]
