"""Joins a ranking by words with a ranking by meaning."""

from collections.abc import Sequence
from statistics import fmean

from warmgate.documents.search.hits import Hit

# Measured by `python -m benchmarks.documents.retrieval FOLDER --embedder`.
DENSE_WEIGHT = 0.2
FUSION_DEPTH = 50  # how many hits to ask of each ranking, at least


def fused(lexical: Sequence[Hit], dense: Sequence[Hit], weight: float = DENSE_WEIGHT) -> list[Hit]:
    """Best first. `dense` should come from a search with `also=lexical`.

    Scores are mixed, not ranks, so vectors decide only where words leave doubt. A lexical hit with no vector
    is taken to be as near as the others, so a file is not held back while its vectors are being made.
    """
    if not dense:
        return list(lexical)
    words = {hit[:2]: hit.score for hit in lexical}
    meanings = {hit[:2]: hit.score for hit in dense}
    usual = fmean([meanings[place] for place in words if place in meanings] or meanings.values())
    hits = [
        Hit(*place, (1 - weight) * words.get(place, 0) + weight * meanings.get(place, usual))
        for place in words | meanings
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.file, hit.chunk))
