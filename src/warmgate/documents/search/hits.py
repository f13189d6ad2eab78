"""The best of an array of scores, which has one for each chunk of each file in turn."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Rows = NDArray[np.int64]


class Hit(NamedTuple):
    file: int  # its position in the corpus
    chunk: int
    score: float  # from 0 to 1


class Layout:
    """Where each file's chunks lie among all the rows."""

    def __init__(self, counts: Sequence[int] | Rows) -> None:
        self.counts: Rows = np.asarray(counts, np.int64)
        self.starts: Rows = np.cumsum(self.counts) - self.counts
        self.rows = int(self.counts.sum())

    def mask(self, files: Collection[int]) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.counts), np.bool_)
        chosen[np.fromiter(files, np.int64, len(files))] = True
        return np.repeat(chosen, self.counts)

    def hits(self, rows: Rows, scores: Scores) -> list[Hit]:
        files = self.starts.searchsorted(rows, "right") - 1
        return list(map(Hit, files.tolist(), (rows - self.starts[files]).tolist(), scores.tolist()))


def best_rows(scores: Scores, count: int) -> Rows:
    """Those above zero, best first. Of equals, the earlier row wins."""
    if count <= 0:
        return np.empty(0, np.int64)
    # The best of a sample are a floor for the best of all, and leave few to sort.
    sample = np.sort(scores[:: max(len(scores) // (64 * count), 1)])
    floor = max(sample[-count], 0) if len(sample) >= count else 0
    rows = np.flatnonzero(scores > floor)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    if floor and len(rows) < count:
        rows = np.concatenate((rows, np.flatnonzero(scores == floor)[: count - len(rows)]))
    return rows
