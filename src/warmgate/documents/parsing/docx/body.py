"""The paragraphs and tables of a Word document, in reading order."""

from collections.abc import Iterator
from itertools import chain, groupby, takewhile

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.names import M, W, child, is_on, value
from warmgate.documents.parsing.docx.numbering import Numbering
from warmgate.documents.parsing.docx.package import Package
from warmgate.documents.parsing.docx.runs import RunReader
from warmgate.documents.parsing.docx.styles import Look, Styles
from warmgate.documents.parsing.passages import (
    LONGEST_REPEATED_CELL,
    WIDEST_SPAN,
    Passage,
    one_line,
    table_of,
    whole_number,
)

_REMOVED = (W + "del", W + "moveFrom")
_BLOCKS = (W + "p", W + "tbl")
_LONGEST_HEADING = 300  # writers also give whole paragraphs a heading's style


class BodyReader:
    def __init__(self, package: Package) -> None:
        self._styles = Styles(package.related("styles"))
        self._numbering = Numbering(package.related("numbering"))
        self._runs = RunReader(chain(package.related("footnotes"), package.related("endnotes")), self._styles)
        self.title: str | None = None

    def passages_in(self, container: Element) -> Iterator[Passage]:
        """Word has a paragraph for each line of code, and those are joined."""
        for kind, group in groupby(self._blocks_in(container), lambda passage: passage.kind):
            if kind == "code":
                yield Passage("code", "\n".join(each.text for each in group).lstrip("\n"))
            else:
                yield from group

    def _blocks_in(self, container: Element) -> Iterator[Passage]:
        carried: list[str] = []  # from paragraphs whose ends were deleted, which join the next
        for block in _outermost(container, _BLOCKS):
            if block.tag == W + "tbl":
                yield Passage("paragraph", "".join(carried))
                carried.clear()
                yield from self._table(block)
                continue
            text, asides = self._runs.read(block)
            carried.append(text)
            properties = child(block, "pPr")
            mark = child(properties, "rPr")
            if mark is None or next(mark.iterchildren(*_REMOVED), None) is None:
                yield self._paragraph(block, self._styles.look_of(properties), "".join(carried))
                carried.clear()
            for label, aside in asides:
                if label:
                    yield Passage("paragraph", label + self._flat_text(aside))
                else:
                    yield from self.passages_in(aside)
        yield Passage("paragraph", "".join(carried))

    def _paragraph(self, element: Element, look: Look, text: str) -> Passage:
        label = self._numbering.next_label(look.list_id, look.list_level)
        if look.is_code:
            return Passage("code", text)
        text = text.strip()
        if text[:1] == text[-1:] == "$" and text.count("$") == 2 and element.find(f".//{M}oMath") is not None:
            return Passage("formula", text[1:-1])
        if label and text:
            text = f"{label} {text}"
        if look.is_title:
            self.title = self.title or one_line(text)
        if look.level and len(text) <= _LONGEST_HEADING:
            return Passage("heading", text, look.level)
        return Passage("paragraph", "  " * look.list_level + text if label else text)

    def _table(self, table: Element) -> Iterator[Passage]:
        rows = [row for row in _outermost(table, (W + "tr",)) if child(row, "trPr", "del") is None]
        cells = [list(_outermost(row, (W + "tc",))) for row in rows]
        if all(len(row) < 2 for row in cells):  # a frame around ordinary text
            for cell in chain.from_iterable(cells):
                yield from self.passages_in(cell)
        else:
            header = list(takewhile(lambda row: is_on(row, "trPr", "tblHeader"), rows))
            yield table_of(self._grid(rows, cells), len(header) if 0 < len(header) < len(rows) else 1)

    def _grid(self, rows: list[Element], cells: list[list[Element]]) -> Iterator[list[str]]:
        above: list[str] = []
        for row, row_cells in zip(rows, cells, strict=True):
            line = [""] * min(whole_number(value(row, "trPr", "gridBefore"), 0), WIDEST_SPAN)
            for cell in row_cells:
                properties, text = child(cell, "tcPr"), self._flat_text(cell)
                if not text and value(properties, "vMerge") in ("", "continue") and len(line) < len(above):
                    text = above[len(line)] if len(above[len(line)]) <= LONGEST_REPEATED_CELL else ""
                line += [text] + [""] * (min(whole_number(value(properties, "gridSpan"), 1), WIDEST_SPAN) - 1)
            yield line
            above = line

    def _flat_text(self, container: Element) -> str:
        return one_line(" ".join(passage.text for passage in self._blocks_in(container)))


def _outermost(container: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """Content controls and tracked insertions may wrap paragraphs, rows and cells."""
    for each in container:
        if each.tag in tags:
            yield each
        elif len(each) and each.tag not in _REMOVED:
            yield from _outermost(each, tags)
