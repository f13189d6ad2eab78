"""The time of a lookup, one at a time, with every entry under the same tenant, model and system prompt.

Embedding the whole cache would take too long. So most entries are halves of two real questions, with a blend
of those two vectors. The real model embeds all that is timed.
"""

import asyncio
import base64
import re
import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from aiohttp import web

from warmgate.similar.evaluation.pairs import Pair

from ..eviction.table import print_heading, print_row
from .plain import PlainVectors
from .served import REMOTE_FIRST, Gateway, gateway, upstream
from .sets import read_set, sample

_SETS = ("qqp", "lcqmc")
_NAMESPACE = "all"
# Questions with other numbers are indexed apart, which would make the search smaller.
_DIGITS = re.compile(r"\d")


class Embeddings:
    """Once it has no vector left it fails, and the gateway turns to the real model."""

    def __init__(self) -> None:
        self.blends: list[np.ndarray] = []

    async def answer(self, request: web.Request) -> web.Response:
        if not self.blends:
            return web.Response(status=503)
        vectors = [self.blends.pop() for _ in (await request.json())["input"]]
        packed = (base64.b64encode(vector.astype("<f4").tobytes()).decode() for vector in vectors)
        data = [{"index": at, "embedding": each} for at, each in enumerate(packed)]
        return web.json_response({"object": "list", "data": data})


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--pairs", type=int, default=1000, help=f"timed from each of {' and '.join(_SETS)}")


async def run(arguments: Namespace) -> None:
    sets = [sample(read_set(arguments.data, name), arguments.pairs, arguments.seed) for name in _SETS]
    pairs = [pair for each in sets for pair in each]
    Random(arguments.seed).shuffle(pairs)
    embeddings, embedder = Embeddings(), {"model": REMOTE_FIRST, "deadline": "30s"}
    cache = {"ttl": "1d", "similar": {"max_questions": arguments.entries}}
    with TemporaryDirectory() as name:
        async with upstream(embeddings.answer) as url:
            async with gateway(Path(name), url, cache | {"match": "semantic"}, embedder) as served:
                await _fill(served, embeddings, sets, arguments)
                report = await served.report()
                print(f"{report['questions']:,} questions, {report['vectors']:,} vectors.\n")
                print_heading(
                    "match", "outcome", "lookups", "round trip p50, ms", "p95", "in the gateway p95"
                )
                await _time(served, "semantic", pairs)
                await served.require_every_vector()
            began = time.monotonic()
            async with gateway(Path(name), url, cache | {"match": "fuzzy"}, embedder) as served:
                restored = await _restored(served)
                seconds = time.monotonic() - began
                await _time(served, "fuzzy", pairs)
    print(f"\nAfter a restart as `fuzzy`, {restored:,} questions were back within {seconds:.0f} s.")


async def _fill(
    served: Gateway, embeddings: Embeddings, sets: list[list[Pair]], arguments: Namespace
) -> None:
    real = await PlainVectors().of(pair.a for pairs in sets for pair in pairs)
    random, noise = Random(arguments.seed), np.random.default_rng(arguments.seed)
    taken = {text for pairs in sets for pair in pairs for text in (pair.a, pair.b)}
    made: dict[str, np.ndarray] = {}
    while len(made) < arguments.entries:  # the real ones then push out a few
        one, other = (pair.a for pair in random.sample(random.choice(sets), 2))
        if (text := _DIGITS.sub("", _halves(one)[0] + _halves(other)[1])) not in taken:
            made[text] = real[one] + real[other] + noise.normal(0, 0.02, len(real[one])).astype(np.float32)
    embeddings.blends = list(made.values())
    await served.store([(text, _NAMESPACE) for text in made])
    embeddings.blends = []
    await served.store([(text, _NAMESPACE) for text in real])
    await _restored(served)


def _halves(text: str) -> tuple[str, str]:
    middle = max(text.find(" ", len(text) // 2), len(text) // 2)
    return text[:middle], text[middle:]


async def _restored(served: Gateway) -> int:
    """Waits until the index has stopped growing."""
    before = None
    while (sizes := [(await served.report())[name] for name in ("questions", "vectors")]) != before:
        before = sizes
        await asyncio.sleep(1)
    return sizes[0]


async def _time(served: Gateway, match: str, pairs: list[Pair]) -> None:
    trips, inside = defaultdict(list), defaultdict(list)
    for text in dict.fromkeys(text for pair in pairs for text in (pair.b, pair.a)):
        hit, milliseconds = await served.timed_look_up(text, _NAMESPACE)
        outcome = "miss" if hit is None else f"{hit.tier} hit"
        for name in (outcome, "all but exact") if outcome != "exact hit" else (outcome,):
            trips[name].append(milliseconds)
        if hit is not None:
            inside[outcome].append(hit.milliseconds)
    for outcome, times in sorted(trips.items()):
        own = f"{np.percentile(inside[outcome], 95):.2f}" if inside[outcome] else "-"
        print_row(
            match,
            outcome,
            f"{len(times):,}",
            *(f"{each:.2f}" for each in np.percentile(times, (50, 95))),
            own,
        )
