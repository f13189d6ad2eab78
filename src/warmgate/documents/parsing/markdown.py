"""Markdown. The text stays as it was written, and only its blocks are found."""

import re
from collections.abc import Iterator
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from warmgate.documents.parsing.plain import with_paragraphs
from warmgate.documents.structure import Block, BlockKind, Document

_KINDS: dict[str, BlockKind] = {
    "heading_open": "heading",
    "paragraph_open": "paragraph",
    "table_open": "table",
    "fence": "code",
    "code_block": "code",
    "formula": "formula",
}
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*\n(?:.*\n){0,200}?---[ \t]*$", re.MULTILINE)
_FRONT_TITLE = re.compile(r"^title:[ \t]*(\S.*)", re.MULTILINE)
_FORMULA_ENDS = {"$$": "$$", "\\[": "\\]"}
_LONGEST_FORMULA = 100  # lines


def read_markdown(text: str) -> Document:
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    document = with_paragraphs(text, _blocks(text, len(front)))
    if title := _FRONT_TITLE.search(front):
        document.title = title[1].strip("\"' ")
    return document


def _blocks(text: str, offset: int) -> Iterator[Block]:
    # With HTML off, a heading right under a tag is still found. The rules for quotations and references
    # can take quadratic time, and both read well enough as paragraphs.
    reader = MarkdownIt("commonmark", {"html": False}).enable("table")
    reader.disable(["inline", "blockquote", "reference"])
    reader.block.ruler.before("fence", "formula", _formula, {"alt": ["paragraph"]})
    body = text[offset:]
    line_starts = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=offset))
    for token in reader.parse(body):
        if token.map is None or (kind := _KINDS.get(token.type)) is None:
            continue
        first, last = token.map
        lines = text[line_starts[first] : line_starts[last]].rstrip()
        end = line_starts[first] + len(lines)
        if lines:
            level = int(token.tag[1]) if kind == "heading" else 0
            header_end = min(line_starts[first + 2] - 1, end) if kind == "table" else 0
            yield Block(kind, end - len(lines if kind == "code" else lines.lstrip()), end, level, header_end)


def _formula(state: StateBlock, first: int, stop: int, only_asking: bool) -> bool:
    """A block rule for display formulas, which CommonMark lacks."""
    start = state.bMarks[first] + state.tShift[first]
    closing = _FORMULA_ENDS.get(state.src[start : start + 2])
    if closing is None:
        return False
    end = state.src.find(closing, start + 2, state.eMarks[min(stop, first + _LONGEST_FORMULA) - 1])
    if end < 0 or state.src.find("\n\n", start, end) >= 0:
        return False
    last = first + state.src.count("\n", start, end)
    if state.src[end + 2 : state.eMarks[last]].strip():
        return False
    if not only_asking:
        state.push("formula", "", 0).map = [first, last + 1]
        state.line = last + 1
    return True
