"""Which passages go into a prompt, and in what order."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise

from msgspec.structs import replace

from warmgate.core.sentences import split_sentences
from warmgate.documents.grounding.quoting import WRAPPING_TOKENS, tokens_in
from warmgate.documents.library import Passage

_LEAST_WORTH_QUOTING = 40
_TERM = re.compile(r"[a-z0-9]{3,}|(?=([\u3400-\u9fff]{2}))")


def selected(ranked: Iterable[Passage], query: str, tokens: int, room: int, share: float) -> list[Passage]:
    """The best that fit `tokens` of text and `room` in all, best first, each cut to `share` of its size."""
    chosen: list[Passage] = []
    for passage in ranked:
        wrapping = WRAPPING_TOKENS + tokens_in(
            passage.filename + "".join(passage.headings) + passage.table_header
        )
        if (left := min(tokens, room - wrapping * (1 + len(passage.page_breaks)))) < _LEAST_WORTH_QUOTING:
            break
        if not any(_overlap(passage, other) for other in chosen):
            wanted = max(int(tokens_in(passage.text) * share), _LEAST_WORTH_QUOTING)
            fitting = trimmed(passage, query, min(wanted, left))
            chosen += (parts := by_page(fitting, query))
            cost = tokens_in(fitting.text)
            tokens, room = tokens - cost, room - cost - wrapping * len(parts)
    return chosen


def in_reading_order(passages: Iterable[Passage]) -> list[Passage]:
    """The same for any question that finds them, which keeps a provider's prefix cache warm."""
    return sorted(passages, key=lambda each: (each.file, each.start))


def trimmed(passage: Passage, query: str, tokens: int) -> Passage:
    """The run of sentences that fits and holds most of the query. It is still a verbatim slice."""
    if tokens_in(passage.text) <= tokens:
        return passage
    sentences, wanted = split_sentences(passage.text), _terms(query)
    offsets = [0, *accumulate(map(len, sentences))]
    costs = [0, *accumulate(map(tokens_in, sentences))]
    worths = [0, *accumulate(len(wanted & _terms(each)) for each in sentences)]
    best, first = (-1, 0, 0, 0), 0
    for stop in range(1, len(offsets)):
        while first < stop - 1 and costs[stop] - costs[first] > tokens:
            first += 1
        best = max(best, (worths[stop] - worths[first], -first, stop, first))
    start, end = offsets[best[3]], offsets[best[2]]
    if (cost := tokens_in(passage.text[start:end])) > tokens:  # one long sentence
        end = start + (end - start) * tokens // cost
    return replace(
        passage, text=passage.text[start:end], start=passage.start + start, end=passage.start + end
    )


def by_page(passage: Passage, query: str) -> list[Passage]:
    """So that a citation names one page. The part with most of the query comes first."""
    if passage.page is None or not passage.page_breaks:
        return [passage]
    first, last, wanted = passage.start, passage.end, _terms(query)
    edges = (first, *(min(max(each, first), last) for each in passage.page_breaks), last)
    parts = [
        replace(passage, text=text, start=start, end=end, page=page, last_page=page, page_breaks=())
        for page, (start, end) in enumerate(pairwise(edges), passage.page)
        if (text := passage.text[start - first : end - first]).strip()
    ]
    return sorted(parts, key=lambda part: -len(wanted & _terms(part.text)))


def _terms(text: str) -> set[str]:
    return {found[1] or found[0] for found in _TERM.finditer(text.lower())}


def _overlap(one: Passage, other: Passage) -> bool:
    """Whether most of `one` is in `other`, as with sliding windows or a file that is in two stores."""
    shared = min(one.end, other.end) - max(one.start, other.start)
    return one.file == other.file and 3 * shared > 2 * (one.end - one.start)
