"""What one page has to read."""

import re
from contextlib import closing

from msgspec import Struct
from pypdfium2 import PdfPage  # type: ignore[import-untyped]

from warmgate.documents.parsing.pdf.drawings import Drawings
from warmgate.documents.parsing.pdf.grids import take_tables
from warmgate.documents.parsing.pdf.lines import spans_of
from warmgate.documents.parsing.pdf.pieces import Span
from warmgate.documents.parsing.pdf.words import turned, words_of

_NO_LETTER = re.compile("[\ufffd\ue000-\uf8ff\x7f-\x9f]")
# Shares of the page.
_MARGIN = 0.12
_LEAST_PICTURE = 0.02
_LEAST_FIGURE = 0.25
_WHOLE_PAGE = 0.75

_LEAST_OUTLINES = 50  # of letters drawn as shapes


class Page(Struct):
    spans: list[Span] = []
    sideways: list[list[Span]] = []  # text that is turned against the rest
    body: tuple[float, float] = (0, 0)  # the heights between which the margins leave room
    needs_ocr: bool = False
    is_figure: bool = False  # a picture, with no text but in the margins

    def is_in_margin(self, span: Span) -> bool:
        return not self.body[0] < span.baseline < self.body[1]


def read_page(page: PdfPage) -> Page:
    with closing(page.get_textpage()) as layer:
        words = words_of(layer)
    turns = max(words, key=lambda each: len(words[each]), default=0)
    main, drawings = words.pop(turns, []), Drawings(page, turns)
    text = "".join([word.text for word in main])
    if len(_NO_LETTER.findall(text)) > max(len(text) / 3, 10):  # its fonts do not say which letters they draw
        return Page(needs_ocr=True)
    tables, rest = take_tables(main, drawings.level, drawings.upright)
    found = Page(tables + spans_of(rest), [spans_of(each) for each in words.values()], _body(page, turns))
    width, height = page.get_size()
    pictured = drawings.picture_area / max(width * height, 1)
    if not main:
        found.needs_ocr = pictured > _LEAST_PICTURE or drawings.paths >= _LEAST_OUTLINES
    elif pictured > _LEAST_FIGURE and all(map(found.is_in_margin, main)):
        # Scanners and registries stamp a line of text on a scan.
        found.needs_ocr, found.is_figure = pictured >= _WHOLE_PAGE, pictured < _WHOLE_PAGE
    return found


def scanned_page(page: PdfPage, spans: list[Span]) -> Page:
    return Page(spans, body=(_MARGIN * page.get_height(), (1 - _MARGIN) * page.get_height()))


def _body(page: PdfPage, turns: int) -> tuple[float, float]:
    box = page.get_bbox()
    top, bottom = sorted((turned(box[0], box[1], turns)[1], turned(box[2], box[3], turns)[1]))
    margin = _MARGIN * (bottom - top)
    return top + margin, bottom - margin
