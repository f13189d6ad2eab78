"""A document in no format's words. Offsets count characters of its `text`, and ends are exclusive."""

from bisect import bisect_right
from typing import Literal

from msgspec import Struct

SectionStart = tuple[int, tuple[str, ...]]  # an offset, and the headings over the text from there
BlockKind = Literal["heading", "paragraph", "table", "code", "formula"]


class Block(Struct, array_like=True, gc=False):
    """A list item is a paragraph. A table has one row a line, and `header_end` closes its header, if any."""

    kind: BlockKind
    start: int
    end: int
    level: int = 0  # of a heading, from 1
    header_end: int = 0


class Document(Struct):
    text: str
    blocks: list[Block]  # in order, and never overlapping
    page_starts: list[int] = []  # empty where the format has no pages
    title: str | None = None
    warnings: list[str] = []

    def page_at(self, offset: int) -> int | None:
        """From 1."""
        return bisect_right(self.page_starts, offset) or None


class Chunk(Struct, array_like=True, gc=False):
    """A verbatim slice of the text, with what a reader needs in order to place it."""

    start: int
    end: int
    headings: tuple[str, ...] = ()
    table_header: str = ""  # where it holds later rows of a table


class DocumentError(Exception):
    """One file cannot be read. `code` is one of OpenAI's for a vector store's file."""

    def __init__(
        self, code: Literal["unsupported_file", "invalid_file", "server_error"], message: str
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
