"""Tables of data, as against those that only lay a page out."""

from collections.abc import Iterator

from lxml.etree import _Element as Element

from warmgate.documents.parsing.html.inline import HEADINGS, text_in
from warmgate.documents.parsing.passages import (
    LONGEST_REPEATED_CELL,
    WIDEST_SPAN,
    Passage,
    one_line,
    table_of,
    whole_number,
)
from warmgate.documents.structure import DocumentError

_CELLS = ("td", "th")
_LONGEST_CELL = 3000
MAX_COLUMNS = 1000


def read_table(table: Element) -> list[Passage] | None:
    """None if it is to be read as the rest of the page is."""
    if (
        table.get("role") == "presentation"
        or next(table.iterdescendants("table", "pre", *HEADINGS[:3]), None) is not None
    ):
        return None
    rows = list(table.iter("tr"))
    cells = [[(cell, one_line(text_in(cell))) for cell in row.iterchildren(*_CELLS)] for row in rows]
    texts = [text for row in cells for _, text in row]
    caption = " ".join(one_line(text_in(each)) for each in table.iterchildren("caption"))
    has_stray_text = _ink(text_in(table)) != _ink(caption) + sum(map(_ink, texts))
    if has_stray_text or all(len(row) < 2 for row in cells):
        return None
    if max(map(len, texts)) > _LONGEST_CELL and table.find(".//th") is None:
        return None
    return [Passage("paragraph", caption), table_of(_grid(cells), max(len(table.findall("thead/tr")), 1))]


def _ink(text: str) -> int:
    return sum(map(len, text.split()))


def _grid(cells: list[list[tuple[Element, str]]]) -> Iterator[list[str]]:
    """Spans are filled in, so that each value stays in its column."""
    spans: dict[int, tuple[int, str]] = {}  # by column: the last row that it covers, and its text
    for index, row in enumerate(cells):
        spans = {column: span for column, span in spans.items() if span[0] >= index}
        line = {column: text for column, (_, text) in spans.items()}
        column = 0
        for cell, text in row:
            while column in line:
                column += 1
            if column >= MAX_COLUMNS:
                raise DocumentError("invalid_file", f"A table has over {MAX_COLUMNS:,} columns.")
            height = whole_number(cell.get("rowspan"), 1)
            for offset in range(min(whole_number(cell.get("colspan"), 1) or 1, WIDEST_SPAN)):
                line[column + offset] = shown = "" if offset else text
                if height > 1:
                    spans[column + offset] = (
                        index + height - 1,
                        shown if len(shown) <= LONGEST_REPEATED_CELL else "",
                    )
        yield [line.get(column, "") for column in range(max(line, default=-1) + 1)]
