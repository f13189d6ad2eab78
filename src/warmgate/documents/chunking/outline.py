"""Which headings, and which table's header, stand over a place in a document."""

import re
from bisect import bisect_right

from warmgate.documents.structure import Chunk, Document

# Both are repeated with every chunk under them, so their lengths are limited.
_LONGEST_HEADING = 200
_LONGEST_HEADER = 1000
_DEEPEST = 6
_MARKS = re.compile(r"\A#+ | #+\Z| [=-]{3,}\Z")


class Outline:
    """A section runs from a heading to the next. Headings with no text between them open one together."""

    def __init__(self, document: Document) -> None:
        self._text = document.text
        self._tables = [block for block in document.blocks if block.kind == "table" and block.header_end]
        self._header_ends = [table.header_end for table in self._tables]
        self.starts = [0]
        self.paths: list[tuple[str, ...]] = [()]
        titles: dict[int, str] = {}
        last_level = 0  # of the block before, if it is a heading
        for index, block in enumerate(document.blocks):
            if block.kind != "heading":
                last_level = 0
                continue
            level = min(max(block.level, 1), _DEEPEST)
            words = self._text[block.start : min(block.end, block.start + _LONGEST_HEADING)].split()
            titles = {above: title for above, title in titles.items() if above < level}
            titles[level] = _MARKS.sub("", " ".join(words))
            if index == 0 or last_level:
                self.paths[-1] = tuple(titles.values())
            else:
                self.starts.append(block.start)
                self.paths.append(tuple(titles.values()))
            last_level = level

    def placed(self, start: int, end: int) -> Chunk:
        return Chunk(start, end, self.paths[bisect_right(self.starts, start) - 1], self._header_over(start))

    def _header_over(self, offset: int) -> str:
        index = bisect_right(self._header_ends, offset) - 1
        if index < 0 or offset >= (table := self._tables[index]).end:
            return ""
        return self._text[table.start : min(table.header_end, table.start + _LONGEST_HEADER)].rstrip()
