"""Walks a page in reading order. It does not recurse, as old pages leave hundreds of tags open."""

from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element

from warmgate.documents.parsing.html.inline import BLOCKS, HEADINGS, formula_in, opening_text, text_in
from warmgate.documents.parsing.html.tables import read_table
from warmgate.documents.parsing.ordinals import letters, roman
from warmgate.documents.parsing.passages import Passage, one_line, whole_number

_BREAK = "\0"  # no page's text holds it
_DEEPEST_INDENT = 8


def passages_in(root: Element) -> Iterator[Passage]:
    paragraph = _Paragraph()
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        if tag in BLOCKS:
            yield from paragraph.close()
        if event == "end":
            paragraph.leave(element)
        elif (whole := _read_whole(element)) is not None:
            yield from paragraph.close()
            yield from whole
            walk.skip_subtree()
        elif tag == "math":
            paragraph.parts.append(f"${formula_in(element)}$")
            walk.skip_subtree()
        else:
            paragraph.enter(element)
    yield from paragraph.close()


def _read_whole(element: Element) -> list[Passage] | None:
    tag = element.tag
    # A heading that was left open holds the text after it.
    if tag in HEADINGS and next(element.iterdescendants("p", "table", *HEADINGS), None) is None:
        return [Passage("heading", text_in(element), int(tag[1]))]
    if tag == "pre":
        return [Passage("code", text_in(element).lstrip("\n"))]
    if tag == "math" and element.get("display") == "block":
        return [Passage("formula", formula_in(element))]
    return read_table(element) if tag == "table" else None


class _Paragraph:
    """The text since the last block's edge, and the lists that it stands in."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._lists: list[tuple[Element, int]] = []  # each with its next number
        self._marker = ""

    def enter(self, element: Element) -> None:
        if element.tag in ("ol", "ul"):
            first = len(element) if element.get("reversed") is not None else 1
            self._lists.append((element, whole_number(element.get("start"), first)))
        elif element.tag == "li":
            self._marker = "  " * min(len(self._lists) - 1, _DEEPEST_INDENT) + self._next_marker(element)
        self.parts.append(_BREAK if element.tag == "br" else opening_text(element))

    def leave(self, element: Element) -> None:
        if element.tag in ("ol", "ul"):
            self._lists.pop()
        elif element.tag == "li":
            self._marker = ""
        self.parts.append(element.tail or "")

    def close(self) -> Iterator[Passage]:
        lines = "\n".join(map(one_line, "".join(self.parts).split(_BREAK)))
        self.parts.clear()
        for text in filter(None, map(str.strip, lines.split("\n\n"))):
            yield Passage("paragraph", self._marker + text)
            self._marker = ""

    def _next_marker(self, item: Element) -> str:
        if not self._lists or self._lists[-1][0].tag == "ul":
            return "- "
        owner, number = self._lists[-1]
        number = whole_number(item.get("value"), number)
        self._lists[-1] = owner, number + (1 if owner.get("reversed") is None else -1)
        style = owner.get("type", "1")
        label = {"a": letters, "i": roman}.get(style.lower(), str)(number)
        return f"{label.upper() if style.isupper() else label}. "
