"""Span recall, whole sentences and chunking speed, for each strategy and for the peers."""

import argparse
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from warmgate.documents.chunking import KINDS, Strategy
from warmgate.documents.search import DENSE_WEIGHT
from warmgate.documents.structure import Chunk
from warmgate.engines.kinds import DEFAULT_EMBEDDER

from ..eviction.table import print_heading, print_row
from ..overhead.errors import UnavailableError
from .contenders import Cutting, Spans, own_cutting, run_peers, similarity_cutting
from .labelled import LANGUAGES, TARGETS, Labelled, Search, load, mean_recall
from .searchers import Hybrid, by_plain_bm25, by_words

if TYPE_CHECKING:
    from .vectors import Embedder

WEIGHTS = sorted({0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1, DENSE_WEIGHT})
WHOLE_SENTENCES = 99.0

# Each is by the name of a set, and has an item for each of its files.
Sets = Mapping[str, list[Labelled]]
Cuttings = dict[str, list[Cutting]]
Sentences = Mapping[str, list[Spans]]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents.retrieval", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(TARGETS)}")
    parser.add_argument(
        "--embedder",
        nargs="?",
        const=DEFAULT_EMBEDDER,
        help="also measure the similarity strategy and the fusion weights, with this model or the default",
    )
    cache = platformdirs.user_cache_path("warmgate") / "benchmark-peers"
    parser.add_argument("--cache", type=Path, default=cache, help="keeps the peers and the vectors")
    options = parser.parse_args()
    sets = {name: load(options.folder, name) for name in TARGETS}
    try:
        peers = {name: run_peers(files, options.cache) for name, files in sets.items()}
    except UnavailableError as error:
        raise SystemExit(f"The peers {error}") from error
    sentences = {name: each.sentences for name, each in peers.items()}

    own = {
        kind: _each_file(sets, lambda file, kind=kind: own_cutting(file, Strategy(kind)))
        for kind in KINDS
        if kind != "similarity"
    }
    embedder = None
    if options.embedder:
        from .vectors import Embedder

        embedder = Embedder(options.embedder, options.cache)
        own["similarity"] = _each_file(sets, lambda file: similarity_cutting(file, embedder))
    others = {peer: {name: peers[name].cuttings[peer] for name in sets} for peer in peers["chroma"].cuttings}

    default = own[Strategy().kind]
    _print_recall(sets, own, others)
    _print_cuts(sets, own | others, sentences)
    if embedder:
        _print_fusion(sets, default, embedder)
    _print_verdicts(sets, default, sentences)


def _each_file(sets: Sets, cut: Callable[[Labelled], Cutting]) -> Cuttings:
    return {name: list(map(cut, files)) for name, files in sets.items()}


def _recalls(
    sets: Sets, cuttings: Cuttings, searcher: Callable[[Labelled, Sequence[Chunk]], Search]
) -> list[float]:
    return [
        mean_recall(files, map(searcher, files, (cutting.chunks for cutting in cuttings[name])))
        for name, files in sets.items()
    ]


def _print_recall(sets: Sets, own: Mapping[str, Cuttings], others: Mapping[str, Cuttings]) -> None:
    print_heading("chunks", "search", *sets)
    for label, searcher, rows in (
        ("Warmgate", by_words, {**own, **others}),
        ("plain BM25", by_plain_bm25, {Strategy().kind: own[Strategy().kind], **others}),
    ):
        for chunker, cuttings in rows.items():
            print_row(chunker, label, *(f"{recall:.1f}" for recall in _recalls(sets, cuttings, searcher)))


def _print_cuts(sets: Sets, rows: Mapping[str, Cuttings], sentences: Sentences) -> None:
    print()
    print_heading("chunks", *(f"whole: {name}" for name in sets), "mean length en / zh", "MB/s en / zh")
    for chunker, cuttings in rows.items():
        wholes = (f"{_whole_share(sentences[name], cuttings[name]):.1f}" for name in sets)
        lengths, speeds = [], []
        for language in ("en", "zh"):
            names = [name for name in sets if LANGUAGES[name] == language]
            cuts = [cutting for name in names for cutting in cuttings[name]]
            sizes = [chunk.end - chunk.start for cutting in cuts for chunk in cutting.chunks]
            size = sum(len(file.document.text.encode()) for name in names for file in sets[name])
            lengths.append(f"{sum(sizes) / len(sizes):.0f}")
            speeds.append(f"{size / 1e6 / sum(cutting.seconds for cutting in cuts):.0f}")
        print_row(chunker, *wholes, " / ".join(lengths), " / ".join(speeds))


def _whole_share(sentences: Sequence[Spans], cuttings: Sequence[Cutting]) -> float:
    """In percent. A sentence is whole if any one chunk holds all of it."""
    whole = 0
    for spans, (chunks, _) in zip(sentences, cuttings, strict=True):
        starts = [chunk.start for chunk in chunks]
        reaches = [0, *accumulate((chunk.end for chunk in chunks), max)]
        whole += sum(reaches[bisect_right(starts, start)] >= end for start, end in spans)
    return 100 * whole / sum(map(len, sentences))


def _print_fusion(sets: Sets, cuttings: Cuttings, embedder: "Embedder") -> None:
    hybrids = {
        name: [Hybrid(file, cut.chunks, embedder) for file, cut in zip(files, cuttings[name], strict=True)]
        for name, files in sets.items()
    }
    print()
    print_heading("weight of vectors", *sets)
    for weight in WEIGHTS:
        recalls = (mean_recall(sets[name], (each.at(weight) for each in hybrids[name])) for name in sets)
        label = f"{weight} (default)" if weight == DENSE_WEIGHT else str(weight)
        print_row(label, *(f"{recall:.1f}" for recall in recalls))


def _print_verdicts(sets: Sets, cuttings: Cuttings, sentences: Sentences) -> None:
    recalls = zip(sets, _recalls(sets, cuttings, by_words), strict=True)
    rows = [(f"span recall, {name}", TARGETS[name], recall) for name, recall in recalls]
    rows += [
        (f"whole sentences, {name}", WHOLE_SENTENCES, _whole_share(sentences[name], cuttings[name]))
        for name in sets
    ]
    print()
    print_heading("the default, with no vectors", "target", "measured", "outcome")
    for subject, target, measured in rows:
        print_row(subject, str(target), f"{measured:.2f}", "met" if measured >= target else "**missed**")


if __name__ == "__main__":
    main()
