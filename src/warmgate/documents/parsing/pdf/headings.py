"""Which paragraphs are headings: those that the bookmarks name, and those whose type stands out."""

import re
from collections import defaultdict
from typing import NamedTuple

from warmgate.documents.parsing.pdf.pieces import Passage

_LONGEST = 160
_DEEPEST = 6
_NUMBER = re.compile(r"(?:[A-Z]|\d{1,2})((?:\.\d{1,2}){0,4})\.? ")
_LABEL = re.compile(r"(chapter|section|part|appendix|第)?([\d一二三四五六七八九十]+|[a-z]\d*|[ivx]+)[章节]?")
_CHINESE_RANKS = (
    re.compile(r"第[一二三四五六七八九十百\d]{1,4}(章|部分|篇)"),
    re.compile(r"第[一二三四五六七八九十百\d]{1,4}节"),
    re.compile(r"[一二三四五六七八九十]{1,3}、"),
    re.compile(r"[（(][一二三四五六七八九十]{1,3}[）)]"),
)
_NO_HEADING = re.compile(r"[.,;:。，；：]\Z|\A(table|figure|fig\.|表|图) ?\d|(\. ?){4}|\A•", re.IGNORECASE)
_WORDS = re.compile(r"[^\W\d_]{3}|[\u4e00-\u9fff] ?[\u4e00-\u9fff]")
_SIGNS = re.compile(r"[\W_]+")


class Bookmark(NamedTuple):
    title: str
    level: int
    page: int


def mark_headings(passages: list[Passage], bookmarks: list[Bookmark], body_size: float) -> None:
    short = [
        (passage, text)
        for passage in passages
        if passage.kind == "paragraph"
        and len(passage.lines) <= 3
        and len(text := " ".join(passage.lines)) <= _LONGEST
    ]
    _mark_bookmarked(short, bookmarks)
    found = [(passage, _rank(passage, text, body_size)) for passage, text in short]
    ranks = sorted({rank for _, rank in found if rank})
    levels = {rank: level for level, rank in enumerate(ranks)}
    open_ranks: list[int] = []
    bookmarked = 0
    for passage, rank in found:
        if passage.level:
            bookmarked, open_ranks = passage.level, []
        elif rank:
            open_ranks = [above for above in open_ranks if above < levels[rank]] + [levels[rank]]
            passage.kind, passage.level = "heading", min(bookmarked + len(open_ranks), _DEEPEST)


def _mark_bookmarked(short: list[tuple[Passage, str]], bookmarks: list[Bookmark]) -> None:
    levels: dict[int, dict[str, int]] = defaultdict(dict)
    for title, level, page in bookmarks:
        levels[page][_letters(title)] = min(level, _DEEPEST)
    for passage, text in short:
        if titles := levels.get(passage.page):
            letters = _letters(text)
            # A bookmark often lacks the heading's number.
            cuts = [0, *(cut for cut in range(1, 12) if _LABEL.fullmatch(letters, 0, cut))]
            if named := next((letters[cut:] for cut in cuts if letters[cut:] in titles), None):
                passage.kind, passage.level = "heading", titles.pop(named)


def _rank(passage: Passage, text: str, body_size: float) -> tuple[int, int] | None:
    """Lower for a higher heading."""
    if _NO_HEADING.search(text) or not _WORDS.search(text) or text[0].islower():
        return None
    size = passage.style.size
    chinese = next((rank for rank, pattern in enumerate(_CHINESE_RANKS) if pattern.match(text)), None)
    is_marked = passage.style.bold or (chinese is not None and len(text) < 30)
    if size < (0.95 if is_marked else 1.15) * body_size:
        return None
    if number := _NUMBER.match(text):
        return -round(size), number[1].count(".")
    return -round(size), len(_CHINESE_RANKS) if chinese is None else chinese


def _letters(text: str) -> str:
    return _SIGNS.sub("", text).lower()
