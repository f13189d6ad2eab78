"""A full cache: `b` is asked where `a` is cached among many other questions.

A hit on any other question has no label, so the share of wrong hits is a range: from the hits that are
labelled wrong, to all that are not labelled right.
"""

import asyncio
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from warmgate.similar.evaluation.pairs import Pair

from ..eviction.table import print_heading, print_row
from ..overhead.errors import UnavailableError
from .plain import PlainVectors
from .served import LOCAL_MODEL, TEXT_TIERS, Gateway, each, gateway, upstream
from .sets import read_set, sample, share

# The sets that are asked, and those that make up the number. The English ones hold only about 9,000 texts.
_LANGUAGES = {"en": (("qqp",), ("paws", "lcqmc")), "zh": (("lcqmc", "oppo"), ("pawsx_zh",))}

# For each method, the cached question whose answer each pair's `b` was given.
_Answers = dict[str, list[str | None]]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pairs", type=int, default=1000, help="asked from each set")
    parser.add_argument("--others", type=int, default=10_000)
    parser.add_argument("--show", type=int, default=0, help="print this many unlabelled hits of each set")


async def run(arguments: Namespace) -> None:
    print(
        f"{arguments.pairs:,} pairs of each set among {arguments.others:,} others, seed {arguments.seed}.\n"
    )
    cache, embedder = {"match": "semantic", "persist": False}, {"model": LOCAL_MODEL, "deadline": "30s"}
    unlabelled: list[tuple[str, str, str]] = []
    with TemporaryDirectory() as folder:
        async with upstream() as url, gateway(Path(folder), url, cache, embedder) as served:
            print_heading("set", "method", "hits", "right", "wrong", "unlabelled", "recall", "wrong hits")
            for language in _LANGUAGES:
                unlabelled += await _measure(served, language, arguments)
            await served.require_every_vector()
    if unlabelled:
        print()
        print_heading("set", "cached", "asked")
        for row in unlabelled:
            print_row(*row)


async def _measure(served: Gateway, language: str, arguments: Namespace) -> list[tuple[str, str, str]]:
    names, fillers = _LANGUAGES[language]
    sets = {name: read_set(arguments.data, name) for name in (*names, *fillers)}
    labels = {frozenset((pair.a, pair.b)): pair.same for pairs in sets.values() for pair in pairs}
    asked = {name: sample(sets[name], arguments.pairs, arguments.seed) for name in names}
    cached = _cached([pair for pairs in asked.values() for pair in pairs], sets, arguments.others + 1)
    vectors, _ = await asyncio.gather(
        PlainVectors().of([*cached, *(pair.b for pairs in asked.values() for pair in pairs)]),
        served.store([(text, language) for text in cached]),
    )
    shown = []
    for name, pairs in asked.items():
        # A question that is itself cached, as another pair's `a`, is an exact hit and tells nothing.
        pairs = [pair for pair in pairs if pair.b not in cached]
        answers = await _answers(served, language, pairs, list(cached), vectors)
        for method, given in answers.items():
            print_row(name, method, *_figures(pairs, given, labels))
        others = [
            (name, text, pair.b)
            for pair, text in zip(pairs, answers["semantic"], strict=True)
            if text and frozenset((text, pair.b)) not in labels
        ]
        shown += Random(arguments.seed).sample(others, min(arguments.show, len(others)))
    return shown


def _cached(asked: list[Pair], sets: Mapping[str, list[Pair]], count: int) -> dict[str, None]:
    unseen = {pair.b for pair in asked}
    others = (text for pairs in sets.values() for pair in pairs for text in (pair.a, pair.b))
    texts = dict.fromkeys([*(pair.a for pair in asked), *(text for text in others if text not in unseen)])
    if not len(asked) <= count <= len(texts):
        raise UnavailableError(f"--others must be from {len(asked):,} to {len(texts) - 1:,}")
    return dict.fromkeys(islice(texts, count))


async def _answers(
    served: Gateway, namespace: str, pairs: list[Pair], cached: list[str], vectors: Mapping[str, np.ndarray]
) -> _Answers:
    hits = await each(served.look_up, [(pair.b, namespace) for pair in pairs])
    answers: _Answers = {
        "fuzzy": [hit.cached if hit and hit.tier in TEXT_TIERS else None for hit in hits],
        "semantic": [hit and hit.cached for hit in hits],
    }
    rows = np.stack([vectors[text] for text in cached])
    cosines = np.stack([vectors[pair.b] for pair in pairs]) @ rows.T
    for least in (0.8, 0.9):
        answers[f"cosine {least}"] = [cached[row.argmax()] if row.max() >= least else None for row in cosines]
    return answers


def _figures(
    pairs: list[Pair], given: Sequence[str | None], labels: Mapping[frozenset[str], bool]
) -> list[str]:
    hits = [
        (pair, labels.get(frozenset((text, pair.b)))) for pair, text in zip(pairs, given, strict=True) if text
    ]
    counts = Counter(label for _, label in hits)
    recalled = sum(pair.same and label is True for pair, label in hits)
    return [
        *(f"{count:,}" for count in (len(hits), counts[True], counts[False], counts[None])),
        share(recalled, sum(pair.same for pair in pairs)),
        " to ".join(dict.fromkeys(share(counts[False] + more, len(hits)) for more in (0, counts[None]))),
    ]
