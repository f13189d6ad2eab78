"""The best chunks of some views, by words and by vectors. It blocks, so it belongs on a thread."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from warmgate.documents.library.scope import Scope
from warmgate.documents.library.views import Entry, View
from warmgate.documents.search import FUSION_DEPTH, Hit, fused


class Ranked(NamedTuple):
    entry: Entry
    chunk: int
    score: float


def best_chunks(
    views: Sequence[View],
    scopes: Sequence[Scope],
    queries: Sequence[str],
    vectors: Sequence[bytes | None],
    count: int,
) -> list[Ranked]:
    """A chunk has its best score for any query, and is listed once even if several stores hold it."""
    found = [
        Ranked(view.entries[hit.file], hit.chunk, hit.score)
        for view, scope in zip(views, scopes, strict=True)
        for query, vector in zip(queries, vectors, strict=True)
        for hit in _hits(view, scope, query, vector, count)[:count]
    ]
    found.sort(key=lambda each: (-each.score, each.entry.origin.file_id or "", each.chunk))
    distinct: dict[object, Ranked] = {}
    for each in found:
        chunk = each.entry.outline.place(each.chunk).chunk
        distinct.setdefault((each.entry.origin, chunk.start, chunk.end), each)
        if len(distinct) == count:
            break
    return list(distinct.values())


def _hits(view: View, scope: Scope, query: str, vector: bytes | None, count: int) -> list[Hit]:
    if vector is None or (dense := view.dense) is None:
        return scope.best(lambda depth: view.corpus.search(query, depth, scope.files), count)
    count = max(count, FUSION_DEPTH)
    by_words = scope.best(lambda depth: view.corpus.search(query, depth, scope.files), count)
    with suppress(ValueError):  # the model behind the embedder's name now has other dimensions
        return fused(
            by_words, scope.best(lambda depth: dense.search(vector, depth, scope.files, by_words), count)
        )
    return by_words
