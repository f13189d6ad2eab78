"""BM25 in which a chunk is read with its neighbours, since a subject is often named only once.

A chunk borrows a little of the terms, and then of the scores, of the chunks near it in its section. That
costs too much for all chunks, so a rough pass picks the candidates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.search.hits import Rows, Scores, best_rows

_K1, _B = 1.0, 0.75
_BORROWED_TERMS = (0.1, 0.05, 0.025)  # by distance
_BORROWED_SCORE = (0.2,)
_CANDIDATES = 200


class Matches(NamedTuple):
    """An item for each occurrence of a query's term in a chunk."""

    rows: Rows
    terms: NDArray[np.uint8]
    counts: NDArray[np.uint8]


class Scorer:
    def __init__(self, lengths: Scores, continues: Scores) -> None:
        """`continues` is 1 for a chunk in the same section as the one before, and else 0."""
        mean = max(float(lengths.sum()) / max(len(lengths), 1), 1)
        self._shortness = np.reciprocal(_K1 * (1 - _B + _B * lengths / mean), dtype=np.float32)
        self._continues = continues

    def best(
        self, matches: Matches, weights: Scores, count: int, allowed: NDArray[np.bool_] | None
    ) -> tuple[Rows, Scores]:
        """A term alone gives a chunk of average length its weight."""
        densities = matches.counts * self._shortness.take(matches.rows)
        own = np.zeros(len(self._shortness), np.float32)
        np.add.at(own, matches.rows, densities / (densities + 1) * weights.take(matches.terms))
        rough = _with_neighbours(own, self._continues, _BORROWED_SCORE)
        rough *= own > 0 if allowed is None else (own > 0) & allowed
        candidates = np.sort(best_rows(rough, max(count, _CANDIDATES)))

        reach = len(_BORROWED_TERMS) + len(_BORROWED_SCORE)
        is_near = np.zeros(len(own), np.bool_)
        is_near[(candidates[:, None] + np.arange(-reach, reach + 1)).clip(0, len(own) - 1)] = True
        near, found = np.flatnonzero(is_near), np.flatnonzero(is_near.take(matches.rows))
        table = np.zeros((len(weights), len(near)), np.float32)
        table[matches.terms[found], near.searchsorted(matches.rows[found])] = densities[found]
        table = _with_neighbours(table, self._continues[near], _BORROWED_TERMS)
        sums = (table / (table + 1) * weights[:, None]).sum(axis=0)
        scores = _with_neighbours(sums, self._continues[near], _BORROWED_SCORE)[near.searchsorted(candidates)]
        order = np.argsort(-scores, kind="stable")[: max(count, 0)]
        return candidates[order], scores[order] * (_K1 + 1)


def _with_neighbours(values: Scores, continues: Scores, shares: Sequence[float]) -> Scores:
    """The last axis runs over chunks."""
    mixed = values.copy()
    joined = continues
    for distance, share in enumerate(shares, 1):
        joined = joined[1:] * continues[1 : len(joined)]
        mixed[..., distance:] += values[..., :-distance] * (share * joined)
        mixed[..., :-distance] += values[..., distance:] * (share * joined)
    return mixed
