"""What a page holds beside text: the rules of tables, and pictures."""

import ctypes
from collections.abc import Iterator
from functools import partial

import pypdfium2.raw as pdfium  # type: ignore[import-untyped]
from pypdfium2 import PdfMatrix, PdfPage

from warmgate.documents.parsing.pdf.pieces import Rule
from warmgate.documents.parsing.pdf.words import turned

Box = tuple[float, float, float, float]

_THICKEST_RULE = 3.0
_DEEPEST_FORM = 8
_MOST_SEGMENTS = 20_000  # more are a map or a chart


class Drawings:
    def __init__(self, page: PdfPage, turns: int) -> None:
        self.level: list[Rule] = []
        self.upright: list[Rule] = []
        self.picture_area = 0.0
        self.paths = 0
        self._turns, self._segments_left = turns, _MOST_SEGMENTS
        self._bounds = [ctypes.c_float() for _ in range(4)]
        count = pdfium.FPDFPage_CountObjects(page.raw)
        self._walk(map(partial(pdfium.FPDFPage_GetObject, page.raw), range(count)), None, 0)

    def _walk(self, objects: Iterator[pdfium.FPDF_PAGEOBJECT], outer: PdfMatrix | None, depth: int) -> None:
        for each in objects:
            kind = pdfium.FPDFPageObj_GetType(each)
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                self.paths += 1
                if self._segments_left > 0 and not self._add_rule(self._box(each, outer)):
                    self._add_strokes(each, outer)
            elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                left, bottom, right, top = self._box(each, outer)
                self.picture_area += (right - left) * (top - bottom)
            elif kind == pdfium.FPDF_PAGEOBJ_FORM and depth < _DEEPEST_FORM:
                count = pdfium.FPDFFormObj_CountObjects(each)
                inner = map(partial(pdfium.FPDFFormObj_GetObject, each), range(count))
                self._walk(inner, _matrix(each, outer), depth + 1)

    def _box(self, drawn: pdfium.FPDF_PAGEOBJECT, outer: PdfMatrix | None) -> Box:
        left, bottom, right, top = self._bounds
        pdfium.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
        box: Box = left.value, bottom.value, right.value, top.value
        return outer.on_rect(*box) if outer else box

    def _add_rule(self, box: Box) -> bool:
        """False if the box is too thick to be one."""
        self._segments_left -= 1
        width, height = abs(box[2] - box[0]), abs(box[3] - box[1])
        if not (width <= _THICKEST_RULE or height <= _THICKEST_RULE):
            return False
        if width > _THICKEST_RULE or height > _THICKEST_RULE:
            (x0, y0), (x1, y1) = turned(box[0], box[1], self._turns), turned(box[2], box[3], self._turns)
            if abs(x1 - x0) > abs(y1 - y0):
                self.level.append(Rule((y0 + y1) / 2, min(x0, x1), max(x0, x1)))
            else:
                self.upright.append(Rule((x0 + x1) / 2, min(y0, y1), max(y0, y1)))
        return True

    def _add_strokes(self, path: pdfium.FPDF_PAGEOBJECT, outer: PdfMatrix | None) -> None:
        """A cell's frame, or a whole grid, drawn as one path."""
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        pdfium.FPDFPath_GetDrawMode(path, fill, stroke)
        count = pdfium.FPDFPath_CountSegments(path)
        if not stroke.value or count > self._segments_left:
            return
        matrix, (x, y), before = _matrix(path, outer), self._bounds[:2], (0.0, 0.0)
        for index in range(count):
            segment = pdfium.FPDFPath_GetPathSegment(path, index)
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            point = matrix.on_point(x.value, y.value)
            if pdfium.FPDFPathSegment_GetType(segment) == pdfium.FPDF_SEGMENT_LINETO:
                self._add_rule((before[0], before[1], point[0], point[1]))
            before = point


def _matrix(drawn: pdfium.FPDF_PAGEOBJECT, outer: PdfMatrix | None) -> PdfMatrix:
    found = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(drawn, found)
    return PdfMatrix.from_raw(found).multiply(outer) if outer else PdfMatrix.from_raw(found)
