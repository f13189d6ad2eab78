"""Reads Markdown, a line at a time, into paragraphs, code, tables and images."""

import re
from dataclasses import dataclass, field
from io import StringIO

from warmgate.structured.shaping.markdown import (
    CODE_SPAN,
    Fence,
    cells,
    is_delimiter_row,
    line_end,
    opening_fence,
)

MOST_BLOCK = 262_144  # characters; a block that reaches it goes on in another of its type

# Inline code is matched so that an image inside it is passed over. An image inside a link stays text.
_IMAGE = re.compile(
    rf"(?<!`){CODE_SPAN}(?!`)"
    r"|(?<![\[\\])!\[(?P<alt>[^\[\]]*+)\]\( *+"
    r"(?:<(?P<bracketed>[^<>]++)>|(?P<url>(?:[^\s()]++|\([^\s()]*+\)){1,64}))"
    r"""(?: ++(?:"[^"]*+"|'[^']*+'))? *+\)(?:\s*+\Z)?"""
)


@dataclass(frozen=True, slots=True)
class Piece:
    type: str
    text: str
    raw: str  # the characters of the answer that it stands for
    details: dict[str, object] = field(default_factory=dict)


class Layout:
    """Blank lines that end no paragraph lead the next piece, so the pieces' `raw` join to the text."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._line = StringIO()
        self._raw = StringIO()
        self._has_words = False
        self._fence: Fence | None = None
        self._header: list[str] | None = None  # of the open table
        self._body: list[str] = []  # its rows, or the lines of code
        self._maybe_header = ""  # a line that the next one may show to open a table

    def feed(self, text: str) -> None:
        at = 0
        while at < len(text):
            start, at = at, line_end(text, at, MOST_BLOCK - self._line.tell())
            self._line.write(text[start:at])
            if text[at - 1] == "\n" or self._line.tell() == MOST_BLOCK:
                self._end_line()

    def end(self) -> None:
        if self._line.tell():
            self._end_line()
        self._read_prose(self._maybe_header)
        self._close()

    def _end_line(self) -> None:
        line, self._line = self._line.getvalue(), StringIO()
        if self._fence is None:
            self._read_outside_code(line)
        elif self._fence.is_closed_by(line):
            self._raw.write(line)
            self._close()
            self._fence = None
        else:
            self._extend(line)
        if self._raw.tell() >= MOST_BLOCK:
            self._close()

    def _read_outside_code(self, line: str) -> None:
        fence = opening_fence(line)
        if self._header is not None:
            if "|" in line and not fence:
                self._extend(line)
                return
            self._close()
            self._header = None
        above, self._maybe_header = self._maybe_header, ""
        if above and is_delimiter_row(line) and len(header := cells(above)) == len(cells(line)):
            self._close_paragraph()
            self._header = header
            self._raw.write(above + line)
            return
        self._read_prose(above)
        if fence:
            self._close_paragraph()
            self._fence = fence
            self._raw.write(line)
        elif "|" in line:
            self._maybe_header = line
        else:
            self._read_prose(line)

    def _read_prose(self, line: str) -> None:
        at = 0
        for image in _IMAGE.finditer(line) if "![" in line else ():
            if url := image["url"] or image["bracketed"]:
                self._add_words(line[at : image.start()])
                self._close_paragraph()
                self._pieces.append(Piece("image", image["alt"], self._take_raw() + image[0], {"url": url}))
                at = image.end()
        self._add_words(line[at:])
        if line.isspace():
            self._close_paragraph()

    def _add_words(self, text: str) -> None:
        self._raw.write(text)
        self._has_words |= bool(text.strip())

    def _extend(self, line: str) -> None:
        self._raw.write(line)
        self._body.append(line)

    def _close_paragraph(self) -> None:
        if self._has_words:
            self._close()

    def _close(self) -> None:
        if not (raw := self._take_raw()):
            return
        if self._fence:
            code = "".join(map(self._fence.without_margin, self._body))
            piece = Piece("code", code, raw, {"language": self._fence.language})
        elif self._header is not None:
            piece = Piece("table", raw, raw, {"header": self._header, "rows": list(map(cells, self._body))})
        else:
            piece = Piece("text", raw, raw)
        self._pieces.append(piece)
        self._body, self._has_words = [], False

    def _take_raw(self) -> str:
        raw, self._raw = self._raw.getvalue(), StringIO()
        return raw
