"""`/v1/vector_stores/{store}/search`."""

from typing import Annotated, Any

from msgspec import Meta
from starlette.responses import Response

from warmgate.api.documents.calls import Call, Endpoints, json_reply
from warmgate.api.documents.fields import Fields
from warmgate.api.documents.objects import Json
from warmgate.documents.library import Passage
from warmgate.documents.library.refusals import invalid


class _Ranking(Fields):
    ranker: str | None = None
    score_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None


class _Search(Fields):
    query: str | list[str]
    filters: dict[str, Any] | None = None
    max_num_results: Annotated[int, Meta(ge=1, le=50)] | None = None
    ranking_options: _Ranking | None = None
    rewrite_query: bool | None = None  # `search_query` shows that it was left as it was


def search_endpoints() -> Endpoints:
    return {"/v1/vector_stores/{store}/search": {"POST": _search}}


async def _search(call: Call) -> Response:
    given = await call.fields(_Search)
    queries = [given.query] if isinstance(given.query, str) else given.query
    if not all(each.strip() for each in queries[:100]):
        raise invalid("query", "A query must not be empty.")
    ranking = given.ranking_options or _Ranking()
    store = call.services.catalog.store(call.tenant, call.path("store"))
    found = await call.library.search(
        call.tenant,
        [store.record.id],
        queries,
        given.max_num_results or 10,
        given.filters,
        ranking.score_threshold or 0.0,
        rerank=ranking.ranker != "none",
    )
    return json_reply(
        {
            "object": "vector_store.search_results.page",
            "search_query": queries,
            "data": [_result(each) for each in found.passages],
            "has_more": False,
            "next_page": None,
        }
    )


def _result(passage: Passage) -> Json:
    return {
        "file_id": passage.file_id,
        "filename": passage.filename,
        "score": passage.score,
        "attributes": passage.attributes,
        "content": [{"type": "text", "text": passage.text}],
        "page": passage.page,
        "last_page": passage.last_page,
        "headings": passage.headings,
        "table_header": passage.table_header,
        "start": passage.start,
        "end": passage.end,
    }
