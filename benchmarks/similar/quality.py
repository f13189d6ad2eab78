"""Each pair alone in a namespace: `a` is cached, and `b` is asked."""

import asyncio
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from warmgate.similar.evaluation.pairs import Pair
from warmgate.similar.text import DEFAULT_THRESHOLD

from ..eviction.table import print_heading, print_row
from .plain import PlainVectors
from .served import LOCAL_MODEL, TEXT_TIERS, Gateway, each, gateway, upstream
from .sets import read_set, sample, share

_WRITTEN = ("tricky", "own", "held_out")
_NATURAL = ("lcqmc", "qqp", "oppo")
_SCRAMBLED = ("paws", "pawsx_zh")


class Result(NamedTuple):
    pair: Pair
    tier: str | None
    cosine: float


_Serves = Callable[[Result], bool]
_METHODS: dict[str, _Serves] = {
    "normalized": lambda result: result.tier in TEXT_TIERS[:2],
    "fuzzy": lambda result: result.tier in TEXT_TIERS,
    "semantic": lambda result: result.tier is not None,
    "cosine 0.8": lambda result: result.cosine >= 0.8,
    "cosine 0.9": lambda result: result.cosine >= 0.9,
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pairs", type=int, default=3000, help="the most from each set")
    parser.add_argument("--paws", type=int, default=1000, help="the same for PAWS, whose texts are long")


async def run(arguments: Namespace) -> None:
    most = dict.fromkeys((*_WRITTEN, *_NATURAL), arguments.pairs) | dict.fromkeys(_SCRAMBLED, arguments.paws)
    sets = {name: sample(read_set(arguments.data, name), most[name], arguments.seed) for name in most}
    plain = PlainVectors()
    print(f"Threshold {DEFAULT_THRESHOLD}, seed {arguments.seed}.\n")
    cache, embedder = {"match": "semantic", "persist": False}, {"model": LOCAL_MODEL, "deadline": "30s"}
    with TemporaryDirectory() as folder:
        async with upstream() as url, gateway(Path(folder), url, cache, embedder) as served:
            print_heading("set", "measure", "pairs", *_METHODS)
            for name, pairs in sets.items():
                _print_rows(name, await _results(served, plain, name, pairs))
            await served.require_every_vector()


async def _results(served: Gateway, plain: PlainVectors, name: str, pairs: list[Pair]) -> list[Result]:
    embedding = asyncio.create_task(plain.of(text for pair in pairs for text in (pair.a, pair.b)))
    await served.store([(pair.a, f"{name}-{at}") for at, pair in enumerate(pairs)])
    hits = await each(served.look_up, [(pair.b, f"{name}-{at}") for at, pair in enumerate(pairs)])
    vectors = await embedding
    return [
        Result(pair, hit and hit.tier, float(vectors[pair.a] @ vectors[pair.b]))
        for pair, hit in zip(pairs, hits, strict=True)
    ]


def _print_rows(name: str, results: list[Result]) -> None:
    def print_served(measure: str, some: list[Result]) -> None:
        shares = (share(sum(map(serves, some)), len(some)) for serves in _METHODS.values())
        print_row(name, measure, f"{len(some):,}", *shares)

    same = [result for result in results if result.pair.same]
    different = [result for result in results if not result.pair.same]
    if name in _WRITTEN:
        print_served("look-alikes served", different)
        print_served("safe variants served", same)
        for kind in ("typo", "paraphrase"):
            print_served(f"{kind}s served", [result for result in same if result.pair.kind == kind])
    elif name in _SCRAMBLED:
        print_served('"different" served', different)
    else:
        cells = (
            f"{share(sum(map(serves, same)), len(same))} / "
            + share(sum(map(serves, different)), sum(map(serves, results)))
            for serves in _METHODS.values()
        )
        print_row(name, "recall / wrong hits", f"{len(results):,}", *cells)
