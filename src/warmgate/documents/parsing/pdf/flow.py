"""Joins the paragraphs and tables that a column's or a page's end has cut."""

from collections.abc import Iterable

from warmgate.documents.parsing.pdf.paragraphs import same_size
from warmgate.documents.parsing.pdf.pieces import Passage

_MOST_BETWEEN = 40
_CAPTIONS = ("Table", "Fig", "表", "图")


def flowed(columns: Iterable[list[Passage]]) -> list[Passage]:
    passages: list[Passage] = []
    for column in columns:
        if column and passages and _join_table(passages[-1], column[0]):
            passages += column[1:]
            continue
        start = len(passages)
        for index, passage in enumerate(column):
            if _join_prose(passages, passage, start):
                passages += column[index + 1 :]
                break
            passages.append(passage)
    return passages


def _join_table(table: Passage, rest: Passage) -> bool:
    if not (table.kind == rest.kind == "table" and rest.page == _last_page(table) + 1):
        return False
    if rest.lines[0] == table.lines[0] and table.has_header and len(rest.lines) > 1:
        del rest.lines[0]
    elif rest.has_header or rest.columns != table.columns:
        return False
    _extend(table, rest)
    return True


def _join_prose(passages: list[Passage], rest: Passage, column_start: int) -> bool:
    """Footnotes and captions between the halves go before or after the whole, and stay on their own page."""
    index = _first_half(passages, rest, column_start)
    if index is None:
        return False
    half, *between = passages[index:]
    before = [each for each in between if each.page < rest.page]
    if any(each.page != half.page or each.page_turns for each in before):
        return False
    if any(not each.is_sideways and _is_body(each, rest, least_lines=1) for each in before):
        return False
    _extend(half, rest)
    passages[index:] = [*before, half, *between[len(before) :]]
    return True


def _first_half(passages: list[Passage], rest: Passage, column_start: int) -> int | None:
    if not rest.may_follow or rest.is_sideways or rest.style.bold:
        return None
    is_midsentence = rest.lines[0][0].islower()
    if len(passages) - column_start > (_MOST_BETWEEN if is_midsentence else 0):
        return None
    if any(_is_body(each, rest) for each in passages[column_start:]):
        return None
    for index in reversed(range(max(column_start - _MOST_BETWEEN, 0), column_start)):
        half = passages[index]
        if half.is_sideways or half.style.size < 0.93 * rest.style.size:
            continue
        if half.may_go_on and same_size(half.style.size, rest.style.size) and not half.style.bold:
            return index if rest.page - _last_page(half) <= 1 else None
        if not is_midsentence or _is_body(half, rest):
            break
    return None


def _is_body(passage: Passage, rest: Passage, least_lines: int = 2) -> bool:
    if passage.kind != "paragraph" or passage.lines[0].startswith(_CAPTIONS):
        return False
    return len(passage.lines) >= least_lines and same_size(passage.style.size, rest.style.size)


def _last_page(passage: Passage) -> int:
    return passage.page + len(passage.page_turns)


def _extend(passage: Passage, rest: Passage) -> None:
    if rest.page > _last_page(passage):
        passage.page_turns.append(len(passage.lines))
    passage.lines += rest.lines
    passage.may_go_on = rest.may_go_on
