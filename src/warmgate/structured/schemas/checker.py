"""Reads JSON piece by piece, and stops it as soon as it cannot become valid."""

import json

from warmgate.structured.schemas.faults import MisfitError, pointer_to
from warmgate.structured.schemas.rules import UNLIMITED
from warmgate.structured.schemas.shapes import Shape, Shapes
from warmgate.structured.schemas.syntax import (
    KIND_BY_START,
    MAX_DEPTH,
    atom_characters,
    begins_atom,
    begins_escape,
    is_atom,
    special_in_string,
    string_characters,
)

MAX_BLANKS = 1024
MAX_DIGITS = 4000

# The first two are within a value. The others say what must come next.
_STRING, _ATOM, _VALUE, _ITEM, _KEY, _COLON, _COMMA, _END = range(8)
_EXPECTED = {_VALUE: "a value", _ITEM: "a value", _KEY: "a key", _COLON: "a colon", _COMMA: "a comma"}


class _Container:
    __slots__ = ("closer", "keys", "shape", "step")

    def __init__(self, shape: Shape, closer: str) -> None:
        self.shape = shape
        self.closer = closer
        self.keys: set[str] = set()
        self.step: str | int = -1

    def lack(self) -> str | None:
        if self.closer == "]":
            assert isinstance(self.step, int)
            fewest = self.shape.fewest_items
            return f"it has fewer than {fewest} items" if self.step + 1 < fewest else None
        if self.shape.required <= self.keys:
            return None
        return (
            f"{json.dumps(min(self.shape.required - self.keys), ensure_ascii=False)} is a required property"
        )


