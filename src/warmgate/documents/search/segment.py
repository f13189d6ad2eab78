"""One file's index, as it is stored.

A posting is one 64-bit number: a term's hash, then a chunk's number, then how often the term occurs there.
Sorted, they need no dictionary, and indexes merge by sorting again. After a header of four numbers, a segment
holds its postings, each chunk's length, whether each continues a section, and the file's keywords.
"""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.chunking import indexed_text
from warmgate.documents.search.keywords import keywords_in
from warmgate.documents.search.terms import BREAK, Codes, Vocabulary, pairs_of, tokens_of
from warmgate.documents.structure import Chunk, Document, DocumentError

# Raise it whenever the layout or the terms change.
SEGMENT_VERSION = 1

COUNT_BITS, CHUNK_BITS = 4, 22
COUNT_MASK = (1 << COUNT_BITS) - 1
PLACE_MASK = (1 << COUNT_BITS + CHUNK_BITS) - 1
TERM_MASK = (1 << 64) - 1 - PLACE_MASK
MOST_CHUNKS = 1 << CHUNK_BITS

_HEADER = struct.Struct("<4I")  # version, postings, chunks, bytes of keywords
_BATCH = 512
_KEYWORDS = 16


class Segment(NamedTuple):
    postings: Codes
    lengths: NDArray[np.uint16]
    continues: NDArray[np.uint8]
    keywords: bytes


def build_segment(document: Document, chunks: Sequence[Chunk]) -> bytes:
    """It holds the GIL, so it belongs in a worker process. Raises DocumentError."""
    if len(chunks) > MOST_CHUNKS:
        raise DocumentError(
            "invalid_file", f"The file has {len(chunks):,} chunks; the limit is {MOST_CHUNKS:,}."
        )
    vocabulary = Vocabulary()
    lengths = np.zeros(len(chunks), "<u2")
    batches = [np.empty(0, np.uint64)]
    for first in range(0, len(chunks), _BATCH):
        batch = chunks[first : first + _BATCH]
        codes, owners = vocabulary.encode(tokens_of(indexed_text(document, chunk)) for chunk in batch)
        batches.append(_postings(codes, owners + first))
        counts = np.bincount(owners[codes != BREAK], minlength=len(batch))
        lengths[first : first + _BATCH] = np.minimum(counts, 0xFFFF)
    postings = np.concatenate(batches, dtype="<u8")
    postings.sort()
    paths = (None, *(chunk.headings for chunk in chunks))
    continues = bytes(before == after for before, after in pairwise(paths))
    keywords = " ".join(keywords_in(document.text, _KEYWORDS)).encode()
    header = _HEADER.pack(SEGMENT_VERSION, len(postings), len(chunks), len(keywords))
    return b"".join((header, postings.data, lengths.data, continues, keywords))


def _postings(codes: Codes, owners: NDArray[np.int64]) -> Codes:
    pairs, firsts = pairs_of(codes)
    is_token = codes != BREAK
    terms = np.concatenate((codes[is_token], pairs)) & np.uint64(TERM_MASK)
    places = np.concatenate((owners[is_token], owners[firsts])).astype(np.uint64) << np.uint64(COUNT_BITS)
    postings, counts = np.unique(terms | places, return_counts=True)
    postings |= np.minimum(counts, COUNT_MASK).astype(np.uint64)
    return np.asarray(postings)


def read_segment(data: bytes) -> Segment:
    """The arrays are views of `data`. Raises ValueError."""
    if len(data) < _HEADER.size:
        raise ValueError("The index segment is damaged: it has no header.")
    version, postings, chunks, keywords = _HEADER.unpack_from(data)
    if version != SEGMENT_VERSION:
        raise ValueError(f"The index segment has version {version}, not {SEGMENT_VERSION}.")
    lengths_at = _HEADER.size + 8 * postings
    keywords_at = lengths_at + 3 * chunks
    if len(data) != keywords_at + keywords:
        raise ValueError(f"The index segment is damaged: {len(data)} bytes, not {keywords_at + keywords}.")
    return Segment(
        np.frombuffer(data, "<u8", postings, _HEADER.size),
        np.frombuffer(data, "<u2", chunks, lengths_at),
        np.frombuffer(data, np.uint8, chunks, lengths_at + 2 * chunks),
        data[keywords_at:],
    )


def keywords_of(segment: bytes) -> list[str]:
    return read_segment(segment).keywords.decode().split()
