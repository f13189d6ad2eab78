"""Span recall with and without a reranker, and its cost, on a sample of the English questions."""

import argparse
import random
import time
from pathlib import Path
from statistics import fmean, quantiles, stdev

from warmgate.documents.chunking import Strategy, chunk
from warmgate.documents.library.searches import RERANKED
from warmgate.documents.structure import Chunk, Document
from warmgate.engines.kinds import RERANKING
from warmgate.engines.reranking.cross_encoder import CrossEncoder
from warmgate.engines.snapshot import find_snapshot
from warmgate.engines.source import is_hub_id

from ..eviction.table import print_heading, print_row
from .labelled import LANGUAGES, Labelled, load, span_recall
from .searchers import by_words

# In characters: about one chunk, and the budget of the other recall figures.
BUDGETS = (1000, 4000)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents.reranking", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds chroma and covidqa")
    parser.add_argument("--model", default=RERANKING.default, help="a hub id or a folder")
    parser.add_argument("--questions", type=int, default=50, help="from each set (default 50)")
    options = parser.parse_args()
    source = options.model
    model = CrossEncoder(find_snapshot(source, RERANKING) if is_hub_id(source) else RERANKING.folder(source))
    print_heading("set", *(f"recall in {budget:,} characters" for budget in BUDGETS), "CPU ms, p50 / p95")
    for name in (name for name, language in LANGUAGES.items() if language == "en"):
        print_row(name, *_measure(model, load(options.folder, name), options.questions))


def _measure(model: CrossEncoder, files: list[Labelled], count: int) -> list[str]:
    asked = [
        (file.document, search, question)
        for file in files
        for search in [by_words(file, chunk(file.document, Strategy()))]
        for question in file.questions
    ]
    recalls: dict[int, list[tuple[float, float]]] = {budget: [] for budget in BUDGETS}
    milliseconds = []
    for document, search, question in random.Random(0).sample(asked, min(count, len(asked))):
        first, started = list(search(question.text))[:RERANKED], time.process_time()
        second = sorted(first, key=lambda each: -model.score(question.text.lower(), _text(document, each)))
        milliseconds.append(1000 * (time.process_time() - started))
        for budget, pairs in recalls.items():
            pairs.append((span_recall(question, first, budget), span_recall(question, second, budget)))
    cuts = quantiles(milliseconds, n=20, method="inclusive")
    return [*map(_change, recalls.values()), f"{cuts[9]:.0f} / {cuts[18]:.0f}"]


def _text(document: Document, found: Chunk) -> str:
    return "\n".join(filter(None, (" > ".join(found.headings), document.text[found.start : found.end])))


def _change(pairs: list[tuple[float, float]]) -> str:
    """Before and after, with the half width of the difference's 95% interval."""
    before, after = (100 * fmean(each) for each in zip(*pairs, strict=True))
    margin = 196 * stdev(second - first for first, second in pairs) / len(pairs) ** 0.5
    return f"{before:.1f} to {after:.1f} (±{margin:.1f})"


if __name__ == "__main__":
    main()
