"""BM25 over the chunks of many files. It never changes, so any number of threads may search it."""

from collections.abc import Collection, Iterable
from itertools import accumulate

import numpy as np

from warmgate.documents.search.bm25 import Bm25, affordable
from warmgate.documents.search.hits import Hit, Rows
from warmgate.documents.search.query import weighted_terms
from warmgate.documents.search.scoring import Matches
from warmgate.documents.search.segment import COUNT_BITS, COUNT_MASK, PLACE_MASK, TERM_MASK
from warmgate.documents.search.shards import Shard, compacted, shards_of, without
from warmgate.documents.search.terms import Codes


class Corpus:
    def __init__(self, segments: Iterable[bytes]) -> None:
        """A file's position is that of its segment. A damaged or outdated one is a ValueError."""
        self._adopt(list(shards_of(segments)))

    def _adopt(self, shards: list[Shard]) -> None:
        self._shards = shards
        self._first_rows = [0, *accumulate(len(shard.lengths) for shard in shards)][:-1]
        counts = np.concatenate([np.empty(0, np.int64), *(shard.counts for shard in shards)])
        lengths = np.concatenate([np.empty(0, np.float32), *(shard.lengths for shard in shards)])
        continues = np.concatenate([np.empty(0, np.float32), *(shard.continues for shard in shards)])
        self._bm25 = Bm25(counts, lengths, continues)
        self.files, self.chunks = len(counts), len(lengths)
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
        if not self.chunks:
            return []
        terms, weights = weighted_terms(query, self._frequencies)
        starts, ends = self._ranges(terms)
        frequencies = (ends - starts).sum(axis=0)
        if not len(read := affordable(frequencies)):
            return []
        matches = self._matches(starts[:, read], ends[:, read])
        return self._bm25.hits(weights, frequencies, matches, count, allowed)

    def _ranges(self, terms: Codes) -> tuple[Rows, Rows]:
        """Where the postings lie, with a row for each shard and a column for each term."""
        lowest, highest = terms & np.uint64(TERM_MASK), terms | np.uint64(PLACE_MASK)
        starts = np.array([shard.postings.searchsorted(lowest) for shard in self._shards])
        return starts, np.array([shard.postings.searchsorted(highest, "right") for shard in self._shards])

    def _frequencies(self, terms: Codes) -> Rows:
        """Quick for many terms of which few are there. In order, neighbours' look-ups share cache lines."""
        order = terms.argsort()
        lowest = terms[order] & np.uint64(TERM_MASK)
        is_there = np.zeros(len(terms), np.bool_)
        for postings in (shard.postings for shard in self._shards if len(shard.postings)):
            is_there |= (postings.take(postings.searchsorted(lowest), mode="clip") ^ lowest) <= PLACE_MASK
        starts, ends = self._ranges(lowest[is_there])
        frequencies = np.zeros(len(terms), np.int64)
        frequencies[order[is_there]] = (ends - starts).sum(axis=0)
        return frequencies

    def _matches(self, starts: Rows, ends: Rows) -> Matches:
        sizes = ends - starts
        postings = np.concatenate(
            [
                shard.postings[start:end]
                for shard, firsts, lasts in zip(self._shards, starts.tolist(), ends.tolist(), strict=True)
                for start, end in zip(firsts, lasts, strict=True)
                if start < end
            ]
        ).view(np.int64)
        counts = postings.astype(np.uint8) & np.uint8(COUNT_MASK)
        postings &= PLACE_MASK
        postings >>= COUNT_BITS
        postings += np.repeat(self._first_rows, sizes.sum(axis=1))
        terms = np.repeat(np.tile(np.arange(sizes.shape[1], dtype=np.uint8), len(sizes)), sizes.ravel())
        return Matches(postings, terms, counts)
