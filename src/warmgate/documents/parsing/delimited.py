"""CSV and TSV, as one table under its header."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from warmgate.documents.parsing.passages import MAX_CHARACTERS, Passage, document_of, one_line, table_of
from warmgate.documents.parsing.plain import read_plain
from warmgate.documents.structure import Document

_DELIMITERS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 65536
_SAMPLE_ROWS = 50
_MOST_TITLE_ROWS = 5


def read_delimited(text: str, usual_delimiter: str) -> Document:
    csv.field_size_limit(MAX_CHARACTERS)
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], hint[1]
    else:
        sample = text[:_SAMPLE_CHARACTERS]
        delimiter = max(_DELIMITERS, key=lambda each: (*_regularity(sample, each), each == usual_delimiter))
        if not _regularity(sample, delimiter)[0]:
            delimiter = usual_delimiter
    try:
        rows = _rows(text, delimiter)
    except csv.Error as error:
        document = read_plain(text, has_headings=False)
        document.warnings.append(f"The file was read as plain text, not as a table: {error}.")
        return document
    header = _header_index(rows)
    titles = [Passage("paragraph", one_line(" ".join(row))) for row in rows[:header]]
    return document_of([*titles, table_of(rows[header:])])


def _rows(text: str, delimiter: str) -> list[list[str]]:
    """Strict, as otherwise one stray quote would join all the rows after it into a cell."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = list(reader)
    except csv.Error:
        if delimiter != "\t":
            raise csv.Error(f"a quote is out of place at or before line {reader.line_num}") from None
        rows = [line.split("\t") for line in text.split("\n")]  # many TSV files do not quote
    return [row for row in rows if any(map(str.strip, row))]


def _regularity(sample: str, delimiter: str) -> tuple[float, int]:
    """The share of rows that have the commonest width over one, and that width."""
    reader = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = [len(row) for row in islice(filter(None, reader), _SAMPLE_ROWS)]
    for width, count in Counter(width for width in widths if width > 1).most_common(1):
        if count * 2 >= len(widths) or count > 1:
            return count / len(widths), width
    return 0, 0


def _header_index(rows: list[list[str]]) -> int:
    """Exports often begin with a title: a row with only its first cell filled."""
    for index, row in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        if any(map(str.strip, row[1:])):
            return index
    return 0
