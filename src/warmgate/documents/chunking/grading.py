"""How much harm a set of cuts does."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from warmgate.documents.chunking.seams import sentences_of
from warmgate.documents.structure import Chunk, Document

# Capitalised words in a row, a Chinese title or quoted term, and a foreign name in Chinese.
_NAME = re.compile(
    r"\b(?:(?:Mrs?|Ms|Dr|Prof|St|[A-Z])\. |[A-Z][\w-]{1,30} (?:(?:of|de|van|von) )?){1,6}[A-Z][\w-]{1,30}"
    r"|《[^《》\n]{1,40}》|[“「][\u3400-\u9fff]{2,10}[”」]|[\u3400-\u9fff]{1,3}[·•‧][\u3400-\u9fff]{1,3}"
)


class Quality(Struct, frozen=True):
    """Shares from 0 to 1. A sentence or a name is whole if any one chunk holds all of it."""

    whole_sentences: float
    cut_names: float
    sentences: int
    names: int


def quality(document: Document, chunks: Sequence[Chunk]) -> Quality:
    sentences = list(_sentence_spans(document))
    names = [name.span() for name in _NAME.finditer(document.text)]
    return Quality(
        whole_sentences=1 - _count_cut(sentences, chunks) / max(len(sentences), 1),
        cut_names=_count_cut(names, chunks) / max(len(names), 1),
        sentences=len(sentences),
        names=len(names),
    )


def _sentence_spans(document: Document) -> Iterator[tuple[int, int]]:
    for start, end, kind in sentences_of(document):
        sentence = document.text[start:end]
        if kind == "paragraph" and sentence.strip():
            yield end - len(sentence.lstrip()), start + len(sentence.rstrip())


def _count_cut(spans: Iterable[tuple[int, int]], chunks: Sequence[Chunk]) -> int:
    starts = [chunk.start for chunk in chunks]
    reaches = [0, *accumulate((chunk.end for chunk in chunks), max)]
    return sum(reaches[bisect_right(starts, start)] < end for start, end in spans)
