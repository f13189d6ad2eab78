"""Unwraps and checks a text as it comes. What is in doubt is kept back, to be unwrapped whole."""

import re
from collections.abc import Callable

from warmgate.structured.schemas import MAX_BLANKS, MisfitError, Schema
from warmgate.structured.unwrapping.wrapping import (
    BLANKS,
    THINK_CLOSES,
    THINK_OPENS,
    announces,
    data_in,
    may_follow,
    may_precede,
    names_of,
)

# Longer prose is kept back until the end.
_LONGEST_LEAD = 2000
MAX_TAIL = 100_000
_opener = re.compile(r"[\[{]").search
_begins_data = re.compile(r'\{\s*+"|\[\s*+["{\[]').match


class Unwrapper:
    __slots__ = (
        "_blanks",
        "_checker",
        "_keeps_prose",
        "_kept",
        "_roots",
        "_step",
        "_tail",
        "_tail_room",
        "_wrapping",
    )

    def __init__(self, schema: Schema, may_be_no_answer: bool = False) -> None:
        self._keeps_prose = may_be_no_answer
        self._roots = schema.roots
        self._checker = schema.checker()
        self._step: Callable[[Unwrapper, str], str] | None = Unwrapper._lead  # None within the JSON
        self._kept = ""
        self._blanks = 0
        self._tail: list[str] = []
        self._tail_room = MAX_TAIL
        self._wrapping: list[str] = []

    @property
    def is_complete(self) -> bool:
        return self._checker.rest is not None

    @property
    def mended(self) -> list[str]:
        return [*self._wrapping, "trailing-comma"] if self._checker.dropped_comma else self._wrapping

    def feed(self, piece: str) -> str:
        """What to pass on: the very same string, if nothing changes. Raises MisfitError."""
        if self._step is not None:
            filled = len(piece.rstrip(BLANKS))
            self._blanks = len(piece) - filled + (0 if filled else self._blanks)
            if self._blanks > MAX_BLANKS:
                raise MisfitError("", f"it has over {MAX_BLANKS:,} blanks in a row")
            return self._step(self, piece)
        json = self._checker.feed(piece)
        if self._checker.rest is not None:
            self._step, self._blanks = Unwrapper._trail, 0
            self._trail(self._checker.rest)
        return json

    def finish(self) -> str:
        """The last of it. Raises MisfitError."""
        tail = "".join(self._tail)
        if not tail.strip(" \t\r\n"):
            return "" if self._wrapping else tail
        names = names_of(tail)
        is_scalar = self._kept == '"'
        if not may_follow(tail) or any(data_in(tail, self._roots)) or (is_scalar and "prose" in names):
            raise MisfitError("", "more follows the JSON value")
        self._wrapping += names
        return ""

    def _lead(self, piece: str) -> str:
        self._kept = text = self._kept + piece
        bare = text.lstrip(BLANKS)
        if THINK_OPENS.startswith(bare):
            return ""
        if bare.startswith(THINK_OPENS) or (THINK_CLOSES in bare and bare[0] not in '{["`'):
            self._kept, self._step = "", Unwrapper._think
            return self._think(bare)
        if bare[0] == "{" or {"[": "array", '"': "string"}.get(bare[0]) in self._roots:
            return self._begin(bare if self._wrapping or "\ufeff" in text[: -len(bare)] else text)
        if opener := _opener(text):
            before, rest = text[: opener.start()], text[opener.start() :]
            names = names_of(before)
            if "prose" not in names or (not self._keeps_prose and announces(before) and may_precede(before)):
                if _begins_data(rest) or names == ["fence"]:
                    self._wrapping += names
                    return self._begin(rest)
                if not rest[1:].strip(BLANKS):
                    return ""
        if opener or len(text) > _LONGEST_LEAD:
            self._step = Unwrapper._wait
        return ""

    def _think(self, piece: str) -> str:
        thought, mark, answer = (self._kept + piece).partition(THINK_CLOSES)
        if not mark:
            self._kept = thought[-len(THINK_CLOSES) :]
            return ""
        # A second thought is not unwrapped here, so that each piece is read once.
        self._kept, self._step = "", Unwrapper._wait if self._wrapping else Unwrapper._lead
        self._wrapping.append("think")
        return self._step(self, answer)

    def _begin(self, json: str) -> str:
        self._kept, self._step = json.lstrip(BLANKS)[0], None
        return self.feed(json)

    def _wait(self, piece: str) -> str:
        return ""

    def _trail(self, piece: str) -> str:
        if self._tail or piece.strip(BLANKS)[:1] not in ("{", "}", "]"):
            self._tail_room -= len(piece)
        else:
            raise MisfitError("", "more follows the JSON value")
        if self._tail_room < 0:
            raise MisfitError("", f"over {MAX_TAIL:,} characters follow the JSON value")
        if piece:
            self._tail.append(piece)
        return ""
