"""A million entries of 1 KB: overhead, the collector's pause, and `get`."""

import gc
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from benchmarks.engine import workloads
from benchmarks.engine.measuring import in_fresh_process, microseconds_each, resident_bytes, table
from warmgate.cache import Cache

ENTRIES = 1_000_000
VALUE_BYTES = 1024
_DISK_ENTRIES = 30_000

Calls = tuple[Callable[[bytes], object], Callable[[bytes, bytes], object]]


class Figures(NamedTuple):
    overhead: float
    collect_ms: float
    get_us: float
    threaded_get_us: float


def warmgate(_folder: str, policy: str = "adaptive", labelled: bool = False) -> Calls:
    cache, labels = Cache(1400 * ENTRIES, policy=policy), workloads.conversations()
    if labelled:
        return cache.get, lambda key, value: cache.set(key, value, 3600, label=next(labels))
    return cache.get, cache.set


def cachetools_lru(_folder: str) -> Calls:
    import cachetools

    cache, lock = cachetools.LRUCache(ENTRIES), threading.Lock()

    def get(key: bytes) -> object:
        with lock:
            return cache.get(key)

    return get, cache.__setitem__


def cachebox_lru(_folder: str) -> Calls:
    import cachebox

    cache = cachebox.LRUCache(ENTRIES)
    return cache.get, cache.__setitem__


def diskcache_default(folder: str) -> Calls:
    import diskcache

    cache = diskcache.Cache(folder)
    return cache.get, cache.set


SUBJECTS = [
    ("Warmgate", "warmgate", warmgate, ENTRIES),
    ("Warmgate, with labels and TTLs", "warmgate", partial(warmgate, labelled=True), ENTRIES),
    ("Warmgate, `s3-fifo`", "warmgate", partial(warmgate, policy="s3-fifo"), ENTRIES),
    ("cachetools `LRUCache` and a lock", "cachetools", cachetools_lru, ENTRIES),
    ("cachebox `LRUCache`", "cachebox", cachebox_lru, ENTRIES),
    (f"diskcache, {_DISK_ENTRIES:,} entries", "diskcache", diskcache_default, _DISK_ENTRIES),
]


def measure(build: Callable[[str], Calls], entries: int) -> Figures:
    noise = workloads.Noise(VALUE_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        idle = resident_bytes()
        get, store = build(folder)
        for number in range(entries):
            store(workloads.key(number), noise.value(number, VALUE_BYTES))
        overhead = (resident_bytes() - idle) / entries - VALUE_BYTES
        if not all(map(get, workloads.random_keys(entries, 1000, seed=0))):
            raise SystemExit("the cache did not keep every entry")
        return Figures(overhead, _collect_ms(), _get_us(get, entries, 1), _get_us(get, entries, 16))


def dict_index_bytes() -> float:
    """What looking keys up in a dict would cost by itself, with the list that eviction needs to undo it."""
    idle = resident_bytes()
    keys = [workloads.key(number) for number in range(ENTRIES)]
    slots = {key: slot for slot, key in enumerate(keys)}
    return (resident_bytes() - idle) / len(slots)


def _collect_ms() -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        gc.collect()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def _get_us(get: Callable[[bytes], object], entries: int, threads: int) -> float:
    rounds = (workloads.random_keys(entries, entries // 10, seed=threads * 3 + run) for run in range(3))
    return statistics.median(microseconds_each(get, keys, threads) for keys in rounds)


def report() -> str:
    results = [
        (name, entries, in_fresh_process(measure, build, entries))
        for name, package, build, entries in SUBJECTS
        if find_spec(package)
    ]
    ours = results[0][2]
    rows = [
        [
            name,
            f"{figures.overhead:.0f} B" if entries == ENTRIES else "on disk",
            f"{figures.collect_ms:.1f} ms",
            f"{figures.get_us:.1f} us ({figures.get_us / ours.get_us:.2f} x)",
            f"{figures.threaded_get_us:.1f} us ({figures.threaded_get_us / ours.threaded_get_us:.2f} x)",
        ]
        for name, entries, figures in results
    ]
    caption = "A million incompressible values of 1,024 B under 32-byte keys, read at random:"
    header = ["Cache", "Overhead per entry", "Full collection", "`get`, 1 thread", "`get`, 16 threads"]
    notes = [f"A dict from key to slot alone takes {in_fresh_process(dict_index_bytes):.0f} B an entry."]
    notes += [f"{package} is not installed." for _, package, _, _ in SUBJECTS if not find_spec(package)]
    return f"{table(caption, header, rows)}\n\n{' '.join(notes)}"
