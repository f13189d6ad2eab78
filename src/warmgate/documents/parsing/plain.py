"""Plain text. Blank lines part its paragraphs, and a line such as `# Title` is a heading."""

import re
from collections.abc import Iterator

from warmgate.documents.structure import Block, Document

_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*+\S.*)*+")
_HEADING_OR_CODE = re.compile(
    r"^(?:(?P<marks>#{1,6})[ \t]++(?=.{1,200}$)\S.*|```[^`\n]*+\n(?:(?!```).*+\n)*+```+[ \t]*$)", re.MULTILINE
)


def read_plain(text: str, *, has_headings: bool) -> Document:
    marked = _HEADING_OR_CODE.finditer(text) if has_headings else ()
    blocks = (
        Block("heading", *found.span(), len(found["marks"]))
        if found["marks"]
        else Block("code", *found.span())
        for found in marked
    )
    return with_paragraphs(text, blocks)


def with_paragraphs(text: str, marked: Iterator[Block]) -> Document:
    """The text as it is, with a paragraph for whatever lies outside the marked blocks."""
    blocks: list[Block] = []
    title, end = None, 0
    for block in marked:
        blocks += _paragraphs(text, end, block.start)
        blocks.append(block)
        end = block.end
        if title is None and block.level == 1:
            title = text[block.start : end].partition("\n")[0].removeprefix("#").strip()
    blocks += _paragraphs(text, end, len(text))
    return Document(text, blocks, title=title)


def _paragraphs(text: str, start: int, end: int) -> Iterator[Block]:
    for found in _PARAGRAPH.finditer(text, start, end):
        yield Block("paragraph", found.start(), found.start() + len(found[0].rstrip()))
