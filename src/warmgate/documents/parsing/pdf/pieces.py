"""What is printed on a page. Lengths are in points, with the text upright and y growing downwards."""

from typing import NamedTuple

from msgspec import Struct

from warmgate.documents.structure import BlockKind


class Style(NamedTuple):
    size: float
    bold: bool = False
    fixed_pitch: bool = False
    math: bool = False


class Span(Struct, gc=False):
    """A word, words with no wide gap between them, or a whole ruled table, which has `rows`."""

    text: str
    left: float
    right: float
    baseline: float
    style: Style
    order: int  # in which the file draws it
    rows: list[list[str]] | None = None
    bottom: float = 0.0  # of a table


class Line(Struct, gc=False):
    spans: list[Span]
    text: str
    left: float
    right: float
    baseline: float
    style: Style


class Rule(NamedTuple):
    """A level or upright stroke."""

    at: float
    start: float
    end: float


class Passage(Struct):
    """A block to be. A table's lines are its rows."""

    kind: BlockKind
    lines: list[str]
    style: Style
    page: int  # from 0
    may_follow: bool = False  # it is not indented, and has no bullet
    is_sideways: bool = False
    may_go_on: bool = False  # its last line is full, and ends no sentence
    level: int = 0
    has_header: bool = False
    columns: int = 0
    page_turns: list[int] = []  # the lines that begin later pages
