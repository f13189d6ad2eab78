"""Running heads, feet and page numbers, which would break the sentences that cross pages."""

import re
from collections import Counter
from collections.abc import Iterator
from heapq import nlargest, nsmallest

from warmgate.documents.parsing.pdf.pieces import Span

_PAGE_NUMBER = re.compile(
    r"(?:page|第|[-–—])? ?(\d{1,6}) ?(?:页|[-–—])?[ ,，]*(?:(?:of|/|共) ?\d{1,6} ?页?)?", re.IGNORECASE
)
_LEAST_REPEATS = 3
_MOST_LINES = 3
_MOST_SPANS = 12

Key = tuple[str, int]


def without_margins(pages: list[list[Span]]) -> list[list[Span]]:
    """Words that repeat are kept where they first stand."""
    edges = [(_edge(spans, 1), _edge(spans, -1)) for spans in pages]
    counts = Counter(
        key
        for page, both in enumerate(edges)
        for key in {_key(span, page) for edge in both for line in edge for span in line}
    )
    seen: set[Key] = set()
    kept = []
    for page, (spans, both) in enumerate(zip(pages, edges, strict=True)):
        dropped = set()
        for span in (span for edge in both for span in _repeated(edge, page, counts)):
            if (key := _key(span, page)) in seen or not key[0]:
                dropped.add(id(span))
            seen.add(key)
        kept.append([span for span in spans if id(span) not in dropped] or spans)
    return kept


def _repeated(edge: list[list[Span]], page: int, counts: Counter[Key]) -> Iterator[Span]:
    for line in edge:
        if any(counts[_key(span, page)] < _LEAST_REPEATS for span in line):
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
    if number := _PAGE_NUMBER.fullmatch(span.text):
        return "", int(number[1]) - page
    return span.text, round(span.baseline / 8)
