"""Cuts where the meaning of the sentences changes most."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.chunking.ruler import Ruler
from warmgate.documents.chunking.seams import Piece, ladder_for, seams_to_fit, sentences_of
from warmgate.documents.structure import Document

Vectors = Sequence[bytes] | Sequence[Sequence[float]] | NDArray[np.float32]

_SHORTEST = 0.4  # of the size


def units_of(document: Document) -> list[str]:
    """The texts that `chunk_by_similarity` needs vectors for."""
    return [document.text[start:end].strip() for start, end, _ in _units(document)]


def _units(document: Document) -> list[Piece]:
    return [piece for piece in sentences_of(document) if document.text[piece.start : piece.end].strip()]


def similarity_cuts(document: Document, ruler: Ruler, limit: int, vectors: Vectors) -> Iterator[int]:
    units = _units(document)
    if not units:
        return
    likeness: dict[int, float] = {}  # of the two sides of each seam, in order
    start, length = 0, len(document.text)
    ends = [*(unit.start for unit in units[1:]), length]
    for unit, end, cosine in zip(units, ends, _cosines_with_next(vectors, len(units)), strict=True):
        for seam in seams_to_fit(ruler, start, end, limit, ladder_for(unit.kind)):
            likeness[seam.offset] = 2.0  # above any cosine
        likeness[end], start = cosine, end
    offsets, start = list(likeness), 0
    while ruler.width(start, length) > limit:
        high = bisect_right(offsets, ruler.after(start, limit))
        low = min(bisect_left(offsets, ruler.after(start, int(limit * _SHORTEST))), high - 1)
        yield (start := min(reversed(offsets[low:high]), key=likeness.__getitem__))
    yield length


def _cosines_with_next(vectors: Vectors, count: int) -> list[float]:
    rows = np.array(
        [np.frombuffer(row, np.int8) if isinstance(row, bytes) else row for row in vectors], np.float32
    )
    if rows.ndim != 2 or len(rows) != count:
        raise ValueError(f"The document has {count} units, and each needs one vector.")
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return [*np.einsum("ij,ij->i", rows[:-1], rows[1:]).tolist(), 0.0]
