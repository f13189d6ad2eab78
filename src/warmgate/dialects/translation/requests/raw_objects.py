"""Opens one level of a JSON value at a time, so that an edit leaves all other bytes as they were.

A value of another shape reads as empty: it is for the upstream to refuse.
"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from warmgate.dialects.translation.requests.reading import MAX_BLOCKS, too_many_blocks

Members = dict[str, Raw]

_members = msgspec.json.Decoder(Members).decode
_elements = msgspec.json.Decoder(Annotated[list[Raw], Meta(max_length=MAX_BLOCKS)]).decode
_text = msgspec.json.Decoder(str).decode
_FILLED_LIST = re.compile(rb"\[\s*[^\s\]]")
_UNREADABLE = (msgspec.DecodeError, RecursionError)


def members(raw: Raw | None) -> Members:
    try:
        return _members(raw) if raw else {}
    except _UNREADABLE:
        return {}


def elements(raw: Raw | None) -> list[Raw]:
    try:
        found: list[Raw] = _elements(raw) if raw else []
    except _UNREADABLE:
        return []
    return found


def all_elements(raw: Raw | None, where: str) -> list[Raw]:
    """For a list that must not pass for empty because it is too long. Raises ApiError."""
    found = elements(raw)
    if not found and raw and _FILLED_LIST.match(raw):
        raise too_many_blocks(where)
    return found


def text(raw: Raw | None) -> str | None:
    try:
        return _text(raw) if raw else None
    except _UNREADABLE:
        return None


def encoded(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
