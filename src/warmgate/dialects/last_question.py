"""A request taken apart into the user's last words and all the rest, in any API's shape."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec import Raw

from warmgate.core.envelope import MAX_OBJECTS, Envelope
from warmgate.dialects.dialect import UNREADABLE

_BLANK = Raw(b'""')
_TEXT_TYPES = (b'"text"', b'"input_text"')
# A character takes at most 12 bytes, as a pair of escapes. The rest is for the message around the text.
_BYTES_PER_CHARACTER, _WRAPPING_BYTES = 12, 512
_BRIEF_CHARACTERS = 2000
_LONGEST_BRIEF_READ = 256_000

_decode_list = msgspec.json.Decoder(list[Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_string = msgspec.json.Decoder(str).decode
_encode = msgspec.json.Encoder().encode


class _Part(msgspec.Struct, gc=False):
    text: str = ""


class _Turn(msgspec.Struct):
    content: str | list[_Part] | None = None


class LastQuestion(NamedTuple):
    text: str
    rest: bytes  # the canonical body, with the text left blank
    brief: str  # how the instructions and the two turns before it begin


def last_question(envelope: Envelope, ignored: Collection[str], max_chars: int) -> LastQuestion | None:
    """None unless the request ends with a user's turn that is one short text and nothing else."""
    name = "messages" if "messages" in envelope.fields else "input"
    history = envelope.fields.get(name)
    if history is None or name in ignored:
        return None
    try:
        found = _without_last_text(history, max_chars * _BYTES_PER_CHARACTER + _WRAPPING_BYTES)
    except UNREADABLE:
        return None
    if found is None or len(found[0]) > max_chars:
        return None
    text, blanked, earlier = found
    instructions = [envelope.fields[each] for each in ("system", "instructions") if each in envelope.fields]
    turns = [Raw(b'{"content":%b}' % bytes(each)) for each in instructions] + earlier[:1] + earlier[1:][-2:]
    return LastQuestion(text, envelope.canonical(ignored, {name: blanked}), "\n".join(map(_start_of, turns)))


def _without_last_text(history: Raw, most_bytes: int) -> tuple[str, Raw, list[Raw]] | None:
    if _is_string(history):
        return (_decode_string(history), _BLANK, []) if len(history) <= most_bytes else None
    if len(history) > 2 * MAX_OBJECTS and bytes(history).count(b",") > MAX_OBJECTS:
        return None
    turns = _decode_list(history)
    if not turns or len(turns[-1]) > most_bytes:
        return None
    last = _decode_object(turns.pop())
    if bytes(last.get("role", b"")) != b'"user"' or (content := last.get("content")) is None:
        return None
    if _is_string(content):
        text, last["content"] = content, _BLANK
    else:
        parts = [_decode_object(part) for part in _decode_list(content)]
        if len(parts) != 1 or bytes(parts[0].get("type", b"")) not in _TEXT_TYPES or "text" not in parts[0]:
            return None
        text, last["content"] = parts[0]["text"], Raw(_encode([parts[0] | {"text": _BLANK}]))
    return _decode_string(text), Raw(_encode([*turns, last])), turns


def _is_string(raw: Raw) -> bool:
    return memoryview(raw)[0] == ord('"')


def _start_of(turn: Raw) -> str:
    try:
        content = msgspec.json.decode(turn, type=_Turn).content if len(turn) <= _LONGEST_BRIEF_READ else None
    except UNREADABLE:
        return ""
    text = "\n".join(part.text for part in content) if isinstance(content, list) else content or ""
    return text[:_BRIEF_CHARACTERS]
