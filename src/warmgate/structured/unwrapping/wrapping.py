"""What may stand before and after an answer."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from warmgate.structured.schemas.syntax import STRING

BLANKS = " \t\r\n\ufeff"
THINK_OPENS, THINK_CLOSES = "<think>", "</think>"
FENCE = re.compile(r"(?:`{3,}+|~{3,}+)(?:[ \t]*+(?i:json[c5]?|javascript|js)\b|[a-zA-Z]++(?=\r?\n))?")
_opener = re.compile(r"[\[{]").search
_token = re.compile(rf'{STRING}|["\[\]{{}}]', re.DOTALL).search
_looks_like_data = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+["'{\[]""").match
_looks_like_list = re.compile(r"\[\s*+(?:[-\d\]]|true|false|null)").match
# The rest of a value that was closed too soon, or the start of one that was never opened.
_goes_on = re.compile(
    r"""\s*+(?:[\]}:"]|,\s*+(?:["'\[{\d-]|\w++\s*+:))|.*?(?:"\s*+:|[\]}]\s*+\Z)""", re.DOTALL
).match
_leads_in = re.compile(r""""\s*+:\s*+[\[{"\d-]|\A\s*+"[^"]*+"\s*+:\s*+\Z""").search


class Span(NamedTuple):
    start: int
    end: int | None  # None if it never closes


def data_in(text: str, roots: Collection[str]) -> Iterator[Span]:
    """The outermost brackets that hold data, unlike a `{placeholder}` or a footnote's `[1]`."""
    at = 0
    while opener := _opener(text, at):
        start = opener.start()
        end = _end_of(text, start)
        is_data = _looks_like_data(text, start) or ("array" in roots and _looks_like_list(text, start))
        if is_data or end is None or _opener(text, start + 1, end):
            yield Span(start, end)
        if end is None:
            return
        at = end


def _end_of(text: str, at: int) -> int | None:
    depth = 0
    while (token := _token(text, at)) and token[0] != '"':
        at = token.end()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return at
    return None


def may_precede(text: str) -> bool:
    return not _leads_in(text)


def may_follow(text: str) -> bool:
    text = re.sub(r"\[[^\[\]{}]*+\]|\{[^\[\]{}]*+\}", "()", text)
    return not _goes_on(text)


def names_of(*wrappings: str) -> list[str]:
    names = ["fence"] if any(FENCE.search(each) for each in wrappings) else []
    return [*names, "prose"] if any(FENCE.sub("", each).strip(BLANKS) for each in wrappings) else names