class Checker:
    """It also takes out trailing commas, since only it knows which commas may turn out to be such."""

    __slots__ = (
        "_blanks",
        "_carried",
        "_checks_left",
        "_held",
        "_is_key",
        "_open",
        "_parts",
        "_room",
        "_shape",
        "_shapes",
        "_state",
        "dropped_comma",
        "rest",
    )

    def __init__(self, shapes: Shapes, most_checks: int) -> None:
        """After `most_checks` scalars and unknown keys, the rest of them are left to the verdict."""
        self._checks_left = most_checks
        self.dropped_comma = False
        self.rest: str | None = None  # what followed the value, once that has ended
        self._state = _VALUE
        self._shapes, self._shape = shapes, shapes.root
        self._open: list[_Container] = []
        self._parts: list[str] = []  # of the string or atom that is being read
        self._is_key = False
        self._room = UNLIMITED
        self._blanks = 0
        self._carried = ""  # half an escape: passed on, and yet to be read
        self._held = ""  # a comma and blanks: read, and yet to be passed on

    def feed(self, piece: str) -> str:
        """What to pass on: the very same string, if nothing changes. Raises MisfitError."""
        if self._state == _STRING and not special_in_string(piece) and not self._carried:
            self._parts.append(piece)
            self._room -= len(piece)
            if self._room < 0:
                self._measure_string()
            return piece
        try:
            if self._carried:
                carried, self._carried = self._carried, ""
                return self._read(carried + piece)[len(carried) :]
            if self._held:
                piece, self._held, self._state = self._held + piece, "", _COMMA
            return self._read(piece)
        except ValueError:
            raise self._misfit("it has half of a surrogate pair") from None

    def _read(self, text: str) -> str:
        at, end, state, comma = 0, len(text), self._state, -1
        trailing: list[int] = []
        while at < end:
            if state == _STRING:
                at, state = self._read_string(text, at, at)
                continue
            if state == _ATOM:
                at, state = self._read_atom(text, at)
                continue
            if state == _END:
                break
            character = text[at]
            at += 1
            if character in " \n\t\r":
                self._blanks += 1
                if self._blanks > MAX_BLANKS:
                    raise self._misfit(f"it has over {MAX_BLANKS:,} blanks in a row", 1)
                continue
            self._blanks = 0
            if state == _COLON and character == ":":
                state = _VALUE
            elif state == _KEY and character == '"':
                self._is_key, self._room, comma = True, UNLIMITED, -1
                at, state = self._read_string(text, at - 1, at)
            elif state == _COMMA and character == ",":
                state, comma = _KEY if self._open[-1].closer == "}" else _ITEM, at - 1
            elif character in "]}" and state in (_COMMA, _KEY, _ITEM) and character == self._open[-1].closer:
                if comma >= 0:
                    trailing.append(comma)
                state, comma = self._close(), -1
            elif state <= _ITEM and character in KIND_BY_START:
                state, comma = self._begin_value(character, state), -1
                if state == _STRING:
                    at, state = self._read_string(text, at - 1, at)
                elif state == _ATOM:
                    at -= 1
            else:
                raise self._misfit(f"it is not JSON: {character!r} stands in place of {_EXPECTED[state]}", 1)
        self._state = state
        if state == _END:
            text, self.rest = text[:at], text[at:]
        elif comma >= 0 and (state == _ITEM or self._open[-1].shape.required <= self._open[-1].keys):
            text, self._held = text[:comma], text[comma:]
        return self._without(text, trailing) if trailing else text

    def _without(self, text: str, commas: list[int]) -> str:
        self.dropped_comma = True
        edges = zip((-1, *commas), (*commas, len(text)), strict=True)
        return "".join(text[start + 1 : end] for start, end in edges)

    def _begin_value(self, start: str, state: int) -> int:
        shape = self._shape
        if state == _ITEM:
            array = self._open[-1]
            assert isinstance(array.step, int)
            array.step += 1
            if array.step >= array.shape.most_items:
                raise self._misfit(f"it has more than {array.shape.most_items} items", 1)
            shape = self._shape = array.shape.item(array.step)
        if start not in shape.starts:
            wanted = " or ".join(sorted(shape.kinds))
            found = KIND_BY_START[start]
            raise self._misfit(f"its type is {found}, not {wanted}" if wanted else "no value is allowed")
        if start == '"':
            self._is_key, self._room = False, shape.longest
            return _STRING
        if start not in "[{":
            return _ATOM
        if len(self._open) >= MAX_DEPTH:
            raise MisfitError("", f"it is nested over {MAX_DEPTH} deep")
        self._open.append(_Container(shape, "}" if start == "{" else "]"))
        return _KEY if start == "{" else _ITEM

    def _close(self) -> int:
        if (lack := self._open[-1].lack()) is not None:
            raise self._misfit(lack, 1)
        self._open.pop()
        return _COMMA if self._open else _END

    def _read_string(self, text: str, start: int, at: int) -> tuple[int, int]:
        stop = string_characters(text, at).end()  # type: ignore[union-attr]
        if text[stop : stop + 1] != '"':
            if stop < len(text) and not begins_escape(text, stop):
                raise self._misfit(f"it is not JSON: a string holds {text[stop : stop + 2]!r}", self._is_key)
            self._parts.append(text[start:stop])
            self._carried = text[stop:]
            self._room -= stop - start
            if self._room < 0:
                self._measure_string()
            return len(text), _STRING
        written = text[start : stop + 1]
        if self._parts:
            written = "".join(self._parts) + written
            self._parts.clear()
        return stop + 1, self._end_key(written) if self._is_key else self._end_scalar(written)

    def _measure_string(self) -> None:
        """Escapes make a string shorter than it is written."""
        self._room = self._shape.longest - len(json.loads("".join(self._parts) + '"'))
        if self._room < 0:
            raise self._misfit(self._shape.objection_to_length())

    def _read_atom(self, text: str, at: int) -> tuple[int, int]:
        stop = atom_characters(text, at).end()  # type: ignore[union-attr]
        written = self._parts.pop() + text[at:stop] if self._parts else text[at:stop]
        if len(written) > MAX_DIGITS:
            raise self._misfit(f"it has over {MAX_DIGITS:,} digits")
        if stop < len(text) and is_atom(written):
            return stop, self._end_scalar(written)
        if stop < len(text) or not begins_atom(written):
            raise self._misfit(f"it is not JSON: {written!r} is no value")
        self._parts.append(written)
        return stop, _ATOM

    def _end_key(self, written: str) -> int:
        inner = self._open[-1]
        inner.step = name = json.loads(written) if "\\" in written else written[1:-1]
        inner.keys.add(name)
        self._shape = inner.shape.members.get(written) or self._new_member(inner.shape, name, written)
        if not self._shape.kinds:
            raise self._misfit(f"the property {written} is not allowed", 1)
        if len(inner.keys) > inner.shape.most_members:
            raise self._misfit(f"it has more than {inner.shape.most_members} properties", 1)
        return _COLON

    def _new_member(self, owner: Shape, name: str, written: str) -> Shape:
        self._checks_left -= 1
        return owner.member(name, written) if self._checks_left >= 0 else self._shapes.anything

    def _end_scalar(self, written: str) -> int:
        if self._shape.checks_scalars and self._checks_left > 0:
            self._checks_left -= 1
            if (objection := self._shape.objection_to(written)) is not None:
                raise self._misfit(objection)
        return _COMMA if self._open else _END

    def _misfit(self, message: str, levels_up: int = 0) -> MisfitError:
        containers = self._open[: max(len(self._open) - levels_up, 0)]
        pointer = pointer_to(each.step for each in containers if each.step != -1)
        return MisfitError(
            pointer.encode(errors="replace").decode(), message.encode(errors="replace").decode()
        )
