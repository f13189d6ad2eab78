"""The strategies that fill each chunk in turn, and the overlap between chunks."""

import re
from collections.abc import Iterable, Iterator

from warmgate.documents.chunking.ruler import Ruler
from warmgate.documents.chunking.seams import (
    Piece,
    Strength,
    ladder_for,
    seams_to_fit,
    sentence_seams,
)

_GAP = re.compile(r"\s+")
_TO_LAST_GAP = re.compile(r".*\s", re.DOTALL)


def packed_cuts(ruler: Ruler, pieces: Iterable[Piece], limit: int) -> Iterator[int]:
    """As many whole pieces as fit. One that is too long alone is cut at the best seams that it has."""
    start = last = 0
    for piece in pieces:
        inner = seams_to_fit(ruler, piece.start, piece.end, limit, ladder_for(piece.kind))
        for offset in (*(seam.offset for seam in inner), piece.end):
            if ruler.width(start, offset) > limit:
                yield (start := last)
            last = offset
    yield last


def window_cuts(ruler: Ruler, limit: int) -> Iterator[int]:
    """Equal steps, each moved back to a space if one is near."""
    start = 0
    while (end := ruler.after(start, limit)) < len(ruler.text):
        gap = _TO_LAST_GAP.match(ruler.text, end - (end - start) // 4, end)
        yield (start := gap.end() if gap else end)
    yield end


def overlapped_start(ruler: Ruler, previous: int, start: int, overlap: int, unit: Strength) -> int:
    """Moves a start back into the previous chunk, by whole sentences or by words."""
    earliest = max(ruler.before(start, overlap), previous + 1)
    if unit is Strength.SENTENCE:
        offsets = (seam.offset for seam in sentence_seams(ruler.text, previous, start))
        if found := next((offset for offset in offsets if offset >= earliest), None):
            return found
    gap = _GAP.search(ruler.text, earliest - 1, (earliest + start) // 2)
    return gap.end() if gap else earliest
