"""Opens one level of a JSON value at a time, so that an edit leaves all other bytes as they were.

A value of another shape reads as empty: it is for the upstream to refuse.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from warmgate.dialects.translation.requests.reading import MAX_BLOCKS

Members = dict[str, Raw]

_members = msgspec.json.Decoder(Members).decode
_elements = msgspec.json.Decoder(Annotated[list[Raw], Meta(max_length=MAX_BLOCKS)]).decode
_text = msgspec.json.Decoder(str).decode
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


def text(raw: Raw | None) -> str | None:
    try:
        return _text(raw) if raw else None
    except _UNREADABLE:
        return None


def encoded(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
