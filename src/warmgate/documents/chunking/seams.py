"""The places where a text may be cut, from the best kind to the worst."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from warmgate.core.sentences import SentenceEnds
from warmgate.documents.chunking.ruler import Ruler
from warmgate.documents.structure import BlockKind, Document


class Strength(IntEnum):
    ANYWHERE = 0
    WORD = 1
    CLAUSE = 2
    LINE = 3
    SENTENCE = 4
    SENTENCE_AND_LINE = 5
    BLOCK = 6


class Seam(NamedTuple):
    offset: int
    strength: Strength


class Piece(NamedTuple):
    """A block, with whatever lies between it and the next."""

    start: int
    end: int
    kind: BlockKind


_PATTERNS = (
    (Strength.LINE, re.compile(r"\n\s*")),
    (Strength.CLAUSE, re.compile(r"[,;:]\s+|[，；：、]")),
    (Strength.WORD, re.compile(r"\s+")),
)
_PROSE = (Strength.SENTENCE, Strength.LINE, Strength.CLAUSE, Strength.WORD, Strength.ANYWHERE)
_CONTENT = re.compile(r"\S")


def ladder_for(kind: BlockKind) -> Sequence[Strength]:
    return _PROSE if kind in ("paragraph", "heading") else _PROSE[1:]


def pieces_of(document: Document) -> list[Piece]:
    """They cover the text, even where the blocks do not."""
    blocks, length = document.blocks, len(document.text)
    if not blocks:
        return [Piece(0, length, "paragraph")]
    edges = pairwise((0, *(block.start for block in blocks[1:]), length))
    return [Piece(start, end, block.kind) for (start, end), block in zip(edges, blocks, strict=True)]


def sentence_seams(text: str, start: int, end: int) -> list[Seam]:
    return [
        Seam(
            offset, Strength.SENTENCE_AND_LINE if "\n" in text[offset - 1 : offset + 1] else Strength.SENTENCE
        )
        for within in SentenceEnds(wrapped=True).feed(text[start:end])
        if _CONTENT.search(text, offset := start + within, end)
    ]


def sentences_of(document: Document) -> Iterator[Piece]:
    """A line of a table, of code or of a formula counts as one."""
    text = document.text
    for start, end, kind in pieces_of(document):
        seams = _seams(text, start, end, ladder_for(kind)[0])
        for first, last in pairwise((start, *(seam.offset for seam in seams), end)):
            yield Piece(first, last, kind)


def seams_to_fit(
    ruler: Ruler, start: int, end: int, limit: int, ladder: Sequence[Strength]
) -> Iterator[Seam]:
    """Seams inside a slice, with no more than `limit` between two. A worse kind is used only where needed."""
    if ruler.width(start, end) > limit:
        yield from inner_seams(ruler, start, end, limit, ladder)


def inner_seams(ruler: Ruler, start: int, end: int, limit: int, ladder: Sequence[Strength]) -> Iterator[Seam]:
    """As `seams_to_fit`, but those of the best kind come even if the slice fits."""
    if ladder[0] is Strength.ANYWHERE:
        while (start := ruler.after(start, limit)) < end:
            yield Seam(start, Strength.ANYWHERE)
        return
    for seam in _seams(ruler.text, start, end, ladder[0]):
        yield from seams_to_fit(ruler, start, seam.offset, limit, ladder[1:])
        yield seam
        start = seam.offset
    yield from seams_to_fit(ruler, start, end, limit, ladder[1:])


def _seams(text: str, start: int, end: int, strength: Strength) -> list[Seam]:
    if strength is Strength.SENTENCE:
        return sentence_seams(text, start, end)
    pattern = next(pattern for kind, pattern in _PATTERNS if kind is strength)
    gaps = pattern.finditer(text, start, end)
    if strength is Strength.LINE:  # a line keeps its indentation
        return [Seam(gap.start() + gap[0].rindex("\n") + 1, strength) for gap in gaps if gap.end() < end]
    return [Seam(gap.end(), strength) for gap in gaps if gap.end() < end]
