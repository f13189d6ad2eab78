"""A segment's postings as a database keeps them: in runs of a few terms, so that a search reads little.

A term is a number there, and a posting is the low 32 bits of the segment's: its chunk and its count.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from warmgate.documents.search.hits import Layout
from warmgate.documents.search.scoring import Matches
from warmgate.documents.search.segment import CHUNK_BITS, COUNT_BITS, COUNT_MASK, PLACE_MASK
from warmgate.documents.search.terms import Codes

POSTING_BYTES = 4
_TERMS_IN_A_RUN = 64  # so that most fit in their row


def term_numbers(codes: Codes, owner: str) -> list[int]:
    """Each owner has numbers of its own, so one's words do not lengthen another's lists."""
    salt = np.uint64(xxh3_64_intdigest(ascii(owner).encode()) >> 1)
    numbers: list[int] = (codes >> np.uint64(COUNT_BITS + CHUNK_BITS) ^ salt).tolist()
    return numbers


def runs_of(postings: Codes, owner: str) -> Iterator[tuple[list[int], list[int], bytes]]:
    """Its terms, the byte at which the postings of each start and the last end, and the postings."""
    is_first = np.ones(len(postings) + 1, np.bool_)
    is_first[1:-1] = (postings[1:] ^ postings[:-1]) > PLACE_MASK
    starts = np.flatnonzero(is_first)
    for first in range(0, len(starts) - 1, _TERMS_IN_A_RUN):
        edges = starts[first : first + _TERMS_IN_A_RUN + 1]
        places = (postings[edges[0] : edges[-1]] & np.uint64(PLACE_MASK)).astype("<u4")
        offsets = (edges - edges[0]) * POSTING_BYTES
        yield term_numbers(postings[edges[:-1]], owner), offsets.tolist(), places.tobytes()


def matches_of(found: Iterable[tuple[int, Sequence[int], Sequence[int], bytes]], layout: Layout) -> Matches:
    """Each has a term's position, the files that have it, the bytes of each one's postings, and those."""
    terms, files, sizes, data = zip(*found, strict=True)
    places = np.frombuffer(b"".join(data), "<u4")
    first_rows = np.repeat(layout.starts[np.concatenate(files)], np.concatenate(sizes) // POSTING_BYTES)
    owners = np.repeat(np.array(terms, np.uint8), [len(each) // POSTING_BYTES for each in data])
    return Matches(first_rows + (places >> COUNT_BITS), owners, (places & COUNT_MASK).astype(np.uint8))
