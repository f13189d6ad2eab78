"""The default cuts. Each depends only on the text near it, so an edit moves no distant cut.

Every seam has a rank: its strength, then a hash of the text up to the next. A seam that outranks all others
within a set distance is a cut. A stretch that is still too long is divided evenly.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from zlib import crc32

from warmgate.documents.chunking.outline import Outline
from warmgate.documents.chunking.ruler import Ruler
from warmgate.documents.chunking.seams import Piece, Seam, Strength, inner_seams, ladder_for, pieces_of
from warmgate.documents.structure import Document

# Shares of the size.
_SHORTEST = 0.3
_SHARE_AT_DEPTH = (1.0, 1.0, 1.0, 0.9, 0.8)
_KEPT_TOGETHER = 2  # a table, code or a formula
_WHOLE_PARAGRAPH = 0.7  # the rest is room for short neighbours
_WORTH_OF_STRENGTH = 0.2

_FEWEST_HASHED = 48  # characters, since short sentences repeat


def structural_cuts(document: Document, outline: Outline, ruler: Ruler, limit: int) -> Iterator[int]:
    """The end of each chunk."""
    sections = groupby(pieces_of(document), lambda piece: bisect_right(outline.starts, piece.start) - 1)
    for section, group in sections:
        depth = min(len(outline.paths[section]), len(_SHARE_AT_DEPTH) - 1)
        yield from _section_cuts(ruler, list(group), int(limit * _SHARE_AT_DEPTH[depth]))


def _section_cuts(ruler: Ruler, pieces: Sequence[Piece], limit: int) -> Iterator[int]:
    shortest = int(limit * _SHORTEST)
    seams: list[Seam] = []
    for start, end, kind in _with_leads_joined(ruler, pieces, shortest):
        share = _WHOLE_PARAGRAPH if kind in ("paragraph", "heading") else _KEPT_TOGETHER
        if ruler.width(start, end) > limit * share:
            seams += inner_seams(ruler, start, end, limit, ladder_for(kind))
        seams.append(Seam(end, Strength.BLOCK))
    first, last = pieces[0].start, pieces[-1].end
    for start, end in pairwise((first, *_peaks(ruler, seams, first, last, shortest), last)):
        yield from _even_cuts(ruler, seams, start, end, limit)


def _with_leads_joined(ruler: Ruler, pieces: Sequence[Piece], shortest: int) -> Iterator[Piece]:
    """A heading, or a short line that ends in a colon, stays with what it introduces."""
    start = pieces[0].start
    for piece in pieces:
        is_short = ruler.width(start, piece.end) < shortest
        leads = is_short and (
            piece.kind == "heading" or ruler.text[piece.start : piece.end].rstrip().endswith((":", "："))
        )
        if not leads or piece is pieces[-1]:
            yield Piece(start, piece.end, piece.kind)
            start = piece.end


def _peaks(ruler: Ruler, seams: Sequence[Seam], first: int, last: int, reach: int) -> list[int]:
    text = ruler.text
    offsets = [seam.offset for seam in seams]
    ranks = [
        (strength, crc32(text[offset : max(end, offset + _FEWEST_HASHED)].encode(errors="replace")))
        for (offset, strength), end in zip(seams, (*offsets[1:], last), strict=True)
    ]
    beaten = set()
    unbeaten: list[int] = []  # by any seam to their right, so their ranks fall
    for index, rank in enumerate(ranks):
        while unbeaten and ranks[unbeaten[-1]] < rank:
            lower = unbeaten.pop()
            if ruler.width(offsets[lower], offsets[index]) < reach:
                beaten.add(lower)
        if unbeaten and ruler.width(offsets[unbeaten[-1]], offsets[index]) < reach:
            beaten.add(index)
        unbeaten.append(index)
    return [
        offset
        for index, offset in enumerate(offsets)
        if index not in beaten and ruler.width(first, offset) >= reach <= ruler.width(offset, last)
    ]


def _even_cuts(ruler: Ruler, seams: Sequence[Seam], start: int, end: int, limit: int) -> Iterator[int]:
    while (width := ruler.width(start, end)) > limit:
        even = width / -(-width // limit)
        low = bisect_left(seams, (start + 1,))
        high = bisect_left(seams, (ruler.after(start, limit) + 1,))
        _, start = min(
            (abs(ruler.width(start, offset) - even) - strength * _WORTH_OF_STRENGTH * limit, offset)
            for offset, strength in seams[low : max(high, low + 1)]
        )
        if start < end:
            yield start
    yield end
