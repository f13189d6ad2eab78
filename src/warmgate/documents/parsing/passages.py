"""Writes the text of a Document, for formats whose own source is not fit to read."""

from collections.abc import Iterable
from typing import NamedTuple

from warmgate.documents.structure import Block, BlockKind, Document, DocumentError

MAX_CHARACTERS = 100_000_000
# A cell that spans rows is written in each, so that a row can be read alone.
LONGEST_REPEATED_CELL = 200
WIDEST_SPAN = 100

_RAISABLE = "0123456789+-−"
_RAISED = str.maketrans(_RAISABLE, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")


class Passage(NamedTuple):
    kind: BlockKind
    text: str
    level: int = 0
    header_length: int = 0


def document_of(passages: Iterable[Passage], title: str | None = None) -> Document:
    parts, blocks, start = [], [], 0
    for kind, text, level, header_length in passages:
        if not (text := text.rstrip()):
            continue
        if kind == "heading":
            text = one_line(text)
            title = title or (text if level == 1 else None)
            text = f"{'#' * min(level, 6)} {text}"
        elif kind == "formula":
            text = f"$${text}$$"
        end = start + len(text)
        _check_length(end)
        parts.append(text)
        blocks.append(Block(kind, start, end, level, start + header_length if header_length else 0))
        start = end + 2
    return Document("\n\n".join(parts), blocks, title=title or None)


def table_of(rows: Iterable[list[str]], header_rows: int = 1) -> Passage:
    """One row a line, with tabs between its cells. Empty rows are left out."""
    lines, length = [], 0
    for row in rows:
        line = "\t".join(map(one_line, row))
        length += len(line)
        _check_length(length)
        if line := line.rstrip():
            lines.append(line)
    header = lines[:header_rows] if len(lines) > header_rows else []
    return Passage("table", "\n".join(lines), header_length=len("\n".join(header)))


def one_line(text: str) -> str:
    return " ".join(text.split())


def raised(text: str) -> str:
    """Superscript digits stay raised, or 10³ would read as 103."""
    return text if text.strip(_RAISABLE + " ") else text.translate(_RAISED)


def whole_number(text: str | None, default: int) -> int:
    """An attribute's value, which may be missing or anything at all."""
    digits = (text or "").strip().removesuffix(".0")  # some writers give every number a fraction
    return int(digits) if digits.isdecimal() and len(digits) < 10 else default


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise DocumentError("invalid_file", f"The file's text is over {MAX_CHARACTERS:,} characters.")
