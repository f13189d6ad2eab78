"""The order of reading: a page is cut along the gutters between its columns of prose."""

from collections import Counter
from itertools import groupby, pairwise

from warmgate.documents.parsing.pdf.pieces import Span

_NARROWEST_COLUMN = 9  # ems
_MOST_GUTTERS = 8
_DEEPEST = 6


def columns_of(spans: list[Span], depth: int = 0) -> list[list[Span]]:
    """Parts of the page, in order, each to be read from its top."""
    if len(spans) < 4 or depth == _DEEPEST:
        return [spans] if spans else []
    bands = _bands(spans)
    for gutter in _gutters(spans):
        if len(parts := _cut(bands, gutter)) > 1:
            return [column for part in parts for column in columns_of(part, depth + 1)]
    return [spans]


def _bands(spans: list[Span]) -> list[list[Span]]:
    """Strips across the page, with nothing printed between them."""
    bands: list[list[Span]] = []
    bottom = float("-inf")
    for top, _, span in sorted(
        (span.baseline - 0.7 * span.style.size, i, span) for i, span in enumerate(spans)
    ):
        if top > bottom:
            bands.append([])
        bands[-1].append(span)
        bottom = max(bottom, span.bottom if span.rows else span.baseline)
    return bands


def _gutters(spans: list[Span]) -> list[float]:
    """Just left of where several lines start, and just right of where several end."""
    wide = [span for span in spans if _is_wide(span)]
    starts, ends = (
        Counter(span.left // 4 * 4 - 1 for span in wide),
        Counter(s.right // 4 * 4 + 5 for s in wide),
    )
    first_end, last_start = min(span.right for span in spans), max(span.left for span in spans)
    places = [each for found in (starts, ends) for each, count in found.most_common() if count > 1]
    return [place for place in places if first_end < place < last_start][:_MOST_GUTTERS]


def _cut(bands: list[list[Span]], gutter: float) -> list[list[Span]]:
    parts: list[list[Span]] = [[]]
    for is_crossed, run in groupby(bands, lambda band: any(s.left < gutter < s.right for s in band)):
        run_bands = list(run)
        if not is_crossed:
            # A paragraph's short last line, above the columns, is not the first column's.
            while (
                parts[-1]
                and len(run_bands) > 1
                and _hangs_from(parts[-1][-1], run_bands[0], run_bands[1], gutter)
            ):
                parts[-1] += run_bands.pop(0)
        spans = [span for band in run_bands for span in band]
        left, right = [s for s in spans if s.left < gutter], [s for s in spans if s.left >= gutter]
        if not is_crossed and left and right and _are_columns(left, right):
            parts += left, right, []
        else:
            parts[-1] += spans
    return [part for part in parts if part]


def _hangs_from(above: Span, band: list[Span], below: list[Span], gutter: float) -> bool:
    return (
        all(span.left < gutter for span in band)
        and band[0].baseline - above.baseline < below[0].baseline - band[0].baseline
    )


def _are_columns(left: list[Span], right: list[Span]) -> bool:
    """Rather than the two sides of a table."""
    left_width, right_width = _prose_width(left), _prose_width(right)
    if not (left_width or right_width):
        return False
    drawn = sorted([(span.order, False) for span in left] + [(span.order, True) for span in right])
    crossings = sum(before[1] != after[1] for before, after in pairwise(drawn))
    if crossings <= 1 or crossings < min(len(left), len(right)) / 4:
        return True
    return min(left_width, right_width) > 0.7 * max(left_width, right_width) and _flows(left + right)


def _prose_width(spans: list[Span]) -> float:
    """Of its full lines. Zero, unless they make up much of the text."""
    widths = sorted(span.right - span.left for span in spans if _is_wide(span))
    if len(widths) < 3:
        return 0
    usual = widths[len(widths) * 3 // 4]
    full = [width for width in widths if width > 0.75 * usual]
    return usual if len(full) > 2 and sum(full) > 0.4 * sum(s.right - s.left for s in spans if s.text) else 0


def _flows(spans: list[Span]) -> bool:
    """A table's cells begin with capitals or figures, and lines of prose seldom do."""
    return sum(span.text[:1].isupper() or span.text[:1].isdigit() for span in spans) < 0.6 * len(spans)


def _is_wide(span: Span) -> bool:
    return not span.rows and span.right - span.left > _NARROWEST_COLUMN * span.style.size
