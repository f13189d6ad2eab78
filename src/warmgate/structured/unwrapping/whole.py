"""Unwraps a text that is all at hand."""

import re
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from warmgate.structured.schemas.syntax import STRING
from warmgate.structured.unwrapping.wrapping import (
    BLANKS,
    FENCE,
    THINK_CLOSES,
    THINK_OPENS,
    data_in,
    may_follow,
    may_precede,
    names_of,
)

MAX_MENDED_CHARACTERS = 1_000_000
MAX_MENDED_OPENERS = 25_000  # each bracket is a step in Python, and a stream is mended on the event loop
_opening_string = re.compile(rf"[{BLANKS}]*+{STRING}").match
_may_have_trailing_comma = re.compile(r",\s*+[\]}]").search
# A comma that follows no value is not a trailing one.
_between_trailing_commas = re.compile(
    rf'(?:{STRING}|[^"\[{{,:]++|[\[{{,:]\s*+,|[^,]|,(?!\s*+[\]}}]))++'
).findall


class Unwrapped(NamedTuple):
    json: str
    mended: tuple[str, ...]


def unwrap(text: str, roots: Collection[str]) -> Unwrapped | None:
    """None unless the text holds exactly one value."""
    if len(text) > MAX_MENDED_CHARACTERS or text.count("[") + text.count("{") > MAX_MENDED_OPENERS:
        return None
    thought, mark, answer = text.partition(THINK_CLOSES)
    if not text.lstrip(BLANKS).startswith(THINK_OPENS):
        # A chat template may have opened the thought. The mark may as well be a string's own.
        found = _one_value(text, roots)
        if not mark or (found is not None and mark in found.json):
            return found
        if any(span.end is None or span.end > len(thought) for span in data_in(thought, roots)):
            return None
    found = _one_value(answer, roots)
    return None if found is None else Unwrapped(found.json, ("think", *found.mended))


def _one_value(text: str, roots: Collection[str]) -> Unwrapped | None:
    if (scalar := _lone_scalar(text)) is not None:
        return scalar
    spans = list(islice(data_in(text, roots), 2))
    if len(spans) != 1 or spans[0].end is None:
        return None
    if "string" in roots and (quoted := _opening_string(text)) and spans[0].start < quoted.end():
        return None  # the brackets are part of what may itself be the answer
    before, json, after = text[: spans[0].start], text[spans[0].start : spans[0].end], text[spans[0].end :]
    if not (may_precede(before) and may_follow(after)):
        return None
    mended = names_of(before, after)
    if _may_have_trailing_comma(json) and len(tidy := "".join(_between_trailing_commas(json))) < len(json):
        json = tidy
        mended.append("trailing-comma")
    return Unwrapped(json, tuple(mended))


def _lone_scalar(text: str) -> Unwrapped | None:
    """Prose is not taken off a scalar, since nothing marks where the answer begins."""
    inner = text.strip(BLANKS)
    if fence := FENCE.match(inner):
        inner = inner[fence.end() :].rstrip("`~").strip(BLANKS)
    if re.fullmatch(rf"{STRING}|[-+.\w]+", inner, re.ASCII):
        return Unwrapped(inner, ("fence",) if fence else ())
    return None
