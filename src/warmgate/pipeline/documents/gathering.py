"""Gathers the text that one request is to be given: whole files while they fit, and passages of the rest."""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import msgspec

from warmgate.core.config.retrieval import RetrievalConfig
from warmgate.documents.grounding.attachments import Attachment
from warmgate.documents.grounding.citations import Sources
from warmgate.documents.grounding.file_search import OWN_CALL
from warmgate.documents.grounding.pace import Step
from warmgate.documents.grounding.quoting import (
    RULE_TOKENS,
    WRAPPING_TOKENS,
    document_element,
    pages_of,
    quoted,
    tokens_in,
    tokens_when_whole,
    with_rule,
)
from warmgate.documents.grounding.request import Request
from warmgate.documents.grounding.selection import by_page, in_reading_order, selected
from warmgate.documents.library import Extracted, Library, Passage

_CANDIDATES = 20
_CITED_OF_A_WHOLE_TEXT = 3
# With less room than this the request is too long whatever is quoted, and its upstream will say so.
_LEAST_ROOM = 256
# About five English words, or six Chinese characters.
_MOST_IN_A_FOLLOW_UP = 8
_IN_PART = "This file is too long to be given whole. Passages of it are quoted with the question."
_NOTHING_FOUND = "A search of the user's documents found nothing for this question."


class Gathered(NamedTuple):
    in_place: Mapping[Attachment, str]
    before_question: str
    sources: Sources
    revision: bytes
    whole: int  # files
    passages: int
    warnings: int


class Gathering:
    def __init__(
        self, library: Library, tenant: str, request: Request, settings: RetrievalConfig, step: Step
    ) -> None:
        self._library, self._tenant, self._request = library, tenant, request
        self._settings, self._step = settings, step
        self._room = request.room_in(settings.context_tokens) - RULE_TOKENS
        self._numbered: list[Passage] = []
        self._revision = b""

    async def gather(self) -> Gathered:
        """Raises ApiError."""
        request, search = self._request, self._request.search
        documents = [await self._library.extracted(self._tenant, each.source) for each in request.attachments]
        in_place, long = self._place(documents)
        found = [await self._in_stores(), await self._in_attachments(long)]
        ranked = self._select(_in_turns(found))
        quotations = quoted(ordered := in_reading_order(ranked), len(self._numbered) + 1)
        if not ranked and self._numbered and request.query:
            ranked = await self._likely_used()
        numbered = self._numbered + ordered
        is_asked_to_search = search is not None and bool(search.vector_store_ids)
        places = [
            (each.file, given.number) for each, given in zip(documents, request.attachments, strict=True)
        ]
        sources_given = Sources(
            numbered,
            ranked,
            dict(reversed(places)),
            request.query,
            f"{OWN_CALL}{secrets.token_hex(16)}" if is_asked_to_search else None,
            request.tools,
            request.wants_results,
        )
        opening = with_rule(quotations) if numbered else _NOTHING_FOUND if is_asked_to_search else ""
        warnings = sum(len(each.warnings) for each in documents)
        return Gathered(
            in_place,
            opening,
            sources_given,
            self._revision,
            len(documents) - len(long),
            len(ordered),
            warnings,
        )

    def _place(
        self, documents: Sequence[Extracted]
    ) -> tuple[dict[Attachment, str], dict[Attachment, Extracted]]:
        """What stands in for each attachment, and those that do not fit."""
        most = self._settings.context_tokens
        # A text far too long for the context is not worth counting.
        costs = [tokens_when_whole(each) if len(each.text) < 4 * most else 2 * most for each in documents]
        needs_passages = sum(costs) > self._room or bool(self._stores())
        reserve = self._settings.passage_tokens + 8 * WRAPPING_TOKENS if needs_passages else 0
        in_place, long = {}, {}
        for attachment, document, cost in zip(self._request.attachments, documents, costs, strict=True):
            inner = _IN_PART
            if cost <= self._room - reserve:
                inner = quoted(pages := pages_of(document), len(self._numbered) + 1)
                self._numbered += pages
                self._room -= cost
            else:
                long[attachment] = document
                self._room -= 2 * WRAPPING_TOKENS
            in_place[attachment] = document_element(
                document.filename, [attachment.context, *document.warnings], inner
            )
        return in_place, long

    def _stores(self) -> Sequence[str]:
        search = self._request.search
        return self._settings.stores if search is None else search.vector_store_ids

    async def _found_by(self, search: Callable[[str], Awaitable[Sequence[Passage]]]) -> list[Passage]:
        """A follow-up such as "and then?" finds nothing by itself, or only what is beside the point."""
        query, earlier = self._request.query, self._request.earlier_query
        found = [await search(query) if query else ()]
        if earlier and (not found[0] or tokens_in(query) <= _MOST_IN_A_FOLLOW_UP):
            found.append(await search(earlier))
        return _in_turns(found)

    async def _in_stores(self) -> Sequence[Passage]:
        search, stores = self._request.search, self._stores()
        count = (search and search.max_num_results) or _CANDIDATES
        filters = _all_equal(self._settings.filters) if search is None else search.filters

        async def passages(query: str) -> Sequence[Passage]:
            found = await self._library.search(
                self._tenant,
                stores,
                query,
                count,
                filters,
                search.min_score if search else 0.0,
                self._step.patience,
                search is None or search.reranks,
            )
            self._revision = found.revision
            return found.passages

        return (await self._found_by(passages))[:count] if stores else ()

    async def _in_attachments(self, long: Mapping[Attachment, Extracted]) -> Sequence[Passage]:
        sources = [each.source for each in long]

        async def passages(query: str) -> Sequence[Passage]:
            return (await self._library.search_in(self._tenant, sources, query, _CANDIDATES)).passages

        if long and (found := await self._found_by(passages)):
            return found
        # As for "summarize this", which shares no word with the text.
        size = 4 * self._settings.passage_tokens // max(len(long), 1)
        openings = (pages_of(_cut(document, size)) for document in long.values())
        return _in_turns(openings)

    async def _likely_used(self) -> list[Passage]:
        """Of whole texts, for a model that marks no passage."""
        sources, query = [each.source for each in self._request.attachments], self._request.query
        found = await self._library.search_in(self._tenant, sources, query, _CITED_OF_A_WHOLE_TEXT)
        return [part for passage in found.passages for part in by_page(passage, query)[:1]]

    def _select(self, ranked: list[Passage]) -> list[Passage]:
        search, step, room = self._request.search, self._step, max(self._room, _LEAST_ROOM)
        if search is not None and search.max_num_results:
            return selected(ranked, self._request.query, room, room, 1.0)
        return selected(
            ranked, self._request.query, int(self._settings.passage_tokens * step.tokens), room, step.size
        )


def _in_turns(rankings: Iterable[Sequence[Passage]]) -> list[Passage]:
    return list(filter(None, chain.from_iterable(zip_longest(*rankings))))


def _cut(document: Extracted, size: int) -> Extracted:
    starts = [start for start in document.page_starts if start < size]
    return msgspec.structs.replace(document, text=document.text[:size], page_starts=starts)


def _all_equal(wanted: Mapping[str, str]) -> dict[str, Any] | None:
    """A configuration's values are text, and an attribute may be the number or the truth value written so."""
    conditions = []
    for key, written in wanted.items():
        values: list[object] = [written]
        with suppress(msgspec.DecodeError):
            values.append(msgspec.json.decode(written.lower(), type=bool | int | float))
        conditions.append(
            {"type": "or", "filters": [{"type": "eq", "key": key, "value": each} for each in values]}
        )
    return {"type": "and", "filters": conditions} if conditions else None
