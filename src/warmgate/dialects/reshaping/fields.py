"""JSON objects opened one level at a time, and the rules by which a field's fragments add up.

A rule takes every value that one field had in a stream, in order, and gives the field's value in the plain
reply. It raises LossError, or msgspec's error for a wrong type, when no single value says it all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from warmgate.dialects.sse import write_event

Fields = dict[str, Raw]
Rule = Callable[[list[Raw]], Raw]

NULL = Raw(b"null")
NO_TEXT = Raw(b'""')
NO_ITEMS = Raw(b"[]")
NO_FIELDS = Raw(b"{}")
_EMPTY = (NULL, NO_TEXT, NO_ITEMS, NO_FIELDS)

read_object = msgspec.json.Decoder(Fields).decode
read_objects = msgspec.json.Decoder(list[Fields]).decode
read_text = msgspec.json.Decoder(str).decode
read_index = msgspec.json.Decoder(int).decode
_read_items = msgspec.json.Decoder(list[Raw] | None).decode
_read_texts = msgspec.json.Decoder(list[str | None]).decode


class LossError(Exception):
    """The other shape cannot say exactly the same."""


def require(condition: object) -> None:
    if not condition:
        raise LossError


def to_raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


def is_empty(value: Raw) -> bool:
    return value in _EMPTY


def is_text(value: Raw) -> bool:
    return memoryview(value)[0] == ord('"')


def has(fields: Fields, name: str) -> bool:
    return fields.get(name, NULL) not in _EMPTY


def text_in(fields: Fields, name: str) -> str:
    return read_text(fields.get(name, NULL))


def items_in(fields: Fields, name: str) -> list[Raw]:
    return _read_items(fields.get(name, NULL)) or []


def objects_in(fields: Fields, name: str) -> list[Fields]:
    return read_objects(fields[name]) if has(fields, name) else []


def objects_among(values: Iterable[Raw]) -> list[Fields]:
    return read_objects(_array([value for value in values if value != NULL]))


def objects_within(lists: Iterable[Raw]) -> list[Fields]:
    return [each for value in lists if value != NULL for each in read_objects(value)]


def without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}


def reset(fields: Fields, **blanks: object) -> dict[str, Any]:
    """The object as it is when it starts. It gains no field that it does not have in the end."""
    return fields | {name: blank for name, blank in blanks.items() if fields.get(name, NULL) != NULL}


def named_event(kind: str, fields: Mapping[str, object]) -> bytes:
    return write_event(msgspec.json.encode({"type": kind, **fields}), kind.encode())


def columns(fragments: Iterable[Fields]) -> dict[str, list[Raw]]:
    found = defaultdict(list)
    for fragment in fragments:
        for name, value in fragment.items():
            found[name].append(value)
    return found


def fold(values: Mapping[str, list[Raw]], rules: Mapping[str, Rule], otherwise: Rule) -> Fields:
    return {name: rules.get(name, otherwise)(column) for name, column in values.items()}


def constant(values: list[Raw]) -> Raw:
    """Said once, or repeated without change."""
    if values.count(values[0]) == len(values):
        return values[0]
    said = [value for value in values if value not in _EMPTY]
    require(not said or said.count(said[0]) == len(said))
    return said[0] if said else latest(values)


def latest(values: list[Raw]) -> Raw:
    """Each value replaces the one before, but an empty one takes nothing back."""
    given = [value for value in values if value != NULL] or [NULL]
    return next((value for value in reversed(given) if value not in _EMPTY), given[-1])


def unknown(values: list[Raw]) -> Raw:
    """Nobody knows how these add up, which matters unless they are all empty."""
    require(all(map(is_empty, values)))
    return latest(values)


def joined(values: list[Raw]) -> Raw:
    texts = [text for text in _read_texts(_array(values)) if text is not None]
    return to_raw("".join(texts)) if texts else NULL


def extended(values: list[Raw]) -> Raw:
    lists = [items for items in map(_read_items, values) if items is not None]
    return to_raw([item for items in lists for item in items]) if lists else NULL


def nested(rules: Mapping[str, Rule], otherwise: Rule) -> Rule:
    """The rule for an object whose fields have rules of their own."""

    def rule(values: list[Raw]) -> Raw:
        fragments = objects_among(values)
        return to_raw(fold(columns(fragments), rules, otherwise)) if fragments else NULL

    return rule


def _array(values: list[Raw]) -> bytes:
    return msgspec.json.encode(values)
