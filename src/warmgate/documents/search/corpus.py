"""BM25 over the chunks of many files. It never changes, so any number of threads may search it."""

from collections.abc import Collection, Iterable
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.search.hits import Hit, Layout, Rows, Scores, best_rows
from warmgate.documents.search.query import weighted_terms
from warmgate.documents.search.segment import COUNT_BITS, COUNT_MASK, PLACE_MASK
from warmgate.documents.search.shards import Shard, compacted, shards_of, without

_K1, _B = 1.2, 0.75
# A chunk gains this share of its neighbours' scores, since a subject is often named only once.
_CONTEXT = 0.15
# The rarest terms are read first, and the common ones, which say least, only while these last.
_MOST_TERMS = 96
_MOST_POSTINGS = 200_000


class Corpus:
    def __init__(self, segments: Iterable[bytes]) -> None:
        """A file's position is that of its segment. A damaged or outdated one is a ValueError."""
        self._adopt(list(shards_of(segments)))

    def _adopt(self, shards: list[Shard]) -> None:
        self._shards = shards
        self._first_rows = [0, *accumulate(len(shard.lengths) for shard in shards)][:-1]
        self._layout = Layout(np.concatenate([np.empty(0, np.int64), *(shard.counts for shard in shards)]))
        lengths = np.concatenate([np.empty(0, np.float32), *(shard.lengths for shard in shards)])
        mean = max(float(lengths.sum()) / max(len(lengths), 1), 1)
        self._damping: Scores = _K1 * (1 - _B + _B * lengths / mean)
        continues = np.concatenate([np.empty(0, np.float32), *(shard.continues for shard in shards)])
        self._ties: Scores = _CONTEXT * continues[1:]
        self.files, self.chunks = len(self._layout.counts), len(lengths)
        self.nbytes = sum(shard.nbytes for shard in shards) + 8 * self.chunks + 16 * self.files

    def with_changes(self, removed: Collection[int] = (), added: Iterable[bytes] = ()) -> "Corpus":
        """The files that stay keep their order and close up, and the new ones follow them."""
        is_kept = np.ones(self.files, np.bool_)
        is_kept[list(removed)] = False
        shards, first = [], 0
        for shard in self._shards:
            flags = is_kept[first : (first := first + len(shard.counts))]
            if flags.any():
                shards.append(shard if flags.all() else without(shard, flags))
        changed = Corpus(())
        changed._adopt(compacted((*shards, *shards_of(added))))
        return changed

    def search(self, query: str, count: int, allowed: Collection[int] | None = None) -> list[Hit]:
        """Best first. A score says how much of the query a chunk holds, so it compares among corpora."""
        terms, weights = weighted_terms(query)
        if not len(terms) or not self.chunks:
            return []
        bounds = np.stack((terms, terms | np.uint64(PLACE_MASK)))
        ranges = np.array([shard.postings.searchsorted(bounds[0]) for shard in self._shards])
        ends = np.array([shard.postings.searchsorted(bounds[1], "right") for shard in self._shards])
        frequencies = (ends - ranges).sum(axis=0)
        # A term that no chunk has counts against them all, as if it were the rarest.
        weights *= np.log((self.chunks + 1) / (np.maximum(frequencies, 1) + 0.5))
        read = _affordable(frequencies)
        if not len(read):
            return []
        own = self._sums(ranges[:, read], ends[:, read], weights[read])
        scores = own.copy()
        scores[1:] += own[:-1] * self._ties
        scores[:-1] += own[1:] * self._ties
        scores *= own > 0
        if allowed is not None:
            scores *= self._layout.mask(allowed)
        rows = best_rows(scores, count)
        # The unit is the score of a chunk of average length that has every term once.
        unit = float(weights[read].sum() + weights[frequencies == 0].sum()) / (_K1 + 1)
        return self._layout.hits(rows, -np.expm1(-2 * scores[rows] / unit))

    def _sums(self, starts: Rows, ends: Rows, weights: NDArray[np.float64]) -> Scores:
        """`starts` and `ends` have a row for each shard and a column for each term."""
        sizes = ends - starts
        postings = np.concatenate(
            [
                shard.postings[start:end]
                for shard, firsts, lasts in zip(self._shards, starts.tolist(), ends.tolist(), strict=True)
                for start, end in zip(firsts, lasts, strict=True)
                if start < end
            ]
        ).view(np.int64)
        counts = (postings.astype(np.uint8) & COUNT_MASK).astype(np.float32)
        postings &= PLACE_MASK
        postings >>= COUNT_BITS
        postings += np.repeat(self._first_rows, sizes.sum(axis=1))
        counts /= counts + self._damping.take(postings)
        counts *= np.repeat(np.tile(weights.astype(np.float32), len(sizes)), sizes.ravel())
        sums = np.zeros(self.chunks, np.float32)
        np.add.at(sums, postings, counts)
        return sums


def _affordable(frequencies: Rows) -> Rows:
    order = np.argsort(frequencies, kind="stable")
    order = order[frequencies[order] > 0][:_MOST_TERMS]
    return order[: max(int(np.cumsum(frequencies[order]).searchsorted(_MOST_POSTINGS, "right")), 1)]
