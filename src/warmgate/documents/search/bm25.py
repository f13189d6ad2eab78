"""BM25 over the chunks of many files, wherever their postings are kept."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.search.hits import Hit, Layout, Rows, Scores
from warmgate.documents.search.scoring import Matches, Scorer

# The rarest terms are read first, and the common ones, which say least, only while these last.
_MOST_TERMS = 96
_MOST_POSTINGS = 200_000
_STEEPNESS = 2  # so a chunk that has every term once scores about 0.86, and half of them 0.63


class Bm25:
    def __init__(self, counts: Sequence[int] | Rows, lengths: Scores, continues: Scores) -> None:
        """`counts` has the number of each file's chunks, and the others an item for each chunk."""
        self.layout, self._scorer = Layout(counts), Scorer(lengths, continues)

    def hits(
        self,
        weights: NDArray[np.float64],
        frequencies: Rows,
        matches: Matches,
        count: int,
        allowed: Collection[int] | None,
    ) -> list[Hit]:
        """`matches` are those of the affordable terms, numbered in that order."""
        # A term that no chunk has counts against them all, as if it were the rarest.
        weights = weights * np.log((self.layout.rows + 1) / (np.maximum(frequencies, 1) + 0.5))
        read = affordable(frequencies)
        mask = None if allowed is None else self.layout.mask(allowed)
        rows, scores = self._scorer.best(matches, weights[read].astype(np.float32), count, mask)
        whole = float(weights[read].sum() + weights[frequencies == 0].sum())
        return self.layout.hits(rows, -np.expm1(-_STEEPNESS * scores / whole))


def affordable(frequencies: Rows) -> Rows:
    """The terms whose postings are to be read."""
    order = np.argsort(frequencies, kind="stable")
    order = order[frequencies[order] > 0][:_MOST_TERMS]
    return order[: max(int(np.cumsum(frequencies[order]).searchsorted(_MOST_POSTINGS, "right")), 1)]
