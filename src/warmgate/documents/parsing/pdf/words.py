"""The words of a page's text layer, with their places and styles."""

import ctypes
import math
import re
from collections import defaultdict

import pypdfium2.raw as pdfium  # type: ignore[import-untyped]
from pypdfium2 import PdfTextPage

from warmgate.documents.parsing.passages import raised
from warmgate.documents.parsing.pdf.pieces import Span, Style
from warmgate.documents.parsing.pdf.spelling import LINE_HYPHEN, UNKNOWN

_WORD = re.compile(f"[^ \r\n\t\xa0\u3000{LINE_HYPHEN}]+{LINE_HYPHEN}?|{LINE_HYPHEN}")
_UNMAPPED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi$|-mediital|cmbx|sfbx|\.b$", re.IGNORECASE)
_FIXED_PITCH = re.compile(
    rb"mono(?!type)|courier|consol|menlo|cmtt|sftt|nimbusmon|(?<!uni)code", re.IGNORECASE
)
_MATH = re.compile(rb"math|cmmi|cmsy|cmex|msbm|mtmi|mtsy", re.IGNORECASE)
_STROKED = pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE  # how Chinese fonts are made bold
_PLAIN = Style(10)


def turned(x: float, y: float, turns: int) -> tuple[float, float]:
    """A point of the page, as seen by a reader of text that is turned so many quarters anticlockwise."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turns]


def words_of(layer: PdfTextPage) -> dict[int, list[Span]]:
    """By the quarter turns of their text."""
    text, page = _text_of(layer), layer.raw
    styles, words = _Styles(layer), defaultdict(list)
    x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium.FS_RECTF()
    unusual = 0
    for word in _WORD.finditer(text):
        (start, end), letters = word.span(), word[0]
        style, turns = styles.at(start)
        pdfium.FPDFText_GetCharOrigin(page, start, x, y)
        pdfium.FPDFText_GetLooseCharBox(page, end - 1, box)
        if turns:
            left, baseline = turned(x.value, y.value, turns)
            right = (box.top, -box.left, -box.bottom)[turns - 1]
        else:
            left, baseline, right = x.value, -y.value, box.right
            if right <= left + 0.01 or y.value - box.top > style.size:
                unusual += end - start
            elif box.bottom > y.value and letters[-1].isdigit():
                letters = _with_exponent(layer, letters, start, y.value + 0.2 * style.size)
        if math.isfinite(left + right + baseline):
            words[turns].append(Span(letters, left, right if right > left else left, baseline, style, start))
    return {0: _as_drawn(text)} if unusual > len(text) / 4 else words


def _with_exponent(layer: PdfTextPage, word: str, start: int, height: float) -> str:
    x, y, cut = ctypes.c_double(), ctypes.c_double(), len(word)
    while cut > 1 and pdfium.FPDFText_GetCharOrigin(layer.raw, start + cut - 1, x, y) and y.value > height:
        cut -= 1
    return word[:cut] + raised(word[cut:])


def _as_drawn(text: str) -> list[Span]:
    """For writing that runs leftwards or downwards, whose order PDFium knows best."""
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    return [Span(line, 0, len(line) * 5, index * 12, _PLAIN, index) for index, line in enumerate(lines)]


def _text_of(layer: PdfTextPage) -> str:
    """One character for each of PDFium's, so that their indexes agree."""
    page, count = layer.raw, layer.count_chars()
    text: str = layer.get_text_range(errors="surrogatepass") if count else ""
    if len(text) != count:
        text = "".join(chr(min(pdfium.FPDFText_GetUnicode(page, index), 0x10FFFF)) for index in range(count))
    return _UNMAPPED.sub(
        lambda found: LINE_HYPHEN if pdfium.FPDFText_IsHyphen(page, found.start()) == 1 else UNKNOWN, text
    )


class _Styles:
    def __init__(self, layer: PdfTextPage) -> None:
        self._page = layer.raw
        self._matrix, self._name = pdfium.FS_MATRIX(), ctypes.create_string_buffer(256)
        self._fonts: dict[bytes, tuple[bool, bool, bool]] = {}
        self._drawn_by, self._found = b"", (_PLAIN, 0)

    def at(self, index: int) -> tuple[Style, int]:
        """With the quarter turns of the text."""
        drawing = pdfium.FPDFText_GetTextObject(self._page, index)
        if drawing and (address := bytes(drawing)) != self._drawn_by:
            self._drawn_by, matrix = address, self._matrix
            pdfium.FPDFText_GetMatrix(self._page, index, matrix)
            size, a, b = pdfium.FPDFText_GetFontSize(self._page, index), matrix.a, matrix.b
            if size < 0:
                size, a, b = -size, -a, -b
            turns = (0 if a >= 0 else 2) if abs(a) >= abs(b) else (1 if b > 0 else 3)
            size *= abs(matrix.c if turns % 2 else matrix.d)
            bold, fixed_pitch, is_math = self._traits(pdfium.FPDFTextObj_GetFont(drawing))
            bold = bold or pdfium.FPDFTextObj_GetTextRenderMode(drawing) == _STROKED
            size = round(size, 1) if 1.5 < size < 1e5 else _PLAIN.size  # a bitmap font states none
            self._found = Style(size, bold, fixed_pitch, is_math), turns
        return self._found

    def _traits(self, font: pdfium.FPDF_FONT) -> tuple[bool, bool, bool]:
        if (traits := self._fonts.get(bytes(font))) is None:
            self._name.value = b""
            pdfium.FPDFFont_GetBaseFontName(font, self._name, len(self._name))
            name = self._name.value
            traits = bool(_BOLD.search(name)), bool(_FIXED_PITCH.search(name)), bool(_MATH.search(name))
            self._fonts[bytes(font)] = traits
        return traits
