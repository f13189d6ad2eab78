"""Words into spans, and spans into lines."""

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter

from warmgate.documents.parsing.passages import raised
from warmgate.documents.parsing.pdf.pieces import Line, Span, Style
from warmgate.documents.parsing.pdf.spelling import mended

MARKER = re.compile(r"[•◦▪■●○◆◇▶►‣·*–—o-]|\(?(\d{1,3}|[a-zA-Z]|[ivx]{2,4})[.)]|\[\d{1,3}\]")

_CLOSING = ",.;:)]}"

# In ems.
_WIDE_GAP = 0.9
_NO_GAP = 0.08
_SAME_LINE = 0.55


def spans_of(words: Iterable[Span]) -> list[Span]:
    """Joins the words that are drawn one after another, side by side."""
    runs: list[list[Span]] = []
    last = None
    for word in words:
        if (
            last is not None
            and abs(word.baseline - last.baseline)
            < _SAME_LINE * (em := max(word.style.size, last.style.size))
            and -em < word.left - last.right < _WIDE_GAP * em
        ):
            if word.left - last.right < _NO_GAP * em and (ending := _ending(last, word)):
                last.text, last.right = last.text + ending, word.right
                continue
            runs[-1].append(word)
        else:
            runs.append([word])
        last = word
    return [_joined(run, mended(" ".join([word.text for word in run]))) for run in runs]


def _ending(word: Span, touching: Span) -> str:
    """PDFium parts a word from an exponent, and that from the punctuation after it."""
    if word.baseline - touching.baseline > 0.2 * word.style.size and touching.style.size < word.style.size:
        return raised(touching.text) if raised(touching.text) != touching.text else ""
    return touching.text if touching.text[0] in _CLOSING else ""


def lines_of(spans: Iterable[Span]) -> list[Line]:
    """From the top. A line has several spans only where wide gaps part them."""
    rows: list[list[Span]] = []
    anchor = None
    for span in sorted(spans, key=attrgetter("baseline")):
        if (
            anchor is not None
            and not (anchor.rows or span.rows)
            and span.baseline - anchor.baseline
            < _SAME_LINE * min(max(span.style.size, anchor.style.size), 20)
        ):
            rows[-1].append(span)
            anchor = span if len(span.text) > len(anchor.text) else anchor
        else:
            rows.append([anchor := span])
    return [_line(row) for row in rows]


def _line(row: list[Span]) -> Line:
    if len(row) == 1:
        only = row[0]
        return Line(row, only.text, only.left, only.right, only.baseline, only.style)
    row.sort(key=attrgetter("left"))
    spans = row[:1]
    for span in row[1:]:
        last = spans[-1]
        gap = (span.left - last.right) / max(span.style.size, last.style.size)
        if span.text == last.text and span.left - last.left < 1:
            continue  # drawn twice, to look bold
        if gap < _WIDE_GAP or (len(spans) == 1 and gap < 3 and MARKER.fullmatch(last.text)):
            spans[-1] = _joined([last, span], last.text + ("" if abs(gap) < _NO_GAP else " ") + span.text)
        else:
            spans.append(span)
    whole = _joined(spans, " ".join([span.text for span in spans]))
    return Line(spans, whole.text, whole.left, whole.right, whole.baseline, whole.style)


def _joined(parts: Sequence[Span], text: str) -> Span:
    first = parts[0]
    if len(parts) == 1:
        return Span(text, first.left, first.right, first.baseline, first.style, first.order)
    style, baseline = first.style, first.baseline
    if any(part.style != style for part in parts):
        style = _common_style(parts)
        baseline = next(part.baseline for part in parts if part.style.size == style.size)
    return Span(text, first.left, max(parts[-1].right, parts[-2].right), baseline, style, first.order)


def _common_style(parts: Sequence[Span]) -> Style:
    sizes: dict[float, int] = {}
    bold = fixed_pitch = math = 0
    for part in parts:
        length, style = len(part.text), part.style
        sizes[style.size] = sizes.get(style.size, 0) + length
        bold += length * style.bold
        fixed_pitch += length * style.fixed_pitch
        math += length * style.math
    total = sum(sizes.values())
    size = max(sizes, key=sizes.__getitem__)
    return Style(size, bold > 0.8 * total, fixed_pitch > 0.9 * total, math > 0.4 * total)
