"""A page with no text layer, read from its picture."""

import math
from contextlib import closing
from statistics import median

from pypdfium2 import PdfPage  # type: ignore[import-untyped]

from warmgate.documents.parsing.ocr import Found, read_picture
from warmgate.documents.parsing.pdf.pieces import Span, Style

_LONGEST_SIDE = 1600  # pixels
_EMS_IN_A_BOX = 1.15
_LEGIBLE, _SURE = 0.5, 0.9  # scores


def read_scan(page: PdfPage) -> list[Span]:
    scale = _LONGEST_SIDE / max(*page.get_size(), 1)
    found = [each for each in _read_upright(page, scale) if each.text and each.score >= _LEGIBLE]
    if not found:
        return []
    slope = median((b[1] - a[1]) / max(b[0] - a[0], 1) for _, (a, b, *_), _ in found)
    usual = median(map(_height, found))
    spans = []
    for order, each in enumerate(found):
        xs, ys = zip(*((x + slope * y, y - slope * x) for x, y in each.corners), strict=True)
        # A box's height varies with the letters in it, so only a great difference is one of size.
        height = usual if _height(each) < 1.5 * usual else _height(each)
        left, right, baseline = min(xs) + height / 5, max(xs) - height / 5, sum(ys) / 4 + height / 4
        style = Style(max(round(height / scale / _EMS_IN_A_BOX), 1))
        spans.append(Span(each.text, left / scale, max(left, right) / scale, baseline / scale, style, order))
    return spans


def _read_upright(page: PdfPage, scale: float) -> list[Found]:
    """Sheets go through a scanner any way up."""
    first = _read(page, scale, 0)
    is_sideways = sum(_height(each) > 2 * _width(each) for each in first) > len(first) / 2
    if not first or (_score(first) >= _SURE and not is_sideways):
        return first
    tried = []
    for rotation in (90, 270) if is_sideways else (180,):
        tried.append(_read(page, scale, rotation))
        if _score(tried[-1]) >= _SURE:
            return tried[-1]
    return max([*tried, first], key=_score)


def _score(found: list[Found]) -> float:
    return sum(each.score * _width(each) for each in found) / max(sum(map(_width, found)), 1)


def _read(page: PdfPage, scale: float, rotation: int) -> list[Found]:
    with closing(page.render(scale, rotation=rotation)) as bitmap:
        return read_picture(bitmap.to_numpy()[:, :, :3].copy())


def _width(found: Found) -> float:
    return math.dist(found.corners[0], found.corners[1])


def _height(found: Found) -> float:
    return math.dist(found.corners[0], found.corners[3])
