"""The light record of each section, to filter by."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from warmgate.documents.search.keywords import keywords_in
from warmgate.documents.structure import Chunk, Document

_KEYWORDS = 8


class Section(Struct, frozen=True):
    headings: tuple[str, ...]
    first_chunk: int
    end_chunk: int  # exclusive
    page: int | None
    keywords: list[str]


def sections_of(document: Document, chunks: Sequence[Chunk]) -> list[Section]:
    """One for each run of chunks under the same headings."""
    sections = []
    first = 0
    for headings, group in groupby(chunks, lambda chunk: chunk.headings):
        run = list(group)
        keywords = keywords_in(document.text[run[0].start : run[-1].end], _KEYWORDS)
        sections.append(Section(headings, first, first + len(run), document.page_at(run[0].start), keywords))
        first += len(run)
    return sections
