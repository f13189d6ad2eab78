"""The lines of one column into paragraphs, tables, code and formulas."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from warmgate.documents.parsing.pdf.lines import MARKER
from warmgate.documents.parsing.pdf.pieces import Line, Passage
from warmgate.documents.parsing.pdf.tables import rows_of, table_end, table_of
from warmgate.documents.structure import BlockKind

_ENDED = re.compile(r"[.!?:。！？：；][\"'”’)）\]]{0,2} ?[\d⁰¹²³⁴-⁹]{0,2}\Z(?<!\d\.\d)(?<!\d\.\d\d)")
_BULLET = re.compile(r"[•◦▪■●○◆◇▶►‣□√]|[（(]?[一二三四五六七八九十\d]{1,3}[、）]|第\w{1,4}[章节条] ")
_RELATION = re.compile("[=≈≤≥∑∏∫]")
_EQUATION_NUMBER = re.compile(r"\(\d{1,3}(\.\d{1,3})?[a-z]?\)")
_PROSE_WORD = re.compile(r"[a-z]{4,} [a-z]{2,} |\b(the|[Ww]here|Let|For|and|is)\b|[\u4e00-\u9fff]{4}")
_LEADER = re.compile(r"(\. ?|…){4} ?\w{1,5}\Z")  # in a table of contents
_FIRST_WORD = re.compile(r"[!-~]+|.")
_NEIGHBOURS = 3


def same_size(one: float, other: float) -> bool:
    return abs(one - other) <= 0.07 * max(one, other)


class Column:
    def __init__(self, lines: list[Line], page: int, has_code: bool) -> None:
        """`has_code` is false for a typewritten document, in which a fixed pitch means nothing."""
        self._lines, self._page, self._has_code = lines, page, has_code
        steps = defaultdict(list)
        for above, below in pairwise(lines):
            if same_size(above.style.size, below.style.size):
                steps[round(below.style.size)].append((below.baseline - above.baseline) / below.style.size)
        self._leading = {
            size: sorted(found)[len(found) // 4] for size, found in steps.items() if len(found) > 1
        }

    def passages(self) -> Iterator[Passage]:
        lines, start = self._lines, 0
        while start < len(lines):
            first, end = lines[start], start + 1
            if rows := first.spans[0].rows:
                yield table_of(rows, first.style, self._page)
            elif (end := self._table_end(start)) > start:
                yield table_of(rows_of(lines[start:end]), first.style, self._page)
            else:
                kind, end = self._kind(first), start + 1
                while end < len(lines) and self._goes_on(kind, start, end):
                    end += 1
                yield self._passage(kind, start, end)
            start = end

    def _table_end(self, start: int) -> int:
        return table_end(self._lines, start) if self._kind(self._lines[start]) == "paragraph" else start

    def _kind(self, line: Line) -> BlockKind:
        if line.style.fixed_pitch and self._has_code and not _BULLET.match(line.text):
            return "code"
        is_numbered = len(line.spans) > 1 and _EQUATION_NUMBER.fullmatch(line.spans[-1].text)
        if (line.style.math or is_numbered) and _RELATION.search(line.text):
            return "paragraph" if _PROSE_WORD.search(line.text) else "formula"
        return "paragraph"

    def _goes_on(self, kind: BlockKind, start: int, index: int) -> bool:
        above, line = self._lines[index - 1], self._lines[index]
        step = (line.baseline - above.baseline) / max(line.style.size, above.style.size)
        if line.spans[0].rows or (kind == "paragraph" and _LEADER.search(above.text[-16:])):
            return False
        if kind == "code":
            return self._kind(line) == kind and step < 4
        if kind == "formula":
            return step < 2 and (self._kind(line) == kind or (line.style.math and len(line.text) < 20))
        if (
            step > min(1.25 * self._leading.get(round(line.style.size), 1.5), 3)
            or self._table_end(index) > index
        ):
            return False
        is_open = not _ENDED.search(above.text[-8:])
        if self._kind(line) != kind:  # such as an address in the midst of a sentence
            return line.style.fixed_pitch and is_open and self._is_full(index - 1, line)
        if not same_size(above.style.size, line.style.size) or _BULLET.match(line.text):
            return False
        has_marker = " " in line.text and MARKER.fullmatch(line.text.partition(" ")[0])
        if is_open and line.text[0].islower() and not has_marker:
            return True
        if above.style.bold != line.style.bold:
            return False
        is_centred = abs(above.left + above.right - line.left - line.right) < line.style.size
        if is_centred and line.style.bold and is_open and not line.text[0].isdigit():
            return True
        if not self._is_full(index - 1, line):
            return False
        if has_marker and (not is_open or MARKER.fullmatch(self._lines[start].text.partition(" ")[0])):
            return False
        indent = (line.left - above.left) / line.style.size
        return is_open or abs(indent) < 0.7 or (index - start == 1 and (indent < 0 or self._hangs(index)))

    def _hangs(self, index: int) -> bool:
        line, following = self._lines[index], self._lines[index + 1 : index + 2]
        return bool(following) and abs(following[0].left - line.left) < 1

    def _is_full(self, index: int, following: Line | None) -> bool:
        """Whether the following line's first word had no room in it."""
        line = self._lines[index]
        near = self._lines[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
        edge = max(each.right for each in near if each is line or not each.spans[0].rows)
        size = line.style.size
        room = 5 * size
        if following is not None and (word := _FIRST_WORD.match(following.text)):
            room = (0.6 * len(word[0]) + 1.5) * size
        return line.right + room > edge and line.right - line.left > 7 * size

    def _passage(self, kind: BlockKind, start: int, end: int) -> Passage:
        lines = self._lines[start:end]
        first, last = lines[0], lines[-1]
        if kind == "code":
            margin = min(line.left for line in lines)
            return Passage(kind, [_spaced(line, margin) for line in lines], first.style, self._page)
        passage = Passage(kind, [line.text for line in lines], lines[len(lines) // 2].style, self._page)
        if kind == "paragraph":
            is_indented = len(lines) > 1 and first.left - lines[1].left > 0.7 * first.style.size
            passage.may_follow = not is_indented and not _BULLET.match(first.text)
            passage.may_go_on = not _ENDED.search(last.text[-8:]) and self._is_full(end - 1, None)
        return passage


def _spaced(line: Line, margin: float) -> str:
    """A line of code, with its indent."""
    text = ""
    for span in line.spans:
        pitch = max((span.right - span.left) / len(span.text), span.style.size / 3)
        text += " " * min(max(round((span.left - margin) / pitch) - len(text), bool(text)), 100) + span.text
    return text
