"""Search among 100,000 chunks, and how the cost of indexing grows with the text."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median, quantiles
from string import ascii_lowercase

import numpy as np

from warmgate.documents.chunking import KINDS, Strategy, chunk
from warmgate.documents.search import FUSION_DEPTH, Corpus, DenseCorpus, build_segment, fused, matrix_of
from warmgate.documents.structure import Block, Document

from ..eviction.table import print_heading, print_row
from .invented import Writer

SEARCH_MS, GROWTH = 20, 12
_CHARACTERS_IN_A_FILE = {"en": 60_000, "zh": 16_000}  # about 100 chunks
_DIMENSIONS = 384
_QUERIES = 300
_SMALL = 100_000
_ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents.scale", description=__doc__)
    parser.add_argument("--chunks", type=int, default=100_000)
    parser.add_argument("--only", choices=("search", "growth"))
    options = parser.parse_args()
    writers = {language: Writer(language) for language in _CHARACTERS_IN_A_FILE}
    if options.only != "growth":
        print_heading("search", "p50, ms of CPU", "p95", f"under {SEARCH_MS} ms")
        notes = [_print_search(language, writer, options.chunks) for language, writer in writers.items()]
        print("", *notes, "", sep="\n")
    if options.only != "search":
        _print_growth(writers)


def _print_search(language: str, writer: Writer, chunks: int) -> str:
    segments, matrices, random = [], [], np.random.default_rng(0)
    while chunks > 0:
        document = writer.document(_CHARACTERS_IN_A_FILE[language])
        cut = chunk(document, Strategy())[:chunks]
        segments.append(build_segment(document, cut))
        # The scan is exact, so what the vectors hold does not change its cost.
        matrices.append(matrix_of([random.bytes(_DIMENSIONS) for _ in cut], _DIMENSIONS))
        chunks -= len(cut)
    began = time.perf_counter()
    corpus = Corpus(segments)
    loading = time.perf_counter() - began
    dense, vector, half = DenseCorpus(matrices), random.bytes(_DIMENSIONS), range(0, corpus.files, 2)

    def by_words(query: str) -> object:
        return corpus.search(query, FUSION_DEPTH)

    def with_vectors(query: str) -> object:
        lexical = corpus.search(query, FUSION_DEPTH)
        return fused(lexical, dense.search(vector, FUSION_DEPTH, also=lexical))

    questions = [writer.phrase(length) for length in random.integers(4, 20, _QUERIES)]
    for label, search, queries in (
        ("words", by_words, questions),
        ("words, half the files", lambda query: corpus.search(query, FUSION_DEPTH, half), questions),
        (
            "words, two of them unknown",
            by_words,
            [f"{each} {_unknown_words(random)}" for each in questions],
        ),
        ("words, a query of 300", by_words, [writer.phrase(300) for _ in questions]),
        ("words and vectors", with_vectors, questions),
    ):
        times = _milliseconds(search, queries)
        p95 = quantiles(times, n=20)[-1]
        print_row(f"{language}: {label}", f"{median(times):.1f}", f"{p95:.1f}", _outcome(p95 < SEARCH_MS))
    return (
        f"{language}: {corpus.chunks:,} chunks in {corpus.files:,} files load in {loading:.2f} s;"
        f" the index takes {corpus.nbytes / 1e6:.0f} MB and the vectors {dense.nbytes / 1e6:.0f} MB."
    )


def _unknown_words(random: np.random.Generator) -> str:
    """As many letters as a search tries to mend."""
    return " ".join("".join(random.choice(list(ascii_lowercase), 10)) for _ in range(2))


def _milliseconds(search: Callable[[str], object], queries: Sequence[str]) -> list[float]:
    """Of CPU. A search has one thread and waits for nothing, so on an idle core that is its latency."""
    times = []
    for query in queries:
        began = time.thread_time()
        search(query)
        times.append(1000 * (time.thread_time() - began))
    return times


def _print_growth(writers: dict[str, Writer]) -> None:
    shapes = {language: writer.document for language, writer in writers.items()} | {
        "one paragraph": lambda size: _one_block(writers["en"].document(size).text.replace("\n", " ")),
        "no stops": lambda size: _one_block(writers["en"].phrase(size)[:size]),
        "no spaces": lambda size: _one_block("x" * size),
        "one table": _table,
    }
    cases = [(shape, Strategy().kind) for shape in shapes]
    cases += [("en", kind) for kind in KINDS if kind not in (Strategy().kind, "similarity")]
    print_heading("chunk and index", "100,000 characters, ms", "ten times that", f"at most {GROWTH} x")
    for shape, kind in cases:
        small, large = (partial(_cpu_to_index, shapes[shape](size), kind) for size in (_SMALL, 10 * _SMALL))
        rounds = [(small(), large()) for _ in range(_ROUNDS)]
        growth = median(second / first for first, second in rounds)
        cost = 1000 * median(first for first, _ in rounds)
        print_row(f"{shape}, {kind}", f"{cost:.0f}", f"{growth:.1f} x", _outcome(growth <= GROWTH))


def _one_block(text: str) -> Document:
    return Document(text, [Block("paragraph", 0, len(text))])


def _table(size: int) -> Document:
    header = "| item | count |\n"
    text = header + "\n".join(f"| item {row:06} | {row % 97:02} |" for row in range(size // 21))
    return Document(text, [Block("table", 0, len(text), header_end=len(header))])


def _cpu_to_index(document: Document, kind: str) -> float:
    began = time.process_time()
    build_segment(document, chunk(document, Strategy(kind)))
    return time.process_time() - began


def _outcome(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


if __name__ == "__main__":
    main()
