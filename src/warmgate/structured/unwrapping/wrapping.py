"""What may stand before and after an answer."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from warmgate.structured.schemas.syntax import STRING

BLANKS = " \t\r\n\ufeff"
MAX_BRACKETED = 1000  # runs in brackets, side by side
THINK_OPENS, THINK_CLOSES = "<think>", "</think>"
FENCE = re.compile(r"(?:`{3,}+|~{3,}+)(?:[ \t]*+(?i:json[c5]?|javascript|js)\b|[a-zA-Z]++(?=\r?\n))?")
_opener = re.compile(r"[\[{]").search
_next_bracket = re.compile(rf'(?:{STRING}|[^"\[\]{{}}]++)*+([\[\]{{}}])').match
_looks_like_data = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+["'{\[]""").match
_looks_like_list = re.compile(r"\[\s*+(?:[-\d\]]|true|false|null)").match
_is_footnote = re.compile(r"\[\d{1,4}\]").fullmatch
_ends_line = re.compile(r"[ \t\r`]*+(?:\n|\Z)").match
_LONGEST_ANNOUNCEMENT = 32
announces = re.compile(r"(?:[:：\n]|```(?i:json)?)[ \t*]*+\Z").search
# The rest of a value that was closed too soon, or the start of one that was never opened.
_goes_on = re.compile(
    r"""\s*+(?:[\]}:"]|,\s*+(?:["'\[{\d-]|\w++\s*+:))|.*?(?:"\s*+:|[\]}]\s*+\Z)""", re.DOTALL
).match
_leads_in = re.compile(r""""\s*+:\s*+[\[{"\d-]|\A\s*+"[^"]*+"\s*+:\s*+\Z""").search


class Span(NamedTuple):
    start: int
    end: int | None  # None if it never closes, or was not read


def data_in(text: str, roots: Collection[str]) -> Iterator[Span]:
    """The outermost brackets that hold data, unlike a `{placeholder}` or a footnote's `[1]`."""
    at, seen = 0, 0
    while opener := _opener(text, at):
        start, seen = opener.start(), seen + 1
        end = _end_of(text, start) if seen <= MAX_BRACKETED else None
        if end is None or _is_data(text, start, end, roots):
            yield Span(start, end)
        if end is None:
            return
        at = end


def _is_data(text: str, start: int, end: int, roots: Collection[str]) -> bool:
    if _looks_like_data(text, start) or _opener(text, start + 1, end):
        return True
    if not _looks_like_list(text, start):
        return False
    if _is_footnote(text, start, end):
        lead = text[max(start - _LONGEST_ANNOUNCEMENT, 0) : start]
        is_set_apart = not lead.strip(BLANKS) or announces(lead)
        return bool(is_set_apart and ("array" in roots or _ends_line(text, end)))
    return "array" in roots or end - start > len("[ ]")


def _end_of(text: str, at: int) -> int | None:
    depth = 0
    while bracket := _next_bracket(text, at):
        at = bracket.end()
        depth += 1 if bracket[1] in "[{" else -1
        if not depth:
            return at
    return None


def may_precede(text: str) -> bool:
    return not _leads_in(text)


def may_follow(text: str) -> bool:
    if THINK_CLOSES in text:  # so the value was only a draft
        return False
    text = re.sub(r"\[[^\[\]{}]*+\]|\{[^\[\]{}]*+\}", "()", text)
    return not _goes_on(text)


def names_of(*wrappings: str) -> list[str]:
    names = ["fence"] if any(FENCE.search(each) for each in wrappings) else []
    return [*names, "prose"] if any(FENCE.sub("", each).strip(BLANKS) for each in wrappings) else names
