"""Which passages an answer cites, in each API's shape."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from warmgate.core.config.schema import Api
from warmgate.documents.library import Passage
from warmgate.documents.library.results import FileKey

Json = dict[str, Any]

MAX_CITATIONS = 100
_LONGEST_QUOTE = 2000
_MARK = re.compile(r"[\[【](\d{1,4}(?:\s{0,2}[,，、]\s{0,2}\d{1,4}){0,20})[\]】]")


class Sources(Struct):
    """What a request was given."""

    numbered: Sequence[Passage]  # as in the prompt, from 1
    ranked: Sequence[Passage]  # what the search found, best first
    documents: Mapping[FileKey, int]  # the place of each attached file among the request's
    query: str
    call_id: str | None = None  # set where the caller asked for `file_search`
    tools: Raw | None = None  # the caller's own, which a Response repeats
    wants_results: bool = False


class _Citation(NamedTuple):
    passage: Passage
    number: int | None  # None if the answer does not mark it
    offset: int  # in the answer


def citations_for(api: Api, answer: str, sources: Sources) -> list[Json]:
    """Those that it marks. A model that marks none is taken to have used what the search found."""
    marked = [
        _Citation(sources.numbered[number - 1], number, mark.start())
        for mark in _MARK.finditer(answer)
        for number in map(int, re.findall(r"\d+", mark[1]))
        if 0 < number <= len(sources.numbered)
    ]
    if api == "messages":  # which has no place in the answer to tell two marks apart by
        marked = list({each.number: each for each in marked}.values())
    found = marked or [_Citation(passage, None, len(answer)) for passage in sources.ranked if answer]
    shape = _in_messages if api == "messages" else _in_openai
    return [shape(each, sources) | _place(each) for each in found[:MAX_CITATIONS]]


def search_call(sources: Sources, is_done: bool = True) -> Json:
    results = [
        {"file_id": each.file_id, "filename": each.filename, "score": each.score, "text": each.text}
        | {"attributes": each.attributes}
        | _whereabouts(each)
        for each in (sources.ranked if sources.wants_results and is_done else ())
    ]
    return {
        "id": sources.call_id,
        "type": "file_search_call",
        "status": "completed" if is_done else "in_progress",
        "queries": [sources.query] if is_done else [],
        "results": results if sources.wants_results and is_done else None,
    }


def _in_openai(citation: _Citation, sources: Sources) -> Json:
    passage = citation.passage
    named = {"file_id": passage.file_id or "", "filename": passage.filename}
    return {
        "type": "file_citation",
        **named,
        "index": citation.offset,
        "quote": passage.text[:_LONGEST_QUOTE],
    }


def _in_messages(citation: _Citation, sources: Sources) -> Json:
    passage = citation.passage
    place: Json = {"type": "char_location", "start_char_index": passage.start, "end_char_index": passage.end}
    if passage.page is not None:
        last = passage.last_page or passage.page
        place = {"type": "page_location", "start_page_number": passage.page, "end_page_number": last + 1}
    return place | {
        "cited_text": passage.text[:_LONGEST_QUOTE],
        "document_index": sources.documents.get(passage.file, 0),
        "document_title": passage.filename,
        "file_id": passage.file_id,
    }


def _place(citation: _Citation) -> Json:
    """`passage` also tells the gateway, on a later turn, that the citation is its own."""
    return {"passage": citation.number} | _whereabouts(citation.passage)


def _whereabouts(passage: Passage) -> Json:
    heading = " > ".join(passage.headings) or None
    return {"page": passage.page, "last_page": passage.last_page, "heading": heading} | {
        "start": passage.start,
        "end": passage.end,
    }
