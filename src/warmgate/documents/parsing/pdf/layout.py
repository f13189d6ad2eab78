"""From what is printed on the pages to a document."""

from collections import Counter
from collections.abc import Iterator

from warmgate.documents.parsing.pdf.columns import columns_of
from warmgate.documents.parsing.pdf.flow import flowed
from warmgate.documents.parsing.pdf.headings import Bookmark, mark_headings
from warmgate.documents.parsing.pdf.lines import lines_of
from warmgate.documents.parsing.pdf.margins import without_margins
from warmgate.documents.parsing.pdf.pages import Page
from warmgate.documents.parsing.pdf.paragraphs import Column
from warmgate.documents.parsing.pdf.pieces import Passage
from warmgate.documents.parsing.pdf.spelling import Speller, without_marks
from warmgate.documents.structure import Block, Document


def laid_out(pages: list[Page], bookmarks: list[Bookmark]) -> Document:
    sizes: Counter[float] = Counter()
    fixed_pitch = 0
    for span in (span for page in pages for span in page.spans):
        sizes[span.style.size] += len(span.text)
        fixed_pitch += len(span.text) * span.style.fixed_pitch
    passages = flowed(_columns(pages, has_code=fixed_pitch < 0.9 * sizes.total()))
    mark_headings(passages, bookmarks, max(sizes, key=sizes.__getitem__, default=0))
    return _written(passages, len(pages))


def _columns(pages: list[Page], has_code: bool) -> Iterator[list[Passage]]:
    upright = without_margins(pages)
    for number, page in enumerate(pages):
        for spans in (upright[number], *page.sideways):
            for column in columns_of(spans):
                passages = list(Column(lines_of(column), number, has_code).passages())
                for passage in passages:
                    passage.is_sideways = spans is not upright[number]
                yield passages


def _written(passages: list[Passage], page_count: int) -> Document:
    speller = Speller(line for passage in passages for line in passage.lines)
    parts: list[str] = []
    page_starts: list[int] = []
    blocks, offset = [], 0
    for passage in passages:
        if passage.kind in ("paragraph", "heading"):
            lines = speller.joined(passage.lines)
        else:
            lines = [without_marks(line) + "\n" for line in passage.lines]
            lines[-1] = lines[-1][:-1]
        if passage.kind == "heading":
            lines[0] = f"{'#' * passage.level} {lines[0]}"
        page_starts += [offset] * (passage.page + 1 - len(page_starts))
        start, turns = offset, set(passage.page_turns)
        for index, line in enumerate(lines):
            if index in turns:
                page_starts.append(offset)
            offset += len(line)
        header_end = start + len(lines[0]) - 1 if passage.has_header else 0
        if offset > start:
            blocks.append(Block(passage.kind, start, offset, passage.level, header_end))
            parts.append("".join(lines))
            offset += len("\n\n")
    text = "\n\n".join(parts)
    page_starts += [offset] * (page_count - len(page_starts))
    return Document(text, blocks, [min(start, len(text)) for start in page_starts])
