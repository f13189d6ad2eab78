"""Whether splitting the cache, and so its lock, would help many threads."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from itertools import product

from benchmarks.engine import workloads
from benchmarks.engine.measuring import MB, microseconds_each, table
from warmgate.cache import Cache

_ENTRIES = 50_000
_THREADS = (1, 16)


def _filled(shard_count: int) -> Callable[[bytes], object]:
    shards = [Cache(256 * MB // shard_count) for _ in range(shard_count)]
    for key in map(workloads.key, range(_ENTRIES)):
        shards[key[0] % shard_count].set(key, bytes(1024))
    return shards[0].get if shard_count == 1 else lambda key: shards[key[0] % shard_count].get(key)


def report() -> str:
    gets, times = {locks: _filled(locks) for locks in (1, 16)}, defaultdict(list)
    # The subjects take turns, so that a change in the machine's load falls on both.
    for seed, threads, locks in product(range(3), _THREADS, gets):
        keys = workloads.random_keys(_ENTRIES, 160_000, seed)
        times[locks, threads].append(microseconds_each(gets[locks], keys, threads))
    rows = [[locks, *(f"{statistics.median(times[locks, n]):.1f} us" for n in _THREADS)] for locks in gets]
    header = ["Locks", "`get`, 1 thread", "`get`, 16 threads"]
    return table(f"One cache of {_ENTRIES:,} entries, and the same in shards:", header, rows)
