"""A search, in a form that is the same for all ways of writing it."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from warmgate.documents.library.filters import Filter, read_filter
from warmgate.documents.library.refusals import invalid

MAX_QUERIES = 10
MAX_QUERY_CHARACTERS = 4096
MAX_RESULTS = 200


class SearchRequest(NamedTuple):
    queries: tuple[str, ...]
    most: int
    filter: Filter | None
    min_score: float
    rerank: bool

    @classmethod
    def of(
        cls,
        query: str | Sequence[str],
        count: int,
        filters: Mapping[str, Any] | None = None,
        min_score: float = 0.0,
        rerank: bool = True,
    ) -> "SearchRequest":
        queries = [query] if isinstance(query, str) else query
        if not 0 < len(queries) <= MAX_QUERIES:
            raise invalid("query", f"A search takes 1 to {MAX_QUERIES} queries.")
        if not 0 < count <= MAX_RESULTS:
            raise invalid("max_num_results", f"A search returns 1 to {MAX_RESULTS} passages.")
        chosen = None if filters is None else read_filter(filters)
        return cls(tuple(dict.fromkeys(map(_normalized, queries))), count, chosen, min_score, rerank)


def _normalized(query: str) -> str:
    if len(query) > MAX_QUERY_CHARACTERS:  # a long message tends to ask at its start or at its end
        query = f"{query[: MAX_QUERY_CHARACTERS // 2]} {query[-MAX_QUERY_CHARACTERS // 2 :]}"
    return " ".join(unicodedata.normalize("NFKC", query).lower().split())
