"""A tool call's arguments, put right as they pass."""

import json
import re
from typing import Any, Protocol

import msgspec

from warmgate.dialects.dialect import UNREADABLE

_LONGEST_OPENING = 256
_INPUT_OPENING = re.compile(r'\s*\{\s*"input"\s*:\s*"')
# Stops at the closing quote, or before an escape or a surrogate pair that is not all there yet.
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB].{0,7}\Z)(?:[0-9a-fA-F]{4}|(?=.{4})))*+', re.DOTALL
)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_json_object(text: str) -> bool:
    try:
        _decode_fields(text)
    except UNREADABLE:
        return False
    return True


class Sieve(Protocol):
    is_spent: bool  # from here on it would change nothing
    has_ended: bool  # it has seen all that matters of the arguments

    def push(self, text: str) -> str: ...

    def flush(self) -> str: ...


class NeverEmpty:
    """Arguments of "" or "null" become {}."""

    has_ended = False

    def __init__(self) -> None:
        self.is_spent = False
        self._held = ""

    def push(self, text: str) -> str:
        self._held = (self._held + text).lstrip()
        self.is_spent = len(self._held) > _LONGEST_OPENING or not "null".startswith(self._held.rstrip())
        return self._held if self.is_spent else ""

    def flush(self) -> str:
        return "{}"


class CustomInput:
    """The string in {"input": "..."}. If the model wrote anything else, that is the input."""

    is_spent = False

    def __init__(self) -> None:
        self._opening = ""
        self._rest: list[str] = []
        self._unfinished: str | None = None  # None until the string has begun
        self.has_ended = False

    def push(self, text: str) -> str:
        if self.has_ended:
            return ""
        if self._unfinished is not None:
            return self._read_string(self._unfinished + text)
        if len(self._opening) > _LONGEST_OPENING:
            self._rest.append(text)
            return ""
        self._opening += text
        match = _INPUT_OPENING.match(self._opening)
        return self._read_string(self._opening[match.end() :]) if match else ""

    def flush(self) -> str:
        if self._unfinished is not None:
            return _unescaped(self._unfinished)
        whole = self._opening + "".join(self._rest)
        try:
            value: Any = msgspec.json.decode(whole)
        except UNREADABLE:
            return whole
        if value is None or value == {}:
            return ""
        value = value.get("input") if isinstance(value, dict) else value
        return value if isinstance(value, str) else whole

    def _read_string(self, text: str) -> str:
        if "\\" not in text and '"' not in text:
            self._unfinished = ""
            return text
        match = _WHOLE_CHARACTERS.match(text)
        end = match.end() if match else 0
        rest = text[end:]
        if '"' in rest:
            end += rest.index('"')
            self.has_ended, rest = True, ""
        self._unfinished = rest
        return _unescaped(text[:end])


def _unescaped(text: str) -> str:
    """An escape that JSON does not know stays as it was written."""
    return _ESCAPES.sub(_characters, text)


def _characters(escapes: re.Match[str]) -> str:
    text: str = json.loads(f'"{escapes[0]}"')
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
