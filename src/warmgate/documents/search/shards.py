"""The postings of neighbouring files, merged so that a search has few arrays to look in.

A change to one file copies one shard, and shares the others with the corpus before it.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.search.hits import Rows
from warmgate.documents.search.segment import COUNT_BITS, MOST_CHUNKS, PLACE_MASK, read_segment
from warmgate.documents.search.terms import Codes

_MOST_POSTINGS = 1 << 21  # unless one file has more
_MOST_FILES_AT_ONCE = 1024
_FILES_BETWEEN_PAUSES = 32

T = TypeVar("T")


class Shard(NamedTuple):
    postings: Codes
    lengths: NDArray[np.uint16]
    continues: NDArray[np.uint8]
    counts: Rows  # of each file's chunks

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def shards_of(segments: Iterable[bytes]) -> Iterator[Shard]:
    group: list[Shard] = []
    postings = chunks = 0
    for data in _with_pauses(segments):
        segment = read_segment(data)
        postings, chunks = postings + len(segment.postings), chunks + len(segment.lengths)
        if group and (not _fits(postings, chunks) or len(group) == _MOST_FILES_AT_ONCE):
            yield _merged(group)
            group, postings, chunks = [], len(segment.postings), len(segment.lengths)
        group.append(Shard(*segment[:3], np.array([len(segment.lengths)])))
    if group:
        yield _merged(group)


def compacted(shards: Iterable[Shard]) -> list[Shard]:
    """Merges a shard into the one before unless that is far larger, so a posting is merged few times."""
    kept: list[Shard] = []
    for shard in shards:
        while kept and _should_merge(kept[-1], shard):
            shard = _merged((kept.pop(), shard))
        kept.append(shard)
    return kept


def without(shard: Shard, is_kept: NDArray[np.bool_]) -> Shard:
    """`is_kept` has a flag for each of its files."""
    rows_kept = np.repeat(is_kept, shard.counts)
    rows = (shard.postings.view(np.int64) & PLACE_MASK) >> COUNT_BITS
    shifts = np.cumsum(~rows_kept, dtype=np.uint64) << np.uint64(COUNT_BITS)
    postings = (shard.postings - shifts.take(rows))[rows_kept.take(rows)]
    return Shard(postings, shard.lengths[rows_kept], shard.continues[rows_kept], shard.counts[is_kept])


def _fits(postings: int, chunks: int) -> bool:
    return postings <= _MOST_POSTINGS and chunks <= MOST_CHUNKS


def _should_merge(first: Shard, second: Shard) -> bool:
    postings, chunks = len(first.postings) + len(second.postings), len(first.lengths) + len(second.lengths)
    return len(first.postings) <= 2 * len(second.postings) and _fits(postings, chunks)


def _merged(shards: Sequence[Shard]) -> Shard:
    if len(shards) == 1:
        return shards[0]
    postings = np.empty(sum(len(shard.postings) for shard in shards), np.uint64)
    at = row = 0
    for shard in _with_pauses(shards):
        np.add(shard.postings, np.uint64(row << COUNT_BITS), out=postings[at : at + len(shard.postings)])
        at, row = at + len(shard.postings), row + len(shard.lengths)
    postings.sort()
    return Shard(
        postings,
        np.concatenate([shard.lengths for shard in shards]),
        np.concatenate([shard.continues for shard in shards]),
        np.concatenate([shard.counts for shard in shards]),
    )


def _with_pauses(items: Iterable[T]) -> Iterator[T]:
    """Lets the event loop have the GIL, which numpy keeps while it works on small arrays."""
    for number, item in enumerate(items, 1):
        yield item
        if number % _FILES_BETWEEN_PAUSES == 0:
            time.sleep(1e-5)
