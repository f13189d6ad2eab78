"""The searches that are compared. Each is made for one file's chunks."""

import re
import sqlite3
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warmgate.documents.chunking import indexed_text
from warmgate.documents.search import FUSION_DEPTH, Corpus, DenseCorpus, Hit, build_segment, fused, matrix_of
from warmgate.documents.structure import Chunk

from .labelled import Labelled, Search

if TYPE_CHECKING:
    from .vectors import Embedder

_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W_\u3400-\u9fff]+)")


def by_words(file: Labelled, chunks: Sequence[Chunk]) -> Search:
    corpus = Corpus([build_segment(file.document, chunks)])
    return lambda question: (chunks[hit.chunk] for hit in corpus.search(question, FUSION_DEPTH))


def by_plain_bm25(file: Labelled, chunks: Sequence[Chunk]) -> Search:
    """SQLite's FTS5, with Porter's stems and Chinese bigrams."""
    index = sqlite3.connect(":memory:")
    index.execute("CREATE VIRTUAL TABLE chunks USING fts5(terms, tokenize=porter)")
    rows = ((at, " ".join(_terms(indexed_text(file.document, each)))) for at, each in enumerate(chunks))
    index.executemany("INSERT INTO chunks (rowid, terms) VALUES (?, ?)", rows)

    def search(question: str) -> list[Chunk]:
        query = " OR ".join(f'"{term}"' for term in dict.fromkeys(_terms(question)))
        found = index.execute(
            "SELECT rowid FROM chunks WHERE chunks MATCH ? ORDER BY rank LIMIT ?", (query, FUSION_DEPTH)
        )
        return [chunks[row] for (row,) in found]

    return search


def _terms(text: str) -> list[str]:
    return [pair or word for pair, word in _TERM.findall(text.lower())]


class Hybrid:
    """Both rankings of each of a file's questions, to be fused at any weight."""

    def __init__(self, file: Labelled, chunks: Sequence[Chunk], embedder: "Embedder") -> None:
        self._chunks = chunks
        corpus = Corpus([build_segment(file.document, chunks)])
        vectors = embedder.vectors([indexed_text(file.document, each) for each in chunks])
        dense = DenseCorpus([matrix_of(vectors, embedder.dimensions)])
        questions = [question.text for question in file.questions]
        self._rankings: dict[str, tuple[list[Hit], list[Hit]]] = {}
        for question, vector in zip(questions, embedder.vectors(questions), strict=True):
            lexical = corpus.search(question, FUSION_DEPTH)
            self._rankings[question] = lexical, dense.search(vector, FUSION_DEPTH, also=lexical)

    def at(self, weight: float) -> Search:
        return lambda question: (self._chunks[hit.chunk] for hit in fused(*self._rankings[question], weight))
