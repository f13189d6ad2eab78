"""Running heads, feet and page numbers, which would break the sentences that cross pages."""

import re
from collections import Counter
from collections.abc import Iterator
from heapq import nlargest, nsmallest

from warmgate.documents.parsing.pdf.pages import Page
from warmgate.documents.parsing.pdf.pieces import Span

_PAGE_NUMBER = re.compile(
    r"(?:page|第|[-–—])? ?(\d{1,6}) ?(?:页|[-–—])?[ ,，]*(?:(?:of|/|共) ?\d{1,6} ?页?)?", re.IGNORECASE
)
_LEAST_REPEATS = 3
_MOST_LINES = 3
_MOST_SPANS = 12

Key = tuple[str, int, int]


def without_margins(pages: list[Page]) -> list[list[Span]]:
    """Words that repeat are kept where they first stand."""
    edges = [(_edge(page.spans, 1), _edge(page.spans, -1)) for page in pages]
    counts = Counter(
        key
        for index, both in enumerate(edges)
        for key in {_key(span, index) for edge in both for line in edge for span in line}
    )
    seen: set[Key] = set()
    kept = []
    for index, (page, both) in enumerate(zip(pages, edges, strict=True)):
        dropped = set()
        for span in (span for edge in both for span in _repeated(edge, page, index, counts)):
            if (key := _key(span, index)) in seen or not key[0]:
                dropped.add(id(span))
            seen.add(key)
        kept.append([span for span in page.spans if id(span) not in dropped] or page.spans)
    return kept


def _repeated(edge: list[list[Span]], page: Page, index: int, counts: Counter[Key]) -> Iterator[Span]:
    for line in edge:
        keys = [_key(span, index) for span in line]
        is_numbered = any(not key[0] and counts[key] >= _LEAST_REPEATS for key in keys)
        least = 2 if is_numbered else _LEAST_REPEATS  # a short chapter's head
        if any(counts[key] < least for key in keys) or not (is_numbered or page.is_in_margin(line[0])):
            return
        yield from line


def _edge(spans: list[Span], inwards: int) -> list[list[Span]]:
    """The outermost lines, as far as a gap sets them off from the rest."""
    outer = (nsmallest if inwards > 0 else nlargest)(_MOST_SPANS, spans, lambda span: span.baseline)
    lines: list[list[Span]] = []
    set_off = 0
    for span in outer:
        step = abs(span.baseline - lines[-1][0].baseline) / span.style.size if lines else 1
        if step > 1.7:
            set_off = len(lines)
        if step < 0.5 and not span.rows:
            lines[-1].append(span)
        elif span.rows or len(lines) == _MOST_LINES:
            break
        else:
            lines.append([span])
    return lines[:set_off]


def _key(span: Span, page: int) -> Key:
    """A page number is known by how far it is from the page's place in the file."""
    height = round(span.baseline / 8)
    if number := _PAGE_NUMBER.fullmatch(span.text):
        return "", int(number[1]) - page, height
    return span.text, 0, height
