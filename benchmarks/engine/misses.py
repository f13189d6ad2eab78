"""What a gateway's miss asks of the cache: a `get` that finds nothing, then a `set`."""

import random
import time
from collections import defaultdict

from benchmarks.engine import workloads
from benchmarks.engine.measuring import MB, in_fresh_process, table
from warmgate.cache import Cache, Label

LIMIT = 200 * MB
_BATCH = 2000
_BATCHES = 120
_SIZES = {"1,300 B": (1300, 1300), "600 to 2,000 B": (600, 2000)}

Request = tuple[bytes, bytes, Label]


def _requests(batch: int, sizes: tuple[int, int], noise: workloads.Noise) -> list[Request]:
    """One tenant and model, and chains of one to eight links that differ only in the last."""
    rng, shared = random.Random(batch), bytes(range(56))
    return [
        (
            workloads.key(number),
            noise.value(number, rng.randint(*sizes)),
            Label("tenant", "model", shared[: 8 * rng.randrange(8)] + rng.randbytes(8)),
        )
        for number in range(batch * _BATCH, (batch + 1) * _BATCH)
    ]


def _time(cache: Cache, requests: list[Request]) -> tuple[float, float]:
    began = time.thread_time()
    for key, _, _ in requests:
        cache.get(key)
    missed = time.thread_time()
    for key, value, label in requests:
        cache.set(key, value, 3600.0, cost=0.5, label=label)
    return missed - began, time.thread_time() - missed


def measure(sizes: tuple[int, int]) -> list[list[str]]:
    cache, noise, times = Cache(LIMIT), workloads.Noise(max(sizes)), defaultdict(list)
    for batch in range(_BATCHES):
        state = "full" if cache.stats().evictions else "filling"
        times[state].append(_time(cache, _requests(batch, sizes, noise)))
    return [[state, *map(_summary, zip(*pairs, strict=True))] for state, pairs in times.items()]


def _summary(seconds: tuple[float, ...]) -> str:
    each = [total / _BATCH * 1e6 for total in seconds]
    return f"{sum(each) / len(each):.1f} us ({min(each):.1f})"


def report() -> str:
    rows = [[name, *row] for name, sizes in _SIZES.items() for row in in_fresh_process(measure, sizes)]
    caption = (
        f"CPU time of a miss, then a store with a TTL, a cost and a label, in a cache of {LIMIT // MB} MB.\n"
        f"Each cell is the mean, with the fastest batch of {_BATCH:,} in brackets:"
    )
    return table(caption, ["Values", "Cache", "`get` that misses", "`set`"], rows)
