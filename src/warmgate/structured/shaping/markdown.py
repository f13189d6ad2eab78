"""The little of Markdown that shaping needs: fences, table rows and inline code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MOST_SPAN = 256  # a backtick that is not closed within this many characters is an ordinary one
# What may stand before a fence or a row: indentation, quote marks and a list marker.
MARGIN = r"[ \t>]{0,32}(?:(?:[-*+]|\d{1,3}[.)]) {1,4})?"
CODE_SPAN = rf"(?P<ticks>`++)[^\n]{{1,{MOST_SPAN}}}?(?<!`)(?P=ticks)"

_OPENING = re.compile(rf"({MARGIN})(?:(`{{3,}}+)([^`]*+)|(~{{3,}}+)(.*+))", re.DOTALL)
_LANGUAGE = re.compile(r"\s*+\{?\.?([\w+#.-]{1,64})")
_DELIMITER_CELL = re.compile(r":?-++:?")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class Fence:
    marks: str
    indent: int
    padding: str  # the characters that a margin inside it is made of
    language: str | None

    def is_closed_by(self, line: str) -> bool:
        marks = line.lstrip(self.padding)
        is_near = len(line) - len(marks) <= self.indent + 3
        return is_near and marks.startswith(self.marks) and not marks.lstrip(self.marks[0]).strip()

    def without_margin(self, line: str) -> str:
        return line[: self.indent].lstrip(self.padding) + line[self.indent :]


def opening_fence(line: str) -> Fence | None:
    if not (found := _OPENING.fullmatch(line)):
        return None
    language = _LANGUAGE.match(found[3] or found[5] or "")
    padding = " \t>" if ">" in found[1] else " \t"
    return Fence(found[2] or found[4], len(found[1]), padding, language[1] if language else None)


def cells(row: str) -> list[str]:
    found = _CELL_BORDER.split(row.lstrip(" \t>").rstrip().removeprefix("|"))
    if len(found) > 1 and not found[-1]:
        found.pop()
    return [cell.strip().replace("\\|", "|") for cell in found]


def is_delimiter_row(line: str) -> bool:
    return "|" in line and "-" in line and all(map(_DELIMITER_CELL.fullmatch, cells(line)))


def line_end(text: str, start: int, most: int) -> int:
    """Where the line at `start` ends, or its first `most` characters do."""
    return text.find("\n", start, start + most) + 1 or min(start + most, len(text))


def line_parts(text: str, most: int) -> Iterator[str]:
    """Pieces that hold a line break only as their last character."""
    at = 0
    while at < len(text):
        start, at = at, line_end(text, at, most)
        yield text[start:at]
